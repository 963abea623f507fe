//! Where history is kept.

mod erasable;
mod memory;
mod notes;
#[cfg(feature = "sqlite")]
mod sqlite;
mod state;

use std::sync::Arc;

use async_trait::async_trait;

pub use erasable::ErasableStore;
pub use memory::InMemoryStore;
pub use notes::{
    Note, NoteChange, NoteId, NoteKind, NoteQuery, NoteStore, Posting, Postings, Scope, Terms,
};
#[cfg(feature = "sqlite")]
pub use sqlite::SqliteStore;
pub use state::{StatePage, StateStore};

use crate::identity::ConversationId;

/// An entry's number in its conversation. They count up from 1, and the highest is the head.
pub type EntryId = i64;

/// One node of a conversation's tree. Only erasing ever changes an entry.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// Its number.
    pub id: EntryId,
    /// The entry that it follows; none for a root.
    pub parent: Option<EntryId>,
    /// When it was written, in milliseconds since 1970.
    pub created_ms: i64,
    /// JSON that a store keeps as it is.
    pub body: String,
    /// Whether [`Store::landmarks`] must find it. It need not be given back.
    pub is_landmark: bool,
}

impl Entry {
    /// Puts an entry together from what a store has kept.
    pub fn new(id: EntryId, parent: Option<EntryId>, created_ms: i64, body: String) -> Self {
        Self { id, parent, created_ms, body, is_landmark: false }
    }
}

/// Keeps the history of all conversations.
#[async_trait]
pub trait Store: Send + Sync + 'static {
    /// Adds an entry. If its id is taken, another writer was first: give [`StoreError::Conflict`].
    async fn append(&self, conversation: &ConversationId, entry: Entry) -> Result<(), StoreError>;

    /// Up to `limit` entries, from `from` (or else the head) along their parents to the root.
    async fn ancestors(
        &self,
        conversation: &ConversationId,
        from: Option<EntryId>,
        limit: u32,
    ) -> Result<Vec<Entry>, StoreError>;

    /// Up to `limit` of the few entries that were appended as landmarks and have a lower id than
    /// `before`, the newest first.
    async fn landmarks(
        &self,
        conversation: &ConversationId,
        before: EntryId,
        limit: u32,
    ) -> Result<Vec<Entry>, StoreError>;

    /// Deletes all entries of a conversation.
    async fn remove(&self, conversation: &ConversationId) -> Result<(), StoreError>;

    /// Deletes all that the store has of a conversation's messages. Besides the entries, the built-in
    /// stores have its chat log, the summaries in its inbox, and what is queued in its outbox.
    async fn erase(&self, conversation: &ConversationId) -> Result<(), StoreError> {
        self.remove(conversation).await
    }

    /// Where an agent with this store keeps waiting approvals, token counts and other small values.
    /// With none, they last only as long as the process.
    fn state_store(&self) -> Option<Arc<dyn StateStore>> {
        None
    }

    /// The means to change and delete single entries. Without them, a message that is taken back
    /// stays in the history.
    fn erasable(&self) -> Option<&dyn ErasableStore> {
        None
    }
}

#[async_trait]
impl<T: Store + ?Sized> Store for Arc<T> {
    async fn append(&self, conversation: &ConversationId, entry: Entry) -> Result<(), StoreError> {
        (**self).append(conversation, entry).await
    }

    async fn ancestors(
        &self,
        conversation: &ConversationId,
        from: Option<EntryId>,
        limit: u32,
    ) -> Result<Vec<Entry>, StoreError> {
        (**self).ancestors(conversation, from, limit).await
    }

    async fn landmarks(
        &self,
        conversation: &ConversationId,
        before: EntryId,
        limit: u32,
    ) -> Result<Vec<Entry>, StoreError> {
        (**self).landmarks(conversation, before, limit).await
    }

    async fn remove(&self, conversation: &ConversationId) -> Result<(), StoreError> {
        (**self).remove(conversation).await
    }

    async fn erase(&self, conversation: &ConversationId) -> Result<(), StoreError> {
        (**self).erase(conversation).await
    }

    fn state_store(&self) -> Option<Arc<dyn StateStore>> {
        (**self).state_store()
    }

    fn erasable(&self) -> Option<&dyn ErasableStore> {
        (**self).erasable()
    }
}

/// Why history could not be read or written.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// Someone else has added to the conversation.
    #[error("another process wrote to this conversation at the same time")]
    Conflict,
    /// The conversation has passed to another node.
    #[error("this node was taken for dead, and may no longer write to the conversation")]
    Fenced,
    /// The data comes from a later release.
    #[error(
        "the database has format {found}, and this version reads up to {supported}; upgrade it"
    )]
    #[non_exhaustive]
    TooNew {
        /// The data's format version.
        found: u32,
        /// The latest that this release knows.
        supported: u32,
    },
    /// An entry makes no sense.
    #[error("history entry {id} is unreadable: {reason}")]
    #[non_exhaustive]
    Corrupt {
        /// The entry.
        id: EntryId,
        /// What is wrong with it.
        reason: String,
    },
    /// The database, disk or network failed.
    #[error("{0}")]
    Backend(Arc<dyn std::error::Error + Send + Sync>),
}

impl StoreError {
    /// For data in the format `found`.
    pub fn too_new(found: u32, supported: u32) -> Self {
        Self::TooNew { found, supported }
    }

    /// Wraps the error of a database, disk or network.
    pub fn backend(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Backend(error.into().into())
    }
}
