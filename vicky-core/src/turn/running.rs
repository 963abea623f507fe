//! The loop: ask the model, run what it calls, and go on until it is done.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::{
    progress::Progress,
    resuming::{Reached, Resumption},
};
use crate::{
    agent::{
        ending::{Ending, TurnError},
        exchange::Exchange,
        wording,
    },
    attachments::Excerpt,
    event::Event,
    gate::held::HeldRequest,
    history::{History, NO_REPLY, Record},
    inbound::Occasion,
    provider::{Answer, ToolCall},
    trace::TraceStep,
};

const WRAP_UP: &str = "[The program] You must stop now, and can call no more tools. This once, \
    your text is shown to the user. Tell them briefly, in their language, what you did and what is \
    still not done.";
const WAS_EMPTY: &str = "[The program] Your answer had no text. Answer the user now, briefly.";
pub(super) const WAS_STOPPED: &str =
    "[The program] This turn was stopped. Do not take it up again unasked.";

/// What a turn begins with, besides its message.
#[derive(Default)]
pub(crate) struct Opening {
    /// The request that the message approves.
    pub(crate) approved: Option<HeldRequest>,
    pub(crate) resumption: Option<Resumption>,
}

/// Runs a turn whose time has come, until it ends or `stop` is cancelled.
pub(crate) async fn take(
    exchange: &Arc<Exchange>,
    opening: Opening,
    stop: &CancellationToken,
) -> Result<Ending, TurnError> {
    let (agent, conversation) = (&exchange.agent, &exchange.inbound.conversation);
    agent.meter().tally.count(|it| it.turns += 1);
    let is_stored = exchange.inbound.own_context().is_none();
    let cached = agent.turns().histories.take(conversation);
    let history = match cached.filter(|_| is_stored && opening.resumption.is_none()) {
        Some(history) => history,
        None => agent.turns().history_for(&exchange.inbound).await?,
    };
    let mut turn =
        Running { exchange, history, overheard: Vec::new(), is_open: false, has_cut: false };
    // The stop is looked at first, so that no request and no call begins after it.
    let outcome = tokio::select! {
        biased;
        () = stop.cancelled() => None,
        outcome = turn.run(opening) => Some(outcome),
    };
    match outcome {
        Some(Ok(ending)) if !is_stored => Ok(ending),
        Some(Ok(ending)) => {
            agent.turns().histories.put(conversation.clone(), turn.history);
            exchange.settings.memory.iter().for_each(|it| it.turn_ended(conversation));
            Ok(ending)
        }
        Some(Err(error)) => {
            turn.after_failure(&error).await?;
            Err(error)
        }
        None if turn.is_open => {
            // It may have been stopped in the middle of a write.
            turn.history.reload().await?;
            turn.tell_model(WAS_STOPPED).await.map(|()| Ending::Aborted)
        }
        None => Ok(Ending::Aborted),
    }
}

pub(crate) struct Running<'a> {
    pub(crate) exchange: &'a Arc<Exchange>,
    pub(crate) history: History,
    /// The group's unseen messages that it has taken.
    pub(crate) overheard: Vec<Excerpt>,
    /// Whether its message has been stored.
    pub(crate) is_open: bool,
    /// Whether it has compacted the context.
    pub(crate) has_cut: bool,
}

impl Running<'_> {
    pub(crate) async fn run(&mut self, opening: Opening) -> Result<Ending, TurnError> {
        let Exchange { settings, output, .. } = &**self.exchange;
        if let Some(ending) = self.open(opening).await? {
            return Ok(ending);
        }
        let mut progress = Progress::default();
        let mut was_reminded = false;
        for step in 1..=settings.max_steps {
            output.debug(|| format!("step {step} of at most {}", settings.max_steps));
            let answer = self.ask(true).await?;
            if !answer.calls.is_empty() {
                if self.act(answer, false).await? {
                    return Ok(Ending::EndedByTool);
                }
                let repeats = progress.repeats(self.history.last_calls());
                // The first time is no repeat, whatever the limit says.
                if settings.no_progress_limit > 0 && repeats >= settings.no_progress_limit.max(2) {
                    return self.wrap_up(Ending::NoProgress).await;
                }
                if step < settings.max_steps {
                    self.take_steering().await?;
                }
            } else if !answer.text.trim().is_empty() {
                output.answer(self.keep(answer, output.shows_text()).await?);
                return Ok(Ending::Answered);
            } else if !output.owes_answer() {
                return Ok(Ending::Silent);
            } else if std::mem::replace(&mut was_reminded, true) {
                return Err(TurnError::EmptyAnswer);
            } else {
                self.tell_model(WAS_EMPTY).await?;
            }
        }
        self.wrap_up(Ending::OutOfSteps).await
    }

    /// Stores the person's message, and runs the calls that it approves. Gives any ending that follows.
    async fn open(&mut self, opening: Opening) -> Result<Option<Ending>, TurnError> {
        let Exchange { inbound, settings, .. } = &**self.exchange;
        inbound.note(|| TraceStep::Turn { mode: settings.mode.name.clone() });
        let reached = match opening.resumption {
            Some(resumption) => self.resume(resumption).await?,
            None => Reached::NotBegun,
        };
        match (reached, &opening.approved) {
            (Reached::Ended(ending), _) => return Ok(Some(ending)),
            (Reached::Unfinished, _) => {}
            (Reached::NotBegun, Some(held)) => {
                let names = Vec::from_iter(held.calls().map(|call| call.name.as_str()));
                let calls = if names.len() == 1 { "call" } else { "calls" };
                let text = format!("I approve the {calls} to `{}`.", names.join("`, `"));
                self.hear(inbound, text, false).await?;
            }
            (Reached::NotBegun, None) => {
                self.hear(inbound, inbound.text.clone(), false).await?;
                self.take_follow_ups().await?;
            }
        }
        // A call is stored before it runs, so an approved call that is not in the history has not begun.
        let Some(held) = opening.approved.filter(|_| self.history.is_unanswered()) else {
            return Ok(None);
        };
        let step = held.calls().fold(Answer::default(), |step, call| {
            step.with_call(&call.name, call.arguments.clone())
        });
        Ok(self.act(step, true).await?.then_some(Ending::EndedByTool))
    }

    async fn ask(&mut self, with_tools: bool) -> Result<Answer, TurnError> {
        let Exchange { inbound, settings, output, .. } = &**self.exchange;
        let mut answer = self.request(with_tools).await?;
        answer.usage.into_iter().for_each(|usage| output.emit(Event::Usage(usage)));
        if answer.cut_off && answer.calls.is_empty() {
            output.emit(Event::CutOff);
        }
        output.think(&answer.reasoning);
        if answer.tools_were_refused {
            output.show_text_for_lack_of_tools();
        }
        if !settings.mode.tools_enabled {
            answer.calls.clear();
        }
        // Having read it in the history, a model may also give this answer when it was asked.
        if answer.text.trim_matches(|c: char| !c.is_alphanumeric()).eq_ignore_ascii_case(NO_REPLY)
            || (inbound.occasion == Occasion::Unasked && answer.text.contains(NO_REPLY))
        {
            answer.text.clear();
        }
        answer.disarm_faulty_calls();
        inbound.note(|| TraceStep::Answer {
            text: answer.text.clone(),
            calls: answer
                .calls
                .iter()
                .map(|it| ToolCall::new(&it.id, &it.name, it.arguments.clone()))
                .collect(),
        });
        Ok(answer)
    }

    async fn wrap_up(&mut self, ending: Ending) -> Result<Ending, TurnError> {
        let Exchange { settings, output, .. } = &**self.exchange;
        output.debug(|| format!("stopping: {ending:?}"));
        self.tell_model(WRAP_UP).await?;
        let mut answer = self.ask(false).await?;
        answer.calls.clear();
        if answer.text.trim().is_empty() {
            answer = Answer::text(wording::unfinished(settings.language));
        }
        output.wrap_up(self.keep(answer, true).await?);
        Ok(ending)
    }

    /// Stores an answer, and gives back its text.
    pub(super) async fn keep(
        &mut self,
        answer: Answer,
        is_spoken: bool,
    ) -> Result<String, TurnError> {
        let Answer { text, calls, replay, .. } = answer;
        let knew_secrets = self.exchange.inbound.speaker.is_admin() && self.history.has_secrets();
        self.history
            .append(Record::Assistant {
                text: text.clone(),
                is_spoken,
                knew_secrets,
                calls,
                replay,
            })
            .await?;
        Ok(text)
    }

    async fn tell_model(&mut self, text: &str) -> Result<(), TurnError> {
        Ok(self.history.append(Record::Notice { text: text.to_owned() }).await?)
    }
}
