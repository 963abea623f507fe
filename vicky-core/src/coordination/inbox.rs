//! The inbox has one row for each message that asks something of the agent.
//!
//! A row is open until the conversation's worker finishes it. The node that holds a conversation's
//! lease works on all of its open rows, in the order in which they were added.

use std::time::Duration;

use async_trait::async_trait;

use super::cluster::{Cluster, NodeId};
use crate::{
    identity::{ConversationId, UserId},
    store::StoreError,
};

/// A message to add to the inbox.
#[derive(Debug, Clone, PartialEq)]
pub struct NewInboxRow {
    /// A row with the same key, open or finished, keeps this one from being added.
    pub key: String,
    /// The person who may stop it, besides the admins.
    pub speaker: UserId,
    /// What a node should serve to handle it, such as one QQ account.
    pub route: String,
    /// The message. The store erases it when the row is finished.
    pub payload: String,
    /// The channel's own description of the row. A row that has one is kept until it is discarded.
    pub summary: Option<String>,
    /// A change that is made in the same transaction. If it cannot be made, the row is not added.
    /// It is made even if the row is left out because its key is taken.
    pub state_change: Option<StateChange>,
}

/// Replaces or removes a value of the [`StateStore`](crate::StateStore) that shares the inbox's
/// database, but only if that value is still `old`.
#[derive(Debug, Clone, PartialEq)]
pub struct StateChange {
    /// The key's namespace.
    pub namespace: String,
    /// The key.
    pub key: String,
    /// The value that the key must have.
    pub old: String,
    /// The value that the key gets. With none, the key is removed.
    pub new: Option<String>,
}

/// An open row, as a worker takes it.
#[derive(Debug, Clone, PartialEq)]
pub struct InboxRow {
    /// Its place in the order. It is never zero.
    pub seq: i64,
    /// See [`NewInboxRow::key`].
    pub key: String,
    /// See [`NewInboxRow::route`].
    pub route: String,
    /// The message.
    pub payload: String,
    /// What [`InboxStore::save_progress`] was given last.
    pub progress: Option<String>,
    /// Whether a worker has taken it before, and so may have done a part of it.
    pub is_resumed: bool,
    /// How long ago it was added.
    pub age: Duration,
}

/// What a worker asks of the store: to add its new messages, and to give it the rows that it lacks.
#[derive(Debug, Clone, PartialEq)]
pub struct SyncRequest {
    /// The node that asks.
    pub node: NodeId,
    /// The worker's conversation.
    pub conversation: ConversationId,
    /// The rows to add, in their order.
    pub new_rows: Vec<NewInboxRow>,
    /// The highest [`InboxRow::seq`] that the worker has, or zero.
    pub after: i64,
    /// The node that gets the lease if nobody holds it.
    pub preferred: NodeId,
}

/// What the store answers to a [`SyncRequest`].
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Synced {
    /// Whether the node that asked holds the lease. If not, the other fields are empty.
    pub has_lease: bool,
    /// The open rows after [`SyncRequest::after`], in order.
    pub rows: Vec<InboxRow>,
    /// The keys of all open rows that someone has stopped.
    pub stopped: Vec<String>,
}

/// A conversation that a node has to work on.
#[derive(Debug, Clone, PartialEq)]
pub struct Lease {
    /// The conversation.
    pub conversation: ConversationId,
    /// The highest [`InboxRow::seq`] among its open rows, or zero.
    pub newest: i64,
    /// Whether someone has stopped one of them.
    pub has_stopped: bool,
}

/// A row that has a [summary](NewInboxRow::summary).
#[derive(Debug, Clone, PartialEq)]
pub struct RowSummary {
    /// See [`NewInboxRow::key`].
    pub key: String,
    /// It is empty for a run of version 0.1.0.
    pub speaker: UserId,
    /// The channel's description.
    pub summary: String,
    /// Whether the row is no longer open.
    pub is_finished: bool,
}

/// Keeps the inbox. Every write can be repeated, because a failed one may have taken effect.
#[async_trait]
pub trait InboxStore: Send + Sync + 'static {
    /// This process. The number changes if other nodes have taken it for dead.
    fn node(&self) -> NodeId;

    /// Adds rows and takes the open ones, in one transaction. It takes the lease if that is free.
    async fn sync(&self, request: SyncRequest) -> Result<Synced, StoreError>;

    /// Notes how far an open row has got. Without the lease it gives [`StoreError::Fenced`].
    async fn save_progress(
        &self,
        node: NodeId,
        key: &str,
        progress: &str,
    ) -> Result<(), StoreError>;

    /// Finishes a row, and replaces its summary if one is given and the row still has one. Without
    /// the lease it gives [`StoreError::Fenced`].
    async fn finish(
        &self,
        node: NodeId,
        key: &str,
        summary: Option<&str>,
    ) -> Result<(), StoreError>;

    /// Marks a conversation's open rows before `before`, or one person's, as stopped. Gives the keys
    /// of those that were not stopped yet.
    async fn stop(
        &self,
        conversation: &ConversationId,
        user: Option<&UserId>,
        before: i64,
    ) -> Result<Vec<String>, StoreError>;

    /// Gives up the lease. Gives false if the node keeps it, because new rows have come.
    async fn release(
        &self,
        node: NodeId,
        conversation: &ConversationId,
    ) -> Result<bool, StoreError>;

    /// Takes over the leases of dead nodes, and gives all that `node` holds.
    async fn leases(&self, node: NodeId) -> Result<Vec<Lease>, StoreError>;

    /// Whether a conversation has an open row.
    async fn has_open_rows(&self, conversation: &ConversationId) -> Result<bool, StoreError>;

    /// Up to `limit` summaries of rows whose keys start with `prefix`, the highest key first.
    async fn summaries(&self, prefix: &str, limit: u32) -> Result<Vec<RowSummary>, StoreError>;

    /// The summaries of a conversation's finished rows.
    async fn finished_summaries(
        &self,
        conversation: &ConversationId,
    ) -> Result<Vec<RowSummary>, StoreError>;

    /// Replaces the summary of a finished row, if it still has one.
    async fn redact_summary(&self, key: &str, summary: &str) -> Result<(), StoreError>;

    /// Replaces the payload of an open row.
    async fn replace_payload(&self, key: &str, payload: &str) -> Result<(), StoreError>;

    /// Replaces the summary of an open row, if it still has one.
    async fn update_summary(&self, key: &str, summary: &str) -> Result<(), StoreError>;

    /// Erases the summaries of these rows.
    async fn discard_summaries(&self, keys: Vec<String>) -> Result<(), StoreError>;

    /// Deletes the rows that have been finished for `age`, unless they have a summary.
    async fn discard_finished(&self, age: Duration) -> Result<(), StoreError>;

    /// The other nodes, or none if this process is the only one that serves.
    fn cluster(&self) -> Option<&dyn Cluster> {
        None
    }
}
