//! What a running script has declared.

use std::{collections::HashMap, sync::Arc};

use serde_json::{Map, Value};
use vicky_core::{Mode, ToolSpec};

use crate::{
    Permissions,
    api::{Declaration, HookEvent},
    pattern::{Filter, PatternSource},
    protocol::Handle,
};

/// For all the patterns of one script. Each message wakes the script for those that do not fit.
const MAX_FILTER_BYTES: usize = 32 << 20;

/// Names a function of a script in a way that still holds after a restart.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Callee {
    Tool(Arc<str>),
    Command(Arc<str>),
    /// With its place among the script's hooks.
    Hook(HookEvent, usize),
    /// With its place likewise.
    Hears(usize),
    Route(Arc<str>),
    Job(Arc<str>),
    OnLoad,
    OnUnload,
    TopLevel,
}

/// Something that the agent or the operator gets to see.
#[derive(Clone)]
pub(crate) enum Offer {
    Tool(Callee, Box<ToolSpec>),
    Hook(HookEvent, usize),
    /// The pattern is shown to whoever approves the script.
    Hears(
        usize,
        Arc<Filter>,
        #[cfg_attr(not(feature = "manage"), expect(dead_code))] Arc<PatternSource>,
    ),
    /// With the secret that the script has chosen, if it has.
    Route(Arc<str>, Option<String>),
    Job(Arc<str>),
    Mode(Mode),
}

impl std::fmt::Display for Offer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Tool(Callee::Command(name), _) => write!(f, "/{name}"),
            Self::Tool(_, spec) => f.write_str(&spec.name),
            Self::Hook(event, _) => write!(f, "on:{}", event.name()),
            // A pattern may hold what people have taught it in another chat.
            Self::Hears(..) => f.write_str("on:hears"),
            Self::Route(name, _) => write!(f, "route:{name}"),
            Self::Job(name) => write!(f, "job:{name}"),
            Self::Mode(mode) => write!(f, "mode:{}", mode.name),
        }
    }
}

#[derive(Default)]
pub(crate) struct Manifest {
    pub(crate) offers: Vec<Offer>,
    pub(crate) permissions: Permissions,
    pub(crate) depends_on: Vec<String>,
    /// A JSON Schema for each setting.
    pub(crate) settings: Map<String, Value>,
    /// How many hooks and patterns it has ever declared.
    listeners: usize,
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
                let position = self.next_position();
                self.offers.push(Offer::Hook(event, position));
                (Callee::Hook(event, position), function)
            }
            Declaration::Settings(settings) => return self.settings = settings,
            // Its pattern has to be compiled first.
            Declaration::Hears(..) => return,
            Declaration::Route { name, secret, function } => {
                self.offers.push(Offer::Route(name.as_str().into(), secret));
                (Callee::Route(name.into()), function)
            }
            Declaration::Job(name, function) => {
                self.offers.push(Offer::Job(name.as_str().into()));
                (Callee::Job(name.into()), function)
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

    fn next_position(&mut self) -> usize {
        self.listeners += 1;
        self.listeners
    }

    /// The memory that a further pattern may take in the host.
    pub(super) fn room_for_filter(&self) -> usize {
        let bytes =
            |offer: &Offer| if let Offer::Hears(_, filter, _) = offer { filter.bytes } else { 0 };
        MAX_FILTER_BYTES.saturating_sub(self.offers.iter().map(bytes).sum())
    }

    pub(super) fn add_hearer(&mut self, filter: Filter, pattern: PatternSource, function: Handle) {
        let position = self.next_position();
        self.offers.push(Offer::Hears(position, Arc::new(filter), Arc::new(pattern)));
        self.functions.insert(Callee::Hears(position), function);
        self.has_news = true;
    }

    pub(super) fn remove_hearer(&mut self, function: Handle) {
        self.functions.retain(|_, known| *known != function);
        self.offers.retain(|offer| match offer {
            Offer::Hears(position, ..) => self.functions.contains_key(&Callee::Hears(*position)),
            _ => true,
        });
        self.has_news = true;
    }

    /// Whether it is given what people have not said to it, or what others have sent.
    pub(super) fn listens(&self) -> bool {
        self.offers.iter().any(|offer| {
            matches!(offer, Offer::Hook(..) | Offer::Hears(..) | Offer::Route(..) | Offer::Job(_))
        })
    }

    fn offer(&mut self, spec: ToolSpec, kind: fn(Arc<str>) -> Callee) -> Callee {
        let callee = kind(spec.name.as_str().into());
        self.offers.push(Offer::Tool(callee.clone(), Box::new(spec)));
        callee
    }

    pub(super) fn function(&self, callee: &Callee) -> Option<Handle> {
        self.functions.get(callee).copied()
    }
}
