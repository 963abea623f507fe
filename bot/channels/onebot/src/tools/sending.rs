//! Speaking, here and elsewhere.

use std::{sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Map, Value, json};
use vicky_chat::{MAX_IMAGE_BYTES, Post, is_picture, link::MediaError, to_chat_text};
use vicky_core::{
    Content, ConversationId, Segment, Texts, ToolContext, ToolError, ToolResult, net::FetchError,
    tool_group,
};

use super::{
    ChatType, Outcome,
    backend::{Backend, on_qq},
    guard, in_group, message_id,
};
use crate::{
    qq::{Implementation, number},
    sending::{SEGMENTS, VIA_GROUP},
};

/// In base64 it stays under the 50 MB that NapCat takes in a frame.
const MAX_VIDEO_BYTES: usize = 30 << 20;
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Sending(pub(super) Arc<Backend>);

#[tool_group(name = "qq", alone, timeout_ms = 240_000, assess = guard::assess, egress = "none")]
impl Sending {
    /// Answer a message by quoting it. Without `targetId`, in this chat.
    #[tool(fold = "qq", title(Texts::title_reply_in_another_chat))]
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
        let (chat, id) = (guard::chat_named(context, kind, target)?, message_id(&reference)?);
        // A quote shows its text, so it must be from the chat that it is sent to.
        if !self.0.chats.has_message(&chat, id).await {
            let found = self.0.qq_for(context, &chat)?.message(id, &on_qq(&chat)).await;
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
    #[tool(fold = "qq", title(Texts::title_mention_someone_in_another_group))]
    async fn at_member(
        &self,
        context: &ToolContext,
        #[param(name = "groupId")] group: Option<u64>,
        #[param(name = "targetId")] member: u64,
        text: Option<String>,
        #[param(name = "endTurn", default = false)] end_turn: bool,
    ) -> Outcome {
        let (_, group) = in_group(&self.0, context, group)?;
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
    #[tool(fold = "qq_admin", role = "admin", risky, title(Texts::title_send_message))]
    async fn send_message(
        &self,
        context: &ToolContext,
        #[param(name = "chatType")] kind: ChatType,
        #[param(name = "targetId")] target: Option<u64>,
        content: String,
    ) -> Outcome {
        let chat = guard::chat_named(context, Some(kind), target)?;
        self.say(context, &chat, Some(kind), words(&content)?.into(), false).await
    }

    /// Send a picture from the web. Without `targetId`, to this chat.
    #[tool(
        fold = "qq_admin",
        role = "admin",
        risky,
        egress = "to_addresses",
        title(Texts::title_send_picture_from_web)
    )]
    async fn send_image(
        &self,
        context: &ToolContext,
        #[param(name = "chatType")] kind: Option<ChatType>,
        #[param(name = "targetId")] target: Option<u64>,
        #[param(name = "imageUrl")] url: String,
    ) -> Outcome {
        let chat = guard::chat_named(context, kind, target)?;
        let content = vec![Segment::ImageData(self.picture(&url).await?)];
        self.post(context, (chat, kind), content.into(), None, url).await
    }

    /// Send a video from the web, of up to 30 MB. Without `targetId`, to this chat.
    #[tool(
        fold = "qq_admin",
        role = "admin",
        risky,
        egress = "to_addresses",
        title(Texts::title_send_video_from_web)
    )]
    async fn send_video(
        &self,
        context: &ToolContext,
        #[param(name = "chatType")] kind: Option<ChatType>,
        #[param(name = "targetId")] target: Option<u64>,
        #[param(name = "videoUrl")] url: String,
        #[param(name = "thumbnailUrl")] thumbnail: Option<String>,
    ) -> Outcome {
        let chat = guard::chat_named(context, kind, target)?;
        let video = encoded(self.download(&url, MAX_VIDEO_BYTES).await?).await?;
        let mut fields = Map::from_iter([("file".to_owned(), format!("base64://{video}").into())]);
        if let Some(thumbnail) = thumbnail.filter(|it| !it.trim().is_empty()) {
            fields.insert(
                "thumb".to_owned(),
                format!("base64://{}", self.picture(&thumbnail).await?).into(),
            );
        }
        let segments = json!([{ "type": "video", "data": fields }]);
        self.post(context, (chat, kind), "[video]".into(), Some(segments), url).await
    }

    /// Take a message back: your own, or in a group that you administer, anyone's.
    #[tool(fold = "qq_admin", role = "admin", risky, title(Texts::title_take_message_back))]
    async fn recall_message(
        &self,
        context: &ToolContext,
        #[param(name = "messageRef")] reference: String,
    ) -> Outcome {
        let id = message_id(&reference)?;
        // Each account has its own ids.
        let qq = match self.0.chats.account_of_message(id) {
            Some(account) => self.0.client.qq(Some(&account))?,
            None => self.0.qq_for(context, context.conversation())?,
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
    /// The implementation would fetch any address and read any path, so it gets only bytes.
    async fn download(&self, url: &str, max_bytes: usize) -> Result<Vec<u8>, ToolError> {
        let hosts = self.0.client.config().hosts_of_sent_media();
        self.0.client.downloads.fetch(url, &hosts, max_bytes, DOWNLOAD_TIMEOUT).await.map_err(
            |error| match error {
                MediaError::Fetch(FetchError::Private(_)) => {
                    ToolError::new(format!("{error}, in oneBot.mediaHosts"))
                }
                _ => ToolError::new(error),
            },
        )
    }

    async fn picture(&self, url: &str) -> Result<String, ToolError> {
        let bytes = self.download(url, MAX_IMAGE_BYTES).await?;
        if !is_picture(&bytes) {
            return Err(ToolError::new("what is at that address is no picture"));
        }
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
            self.post(context, (chat.clone(), kind), content, None, text).await?
        };
        result.end_turn = end_turn;
        Ok(result)
    }

    /// `identity` tells the message from the turn's others. `segments` are sent in place of `content`.
    async fn post(
        &self,
        context: &ToolContext,
        (chat, kind): (ConversationId, Option<ChatType>),
        content: Content,
        segments: Option<Value>,
        identity: String,
    ) -> Outcome {
        let qq = self.0.qq_for(context, &chat)?;
        let mut details = Map::from_iter(segments.map(|segments| (SEGMENTS.to_owned(), segments)));
        let can_open = async || {
            matches!(qq.implementation().await, Implementation::NapCat | Implementation::GoCqhttp)
        };
        if let Some(group) = context.conversation().group_id()
            && kind == Some(ChatType::Temp)
            && chat.group_id().is_none()
            && !self.0.chats.has_heard_from(&chat)
            && can_open().await
        {
            // For someone whom it cannot find, NapCat would post the message in the group.
            let member = qq.member(group, chat.key()).await.ok().filter(Value::is_object);
            member.ok_or_else(|| ToolError::new("that person is not in this group"))?;
            details.insert(VIA_GROUP.to_owned(), group.into());
        }
        let details = if details.is_empty() { Value::Null } else { details.into() };
        let post = Post { chat, account: qq.account, content, details, identity };
        self.0.chats.post(context, post).await
    }
}
