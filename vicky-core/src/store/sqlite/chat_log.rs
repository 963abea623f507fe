//! [`ChatLogStore`] on the `chat_log` table.

use async_trait::async_trait;
use rusqlite::{Connection, OptionalExtension, Row, params};

use super::{SqliteStore, read_conversation, worker::Access};
use crate::{
    coordination::{ChatLogRow, ChatLogStore},
    identity::ConversationId,
    store::StoreError,
};

const WRITE: &str = "
    INSERT INTO chat_log (conversation, id, time_us, body) VALUES (?1, ?2, ?3, ?4)
    ON CONFLICT DO UPDATE SET body = excluded.body";
const REMOVE: &str = "DELETE FROM chat_log WHERE conversation = ?1 AND id = ?2";
const FIND: &str =
    "SELECT conversation, id, time_us, body FROM chat_log WHERE conversation = ?1 AND id = ?2";
const BEFORE_IN_ONE: &str = "
    SELECT conversation, id, time_us, body FROM chat_log INDEXED BY chat_log_by_conversation
    WHERE conversation = ?1 AND time_us <= ?2 AND (time_us, id) < (?2, ?3)
    ORDER BY time_us DESC, id DESC LIMIT ?4";
/// It leaves the first parameter unused, so that it takes the same ones as [`BEFORE_IN_ONE`].
const BEFORE_IN_ALL: &str = "
    SELECT conversation, id, time_us, body FROM chat_log INDEXED BY chat_log_by_time
    WHERE time_us <= ?2 AND (time_us, id) < (?2, ?3)
    ORDER BY time_us DESC, id DESC LIMIT ?4";
const CONVERSATIONS: &str = "SELECT conversation, max(time_us) FROM chat_log GROUP BY conversation";
const ROWS_AFTER: &str = "
    SELECT conversation, id, time_us, body FROM chat_log INDEXED BY chat_log_by_conversation
    WHERE conversation = ?1 AND time_us >= ?2 AND (time_us, id) > (?2, ?3)
    ORDER BY time_us, id LIMIT ?4";
const DISCARD: &str = "DELETE FROM chat_log WHERE time_us < ?1";

fn read_row(row: &Row<'_>) -> rusqlite::Result<Option<ChatLogRow>> {
    let Some(conversation) = read_conversation(row, 0)? else { return Ok(None) };
    Ok(Some(ChatLogRow { conversation, id: row.get(1)?, time_us: row.get(2)?, body: row.get(3)? }))
}

#[async_trait]
impl ChatLogStore for SqliteStore {
    async fn write(
        &self,
        rows: Vec<ChatLogRow>,
        removed: Vec<(ConversationId, String)>,
    ) -> Result<(), StoreError> {
        let count = rows.len() + removed.len();
        let write = move |db: &Connection| {
            let mut insert = db.prepare_cached(WRITE)?;
            for ChatLogRow { conversation, id, time_us, body } in rows {
                insert.execute(params![conversation.to_string(), id, time_us, body])?;
            }
            for (conversation, id) in removed {
                db.prepare_cached(REMOVE)?.execute([conversation.to_string(), id])?;
            }
            Ok(())
        };
        self.worker.write_rows(count, write).await
    }

    async fn find(
        &self,
        conversation: &ConversationId,
        mut ids: Vec<String>,
    ) -> Result<Vec<ChatLogRow>, StoreError> {
        let conversation = conversation.to_string();
        ids.sort_unstable();
        ids.dedup();
        let select = move |db: &Connection| {
            let (mut find, mut rows) = (db.prepare_cached(FIND)?, Vec::new());
            for id in &ids {
                rows.extend(find.query_row([&conversation, id], read_row).optional()?.flatten());
            }
            Ok(rows)
        };
        self.worker.run(Access::Read, select).await
    }

    async fn rows_before(
        &self,
        conversation: Option<&ConversationId>,
        (time_us, id): (i64, &str),
        limit: u32,
    ) -> Result<Vec<ChatLogRow>, StoreError> {
        let sql = if conversation.is_some() { BEFORE_IN_ONE } else { BEFORE_IN_ALL };
        let values = (conversation.map(ConversationId::to_string), time_us, id.to_owned(), limit);
        let select = move |db: &Connection| {
            let mut select = db.prepare_cached(sql)?;
            select.query_map(values, read_row)?.filter_map(Result::transpose).collect()
        };
        self.worker.run(Access::Read, select).await
    }

    async fn conversations(&self) -> Result<Vec<(ConversationId, i64)>, StoreError> {
        let read = |row: &Row<'_>| Ok(read_conversation(row, 0)?.zip(Some(row.get(1)?)));
        let select = move |db: &Connection| {
            let mut select = db.prepare_cached(CONVERSATIONS)?;
            select.query_map([], read)?.filter_map(Result::transpose).collect()
        };
        self.worker.run(Access::Read, select).await
    }

    async fn rows_after(
        &self,
        conversation: &ConversationId,
        (time_us, id): (i64, &str),
        limit: u32,
    ) -> Result<Vec<ChatLogRow>, StoreError> {
        let values = (conversation.to_string(), time_us, id.to_owned(), limit);
        let select = move |db: &Connection| {
            let mut select = db.prepare_cached(ROWS_AFTER)?;
            select.query_map(values, read_row)?.filter_map(Result::transpose).collect()
        };
        self.worker.run(Access::Read, select).await
    }

    async fn discard_older(&self, time_us: i64) -> Result<(), StoreError> {
        let delete = move |db: &Connection| db.prepare_cached(DISCARD)?.execute([time_us]);
        self.worker.run(Access::Write, delete).await.map(drop)
    }
}
