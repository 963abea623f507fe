//! Why a call of the Bot API has failed.

use std::time::Duration;

use vicky_chat::SendError;

/// Why Telegram cannot be used, or did not do what it was asked. No variant holds the token.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum TelegramError {
    /// A setting cannot be used.
    #[error("{0}")]
    Config(&'static str),
    /// The request has not reached the Bot API.
    #[error("cannot reach Telegram: {0}")]
    Unreachable(String),
    /// The request may have arrived, but no usable response came back.
    #[error("no usable response from Telegram: {0}")]
    NoResponse(String),
    /// The token is wrong, or has been revoked.
    #[error("Telegram does not accept the token; get the current one from @BotFather")]
    Unauthorized,
    /// Another program polls with this token, or has set a webhook.
    #[error("another program takes this Telegram bot's messages; stop one of the two ({0})")]
    Conflict(String),
    /// There were too many requests.
    #[error("Telegram asks for a pause of {0:?}")]
    RetryAfter(Duration),
    /// Telegram has refused the request, for this reason.
    #[error("Telegram refused: {0}")]
    Refused(String),
}

impl From<TelegramError> for SendError {
    fn from(error: TelegramError) -> Self {
        use TelegramError::*;
        match error {
            // A message waits until the operator has corrected the settings.
            Config(_) | Unreachable(_) | Unauthorized => Self::Offline,
            RetryAfter(pause) => Self::RetryAfter(pause),
            NoResponse(_) => Self::Unknown(error.to_string()),
            Conflict(_) | Refused(_) => Self::Rejected(error.to_string()),
        }
    }
}
