//! Where memories and the passages of documents are kept, with their indexes.

use std::fmt;

use async_trait::async_trait;
use chrono::{DateTime, FixedOffset, Utc};

use crate::{
    identity::{ConversationId, ConversationKind, UserId},
    store::StoreError,
};

/// A note's number. None is used twice.
pub type NoteId = i64;

/// Where a note may be found. Every read names one.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Scope {
    /// In this chat alone.
    Chat(ConversationId),
    /// Wherever one person speaks. [`Scope::person`] makes one.
    #[non_exhaustive]
    Person(String),
    /// By those who are granted this collection of documents.
    Collection(String),
}

impl Scope {
    /// That of `user`, as the channel of `chat` knows them. Another channel may use the same id for
    /// someone else.
    pub fn person(chat: &ConversationId, user: &UserId) -> Self {
        Self::Person(match chat.kind() {
            ConversationKind::Group | ConversationKind::Private => format!("chat/{user}"),
            ConversationKind::Console => format!("console/{user}"),
            ConversationKind::Api => {
                format!("api/{}/{user}", chat.namespace().unwrap_or_default())
            }
        })
    }

    /// Reads what `to_string` has written.
    pub fn parse(text: &str) -> Option<Self> {
        match text.split_once(':')? {
            ("person", who) => Some(Self::Person(who.to_owned())),
            ("collection", name) => Some(Self::Collection(name.to_owned())),
            _ => text.parse().ok().map(Self::Chat),
        }
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Chat(chat) => chat.fmt(f),
            Self::Person(who) => write!(f, "person:{who}"),
            Self::Collection(name) => write!(f, "collection:{name}"),
        }
    }
}

/// What a note holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum NoteKind {
    /// What a person said. Its key is unique in its scope.
    Message,
    /// What was learnt from messages.
    Fact,
    /// How a person wants to be answered.
    Preference,
    /// The record of a file. Its key is unique in its scope.
    File,
    /// A piece of the file with the same key.
    Passage,
}

impl NoteKind {
    /// The name under which it is stored.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Message => "message",
            Self::Fact => "fact",
            Self::Preference => "preference",
            Self::File => "file",
            Self::Passage => "passage",
        }
    }

    /// Whether notes of this kind are read in a row, so that neighbours explain each other.
    pub fn is_ordered(self) -> bool {
        matches!(self, Self::Message | Self::Passage)
    }
}

/// One stored row. Every index can be made anew from these.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Note {
    /// Given by the store.
    pub id: NoteId,
    /// Its place in its scope, given by the store. Ordered kinds count up from 1, and the others
    /// from [`Note::UNORDERED`].
    pub position: u32,
    /// Where it may be found.
    pub scope: Scope,
    /// What it is.
    pub kind: NoteKind,
    /// What its writer looks it up by.
    pub key: String,
    /// Whose it is.
    pub owner: Option<UserId>,
    /// When it was said.
    pub said_at: DateTime<FixedOffset>,
    /// When it was stored or last touched, in milliseconds since 1970.
    pub fresh_ms: i64,
    /// Whether a model has yet to work on it.
    pub is_pending: bool,
    /// Its words.
    pub text: String,
    /// JSON that a store keeps as it is.
    pub details: String,
}

impl Note {
    /// The first position of the kinds that have no order.
    pub const UNORDERED: u32 = 1 << 31;

    /// A note of this moment, with no key, owner or details.
    pub fn new(scope: Scope, kind: NoteKind, text: impl Into<String>) -> Self {
        let now = Utc::now();
        Self {
            id: 0,
            position: 0,
            scope,
            kind,
            key: String::new(),
            owner: None,
            said_at: now.fixed_offset(),
            fresh_ms: now.timestamp_millis(),
            is_pending: false,
            text: text.into(),
            details: "{}".to_owned(),
        }
    }
}

/// What a note is found by. Of ASCII, a term has only digits and small letters.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Terms {
    /// With repeats. A note that has none is in no index, and gets no vector.
    pub all: Vec<String>,
    /// How many of them count toward its length.
    pub length: u32,
}

/// Changes that happen together or not at all.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct NoteChange {
    /// Nothing happens if one of these is gone, so that slow work cannot undo a forgetting.
    pub requires: Vec<NoteId>,
    /// Notes to delete, first of all.
    pub remove: Vec<NoteId>,
    /// New notes, each with the number of positions to leave empty before it.
    pub add: Vec<(Note, Terms, u32)>,
    /// New details and terms for a note, which keeps its vector.
    pub rewrite: Vec<(NoteId, String, Terms)>,
    /// Notes that are no longer pending.
    pub settle: Vec<NoteId>,
    /// Notes that are fresh again.
    pub touch: Vec<NoteId>,
}

/// Which notes of a scope to read.
#[derive(Debug, Clone)]
pub enum NoteQuery {
    /// Those with these ids.
    Ids(Vec<NoteId>),
    /// Those at these positions.
    Positions(Vec<u32>),
    /// Those of a kind with a key.
    Key(NoteKind, String),
    /// The newest of a kind.
    Last(NoteKind),
    /// Up to `limit` of a kind, in the order of their ids.
    Page {
        /// Their kind.
        kind: NoteKind,
        /// Only this person's.
        owner: Option<UserId>,
        /// Only those that are pending.
        only_pending: bool,
        /// Only those with a higher id.
        after: NoteId,
        /// How many.
        limit: u32,
    },
}

/// A term's occurrence in one note.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Posting {
    /// The note's position.
    pub position: u32,
    /// How often it has the term.
    pub count: u32,
    /// Its [`Terms::length`], which may be rounded.
    pub length: f32,
}

/// What one scope's index says about some terms.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Postings {
    /// The number of notes in the index.
    pub notes: u64,
    /// The sum of their lengths.
    pub length: u64,
    /// For each term, in the order in which they were asked for. Each list is in the order of positions.
    pub by_term: Vec<Vec<Posting>>,
}

/// Keeps notes, and finds them by terms and by vectors. Ranking is left to the caller, so that it
/// is the same on every store.
#[async_trait]
pub trait NoteStore: Send + Sync + 'static {
    /// Gives the id of each new note, or none where a unique key is taken. Gives none at all if a
    /// required note is gone.
    async fn change(&self, change: NoteChange) -> Result<Option<Vec<Option<NoteId>>>, StoreError>;

    /// Reads notes.
    async fn notes(&self, scope: &Scope, query: NoteQuery) -> Result<Vec<Note>, StoreError>;

    /// Each scope that has notes, with their number.
    async fn scopes(&self) -> Result<Vec<(Scope, u64)>, StoreError>;

    /// Looks terms up.
    async fn postings(&self, scope: &Scope, terms: &[String]) -> Result<Postings, StoreError>;

    /// Up to `limit` indexed notes that have no vector from `model`, in one scope or in any.
    async fn unembedded(
        &self,
        scope: Option<&Scope>,
        model: &str,
        limit: u32,
    ) -> Result<Vec<Note>, StoreError>;

    /// Gives vectors to those of the notes that still exist. An empty one matches nothing.
    async fn embed(&self, model: &str, vectors: Vec<(NoteId, Vec<f32>)>) -> Result<(), StoreError>;

    /// The positions of the `limit` nearest notes with their cosines, the nearest first.
    async fn nearest(
        &self,
        scope: &Scope,
        model: &str,
        vector: &[f32],
        limit: usize,
    ) -> Result<Vec<(u32, f32)>, StoreError>;

    /// Drops all vectors, so that every indexed note lacks one.
    async fn clear_vectors(&self) -> Result<(), StoreError>;
}
