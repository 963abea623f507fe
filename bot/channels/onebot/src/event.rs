//! Reads events. Implementations add, drop and retype fields, so little is demanded.

use serde_json::Value;
use vicky_chat::{Address, Chat, Incoming, Member, Message};

use crate::segment;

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

/// When something happened, in seconds since 1970.
pub(crate) fn time_of(event: &Value) -> Option<i64> {
    event.get("time").and_then(Value::as_i64).filter(|time| *time > 0)
}

/// What a chat shows a sender or a member as.
fn name_of(person: &Value) -> String {
    let mut names = ["card", "nickname", "name"].into_iter().map(|key| text(person, key));
    names.find(|name| !name.is_empty()).unwrap_or_default().chars().take(MAX_NAME_CHARS).collect()
}

fn is_moderator(person: &Value) -> bool {
    ["owner", "admin"].contains(&text(person, "role"))
}

pub(crate) fn read_member(member: &Value) -> Option<Member> {
    let id = member.get("user_id").and_then(id)?;
    Some(Member { id, name: name_of(member), is_moderator: is_moderator(member) })
}

/// Reads a message in any of its shapes: an event, the answer to `get_msg`, or an item of a history
/// or of a forward. It takes the segments out of `message`.
pub(crate) fn read_message(message: &mut Value) -> Message {
    if text(message, "type") == "node"
        && let Some(node) = message.get_mut("data").filter(|it| it.get("type").is_none())
    {
        return read_message(node);
    }
    let key = if message.get("message").is_some() { "message" } else { "content" };
    let parts = message.get_mut(key).map(|it| segment::read(it.take())).unwrap_or_default();
    let sender = message.get("sender").unwrap_or(message);
    Message {
        id: message.get("message_id").and_then(id),
        time: time_of(message),
        sender: message.get("user_id").or(sender.get("user_id")).and_then(id).unwrap_or_default(),
        name: name_of(sender),
        parts,
    }
}

/// Reads an event whose `post_type` is `message`, or says what it lacks.
pub(crate) fn read_incoming(mut event: Value) -> Result<Incoming, String> {
    let id_at =
        |key: &str| event.get(key).and_then(id).ok_or_else(|| format!("it has no usable `{key}`"));
    let (account, user) = (id_at("self_id")?, id_at("user_id")?);
    // A temporary chat has a `group_id` too.
    let chat = match text(&event, "message_type") {
        "group" => Chat::group(id_at("group_id")?),
        "private" => Chat::private(user),
        _ => return Err("its `message_type` is neither group nor private".to_owned()),
    };
    event.get("message").ok_or("it has no `message`")?;
    let place = Address::new(chat, account);
    let is_from_moderator = Some(event.get("sender").is_some_and(is_moderator));
    Ok(Incoming { place, message: read_message(&mut event), quoted: None, is_from_moderator })
}

/// Turns the ids of a notice or a request into strings, and gives the place that it concerns.
pub(crate) fn read_place(event: &mut Value) -> Option<Address> {
    for (_, value) in event.as_object_mut()?.iter_mut().filter(|(key, _)| key.ends_with("_id")) {
        *value = id(value).map_or_else(|| value.take(), Value::from);
    }
    let chat = match text(event, "group_id") {
        "" | "0" => Chat::private(Some(text(event, "user_id")).filter(|user| !user.is_empty())?),
        group => Chat::group(group),
    };
    Some(Address::new(chat, text(event, "self_id")))
}
