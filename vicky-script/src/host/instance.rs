//! One VM with all that it has set going. Dropping it ends all of that.

use std::{collections::HashMap, future::poll_fn, pin::pin, sync::Arc, task::Poll, time::Duration};

use tokio::{
    sync::oneshot,
    time::{Instant, sleep_until},
};
use vicky_core::UserId;

use super::{
    Host, Version,
    access::Access,
    backoff::Cause,
    calls::{self, Call, Running, Scope, Seal},
    health::Health,
    kv::Kv,
    manifest::{Callee, Manifest},
    outputs::TIMER_CALLS,
    ready::Ready,
    requests::Wait,
    standby::Standby,
    table::Table,
    timers::{Fired, Timers},
    waits::{Waiting, Waits},
    web::Streams,
};
use crate::{
    ScriptError, ScriptErrorKind,
    imports::Finder,
    packet::Packet,
    protocol::{Action, CallId, Delivery, Handle, Input, RequestId, Setup, Step},
    vm::Vm,
};

const MAX_RUNNING_CALLS: usize = 1024;
/// Enough for `catch` and `finally` blocks to end, and too few for a loop that retries.
const REFUSALS_AFTER_EXPIRY: u32 = 16;

/// An `Err` from any method means that the VM is dead, and that its callers have been told.
pub(super) struct Instance<'a> {
    pub(super) host: &'a Host,
    pub(super) version: &'a Version,
    pub(super) health: &'a mut Health,
    pub(super) manifest: Manifest,
    pub(super) calls: HashMap<CallId, Running>,
    pub(super) timers: Timers,
    pub(super) waits: Waits,
    pub(super) kv: Kv<'a>,
    pub(super) jobs: Option<Table>,
    pub(super) streams: Streams,
    /// Until then the version before it runs the schedules.
    pub(super) is_live: bool,
    pub(super) standby: Option<Standby>,
    /// Whether it has read anything from outside, or served more than one person.
    pub(super) has_foreign_text: bool,
    first_user: Option<UserId>,
    vm: Vm,
    pub(super) ready: Ready,
    pub(super) seal: Seal,
    pub(super) is_retiring: bool,
    /// How many more requests of expired calls are refused, and not just ignored.
    pub(super) refusals_left: u32,
    last_call: CallId,
}

impl<'a> Instance<'a> {
    /// Compiles the script, and runs its top level.
    pub(super) async fn start(
        host: &'a Host,
        version: &'a Version,
        health: &'a mut Health,
    ) -> Result<Self, ScriptError> {
        let Version { source, settings, .. } = version;
        if source.bytes() > settings.limits.source_bytes {
            return Err(crate::source::too_large(source.entry(), settings.limits.source_bytes));
        }
        let no_child = || {
            version.error(
                ScriptErrorKind::Refused,
                "it must run in a child process, and this program starts none",
            )
        };
        let child = health
            .is_isolated
            .then(|| host.services.child.as_ref().ok_or_else(no_child))
            .transpose()?;
        // The name may pass to another script while this one still runs. If the store is down, the
        // first use of the storage asks again, and reports that.
        version.storage(&*host.services.store).await.ok();
        let mut instance = Self {
            host,
            version,
            health,
            manifest: Manifest::default(),
            calls: HashMap::new(),
            timers: Timers::new(settings.zone.clone()),
            waits: Waits::default(),
            kv: Kv::new(&*host.services.store, version),
            jobs: None,
            streams: Streams::default(),
            is_live: false,
            standby: None,
            has_foreign_text: false,
            first_user: None,
            vm: Vm::new(source.entry(), child)?,
            ready: Ready::default(),
            seal: Seal::default(),
            is_retiring: false,
            refusals_left: 0,
            last_call: 0,
        };
        instance.run(Callee::TopLevel).await?;
        Ok(instance)
    }

    pub(super) fn access(&self) -> Access<'_> {
        Access {
            source: &self.version.source,
            manifest: &self.manifest,
            config: &self.version.settings.config,
        }
    }

    /// Whether what it says may hold the words of someone other than its caller.
    pub(super) fn had_foreign_text(&self) -> bool {
        self.has_foreign_text || self.manifest.listens()
    }

    /// Runs the top level, `onLoad` or `onUnload` to its end, if the script has it.
    pub(super) async fn run(&mut self, callee: Callee) -> Result<(), ScriptError> {
        let is_missing = callee != Callee::TopLevel && self.manifest.function(&callee).is_none();
        if is_missing || self.skips(&callee).await {
            return Ok(());
        }
        let (done, outcome) = oneshot::channel();
        let deadline = Instant::now() + self.version.settings.limits.load;
        self.begin(Call::new(callee, deadline, done)).await?;
        self.work_until(outcome).await?.unwrap_or_else(|_| Err(self.version.gone())).map(drop)
    }

    pub(super) async fn work_until<T>(
        &mut self,
        end: impl Future<Output = T>,
    ) -> Result<T, ScriptError> {
        let mut end = pin!(end);
        loop {
            tokio::select! {
                biased;
                outcome = &mut end => return Ok(outcome),
                () = self.wait_for_work() => self.work().await?,
            }
        }
    }

    pub(super) async fn begin(&mut self, mut call: Call) -> Result<(), ScriptError> {
        self.last_call += 1;
        let (id, cause) = (self.last_call, call.cause());
        let action = match self.manifest.function(&call.callee) {
            _ if call.done.is_closed() => return Ok(()),
            // It has waited behind others for all its time, and running it would only add to the backlog.
            _ if call.deadline <= Instant::now() => {
                let error = self.version.too_slow("the call", self.version.settings.limits.call);
                self.note_last_failure(&error);
                call.done.send(Err(error)).ok();
                return Ok(());
            }
            _ if let Some(refusal) = self.refusal(&call, &cause) => {
                call.done.send(refusal).ok();
                return Ok(());
            }
            _ if self.calls.len() >= MAX_RUNNING_CALLS => {
                call.done
                    .send(Err(self
                        .version
                        .error(ScriptErrorKind::Limit, "too many calls are running")))
                    .ok();
                return Ok(());
            }
            None if call.callee == Callee::TopLevel => Action::Start(id, Box::new(self.setup())),
            None => return Ok(()),
            Some(function) => {
                let fields = std::mem::take(&mut call.fields);
                let context = call
                    .caller
                    .as_ref()
                    .map(|it| calls::context(id, it.inbound(), fields, &self.seal));
                let (argument, blobs) = call.argument.take().map(|it| (it.value, it.blobs)).unzip();
                let (arguments, blobs) =
                    (argument.into_iter().collect(), blobs.unwrap_or_default());
                Action::Deliver(Delivery::Call { call: id, function, context, arguments, blobs })
            }
        };
        let test_chat = call.test_chat(&self.host.services);
        let scope = Scope { test_chat, ..Scope::of(id, call.caller.as_ref(), cause) };
        if let Some((_, user)) = &scope.origin {
            self.has_foreign_text |= self.first_user.get_or_insert_with(|| user.clone()) != user;
        }
        self.calls.insert(id, Running::new(call));
        self.step(&scope, action).await
    }

    fn setup(&self) -> Setup {
        let Version { source, settings, .. } = self.version;
        Setup {
            source: Arc::clone(source),
            limits: settings.limits,
            config: settings.config.clone(),
            zone: settings.zone.to_string(),
            language: settings.language.pick("en", "zh-CN").to_owned(),
            is_isolated: self.health.is_isolated,
            host_functions: self.host.services.functions.keys().cloned().collect(),
        }
    }

    /// Returns when [`Instance::work`] has something to do. It may be cancelled.
    pub(super) async fn wait_for_work(&mut self) {
        let rest = self.health.rest_until();
        let paused_until = |scope: &Scope| paused_until(scope, &self.calls, self.health);
        let ready_at = |scope: &Scope| {
            rest.filter(|_| !self.calls.contains_key(&scope.call)).max(paused_until(scope))
        };
        let is_ready = self.ready.scopes().any(|scope| ready_at(scope).is_none());
        let delivery = self.ready.scopes().filter_map(ready_at).min();
        let timer = self.timers.next_due(paused_until).and_then(|due| Some(due).max(rest));
        let due = self.calls.values().map(Running::deadline).chain(timer).chain(delivery).min();
        let a_caller_left = poll_fn(|context| {
            match self.calls.values_mut().any(|it| it.call.done.poll_closed(context).is_ready()) {
                true => Poll::Ready(()),
                false => Poll::Pending,
            }
        });
        let (waiting, answer) = tokio::select! {
            biased;
            answered = self.waits.next() => answered,
            () = std::future::ready(()), if is_ready => return,
            () = a_caller_left => return,
            () = async { sleep_until(due.unwrap_or_else(Instant::now)).await }, if due.is_some() => return,
        };
        self.end_wait(waiting, answer);
    }

    pub(super) fn end_wait(&mut self, waiting: Waiting, answer: Result<Packet, String>) {
        if let Wait::Prompt(call) | Wait::Long(call) = waiting.wait
            && let Some(running) = self.calls.get_mut(&call)
        {
            let has_value = answer.as_ref().is_ok_and(|answer| !answer.value.is_null());
            running.prompt_ended(has_value && waiting.wait == Wait::Prompt(call));
        }
        self.answer(waiting.scope, waiting.request, answer);
    }

    pub(super) async fn work(&mut self) -> Result<(), ScriptError> {
        let now = self.host.now();
        let is_over =
            |running: &Running| running.deadline() <= now.instant || running.call.done.is_closed();
        let over: Vec<_> =
            self.calls.iter().filter(|(_, running)| is_over(running)).map(|(id, _)| *id).collect();
        for call in over {
            self.expire(call);
        }
        self.end_calls_past_share();
        self.end_timers_on_standby().await;
        let is_rested = self.health.rest_until().is_none();
        let ready = self.ready.take(|scope| {
            self.calls.contains_key(&scope.call)
                || (is_rested && paused_until(scope, &self.calls, self.health).is_none())
        });
        if let Some((scope, delivery)) = ready {
            self.step(&scope, Action::Deliver(delivery)).await?;
        }
        let may_run = |scope: &Scope| {
            let is_left_out = self.standby.is_some() && !self.calls.contains_key(&scope.call);
            is_rested && !is_left_out && paused_until(scope, &self.calls, self.health).is_none()
        };
        match self.timers.pop_due(now, may_run) {
            Some(Fired { function, scope, is_last, tick }) if self.is_live || tick.is_none() => {
                if let Some(tick) = tick
                    && !self.host.wins_tick(self.version.source.name(), &tick).await
                {
                    return Ok(());
                }
                let fire =
                    Delivery::Fire { call: TIMER_CALLS + function.id, function, last: is_last };
                self.step(&scope, Action::Deliver(fire)).await
            }
            _ => Ok(()),
        }
    }

    pub(super) fn answer(
        &mut self,
        scope: Scope,
        request: RequestId,
        answer: Result<Packet, String>,
    ) {
        let bytes = answer.as_ref().map_or(0, Packet::weight);
        let delivery = match answer {
            Ok(Packet { value, blobs }) => Delivery::Resolve { request, value, blobs },
            Err(message) => Delivery::Reject { request, message },
        };
        self.ready.push(scope, delivery, bytes);
    }

    pub(super) fn forget(
        &mut self,
        scope: Scope,
        requests: Vec<RequestId>,
        functions: Vec<Handle>,
    ) {
        self.ready.push(scope, Delivery::Forget { requests, functions }, 0);
    }

    fn expire(&mut self, call: CallId) {
        let Some(Running { call: running, .. }) = self.calls.get(&call) else { return };
        let limits = self.version.settings.limits;
        let error = match running.callee {
            _ if running.done.is_closed() => {
                self.version.error(ScriptErrorKind::Gone, "the call was given up")
            }
            Callee::TopLevel => self.version.too_slow("its top level", limits.load),
            Callee::OnLoad => self.version.too_slow("onLoad", limits.load),
            Callee::OnUnload => self.version.too_slow("onUnload", limits.load),
            _ => self.version.too_slow("the call", limits.call),
        };
        self.cancel_work_of(call, running.cause(), error.message());
        self.finish(call, Err(error));
    }

    /// What the call waits for fails, so that its promises settle and its `finally` blocks run.
    pub(super) fn cancel_work_of(&mut self, call: CallId, cause: Cause, reason: &str) {
        let expired = Scope { is_expired: true, ..Scope::of(call, None, cause) };
        self.refusals_left = REFUSALS_AFTER_EXPIRY;
        self.ready
            .scopes_mut()
            .filter(|scope| scope.call == call)
            .for_each(|scope| *scope = expired.clone());
        for waiting in self.waits.cancel_where(|waiting| waiting.scope.call == call) {
            self.answer(expired.clone(), waiting.request, Err(reason.to_owned()));
        }
        let functions = self.timers.expire(&expired);
        self.forget(expired, Vec::new(), functions);
    }

    /// Stops all that no running call has set going. The VM is about to go, and is not told.
    pub(super) fn stop_background(&mut self) {
        let is_stray = |scope: &Scope| !self.calls.contains_key(&scope.call);
        self.timers.cancel_where(is_stray);
        self.waits.cancel_where(|waiting| is_stray(&waiting.scope));
        while self.ready.take(is_stray).is_some() {}
        self.is_retiring = true;
    }

    async fn step(&mut self, scope: &Scope, action: Action) -> Result<(), ScriptError> {
        let run = self.version.settings.limits.run;
        // Starting a process and compiling come on top of the first step.
        let allowance = if matches!(action, Action::Start(..)) {
            run + self.version.settings.limits.load.min(run * 4)
        } else {
            run
        };
        let pretence =
            self.host.services.simulation.as_ref().map(|simulation| simulation.pretence());
        let (started, is_unasked) = (Instant::now(), !self.calls.contains_key(&scope.call));
        let mut step = self.vm.step(Input { action, pretence }, allowance).await;
        if !step.wanted.is_empty() {
            step = self.answer_imports(step, allowance).await.unwrap_or_else(Step::death);
        }
        // A death has pauses of its own.
        if let (Cause::Call(_, user), None) = (&scope.cause, &step.death) {
            self.health.note_work_for(user, started);
        }
        self.apply(&self.effective(scope), step.outputs).await;
        if is_unasked {
            self.health.note_background_work(started);
        }
        let Some(death) = step.death else { return Ok(()) };
        self.note_death(scope, &death);
        Err(death)
    }

    /// Hands the VM the files that it wants, until it has started.
    async fn answer_imports(
        &mut self,
        mut step: Step,
        allowance: Duration,
    ) -> Result<Step, ScriptError> {
        let Version { source, settings, .. } = self.version;
        let mut finder = Finder::new(Arc::clone(source), settings.limits.source_bytes);
        while !step.wanted.is_empty() {
            let find = tokio::task::spawn_blocking(move || (finder.find(step.wanted), finder));
            let imported;
            (imported, finder) =
                find.await.map_err(|error| self.version.error(ScriptErrorKind::Source, error))?;
            let pretence = self.host.services.simulation.as_ref().map(|it| it.pretence());
            step = self
                .vm
                .step(Input { action: Action::Imported(imported?), pretence }, allowance)
                .await;
        }
        Ok(step)
    }
}

/// Until when the script's own background work waits, because it keeps killing the VM. A person's
/// pause only refuses their next calls, since others may rely on what the earlier ones started.
fn paused_until(
    scope: &Scope,
    calls: &HashMap<CallId, Running>,
    health: &Health,
) -> Option<Instant> {
    if matches!(scope.cause, Cause::Call(..)) || calls.contains_key(&scope.call) {
        return None;
    }
    health.backoff.paused_until(&scope.cause)
}
