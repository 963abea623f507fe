//! What the operator decides. It holds keys, so it cannot be printed.

use std::net::SocketAddr;

use vicky_core::{Role, Zone};

/// The namespace of those who sign in to the console.
pub const CONSOLE_NAMESPACE: &str = "console";

#[derive(Clone, Default)]
pub struct ServerSettings {
    pub listen: Option<SocketAddr>,
    /// Whether the next free port will do if that of `listen` is taken.
    pub may_use_another_port: bool,
    /// Where only the scripts' webhooks are served.
    pub hooks_listen: Option<SocketAddr>,
    pub keys: Vec<Key>,
    /// For each key's name. Zero is no limit.
    pub requests_per_minute: u32,
    pub bridge: Option<Bridge>,
    pub zone: Zone,
}

/// A secret, and who its holder is.
#[derive(Clone, PartialEq)]
pub struct Key {
    pub secret: String,
    pub namespace: String,
    pub name: String,
    pub role: Role,
}

#[derive(Clone, PartialEq)]
pub struct Bridge {
    pub url: String,
    pub device_id: String,
    pub device_name: String,
    /// The token that is sent, and whom the server's messages count as coming from.
    pub key: Key,
}
