//! Translates the server's events into the chat layer's.

use serde_json::{Map, Value};
use vicky_chat::{
    Address, Chat, Event, Incoming, Member, MemberChange, Message,
    link::{first_text, list_at, text_at},
};

use crate::{config::PLATFORM, login::Login, reading};

const DIRECT_CHANNEL: u64 = 1;
/// Satori has no standard for roles. These ids are those that its servers give for QQ and DingTalk.
const MODERATOR_ROLES: [&str; 3] = ["owner", "admin", "administrator"];

pub(crate) fn event(event: &Value, login: &Login) -> Option<Event> {
    let (place, user) = (place_of(event, login)?, first_text(event, &["/user/id"]));
    let seconds =
        event.get("timestamp").and_then(Value::as_i64).map(|milliseconds| milliseconds / 1000);
    match text_at(event, "/type") {
        // Some platforms echo the bot's own messages, which the chat log has already.
        "message-created" if user? != login.user => {
            let sender = member(event, login)?;
            let (mut message, quoted) = message(event.get("message")?, &sender, login);
            message.time = seconds;
            let is_from_moderator = Some(sender.is_moderator);
            Some(Event::Message(Incoming { place, message, quoted, is_from_moderator }))
        }
        "message-deleted" => {
            Some(Event::Recalled { place, id: first_text(event, &["/message/id"])?.to_owned() })
        }
        kind @ ("guild-member-added" | "guild-member-removed") => {
            let change = MemberChange {
                place,
                user: login.qualified(user?),
                has_joined: kind == "guild-member-added",
                actor: first_text(event, &["/operator/id"]).map(|id| login.qualified(id)),
                time: seconds?,
            };
            Some(change.into_event(PLATFORM))
        }
        _ => None,
    }
}

/// Each channel of a guild is a group of its own.
fn place_of(event: &Value, login: &Login) -> Option<Address> {
    let (channel, mut context) = (first_text(event, &["/channel/id"])?, Map::new());
    let chat = if event.pointer("/channel/type").and_then(Value::as_u64) == Some(DIRECT_CHANNEL) {
        context.insert("channel".into(), channel.into());
        Chat::private(login.qualified(first_text(event, &["/user/id"])?))
    } else {
        let guild = first_text(event, &["/guild/id"]).filter(|guild| *guild != channel);
        context.extend(guild.map(|guild| ("guild".into(), guild.into())));
        Chat::group(login.qualified(channel))
    };
    let referrer = event.get("referrer").filter(|referrer| !referrer.is_null());
    context.extend(referrer.map(|referrer| ("referrer".into(), referrer.clone())));
    let reply_token = (!context.is_empty()).then(|| Value::from(context).to_string());
    Some(Address { reply_token, ..Address::new(chat, login.account()) })
}

/// Reads the `user` and the `member` of an event or of a message.
pub(crate) fn member(source: &Value, login: &Login) -> Option<Member> {
    let id = first_text(source, &["/user/id", "/member/user/id"])?;
    let names = ["/member/nick", "/member/name", "/user/nick", "/user/name", "/member/user/name"];
    let is_moderator_role = |role: &Value| {
        let id = role.as_str().unwrap_or_else(|| text_at(role, "/id"));
        MODERATOR_ROLES.iter().any(|known| known.eq_ignore_ascii_case(id))
    };
    Some(Member {
        id: login.qualified(id),
        name: first_text(source, &names).unwrap_or_default().to_owned(),
        is_moderator: list_at(source, "/member/roles").iter().any(is_moderator_role),
    })
}

/// Reads a message, and the one that it quotes if that has come with it.
pub(crate) fn message(
    source: &Value,
    sender: &Member,
    login: &Login,
) -> (Message, Option<Message>) {
    let (parts, quoted) = reading::read(text_at(source, "/content"), login);
    let message = Message {
        id: first_text(source, &["/id"]).map(str::to_owned),
        time: source
            .get("created_at")
            .and_then(Value::as_i64)
            .map(|milliseconds| milliseconds / 1000),
        sender: sender.id.clone(),
        name: sender.name.clone(),
        parts,
    };
    (message, quoted)
}
