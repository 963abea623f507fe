//! Reads a chat's history from QQ, which includes the bot's own messages.

use std::{collections::HashSet, time::Duration};

use serde_json::{Map, Value};
use vicky_chat::{Chat, Delivery, Message, Outgoing, Part, UnconfirmedSend};
use vicky_core::{Content, Segment};

use crate::{
    error::ActionError,
    event::read_message,
    qq::{Implementation, Qq, history_of, number},
    sending::upload_time_of,
};

const MAX_PAGES: usize = 15;
const PAGE: usize = 50;
/// QQ may still be posting a message for this long, besides the time for its uploads.
const POSTING_GRACE: Duration = Duration::from_secs(3);
/// While QQ does not answer, it is asked again for this long.
const MAX_WAIT_FOR_HISTORY: Duration = Duration::from_secs(15 * 60);
/// How far QQ's clock may be behind this machine's, in seconds.
const CLOCK_SKEW: i64 = 120;

/// NapCat reports an empty page as a failure.
fn is_empty_page(error: &ActionError) -> bool {
    matches!(error, ActionError::Failed { message, .. } if message.contains("不存在"))
}

/// A chat's messages from the newest back, oldest first.
pub(crate) async fn walk_back(
    qq: &Qq,
    chat: &Chat,
    has_enough: impl Fn(&[Message]) -> bool,
) -> Result<Vec<Message>, ActionError> {
    let (action, key) = history_of(chat);
    let mut params =
        Map::from_iter([(key.to_owned(), number(&chat.id)), ("count".to_owned(), PAGE.into())]);
    let (mut found, mut seen) = (Vec::<Message>::new(), HashSet::new());
    for _ in 0..MAX_PAGES {
        let mut page = match qq.call(action, params.clone().into()).await {
            Ok(mut data) => data
                .get_mut("messages")
                .and_then(Value::as_array_mut)
                .map(std::mem::take)
                .unwrap_or_default(),
            Err(error) if is_empty_page(&error) && !found.is_empty() => Vec::new(),
            Err(error) => return Err(error),
        };
        page.retain(|it| seen.insert(it.get("message_id").map(Value::to_string)));
        page.sort_by_key(|it| it.get("time").and_then(Value::as_i64));
        match page.first() {
            // Each implementation reads one of the two, and has its own idea of `message_seq`.
            Some(oldest) => params.extend(
                ["message_seq", "message_id"]
                    .into_iter()
                    .filter_map(|key| Some((key.to_owned(), oldest.get(key)?.clone()))),
            ),
            // Which way NapCat walks by default depends on the version of QQ under it.
            None if !found.is_empty()
                && qq.implementation().await == Implementation::NapCat
                && params.insert("reverse_order".to_owned(), true.into()).is_none() => {}
            None => break,
        }
        found.splice(..0, page.iter_mut().map(read_message));
        if has_enough(&found) {
            break;
        }
    }
    Ok(found)
}

/// Looks for a message among those that the bot has posted since the last one that is known.
pub(crate) async fn was_sent(qq: &Qq, chat: &Chat, send: &UnconfirmedSend<'_>) -> Delivery {
    if !chat.is_group() && qq.implementation().await == Implementation::GoCqhttp {
        return Delivery::Unknown;
    }
    let age = i64::try_from(send.age.as_secs()).unwrap_or(i64::MAX);
    let earliest = chrono::Utc::now().timestamp().saturating_sub(age).saturating_sub(CLOCK_SKEW);
    let is_earlier = |message: &Message| {
        message.time.is_some_and(|time| time < earliest)
            || message.id.as_ref().is_some_and(|id| send.earlier_ids.contains(id))
    };
    let history = match walk_back(qq, chat, |found| found.iter().any(is_earlier)).await {
        Ok(history) => history,
        Err(ActionError::Offline | ActionError::Interrupted) => return Delivery::AskLater,
        Err(ActionError::Timeout(_)) if send.age < MAX_WAIT_FOR_HISTORY => {
            return Delivery::AskLater;
        }
        Err(_) if qq.is_logged_out().await => return Delivery::AskLater,
        Err(error) if is_empty_page(&error) => Vec::new(),
        Err(_) => return Delivery::Unknown,
    };
    let mut later = history.iter().rev().take_while(|message| !is_earlier(message));
    if let Some(found) = later.find(|it| it.sender == qq.account && is_same(it, send.message)) {
        Delivery::Arrived(found.id.clone())
    } else if send.age < POSTING_GRACE + upload_time_of(send.message) || qq.is_logged_out().await {
        Delivery::AskLater
    } else if history.len() >= MAX_PAGES * PAGE / 3 && !history.iter().any(is_earlier) {
        // So much was said since then that the pages which were read may not reach back to it.
        Delivery::Unknown
    } else {
        Delivery::Missing
    }
}

/// QQ changes white space, and puts its own around a mention.
fn squeezed<'a>(texts: impl Iterator<Item = &'a String>) -> String {
    texts.flat_map(|text| text.chars()).filter(|character| !character.is_whitespace()).collect()
}

fn text_of(content: &Content) -> String {
    squeezed(content.segments().iter().filter_map(|segment| match segment {
        Segment::Text(text) => Some(text),
        _ => None,
    }))
}

/// Whether a message of the bot's in the history is what `sent` would have become.
fn is_same(posted: &Message, sent: &Outgoing) -> bool {
    let text = squeezed(posted.parts.iter().filter_map(|part| match part {
        Part::Text(text) => Some(text),
        Part::File(file) => Some(&file.name),
        _ => None,
    }));
    if let Some(first) = sent.pieces.first() {
        let is_merged = |part: &Part| matches!(part, Part::Forward(_) | Part::Card { .. });
        return posted.parts.iter().any(is_merged) || text.contains(&text_of(first));
    }
    match sent.content.segments() {
        [Segment::File { name, .. }] => text.contains(&squeezed([name].into_iter())),
        _ if sent.details.get(crate::sending::SEGMENTS).is_some() => text.is_empty(),
        _ => text == text_of(&sent.content),
    }
}
