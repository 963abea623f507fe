//! The stored form of history. Released data must stay readable: add, never rename or remove.

use serde::{Deserialize, Serialize};

use crate::{
    history::{Outcome, Summary, UserMessage},
    provider::{Replay, ToolCall},
    store::{Entry, EntryId, StoreError},
};

/// The body of an [`Entry`].
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum Record {
    User(UserMessage),
    /// Stored before its calls run.
    Assistant {
        text: String,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_spoken: bool,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        knew_secrets: bool,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        calls: Vec<ToolCall>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        replay: Option<Replay>,
    },
    /// The outcome of call number `call` of the nearest assistant record above.
    Outcome {
        call: usize,
        outcome: Outcome,
    },
    Notice {
        text: String,
    },
    /// Entries before `keep_from` have left the context. They stay in the store.
    Trim {
        keep_from: EntryId,
    },
    /// Entries from `from` up to this one have left the context.
    Retract {
        from: EntryId,
    },
    /// Entries from `from` and before `until` have left the context.
    Drop {
        from: EntryId,
        until: EntryId,
    },
    /// Entries before `keep_from` have left the context, and this stands for them.
    Summary {
        keep_from: EntryId,
        summary: Summary,
        /// Whether an erasing has taken all or a part of its text, so that it must be written anew.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_partial: bool,
    },
    /// The results before this entry are cut short, and its pictures are gone.
    Shrink {
        before: EntryId,
    },
    /// The messages from `from` and before `until` have lost what was overheard and recalled with them.
    DropBackground {
        from: EntryId,
        until: EntryId,
    },
    /// The long texts and results of the messages from `from` and before `until` are cut short.
    Abridge {
        from: EntryId,
        until: EntryId,
    },
    /// A provider has refused the context as it is here.
    Refused,
    /// From here on, entries belong to this session.
    Session {
        id: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        name: Option<String>,
    },
    /// Stands where a record has been erased. One is also appended after each erasing.
    Erased,
    /// The root of a fresh context in the same session.
    Clear,
}

impl Record {
    pub(crate) fn read(entry: &Entry) -> Result<Self, StoreError> {
        serde_json::from_str(&entry.body)
            .map_err(|error| StoreError::Corrupt { id: entry.id, reason: error.to_string() })
    }

    pub(crate) fn to_json(&self) -> Result<String, StoreError> {
        serde_json::to_string(self).map_err(StoreError::backend)
    }

    pub(crate) fn entry(&self, id: EntryId, parent: Option<EntryId>) -> Result<Entry, StoreError> {
        let entry = Entry::new(id, parent, chrono::Utc::now().timestamp_millis(), self.to_json()?);
        Ok(Entry { is_landmark: matches!(self, Self::Session { .. }), ..entry })
    }

    /// Takes the text out of a summary, and says whether it had any.
    pub(super) fn void_summary(&mut self) -> bool {
        let Self::Summary { summary, is_partial, .. } = self else { return false };
        let had_text = !std::mem::take(&mut summary.text).is_empty();
        *is_partial |= had_text;
        had_text
    }
}
