//! Goes on with a turn from what the history has of it, after a crash or a failure of the store.

use std::time::Duration;

use super::running::{Running, says_stopped};
use crate::{
    agent::{
        built_in::REPLY,
        ending::{Ending, TurnError},
        exchange::Exchange,
    },
    event::Event,
    history::{AnsweredCall, Interruption, Message, Outcome, Stored},
};

/// The clocks of two nodes may differ, so the search for a message goes back this much further.
const CLOCK_MARGIN: Duration = Duration::from_secs(60);

/// What is known about a message whose turn may have begun before.
#[derive(Clone, Copy)]
pub(crate) struct Resumption {
    /// How long ago the message was stored.
    pub(crate) age: Duration,
    /// Whether it is too late to ask the model. An answer that is in the history is still sent.
    pub(crate) is_given_up: bool,
}

/// How far a turn had got.
pub(super) enum Reached {
    NotBegun,
    Unfinished,
    Ended(Ending),
}

impl Running<'_> {
    pub(super) async fn resume(&mut self, resumption: Resumption) -> Result<Reached, TurnError> {
        self.note_joined_messages();
        let reached = self.read_history(resumption.age).await?;
        if resumption.is_given_up && !matches!(reached, Reached::Ended(_)) {
            let conversation = &self.exchange.inbound.conversation;
            tracing::warn!(
                "a message in {conversation} stays unanswered: {}",
                TurnError::Interrupted
            );
            return Err(TurnError::Interrupted);
        }
        Ok(reached)
    }

    /// A write that failed may have taken effect, so a waiting message may have joined already.
    fn note_joined_messages(&self) {
        let Exchange { agent, inbound, .. } = &**self.exchange;
        for waiting in agent.conversations().turns_behind(&inbound.conversation) {
            if matches!(self.history.progress_of(waiting.inbound()), Interruption::Joined) {
                waiting.note_joined();
            }
        }
    }

    async fn read_history(&mut self, age: Duration) -> Result<Reached, TurnError> {
        let Exchange { inbound, output, .. } = &**self.exchange;
        let ending = match self.history.progress_of(inbound) {
            Interruption::None => {
                return match self.history.find_stored(inbound, age + CLOCK_MARGIN).await? {
                    Stored::Nothing => Ok(Reached::NotBegun),
                    Stored::Turn => Ok(Reached::Ended(Ending::Silent)),
                    // The outbox ignores this failure if it has the notice of the first one.
                    Stored::RetractedTurn => Err(TurnError::Interrupted),
                };
            }
            Interruption::Joined => Some(Ending::Merged),
            // The outbox ignores the answer if it has it already.
            Interruption::Reached(Message::Assistant(step), _) if step.calls.is_empty() => {
                if step.is_spoken {
                    output.emit_last(Event::Reply { text: step.text.clone() });
                }
                Some(Ending::Answered)
            }
            Interruption::Reached(Message::User(message), _) if message.is_erased => {
                Some(Ending::Aborted)
            }
            Interruption::Reached(Message::Notice(text), _) if says_stopped(text) => {
                Some(Ending::Aborted)
            }
            Interruption::Reached(last, true) => {
                Some(if ends_turn(last.calls()) { Ending::EndedByTool } else { Ending::Silent })
            }
            Interruption::Reached(_, false) => {
                self.repeat_replies().await?;
                ends_turn(self.history.last_calls()).then_some(Ending::EndedByTool)
            }
        };
        self.is_open = true;
        Ok(ending.map_or(Reached::Unfinished, Reached::Ended))
    }

    /// `reply` is the one tool that runs again, because the outbox ignores a reply that it has
    /// already. A reply behind another call of unknown outcome is not sent, as it may not be true.
    async fn repeat_replies(&mut self) -> Result<(), TurnError> {
        let step = self.history.last_calls();
        let calls = Vec::from_iter(step.iter().map(|answered| answered.call.clone()));
        let unknown = step.iter().enumerate().filter(|(_, it)| it.outcome == Outcome::unknown());
        let replies = unknown.take_while(|(_, answered)| answered.call.name == REPLY);
        let (indexes, mut step) =
            (Vec::from_iter(replies.map(|(index, _)| index)), self.step_of(calls));
        for index in indexes {
            self.run_batch(&mut step, vec![index], false).await?;
        }
        Ok(())
    }
}

fn ends_turn(step: &[AnsweredCall]) -> bool {
    step.iter().any(|answered| answered.outcome.ends_turn)
}
