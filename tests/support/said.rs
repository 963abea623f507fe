//! What a test posts, and what it is told of the bot's posts, on official QQ and on Satori alike.

use super::peer::Chat;

/// One part of a person's message.
#[derive(Clone, Copy)]
pub(crate) enum Said<'a> {
    Words(&'a str),
    AtBot,
    At(i64),
    /// A quote of the message with this id.
    Quote(&'a str),
    Picture(&'a [u8]),
    File(&'a str, &'a [u8]),
}

/// The kind of a file (`image`, `audio`, `video` or `file:NAME`), and its bytes.
pub(crate) type Uploaded = (String, Vec<u8>);

/// A message that the bot has posted.
#[derive(Debug, Clone)]
pub(crate) struct Shown {
    pub(crate) chat: Chat,
    /// The id that a quote of it names.
    pub(crate) id: String,
    /// The text as people see it, with `@ID` for a mention.
    pub(crate) text: String,
    /// The ids of the people whom it really mentions.
    pub(crate) mentions: Vec<String>,
    pub(crate) upload: Option<Uploaded>,
    /// The request that has posted it.
    pub(crate) request: serde_json::Value,
}

/// What happens to one send instead of the usual.
#[derive(Debug, Clone, Copy, serde::Serialize)]
pub(crate) enum Mishap {
    /// It is neither carried out nor answered.
    HangsBefore,
    /// It is carried out, but never answered.
    HangsAfter,
    /// It is carried out, and answered with an error page.
    FailsAfter,
    /// It is refused with this code.
    Refused(i64),
}
