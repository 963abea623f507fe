//! Counts for monitoring.

use parking_lot::Mutex;

use crate::agent::Agent;

/// What an agent has done since it was built.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Messages that it has received, addressed or not.
    pub messages: u64,
    /// Turns that it has begun.
    pub turns: u64,
    /// Turns and commands that ended with an error in the log.
    pub failures: u64,
    /// Calls that models have made.
    pub tool_calls: u64,
    /// Answers of models.
    pub answers: u64,
    /// Tokens of prompts.
    pub input_tokens: u64,
    /// The part of them that came from providers' caches.
    pub cached_tokens: u64,
    /// Tokens of answers.
    pub output_tokens: u64,
    /// Turns that run or wait now.
    pub in_line: u64,
}

#[derive(Default)]
pub(crate) struct Tally(Mutex<Counts>);

impl Tally {
    pub(crate) fn count(&self, add: impl FnOnce(&mut Counts)) {
        add(&mut self.0.lock());
    }
}

impl Agent {
    /// What it has done so far.
    pub fn counts(&self) -> Counts {
        let counts = *self.meter().tally.0.lock();
        Counts { in_line: self.conversations().queued_turns() as u64, ..counts }
    }
}
