//! Pauses what keeps failing, and nothing else.
//!
//! People choose a script's input, so a failure counts against one function for one person.
//! Otherwise any stranger could take a command, or a filter, away from everybody.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use lru::LruCache;
use tokio::time::Instant;
use vicky_core::UserId;

use super::manifest::Callee;
use crate::protocol::Handle;

/// For errors, which cost other people nothing.
pub(super) const AFTER_ERRORS: Pauses =
    Pauses { from_failure: 10, first: Duration::from_secs(1), longest: Duration::from_secs(300) };
/// For failures that restart the VM or hold up a chat.
const AFTER_OVERRUNS: Pauses =
    Pauses { from_failure: 3, first: Duration::from_secs(10), longest: Duration::from_secs(3600) };
/// For a script that does not load again after its VM has died.
pub(super) const AFTER_FAILED_RESTARTS: Pauses = Pauses { from_failure: 1, ..AFTER_ERRORS };

/// Failures are forgotten this long after the last one and its pause.
const MEMORY: Duration = Duration::from_secs(3600);
const MAX_RECORDS: usize = 4096;
/// When a hook overruns for this many people and works for nobody, their input is not the reason.
const PEOPLE_OF_A_BROKEN_HOOK: usize = 3;

/// Pauses that double with each failure.
pub(super) struct Pauses {
    from_failure: u32,
    first: Duration,
    longest: Duration,
}

impl Pauses {
    /// The pause after this many failures, if it is time for one.
    pub(super) fn after(&self, failures: u32) -> Option<Duration> {
        let doublings = failures.checked_sub(self.from_failure)?;
        Some(self.first.saturating_mul(2u32.saturating_pow(doublings)).min(self.longest))
    }
}

/// What a piece of running script goes back to. Its failures count against that.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Cause {
    /// A person's call of a tool, a command or a hook, with all that it has started.
    Call(Callee, UserId),
    /// A timer that the script started as it loaded, with all that it has started.
    Timer(Handle),
    /// Anything else that began with the top level, `onLoad` or `onUnload`.
    Load,
}

impl Cause {
    pub(super) fn callee(&self) -> Option<&Callee> {
        match self {
            Self::Call(callee, _) => Some(callee),
            Self::Timer(_) | Self::Load => None,
        }
    }
}

struct Record {
    errors_in_a_row: u32,
    /// A success does not reset this, or one harmless call would pay for the next overrun.
    overruns: u32,
    /// Whether one of those was a death of the VM. A timeout may be the fault of a slow service.
    has_killed: bool,
    paused_until: Instant,
}

pub(super) struct Backoff {
    records: LruCache<Cause, Record>,
    /// For each hook, some of the people for whom it has overrun since it last worked.
    overrun_for: HashMap<Callee, HashSet<UserId>>,
}

impl Backoff {
    pub(super) fn new() -> Self {
        Self { records: LruCache::unbounded(), overrun_for: HashMap::new() }
    }

    pub(super) fn paused_until(&self, cause: &Cause) -> Option<Instant> {
        let until = self.records.peek(cause)?.paused_until;
        (until > Instant::now()).then_some(until)
    }

    pub(super) fn has_killed(&self, cause: &Cause) -> bool {
        self.records.peek(cause).is_some_and(|record| record.has_killed)
    }

    /// Whether a hook fails whatever it is shown.
    pub(super) fn is_broken(&self, hook: &Callee) -> bool {
        self.overrun_for.get(hook).is_some_and(|people| people.len() >= PEOPLE_OF_A_BROKEN_HOOK)
    }

    pub(super) fn note_success(&mut self, cause: &Cause) {
        if let Some(record) = self.records.peek_mut(cause) {
            record.errors_in_a_row = 0;
        }
        if let Some(callee) = cause.callee() {
            self.overrun_for.remove(callee);
        }
    }

    /// Counts an error, and says whether there have been many. A hook is never paused for errors,
    /// because it may be a filter.
    pub(super) fn note_error(&mut self, cause: &Cause) -> bool {
        let record = self.record(cause);
        record.errors_in_a_row = record.errors_in_a_row.saturating_add(1);
        let pause = AFTER_ERRORS.after(record.errors_in_a_row);
        if !matches!(cause.callee(), Some(Callee::Hook(..))) {
            record.pause_for(pause);
        }
        pause.is_some()
    }

    /// Counts a death of the VM, and says whether there have been many overruns.
    pub(super) fn note_death(&mut self, cause: &Cause) -> bool {
        self.record(cause).has_killed = true;
        self.note_overrun(cause)
    }

    /// Counts a hook's timeout, and says whether there have been many.
    pub(super) fn note_overrun(&mut self, cause: &Cause) -> bool {
        if let Cause::Call(hook @ Callee::Hook(..), user) = cause
            && !self.is_broken(hook)
        {
            self.overrun_for.entry(hook.clone()).or_default().insert(user.clone());
        }
        let record = self.record(cause);
        record.overruns = record.overruns.saturating_add(1);
        let pause = AFTER_OVERRUNS.after(record.overruns);
        record.pause_for(pause);
        pause.is_some()
    }

    fn record(&mut self, cause: &Cause) -> &mut Record {
        if self.records.peek(cause).is_some_and(|record| record.paused_until.elapsed() > MEMORY) {
            self.records.pop(cause);
        }
        if self.records.len() >= MAX_RECORDS && !self.records.contains(cause) {
            self.records.pop_lru();
        }
        let new = || Record {
            errors_in_a_row: 0,
            overruns: 0,
            has_killed: false,
            paused_until: Instant::now(),
        };
        self.records.get_or_insert_mut(cause.clone(), new)
    }
}

impl Record {
    fn pause_for(&mut self, pause: Option<Duration>) {
        self.paused_until = self.paused_until.max(Instant::now() + pause.unwrap_or_default());
    }
}
