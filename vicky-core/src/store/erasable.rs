//! What a store must offer so that history can be erased and pruned.

use async_trait::async_trait;

use super::{Entry, EntryId, StoreError};
use crate::identity::ConversationId;

/// Reads entries in the order of their ids, and changes or deletes single ones.
#[async_trait]
pub trait ErasableStore: Send + Sync {
    /// The first conversation whose name comes after `name` in the order of their bytes, with the
    /// time of its first entry.
    async fn conversation_after(&self, name: &str) -> Result<Option<(String, i64)>, StoreError>;

    /// The newest entry that was written before that time, or zero.
    async fn last_before(
        &self,
        conversation: &ConversationId,
        time_ms: i64,
    ) -> Result<EntryId, StoreError>;

    /// Up to `limit` entries with a higher id than `after`, on all branches, the oldest first.
    async fn entries_after(
        &self,
        conversation: &ConversationId,
        after: EntryId,
        limit: u32,
    ) -> Result<Vec<Entry>, StoreError>;

    /// Gives an entry a new body if it still has that of `old`, and says whether it did.
    async fn replace(
        &self,
        conversation: &ConversationId,
        old: &Entry,
        body: &str,
    ) -> Result<bool, StoreError>;

    /// Deletes entries. Their children stay.
    async fn delete(
        &self,
        conversation: &ConversationId,
        ids: Vec<EntryId>,
    ) -> Result<(), StoreError>;

    /// Removes all that has been deleted or replaced from the store's own files, in any table.
    async fn purge(&self) -> Result<(), StoreError> {
        Ok(())
    }
}
