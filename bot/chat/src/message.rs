//! Chats and messages in a form that is the same on every platform.
//!
//! All ids here are the platform's own, such as `-100123`. The chat layer adds the platform's name
//! before the agent sees them. The inbox, the outbox and the chat log store these types, so only add
//! to them.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// What the bot is called where a name is needed.
pub const OWN_NAME: &str = "Vicky";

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
    /// The bot's own account that takes part in the chat. Its id must not contain `#`.
    pub account: String,
    /// The topic within the chat, on platforms that have topics.
    pub thread: Option<String>,
    /// What the platform wants back with an answer to the message that came from here, in a form
    /// that the adapter chooses. It is stored with each answer, also with a reminder's, so it may be
    /// old. Answers that share a message have that of the last. No erasing reaches it, so it is for ids alone.
    pub reply_token: Option<String>,
}

impl Address {
    /// A chat with no topic, in which the bot is `account`.
    pub fn new(chat: Chat, account: impl Into<String>) -> Self {
        Self { chat, account: account.into(), thread: None, reply_token: None }
    }
}

/// A message that someone has posted.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Message {
    /// The id with which it can be quoted. A message that has one is handled once, however often
    /// it is reported, so no other message of the chat may ever have the same.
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
#[non_exhaustive]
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
    /// Words that the sender has passed on, and has not written. They are never a command.
    Foreign {
        /// Where they come from, such as `Forwarded from Ann`.
        source: String,
        /// The words.
        text: String,
    },
    /// A preview of a link or of an app.
    Card {
        /// Its headline.
        title: String,
        /// The rest of its text.
        text: String,
    },
    /// A voice message, which is transcribed for the model.
    Voice {
        /// What the platform calls it.
        kind: String,
        /// Where its sound is.
        file: FileRef,
    },
    /// Something that says a few words, such as a face or a throw of dice. The model reads it as
    /// `[kind: text]`.
    Labelled {
        /// What the platform calls it.
        kind: String,
        /// What it says.
        text: String,
    },
    /// Anything else, such as a video. The model reads it as `[kind]`.
    Other {
        /// What the platform calls it.
        kind: String,
        /// Where its content is, if it has any.
        file: Option<FileRef>,
    },
}

impl Part {
    /// The id of the person whom it mentions.
    pub(crate) fn mentioned(&self) -> Option<&str> {
        if let Self::Mention(user) = self { Some(user) } else { None }
    }

    /// The id of the message that it quotes.
    pub(crate) fn quoted(&self) -> Option<&str> {
        if let Self::Quote(id) = self { Some(id) } else { None }
    }

    /// The picture, if it is one or a sticker.
    pub(crate) fn picture(&self) -> Option<&FileRef> {
        if let Self::Image(file) | Self::Sticker(file) = self { Some(file) } else { None }
    }

    pub(crate) fn is_foreign(&self) -> bool {
        matches!(self, Self::Foreign { .. } | Self::Card { .. })
    }

    /// Whether [`words`] keeps all that matters of it.
    pub(crate) fn is_words(&self) -> bool {
        matches!(
            self,
            Self::Text(_)
                | Self::Mention(_)
                | Self::Foreign { .. }
                | Self::Labelled { .. }
                | Self::Other { file: None, .. }
        )
    }
}

/// Adds words to a message's parts. They join the last part if that is text.
pub fn push_text(parts: &mut Vec<Part>, text: &str) {
    match parts.last_mut() {
        Some(Part::Text(last)) => last.push_str(text),
        _ if text.is_empty() => {}
        _ => parts.push(Part::Text(text.to_owned())),
    }
}

/// A message as the agent reads it. Each id gets `id_prefix` in front.
pub fn words(parts: &[Part], id_prefix: &str) -> String {
    let mut text = String::new();
    for part in parts {
        // People also put a picture straight after a command's name.
        if !matches!(part, Part::Text(_) | Part::Quote(_)) && is_bare_command(&text) {
            text.push(' ');
        }
        match part {
            Part::Text(words) if text.is_empty() => text.push_str(words.trim_start()),
            Part::Text(words) => text.push_str(words),
            Part::Mention(user) => {
                // People pick an @ straight after a command's name.
                let has_gap = text.is_empty() || text.ends_with(char::is_whitespace);
                text.extend([if has_gap { "@" } else { " @" }, id_prefix, user]);
            }
            Part::Quote(_) => {}
            Part::Image(_) | Part::Sticker(_) => text.push_str("[image]"),
            Part::File(file) => text.extend(["[file: ", &file.name, "]"]),
            Part::Forward(_) => text.push_str("[forward]"),
            Part::Foreign { source, text: words } => text.extend(["[", source, "] ", words]),
            Part::Card { title, .. } if title.is_empty() => text.push_str("[card]"),
            Part::Card { title, .. } => text.extend(["[card: ", title, "]"]),
            Part::Labelled { kind, text: label } => text.extend(["[", kind, ": ", label, "]"]),
            Part::Voice { kind, .. } | Part::Other { kind, .. } => text.extend(["[", kind, "]"]),
        }
    }
    text.truncate(text.trim_end().len());
    text
}

fn is_bare_command(text: &str) -> bool {
    text.starts_with(['/', '／']) && !text.contains(char::is_whitespace)
}

/// Someone who takes part in a chat.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Member {
    /// Their id.
    pub id: String,
    /// What the chat shows them as.
    pub name: String,
    /// Whether the platform has them as the group's owner or one of its administrators.
    pub is_moderator: bool,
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
    /// What a voice message says, if the platform has delivered that with it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transcript: Option<String>,
    /// Anything else that the adapter needs.
    pub details: Value,
}
