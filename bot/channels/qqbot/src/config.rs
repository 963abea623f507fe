//! The operator's settings.

use std::time::Duration;

/// The platform's name in ids.
pub const PLATFORM: &str = "qqbot";
/// The platform's name for people. It differs from OneBot's, because both may be on at once.
pub const TITLE: &str = "QQ Bot";

/// How to reach the API, and how fast to send. It has no `Debug`, which would show the secret.
#[derive(Clone, PartialEq, Eq)]
pub struct QqBotConfig {
    /// The bot's AppID.
    pub app_id: String,
    /// The bot's AppSecret.
    pub secret: String,
    /// The address of the API, which also issues the access tokens.
    pub api_url: String,
    /// The least time between two messages to one chat.
    pub send_interval: Duration,
}
