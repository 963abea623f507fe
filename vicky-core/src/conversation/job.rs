//! The handling of one message, from its opening to the end of its row.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::{
    handle::EntryHandle,
    list::Stage,
    row::{Kind, Progress, Row},
};
use crate::{
    agent::{
        ending::{Ending, TurnError},
        exchange::Exchange,
        wording,
    },
    coordination::{Handling, Responder},
    event::Event,
    forgetting::asks_to_forget,
    store::StoreError,
    turn::output::Output,
};

pub(crate) type Outcome = Result<Ending, TurnError>;

/// The work of a sub-agent in the background. It gets the output for its result.
pub(crate) type BackgroundTask = Box<dyn FnOnce(Arc<Output>) -> BoxFuture<'static, Outcome> + Send>;

/// Where a message stands in its conversation.
#[derive(Clone)]
pub(crate) struct Position {
    pub(super) entry: u64,
    /// The `seq` of its row, and the route of that, if the message has one.
    pub(super) row: Option<(i64, Arc<str>)>,
}

impl Position {
    /// Whether the message is taken up again if its handling is cut short.
    pub(crate) fn is_stored(&self) -> bool {
        self.row.is_some()
    }
}

pub(super) struct Job {
    pub(super) handle: EntryHandle,
    /// The message as the steps so far have left it.
    pub(super) exchange: Arc<Exchange>,
    pub(super) row: Option<Row>,
    pub(super) responder: Option<Arc<dyn Responder>>,
    /// Whether the queue of turns has admitted it, which counts against its rate only once.
    pub(super) was_queued: bool,
    pub(super) has_begun_turn: bool,
}

impl Job {
    pub(super) fn new(handle: EntryHandle, mut exchange: Exchange, row: Option<Row>) -> Self {
        let stored = row.as_ref().map(|row| (row.seq, row.route.as_str().into()));
        exchange.position = Some(Position { entry: handle.id, row: stored });
        Self {
            handle,
            exchange: Arc::new(exchange),
            row,
            responder: None,
            was_queued: false,
            has_begun_turn: false,
        }
    }

    /// Handles a message that has been opened. A shutdown leaves its row open for the next start.
    pub(super) async fn run(
        mut self,
        kind: Kind,
        handling: Handling,
        task: Option<BackgroundTask>,
    ) -> Outcome {
        let agent = self.handle.agent.clone();
        let work = async {
            let outcome = self.handle(kind, handling, task).await;
            self.finish(outcome).await
        };
        let Some(outcome) = agent.conversations().until_stopped(work).await else {
            self.report_shutdown();
            return Ok(Ending::Aborted);
        };
        if self.has_lost_lease(&outcome) {
            self.handle.with_list(|list| list.lose_lease());
        }
        outcome
    }

    async fn handle(
        &mut self,
        kind: Kind,
        handling: Handling,
        task: Option<BackgroundTask>,
    ) -> Outcome {
        match kind {
            Kind::Message => self.handle_message(handling).await,
            Kind::Turn if handling == Handling::HooksOnly => Ok(Ending::Ignored),
            Kind::Turn => {
                self.wait_to_be_routed().await;
                Box::pin(self.take_turn(None)).await
            }
            Kind::Question => Box::pin(self.handle_question()).await,
            Kind::Approval(code) => Box::pin(self.handle_approval(code)).await,
            Kind::Reminder(content) => {
                self.handle.set_stage(Stage::Command);
                let post = async {
                    self.exchange.output.emit_last(Event::tool_reply("reminder", content));
                    Ok(Ending::Command)
                };
                Box::pin(self.exchange.guard(post)).await
            }
            Kind::Background(name) => {
                self.handle.set_stage(Stage::Command);
                match task {
                    Some(task) => {
                        Box::pin(self.exchange.guard(task(Arc::clone(&self.exchange.output)))).await
                    }
                    None => self.exchange.refuse(TurnError::OutcomeUnknown { name }),
                }
            }
        }
    }

    /// The row is finished only once all that the message has led to is in the outbox.
    async fn finish(&self, outcome: Outcome) -> Outcome {
        if self.has_lost_lease(&outcome) {
            return outcome;
        }
        let outcome = outcome.map(|ending| ending.of(&self.exchange.inbound));
        self.handle.set_stage(Stage::Finishing);
        self.exchange.output.flush().await;
        self.finish_merged_messages().await;
        let summary = match &self.responder {
            Some(responder) => responder.conclude(&outcome).await,
            None => None,
        };
        if let Some(row) = &self.row {
            row.finish(summary.as_deref()).await?;
        }
        if let Some(responder) = &self.responder {
            responder.finished();
        }
        outcome
    }

    fn has_lost_lease(&self, outcome: &Outcome) -> bool {
        self.row.is_some() && matches!(outcome, Err(TurnError::Store(StoreError::Fenced)))
    }

    fn report_shutdown(&self) {
        let Exchange { inbound, output, settings, .. } = &*self.exchange;
        let conversation = &inbound.conversation;
        if self.row.is_some() {
            tracing::info!(
                "a message in {conversation} is left for the next start, or for another node"
            );
        } else if inbound.addressed {
            tracing::warn!("the shutdown left a message in {conversation} unanswered");
            if self.has_begun_turn {
                output.emit(Event::Notice { text: wording::stopping(settings.language).into() });
            }
        }
    }

    pub(super) async fn wait_to_be_routed(&self) {
        self.handle.set_stage(Stage::PastHooks);
        self.handle.wait_for(Stage::Routing).await;
    }

    /// Whether a part of the message may have been done before.
    pub(super) fn is_resumed(&self) -> bool {
        self.row.as_ref().is_some_and(|row| row.is_resumed)
    }

    pub(super) fn progress(&self) -> Option<&Progress> {
        self.row.as_ref().map(|row| &row.progress)
    }

    /// Records a step, if the message has a row. It fails only if another node has taken over.
    pub(super) async fn save(
        &mut self,
        step: impl FnOnce(&mut Progress),
    ) -> Result<(), StoreError> {
        let Some(row) = &mut self.row else { return Ok(()) };
        step(&mut row.progress);
        self.exchange.output.flush().await;
        row.save_progress().await
    }

    /// Takes the words of `/forget` out of its row, so that they are gone before it answers. A command
    /// that has begun is never run again, and needs them no more.
    pub(super) async fn redact_row(&self) -> Result<(), StoreError> {
        match &self.row {
            Some(row) if asks_to_forget(&self.exchange.inbound.text) => {
                row.redact(&self.exchange.inbound).await
            }
            _ => Ok(()),
        }
    }

    pub(super) fn tell_responder(&self, tell: impl FnOnce(&dyn Responder)) {
        if let Some(responder) = &self.responder {
            tell(&**responder);
        }
    }
}
