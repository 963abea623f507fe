//! Translates the server's events into the chat layer's.

use std::num::NonZeroUsize;

use lru::LruCache;
use serde_json::{Map, Value};
use vicky_chat::{
    Address, Chat, Event, Incoming, Member, MemberChange, Message, Part,
    link::{first_text, list_at, text_at},
};

use crate::{config::PLATFORM, login::Login, reading};

const DIRECT_CHANNEL: u64 = 1;
/// Satori has no standard for roles. These ids are those that its servers give for QQ and DingTalk.
const MODERATOR_ROLES: [&str; 3] = ["owner", "admin", "administrator"];
const MAX_DIRECT_CHANNELS: NonZeroUsize = NonZeroUsize::MIN.saturating_add(4095);

/// The person of each private channel that was heard lately. On Discord, a deletion names only the channel.
pub(crate) struct DirectChannels(LruCache<String, Chat>);

impl Default for DirectChannels {
    fn default() -> Self {
        Self(LruCache::sparse(MAX_DIRECT_CHANNELS))
    }
}

pub(crate) fn event(event: &Value, login: &Login, direct: &mut DirectChannels) -> Option<Event> {
    let (place, user) = (place_of(event, login, direct)?, first_text(event, &["/user/id"]));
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
fn place_of(event: &Value, login: &Login, direct: &mut DirectChannels) -> Option<Address> {
    let (channel, mut context) = (first_text(event, &["/channel/id"])?, Map::new());
    let is_direct = event.pointer("/channel/type").and_then(Value::as_u64) == Some(DIRECT_CHANNEL);
    let chat = if let Some(user) = first_text(event, &["/user/id"]).filter(|_| is_direct) {
        context.insert("channel".into(), channel.into());
        let chat = Chat::private(login.qualified(user));
        if user != login.user {
            direct.0.put(login.qualified(channel), chat.clone());
        }
        chat
    } else if is_direct
        || text_at(event, "/type") == "message-deleted"
            && direct.0.contains(&login.qualified(channel))
    {
        direct.0.get(&login.qualified(channel))?.clone()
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
    let (parts, mut quoted) = reading::read(text_at(source, "/content"), login);
    // Koishi also gives the quoted message as a field, which only the platform can have filled in.
    if let Some(vouched) = source.get("quote")
        && let Some(author) = member(vouched, login)
        && parts.first() == Some(&Part::Quote(text_at(vouched, "/id").to_owned()))
        && let Some(quoted) = &mut quoted
    {
        (quoted.sender, quoted.name) = (author.id, author.name);
    }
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
