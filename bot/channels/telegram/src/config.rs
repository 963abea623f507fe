//! The operator's settings.

use std::time::Duration;

/// The platform's name in ids.
pub const PLATFORM: &str = "telegram";

/// How to reach Telegram, and how fast to send. It has no `Debug`, which would show the token.
#[derive(Clone, PartialEq, Eq)]
pub struct TelegramConfig {
    /// The token that BotFather has issued.
    pub token: String,
    /// The Bot API's address, without `/bot`. Default: `https://api.telegram.org`.
    pub api_url: String,
    /// An `http://`, `https://`, `socks5://` or `socks5h://` proxy. Default: the environment's.
    pub proxy: Option<String>,
    /// The least time between two messages to one group. Default: 3 s, for Telegram's 20 a minute.
    pub group_interval: Duration,
    /// The least time between two messages to one person. Default: 1 s.
    pub private_interval: Duration,
}

impl TelegramConfig {
    /// The default settings for the bot with this token.
    pub fn new(token: impl Into<String>) -> Self {
        Self {
            token: token.into(),
            api_url: "https://api.telegram.org".to_owned(),
            proxy: None,
            group_interval: Duration::from_secs(3),
            private_interval: Duration::from_secs(1),
        }
    }
}
