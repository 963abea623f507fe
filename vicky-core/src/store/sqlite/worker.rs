//! The thread that owns the connection. Writes that arrive together share one transaction.
//!
//! A read follows the writes that were queued before it. The exception is while another process
//! holds the write lock: writes then wait in order, and reads are served between the retries.

use std::{
    iter, mem,
    ops::Range,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    thread,
    time::{Duration, Instant},
};

use rusqlite::{Connection, ErrorCode, config::DbConfig};
use tokio::sync::{mpsc, oneshot};

use super::{migrations::migrate, store_error};
use crate::store::StoreError;

const QUEUE_LENGTH: usize = 1024;
const MAX_BATCH: usize = 256;
/// Enough for every statement of the store, so that none is prepared twice.
const CACHED_STATEMENTS: usize = 128;
/// A commit costs far more than a write. So after a crowd of requests has come at once, the next
/// ones get this long to gather.
const GATHERING: Duration = Duration::from_millis(2);
/// Fewer are not worth a pause, and a full batch means that more are waiting.
const CROWD: Range<usize> = 3..MAX_BATCH;
/// How long after its arrival a write gives up on a locked database.
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);
/// The pause between two attempts to take the write lock. A read may wait this long meanwhile.
const RETRY_INTERVAL: Duration = Duration::from_millis(2);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    Read,
    Write,
}

/// Tells the caller how it went, once the fate of the transaction is known.
type Report = Box<dyn FnOnce(Result<(), StoreError>)>;
/// Gets the connection, or the reason why no transaction could begin.
type Work = Box<dyn FnOnce(Result<&Connection, StoreError>) -> Report + Send>;

struct Write {
    work: Work,
    /// From then on, a locked database fails the write.
    deadline: Instant,
}

enum Job {
    Read(Work),
    Write(Write),
    Stop(oneshot::Sender<()>),
}

#[derive(Debug, Clone)]
pub(super) struct Worker {
    jobs: mpsc::Sender<Job>,
    shutdown_began: Arc<OnceLock<Instant>>,
}

fn closed<E>(_: E) -> StoreError {
    StoreError::backend("the database is closed")
}

impl Worker {
    pub(super) async fn start(path: PathBuf) -> Result<Self, StoreError> {
        let (jobs, inbox) = mpsc::channel(QUEUE_LENGTH);
        let (opened, outcome) = oneshot::channel();
        let body = move || match connect(&path) {
            Ok(db) => {
                opened.send(Ok(())).ok();
                serve(db, inbox);
            }
            Err(error) => drop(opened.send(Err(error))),
        };
        thread::Builder::new().name("sqlite".into()).spawn(body).map_err(StoreError::backend)?;
        outcome.await.map_err(closed)?.map(|()| Self { jobs, shutdown_began: Arc::default() })
    }

    /// `statement` must change the database with one statement at most, so that its failure
    /// leaves the rest of the batch whole. For more, use [`Worker::transaction`].
    pub(super) async fn run<T: Send + 'static>(
        &self,
        access: Access,
        statement: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (done, outcome) = oneshot::channel();
        let work: Work = Box::new(move |db| {
            let result = db.and_then(|db| statement(db).map_err(store_error));
            Box::new(move |committed| drop(done.send(result.and_then(|v| committed.map(|()| v)))))
        });
        let job = match access {
            Access::Read => Job::Read(work),
            Access::Write => {
                let since = self.shutdown_began.get().copied().unwrap_or_else(Instant::now);
                Job::Write(Write { work, deadline: since + BUSY_TIMEOUT })
            }
        };
        self.jobs.send(job).await.map_err(closed)?;
        outcome.await.map_err(closed)?
    }

    /// Runs several statements as one write. If `statements` fails, none of them takes effect, and
    /// the rest of the batch still does.
    pub(super) async fn transaction<T: Send + 'static>(
        &self,
        statements: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let in_savepoint = |db: &Connection| {
            execute(db, "SAVEPOINT together")?;
            let outcome = statements(db);
            let undone = if outcome.is_ok() { Ok(()) } else { execute(db, "ROLLBACK TO together") };
            let ended = undone.and_then(|()| execute(db, "RELEASE together"));
            outcome.and_then(|value| ended.map(|()| value))
        };
        self.run(Access::Write, in_savepoint).await
    }

    /// Writes `count` rows with one statement each, all or none. A single row needs no savepoint,
    /// which saves copying each page that it changes.
    pub(super) async fn write_rows<T: Send + 'static>(
        &self,
        count: usize,
        statements: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        match count {
            0 => self.run(Access::Read, statements).await,
            1 => self.run(Access::Write, statements).await,
            _ => self.transaction(statements).await,
        }
    }

    /// Makes all later writes count as having arrived now, so that their waits do not add up.
    pub(super) fn begin_shutdown(&self) {
        self.shutdown_began.get_or_init(Instant::now);
    }

    pub(super) async fn stop(&self) {
        let (stopped, outcome) = oneshot::channel();
        if self.jobs.send(Job::Stop(stopped)).await.is_ok() {
            outcome.await.ok();
        }
    }
}

fn connect(path: &Path) -> Result<Connection, StoreError> {
    let mut db = Connection::open(path).map_err(store_error)?;
    db.busy_timeout(BUSY_TIMEOUT).map_err(store_error)?;
    db.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
    // Otherwise SQLite prepares a statement again whenever a parameter such as its `LIMIT` is bound.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true).map_err(store_error)?;
    enter_wal_mode(&db).map_err(store_error)?;
    db.pragma_update(None, "synchronous", "NORMAL").map_err(store_error)?;
    migrate(&mut db)?;
    Ok(db)
}

/// SQLite skips the busy handler when two processes switch a new file to WAL at once.
fn enter_wal_mode(db: &Connection) -> rusqlite::Result<()> {
    let deadline = Instant::now() + BUSY_TIMEOUT;
    loop {
        match db.pragma_update(None, "journal_mode", "WAL") {
            Err(error) if is_locked(&error) && Instant::now() < deadline => {
                thread::sleep(Duration::from_millis(10));
            }
            outcome => return outcome,
        }
    }
}

fn is_locked(error: &rusqlite::Error) -> bool {
    error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
}

fn execute(db: &Connection, sql: &str) -> rusqlite::Result<()> {
    db.prepare_cached(sql)?.execute([]).map(drop)
}

fn serve(db: Connection, mut inbox: mpsc::Receiver<Job>) {
    // Writes stay here from one round to the next only while the database is locked.
    let (mut jobs, mut writes) = (Vec::new(), Vec::new());
    loop {
        if !writes.is_empty() {
            thread::sleep(RETRY_INTERVAL);
            jobs.extend(iter::from_fn(|| inbox.try_recv().ok()).take(MAX_BATCH));
        } else if inbox.blocking_recv_many(&mut jobs, MAX_BATCH) == 0 {
            return;
        }
        let is_crowd = CROWD.contains(&jobs.len());
        let (mut reads, mut stop) = (Vec::new(), None);
        for job in jobs.drain(..) {
            match job {
                Job::Write(write) => writes.push(write),
                Job::Read(work) => reads.push(work),
                Job::Stop(stopped) => {
                    stop = Some(stopped);
                    break;
                }
            }
        }
        let has_written = !writes.is_empty() && try_writes(&db, &mut writes, stop.is_some());
        // A read may also see writes that were queued after it.
        reads.into_iter().for_each(|work| work(Ok(&db))(Ok(())));
        if let Some(stopped) = stop {
            drop(db);
            stopped.send(()).ok();
            return;
        }
        if is_crowd && has_written {
            thread::sleep(GATHERING);
        }
    }
}

/// Runs all of `writes` and returns true, unless the database is locked. Then it fails those whose
/// time is up, or on the last attempt all of them, and leaves the others in `writes`.
fn try_writes(db: &Connection, writes: &mut Vec<Write>, is_last_attempt: bool) -> bool {
    match begin_without_waiting(db) {
        Err(error) if is_locked(&error) => {
            let (error, now) = (store_error(error), Instant::now());
            for write in writes.extract_if(.., |write| is_last_attempt || write.deadline <= now) {
                (write.work)(Err(error.clone()))(Ok(()));
            }
            false
        }
        begun => {
            commit(db, &begun.map_err(store_error), mem::take(writes));
            true
        }
    }
}

/// Other statements keep the busy timeout, because even a read waits for the recovery of a log.
fn begin_without_waiting(db: &Connection) -> rusqlite::Result<()> {
    db.busy_timeout(Duration::ZERO)?;
    let begun = execute(db, "BEGIN IMMEDIATE");
    db.busy_timeout(BUSY_TIMEOUT).and(begun)
}

fn commit(db: &Connection, begun: &Result<(), StoreError>, writes: Vec<Write>) {
    // A full disk rolls the whole transaction back; later writes must not then commit on their own.
    let still_open = || {
        begun.clone()?;
        match db.is_autocommit() {
            true => Err(StoreError::backend("the database failed in another write of this batch")),
            false => Ok(db),
        }
    };
    let reports: Vec<Report> = writes.into_iter().map(|write| (write.work)(still_open())).collect();
    let committed = still_open().and_then(|_| execute(db, "COMMIT").map_err(store_error));
    if !db.is_autocommit() {
        execute(db, "ROLLBACK").ok();
    }
    reports.into_iter().for_each(|report| report(committed.clone()));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_failed_transaction_leaves_nothing_and_spares_its_batch() {
        let worker = Worker::start(":memory:".into()).await.unwrap();
        let write = |sql| worker.transaction(move |db| db.execute_batch(sql));
        write("CREATE TABLE numbers (n UNIQUE)").await.unwrap();
        let (before, failed, after) = tokio::join!(
            write("INSERT INTO numbers VALUES (1); INSERT INTO numbers VALUES (2)"),
            write("INSERT INTO numbers VALUES (3); INSERT INTO numbers VALUES (1)"),
            write("INSERT INTO numbers VALUES (4)"),
        );
        assert!(before.is_ok() && failed.is_err() && after.is_ok());
        let sum = |db: &Connection| {
            db.query_row("SELECT sum(n) FROM numbers", [], |row| row.get::<_, i64>(0))
        };
        assert_eq!(worker.run(Access::Read, sum).await.unwrap(), 1 + 2 + 4);
    }
}
