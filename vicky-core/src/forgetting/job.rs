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
    pub(super) forgetting: Arc<Forgetting>,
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
            done.send(erased.forgetting).ok();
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

    /// Erases what has been found. No turn may run beside it, except the caller.
    pub(super) async fn erase(
        &mut self,
        running_turn: Option<EntryId>,
    ) -> Result<Erased, StoreError> {
        let Self { agent, conversation, key, stored, forgetting, history, .. } = self;
        agent.conversations().wait_for_ending_messages(conversation).await;
        history.spare_answers_from(running_turn);
        history.search(forgetting).await?;
        if let Some(memory) = &agent.settings(conversation).memory
            && forgetting.is_recall()
        {
            let ids = forgetting.ids().map(str::to_owned).chain(history.merged_ids());
            for id in Vec::from_iter(ids) {
                memory.taken_back(conversation, &id, forgetting).await?;
            }
        }
        // Once the messages are gone, only this tells which sentences repeat them.
        let found = to_json(forgetting)?;
        agent.state().swap(NAMESPACE, key, Some(stored), Some(&found)).await?;
        agent.set_tombstones(conversation, forgetting).await?;
        let has_changed_history = history.erase(forgetting).await?;
        let forgetting = Arc::new(std::mem::take(forgetting));
        agent.decline_forgotten_calls(conversation, &forgetting).await?;
        for eraser in agent.erasers() {
            eraser.erase(agent, conversation, &forgetting).await?;
        }
        Ok(Erased { forgetting, has_changed_history })
    }

    /// Erases, and ends the job. The caller has the conversation's place in the queue.
    pub(super) async fn finish(
        mut self,
        running_turn: Option<EntryId>,
    ) -> Result<Erased, StoreError> {
        let mut erased = self.erase(running_turn).await?;
        let Self { agent, conversation, key, .. } = &self;
        erased.has_changed_history |= self.has_begun_before;
        if erased.has_changed_history {
            agent.turns().histories.take(conversation);
            // This makes every other process read its copy of the context again.
            agent.sessions(conversation).add(Record::Erased).await?;
        }
        if erased.forgetting.is_recall() {
            agent.schedule_hourly_purge(conversation).await?;
            return agent.state().put(NAMESPACE, key, None).await.map(|()| erased);
        }
        // The row may hold the words of `/forget`. So a purge is asked for both before it goes, in
        // case of a crash, and afterwards, in case another has begun in between.
        agent.schedule_purge(Utc::now().timestamp_millis()).await?;
        agent.state().put(NAMESPACE, key, None).await?;
        agent.schedule_purge(Utc::now().timestamp_millis()).await?;
        Ok(erased)
    }
}

impl Agent {
    /// Drops the calls that wait for approval, and hold something that goes.
    async fn decline_forgotten_calls(
        &self,
        conversation: &ConversationId,
        forgetting: &Forgetting,
    ) -> Result<(), StoreError> {
        for user in forgetting.senders() {
            for mut call in self.approvals(user).await? {
                if call.conversation == *conversation
                    && (forgetting.takes_all_of(user)
                        || forgetting.remove_repeats_in_json(&mut call.arguments, i64::MAX))
                {
                    self.decline(user, &call.code).await?;
                }
            }
        }
        Ok(())
    }
}
