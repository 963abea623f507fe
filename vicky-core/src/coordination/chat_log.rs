//! The chat log has one row for each message of a chat that is heard.

use async_trait::async_trait;

use crate::{identity::ConversationId, store::StoreError};

/// One message of a chat.
#[derive(Debug, Clone, PartialEq)]
pub struct ChatLogRow {
    /// The chat.
    pub conversation: ConversationId,
    /// The platform's id for the message. It is unique within the conversation.
    pub id: String,
    /// When the message came, in microseconds since 1970.
    pub time_us: i64,
    /// JSON that the store keeps as it is.
    pub body: String,
}

/// Keeps the chat log.
#[async_trait]
pub trait ChatLogStore: Send + Sync + 'static {
    /// Adds rows or replaces their bodies, and then deletes those in `removed`, in one transaction.
    async fn write(
        &self,
        rows: Vec<ChatLogRow>,
        removed: Vec<(ConversationId, String)>,
    ) -> Result<(), StoreError>;

    /// The rows that have these ids, in any order.
    async fn find(
        &self,
        conversation: &ConversationId,
        ids: Vec<String>,
    ) -> Result<Vec<ChatLogRow>, StoreError>;

    /// Up to `limit` of a conversation's rows that come after this time and id, the oldest first.
    async fn rows_after(
        &self,
        conversation: &ConversationId,
        after: (i64, &str),
        limit: u32,
    ) -> Result<Vec<ChatLogRow>, StoreError>;

    /// Up to `limit` of the rows of one conversation, or of all, that come before this time and id,
    /// the newest first.
    async fn rows_before(
        &self,
        conversation: Option<&ConversationId>,
        before: (i64, &str),
        limit: u32,
    ) -> Result<Vec<ChatLogRow>, StoreError>;

    /// Each conversation that has rows, with the time of its newest.
    async fn conversations(&self) -> Result<Vec<(ConversationId, i64)>, StoreError>;

    /// Deletes the rows from before that time.
    async fn discard_older(&self, time_us: i64) -> Result<(), StoreError>;
}
