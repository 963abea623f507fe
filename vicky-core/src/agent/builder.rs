//! Putting an agent together.

use std::{fmt, sync::Arc};

use super::{Agent, Parts, built_in};
use crate::{
    conversation::Conversations,
    coordination::InboxStore,
    forgetting::Forgetter,
    gate::{Gate, approval::IntoApprovalPolicy, call::Authorizer, held::Approvals},
    identity::Speaker,
    inbound::Inbound,
    memory::Memory,
    meter::{Meter, ledger::Ledger},
    mode::Mode,
    provider::Provider,
    settings::Settings,
    store::{InMemoryStore, StateStore, Store},
    tool::{IntoTool, Owner, Registry, RegistryError, States, Tool, ToolGroup, ToolSpec},
    turn::Turns,
};

/// Builds an [`Agent`]. Without a store, history is kept in memory.
#[must_use]
pub struct AgentBuilder {
    settings: Settings,
    store: Arc<dyn Store>,
    state: Option<Arc<dyn StateStore>>,
    states: States,
    inbox: Option<Arc<dyn InboxStore>>,
    authorizer: Box<dyn Authorizer>,
    tools: Vec<Arc<dyn Tool>>,
    /// The specs of those among `tools` that have come with the memory.
    memory_tools: Vec<ToolSpec>,
}

impl AgentBuilder {
    pub(crate) fn new(provider: impl Provider) -> Self {
        Self {
            settings: Settings::new(provider),
            store: Arc::new(InMemoryStore::default()),
            state: None,
            states: States::default(),
            authorizer: Box::new(|_: &Speaker, _: &ToolSpec| true),
            tools: Vec::new(),
            memory_tools: Vec::new(),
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
    pub fn approval<Marker>(self, policy: impl IntoApprovalPolicy<Marker>) -> Self {
        self.settings(|settings| settings.approval = policy.into_policy())
    }

    /// Changes any of the [`Settings`].
    pub fn settings(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(&mut self.settings);
        self
    }

    /// Sets where history is kept. The built-in stores also keep waiting approvals and token counts.
    pub fn store(mut self, store: impl Store) -> Self {
        self.store = Arc::new(store);
        self
    }

    /// Keeps waiting approvals, token counts and other small values here, and not in
    /// [the store](Store::state_store). For a tool's [`State`](crate::State), see [`Self::with_state`].
    pub fn state(mut self, state: impl StateStore) -> Self {
        self.state = Some(Arc::new(state));
        self
    }

    /// Shares a value with the tools that take a [`State`](crate::State) of its type. To keep a handle
    /// on it, give an `Arc<T>`, which also serves a `State<T>`.
    pub fn with_state<T: Send + Sync + 'static>(mut self, value: T) -> Self {
        self.states.insert(value);
        self
    }

    /// Like [`Self::with_state`], for several values.
    pub fn with_states(mut self, states: States) -> Self {
        self.states.extend(states);
        self
    }

    /// Gives the agent long-term memory, with that memory's tools and commands. A message with
    /// [its own context](crate::Inbound::after) gets none of that.
    pub fn memory(mut self, memory: impl Memory) -> Self {
        let tools = memory.tools();
        self.memory_tools.extend(tools.iter().map(|tool| tool.spec().clone()));
        self.tools.extend(tools);
        self.settings(|settings| settings.memory = Some(Arc::new(memory)))
    }

    /// Sets where [submitted](Agent::submit) messages are stored, so that they outlast a crash.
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
    pub fn tool(self, tool: impl IntoTool) -> Self {
        self.tools([tool.into_tool()])
    }

    /// Adds several, such as [`annotated_tools`](crate::annotated_tools).
    pub fn tools(mut self, tools: impl IntoIterator<Item = Arc<dyn Tool>>) -> Self {
        self.tools.extend(tools);
        self
    }

    /// Adds the tools of a group, which may be in an `Arc`.
    pub fn group(self, group: impl ToolGroup) -> Self {
        self.tools(Arc::new(group).tools())
    }

    /// Registers the tools, and gives the agent.
    pub fn build(self) -> Result<Agent, RegistryError> {
        let registry = Registry::with_states(self.states);
        registry.replace(&Owner::new("the agent itself"), built_in::all())?;
        registry.register_all(self.tools)?;
        let state = self.state.or_else(|| self.store.state_store());
        let state = state.unwrap_or_else(|| Arc::new(InMemoryStore::default()));
        let eraser = self.settings.memory.as_ref().and_then(|memory| memory.eraser());
        let agent = Agent(Arc::new(Parts {
            gate: Gate {
                registry,
                authorizer: Box::new(MemoryGuard {
                    tools: self.memory_tools,
                    others: self.authorizer,
                }),
                hooks: Default::default(),
                approvals: Approvals::new(Arc::clone(&state)),
            },
            meter: Meter::new(Ledger::new(Arc::clone(&state), self.inbox.clone())),
            turns: Turns::new(self.store),
            forgetter: Forgetter::default(),
            conversations: Conversations::new(self.settings, state, self.inbox),
        }));
        if let Some(eraser) = eraser {
            agent.add_eraser(eraser);
        }
        Ok(agent)
    }
}

/// Keeps a message that is not stored from leaving memories, which nobody could find or erase.
struct MemoryGuard {
    tools: Vec<ToolSpec>,
    others: Box<dyn Authorizer>,
}

impl Authorizer for MemoryGuard {
    fn allows(&self, inbound: &Inbound, tool: &ToolSpec) -> bool {
        let is_same = |own: &ToolSpec| own.kind == tool.kind && own.name == tool.name;
        let is_barred = inbound.has_own_context() && self.tools.iter().any(is_same);
        !is_barred && self.others.allows(inbound, tool)
    }
}

impl fmt::Debug for AgentBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AgentBuilder").field("settings", &self.settings).finish_non_exhaustive()
    }
}
