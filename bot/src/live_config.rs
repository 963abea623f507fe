//! The settings in force: the operator's files, under what admins have changed from a chat.

use std::sync::{Arc, OnceLock};

use parking_lot::RwLock;
use serde_json::Value;
use vicky_chat::{QQ, is_test_chat, platform_of};
use vicky_core::{ConversationId, Library, StateStore, StoreError, ToolKind, ToolSpec};
use vicky_memory::Memories;
use vicky_script::Scripts;

use crate::{
    app::Purpose,
    channels::ChatPlatforms,
    config::{Config, Group, Loaded, Overrides},
    models::Providers,
    recall::Recall,
    tools,
    wiring::Chats,
};

/// Without these, a mode that hides text could say nothing, and what is granted could not be reached.
const ESSENTIAL: [&str; 3] = ["reply", "open_tools", "invoke_skill"];

pub(crate) struct InForce {
    pub(crate) files: Arc<Loaded>,
    pub(crate) overrides: Overrides,
    /// The two together.
    pub(crate) config: Config,
    pub(crate) library: Arc<Library>,
    pub(crate) chats: Chats,
}

pub(crate) struct LiveConfig {
    in_force: RwLock<Arc<InForce>>,
    pub(crate) recall: Recall,
    pub(crate) providers: Providers,
    store: Arc<dyn StateStore>,
    platforms: ChatPlatforms,
    purpose: Purpose,
    /// They are made after this, because they ask it where they may run.
    pub(crate) scripts: OnceLock<Scripts>,
    /// Held from reading the store to applying what it says.
    reading: tokio::sync::Mutex<()>,
}

impl InForce {
    fn new(
        files: Arc<Loaded>,
        overrides: Overrides,
        library: Arc<Library>,
        recall: &Recall,
        providers: &Providers,
    ) -> Arc<Self> {
        let mut config = files.config.clone();
        overrides.lay_over(&mut config);
        Arc::new(Self {
            chats: Chats::new(&files, &config, &library, &recall.memories, providers),
            library,
            files,
            overrides,
            config,
        })
    }

    pub(crate) fn group(&self, chat: &ConversationId) -> Option<&Group> {
        self.config.groups.get(chat.group_id()?)
    }

    /// Whether a tool is switched on for the chats that have no switch of their own.
    pub(crate) fn is_switched_on(&self, tool: &ToolSpec) -> bool {
        let is_built_in = tool.group.as_deref().is_some_and(|group| {
            tools::BUILT_IN.contains(&group) || vicky_tools::Workbench::GROUPS.contains(&group)
        });
        let usual = self.config.builtin_tools || !is_built_in;
        self.config.tool_states.get(&tool.name).copied().unwrap_or(usual)
    }

    /// Whether the operator and the admins have a script switched on in a chat.
    pub(crate) fn has_script(&self, script: &str, chat: &ConversationId) -> bool {
        let switches = self.group(chat).map(|group| &group.scripts);
        switches.and_then(|it| it.get(script).or(it.get("*"))).copied().unwrap_or(true)
    }
}

/// Such a script may be a filter, which a group's moderators must not be able to switch off.
pub(crate) fn has_hooks(scripts: &Scripts, name: &str) -> bool {
    let mut offers =
        scripts.list().into_iter().filter(|it| it.name == name).flat_map(|it| it.offers);
    offers.any(|offer| offer.starts_with("on:"))
}

impl LiveConfig {
    pub(crate) fn new(
        files: Loaded,
        recall: Recall,
        store: Arc<dyn StateStore>,
        overrides: Overrides,
        platforms: ChatPlatforms,
        purpose: Purpose,
    ) -> Arc<Self> {
        let chats = platforms.layer.clone();
        let providers = Providers::new(move |line| chats.tell_admins_about_model(line));
        let in_force =
            InForce::new(Arc::new(files), overrides, Arc::default(), &recall, &providers);
        let live = Self {
            in_force: Arc::clone(&in_force).into(),
            recall,
            providers,
            store,
            platforms,
            purpose,
            scripts: OnceLock::new(),
            reading: Default::default(),
        };
        live.apply(in_force);
        Arc::new(live)
    }

    pub(crate) fn now(&self) -> Arc<InForce> {
        Arc::clone(&self.in_force.read())
    }

    fn apply(&self, new: Arc<InForce>) {
        if self.purpose == Purpose::Serve {
            self.platforms.configure(&new.files, &new.config);
        }
        *self.in_force.write() = new;
    }

    pub(crate) fn use_files(&self, files: Loaded) {
        let now = self.now();
        self.apply(InForce::new(
            Arc::new(files),
            now.overrides.clone(),
            Arc::clone(&now.library),
            &self.recall,
            &self.providers,
        ));
    }

    pub(crate) fn use_library(&self, library: Library) {
        let now = self.now();
        self.apply(InForce::new(
            Arc::clone(&now.files),
            now.overrides.clone(),
            Arc::new(library),
            &self.recall,
            &self.providers,
        ));
    }

    /// Takes in what this or another process has stored.
    pub(crate) async fn refresh(&self) -> Result<(), StoreError> {
        let _reading = self.reading.lock().await;
        self.recall.knowledge.refresh().await.ok();
        let (stored, now) = (Overrides::read(&*self.store).await?, self.now());
        if stored != now.overrides {
            self.apply(InForce::new(
                Arc::clone(&now.files),
                stored,
                Arc::clone(&now.library),
                &self.recall,
                &self.providers,
            ));
        }
        Ok(())
    }

    /// With no value, the files decide again.
    pub(crate) async fn set(&self, key: &str, value: Option<&Value>) -> Result<(), StoreError> {
        Overrides::write(&*self.store, key, value).await?;
        self.refresh().await
    }

    /// Whether a script takes part in a chat. A moderator's switch ends when the script gains a hook.
    pub(crate) fn runs_script(&self, script: &str, chat: &ConversationId) -> bool {
        let now = self.now();
        let is_paused =
            now.group(chat).is_some_and(|group| group.paused_scripts.contains_key(script));
        now.has_script(script, chat)
            && (!is_paused || self.scripts.get().is_some_and(|scripts| has_hooks(scripts, script)))
    }

    /// Whether a tool or a command is switched on in a chat. Roles are the agent's business.
    pub(crate) fn is_on(&self, tool: &ToolSpec, chat: &ConversationId) -> bool {
        let now = self.now();
        let group = tool.group.as_deref();
        let has_its_platform = match group {
            Some(vicky_chat::TOOL_GROUP) => {
                Some(now.config.has_chat_platform() || is_test_chat(chat))
            }
            Some(vicky_onebot::TOOL_GROUP) => {
                Some(now.config.has_qq() && platform_of(chat).is_none_or(|name| name == QQ))
            }
            _ => None,
        };
        let is_off_chat = matches!(self.purpose, Purpose::Terminal | Purpose::Mcp);
        if has_its_platform.is_some_and(|has_platform| is_off_chat || !has_platform) {
            return false;
        }
        if group == Some("notifications") && is_test_chat(chat) {
            return false;
        }
        // Where only a group has it off, people can still erase what it holds.
        // `/forget` is always there, because the history holds people's words in any case.
        let may_hold_some =
            tool.kind == ToolKind::Command && (now.config.memory.enabled || tool.name == "forget");
        if group == Some(Memories::TOOL_GROUP)
            && !may_hold_some
            && !now.config.has_memory(now.group(chat))
        {
            return false;
        }
        if vicky_script::script_of(tool).is_some_and(|script| !self.runs_script(script, chat)) {
            return false;
        }
        let has_nothing_to_look_at = || now.config.operations == Default::default();
        if group == Some("operations") && chat.group_id().is_some() && has_nothing_to_look_at() {
            return false;
        }
        let here = |name: &str| now.group(chat).and_then(|group| group.tools.get(name)).copied();
        let is_left_out = here("*") == Some(false) && !ESSENTIAL.contains(&tool.name.as_str());
        tool.kind != ToolKind::Tool
            || here(&tool.name).unwrap_or_else(|| !is_left_out && now.is_switched_on(tool))
    }
}
