//! Acts on what a VM has put out.

use super::{
    calls::{Call, Returned, Running, Scope},
    instance::Instance,
    manifest::Callee,
    requests::{Served, Wait},
    sending::is_message_id,
};
use crate::{
    ScriptError, ScriptErrorKind,
    api::{Declaration, Draft, HookEvent},
    packet::Packet,
    pattern::Filter,
    protocol::{CallId, Handle, Level, Output},
};
use serde_json::Value;

/// A timer's run may never end, so no record of it is kept: its call id is this plus its handle.
pub(super) const TIMER_CALLS: CallId = 1 << 48;

impl Instance<'_> {
    /// A call that awaits another's promise goes on in that other's step. So while any call runs,
    /// what comes of a dead scope is served, with a member's rights.
    pub(super) fn effective(&self, scope: &Scope) -> Scope {
        let is_over = !self.calls.contains_key(&scope.call);
        if !(scope.is_expired || (is_over && (scope.is_adopted || self.is_retiring))) {
            return scope.clone();
        }
        match self.calls.keys().min() {
            Some(call) => Scope {
                is_background: true,
                is_adopted: true,
                test_chat: scope.test_chat.clone(),
                ..Scope::of(*call, None, scope.cause.clone())
            },
            None => Scope { is_expired: true, ..scope.clone() },
        }
    }

    pub(super) async fn apply(&mut self, scope: &Scope, outputs: Vec<Output>) {
        // `permissions` is read at the end of the top level, and holds for what began before that.
        let (declarations, others): (Vec<_>, Vec<_>) =
            outputs.into_iter().partition(|it| matches!(it, Output::Declare(_)));
        let now = self.host.now();
        for output in declarations.into_iter().chain(others) {
            match output {
                Output::Declare(Declaration::Hears(pattern, function)) => {
                    let room = self.manifest.room_for_filter();
                    let build = move || (Filter::widened(&pattern, room), pattern);
                    if let Ok((filter, pattern)) = tokio::task::spawn_blocking(build).await {
                        self.manifest.add_hearer(filter, pattern, function);
                    }
                }
                Output::StopHearing(function) => self.manifest.remove_hearer(function),
                Output::Abort(request) => {
                    for waiting in self.waits.cancel_where(|waiting| waiting.request == request) {
                        self.end_wait(waiting, Err("it was aborted".to_owned()));
                    }
                }
                Output::Declare(declaration) => self.manifest.add(declaration),
                Output::Finished { call, outcome } if call >= TIMER_CALLS => {
                    self.finish_timer(Handle { id: call - TIMER_CALLS }, outcome);
                }
                Output::Finished { call, outcome } => self.finish(call, outcome),
                Output::Stray(error) => self.report_uncaught("uncaught", &error),
                Output::Log { level, text } => self.log(level, &text),
                Output::CancelTimer(function) => self.timers.cancel(function),
                Output::StartTimer { function, .. } if scope.is_expired => {
                    self.forget(scope.clone(), Vec::new(), vec![function])
                }
                Output::StartTimer { function, schedule } => {
                    self.timers.start(function, schedule, scope, now)
                }
                Output::Request { id, .. } if scope.is_expired && self.refusals_left > 0 => {
                    self.refusals_left -= 1;
                    self.answer(scope.clone(), id, Err("the call has run out of time".to_owned()));
                }
                Output::Request { id, .. } if scope.is_expired => {
                    self.forget(scope.clone(), vec![id], Vec::new())
                }
                Output::Request { id, request } => match self.serve(scope, request).await {
                    Ok(Served::Now(value)) => self.answer(scope.clone(), id, Ok(value)),
                    Err(message) => self.answer(scope.clone(), id, Err(message)),
                    Ok(Served::Later(answer, wait)) => {
                        if let Wait::Prompt(call) | Wait::Long(call) = wait {
                            self.calls.get_mut(&call).into_iter().for_each(Running::prompt_began);
                        }
                        self.waits.start(id, scope.clone(), wait, answer);
                    }
                },
            }
        }
    }

    /// Finds the message in what a function has returned.
    fn read_result(
        &mut self,
        callee: &Callee,
        scope: &Scope,
        mut packet: Packet,
    ) -> Result<Returned, String> {
        // `execute: (ctx) => ctx.reply(…)` must not say the id of its message too.
        let is_id = |value: &Value| value.as_str().is_some_and(is_message_id);
        if is_id(&packet.value) || packet.value.get(0).is_some_and(is_id) {
            return Ok(Returned::default());
        }
        let said = match callee {
            Callee::Tool(_) => packet.value.get("userReply"),
            Callee::Command(_) | Callee::Hears(_) | Callee::Hook(HookEvent::BeforeSend, _) => {
                Some(&packet.value)
            }
            _ => None,
        };
        let draft = said.and_then(|said| Draft::returned(said, &packet.blobs)).transpose()?;
        let is_text = packet.value.is_number()
            || packet.value.as_str().is_some_and(|it| !it.trim().is_empty());
        let draft = match draft {
            None if is_text && matches!(callee, Callee::Hears(_)) => {
                Some(Draft::read(std::mem::take(&mut packet))?)
            }
            draft => draft,
        };
        if draft.is_some() && matches!(callee, Callee::Hears(_)) {
            self.spend_send(scope)?;
        }
        Ok(Returned { message: draft.map(|draft| self.prepare(scope, draft)).transpose()?, packet })
    }

    pub(super) fn finish(&mut self, id: CallId, outcome: Result<Packet, ScriptError>) {
        let Some(Running { call, .. }) = self.calls.remove(&id) else { return };
        let (cause, is_test) = (call.cause(), call.test_chat(&self.host.services).is_some());
        let Call { callee, caller, done, .. } = call;
        let outcome = outcome.and_then(|packet| {
            let read =
                self.read_result(&callee, &Scope::of(id, caller.as_ref(), cause.clone()), packet);
            read.map_err(|fault| {
                self.version.error(
                    ScriptErrorKind::Refused,
                    format!("what it returned is not sent: {fault}"),
                )
            })
        });
        caller.filter(|_| self.had_foreign_text()).inspect(|caller| caller.note_foreign_text());
        let error = outcome.as_ref().err().cloned();
        done.send(outcome).ok();
        match error {
            None => self.health.backoff.note_success(&cause),
            Some(error) if error.kind() == ScriptErrorKind::Gone => {}
            Some(error) => {
                match &callee {
                    Callee::Hook(event, _) => {
                        self.report_uncaught(&format!("a {} hook failed", event.name()), &error)
                    }
                    Callee::Hears(_) => {
                        self.report_uncaught("a function of vicky.hears failed", &error)
                    }
                    Callee::Route(name) => {
                        self.report_uncaught(&format!("the route {name} failed"), &error)
                    }
                    Callee::Job(name) => {
                        self.report_uncaught(&format!("the job {name} failed"), &error)
                    }
                    _ => self.note_last_failure(&error),
                }
                self.note_failed_call(&cause, &error, is_test);
            }
        }
    }

    fn finish_timer(&mut self, function: Handle, outcome: Result<Packet, ScriptError>) {
        let Err(error) = outcome else { return self.timers.note_success(function) };
        self.report_uncaught("a timer or task failed", &error);
        if self.timers.note_failure(function, self.host.now()) {
            self.health.report_once(self.host, None, &error);
        }
    }

    /// For an error that reaches no caller.
    fn report_uncaught(&mut self, what: &str, error: &ScriptError) {
        let text = format!("{what}: {}", error.detailed());
        *self.version.last_failure.lock() = Some(error.clone());
        match &self.host.services.simulation {
            Some(simulation) => _ = simulation.uncaught.lock().get_or_insert(text),
            None => self.log(Level::Error, &text),
        }
    }

    fn log(&mut self, level: Level, text: &str) {
        let name = self.version.source.name();
        if let Some(simulation) = &self.host.services.simulation {
            return simulation.note(name, text);
        }
        match level {
            Level::Debug => return tracing::debug!(target: "script", "[{name}] {text}"),
            _ if !self.health.log_lines.spend() => return,
            Level::Info => tracing::info!(target: "script", "[{name}] {text}"),
            Level::Warn => tracing::warn!(target: "script", "[{name}] {text}"),
            Level::Error => tracing::error!(target: "script", "[{name}] {text}"),
        }
        self.host.log.add(name, !matches!(level, Level::Info), text);
    }
}
