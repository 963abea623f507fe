//! Speaking, here and elsewhere.

use std::{
    hash::{BuildHasher, RandomState},
    num::NonZeroUsize,
    sync::Arc,
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use lru::LruCache;
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::oneshot;
use vicky_core::{
    Content, ConversationId, Segment, ToolContext, ToolError, ToolResult, tool_group,
};

use super::{ChatType, Outcome, chat_named, in_group, message_id};
use vicky_core::net::FetchError;

use crate::{
    chat_log::Source,
    hub::Hub,
    markdown::to_chat_text,
    media::MAX_IMAGE_BYTES,
    media::MediaError,
    outbox::Letter,
    qq::{Implementation, number},
    sink::MAX_SENDS_PER_TURN,
};

/// In base64 it stays under the 50 MB that NapCat takes in a frame.
const MAX_VIDEO_BYTES: usize = 30 << 20;
const DOWNLOAD_PATIENCE: Duration = Duration::from_secs(30);
const MAX_TURNS: NonZeroUsize = NonZeroUsize::MIN.saturating_add(255);

pub(super) struct Sending {
    hub: Arc<Hub>,
    /// Hashes of what each recent turn has posted past its own sink.
    posted: Mutex<LruCache<u64, Vec<u64>>>,
    hasher: RandomState,
}

#[tool_group(name = "qq", alone, timeout_ms = 240_000)]
impl Sending {
    /// Answer a message by quoting it. Without `targetId`, in this chat.
    #[tool]
    async fn reply_message(
        &self,
        context: &ToolContext,
        /// Its `ref`.
        #[param(name = "messageRef")]
        reference: String,
        #[param(name = "targetId")] target: Option<u64>,
        text: String,
        #[param(name = "chatType")] kind: Option<ChatType>,
        #[param(name = "endTurn", default = true)] end_turn: bool,
    ) -> Outcome {
        let (chat, id) = (chat_named(context, kind, target), message_id(&reference)?);
        // A quote shows its text, so it must be from the chat that it is sent to.
        if self.hub.log.find(&chat, |it| it.has_id(id)).is_none() {
            let found = self.hub.qq_for(context, &chat)?.message(id, &chat).await;
            match found {
                Ok((_, Some(true))) => {}
                Ok((_, None)) if context.speaker().is_admin() && !context.has_foreign_text() => {}
                _ => {
                    return Err(ToolError::new(format!("{chat} has no message with the ref {id}")));
                }
            }
        }
        let content = vec![Segment::Quote(id.to_owned()), Segment::Text(words(&text)?)];
        self.say(context, &chat, kind, content.into(), end_turn).await
    }

    /// Mention someone with an @. Without `groupId`, in this group.
    #[tool]
    async fn at_member(
        &self,
        context: &ToolContext,
        #[param(name = "groupId")] group: Option<u64>,
        #[param(name = "targetId")] member: u64,
        text: Option<String>,
        #[param(name = "endTurn", default = false)] end_turn: bool,
    ) -> Outcome {
        let (_, group) = in_group(&self.hub, context, group)?;
        // Some implementations read 0 as everyone.
        let member = Some(member)
            .filter(|it| *it > 0)
            .ok_or_else(|| ToolError::new("`targetId` is no QQ number"))?;
        let text =
            text.and_then(|text| words(&text).ok()).map(|text| Segment::Text(format!(" {text}")));
        let content =
            Vec::from_iter([Segment::Mention(member.to_string())].into_iter().chain(text));
        self.say(context, &ConversationId::group(group), None, content.into(), end_turn).await
    }

    /// Send text to a group, to a friend, or with `temp` to a member of this group in private.
    #[tool(role = "admin", risky)]
    async fn send_message(
        &self,
        context: &ToolContext,
        #[param(name = "chatType")] kind: ChatType,
        #[param(name = "targetId")] target: Option<u64>,
        content: String,
    ) -> Outcome {
        self.say(
            context,
            &chat_named(context, Some(kind), target),
            Some(kind),
            words(&content)?.into(),
            false,
        )
        .await
    }

    /// Send a picture from the web. Without `targetId`, to this chat.
    #[tool(role = "admin", risky)]
    async fn send_image(
        &self,
        context: &ToolContext,
        #[param(name = "chatType")] kind: Option<ChatType>,
        #[param(name = "targetId")] target: Option<u64>,
        #[param(name = "imageUrl")] url: String,
    ) -> Outcome {
        let content = vec![Segment::ImageData(self.picture(&url).await?)];
        self.post(
            context,
            &chat_named(context, kind, target),
            kind,
            Letter::new(content.into()),
            &url,
        )
        .await
    }

    /// Send a video from the web, of up to 30 MB. Without `targetId`, to this chat.
    #[tool(role = "admin", risky)]
    async fn send_video(
        &self,
        context: &ToolContext,
        #[param(name = "chatType")] kind: Option<ChatType>,
        #[param(name = "targetId")] target: Option<u64>,
        #[param(name = "videoUrl")] url: String,
        #[param(name = "thumbnailUrl")] thumbnail: Option<String>,
    ) -> Outcome {
        let video = encoded(self.download(&url, MAX_VIDEO_BYTES).await?).await?;
        let mut fields =
            serde_json::Map::from_iter([("file".to_owned(), format!("base64://{video}").into())]);
        if let Some(thumbnail) = thumbnail.filter(|it| !it.trim().is_empty()) {
            fields.insert(
                "thumb".to_owned(),
                format!("base64://{}", self.picture(&thumbnail).await?).into(),
            );
        }
        let mut letter = Letter::new("[video]".into());
        letter.verbatim = Some(json!([{ "type": "video", "data": fields }]));
        self.post(context, &chat_named(context, kind, target), kind, letter, &url).await
    }

    /// Take a message back: your own, or in a group that you administer, anyone's.
    #[tool(role = "admin", risky)]
    async fn recall_message(
        &self,
        context: &ToolContext,
        #[param(name = "messageRef")] reference: String,
    ) -> Outcome {
        let id = message_id(&reference)?;
        // Each account has its own ids.
        let account =
            self.hub.log.all().iter().rfind(|it| it.has_id(id)).map(|it| it.account.clone());
        let qq = match account {
            Some(account) => self.hub.qq(Some(&account))?,
            None => self.hub.qq_for(context, context.conversation())?,
        };
        qq.call("delete_msg", json!({ "message_id": number(id) })).await?;
        Ok(ToolResult::new("recalled"))
    }
}

fn words(text: &str) -> Result<String, ToolError> {
    match text.trim() {
        "" => Err(ToolError::new("there is no text to send")),
        text => Ok(to_chat_text(text)),
    }
}

async fn encoded(bytes: Vec<u8>) -> Result<String, ToolError> {
    tokio::task::spawn_blocking(|| BASE64_STANDARD.encode(bytes)).await.map_err(ToolError::new)
}

impl Sending {
    pub(super) fn new(hub: Arc<Hub>) -> Self {
        Self { hub, posted: Mutex::new(LruCache::sparse(MAX_TURNS)), hasher: RandomState::new() }
    }

    /// The implementation would fetch any address and read any path, so it gets only bytes.
    async fn download(&self, url: &str, max_bytes: usize) -> Result<Vec<u8>, ToolError> {
        let hosts = self.hub.config().hosts_of_sent_media();
        self.hub.media.download(url, &hosts, max_bytes, DOWNLOAD_PATIENCE).await.map_err(|error| {
            match error {
                MediaError::Fetch(FetchError::Private(_)) => {
                    ToolError::new(format!("{error}, in oneBot.mediaHosts"))
                }
                _ => ToolError::new(error),
            }
        })
    }

    async fn picture(&self, url: &str) -> Result<String, ToolError> {
        let bytes = self.download(url, MAX_IMAGE_BYTES).await?;
        image::guess_format(&bytes)
            .map_err(|_| ToolError::new("what is at that address is no picture"))?;
        encoded(bytes).await
    }

    /// In the turn's own chat it is a reply like any other, which hooks see.
    async fn say(
        &self,
        context: &ToolContext,
        chat: &ConversationId,
        kind: Option<ChatType>,
        content: Content,
        end_turn: bool,
    ) -> Outcome {
        let mut result = if chat == context.conversation() {
            context.reply(content);
            ToolResult::new("sent")
        } else {
            let text = content.to_string();
            self.post(context, chat, kind, Letter::new(content), &text).await?
        };
        result.end_turn = end_turn;
        Ok(result)
    }

    /// `essence` tells it from the turn's other messages.
    async fn post(
        &self,
        context: &ToolContext,
        chat: &ConversationId,
        kind: Option<ChatType>,
        mut letter: Letter,
        essence: &str,
    ) -> Outcome {
        let qq = self.hub.qq_for(context, chat)?;
        let is_open = self.hub.log.find(chat, |it| it.source != Source::Own).is_some();
        let can_open = async || {
            matches!(qq.implementation().await, Implementation::NapCat | Implementation::GoCqhttp)
        };
        if let Some(group) = context.conversation().group_id()
            && kind == Some(ChatType::Temp)
            && chat.group_id().is_none()
            && !is_open
            && can_open().await
        {
            // For someone whom it cannot find, NapCat would post the message in the group.
            let member = qq.member(group, chat.key()).await.ok().filter(|it| it.is_object());
            member.ok_or_else(|| ToolError::new("that person is not in this group"))?;
            letter.via_group = Some(group.to_owned());
        }
        if !self.is_new(context, chat, essence)? {
            return Ok(ToolResult::new("this turn has sent that already"));
        }
        let (receipt, outcome) = oneshot::channel();
        self.hub
            .post(chat, letter.from(&qq.account).then(|it| drop(receipt.send(it))))
            .map_err(ToolError::new)?;
        outcome.await.map_err(ToolError::new)??;
        Ok(ToolResult::new("sent"))
    }

    fn is_new(
        &self,
        context: &ToolContext,
        chat: &ConversationId,
        essence: &str,
    ) -> Result<bool, ToolError> {
        let turn = self.hasher.hash_one((context.conversation(), context.inbound().sent_at));
        let (mut posted, message) = (self.posted.lock(), self.hasher.hash_one((chat, essence)));
        let messages = posted.get_or_insert_mut(turn, Vec::new);
        if messages.contains(&message) {
            return Ok(false);
        }
        if messages.len() >= MAX_SENDS_PER_TURN && self.hub.config().limits_enabled {
            return Err(ToolError::new(format!("a turn may send {MAX_SENDS_PER_TURN} messages")));
        }
        messages.push(message);
        Ok(true)
    }
}
