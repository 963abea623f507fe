//! [`InboxStore`] on the `inbox` table.
//!
//! One process serves a file, so it holds every lease, and it takes each row as it adds that. Neither
//! needs to be stored.

use std::time::Duration;

use async_trait::async_trait;
use rusqlite::{Connection, Row, params};

use super::{SqliteStore, age_of, ms_ago, now_ms, read_conversation, state, worker::Access};
use crate::{
    coordination::{
        InboxRow, InboxStore, Lease, NewInboxRow, NodeId, RowSummary, SyncRequest, Synced,
    },
    identity::{ConversationId, UserId},
    store::StoreError,
};

const NEW_OR_STOPPED: &str = "
    SELECT seq, key, stopped, route, payload, progress, created_ms FROM inbox INDEXED BY inbox_open
    WHERE conversation = ?1 AND finished_ms IS NULL AND (seq > ?2 OR stopped) ORDER BY seq";
const INSERT: &str = "
    INSERT INTO inbox (key, conversation, speaker, route, created_ms, summary, payload)
    VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT DO NOTHING";
const SAVE_PROGRESS: &str = "UPDATE inbox SET progress = ?2 WHERE key = ?1 AND finished_ms IS NULL";
const FINISH: &str = "
    UPDATE inbox SET finished_ms = ?3, progress = NULL, payload = NULL,
        summary = CASE WHEN summary IS NOT NULL THEN coalesce(?2, summary) END
    WHERE key = ?1 AND finished_ms IS NULL";
const STOP: &str = "
    UPDATE inbox INDEXED BY inbox_open SET stopped = 1
    WHERE conversation = ?1 AND finished_ms IS NULL AND speaker = coalesce(?2, speaker) AND seq < ?3
        AND NOT stopped
    RETURNING key";
const LEASES: &str = "
    SELECT conversation, max(seq), max(stopped) FROM inbox INDEXED BY inbox_open
    WHERE finished_ms IS NULL GROUP BY conversation ORDER BY min(seq)";
const HAS_OPEN_ROWS: &str =
    "SELECT 1 FROM inbox INDEXED BY inbox_open WHERE conversation = ?1 AND finished_ms IS NULL";
/// No byte of UTF-8 is as high as FF.
const SUMMARIES: &str = "
    SELECT key, summary, finished_ms IS NOT NULL, speaker FROM inbox
    WHERE key >= ?1 AND key < ?1 || x'ff' AND summary IS NOT NULL ORDER BY key DESC LIMIT ?2";
const FINISHED_SUMMARIES: &str = "
    SELECT key, summary, true, speaker FROM inbox
    WHERE conversation = ?1 AND finished_ms IS NOT NULL AND summary IS NOT NULL";
const REDACT_SUMMARY: &str = "UPDATE inbox SET summary = ?2 WHERE key = ?1 AND finished_ms IS NOT NULL AND summary IS NOT NULL";
const REPLACE_PAYLOAD: &str =
    "UPDATE inbox SET payload = ?2 WHERE key = ?1 AND finished_ms IS NULL";
const UPDATE_SUMMARY: &str =
    "UPDATE inbox SET summary = ?2 WHERE key = ?1 AND finished_ms IS NULL AND summary IS NOT NULL";
const DISCARD_SUMMARY: &str = "UPDATE inbox SET summary = NULL WHERE key = ?1";
/// It looks no further than the first recent row, and spares the last row of the table.
const DISCARD_FINISHED: &str = "
    DELETE FROM inbox WHERE finished_ms <= ?1 AND summary IS NULL AND seq < coalesce(
        (SELECT seq FROM inbox WHERE created_ms > ?1 AND created_ms <= ?2 ORDER BY seq LIMIT 1),
        (SELECT max(seq) FROM inbox)
    )";

/// The open rows that the worker lacks, and the keys of the stopped ones.
fn read_open_rows(db: &Connection, conversation: &str, after: i64) -> rusqlite::Result<Synced> {
    let mut synced = Synced { has_lease: true, ..Synced::default() };
    let mut select = db.prepare_cached(NEW_OR_STOPPED)?;
    let mut rows = select.query(params![conversation, after])?;
    while let Some(row) = rows.next()? {
        let (seq, key): (i64, String) = (row.get(0)?, row.get(1)?);
        if row.get(2)? {
            synced.stopped.push(key.clone());
        }
        if seq > after {
            synced.rows.push(InboxRow {
                seq,
                key,
                route: row.get(3)?,
                payload: row.get(4)?,
                progress: row.get(5)?,
                is_resumed: true,
                age: age_of(row.get(6)?),
            });
        }
    }
    Ok(synced)
}

/// Gives none if the key is taken, or if the row's state change cannot be made.
fn insert(
    db: &Connection,
    conversation: &str,
    NewInboxRow { key, speaker, route, payload, summary, state_change }: NewInboxRow,
) -> rusqlite::Result<Option<InboxRow>> {
    if let Some(change) = &state_change
        && !state::apply(db, change)?
    {
        return Ok(None);
    }
    let values = params![key, conversation, speaker.as_str(), route, now_ms(), summary, payload];
    let is_added = db.prepare_cached(INSERT)?.execute(values)? == 1;
    Ok(is_added.then(|| InboxRow {
        seq: db.last_insert_rowid(),
        key,
        route,
        payload,
        progress: None,
        is_resumed: false,
        age: Duration::ZERO,
    }))
}

fn read_lease(row: &Row<'_>) -> rusqlite::Result<Option<Lease>> {
    let Some(conversation) = read_conversation(row, 0)? else { return Ok(None) };
    Ok(Some(Lease { conversation, newest: row.get(1)?, has_stopped: row.get(2)? }))
}

fn read_summary(row: &Row<'_>) -> rusqlite::Result<RowSummary> {
    let speaker = row.get::<_, String>(3)?.into();
    Ok(RowSummary { key: row.get(0)?, speaker, summary: row.get(1)?, is_finished: row.get(2)? })
}

impl SqliteStore {
    /// Runs a statement that sets one column of the row with `key`.
    async fn set_column(
        &self,
        sql: &'static str,
        key: &str,
        value: &str,
    ) -> Result<(), StoreError> {
        let values = [key, value].map(str::to_owned);
        let update = move |db: &Connection| db.prepare_cached(sql)?.execute(values);
        self.worker.run(Access::Write, update).await.map(drop)
    }
}

#[async_trait]
impl InboxStore for SqliteStore {
    fn node(&self) -> NodeId {
        self.node
    }

    async fn sync(&self, request: SyncRequest) -> Result<Synced, StoreError> {
        let SyncRequest { conversation, new_rows, after, .. } = request;
        let conversation = conversation.to_string();
        // A state change counts as a row, so that it is undone if its own row cannot be added.
        let changes = new_rows.iter().filter(|row| row.state_change.is_some()).count();
        let count = new_rows.len() + changes;
        let sync = move |db: &Connection| {
            let mut synced = read_open_rows(db, &conversation, after)?;
            for row in new_rows {
                synced.rows.extend(insert(db, &conversation, row)?);
            }
            Ok(synced)
        };
        self.worker.write_rows(count, sync).await
    }

    async fn save_progress(&self, _: NodeId, key: &str, progress: &str) -> Result<(), StoreError> {
        self.set_column(SAVE_PROGRESS, key, progress).await
    }

    async fn finish(&self, _: NodeId, key: &str, summary: Option<&str>) -> Result<(), StoreError> {
        let (key, summary) = (key.to_owned(), summary.map(str::to_owned));
        let update = move |db: &Connection| {
            db.prepare_cached(FINISH)?.execute(params![key, summary, now_ms()])
        };
        self.worker.run(Access::Write, update).await.map(drop)
    }

    async fn stop(
        &self,
        conversation: &ConversationId,
        user: Option<&UserId>,
        before: i64,
    ) -> Result<Vec<String>, StoreError> {
        let (conversation, user) = (conversation.to_string(), user.cloned());
        let update = move |db: &Connection| {
            let values = params![conversation, user.as_ref().map(UserId::as_str), before];
            db.prepare_cached(STOP)?.query_map(values, |row| row.get(0))?.collect()
        };
        self.worker.run(Access::Write, update).await
    }

    /// Only the conversation's own worker adds rows, so none can have come without its knowledge.
    async fn release(&self, _: NodeId, _: &ConversationId) -> Result<bool, StoreError> {
        Ok(true)
    }

    async fn leases(&self, _: NodeId) -> Result<Vec<Lease>, StoreError> {
        let select = |db: &Connection| {
            db.prepare_cached(LEASES)?
                .query_map([], read_lease)?
                .filter_map(Result::transpose)
                .collect()
        };
        self.worker.run(Access::Read, select).await
    }

    async fn has_open_rows(&self, conversation: &ConversationId) -> Result<bool, StoreError> {
        let conversation = conversation.to_string();
        let select =
            move |db: &Connection| db.prepare_cached(HAS_OPEN_ROWS)?.exists([conversation]);
        self.worker.run(Access::Read, select).await
    }

    async fn summaries(&self, prefix: &str, limit: u32) -> Result<Vec<RowSummary>, StoreError> {
        let prefix = prefix.to_owned();
        let select = move |db: &Connection| {
            db.prepare_cached(SUMMARIES)?.query_map(params![prefix, limit], read_summary)?.collect()
        };
        self.worker.run(Access::Read, select).await
    }

    async fn finished_summaries(
        &self,
        conversation: &ConversationId,
    ) -> Result<Vec<RowSummary>, StoreError> {
        let conversation = conversation.to_string();
        let select = move |db: &Connection| {
            db.prepare_cached(FINISHED_SUMMARIES)?
                .query_map([conversation], read_summary)?
                .collect()
        };
        self.worker.run(Access::Read, select).await
    }

    async fn redact_summary(&self, key: &str, summary: &str) -> Result<(), StoreError> {
        self.set_column(REDACT_SUMMARY, key, summary).await
    }

    async fn replace_payload(&self, key: &str, payload: &str) -> Result<(), StoreError> {
        self.set_column(REPLACE_PAYLOAD, key, payload).await
    }

    async fn update_summary(&self, key: &str, summary: &str) -> Result<(), StoreError> {
        self.set_column(UPDATE_SUMMARY, key, summary).await
    }

    async fn discard_summaries(&self, keys: Vec<String>) -> Result<(), StoreError> {
        let count = keys.len();
        let update = move |db: &Connection| {
            let mut discard = db.prepare_cached(DISCARD_SUMMARY)?;
            keys.iter().try_for_each(|key| discard.execute([key]).map(drop))
        };
        self.worker.write_rows(count, update).await
    }

    async fn discard_finished(&self, age: Duration) -> Result<(), StoreError> {
        let delete = move |db: &Connection| {
            db.prepare_cached(DISCARD_FINISHED)?.execute([ms_ago(age), now_ms()])
        };
        self.worker.run(Access::Write, delete).await.map(drop)
    }
}
