//! What the loop knows of long-term memory: how it is asked, shown and forgotten.

use std::sync::Arc;

use async_trait::async_trait;
use chrono::{DateTime, FixedOffset};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    agent::Agent,
    forgetting::{Eraser, Forgetting},
    history::{Message, UserMessage, one_line},
    identity::{ConversationId, UserId},
    store::{NoteId, NoteKind, StoreError},
    text::estimate_tokens,
    tool::{Tool, ToolContext},
};

/// Remembers beyond the context. The crate `vicky-memory` implements it.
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

    /// The tools and commands that [`AgentBuilder::memory`](crate::AgentBuilder::memory) adds with it.
    fn tools(&self) -> Vec<Arc<dyn Tool>> {
        Vec::new()
    }

    /// What erases people's words from it when they are forgotten. An agent that is built with this
    /// memory adds it.
    fn eraser(&self) -> Option<Arc<dyn Eraser>> {
        None
    }

    /// Learns that a turn has ended well. It must not block.
    fn turn_ended(&self, conversation: &ConversationId) {}

    /// Drops a message that a provider has refused, and would refuse again if it were recalled,
    /// together with what was overheard before it.
    async fn refused(&self, conversation: &ConversationId, message: &UserMessage) {}

    /// Drops only what was overheard before a message that a provider has refused.
    async fn overheard_refused(&self, conversation: &ConversationId, message: &UserMessage) {}

    /// Drops the message with this id of the channel's, which has been taken back. It adds what it
    /// drops to `forgetting`, so that the copies in contexts go too.
    async fn taken_back(
        &self,
        agent: &Agent,
        conversation: &ConversationId,
        id: &str,
        forgetting: &mut Forgetting,
    ) -> Result<(), StoreError> {
        Ok(())
    }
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
    pub fn of(note: &crate::notes::Note) -> Self {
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

    /// An estimate of what it costs before a message.
    pub fn tokens(&self) -> usize {
        const FRAME: usize = 18;
        FRAME + estimate_tokens(&self.name) + estimate_tokens(&self.text)
    }

    /// Whether it holds anything that `user` did not write.
    pub fn is_foreign_to(&self, user: &UserId) -> bool {
        self.is_foreign || self.user != *user
    }
}
