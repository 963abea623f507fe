//! Erases the messages that people take back on their platform.
//!
//! The ids wait here until the conversation's queue reaches them, or until a running turn is about to
//! ask the model, whichever comes first. Each is also stored as a job at once, for a restart.

use std::{collections::HashMap, sync::Arc};

use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use parking_lot::Mutex;

use super::{job::ErasingJob, selection::Forgetting};
use crate::{
    agent::Agent,
    identity::ConversationId,
    store::{EntryId, StoreError},
};

/// Further recalls are only stored, and so are erased a few minutes later.
const MAX_PER_CONVERSATION: usize = 4096;

#[derive(Default)]
pub(super) struct Recalls(Mutex<HashMap<ConversationId, Pending>>);

#[derive(Clone)]
struct Recall {
    id: String,
    /// Resolves once the store has it, or has failed. That job only runs if this process does not.
    stored: Shared<BoxFuture<'static, Option<Arc<ErasingJob>>>>,
}

#[derive(Default)]
struct Pending {
    recalls: Vec<Recall>,
    /// Whether the conversation's queue has work that will take them. A flood adds no more.
    is_queued: bool,
}

impl Recalls {
    /// Changes a conversation's entry, and drops one that is left with nothing.
    fn update<T>(&self, id: &ConversationId, change: impl FnOnce(&mut Pending) -> T) -> T {
        let mut all = self.0.lock();
        let pending = all.entry(id.clone()).or_default();
        let outcome = change(pending);
        if pending.recalls.is_empty() && !pending.is_queued {
            all.remove(id);
        }
        outcome
    }

    fn of(&self, id: &ConversationId) -> Vec<Recall> {
        self.0.lock().get(id).map(|pending| pending.recalls.clone()).unwrap_or_default()
    }
}

impl Agent {
    /// Erases a message that has been taken back, with the answers to it. Its turn stops, unless that
    /// also answers other messages.
    pub fn take_back(&self, conversation: &ConversationId, id: &str) {
        self.conversations().overheard.take_back(conversation, id);
        self.conversations().stop_messages(conversation, |_, other| other == id);
        if self.erasable_store().is_err() {
            return;
        }
        let (agent, chat) = (self.clone(), conversation.clone());
        let forgetting = Forgetting::of_recalls(&[id.to_owned()]);
        let store =
            async move { ErasingJob::begin(&agent, &chat, forgetting).await.ok().map(Arc::new) };
        let recall = Recall { id: id.to_owned(), stored: store.boxed().shared() };
        self.conversations().spawn(recall.stored.clone().map(drop));
        self.forgetter().recalls.update(conversation, |pending| {
            if pending.recalls.len() < MAX_PER_CONVERSATION {
                pending.recalls.push(recall);
            }
        });
        self.queue_recalls(conversation);
    }

    fn queue_recalls(&self, conversation: &ConversationId) {
        let recalls = &self.forgetter().recalls;
        if recalls.update(conversation, |pending| std::mem::replace(&mut pending.is_queued, true)) {
            return;
        }
        let (agent, chat) = (self.clone(), conversation.clone());
        let turn = self.enqueue_erasing(conversation, async move {
            agent.forgetter().recalls.update(&chat, |pending| pending.is_queued = false);
            if agent.erase_recalls(&chat, None).await? {
                agent.renew_summary_of(&chat).await?;
            }
            Ok(())
        });
        let (agent, chat) = (self.clone(), conversation.clone());
        self.conversations().spawn(async move {
            if let Err(error) = turn.await {
                tracing::warn!("a recalled message in {chat} is not erased yet: {error}");
                agent.forgetter().recalls.update(&chat, |pending| pending.is_queued = false);
            }
        });
    }

    /// Tries again what a failure has left.
    pub(super) fn retry_recalls(&self) {
        let conversations = Vec::from_iter(self.forgetter().recalls.0.lock().keys().cloned());
        for conversation in conversations {
            self.queue_recalls(&conversation);
        }
    }

    /// Erases the recalls that wait, and says whether that has changed the history. The caller has
    /// the conversation's place in the queue. If it is a turn, `running_turn` is its first entry.
    pub(crate) async fn erase_recalls(
        &self,
        conversation: &ConversationId,
        running_turn: Option<EntryId>,
    ) -> Result<bool, StoreError> {
        let (recalls, mut has_changed) = (&self.forgetter().recalls, false);
        loop {
            let pending = recalls.of(conversation);
            let ids = Vec::from_iter(pending.iter().map(|recall| recall.id.clone()));
            if ids.is_empty() {
                return Ok(has_changed);
            }
            let erase = async {
                let forgetting = Forgetting::of_recalls(&ids);
                let mut job = ErasingJob::begin(self, conversation, forgetting).await?;
                // One job now stands for them all.
                for recall in pending {
                    if let Some(single) = recall.stored.await {
                        single.discard().await?;
                    }
                }
                job.search().await?;
                job.finish(running_turn).await
            };
            let erased = Box::pin(erase).await?;
            has_changed |= erased.has_changed_history;
            if let Err(error) = erased.forgetting {
                tracing::warn!(
                    "a recalled message in {conversation} is not all erased yet: {error}"
                );
            }
            recalls.update(conversation, |rest| rest.recalls.retain(|it| !ids.contains(&it.id)));
        }
    }
}
