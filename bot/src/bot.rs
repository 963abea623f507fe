//! What a program adds to the bot.

use std::{fmt, sync::Arc};

use anyhow::{anyhow, ensure};
use vicky_chat::{Adapter, is_platform_name};
use vicky_core::{
    Agent, Hooks, IntoTool, RegistryError, States, Tool, ToolGroup, annotated_tools,
    forgetting::Eraser,
};
use vicky_script::HostFunction;

use crate::config::RESERVED_PLATFORMS;

/// The error of the function that [`main_with`](crate::main_with) takes. `?` converts to it.
pub type SetUpError = Box<dyn std::error::Error + Send + Sync>;

/// What a program adds to the bot. [`main_with`](crate::main_with) gives one, which already has every
/// free `#[tool]` function of the program.
///
/// The bot runs on one thread. So `async` code that is added here must not block, or every chat
/// waits for it. A `#[tool]` function that is not `async` runs on another thread, and may block.
#[must_use]
pub struct Bot {
    tools: Vec<Arc<dyn Tool>>,
    hooks: Vec<Arc<dyn Hooks>>,
    erasers: Vec<Arc<dyn Eraser>>,
    pub(crate) states: States,
    pub(crate) host_functions: Vec<HostFunction>,
    pub(crate) adapters: Vec<Arc<dyn Adapter>>,
}

impl Bot {
    pub(crate) fn new() -> Self {
        Self {
            tools: annotated_tools(),
            hooks: Vec::new(),
            erasers: Vec::new(),
            states: States::default(),
            host_functions: Vec::new(),
            adapters: Vec::new(),
        }
    }

    /// Shares a value with the tools and host functions that take a [`State`](crate::State) of its
    /// type. To keep a handle on it, give an `Arc<T>`, which also serves a `State<T>`.
    pub fn with_state<T: Send + Sync + 'static>(mut self, value: T) -> Self {
        self.states.insert(value);
        self
    }

    /// Adds a tool or a command that is no free `#[tool]` function, such as one from
    /// [`tool_fn`](crate::tool_fn).
    pub fn tool(mut self, tool: impl IntoTool) -> Self {
        self.tools.push(tool.into_tool());
        self
    }

    /// Adds the tools of a `#[tool_group]`, which may be in an `Arc`.
    pub fn group(mut self, group: impl ToolGroup) -> Self {
        self.tools.extend(Arc::new(group).tools());
        self
    }

    /// Adds hooks. They run in the order in which they were added, and before those of scripts.
    pub fn hooks(mut self, hooks: impl Hooks) -> Self {
        self.hooks.push(Arc::new(hooks));
        self
    }

    /// Lets scripts call a `#[host_function]`, as `vicky.host.NAME(…)`.
    pub fn host_function(mut self, function: HostFunction) -> Self {
        self.host_functions.push(function);
        self
    }

    /// Adds a chat platform. It connects while the settings have the key `adapters.PLATFORM`, which
    /// also says who is heard there.
    pub fn adapter(mut self, adapter: impl Adapter) -> Self {
        self.adapters.push(Arc::new(adapter));
        self
    }

    /// Has `/forget` and recalls reach a place in which the program keeps people's words.
    pub fn eraser(mut self, eraser: impl Eraser) -> Self {
        self.erasers.push(Arc::new(eraser));
        self
    }

    /// Adds the tools, hooks and erasers to an agent that has the bot's states and its own tools.
    pub(crate) fn add_to(&self, agent: &Agent) -> anyhow::Result<()> {
        let mut names = Vec::new();
        for spec in self.host_functions.iter().map(HostFunction::spec) {
            agent.registry().check_state(spec)?;
            ensure!(!names.contains(&&spec.name), "two host functions are called `{}`", spec.name);
            names.push(&spec.name);
        }
        agent.registry().register_all(self.tools.iter().cloned()).map_err(|error| match error {
            RegistryError::Collision { name, .. } => anyhow!(
                "the tool `{name}` is added twice, or Vicky has one of that name; \
                 each free #[tool] function is added by itself, and `name = \"…\"` renames one"
            ),
            other => other.into(),
        })?;
        for hooks in &self.hooks {
            agent.add_hooks(Arc::clone(hooks));
        }
        for eraser in &self.erasers {
            agent.add_eraser(Arc::clone(eraser));
        }
        Ok(())
    }

    /// Fails if an adapter's name would give its people another platform's ids, or no valid ones, or
    /// if it could send nothing.
    pub(crate) fn check_adapters(&self) -> anyhow::Result<()> {
        let mut taken = Vec::from(RESERVED_PLATFORMS);
        for adapter in &self.adapters {
            let name = adapter.platform();
            ensure!(
                is_platform_name(name),
                "`{name}` cannot name a platform; have `Adapter::platform` give lower-case letters"
            );
            ensure!(!taken.contains(&name), "there is a platform called `{name}` already");
            ensure!(
                adapter.capabilities().max_chars > 0,
                "the adapter `{name}` has a `max_chars` of 0"
            );
            taken.push(name);
        }
        Ok(())
    }
}

impl fmt::Debug for Bot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bot").finish_non_exhaustive()
    }
}
