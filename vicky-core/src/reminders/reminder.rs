//! One reminder, as it is stored. Released data must stay readable: only add to it.

use chrono::{DateTime, Datelike, Utc};
use serde::{Deserialize, Serialize};

use super::schedule_words::in_words;
use crate::{
    coordination::StateChange,
    crontab::Crontab,
    identity::Speaker,
    language::{Language, weekday_name},
    store::StoreError,
    zone::Zone,
};

/// Keys are ids, and values are reminders as JSON.
pub(super) const NAMESPACE: &str = "reminders";

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Reminder {
    pub(super) id: u32,
    pub(super) conversation: String,
    /// With the role that they had when they set it.
    pub(super) creator: Speaker,
    pub(super) text: String,
    /// Whether the text starts a turn. If not, it is posted as it is.
    pub(super) is_task: bool,
    /// Whether anyone else's text may have steered the model that wrote it.
    pub(super) foreign: bool,
    pub(super) due: DateTime<Utc>,
    pub(super) cron: Option<String>,
    #[serde(default)]
    pub(super) route: Option<String>,
    /// When it was set, in milliseconds since 1970. Version 0.1.0 did not store this.
    #[serde(default)]
    pub(super) set_ms: Option<i64>,
}

impl Reminder {
    /// Counted from `now`, so that many missed runs make one.
    pub(super) fn next(&self, now: DateTime<Utc>, zone: &Zone) -> Option<Self> {
        let due = self.cron.as_ref()?.parse::<Crontab>().ok()?.next_after(now, zone)?;
        Some(Self { due, ..self.clone() })
    }

    pub(super) fn to_json(&self) -> Result<String, StoreError> {
        serde_json::to_string(self).map_err(StoreError::backend)
    }

    /// The change that replaces this reminder with `next`, if it is still stored as `old`.
    pub(super) fn change(&self, old: &str, next: Option<&Self>) -> Result<StateChange, StoreError> {
        Ok(StateChange {
            namespace: NAMESPACE.to_owned(),
            key: self.id.to_string(),
            old: old.to_owned(),
            new: next.map(Self::to_json).transpose()?,
        })
    }

    pub(super) fn describe(&self, zone: &Zone, language: Language) -> String {
        let Self { id, text, .. } = self;
        let due = zone.at(self.due);
        let texts = language.texts();
        let weekday = weekday_name(due.weekday(), texts);
        let time = format!("{} {weekday} {}", due.format("%Y-%m-%d"), due.format("%H:%M"));
        let crontab = self.cron.as_ref().and_then(|cron| cron.parse::<Crontab>().ok());
        let repeats = crontab.map(|crontab| texts.reminder_repeats(in_words(&crontab, texts)));
        let kind = if self.is_task { texts.reminder_is_task() } else { "" };
        format!("#{id} {time}{}{kind}: {text}", repeats.unwrap_or_default())
    }
}
