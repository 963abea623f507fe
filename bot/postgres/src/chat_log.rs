//! [`ChatLogStore`] on the table `chat_log`.

use tokio_postgres::Row;
use vicky_core::{
    ConversationId, StoreError, async_trait,
    coordination::{ChatLogRow, ChatLogStore},
};

use crate::{
    database::{Postgres, column, conversation, text},
    history::name_of,
    text::{escape, escape_each},
};

const WRITE: &str = "SELECT write_chat_log($1, $2, $3, $4, $5, $6)";
const FIND: &str =
    "SELECT conversation, id, time_us, body FROM chat_log WHERE conversation = $1 AND id = ANY($2)";
const BEFORE_IN_ONE: &str = "
    SELECT conversation, id, time_us, body FROM chat_log
    WHERE conversation = $4 AND time_us <= $1 AND (time_us, id) < ($1, $2)
    ORDER BY time_us DESC, id DESC LIMIT $3";
const BEFORE_IN_ALL: &str = "
    SELECT conversation, id, time_us, body FROM chat_log
    WHERE time_us <= $1 AND (time_us, id) < ($1, $2)
    ORDER BY time_us DESC, id DESC LIMIT $3";
const CONVERSATIONS: &str = "SELECT conversation, max(time_us) FROM chat_log GROUP BY conversation";
const ROWS_AFTER: &str = "
    SELECT conversation, id, time_us, body FROM chat_log
    WHERE conversation = $1 AND time_us >= $2 AND (time_us, id) > ($2, $3)
    ORDER BY time_us, id LIMIT $4";

fn read_row(row: &Row) -> Result<Option<ChatLogRow>, StoreError> {
    let Some(conversation) = conversation(row, 0)? else { return Ok(None) };
    let (id, time_us, body) = (text(row, 1)?, column(row, 2)?, text(row, 3)?);
    Ok(Some(ChatLogRow { conversation, id, time_us, body }))
}

fn read_rows(rows: &[Row]) -> Result<Vec<ChatLogRow>, StoreError> {
    rows.iter().map(read_row).filter_map(Result::transpose).collect()
}

#[async_trait]
impl ChatLogStore for Postgres {
    async fn write(
        &self,
        rows: Vec<ChatLogRow>,
        removed: Vec<(ConversationId, String)>,
    ) -> Result<(), StoreError> {
        let chats = Vec::from_iter(rows.iter().map(|row| name_of(&row.conversation)));
        let ids = escape_each(&rows, |row| &row.id);
        let times = Vec::from_iter(rows.iter().map(|row| row.time_us));
        let bodies = escape_each(&rows, |row| &row.body);
        let removed_chats = Vec::from_iter(removed.iter().map(|(chat, _)| name_of(chat)));
        let removed_ids = escape_each(&removed, |(_, id)| id);
        self.execute(WRITE, &[&chats, &ids, &times, &bodies, &removed_chats, &removed_ids]).await
    }

    async fn find(
        &self,
        conversation: &ConversationId,
        ids: Vec<String>,
    ) -> Result<Vec<ChatLogRow>, StoreError> {
        let ids = escape_each(&ids, String::as_str);
        read_rows(&self.query(FIND, &[&name_of(conversation), &ids]).await?)
    }

    async fn rows_before(
        &self,
        conversation: Option<&ConversationId>,
        (time_us, id): (i64, &str),
        limit: u32,
    ) -> Result<Vec<ChatLogRow>, StoreError> {
        let (id, limit) = (escape(id), i64::from(limit));
        read_rows(&match conversation {
            Some(chat) => {
                self.query(BEFORE_IN_ONE, &[&time_us, &id, &limit, &name_of(chat)]).await?
            }
            None => self.query(BEFORE_IN_ALL, &[&time_us, &id, &limit]).await?,
        })
    }

    async fn conversations(&self) -> Result<Vec<(ConversationId, i64)>, StoreError> {
        let read = |row: &Row| Ok(conversation(row, 0)?.zip(Some(column(row, 1)?)));
        let rows = self.query(CONVERSATIONS, &[]).await?;
        rows.iter().map(read).filter_map(Result::transpose).collect()
    }

    async fn rows_after(
        &self,
        conversation: &ConversationId,
        (time_us, id): (i64, &str),
        limit: u32,
    ) -> Result<Vec<ChatLogRow>, StoreError> {
        let (chat, id, limit) = (name_of(conversation), escape(id), i64::from(limit));
        read_rows(&self.query(ROWS_AFTER, &[&chat, &time_us, &id, &limit]).await?)
    }

    async fn discard_older(&self, time_us: i64) -> Result<(), StoreError> {
        self.execute("DELETE FROM chat_log WHERE time_us < $1", &[&time_us]).await
    }
}
