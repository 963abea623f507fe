//! What is to be drawn as a picture.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};

/// Markdown with tables, code and formulas between `$`. HTML and pictures in it stay text, so drawing
/// it fetches nothing.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Page {
    /// The source.
    pub markdown: String,
    /// The picture is at most this wide, in CSS pixels. It has two pixels for each of those.
    pub max_width: u32,
    /// A folder whose fonts are used besides those of the system.
    pub font_folder: PathBuf,
}

/// What a script wants drawn. Drawing it reads no file and fetches nothing.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Card {
    /// What `source` is.
    pub markup: Markup,
    /// The source.
    pub source: String,
    /// In CSS pixels. HTML and Markdown get two pixels for each of those, and SVG one.
    pub width: Option<u32>,
    /// The pictures that the source names, by those names. If one is not here, drawing fails with
    /// [`DocumentError::NeedsPictures`](crate::DocumentError::NeedsPictures).
    #[serde(skip)]
    pub pictures: BTreeMap<String, Vec<u8>>,
    /// A folder whose fonts are used besides those of the system.
    pub font_folder: PathBuf,
}

/// The language of a [`Card`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Markup {
    /// HTML with CSS, and without scripts.
    Html,
    /// As in a [`Page`].
    Markdown,
    /// SVG.
    Svg,
}
