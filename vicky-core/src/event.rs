//! The only output of a turn.

use serde_json::Value;

use crate::{content::Content, meter::limits::LimitError, provider::Usage};

/// Something that happened on behalf of one inbound message.
///
/// The mode has already been applied. A chat needs only [`Event::chat_text`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Event {
    /// The model's answer, complete. It follows even when deltas came first, and it alone is final.
    #[non_exhaustive]
    Reply {
        /// The answer.
        text: String,
    },
    /// A piece of text as the model writes it, for sinks that [want it](Sink::wants_deltas).
    #[non_exhaustive]
    Delta {
        /// The piece.
        text: String,
    },
    /// The model called a tool. A [`Event::ToolEnd`] follows unless the turn is aborted.
    #[non_exhaustive]
    ToolStart {
        /// Tells concurrent calls apart.
        call_id: String,
        /// The name that the model used.
        tool: String,
        /// The arguments as the model gave them.
        arguments: Value,
    },
    /// A running tool reports how far it is.
    #[non_exhaustive]
    ToolProgress {
        /// As in [`Event::ToolStart`].
        call_id: String,
        /// The tool's name.
        tool: String,
        /// The report.
        text: String,
    },
    /// A call is over.
    #[non_exhaustive]
    ToolEnd {
        /// As in [`Event::ToolStart`].
        call_id: String,
        /// The tool's name.
        tool: String,
        /// What the model is told.
        output: String,
        /// Whether the call failed or was refused.
        is_error: bool,
    },
    /// A tool or a command speaks to the person.
    #[non_exhaustive]
    ToolReply {
        /// The tool's or command's name.
        tool: String,
        /// What it says, as plain text.
        text: String,
        /// The same, with its mentions and pictures.
        content: Content,
    },
    /// Reasoning, or text that the mode hides. For the operator only.
    #[non_exhaustive]
    Think {
        /// The text.
        text: String,
    },
    /// A line about the loop's progress. For the operator only.
    #[non_exhaustive]
    Debug {
        /// The line.
        text: String,
    },
    /// The answer that follows has broken off at the cap on tokens.
    CutOff,
    /// The tokens of one request.
    Usage(Usage),
    /// Risky calls wait for `/approve CODE` from the speaker. Those of one step share a request, which
    /// follows their [`Event::ToolEnd`].
    #[non_exhaustive]
    ApprovalNeeded {
        /// The code.
        code: String,
        /// Each call with all its arguments, and how to approve them, in the configured language.
        text: String,
    },
    /// A tool waits for the speaker's next message. A channel that takes one message at a time
    /// must take another now.
    Listening,
    /// The agent itself has something to say, such as that a command is unknown.
    #[non_exhaustive]
    Notice {
        /// One line in the configured language.
        text: String,
    },
    /// A limit has begun to bite. Further messages that it refuses get no event.
    #[non_exhaustive]
    Limited {
        /// Which.
        limit: LimitError,
        /// One line in the configured language.
        text: String,
    },
    /// The turn or command failed. The log has the cause under the same id.
    #[non_exhaustive]
    Failed {
        /// Finds the cause in the log.
        id: String,
        /// One line in the configured language, with the id and no internals.
        text: String,
        /// What the log is told. For the operator only.
        cause: String,
    },
}

impl Event {
    pub(crate) fn tool_reply(tool: &str, content: Content) -> Self {
        Self::ToolReply { tool: tool.to_owned(), text: content.to_string(), content }
    }

    /// The message that the people in the conversation should get, if any.
    pub fn chat_text(&self) -> Option<&str> {
        match self {
            Self::Reply { text }
            | Self::ToolReply { text, .. }
            | Self::ApprovalNeeded { text, .. }
            | Self::Notice { text }
            | Self::Limited { text, .. }
            | Self::Failed { text, .. } => Some(text),
            _ => None,
        }
    }

    /// Like [`Event::chat_text`], for channels that can show more than text.
    pub fn into_chat_content(self) -> Option<Content> {
        match self {
            Self::ToolReply { content, .. } => Some(content),
            other => other.chat_text().map(Content::from),
        }
    }
}

/// Receives the events of one inbound message. Any `Fn(Event)` is a sink.
pub trait Sink: Send + Sync + 'static {
    /// Takes an event. It runs inside the turn, so it must not block: queue slow work.
    fn emit(&self, event: Event);

    /// Whether to send [`Event::Delta`]. A request that breaks off after a delta is not retried,
    /// so a sink that ignores them should say no.
    fn wants_deltas(&self) -> bool {
        true
    }
}

impl<F: Fn(Event) + Send + Sync + 'static> Sink for F {
    fn emit(&self, event: Event) {
        self(event);
    }
}

impl Sink for Box<dyn Sink> {
    fn emit(&self, event: Event) {
        (**self).emit(event);
    }

    fn wants_deltas(&self) -> bool {
        (**self).wants_deltas()
    }
}
