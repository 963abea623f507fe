//! The language of the agent's own messages.

use serde::{Deserialize, Serialize};
pub use vicky_texts::{Text, Texts};

/// The language of notices, built-in commands and the prompt. The model answers in the speaker's language.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Language {
    /// English.
    #[default]
    English,
    /// Simplified Chinese.
    Chinese,
}

impl Language {
    pub(crate) const ALL: [Self; 2] = [Self::English, Self::Chinese];

    pub(crate) fn is_default(&self) -> bool {
        *self == Self::default()
    }

    /// The catalogue of the agent's own messages.
    ///
    /// [Unstable](crate#stability).
    pub fn texts(self) -> Texts {
        self.pick(Texts::En, Texts::Zh)
    }

    /// Chooses between two wordings, for a tool that answers in both languages.
    pub fn pick<T>(self, english: T, chinese: T) -> T {
        match self {
            Self::English => english,
            Self::Chinese => chinese,
        }
    }
}

#[cfg(feature = "calendar")]
pub(crate) fn weekday_name(day: chrono::Weekday, texts: Texts) -> &'static str {
    texts.weekdays().split(' ').nth(day.num_days_from_monday() as usize).unwrap_or_default()
}
