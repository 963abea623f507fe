//! The agent is a facade over five parts, which own all of its state.

pub(crate) mod builder;
pub(crate) mod built_in;
mod calling;
pub(crate) mod choice;
pub(crate) mod ending;
pub(crate) mod exchange;
mod sessions;
pub(crate) mod wording;

use std::{fmt, sync::Arc, time::Duration};

use chrono::NaiveDate;

use self::{builder::AgentBuilder, exchange::Exchange};
use crate::{
    conversation::{Conversations, NextMessage},
    event::Sink,
    forgetting::Forgetter,
    gate::{
        Gate,
        hooks::{HookPoint, Hooks},
    },
    history::{History, Message, Room},
    identity::{ConversationId, Role, UserId},
    inbound::Inbound,
    meter::{
        Meter,
        limits::{Account, Spending},
    },
    provider::Provider,
    settings::Settings,
    store::{StateStore, StoreError},
    tool::{Registry, ToolContext, ToolKind, ToolSpec},
    turn::{Turns, output::Recipient, prompt::ContextUsage},
};

/// Runs turns and commands for any number of conversations. Clones are the same agent.
#[derive(Clone)]
pub struct Agent(Arc<Parts>);

struct Parts {
    conversations: Conversations,
    turns: Turns,
    gate: Gate,
    meter: Meter,
    forgetter: Forgetter,
}

impl Agent {
    /// Starts building an agent around a model.
    pub fn builder(provider: impl Provider) -> AgentBuilder {
        AgentBuilder::new(provider)
    }

    pub(crate) fn conversations(&self) -> &Conversations {
        &self.0.conversations
    }

    pub(crate) fn turns(&self) -> &Turns {
        &self.0.turns
    }

    pub(crate) fn gate(&self) -> &Gate {
        &self.0.gate
    }

    pub(crate) fn meter(&self) -> &Meter {
        &self.0.meter
    }

    pub(crate) fn forgetter(&self) -> &Forgetter {
        &self.0.forgetter
    }

    /// A context in which a job or a timer can call tools as the speaker of `inbound`.
    /// Nobody has asked for such a call, so a risky one counts as steered by foreign text.
    pub fn context(&self, inbound: Inbound, sink: impl Sink) -> ToolContext {
        Arc::new(Exchange::new(self, inbound, Recipient::sink(sink))).hook_context()
    }

    /// Takes the next message in that conversation which has passed the hooks, and which `accepts`.
    pub fn next_message_where(
        &self,
        conversation: &ConversationId,
        asked: &UserId,
        accepts: crate::MessageFilter,
    ) -> NextMessage {
        self.conversations().next_message_where(conversation, asked, accepts)
    }

    /// Takes that person's next message in that conversation, which then starts no command and no
    /// turn. Only `/approve`, `/stop` and admin commands pass by.
    pub fn next_message(&self, conversation: &ConversationId, user: &UserId) -> NextMessage {
        self.conversations().next_message(conversation, user)
    }

    /// What each account used on one of the last 92 days.
    pub async fn spending(&self, day: NaiveDate) -> Result<Vec<(Account, Spending)>, StoreError> {
        self.meter().ledger.on(day).await
    }

    /// Where run-time state is kept.
    pub fn state(&self) -> &Arc<dyn StateStore> {
        &self.conversations().state
    }

    /// Adds hooks, which run after those added before.
    pub fn add_hooks(&self, hooks: Arc<dyn Hooks>) {
        self.gate().hooks.add(hooks);
    }

    /// Removes hooks that were added.
    pub fn remove_hooks(&self, hooks: &Arc<dyn Hooks>) {
        self.gate().hooks.remove(hooks);
    }

    /// Whether any hooks run at this point.
    pub fn has_hooks(&self, point: HookPoint) -> bool {
        !self.gate().hooks.at(point).is_empty()
    }

    /// The tools and commands, which can change at any time.
    pub fn registry(&self) -> &Registry {
        &self.gate().registry
    }

    /// The tools or the commands that the sender of `inbound` may use.
    pub fn permitted(&self, inbound: &Inbound, kind: ToolKind) -> Vec<Arc<ToolSpec>> {
        let mut specs = self.registry().list(kind);
        specs.retain(|spec| self.gate().permits(inbound, spec));
        specs
    }

    /// The settings in force in a conversation.
    pub fn settings(&self, conversation: &ConversationId) -> Arc<Settings> {
        let source = Arc::clone(&self.conversations().settings.read());
        source(conversation)
    }

    pub(crate) fn settings_for(&self, inbound: &Inbound) -> Arc<Settings> {
        let mut settings = self.settings(&inbound.conversation);
        if let Some(adjust) = inbound.overrides.as_ref().and_then(|it| it.adjust.as_ref()) {
            adjust(Arc::make_mut(&mut settings));
        }
        if inbound.question().is_some() {
            crate::question::adjust(Arc::make_mut(&mut settings));
        }
        if inbound.has_own_context() && settings.memory.is_some() {
            Arc::make_mut(&mut settings).memory = None;
        }
        settings
    }

    /// Replaces the settings of all conversations, from the next message on.
    pub fn configure(&self, settings: Settings) {
        let settings = Arc::new(settings);
        self.configure_each(move |_| Arc::clone(&settings));
    }

    /// Has `source` choose the settings for each message. It must not block.
    pub fn configure_each(
        &self,
        source: impl Fn(&ConversationId) -> Arc<Settings> + Send + Sync + 'static,
    ) {
        *self.conversations().settings.write() = Arc::new(source);
    }

    /// A conversation's context, as someone with `role` may see it.
    pub async fn history(
        &self,
        conversation: &ConversationId,
        role: Role,
    ) -> Result<Vec<Arc<Message>>, StoreError> {
        Ok(self.turns().load_history(conversation).await?.seen_by(role))
    }

    /// How large the next request would be, if the sender of `inbound` started a turn.
    pub async fn context_usage(&self, inbound: &Inbound) -> Result<ContextUsage, StoreError> {
        let history = self.turns().load_history(&inbound.conversation).await?;
        let exchange = Exchange::new(self, inbound.clone(), Recipient::sink(|_| {}));
        let (role, settings) = (exchange.role_in_prompt(&history), &exchange.settings);
        let skills = settings.shelf.listing(role, settings.language.texts());
        let room = Room::of(settings, inbound);
        Ok(ContextUsage::of(&exchange.prompt(&history, role).await, &history, room, &skills))
    }

    /// The request that `inbound` would lead to in a conversation with no history. Sending it to
    /// a model shows whether that model can serve turns.
    pub async fn first_request(&self, inbound: &Inbound) -> Result<crate::Request, StoreError> {
        let history =
            History::supplied(inbound, &[crate::Earlier::Said(inbound.text.clone())]).await?;
        let exchange = Exchange::new(self, inbound.clone(), Recipient::sink(|_| {}));
        Ok(exchange.prompt(&history, exchange.role_in_prompt(&history)).await)
    }

    /// Whether [`Agent::shutdown`] has begun.
    pub fn is_closing(&self) -> bool {
        self.conversations().is_closing()
    }

    /// Takes no more messages, gives running work `grace` to finish, and then aborts it.
    pub async fn shutdown(&self, grace: Duration) {
        self.conversations().shut_down(grace).await;
        self.meter().ledger.flush().await;
    }
}

impl fmt::Debug for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Agent").field("registry", self.registry()).finish_non_exhaustive()
    }
}
