//! `get_messages`: reads the chat log.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use schemars::JsonSchema;
use serde::Deserialize;
use vicky_core::{HookPoint, ToolContext, ToolError, ToolResult, tool_group};

use super::lines::{listing, message_line};
use crate::{components::Components, log::Source};

const MAX_LISTED: usize = 50;

pub(super) struct Messages(pub(super) Arc<Components>);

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

#[tool_group(name = "chat", egress = "none")]
impl Messages {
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
    ) -> Result<ToolResult, ToolError> {
        let (agent, chat, form) =
            (context.agent(), context.conversation(), form.unwrap_or(Form::Text));
        let forgotten = agent.forgotten(chat).await.map_err(ToolError::new)?;
        let (mut entries, has_hooks) =
            (self.0.log.latest(Some(chat)).await, agent.has_hooks(HookPoint::Message));
        self.0.log.drop_doubtful(&mut entries, &forgotten);
        let mut lines = Vec::new();
        for entry in entries.iter().filter(|entry| entry.source() != Source::Unheard) {
            let Some(readable) = entry.readable(has_hooks) else { continue };
            let said = &entry.inbound;
            let has_media = readable.parts.iter().any(|part| part.quoted().is_none());
            if (form == Form::Media && !has_media)
                || (entry.is_read.swap(true, Relaxed) && mode == Some(Which::Unread))
            {
                continue;
            }
            let parts = if form == Form::Text { &[] } else { readable.parts };
            let speaker = (said.speaker.id.as_str(), said.speaker.name.as_str());
            let (id, time) = (said.id.as_deref(), Some(said.sent_at));
            lines.push(message_line(id, time, speaker, &readable.text, parts));
        }
        Ok(listing(lines.split_off(lines.len().saturating_sub(MAX_LISTED))))
    }
}
