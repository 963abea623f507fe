//! The operator's settings.

use std::time::Duration;

/// The name that stands before all ids of this channel.
pub const PLATFORM: &str = "satori";
/// The channel's name for people.
pub const TITLE: &str = "Satori";

/// How to reach the server, and how to send. It has no `Debug`, which would show the token.
#[derive(Clone, PartialEq, Eq)]
pub struct SatoriConfig {
    /// The server's address, before `/v1`.
    pub url: String,
    /// It is empty for a server that asks for none.
    pub token: String,
    /// The least time between two messages to one chat.
    pub send_interval: Duration,
    /// A longer text is cut into pieces.
    pub max_chars: usize,
    /// Hosts that files may be fetched from although their addresses are private.
    pub media_hosts: Vec<String>,
}
