//! Points at which other code may watch, change or stop what the agent does.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::RwLock;
use serde_json::Value;

use crate::{
    agent::ending::{Ending, TurnError},
    attachments::Excerpt,
    content::Content,
    inbound::Inbound,
    session::SessionChange,
    tool::{CallError, ToolContext, ToolResult},
};

/// One method of [`Hooks`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum HookPoint {
    /// [`Hooks::message`]
    Message,
    /// [`Hooks::before_turn`]
    BeforeTurn,
    /// [`Hooks::before_tool`]
    BeforeTool,
    /// [`Hooks::after_tool`]
    AfterTool,
    /// [`Hooks::before_send`]
    BeforeSend,
    /// [`Hooks::after_turn`]
    AfterTurn,
    /// [`Hooks::before_new_session`]
    BeforeNewSession,
    /// [`Hooks::before_fork`]
    BeforeFork,
    /// [`Hooks::before_compact`]
    BeforeCompact,
}

/// What a hook makes of what it was shown.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Decision<T> {
    /// It goes on as it is.
    Keep,
    /// It goes on as this.
    Change(T),
    /// It stops here. The model is told the reason for a vetoed call.
    Veto(String),
}

/// What a hook may change about a message.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rewrite {
    /// The words.
    pub text: String,
    /// Whether it is for the agent.
    pub addressed: bool,
}

impl Rewrite {
    /// The message as `text`.
    pub fn new(text: impl Into<String>, addressed: bool) -> Self {
        Self { text: text.into(), addressed }
    }
}

/// Watches, changes or stops the agent's work. Each method must keep a time limit of its own.
///
/// A hook cannot raise anyone's rights: a message that it changes runs as a member's, the gate
/// comes after [`Hooks::before_tool`], and no hook sees `/approve` or a request for approval.
#[async_trait]
#[allow(unused_variables)]
pub trait Hooks: Send + Sync + 'static {
    /// Whether to call the method for `point` now. It is asked often, and must not block.
    fn wants(&self, point: HookPoint) -> bool;

    /// Sees each message, addressed or not, before commands and turns do.
    async fn message(&self, context: &ToolContext) -> Decision<Rewrite> {
        Decision::Keep
    }

    /// Whether to call [`Hooks::heard`] for a message that is no command. It is asked for every
    /// message that has passed [`Hooks::message`], and must not block.
    fn hears(&self, message: &Inbound) -> bool {
        false
    }

    /// Sees a message that [`Hooks::hears`] has picked. Gives true if it has answered the message,
    /// which then gets no turn.
    async fn heard(&self, context: &ToolContext) -> bool {
        false
    }

    /// Sees a message whose turn has come, and may give other text.
    async fn before_turn(&self, context: &ToolContext) -> Decision<String> {
        Decision::Keep
    }

    /// Takes the place of [`Hooks::before_turn`] for a hook that may also add to `background`, which
    /// the model is shown with the message.
    async fn prepare_turn(
        &self,
        context: &ToolContext,
        background: &mut Vec<Excerpt>,
    ) -> Decision<String> {
        self.before_turn(context).await
    }

    /// Sees a call to a tool, with valid arguments, and may give others.
    async fn before_tool(
        &self,
        context: &ToolContext,
        tool: &str,
        arguments: &Value,
    ) -> Decision<Value> {
        Decision::Keep
    }

    /// Sees what came of a tool that ran.
    async fn after_tool(
        &self,
        context: &ToolContext,
        tool: &str,
        arguments: &Value,
        result: &Result<ToolResult, CallError>,
    ) {
    }

    /// Sees what the model, a tool or a command says in answer to a message.
    /// While it is wanted there are no deltas, which would get past it.
    async fn before_send(&self, context: &ToolContext, content: &Content) -> Decision<Content> {
        Decision::Keep
    }

    /// Sees how a turn ended, unless it was aborted.
    async fn after_turn(&self, context: &ToolContext, outcome: &Result<Ending, TurnError>) {}

    /// May stop a tool or a command from starting a fresh context.
    async fn before_new_session(&self, context: &ToolContext) -> Decision<()> {
        Decision::Keep
    }

    /// May stop one from forking, navigating or resuming a session.
    async fn before_fork(&self, context: &ToolContext, change: &SessionChange) -> Decision<()> {
        Decision::Keep
    }

    /// May stop this many old turns from becoming a summary, or give the summary itself.
    async fn before_compact(&self, context: &ToolContext, turns: usize) -> Decision<String> {
        Decision::Keep
    }
}

#[derive(Default)]
pub(crate) struct HookList(RwLock<Vec<Arc<dyn Hooks>>>);

impl HookList {
    pub(crate) fn add(&self, hooks: Arc<dyn Hooks>) {
        self.0.write().push(hooks);
    }

    pub(crate) fn remove(&self, hooks: &Arc<dyn Hooks>) {
        self.0.write().retain(|added| !Arc::ptr_eq(added, hooks));
    }

    pub(crate) fn hearing(&self, message: &Inbound) -> Vec<Arc<dyn Hooks>> {
        self.0.read().iter().filter(|hooks| hooks.hears(message)).cloned().collect()
    }

    pub(crate) fn at(&self, point: HookPoint) -> Vec<Arc<dyn Hooks>> {
        self.0.read().iter().filter(|hooks| hooks.wants(point)).cloned().collect()
    }
}
