//! Reads events. Implementations add, drop and retype fields, so little is demanded.

use chrono::{DateTime, FixedOffset};
use serde_json::Value;
use vicky_core::{ConversationId, Inbound, Speaker, Zone};

use crate::{
    OneBotConfig,
    segment::{self, Part},
};

const MAX_ID_BYTES: usize = 32;
const MAX_NAME_CHARS: usize = 64;

/// An id, which comes as a number or as a string.
pub(crate) fn id(value: &Value) -> Option<String> {
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-';
    match value {
        Value::Number(number) if !number.is_f64() => Some(number.to_string()),
        Value::String(text)
            if (1..=MAX_ID_BYTES).contains(&text.len()) && text.bytes().all(plain) =>
        {
            Some(text.clone())
        }
        _ => None,
    }
}

pub(crate) fn text<'a>(event: &'a Value, key: &str) -> &'a str {
    event.get(key).and_then(Value::as_str).unwrap_or_default()
}

/// A message in any of its shapes: an event, the answer to `get_msg`, or an item of a history or
/// of a forward.
pub(crate) struct Posted {
    pub(crate) id: Option<String>,
    /// In seconds since 1970.
    pub(crate) time: Option<i64>,
    /// Empty if it is not given.
    pub(crate) user: String,
    pub(crate) name: String,
    pub(crate) parts: Vec<Part>,
}

impl Posted {
    /// Takes the segments out of `message`.
    pub(crate) fn read(message: &mut Value) -> Self {
        if text(message, "type") == "node"
            && let Some(node) = message.get_mut("data").filter(|it| it.get("type").is_none())
        {
            return Self::read(node);
        }
        let key = if message.get("message").is_some() { "message" } else { "content" };
        let parts = message.get_mut(key).map(|it| segment::read(it.take())).unwrap_or_default();
        let sender = message.get("sender").unwrap_or(message);
        let name = ["card", "nickname", "name"]
            .into_iter()
            .map(|key| text(sender, key))
            .find(|it| !it.is_empty());
        Self {
            id: message.get("message_id").and_then(id),
            time: message.get("time").and_then(Value::as_i64).filter(|time| *time > 0),
            user: message.get("user_id").or(sender.get("user_id")).and_then(id).unwrap_or_default(),
            name: name.unwrap_or_default().chars().take(MAX_NAME_CHARS).collect(),
            parts,
        }
    }

    pub(crate) fn sent_at(&self, zone: &Zone) -> Option<DateTime<FixedOffset>> {
        Some(zone.at(DateTime::from_timestamp(self.time?, 0)?))
    }
}

pub(crate) struct ChatMessage {
    pub(crate) chat: ConversationId,
    pub(crate) bot: String,
    pub(crate) posted: Posted,
}

impl ChatMessage {
    /// Reads an event whose `post_type` is `message`, or says what it lacks.
    pub(crate) fn read(mut event: Value) -> Result<Self, String> {
        let id_at = |key: &str| {
            event.get(key).and_then(id).ok_or_else(|| format!("it has no usable `{key}`"))
        };
        let (bot, user) = (id_at("self_id")?, id_at("user_id")?);
        // A temporary chat has a `group_id` too.
        let chat = match text(&event, "message_type") {
            "group" => ConversationId::group(id_at("group_id")?),
            "private" => ConversationId::private(user),
            _ => return Err("its `message_type` is neither group nor private".to_owned()),
        };
        event.get("message").ok_or("it has no `message`")?;
        Ok(Self { chat, bot, posted: Posted::read(&mut event) })
    }
}

/// A notice or a request.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Occurrence {
    /// Whether it is a request.
    pub is_request: bool,
    /// The chat and the person that it concerns, with no text.
    pub about: Inbound,
    /// The event as it came, but with its ids as strings.
    pub event: Value,
}

impl Occurrence {
    pub(crate) fn read(mut event: Value, config: &OneBotConfig) -> Option<Self> {
        for (_, value) in event.as_object_mut()?.iter_mut().filter(|(key, _)| key.ends_with("_id"))
        {
            *value = id(value).map_or_else(|| value.take(), Value::from);
        }
        let user = text(&event, "user_id");
        let chat = match text(&event, "group_id") {
            "" | "0" => ConversationId::private(Some(user).filter(|user| !user.is_empty())?),
            group => ConversationId::group(group),
        };
        let about = Inbound::new(chat, Speaker::member(user), "").at(config.timezone.now());
        Some(Self { is_request: text(&event, "post_type") == "request", about, event })
    }
}
