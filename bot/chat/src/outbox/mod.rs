//! Stores what is to be sent. The [send workers](crate::sending) take it from the store.
//!
//! Adding a message never blocks. One task writes all that has been added in one transaction, and
//! whoever must know that a message would outlast a crash waits for [`Outbox::flush`].

mod erasing;
mod payload;
mod split;

use std::{
    borrow::Cow,
    collections::{HashMap, VecDeque},
    convert::Infallible,
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use vicky_core::{
    Content, ConversationId, Language, SendError, UserId,
    coordination::{Backlog, NewOutboxRow, OutboxStore},
};

pub(crate) use self::{payload::Payload, split::MAX_PIECES};
use crate::{log::ChatLog, platform::Platform};

/// Past these, a message that answers nobody is refused.
const MAX_ROWS_PER_QUEUE: u64 = 1024;
const MAX_BYTES: u64 = 64 << 20;
const MAX_ROWS_PER_WRITE: usize = 512;
const RETRY: Duration = Duration::from_millis(500);

/// The messages for one chat through one account.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct QueueId {
    pub(crate) conversation: ConversationId,
    /// See [`Ids::route`](crate::ids::Ids::route).
    pub(crate) route: String,
}

/// How a row has ended.
#[derive(Clone)]
pub(crate) enum Outcome {
    Delivered,
    Failed(String),
    Unknown(String),
}

impl Outcome {
    /// Gives none if nobody can tell.
    pub(crate) fn has_arrived(&self) -> Option<bool> {
        match self {
            Self::Delivered => Some(true),
            Self::Failed(_) => Some(false),
            Self::Unknown(_) => None,
        }
    }

    /// The line that `/why` shows.
    pub(crate) fn in_words(&self, language: Language) -> Cow<'static, str> {
        let texts = language.texts();
        let (verdict, cause) = match self {
            Self::Delivered => return texts.why_delivered().into(),
            Self::Failed(cause) => (texts.why_not_sent(), cause),
            Self::Unknown(cause) => (texts.why_delivery_unknown(), cause),
        };
        format!("{verdict} {cause}").into()
    }
}

/// Learns how a row has ended. It is dropped uncalled if this process does not send the row.
pub(crate) type OnOutcome = Box<dyn FnOnce(&Outcome) + Send>;

/// A message of any length, before it is cut into rows.
pub(crate) struct Draft {
    pub(crate) payload: Payload,
    /// Of the drafts with one key, only the first is sent. Without one, the key is random.
    pub(crate) key: Option<String>,
    pub(crate) is_urgent: bool,
    /// Is told about the last piece.
    pub(crate) on_outcome: Option<OnOutcome>,
}

impl Draft {
    pub(crate) fn new(content: Content) -> Self {
        Self { payload: Payload::of(content), key: None, is_urgent: false, on_outcome: None }
    }

    /// Sends a message that answers none to the topic in which `person` spoke last, as a reply to
    /// that message. So it also arrives where the bot may not write unasked.
    pub(crate) fn follow_latest(
        &mut self,
        log: &ChatLog,
        platform: &Platform,
        chat: &ConversationId,
        person: &UserId,
    ) {
        let Some(place) = log.last_place_of(&platform.ids, chat, person) else { return };
        let is_same_account = platform.account_for(chat).as_ref() == Some(&place.account);
        self.payload.reply_token = place.reply_token.filter(|_| is_same_account);
        self.payload.thread = place.thread;
    }
}

/// A row that has just been stored.
pub(crate) struct StoredRow {
    pub(crate) queue: QueueId,
    pub(crate) key: String,
    pub(crate) on_outcome: Option<OnOutcome>,
}

#[derive(Clone, Copy, Default)]
struct Size {
    rows: u64,
    bytes: u64,
}

#[derive(Default)]
struct State {
    unwritten: VecDeque<(NewOutboxRow, Option<OnOutcome>)>,
    /// How many rows were ever added.
    added: u64,
    /// About how much waits in each queue.
    sizes: HashMap<QueueId, Size>,
}

pub(crate) struct Outbox {
    pub(crate) store: Arc<dyn OutboxStore>,
    state: Mutex<State>,
    has_rows: Notify,
    /// How many rows were ever written.
    written: watch::Sender<u64>,
}

impl Outbox {
    pub(crate) fn new(store: Arc<dyn OutboxStore>) -> Self {
        let (state, has_rows, written) = Default::default();
        Self { store, state, has_rows, written }
    }

    /// Adds an answer. Only the account that was spoken to may send it, because another may not even
    /// know the chat.
    pub(crate) fn add(
        &self,
        platform: &Platform,
        chat: &ConversationId,
        account: &str,
        draft: Draft,
    ) {
        let Draft { mut payload, key, is_urgent, mut on_outcome } = draft;
        payload.content = platform.ids.with_own_mentions(payload.content);
        let pieces = payload.into_pieces(&platform.adapter.capabilities());
        if pieces.is_empty() {
            return;
        }
        let key = key.unwrap_or_else(|| format!("{:032x}", fastrand::u128(..)));
        let queue = QueueId { conversation: chat.clone(), route: platform.ids.route(account) };
        let mut state = self.state.lock();
        for (index, piece) in pieces.iter().enumerate() {
            let row = NewOutboxRow {
                key: format!("{key} {index}"),
                conversation: chat.clone(),
                route: queue.route.clone(),
                is_urgent,
                payload: serde_json::to_string(piece).unwrap_or_default(),
            };
            let size = state.sizes.entry(queue.clone()).or_default();
            size.rows += 1;
            size.bytes += row.payload.len() as u64;
            state.added += 1;
            state.unwritten.push_back((row, on_outcome.take_if(|_| index + 1 == pieces.len())));
        }
        self.has_rows.notify_one();
    }

    /// Adds a message that answers nobody, unless too much is waiting. Without a connected account,
    /// it goes through the first that connects.
    pub(crate) fn add_unasked(
        &self,
        platform: &Platform,
        chat: &ConversationId,
        draft: Draft,
    ) -> Result<(), SendError> {
        let queue_of =
            |account| QueueId { conversation: chat.clone(), route: platform.ids.route(account) };
        let state = self.state.lock();
        // A later message must not overtake those that were added before the link was up.
        let has_earlier = state.sizes.contains_key(&queue_of(""));
        let account = platform.account_for(chat).filter(|_| !has_earlier).unwrap_or_default();
        let rows = state.sizes.get(&queue_of(&account)).map_or(0, |size| size.rows);
        let bytes = state.sizes.values().map(|size| size.bytes).sum::<u64>();
        drop(state);
        if rows >= MAX_ROWS_PER_QUEUE || bytes >= MAX_BYTES {
            return Err(SendError::Full(chat.clone()));
        }
        self.add(platform, chat, &account, draft);
        Ok(())
    }

    /// Returns once all that has been added so far is stored.
    pub(crate) async fn flush(&self) {
        let added = self.state.lock().added;
        if *self.written.borrow() < added {
            self.written.subscribe().wait_for(|written| *written >= added).await.ok();
        }
    }

    /// Writes the rows, through any outage, and then hands each to `on_stored`.
    pub(crate) async fn keep_writing(&self, on_stored: impl Fn(StoredRow)) -> Infallible {
        loop {
            let (rows, callbacks): (Vec<_>, Vec<_>) = {
                let unwritten = &mut self.state.lock().unwritten;
                unwritten.drain(..unwritten.len().min(MAX_ROWS_PER_WRITE)).unzip()
            };
            if rows.is_empty() {
                self.has_rows.notified().await;
                continue;
            }
            let mut has_warned = false;
            while let Err(error) = self.store.add(rows.clone()).await {
                if !std::mem::replace(&mut has_warned, true) {
                    tracing::warn!("messages to send wait for the database: {error}");
                }
                tokio::time::sleep(RETRY).await;
            }
            let count = rows.len() as u64;
            for (row, on_outcome) in rows.into_iter().zip(callbacks) {
                let queue = QueueId { conversation: row.conversation, route: row.route };
                on_stored(StoredRow { queue, key: row.key, on_outcome });
            }
            self.written.send_modify(|written| *written += count);
        }
    }

    /// Notes that rows have left a queue.
    pub(crate) fn note_settled(&self, queue: &QueueId, rows: usize, bytes: usize) {
        let sizes = &mut self.state.lock().sizes;
        let Some(size) = sizes.get_mut(queue) else { return };
        size.rows = size.rows.saturating_sub(rows as u64);
        size.bytes = size.bytes.saturating_sub(bytes as u64);
        if size.rows == 0 {
            sizes.remove(queue);
        }
    }

    /// Corrects the sizes, which miss what other nodes and earlier runs have added or sent.
    pub(crate) fn note_backlogs(&self, backlogs: &[Backlog]) {
        let mut state = self.state.lock();
        // The store's figures lack the rows that it has not been given yet.
        if state.added == *self.written.borrow() {
            state.sizes.clear();
        }
        state.sizes.extend(backlogs.iter().map(|Backlog { conversation, route, rows, bytes }| {
            let queue = QueueId { conversation: conversation.clone(), route: route.clone() };
            (queue, Size { rows: *rows, bytes: *bytes })
        }));
    }
}
