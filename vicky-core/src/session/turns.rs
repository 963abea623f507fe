//! The turns of a session, on its present path and beside it.

use std::collections::{BTreeMap, HashSet};

use super::{Session, Sessions};
use crate::{
    history::{Record, UserMessage},
    store::{EntryId, StoreError},
};

const PAGE: u32 = 128;
const MAX_ENTRIES: usize = 20_000;
const MAX_BYTES: usize = 32 << 20;

/// A turn in a session's tree.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct TreeTurn {
    /// The number of the entry that opened it.
    pub id: EntryId,
    /// The turn that it followed.
    pub parent: Option<EntryId>,
    /// What opened it.
    pub message: UserMessage,
    /// Whether it leads to where the session is now.
    pub is_on_path: bool,
    /// Its last entry.
    pub(super) end: EntryId,
}

/// Counts over the path that leads to where a session is now, summarised turns included.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SessionStatistics {
    /// Turns.
    pub turns: usize,
    /// People who have spoken in them.
    pub speakers: usize,
    /// Answers of the model.
    pub answers: usize,
    /// Calls of tools.
    pub calls: usize,
    /// Those that failed or were refused.
    pub failed_calls: usize,
    /// Times that old turns became a summary.
    pub summaries: usize,
}

/// Entries by their number, each with its parent.
pub(super) type Entries = BTreeMap<EntryId, (Option<EntryId>, Record)>;

impl Sessions {
    /// The newest entries that lead to any of `ends`, up to `most` of them.
    async fn read(&self, ends: &[EntryId], most: usize) -> Result<Entries, StoreError> {
        let (mut entries, mut bytes) = (Entries::new(), 0);
        for end in ends {
            let mut next = Some(*end);
            while let Some(from) = next.filter(|id| !entries.contains_key(id))
                && entries.len() < most
                && bytes < MAX_BYTES
            {
                let page = self
                    .store
                    .ancestors(&self.conversation, Some(from), PAGE.min(most as u32))
                    .await?;
                next = page.last().and_then(|it| it.parent);
                for entry in page {
                    bytes += entry.body.len();
                    entries.insert(entry.id, (entry.parent, Record::read(&entry)?));
                }
            }
        }
        Ok(entries)
    }

    pub(super) async fn path(&self, session: &Session) -> Result<Entries, StoreError> {
        self.read(session.head().as_slice(), MAX_ENTRIES).await
    }

    /// The newest thing that a person said in a session, if that was lately.
    pub async fn last_said(&self, session: &Session) -> Result<Option<UserMessage>, StoreError> {
        let said =
            |(_, record)| if let Record::User(message) = record { Some(message) } else { None };
        Ok(self.read(session.head().as_slice(), 32).await?.into_values().rev().find_map(said))
    }

    /// The turns of a session, oldest first, with those on branches that it has left.
    pub async fn tree(&self, session: &Session) -> Result<Vec<TreeTurn>, StoreError> {
        let entries = self.read(&session.ends, MAX_ENTRIES).await?;
        let path: HashSet<_> =
            std::iter::successors(session.head(), |id| entries.get(id)?.0).collect();
        let (mut turns, mut turn_of) = (BTreeMap::<EntryId, TreeTurn>::new(), BTreeMap::new());
        for (id, (parent, record)) in entries {
            let mut turn = parent.and_then(|parent| turn_of.get(&parent).copied());
            match record {
                Record::User(message) if !message.joins_turn => {
                    let (parent, is_on_path) = (turn.replace(id), path.contains(&id));
                    turns.insert(id, TreeTurn { id, parent, message, is_on_path, end: id });
                }
                Record::User(_)
                | Record::Assistant { .. }
                | Record::Outcome { .. }
                | Record::Notice { .. } => {
                    turn.and_then(|turn| turns.get_mut(&turn))
                        .into_iter()
                        .for_each(|it| it.end = id);
                }
                _ => {}
            }
            turn_of.extend(turn.map(|turn| (id, turn)));
        }
        Ok(turns.into_values().collect())
    }

    /// Counts what a session holds.
    pub async fn statistics(&self, session: &Session) -> Result<SessionStatistics, StoreError> {
        let (mut counts, mut speakers) = (SessionStatistics::default(), HashSet::new());
        for (_, record) in self.path(session).await?.into_values() {
            match record {
                Record::User(message) => {
                    counts.turns += usize::from(!message.joins_turn);
                    speakers.insert(message.speaker.id);
                }
                Record::Assistant { calls, .. } => {
                    (counts.answers, counts.calls) =
                        (counts.answers + 1, counts.calls + calls.len());
                }
                Record::Outcome { outcome, .. } => {
                    counts.failed_calls += usize::from(outcome.is_error)
                }
                Record::Summary { .. } => counts.summaries += 1,
                _ => {}
            }
        }
        Ok(SessionStatistics { speakers: speakers.len(), ..counts })
    }
}
