//! Decides whether a tool or a command runs: the registry's checks, approvals and hooks.

pub(crate) mod address;
pub(crate) mod approval;
pub(crate) mod call;
pub(crate) mod consent;
mod egress;
pub(crate) mod held;
pub(crate) mod hooks;
pub(crate) mod request;
mod request_text;

use self::{call::Authorizer, held::Approvals, hooks::HookList};
use crate::{
    inbound::Inbound,
    tool::{Registry, ToolSpec},
};

/// The tools and commands, and all that has a say in a call to one.
pub(crate) struct Gate {
    pub(crate) registry: Registry,
    pub(crate) authorizer: Box<dyn Authorizer>,
    pub(crate) hooks: HookList,
    pub(crate) approvals: Approvals,
}

impl Gate {
    pub(crate) fn permits(&self, inbound: &Inbound, spec: &ToolSpec) -> bool {
        spec.role <= inbound.speaker.role && self.authorizer.allows(inbound, spec)
    }
}
