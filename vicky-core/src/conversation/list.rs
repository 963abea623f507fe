//! The one list of a conversation's entries, which decides who goes next.

use std::sync::Arc;

use futures_util::future::{AbortHandle, BoxFuture};
use tokio::sync::{Notify, oneshot};
use tokio_util::sync::CancellationToken;

use super::{
    debounce::Burst,
    queued_turn::QueuedTurn,
    row::{Progress, Row},
};
use crate::{
    agent::ending::TurnError,
    coordination::{Accepted, NewInboxRow, NodeId},
    identity::UserId,
    inbound::Inbound,
    store::StoreError,
};

/// The most entries that may run or wait in one queue of turns.
pub(super) const MAX_QUEUED: usize = 64;

/// How far an entry has got. An entry holds up the later ones until it is past `Routing`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    /// The worker is adding its row.
    Storing,
    /// It waits to be opened.
    Stored,
    Opening,
    InHooks,
    /// It waits to be routed.
    PastHooks,
    Routing,
    /// Its hooks take so long that later messages are routed before it.
    InSlowHooks,
    /// It runs beside the turns, as a command does.
    Command,
    /// It is a part of an earlier message's turn, and waits for the end of that.
    Merged,
    /// It waits for its speaker to pause.
    Debouncing,
    /// Its burst is closed, and is being saved or put together again. Later turns wait for it.
    Settled,
    /// It waits for the turns before it.
    Ready,
    Running,
    /// Its work is over, and its row is being finished.
    Finishing,
}

/// A row that the worker has yet to add.
pub(super) struct Unstored {
    pub(super) row: NewInboxRow,
    pub(super) preferred_node: Option<NodeId>,
    pub(super) since: tokio::time::Instant,
    /// Tells whoever submitted the message.
    pub(super) receipt: oneshot::Sender<Result<Accepted, TurnError>>,
    /// Gives the job its row. It is dropped if there is none for this node.
    pub(super) to_job: oneshot::Sender<Row>,
}

/// Whose message an entry is.
pub(super) struct Author {
    pub(super) user: UserId,
    pub(super) message_id: Option<String>,
    /// Whether it is on its way to a turn, and so is ended by `/stop`.
    pub(super) wants_turn: bool,
}

impl Author {
    pub(super) fn of(inbound: &Inbound, wants_turn: bool) -> Self {
        Self { user: inbound.speaker.id.clone(), message_id: inbound.id.clone(), wants_turn }
    }

    pub(super) fn of_message(inbound: &Inbound) -> Self {
        let is_no_command = Inbound::parse_command(&inbound.text).is_none();
        Self::of(inbound, inbound.question().is_some() || (inbound.addressed && is_no_command))
    }
}

/// A message, or a change to the history.
pub(super) struct Entry {
    pub(super) id: u64,
    pub(super) stage: Stage,
    pub(super) author: Option<Author>,
    /// The key of its row, once the worker has taken that.
    pub(super) key: Option<String>,
    pub(super) unstored: Option<Unstored>,
    pub(super) burst: Option<Burst>,
    /// The entry whose turn it is a part of.
    pub(super) merged_into: Option<u64>,
    pub(super) turn: Option<Arc<QueuedTurn>>,
    /// Whether its turn had begun before those of earlier rows, and so must be resumed before them.
    pub(super) goes_first: bool,
    /// Whether the history has its turn to the end, so that no crash makes it take another.
    pub(super) has_had_turn: bool,
    /// Whether it erases. Strangers can cause that at any time, so it does not keep others from steering.
    pub(super) is_erasing: bool,
    /// Whether it writes to the stored history, which takes the lease.
    pub(super) needs_lease: bool,
    /// Why the lease could not be had. Its job then reports this instead of running.
    pub(super) lease_error: Option<StoreError>,
    /// Whether a stop was meant for it. A command runs on all the same, but gets no turn afterwards.
    pub(super) is_stopped: bool,
    /// Asks its job to end as aborted.
    pub(super) cancel: CancellationToken,
    /// Drops its job wherever that is, and leaves its row open.
    pub(super) abandon: AbortHandle,
    /// Wakes its job.
    pub(super) changed: Arc<Notify>,
}

impl Entry {
    pub(super) fn new(id: u64, stage: Stage, author: Option<Author>, abandon: AbortHandle) -> Self {
        Self {
            id,
            stage,
            author,
            key: None,
            unstored: None,
            burst: None,
            merged_into: None,
            turn: None,
            goes_first: false,
            has_had_turn: false,
            is_erasing: false,
            needs_lease: true,
            lease_error: None,
            is_stopped: false,
            cancel: CancellationToken::new(),
            abandon,
            changed: Arc::default(),
        }
    }

    /// Takes up what its row says of its place among the others.
    pub(super) fn restore(&mut self, progress: &Progress) {
        self.goes_first = progress.has_overtaken;
        self.burst = progress.burst.as_ref().map(|saved| Burst::restoring(saved.keys.clone()));
    }

    pub(super) fn is_by(&self, user: &UserId) -> bool {
        self.author.as_ref().is_some_and(|author| author.user == *user)
    }

    /// Whether it is a turn or other work in the queue, or is on its way there.
    pub(super) fn is_stoppable(&self) -> bool {
        self.author.as_ref().is_some_and(|author| author.wants_turn)
            && !matches!(self.stage, Stage::Command | Stage::Merged | Stage::Finishing)
            && !self.cancel.is_cancelled()
    }

    /// Says whether that has ended a turn.
    pub(super) fn stop(&mut self) -> bool {
        self.is_stopped = true;
        let has_turn = self.is_stoppable();
        if has_turn {
            self.cancel.cancel();
        }
        has_turn
    }

    /// Ends its turn if `goes` holds for the ids of all messages that the turn would answer.
    pub(super) fn take_back(&mut self, goes: &dyn Fn(&str) -> bool) {
        if matches!(self.stage, Stage::Command | Stage::Finishing) {
            return;
        }
        if let Some(turn) = &self.turn
            && (turn.is_taken() || self.stage == Stage::Running)
        {
            return turn.take_back(goes);
        }
        let Some(burst) = &mut self.burst else {
            if self.author.as_ref().and_then(|it| it.message_id.as_deref()).is_some_and(goes) {
                self.cancel.cancel();
            }
            return;
        };
        if burst.take_back(goes)
            && let Some(turn) = self.turn.take()
        {
            self.stage = Stage::Settled;
            turn.cancel.cancel();
        }
    }

    fn is_queued(&self) -> bool {
        matches!(self.stage, Stage::Ready | Stage::Running)
    }

    pub(super) fn enter(&mut self, stage: Stage) {
        self.stage = stage;
        self.changed.notify_one();
    }
}

#[derive(Default)]
pub(super) struct List {
    pub(super) entries: Vec<Entry>,
    last_id: u64,
    /// Jobs that the worker has yet to start.
    pub(super) new_jobs: Vec<BoxFuture<'static, ()>>,
    /// Whether work that needs the lease may run.
    pub(super) may_write: bool,
    /// Whether the inbox may have rows that the list lacks.
    pub(super) is_stale: bool,
    /// Whether a write has shown that another node holds the lease.
    pub(super) has_lost_lease: bool,
    /// The highest place in the inbox's order that the worker has taken.
    pub(super) newest_row: i64,
    /// The command that is being started, and the task that starts it.
    pub(super) starting_command: Option<(u64, tokio::task::Id)>,
    /// Wakes the half of the worker that starts jobs.
    pub(super) has_jobs: Arc<Notify>,
    /// Wakes the half of the worker that talks to the inbox.
    pub(super) needs_store: Arc<Notify>,
}

impl List {
    pub(super) fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    fn index_of(&self, id: u64) -> Option<usize> {
        self.entries.iter().position(|entry| entry.id == id)
    }

    pub(super) fn get(&mut self, id: u64) -> Option<&mut Entry> {
        self.entries.iter_mut().find(|entry| entry.id == id)
    }

    pub(super) fn set_stage(&mut self, id: u64, stage: Stage) {
        if let Some(entry) = self.get(id) {
            entry.stage = stage;
        }
        self.advance();
    }

    pub(super) fn remove(&mut self, id: u64) -> Option<Entry> {
        let removed = self.entries.remove(self.index_of(id)?);
        for entry in &self.entries {
            if Some(entry.id) == removed.merged_into {
                entry.changed.notify_one();
            }
            if entry.merged_into == Some(id) {
                // The turn that it belongs to was cut short, so its row stays open too.
                entry.abandon.abort();
            }
        }
        self.advance();
        Some(removed)
    }

    /// Lets every entry go on whose turn has come. Entries go in the order of the list.
    pub(super) fn advance(&mut self) {
        if let Some(first) = self.entries.iter_mut().find(|entry| entry.stage <= Stage::Opening)
            && first.stage == Stage::Stored
        {
            first.enter(Stage::Opening);
        }
        if self.entries.iter().all(|entry| entry.stage != Stage::Routing)
            && let Some(first) = self.entries.iter_mut().find(|it| it.stage <= Stage::PastHooks)
            && first.stage == Stage::PastHooks
        {
            first.enter(Stage::Routing);
        }
        for entry in
            self.entries.iter().filter(|it| it.burst.as_ref().is_some_and(Burst::is_restoring))
        {
            entry.changed.notify_one();
        }
        let may_write = self.may_write;
        if let Some(next) = self.next_to_run()
            && (may_write || !next.needs_lease)
        {
            next.enter(Stage::Running);
        }
        if self.entries.is_empty() || self.wants_lease() {
            self.needs_store.notify_one();
        }
    }

    fn next_to_run(&mut self) -> Option<&mut Entry> {
        if self.entries.iter().any(|entry| entry.stage == Stage::Running) {
            return None;
        }
        let is_unfinished = |entry: &Entry| entry.goes_first && entry.stage < Stage::Finishing;
        if let Some(index) = self.entries.iter().position(is_unfinished) {
            return self.entries.get_mut(index).filter(|entry| entry.stage == Stage::Ready);
        }
        let routed = self.entries.iter_mut().take_while(|entry| entry.stage > Stage::Routing);
        let next = routed.into_iter().find(|it| matches!(it.stage, Stage::Settled | Stage::Ready));
        next.filter(|entry| entry.stage == Stage::Ready)
    }

    /// Whether work waits only because another node may be writing to the conversation.
    pub(super) fn wants_lease(&mut self) -> bool {
        !self.may_write && self.next_to_run().is_some_and(|next| next.needs_lease)
    }

    /// Ends the next entry with an error if it waits for the lease and has no row. If it ran
    /// instead, it might pass an interrupted turn whose row has not been read, and that turn could
    /// then never be resumed. An entry with a row goes on waiting.
    pub(super) fn fail_next_without_lease(&mut self, error: &StoreError) {
        if self.wants_lease()
            && let Some(next) = self.next_to_run().filter(|next| next.key.is_none())
        {
            next.lease_error = Some(error.clone());
            next.enter(Stage::Running);
        }
    }

    /// Cancels the entry at `index` if a copy of its message was recalled or stopped while it was
    /// being stored. The entry goes on if its turn answers other messages too.
    pub(super) fn take_over_recall(&self, index: usize, key: &str) {
        let is_recalled_copy = |entry: &Entry| {
            entry.unstored.as_ref().is_some_and(|it| it.row.key == key)
                && entry.cancel.is_cancelled()
        };
        if self.entries.iter().any(is_recalled_copy)
            && let Some(entry) = self.entries.get(index)
            && !entry.burst.as_ref().is_some_and(|burst| burst.had_other_row(key))
        {
            entry.cancel.cancel();
        }
    }

    pub(super) fn mark_stale(&mut self) {
        self.is_stale = true;
        self.needs_store.notify_one();
    }

    pub(super) fn lose_lease(&mut self) {
        (self.has_lost_lease, self.may_write) = (true, false);
        self.needs_store.notify_one();
    }

    /// Where new work joins the list: in the place of the command that asks for it, or at the end.
    pub(super) fn index_for_work(&self) -> usize {
        let command =
            self.starting_command.filter(|(_, task)| Some(*task) == tokio::task::try_id());
        command.and_then(|(id, _)| self.index_of(id)).unwrap_or(self.entries.len())
    }

    /// Whether an earlier entry has a row that could still lead to a turn. A message that was
    /// recalled, vetoed or refused counts too, because a crash may come before its row is finished.
    pub(super) fn has_open_row_before(&self, id: u64) -> bool {
        let mut earlier = self.entries.iter().take_while(|entry| entry.id != id);
        earlier.any(|entry| entry.key.is_some() && !entry.has_had_turn)
    }

    pub(super) fn has_turn_of(&self, user: &UserId) -> bool {
        self.entries.iter().any(|entry| entry.is_stoppable() && entry.is_by(user))
    }

    /// Has later messages routed before those of `user` that are in hooks.
    pub(super) fn let_others_pass(&mut self, user: &UserId) {
        for entry in &mut self.entries {
            if entry.stage == Stage::InHooks && entry.is_by(user) {
                entry.stage = Stage::InSlowHooks;
            }
        }
        self.advance();
    }

    /// How many entries run or wait in the queue of turns.
    pub(super) fn queued(&self) -> usize {
        self.entries.iter().filter(|entry| entry.is_queued()).count()
    }

    pub(super) fn is_running_for(&self, user: &UserId) -> bool {
        self.entries.iter().any(|entry| entry.stage == Stage::Running && entry.is_by(user))
    }

    pub(super) fn running_turn(&self) -> Option<Arc<QueuedTurn>> {
        self.entries.iter().find(|entry| entry.stage == Stage::Running)?.turn.clone()
    }

    /// Nothing overtakes a change to the history, so the turns behind one are left out.
    pub(super) fn turns_behind(&self) -> Vec<Arc<QueuedTurn>> {
        let ready = self.entries.iter().filter(|it| it.stage == Stage::Ready && !it.is_erasing);
        ready.map_while(|entry| entry.turn.clone()).collect()
    }

    /// Whether `user` has a message that later ones of theirs may be merged into.
    pub(super) fn may_debounce(&self, user: &UserId) -> bool {
        self.entries
            .iter()
            .any(|it| it.stage <= Stage::Debouncing && it.is_by(user) && it.is_stoppable())
    }

    /// Whether chatter would have to wait for an earlier message, or could be merged into one.
    pub(super) fn affects_chatter(&self) -> bool {
        self.entries.iter().any(|it| it.stage <= Stage::Routing || it.stage == Stage::Debouncing)
    }
}
