//! Turns the operator's settings into those of each part.

use std::{collections::HashMap, sync::Arc, time::Duration};

use vicky_chat::{
    Access, ChatSettings, GroupSettings, QQ, ReplyStyle, TEST_GROUP, TEST_PLATFORM,
    TranscriptionServer, WakeRules,
};
use vicky_core::{ConversationId, Library, Mode, Settings};
use vicky_memory::Memories;
use vicky_onebot::{OneBotConfig, Server};
use vicky_script::{ScriptSettings, Scripts};
use vicky_server::TestGroup;

use crate::{
    commands::OPEN_COMMANDS,
    config::{Config, Group, Loaded, Moderators, Replies, ScriptLimits, Wake},
    models::{Models, Providers},
};

/// The agent's settings for each chat, with the name of its mode if a script must define that.
pub(crate) struct Chats {
    groups: HashMap<ConversationId, (Arc<Settings>, Option<String>)>,
    other_groups: (Arc<Settings>, Option<String>),
    others: (Arc<Settings>, Option<String>),
    /// For programs, and for those namespaces that have skills of their own.
    api: (Arc<Settings>, Option<String>),
    namespaces: HashMap<String, (Arc<Settings>, Option<String>)>,
}

impl Chats {
    /// `config` is that of `files`, with what admins have changed.
    pub(crate) fn new(
        files: &Loaded,
        config: &Config,
        library: &Library,
        memories: &Memories,
        providers: &Providers,
    ) -> Self {
        let mut models = Models::new(files, providers);
        let mut settings_of = |group: &Group| {
            let mut settings = models.settings(group.model.as_ref().unwrap_or(&config.model));
            apply_common(config, &mut settings);
            settings.shelf = library.shelf.clone();
            settings.shelf.skills.retain(|skill| config.has_skill(skill, Some(group)));
            files
                .persona(group.agent_md.as_ref().unwrap_or(&config.agent_md))
                .clone_into(&mut settings.persona);
            settings.limits = config.limits.in_group(group);
            settings.memory =
                config.has_memory(Some(group)).then(|| Arc::new(memories.clone()) as _);
            settings.persona.extend(group.persona.iter().flat_map(|text| ["\n\n", text]));
            settings.chat_persona = group.moderator_persona.clone().unwrap_or_default();
            let wake = group.wake.over(&config.wake);
            settings.settle = millis(wake.settle_ms.unwrap_or(0));
            settings.judges_joining_in = wake.judge == Some(true);
            let mode = group.mode.as_ref().unwrap_or(&config.mode);
            let own_mode = config.find_mode(mode);
            let script_mode = own_mode.is_none().then(|| mode.clone());
            // While the script that defines a mode is broken, the bot says the least.
            settings.mode = own_mode.unwrap_or_else(Mode::silent);
            (Arc::new(settings), script_mode)
        };
        let groups = config
            .groups
            .iter()
            .map(|(id, group)| (ConversationId::group(id), in_group(settings_of(group))))
            .collect();
        let api = settings_of(&Group {
            mode: config.server.as_ref().and_then(|it| it.mode.clone()),
            ..Group::default()
        });
        let namespaces = library.namespaces.iter().map(|(name, own)| {
            let (mut settings, script_mode) = api.clone();
            let skills = &mut Arc::make_mut(&mut settings).shelf.skills;
            skills.retain(|shared| {
                own.iter().all(|it| it.name.to_lowercase() != shared.name.to_lowercase())
            });
            skills.extend(own.iter().cloned());
            (name.clone(), (settings, script_mode))
        });
        Self {
            groups,
            other_groups: in_group(settings_of(&Group::default())),
            others: settings_of(&Group::default()),
            namespaces: namespaces.collect(),
            api,
        }
    }

    fn of(&self, chat: &ConversationId) -> &(Arc<Settings>, Option<String>) {
        match chat.namespace() {
            Some(namespace) => self.namespaces.get(namespace).unwrap_or(&self.api),
            None if chat.group_id().is_none() => &self.others,
            None => self.groups.get(chat).unwrap_or(&self.other_groups),
        }
    }

    /// For work that has no use for a mode.
    pub(crate) fn plain_settings(&self, chat: &ConversationId) -> Arc<Settings> {
        Arc::clone(&self.of(chat).0)
    }

    pub(crate) fn settings(&self, chat: &ConversationId, scripts: &Scripts) -> Arc<Settings> {
        let (settings, script_mode) = self.of(chat);
        let mut settings = Arc::clone(settings);
        if let Some(mode) = script_mode.as_ref().and_then(|name| scripts.mode(name)) {
            Arc::make_mut(&mut settings).mode = mode;
        }
        settings
    }
}

/// In a group, an admin who opens their tools most often wants to manage it. A second opening would
/// cost the provider's cache a second time.
fn in_group(mut chat: (Arc<Settings>, Option<String>)) -> (Arc<Settings>, Option<String>) {
    Arc::make_mut(&mut chat.0).open_folds.push("qq_admin".to_owned());
    chat
}

fn apply_common(config: &Config, settings: &mut Settings) {
    settings.cool_down = millis(config.fallback_cooldown_ms);
    (settings.steering, settings.follow_up) = (config.steering.into(), config.follow_up.into());
    settings.folds_tools = config.lazy_tool_schema;
    settings.max_steps = config.max_steps.get();
    settings.max_delegation_depth = config.max_delegation_depth;
    settings.no_progress_limit = config.no_progress_limit;
    settings.tool_timeout = millis(config.tool_timeout_ms.get());
    settings.max_tool_output = config.max_tool_output.get() as usize;
    settings.max_rounds = config.max_memory_rounds;
    settings.max_context_tokens = config.max_context_length;
    settings.max_overheard = config.max_unseen_messages.into();
    settings.approval = Arc::new(vicky_core::Approval::from(config.approval));
    settings.language = config.language.into();
    (settings.think, settings.debug) = (config.think, config.debug);
}

fn wake_rules(given: &Wake) -> WakeRules {
    let (mut rules, has_judge) = (WakeRules::default(), given.judge == Some(true));
    rules.words = given.words.clone().unwrap_or(rules.words);
    rules.on_reply = given.on_reply.unwrap_or(rules.on_reply);
    rules.on_poke = given.on_poke.unwrap_or(rules.on_poke);
    rules.chance = given.chance.map_or(if has_judge { 1.0 } else { 0.0 }, |it| it.0);
    rules.cooldown = given.cooldown_ms.map_or(rules.cooldown, millis);
    rules.judge_interval = has_judge.then(|| millis(given.judge_interval_ms.unwrap_or(60_000)));
    rules
}

fn reply_style(given: Replies, usual: ReplyStyle) -> ReplyStyle {
    ReplyStyle {
        quotes: given.quote.unwrap_or(usual.quotes),
        draws: given.pictures.unwrap_or(usual.draws),
        splits: given.split.unwrap_or(usual.splits),
    }
}

fn ids<T: FromIterator<String>>(ids: &[impl AsRef<str>]) -> T {
    ids.iter().map(|id| id.as_ref().to_owned()).collect()
}

/// The settings that all chat platforms share, and who is heard on each.
pub(crate) fn chats(files: &Loaded, config: &Config) -> ChatSettings {
    let mut settings = ChatSettings {
        open_commands: OPEN_COMMANDS,
        wake: wake_rules(&config.wake),
        replies: reply_style(config.replies, ReplyStyle::default()),
        font_folder: files.fonts_directory(),
        transcription: config.transcription.as_ref().map(|given| TranscriptionServer {
            base_url: given.base_url.as_str().to_owned(),
            api_key: given.api_key.trim().to_owned(),
            model: given.model.clone(),
            language: given.language.clone(),
            proxy: config.proxy().map(str::to_owned),
        }),
        timezone: config.timezone.0.clone(),
        language: config.language.into(),
        limits_enabled: config.limits.enabled,
        chat_log_days: config.retention.chat_log_days,
        ..ChatSettings::default()
    };
    for (id, group) in &config.groups {
        let moderators = match &group.moderators {
            None | Some(Moderators::OfPlatform(true)) => None,
            Some(Moderators::OfPlatform(false)) => Some(Vec::new()),
            Some(Moderators::Listed(listed)) => Some(ids(listed)),
        };
        let own = GroupSettings {
            is_enabled: group.enabled,
            is_paused: group.paused == Some(true),
            moderators,
            wake: wake_rules(&group.wake.over(&config.wake)),
            replies: reply_style(group.replies, settings.replies),
        };
        settings.groups.insert(id.as_ref().to_owned(), own);
    }
    for section in config.platform_sections() {
        if section.platform == QQ && !config.has_qq() {
            continue;
        }
        let access = Access {
            settings_key: section.key,
            admins: ids(&section.admins),
            groups: ids(&section.groups),
            users: ids(&section.users),
            max_message_age: section.max_message_age,
            errors_to_admins: section.errors_to_admins,
        };
        settings.platforms.push((section.platform.to_owned(), access));
    }
    if config.serves_console() {
        let access = Access {
            settings_key: "console".to_owned(),
            admins: ids(&[TestGroup::ADMIN]),
            groups: ids(&[TEST_GROUP]),
            users: ids(&["*"]),
            max_message_age: Duration::ZERO,
            errors_to_admins: false,
        };
        settings.platforms.push((TEST_PLATFORM.to_owned(), access));
    }
    settings
}

pub(crate) fn onebot(config: &Config) -> OneBotConfig {
    let mut channel = OneBotConfig::default();
    let Some(given) = &config.one_bot else { return channel };
    let further =
        given.accounts.iter().map(|it| (&it.url, it.token.as_ref().unwrap_or(&given.token)));
    let servers = given.url.iter().map(|url| (url, &given.token)).chain(further);
    channel.servers = servers.map(|(url, token)| Server::new(url.as_str(), token.trim())).collect();
    channel.listen = given.listen.map(|address| address.0);
    channel.max_message_chars = given.max_message_chars.get() as usize;
    channel.merge_long_messages = given.merge_long_messages;
    channel.media_hosts = given.media_hosts.iter().map(|host| host.0.clone()).collect();
    channel.token = given.token.trim().to_owned();
    channel.send_interval = millis(given.send_interval_ms);
    channel.action_timeout = millis(given.action_timeout_ms.get());
    channel.probe_interval = millis(given.probe_interval_ms.get());
    channel
}

pub(crate) fn script_settings(config: &Config) -> impl Fn(&str) -> ScriptSettings + use<> {
    let (scripts, zone) = (config.scripts.clone(), config.timezone.0.clone());
    let (has_rates, proxy) = (config.limits.enabled, config.proxy().map(str::to_owned));
    let language = config.language.into();
    move |name| {
        let mut settings = ScriptSettings::default();
        settings.language = language;
        settings.config = scripts.settings.get(name).cloned().unwrap_or_default().into();
        (settings.isolate, settings.zone) = (scripts.isolate, zone.clone());
        settings.proxy.clone_from(&proxy);
        for given in ["*", name].into_iter().filter_map(|key| scripts.limits.get(key)) {
            apply_limits(given, &mut settings.limits);
        }
        if !has_rates {
            (settings.limits.sends_per_minute, settings.limits.requests_per_minute) =
                (u32::MAX, u32::MAX);
            settings.limits.routes_per_minute = u32::MAX;
        }
        settings
    }
}

fn apply_limits(given: &ScriptLimits, limits: &mut vicky_script::ScriptLimits) {
    let time = |given: Option<std::num::NonZeroU32>, old| given.map_or(old, |it| millis(it.get()));
    let count = |given: Option<u32>, unit: usize, old| {
        given.map_or(old, |it| unit.saturating_mul(it as usize))
    };
    limits.run = time(given.run_ms, limits.run);
    limits.call = time(given.call_ms, limits.call);
    limits.load = time(given.load_ms, limits.load);
    limits.memory_bytes = count(given.memory_mb, 1 << 20, limits.memory_bytes);
    limits.source_bytes = count(given.source_kb, 1 << 10, limits.source_bytes);
    limits.nesting = count(given.nesting, 1, limits.nesting);
    limits.timers = count(given.timers, 1, limits.timers);
    limits.stored_bytes = count(given.stored_kb, 1 << 10, limits.stored_bytes);
    limits.file_bytes = count(given.file_mb, 1 << 20, limits.file_bytes);
    limits.fetch = time(given.fetch_ms, limits.fetch);
    limits.max_fetch = time(given.max_fetch_ms, limits.max_fetch);
    limits.jobs = count(given.jobs, 1, limits.jobs);
    limits.route_bytes = count(given.route_kb, 1 << 10, limits.route_bytes);
    limits.routes_per_minute = given.routes_per_minute.unwrap_or(limits.routes_per_minute);
    limits.requests_per_minute = given.requests_per_minute.unwrap_or(limits.requests_per_minute);
    limits.sends_per_minute = given.sends_per_minute.unwrap_or(limits.sends_per_minute);
}

fn millis(count: u32) -> Duration {
    Duration::from_millis(count.into())
}
