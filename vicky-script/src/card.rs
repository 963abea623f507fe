//! What `vicky.render` asks the embedding program to draw.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

/// The language of a [`Card`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Markup {
    /// HTML with CSS.
    Html,
    /// Markdown, in which HTML stays text.
    Markdown,
    /// SVG.
    Svg,
}

/// Something to draw as a PNG picture. Whoever draws it must read no file and fetch nothing.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Card {
    /// What `source` is.
    pub markup: Markup,
    /// The source.
    pub source: String,
    /// In CSS pixels, if the script has chosen one.
    pub width: Option<u32>,
    /// Pictures, by the names or addresses that the source has for them.
    pub pictures: BTreeMap<String, Bytes>,
}

/// Why a [`Card`] was not drawn.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RenderError {
    /// The source names these pictures, which the card lacks. The host fetches those that the script
    /// may, and asks again.
    #[error("it names pictures that it was not given")]
    NeedsPictures(Vec<String>),
    /// This machine cannot draw it, as when it lacks a font. A transcript goes on with a stand-in.
    #[error("{0}")]
    Unavailable(String),
    /// The card is at fault.
    #[error("{0}")]
    Failed(String),
}
