//! What the agent and a channel ask of each other about a message in the inbox.

use std::sync::Arc;

use async_trait::async_trait;

use super::{cluster::NodeId, inbox::StateChange};
use crate::{
    agent::ending::{Ending, TurnError},
    event::Event,
    inbound::Inbound,
    store::StoreError,
};

/// A message that a channel hands to [`Agent::submit`](crate::Agent::submit).
#[derive(Debug)]
#[non_exhaustive]
pub struct Submission {
    /// The message. Only its plain fields are stored.
    pub inbound: Inbound,
    /// The same message must always get the same key, so that it is handled once.
    pub key: String,
    /// What a node should serve to handle it, such as one QQ account.
    pub route: String,
    /// What the channel gets back in [`Queued::details`].
    pub details: String,
    /// See [`NewInboxRow::summary`](super::NewInboxRow::summary). A message with one is always stored.
    pub summary: Option<String>,
    /// The node that should handle it if no node is working on its conversation. A channel names one
    /// for a message that every node hears and submits.
    pub preferred_node: Option<NodeId>,
    /// See [`NewInboxRow::state_change`](super::NewInboxRow::state_change).
    pub(crate) state_change: Option<StateChange>,
}

impl Submission {
    /// A message with no details and no summary, for this node.
    pub fn new(inbound: Inbound, key: impl Into<String>, route: impl Into<String>) -> Self {
        let (key, route) = (key.into(), route.into());
        Self {
            inbound,
            key,
            route,
            details: String::new(),
            summary: None,
            preferred_node: None,
            state_change: None,
        }
    }
}

/// What has become of a [`Submission`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Accepted {
    /// The inbox has it, now or from before. Some node handles it, whatever crashes.
    Stored,
    /// It asks for nothing, so it is handled here without being stored.
    Chatter,
}

/// A message whose handling begins. It was submitted just now, on another node, or before a restart.
#[derive(Debug)]
#[non_exhaustive]
pub struct Queued {
    /// Overrides, attachments and the trace are not stored, so the channel must apply them again.
    pub inbound: Inbound,
    /// See [`Submission::key`].
    pub key: String,
    /// See [`Submission::route`].
    pub route: String,
    /// See [`Submission::details`]. It is empty for the agent's own messages, such as reminders.
    pub details: String,
    /// Whether a part of it may have been done before.
    pub is_resumed: bool,
}

/// A message that a channel has made ready for the agent.
pub struct Opened {
    /// The message as the agent is to see it.
    pub inbound: Inbound,
    /// How far it may go.
    pub handling: Handling,
    /// Gets its events.
    pub responder: Arc<dyn Responder>,
}

impl Opened {
    /// A message that is handled in full.
    pub fn new(inbound: Inbound, responder: Arc<dyn Responder>) -> Self {
        Self { inbound, handling: Handling::Full, responder }
    }
}

/// How far a message may go.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Handling {
    /// It passes the hooks, and may start a command or a turn.
    #[default]
    Full,
    /// Only the hooks see it, because nothing may answer it.
    HooksOnly,
    /// It is a command that no hook and no waiting tool may see.
    CommandOnly,
}

/// Takes the messages of the inbox back to where they came from.
#[async_trait]
pub trait Channel: Send + Sync + 'static {
    /// The routes that this process serves now.
    fn routes(&self) -> Vec<String>;

    /// Is called for each message of a conversation in order, and later ones wait meanwhile. With
    /// none, the message is dropped. After an error, it is called again.
    async fn open(&self, message: &Queued) -> Result<Option<Opened>, StoreError>;
}

/// The part of a message's handling that an event comes from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Phase {
    /// The hooks that see each message.
    MessageHooks,
    /// A command, or an approved call that needs no model.
    Command,
    /// The hooks before a turn.
    BeforeTurnHooks,
    #[default]
    /// The turn.
    Turn,
    /// The hooks after a turn.
    AfterTurnHooks,
}

/// Says where an event comes from.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tag {
    /// The part of the handling.
    pub phase: Phase,
    /// An event that may be emitted again after a crash has the same name each time. Of the events
    /// with one name, a chat must get only the first.
    pub name: Option<String>,
}

/// Takes what the agent says about one message of the inbox.
#[async_trait]
pub trait Responder: Send + Sync + 'static {
    /// Takes an event. It must not block.
    fn emit(&self, event: Event, tag: Tag);

    /// See [`Sink::wants_deltas`](crate::Sink::wants_deltas).
    fn wants_deltas(&self) -> bool {
        false
    }

    /// Whether what it is given may go out much later. Its channel must then call
    /// [`Agent::note_request_sent`](crate::Agent::note_request_sent) for each request for approval.
    fn queues_messages(&self) -> bool {
        false
    }

    /// A section of the system prompt that says where the agent is, and who it is there. Each
    /// change of it costs the provider's cache.
    async fn describe_chat(&self) -> Option<String> {
        None
    }

    /// Learns which text the hooks have let through, if any. A later call replaces an earlier one.
    fn hooks_decided(&self, _text: Option<&str>) {}

    /// Learns that the message's turn has begun.
    fn turn_began(&self) {}

    /// Returns once all events so far would outlast a crash. The work that made them counts as done
    /// only after that.
    async fn flush(&self) {}

    /// Learns how the message has ended, and gives the last summary of its row, if that has one.
    async fn conclude(&self, _outcome: &Result<Ending, TurnError>) -> Option<String> {
        None
    }

    /// Learns that the message's row is finished.
    fn finished(&self) {}
}
