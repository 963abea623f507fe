//! Deciding what scripts are lent.

use std::{fmt, path::PathBuf, sync::Arc};

use futures_util::FutureExt;
use serde_json::Value;
use vicky_core::{
    Agent, ConversationId, Messenger, StateStore, ToolContext, Venue, chats::Chats,
    net::GuardedClient,
};

use crate::{
    Card, ChildCommand, HostFunction, RenderError, ScriptSettings, Scripts, Trouble,
    host::{Host, SettingsSource, services::Services},
};

/// Builds [`Scripts`]. A host call whose service is not given here fails, and says so.
#[must_use]
pub struct ScriptsBuilder {
    agent: Agent,
    services: Services,
    settings: Arc<SettingsSource>,
}

impl ScriptsBuilder {
    pub(crate) fn new(agent: &Agent) -> Self {
        let services = Services {
            store: Arc::clone(agent.state()),
            web: Some(GuardedClient::default()),
            ..Services::default()
        };
        Self { agent: agent.clone(), services, settings: Arc::new(|_| ScriptSettings::default()) }
    }

    /// Chooses each script's settings by its name. It must not block.
    pub fn settings(
        mut self,
        settings: impl Fn(&str) -> ScriptSettings + Send + Sync + 'static,
    ) -> Self {
        self.settings = Arc::new(settings);
        self
    }

    /// Lets scripts send outside a call, and to other chats.
    pub fn messenger(mut self, messenger: impl Messenger) -> Self {
        self.services.messenger = Some(Arc::new(messenger));
        self
    }

    /// Says, by a script's name, whether its hooks run in a conversation and whether it may send
    /// there. It must not block. For its tools and commands, give the agent an
    /// [`Authorizer`](vicky_core::Authorizer) that uses [`script_of`](crate::script_of).
    pub fn scope(
        mut self,
        takes_part: impl Fn(&str, &ConversationId) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.services.scope = Arc::new(takes_part);
        self
    }

    /// Names the chats in which scripts are only tried out. Whatever a call from there leads to,
    /// also through timers and jobs, reaches no other chat and no platform. `on_held` gets each
    /// message that is kept back, with the chat that it was for.
    ///
    /// [Unstable](crate#stability).
    pub fn test_chats(
        mut self,
        includes: fn(&ConversationId) -> bool,
        on_held: impl Fn(ConversationId, vicky_core::Content) + Send + Sync + 'static,
    ) -> Self {
        let on_held = Arc::new(on_held);
        self.services.test_chats = Some(crate::host::services::TestChats { includes, on_held });
        self
    }

    /// Keeps `vicky.kv` and earlier versions of scripts. Default: where the agent keeps its state.
    pub fn state(mut self, store: impl StateStore) -> Self {
        self.services.store = Arc::new(store);
        self
    }

    /// The directory in which each script gets a folder for `vicky.fs`.
    pub fn files(mut self, directory: impl Into<PathBuf>) -> Self {
        self.services.files = Some(directory.into());
        self
    }

    /// Makes `fetch` fail.
    pub fn offline(mut self) -> Self {
        self.services.web = None;
        self
    }

    /// How to start a child process. Without it, a script that must be isolated does not load.
    pub fn child_command(mut self, command: ChildCommand) -> Self {
        self.services.child = Some(command);
        self
    }

    /// Hears what the admins should know. It must not block.
    pub fn on_trouble(mut self, tell: impl Fn(&Trouble) + Send + Sync + 'static) -> Self {
        self.services.on_trouble = Some(Arc::new(tell));
        self
    }

    /// Has a script's sends wait for `flush`, which returns once the messenger has stored them.
    pub fn flush_with<Fut>(mut self, flush: impl Fn() -> Fut + Send + Sync + 'static) -> Self
    where
        Fut: Future<Output = ()> + Send + 'static,
    {
        self.services.flush = Some(Arc::new(move || flush().boxed()));
        self
    }

    /// For a process that shares its stored data with another. `is_needed` is asked at each load
    /// and before each timer. Once it says yes, that script only answers calls until it is loaded
    /// again: it runs no `onLoad`, `onUnload`, timer or schedule, and its top level stores nothing.
    pub fn standby_when<Fut>(mut self, is_needed: impl Fn() -> Fut + Send + Sync + 'static) -> Self
    where
        Fut: Future<Output = bool> + Send + 'static,
    {
        self.services.standby = Some(Arc::new(move || is_needed().boxed()));
        self
    }

    /// Serves `vicky.onebot(action, params)`.
    pub fn onebot<Fut>(
        mut self,
        call: impl Fn(String, Value) -> Fut + Send + Sync + 'static,
    ) -> Self
    where
        Fut: Future<Output = Result<Value, String>> + Send + 'static,
    {
        self.services.onebot = Some(Arc::new(move |action, params| call(action, params).boxed()));
        self
    }

    /// Serves `vicky.telegram(method, params)`.
    pub fn telegram<Fut>(
        mut self,
        call: impl Fn(String, Value) -> Fut + Send + Sync + 'static,
    ) -> Self
    where
        Fut: Future<Output = Result<Value, String>> + Send + 'static,
    {
        self.services.telegram = Some(Arc::new(move |method, params| call(method, params).boxed()));
        self
    }

    /// Serves `vicky.render`. The function gives a PNG file.
    pub fn renderer<Fut>(mut self, render: impl Fn(Card) -> Fut + Send + Sync + 'static) -> Self
    where
        Fut: Future<Output = Result<Vec<u8>, RenderError>> + Send + 'static,
    {
        self.services.render = Some(Arc::new(move |card| render(card).boxed()));
        self
    }

    /// Gives scripts the pictures and quotes of messages, the chat log and recalls.
    ///
    /// [Unstable](crate#stability).
    pub fn chats(mut self, chats: Arc<dyn Chats>) -> Self {
        self.services.chats = Some(chats);
        self
    }

    /// Has `venue` admit and answer the turns of `vicky.startTurn`. By default, what those say goes to
    /// the messenger.
    pub fn venue(mut self, venue: impl Venue + Send + 'static) -> Self {
        self.services.venue = Some(Arc::new(venue));
        self
    }

    /// Has a job that is due wait until `is_ready` holds for the conversation in which it was
    /// scheduled, or for none if there was none. It must not block.
    pub fn jobs_wait_for(
        mut self,
        is_ready: impl Fn(Option<&ConversationId>) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.services.is_ready = Arc::new(is_ready);
        self
    }

    /// The scripts that can be installed by name: each `NAME.EXT` and `NAME.test.txt` with its text.
    /// A script's first two lines are comments that describe it in English and in Chinese.
    pub fn gallery(mut self, files: &'static [(&'static str, &'static str)]) -> Self {
        self.services.gallery = files;
        self
    }

    /// Gives scripts a function that [`host_function`](macro@crate::host_function) has made, in
    /// place of any other of its name. If the agent lacks a `State` that it takes, each call fails
    /// and says so; [`Registry::check_state`](vicky_core::Registry::check_state) finds that earlier.
    pub fn host_function(mut self, function: HostFunction) -> Self {
        let name = function.spec().name.clone();
        self.services.typed_functions.retain(|old| old.spec().name != name);
        self.services.typed_functions.push(function.clone());
        self.function(&name, move |caller, given| function.clone().call(caller, given))
    }

    /// Gives scripts `vicky.host.NAME(…)` with no types. The function gets the caller and the
    /// arguments as JSON, and an `Err` is thrown in the script.
    pub fn function<Fut>(
        mut self,
        name: &str,
        function: impl Fn(ToolContext, Vec<Value>) -> Fut + Send + Sync + 'static,
    ) -> Self
    where
        Fut: Future<Output = Result<Value, String>> + Send + 'static,
    {
        self.services.functions.insert(
            name.to_owned(),
            Arc::new(move |caller, given| function(caller, given).boxed()),
        );
        self
    }

    /// Has the host functions that were added so far fail and not run, for a look at the scripts
    /// that must have no effect.
    pub fn without_running_functions(mut self) -> Self {
        self.services.functions = self.services.inert_functions();
        self
    }

    /// Gives the host, with no script loaded.
    pub fn build(self) -> Scripts {
        Scripts::new(Host::start(self.agent, self.services, self.settings))
    }
}

impl fmt::Debug for ScriptsBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScriptsBuilder").finish_non_exhaustive()
    }
}
