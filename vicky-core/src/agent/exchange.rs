//! One inbound message, with all that its handling needs.

use std::{panic::AssertUnwindSafe, sync::Arc};

use futures_util::FutureExt;

use super::wording;
use crate::{
    agent::{
        Agent,
        built_in::REPLY,
        choice::Choice,
        ending::{Ending, TurnError},
    },
    content::{Content, Segment},
    conversation::{MAX_MESSAGE_CHARS, Position},
    event::Event,
    gate::{
        call::{CallSite, Origin},
        hooks::{Decision, HookPoint, Hooks, Rewrite},
    },
    identity::Role,
    inbound::{Inbound, Occasion},
    meter::rates::Refusal,
    settings::Settings,
    store::StoreError,
    text::cut,
    tool::{CallError, ToolContext},
    trace::TraceStep,
    turn::{
        delegation::Delegation,
        output::{Output, Recipient},
    },
};

pub(crate) struct Exchange {
    pub(crate) agent: Agent,
    pub(crate) settings: Arc<Settings>,
    pub(crate) inbound: Inbound,
    pub(crate) output: Arc<Output>,
    /// Read when a model is first needed.
    pub(crate) choice: tokio::sync::OnceCell<Choice>,
    /// The same for all that one message leads to.
    pub(crate) id: u64,
    /// If a sub-agent is at work.
    pub(crate) delegation: Option<Delegation>,
    /// Where the message stands in its conversation's list, if it has an entry there.
    pub(crate) position: Option<Position>,
}

impl Exchange {
    pub(crate) fn new(agent: &Agent, inbound: Inbound, recipient: Recipient) -> Self {
        let settings = agent.settings_for(&inbound);
        let output = Arc::new(Output::new(recipient, &settings, &inbound));
        Self {
            agent: agent.clone(),
            settings,
            choice: tokio::sync::OnceCell::new_with(inbound.choice()),
            inbound,
            output,
            id: fastrand::u64(..),
            delegation: None,
            position: None,
        }
    }

    pub(crate) fn rewritten(
        self: Arc<Self>,
        Rewrite { mut text, addressed }: Rewrite,
    ) -> Arc<Self> {
        if text == self.inbound.text && addressed == self.inbound.addressed {
            return self;
        }
        if text != self.inbound.text {
            self.inbound.note(|| TraceStep::Reworded);
        }
        cut(&mut text, MAX_MESSAGE_CHARS);
        let mut inbound = Inbound { text, addressed, foreign: true, ..self.inbound.clone() };
        inbound.speaker.role = Role::Member;
        self.about(inbound)
    }

    /// The same exchange, with another form of its message.
    pub(crate) fn about(&self, inbound: Inbound) -> Arc<Self> {
        let (settings, output) = (Arc::clone(&self.settings), Arc::clone(&self.output));
        Arc::new(Self {
            agent: self.agent.clone(),
            settings,
            choice: tokio::sync::OnceCell::new_with(inbound.choice()),
            inbound,
            output,
            id: self.id,
            delegation: None,
            position: self.position.clone(),
        })
    }

    pub(crate) fn hook_context(self: &Arc<Self>) -> ToolContext {
        ToolContext::new(CallSite::new(self, "hook", Origin::Program, false), "hook")
    }

    /// Ends a message with an error, and tells the chat.
    pub(crate) fn refuse(&self, error: TurnError) -> Result<Ending, TurnError> {
        Err(self.reported(error))
    }

    pub(crate) fn reported(&self, error: TurnError) -> TurnError {
        self.report(&error);
        error
    }

    /// Runs `work`, and sees to it that no failure goes unreported and no message unreviewed.
    pub(crate) async fn guard<T>(
        self: &Arc<Self>,
        work: impl Future<Output = Result<T, TurnError>>,
    ) -> Result<T, TurnError> {
        let reviewers = self.agent.gate().hooks.at(HookPoint::BeforeSend);
        let work = async {
            if reviewers.is_empty() {
                return work.await;
            }
            self.output.reviewing(work, |event| self.review(&reviewers, event).boxed()).await
        };
        let outcome = AssertUnwindSafe(work).catch_unwind().await;
        outcome.unwrap_or(Err(TurnError::Panicked)).inspect_err(|error| self.report(error))
    }

    async fn review(self: &Arc<Self>, reviewers: &[Arc<dyn Hooks>], event: Event) -> Option<Event> {
        let mut content: Content = match &event {
            Event::Reply { text } => text.as_str().into(),
            Event::ToolReply { content, .. } => content.clone(),
            _ => return Some(event),
        };
        let context =
            ToolContext::new(CallSite::new(self, "hook", Origin::Reviewer, false), "hook");
        for reviewer in reviewers {
            match reviewer.before_send(&context, &content).await {
                Decision::Keep => {}
                Decision::Change(changed) if !changed.is_blank() => {
                    content = content.replaced_by(changed)
                }
                _ => return None,
            }
        }
        let is_text = content.segments().iter().all(|part| matches!(part, Segment::Text(_)));
        Some(match event {
            Event::ToolReply { tool, .. } if is_text || tool != REPLY => {
                Event::tool_reply(&tool, content)
            }
            Event::Reply { .. } if is_text => Event::Reply { text: content.to_string() },
            // Channels take the model's own words as text, and would drop a picture of them.
            _ => Event::tool_reply("hook", content),
        })
    }

    /// The chat gets one line; the operator gets the cause under the same id.
    fn report(&self, error: &TurnError) {
        let (language, Inbound { conversation, occasion, .. }) =
            (self.settings.language, &self.inbound);
        let is_awaited = occasion.is_awaited();
        let event = match error {
            TurnError::Command(CallError::AwaitingApproval) => return,
            // The node that has taken over answers the message.
            TurnError::Store(StoreError::Fenced)
                if self.position.as_ref().is_some_and(Position::is_stored) =>
            {
                return;
            }
            TurnError::Limit(limit) => {
                let text = wording::limit_reached(language, limit);
                self.inbound.note(|| TraceStep::Note {
                    text: format!("{text} [{}]", wording::limit_in_figures(language, limit)).into(),
                });
                self.inbound.note(|| TraceStep::Refused);
                let text = match occasion {
                    // Nobody is there to ask again.
                    Occasion::Reminder => {
                        wording::task_not_run(language, &self.inbound.speaker.id, text)
                    }
                    _ if is_awaited && self.is_news(Refusal::Limit(limit.clone())) => {
                        text.to_owned()
                    }
                    _ => return,
                };
                tracing::warn!("refusing turns in {conversation}: {limit}");
                Event::Limited { limit: limit.clone(), text }
            }
            TurnError::Busy if !self.is_news(Refusal::FullQueue) => {
                self.reported_quietly(TurnError::Busy);
                return;
            }
            _ if let Some(text) = wording::refusal(language, error) => {
                self.inbound.note(|| TraceStep::Refused);
                Event::Notice { text }
            }
            _ => {
                self.agent.meter().tally.count(|it| it.failures += 1);
                let id = format!("{:06x}", fastrand::u32(..1 << 24));
                tracing::error!(%conversation, "error {id}: {error}");
                self.inbound
                    .note(|| TraceStep::Failed { cause: error.to_string(), id: Some(id.clone()) });
                let text = wording::failure(language, error, &id);
                Event::Failed { text, id, cause: error.to_string() }
            }
        };
        match event.chat_text().filter(|_| !is_awaited) {
            Some(text) => self.inbound.note(|| TraceStep::Note { text: text.to_owned().into() }),
            None => self.output.emit_last(event),
        }
    }

    /// For a refusal that the chat need not hear of again.
    pub(crate) fn reported_quietly(&self, error: TurnError) -> TurnError {
        let text = wording::refusal(self.settings.language, &error).unwrap_or_default();
        self.inbound.note(|| TraceStep::Note { text: text.into() });
        self.inbound.note(|| TraceStep::Refused);
        error
    }

    fn is_news(&self, refusal: Refusal) -> bool {
        self.agent.meter().rates.is_news(refusal, &self.inbound, self.today())
    }
}
