//! Erases what a person has said, when they ask for that or take a message back.
//!
//! A [`Forgetting`] says what is to go. An [`ErasingJob`] stores it, and then:
//!
//! 1. searches each [`Eraser`] and the history for those messages, and notes their ids and phrases;
//! 2. in the conversation's queue, rewrites the history, and has each eraser clear its own store;
//! 3. has the summary written anew if it was made of anything that went, and the database purged.
//!
//! Rows change at once. Only the two parts of the last step can wait, as `costly.rs` says.

mod costly;
mod job;
mod phrases;
mod recalls;
mod results;
mod selection;
mod tombstones;

use std::{convert::Infallible, sync::Arc, time::Duration};

use async_trait::async_trait;
use chrono::Utc;
use parking_lot::RwLock;

use self::{costly::Purges, recalls::Recalls};
pub use self::{
    job::{Erasing, ErasingJob},
    selection::{Forgetting, Said, asks_to_forget, recordable},
    tombstones::Forgotten,
};
use crate::{
    agent::Agent,
    identity::ConversationId,
    store::{ErasableStore, StoreError},
};

const UPKEEP_INTERVAL: Duration = Duration::from_secs(60);
/// A younger job is probably still at work, here or on another node.
const ABANDONED_AFTER_MS: i64 = 120_000;

/// A place outside the history that keeps people's words.
#[async_trait]
pub trait Eraser: Send + Sync + 'static {
    /// Gives its messages to [`Forgetting::take_in`]. Nothing has been erased yet.
    async fn search(&self, _: &ConversationId, _: &mut Forgetting) -> Result<(), StoreError> {
        Ok(())
    }

    /// Removes what goes. The history has been erased by then. After a failure it is called again.
    async fn erase(
        &self,
        agent: &Agent,
        conversation: &ConversationId,
        forgetting: &Arc<Forgetting>,
    ) -> Result<(), StoreError>;
}

/// The state of all forgetting in this process.
#[derive(Default)]
pub(crate) struct Forgetter {
    erasers: RwLock<Vec<Arc<dyn Eraser>>>,
    recalls: Recalls,
    purges: Purges,
    /// Held while a job searches outside its conversation's queue.
    searching: tokio::sync::Mutex<()>,
}

impl Agent {
    /// Has every forgetting reach one more place.
    pub fn add_eraser(&self, eraser: Arc<dyn Eraser>) {
        self.forgetter().erasers.write().push(eraser);
    }

    fn erasers(&self) -> Vec<Arc<dyn Eraser>> {
        self.forgetter().erasers.read().clone()
    }

    pub(crate) fn erasable_store(&self) -> Result<&dyn ErasableStore, StoreError> {
        let store = self.turns().store.erasable();
        store.ok_or_else(|| StoreError::backend("this store cannot change its entries"))
    }

    /// Stores a forgetting. From then on it is carried out even if the job is never started.
    pub async fn forget(
        &self,
        conversation: &ConversationId,
        forgetting: Forgetting,
    ) -> Result<ErasingJob, StoreError> {
        ErasingJob::begin(self, conversation, forgetting).await
    }

    /// Erases what an earlier run has left. Call it before the first message, so that no turn which
    /// is resumed shows that to the model. [`Agent::keep_forgetting`] then ends those jobs.
    pub async fn erase_leftovers(&self) -> Result<(), StoreError> {
        let mut outcome = Ok(());
        for job in ErasingJob::unfinished(self, i64::MAX).await? {
            outcome = job.erase_at_start().await.and(outcome);
        }
        outcome
    }

    /// Finishes interrupted jobs, and purges the database when that is due, for as long as it is polled.
    pub async fn keep_forgetting(&self) -> Infallible {
        let finish_jobs = async {
            let mut before_ms = Utc::now().timestamp_millis();
            loop {
                self.finish_jobs_from_before(before_ms).await;
                tokio::time::sleep(UPKEEP_INTERVAL).await;
                self.retry_recalls();
                before_ms = before_ms.max(Utc::now().timestamp_millis() - ABANDONED_AFTER_MS);
            }
        };
        let purge = async {
            loop {
                if let Err(error) = self.purge_if_due().await {
                    tracing::warn!("the database's files still hold erased messages: {error}");
                }
                let became_due = self.forgetter().purges.became_due.notified();
                tokio::time::timeout(UPKEEP_INTERVAL, became_due).await.ok();
            }
        };
        tokio::select! {
            never = finish_jobs => never,
            never = purge => never,
        }
    }

    async fn finish_jobs_from_before(&self, before_ms: i64) {
        let jobs = ErasingJob::unfinished(self, before_ms).await.unwrap_or_else(|error| {
            tracing::warn!("unfinished erasing cannot be read for now: {error}");
            Vec::new()
        });
        for job in jobs {
            match async { job.start().await?.await }.await {
                Ok(_) => self.forgetter().purges.became_due.notify_one(),
                Err(error) => {
                    tracing::warn!("something that is forgotten is not erased yet: {error}")
                }
            }
        }
    }
}
