//! Why a question got no answer.

use crate::{
    agent::ending::{Ending, TurnError},
    gate::held::PendingApproval,
};

/// Why [`Agent::ask`](crate::Agent::ask) has no answer to give.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum AskError {
    /// The model, the store or a limit has ended the turn.
    #[error(transparent)]
    Turn(#[from] TurnError),
    /// Risky calls wait, for five minutes. They share one code, so give any one of them to
    /// [`Agent::approve`](crate::Agent::approve). The list is never empty.
    #[error("calls wait for approval: {}", names(.0))]
    NeedsApproval(Vec<PendingApproval>),
    /// The call to approve has expired, or was approved or declined before.
    #[error("no such call waits for approval; it has expired or was decided before")]
    NoSuchApproval,
    /// The model's last answer does not fit the type that was asked for.
    #[error("the model's answer does not fit the type: {reason}")]
    #[non_exhaustive]
    Unfit {
        /// The answer.
        text: String,
        /// What is wrong with it.
        reason: String,
    },
    /// The answer has broken off at the cap on tokens.
    #[error("the model's answer was cut off; raise its limit on output tokens")]
    #[non_exhaustive]
    CutOff {
        /// The part that has arrived.
        text: String,
    },
    /// The model has used up [its steps](crate::Settings::max_steps), or kept repeating a call.
    #[error("the model did not finish within `max_steps`, or kept repeating a call")]
    #[non_exhaustive]
    Unfinished {
        /// The model's account of how far it got.
        report: String,
    },
    /// A hook has vetoed the question or the answer, or the turn was aborted.
    #[error("the question was stopped: {0:?}")]
    Stopped(Ending),
}

fn names(calls: &[PendingApproval]) -> String {
    Vec::from_iter(calls.iter().map(|call| call.tool.as_str())).join(", ")
}
