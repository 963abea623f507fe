//! Gathers the files that a script imports, before any of it runs.

use std::collections::HashMap;

use bytes::Bytes;
use encoding_rs::UTF_8;

use crate::{
    ScriptError, ScriptErrorKind,
    imports::FileKind,
    protocol::{Import, Imported},
};

/// What the host has answered so far.
#[derive(Default)]
pub(super) struct Links {
    /// For each import, the path of its file, or why there is none.
    pub(super) paths: HashMap<Import, Result<String, String>>,
    /// The files that are not in the script's [`Source`](crate::Source).
    pub(super) files: HashMap<String, Bytes>,
}

impl Links {
    pub(super) fn add(&mut self, imported: Imported) {
        self.paths.extend(imported.links);
        self.files.extend(imported.files);
    }
}

/// A file that is no code.
pub(super) enum Data {
    /// It has been checked.
    Json(String),
    Text(String),
    Bytes(Bytes),
}

impl Data {
    pub(super) fn read(path: &str, bytes: Bytes) -> Result<Self, ScriptError> {
        match FileKind::of(path) {
            FileKind::Bytes => Ok(Self::Bytes(bytes)),
            FileKind::Text | FileKind::Code => text_of(path, &bytes).map(Self::Text),
            FileKind::Json => {
                let text = text_of(path, &bytes)?;
                match serde_json::from_str::<serde::de::IgnoredAny>(&text) {
                    Ok(_) => Ok(Self::Json(text)),
                    Err(error) => Err(ScriptError::new(
                        ScriptErrorKind::Syntax,
                        path,
                        format!("it is no JSON: {error}"),
                    )),
                }
            }
        }
    }
}

/// A file's text, with one kind of line end.
pub(super) fn text_of(path: &str, bytes: &[u8]) -> Result<String, ScriptError> {
    match UTF_8.decode(bytes) {
        (text, _, false) => Ok(text.replace("\r\n", "\n")),
        _ => Err(crate::source::unusable(path, "the file is not UTF-8; save it as UTF-8")),
    }
}
