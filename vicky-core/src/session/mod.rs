//! Sessions: the named branches of a conversation's tree.
//!
//! Each change of session is a landmark entry. The entries from one landmark to the next belong to
//! its session, so all here follows from the tree, and no crash can leave it half done.

mod erasing;
mod export;
mod turns;

use std::{fmt, sync::Arc};

use chrono::{DateTime, Utc};

pub use self::turns::{SessionStatistics, TreeTurn};
use crate::{
    agent::ending::TurnError,
    history::{History, Record},
    identity::ConversationId,
    store::{EntryId, Store, StoreError},
};

/// The session that a conversation begins in.
const FIRST: &str = "first";
const MAX_LANDMARKS: u32 = 1000;
const MAX_NAME_CHARS: usize = 64;

/// One branch of a conversation, with a context of its own.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Session {
    /// Eight hexadecimal digits, or `first`.
    pub id: String,
    /// What someone has called it.
    pub name: Option<String>,
    /// The last entry of each stretch that was spent in it, the newest first.
    ends: Vec<EntryId>,
}

impl Session {
    fn head(&self) -> Option<EntryId> {
        self.ends.first().copied().filter(|id| *id > 0)
    }
}

/// A change to the sessions of a conversation. A turn is given by its [`TreeTurn::id`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum SessionChange {
    /// Starts an empty session, perhaps with a name.
    New(Option<String>),
    /// Names the present one.
    Rename(String),
    /// Goes back to the one with this id, start of an id, or name.
    Resume(String),
    /// Starts a session with the context as it was after this turn, or as it is.
    Fork(Option<EntryId>),
    /// Moves the present session to the end of this turn, or with none, to its beginning.
    Navigate(Option<EntryId>),
    /// Takes this turn, or the newest, out of the context.
    Drop(Option<EntryId>),
}

/// Why a session was not changed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SessionError {
    /// No session has that id or name.
    #[error("there is no such session")]
    Unknown,
    /// Several have.
    #[error("that fits more than one session")]
    Ambiguous,
    /// The session has no such turn.
    #[error("there is no such turn")]
    NoSuchTurn,
    /// A name is one line of up to 64 characters.
    #[error("a name is one line of 1 to {MAX_NAME_CHARS} characters")]
    BadName,
    /// The context has no turn before its newest.
    #[error("there are no old turns to summarise")]
    NothingOld,
    /// A hook stopped it.
    #[error("a hook stopped it")]
    Vetoed,
}

/// Reads the sessions of one conversation.
#[derive(Clone)]
pub struct Sessions {
    store: Arc<dyn Store>,
    conversation: ConversationId,
}

impl Sessions {
    pub(crate) fn new(store: Arc<dyn Store>, conversation: ConversationId) -> Self {
        Self { store, conversation }
    }

    async fn head(&self) -> Result<EntryId, StoreError> {
        Ok(self.store.ancestors(&self.conversation, None, 1).await?.first().map_or(0, |it| it.id))
    }

    /// The sessions by their last use, the present one first. It looks back 1,000 changes.
    pub async fn list(&self) -> Result<Vec<Session>, StoreError> {
        let mut kept = Vec::new();
        for session in self.named_by_landmarks().await? {
            // Pruning may have taken all of an earlier session.
            if kept.is_empty() || self.last_used(&session).await?.is_some() {
                kept.push(session);
            }
        }
        Ok(kept)
    }

    async fn named_by_landmarks(&self) -> Result<Vec<Session>, StoreError> {
        let landmarks =
            self.store.landmarks(&self.conversation, EntryId::MAX, MAX_LANDMARKS).await?;
        let (mut end, mut sessions) = (self.head().await?, Vec::<Session>::new());
        let mut add = |id: String, name, end| match sessions.iter_mut().find(|it| it.id == id) {
            Some(session) => session.ends.push(end),
            None => sessions.push(Session { id, name, ends: vec![end] }),
        };
        for landmark in &landmarks {
            if let Record::Session { id, name } = Record::read(landmark)? {
                add(id, name, std::mem::replace(&mut end, landmark.id - 1));
            }
        }
        if landmarks.is_empty() || (end > 0 && landmarks.len() < MAX_LANDMARKS as usize) {
            add(FIRST.to_owned(), None, end);
        }
        Ok(sessions)
    }

    /// The session that turns go to.
    pub async fn present(&self) -> Result<Session, StoreError> {
        let first = || Session { id: FIRST.to_owned(), name: None, ends: Vec::new() };
        Ok(self.named_by_landmarks().await?.into_iter().next().unwrap_or_else(first))
    }

    /// When a session was last used.
    pub async fn last_used(&self, session: &Session) -> Result<Option<DateTime<Utc>>, StoreError> {
        let Some(head) = session.head() else { return Ok(None) };
        let entries = self.store.ancestors(&self.conversation, Some(head), 1).await?;
        Ok(entries.first().and_then(|it| DateTime::from_timestamp_millis(it.created_ms)))
    }

    /// The caller has the conversation's place in line.
    pub(crate) async fn apply(&self, change: SessionChange) -> Result<(), TurnError> {
        let fresh_id = || format!("{:08x}", fastrand::u32(..));
        let (id, name, parent) = match change {
            // It reads no record, so it also rescues an unreadable conversation.
            SessionChange::New(name) => (fresh_id(), name.map(checked).transpose()?, None),
            SessionChange::Rename(name) => {
                let present = self.present().await?;
                (present.id.clone(), Some(checked(name)?), present.head())
            }
            SessionChange::Resume(wanted) => {
                let found = find(self.list().await?, wanted.trim())?;
                (found.id.clone(), found.name.clone(), found.head())
            }
            SessionChange::Fork(None) => (fresh_id(), None, self.present().await?.head()),
            SessionChange::Fork(Some(turn)) => (fresh_id(), None, Some(self.end_of(turn).await?)),
            SessionChange::Navigate(turn) => {
                let Session { id, name, .. } = self.present().await?;
                let Some(turn) = turn else { return self.mark(id, name, None).await };
                (id, name, Some(self.end_of(turn).await?))
            }
            SessionChange::Drop(turn) => {
                let mut history =
                    History::load(Arc::clone(&self.store), self.conversation.clone()).await?;
                let drop = history.dropping(turn.unwrap_or(history.newest_turn()));
                return Ok(history.append(drop.ok_or(SessionError::NoSuchTurn)?).await?);
            }
        };
        self.mark(id, name, parent).await
    }

    /// The caller has the conversation's place in line. Another process may still be writing.
    pub(crate) async fn add(&self, record: Record) -> Result<(), StoreError> {
        loop {
            let head = self.head().await?;
            let parent = Some(head).filter(|it| *it > 0);
            match self.store.append(&self.conversation, record.entry(head + 1, parent)?).await {
                Err(StoreError::Conflict) => {}
                outcome => return outcome,
            }
        }
    }

    async fn end_of(&self, turn: EntryId) -> Result<EntryId, TurnError> {
        let turns = self.tree(&self.present().await?).await?;
        Ok(turns.iter().find(|it| it.id == turn).ok_or(SessionError::NoSuchTurn)?.end)
    }

    async fn mark(
        &self,
        id: String,
        name: Option<String>,
        parent: Option<EntryId>,
    ) -> Result<(), TurnError> {
        let entry = Record::Session { id, name }.entry(self.head().await? + 1, parent)?;
        Ok(self.store.append(&self.conversation, entry).await?)
    }
}

fn checked(name: String) -> Result<String, SessionError> {
    let name = name.trim();
    let fits =
        (1..=MAX_NAME_CHARS).contains(&name.chars().count()) && !name.contains(char::is_control);
    fits.then(|| name.to_owned()).ok_or(SessionError::BadName)
}

fn find(mut sessions: Vec<Session>, wanted: &str) -> Result<Session, SessionError> {
    let wanted = wanted.to_lowercase();
    let is_exact =
        |it: &Session| it.id == wanted || it.name.iter().any(|it| it.to_lowercase() == wanted);
    match sessions.iter().any(is_exact) {
        true => sessions.retain(is_exact),
        false => sessions.retain(|it| !wanted.is_empty() && it.id.starts_with(&wanted)),
    }
    let found = sessions.pop().ok_or(SessionError::Unknown)?;
    if sessions.is_empty() { Ok(found) } else { Err(SessionError::Ambiguous) }
}

impl fmt::Debug for Sessions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Sessions").field(&self.conversation).finish()
    }
}
