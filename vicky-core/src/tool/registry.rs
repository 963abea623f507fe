//! The tools and commands that exist right now.

use std::{collections::BTreeMap, fmt, sync::Arc};

use parking_lot::RwLock;
use serde_json::Value;
use tokio::sync::watch;

use super::arguments::Checker;
use crate::{
    identity::Role,
    tool::{CallError, IntoTool, States, Tool, ToolKind, ToolSpec},
};

const MAX_NAME_CHARS: usize = 64;

/// Names whoever supplies a set of tools, such as a script, so that it can replace them together.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Owner(Arc<str>);

impl Owner {
    /// An owner of that name. Error messages quote it.
    pub fn new(name: &str) -> Self {
        Self(name.into())
    }

    /// Whoever registers a tool and names no owner.
    pub(crate) fn program() -> Self {
        Self::new("the program")
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Why a tool was not registered.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum RegistryError {
    /// The name is taken.
    #[error("the name `{name}` is already used by {owner}")]
    #[non_exhaustive]
    Collision {
        /// The name.
        name: String,
        /// Who has it.
        owner: Owner,
    },
    /// Providers would refuse the name.
    #[error("`{0}` cannot name a tool; set `name` to 1 to 64 ASCII letters, digits, `_` or `-`")]
    ToolName(String),
    /// Nobody could type the name.
    #[error("`{0}` cannot name a command; use one word of up to 64 characters, without the `/`")]
    CommandName(String),
    /// The schema is unusable.
    #[error("`parameters` of `{name}` is not a usable JSON Schema: {reason}")]
    #[non_exhaustive]
    Schema {
        /// The tool's name.
        name: String,
        /// What is wrong.
        reason: String,
    },
    /// A tool takes a [`State`](crate::State) that the agent does not have.
    #[error("`{name}` needs a `State<{state}>`; give a value of that type to `with_state`")]
    #[non_exhaustive]
    MissingState {
        /// The tool's name.
        name: String,
        /// The name of the type.
        state: &'static str,
    },
}

/// A tool that passed the checks of registration.
pub(crate) struct Registered {
    pub(crate) tool: Arc<dyn Tool>,
    pub(crate) spec: Arc<ToolSpec>,
    checker: Checker,
    owner: Owner,
}

type Key = (ToolKind, String);

/// Commands are typed by people, so their letter case does not count.
fn key(kind: ToolKind, name: &str) -> Key {
    match kind {
        ToolKind::Tool => (kind, name.to_owned()),
        ToolKind::Command => (kind, name.to_lowercase()),
    }
}

impl Registered {
    pub(crate) fn check(&self, arguments: Value) -> Result<Value, CallError> {
        self.checker.check(&self.spec.parameters, arguments).map_err(CallError::Arguments)
    }

    fn new(tool: Arc<dyn Tool>, owner: &Owner) -> Result<Arc<Self>, RegistryError> {
        let spec = Arc::new(tool.spec().clone());
        for name in names(&spec) {
            let fits = (1..=MAX_NAME_CHARS).contains(&name.chars().count());
            let portable = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
            match spec.kind {
                ToolKind::Tool if !fits || !name.chars().all(portable) => {
                    return Err(RegistryError::ToolName(name.clone()));
                }
                ToolKind::Command
                    if !fits || name.contains(|c: char| c.is_whitespace() || c == '/') =>
                {
                    return Err(RegistryError::CommandName(name.clone()));
                }
                _ => {}
            }
        }
        let checker = Checker::new(&spec.parameters)
            .map_err(|reason| RegistryError::Schema { name: spec.name.clone(), reason })?;
        Ok(Arc::new(Self { tool, spec, checker, owner: owner.clone() }))
    }
}

fn names(spec: &ToolSpec) -> impl Iterator<Item = &String> {
    std::iter::once(&spec.name).chain(&spec.aliases)
}

/// An agent's tools and commands. Clones share them.
#[derive(Clone, Default)]
pub struct Registry {
    entries: Arc<RwLock<BTreeMap<Key, Arc<Registered>>>>,
    changes: watch::Sender<()>,
    pub(super) states: Arc<States>,
}

impl Registry {
    pub(crate) fn with_states(states: States) -> Self {
        Self { states: Arc::new(states), ..Self::default() }
    }

    /// Fails if `spec` needs a [`State`](crate::State) that the agent does not have.
    pub fn check_state(&self, spec: &ToolSpec) -> Result<(), RegistryError> {
        match spec.needed_state.iter().find(|wanted| !self.states.has(wanted)) {
            Some(missing) => {
                Err(RegistryError::MissingState { name: spec.name.clone(), state: missing.name })
            }
            None => Ok(()),
        }
    }

    /// Adds a tool or a command.
    pub fn register(&self, tool: impl IntoTool) -> Result<(), RegistryError> {
        self.register_all([tool.into_tool()])
    }

    /// Adds all of these, or on an error none.
    pub fn register_all(
        &self,
        tools: impl IntoIterator<Item = Arc<dyn Tool>>,
    ) -> Result<(), RegistryError> {
        self.insert(&Owner::program(), tools, |_| false)
    }

    /// Makes `tools` all that `owner` has, in one step. On an error nothing changes.
    pub fn replace(
        &self,
        owner: &Owner,
        tools: impl IntoIterator<Item = Arc<dyn Tool>>,
    ) -> Result<(), RegistryError> {
        self.insert(owner, tools, |old| old.owner == *owner)
    }

    fn insert(
        &self,
        owner: &Owner,
        tools: impl IntoIterator<Item = Arc<dyn Tool>>,
        gives_way: impl Fn(&Registered) -> bool,
    ) -> Result<(), RegistryError> {
        let collision = |(_, name): &Key, holder: &Registered| RegistryError::Collision {
            name: name.clone(),
            owner: holder.owner.clone(),
        };
        let mut added: BTreeMap<Key, Arc<Registered>> = BTreeMap::new();
        for tool in tools {
            let tool = Registered::new(tool, owner)?;
            self.check_state(&tool.spec)?;
            for key in names(&tool.spec).map(|name| key(tool.spec.kind, name)) {
                if added.get(&key).is_some_and(|twin| !Arc::ptr_eq(twin, &tool)) {
                    return Err(collision(&key, &tool));
                }
                added.insert(key, Arc::clone(&tool));
            }
        }
        let mut entries = self.entries.write();
        for key in added.keys() {
            if let Some(holder) = entries.get(key).filter(|holder| !gives_way(holder)) {
                return Err(collision(key, holder));
            }
        }
        let replaced: Vec<_> = entries.extract_if(.., |_, old| gives_way(old)).collect();
        entries.extend(added);
        // A tool's destructor may use the registry.
        drop(entries);
        drop(replaced);
        self.changes.send_replace(());
        Ok(())
    }

    /// Removes a tool or a command with its aliases, and says whether it was there.
    /// Running calls finish.
    pub fn unregister(&self, kind: ToolKind, name: &str) -> bool {
        self.find(kind, name).is_some_and(|found| self.remove(|old| Arc::ptr_eq(old, &found)))
    }

    /// Removes the tools of a group, and says whether there were any.
    pub fn unregister_group(&self, group: &str) -> bool {
        self.remove(|old| old.spec.group.as_deref() == Some(group))
    }

    /// Removes all that `owner` has, and says whether there was anything.
    pub fn unregister_owner(&self, owner: &Owner) -> bool {
        self.remove(|old| old.owner == *owner)
    }

    fn remove(&self, unwanted: impl Fn(&Arc<Registered>) -> bool) -> bool {
        let removed: Vec<_> = self.entries.write().extract_if(.., |_, old| unwanted(old)).collect();
        self.changes.send_if_modified(|()| !removed.is_empty())
    }

    /// Resolves at the first change after this call.
    pub fn changed(&self) -> impl Future<Output = ()> + Send + use<> {
        let mut changes = self.changes.subscribe();
        async move { changes.changed().await.unwrap_or_default() }
    }

    /// The tools or the commands, sorted by name, which keeps requests cacheable.
    pub fn list(&self, kind: ToolKind) -> Vec<Arc<ToolSpec>> {
        let entries = self.entries.read();
        let under_own_name = entries.iter().filter(|(found, tool)| {
            found.0 == kind
                && (tool.spec.aliases.is_empty() || **found == key(kind, &tool.spec.name))
        });
        under_own_name.map(|(_, tool)| Arc::clone(&tool.spec)).collect()
    }

    /// The tool or command of that name or alias.
    pub fn get(&self, kind: ToolKind, name: &str) -> Option<Arc<ToolSpec>> {
        self.find(kind, name).map(|found| Arc::clone(&found.spec))
    }

    /// Who supplied the tool or command of that name or alias.
    pub fn owner_of(&self, kind: ToolKind, name: &str) -> Option<Owner> {
        self.find(kind, name).map(|found| found.owner.clone())
    }

    pub(crate) fn find(&self, kind: ToolKind, name: &str) -> Option<Arc<Registered>> {
        let entries = self.entries.read();
        let has_spare_alias = |found: &&Arc<Registered>| {
            found.spec.kind == kind && found.spec.spare_aliases.contains(&name)
        };
        entries.get(&key(kind, name)).or_else(|| entries.values().find(has_spare_alias)).cloned()
    }

    /// Whether any tool for the model needs a greater role than this.
    pub(crate) fn has_tools_above(&self, role: Role) -> bool {
        let entries = self.entries.read();
        entries.values().any(|found| found.spec.kind == ToolKind::Tool && found.spec.role > role)
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.entries.read().keys()).finish()
    }
}
