//! What can go wrong on the way to a platform.

use std::time::Duration;

use crate::adapter::{DownloadError, LinkProblem, LinkProblemKind, SendError};

/// Why a platform cannot be used, or has not done what it was asked. Each text is a whole message
/// for the operator, and holds no secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum PlatformError {
    /// The settings cannot work, or the platform has shut the bot out.
    #[error("{0}")]
    Settings(String),
    /// The request has not reached the platform.
    #[error("{0}")]
    Unreachable(String),
    /// The request may have arrived, but no usable response came back.
    #[error("{0}")]
    NoResponse(String),
    /// The token or the secret is wrong.
    #[error("{0}")]
    Unauthorized(String),
    /// Another program takes the bot's events.
    #[error("{0}")]
    Conflict(String),
    /// There were too many requests.
    #[error("the platform asks for a pause of {0:?}")]
    RetryAfter(Duration),
    /// The platform has said no.
    #[error("{reason}")]
    Refused {
        /// The platform's own code, or else the HTTP status.
        code: i64,
        /// What it has said.
        reason: String,
    },
    /// A WebSocket has ended.
    #[error("{reason}")]
    Closed {
        /// The code of the other side's close frame, if it has sent one.
        code: Option<u16>,
        /// What has happened.
        reason: String,
    },
    /// The database did not take an event, so the platform must deliver it again.
    #[error("a message was not stored, so Vicky asks the platform for it again")]
    NotStored,
}

impl PlatformError {
    /// The error for a setting that cannot work.
    pub fn settings(fault: &str) -> Self {
        Self::Settings(fault.to_owned())
    }

    /// The code, if the platform has said no.
    pub fn refusal_code(&self) -> Option<i64> {
        if let Self::Refused { code, .. } = self { Some(*code) } else { None }
    }

    /// What the outbox is told of a failure in a step that posts nothing, such as an upload. Whatever
    /// has become of that step, the message is not in doubt.
    pub fn before_posting(self) -> SendError {
        match self.into() {
            SendError::Unknown(cause) => SendError::Rejected(cause),
            certain => certain,
        }
    }
}

impl From<&PlatformError> for LinkProblem {
    fn from(error: &PlatformError) -> Self {
        let kind = match error {
            PlatformError::Unauthorized(_) => LinkProblemKind::Token,
            PlatformError::Unreachable(_) => LinkProblemKind::Unreachable,
            PlatformError::Closed { .. } => LinkProblemKind::Lost,
            _ => LinkProblemKind::Other,
        };
        Self { kind, account: None, detail: error.to_string() }
    }
}

impl From<PlatformError> for SendError {
    fn from(error: PlatformError) -> Self {
        use PlatformError::*;
        match error {
            // A message waits until the operator has corrected the settings.
            Settings(_) | Unreachable(_) | Unauthorized(_) => Self::Offline,
            RetryAfter(pause) => Self::RetryAfter(pause),
            Conflict(reason) | Refused { reason, .. } => Self::Rejected(reason),
            NoResponse(_) | Closed { .. } | NotStored => Self::Unknown(error.to_string()),
        }
    }
}

impl From<PlatformError> for DownloadError {
    fn from(error: PlatformError) -> Self {
        Self::Failed(error.to_string())
    }
}
