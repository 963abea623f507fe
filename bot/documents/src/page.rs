//! What is to be drawn as a picture.

use std::path::PathBuf;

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
