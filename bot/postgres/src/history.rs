//! [`Store`] on the table `entries`.

use std::sync::Arc;

use tokio_postgres::Row;
use vicky_core::{
    ConversationId, Entry, EntryId, ErasableStore, StateStore, Store, StoreError, async_trait,
};

use crate::{
    database::{Postgres, column, text},
    text::escape,
};

/// A missing parent is a conflict: another node has erased the history that this one has cached.
const APPEND: &str = "
    WITH fence AS (SELECT $7::bigint = 0 OR has_lease($7, $1) AS is_open),
    added AS (
        INSERT INTO entries SELECT $1, $2, $3, $4, $5, $6 FROM fence WHERE is_open
        AND ($3::bigint IS NULL OR EXISTS (SELECT FROM entries WHERE conversation = $1 AND id = $3))
        ON CONFLICT DO NOTHING RETURNING 1
    )
    SELECT CASE WHEN is_open THEN EXISTS (SELECT FROM added) END FROM fence";
const ANCESTORS: &str = "
    WITH RECURSIVE path AS (
        SELECT id, parent, created_ms, body, 1::bigint AS depth FROM entries
        WHERE conversation = $1 AND id = coalesce($2, (SELECT max(id) FROM entries WHERE conversation = $1))
        UNION ALL
        SELECT above.*, depth + 1 FROM path, LATERAL (
            SELECT id, parent, created_ms, body FROM entries WHERE conversation = $1 AND id = path.parent LIMIT 1
        ) AS above WHERE depth < $3
    )
    SELECT id, parent, created_ms, body FROM path WHERE depth <= $3 ORDER BY depth";
const LANDMARKS: &str = "
    SELECT id, parent, created_ms, body FROM entries
    WHERE conversation = $1 AND landmark AND id < $2 ORDER BY id DESC LIMIT $3";
const ERASE: &str = "
    WITH history AS (DELETE FROM entries WHERE conversation = $1),
    heard AS (DELETE FROM chat_log WHERE conversation = $1),
    summaries AS (UPDATE inbox SET summary = NULL WHERE conversation = $1 AND summary IS NOT NULL)
    UPDATE outbox SET state = 'failed', payload = NULL WHERE conversation = $1 AND priority > 0";

pub(crate) fn name_of(conversation: &ConversationId) -> String {
    escape(&conversation.to_string()).into_owned()
}

pub(crate) fn entries(rows: &[Row]) -> Result<Vec<Entry>, StoreError> {
    rows.iter()
        .map(|it| Ok(Entry::new(column(it, 0)?, column(it, 1)?, column(it, 2)?, text(it, 3)?)))
        .collect()
}

#[async_trait]
impl Store for Postgres {
    fn state_store(&self) -> Option<Arc<dyn StateStore>> {
        Some(Arc::new(self.clone()))
    }

    fn erasable(&self) -> Option<&dyn ErasableStore> {
        Some(self)
    }

    /// Once it has joined, it writes only where it has the lease.
    async fn append(&self, conversation: &ConversationId, entry: Entry) -> Result<(), StoreError> {
        let Entry { id, parent, created_ms, body, is_landmark, .. } = &entry;
        let (chat, body, node) = (name_of(conversation), escape(body), self.own_node());
        match self
            .optional(APPEND, &[&chat, id, parent, created_ms, &body, is_landmark, &node])
            .await?
        {
            Some(true) => Ok(()),
            Some(false) => Err(StoreError::Conflict),
            None => Err(StoreError::Fenced),
        }
    }

    async fn ancestors(
        &self,
        conversation: &ConversationId,
        from: Option<EntryId>,
        limit: u32,
    ) -> Result<Vec<Entry>, StoreError> {
        entries(&self.query(ANCESTORS, &[&name_of(conversation), &from, &i64::from(limit)]).await?)
    }

    async fn landmarks(
        &self,
        conversation: &ConversationId,
        before: EntryId,
        limit: u32,
    ) -> Result<Vec<Entry>, StoreError> {
        entries(
            &self.query(LANDMARKS, &[&name_of(conversation), &before, &i64::from(limit)]).await?,
        )
    }

    async fn remove(&self, conversation: &ConversationId) -> Result<(), StoreError> {
        self.execute("DELETE FROM entries WHERE conversation = $1", &[&name_of(conversation)]).await
    }

    async fn erase(&self, conversation: &ConversationId) -> Result<(), StoreError> {
        self.execute(ERASE, &[&name_of(conversation)]).await
    }
}
