//! The host's side of all scripts. Each version of a script is one task, which owns all its effects.

mod access;
mod backoff;
mod board;
mod budget;
mod calls;
mod entries;
mod erasing;
mod failures;
mod files;
mod health;
mod hooks;
mod instance;
mod jobs;
mod kv;
mod lifecycle;
mod log;
mod manifest;
mod marks;
mod messages;
mod outputs;
mod ready;
mod rendering;
mod requests;
mod routes;
mod sending;
pub(crate) mod services;
pub(crate) mod simulation;
mod standby;
mod status;
mod storage;
mod table;
mod timers;
mod tools;
mod waits;
mod web;

use std::{
    collections::HashMap,
    fmt::Display,
    path::PathBuf,
    sync::{Arc, Once, atomic::AtomicBool},
    time::Duration,
};

use chrono::Utc;
use parking_lot::{Mutex, RwLock};
use serde_json::Value;
use tokio::{
    sync::{Notify, OnceCell, oneshot},
    time::Instant,
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use vicky_core::{
    Agent, ConversationId, Event, Hooks, Inbound, StateStore, StoreError, ToolContext,
};

use self::{
    board::Board,
    budget::Budget,
    hooks::{Hook, ScriptHooks},
    messages::Describer,
    services::Services,
    timers::Moment,
};
pub use self::{
    erasing::StorageEraser,
    log::LogLine,
    routes::{Webhook, WebhookAdmission, WebhookAnswer, WebhookError},
    tools::script_of,
};
#[cfg(feature = "manage")]
pub(crate) use self::{
    hooks::RESCUE_COMMAND,
    lifecycle::describe,
    manifest::{Manifest, Offer},
    routes::made_secret,
};
pub(crate) use self::{marks::Mark, storage::StorageId};
use crate::{
    ScriptError, ScriptErrorKind, ScriptSettings, Source, Trouble, api::HookEvent,
    settings::raised_by,
};

/// An editor that saves on each keystroke must not flood the admins.
const TROUBLES_PER_MINUTE: u32 = 20;
/// Scripts, and events that their hooks are working on.
const MAX_TASKS: usize = 8192;

pub(crate) type SettingsSource = dyn Fn(&str) -> ScriptSettings + Send + Sync;

/// What all scripts share.
pub(crate) struct Host {
    pub(crate) agent: Agent,
    pub(crate) services: Services,
    pub(crate) settings: RwLock<Arc<SettingsSource>>,
    pub(crate) board: Board,
    pub(crate) log: log::Log,
    /// Held from reading the folder until acting on it. An edit loads a script before it writes
    /// the file, and a scan in between would put the old text back.
    pub(crate) folder_turn: tokio::sync::Mutex<()>,
    /// For each directory, the scripts that were loaded or removed since its last scan, and not by
    /// a scan. The next one must know of them to notice that such a file has changed or gone again.
    pub(crate) changed_unscanned: Mutex<HashMap<PathBuf, HashMap<String, Option<Source>>>>,
    hooks: Arc<dyn Hooks>,
    troubles: Mutex<Budget>,
    /// Wakes the runner of jobs, which starts with the first script that has any.
    jobs_changed: Notify,
    job_runner: Once,
    expiry_runner: Once,
    tasks: TaskTracker,
    /// Cancelled at shutdown, when running calls are no longer waited for.
    stopping: CancellationToken,
}

/// One attempt to load a script, which becomes the live version if it succeeds.
pub(crate) struct Version {
    pub(crate) source: Arc<Source>,
    pub(crate) settings: ScriptSettings,
    /// It is in no file yet. Whoever tries it hears of a failure, and nobody else.
    is_trial: bool,
    storage: OnceCell<StorageId>,
    describer: Describer,
    /// The requests to its routes.
    webhooks: Mutex<Budget>,
    /// The pictures that are fetched for its cards.
    card_pictures: Arc<Mutex<Budget>>,
    /// The latest error of one of its calls, hooks or timers.
    last_failure: Mutex<Option<ScriptError>>,
    has_intervened: AtomicBool,
    /// Cancelled when another version, or none, has taken its place.
    retired: CancellationToken,
    /// Cancelled when its task has ended.
    pub(crate) ended: CancellationToken,
}

impl Version {
    /// A version keeps the storage that its name had when it was first asked.
    async fn storage(&self, store: &dyn StateStore) -> Result<&StorageId, StoreError> {
        self.storage.get_or_try_init(|| StorageId::of(store, self.source.name())).await
    }

    fn error(&self, kind: ScriptErrorKind, message: impl Display) -> ScriptError {
        ScriptError::new(kind, self.source.entry(), message)
    }

    fn gone(&self) -> ScriptError {
        self.error(ScriptErrorKind::Gone, "the script was unloaded or replaced")
    }

    fn too_slow(&self, what: &str, limit: Duration) -> ScriptError {
        let key =
            raised_by(self.source.name(), if what == "the call" { "callMs" } else { "loadMs" });
        self.error(ScriptErrorKind::Limit, format!("{what} did not finish within {limit:?}; {key}"))
    }

    /// What each kind of its storage may hold.
    fn quota(&self) -> table::Limit {
        let (bytes, key) =
            (self.settings.limits.stored_bytes, raised_by(self.source.name(), "storedKb"));
        (bytes, format!("the script may store {} KB; {key}", bytes >> 10))
    }
}

impl Host {
    pub(crate) fn start(
        agent: Agent,
        services: Services,
        settings: Arc<SettingsSource>,
    ) -> Arc<Self> {
        let host = Arc::new_cyclic(|host| Self {
            board: Board::new(agent.registry().clone()),
            folder_turn: Default::default(),
            changed_unscanned: Mutex::default(),
            log: Default::default(),
            agent,
            services,
            settings: RwLock::new(settings),
            hooks: Arc::new(ScriptHooks(host.clone())),
            troubles: Mutex::new(Budget::per_minute(TROUBLES_PER_MINUTE)),
            jobs_changed: Notify::new(),
            job_runner: Once::new(),
            expiry_runner: Once::new(),
            tasks: TaskTracker::new(),
            stopping: CancellationToken::new(),
        });
        host.agent.add_hooks(Arc::clone(&host.hooks));
        host
    }

    fn start_running_jobs(self: &Arc<Self>) {
        self.job_runner.call_once(|| drop(self.tasks.spawn(jobs::Runner::run(Arc::clone(self)))));
    }

    /// Retires every script.
    pub(crate) fn stop(&self) {
        self.stopping.cancel();
        self.board.clear();
        self.agent.remove_hooks(&self.hooks);
        self.tasks.close();
    }

    pub(crate) async fn stopped(&self) {
        self.tasks.wait().await;
    }

    pub(crate) fn settings(&self, script: &str) -> ScriptSettings {
        let source = Arc::clone(&self.settings.read());
        let mut settings = source(script);
        settings.limits = settings.limits.sane();
        settings
    }

    fn now(&self) -> Moment {
        Moment {
            instant: Instant::now(),
            wall: self.services.simulation.as_ref().map_or_else(Utc::now, |it| it.now()),
        }
    }

    fn version(&self, source: Arc<Source>, is_trial: bool) -> Arc<Version> {
        let (settings, retired) = (self.settings(source.name()), self.stopping.child_token());
        Arc::new(Version {
            describer: Describer::new(self.services.chats.clone(), &source),
            webhooks: Mutex::new(Budget::per_minute(settings.limits.routes_per_minute)),
            card_pictures: Arc::new(Budget::per_minute(settings.limits.requests_per_minute).into()),
            source,
            settings,
            is_trial,
            storage: OnceCell::new(),
            last_failure: Mutex::default(),
            has_intervened: false.into(),
            retired,
            ended: CancellationToken::new(),
        })
    }

    /// Starts loading `source` beside the live version, and gives up any load before it.
    pub(crate) fn load(
        self: &Arc<Self>,
        source: Arc<Source>,
        is_trial: bool,
    ) -> oneshot::Receiver<Result<(), ScriptError>> {
        // A transcript's storage lasts for moments, however many days pass in it.
        if self.services.simulation.is_none() {
            self.expiry_runner
                .call_once(|| drop(self.tasks.spawn(kv::keep_removing_expired(Arc::clone(self)))));
        }
        let version = self.version(source, is_trial);
        self.board.begin(&version);
        let (report, outcome) = oneshot::channel();
        self.tasks.spawn(lifecycle::run(Arc::clone(self), version, report));
        outcome
    }

    /// Retires a script, and gives the version that was live.
    pub(crate) fn unload(self: &Arc<Self>, name: &str) -> Option<Arc<Version>> {
        let version = self.board.remove(name)?;
        tracing::info!("unloaded {}", version.source.entry());
        self.load_those_blocked_by(name);
        Some(version)
    }

    /// Has the next scan of `directory` take `source` for what it last saw under that name.
    #[cfg(feature = "manage")]
    pub(crate) fn note_change(
        &self,
        directory: &std::path::Path,
        name: &str,
        source: Option<&Source>,
    ) {
        let mut changed = self.changed_unscanned.lock();
        changed.entry(directory.to_owned()).or_default().insert(name.to_owned(), source.cloned());
    }

    /// Tries again the scripts that failed only because of the one named `changed`.
    fn load_those_blocked_by(self: &Arc<Self>, changed: &str) {
        for source in self.board.take_blocked_by(changed) {
            drop(self.load(source, false));
        }
    }

    pub(crate) fn report(&self, trouble: Trouble) {
        match &trouble {
            Trouble::NotLoaded(error) => tracing::error!("not loaded: {}", error.detailed()),
            Trouble::OldVersionStays(error) => {
                tracing::error!("the old version stays: {}", error.detailed())
            }
            Trouble::KeepsFailing(error) => {
                tracing::error!("a function keeps failing, and backs off: {}", error.detailed())
            }
            Trouble::SwitchedOff(error) => {
                tracing::error!("the script is stuck, and is switched off: {}", error.detailed())
            }
        }
        let (Trouble::NotLoaded(error)
        | Trouble::OldVersionStays(error)
        | Trouble::KeepsFailing(error)
        | Trouble::SwitchedOff(error)) = &trouble;
        let top = error.file().split('/').next().unwrap_or_default();
        self.log.add(
            crate::ScriptLanguage::split(top).map_or(top, |it| it.0),
            true,
            &error.detailed(),
        );
        let is_worth_telling =
            matches!(trouble, Trouble::KeepsFailing(_) | Trouble::SwitchedOff(_))
                || self.troubles.lock().spend();
        self.services
            .on_trouble
            .iter()
            .filter(|_| is_worth_telling)
            .for_each(|tell| tell(&trouble));
    }

    pub(crate) fn report_failed_load(&self, error: &ScriptError, old_version_stays: bool) {
        self.report(if old_version_stays { Trouble::OldVersionStays } else { Trouble::NotLoaded }(
            error.clone(),
        ));
    }

    /// A context for work that no message has asked for. What it says goes out through the messenger.
    fn background_context(&self, inbound: Inbound) -> ToolContext {
        let (messenger, chat, user) = (
            self.services.messenger.clone(),
            inbound.conversation.clone(),
            inbound.speaker.id.clone(),
        );
        self.agent.context(inbound, move |event: Event| {
            let sent = messenger
                .as_ref()
                .zip(event.into_chat_content())
                .map(|(it, content)| it.answer(&chat, &user, content));
            if let Some(Err(error)) = sent {
                tracing::warn!("a script's message was not sent: {error}");
            }
        })
    }

    fn hooks_in(&self, conversation: &ConversationId, event: HookEvent) -> Vec<Hook> {
        let mut hooks = self.board.hooks(event);
        hooks.retain(|hook| (self.services.scope)(hook.script(), conversation));
        hooks
    }

    /// Tells hooks of something that is no message.
    pub(crate) fn announce(&self, event: HookEvent, inbound: Inbound, details: Value) {
        if self.board.has_hooks(event) && self.tasks.len() < MAX_TASKS {
            let (hooks, context) =
                (self.hooks_in(&inbound.conversation, event), self.background_context(inbound));
            self.tasks.spawn(async move {
                for hook in hooks {
                    hook.call(&context, details.clone()).await;
                }
            });
        }
    }
}
