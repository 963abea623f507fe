//! What comes with a message besides the speaker's own words.

use std::{fmt, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::{DateTime, FixedOffset};
use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use imagesize::ImageType;
use serde::{Deserialize, Serialize};

use crate::identity::UserId;

/// How an [`Excerpt`] came to be with a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Relation {
    /// It was said in the group before, and not to the agent.
    Overheard,
    /// The message answers it.
    Quoted,
    /// It is part of a forwarded conversation, whose names anyone can make up.
    Forwarded,
    /// It is the content of a file or a card.
    Attached,
    /// The message mentions this person. The excerpt has their name, and no text.
    Mentioned,
    /// A hook has added it as background for the turn.
    Background,
}

impl Relation {
    /// Whether it only sets the scene, so that an old turn can do without it.
    pub(crate) fn is_background(self) -> bool {
        matches!(self, Self::Overheard | Self::Background)
    }
}

/// Text that the model is shown with a message, as data.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Excerpt {
    /// Why it is there.
    pub relation: Relation,
    /// The channel's id for it, with which it can be quoted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// Who wrote it, if the channel vouches for that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<UserId>,
    /// The name of its author, or of the file.
    pub name: String,
    /// When it was written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sent_at: Option<DateTime<FixedOffset>>,
    /// The text.
    pub text: String,
    /// The message that it comes from, where `id` and `user` do not tell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provenance: Option<Provenance>,
}

/// The message that an [`Excerpt`] or an [`Image`] comes from, so that it is erased with that message. Its sender
/// need not have written it, as with a file or with words that a hook has changed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Provenance {
    /// Who sent the message. It is none for the agent's own.
    pub sender: Option<UserId>,
    /// The channel's id for the message.
    pub message_id: Option<String>,
}

impl Excerpt {
    /// An excerpt with no id, time or vouched author.
    pub fn new(relation: Relation, name: impl Into<String>, text: impl Into<String>) -> Self {
        let (name, text) = (name.into(), text.into());
        Self { relation, id: None, user: None, name, sent_at: None, text, provenance: None }
    }

    pub(crate) fn sender(&self) -> Option<&UserId> {
        self.provenance.as_ref().map_or(self.user.as_ref(), |origin| origin.sender.as_ref())
    }

    pub(crate) fn message_id(&self) -> Option<&str> {
        self.provenance.as_ref().map_or(&self.id, |origin| &origin.message_id).as_deref()
    }
}

/// A picture that came with a message or from a tool. History stores its reference, and never its bytes.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Image {
    /// What the channel calls it.
    pub reference: String,
    /// The message that it comes from, unless that is the one which carries it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provenance: Option<Provenance>,
    #[serde(skip)]
    content: Option<(Arc<str>, Arc<str>)>,
}

impl Image {
    /// A picture that the model can be shown, with a type such as `image/png` and its bytes in base64.
    pub fn new(reference: impl Into<String>, media_type: &str, base64: &str) -> Self {
        Self { content: Some((media_type.into(), base64.into())), ..Self::unseen(reference) }
    }

    /// A picture that the model can be shown, from the bytes of a PNG, JPEG, GIF or WebP file.
    pub fn from_bytes(reference: impl Into<String>, bytes: &[u8]) -> Result<Self, NotAnImage> {
        let media_type = match imagesize::image_type(bytes) {
            Ok(ImageType::Png) => "image/png",
            Ok(ImageType::Jpeg) => "image/jpeg",
            Ok(ImageType::Gif) => "image/gif",
            Ok(ImageType::Webp) => "image/webp",
            _ => return Err(NotAnImage),
        };
        Ok(Self::new(reference, media_type, &BASE64_STANDARD.encode(bytes)))
    }

    pub(crate) fn from_base64(reference: String, base64: &str) -> Result<Self, NotAnImage> {
        Self::from_bytes(reference, &BASE64_STANDARD.decode(base64).map_err(|_| NotAnImage)?)
    }

    /// A picture of which the model is told only that it was there.
    pub fn unseen(reference: impl Into<String>) -> Self {
        Self { reference: reference.into(), provenance: None, content: None }
    }

    /// Its media type and its bytes in base64, while the model is shown it.
    pub fn content(&self) -> Option<(&str, &str)> {
        self.content.as_ref().map(|(media_type, base64)| (&**media_type, &**base64))
    }

    pub(crate) fn hide(&mut self) {
        self.content = None;
    }
}

/// Bytes that no model could be shown as a picture.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the picture is not a PNG, JPEG, GIF or WebP file")]
#[non_exhaustive]
pub struct NotAnImage;

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Image").field(&self.reference).finish()
    }
}

/// What a message quotes, forwards or shows.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Attachments {
    /// The texts.
    pub excerpts: Vec<Excerpt>,
    /// The pictures.
    pub images: Vec<Image>,
}

/// Attachments that are fetched when first awaited.
pub(crate) type Pending = Shared<BoxFuture<'static, Attachments>>;

/// All of them, with what several have only once.
pub(crate) fn merged(parts: Vec<Pending>) -> Pending {
    let merge = async {
        let mut all = Attachments::default();
        for Attachments { mut excerpts, mut images } in futures_util::future::join_all(parts).await
        {
            excerpts.retain(|excerpt| !all.excerpts.contains(excerpt));
            images.retain(|new| all.images.iter().all(|old| old.reference != new.reference));
            all.excerpts.extend(excerpts);
            all.images.extend(images);
        }
        all
    };
    merge.boxed().shared()
}
