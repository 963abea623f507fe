//! A message's time in the queue of turns, from its admission to the hooks after its turn.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures_util::future::OptionFuture;
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use super::{
    job::{Job, Outcome},
    list::{Author, MAX_QUEUED, Stage},
};
use crate::{
    agent::{
        ending::{Ending, TurnError},
        exchange::Exchange,
    },
    coordination::Phase,
    gate::{
        held::HeldRequest,
        hooks::{Decision, HookPoint, Rewrite},
    },
    inbound::{Inbound, Occasion},
    store::StoreError,
    trace::TraceStep,
    turn::{self, Opening, Resumption},
};

/// A turn that brings the process down must not do so for ever.
const MAX_RESTARTS: u32 = 8;
/// After this many restarts, a failure of the store is reported like any other.
const MAX_QUIET_RESTARTS: u32 = 3;
/// The time between those restarts, each of which may pay for a request.
const RESTART_PAUSE: Duration = Duration::from_secs(2);

/// A message that waits for its turn, as the running turn sees it.
pub(crate) struct QueuedTurn {
    exchange: Arc<Exchange>,
    /// Whether it is something that a person has asked, which may share a turn with more of theirs.
    pub(crate) may_join: bool,
    /// Whether it came during a turn of the same person's, and may enter that.
    pub(crate) steers: bool,
    /// The message as the hooks have left it, or none after a veto.
    screened: OnceCell<Option<Arc<Exchange>>>,
    /// Is cancelled when the message is stopped or recalled, or has joined another turn.
    pub(crate) cancel: CancellationToken,
    /// The channel's ids of the messages that it answers, less those that were taken back.
    message_ids: Mutex<Vec<Option<String>>>,
    /// Whether a turn has begun to take it in, after which its text can no longer be put together anew.
    is_taken: AtomicBool,
    has_joined: AtomicBool,
}

impl QueuedTurn {
    pub(crate) fn inbound(&self) -> &Inbound {
        &self.exchange.inbound
    }

    /// Runs the `before_turn` hooks once, for whichever turn asks first.
    pub(crate) async fn screen(&self) -> Option<Arc<Exchange>> {
        self.is_taken.store(true, Ordering::Relaxed);
        let pass_hooks = async || {
            let output = &self.exchange.output;
            let mut exchange = Arc::clone(&self.exchange);
            let mut background = Vec::new();
            for hooks in self.exchange.agent.gate().hooks.at(HookPoint::BeforeTurn) {
                output.enter(Phase::BeforeTurnHooks);
                match hooks.prepare_turn(&exchange.hook_context(), &mut background).await {
                    Decision::Keep => {}
                    Decision::Change(text) => {
                        exchange = exchange.rewritten(Rewrite::new(text, true));
                    }
                    Decision::Veto(_) => return None,
                }
            }
            output.enter(Phase::Turn);
            if !background.is_empty() {
                exchange = exchange.about(exchange.inbound.clone().with_excerpts(background));
            }
            Some(exchange)
        };
        self.screened.get_or_init(pass_hooks).await.clone()
    }

    pub(super) fn is_taken(&self) -> bool {
        self.is_taken.load(Ordering::Relaxed)
    }

    /// Stops it once none of its messages is left.
    pub(super) fn take_back(&self, goes: &dyn Fn(&str) -> bool) {
        let mut ids = self.message_ids.lock();
        ids.retain(|id| !id.as_deref().is_some_and(goes));
        if ids.is_empty() {
            self.cancel.cancel();
        }
    }

    /// Ends its wait, because the running turn answers its messages too.
    pub(crate) fn note_joined(&self) {
        let Exchange { agent, inbound, .. } = &*self.exchange;
        let running =
            agent.conversations().with_list(&inbound.conversation, |it| it.running_turn());
        if let Some(running) = running.flatten() {
            let ids = self.message_ids.lock().clone();
            running.message_ids.lock().extend(ids);
            if let Some(into) = running.inbound().id.clone() {
                inbound.note(|| TraceStep::Joined { into });
            }
        }
        self.is_taken.store(true, Ordering::Relaxed);
        self.has_joined.store(true, Ordering::Relaxed);
        self.cancel.cancel();
    }

    fn ending_when_cancelled(&self) -> Ending {
        if self.has_joined.load(Ordering::Relaxed) { Ending::Merged } else { Ending::Aborted }
    }
}

fn message_ids(inbound: &Inbound) -> Vec<Option<String>> {
    if inbound.merged.is_empty() {
        return vec![inbound.id.clone()];
    }
    inbound.merged.iter().map(|message| message.id.clone()).collect()
}

impl Job {
    /// Queues a turn for the message, or for the call that it has `approved`, and runs it.
    pub(super) async fn take_turn(&mut self, approved: Option<HeldRequest>) -> Outcome {
        if self.handle.with_entry(|entry| entry.is_stopped) == Some(true) {
            return Ok(Ending::Aborted);
        }
        let exchange = Arc::clone(&self.exchange);
        exchange.output.enter(Phase::Turn);
        let queued = self.join_queue(approved.is_some())?;
        self.was_queued = true;
        // Links to pictures expire, so they are fetched now, and not when the turn's time comes.
        let attachments = OptionFuture::from(exchange.inbound.attachments.clone());
        let called = async { tokio::join!(self.handle.wait_for(Stage::Running), attachments) };
        if queued.cancel.run_until_cancelled(called).await.is_none() {
            return Ok(queued.ending_when_cancelled());
        }
        self.has_begun_turn = true;
        // The future is boxed, so that a turn takes little memory while it waits.
        let outcome = Box::pin(exchange.guard(self.screen_and_run(&queued, approved))).await;
        // Once the next turn has begun, this one can no longer be resumed.
        exchange.output.flush().await;
        if matches!(outcome, Ok(Ending::Answered | Ending::EndedByTool)) {
            self.handle.with_entry(|entry| entry.has_had_turn = true);
        }
        self.handle.set_stage(Stage::Finishing);
        if let Some(Some(screened)) = queued.screened.get() {
            self.run_after_turn_hooks(screened, &outcome).await;
        }
        outcome
    }

    fn join_queue(&self, is_approval: bool) -> Result<Arc<QueuedTurn>, TurnError> {
        let exchange = &self.exchange;
        let inbound = &exchange.inbound;
        // Nobody can repeat a due task or an approval, so rates and a full queue do not refuse them.
        let skips_limits =
            inbound.occasion == Occasion::Reminder || (is_approval && inbound.speaker.is_admin());
        if !skips_limits
            && !self.is_resumed()
            && !self.was_queued
            && let Err(limit) = exchange.agent.meter().rates.admit(&exchange.payers())
        {
            return Err(exchange.reported(limit.into()));
        }
        let may_join = !is_approval
            && !self.is_resumed()
            && inbound.occasion.is_asked()
            && inbound.question().is_none();
        let joined = self.handle.with_list(|list| {
            if !skips_limits && !self.was_queued && list.queued() >= MAX_QUEUED {
                return None;
            }
            let queued = Arc::new(QueuedTurn {
                exchange: Arc::clone(exchange),
                may_join,
                steers: may_join && !inbound.follows_up && list.is_running_for(&inbound.speaker.id),
                screened: OnceCell::new_with(is_approval.then(|| Some(Arc::clone(exchange)))),
                cancel: self.handle.cancel.child_token(),
                message_ids: message_ids(inbound).into(),
                is_taken: false.into(),
                has_joined: false.into(),
            });
            if let Some(entry) = list.get(self.handle.id) {
                entry.author = Some(Author::of(inbound, true));
                entry.turn = Some(Arc::clone(&queued));
            }
            list.set_stage(self.handle.id, Stage::Ready);
            Some(queued)
        });
        joined.ok_or_else(|| exchange.reported(TurnError::Busy))
    }

    async fn screen_and_run(
        &mut self,
        queued: &QueuedTurn,
        approved: Option<HeldRequest>,
    ) -> Outcome {
        self.handle.check_lease()?;
        let Some(screened) = queued.cancel.run_until_cancelled(queued.screen()).await else {
            return Ok(queued.ending_when_cancelled());
        };
        let text = screened.as_ref().map(|exchange| exchange.inbound.text.as_str());
        if text != Some(&queued.inbound().text) {
            self.tell_responder(|responder| responder.hooks_decided(text));
        }
        let Some(exchange) = screened else { return Ok(Ending::Vetoed) };
        if self.handle.with_list(|list| list.has_open_row_before(self.handle.id)) {
            self.save(|progress| progress.has_overtaken = true).await?;
        }
        self.tell_responder(|responder| responder.turn_began());
        let mut is_restart = self.is_resumed();
        loop {
            if is_restart {
                // This write also waits out an outage of the store.
                self.save(|progress| progress.restarts += 1).await?;
            }
            let opening =
                Opening { approved: approved.clone(), resumption: self.resumption(is_restart) };
            match turn::take(&exchange, opening, &queued.cancel).await {
                Err(TurnError::Store(error)) if self.may_restart_after(&error) => {
                    let conversation = &exchange.inbound.conversation;
                    tracing::warn!(
                        "a turn in {conversation} is put off, and starts again: {error}"
                    );
                    tokio::time::sleep(RESTART_PAUSE).await;
                    is_restart = true;
                }
                // The turn has ended as it was asked to, so the chat has no failure to hear of.
                Err(TurnError::Store(error @ StoreError::Backend(_)))
                    if queued.cancel.is_cancelled() =>
                {
                    let conversation = &exchange.inbound.conversation;
                    tracing::warn!("the history of {conversation} may lack a stop: {error}");
                    return Ok(Ending::Aborted);
                }
                outcome => return outcome,
            }
        }
    }

    fn resumption(&self, is_restart: bool) -> Option<Resumption> {
        let row = self.row.as_ref()?;
        let is_too_old = row.is_too_old() && self.exchange.inbound.occasion != Occasion::Reminder;
        if is_restart {
            tracing::info!("a turn in {} goes on", self.exchange.inbound.conversation);
        }
        (is_restart || is_too_old).then(|| Resumption {
            age: row.age(),
            is_given_up: is_too_old || row.progress.restarts >= MAX_RESTARTS,
        })
    }

    fn may_restart_after(&self, error: &StoreError) -> bool {
        let may_pass = !matches!(
            error,
            StoreError::Corrupt { .. } | StoreError::TooNew { .. } | StoreError::Fenced
        );
        may_pass
            && !self.handle.cancel.is_cancelled()
            && self.progress().is_some_and(|progress| progress.restarts < MAX_QUIET_RESTARTS)
    }

    async fn run_after_turn_hooks(&self, exchange: &Arc<Exchange>, outcome: &Outcome) {
        let hooks = exchange.agent.gate().hooks.at(HookPoint::AfterTurn);
        let has_ended = !matches!(
            outcome,
            Ok(Ending::Aborted | Ending::Merged | Ending::Ignored)
                | Err(TurnError::Store(StoreError::Fenced))
        );
        if hooks.is_empty() || !has_ended {
            return;
        }
        exchange.output.enter(Phase::AfterTurnHooks);
        let run = async {
            for hooks in hooks {
                hooks.after_turn(&exchange.hook_context(), outcome).await;
            }
            Ok(())
        };
        Box::pin(exchange.guard(run)).await.ok();
    }
}
