//! Chats and messages in a form that is the same on every platform.
//!
//! All ids here are the platform's own, such as `-100123`. The chat layer adds the platform's name
//! before the agent sees them. The inbox, the outbox and the chat log store these types, so only add
//! to them.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Whether a chat is shared.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum ChatKind {
    /// Several people talk in it.
    Group,
    /// One person talks to the bot. The chat has that person's id.
    Private,
}

/// A chat on one platform.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Chat {
    /// Whether it is shared.
    pub kind: ChatKind,
    /// The id of the group, or of the person.
    pub id: String,
}

impl Chat {
    /// The chat of a group.
    pub fn group(id: impl Into<String>) -> Self {
        Self { kind: ChatKind::Group, id: id.into() }
    }

    /// The private chat with a person.
    pub fn private(user: impl Into<String>) -> Self {
        Self { kind: ChatKind::Private, id: user.into() }
    }

    /// Whether several people talk in it.
    pub fn is_group(&self) -> bool {
        self.kind == ChatKind::Group
    }
}

/// Where a message was posted, or is to be posted.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Address {
    /// The chat.
    pub chat: Chat,
    /// The bot's own account that takes part in the chat.
    pub account: String,
    /// The topic within the chat, on platforms that have topics.
    pub thread: Option<String>,
}

/// A message that someone has posted.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Message {
    /// The id with which it can be quoted.
    pub id: Option<String>,
    /// When the platform says that it was sent, in seconds since 1970.
    pub time: Option<i64>,
    /// The sender's id, or an empty string if the platform does not vouch for one.
    pub sender: String,
    /// What the sender calls themselves.
    pub name: String,
    /// Its content, in order.
    pub parts: Vec<Part>,
}

/// One part of a message that has arrived.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    /// Words.
    Text(String),
    /// An @ of the person with this id. An @ of the bot has the id of the bot's account.
    Mention(String),
    /// The message is a reply to the one with this id.
    Quote(String),
    /// A picture.
    Image(FileRef),
    /// A picture that stands for an emotion. A later question does not bring it to the model.
    Sticker(FileRef),
    /// A file.
    File(FileRef),
    /// Messages from elsewhere, which [`Adapter::forwarded`](crate::Adapter::forwarded) fetches by this id.
    Forward(String),
    /// A preview of a link or of an app, or other text that the sender has not written.
    Card {
        /// Its headline.
        title: String,
        /// The rest of its text.
        text: String,
    },
    /// Anything else, such as a voice message. The model reads it as `[kind]`.
    Other {
        /// What the platform calls it.
        kind: String,
        /// Where its content is, if it has any.
        file: Option<FileRef>,
    },
}

/// What an adapter needs to download a picture or a file.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FileRef {
    /// The name that the model is told.
    pub name: String,
    /// The platform's id for it.
    pub id: String,
    /// A link that may be shown to the model, so it must not hold a secret.
    pub url: Option<String>,
    /// Its size in bytes, if the platform has said.
    pub size: Option<u64>,
    /// Anything else that the adapter needs.
    pub details: Value,
}
