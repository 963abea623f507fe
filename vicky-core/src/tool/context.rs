//! What a running tool knows and can do.

use std::{fmt, sync::Arc};

use serde_json::Value;

use crate::{
    agent::{
        Agent,
        ending::{Turn, TurnError},
    },
    content::Content,
    conversation::{NextMessage, Position},
    event::Event,
    gate::call::CallSite,
    history::Message,
    identity::{ConversationId, Role, Speaker, UserId},
    inbound::Inbound,
    language::Language,
    provider::{Answer, Request},
    session::SessionChange,
    settings::Settings,
    shelf::SubAgent,
    store::StoreError,
    tool::{CallError, Registry, State, ToolError, ToolResult},
};

/// The circumstances of one call. Cheap to clone.
#[derive(Clone)]
pub struct ToolContext {
    site: CallSite,
    tool: Arc<str>,
}

impl ToolContext {
    pub(crate) fn new(site: CallSite, tool: &str) -> Self {
        Self { site, tool: tool.into() }
    }

    pub(crate) fn position(&self) -> Option<&Position> {
        self.site.exchange.position.as_ref()
    }

    /// The message that led to this call.
    pub fn inbound(&self) -> &Inbound {
        &self.site.exchange.inbound
    }

    /// The person on whose behalf the tool runs.
    pub fn speaker(&self) -> &Speaker {
        &self.inbound().speaker
    }

    /// That person's id.
    pub fn user_id(&self) -> &UserId {
        &self.speaker().id
    }

    /// Where they spoke.
    pub fn conversation(&self) -> &ConversationId {
        &self.inbound().conversation
    }

    /// The language of the agent's own messages there.
    pub fn language(&self) -> Language {
        self.site.exchange.settings.language
    }

    /// The catalogue of the agent's own messages, in that language.
    ///
    /// [Unstable](crate#stability).
    pub fn texts(&self) -> crate::Texts {
        self.language().texts()
    }

    /// The settings of this turn or command.
    pub fn settings(&self) -> &Settings {
        &self.site.exchange.settings
    }

    /// The agent. A tool must not await a turn of its own conversation, which waits for the tool.
    pub fn agent(&self) -> &Agent {
        &self.site.exchange.agent
    }

    /// The agent's tools. The model sees a change in its next step.
    pub fn registry(&self) -> &Registry {
        self.agent().registry()
    }

    /// The value of this type that the agent was [given](crate::AgentBuilder::with_state).
    pub fn state<T: Send + Sync + 'static>(&self) -> Result<State<T>, ToolError> {
        self.registry().states.get().ok_or_else(|| {
            let name = std::any::type_name::<T>();
            ToolError::new(format!("the program has given no `{name}` to `with_state`"))
        })
    }

    /// The conversation's context so far, as the speaker may see it.
    pub async fn history(&self) -> Result<Vec<Arc<Message>>, StoreError> {
        self.agent().history(self.conversation(), self.speaker().role).await
    }

    /// Tells the person something now, in every mode. A blank text is dropped.
    pub fn reply(&self, content: impl Into<Content>) {
        self.site.say(&self.tool, content.into());
    }

    /// Asks the person something, and takes their next message in this conversation, which then
    /// starts no command and no turn. Give the wait a time limit.
    pub fn ask(&self, question: impl Into<Content>) -> NextMessage {
        let next = self.agent().next_message(self.conversation(), self.user_id());
        self.reply(question);
        self.site.exchange.output.emit(Event::Listening);
        next
    }

    /// Like [`ToolContext::ask`], for the next message of anyone's that `accepts`.
    pub fn ask_where(&self, question: Content, accepts: crate::MessageFilter) -> NextMessage {
        let next = self.agent().next_message_where(self.conversation(), self.user_id(), accepts);
        self.reply(question);
        self.site.exchange.output.emit(Event::Listening);
        next
    }

    /// Returns once all that [`ToolContext::reply`] was given would outlast a crash.
    pub async fn flush(&self) {
        self.site.flush().await;
    }

    /// Whether the call is the model's idea, and not that of a person or a hook.
    pub fn is_from_model(&self) -> bool {
        self.site.is_from_model()
    }

    /// Says that this call has taken in text which the speaker did not write. Like
    /// [`ToolResult::foreign`], but it also covers an error, and the calls that the tool goes on to make.
    pub fn note_foreign_text(&self) {
        self.site.mark(Role::Member, true);
    }

    /// Counts tokens that an embedding model has billed, at `price` for a million, against the
    /// budgets of this call.
    ///
    /// [Unstable](crate#stability).
    pub async fn count_embedding(
        &self,
        tokens: u64,
        price: Option<f64>,
    ) -> Result<(), crate::TurnError> {
        self.site.exchange.count_embedding(tokens, price).await
    }

    /// Whether anyone but the speaker may have steered this call.
    pub fn has_foreign_text(&self) -> bool {
        self.site.has_foreign_text()
    }

    /// For a tool of which some uses are for admins: fails for anyone else, with `refusal` for the
    /// model, and otherwise hides this call's result from members' turns.
    pub fn require_admin(&self, refusal: &str) -> Result<(), ToolError> {
        if !self.speaker().is_admin() {
            return Err(ToolError::new(refusal));
        }
        self.site.mark(Role::Admin, false);
        Ok(())
    }

    /// Sends the conversation's model a request of the tool's own, within the speaker's budgets.
    pub async fn ask_model(&self, request: &Request) -> Result<Answer, TurnError> {
        self.site.exchange.ask_aside(request, None).await
    }

    /// Like [`ToolContext::ask_model`], but [`Settings::background`] is asked first.
    pub async fn ask_background_model(&self, request: &Request) -> Result<Answer, TurnError> {
        self.site.exchange.ask_in_background(request.clone()).await
    }

    /// Like [`ToolContext::ask_model`], and within the rate and the budget of that script too.
    ///
    /// [Unstable](crate#stability).
    pub async fn ask_model_for_script(
        &self,
        script: &str,
        request: &Request,
    ) -> Result<Answer, TurnError> {
        self.site.exchange.ask_aside(request, Some(script)).await
    }

    /// Like [`Agent::change_session`], unless a hook vetoes that. A command may await the handle;
    /// a tool would wait for itself.
    pub async fn change_session(&self, change: SessionChange) -> Option<Turn> {
        self.site.change_session(change).await
    }

    /// Copies the context, up to the end of `turn` or whole, and the [`Choice`](crate::Choice) into
    /// `other`, which should be empty. A hook may veto that.
    pub async fn fork_into(
        &self,
        other: &ConversationId,
        turn: Option<crate::EntryId>,
    ) -> Result<(), TurnError> {
        self.site.exchange.fork_into(self, other, turn).await
    }

    /// Has all turns but the newest summarised, after those that are queued, within the speaker's
    /// budgets. The same holds for the handle.
    pub fn compact(&self) -> Turn {
        self.site.exchange.compact()
    }

    /// Has a sub-agent do a task with the speaker's rights and budgets, and gives its answer, which is
    /// empty if it was stopped. A risky call of its own waits up to five minutes for `/approve`.
    pub async fn delegate(
        &self,
        to: &Arc<SubAgent>,
        task: impl Into<String>,
    ) -> Result<String, ToolError> {
        self.site.delegate(to, task.into()).await
    }

    /// The same without waiting. The answer goes to the chat, and not to the model.
    pub fn delegate_in_background(
        &self,
        to: &Arc<SubAgent>,
        task: impl Into<String>,
    ) -> Result<(), ToolError> {
        self.site.delegate_in_background(to, task.into())
    }

    /// A random number that is the same for all calls of one turn or command, and of its sub-agents.
    pub fn turn_id(&self) -> u64 {
        self.site.exchange.id
    }

    /// Reports how far the tool is, to sinks that show such things. Chats do not.
    pub fn progress(&self, text: impl Into<String>) {
        self.site.exchange.output.emit(Event::ToolProgress {
            call_id: self.site.call_id.to_string(),
            tool: self.tool.to_string(),
            text: text.into(),
        });
    }

    /// Calls another tool as the same speaker, through the same checks as the model's calls.
    /// Its `user_reply` has been sent when this returns.
    pub async fn call_tool(&self, name: &str, arguments: Value) -> Result<ToolResult, CallError> {
        self.site.nested()?.call_tool(name, arguments).await
    }
}

impl fmt::Debug for ToolContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ToolContext")
            .field("tool", &self.tool)
            .field("inbound", self.inbound())
            .finish_non_exhaustive()
    }
}

/// A type that a `#[tool]` function can borrow from its context, instead of asking the model.
#[diagnostic::on_unimplemented(
    message = "a tool cannot borrow `{Self}` from its context",
    label = "for a value that the program shares, write `State<{Self}>`, and give it to `with_state`",
    note = "to let the model fill this parameter, take an owned type such as `String` or `Vec<T>`"
)]
pub trait FromContext {
    /// Finds the value.
    fn from_context(context: &ToolContext) -> &Self;
}

#[diagnostic::do_not_recommend]
impl FromContext for ToolContext {
    fn from_context(context: &ToolContext) -> &Self {
        context
    }
}

#[diagnostic::do_not_recommend]
impl FromContext for UserId {
    fn from_context(context: &ToolContext) -> &Self {
        context.user_id()
    }
}

#[diagnostic::do_not_recommend]
impl FromContext for Speaker {
    fn from_context(context: &ToolContext) -> &Self {
        context.speaker()
    }
}

#[diagnostic::do_not_recommend]
impl FromContext for ConversationId {
    fn from_context(context: &ToolContext) -> &Self {
        context.conversation()
    }
}
