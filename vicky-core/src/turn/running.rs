//! The loop: ask the model, run what it calls, and go on until it is done.

use std::sync::Arc;

use tokio::time::Instant;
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
    history::{History, NO_REPLY, Record, without_copied_header},
    identity::Role,
    inbound::Inbound,
    language::{Language, Text, Texts},
    provider::{Answer, ToolCall, Usage},
    question::AnswerFormat,
    trace::TraceStep,
};

/// How often a typed answer that does not fit is asked for again.
const MAX_CORRECTIONS: u32 = 2;

/// Whether a notice says that its turn was stopped.
pub(super) fn says_stopped(notice: &str) -> bool {
    Language::ALL.map(Language::texts).iter().any(|it| notice == it.note(it.note_was_stopped()))
}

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
    if opening.resumption.is_none() {
        match stop.run_until_cancelled(exchange.may_join_in()).await.transpose()? {
            Some(true) => {}
            Some(false) => return Ok(Ending::Ignored),
            None => return Ok(Ending::Aborted),
        }
    }
    agent.meter().tally.count(|it| it.turns += 1);
    let is_stored = exchange.inbound.own_context().is_none();
    let cached = agent.turns().histories.take(conversation);
    let history = match cached.filter(|_| is_stored && opening.resumption.is_none()) {
        Some(history) => history,
        None => agent.turns().history_for(&exchange.inbound).await?,
    };
    let mut turn = Running::new(exchange, history);
    let began = Instant::now();
    // The stop is looked at first, so that no request and no call begins after it.
    let outcome = tokio::select! {
        biased;
        () = stop.cancelled() => None,
        outcome = turn.run(opening) => Some(outcome),
    };
    turn.log(outcome.as_ref(), began);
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
            turn.tell_model(Texts::note_was_stopped).await.map(|()| Ending::Aborted)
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
    /// The form that the answer must have, if a program has asked for a type.
    pub(super) answer_format: Option<&'a AnswerFormat>,
    /// The tokens of each answer, as far as the provider has counted them.
    usages: Vec<Usage>,
}

impl<'a> Running<'a> {
    pub(crate) fn new(exchange: &'a Arc<Exchange>, history: History) -> Self {
        let (overheard, usages) = Default::default();
        // A sub-agent's answer is text in any case.
        let question = exchange.inbound.question().filter(|_| exchange.delegation.is_none());
        let answer_format = question.and_then(|question| question.format.as_ref());
        Self { exchange, history, overheard, is_open: false, has_cut: false, answer_format, usages }
    }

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
                let answer = self.corrected(answer).await?;
                output.answer(self.keep(answer, output.shows_text()).await?);
                return Ok(Ending::Answered);
            } else if !output.owes_answer() && self.answer_format.is_none() {
                return Ok(Ending::Silent);
            } else if std::mem::replace(&mut was_reminded, true) {
                return Err(TurnError::EmptyAnswer);
            } else {
                self.tell_model(Texts::note_was_empty).await?;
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
                let text = match names.as_slice() {
                    [name] => settings.language.texts().approver_one(name),
                    _ => settings.language.texts().approver_several(names.join("`, `")),
                };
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
        self.usages.push(answer.usage.unwrap_or_default());
        if let Some(usage) = answer.usage {
            output.emit(Event::Usage(usage));
        }
        if answer.cut_off && answer.calls.is_empty() && !answer.text.trim().is_empty() {
            output.emit(Event::CutOff);
        }
        output.think(&answer.reasoning);
        if answer.tools_were_refused {
            output.show_text_for_lack_of_tools();
        }
        if !settings.mode.tools_enabled {
            answer.calls.clear();
        }
        answer.text = without_copied_header(&answer.text).to_owned();
        // Having read it in the history, a model may also give this answer when it was asked.
        if answer.text.trim_matches(|c: char| !c.is_alphanumeric()).eq_ignore_ascii_case(NO_REPLY)
            || (!inbound.occasion.is_awaited() && answer.text.contains(NO_REPLY))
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

    /// If the answer must have a type and does not fit it, has the model write it again.
    async fn corrected(&mut self, mut answer: Answer) -> Result<Answer, TurnError> {
        let Some(format) = self.answer_format else { return Ok(answer) };
        let texts = self.exchange.settings.language.texts();
        for _ in 0..MAX_CORRECTIONS {
            let Some(fault) = format.fault_in(&answer.text).filter(|_| !answer.cut_off) else {
                break;
            };
            self.keep(answer, false).await?;
            let text = texts.note(texts.note_answer_does_not_fit(fault));
            self.history.append(Record::Notice { text }).await?;
            answer = Answer { calls: Vec::new(), ..self.ask(false).await? };
            if answer.text.trim().is_empty() {
                return Err(TurnError::EmptyAnswer);
            }
        }
        Ok(answer)
    }

    async fn wrap_up(&mut self, ending: Ending) -> Result<Ending, TurnError> {
        let Exchange { settings, output, .. } = &**self.exchange;
        output.debug(|| format!("stopping: {ending:?}"));
        self.answer_format = None;
        self.tell_model(Texts::note_wrap_up).await?;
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
        let knew_secrets = self.exchange.role_in_prompt(&self.history) == Role::Admin
            && self.history.has_secrets();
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

    /// The line has no words of the chat's, because forgetting cannot reach the log.
    fn log(&self, outcome: Option<&Result<Ending, TurnError>>, began: Instant) {
        let Inbound { conversation, speaker, .. } = &self.exchange.inbound;
        let ending = match outcome {
            Some(Ok(ending)) => &format!("{ending:?}"),
            Some(Err(TurnError::Limit(_))) => "Limited",
            Some(Err(_)) => "Failed",
            None => "Aborted",
        };
        let sum =
            |part: fn(&Usage) -> u64| self.usages.iter().map(part).fold(0, u64::saturating_add);
        tracing::info!(
            "turn in {conversation} for {}: {ending} in {:.1} s, requests: {}, tokens: {} in ({} cached), {} out",
            speaker.id,
            began.elapsed().as_secs_f64(),
            self.usages.len(),
            sum(|usage| usage.input),
            sum(|usage| usage.cached),
            sum(|usage| usage.output),
        );
    }

    async fn tell_model(&mut self, note: Text) -> Result<(), TurnError> {
        let texts = self.exchange.settings.language.texts();
        Ok(self.history.append(Record::Notice { text: texts.note(note(&texts)) }).await?)
    }
}
