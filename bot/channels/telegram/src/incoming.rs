//! Translates Telegram's updates into the chat layer's events.

use serde_json::Value;
use vicky_chat::{Address, Chat, Event, FileRef, Incoming, MemberChange, Message, Part, push_text};

use crate::{
    config::PLATFORM,
    formatting::Names,
    wire::{self, BotAccount, CallbackQuery, Update},
};

/// Kinds of message that have no text and no file, each with the fields that say what it is about.
const OTHER_KINDS: [(&str, &[&str]); 9] = [
    ("venue", &["title", "address"]),
    ("location", &["latitude", "longitude"]),
    ("contact", &["first_name", "last_name", "phone_number"]),
    ("poll", &["question", "options"]),
    ("dice", &["emoji", "value"]),
    ("game", &["title", "description"]),
    ("story", &[]),
    ("checklist", &["title", "tasks"]),
    ("rich_message", &[]),
];

pub(crate) fn events(update: &Update, bot: &BotAccount, names: &Names) -> Vec<Event> {
    let posted = update.message.iter().flat_map(|message| message_events(message, bot, names));
    let pressed = update.callback_query.as_ref().and_then(|query| approval(query, bot));
    posted.chain(pressed).collect()
}

/// Gives none for a channel.
fn place_of(message: &wire::Message, bot: &BotAccount) -> Option<Address> {
    let chat = match message.chat.kind.as_str() {
        "private" => Chat::private(message.chat.id.to_string()),
        "group" | "supergroup" => Chat::group(message.chat.id.to_string()),
        _ => return None,
    };
    // A chain of replies has a thread id too, but Telegram takes no messages for that id.
    let thread = message.message_thread_id.filter(|_| message.is_topic_message);
    Some(Address {
        thread: thread.map(|id| id.to_string()),
        ..Address::new(chat, bot.id.to_string())
    })
}

fn message_events(source: &wire::Message, bot: &BotAccount, names: &Names) -> Vec<Event> {
    let Some(place) = place_of(source, bot) else { return Vec::new() };
    if let Some(new_id) = source.migrate_to_chat_id {
        tracing::warn!(
            "The Telegram group {} has become a supergroup, whose id is {new_id}. Put the new id \
             into groupWhitelist and groups. History and reminders stay with the old id.",
            place.chat.id
        );
    }
    let mut message = read_message(source, bot, names);
    if message.parts.is_empty() {
        return membership_notices(source, &place);
    }
    // In a topic, a message that replies to nothing is given as a reply to the topic's creation.
    let quoted = (source.reply_to_message.as_deref())
        .filter(|quoted| !quoted.others.contains_key("forum_topic_created"));
    if let Some(quoted) = quoted {
        message.parts.insert(0, Part::Quote(quoted.message_id.to_string()));
    }
    let quoted = quoted.map(|quoted| read_message(quoted, bot, names));
    vec![Event::Message(Incoming { place, message, quoted, is_from_moderator: None })]
}

fn read_message(source: &wire::Message, bot: &BotAccount, names: &Names) -> Message {
    // With `sender_chat`, `from` is a placeholder that all channels or anonymous admins share.
    // A chat's id is negative, so it is no person's.
    let (sender, name) = match (&source.sender_chat, &source.from) {
        (Some(chat), _) => (chat.id.to_string(), chat.title.clone()),
        (None, Some(user)) => (user.id.to_string(), user.name()),
        (None, None) => Default::default(),
    };
    let mut parts = match foreign_source(source) {
        Some(origin) => vec![Part::Foreign { source: origin, text: source.text.clone() }],
        None => text_parts(source, bot, names),
    };
    // Telegram's clients open each private chat with this command.
    if source.chat.kind == "private" && parts == [Part::Text("/start".to_owned())] {
        parts = vec![Part::Text("/help".to_owned())];
    }
    parts.extend(attachment(source));
    let emoji = source.sticker.as_ref().and_then(|sticker| sticker.emoji.clone());
    parts.extend(emoji.map(|text| Part::Labelled { kind: "sticker".to_owned(), text }));
    Message {
        id: Some(source.message_id.to_string()),
        time: Some(source.date),
        sender,
        name,
        parts,
    }
}

/// Says where the text comes from, if the sender has not written it.
fn foreign_source(message: &wire::Message) -> Option<String> {
    let Some(origin) = &message.forward_origin else {
        return message.via_bot.as_ref().map(|bot| format!("Written by the bot {}", bot.name()));
    };
    let author = (origin.sender_user.as_ref().map(wire::User::name))
        .or_else(|| origin.sender_user_name.clone())
        .or_else(|| origin.chat.as_ref().map(|chat| chat.title.clone()));
    Some(format!("Forwarded from {}", author.as_deref().unwrap_or("elsewhere")))
}

fn text_parts(message: &wire::Message, bot: &BotAccount, names: &Names) -> Vec<Part> {
    let units: Vec<u16> = message.text.encode_utf16().collect();
    let between = |start: usize, end: usize| String::from_utf16(units.get(start..end)?).ok();
    let is_ours = |username: &str| username.eq_ignore_ascii_case(&bot.username);
    let (mut parts, mut done) = (Vec::new(), 0);
    for entity in &message.entities {
        let end = entity.offset.saturating_add(entity.length);
        let Some((before, marked)) = between(done, entity.offset).zip(between(entity.offset, end))
        else {
            continue;
        };
        let (mention, text) = match (entity.kind.as_str(), marked.split_once('@')) {
            ("mention", Some((_, username))) if is_ours(username) => (Some(bot.id), String::new()),
            ("mention", Some((_, username))) if let Some(id) = names.id_of(username) => {
                (Some(id), String::new())
            }
            ("text_mention", _) if let Some(user) = &entity.user => (Some(user.id), String::new()),
            ("bot_command", Some((command, username))) if is_ours(username) => {
                (Some(bot.id), command.to_owned())
            }
            // With the other bot's name in front, the text does not read as a command.
            ("bot_command", Some((command, username))) => (None, format!("@{username} {command}")),
            ("text_link", _) if let Some(url) = &entity.url => (None, format!("{marked} ({url})")),
            _ => continue,
        };
        push_text(&mut parts, &before);
        parts.extend(mention.map(|id| Part::Mention(id.to_string())));
        push_text(&mut parts, &text);
        done = end;
    }
    push_text(&mut parts, &between(done, units.len()).unwrap_or_default());
    parts
}

fn attachment(message: &wire::Message) -> Option<Part> {
    let other = |kind: &str, file| Part::Other { kind: kind.to_owned(), file };
    if let Some(largest) = message.photo.iter().max_by_key(|size| size.width) {
        return Some(Part::Image(file_ref(largest, "photo.jpg")));
    }
    if let Some(sticker) = &message.sticker {
        // A moving sticker is no picture that a model can read, but its thumbnail is.
        let moves = sticker.is_animated || sticker.is_video;
        return Some(match if moves { sticker.thumbnail.as_deref() } else { Some(sticker) } {
            Some(picture) => Part::Sticker(file_ref(picture, "sticker.webp")),
            None => other("sticker", None),
        });
    }
    if let Some(voice) = &message.voice {
        return Some(Part::Voice { kind: "voice".to_owned(), file: file_ref(voice, "voice.ogg") });
    }
    let recordings = [
        ("animation", &message.animation),
        ("audio", &message.audio),
        ("video", &message.video),
        ("video", &message.video_note),
    ];
    // An animation also comes as a document, so documents are looked at afterwards.
    (recordings.into_iter())
        .find_map(|(kind, file)| Some(other(kind, Some(file_ref(file.as_ref()?, kind)))))
        .or_else(|| Some(Part::File(file_ref(message.document.as_ref()?, "file"))))
        .or_else(|| {
            let (kind, keys) =
                OTHER_KINDS.into_iter().find(|(kind, _)| message.others.contains_key(*kind))?;
            let content = message.others.get(kind)?;
            let text = Vec::from_iter(keys.iter().filter_map(|key| content.get(key)).map(in_words))
                .join(" ");
            Some(if text.is_empty() {
                other(kind, None)
            } else {
                Part::Foreign { source: kind.to_owned(), text }
            })
        })
}

/// A list's items, such as the options of a poll, each have a `text`.
fn in_words(field: &Value) -> String {
    match field {
        Value::String(text) => text.clone(),
        Value::Array(items) => {
            Vec::from_iter(items.iter().filter_map(|it| it.get("text")?.as_str())).join(" / ")
        }
        other => other.to_string(),
    }
}

/// The result has no `url`, because a file's address holds the token.
fn file_ref(file: &wire::File, default_name: &str) -> FileRef {
    let name = file.file_name.as_deref().unwrap_or(default_name).to_owned();
    FileRef { name, id: file.file_id.clone(), size: file.file_size, ..FileRef::default() }
}

fn membership_notices(message: &wire::Message, place: &Address) -> Vec<Event> {
    let actor = message.from.as_ref().filter(|_| message.sender_chat.is_none());
    let notice = |(user, has_joined): (&wire::User, bool)| {
        let (user, actor) = (user.id.to_string(), actor.map(|actor| actor.id.to_string()));
        MemberChange { place: place.clone(), user, has_joined, actor, time: message.date }
            .into_event(PLATFORM)
    };
    let joined = message.new_chat_members.iter().map(|user| (user, true));
    let left = message.left_chat_member.iter().map(|user| (user, false));
    joined.chain(left).map(notice).collect()
}

fn approval(query: &CallbackQuery, bot: &BotAccount) -> Option<Event> {
    let (place, sender) = (place_of(query.message.as_ref()?, bot)?, query.from.id.to_string());
    let mut press = Incoming::of_press(place, &query.id, sender, query.data.as_deref()?)?;
    press.message.name = query.from.name();
    Some(Event::Message(press))
}
