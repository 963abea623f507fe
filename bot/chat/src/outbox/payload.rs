//! What an outbox row holds.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use vicky_core::{Content, Segment};

use super::split::{split, split_into, split_markdown, with_files_apart, with_pictures_apart};
use crate::adapter::Capabilities;

/// One message within the platform's length. Rows outlast upgrades: add fields, and never rename
/// or remove one.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Payload {
    pub(crate) content: Content,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) is_markdown: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) thread: Option<String>,
    /// See [`Address::reply_token`](crate::Address::reply_token).
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) reply_token: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) approval_code: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) details: Value,
    /// The person whom it answers.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) asker: Option<String>,
    /// The platform's id of the message that it answers.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) question: Option<String>,
    /// See [`Content::with_id`].
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) own_id: Option<String>,
    /// Whether it may share a message with the answers of other commands.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) is_joinable: bool,
    /// On the first piece of a long text that may go as one merged message: the number of pieces.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) pieces: usize,
    /// How long the chat's next message waits after it, unless the chat has a backlog.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) pause_ms: u32,
    /// Whether it is for an admin, whose alerts must not lead to more alerts.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) is_alert: bool,
    /// Whether it quotes other chats, where no forgetting would reach its copy in the chat log.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) is_unlogged: bool,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Payload {
    pub(crate) fn of(content: impl Into<Content>) -> Self {
        let content = content.into();
        Self { own_id: content.id().map(str::to_owned), content, ..Self::default() }
    }

    /// Cuts a message of any length into those that the platform takes.
    pub(super) fn into_pieces(mut self, capabilities: &Capabilities) -> Vec<Self> {
        let mut all = Vec::new();
        let mut contents = with_files_apart(std::mem::take(&mut self.content));
        if capabilities.takes_one_picture {
            contents = contents.iter().flat_map(with_pictures_apart).collect();
        }
        for content in contents {
            let has_only_text_and = |is_allowed: fn(&Segment) -> bool| {
                self.details.is_null()
                    && self.approval_code.is_none()
                    && content
                        .segments()
                        .iter()
                        .all(|it| matches!(it, Segment::Text(_)) || is_allowed(it))
            };
            // Inside a merged message, a mention reaches nobody.
            let may_merge = has_only_text_and(|segment| matches!(segment, Segment::ImageData(_)));
            let may_join = has_only_text_and(|segment| matches!(segment, Segment::Mention(_)));
            let text_bytes = content.segments().iter().map(|segment| match segment {
                Segment::Text(text) => text.len(),
                _ => 0,
            });
            let pieces = if text_bytes.sum::<usize>() <= capabilities.max_chars {
                Vec::from_iter(Some(content).filter(|content| !content.is_blank()))
            } else if self.approval_code.is_some() {
                // Nobody may approve what they were not shown. The agent bounds a request's length.
                split_into(&content, capabilities.max_chars, usize::MAX)
            } else if self.is_markdown {
                split_markdown(&content, capabilities.max_chars)
            } else {
                split(&content, capabilities.max_chars)
            };
            let count = pieces.len();
            let merges = count > 1 && may_merge && capabilities.merges_pieces;
            all.extend(pieces.into_iter().enumerate().map(|(index, content)| Self {
                content,
                approval_code: self.approval_code.clone().filter(|_| index + 1 == count),
                is_joinable: self.is_joinable && may_join && count == 1,
                pieces: if merges && index == 0 { count } else { 0 },
                ..self.clone()
            }));
        }
        all
    }
}
