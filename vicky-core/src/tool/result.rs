//! What a call gives back.

use std::{fmt::Display, time::Duration};

use serde::Serialize;
use serde_json::Value;

use crate::attachments::Image;

/// A tool's two outputs.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ToolResult {
    /// Goes back to the model.
    pub to_agent: String,
    /// Goes to the person at once, in every mode, and stays out of history.
    pub user_reply: Option<String>,
    /// Ends the turn after this step's calls, with no further request.
    pub end_turn: bool,
    /// Whether `to_agent` holds text that someone other than the speaker wrote, such as a web page.
    /// Under [`Approval::Ask`](crate::Approval::Ask), later risky calls then need approval.
    pub foreign: bool,
    /// Pictures for the model.
    pub images: Vec<Image>,
    /// For a command: starts a turn, as if the person had said this.
    pub asks: Option<String>,
    /// Whether the work has failed though there is output, as with a program's exit code. The calls
    /// that were approved to follow it are then not run.
    pub has_failed: bool,
}

impl ToolResult {
    /// A result for the model only.
    pub fn new(to_agent: impl Into<String>) -> Self {
        Self { to_agent: to_agent.into(), ..Self::default() }
    }

    /// Also tells the person something.
    #[must_use]
    pub fn with_reply(mut self, user_reply: impl Into<String>) -> Self {
        self.user_reply = Some(user_reply.into());
        self
    }

    /// Also shows the model a picture.
    #[must_use]
    pub fn with_image(mut self, image: Image) -> Self {
        self.images.push(image);
        self
    }

    /// Ends the turn.
    #[must_use]
    pub fn ending_turn(mut self) -> Self {
        self.end_turn = true;
        self
    }

    /// Has a command start a turn.
    #[must_use]
    pub fn asking(mut self, text: impl Into<String>) -> Self {
        self.asks = Some(text.into());
        self
    }

    /// Marks the output as someone else's text.
    #[must_use]
    pub fn foreign(mut self) -> Self {
        self.foreign = true;
        self
    }
}

/// A tool's own failure, worded so that the model can correct it. It must hold no secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ToolError {
    message: String,
    is_public: bool,
}

impl ToolError {
    /// An error with this message. Of an `anyhow::Error`, it keeps the whole chain.
    pub fn new(message: impl Display) -> Self {
        Self { message: format!("{message:#}"), is_public: false }
    }

    /// An error that the person may read, such as how to use a command. Of a command's other
    /// errors, the chat gets only an id. Its causes are left out.
    pub fn public(message: impl Display) -> Self {
        Self { message: message.to_string(), is_public: true }
    }

    pub(crate) fn public_message(&self) -> Option<&str> {
        self.is_public.then_some(&self.message)
    }
}

/// Why a call gave no result.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CallError {
    /// Nothing of that name is registered.
    #[error("there is no tool named `{0}`")]
    Unknown(String),
    /// The speaker's role or the authorizer forbids it.
    #[error("this user is not allowed to use `{0}`")]
    Forbidden(String),
    /// The arguments do not fit the schema.
    #[error("invalid arguments: {0}")]
    Arguments(String),
    /// The approval policy said no.
    #[error("`{0}` is risky, and the user or the approval policy refused it")]
    Refused(String),
    /// A hook stopped it.
    #[error("the call was blocked: {0}")]
    Vetoed(String),
    /// It is risky, and the speaker has been asked.
    #[error(
        "not run yet: the user has been asked to approve it. It runs when they do; do not repeat it"
    )]
    AwaitingApproval,
    /// It ran too long and was stopped.
    #[error("the tool timed out after {0:?}; it may have had effects")]
    Timeout(Duration),
    /// It panicked. The panic's message goes only to the log.
    #[error("the tool crashed with an internal error")]
    Panicked,
    /// Tools called each other too deeply.
    #[error("tool calls are nested too deeply")]
    TooDeep,
    /// The tool reported a failure.
    #[error(transparent)]
    Failed(#[from] ToolError),
}

/// What a `#[tool]` function may return, on its own or inside a `Result`.
#[diagnostic::on_unimplemented(
    message = "a tool cannot return `{Self}`",
    label = "return a `ToolResult`, an `Image`, a `Serialize` value, or a `Result` of those"
)]
pub trait IntoToolResult {
    /// Converts the value.
    fn into_tool_result(self) -> Result<ToolResult, ToolError>;
}

impl IntoToolResult for ToolResult {
    fn into_tool_result(self) -> Result<ToolResult, ToolError> {
        Ok(self)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Serialize> IntoToolResult for T {
    fn into_tool_result(self) -> Result<ToolResult, ToolError> {
        Ok(ToolResult::new(match serde_json::to_value(self).map_err(ToolError::new)? {
            Value::String(text) => text,
            Value::Null => String::new(),
            other => other.to_string(),
        }))
    }
}
