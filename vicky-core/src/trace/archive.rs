//! The traces of recent turns, in a store.

use std::{
    fmt,
    sync::Arc,
    time::{Duration, Instant},
};

use chrono::{TimeDelta, Utc};
use parking_lot::Mutex;

use crate::{
    forgetting::Forgetting,
    identity::ConversationId,
    store::{StateStore, StoreError},
    trace::{TraceRecord, TraceStep},
};

const MAX_AGE: TimeDelta = TimeDelta::days(7);
const ERROR_ID_BYTES: usize = 6;
const SEARCHED_FOR_ERRORS: usize = 200;
const KEPT: usize = 2000;
const SAVES_BETWEEN_TIDYING: u32 = 1000;
const TIME_BETWEEN_TIDYING: Duration = Duration::from_secs(3600);

/// Keeps the newest 2,000 traces of the last seven days. It tidies as it saves: after an hour, or
/// after 1,000 more.
pub struct TraceArchive {
    store: Arc<dyn StateStore>,
    /// Keys are `MILLISECONDS ID`, and values are records as JSON.
    namespace: String,
    /// When it last tidied, and how many it has saved since.
    tidied: Mutex<Option<(Instant, u32)>>,
}

fn moment(before_now: TimeDelta) -> String {
    format!("{:015}", (Utc::now() - before_now).timestamp_millis())
}

impl TraceArchive {
    /// An archive in `store`.
    pub fn new(store: Arc<dyn StateStore>) -> Self {
        Self { store, namespace: "traces".to_owned(), tidied: Mutex::default() }
    }

    /// Another in the same store, with limits of its own.
    ///
    /// [Unstable](crate#stability).
    pub fn named(store: Arc<dyn StateStore>, name: &str) -> Self {
        Self { namespace: format!("traces/{name}"), ..Self::new(store) }
    }

    /// Stores a record, and from time to time removes old ones.
    pub async fn save(&self, record: &TraceRecord) -> Result<(), StoreError> {
        let key = format!("{} {}", moment(TimeDelta::zero()), record.id);
        let value = serde_json::to_string(record).map_err(StoreError::backend)?;
        self.store.swap(&self.namespace, &key, None, Some(&value)).await?;
        if !self.is_time_to_tidy() {
            return Ok(());
        }
        let keys = self.store.keys(&self.namespace).await?;
        let oldest_kept = keys.into_iter().nth_back(KEPT - 1).unwrap_or_default();
        self.store.discard_before(&self.namespace, &oldest_kept.max(moment(MAX_AGE))).await
    }

    fn is_time_to_tidy(&self) -> bool {
        match &mut *self.tidied.lock() {
            Some((then, saves))
                if *saves < SAVES_BETWEEN_TIDYING && then.elapsed() < TIME_BETWEEN_TIDYING =>
            {
                *saves += 1;
                false
            }
            tidied => {
                *tidied = Some((Instant::now(), 0));
                true
            }
        }
    }

    async fn read(
        &self,
        keys: impl Iterator<Item = &String>,
    ) -> Result<Vec<TraceRecord>, StoreError> {
        let mut records = Vec::new();
        for key in keys {
            records.extend(
                self.store
                    .get(&self.namespace, key)
                    .await?
                    .and_then(|it| serde_json::from_str(&it).ok()),
            );
        }
        Ok(records)
    }

    /// The records of the messages with that id, newest first. Ids can repeat between chats.
    /// Failing those, any among the newest 200 that ended in the error with that id.
    pub async fn find(&self, id: &str) -> Result<Vec<TraceRecord>, StoreError> {
        let mut keys = self.store.keys(&self.namespace).await?;
        keys.retain(|key| key.split_once(' ').is_some_and(|(_, it)| it == id));
        if !keys.is_empty() || id.len() != ERROR_ID_BYTES {
            return self.read(keys.iter().rev()).await;
        }
        let names_it = |step: &TraceStep| matches!(step, TraceStep::Notice { text } if text.trim_end_matches([')', '）']).ends_with(id));
        let mut records = self.newest(SEARCHED_FOR_ERRORS).await?;
        records.retain(|record| record.steps.iter().any(names_it));
        Ok(records)
    }

    /// Erases from the records of a conversation.
    ///
    /// [Unstable](crate#stability).
    pub async fn erase(
        &self,
        conversation: &ConversationId,
        forgetting: &Forgetting,
    ) -> Result<(), StoreError> {
        let conversation = conversation.to_string();
        for key in self.store.keys(&self.namespace).await? {
            let saved_ms = key.split(' ').next().and_then(|time| time.parse().ok()).unwrap_or(0);
            // Recalls are frequent and recent. What `/forget` takes may be older than all it has found.
            if saved_ms < forgetting.since_ms() && forgetting.is_recall() {
                continue;
            }
            let Some(old) = self.store.get(&self.namespace, &key).await? else { continue };
            let record = serde_json::from_str::<TraceRecord>(&old).ok();
            let Some(record) = record.filter(|it| it.conversation == conversation) else {
                continue;
            };
            let rest = record.clone().without(forgetting, saved_ms);
            if rest.as_ref() != Some(&record) {
                let new = rest.map(|rest| serde_json::to_string(&rest));
                let new = new.transpose().map_err(StoreError::backend)?;
                self.store.swap(&self.namespace, &key, Some(&old), new.as_deref()).await?;
            }
        }
        Ok(())
    }

    /// All records, newest first.
    ///
    /// [Unstable](crate#stability).
    pub async fn all(&self) -> Result<Vec<TraceRecord>, StoreError> {
        let rows = self.store.list(&self.namespace, "").await?;
        let parse = move || {
            rows.iter().rev().filter_map(|(_, json)| serde_json::from_str(json).ok()).collect()
        };
        tokio::task::spawn_blocking(parse).await.map_err(StoreError::backend)
    }

    /// The newest `count` records, newest first.
    pub async fn newest(&self, count: usize) -> Result<Vec<TraceRecord>, StoreError> {
        self.read(self.store.keys(&self.namespace).await?.iter().rev().take(count)).await
    }
}

impl fmt::Debug for TraceArchive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TraceArchive").finish_non_exhaustive()
    }
}
