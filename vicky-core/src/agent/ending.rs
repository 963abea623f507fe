//! How the handling of a message ends.

use std::{
    future::{Ready, ready},
    pin::Pin,
    task::{Context, Poll},
};

use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::{
    inbound::Inbound, meter::limits::LimitError, provider::ProviderError, session::SessionError,
    store::StoreError, tool::CallError, trace::TraceStep,
};

/// Why there is no more to do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Ending {
    /// The model finished with text, whether or not the mode shows it.
    Answered,
    /// The model finished with nothing to say.
    Silent,
    /// A tool's result ended the turn.
    EndedByTool,
    /// The steps ran out, and the model has reported how far it got.
    OutOfSteps,
    /// The model kept repeating itself, and has reported how far it got.
    NoProgress,
    /// A command was handled.
    Command,
    /// The message was not for the agent.
    Ignored,
    /// A tool was waiting for the message, and has taken it.
    Awaited,
    /// It became part of the turn of its speaker's message before.
    Merged,
    /// A hook stopped it.
    Vetoed,
    /// [`Turn::abort`], [`Agent::stop`](crate::Agent::stop) or [`Agent::shutdown`](crate::Agent::shutdown) stopped it.
    Aborted,
    /// It was left for a later start, or for another node. Only traces from version 0.1.0 end like this.
    HandedOver,
}

impl Ending {
    /// Tells the message's trace.
    pub(crate) fn of(self, inbound: &Inbound) -> Self {
        inbound.note(|| TraceStep::Ended { ending: self });
        self
    }
}

/// Why a message got no proper answer. The sink has been told in words fit for a chat.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum TurnError {
    /// The request to the model failed.
    #[error(transparent)]
    Provider(#[from] ProviderError),
    /// History could not be read or written.
    #[error("storage failed: {0}")]
    Store(#[from] StoreError),
    /// The model gave nothing where an answer was due, and again when asked.
    #[error("the model's answer was empty; if it thinks first, raise its limit on output tokens")]
    EmptyAnswer,
    /// A command failed or was refused.
    #[error(transparent)]
    Command(#[from] CallError),
    /// A rate or a budget is used up.
    #[error(transparent)]
    Limit(#[from] LimitError),
    /// A session was not changed.
    #[error(transparent)]
    Session(#[from] SessionError),
    /// Too many turns are waiting.
    #[error("too many messages are waiting")]
    Busy,
    /// The message is too long.
    #[error("the message is longer than {limit} characters")]
    #[non_exhaustive]
    TooLong {
        /// The most characters that a message may have.
        limit: usize,
    },
    /// It was cut off too long ago, or too often, to be started again.
    #[error("it was interrupted too long ago, or too often, to go on")]
    Interrupted,
    /// A command or a sub-agent was at work when the process ended. It is not run again.
    #[error("{name} was interrupted, and its outcome is unknown")]
    #[non_exhaustive]
    OutcomeUnknown {
        /// The command with its slash, or the tool or the sub-agent.
        name: String,
    },
    /// A provider, store, policy or sink panicked.
    #[error("the turn panicked")]
    Panicked,
}

impl TurnError {
    /// The line that a chat gets, if this is something for the person to put right or wait out.
    pub fn refusal(&self, language: crate::Language) -> Option<String> {
        match self {
            Self::Limit(limit) => Some(super::wording::limit_reached(language, limit).to_owned()),
            other => super::wording::refusal(language, other),
        }
    }
}

/// The handling of one message. Await it to learn how it ended; dropping it changes nothing.
#[derive(Debug)]
pub struct Turn(State);

#[derive(Debug)]
enum State {
    Over(Ready<Result<Ending, TurnError>>),
    Running { outcome: oneshot::Receiver<Result<Ending, TurnError>>, cancel: CancellationToken },
}

impl Turn {
    pub(crate) fn over(outcome: Result<Ending, TurnError>) -> Self {
        Self(State::Over(ready(outcome)))
    }

    pub(crate) fn running(
        outcome: oneshot::Receiver<Result<Ending, TurnError>>,
        cancel: CancellationToken,
    ) -> Self {
        Self(State::Running { outcome, cancel })
    }

    /// Stops the request or the tools that are running. History stays whole: a call that was
    /// interrupted reads as "outcome unknown".
    pub fn abort(&self) {
        if let State::Running { cancel, .. } = &self.0 {
            cancel.cancel();
        }
    }
}

impl Future for Turn {
    type Output = Result<Ending, TurnError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        match &mut self.0 {
            State::Over(outcome) => Pin::new(outcome).poll(context),
            State::Running { outcome, .. } => {
                Pin::new(outcome).poll(context).map(|sent| sent.unwrap_or(Err(TurnError::Panicked)))
            }
        }
    }
}
