//! Searches the messages of all chats and runs as one list, from the newest to the oldest.
//!
//! The stored chat log has every message that was heard, and is read a page at a time. Three small
//! sources add to it, and are read whole:
//!
//! - The archives have the steps of turns and errors, also of those that the log no longer has.
//! - Memory has the messages that were not heard, and those that are being handled.
//! - The caller's namespace has an archive of its own runs.

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
};

use crate::routes::console::has_words;
use vicky_chat::{ChatBrowser, LoggedMessage};
use vicky_core::{
    Agent, ConversationId, StoreError, TraceArchive, TraceOutcome, TraceRecord, UserId,
};

/// One request reads at most this many pages of the chat log, and then says where to go on.
const MAX_PAGES: usize = 20;
/// A message can join a burst, which can join a running turn.
const MAX_JOINS: usize = 2;

/// A place in the list. A later one is greater.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position {
    time_us: i64,
    id: String,
}

impl Position {
    pub(crate) const NEWEST: Self = Self::before(i64::MAX);

    /// The place of all messages before this time.
    pub(crate) const fn before(time_us: i64) -> Self {
        Self { time_us, id: String::new() }
    }

    fn of(record: &TraceRecord) -> Self {
        Self { time_us: record.sent_at.timestamp_micros(), id: record.id.clone() }
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (time, id) = text.split_once('.')?;
        Some(Self { time_us: time.parse().ok()?, id: id.to_owned() })
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.time_us, self.id)
    }
}

pub(crate) struct Filter {
    pub(crate) chat: Option<ConversationId>,
    /// In lower case.
    pub(crate) words: String,
    pub(crate) user: Option<UserId>,
    pub(crate) outcome: Option<TraceOutcome>,
    pub(crate) since_us: i64,
    pub(crate) before: Position,
    pub(crate) with_own: bool,
}

impl Filter {
    /// Checks all but the outcome, which may take a look-up.
    fn admits(&self, LoggedMessage { record, summary, is_own, .. }: &LoggedMessage) -> bool {
        let texts =
            [record.text.as_str(), &record.speaker.name, record.speaker.id.as_str(), &record.id];
        // People paste the whole line that a chat got.
        let names_its_error = summary.error.as_ref().is_some_and(|id| self.words.contains(id));
        (self.with_own || !is_own)
            && record.sent_at.timestamp_micros() >= self.since_us
            && self.user.as_ref().is_none_or(|user| record.speaker.id == *user)
            && self.chat.as_ref().is_none_or(|chat| record.conversation == chat.to_string())
            && (self.words.is_empty() || names_its_error || has_words(&self.words, texts))
    }
}

pub(crate) struct Search<'a> {
    pub(crate) agent: &'a Agent,
    pub(crate) runs: &'a TraceArchive,
    /// None for a caller who may not see the chats.
    pub(crate) chats: Option<&'a ChatBrowser>,
    pub(crate) filter: Filter,
}

/// A message's conversation and id.
type Key = (String, String);
type Archived = HashMap<Key, TraceRecord>;

fn key_of(record: &TraceRecord) -> Key {
    (record.conversation.clone(), record.id.clone())
}

fn from_archive(record: &TraceRecord) -> LoggedMessage {
    LoggedMessage {
        summary: record.summary(),
        record: record.clone(),
        is_own: false,
        answers: Vec::new(),
        is_archived: false,
        is_under_way: false,
    }
}

/// Puts the archived steps of a logged message before those that have come later.
fn with_its_steps(mut message: LoggedMessage, archived: &Archived) -> LoggedMessage {
    let has_more = message.is_archived || message.summary.error.is_some();
    if let Some(whole) =
        archived.get(&key_of(&message.record)).filter(|_| has_more && !message.is_under_way)
    {
        // The first step is the verdict, which both have.
        let later = std::mem::replace(&mut message.record.steps, whole.steps.clone());
        message
            .record
            .steps
            .extend(later.into_iter().skip(1).filter(|step| !whole.steps.contains(step)));
    }
    message
}

impl Search<'_> {
    /// Up to `limit` messages, the newest first, and where to go on if there may be more.
    pub(crate) async fn page(
        &self,
        limit: usize,
    ) -> Result<(Vec<LoggedMessage>, Option<Position>), StoreError> {
        let archived = self.archived().await?;
        let mut unstored = self.unstored(&archived);
        let (mut found, mut from) = (Vec::new(), self.filter.before.clone());
        for _ in 0..MAX_PAGES {
            let (stored, next) = self.stored_before(&from).await?;
            let mut window = match &next {
                Some(next) => unstored.split_off(&(next.clone(), String::new())),
                None => std::mem::take(&mut unstored),
            };
            for message in stored {
                let place = (Position::of(&message.record), message.record.conversation.clone());
                if window.get(&place).is_none_or(|known| !known.is_under_way) {
                    window.insert(place, message);
                }
            }
            for message in window.into_values().rev().filter(|it| self.filter.admits(it)) {
                let message = self.with_final_outcome(message, &archived).await?;
                if self.filter.outcome.is_some_and(|wanted| message.summary.outcome != wanted) {
                    continue;
                }
                if found.len() == limit {
                    let next = found.last().map(|last: &LoggedMessage| Position::of(&last.record));
                    return Ok((found, next));
                }
                found.push(with_its_steps(message, &archived));
            }
            match next.filter(|next| next.time_us >= self.filter.since_us) {
                Some(next) => from = next,
                None => return Ok((found, None)),
            }
        }
        Ok((found, Some(from)))
    }

    /// A turn that was resumed has two records, of which the newer counts.
    async fn archived(&self) -> Result<Archived, StoreError> {
        let mut records = self.runs.all().await?;
        if let Some(chats) = self.chats {
            chats.flush().await?;
            records.extend(chats.archived().await?);
        }
        Ok(records.into_iter().rev().map(|record| (key_of(&record), record)).collect())
    }

    /// What the archives and memory have, by its place and its conversation.
    fn unstored(&self, archived: &Archived) -> BTreeMap<(Position, String), LoggedMessage> {
        let recent = self.chats.map(|chats| chats.recent(self.filter.chat.as_ref()));
        let all = archived.values().map(from_archive).chain(recent.into_iter().flatten());
        all.map(|it| ((Position::of(&it.record), it.record.conversation.clone()), it))
            .filter(|((position, _), _)| *position < self.filter.before)
            .collect()
    }

    async fn stored_before(
        &self,
        from: &Position,
    ) -> Result<(Vec<LoggedMessage>, Option<Position>), StoreError> {
        let Some(chats) = self.chats else { return Ok((Vec::new(), None)) };
        let page = chats.stored_before(self.filter.chat.as_ref(), (from.time_us, &from.id)).await?;
        Ok((page.messages, page.next.map(|(time_us, id)| Position { time_us, id })))
    }

    /// A merged message has fared as the turn that took it. One that a crash has cut off is not running.
    async fn with_final_outcome(
        &self,
        mut message: LoggedMessage,
        archived: &Archived,
    ) -> Result<LoggedMessage, StoreError> {
        if !matches!(message.summary.outcome, TraceOutcome::Merged | TraceOutcome::Running) {
            return Ok(message);
        }
        let Ok(chat) = message.record.conversation.parse() else { return Ok(message) };
        for _ in 0..MAX_JOINS {
            let is_merged = message.summary.outcome == TraceOutcome::Merged;
            let Some(id) = message.summary.joined.clone().filter(|_| is_merged) else { break };
            let logged = match self.chats {
                Some(chats) => chats.message(&chat, &id).await,
                None => None,
            };
            let kept = || archived.get(&(chat.to_string(), id.clone())).map(from_archive);
            let Some(taker) = logged.or_else(kept) else { break };
            (message.summary, message.is_under_way) = (taker.summary, taker.is_under_way);
        }
        if message.summary.outcome == TraceOutcome::Running
            && !message.is_under_way
            && !self.agent.is_busy(&chat).await?
        {
            message.summary.outcome = TraceOutcome::Stopped;
        }
        Ok(message)
    }
}
