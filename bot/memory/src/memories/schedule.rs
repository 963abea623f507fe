//! The work that memory does by itself.

use std::{convert::Infallible, time::Duration};

use chrono::{DateTime, TimeDelta, Utc};
use futures_util::StreamExt;
use serde::{Deserialize, Serialize};
use vicky_core::{Agent, ConversationId, StoreError, notes::Scope};

use super::NAMESPACE;
use crate::{Memories, MemoryError, models::unasked};

const KEY: &str = "distillation";
const TICK: Duration = Duration::from_secs(20);
const EXPIRE_EVERY: Duration = Duration::from_secs(3600);
const RETRY_AFTER: TimeDelta = TimeDelta::minutes(15);
/// Then the messages wait for the next time on the schedule.
const MAX_ATTEMPTS: u32 = 4;

#[derive(Serialize, Deserialize)]
struct Progress {
    /// When the latest attempt began.
    last: DateTime<Utc>,
    /// How many in a row have not ended well. One that is running counts, in case of a crash.
    attempts: u32,
}

impl Memories {
    /// Does all the work in the background that an agent with this memory needs, for as long as it
    /// is polled: [`Memories::run`], [`Retriever::run`](crate::Retriever::run) and
    /// [`Agent::keep_forgetting`].
    pub async fn maintain(&self, agent: &Agent) -> Infallible {
        tokio::join!(self.run(agent), self.0.retriever.run(agent), agent.keep_forgetting()).0
    }

    /// Distils and expires for as long as it is polled. A time on the schedule that passed while
    /// nothing was running is made up for. Of several processes on one store, one takes each run.
    pub async fn run(&self, agent: &Agent) -> Infallible {
        tokio::select! {
            never = self.follow_schedule(agent) => never,
            never = self.follow_turns(agent) => never,
            never = self.tidy_regularly() => never,
        }
    }

    async fn tidy_regularly(&self) -> Infallible {
        loop {
            match self.expire().await {
                Ok(0) => {}
                Ok(count) => tracing::info!("messages and facts that have expired: {count}"),
                Err(error) => tracing::warn!("old memories stay for now: {error}"),
            }
            tokio::time::sleep(EXPIRE_EVERY).await;
        }
    }

    async fn follow_turns(&self, agent: &Agent) -> Infallible {
        loop {
            self.0.became_due.notified().await;
            let due = Vec::from_iter(self.0.due.lock().drain());
            self.distil_all(agent, due).await;
        }
    }

    async fn follow_schedule(&self, agent: &Agent) -> Infallible {
        loop {
            if let Err(error) = self.run_if_due(agent).await {
                tracing::warn!("nothing is distilled for now: {error}");
            }
            tokio::time::sleep(TICK).await;
        }
    }

    async fn run_if_due(&self, agent: &Agent) -> Result<(), MemoryError> {
        let (settings, state, now) = (self.settings(), &self.0.state, Utc::now());
        let Some(schedule) = &settings.schedule else { return Ok(()) };
        let text = |attempts| {
            serde_json::to_string(&Progress { last: Utc::now(), attempts })
                .map_err(StoreError::backend)
        };
        let stored = state.get(NAMESPACE, KEY).await?;
        let attempts = match stored.as_deref().and_then(|it| serde_json::from_str(it).ok()) {
            None => 0,
            Some(Progress { last, .. })
                if schedule.next_after(last, &settings.zone).is_some_and(|due| due <= now) =>
            {
                1
            }
            Some(Progress { last, attempts: failed @ 1..MAX_ATTEMPTS })
                if now - last >= RETRY_AFTER =>
            {
                failed + 1
            }
            Some(_) => return Ok(()),
        };
        let mut claim = text(attempts)?;
        if !state.swap(NAMESPACE, KEY, stored.as_deref(), Some(&claim)).await? || attempts == 0 {
            return Ok(());
        }
        let chats = self.store().scopes().await?.into_iter().filter_map(|(scope, _)| match scope {
            Scope::Chat(chat) => Some(chat),
            _ => None,
        });

        // Renewed, so that no other process takes a long run for a failed one.
        let renew = async {
            loop {
                tokio::time::sleep(TICK).await;
                if let Ok(new) = text(attempts)
                    && state.swap(NAMESPACE, KEY, Some(&claim), Some(&new)).await.unwrap_or(false)
                {
                    claim = new;
                }
            }
        };
        if tokio::select! { went_well = self.distil_all(agent, chats.collect()) => went_well, never = renew => never }
        {
            state.swap(NAMESPACE, KEY, Some(&claim), Some(&text(0)?)).await?;
        }
        Ok(())
    }

    /// Says whether all went well. A chat whose memory is switched off is left alone.
    async fn distil_all(&self, agent: &Agent, mut chats: Vec<ConversationId>) -> bool {
        chats.retain(|chat| agent.settings(chat).memory.is_some());
        let settings = self.settings();
        let runs = chats.into_iter().map(|chat| {
            let context = unasked(agent, &chat, &settings.zone);
            async move {
                match self.distil(&context).await {
                    Ok(done) if done.messages == 0 => {}
                    Ok(done) => tracing::info!(
                        "distilled {chat}: messages {}, facts {}",
                        done.messages,
                        done.facts
                    ),
                    Err(error) => {
                        tracing::warn!(
                            "distilling {chat} failed, and is tried again later: {error}"
                        );
                        return false;
                    }
                }
                true
            }
        });
        let runs = futures_util::stream::iter(Vec::from_iter(runs))
            .buffer_unordered(settings.concurrent_chats.max(1));
        runs.collect::<Vec<bool>>().await.into_iter().all(|went_well| went_well)
    }
}
