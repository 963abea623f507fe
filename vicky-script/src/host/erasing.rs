//! Erases the entries of `vicky.kv`, and the jobs, that a script has stored for a person who is forgotten.
//!
//! No script has to run for this, so it also reaches those that are unloaded, broken or deleted.

use std::sync::Arc;

use async_trait::async_trait;
use vicky_core::{
    Agent, ConversationId, StateStore, StoreError, UserId,
    forgetting::{Eraser, Forgetting},
};

use super::entries::{self, Labels, OWNERS, owner_prefix};
use crate::protocol::EntryOwner;

/// Has forgetting reach what scripts have stored with an owner.
pub struct StorageEraser(pub Arc<dyn StateStore>);

#[async_trait]
impl Eraser for StorageEraser {
    async fn erase(
        &self,
        _: &Agent,
        conversation: &ConversationId,
        forgetting: &Arc<Forgetting>,
    ) -> Result<(), StoreError> {
        let (store, conversation) = (&*self.0, conversation.to_string());
        let goes = |owner: EntryOwner| {
            let user = UserId::from(owner.user_id.as_str());
            owner.conversation_id == conversation
                && (forgetting.takes_all_of(&user)
                    || owner.message_id.is_some_and(|id| forgetting.takes_id(&id, Some(&user))))
        };
        let takes_people = forgetting.takes_everyone || !forgetting.people.is_empty();
        for names_message in [true].into_iter().chain(takes_people.then_some(false)) {
            let prefix = owner_prefix(&conversation, names_message);
            for (row, owner) in store.list(OWNERS, &prefix).await? {
                let place = row
                    .strip_prefix(&prefix)
                    .and_then(|place| place.split_once(' ')?.1.split_once('\n'));
                let Some((namespace, key)) =
                    place.filter(|_| serde_json::from_str(&owner).is_ok_and(goes))
                else {
                    continue;
                };
                let stored = store.get(namespace, key).await?;
                if stored.as_deref().and_then(|stored| Labels::of(stored).owner).is_some_and(goes) {
                    // If the script has replaced it meanwhile, the new value stays.
                    entries::swap(store, (namespace, key), stored.as_deref(), None).await?;
                } else {
                    store.swap(OWNERS, &row, Some(&owner), None).await?;
                }
            }
        }
        Ok(())
    }
}
