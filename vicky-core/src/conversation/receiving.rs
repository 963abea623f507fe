//! The ways into a conversation's list.

use std::{
    future::ready,
    panic::AssertUnwindSafe,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use futures_util::{FutureExt, future::BoxFuture};
use tokio::{
    sync::oneshot,
    time::{Instant, sleep},
};
use tokio_util::sync::CancellationToken;

use super::{
    handle::{EntryHandle, Slot},
    job::{BackgroundTask, Job, Outcome},
    list::{Author, Entry, List, MAX_QUEUED, Stage, Unstored},
    row::{Kind, Payload, RETRY, Row},
};
use crate::{
    agent::{
        Agent,
        ending::{Ending, Turn, TurnError},
        exchange::Exchange,
        wording,
    },
    coordination::{Accepted, Handling, InboxRow, NewInboxRow, Opened, Queued, Submission},
    event::{Event, Sink},
    gate::hooks::HookPoint,
    identity::ConversationId,
    inbound::Inbound,
    turn::output::Recipient,
};

/// The most entries in all lists together, and in one. Past that, even a notice would only add to
/// the flood.
const MAX_ENTRIES: usize = 16_384;
const MAX_ENTRIES_PER_LIST: usize = 4096;
/// After a start, a stored message waits this long for its route, such as a link to QQ.
const ROUTE_TIMEOUT: Duration = Duration::from_secs(30);
const ROUTE_POLL: Duration = Duration::from_millis(100);

/// Resolves once a message is stored. Dropping it changes nothing.
pub(crate) type Receipt = BoxFuture<'static, Result<Accepted, TurnError>>;

impl Agent {
    /// Handles a message, and tells `sink` what happens. It needs a tokio runtime.
    ///
    /// The turns of a conversation run in the order of their messages, whether or not the handle is
    /// awaited. A command does not queue.
    pub fn receive(&self, inbound: Inbound, sink: impl Sink) -> Turn {
        self.meter().count_message(&inbound);
        if self.is_closing() {
            return self.turn_away(inbound, sink);
        }
        if inbound.occasion.is_own() {
            // A model or a script wrote it, so it must not be taken for a command, an approval or an answer.
            return self.add_unstored(Kind::Turn, inbound, sink, None);
        }
        let conversations = self.conversations();
        let needs_worker = self.is_for_agent(&inbound)
            || self.has_hooks(HookPoint::Message)
            || !self.gate().hooks.hearing(&inbound).is_empty()
            || conversations.with_list(&inbound.conversation, |list| list.affects_chatter())
                == Some(true);
        if needs_worker {
            return self.add_unstored(Kind::Message, inbound, sink, None);
        }
        let listeners = &conversations.listeners;
        Turn::over(Ok(match listeners.offer(&inbound) || listeners.offer_to_filters(&inbound) {
            true => Ending::Awaited.of(&inbound),
            false => {
                self.overhear(&inbound);
                Ending::Ignored.of(&inbound)
            }
        }))
    }

    fn turn_away(&self, inbound: Inbound, sink: impl Sink) -> Turn {
        let ending = Ending::Aborted.of(&inbound);
        if inbound.occasion.is_asked() && self.is_for_agent(&inbound) {
            tracing::warn!("a message in {} came during the shutdown", inbound.conversation);
            let exchange = Exchange::new(self, inbound, Recipient::sink(sink));
            let text = wording::stopping(exchange.settings.language).to_owned();
            exchange.output.emit(Event::Notice { text });
        }
        Turn::over(Ok(ending))
    }

    /// Adds a message that has a sink and no row.
    pub(crate) fn add_unstored(
        &self,
        kind: Kind,
        inbound: Inbound,
        sink: impl Sink,
        task: Option<BackgroundTask>,
    ) -> Turn {
        let (author, id) = (kind.author(&inbound), inbound.conversation.clone());
        let exchange = Exchange::new(self, inbound, Recipient::sink(sink));
        let (done, outcome) = oneshot::channel();
        let cancel = CancellationToken::new();
        let needs_lease = !exchange.inbound.has_own_context();
        let refused = self.with_worker(&id, |conversation, list| {
            if !self.has_room(list) {
                return Some(exchange);
            }
            let set_up = |entry: &mut Entry| {
                (entry.cancel, entry.needs_lease) = (cancel.clone(), needs_lease);
            };
            let index = list.entries.len();
            let slot = Slot { agent: self, conversation, list, index };
            slot.fill(Stage::Stored, Some(author), set_up, |handle| async move {
                handle.wait_for(Stage::Opening).await;
                done.send(Job::new(handle, exchange, None).run(kind, Handling::Full, task).await)
                    .ok();
            });
            list.advance();
            None
        });
        match refused {
            Some(exchange) => Turn::over(Err(exchange.reported_quietly(TurnError::Busy))),
            None => Turn::running(outcome, cancel),
        }
    }

    /// Adds a message to the inbox, unless it is chatter. It has its place in the order as soon as
    /// this returns. The [`Channel`](crate::coordination::Channel) gets it back when its time comes.
    pub fn submit(&self, submission: Submission) -> Receipt {
        self.submit_as(Kind::Message, submission, None)
    }

    pub(crate) fn submit_as(
        &self,
        kind: Kind,
        submission: Submission,
        task: Option<BackgroundTask>,
    ) -> Receipt {
        let Submission { inbound, key, route, details, summary, preferred_node, state_change } =
            submission;
        let (author, id) = (kind.author(&inbound), inbound.conversation.clone());
        let needs_row = kind != Kind::Message || summary.is_some() || self.is_for_agent(&inbound);
        let settle = || self.settings(&id).settle;
        let may_be_merged = !needs_row
            && self.conversations().with_list(&id, |list| list.may_debounce(&author.user))
                == Some(true)
            && !settle().is_zero();
        if self.cluster().is_some() {
            self.conversations().arrivals.note(&key, inbound.sent_at);
        }
        let payload = || {
            let mut payload = Payload::new(kind.clone(), &inbound, details.clone(), settle());
            payload.has_copies = preferred_node.is_some();
            payload.to_json()
        };
        let (receipt, stored) = oneshot::channel();
        let (to_job, from_worker) = oneshot::channel();
        let has_row = (needs_row || may_be_merged) && self.conversations().inbox.is_some();
        let unstored = has_row.then(|| Unstored {
            row: NewInboxRow {
                key: key.clone(),
                speaker: author.user.clone(),
                route: route.clone(),
                payload: payload(),
                summary,
                state_change,
            },
            preferred_node,
            since: Instant::now(),
            receipt,
            to_job,
        });
        let message = Queued { inbound, key, route, details, is_resumed: false };
        let job = move |handle: EntryHandle| async move {
            let row = if has_row { from_worker.await.ok() } else { None };
            if row.is_some() || !has_row {
                run_from_channel(handle, kind, message, row, task).await;
            }
        };
        let is_added = self.with_worker(&id, |conversation, list| {
            if !self.has_room(list) {
                return false;
            }
            let stage = if has_row { Stage::Storing } else { Stage::Stored };
            let index = list.entries.len();
            let slot = Slot { agent: self, conversation, list, index };
            slot.fill(stage, Some(author), |entry| entry.unstored = unstored, job);
            if has_row {
                list.needs_store.notify_one();
            }
            list.advance();
            true
        });
        match (is_added, has_row) {
            (false, _) => ready(Err(TurnError::Busy)).boxed(),
            (true, false) => ready(Ok(Accepted::Chatter)).boxed(),
            (true, true) => stored.map(|sent| sent.unwrap_or(Err(TurnError::Panicked))).boxed(),
        }
    }

    /// Runs `work` after the turns that are queued. `/stop` can end it if it is for a message.
    pub(crate) fn enqueue(
        &self,
        id: &ConversationId,
        for_message: Option<&Inbound>,
        work: impl Future<Output = Result<(), TurnError>> + Send + 'static,
    ) -> Turn {
        let (agent, conversation) = (self.clone(), id.clone());
        let work = async move {
            agent.turns().histories.take(&conversation);
            work.await
        };
        let admit = |list: &List| list.queued() < MAX_QUEUED;
        self.add_work(id, work, admit, |entry| {
            entry.author = for_message.map(|inbound| Author::of(inbound, true));
            entry.needs_lease = !for_message.is_some_and(Inbound::has_own_context);
        })
    }

    /// Like [`Agent::enqueue`], but a full queue does not refuse it. If `work` changes the history,
    /// it must drop the cached context itself.
    pub(crate) fn enqueue_erasing(
        &self,
        id: &ConversationId,
        work: impl Future<Output = Result<(), TurnError>> + Send + 'static,
    ) -> Turn {
        self.add_work(id, work, |_| true, |entry| entry.is_erasing = true)
    }

    fn add_work(
        &self,
        id: &ConversationId,
        work: impl Future<Output = Result<(), TurnError>> + Send + 'static,
        admit: impl FnOnce(&List) -> bool,
        set_up: impl FnOnce(&mut Entry),
    ) -> Turn {
        let (done, outcome) = oneshot::channel();
        let cancel = CancellationToken::new();
        let job = move |handle: EntryHandle| async move {
            done.send(run_in_queue(handle, work).await).ok();
        };
        let refused = self.with_worker(id, |conversation, list| {
            if !admit(list) {
                return Some(job);
            }
            let set_up = |entry: &mut Entry| {
                entry.cancel = cancel.clone();
                set_up(entry);
            };
            let index = list.index_for_work();
            Slot { agent: self, conversation, list, index }.fill(Stage::Ready, None, set_up, job);
            list.advance();
            None
        });
        match refused {
            Some(_) => Turn::over(Err(TurnError::Busy)),
            None => Turn::running(outcome, cancel),
        }
    }

    fn has_room(&self, list: &List) -> bool {
        list.entries.len() < MAX_ENTRIES_PER_LIST
            && self.conversations().entries.load(Ordering::Relaxed) < MAX_ENTRIES
    }
}

impl Exchange {
    /// Runs a sub-agent's work beside the turns. If this message has a row, the work gets one too, so
    /// that the chat hears of it after a crash. Otherwise its events go to `sink`.
    pub(crate) fn start_in_background(
        &self,
        name: &str,
        task: BackgroundTask,
        sink: impl Sink,
    ) -> Option<Receipt> {
        let kind = Kind::Background(name.to_owned());
        let inbound = Inbound { attachments: None, ..self.inbound.clone() };
        let Some((_, route)) = self.position.as_ref().and_then(|position| position.row.as_ref())
        else {
            self.agent.add_unstored(kind, inbound, sink, Some(task));
            return None;
        };
        let key = format!("task:{:032x}", fastrand::u128(..));
        Some(self.agent.submit_as(
            kind,
            Submission::new(inbound, key, route.to_string()),
            Some(task),
        ))
    }
}

/// Adds an entry for a row that was not submitted here, or not in this life of the process.
pub(super) fn add_stored(slot: Slot<'_>, stored: &InboxRow, mut row: Row) {
    let id = slot.conversation.id.clone();
    let payload = serde_json::from_str::<Payload>(&stored.payload)
        .inspect_err(|error| tracing::warn!("a stored message in {id} cannot be read: {error}"));
    let set_up = |entry: &mut Entry| entry.key = Some(stored.key.clone());
    let Ok(payload) = payload else {
        return slot.fill(Stage::Finishing, None, set_up, |handle| drop_message(handle, Some(row)));
    };
    (row.skips_debounce, row.expects_copy) = (payload.skips_debounce, payload.has_copies);
    let mut inbound = payload.inbound(id);
    inbound.sent_at = row.progress.sent_at.unwrap_or(inbound.sent_at);
    let (author, progress) = (payload.kind.author(&inbound), row.progress.clone());
    let message = Queued {
        inbound,
        key: stored.key.clone(),
        route: stored.route.clone(),
        details: payload.details,
        is_resumed: stored.is_resumed,
    };
    let set_up = |entry: &mut Entry| {
        set_up(entry);
        entry.restore(&progress);
    };
    slot.fill(Stage::Stored, Some(author), set_up, |handle| {
        run_from_channel(handle, payload.kind, message, Some(row), None)
    });
}

/// The one way of a submitted message, whether it is new or has outlasted a crash.
async fn run_from_channel(
    handle: EntryHandle,
    kind: Kind,
    message: Queued,
    row: Option<Row>,
    task: Option<BackgroundTask>,
) {
    let (agent, spare) = (handle.agent.clone(), row.clone().map(Box::new));
    let handling = AssertUnwindSafe(open_and_run(handle, kind, message, row, task));
    // A row that was left open would be taken again, and would panic again.
    if handling.catch_unwind().await.is_err()
        && let Some(row) = spare
    {
        tracing::error!("the message {} is given up after a panic", row.key);
        agent.conversations().until_stopped(row.finish(None)).await;
    }
}

async fn open_and_run(
    handle: EntryHandle,
    kind: Kind,
    mut message: Queued,
    mut row: Option<Row>,
    task: Option<BackgroundTask>,
) {
    let agent = handle.agent.clone();
    // A message that comes during the shutdown stays in the inbox.
    if agent.is_closing() {
        return;
    }
    if let Some(row) = &mut row {
        let conversations = agent.conversations();
        let adopting = conversations.arrivals.adopt_time(row, &mut message.inbound);
        match conversations.until_stopped(adopting).await {
            Some(Ok(())) => {}
            Some(Err(_)) => return handle.with_list(List::lose_lease),
            None => return,
        }
    }
    message.is_resumed = row.as_ref().is_some_and(|row| row.is_resumed);
    let Some(opened) = agent.conversations().until_stopped(open(&handle, &message)).await else {
        return;
    };
    let Some(Opened { inbound, handling, responder }) = opened else {
        return drop_message(handle, row).await;
    };
    if !message.is_resumed && matches!(kind, Kind::Message | Kind::Turn) {
        agent.meter().count_message(&inbound);
    }
    drop(message);
    let exchange = Exchange::new(&agent, inbound, Recipient::Responder(Arc::clone(&responder)));
    let job = Job { responder: Some(responder), ..Job::new(handle, exchange, row) };
    job.run(kind, handling, task).await.ok();
}

async fn open(handle: &EntryHandle, message: &Queued) -> Option<Opened> {
    handle.wait_for(Stage::Opening).await;
    let (channel, serves_since) = handle.agent.conversations().channel().await;
    while serves_since.elapsed() < ROUTE_TIMEOUT
        && handle.with_entry(|entry| entry.key.is_some()) == Some(true)
        && !channel.routes().contains(&message.route)
    {
        sleep(ROUTE_POLL).await;
    }
    let mut has_warned = false;
    loop {
        match channel.open(message).await {
            Ok(opened) => return opened,
            Err(_) if has_warned => {}
            Err(error) => tracing::warn!("a message waits for the database: {error}"),
        }
        has_warned = true;
        sleep(RETRY).await;
    }
}

async fn drop_message(handle: EntryHandle, row: Option<Row>) {
    handle.set_stage(Stage::Finishing);
    let Some(row) = row else { return };
    if let Some(Err(_)) = handle.agent.conversations().until_stopped(row.finish(None)).await {
        handle.with_list(List::lose_lease);
    }
}

async fn run_in_queue(
    handle: EntryHandle,
    work: impl Future<Output = Result<(), TurnError>>,
) -> Outcome {
    let work = async {
        handle.wait_for(Stage::Running).await;
        handle.check_lease()?;
        let outcome = AssertUnwindSafe(work).catch_unwind().await;
        outcome.unwrap_or(Err(TurnError::Panicked))
    };
    let work = handle.cancel.run_until_cancelled(work);
    match handle.agent.conversations().until_stopped(work).await.flatten() {
        Some(outcome) => outcome.map(|()| Ending::Command),
        None => Ok(Ending::Aborted),
    }
}
