//! Translates the gateway's events into the chat layer's.
//!
//! A message has two ids on QQ. Its `id` allows replies to it, so that becomes the reply token. Its
//! index is what a quote names, so that becomes the message's id.

use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::DateTime;
use serde_json::Value;
use vicky_chat::{
    Address, Chat, Event, FileRef, Incoming, Message, Part,
    link::{first_text, list_at, parse_json, text_at},
    push_text,
};

use crate::api::number_at;

/// A reply token that starts with this holds the id of an event, and not of a message.
pub(crate) const EVENT_TOKEN_PREFIX: &str = "event ";
const CARD: u64 = 3;
const CHAT_RECORD: u64 = 102;
const QUOTE: u64 = 103;

#[derive(Clone, Copy)]
pub(crate) struct Bot<'a> {
    pub(crate) account: &'a str,
    pub(crate) name: &'a str,
}

pub(crate) fn event(frame: &Value, bot: Bot<'_>) -> Option<Event> {
    let data = frame.get("d")?;
    let chat = match first_text(data, &["/group_openid"]) {
        Some(group) => Chat::group(group),
        None => Chat::private(first_text(data, &["/author/user_openid", "/user_openid"])?),
    };
    let mut place = Address::new(chat, bot.account);
    let incoming = match text_at(frame, "/t") {
        kind @ ("C2C_MESSAGE_CREATE" | "GROUP_AT_MESSAGE_CREATE" | "GROUP_MESSAGE_CREATE") => {
            place.reply_token = Some(first_text(data, &["/id"])?.to_owned());
            posted(place, data, bot, kind == "GROUP_AT_MESSAGE_CREATE")?
        }
        "INTERACTION_CREATE" => {
            place.reply_token =
                first_text(frame, &["/id"]).map(|id| format!("{EVENT_TOKEN_PREFIX}{id}"));
            let sender = first_text(data, &["/group_member_openid", "/user_openid"])?.to_owned();
            let button = text_at(data, "/data/resolved/button_data");
            Incoming::of_press(place, first_text(data, &["/id"])?, sender, button)?
        }
        _ => return None,
    };
    Some(Event::Message(incoming))
}

/// Gives none for a message of the bot's own. In `GROUP_AT_MESSAGE_CREATE`, QQ has removed the @ of the bot.
fn posted(place: Address, data: &Value, bot: Bot<'_>, is_for_bot: bool) -> Option<Incoming> {
    let (sender, name) = author(data, bot);
    if sender.is_empty() || sender == bot.account {
        return None;
    }
    let mentions = list_at(data, "/mentions");
    let mut parts = match number_at(data, "/message_type") {
        Some(CARD) => vec![card(data)],
        Some(CHAT_RECORD) => {
            let texts = elements(data).into_iter().map(|element| text_at(element, "/content"));
            let text =
                Vec::from_iter([text_at(data, "/content")].into_iter().chain(texts)).join("\n");
            vec![Part::Foreign { source: "Forwarded messages".into(), text: text.trim().into() }]
        }
        _ => content(data, mentions, bot),
    };
    let call = Part::Mention(bot.account.to_owned());
    if (is_for_bot || mentions.iter().any(is_the_bot)) && !parts.contains(&call) {
        parts.insert(0, call);
    }
    let (quoted_id, quoted) = quote(data, bot).unzip();
    parts.splice(..0, quoted_id.map(Part::Quote));
    let id = scene_value(data, "msg_idx=").or_else(|| first_text(data, &["/msg_idx", "/id"]));
    let time = DateTime::parse_from_rfc3339(text_at(data, "/timestamp")).ok();
    let message = Message {
        id: id.map(Into::into),
        time: time.map(|time| time.timestamp()),
        sender,
        name,
        parts,
    };
    let is_from_moderator =
        Some(["owner", "admin"].contains(&text_at(data, "/author/member_role")));
    Some(Incoming { place, message, quoted: quoted.flatten(), is_from_moderator })
}

/// The id and the name of the author. QQ does not tell the bot its own id in a group, so the bot is
/// known by its name. No person can have the flag `bot`.
fn author(data: &Value, bot: Bot<'_>) -> (String, String) {
    let name =
        first_text(data, &["/author/member_nickname", "/author/username"]).unwrap_or_default();
    let is_own = data.pointer("/author/bot") == Some(&Value::Bool(true))
        && text_at(data, "/author/username") == bot.name;
    let id = first_text(data, &["/author/member_openid", "/author/user_openid", "/author/id"]);
    (if is_own { bot.account } else { id.unwrap_or_default() }.to_owned(), name.to_owned())
}

/// An @ of everyone has `is_you` too, and must not wake the bot.
fn is_the_bot(mention: &Value) -> bool {
    mention.get("is_you") == Some(&Value::Bool(true)) && !is_everyone(mention)
}

fn is_everyone(mention: &Value) -> bool {
    text_at(mention, "/scope") == "all"
}

fn scene_value<'a>(data: &'a Value, key: &str) -> Option<&'a str> {
    list_at(data, "/message_scene/ext").iter().find_map(|entry| entry.as_str()?.strip_prefix(key))
}

/// All of `msg_elements`, which may hold further ones.
fn elements(data: &Value) -> Vec<&Value> {
    let with_inner = |element| [vec![element], elements(element)].concat();
    list_at(data, "/msg_elements").iter().flat_map(with_inner).collect()
}

/// The id of the quoted message, and that message if QQ has delivered it. It may have no author.
fn quote(data: &Value, bot: Bot<'_>) -> Option<(String, Option<Message>)> {
    let is_quote = number_at(data, "/message_type") == Some(QUOTE);
    let of_element = first_text(data, &["/msg_elements/0/msg_idx"]).filter(|_| is_quote);
    let id = scene_value(data, "ref_msg_idx=").or(of_element)?;
    let mut quoted = elements(data);
    if let Some(named) = quoted.iter().find(|element| text_at(element, "/msg_idx") == id) {
        quoted = vec![named];
    }
    // Several elements may be by several people.
    let (sender, name) =
        if let [only] = quoted[..] { author(only, bot) } else { Default::default() };
    let lines = Vec::from_iter(quoted.iter().map(|element| content(element, &[], bot)));
    let parts = lines.join(&Part::Text("\n".to_owned()));
    let message = Message { id: Some(id.to_owned()), time: None, sender, name, parts };
    Some((id.to_owned(), Some(message).filter(|message| !message.parts.is_empty())))
}

fn content(data: &Value, mentions: &[Value], bot: Bot<'_>) -> Vec<Part> {
    let (mut parts, mut pieces) = (Vec::new(), text_at(data, "/content").split('<'));
    push_text(&mut parts, pieces.next().unwrap_or_default());
    for piece in pieces {
        match piece.split_once('>') {
            // This only marks the place of an attachment.
            Some((tag, rest)) if tag.starts_with("attachmentType=") => push_text(&mut parts, rest),
            Some(("@all", rest)) if mentions.iter().any(is_everyone) => {
                push_text(&mut parts, &format!("@all{rest}"))
            }
            Some((tag, rest)) if let Some(part) = read_tag(tag, mentions, bot) => {
                parts.push(part);
                push_text(&mut parts, rest);
            }
            _ => push_text(&mut parts, &format!("<{piece}")),
        }
    }
    parts.extend(list_at(data, "/attachments").iter().map(attachment));
    parts
}

/// Anyone can type a tag, so one is a mention only if QQ lists that person too.
fn read_tag(tag: &str, mentions: &[Value], bot: Bot<'_>) -> Option<Part> {
    if tag.starts_with("faceType=") {
        let details = BASE64_STANDARD.decode(tag.split_once("ext=\"")?.1.trim_end_matches('"'));
        let details = parse_json(&details.unwrap_or_default()).unwrap_or_default();
        let kind = "face".to_owned();
        return Some(match first_text(&details, &["/text"]) {
            Some(text) => Part::Labelled { kind, text: text.to_owned() },
            None => Part::Other { kind, file: None },
        });
    }
    let long_form = || tag.strip_prefix("qqbot-at-user id=\"")?.split('"').next();
    let id = tag.strip_prefix('@').or_else(long_form)?.trim_start_matches('!');
    let has_id =
        |mention: &&Value| ["/id", "/member_openid"].iter().any(|key| text_at(mention, key) == id);
    let mention = mentions.iter().find(has_id).filter(|_| !id.is_empty())?;
    let user = if is_the_bot(mention) {
        bot.account
    } else {
        first_text(mention, &["/member_openid", "/id"])?
    };
    Some(Part::Mention(user.to_owned()))
}

fn card(data: &Value) -> Part {
    let title =
        first_text(data, &["/ark_data/fields/title", "/ark_data/prompt"]).unwrap_or_default();
    let lines = ["/content", "/ark_data/fields/desc", "/ark_data/fields/jump_url"];
    let text = lines.map(|pointer| text_at(data, pointer)).join("\n");
    Part::Card { title: title.to_owned(), text: text.trim().to_owned() }
}

fn attachment(source: &Value) -> Part {
    let link = |pointer| {
        let url = first_text(source, &[pointer])?;
        // Some links come without their scheme.
        let has_scheme = url.starts_with("https://") || url.starts_with("http://");
        Some(if has_scheme {
            url.to_owned()
        } else {
            format!("https://{}", url.trim_start_matches('/'))
        })
    };
    let kind = text_at(source, "/content_type").split('/').next().unwrap_or_default();
    let name = first_text(source, &["/filename"]).unwrap_or(kind).to_owned();
    let mut file =
        FileRef { name, url: link("/url"), size: number_at(source, "/size"), ..FileRef::default() };
    match kind {
        "image" => Part::Image(file),
        "voice" => {
            file.transcript = first_text(source, &["/asr_refer_text"]).map(Into::into);
            // The original is in SILK, which no transcription server reads.
            if let Some(wav) = link("/voice_wav_url") {
                (file.name, file.url, file.size) = ("voice.wav".to_owned(), Some(wav), None);
            }
            Part::Voice { kind: kind.to_owned(), file }
        }
        "video" | "audio" => Part::Other { kind: kind.to_owned(), file: Some(file) },
        _ => Part::File(file),
    }
}
