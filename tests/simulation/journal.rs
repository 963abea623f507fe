//! What has happened in one run, in order.

use std::{fmt, time::Duration};

use vicky_core::Ending;

use crate::schedule::Number;

/// What a message to a chat is.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Said {
    /// The model answers these messages.
    Answer(Vec<Number>),
    /// The tool has done its work for this message.
    Worked(Number),
    /// The answer of a command, or of the `message` hook.
    Done,
    StopConfirmed,
    OutcomeUnknown,
    /// The chat is told that a turn has failed.
    Failure,
    Other(String),
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Fact {
    /// The process starts, for the first time or again.
    Started,
    /// A read or a write fails, before or after it has taken effect.
    Fault {
        operation: &'static str,
        has_effect: bool,
    },
    Delivered(Number),
    Recalled(Number),
    /// The inbox has a new row.
    Stored(Number),
    /// The platform is told that the message is stored, or a person that their reminder is.
    Acknowledged(Number),
    /// The platform is told that it could not be stored.
    Refused(Number),
    HookBegan(Number),
    /// The time has come for these messages to open a turn, or to join one.
    Screened(Vec<Number>),
    /// The model gets a request. Its turn has these messages, the opening one first.
    Asked(Vec<Number>),
    /// The model is shown what the hook has removed.
    SawSecret,
    /// The model is shown this message twice.
    SawTwice(Number),
    /// The model is shown the tool's result for this message.
    SawResult(Number),
    /// A command or a tool begins to run for this message.
    CallBegan(Number),
    /// The agent says something in the handling of this message. A crash may yet lose it.
    Emitted(Number, Said),
    /// The outbox has a new row from the handling of this message.
    Sent(Number, Said),
    /// The handling of this message has ended like this, or with an error.
    Concluded(Number, Option<Ending>),
    /// The message's row is finished.
    Finished(Number),
}

#[derive(Default)]
pub(crate) struct Journal {
    pub(crate) facts: Vec<Fact>,
    /// The time of each fact, since the latest start.
    pub(crate) times: Vec<Duration>,
}

impl Journal {
    /// Where a fact comes first.
    pub(crate) fn position(&self, fact: &Fact) -> Option<usize> {
        self.facts.iter().position(|known| known == fact)
    }

    pub(crate) fn has(&self, fact: &Fact) -> bool {
        self.facts.contains(fact)
    }

    pub(crate) fn count(&self, fits: impl Fn(&Fact) -> bool) -> usize {
        self.facts.iter().filter(|fact| fits(fact)).count()
    }
}

impl fmt::Display for Journal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (time, fact) in self.times.iter().zip(&self.facts) {
            writeln!(f, "{:>6} ms  {fact:?}", time.as_millis())?;
        }
        Ok(())
    }
}
