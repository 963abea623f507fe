//! Reads text, Markdown, HTML, PDF, DOCX and XLSX files as sections of text. With the feature
//! `write`, it also writes DOCX and HTML, edits XLSX and draws SVG. With `render`, it draws Markdown and HTML.
//!
//! A damaged or hostile file can make a parser panic, loop or fill the memory, so a [`Worker`]
//! leaves those formats to a child process.
//!
//! Its items serve the `vicky` program alone, which pins this version.

mod docx;
mod format;
mod markdown;
mod outline;
mod page;
mod pdf;
#[cfg(feature = "render")]
mod render;
mod worker;
#[cfg(feature = "write")]
mod write;
mod xlsx;

pub use format::Format;
pub use outline::Section;
pub use page::{Card, Markup, Page};
pub use worker::{Worker, serve_child};
#[cfg(feature = "write")]
pub use write::{Picture, SheetEdit};

/// Why a file cannot be read. The text does not name the file.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum DocumentError {
    /// Its name says that it is of another format.
    #[error("it is not a txt, md, html, pdf, docx or xlsx file")]
    UnknownFormat,
    /// It is of an older Office format.
    #[error("it has an old Office format; save it as {0}")]
    OldFormat(String),
    /// The system refused.
    #[error("{0}")]
    Io(String),
    /// It is no text, or text whose encoding cannot be told.
    #[error("it is no text, or its encoding is unclear; save it as UTF-8")]
    Encoding,
    /// It needs a password.
    #[error("it is protected by a password, or has an old Office format under a new name")]
    Locked,
    /// A PDF has only pictures.
    #[error("it has no text; a scan needs text recognition first")]
    NoText,
    /// The file, or its text, has more megabytes than this.
    #[error("it holds more than {0} MB")]
    TooLarge(u64),
    /// A parser refused it.
    #[error("it is damaged, or not what its name says: {0}")]
    Damaged(String),
    /// What was asked for cannot be written.
    #[error("{0}")]
    Unfit(String),
    /// No font of this machine has this character.
    #[error("no font has the character {0:?}")]
    NoFont(char),
    /// A card names these pictures, and does not have them.
    #[error("it names pictures that it was not given")]
    NeedsPictures(Vec<String>),
    /// A parser crashed, or ran out of time or memory.
    #[error("it is damaged, too complex, or uses a font encoding or a feature that cannot be read")]
    GaveUp,
}

impl DocumentError {
    #[cfg(feature = "write")]
    fn unfit(cause: impl ToString) -> Self {
        Self::Unfit(cause.to_string())
    }

    fn damaged(cause: impl std::fmt::Display) -> Self {
        Self::Damaged(cause.to_string().chars().take(200).collect())
    }
}

impl From<std::io::Error> for DocumentError {
    fn from(error: std::io::Error) -> Self {
        Self::Io(error.to_string())
    }
}
