//! A script's timers. They live and die with its VM.

use std::{collections::BTreeMap, time::Duration};

use chrono::{DateTime, Utc};
use tokio::time::Instant;
use vicky_core::{Crontab, Zone};

use super::{
    backoff::{AFTER_ERRORS, Cause},
    calls::Scope,
};
use crate::protocol::{Handle, Schedule};

/// One moment by both clocks.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub(super) instant: Instant,
    pub(super) wall: DateTime<Utc>,
}

impl Moment {
    fn after(self, span: Duration) -> Self {
        Self { instant: self.instant + span, wall: self.wall + span }
    }
}

struct Timer {
    due: Moment,
    schedule: Schedule,
    scope: Scope,
    failures_in_a_row: u32,
}

/// By handle, so that timers which are due together fire in the order in which they were set.
pub(super) struct Timers {
    timers: BTreeMap<Handle, Timer>,
    zone: Zone,
}

pub(super) struct Fired {
    pub(super) function: Handle,
    pub(super) scope: Scope,
    pub(super) is_last: bool,
    /// For a cron job: its schedule and this tick, which all nodes name alike.
    pub(super) tick: Option<String>,
}

/// When `schedule` is due next, if it was last due at `last`. Ticks that were missed are not made up for.
fn next(schedule: &Schedule, last: Moment, now: Moment, zone: &Zone) -> Option<Moment> {
    match schedule {
        Schedule::Once(span) | Schedule::Every(span) => {
            let instant = Some(last.instant + *span)
                .filter(|due| *due > now.instant)
                .unwrap_or(now.instant + *span);
            Some(Moment { instant, ..now })
        }
        Schedule::Cron(text) => {
            // The two clocks drift apart, and a run that came early must not come again.
            let wall = text.parse::<Crontab>().ok()?.next_after(now.wall.max(last.wall), zone)?;
            Some(Moment { instant: now.instant + (wall - now.wall).to_std().ok()?, wall })
        }
    }
}

impl Timers {
    pub(super) fn new(zone: Zone) -> Self {
        Self { timers: BTreeMap::new(), zone }
    }

    pub(super) fn start(
        &mut self,
        function: Handle,
        schedule: Schedule,
        scope: &Scope,
        now: Moment,
    ) {
        let mut scope = Scope { is_background: true, ..scope.clone() };
        if scope.cause == Cause::Load {
            scope.cause = Cause::Timer(function);
        }
        let timer = next(&schedule, now, now, &self.zone).map(|due| Timer {
            due,
            schedule,
            scope,
            failures_in_a_row: 0,
        });
        self.timers.extend(timer.map(|timer| (function, timer)));
    }

    pub(super) fn scopes(&self) -> impl Iterator<Item = &Scope> {
        self.timers.values().map(|timer| &timer.scope)
    }

    pub(super) fn note_success(&mut self, function: Handle) {
        if let Some(timer) = self.timers.get_mut(&function) {
            timer.failures_in_a_row = 0;
        }
    }

    /// A timer that keeps failing leaves out the ticks of a pause. Says whether this one does.
    pub(super) fn note_failure(&mut self, function: Handle, now: Moment) -> bool {
        let Some(timer) = self.timers.get_mut(&function) else { return false };
        timer.failures_in_a_row = timer.failures_in_a_row.saturating_add(1);
        let Some(pause) = AFTER_ERRORS.after(timer.failures_in_a_row) else { return false };
        let end = now.after(pause);
        if timer.due.instant < end.instant {
            timer.due = match timer.schedule {
                Schedule::Cron(_) => next(&timer.schedule, end, end, &self.zone).unwrap_or(end),
                Schedule::Once(_) | Schedule::Every(_) => end,
            };
        }
        true
    }

    pub(super) fn cancel(&mut self, function: Handle) {
        self.timers.remove(&function);
    }

    pub(super) fn cancel_where(&mut self, unwanted: impl Fn(&Scope) -> bool) -> Vec<Handle> {
        self.timers
            .extract_if(.., |_, timer| unwanted(&timer.scope))
            .map(|(function, _)| function)
            .collect()
    }

    /// Cancels the repeating timers of an expired call. The others still fire, to settle its promises.
    pub(super) fn expire(&mut self, expired: &Scope) -> Vec<Handle> {
        self.timers
            .values_mut()
            .filter(|timer| timer.scope.call == expired.call)
            .for_each(|timer| timer.scope = expired.clone());
        let repeats = |_: &Handle, timer: &mut Timer| {
            timer.scope.is_expired && !matches!(timer.schedule, Schedule::Once(_))
        };
        self.timers.extract_if(.., repeats).map(|(function, _)| function).collect()
    }

    /// `paused_until` gives the time before which a scope must not run, if there is one.
    pub(super) fn next_due(
        &self,
        paused_until: impl Fn(&Scope) -> Option<Instant>,
    ) -> Option<Instant> {
        let due = |timer: &Timer| Some(timer.due.instant).max(paused_until(&timer.scope));
        self.timers.values().filter_map(due).min()
    }

    pub(super) fn pop_due(
        &mut self,
        now: Moment,
        may_run: impl Fn(&Scope) -> bool,
    ) -> Option<Fired> {
        let due = self
            .timers
            .iter_mut()
            .filter(|(_, timer)| timer.due.instant <= now.instant && may_run(&timer.scope));
        let (&function, timer) = due.min_by_key(|(_, timer)| timer.due.instant)?;
        let tick = match &timer.schedule {
            Schedule::Cron(text) => Some(format!("{text} {}", timer.due.wall.timestamp())),
            _ => None,
        };
        let scope = timer.scope.clone();
        if tick.is_some()
            && let Ok(early) = (timer.due.wall - now.wall).to_std()
            && !early.is_zero()
        {
            timer.due.instant = now.instant + early;
            return None;
        }
        let again = next(&timer.schedule, timer.due, now, &self.zone)
            .filter(|_| !matches!(timer.schedule, Schedule::Once(_)));
        match again {
            Some(due) => timer.due = due,
            None => self.cancel(function),
        }
        Some(Fired { function, scope, is_last: again.is_none(), tick })
    }
}

impl super::Host {
    /// Every node has the script, and one of them runs each tick of its cron jobs.
    pub(super) async fn wins_tick(&self, script: &str, tick: &str) -> bool {
        let Some(cluster) = self.agent.cluster() else { return true };
        let is_first = cluster
            .is_first(&format!("cron {script} {tick}"), &self.agent.node().to_string())
            .await;
        is_first
            .inspect_err(|error| tracing::error!("a cron job of {script} is left out: {error}"))
            .unwrap_or(false)
    }
}
