//! Says which messages, memories and sentences of a conversation are to go.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use unicode_segmentation::UnicodeSegmentation;

use super::phrases::{Keywords, Phrases};
use crate::{
    identity::UserId,
    inbound::Inbound,
    memory::Recalled,
    store::{EntryId, NoteId, NoteKind},
    text::fingerprint,
};

const COMMAND: &str = "forget";

/// Whether a message is the command `/forget`.
pub fn asks_to_forget(text: &str) -> bool {
    Inbound::parse_command(text).is_some_and(|(name, _)| name.eq_ignore_ascii_case(COMMAND))
}

/// A message's text as it may be recorded. `/forget` loses its words, because they name what is to go.
pub fn recordable(text: &str) -> &str {
    if asks_to_forget(text) { "/forget" } else { text }
}

/// A message, or a copy of one, as any store has it.
#[derive(Debug, Clone, Copy)]
pub struct Said<'a> {
    /// Who sent it. It is none for the agent's own messages, and where that is not known.
    pub user: Option<&'a UserId>,
    /// The channel's id for it.
    pub id: Option<&'a str>,
    /// Its words.
    pub text: &'a str,
    /// When it was sent, in milliseconds since 1970.
    pub at_ms: i64,
}

impl<'a> Said<'a> {
    /// A message on its way to the agent.
    pub fn of(inbound: &'a Inbound) -> Self {
        Self {
            user: Some(&inbound.speaker.id),
            id: inbound.id.as_deref(),
            text: &inbound.text,
            at_ms: inbound.sent_at.timestamp_millis(),
        }
    }
}

/// What must be erased from one conversation. It grows as [`Forgetting::take_in`] finds messages.
///
/// It is stored until the erasing is over. Version 0.1.0 stored it too: add fields, and never rename one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Forgetting {
    /// Memories, of which a context may hold copies.
    pub memories: BTreeSet<NoteId>,
    /// Messages, each by its [`Forgetting::mark`].
    pub messages: BTreeSet<u64>,
    /// People of whom everything goes.
    pub people: BTreeSet<UserId>,
    /// Whether everything of everyone goes.
    pub takes_everyone: bool,
    /// If this is set, [`Forgetting::set_words`] takes only this person's messages.
    pub owner: Option<UserId>,
    /// The channel's id of the message that asks for this. Its turn goes on, and its answer is sent.
    pub request: Option<String>,
    words: Keywords,
    /// When the oldest of what has been found was said, in milliseconds since 1970.
    since_ms: i64,
    /// What is said after this time stays.
    until_ms: i64,
    /// Whether the messages were taken back on their platform. That makes the costly part wait.
    is_recall: bool,
    /// The channel's ids of the messages that go, each with its sender once that is known.
    ids: BTreeMap<String, Option<UserId>>,
    /// The channel's ids of the agent's own messages that go.
    own_ids: BTreeSet<String>,
    /// The channel's ids of messages that stay, though the answers to them go.
    questions: BTreeSet<String>,
    phrases: Phrases,
    /// Whether someone other than the owner has used `words`.
    are_words_shared: bool,
    /// The first entry of the history that may have to change.
    pub(crate) first_entry: Option<EntryId>,
    /// The summaries that were made of anything that goes.
    pub(crate) summaries: BTreeSet<EntryId>,
    /// Each message that has been found, by its id or else its time, with its mark.
    #[serde(skip)]
    found: BTreeMap<String, u64>,
    /// The marks of those messages and of their copies, which may have been cut.
    found_marks: BTreeSet<u64>,
}

impl Default for Forgetting {
    /// One that takes nothing yet, and spares all that is said from now on.
    fn default() -> Self {
        Self {
            memories: BTreeSet::new(),
            messages: BTreeSet::new(),
            people: BTreeSet::new(),
            takes_everyone: false,
            words: Keywords::default(),
            owner: None,
            request: None,
            since_ms: i64::MAX,
            until_ms: chrono::Utc::now().timestamp_millis(),
            is_recall: false,
            ids: BTreeMap::new(),
            own_ids: BTreeSet::new(),
            questions: BTreeSet::new(),
            phrases: Phrases::default(),
            are_words_shared: false,
            first_entry: None,
            summaries: BTreeSet::new(),
            found: BTreeMap::new(),
            found_marks: BTreeSet::new(),
        }
    }
}

impl Forgetting {
    pub(super) fn of_recalls(ids: &[String]) -> Self {
        let ids = ids.iter().map(|id| (id.clone(), None)).collect();
        Self { ids, is_recall: true, ..Self::default() }
    }

    /// Stands for these words of this person, wherever they are repeated or quoted.
    pub fn mark(user: &UserId, text: &str) -> u64 {
        fingerprint(&[user.as_str(), text.trim()])
    }

    /// Has the messages go that hold all of these words.
    pub fn set_words(&mut self, words: &str) {
        self.words = Keywords::new(words);
    }

    /// Whether the messages were taken back on their platform.
    pub fn is_recall(&self) -> bool {
        self.is_recall
    }

    /// When the oldest of what has been found was said. It is the largest value while nothing has.
    pub fn since_ms(&self) -> i64 {
        self.since_ms
    }

    /// What is said after this time stays.
    pub fn until_ms(&self) -> i64 {
        self.until_ms
    }

    /// The channel's ids of the messages that go.
    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.ids.keys().map(String::as_str)
    }

    /// The messages that have been found, each by its id or else its time, with its mark.
    pub fn found(&self) -> impl Iterator<Item = (&str, u64)> {
        self.found.iter().map(|(id, mark)| (id.as_str(), *mark))
    }

    /// The people of whom anything goes.
    pub(crate) fn senders(&self) -> BTreeSet<&UserId> {
        self.people.iter().chain(&self.owner).chain(self.ids.values().flatten()).collect()
    }

    /// Texts of which a stored record must hold one to be from before `since_ms` and go all the same.
    pub(crate) fn search_terms(&self) -> Vec<&str> {
        if self.takes_everyone || (!self.words.is_empty() && self.owner.is_none()) {
            return vec![""];
        }
        let unknown = self.ids.iter().filter(|(_, sender)| sender.is_none());
        let people = self.people.iter().chain(&self.owner).map(UserId::as_str);
        people.chain(unknown.map(|(id, _)| id.as_str())).collect()
    }

    /// Whether everything of this person goes.
    pub fn takes_all_of(&self, user: &UserId) -> bool {
        self.takes_everyone || self.people.contains(user)
    }

    /// Whether the message with this id goes. A platform's ids can collide, so the sender counts too.
    pub fn takes_id(&self, id: &str, user: Option<&UserId>) -> bool {
        let is_same_sender =
            |sender: &Option<UserId>| sender.as_ref().zip(user).is_none_or(|(a, b)| a == b);
        self.ids.get(id).is_some_and(is_same_sender)
            || (user.is_none() && self.own_ids.contains(id))
    }

    /// Whether a message goes.
    pub fn takes(&self, said: Said<'_>) -> bool {
        let is_selected = |user: &UserId| {
            let may_match_words = self.owner.as_ref().is_none_or(|owner| owner == user);
            self.takes_all_of(user)
                || self.messages.contains(&Self::mark(user, said.text))
                || (may_match_words && self.has_its_words(said.text))
        };
        said.id.is_some_and(|id| self.takes_id(id, said.user))
            || (said.at_ms <= self.until_ms && said.user.is_some_and(is_selected))
    }

    /// Whether a message goes, of which only the sender and the words are known.
    pub(crate) fn takes_words_of(&self, user: &UserId, text: &str) -> bool {
        self.takes(Said { user: Some(user), id: None, text, at_ms: self.until_ms })
            || self.found_marks.contains(&Self::mark(user, text))
    }

    /// Whether the answers to the message with this id and sender go.
    pub fn takes_answers_to(&self, id: &str, sender: Option<&UserId>) -> bool {
        self.takes_id(id, sender) || self.questions.contains(id)
    }

    pub(crate) fn takes_memory(&self, memory: &Recalled) -> bool {
        let (user, at_ms) = (Some(&memory.user), memory.said_at.timestamp_millis());
        // A model may have made someone else's fact of this person's words.
        let is_retold = memory.is_foreign
            && memory.kind != NoteKind::Message
            && self.remove_from_stored(&mut memory.text.clone(), at_ms, user);
        is_retold
            || self.memories.contains(&memory.id)
            || self.takes(Said { user, id: None, text: &memory.text, at_ms })
    }

    pub(crate) fn has_its_words(&self, text: &str) -> bool {
        self.words.are_in(text)
    }

    /// Looks at a stored message, and says whether it goes. If so, its copies, the answers to it and
    /// the sentences that repeat it go too.
    pub fn take_in(&mut self, said: Said<'_>) -> bool {
        if !self.takes(said) {
            if said.user.is_some() {
                self.phrases.add_of_others(said.text);
                self.are_words_shared |=
                    said.user != self.owner.as_ref() && self.has_its_words(said.text);
            }
            return false;
        }
        // An earlier request holds no words, and its confirmation may still be on its way.
        if asks_to_forget(said.text) && !self.is_recall {
            return true;
        }
        self.add_text(said.text, said.at_ms);
        if let Some(user) = said.user {
            self.ids.extend(said.id.map(|id| (id.to_owned(), Some(user.clone()))));
            let key = said.id.map_or_else(|| said.at_ms.to_string(), str::to_owned);
            let mark = Self::mark(user, said.text);
            self.found.entry(key).or_insert(mark);
            self.found_marks.insert(mark);
        }
        true
    }

    /// Looks at a text of the agent's, to learn which capitalised words are no names.
    pub fn take_in_answer(&mut self, text: &str) {
        self.phrases.add_of_agent(text);
    }

    /// Has the sentences go that repeat this text, and were written since it was said.
    pub fn add_text(&mut self, text: &str, said_ms: i64) {
        self.phrases.add(text, said_ms);
        self.note_time(said_ms);
    }

    /// Notes that something which goes was said at this time.
    pub fn note_time(&mut self, said_ms: i64) {
        self.since_ms = self.since_ms.min(said_ms);
    }

    /// Has the quotes of one of the agent's own messages go.
    pub fn add_own_message(&mut self, id: &str) {
        self.ids.remove(id);
        self.own_ids.insert(id.to_owned());
    }

    pub(crate) fn add_question(&mut self, id: &str) {
        self.questions.insert(id.to_owned());
    }

    /// Whether the agent's text has a sentence that goes. `to` is the person whom it answers.
    pub fn is_repeated_in(&self, text: &str, written_ms: i64, to: Option<&UserId>) -> bool {
        self.remove_repeats(&mut text.to_owned(), written_ms, to)
    }

    /// Whether a summary shows by itself that it holds something which goes. Summaries name people
    /// by their ids.
    pub(crate) fn shows_in_summary(&self, summary: &str, written_ms: i64) -> bool {
        self.takes_everyone
            || self.people.iter().any(|user| Keywords::new(user.as_str()).are_in(summary))
            || self.is_repeated_in(summary, written_ms, None)
    }

    /// Removes the sentences that go from the agent's text, and says whether there were any.
    pub fn remove_repeats(&self, text: &mut String, written_ms: i64, to: Option<&UserId>) -> bool {
        self.remove_sentences(text, written_ms, to, Phrases::is_repeated_by)
    }

    /// Does the same for a text that `owner` has had stored, such as a reminder or a fact. Unless
    /// something of theirs goes, a sentence must do more than share a phrase.
    pub fn remove_from_stored(
        &self,
        text: &mut String,
        written_ms: i64,
        owner: Option<&UserId>,
    ) -> bool {
        let is_own =
            owner.is_some_and(|owner| self.takes_everyone || self.senders().contains(owner));
        let goes = if is_own { Phrases::is_repeated_by } else { Phrases::is_retold_by };
        self.remove_sentences(text, written_ms, owner, goes)
    }

    fn remove_sentences(
        &self,
        text: &mut String,
        written_ms: i64,
        to: Option<&UserId>,
        goes: fn(&Phrases, &str, i64) -> bool,
    ) -> bool {
        if self.phrases.is_empty() || written_ms < self.since_ms {
            return false;
        }
        // Otherwise `/forget the` would empty everyone's answers.
        let counts_words = !self.are_words_shared || (to.is_some() && to == self.owner.as_ref());
        let (mut kept, mut has_removed) = (String::new(), false);
        for sentence in text.split_sentence_bounds() {
            if goes(&self.phrases, sentence, written_ms)
                || (counts_words && self.has_its_words(sentence))
            {
                has_removed = true;
                if sentence.ends_with('\n') && !kept.is_empty() && !kept.ends_with('\n') {
                    kept.push('\n');
                }
            } else {
                kept.push_str(sentence);
            }
        }
        if has_removed {
            kept.trim_end().clone_into(text);
        }
        has_removed
    }

    /// Does the same for each string and number in a call's arguments.
    pub(crate) fn remove_repeats_in_json(&self, value: &mut Value, written_ms: i64) -> bool {
        let in_each = |values: &mut dyn Iterator<Item = &mut Value>| {
            values.fold(false, |any, value| self.remove_repeats_in_json(value, written_ms) | any)
        };
        match value {
            Value::String(text) => self.remove_repeats(text, written_ms, None),
            Value::Array(items) => in_each(&mut items.iter_mut()),
            Value::Object(fields) => in_each(&mut fields.values_mut()),
            // A person who once wrote "5" must not change every call that has a 5.
            Value::Number(number) => {
                let digits = number.to_string();
                let is_repeat = digits.len() > 3 && self.is_repeated_in(&digits, written_ms, None);
                if is_repeat {
                    *value = 0.into();
                }
                is_repeat
            }
            Value::Null | Value::Bool(_) => false,
        }
    }
}
