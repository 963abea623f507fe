//! The store on one SQLite file.

mod chat_log;
mod erasing;
mod export;
mod inbox;
mod migrations;
mod notes;
mod outbox;
mod state;
mod worker;

use std::{path::PathBuf, sync::Arc, time::Duration};

use async_trait::async_trait;
use rusqlite::{ffi::SQLITE_CONSTRAINT_PRIMARYKEY, params};

use self::worker::{Access, Worker};
use crate::{
    coordination::NodeId,
    identity::ConversationId,
    store::{Entry, EntryId, ErasableStore, StateStore, Store, StoreError},
};

/// Keeps history and state in a SQLite file in WAL mode, on a thread of its own. Clones share the thread.
///
/// What `append` has confirmed survives a crash of the process. A power cut may lose the last
/// moments, but leaves the file whole.
///
/// While another process holds the write lock, reads go on, and each write waits up to 5 s.
#[derive(Debug, Clone)]
pub struct SqliteStore {
    worker: Worker,
    /// Tells this process's attempts to send from those that an earlier process has left.
    node: NodeId,
}

impl SqliteStore {
    /// Opens or creates the file, and brings it to the current format.
    pub async fn open(path: impl Into<PathBuf>) -> Result<Self, StoreError> {
        Ok(Self { worker: Worker::start(path.into()).await?, node: fastrand::i64(1..) })
    }

    /// Bounds the time that a shutdown loses to a locked database. From 5 s after this call, a
    /// write that finds the database locked fails at once. Other writes work as before.
    pub fn begin_shutdown(&self) {
        self.worker.begin_shutdown();
    }

    /// Finishes waiting work and closes the file, which folds the write-ahead log into it.
    /// Writes that wait for another process's lock fail, and so do later calls on any clone.
    pub async fn close(&self) {
        self.worker.stop().await;
    }
}

const APPEND: &str = "
    INSERT INTO entries (conversation, id, parent, created_ms, body, landmark)
    VALUES (?1, ?2, ?3, ?4, ?5, ?6)";

const REMOVE: &str = "DELETE FROM entries WHERE conversation = ?1";

const ERASE: [&str; 4] = [
    REMOVE,
    "DELETE FROM chat_log WHERE conversation = ?1",
    "UPDATE inbox SET summary = NULL WHERE conversation = ?1 AND summary IS NOT NULL",
    "UPDATE outbox SET state = 'failed', payload = NULL WHERE conversation = ?1 AND priority > 0",
];

const LANDMARKS: &str = "
    SELECT id, parent, created_ms, body FROM entries INDEXED BY landmarks
    WHERE conversation = ?1 AND landmark AND id < ?3 ORDER BY id DESC LIMIT ?2";

const ANCESTORS: &str = "
    WITH RECURSIVE path (id, parent, created_ms, body) AS (
        SELECT id, parent, created_ms, body FROM entries
        WHERE conversation = ?1
          AND id = coalesce(?2, (SELECT max(id) FROM entries WHERE conversation = ?1))
        UNION ALL
        SELECT entries.id, entries.parent, entries.created_ms, entries.body
        FROM path JOIN entries ON entries.conversation = ?1 AND entries.id = path.parent
        LIMIT ?3
    )
    SELECT id, parent, created_ms, body FROM path";

#[async_trait]
impl Store for SqliteStore {
    fn state_store(&self) -> Option<Arc<dyn StateStore>> {
        Some(Arc::new(self.clone()))
    }

    fn erasable(&self) -> Option<&dyn ErasableStore> {
        Some(self)
    }

    async fn remove(&self, conversation: &ConversationId) -> Result<(), StoreError> {
        let conversation = conversation.to_string();
        let delete = move |db: &rusqlite::Connection| {
            db.prepare_cached(REMOVE)?.execute([conversation]).map(drop)
        };
        self.worker.run(Access::Write, delete).await
    }

    async fn erase(&self, conversation: &ConversationId) -> Result<(), StoreError> {
        let conversation = conversation.to_string();
        let erase = move |db: &rusqlite::Connection| {
            ERASE.iter().try_for_each(|sql| db.execute(sql, [&conversation]).map(drop))
        };
        self.worker.transaction(erase).await
    }

    async fn append(&self, conversation: &ConversationId, entry: Entry) -> Result<(), StoreError> {
        let conversation = conversation.to_string();
        let Entry { id, parent, created_ms, body, is_landmark } = entry;
        let insert = move |db: &rusqlite::Connection| {
            let row = params![conversation, id, parent, created_ms, body, is_landmark];
            db.prepare_cached(APPEND)?.execute(row).map(drop)
        };
        self.worker.run(Access::Write, insert).await
    }

    async fn ancestors(
        &self,
        conversation: &ConversationId,
        from: Option<EntryId>,
        limit: u32,
    ) -> Result<Vec<Entry>, StoreError> {
        let conversation = conversation.to_string();
        let select = move |db: &rusqlite::Connection| {
            db.prepare_cached(ANCESTORS)?
                .query_map(params![conversation, from, limit], read_entry)?
                .collect()
        };
        self.worker.run(Access::Read, select).await
    }

    async fn landmarks(
        &self,
        conversation: &ConversationId,
        before: EntryId,
        limit: u32,
    ) -> Result<Vec<Entry>, StoreError> {
        let conversation = conversation.to_string();
        let select = move |db: &rusqlite::Connection| {
            db.prepare_cached(LANDMARKS)?
                .query_map(params![conversation, limit, before], read_entry)?
                .collect()
        };
        self.worker.run(Access::Read, select).await
    }
}

fn read_entry(row: &rusqlite::Row<'_>) -> rusqlite::Result<Entry> {
    Ok(Entry::new(row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?))
}

fn now_ms() -> i64 {
    chrono::Utc::now().timestamp_millis()
}

/// The time that lies `age` before now.
fn ms_ago(age: Duration) -> i64 {
    now_ms().saturating_sub(i64::try_from(age.as_millis()).unwrap_or(i64::MAX))
}

/// How long ago a stored time was. It is zero if the clock has been set back since.
fn age_of(time_ms: i64) -> Duration {
    Duration::from_millis(now_ms().saturating_sub(time_ms).max(0).unsigned_abs())
}

/// Reads the name of a conversation. A kind that only a later release knows gives none.
fn read_conversation(
    row: &rusqlite::Row<'_>,
    column: usize,
) -> rusqlite::Result<Option<ConversationId>> {
    Ok(row.get::<_, String>(column)?.parse().ok())
}

/// Not a `From`, which would make rusqlite's version part of the public interface.
fn store_error(error: rusqlite::Error) -> StoreError {
    match error.sqlite_error() {
        Some(cause) if cause.extended_code.get() == SQLITE_CONSTRAINT_PRIMARYKEY => {
            StoreError::Conflict
        }
        _ => StoreError::backend(error),
    }
}
