//! The order of a conversation's messages, from their arrival to their end.
//!
//! Each conversation with anything to do has one [list](list::List) of entries and one
//! [worker](worker). The worker stores new messages, reads those that a crash or another node has
//! left, and runs a [job](job::Job) for each. A job waits at three points until the list lets it go on:
//!
//! 1. Messages are opened one at a time, so their hooks start in order. The hooks may then overlap.
//! 2. Messages are routed one at a time, so the hooks' results apply in order. A command starts here.
//! 3. Turns, and changes to the history, run one at a time.
//!
//! Say a question is followed by `/help`, and a hook takes longer for the question. Then `/help`
//! waits at the second point until the question has joined the queue of turns, but not for its answer.

mod arrivals;
mod command;
mod debounce;
mod handle;
mod job;
mod list;
mod listeners;
mod overheard;
mod queued_turn;
mod receiving;
mod recovery;
mod routing;
pub(crate) mod row;
mod stopping;
mod worker;

use std::{
    collections::HashMap,
    sync::{Arc, atomic::AtomicUsize},
    time::Duration,
};

use parking_lot::{Mutex, RwLock};
use tokio::{
    sync::{Notify, watch},
    time::Instant,
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub use self::listeners::{MessageFilter, NextMessage};
use self::{arrivals::Arrivals, list::List, listeners::Listeners, overheard::Overheard};
pub(crate) use self::{
    job::{BackgroundTask, Position},
    queued_turn::QueuedTurn,
    receiving::Receipt,
    routing::MAX_MESSAGE_CHARS,
    row::Kind,
};
use crate::{
    coordination::{Channel, Cluster, InboxStore},
    identity::{ConversationId, UserId},
    settings::Settings,
    store::StateStore,
};

/// After the shutdown has aborted all work, new messages get this long to be stored.
const STORING_GRACE: Duration = Duration::from_secs(1);

pub(crate) type SettingsSource = dyn Fn(&ConversationId) -> Arc<Settings> + Send + Sync;

/// All conversations: their settings, their workers, and what they have heard.
pub(crate) struct Conversations {
    pub(crate) settings: RwLock<Arc<SettingsSource>>,
    pub(crate) state: Arc<dyn StateStore>,
    pub(crate) inbox: Option<Arc<dyn InboxStore>>,
    pub(crate) overheard: Overheard,
    /// It stays empty unless there are several nodes.
    arrivals: Arrivals,
    listeners: Listeners,
    /// A conversation is in here for as long as it has a worker.
    active: Mutex<HashMap<ConversationId, Arc<Conversation>>>,
    /// How many entries all lists have together.
    entries: AtomicUsize,
    /// The channel of submitted messages, and when it began to serve.
    channel: watch::Sender<Option<(Arc<dyn Channel>, Instant)>>,
    /// Wakes the recovery loop when a stored row may have no worker.
    recover: Notify,
    workers: TaskTracker,
    /// Is cancelled when the shutdown aborts all work.
    stopped: CancellationToken,
}

/// A conversation that has a worker.
struct Conversation {
    id: ConversationId,
    list: Mutex<List>,
}

impl Conversations {
    pub(crate) fn new(
        settings: Settings,
        state: Arc<dyn StateStore>,
        inbox: Option<Arc<dyn InboxStore>>,
    ) -> Self {
        let settings = Arc::new(settings);
        Self {
            settings: RwLock::new(Arc::new(move |_| Arc::clone(&settings))),
            state,
            inbox,
            overheard: Overheard::default(),
            arrivals: Arrivals::default(),
            listeners: Listeners::default(),
            active: Mutex::default(),
            entries: AtomicUsize::new(0),
            channel: watch::Sender::new(None),
            recover: Notify::new(),
            workers: TaskTracker::new(),
            stopped: CancellationToken::new(),
        }
    }

    pub(crate) fn cluster(&self) -> Option<&dyn Cluster> {
        self.inbox.as_ref()?.cluster()
    }

    /// Waits until a channel serves.
    async fn channel(&self) -> (Arc<dyn Channel>, Instant) {
        let mut changes = self.channel.subscribe();
        loop {
            if let Some(channel) = changes.borrow_and_update().clone() {
                return channel;
            }
            changes.changed().await.ok();
        }
    }

    /// Has each worker check whether it still holds its lease.
    fn wake_workers(&self) {
        for conversation in self.active.lock().values() {
            conversation.list.lock().needs_store.notify_one();
        }
    }

    /// Uses the list of a conversation, if that has a worker.
    fn with_list<T>(&self, id: &ConversationId, apply: impl FnOnce(&mut List) -> T) -> Option<T> {
        let conversation = self.active.lock().get(id).cloned()?;
        Some(apply(&mut conversation.list.lock()))
    }

    /// How many turns run or wait in all conversations.
    pub(crate) fn queued_turns(&self) -> usize {
        self.active.lock().values().map(|conversation| conversation.list.lock().queued()).sum()
    }

    /// The turns that wait behind the running one and may enter it, in order.
    pub(crate) fn turns_behind(&self, id: &ConversationId) -> Vec<Arc<QueuedTurn>> {
        self.with_list(id, |list| list.turns_behind()).unwrap_or_default()
    }

    pub(crate) fn next_message_where(
        &self,
        id: &ConversationId,
        asked: &UserId,
        accepts: MessageFilter,
    ) -> NextMessage {
        self.with_list(id, |list| list.let_others_pass(asked));
        self.listeners.add_filtered(id.clone(), accepts)
    }

    pub(crate) fn next_message(&self, id: &ConversationId, user: &UserId) -> NextMessage {
        // A hook that asks a question must not hold up the chat until it gets its answer.
        self.with_list(id, |list| list.let_others_pass(user));
        self.listeners.add(id.clone(), user.clone())
    }

    /// Runs work that belongs to no message, and that the shutdown waits for.
    pub(crate) fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.workers.spawn(self.stopped.clone().run_until_cancelled_owned(work));
    }

    /// Runs `work` until the shutdown aborts all work. From then on it is not polled again, so the
    /// end of one job cannot start the next.
    async fn until_stopped<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.stopped.cancelled() => None,
            outcome = work => Some(outcome),
        }
    }

    pub(crate) fn is_closing(&self) -> bool {
        self.workers.is_closed()
    }

    pub(crate) async fn shut_down(&self, grace: Duration) {
        self.workers.close();
        if let Some(cluster) = self.cluster() {
            cluster.advertise(Vec::new());
        }
        tokio::time::timeout(grace, self.workers.wait()).await.ok();
        self.stopped.cancel();
        tokio::time::timeout(STORING_GRACE, self.workers.wait()).await.ok();
        // The channel holds the agent, which would otherwise never be dropped.
        self.channel.send_replace(None);
    }
}
