//! Runs the calls of one step. Those that need the speaker's word share one request.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use tokio::sync::mpsc;

use super::running::Running;
use crate::{
    agent::{
        built_in::{REPLY, is_interim_reply},
        ending::TurnError,
    },
    gate::{
        call::{CallSite, Origin},
        held::AfterApproval,
        request::WaitingCalls,
    },
    history::{Message, Outcome, Record},
    identity::Role,
    provider::{Answer, ToolCall},
    tool::{CallError, ToolKind, ToolSpec},
};

const MAX_CONCURRENT_CALLS: usize = 16;
const AFTER_FAILURE: &str = "not run, because an earlier call of the same request has failed";

/// The newest step, while its calls run.
pub(super) struct StepInProgress {
    calls: Vec<ToolCall>,
    origin: Origin,
    /// What the model had read when it made them.
    context: Arc<[Arc<Message>]>,
    waiting: Arc<WaitingCalls>,
    /// The outcomes that say that the speaker has been asked. They are stored once that is true.
    unstored: Vec<(usize, Outcome)>,
    /// The indexes of the calls that have failed.
    failed: Vec<usize>,
    ends_turn: bool,
}

impl Running<'_> {
    /// Runs an answer's calls, and says whether one of them ends the turn.
    /// The calls are stored before they run, and each outcome as soon as it is known.
    pub(super) async fn act(&mut self, answer: Answer, approved: bool) -> Result<bool, TurnError> {
        let mut step = self.step_of(answer.calls.clone());
        self.exchange.output.think(&self.keep(answer, false).await?);
        let indexes = 0..step.calls.len();
        if approved {
            self.run_approved(&mut step, indexes.collect()).await?;
        } else {
            for batch in self.batches(&step.calls, indexes) {
                if self.must_ask_before(&step.calls, &batch) {
                    self.ask_about_waiting_calls(&mut step).await?;
                }
                self.run_batch(&mut step, batch, false).await?;
            }
        }
        self.ask_about_waiting_calls(&mut step).await?;
        Ok(step.ends_turn)
    }

    pub(super) fn step_of(&self, calls: Vec<ToolCall>) -> StepInProgress {
        let speaker = &self.exchange.inbound.speaker;
        // Only in an admin's turn does the gate look at the context.
        let context = if speaker.is_admin() { self.history.seen_by(Role::Admin) } else { vec![] };
        let saw_foreign_text = self.history.is_foreign_to(&speaker.id)
            || !self.exchange.settings.chat_persona.trim().is_empty();
        StepInProgress {
            calls,
            origin: Origin::Model { saw_foreign_text },
            context: context.into(),
            waiting: Arc::default(),
            unstored: Vec::new(),
            failed: Vec::new(),
            ends_turn: false,
        }
    }

    /// Runs the calls that have these indexes together.
    pub(super) async fn run_batch(
        &mut self,
        step: &mut StepInProgress,
        batch: Vec<usize>,
        approved: bool,
    ) -> Result<(), TurnError> {
        let (exchange, entry) = (self.exchange, self.history.last_entry());
        // Only the model can give a typed answer, so then no tool ends the turn.
        let may_end_turn = self.answer_format.is_none();
        let (finished, mut outcomes) = mpsc::unbounded_channel();
        let StepInProgress { calls, origin, context, waiting, unstored, failed, ends_turn } = step;
        let runs = Vec::from_iter(batch.into_iter().filter_map(|index| {
            let call = calls.get(index)?;
            let site = CallSite::new(exchange, &call.id, *origin, approved)
                .in_step(context, waiting, index)
                .naming_reply(format!("{entry}.{index}"));
            let finished = finished.clone();
            Some(async move { drop(finished.send((index, call, site.answer(call).await))) })
        }));
        drop(finished);
        // The other calls must go on while an outcome is stored: they may hold the store's connections.
        let run_all = stream::iter(runs).buffer_unordered(MAX_CONCURRENT_CALLS).collect::<()>();
        let store_all = async {
            while let Some((index, call, mut outcome)) = outcomes.recv().await {
                outcome.ends_turn &= may_end_turn && !is_interim_reply(call, calls);
                *ends_turn |= outcome.ends_turn;
                if waiting.has(index) {
                    unstored.push((index, outcome));
                } else {
                    failed.extend(outcome.is_error.then_some(index));
                    self.store_outcome(index, outcome).await?;
                }
            }
            Ok::<_, TurnError>(())
        };
        tokio::try_join!(biased; async { run_all.await; Ok(()) }, store_all).map(drop)
    }

    /// Runs the calls of a request one by one, as they were shown. Once one that changes something
    /// has failed, the rest are not run, because "back up, then delete" relies on its first part.
    async fn run_approved(
        &mut self,
        step: &mut StepInProgress,
        indexes: Vec<usize>,
    ) -> Result<(), TurnError> {
        let mut is_broken_off = false;
        for index in indexes {
            if is_broken_off {
                self.store_outcome(index, Outcome::error(AFTER_FAILURE)).await?;
                continue;
            }
            self.run_batch(step, vec![index], true).await?;
            is_broken_off = step.failed.contains(&index)
                && step
                    .calls
                    .get(index)
                    .is_some_and(|call| self.is_marked(call, |tool| tool.risky));
        }
        Ok(())
    }

    /// A call counts as done only once what it has said would outlast a crash.
    async fn store_outcome(&mut self, call: usize, outcome: Outcome) -> Result<(), TurnError> {
        self.exchange.output.flush().await;
        Ok(self.history.append(Record::Outcome { call, outcome }).await?)
    }

    /// Makes one request for the calls that wait. A sub-agent runs them here, once they are approved.
    async fn ask_about_waiting_calls(
        &mut self,
        step: &mut StepInProgress,
    ) -> Result<(), TurnError> {
        let (indexes, waiting): (Vec<_>, Vec<_>) = step.waiting.take().into_iter().unzip();
        if waiting.is_empty() {
            return Ok(());
        }
        let unstored = std::mem::take(&mut step.unstored);
        let Err(error) = self.exchange.request_approval(&waiting, AfterApproval::Turn).await else {
            // A hook or the tool may have changed the arguments, and what was shown must run.
            for (index, approved) in indexes.iter().zip(waiting) {
                if let Some(call) = step.calls.get_mut(*index) {
                    call.arguments = approved.arguments;
                }
            }
            return self.run_approved(step, indexes).await;
        };
        let awaiting = CallError::AwaitingApproval.to_string();
        // A program that has asked a question needs the request, and no words about it.
        let says_all = matches!(error, CallError::AwaitingApproval)
            && (self.exchange.inbound.question().is_some()
                || waiting.iter().all(|call| call.summary.is_some()));
        step.ends_turn |= says_all;
        for (index, mut outcome) in unstored {
            outcome.ends_turn |= says_all;
            let has_only_waited = outcome.is_error && outcome.text.contains(&awaiting);
            if matches!(error, CallError::AwaitingApproval) && has_only_waited {
                // A model that reads "Error" apologises, or tries another way.
                let texts = self.exchange.settings.language.texts();
                (outcome.text, outcome.is_error) = (texts.note_awaits_approval().to_owned(), false);
            } else {
                outcome.text = outcome.text.replace(&awaiting, &error.to_string());
            }
            self.store_outcome(index, outcome).await?;
        }
        Ok(())
    }

    /// The request goes before the replies that end a step, which may speak of it. A sub-agent's
    /// calls wait in their place, so it also asks before a call that would otherwise overtake them.
    fn must_ask_before(&self, calls: &[ToolCall], batch: &[usize]) -> bool {
        if self.exchange.delegation.is_some() {
            let mut batch = batch.iter().filter_map(|index| calls.get(*index));
            return !batch.all(|call| self.is_marked(call, |tool| tool.risky));
        }
        calls.iter().skip(batch.first().copied().unwrap_or(0)).all(|call| call.name == REPLY)
    }

    /// Neighbours run together, except that a tool which must run alone is a batch of its own.
    fn batches(
        &self,
        calls: &[ToolCall],
        indexes: impl IntoIterator<Item = usize>,
    ) -> Vec<Vec<usize>> {
        let is_alone = |index: &usize| {
            calls.get(*index).is_some_and(|call| self.is_marked(call, |tool| tool.alone))
        };
        let indexes = Vec::from_iter(indexes);
        let batches = indexes.chunk_by(|first, second| !is_alone(first) && !is_alone(second));
        batches.map(<[usize]>::to_vec).collect()
    }

    fn is_marked(&self, call: &ToolCall, mark: fn(&ToolSpec) -> bool) -> bool {
        let tool = self.exchange.agent.registry().get(ToolKind::Tool, &call.name);
        tool.is_some_and(|tool| mark(&tool))
    }
}
