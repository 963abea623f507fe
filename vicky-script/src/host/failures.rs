//! What follows when a call fails, when a VM dies, and when a function is paused.

use std::collections::HashSet;

use serde_json::json;
use tokio::time::Instant;
use vicky_core::ToolContext;

use super::{
    backoff::Cause,
    calls::{Call, Outcome, Returned, Running, Scope},
    instance::Instance,
    manifest::Callee,
};
use crate::{ScriptError, ScriptErrorKind};

/// One member's calls of a function may hold one part in this many of the script's timers.
const SHARE_OF_TIMERS: usize = 4;
const MIN_TIMERS_PER_PERSON: usize = 16;

fn seconds_until(time: Instant) -> u64 {
    time.duration_since(Instant::now()).as_secs() + 1
}

impl Instance<'_> {
    /// Keeps an error for `/script list` and the console.
    pub(super) fn note_last_failure(&self, error: &ScriptError) {
        self.host.log.add(self.version.source.name(), true, &error.detailed());
        *self.version.last_failure.lock() = Some(error.clone());
    }

    /// The admins are not told of what fails in a test chat.
    pub(super) fn note_failed_call(&mut self, cause: &Cause, error: &ScriptError, is_test: bool) {
        let keeps_failing = match cause.callee() {
            None => false,
            Some(Callee::Hook(..)) if error.kind() == ScriptErrorKind::Limit => {
                self.health.backoff.note_overrun(cause)
            }
            Some(_) => self.health.backoff.note_error(cause),
        };
        if keeps_failing && !is_test {
            self.health.report_once(self.host, cause.callee(), error);
        }
    }

    /// Counts the death against the scope that was running, and ends all calls.
    pub(super) fn note_death(&mut self, scope: &Scope, death: &ScriptError) {
        if self.is_live {
            self.note_last_failure(death);
        }
        if death.kind() != ScriptErrorKind::Interrupted
            && self.health.backoff.note_death(&scope.cause)
            && scope.test_chat.is_none()
        {
            self.health.report_once(self.host, scope.cause.callee(), death);
        }
        let interrupted = self.version.error(
            ScriptErrorKind::Interrupted,
            "the script had to restart while this call was running",
        );
        for (call, running) in self.calls.drain() {
            let error = if call == scope.call { death } else { &interrupted };
            running.call.done.send(Err(error.clone())).ok();
        }
    }

    /// Gives what a person gets in place of a call that is not run for them at present.
    pub(super) fn refusal(&self, call: &Call, cause: &Cause) -> Option<Outcome> {
        let (callee, caller) = (&call.callee, call.caller.as_ref()?);
        if let Some(until) = self.health.backoff.paused_until(cause) {
            return Some(self.answer_in_pause(cause, callee, caller, until));
        }
        if caller.speaker().is_admin() {
            return None;
        }
        // Otherwise calls that stay just under the limit could hold up everybody's, a filter's too.
        if let Some(until) = self.health.share_used_until(caller.user_id()) {
            return Some(self.answer_past_share(callee, caller, until));
        }
        if matches!(callee, Callee::Hook(..)) {
            return None;
        }
        // Otherwise one member's reminders could leave no timer for anybody else.
        let share =
            (self.version.settings.limits.timers / SHARE_OF_TIMERS).max(MIN_TIMERS_PER_PERSON);
        let waiting = self.timers.scopes().chain(self.waits.scopes());
        let left_behind =
            waiting.filter(|scope| scope.cause == *cause && !self.calls.contains_key(&scope.call));
        if left_behind.count() < share {
            return None;
        }
        let reason = format!("{share} timers of this user are waiting already");
        let words = caller.texts().script_has_waiting(share);
        Some(self.turn_away(callee, caller, reason, words))
    }

    /// A command's caller is told in a sentence that ends with these words. Any other gets an error.
    fn turn_away(
        &self,
        callee: &Callee,
        caller: &ToolContext,
        reason: String,
        words: String,
    ) -> Outcome {
        let Callee::Command(name) = callee else {
            return Err(self.version.error(ScriptErrorKind::Paused, reason));
        };
        let person = &caller.speaker().name;
        caller.reply(caller.language().texts().script_command_turned_away(name, person, words));
        Ok(Returned::default())
    }

    /// A flood may have begun many calls before any of them did its work. Each member who is past
    /// their share keeps only the oldest, since one long call is no flood.
    pub(super) fn end_calls_past_share(&mut self) {
        const REASON: &str = "its user has had their share of the script's time";
        let mut past_share = Vec::from_iter(self.calls.iter().filter_map(|(id, running)| {
            let caller = running.call.caller.as_ref().filter(|it| !it.speaker().is_admin())?;
            let until = self.health.share_used_until(caller.user_id())?;
            Some((*id, caller.clone(), until))
        }));
        past_share.sort_by_key(|(id, ..)| *id);
        let mut have_kept_one = HashSet::new();
        for (id, caller, until) in past_share {
            if !have_kept_one.insert(caller.user_id().clone())
                && let Some(Running { call, .. }) = self.calls.remove(&id)
            {
                self.ready.reject_results_for(id, REASON);
                self.cancel_work_of(id, call.cause(), REASON);
                call.done.send(self.answer_past_share(&call.callee, &caller, until)).ok();
            }
        }
    }

    fn answer_past_share(&self, callee: &Callee, caller: &ToolContext, until: Instant) -> Outcome {
        let seconds = seconds_until(until);
        let reason = format!("this user has had their share of its time for the next {seconds} s");
        if let Callee::Hook(..) = callee {
            return Ok(self.veto(&reason));
        }
        let words = caller.texts().script_has_worked(seconds);
        self.turn_away(callee, caller, reason, words)
    }

    /// A hook may be a filter, and stalling it must be no way around it.
    fn veto(&self, reason: &str) -> Returned {
        let script = self.version.source.name();
        json!({ "veto": format!("a hook of the script {script} cannot run: {reason}") }).into()
    }

    fn answer_in_pause(
        &self,
        cause: &Cause,
        callee: &Callee,
        caller: &ToolContext,
        until: Instant,
    ) -> Outcome {
        let (seconds, backoff) = (seconds_until(until), &self.health.backoff);
        let reason = format!("it keeps failing for this user, so it is paused for {seconds} s");
        if let Callee::Hook(..) = callee
            && !caller.speaker().is_admin()
            && backoff.has_killed(cause)
            && !backoff.is_broken(callee)
        {
            return Ok(self.veto(&reason));
        }
        let words = caller.texts().script_keeps_failing(seconds);
        self.turn_away(callee, caller, reason, words)
    }
}
