//! Carries out one forgetting. Each step can be repeated, so a crash only delays it.

use std::sync::Arc;

use chrono::Utc;
use futures_util::future::BoxFuture;

use super::selection::Forgetting;
use crate::{
    agent::{Agent, ending::TurnError},
    history::{HistoryEraser, Record},
    identity::ConversationId,
    store::{EntryId, StoreError},
};

/// Keys are a conversation, a line break and a random word. Values are [`Forgetting`] as JSON.
const NAMESPACE: &str = "erasing";

/// Resolves when a job is over. Dropping it changes nothing.
pub type Erasing = BoxFuture<'static, Result<Arc<Forgetting>, TurnError>>;

/// A forgetting that is stored, and not yet carried out.
#[derive(Debug)]
pub struct ErasingJob {
    agent: Agent,
    conversation: ConversationId,
    key: String,
    /// What the store has under `key`.
    stored: String,
    forgetting: Forgetting,
    history: HistoryEraser,
    /// Whether an earlier attempt may have changed the history, and not told anyone.
    has_begun_before: bool,
}

pub(super) struct Erased {
    /// It is an error if an eraser has failed. The job then stays stored, and is tried again.
    pub(super) forgetting: Result<Arc<Forgetting>, StoreError>,
    pub(super) has_changed_history: bool,
}

fn to_json(forgetting: &Forgetting) -> Result<String, StoreError> {
    serde_json::to_string(forgetting).map_err(StoreError::backend)
}

impl ErasingJob {
    fn new(
        agent: &Agent,
        conversation: ConversationId,
        (key, stored): (String, String),
        forgetting: Forgetting,
    ) -> Self {
        let history = HistoryEraser::new(agent.clone(), conversation.clone());
        let (agent, has_begun_before) = (agent.clone(), forgetting.first_entry.is_some());
        Self { agent, conversation, key, stored, forgetting, history, has_begun_before }
    }

    pub(super) async fn begin(
        agent: &Agent,
        conversation: &ConversationId,
        forgetting: Forgetting,
    ) -> Result<Self, StoreError> {
        agent.erasable_store()?;
        let row = (format!("{conversation}\n{:x}", fastrand::u64(..)), to_json(&forgetting)?);
        agent.state().swap(NAMESPACE, &row.0, None, Some(&row.1)).await?;
        Ok(Self::new(agent, conversation.clone(), row, forgetting))
    }

    /// Those that were asked for before that time and are not over, the oldest first.
    pub(super) async fn unfinished(agent: &Agent, before_ms: i64) -> Result<Vec<Self>, StoreError> {
        let read = |(key, json): (String, String)| {
            let conversation = key.rsplit_once('\n')?.0.parse().ok()?;
            let forgetting: Forgetting = serde_json::from_str(&json).ok()?;
            (forgetting.until_ms() < before_ms)
                .then(|| Self::new(agent, conversation, (key, json), forgetting))
        };
        let rows = agent.state().list(NAMESPACE, "").await?;
        let mut jobs = Vec::from_iter(rows.into_iter().filter_map(read));
        jobs.sort_by_key(|job| job.forgetting.until_ms());
        Ok(jobs)
    }

    /// Searches, and then takes its place in the conversation's queue. The erasing goes on by itself,
    /// and the future gives all that was found. A tool must not await that, because its own turn
    /// comes first. The database's files hold the deleted bytes until [`Agent::purge`], or for up to
    /// a minute more.
    pub async fn start(mut self) -> Result<Erasing, StoreError> {
        let (agent, conversation) = (self.agent.clone(), self.conversation.clone());
        {
            // A search may read the whole history, so it must not hold up the conversation's turns,
            // and a flood of them must not take over the database.
            let _searching = agent.forgetter().searching.lock().await;
            self.search().await?;
        }
        let (done, outcome) = tokio::sync::oneshot::channel();
        let work = async move {
            let (agent, conversation) = (self.agent.clone(), self.conversation.clone());
            let erased = self.finish(None).await?;
            if erased.has_changed_history {
                agent.renew_summary_of(&conversation).await?;
            }
            done.send(erased.forgetting?).ok();
            Ok(())
        };
        let turn = agent.enqueue_erasing(&conversation, work);
        Ok(Box::pin(async move { turn.await.and(outcome.await.or(Err(TurnError::Interrupted))) }))
    }

    /// Finds what goes, and stops the turns that would answer it. It writes nothing.
    pub(super) async fn search(&mut self) -> Result<(), StoreError> {
        let Self { agent, conversation, forgetting, history, .. } = self;
        for eraser in agent.erasers() {
            eraser.search(conversation, forgetting).await?;
        }
        agent.conversations().overheard.erase(conversation, forgetting);
        agent.conversations().stop_messages(conversation, |sender, id| {
            forgetting.takes_id(id, Some(sender)) && forgetting.request.as_deref() != Some(id)
        });
        history.search(forgetting).await
    }

    /// Rewrites the history, and says whether it may have changed. No turn may run beside this,
    /// except the caller.
    async fn erase_history(&mut self, running_turn: Option<EntryId>) -> Result<bool, StoreError> {
        let Self { agent, conversation, key, stored, forgetting, history, .. } = self;
        agent.conversations().wait_for_ending_messages(conversation).await;
        history.spare_answers_from(running_turn);
        history.search(forgetting).await?;
        if let Some(memory) = &agent.settings(conversation).memory
            && forgetting.is_recall()
        {
            let ids = forgetting.ids().map(str::to_owned).chain(history.merged_ids());
            for id in Vec::from_iter(ids) {
                memory.taken_back(agent, conversation, &id, forgetting).await?;
            }
        }
        // Once the messages are gone, only this tells which sentences repeat them.
        let found = to_json(forgetting)?;
        agent.state().swap(NAMESPACE, key, Some(stored), Some(&found)).await?;
        agent.set_tombstones(conversation, forgetting).await?;
        Ok(history.erase(forgetting).await? || self.has_begun_before)
    }

    /// Runs all erasers, whichever of them fail.
    async fn erase_elsewhere(&mut self) -> Result<Arc<Forgetting>, StoreError> {
        let Self { agent, conversation, forgetting, .. } = self;
        let forgetting = Arc::new(std::mem::take(forgetting));
        let mut outcome = agent.gate().approvals.erase(conversation, &forgetting).await;
        for eraser in agent.erasers() {
            outcome = eraser.erase(agent, conversation, &forgetting).await.and(outcome);
        }
        outcome.map(|()| forgetting)
    }

    /// Erases without a place in the queue, and leaves the job stored.
    pub(super) async fn erase_at_start(mut self) -> Result<(), StoreError> {
        self.search().await?;
        self.erase_history(None).await?;
        self.erase_elsewhere().await.map(drop)
    }

    /// Erases, and ends the job. The caller has the conversation's place in the queue.
    pub(super) async fn finish(
        mut self,
        running_turn: Option<EntryId>,
    ) -> Result<Erased, StoreError> {
        let (agent, conversation) = (self.agent.clone(), self.conversation.clone());
        // After a failure it is not put back, because it may hold what the store has lost.
        let cached = agent.turns().histories.take(&conversation);
        let has_changed_history = self.erase_history(running_turn).await?;
        if has_changed_history {
            // This makes every other process read its copy of the context again.
            agent.sessions(&conversation).add(Record::Erased).await?;
        }
        if let Some(mut history) = cached {
            if has_changed_history {
                history.reload().await?;
            }
            agent.turns().histories.put(conversation.clone(), history);
        }
        let (is_recall, erased) = (self.forgetting.is_recall(), self.erase_elsewhere().await);
        // A job that keeps failing is tried each minute, and must not cause a purge each time.
        if is_recall || erased.is_err() {
            agent.schedule_hourly_purge(&conversation).await?;
        } else {
            agent.schedule_purge(Utc::now().timestamp_millis()).await?;
        }
        if erased.is_ok() {
            self.discard().await?;
        }
        Ok(Erased { forgetting: erased, has_changed_history })
    }

    /// Removes it from the store.
    pub(super) async fn discard(&self) -> Result<(), StoreError> {
        self.agent.state().put(NAMESPACE, &self.key, None).await
    }
}
