//! Erases the entries of `vicky.kv` that a script has stored for a person who is forgotten.
//!
//! No script has to run for this, so it also reaches those that are unloaded, broken or deleted.

use std::sync::Arc;

use async_trait::async_trait;
use vicky_core::{
    Agent, ConversationId, StateStore, StoreError, UserId,
    forgetting::{Eraser, Forgetting},
};

use super::kv::owner_in;
use crate::protocol::EntryOwner;

/// Says which scripts' namespaces have entries with an owner in which conversation.
const INDEX: &str = "script-owners";

/// Recalls are frequent, so they must not read a storage whose entries name no message.
fn index_prefix(conversation: &str, names_message: bool) -> String {
    format!("{conversation}\n{}\n", if names_message { "message" } else { "person" })
}

/// The key under which the index lists a namespace that has an entry of this owner.
pub(super) fn index_key(namespace: &str, owner: &EntryOwner) -> String {
    index_prefix(&owner.conversation_id, owner.message_id.is_some()) + namespace
}

pub(super) async fn add_to_index(store: &dyn StateStore, key: &str) -> Result<(), StoreError> {
    store.put(INDEX, key, Some("")).await
}

/// Has forgetting reach what scripts have stored with an owner.
#[doc(hidden)]
pub struct StorageEraser(pub Arc<dyn StateStore>);

impl StorageEraser {
    async fn erase_from(
        &self,
        namespace: &str,
        conversation: &str,
        forgetting: &Forgetting,
    ) -> Result<(), StoreError> {
        let goes = |owner: EntryOwner| {
            let user = UserId::from(owner.user_id.as_str());
            owner.conversation_id == conversation
                && (forgetting.takes_all_of(&user)
                    || owner.message_id.is_some_and(|id| forgetting.takes_id(&id, Some(&user))))
        };
        for (key, stored) in self.0.list(namespace, "").await? {
            if owner_in(&stored).is_some_and(goes) {
                // If the script has replaced it meanwhile, the new value stays.
                self.0.swap(namespace, &key, Some(&stored), None).await?;
            }
        }
        Ok(())
    }
}

#[async_trait]
impl Eraser for StorageEraser {
    async fn erase(
        &self,
        _: &Agent,
        conversation: &ConversationId,
        forgetting: &Arc<Forgetting>,
    ) -> Result<(), StoreError> {
        let conversation = conversation.to_string();
        let takes_people = forgetting.takes_everyone || !forgetting.people.is_empty();
        for names_message in [true].into_iter().chain(takes_people.then_some(false)) {
            let prefix = index_prefix(&conversation, names_message);
            for (key, _) in self.0.list(INDEX, &prefix).await? {
                let namespace = key.strip_prefix(&prefix).unwrap_or_default();
                self.erase_from(namespace, &conversation, forgetting).await?;
            }
        }
        Ok(())
    }
}
