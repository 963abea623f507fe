//! [`ErasableStore`] on the table `entries`.
//!
//! These writes need no lease. They never change which entry is the head, and each can be repeated.

use vicky_core::{ConversationId, Entry, EntryId, ErasableStore, StoreError, async_trait};

use crate::{
    database::{Postgres, column, text},
    history::{entries, name_of},
    text::escape,
};

const CONVERSATION_AFTER: &str = "
    SELECT conversation, created_ms FROM entries WHERE conversation > $1
    ORDER BY conversation, id LIMIT 1";
const LAST_BEFORE: &str =
    "SELECT id FROM entries WHERE conversation = $1 AND created_ms < $2 ORDER BY id DESC LIMIT 1";
const ENTRIES_AFTER: &str = "
    SELECT id, parent, created_ms, body FROM entries
    WHERE conversation = $1 AND id > $2 ORDER BY id LIMIT $3";
const REPLACE: &str =
    "UPDATE entries SET body = $4 WHERE conversation = $1 AND id = $2 AND body = $3 RETURNING true";
const DELETE: &str = "DELETE FROM entries WHERE conversation = $1 AND id = ANY($2)";

#[async_trait]
impl ErasableStore for Postgres {
    async fn conversation_after(&self, name: &str) -> Result<Option<(String, i64)>, StoreError> {
        let rows = self.query(CONVERSATION_AFTER, &[&escape(name)]).await?;
        rows.first().map(|row| Ok((text(row, 0)?, column(row, 1)?))).transpose()
    }

    async fn last_before(
        &self,
        conversation: &ConversationId,
        time_ms: i64,
    ) -> Result<EntryId, StoreError> {
        self.value(LAST_BEFORE, &[&name_of(conversation), &time_ms]).await
    }

    async fn entries_after(
        &self,
        conversation: &ConversationId,
        after: EntryId,
        limit: u32,
    ) -> Result<Vec<Entry>, StoreError> {
        let chat = name_of(conversation);
        entries(&self.query(ENTRIES_AFTER, &[&chat, &after, &i64::from(limit)]).await?)
    }

    async fn replace(
        &self,
        conversation: &ConversationId,
        old: &Entry,
        body: &str,
    ) -> Result<bool, StoreError> {
        let chat = name_of(conversation);
        self.value(REPLACE, &[&chat, &old.id, &escape(&old.body), &escape(body)]).await
    }

    async fn delete(
        &self,
        conversation: &ConversationId,
        ids: Vec<EntryId>,
    ) -> Result<(), StoreError> {
        self.execute(DELETE, &[&name_of(conversation), &ids]).await
    }
}
