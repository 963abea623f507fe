//! Tells scripts when a person is forgotten, because only they know what their stored data means.

use std::sync::{Arc, Weak};

use async_trait::async_trait;
use serde_json::json;
use vicky_core::{
    Agent, ConversationId, Inbound, Speaker, StoreError,
    forgetting::{Eraser, Forgetting},
};

use super::Host;
use crate::api::HookEvent;

pub(super) struct ForgetHooks(pub(super) Weak<Host>);

#[async_trait]
impl Eraser for ForgetHooks {
    /// It waits for the hooks, so that the purge which follows covers what they delete. A hook that
    /// fails is logged and not called again, or one broken script would hold up all forgetting.
    async fn erase(
        &self,
        _: &Agent,
        conversation: &ConversationId,
        forgetting: &Arc<Forgetting>,
    ) -> Result<(), StoreError> {
        let Some(host) = self.0.upgrade() else { return Ok(()) };
        for user in &forgetting.people {
            let about = Inbound::new(conversation.clone(), Speaker::member(user.clone()), "");
            let context = host.background_context(about);
            for hook in host.hooks_in(conversation, HookEvent::Forget) {
                hook.call(&context, json!({})).await;
            }
        }
        Ok(())
    }
}
