//! A person's message, as the history stores it.

use chrono::{DateTime, FixedOffset};
use serde::{Deserialize, Serialize};

use crate::{
    attachments::{Excerpt, Image, Relation},
    identity::{Speaker, UserId},
    inbound::{Inbound, Occasion},
    language::Language,
    memory::Recalled,
    text::cut,
};

/// What a person said.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct UserMessage {
    /// Who, with the role they had then.
    pub speaker: Speaker,
    /// When.
    pub sent_at: DateTime<FixedOffset>,
    /// Their words.
    pub text: String,
    /// Whether a hook or someone else's text has had a hand in them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_rewritten: bool,
    /// Whether they come from a command that only admins have, so that members' turns do not see them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_for_admins: bool,
    /// The channel's id for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// Why it started a turn.
    #[serde(default, skip_serializing_if = "Occasion::is_asked")]
    pub occasion: Occasion,
    /// What was overheard before it, and what it quotes or forwards.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub excerpts: Vec<Excerpt>,
    /// Its pictures.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    /// Whether it entered a turn that another message had opened.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub joins_turn: bool,
    /// What memory brought up for it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub recalled: Vec<Recalled>,
    /// The messages that make up its text, in order, if it was merged from several.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) merged: Vec<MergedMessage>,
    /// Whether someone else's text has been erased from it or from just before it. That text may have
    /// steered what the model wrote since, so taking it back must not make the context look harmless.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) had_foreign_text: bool,
    /// Whether its words have been forgotten, and its text only says so.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_erased: bool,
    /// The language of the program's notes on it.
    #[serde(default, skip_serializing_if = "Language::is_default")]
    pub(crate) language: Language,
}

/// One of the messages that were merged into one. Each can be taken back by itself.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct MergedMessage {
    /// The channel's id for it.
    pub(crate) id: Option<String>,
    /// How many lines of the merged text are its own.
    pub(crate) lines: usize,
}

impl UserMessage {
    /// With nothing attached.
    pub(crate) fn of(inbound: &Inbound, text: String) -> Self {
        Self {
            speaker: inbound.speaker.clone(),
            sent_at: inbound.sent_at,
            text,
            is_rewritten: inbound.foreign,
            is_for_admins: inbound.is_for_admins,
            id: None,
            occasion: inbound.occasion,
            excerpts: Vec::new(),
            images: Vec::new(),
            joins_turn: false,
            recalled: Vec::new(),
            merged: Vec::new(),
            had_foreign_text: false,
            is_erased: false,
            language: Language::default(),
        }
    }

    /// Whether it holds anything that `user` did not write. A picture may show anyone's words.
    pub(crate) fn is_foreign_to(&self, user: &UserId) -> bool {
        let is_own = |excerpt: &Excerpt| excerpt.user.as_ref() == Some(user);
        self.speaker.id != *user
            || self.is_rewritten
            || self.had_foreign_text
            || !self.images.is_empty()
            || self.recalled.iter().any(|it| it.is_foreign_to(user))
            || !self.excerpts.iter().all(is_own)
    }

    /// Drops what was overheard and recalled with it.
    pub(super) fn drop_background(&mut self) {
        let was_foreign = self.is_foreign_to(&self.speaker.id);
        self.excerpts.retain(|excerpt| !excerpt.relation.is_background());
        self.recalled.clear();
        self.had_foreign_text |= was_foreign;
    }

    /// The length of its text and of what it quotes, forwards or attaches.
    pub(super) fn chars_of_own_parts(&self) -> usize {
        let excerpts = self.excerpts.iter().filter(|it| it.relation != Relation::Overheard);
        excerpts.map(|it| &it.text).chain([&self.text]).map(|text| text.chars().count()).sum()
    }

    /// Keeps `chars` characters of its text, and as many of all that it quotes, forwards or attaches.
    pub(super) fn abridge(&mut self, chars: usize) {
        self.had_foreign_text |= self.is_foreign_to(&self.speaker.id);
        cut(&mut self.text, chars);
        let mut room = chars;
        self.excerpts.retain_mut(|excerpt| {
            if matches!(excerpt.relation, Relation::Overheard | Relation::Mentioned) {
                return true;
            }
            let had_room = room > 0;
            cut(&mut excerpt.text, room);
            room = room.saturating_sub(excerpt.text.chars().count());
            had_room
        });
    }

    pub(crate) fn has_background(&self) -> bool {
        !self.recalled.is_empty()
            || self.excerpts.iter().any(|excerpt| excerpt.relation.is_background())
    }
}
