//! What a tool can say: text, and the few other things that chats have in common.

use std::{fmt, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};

/// One part of a message.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Segment {
    /// Text, which no channel may read as markup.
    Text(String),
    /// An @ of the person with this id.
    Mention(String),
    /// A picture that the channel fetches from this address.
    ImageUrl(String),
    /// A picture's bytes, in base64.
    ImageData(String),
    /// One of the channel's own emoji, by its id.
    Emoji(String),
    /// Makes the message an answer to the one with this id.
    Quote(String),
    /// A file. A channel may send it apart from the rest.
    #[non_exhaustive]
    File {
        /// Its name.
        name: String,
        /// Its bytes, in base64.
        data: String,
    },
    /// The bytes of a voice message, in base64. A channel may send it apart from the rest.
    Audio(String),
    /// The bytes of a video, in base64. A channel may send it apart from the rest.
    Video(String),
}

impl Segment {
    /// A picture, from the bytes of its file.
    pub fn image(bytes: &[u8]) -> Self {
        Self::ImageData(BASE64_STANDARD.encode(bytes))
    }

    /// A file with this name. `data` is its bytes, in base64.
    pub fn file(name: impl Into<String>, data: impl Into<String>) -> Self {
        Self::File { name: name.into(), data: data.into() }
    }

    /// Whether chats show it as a message of its own, with no text and no quote.
    pub fn stands_alone(&self) -> bool {
        matches!(self, Self::File { .. } | Self::Audio(_) | Self::Video(_))
    }
}

/// A message to send. Text converts into it, and `to_string` gives it as plain text.
#[derive(Debug, Clone, Default, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Content {
    segments: Vec<Segment>,
    #[serde(skip)]
    id: Option<Arc<str>>,
}

/// Two messages are equal if they say the same.
impl PartialEq for Content {
    fn eq(&self, other: &Self) -> bool {
        self.segments == other.segments
    }
}

impl Content {
    /// The parts, in order.
    pub fn segments(&self) -> &[Segment] {
        &self.segments
    }

    /// Gives it an id of the sender's choice, by which a channel can later take it back.
    /// Of the messages that a [`Messenger`](crate::Messenger) gets with one id, it may send only the first.
    #[must_use]
    pub fn with_id(self, id: &str) -> Self {
        Self { id: Some(id.into()), ..self }
    }

    /// See [`Content::with_id`].
    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    /// Other parts under the same id.
    #[must_use]
    pub fn replaced_by(&self, other: Self) -> Self {
        Self { segments: other.segments, id: self.id.clone() }
    }

    /// Whether there is nothing to see in it.
    pub fn is_blank(&self) -> bool {
        self.segments.iter().all(|segment| match segment {
            Segment::Text(text) => text.trim().is_empty(),
            other => matches!(other, Segment::Quote(_)),
        })
    }
}

impl From<Vec<Segment>> for Content {
    fn from(segments: Vec<Segment>) -> Self {
        Self { segments, id: None }
    }
}

impl From<String> for Content {
    fn from(text: String) -> Self {
        vec![Segment::Text(text)].into()
    }
}

impl From<&str> for Content {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl fmt::Display for Content {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.segments.iter().try_for_each(|segment| match segment {
            Segment::Text(text) => f.write_str(text),
            Segment::Mention(user) => write!(f, "@{user}"),
            Segment::ImageUrl(_) | Segment::ImageData(_) => f.write_str("[image]"),
            Segment::Emoji(_) => f.write_str("[emoji]"),
            Segment::Quote(_) => Ok(()),
            Segment::File { name, .. } => write!(f, "[file: {name}]"),
            Segment::Audio(_) => f.write_str("[audio]"),
            Segment::Video(_) => f.write_str("[video]"),
        })
    }
}
