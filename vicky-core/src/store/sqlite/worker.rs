//! The thread that owns the connection. Writes that arrive together share one transaction.

use std::{
    ops::Range,
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use rusqlite::{Connection, ErrorCode};
use tokio::sync::{mpsc, oneshot};

use super::{migrations::migrate, store_error};
use crate::StoreError;

const QUEUE_LENGTH: usize = 1024;
const MAX_BATCH: usize = 256;
/// A commit costs far more than a write. So after a crowd of requests has come at once, the next
/// ones get this long to gather.
const GATHERING: Duration = Duration::from_millis(2);
/// Fewer are not worth a pause, and a full batch means that more are waiting.
const CROWD: Range<usize> = 3..MAX_BATCH;
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    Read,
    Write,
}

/// Tells the caller how it went, once the fate of the transaction is known.
type Report = Box<dyn FnOnce(Result<(), StoreError>)>;
/// Gets the connection, or the reason why no transaction could begin.
type Work = Box<dyn FnOnce(Result<&Connection, StoreError>) -> Report + Send>;

enum Job {
    Run(Access, Work),
    Stop(oneshot::Sender<()>),
}

#[derive(Debug, Clone)]
pub(super) struct Worker(mpsc::Sender<Job>);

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
        outcome.await.map_err(closed)?.map(|()| Self(jobs))
    }

    /// `statement` must change the database with one statement at most, so that its failure
    /// leaves the rest of the batch whole.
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
        self.0.send(Job::Run(access, work)).await.map_err(closed)?;
        outcome.await.map_err(closed)?
    }

    pub(super) async fn stop(&self) {
        let (stopped, outcome) = oneshot::channel();
        if self.0.send(Job::Stop(stopped)).await.is_ok() {
            outcome.await.ok();
        }
    }
}

fn connect(path: &Path) -> Result<Connection, StoreError> {
    let mut db = Connection::open(path).map_err(store_error)?;
    db.busy_timeout(BUSY_TIMEOUT).map_err(store_error)?;
    enter_wal_mode(&db).map_err(store_error)?;
    db.pragma_update(None, "synchronous", "NORMAL").map_err(store_error)?;
    migrate(&mut db)?;
    Ok(db)
}

/// SQLite skips the busy handler when two processes switch a new file to WAL at once.
fn enter_wal_mode(db: &Connection) -> rusqlite::Result<()> {
    let deadline = std::time::Instant::now() + BUSY_TIMEOUT;
    loop {
        match db.pragma_update(None, "journal_mode", "WAL") {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                    && std::time::Instant::now() < deadline =>
            {
                thread::sleep(Duration::from_millis(10));
            }
            outcome => return outcome,
        }
    }
}

fn serve(db: Connection, mut inbox: mpsc::Receiver<Job>) {
    let mut jobs = Vec::new();
    while inbox.blocking_recv_many(&mut jobs, MAX_BATCH) > 0 {
        let is_crowd = CROWD.contains(&jobs.len());
        let (mut writes, mut reads, mut stop) = (Vec::new(), Vec::new(), None);
        for job in jobs.drain(..) {
            match job {
                Job::Run(Access::Write, work) => writes.push(work),
                Job::Run(Access::Read, work) => reads.push(work),
                Job::Stop(stopped) => {
                    stop = Some(stopped);
                    break;
                }
            }
        }
        let has_written = !writes.is_empty();
        commit(&db, writes);
        // A read must see the writes that were queued before it, and may see later ones.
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

fn commit(db: &Connection, writes: Vec<Work>) {
    if writes.is_empty() {
        return;
    }
    let execute = |sql| db.prepare_cached(sql).and_then(|mut it| it.execute([])).map(drop);
    let begun = execute("BEGIN IMMEDIATE").map_err(store_error);
    // A full disk rolls the whole transaction back; later writes must not then commit on their own.
    let still_open = || {
        begun.clone()?;
        match db.is_autocommit() {
            true => Err(StoreError::backend("the database failed in another write of this batch")),
            false => Ok(db),
        }
    };
    let reports: Vec<Report> = writes.into_iter().map(|work| work(still_open())).collect();
    let committed = still_open().and_then(|_| execute("COMMIT").map_err(store_error));
    if !db.is_autocommit() {
        execute("ROLLBACK").ok();
    }
    reports.into_iter().for_each(|report| report(committed.clone()));
}
