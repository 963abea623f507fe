//! A version's record. It outlasts the restarts of its VM.

use std::{collections::HashSet, time::Duration};

use lru::LruCache;
use tokio::time::Instant;
use vicky_core::UserId;

use super::{Host, Mark, Version, backoff::Backoff, budget::Budget, manifest::Callee};
use crate::{ScriptError, Trouble};

/// Timers and tasks get one part in this many of a core, after a first burst.
const BACKGROUND_SHARE: u32 = 4;
const BACKGROUND_BURST: Duration = Duration::from_secs(2);
/// One member gets the same share, after a burst of this many times the limit on one run.
const RUNS_IN_A_BURST: u32 = 3;
const MAX_BUSY_PEOPLE: usize = 4096;
const LOG_LINES_PER_MINUTE: u32 = 600;

pub(super) struct Health {
    pub(super) sends: Budget,
    pub(super) requests: Budget,
    pub(super) log_lines: Budget,
    pub(super) backoff: Backoff,
    pub(super) is_isolated: bool,
    /// The functions whose failures the admins have heard of. None stands for timers and tasks.
    reported: HashSet<Option<Callee>>,
    busy_until: Instant,
    /// The same for the calls of each person. The VM serves nobody else while it runs for one.
    busy_for: LruCache<UserId, Instant>,
    burst_for_a_person: Duration,
}

impl Health {
    pub(super) async fn recall(host: &Host, Version { source, settings, .. }: &Version) -> Self {
        let was_stuck = async || {
            host.services.child.is_some()
                && Mark::Isolated.get(&*host.services.store, source.name()).await.is_some()
        };
        Self {
            sends: Budget::per_minute(settings.limits.sends_per_minute),
            requests: Budget::per_minute(settings.limits.requests_per_minute),
            log_lines: Budget::per_minute(LOG_LINES_PER_MINUTE),
            backoff: Backoff::new(),
            is_isolated: settings.isolate || source.granted().is_some() || was_stuck().await,
            reported: HashSet::new(),
            busy_until: Instant::now(),
            busy_for: LruCache::unbounded(),
            burst_for_a_person: settings.limits.run * RUNS_IN_A_BURST,
        }
    }

    pub(super) fn note_background_work(&mut self, started: Instant) {
        self.busy_until = self.busy_until.max(started) + started.elapsed() * BACKGROUND_SHARE;
    }

    /// Until when work that nobody is waiting for must pause.
    pub(super) fn rest_until(&self) -> Option<Instant> {
        self.busy_until
            .checked_sub(BACKGROUND_BURST * BACKGROUND_SHARE)
            .filter(|until| *until > Instant::now())
    }

    pub(super) fn note_work_for(&mut self, user: &UserId, started: Instant) {
        if self.busy_for.len() >= MAX_BUSY_PEOPLE && !self.busy_for.contains(user) {
            self.busy_for.pop_lru();
        }
        let until = self.busy_for.get_or_insert_mut_ref(user, || started);
        *until = started.max(*until) + started.elapsed() * BACKGROUND_SHARE;
    }

    /// Until when a person has had their share of the VM's time.
    pub(super) fn share_used_until(&self, user: &UserId) -> Option<Instant> {
        let until =
            self.busy_for.peek(user)?.checked_sub(self.burst_for_a_person * BACKGROUND_SHARE);
        until.filter(|until| *until > Instant::now())
    }

    /// Tells the admins that a function keeps failing. Strangers can repeat that, so it is said once.
    pub(super) fn report_once(
        &mut self,
        host: &Host,
        callee: Option<&Callee>,
        error: &ScriptError,
    ) {
        if self.reported.insert(callee.cloned()) {
            host.report(Trouble::KeepsFailing(error.clone()));
        }
    }
}
