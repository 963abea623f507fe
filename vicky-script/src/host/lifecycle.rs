//! The life of one version: load, serve, restart after a death, and unload.

use std::{pin::pin, sync::Arc, time::Duration};

use tokio::sync::{mpsc, oneshot};

use super::{
    Host, Mark, Version,
    backoff::AFTER_FAILED_RESTARTS,
    calls::{Call, Door},
    health::Health,
    instance::Instance,
    manifest::{Callee, Offer},
};
use crate::{ScriptError, ScriptErrorKind, Trouble};

const MAILBOX_LENGTH: usize = 256;

struct Life {
    host: Arc<Host>,
    version: Arc<Version>,
    /// Given up at retirement, so that `inbox` ends when the last caller has gone.
    door: Option<Door>,
    inbox: mpsc::Receiver<Call>,
}

/// Runs only the top level of a script, and gives what it declares. `host` decides its effects.
#[cfg(feature = "manage")]
pub(crate) async fn describe(
    host: &Host,
    source: crate::Source,
) -> Result<super::Manifest, ScriptError> {
    let version = host.version(Arc::new(source), true);
    let mut health = Health::recall(host, &version).await;
    let instance = Instance::start(host, &version, &mut health).await?;
    instance
        .access()
        .check_offers()
        .map_err(|fault| version.error(ScriptErrorKind::Refused, fault))?;
    Ok(instance.manifest)
}

pub(super) async fn run(
    host: Arc<Host>,
    version: Arc<Version>,
    report: oneshot::Sender<Result<(), ScriptError>>,
) {
    let _ended = version.ended.clone().drop_guard();
    let (mailbox, inbox) = mpsc::channel(MAILBOX_LENGTH);
    let door = Some(Door { version: Arc::clone(&version), mailbox });
    let mut life = Life { host: Arc::clone(&host), version: Arc::clone(&version), door, inbox };
    let mut health = Health::recall(&host, &version).await;
    let (mut report, mut failed_restarts) = (Some(report), 0);
    loop {
        let loaded =
            version.retired.run_until_cancelled(life.load(&host, &version, &mut health)).await;
        let loaded = loaded.unwrap_or_else(|| Err(version.gone()));
        let has_loaded = loaded.is_ok();
        if let Some(report) = report.take() {
            if let Err(error) = &loaded {
                life.isolate_after(error).await;
            }
            life.announce(loaded.as_ref());
            report.send(loaded.as_ref().map(drop).map_err(Clone::clone)).ok();
            if !has_loaded {
                return;
            }
        }
        let ended = match loaded {
            Ok(instance) => life.serve(instance).await,
            Err(error) => Err(error),
        };
        let Err(death) = ended else { return };
        health.is_isolated |= life.isolate_after(&death).await;
        if version.retired.is_cancelled() {
            return tracing::debug!("an old version ended early: {death}");
        }
        // Each further attempt could leave another thread running.
        if health.is_isolated && host.services.child.is_none() {
            host.board.switch_off(&version, death.clone());
            return host.report(Trouble::SwitchedOff(death));
        }
        tracing::warn!("restarting the script: {}", death.detailed());
        failed_restarts = if has_loaded { 0 } else { failed_restarts + 1 };
        if let Some(pause) = AFTER_FAILED_RESTARTS.after(failed_restarts) {
            health.report_once(&host, Some(&Callee::OnLoad), &death);
            life.refuse_calls_for(pause, death).await;
        }
    }
}

impl Life {
    async fn load<'a>(
        &self,
        host: &'a Host,
        version: &'a Version,
        health: &'a mut Health,
    ) -> Result<Instance<'a>, ScriptError> {
        let mut instance = Instance::start(host, version, health).await?;
        instance
            .access()
            .check_declarations()
            .map_err(|fault| version.error(ScriptErrorKind::Refused, fault))?;
        loop {
            let changed = host.board.changed.notified();
            if host.board.has_dependencies(&self.version, &instance.manifest.depends_on)? {
                break;
            }
            instance.work_until(changed).await?;
        }
        instance.run(Callee::OnLoad).await?;
        self.publish(&mut instance)?;
        instance.is_live = true;
        Ok(instance)
    }

    /// A script that has once ignored its interrupt never gets a thread again.
    async fn isolate_after(&self, error: &ScriptError) -> bool {
        let Version { source, settings, .. } = &*self.version;
        let ran_away = error.kind() == ScriptErrorKind::Runaway;
        if ran_away && !settings.isolate && source.granted().is_none() {
            Mark::Isolated.set(&*self.host.services.store, source.name(), Some("")).await;
        }
        ran_away
    }

    /// Between two attempts to restart, callers hear at once why there is no VM.
    async fn refuse_calls_for(&mut self, pause: Duration, reason: ScriptError) {
        *self.version.last_failure.lock() = Some(reason.clone());
        let refuse = async {
            while let Some(call) = self.inbox.recv().await {
                call.done.send(Err(reason.clone())).ok();
            }
        };
        self.version.retired.run_until_cancelled(tokio::time::timeout(pause, refuse)).await;
    }

    fn publish(&self, instance: &mut Instance<'_>) -> Result<(), ScriptError> {
        instance.manifest.has_news = false;
        instance
            .access()
            .check_declarations()
            .map_err(|fault| self.version.error(ScriptErrorKind::Refused, fault))?;
        let door = self.door.clone().ok_or_else(|| self.version.gone())?;
        self.host.board.publish(door, &instance.manifest, instance.health.is_isolated)?;
        if instance.manifest.offers.iter().any(|offer| matches!(offer, Offer::Job(_))) {
            self.host.start_running_jobs();
        }
        Ok(())
    }

    fn announce(&self, loaded: Result<&Instance<'_>, &ScriptError>) {
        let source = &self.version.source;
        if let Ok(instance) = loaded {
            let offers: Vec<_> = instance.manifest.offers.iter().map(ToString::to_string).collect();
            let offers = if offers.is_empty() {
                "no tool, command or hook".to_owned()
            } else {
                offers.join(" ")
            };
            if self.host.services.simulation.is_none() {
                tracing::info!("loaded {} [{offers}]", source.entry());
                self.host.log.add(source.name(), false, &format!("loaded [{offers}]"));
            }
            self.host.load_those_blocked_by(source.name());
        }
        let has_live_version = self.host.board.load_ended(&self.version, loaded.err());
        if let Some(error) = loaded
            .err()
            .filter(|error| error.kind() != ScriptErrorKind::Gone && !self.version.is_trial)
        {
            self.host.report_failed_load(error, has_live_version);
        }
    }

    /// Gives an error if the VM dies before the version is unloaded.
    async fn serve(&mut self, mut instance: Instance<'_>) -> Result<(), ScriptError> {
        self.serve_calls(&mut instance).await?;
        instance.calls.clear();
        instance.stop_background();
        if let Err(error) = instance.run(Callee::OnUnload).await {
            tracing::warn!("onUnload failed: {}", error.detailed());
            self.isolate_after(&error).await;
        }
        Ok(())
    }

    /// Returns when the version is retired and its last call is over.
    async fn serve_calls(&mut self, instance: &mut Instance<'_>) -> Result<(), ScriptError> {
        let mut has_callers = true;
        let mut retired = pin!(self.version.retired.cancelled());
        while has_callers || !instance.calls.is_empty() {
            let is_retired = self.door.is_none();
            tokio::select! {
                () = &mut retired, if !is_retired => self.door = None,
                () = self.host.stopping.cancelled(), if is_retired => break,
                call = self.inbox.recv(), if has_callers => match call {
                    Some(call) => instance.begin(call).await?,
                    None => has_callers = false,
                },
                // The new version's timers have taken over.
                () = instance.wait_for_work() => if is_retired || !self.version.retired.is_cancelled() {
                    instance.work().await?;
                },
            }
            if self.door.is_none() {
                instance.stop_background();
            } else if instance.manifest.has_news {
                self.publish_news(instance);
            }
        }
        Ok(())
    }

    /// A declaration that comes after the load cannot fail it, so a refused one is dropped.
    fn publish_news(&self, instance: &mut Instance<'_>) {
        while let Err(error) = self.publish(instance) {
            if error.kind() == ScriptErrorKind::Gone || instance.manifest.offers.pop().is_none() {
                return;
            }
            tracing::error!("{error}");
        }
    }
}
