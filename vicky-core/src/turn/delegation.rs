//! Sub-agents: the same turn, on a context of its own that nobody else sees.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::{
    folding::OPEN_TOOLS,
    output::{Output, Recipient},
    running::{Opening, Running},
};
use crate::{
    agent::{
        Agent,
        choice::Choice,
        ending::{Ending, TurnError},
        exchange::Exchange,
    },
    conversation::BackgroundTask,
    event::{Event, Sink},
    gate::{address::TypedText, call::CallSite},
    history::History,
    identity::{ConversationId, UserId},
    inbound::Inbound,
    mode::Mode,
    settings::{Pace, Settings},
    shelf::SubAgent,
    store::InMemoryStore,
    tool::{ToolError, ToolKind, ToolSpec},
};

const MAX_AT_ONCE: usize = 8;
const RULES: &str = "You work on one task, and nobody can answer questions meanwhile. \
    Your final text is your whole result, so make it complete.";

pub(crate) struct Delegation {
    delegate: Arc<SubAgent>,
    depth: u8,
    /// Those above it whose tools bound its own.
    bounds: Vec<Arc<SubAgent>>,
    /// The output of the message that it all began with.
    chat: Arc<Output>,
    /// What the speaker had typed when the work was handed on. The sub-agent does not see it.
    pub(crate) typed: TypedText,
}

impl Delegation {
    /// Handing work on gains no tool, except to an agent that the operator has named for that.
    fn bounds_for(&self, next: &SubAgent) -> Result<Vec<Arc<SubAgent>>, ToolError> {
        match &self.delegate.agents {
            None => Ok(self.bounds.iter().chain([&self.delegate]).cloned().collect()),
            Some(named) if named.iter().any(|it| it.eq_ignore_ascii_case(&next.name)) => {
                Ok(self.bounds.clone())
            }
            Some(named) => {
                Err(ToolError::new(format!("you may delegate only to: {}", named.join(", "))))
            }
        }
    }
}

/// A sub-agent counts as being at work for as long as this is held.
struct Post {
    conversation: ConversationId,
    user: UserId,
    cancel: CancellationToken,
}

#[derive(Default)]
pub(crate) struct Delegates(Mutex<Vec<Weak<Post>>>);

impl Delegates {
    fn at_work(&self, conversation: &ConversationId) -> Vec<Arc<Post>> {
        let mut all = self.0.lock();
        all.retain(|post| post.strong_count() > 0);
        all.iter().filter_map(Weak::upgrade).filter(|it| it.conversation == *conversation).collect()
    }

    fn admit(
        &self,
        Inbound { conversation, speaker, .. }: &Inbound,
    ) -> Result<Arc<Post>, ToolError> {
        if self.at_work(conversation).len() >= MAX_AT_ONCE {
            return Err(ToolError::public(format!(
                "{MAX_AT_ONCE} sub-agents are at work here already"
            )));
        }
        let (conversation, user) = (conversation.clone(), speaker.id.clone());
        let post = Arc::new(Post { conversation, user, cancel: CancellationToken::new() });
        self.0.lock().push(Arc::downgrade(&post));
        Ok(post)
    }

    pub(crate) fn stop(&self, conversation: &ConversationId, user: Option<&UserId>) -> usize {
        let theirs = self
            .at_work(conversation)
            .into_iter()
            .filter(|it| user.is_none_or(|user| *user == it.user));
        theirs.filter(|it| !it.cancel.is_cancelled()).map(|it| it.cancel.cancel()).count()
    }
}

impl Agent {
    /// How many sub-agents are at work for a conversation.
    ///
    /// [Unstable](crate#stability).
    pub fn delegates_at_work(&self, conversation: &ConversationId) -> usize {
        self.turns().delegates.at_work(conversation).len()
    }
}

/// Keeps a sub-agent's answer, and passes the rest on.
struct Relay {
    to: Arc<Output>,
    answer: Arc<Mutex<String>>,
}

impl Sink for Relay {
    fn emit(&self, event: Event) {
        match event {
            Event::Reply { text } => *self.answer.lock() = text,
            other => self.to.emit(other),
        }
    }

    fn wants_deltas(&self) -> bool {
        false
    }
}

/// A task that has been admitted.
struct Assignment {
    caller: Arc<Exchange>,
    settings: Settings,
    inbound: Inbound,
    choice: Option<Choice>,
    delegation: Delegation,
    post: Arc<Post>,
}

impl Assignment {
    /// Gives the answer, and whether anyone else's text went into it. Gives none if it was stopped.
    /// All other events go to `output`.
    async fn carry_out(self, output: Arc<Output>) -> Result<Option<(String, bool)>, TurnError> {
        let Self { caller, settings, inbound, choice, delegation, post } = self;
        let answer = Arc::default();
        let relay = Recipient::sink(Relay { to: output, answer: Arc::clone(&answer) });
        let exchange = Arc::new(Exchange {
            agent: caller.agent.clone(),
            output: Arc::new(Output::new(relay, &settings, &inbound)),
            settings: Arc::new(settings),
            inbound,
            choice: tokio::sync::OnceCell::new_with(choice),
            id: caller.id,
            delegation: Some(delegation),
            position: caller.position.clone(),
        });
        let Inbound { conversation, speaker, .. } = &exchange.inbound;
        let store = Arc::new(InMemoryStore::default());
        let history = History::of(store, conversation.clone(), std::iter::empty());
        let mut turn = Running::new(&exchange, history);
        let run = Box::pin(turn.run(Opening::default()));
        let ending = post.cancel.run_until_cancelled(run).await.transpose()?;
        Ok(ending.map(|_| {
            (std::mem::take(&mut *answer.lock()), turn.history.is_foreign_to(&speaker.id))
        }))
    }
}

impl Exchange {
    /// Whether the sub-agent that is at work, if any, has this tool. Each may open folds, or it
    /// could not reach those of its own tools that find no room in a request.
    pub(crate) fn grants(&self, tool: &ToolSpec) -> bool {
        self.delegation.as_ref().is_none_or(|it| {
            tool.kind != ToolKind::Tool
                || tool.name == OPEN_TOOLS
                || it.bounds.iter().chain([&it.delegate]).all(|it| it.has(tool))
        })
    }
}

impl CallSite {
    fn chat(&self) -> Arc<Output> {
        Arc::clone(self.exchange.delegation.as_ref().map_or(&self.exchange.output, |it| &it.chat))
    }

    fn assign(&self, delegate: &Arc<SubAgent>, task: String) -> Result<Assignment, ToolError> {
        let Exchange { agent, inbound, delegation, .. } = &*self.exchange;
        let (mut settings, depth) =
            ((*self.exchange.settings).clone(), delegation.as_ref().map_or(0, |it| it.depth));
        if depth >= settings.max_delegation_depth {
            return Err(ToolError::new("work cannot be handed on any deeper; do it yourself"));
        }
        let bounds =
            delegation.as_ref().map(|it| it.bounds_for(delegate)).transpose()?.unwrap_or_default();
        let mut choice = None;
        if let Some(name) = &delegate.model {
            let unknown = || {
                ToolError::public(format!(
                    "the agent {} wants the model {name}, which is not configured",
                    delegate.name
                ))
            };
            settings.models.iter().find(|it| it.name == *name).ok_or_else(unknown)?;
            choice = Some(Choice { model: Some(name.clone()), thinking: None });
        }
        settings.chat_persona.clear();
        (settings.persona, settings.mode) = (delegate.prompt.clone(), Mode::new("DELEGATE", RULES));
        (settings.steering, settings.follow_up, settings.memory) = (None, Pace::OneAtATime, None);
        settings.max_steps = delegate.max_steps.unwrap_or(settings.max_steps);
        settings.folds_tools &= delegate.tools.is_none();
        let inbound = Inbound {
            text: task,
            foreign: self.has_foreign_text(),
            attachments: None,
            trace: None,
            ..inbound.clone()
        };
        let post = agent.turns().delegates.admit(&inbound)?;
        let delegation = Delegation {
            delegate: Arc::clone(delegate),
            depth: depth + 1,
            bounds,
            chat: self.chat(),
            typed: self.typed_text(),
        };
        Ok(Assignment {
            caller: Arc::clone(&self.exchange),
            settings,
            inbound,
            choice,
            delegation,
            post,
        })
    }

    pub(crate) async fn delegate(
        &self,
        delegate: &Arc<SubAgent>,
        task: String,
    ) -> Result<String, ToolError> {
        let refusal = |error: TurnError| {
            error
                .refusal(self.exchange.settings.language)
                .map_or_else(|| ToolError::new(error), ToolError::public)
        };
        let (answer, is_foreign) = self
            .assign(delegate, task)?
            .carry_out(Arc::clone(&self.exchange.output))
            .await
            .map_err(refusal)?
            .unwrap_or_default();
        // It may hold whatever the speaker's tools have shown.
        self.mark(self.exchange.inbound.speaker.role, is_foreign);
        Ok(answer)
    }

    pub(crate) fn delegate_in_background(
        &self,
        delegate: &Arc<SubAgent>,
        task: String,
    ) -> Result<(), ToolError> {
        if self.exchange.inbound.question().is_some() {
            return Err(ToolError::new(
                "there is no chat for a later answer; wait for the sub-agent",
            ));
        }
        let (assignment, name) = (self.assign(delegate, task)?, delegate.name.clone());
        let work: BackgroundTask = Box::new(move |output| {
            Box::pin(async move {
                let _post = Arc::clone(&assignment.post);
                let Some((answer, _)) = assignment.carry_out(Arc::clone(&output)).await? else {
                    return Ok(Ending::Aborted);
                };
                output.emit_last(Event::Reply { text: format!("[{name}] {answer}") });
                Ok(Ending::Answered)
            })
        });
        let chat = self.chat();
        if let Some(receipt) =
            self.exchange.start_in_background(&delegate.name, work, Onward(Arc::clone(&chat)))
        {
            let name = &delegate.name;
            let failure = self.exchange.settings.language.texts().agent_not_started(name);
            chat.flush_after(receipt, failure);
        }
        Ok(())
    }
}

/// Passes events that have been reviewed already to the chat of the message that it all began with.
struct Onward(Arc<Output>);

impl Sink for Onward {
    fn emit(&self, event: Event) {
        self.0.emit_unreviewed(event);
    }
}
