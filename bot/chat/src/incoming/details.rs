//! What the chat layer keeps with a message in the inbox.

use serde::{Deserialize, Serialize};

use crate::{
    adapter::Adapter,
    message::{Message, Part},
    wake::Verdict,
};

/// Rows outlast upgrades: add fields, and never rename or remove one.
#[derive(Serialize, Deserialize)]
pub(super) struct Details {
    pub(super) verdict: Verdict,
    /// Those that the message's text does not stand for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) parts: Vec<Part>,
    /// All its parts in order, unless it is one text or has no row.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) all_parts: Vec<Part>,
    /// The message that it replies to, if the platform has delivered that with it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) quoted: Option<Message>,
    /// The same in each copy that one of the bot's accounts gets, if any of them may answer it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) shared_key: Option<String>,
    /// Whether the platform has yet to say if the sender is a moderator.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) lacks_role: bool,
}

impl Details {
    /// Version 0.1.0 stored a list of parts in the platform's own form.
    pub(super) fn read(json: &str, adapter: &dyn Adapter) -> Self {
        let current = json.starts_with('{').then(|| serde_json::from_str(json).ok()).flatten();
        current.unwrap_or_else(|| Self {
            verdict: Verdict::Upgraded,
            parts: adapter.read_stored_parts(serde_json::from_str(json).unwrap_or_default()),
            all_parts: Vec::new(),
            quoted: None,
            shared_key: None,
            lacks_role: false,
        })
    }
}
