//! Reading older messages from QQ.

use std::sync::Arc;

use chrono::DateTime;
use vicky_chat::{Message, message_line};
use vicky_core::{Texts, ToolContext, ToolError, tool_group};

use super::{
    ChatType, Outcome,
    backend::{Backend, on_qq},
    guard, listing,
};
use crate::{history::walk_back, qq::Implementation};

const MAX_ROAMING: usize = 200;

pub(super) struct History(pub(super) Arc<Backend>);

#[tool_group(name = "qq", assess = guard::assess, egress = "none")]
impl History {
    /// Read older messages from QQ. Without `targetId`, this chat's.
    #[tool(fold = "qq", title(Texts::title_read_another_chat_messages))]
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
        let chat = guard::chat_named(context, kind, target)?;
        let qq = self.0.qq_for(context, &chat)?;
        if chat.group_id().is_none() && qq.implementation().await == Implementation::GoCqhttp {
            return Err(ToolError::new("go-cqhttp keeps no history of private chats"));
        }
        let span = start.unwrap_or(0)..=end.filter(|end| *end > 0).unwrap_or(i64::MAX);
        let (limit, zone) = (limit.clamp(1, MAX_ROAMING), self.0.chats.timezone());
        let is_wanted = |message: &Message| span.contains(&message.time.unwrap_or(0));
        let has_enough = |found: &[Message]| {
            found.iter().filter(|message| is_wanted(message)).count() >= limit
                || found.first().is_some_and(|oldest| oldest.time.unwrap_or(0) < *span.start())
        };
        let mut found = walk_back(&qq, &on_qq(&chat), has_enough).await?;
        found.retain(is_wanted);
        let texts = self.0.chats.readable_texts(context, &chat, &qq.account, &found).await?;
        let mut lines = Vec::from_iter(found.iter().zip(texts).filter_map(|(message, text)| {
            let time = message.time.and_then(|seconds| DateTime::from_timestamp(seconds, 0));
            let (time, sender) = (time.map(|it| zone.at(it)), (&*message.sender, &*message.name));
            Some(message_line(message.id.as_deref(), time, sender, &text?, &[]))
        }));
        Ok(listing(lines.split_off(lines.len().saturating_sub(limit))))
    }
}
