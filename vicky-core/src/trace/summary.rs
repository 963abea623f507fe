//! A trace in one word: what the person who sent the message has seen come of it.

use serde::{Deserialize, Serialize};

use super::TraceStep;
use crate::agent::ending::Ending;

/// What came of a message, as its sender saw it. It is stored, so only add to it.
///
/// [Unstable](crate#stability).
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum TraceOutcome {
    /// The bot has said something to it.
    Answered,
    /// It was a command, or the answer to a command's question.
    Command,
    /// It had a turn, in which the bot said nothing.
    Silent,
    /// It started nothing.
    #[default]
    Ignored,
    /// A person, a hook or a shutdown has stopped it.
    Stopped,
    /// A limit, a role or a mistake in it has kept it from being handled.
    Refused,
    /// Its handling has failed.
    Failed,
    /// An answer was written, and the platform did not take it.
    Undelivered,
    /// An answer was sent, and nobody can tell whether it has arrived.
    Unconfirmed,
    /// It became a part of another message's turn, whose outcome is not known.
    Merged,
    /// Its handling or its answer is still under way.
    Running,
}

/// What a list of messages shows of a trace. It is stored, so only add to it.
///
/// [Unstable](crate#stability).
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct TraceSummary {
    /// What came of the message.
    pub outcome: TraceOutcome,
    /// The id of the error that it has ended in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The id of the message whose turn it has joined.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub joined: Option<String>,
}

impl TraceSummary {
    pub(super) fn of(steps: &[TraceStep], is_addressed: bool) -> Self {
        let mut summary = Self { outcome: outcome_of(steps, is_addressed), ..Self::default() };
        for step in steps {
            match step {
                TraceStep::Failed { id, .. } => summary.error.clone_from(id),
                TraceStep::Joined { into } => summary.joined = Some(into.clone()),
                _ => {}
            }
        }
        summary
    }
}

fn outcome_of(steps: &[TraceStep], is_addressed: bool) -> TraceOutcome {
    let has = |fits: fn(&TraceStep) -> bool| steps.iter().any(fits);
    let ending = steps.iter().rev().find_map(|step| match step {
        TraceStep::Ended { ending } => Some(*ending),
        _ => None,
    });
    let has_turn = has(|step| matches!(step, TraceStep::Turn { .. }));
    let has_spoken = has(|step| matches!(step, TraceStep::Said { .. } | TraceStep::Notice { .. }));
    match ending {
        _ if has(|step| matches!(step, TraceStep::Sent { has_arrived: Some(false), .. })) => {
            TraceOutcome::Undelivered
        }
        _ if has(|step| matches!(step, TraceStep::Failed { .. })) => TraceOutcome::Failed,
        _ if has(|step| matches!(step, TraceStep::Refused)) => TraceOutcome::Refused,
        _ if has(|step| matches!(step, TraceStep::Sent { has_arrived: None, .. })) => {
            TraceOutcome::Unconfirmed
        }
        Some(Ending::Command | Ending::Awaited) => TraceOutcome::Command,
        Some(Ending::Aborted | Ending::Vetoed | Ending::HandedOver) => TraceOutcome::Stopped,
        Some(Ending::Merged) => TraceOutcome::Merged,
        Some(_) if has_spoken => TraceOutcome::Answered,
        Some(_) if has_turn => TraceOutcome::Silent,
        Some(_) => TraceOutcome::Ignored,
        // A command that waits for approval has no ending.
        None if has_spoken && !has_turn => TraceOutcome::Command,
        None if has_turn || is_addressed => TraceOutcome::Running,
        None => TraceOutcome::Ignored,
    }
}
