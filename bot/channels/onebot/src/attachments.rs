//! Fetches what a message quotes, forwards or shows, and what was posted just before it.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use chrono::TimeDelta;
use futures_util::future::join_all;
use serde_json::{Value, json};
use vicky_core::{Attachments, Excerpt, Image, Relation};

use crate::{
    chat_log::{Logged, Source},
    event::{Posted, text},
    hub::Hub,
    media::MediaError,
    qq::{Qq, number},
    segment::{self, Part},
};

/// For each look-up and download, and they run together. The chat's queue waits meanwhile.
const PATIENCE: Duration = Duration::from_secs(10);
const JUST_BEFORE: TimeDelta = TimeDelta::minutes(2);
const MESSAGES_BEFORE: usize = 20;
/// After this a picture's link may have expired, and the implementation is asked for a new one.
const FRESH: TimeDelta = TimeDelta::minutes(10);
const MAX_IMAGES: usize = 4;
const MAX_OTHERS: usize = 4;
const MAX_FORWARDED: usize = 50;
const MAX_FILE_BYTES: usize = 1 << 20;
const MAX_CHARS: usize = 8000;

struct Fetcher<'a> {
    hub: &'a Hub,
    message: &'a Logged,
    has_vision: bool,
}

fn shortened(text: &str, limit: usize) -> String {
    let mut characters = text.chars();
    let start: String = characters.by_ref().take(limit).collect();
    start + if characters.next().is_some() { "… [cut]" } else { "" }
}

pub(crate) async fn fetch(hub: Arc<Hub>, message: Arc<Logged>, has_vision: bool) -> Attachments {
    let (fetcher, mut found) =
        (Fetcher { hub: &hub, message: &message, has_vision }, Attachments::default());
    let mut parts = message.parts.clone();
    message.is_shown.store(true, Ordering::Relaxed);
    if let Some(id) = parts.iter().find_map(Part::quoted) {
        let quoted = tokio::time::timeout(PATIENCE, fetcher.quoted(&id)).await.ok().flatten();
        let unknown = || {
            (Excerpt::new(Relation::Quoted, "", "[the message could not be fetched]"), Vec::new())
        };
        let (mut excerpt, its_parts) = quoted.unwrap_or_else(unknown);
        (excerpt.id, excerpt.text) = (Some(id), shortened(&excerpt.text, MAX_CHARS));
        found.excerpts.push(excerpt);
        parts.extend(its_parts);
    } else {
        parts.extend(
            fetcher
                .just_before()
                .iter()
                .flat_map(|it| it.parts.iter().filter(|it| !it.is_sticker()).cloned()),
        );
    }
    let images = parts.iter().filter(|part| part.is_image()).enumerate();
    let images = join_all(images.map(|(index, part)| fetcher.image(part, index < MAX_IMAGES)));
    let others =
        parts.iter().filter(|part| ["forward", "file", "json"].contains(&part.kind.as_str()));
    let others = join_all(others.take(MAX_OTHERS).map(|part| fetcher.excerpts(part)));
    let (images, excerpts) = tokio::join!(images, others);
    found.images = images;
    found.excerpts.extend(excerpts.into_iter().flatten());
    found
}

impl Fetcher<'_> {
    fn qq(&self) -> Option<Qq> {
        self.hub.qq(Some(&self.message.account)).ok()
    }

    /// The speaker's own latest messages, and anyone's very last. On a phone, a picture and an @
    /// are two messages.
    fn just_before(&self) -> Vec<Arc<Logged>> {
        let asked = &self.message.inbound;
        let mut before = self.hub.log.latest(&asked.conversation, MESSAGES_BEFORE);
        before.retain(|it| {
            let age = asked.sent_at - it.inbound.sent_at;
            it.source == Source::Heard
                && age > TimeDelta::zero()
                && age <= JUST_BEFORE
                && !it.is_withheld()
        });
        let last = before.last().cloned();
        before.retain(|it| {
            let is_last = last.as_ref().is_some_and(|last| Arc::ptr_eq(last, it));
            (is_last || it.inbound.speaker.id == asked.speaker.id)
                && !it.is_shown.swap(true, Ordering::Relaxed)
        });
        before
    }

    async fn quoted(&self, id: &str) -> Option<(Excerpt, Vec<Part>)> {
        let (chat, now) = (&self.message.inbound.conversation, self.message.inbound.sent_at);
        let logged = self.hub.log.find(chat, |it| it.has_id(id) && it.source != Source::Unheard);
        if logged.as_ref().is_some_and(|it| it.is_withheld()) {
            return Some((
                Excerpt::new(Relation::Quoted, "", "[a script has withheld this message]"),
                Vec::new(),
            ));
        }
        let from_log = logged.as_ref().map(|it| {
            it.is_shown.store(true, Ordering::Relaxed);
            let mut excerpt =
                Excerpt::new(Relation::Quoted, &it.inbound.speaker.name, &it.inbound.text);
            (excerpt.user, excerpt.sent_at) =
                (Some(it.inbound.speaker.id.clone()), Some(it.inbound.sent_at));
            (excerpt, it.parts.clone())
        });
        if logged.is_some_and(|it| {
            !it.parts.iter().any(Part::is_image) || now - it.inbound.sent_at < FRESH
        }) {
            return from_log;
        }
        // Where the implementation does not say which chat a message is from, only the log can.
        let found = self.qq()?.message(id, chat).await.ok();
        let Some((posted, _)) = found.filter(|(_, is_here)| is_here.unwrap_or(from_log.is_some()))
        else {
            return from_log;
        };
        let mut excerpt =
            Excerpt::new(Relation::Quoted, &posted.name, segment::words(&posted.parts));
        excerpt.user = Some(posted.user.as_str().into()).filter(|_| !posted.user.is_empty());
        excerpt.sent_at = posted.sent_at(&self.hub.config().timezone);
        Some((excerpt, posted.parts))
    }

    async fn download(&self, url: &str, max_bytes: usize) -> Result<Vec<u8>, MediaError> {
        self.hub
            .media
            .download(url, &self.hub.config().hosts_of_received_media(), max_bytes, PATIENCE)
            .await
    }

    async fn image(&self, part: &Part, has_room: bool) -> Image {
        let reference = part.image_name();
        if !has_room || !self.has_vision {
            return Image::unseen(reference);
        }
        let prepare = async {
            let bytes = self.hub.picture(&self.message.account, part, PATIENCE).await?;
            self.hub.media.for_model(reference.clone(), bytes).await
        };
        let prepared =
            tokio::time::timeout(PATIENCE * 3, prepare).await.unwrap_or(Err(MediaError::Crashed));
        prepared.unwrap_or_else(|error| {
            tracing::warn!(
                "a picture in {} is not shown to the model: {error}",
                self.message.inbound.conversation
            );
            Image::unseen(reference)
        })
    }

    async fn excerpts(&self, part: &Part) -> Vec<Excerpt> {
        let attached = |title: &str, text: &str| {
            vec![Excerpt::new(Relation::Attached, title, shortened(text, MAX_CHARS))]
        };
        match part.kind.as_str() {
            "forward" => {
                let messages =
                    tokio::time::timeout(PATIENCE, self.forwarded(part)).await.ok().flatten();
                messages.unwrap_or_else(|| {
                    attached("forwarded messages", "[they could not be fetched]")
                })
            }
            "file" => {
                let content =
                    tokio::time::timeout(PATIENCE, self.file_text(part)).await.ok().flatten();
                let unread = || {
                    format!(
                        "[a file of {} bytes, which could not be read as text]",
                        part.field(&["file_size", "size"])
                    )
                };
                attached(&part.file_name(), &content.unwrap_or_else(unread))
            }
            _ => {
                let card: Value = serde_json::from_str(&part.field(&["data"])).unwrap_or_default();
                let details = card
                    .get("meta")
                    .and_then(Value::as_object)
                    .into_iter()
                    .flat_map(|it| it.values());
                let lines = details.flat_map(|it| {
                    ["title", "desc", "jumpUrl", "qqdocurl"].map(|key| text(it, key))
                });
                attached(
                    text(&card, "prompt"),
                    &lines.filter(|it| !it.is_empty()).collect::<Vec<_>>().join("\n"),
                )
            }
        }
    }

    async fn forwarded(&self, part: &Part) -> Option<Vec<Excerpt>> {
        let id = part.field(&["id"]);
        let mut data =
            self.qq()?.call("get_forward_msg", json!({ "id": id, "message_id": id })).await.ok()?;
        let key = if data.get("messages").is_some() { "messages" } else { "message" };
        let items = data.get_mut(key)?.as_array_mut()?;
        let left_out = items.len().saturating_sub(MAX_FORWARDED);
        let share = (MAX_CHARS / items.len().clamp(1, MAX_FORWARDED)).max(400);
        let excerpts = items.iter_mut().take(MAX_FORWARDED).map(|item| {
            let posted = Posted::read(item);
            Excerpt::new(
                Relation::Forwarded,
                posted.name,
                shortened(&segment::words(&posted.parts), share),
            )
        });
        let more = (left_out > 0)
            .then(|| Excerpt::new(Relation::Forwarded, "", format!("[{left_out} more messages]")));
        Some(excerpts.chain(more).collect())
    }

    async fn file_text(&self, part: &Part) -> Option<String> {
        if part.field(&["file_size", "size"]).parse().is_ok_and(|size: usize| size > MAX_FILE_BYTES)
        {
            return None;
        }
        let (chat, file_id) = (&self.message.inbound.conversation, part.field(&["file_id", "id"]));
        let (action, params) = match chat.group_id() {
            Some(group) => {
                let busid = part.field(&["busid"]).parse().unwrap_or(102);
                (
                    "get_group_file_url",
                    json!({ "group_id": number(group), "file_id": file_id, "busid": busid }),
                )
            }
            None => (
                "get_private_file_url",
                json!({ "user_id": number(chat.key()), "file_id": file_id }),
            ),
        };
        let url = match part.url() {
            Some(url) => url.to_owned(),
            None => text(&self.qq()?.call(action, params).await.ok()?, "url").to_owned(),
        };
        let content = String::from_utf8(self.download(&url, MAX_FILE_BYTES).await.ok()?).ok()?;
        (!content.contains('\0')).then(|| content.trim_start_matches('\u{feff}').to_owned())
    }
}
