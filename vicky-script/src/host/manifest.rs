//! What a running script has declared.

use std::{collections::HashMap, sync::Arc};

use vicky_core::{Mode, ToolSpec};

use crate::{
    Permissions,
    api::{Declaration, HookEvent},
    protocol::Handle,
};

/// Names a function of a script in a way that still holds after a restart.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Callee {
    Tool(Arc<str>),
    Command(Arc<str>),
    /// With its place among the script's hooks.
    Hook(HookEvent, usize),
    OnLoad,
    OnUnload,
    TopLevel,
}

/// Something that the agent or the operator gets to see.
#[derive(Clone)]
pub(crate) enum Offer {
    Tool(Callee, Box<ToolSpec>),
    Hook(HookEvent, usize),
    Mode(Mode),
}

impl std::fmt::Display for Offer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Tool(Callee::Command(name), _) => write!(f, "/{name}"),
            Self::Tool(_, spec) => f.write_str(&spec.name),
            Self::Hook(event, _) => write!(f, "on:{}", event.name()),
            Self::Mode(mode) => write!(f, "mode:{}", mode.name),
        }
    }
}

#[derive(Default)]
pub(crate) struct Manifest {
    pub(crate) offers: Vec<Offer>,
    pub(crate) permissions: Permissions,
    pub(crate) depends_on: Vec<String>,
    functions: HashMap<Callee, Handle>,
    /// Whether the agent has yet to hear of a declaration.
    pub(super) has_news: bool,
}

impl Manifest {
    pub(super) fn add(&mut self, declaration: Declaration) {
        self.has_news = true;
        let (callee, function) = match declaration {
            Declaration::Permissions(permissions) => return self.permissions = permissions,
            Declaration::DependsOn(scripts) => return self.depends_on = scripts,
            Declaration::Mode(mode) => return self.offers.push(Offer::Mode(mode.into())),
            Declaration::OnLoad(function) => (Callee::OnLoad, function),
            Declaration::OnUnload(function) => (Callee::OnUnload, function),
            Declaration::Hook(event, function) => {
                let position = self.functions.len();
                self.offers.push(Offer::Hook(event, position));
                (Callee::Hook(event, position), function)
            }
            Declaration::Tool(tool) => {
                let function = tool.execute;
                (self.offer(tool.into_spec(), Callee::Tool), function)
            }
            Declaration::Command(command) => {
                let function = command.execute;
                (self.offer(command.into_spec(), Callee::Command), function)
            }
        };
        // The registry refuses a second tool of a name, so the first must keep its function.
        self.functions.entry(callee).or_insert(function);
    }

    fn offer(&mut self, spec: ToolSpec, kind: fn(Arc<str>) -> Callee) -> Callee {
        let callee = kind(spec.name.as_str().into());
        self.offers.push(Offer::Tool(callee.clone(), Box::new(spec)));
        callee
    }

    pub(super) fn function(&self, callee: &Callee) -> Option<Handle> {
        self.functions.get(callee).copied()
    }

    pub(super) fn hooks(&self) -> impl Iterator<Item = HookEvent> {
        self.offers
            .iter()
            .filter_map(|offer| if let Offer::Hook(event, _) = offer { Some(*event) } else { None })
    }
}
