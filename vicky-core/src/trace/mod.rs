//! What became of one message, step by step.

mod archive;
mod erasing;
mod explanation;
mod summary;

use std::{borrow::Cow, sync::Arc};

use chrono::{DateTime, FixedOffset};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

pub use self::{
    archive::TraceArchive,
    summary::{TraceOutcome, TraceSummary},
};
use crate::{
    agent::ending::Ending, forgetting::recordable, identity::Speaker, inbound::Inbound,
    provider::ToolCall, text::cut,
};

const MAX_STEPS: usize = 256;
const MAX_CHARS: usize = 8000;

/// One thing that happened to a message.
///
/// [Unstable](crate#stability).
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "step", rename_all = "snake_case")]
#[non_exhaustive]
pub enum TraceStep {
    /// A channel or a hook says what it did, in the configured language.
    #[non_exhaustive]
    Note {
        /// One line.
        text: Cow<'static, str>,
    },
    /// A hook changed its words.
    Reworded,
    /// Its turn began.
    #[non_exhaustive]
    Turn {
        /// The mode's name.
        mode: String,
    },
    /// A request to the model was paid for.
    #[non_exhaustive]
    Tokens {
        /// The prompt.
        input: u64,
        /// The part of it that came from the provider's cache.
        cached: u64,
        /// The answer.
        output: u64,
    },
    /// The model answered.
    #[non_exhaustive]
    Answer {
        /// What it wrote, shown or not.
        text: String,
        /// What it called.
        calls: Vec<ToolCall>,
    },
    /// A call of the model's ended.
    #[non_exhaustive]
    Outcome {
        /// The id of the call.
        call_id: Box<str>,
        /// The tool's name.
        tool: Box<str>,
        /// What the model was told.
        text: String,
        /// Whether the call failed or was refused.
        is_error: bool,
        /// Whether it ended the turn.
        end_turn: bool,
        /// Whether the program itself registered the tool, and no script or other owner.
        is_the_programs: bool,
    },
    /// The mode hid the model's text.
    Hidden,
    /// Something was handed to the channel to send.
    #[non_exhaustive]
    Said {
        /// The tool or command that said it; none for the model.
        tool: Option<String>,
        /// The plain text.
        text: String,
    },
    /// The agent itself said something, such as a request for approval.
    #[non_exhaustive]
    Notice {
        /// The text.
        text: String,
    },
    /// A channel has tried to deliver something that was said.
    #[non_exhaustive]
    Sent {
        /// Whether it has arrived, or none if nobody can tell.
        has_arrived: Option<bool>,
        /// The same in words, with the cause of a failure.
        text: Cow<'static, str>,
    },
    /// It became a part of another message's turn.
    #[non_exhaustive]
    Joined {
        /// The channel's id for that message.
        into: String,
    },
    /// A limit, a role or a mistake in it has kept it from being handled.
    Refused,
    /// Its handling failed.
    #[non_exhaustive]
    Failed {
        /// Why, for the operator.
        cause: String,
        /// The id under which the chat and the log know the error.
        #[serde(default)]
        id: Option<String>,
    },
    /// Its handling ended.
    #[non_exhaustive]
    Ended {
        /// How.
        ending: Ending,
    },
}

/// Gathers the steps of one message: give it to [`Inbound::traced`]. Clones share the steps.
#[derive(Debug, Clone, Default)]
pub struct Trace(Arc<Mutex<Vec<TraceStep>>>);

impl Trace {
    /// Adds a line of the channel's own.
    pub fn note(&self, text: impl Into<Cow<'static, str>>) {
        self.add(TraceStep::Note { text: text.into() });
    }

    /// Adds what has become of an answer. With none, nobody can tell whether it has arrived.
    ///
    /// [Unstable](crate#stability).
    pub fn note_sent(&self, has_arrived: Option<bool>, text: impl Into<Cow<'static, str>>) {
        self.add(TraceStep::Sent { has_arrived, text: text.into() });
    }

    /// How the message has fared so far. `is_addressed` says whether it was meant for the agent.
    ///
    /// [Unstable](crate#stability).
    pub fn summary(&self, is_addressed: bool) -> TraceSummary {
        TraceSummary::of(&self.0.lock(), is_addressed)
    }

    pub(crate) fn add(&self, mut step: TraceStep) {
        if let TraceStep::Answer { text, .. }
        | TraceStep::Outcome { text, .. }
        | TraceStep::Said { text, .. }
        | TraceStep::Notice { text }
        | TraceStep::Failed { cause: text, .. } = &mut step
        {
            cut(text, MAX_CHARS);
        }
        if let TraceStep::Answer { calls, .. } = &mut step {
            let is_bulky =
                |call: &&mut ToolCall| crate::history::estimate_json(&call.arguments) > MAX_CHARS;
            calls
                .iter_mut()
                .filter(is_bulky)
                .for_each(|it| it.arguments = "[too long to keep]".into());
        }
        let mut steps = self.0.lock();
        let is_last =
            matches!(step, TraceStep::Ended { .. } | TraceStep::Failed { .. } | TraceStep::Refused);
        if steps.len() < MAX_STEPS || is_last {
            // Most messages are chatter with two steps, and a channel keeps thousands.
            steps.reserve_exact(1);
            steps.push(step);
        }
    }

    /// The steps so far.
    ///
    /// [Unstable](crate#stability).
    pub fn steps(&self) -> Vec<TraceStep> {
        self.0.lock().clone()
    }

    /// Whether the message has started a turn.
    ///
    /// [Unstable](crate#stability).
    pub fn has_turn(&self) -> bool {
        self.0.lock().iter().any(|step| matches!(step, TraceStep::Turn { .. }))
    }

    /// Drops the steps, once they are kept elsewhere.
    ///
    /// [Unstable](crate#stability).
    pub fn clear(&self) {
        *self.0.lock() = Vec::new();
    }
}

/// A message with its steps.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TraceRecord {
    /// The channel's id for the message.
    pub id: String,
    /// Where it was said, as a [`ConversationId`](crate::ConversationId) is written.
    pub conversation: String,
    /// Who said it.
    pub speaker: Speaker,
    /// When.
    pub sent_at: DateTime<FixedOffset>,
    /// The words. Those from a chat platform are as the hooks have left them.
    pub text: String,
    /// Whether the channel took it as meant for the agent.
    pub addressed: bool,
    /// What became of it.
    ///
    /// [Unstable](crate#stability).
    pub steps: Vec<TraceStep>,
}

impl TraceRecord {
    /// How the message has fared.
    ///
    /// [Unstable](crate#stability).
    pub fn summary(&self) -> TraceSummary {
        TraceSummary::of(&self.steps, self.addressed)
    }

    /// The message, with the steps that its trace has so far.
    pub fn of(inbound: &Inbound) -> Self {
        let mut text = recordable(&inbound.text).to_owned();
        cut(&mut text, MAX_CHARS);
        Self {
            id: inbound.id.clone().unwrap_or_default(),
            conversation: inbound.conversation.to_string(),
            speaker: inbound.speaker.clone(),
            sent_at: inbound.sent_at,
            text,
            addressed: inbound.addressed,
            steps: inbound.trace.as_ref().map(Trace::steps).unwrap_or_default(),
        }
    }
}
