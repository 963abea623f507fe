//! Putting an agent together.

use std::{fmt, sync::Arc};

use super::{Agent, Parts, built_in};
use crate::{
    conversation::Conversations,
    coordination::InboxStore,
    forgetting::Forgetter,
    gate::{Gate, approval::ApprovalPolicy, call::Authorizer, held::Approvals},
    identity::Speaker,
    meter::{Meter, ledger::Ledger},
    mode::Mode,
    provider::Provider,
    settings::Settings,
    store::{InMemoryStore, StateStore, Store},
    tool::{Owner, Registry, RegistryError, Tool, ToolGroup, ToolSpec},
    turn::Turns,
};

/// Builds an [`Agent`]. Without a store, history is kept in memory.
#[must_use]
pub struct AgentBuilder {
    settings: Settings,
    store: Arc<dyn Store>,
    state: Arc<dyn StateStore>,
    inbox: Option<Arc<dyn InboxStore>>,
    authorizer: Box<dyn Authorizer>,
    tools: Vec<Arc<dyn Tool>>,
}

impl AgentBuilder {
    pub(crate) fn new(provider: impl Provider) -> Self {
        Self {
            settings: Settings::new(provider),
            store: Arc::new(InMemoryStore::default()),
            state: Arc::new(InMemoryStore::default()),
            authorizer: Box::new(|_: &Speaker, _: &ToolSpec| true),
            tools: Vec::new(),
            inbox: None,
        }
    }

    /// Sets the start of the system prompt.
    pub fn persona(self, persona: impl Into<String>) -> Self {
        self.settings(|settings| settings.persona = persona.into())
    }

    /// Sets the mode.
    pub fn mode(self, mode: Mode) -> Self {
        self.settings(|settings| settings.mode = mode)
    }

    /// Sets who decides on risky calls.
    pub fn approval(self, policy: impl ApprovalPolicy) -> Self {
        self.settings(|settings| settings.approval = Arc::new(policy))
    }

    /// Changes any of the [`Settings`].
    pub fn settings(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(&mut self.settings);
        self
    }

    /// Sets where history is kept.
    pub fn store(mut self, store: impl Store) -> Self {
        self.store = Arc::new(store);
        self
    }

    /// Sets where token counts and other run-time state are kept.
    pub fn state(mut self, state: impl StateStore) -> Self {
        self.state = Arc::new(state);
        self
    }

    /// Sets where submitted messages are stored.
    #[doc(hidden)]
    pub fn inbox(mut self, inbox: Arc<dyn InboxStore>) -> Self {
        self.inbox = Some(inbox);
        self
    }

    /// Narrows who may use what, beyond the roles.
    pub fn authorizer(mut self, authorizer: impl Authorizer) -> Self {
        self.authorizer = Box::new(authorizer);
        self
    }

    /// Adds a tool or a command.
    pub fn tool(self, tool: Arc<dyn Tool>) -> Self {
        self.tools([tool])
    }

    /// Adds several, such as [`annotated_tools`](crate::annotated_tools).
    pub fn tools(mut self, tools: impl IntoIterator<Item = Arc<dyn Tool>>) -> Self {
        self.tools.extend(tools);
        self
    }

    /// Adds the tools of a group.
    pub fn group(self, group: impl ToolGroup) -> Self {
        self.tools(Arc::new(group).tools())
    }

    /// Registers the tools, and gives the agent.
    pub fn build(self) -> Result<Agent, RegistryError> {
        let registry = Registry::default();
        registry.replace(&Owner::new("the agent itself"), built_in::all())?;
        registry.register_all(self.tools)?;
        let approvals = Approvals::new(Arc::clone(&self.state));
        Ok(Agent(Arc::new(Parts {
            gate: Gate {
                registry,
                authorizer: self.authorizer,
                hooks: Default::default(),
                approvals,
            },
            meter: Meter::new(Ledger::new(Arc::clone(&self.state), self.inbox.clone())),
            turns: Turns::new(self.store),
            forgetter: Forgetter::default(),
            conversations: Conversations::new(self.settings, self.state, self.inbox),
        })))
    }
}

impl fmt::Debug for AgentBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AgentBuilder").field("settings", &self.settings).finish_non_exhaustive()
    }
}
