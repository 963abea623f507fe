//! Paces the two costly parts of forgetting, which strangers can ask for without end: a new summary,
//! and the purge of deleted bytes from the database's files.

use std::time::Duration;

use chrono::Utc;
use tokio::{
    sync::{Mutex, Notify},
    time::{Instant, sleep_until},
};

use crate::{agent::Agent, identity::ConversationId, store::StoreError};

/// Each value begins with a time, in milliseconds since 1970.
const NAMESPACE: &str = "erasing-times";
/// The key of the time at which the next purge is due.
const NEXT_PURGE: &str = "purge";
const HOUR_MS: i64 = 3_600_000;
const SUMMARY_RETRY_MS: i64 = 300_000;
/// The database serves nobody during a purge. So after each, the next waits this many times as long
/// as it has taken: the first figure while someone waits for it, and the second otherwise.
const PAUSE_WHEN_AWAITED: u32 = 20;
const PAUSE_IN_BACKGROUND: u32 = 100;

/// When the last purge of this process began, and how long it took.
#[derive(Default)]
pub(super) struct Purges {
    last: Mutex<Option<(Instant, Duration)>>,
    /// Wakes the upkeep when a purge has become due.
    pub(super) became_due: Notify,
}

fn time_in(value: Option<&str>) -> Option<i64> {
    value?.split(' ').next()?.parse().ok()
}

fn now_ms() -> i64 {
    Utc::now().timestamp_millis()
}

impl Agent {
    /// Says whether a conversation's summary may be written anew now. That uses up its hour.
    pub(crate) async fn claim_new_summary(&self, id: &ConversationId) -> Result<bool, StoreError> {
        let key = format!("summary {id}");
        let old = self.state().get(NAMESPACE, &key).await?;
        if time_in(old.as_deref()).is_some_and(|allowed_ms| now_ms() < allowed_ms) {
            return Ok(false);
        }
        let next = (now_ms() + HOUR_MS).to_string();
        self.state().swap(NAMESPACE, &key, old.as_deref(), Some(&next)).await
    }

    /// Allows the next attempt at a summary in a few minutes, after this one has failed.
    pub(crate) async fn retry_new_summary(&self, id: &ConversationId) -> Result<(), StoreError> {
        let next = (now_ms() + SUMMARY_RETRY_MS).to_string();
        self.state().put(NAMESPACE, &format!("summary {id}"), Some(&next)).await
    }

    /// Makes a purge due now, or an hour after the last one that this conversation has caused.
    pub(super) async fn schedule_hourly_purge(
        &self,
        id: &ConversationId,
    ) -> Result<(), StoreError> {
        let key = format!("purge {id}");
        let due_ms = match time_in(self.state().get(NAMESPACE, &key).await?.as_deref()) {
            Some(planned_ms) if planned_ms > now_ms() => planned_ms,
            Some(last_ms) => now_ms().max(last_ms + HOUR_MS),
            None => now_ms(),
        };
        self.state().put(NAMESPACE, &key, Some(&due_ms.to_string())).await?;
        self.schedule_purge(due_ms).await?;
        self.forgetter().purges.became_due.notify_one();
        Ok(())
    }

    /// Makes a purge due by that time, also after a restart.
    pub(crate) async fn schedule_purge(&self, due_ms: i64) -> Result<(), StoreError> {
        loop {
            let old = self.state().get(NAMESPACE, NEXT_PURGE).await?;
            // The random part keeps a purge that has already begun from settling this request.
            let due_ms = time_in(old.as_deref()).map_or(due_ms, |old_ms| old_ms.min(due_ms));
            let new = format!("{due_ms} {:x}", fastrand::u64(..));
            if self.state().swap(NAMESPACE, NEXT_PURGE, old.as_deref(), Some(&new)).await? {
                return Ok(());
            }
        }
    }

    pub(super) async fn purge_if_due(&self) -> Result<(), StoreError> {
        let is_due = async || {
            let due = self.state().get(NAMESPACE, NEXT_PURGE).await?;
            Ok::<_, StoreError>(time_in(due.as_deref()).is_some_and(|due_ms| due_ms <= now_ms()))
        };
        if !is_due().await? {
            return Ok(());
        }
        // This pause is outside the lock, so that it does not hold up a person who waits.
        let last = *self.forgetter().purges.last.lock().await;
        if let Some((began, took)) = last {
            sleep_until(began + took * PAUSE_IN_BACKGROUND).await;
        }
        if is_due().await? { self.purge().await } else { Ok(()) }
    }

    /// Returns once the database's files hold nothing that was deleted before this call.
    pub async fn purge(&self) -> Result<(), StoreError> {
        let asked = Instant::now();
        let mut last = self.forgetter().purges.last.lock().await;
        match *last {
            Some((began, _)) if began > asked => return Ok(()),
            Some((began, took)) => sleep_until(began + took * PAUSE_WHEN_AWAITED).await,
            None => {}
        }
        let (began, due) = (Instant::now(), self.state().get(NAMESPACE, NEXT_PURGE).await?);
        let purged = self.erasable_store()?.purge().await;
        // A purge that has failed serves nobody who was waiting, but it counts for the pause.
        *last = Some((if purged.is_ok() { began } else { asked }, began.elapsed()));
        purged?;
        self.state().swap(NAMESPACE, NEXT_PURGE, due.as_deref(), None).await.map(drop)
    }
}
