//! What an inbox row holds. These types are stored: add to them, and never rename or remove.

use std::{sync::Arc, time::Duration};

use chrono::{DateTime, FixedOffset};
use serde::{Deserialize, Serialize};

use tokio::time::Instant;

use super::list::Author;
use crate::{
    content::Content,
    coordination::{InboxRow, InboxStore, NodeId},
    forgetting::recordable,
    gate::held::HeldRequest,
    identity::{ConversationId, Speaker},
    inbound::{Inbound, Occasion},
    store::StoreError,
};

pub(super) const RETRY: Duration = Duration::from_millis(500);
/// A message that is older when a worker takes its row is given up, because the talk has moved on.
const MAX_AGE: Duration = Duration::from_secs(15 * 60);

/// What a row asks for.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    /// A message as a person has sent it. It passes the hooks, and may be a command.
    Message,
    /// Text that goes straight to a turn, such as a scheduled task. Version 0.1.0 stored only these.
    #[default]
    Turn,
    /// A reminder to post as it is.
    Reminder(Content),
    /// The sub-agent with this name is working in the background.
    Background(String),
    /// A program's question, which is never a command. It has no row.
    #[serde(skip)]
    Question,
    /// A program approves the request with this code. It has no row.
    #[serde(skip)]
    Approval(String),
}

impl Kind {
    pub(super) fn author(&self, inbound: &Inbound) -> Author {
        match self {
            Self::Message => Author::of_message(inbound),
            Self::Turn | Self::Question | Self::Approval(_) => Author::of(inbound, true),
            Self::Reminder(_) | Self::Background(_) => Author::of(inbound, false),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Payload {
    #[serde(default)]
    pub(super) kind: Kind,
    speaker: Speaker,
    text: String,
    sent_at: DateTime<FixedOffset>,
    id: Option<String>,
    route: Option<String>,
    occasion: Occasion,
    foreign: bool,
    follows_up: bool,
    #[serde(default)]
    is_chatter: bool,
    /// Whether `settle` was zero when the message came.
    #[serde(default)]
    pub(super) skips_debounce: bool,
    /// Whether the other nodes hear the message too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) has_copies: bool,
    /// The channel's own.
    pub(super) details: String,
}

impl Payload {
    pub(super) fn new(kind: Kind, inbound: &Inbound, details: String, settle: Duration) -> Self {
        Self {
            kind,
            speaker: inbound.speaker.clone(),
            text: inbound.text.clone(),
            sent_at: inbound.sent_at,
            id: inbound.id.clone(),
            route: inbound.route.clone(),
            occasion: inbound.occasion,
            foreign: inbound.foreign,
            follows_up: inbound.follows_up,
            is_chatter: !inbound.addressed,
            skips_debounce: settle.is_zero(),
            has_copies: false,
            details,
        }
    }

    pub(super) fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    pub(super) fn inbound(&self, conversation: ConversationId) -> Inbound {
        Inbound {
            id: self.id.clone(),
            route: self.route.clone(),
            occasion: self.occasion,
            foreign: self.foreign,
            follows_up: self.follows_up,
            addressed: !self.is_chatter,
            ..Inbound::new(conversation, self.speaker.clone(), &self.text).at(self.sent_at)
        }
    }
}

/// The steps of a message that must not be done again, or done differently, after a crash.
/// How far its turn has got is in the history.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Progress {
    /// The time that [takes the place](super::arrivals) of the one in the payload.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) sent_at: Option<DateTime<FixedOffset>>,
    pub(super) is_past_hooks: bool,
    /// Whether the hooks that hear the message have left it to the model.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_past_hearing: bool,
    /// What the hooks have made of its text, and whether that is for the agent.
    pub(super) rewrite: Option<(String, bool)>,
    /// The request that it has approved.
    pub(super) approved: Option<HeldRequest>,
    /// The name of the command or the approved call that has begun.
    pub(super) command: Option<String>,
    /// What that command then asked the model, and whether anyone else's text went into that.
    pub(super) asks: Option<(String, bool)>,
    /// Whether that command is only for admins.
    pub(super) asks_as_admin: bool,
    pub(super) burst: Option<SavedBurst>,
    /// Whether its turn began while an earlier row had not had its own.
    pub(super) has_overtaken: bool,
    /// How often its turn has been started again.
    pub(super) restarts: u32,
}

/// The messages that were merged into one turn.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct SavedBurst {
    /// The keys of their rows.
    pub(super) keys: Vec<String>,
    /// The id and the time of the merged message, by which the history knows its turn.
    pub(super) message_id: Option<String>,
    pub(super) sent_at: DateTime<FixedOffset>,
}

/// An open row that this node's worker has taken.
#[derive(Clone)]
pub(super) struct Row {
    store: Arc<dyn InboxStore>,
    node: NodeId,
    pub(super) seq: i64,
    pub(super) key: String,
    pub(super) route: String,
    pub(super) is_resumed: bool,
    /// [`Payload::skips_debounce`] for a row that was read from the inbox. It is false for a message
    /// that was submitted in this process.
    pub(super) skips_debounce: bool,
    /// Likewise [`Payload::has_copies`].
    pub(super) expects_copy: bool,
    /// How old the row was when the worker took it, and when that was.
    age_when_taken: Duration,
    taken_at: Instant,
    pub(super) progress: Progress,
}

impl Row {
    pub(super) fn new(store: &Arc<dyn InboxStore>, node: NodeId, row: &InboxRow) -> Self {
        let progress = row.progress.as_deref().and_then(|json| serde_json::from_str(json).ok());
        Self {
            store: Arc::clone(store),
            node,
            seq: row.seq,
            key: row.key.clone(),
            is_resumed: row.is_resumed,
            skips_debounce: false,
            expects_copy: false,
            route: row.route.clone(),
            age_when_taken: row.age,
            taken_at: Instant::now(),
            progress: progress.unwrap_or_default(),
        }
    }

    pub(super) fn age(&self) -> Duration {
        self.age_when_taken + self.taken_at.elapsed()
    }

    pub(super) fn is_too_old(&self) -> bool {
        self.age_when_taken > MAX_AGE
    }

    pub(super) async fn save_progress(&self) -> Result<(), StoreError> {
        let progress = serde_json::to_string(&self.progress).unwrap_or_default();
        until_written(|| self.store.save_progress(self.node, &self.key, &progress)).await
    }

    /// Leaves only the command's name in the payload, and none of the channel's details.
    pub(super) async fn redact(&self, inbound: &Inbound) -> Result<(), StoreError> {
        let mut payload = Payload::new(Kind::Message, inbound, String::new(), Duration::ZERO);
        recordable(&inbound.text).clone_into(&mut payload.text);
        payload.speaker.name.clear();
        let json = payload.to_json();
        until_written(|| self.store.replace_payload(&self.key, &json)).await
    }

    pub(super) async fn finish(&self, summary: Option<&str>) -> Result<(), StoreError> {
        until_written(|| self.store.finish(self.node, &self.key, summary)).await
    }
}

/// Repeats a write through an outage, because giving up would have the work done twice.
/// It fails only if another node has taken over the conversation.
pub(super) async fn until_written<F: Future<Output = Result<(), StoreError>>>(
    write: impl Fn() -> F,
) -> Result<(), StoreError> {
    let mut has_warned = false;
    loop {
        match write().await {
            Ok(()) => return Ok(()),
            Err(StoreError::Fenced) => return Err(StoreError::Fenced),
            Err(_) if has_warned => {}
            Err(error) => tracing::warn!("a message waits for the database: {error}"),
        }
        has_warned = true;
        tokio::time::sleep(RETRY).await;
    }
}
