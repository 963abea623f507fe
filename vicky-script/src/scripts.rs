//! The public face of the script host.

use std::{
    fmt,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use serde_json::{Map, Value};
use tokio::sync::oneshot;
use vicky_core::{Agent, Inbound, Mode, Role};

use crate::{
    LogLine, Permissions, ScriptError, ScriptErrorKind, ScriptSettings, ScriptsBuilder, Source,
    Webhook, WebhookAdmission, WebhookAnswer, WebhookError, api::HookEvent, host::Host,
};

/// How long `unload` waits. The unloading script may be the one that asked.
const UNLOAD_WAIT: Duration = Duration::from_secs(2);

/// The scripts of one agent. Clones share them, and dropping the last unloads them all.
#[derive(Clone)]
pub struct Scripts(Arc<Owned>);

struct Owned(Arc<Host>);

impl Drop for Owned {
    fn drop(&mut self) {
        self.0.stop();
    }
}

/// What is known of a script.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ScriptInfo {
    /// Its name.
    pub name: String,
    /// Whether a version of it is running.
    pub is_live: bool,
    /// Whether that version runs in a child process.
    pub is_isolated: bool,
    /// What it offers, each as `TOOL`, `/COMMAND`, `on:EVENT`, `route:NAME`,
    /// `job:NAME` or `mode:NAME`.
    pub offers: Vec<String>,
    /// What that version declares.
    pub permissions: Permissions,
    /// The JSON Schema of each setting that it declares.
    pub settings: Map<String, Value>,
    /// Why the newest version is not the one that runs.
    pub error: Option<ScriptError>,
    /// The latest error of a call, hook or timer of the version that runs.
    pub last_failure: Option<ScriptError>,
}

/// Something that the admins should hear of.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Trouble {
    /// A script failed to load, and no version of it runs.
    NotLoaded(ScriptError),
    /// A new version failed to load, and the old one goes on.
    OldVersionStays(ScriptError),
    /// A function or a timer keeps failing, and backs off. The rest of its script goes on.
    KeepsFailing(ScriptError),
    /// A script is stuck on a thread, and the program starts no child process in which it could go
    /// on. It is off until it is loaded again.
    SwitchedOff(ScriptError),
}

impl Scripts {
    /// Starts setting up scripts for `agent`.
    pub fn builder(agent: &Agent) -> ScriptsBuilder {
        ScriptsBuilder::new(agent)
    }

    pub(crate) fn new(host: Arc<Host>) -> Self {
        Self(Arc::new(Owned(host)))
    }

    pub(crate) fn host(&self) -> &Arc<Host> {
        &self.0.0
    }

    /// Loads a script beside the running version of that name, and replaces it only on success.
    /// Calls that are running finish on the old one. It needs a tokio runtime.
    pub fn load(&self, source: Source) -> Loading {
        Loading {
            file: source.entry().to_owned(),
            outcome: self.host().load(Arc::new(source), false),
        }
    }

    /// Removes a script with all its effects, and says whether it was running.
    /// It waits up to two seconds for running calls and `onUnload`, which otherwise go on.
    pub async fn unload(&self, name: &str) -> bool {
        let Some(version) = self.host().unload(name) else { return false };
        tokio::time::timeout(UNLOAD_WAIT, version.ended.cancelled()).await.ok();
        true
    }

    /// The scripts that run or failed to load, by name.
    pub fn list(&self) -> Vec<ScriptInfo> {
        self.host().board.list()
    }

    /// The latest 500 lines that scripts have printed, with their loads and errors.
    pub fn log(&self) -> Vec<LogLine> {
        self.host().log.lines()
    }

    /// The mode of that name, in any letter case, if a running script defines it.
    pub fn mode(&self, name: &str) -> Option<Mode> {
        self.host().board.mode(name)
    }

    /// Looks at the headers and the query of a request whose body is yet to be read.
    pub async fn admit_webhook(
        &self,
        script: &str,
        route: &str,
        head: &Webhook,
    ) -> Result<WebhookAdmission, WebhookError> {
        self.host().admit_webhook(script, route, head).await
    }

    /// Checks a request's secret, and has the script's `vicky.route` answer it.
    pub async fn webhook(
        &self,
        script: &str,
        route: &str,
        request: Webhook,
    ) -> Result<WebhookAnswer, WebhookError> {
        self.host().call_route(script, route, request).await
    }

    /// Gives `notice` hooks a channel's event. `about` says whom and which chat it concerns.
    pub fn notice(&self, about: Inbound, event: Value) {
        self.announce(HookEvent::Notice, about, event);
    }

    /// Like [`Scripts::notice`], for `request` hooks.
    pub fn request(&self, about: Inbound, event: Value) {
        self.announce(HookEvent::Request, about, event);
    }

    /// Whomever an event concerns has asked for nothing, so it carries no rights of theirs.
    fn announce(&self, kind: HookEvent, mut about: Inbound, event: Value) {
        about.speaker.role = Role::Member;
        self.host().announce(kind, about, event);
    }

    /// Has `settings` choose each script's settings by its name, and reloads those that change.
    pub fn configure(&self, settings: impl Fn(&str) -> ScriptSettings + Send + Sync + 'static) {
        let host = self.host();
        *host.settings.write() = Arc::new(settings);
        for (source, old) in host.board.sources() {
            if host.settings(source.name()) != old {
                drop(host.load(source, false));
            }
        }
    }

    /// Ends running calls, and unloads every script. Each `onUnload` gets its usual time.
    pub async fn shutdown(&self) {
        self.host().stop();
        self.host().stopped().await;
    }
}

impl fmt::Debug for Scripts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.list().iter().map(|script| &script.name)).finish()
    }
}

/// A load that is under way. Await it to learn how it went; dropping it changes nothing.
#[derive(Debug)]
pub struct Loading {
    file: String,
    outcome: oneshot::Receiver<Result<(), ScriptError>>,
}

impl Future for Loading {
    type Output = Result<(), ScriptError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let outcome = std::task::ready!(Pin::new(&mut self.outcome).poll(context));
        let gone =
            |_| Err(ScriptError::new(ScriptErrorKind::Gone, &self.file, "the runtime has stopped"));
        Poll::Ready(outcome.unwrap_or_else(gone))
    }
}
