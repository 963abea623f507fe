//! What the loop knows of long-term memory: how it is asked, shown and forgotten.

use std::sync::Arc;

use async_trait::async_trait;
use chrono::{DateTime, FixedOffset};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    history::{Message, UserMessage, one_line},
    identity::{ConversationId, UserId},
    store::{NoteId, NoteKind},
    text::{estimate_tokens, fingerprint},
    tool::ToolContext,
};

/// Remembers beyond the context.
#[async_trait]
#[allow(unused_variables)]
pub trait Memory: Send + Sync + 'static {
    /// Takes in a message that is about to follow `before`, and gives what bears on it.
    /// It must keep a time limit of its own, and cannot fail the turn.
    async fn recall(
        &self,
        context: &ToolContext,
        message: &UserMessage,
        before: &[Arc<Message>],
    ) -> Recollection;

    /// Learns that a turn has ended well. It must not block.
    fn turn_ended(&self, conversation: &ConversationId) {}

    /// Drops a message that a provider has refused, and would refuse again if it were recalled.
    async fn refused(&self, conversation: &ConversationId, message: &UserMessage) {}

    /// Drops the message with this id of the channel's, which has been taken back.
    async fn taken_back(&self, conversation: &ConversationId, id: &str) {}
}

/// What a [`Memory`] adds to a request.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Recollection {
    /// The chat's standing preferences, for the system prompt. A change costs the provider's cache.
    pub standing: Vec<String>,
    /// What goes before the message, and stays there.
    pub recalled: Vec<Recalled>,
}

/// One memory, as a model is shown it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Recalled {
    /// Its note.
    pub id: NoteId,
    /// What it is.
    pub kind: NoteKind,
    /// Whose it is.
    pub user: UserId,
    /// What they were called.
    pub name: String,
    /// When it was said.
    pub said_at: DateTime<FixedOffset>,
    /// Its words.
    pub text: String,
    /// Whether anyone but `user` has had a hand in them.
    pub is_foreign: bool,
}

impl Recollection {
    /// One of these parts.
    pub fn new(standing: Vec<String>, recalled: Vec<Recalled>) -> Self {
        Self { standing, recalled }
    }
}

impl Recalled {
    /// A note's text, as its owner's own words.
    pub fn of(note: &crate::Note) -> Self {
        Self {
            id: note.id,
            kind: note.kind,
            user: note.owner.clone().unwrap_or_else(|| "".into()),
            name: String::new(),
            said_at: note.said_at,
            text: note.text.clone(),
            is_foreign: false,
        }
    }

    /// One line of JSON. A tool that shows a memory must use it, for a [`Forgetting`] to find it.
    pub fn line(&self) -> String {
        let Self { id, kind, user, name, text, .. } = self;
        let time = self.said_at.format("%Y-%m-%d %H:%M").to_string();
        one_line(
            &json!({ "kind": kind, "memory": id, "time": time, "user": user, "name": name, "text": text }),
        )
    }

    /// An estimate of what that line costs.
    pub fn tokens(&self) -> usize {
        const FRAME: usize = 40;
        FRAME + estimate_tokens(&self.name) + estimate_tokens(&self.text)
    }

    /// Whether it holds anything that `user` did not write.
    pub fn is_foreign_to(&self, user: &UserId) -> bool {
        self.is_foreign || self.user != *user
    }
}

/// What must leave a conversation's contexts, with all that the model wrote after reading it.
/// It is stored, and so holds none of the words.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Forgetting {
    /// Memories.
    pub memories: Vec<NoteId>,
    /// Messages, each by its [`Forgetting::mark`].
    pub messages: Vec<u64>,
    /// People of whom everything goes.
    pub people: Vec<UserId>,
    /// When the oldest of all that was said, in milliseconds since 1970. The largest value means that
    /// none of it has reached a context.
    pub since_ms: i64,
    /// Whether some of it has stood in the system prompt since then.
    pub was_standing: bool,
}

impl Forgetting {
    /// What stands for these words of this person, wherever they are repeated or quoted.
    pub fn mark(user: &UserId, text: &str) -> u64 {
        fingerprint(&[user.as_str(), text.trim()])
    }

    pub(crate) fn covers_words(&self, user: Option<&UserId>, text: &str) -> bool {
        user.is_some_and(|it| {
            self.people.contains(it) || self.messages.contains(&Self::mark(it, text))
        })
    }

    pub(crate) fn covers_memory(&self, memory: &Recalled) -> bool {
        self.memories.contains(&memory.id) || self.covers_words(Some(&memory.user), &memory.text)
    }

    /// Whether a tool's result has the [line](Recalled::line) of such a memory, or may have had it
    /// before it was cut.
    pub(crate) fn covers_result(&self, result: &str) -> bool {
        let mut ids = self.memories.iter().map(|id| format!("\"memory\":{id},"));
        let mut people = self.people.iter().map(|it| format!("\"user\":{},", json!(it)));
        let may_have_had =
            result.contains("\"memory\":") && result.ends_with(" more characters cut]");
        may_have_had || ids.any(|it| result.contains(&it)) || people.any(|it| result.contains(&it))
    }
}

/// Forgettings, each with the time at which it was stored.
#[derive(Debug, Clone, Default)]
pub struct Forgotten(pub(crate) Vec<(Forgetting, i64)>);

impl Forgotten {
    /// Whether a model must not be shown this message. With no `user` it is the agent's own, which
    /// may repeat what was forgotten after it.
    pub fn covers(
        &self,
        user: Option<&UserId>,
        text: &str,
        sent_at: DateTime<FixedOffset>,
    ) -> bool {
        let sent_ms = sent_at.timestamp_millis();
        let mut later = self.0.iter().filter(|(_, stored_ms)| sent_ms <= *stored_ms);
        // It names what was to go.
        let is_request = crate::Inbound::parse_command(text)
            .is_some_and(|(name, _)| name.eq_ignore_ascii_case("forget"));
        // A channel may give only whole seconds.
        is_request
            || later.any(|(it, _)| {
                it.covers_words(user, text)
                    || (user.is_none() && sent_at.timestamp() >= it.since_ms / 1000)
            })
    }
}
