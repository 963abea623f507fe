//! The outbox has one row for each message to a chat.
//!
//! A row is `queued`, then `sending`, and at last `sent`, `failed` or `unknown`. A row that is still
//! `sending` after a crash may have reached the platform.

use std::time::Duration;

use async_trait::async_trait;

use super::cluster::NodeId;
use crate::{identity::ConversationId, store::StoreError};

/// A message to add to the outbox.
#[derive(Debug, Clone, PartialEq)]
pub struct NewOutboxRow {
    /// A row with the same key, in any state, keeps this one from being added.
    pub key: String,
    /// The chat that it goes to.
    pub conversation: ConversationId,
    /// The account that is to send it, which [`OutboxStore::waiting`] selects by.
    pub route: String,
    /// Whether it goes before a backlog.
    pub is_urgent: bool,
    /// The message. The store erases it when the row reaches its last state.
    pub payload: String,
}

/// A row that is `queued` or `sending`.
#[derive(Debug, Clone, PartialEq)]
pub struct OutboxRow {
    /// Its place in the order.
    pub seq: i64,
    /// See [`NewOutboxRow::key`].
    pub key: String,
    /// Whether it goes before a backlog.
    pub is_urgent: bool,
    /// The message, unless it is larger than [`OutboxRow::INLINE_BYTES`].
    pub payload: Option<String>,
    /// How many attempts to send it have failed.
    pub failures: u32,
    /// How long ago it was added.
    pub age: Duration,
    /// If it is `sending`: the node that began the attempt, and how long ago.
    pub attempt: Option<(NodeId, Duration)>,
}

impl OutboxRow {
    /// A larger payload is read only when its turn comes, with [`OutboxStore::payload`].
    pub const INLINE_BYTES: u32 = 16 << 10;
}

/// What has come of an attempt to send.
#[derive(Debug, Clone, PartialEq)]
pub enum SendResult {
    /// The platform has the message, under this id.
    Sent(Option<String>),
    /// Nothing was posted, and the rows are `queued` again. The attempt does not count as a failure.
    Postponed,
    /// Nothing was posted, and the rows are `queued` again with one failure more.
    Retry,
    /// The message is given up.
    Failed,
    /// Nobody can say whether the platform has the message.
    Unknown,
}

impl SendResult {
    /// The state that the rows get.
    pub fn state(&self) -> &'static str {
        match self {
            Self::Sent(_) => "sent",
            Self::Postponed | Self::Retry => "queued",
            Self::Failed => "failed",
            Self::Unknown => "unknown",
        }
    }

    /// The id that the platform has given the message.
    pub fn message_id(&self) -> Option<&str> {
        if let Self::Sent(id) = self { id.as_deref() } else { None }
    }
}

/// What waits to go to one chat through one account.
#[derive(Debug, Clone, PartialEq)]
pub struct Backlog {
    /// The chat.
    pub conversation: ConversationId,
    /// The account.
    pub route: String,
    /// How many messages wait.
    pub rows: u64,
    /// The size of their payloads.
    pub bytes: u64,
}

/// Keeps the outbox. Every write can be repeated, because a failed one may have taken effect.
#[async_trait]
pub trait OutboxStore: Send + Sync + 'static {
    /// Adds rows in their order, in one transaction.
    async fn add(&self, rows: Vec<NewOutboxRow>) -> Result<(), StoreError>;

    /// Up to `limit` rows for one chat and account: first any that are `sending`, then the urgent
    /// ones, then the others, each oldest first.
    async fn waiting(
        &self,
        conversation: &ConversationId,
        route: &str,
        limit: u32,
    ) -> Result<Vec<OutboxRow>, StoreError>;

    /// The payload of a row that is `queued` or `sending`.
    async fn payload(&self, seq: i64) -> Result<Option<String>, StoreError>;

    /// Replaces the payload of a row that is `queued`. With none, the row is given up as `failed`.
    async fn redact(&self, seq: i64, payload: Option<&str>) -> Result<(), StoreError>;

    /// Marks rows of one chat and account as `sending` by `node`. Gives false, and changes nothing,
    /// unless all are `queued` or already marked by `node`, and no other row of theirs is `sending`.
    async fn begin_attempt(&self, node: NodeId, seqs: &[i64]) -> Result<bool, StoreError>;

    /// Records the result of the attempt that `node` has begun. Other rows stay as they are.
    async fn end_attempt(
        &self,
        node: NodeId,
        seqs: &[i64],
        result: &SendResult,
    ) -> Result<(), StoreError>;

    /// The platform's ids of up to `limit` messages that were sent last to a chat by a route.
    async fn sent_ids(
        &self,
        conversation: &ConversationId,
        route: &str,
        limit: u32,
    ) -> Result<Vec<String>, StoreError>;

    /// All that waits.
    async fn backlogs(&self) -> Result<Vec<Backlog>, StoreError>;

    /// Deletes the rows that have been in their last state for `age`, unless they belong to a
    /// conversation that still has rows open or waiting.
    async fn discard_settled(&self, age: Duration) -> Result<(), StoreError>;
}
