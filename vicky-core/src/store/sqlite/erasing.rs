//! [`ErasableStore`] on the `entries` table, and the purge of the file.

use async_trait::async_trait;
use rusqlite::{Connection, OptionalExtension, params};

use super::{SqliteStore, read_entry, worker::Access};
use crate::{
    identity::ConversationId,
    store::{Entry, EntryId, ErasableStore, StoreError},
};

const CONVERSATION_AFTER: &str = "
    SELECT conversation, created_ms FROM entries WHERE conversation > ?1
    ORDER BY conversation, id LIMIT 1";
const LAST_BEFORE: &str =
    "SELECT id FROM entries WHERE conversation = ?1 AND created_ms < ?2 ORDER BY id DESC LIMIT 1";
const ENTRIES_AFTER: &str = "
    SELECT id, parent, created_ms, body FROM entries
    WHERE conversation = ?1 AND id > ?2 ORDER BY id LIMIT ?3";
const REPLACE: &str =
    "UPDATE entries SET body = ?4 WHERE conversation = ?1 AND id = ?2 AND body = ?3";
const DELETE: &str = "DELETE FROM entries WHERE conversation = ?1 AND id = ?2";

/// The full-text index keeps the terms of a deleted note until its segments are merged.
///
/// `PRAGMA secure_delete` would be cheaper than rebuilding the file, but it is not enough. When
/// SQLite rebalances a page, it leaves old copies of rows in the page's unused part.
const REBUILD: &str = "INSERT INTO note_terms (note_terms) VALUES ('optimize'); VACUUM";

#[async_trait]
impl ErasableStore for SqliteStore {
    async fn conversation_after(&self, name: &str) -> Result<Option<(String, i64)>, StoreError> {
        let name = name.to_owned();
        let select = move |db: &Connection| {
            db.prepare_cached(CONVERSATION_AFTER)?
                .query_row([name], |row| row.try_into())
                .optional()
        };
        self.worker.run(Access::Read, select).await
    }

    async fn last_before(
        &self,
        conversation: &ConversationId,
        time_ms: i64,
    ) -> Result<EntryId, StoreError> {
        let conversation = conversation.to_string();
        let select = move |db: &Connection| {
            let values = params![conversation, time_ms];
            db.prepare_cached(LAST_BEFORE)?.query_row(values, |row| row.get(0)).optional()
        };
        Ok(self.worker.run(Access::Read, select).await?.unwrap_or(0))
    }

    async fn entries_after(
        &self,
        conversation: &ConversationId,
        after: EntryId,
        limit: u32,
    ) -> Result<Vec<Entry>, StoreError> {
        let conversation = conversation.to_string();
        let select = move |db: &Connection| {
            let values = params![conversation, after, limit];
            db.prepare_cached(ENTRIES_AFTER)?.query_map(values, read_entry)?.collect()
        };
        self.worker.run(Access::Read, select).await
    }

    async fn replace(
        &self,
        conversation: &ConversationId,
        old: &Entry,
        body: &str,
    ) -> Result<bool, StoreError> {
        let values = (conversation.to_string(), old.id, old.body.clone(), body.to_owned());
        let update = move |db: &Connection| db.prepare_cached(REPLACE)?.execute(values);
        Ok(self.worker.run(Access::Write, update).await? == 1)
    }

    async fn delete(
        &self,
        conversation: &ConversationId,
        ids: Vec<EntryId>,
    ) -> Result<(), StoreError> {
        let (conversation, count) = (conversation.to_string(), ids.len());
        let delete = move |db: &Connection| {
            let mut delete = db.prepare_cached(DELETE)?;
            ids.iter().try_for_each(|id| delete.execute(params![conversation, id]).map(drop))
        };
        self.worker.write_rows(count, delete).await
    }

    async fn purge(&self) -> Result<(), StoreError> {
        let rebuild = |db: &Connection| {
            db.execute_batch(REBUILD)?;
            db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get::<_, bool>(0))
        };
        // These statements cannot run inside a transaction, and only reads are outside one.
        let is_log_in_use = self.worker.run(Access::Read, rebuild).await?;
        if is_log_in_use {
            return Err(StoreError::backend("another process keeps reading the write-ahead log"));
        }
        Ok(())
    }
}
