//! Risky calls, and who decides on them.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;

use crate::{inbound::Inbound, tool::ToolSpec};

/// A call to a tool that is marked risky, or one that [could carry data out](crate::Egress). Its
/// caller is allowed to, and its arguments are valid.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct RiskyCall<'a> {
    /// The message that led to it.
    pub inbound: &'a Inbound,
    /// The tool.
    pub tool: &'a ToolSpec,
    /// Exactly what it would get.
    pub arguments: &'a Value,
    /// Whether the model has seen text from anyone but the speaker, who may have steered it.
    pub foreign: bool,
    /// Whether it comes from a command of the speaker's, and not from a model, a hook or a job.
    pub is_commanded: bool,
    /// What the speaker must be shown, if the tool has asked for [`Risk::Confirm`](crate::Risk::Confirm).
    pub question: Option<&'a str>,
}

/// What becomes of a risky call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// It runs now.
    Run,
    /// It runs if the speaker sends `/approve CODE`, or the program calls
    /// [`Agent::approve`](crate::Agent::approve).
    Ask,
    /// The speaker has just allowed it in some other way, so it runs even if it needs confirming.
    Approved,
    /// It does not run.
    Refuse,
}

/// Decides on risky calls. Any `Fn(RiskyCall) -> Verdict` is a policy.
#[async_trait]
pub trait ApprovalPolicy: Send + Sync + 'static {
    /// Judges one call. The conversation waits meanwhile.
    async fn decide(&self, call: RiskyCall<'_>) -> Verdict;
}

#[async_trait]
impl<F: Fn(RiskyCall<'_>) -> Verdict + Send + Sync + 'static> ApprovalPolicy for F {
    async fn decide(&self, call: RiskyCall<'_>) -> Verdict {
        self(call)
    }
}

/// What [`AgentBuilder::approval`](crate::AgentBuilder::approval) takes: any [`ApprovalPolicy`], or
/// a closure that ignores the call, such as `|_| Verdict::Ask`.
///
/// Rust does not infer that such a closure takes a [`RiskyCall`] of any lifetime, so it is no
/// policy by itself. `Marker` keeps the two cases apart, and is always inferred.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an approval policy",
    label = "give an `Approval`, or a closure such as `|call: RiskyCall<'_>| Verdict::Ask`"
)]
pub trait IntoApprovalPolicy<Marker> {
    /// Gives the policy.
    fn into_policy(self) -> Arc<dyn ApprovalPolicy>;
}

#[diagnostic::do_not_recommend]
impl<P: ApprovalPolicy> IntoApprovalPolicy<()> for P {
    fn into_policy(self) -> Arc<dyn ApprovalPolicy> {
        Arc::new(self)
    }
}

/// The parameter of a closure that has not named its type. Write `|call: RiskyCall<'_>|` to read the call.
#[derive(Debug)]
#[non_exhaustive]
pub struct IgnoredCall;

#[diagnostic::do_not_recommend]
impl<F: Fn(IgnoredCall) -> Verdict + Send + Sync + 'static> IntoApprovalPolicy<IgnoredCall> for F {
    fn into_policy(self) -> Arc<dyn ApprovalPolicy> {
        Arc::new(move |_: RiskyCall<'_>| self(IgnoredCall))
    }
}

/// The built-in policies.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Approval {
    /// Asks when the context holds someone else's text.
    #[default]
    Ask,
    /// Runs every risky call.
    Auto,
    /// Runs none.
    Deny,
}

#[async_trait]
impl ApprovalPolicy for Approval {
    async fn decide(&self, call: RiskyCall<'_>) -> Verdict {
        match self {
            Self::Ask if call.foreign => Verdict::Ask,
            Self::Ask | Self::Auto => Verdict::Run,
            Self::Deny => Verdict::Refuse,
        }
    }
}
