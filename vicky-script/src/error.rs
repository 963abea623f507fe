//! What went wrong with a script, and where.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Source;

const MAX_MESSAGE_CHARS: usize = 2000;
const MAX_EXCERPT_COLUMNS: usize = 200;
const NEIGHBOURS: u32 = 2;

/// Follows the name of a host function in the error that it gives where it must have no effect.
pub(crate) const INERT_FUNCTION: &str = "does not run in a check or a trial";

/// The class of a [`ScriptError`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ScriptErrorKind {
    /// The file cannot be read, or cannot be a script.
    Source,
    /// The code does not parse.
    Syntax,
    /// The code threw.
    Thrown,
    /// It ran too long, or used too much memory.
    Limit,
    /// It could not be interrupted, or its engine died.
    Runaway,
    /// What it declares was refused, for instance because a name is taken.
    Refused,
    /// It was unloaded or replaced meanwhile.
    Gone,
    /// Its VM ended, and not because of this call.
    Interrupted,
    /// The function is not run for this person for a while, mostly because it keeps failing.
    Paused,
}

/// A fault of a script. It reads `FILE:LINE: MESSAGE`, with the line of the source as written.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ScriptError {
    kind: ScriptErrorKind,
    file: String,
    line: Option<u32>,
    message: String,
    excerpt: String,
}

impl ScriptError {
    pub(crate) fn new(kind: ScriptErrorKind, file: &str, message: impl fmt::Display) -> Self {
        let message = message.to_string().chars().take(MAX_MESSAGE_CHARS).collect();
        Self { kind, file: file.to_owned(), line: None, message, excerpt: String::new() }
    }

    /// Adds the line, and quotes it from `source`.
    pub(crate) fn at(mut self, line: u32, source: &Source) -> Self {
        let lines = (1..).zip(source.file(&self.file).unwrap_or_default().lines());
        let quoted = lines.filter(|(number, _)| line.abs_diff(*number) <= NEIGHBOURS).map(
            |(number, text)| {
                let text: String = text.chars().take(MAX_EXCERPT_COLUMNS).collect();
                format!("{} {number:>3} | {text}", if number == line { '>' } else { ' ' })
            },
        );
        self.excerpt = quoted.collect::<Vec<_>>().join("\n");
        self.line = Some(line);
        self
    }

    /// Its class.
    pub fn kind(&self) -> ScriptErrorKind {
        self.kind
    }

    /// The file, relative to the scripts folder.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// The line, counted from 1, if the fault has one.
    pub fn line(&self) -> Option<u32> {
        self.line
    }

    /// What is wrong, without the place.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// Whether the script has only called a host function that was
    /// [not allowed to run](crate::ScriptsBuilder::without_running_functions).
    pub fn is_from_inert_function(&self) -> bool {
        self.message.contains(INERT_FUNCTION)
    }

    /// The error, then its line with the neighbours. Not for a chat: source can hold secrets.
    pub fn detailed(&self) -> String {
        format!("{self}\n{}", self.excerpt).trim_end().to_owned()
    }
}

impl fmt::Display for ScriptError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.file, self.message),
            None => write!(f, "{}: {}", self.file, self.message),
        }
    }
}

impl std::error::Error for ScriptError {}
