//! What chat platforms know and can do besides sending. Scripts reach them through this.
//!
//! [Unstable](crate#stability).

use async_trait::async_trait;

use crate::{
    agent::Agent,
    identity::{ConversationId, UserId},
    inbound::Inbound,
};

/// The chats of all platforms.
#[async_trait]
pub trait Chats: Send + Sync + 'static {
    /// The name of the platform that a conversation is on, such as `qq`, if it is one of these chats.
    fn platform(&self, chat: &ConversationId) -> Option<String>;

    /// The parts of a message in order, or none if its text says all.
    fn parts(&self, message: &Inbound) -> Option<Vec<PostedPart>>;

    /// The message that this one replies to. If that has been erased or withheld, or cannot be
    /// fetched, only its id is given.
    async fn quoted(&self, agent: &Agent, message: &Inbound) -> Option<Posted>;

    /// The bytes of a [`PostedMedia`], by its `reference`.
    async fn download(&self, reference: &str, max_bytes: usize) -> Result<Vec<u8>, ChatError>;

    /// A person's profile picture, if they have one that the bot may see.
    async fn avatar(&self, user: &UserId, max_bytes: usize) -> Result<Option<Vec<u8>>, ChatError>;

    /// Up to `limit` of a chat's latest messages since a time, oldest first and without parts.
    async fn history(
        &self,
        agent: &Agent,
        chat: &ConversationId,
        since_ms: i64,
        limit: usize,
    ) -> Result<Vec<Posted>, ChatError>;

    /// Takes back the bot's message that has this [id](crate::Content::with_id), and was sent no
    /// earlier than `since_ms`. If the message has yet to go out, this waits a while for that.
    async fn recall(&self, chat: &ConversationId, id: &str, since_ms: i64)
    -> Result<(), ChatError>;
}

/// A message that has been posted in a chat.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Posted {
    /// The platform's id for it.
    pub id: String,
    /// Who has sent it, if that is known.
    pub user: Option<UserId>,
    /// What they call themselves.
    pub name: String,
    /// Whether it is the bot's own.
    pub is_own: bool,
    /// When, in milliseconds since 1970.
    pub time_ms: Option<i64>,
    /// The message as the agent reads it.
    pub text: String,
    /// Its parts in order.
    pub parts: Vec<PostedPart>,
}

/// One part of a [`Posted`] message.
#[derive(Debug, Clone, PartialEq)]
pub enum PostedPart {
    /// Words.
    Text(String),
    /// An @ of a person.
    Mention(UserId),
    /// A picture, a voice message, a video or a file.
    Media(PostedMedia),
    /// The preview of a link or of an app.
    Card {
        /// Its headline.
        title: String,
        /// The rest of its text, with its link.
        text: String,
    },
    /// Anything else, such as a face or forwarded messages.
    Other {
        /// What the platform calls it.
        kind: String,
        /// What it says, if anything.
        text: String,
    },
}

/// What a [`PostedMedia`] is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MediaKind {
    /// A picture or a sticker.
    Image,
    /// Sound.
    Audio,
    /// A video.
    Video,
    /// Any other file.
    File,
}

/// Something in a message that has bytes.
#[derive(Debug, Clone, PartialEq)]
pub struct PostedMedia {
    /// What it is.
    pub kind: MediaKind,
    /// Its file name.
    pub name: String,
    /// A link that holds no secret, if the platform has one.
    pub url: Option<String>,
    /// What [`Chats::download`] needs. It must not come from anyone else, as it may name any address.
    pub reference: String,
}

/// Why a platform has not done what was asked.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ChatError {
    /// The file has more bytes than were asked for.
    #[error("the file is too large")]
    TooLarge,
    /// Anything else. The text holds no secret.
    #[error("{0}")]
    Failed(String),
}
