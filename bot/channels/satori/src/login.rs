//! One of the bot's accounts on one platform.

use serde_json::Value;
use vicky_chat::link::first_text;

const ONLINE: u64 = 1;

#[derive(Clone)]
pub(crate) struct Login {
    pub(crate) platform: String,
    /// The bot's id on that platform.
    pub(crate) user: String,
    pub(crate) name: String,
    pub(crate) is_online: bool,
}

impl Login {
    /// Reads a login, or from an old server an event, which has the same fields. Gives none for one
    /// that has no id yet, or one that the chat layer cannot store.
    pub(crate) fn read(source: &Value) -> Option<Self> {
        let login = Self {
            platform: first_text(source, &["/platform"])?.to_owned(),
            user: first_text(source, &["/self_id", "/user/id"])?.to_owned(),
            name: first_text(source, &["/user/nick", "/user/name"]).unwrap_or_default().to_owned(),
            is_online: source.get("status").and_then(Value::as_u64) == Some(ONLINE),
        };
        (!login.account().contains(['#', '\n'])).then_some(login)
    }

    /// The chat layer's form of an id on this login's platform.
    pub(crate) fn qualified(&self, id: &str) -> String {
        format!("{}:{id}", self.platform)
    }

    /// The reverse of [`Self::qualified`]. Gives none for an id of another platform.
    pub(crate) fn own<'a>(&self, id: &'a str) -> Option<&'a str> {
        id.strip_prefix(&self.platform)?.strip_prefix(':')
    }

    pub(crate) fn account(&self) -> String {
        self.qualified(&self.user)
    }
}
