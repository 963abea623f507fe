//! What a note holds besides its text. This is a stored format: fields may only be added.

use serde::{Deserialize, Serialize};
use vicky_core::{
    UserId,
    forgetting::Forgetting,
    notes::{Note, NoteId, Terms},
};

const MAX_ENTITIES: usize = 12;
const MAX_LABEL_CHARS: usize = 60;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Details {
    /// What its owner was called.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) name: String,
    /// Whether the key of an imported message was a JSON number.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) has_numeric_key: bool,
    /// The messages that a fact came from.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) sources: Vec<Source>,
    /// The notes that it has replaced, which a context may still hold.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) earlier: Vec<NoteId>,
    /// Their sources.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) earlier_sources: Vec<Source>,
    /// The chat in which a shared fact was learnt.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) home: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) confidence: f32,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) importance: f32,
    /// Whether anyone but its owner may have steered the model that wrote it.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) is_foreign: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) tags: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) entities: Vec<String>,
    /// Each is an entity, a relation and another entity.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) relations: Vec<[String; 3]>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) headings: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) page: Option<u32>,
}

/// It outlasts the message, which a context may hold for longer than memory does.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Source {
    pub(crate) id: NoteId,
    pub(crate) chat: String,
    pub(crate) user: UserId,
    pub(crate) mark: u64,
    pub(crate) said_ms: i64,
}

impl Source {
    pub(crate) fn of(message: &Note) -> Option<Self> {
        let user = message.owner.clone()?;
        let mark = Forgetting::mark(&user, &message.text);
        Some(Self {
            id: message.id,
            chat: message.scope.to_string(),
            user,
            mark,
            said_ms: message.said_at.timestamp_millis(),
        })
    }
}

impl Details {
    pub(crate) fn of(note: &Note) -> Self {
        serde_json::from_str(&note.details).unwrap_or_default()
    }

    fn json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    /// For `NoteChange::add`.
    pub(crate) fn added_to(&self, mut note: Note, gap: u32) -> (Note, Terms, u32) {
        note.details = self.json();
        let terms = crate::terms::of(&note, self);
        (note, terms, gap)
    }

    /// For `NoteChange::rewrite`.
    pub(crate) fn written_to(&self, note: &Note) -> (NoteId, String, Terms) {
        (note.id, self.json(), crate::terms::of(note, self))
    }
}

/// Tags or entities that a model has named, within bounds.
pub(crate) fn labels(given: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut labels = Vec::new();
    for label in given.into_iter().map(|it| start_of(it.trim(), MAX_LABEL_CHARS)) {
        if !label.is_empty() && !labels.contains(&label) && labels.len() < MAX_ENTITIES {
            labels.push(label);
        }
    }
    labels
}

pub(crate) fn start_of(text: &str, chars: usize) -> String {
    text.chars().take(chars).collect()
}
