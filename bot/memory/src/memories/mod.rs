//! What people have said in each chat, and the facts that were learnt from it.

mod commands;
mod distil;
mod expiry;
mod facts;
mod forget;
mod messages;
mod preferences;
mod recall;
mod schedule;
mod selection;
mod tools;
mod transfer;

use std::{collections::HashSet, fmt, sync::Arc, time::Duration};

use parking_lot::{Mutex, RwLock};
use tokio::sync::Notify;
use vicky_core::{
    ConversationId, Crontab, StateStore, Tool, ToolGroup, UserId, Zone,
    notes::{Note, NoteKind, NoteStore, Scope},
};

pub use self::{
    selection::Selection,
    transfer::{Imported, Saying},
};
use crate::{Hit, MemoryError, Query, Retriever, pages::Pages};

const NAMESPACE: &str = "memory";
const DAY: Duration = Duration::from_secs(24 * 3600);

/// How much is recalled, and for how long it is kept. A limit or a time of zero is none.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct MemorySettings {
    /// Memories for each message, preferences aside. Zero recalls none. Default: 5.
    pub top_k: usize,
    /// Estimated tokens for them, preferences included. Default: 800.
    pub token_budget: usize,
    /// Facts of one person in one chat. Past it, the lightest go. Default: 500.
    pub max_per_user: usize,
    /// How long a fact is kept that is neither recalled nor well connected. Default: 90 days.
    pub expiry: Duration,
    /// How long a message is kept. Default: 30 days.
    pub raw_retention: Duration,
    /// The same for one that has been distilled. Default: 7 days.
    pub distilled_retention: Duration,
    /// When all chats are distilled. Default: never.
    pub schedule: Option<Crontab>,
    /// The zone of the schedule, and of the days that notes are found by. Default: UTC.
    pub zone: Zone,
    /// Whether a chat is also distilled after each turn. Default: no.
    pub distils_each_turn: bool,
    /// Chats that are distilled at the same time. Default: 10.
    pub concurrent_chats: usize,
}

impl Default for MemorySettings {
    fn default() -> Self {
        Self {
            top_k: 5,
            token_budget: 800,
            max_per_user: 500,
            expiry: DAY * 90,
            raw_retention: DAY * 30,
            distilled_retention: DAY * 7,
            schedule: None,
            zone: Zone::default(),
            distils_each_turn: false,
            concurrent_chats: 10,
        }
    }
}

/// Long-term memory, for [`AgentBuilder::memory`](vicky_core::AgentBuilder::memory). Clones share it.
///
/// It holds people's own words and never the agent's, so nothing that is recalled is stored again.
#[derive(Clone)]
pub struct Memories(Arc<Shared>);

struct Shared {
    retriever: Retriever,
    state: Arc<dyn StateStore>,
    settings: RwLock<Arc<MemorySettings>>,
    /// Chats that are to be distilled because a turn has ended.
    due: Mutex<HashSet<ConversationId>>,
    became_due: Notify,
    /// Held from looking for a duplicate to storing a fact.
    learning: tokio::sync::Mutex<()>,
}

impl Memories {
    /// The [`ToolSpec::group`](vicky_core::ToolSpec::group) of its tools and commands.
    pub const TOOL_GROUP: &str = "memory";

    /// A memory in `store` that searches by words, with the default settings.
    pub fn in_store(store: impl NoteStore + StateStore) -> Self {
        let store = Arc::new(store);
        Self::new(Retriever::new(Arc::clone(&store) as _), store)
    }

    /// A memory with the default settings, whose `retriever` may have models and serve others too.
    pub fn new(retriever: Retriever, state: Arc<dyn StateStore>) -> Self {
        let (settings, due, became_due, learning) = Default::default();
        Self(Arc::new(Shared { retriever, state, settings, due, became_due, learning }))
    }

    /// Replaces the settings.
    pub fn configure(&self, settings: MemorySettings) {
        *self.0.settings.write() = Arc::new(settings);
    }

    fn tools_and_commands(&self) -> Vec<Arc<dyn Tool>> {
        let mut tools = Arc::new(tools::Tools(self.clone())).tools();
        tools.extend(commands::all(self));
        tools
    }

    /// Searches a chat, and what the one who asks has shared.
    pub async fn search(
        &self,
        chat: &ConversationId,
        query: &Query,
    ) -> Result<Vec<Hit>, MemoryError> {
        self.search_among(chat, query, |_| true).await
    }

    async fn search_among(
        &self,
        chat: &ConversationId,
        query: &Query,
        is_wanted: impl Fn(&Note) -> bool + Sync,
    ) -> Result<Vec<Hit>, MemoryError> {
        let settings = self.settings();
        let weigh = |note: &Note| match note.kind {
            _ if !is_wanted(note) => 0.0,
            NoteKind::Message => 1.0,
            _ => 1.0 + expiry::weight(note, &settings),
        };
        self.0.retriever.search(&scopes(chat, query.asker.as_ref()), query, &weigh).await
    }

    /// The facts and preferences of a chat, with those that were shared from it, oldest first. Of one
    /// person, with all that they have shared.
    pub async fn facts(
        &self,
        chat: &ConversationId,
        of: Option<&UserId>,
    ) -> Result<Vec<Note>, MemoryError> {
        self.notes(chat, of, &[NoteKind::Fact, NoteKind::Preference]).await
    }

    /// Like [`Memories::facts`], with the messages too.
    pub async fn all(
        &self,
        chat: &ConversationId,
        of: Option<&UserId>,
    ) -> Result<Vec<Note>, MemoryError> {
        self.notes(chat, of, &selection::ALL_KINDS).await
    }

    async fn notes(
        &self,
        chat: &ConversationId,
        of: Option<&UserId>,
        kinds: &[NoteKind],
    ) -> Result<Vec<Note>, MemoryError> {
        let scopes = scopes(chat, of);
        let reads = scopes.iter().flat_map(|scope| kinds.iter().map(move |kind| (scope, *kind)));
        let reads = Vec::from_iter(
            reads.map(|(scope, kind)| Pages::new(self.store(), scope, kind).of(of).all()),
        );
        let mut notes = futures_util::future::try_join_all(reads).await?.concat();
        if of.is_none() {
            notes.extend(self.shared_from(chat).await?);
        }
        notes.sort_by_key(|note| note.id);
        Ok(notes)
    }

    fn settings(&self) -> Arc<MemorySettings> {
        Arc::clone(&self.0.settings.read())
    }

    fn store(&self) -> &dyn NoteStore {
        self.0.retriever.store()
    }
}

/// All that may be read in `chat` when `speaker` speaks.
fn scopes(chat: &ConversationId, speaker: Option<&UserId>) -> Vec<Scope> {
    let shared = speaker.map(|speaker| Scope::person(chat, speaker));
    [Scope::Chat(chat.clone())].into_iter().chain(shared).collect()
}

fn now_ms() -> i64 {
    chrono::Utc::now().timestamp_millis()
}

impl fmt::Debug for Memories {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Memories").field("settings", &self.settings()).finish_non_exhaustive()
    }
}
