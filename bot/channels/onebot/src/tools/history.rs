//! Reading earlier messages.

use std::{
    collections::HashSet,
    sync::{Arc, atomic::Ordering},
};

use chrono::{DateTime, FixedOffset};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use vicky_core::{ConversationId, ToolContext, ToolError, tool_group};

use super::{ChatType, Outcome, chat_named, listing, pick};
use crate::{
    ActionError,
    chat_log::Source,
    event::Posted,
    hub::Hub,
    qq::{Implementation, Qq, history_of, number},
    segment::{self, Part},
};

const MAX_RECENT: usize = 50;
const MAX_ROAMING: usize = 200;
const MAX_PAGES: usize = 15;
const PAGE: usize = 50;
const MAX_CHARS: usize = 500;

pub(super) struct History(pub(super) Arc<Hub>);

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Which {
    All,
    Unread,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Form {
    Text,
    Media,
    Raw,
}

fn line(
    id: Option<&str>,
    time: Option<DateTime<FixedOffset>>,
    (user, name): (&str, &str),
    text: &str,
    parts: &[Part],
) -> Value {
    let time = time.map(|time| time.format("%Y-%m-%d %H:%M").to_string());
    let text: String = text.chars().take(MAX_CHARS).collect();
    // Other fields name paths on the implementation's machine.
    let part = |part: &Part| {
        pick(
            &json!({ "type": part.kind, "url": part.url(), "id": part.field(&["id", "file_id"]) }),
            &["type", "url", "id"],
        )
    };
    let parts = Some(parts.iter().map(part).collect::<Vec<_>>()).filter(|it| !it.is_empty());
    let all = json!({ "ref": id, "time": time, "user": user, "name": name, "text": text, "segments": parts });
    pick(&all, &["ref", "time", "user", "name", "text", "segments"])
}

#[tool_group(name = "qq")]
impl History {
    /// Read this chat's latest messages, with commands and your own.
    #[tool]
    async fn get_messages(
        &self,
        context: &ToolContext,
        /// `unread` skips what this tool has given before.
        mode: Option<Which>,
        /// `media` and `raw` add links.
        #[param(name = "type")]
        form: Option<Form>,
    ) -> Outcome {
        let form = form.unwrap_or(Form::Text);
        let forgotten =
            context.agent().forgotten(context.conversation()).await.map_err(ToolError::new)?;
        let mut messages = self.0.log.latest(context.conversation(), usize::MAX);
        messages.retain(|it| {
            let user = Some(&it.inbound.speaker.id).filter(|_| it.source != Source::Own);
            it.source != Source::Unheard
                && !forgotten.covers(user, &it.inbound.text, it.inbound.sent_at)
                && !it.is_withheld()
                && (form != Form::Media || it.parts.iter().any(|part| part.quoted().is_none()))
                && !(mode == Some(Which::Unread) && it.is_read.load(Ordering::Relaxed))
        });
        messages.iter().for_each(|it| it.is_read.store(true, Ordering::Relaxed));
        Ok(listing(messages.iter().skip(messages.len().saturating_sub(MAX_RECENT)).map(|it| {
            let (inbound, parts) =
                (&it.inbound, if form == Form::Text { &[][..] } else { &it.parts });
            let speaker = (inbound.speaker.id.as_str(), inbound.speaker.name.as_str());
            line(inbound.id.as_deref(), Some(inbound.sent_at), speaker, &inbound.text, parts)
        })))
    }

    /// Read older messages from QQ. Without `targetId`, this chat's.
    #[tool]
    async fn roaming_messages(
        &self,
        context: &ToolContext,
        #[param(name = "chatType")] kind: Option<ChatType>,
        #[param(name = "targetId")] target: Option<u64>,
        /// In Unix seconds.
        #[param(name = "timeStart")]
        start: Option<i64>,
        #[param(name = "timeEnd")] end: Option<i64>,
        /// At most 200.
        #[param(default = 50)]
        limit: usize,
    ) -> Outcome {
        let chat = chat_named(context, kind, target);
        let qq = self.0.qq_for(context, &chat)?;
        if chat.group_id().is_none() && qq.implementation().await == Implementation::GoCqhttp {
            return Err(ToolError::new("go-cqhttp keeps no history of private chats"));
        }
        let span = start.unwrap_or(0)..=end.filter(|end| *end > 0).unwrap_or(i64::MAX);
        let (limit, zone) = (limit.clamp(1, MAX_ROAMING), self.0.config().timezone.clone());
        let is_wanted = |it: &Posted| span.contains(&it.time.unwrap_or(0));
        let has_enough = |found: &[Posted]| {
            found.iter().filter(|it| is_wanted(it)).count() >= limit
                || found.first().is_some_and(|oldest| oldest.time.unwrap_or(0) < *span.start())
        };
        let mut found = walk_back(&qq, &chat, has_enough).await?;
        let forgotten = context.agent().forgotten(&chat).await.map_err(ToolError::new)?;
        let is_forgotten = |it: &Posted| {
            let user = (it.user != qq.account).then(|| it.user.as_str().into());
            // The agent has had the words without the @ that woke it.
            let words = segment::words(&it.parts);
            let said = words
                .strip_prefix('@')
                .and_then(|it| it.split_once(' '))
                .map_or(words.as_str(), |(_, rest)| rest);
            it.sent_at(&zone).is_some_and(|time| {
                [words.as_str(), said]
                    .iter()
                    .any(|text| forgotten.covers(user.as_ref(), text, time))
            })
        };
        found.retain(|it| is_wanted(it) && !is_forgotten(it));
        Ok(listing(found.iter().skip(found.len().saturating_sub(limit)).map(|it| {
            line(
                it.id.as_deref(),
                it.sent_at(&zone),
                (&it.user, &it.name),
                &segment::words(&it.parts),
                &[],
            )
        })))
    }
}

/// A chat's messages from the newest back, oldest first.
async fn walk_back(
    qq: &Qq,
    chat: &ConversationId,
    has_enough: impl Fn(&[Posted]) -> bool,
) -> Result<Vec<Posted>, ActionError> {
    let (action, key) = history_of(chat);
    let mut params =
        Map::from_iter([(key.to_owned(), number(chat.key())), ("count".to_owned(), PAGE.into())]);
    let (mut found, mut seen) = (Vec::<Posted>::new(), HashSet::new());
    for _ in 0..MAX_PAGES {
        let mut page = match qq.call(action, params.clone().into()).await {
            Ok(mut data) => data
                .get_mut("messages")
                .and_then(Value::as_array_mut)
                .map(std::mem::take)
                .unwrap_or_default(),
            // NapCat reports an empty page as a failure.
            Err(error) if error.is_certain() && !found.is_empty() => Vec::new(),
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
        found.splice(..0, page.iter_mut().map(Posted::read));
        if has_enough(&found) {
            break;
        }
    }
    Ok(found)
}
