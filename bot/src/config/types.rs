//! The keys of `config.json`. These comments become the JSON Schema and the reference page.

use std::{collections::BTreeMap, num::NonZeroU32};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use vicky_core::Mode;

use super::{
    adapters::AddedPlatform,
    behaviour::{
        FollowUp, Group, Limits, Price, Replies, Retention, Steering, Transcription, Wake,
    },
    mcp::McpServer,
    memory::{Embedding, Knowledge, Memory, Rerank},
    models::{Api, Effort, NamedModel},
    presets::Provider,
    qq_bot::QqBot,
    satori::Satori,
    server::{Bridge, Server},
    telegram::{GroupId, Telegram},
    values::{
        ApiKeys, Approval, DatabaseUrl, HostPattern, HttpUrl, Id, Language, ListenAddress,
        SocketUrl, Zone,
    },
    work::{Github, Notification, Operations, Sandbox},
};

/// Vicky's settings.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Config {
    /// A preset, which gives `baseUrl`, `api` and for some a `model`: `deepseek`, `openai`, `anthropic`, `gemini` and [others](models.md). Without this key or `baseUrl`, no request is sent.
    pub(crate) provider: Option<Provider>,
    /// The server's API: `openai` (Chat Completions), `responses`, `anthropic` or `gemini`. Unset: that of the preset at this address, or else `openai`.
    pub(crate) api: Option<Api>,
    /// The model's name. A preset has a default of its own. `VICKY_MODEL` replaces it.
    pub(crate) model: String,
    /// The provider's key, or a list of keys to use in turn. `VICKY_API_KEY` replaces it. A local server needs none.
    pub(crate) api_key: ApiKeys,
    /// The address before `/chat/completions`, with `/v1` if the provider has it. `VICKY_BASE_URL` replaces it.
    pub(crate) base_url: Option<HttpUrl>,
    /// Whether to ask for the answer as a stream.
    pub(crate) streaming: bool,
    /// The sampling temperature. It is sent only if set.
    pub(crate) temperature: Option<f64>,
    /// The most tokens in one answer. It is sent only if set, but Anthropic demands one, and gets 8,192 plus room to think.
    pub(crate) max_tokens: Option<NonZeroU32>,
    /// The thinking level: `none`, `minimal`, `low`, `medium`, `high`, `xhigh` or `max`. Unset: the preset's for this model, or else it is not sent.
    pub(crate) reasoning_effort: Option<Effort>,
    /// Whether a model gets its own earlier reasoning back, as DeepSeek demands.
    pub(crate) replay_reasoning: bool,
    /// More fields for each request's body, such as `{"enable_thinking": false}`.
    pub(crate) extra_body: Map<String, Value>,
    /// More HTTP headers for each request.
    pub(crate) headers: BTreeMap<String, String>,
    /// How long the model may send nothing. A request with its retries gets five times as long.
    pub(crate) llm_timeout_ms: NonZeroU32,
    /// Further attempts after a failure that may pass, such as a 429 or a 503.
    pub(crate) llm_max_retries: u32,
    /// Whether the model is shown pictures. If it refuses one, it is asked again without.
    pub(crate) vision: bool,
    /// Whether a tool call that the model writes as text counts as one.
    pub(crate) recover_tool_calls: bool,
    /// An `http://`, `https://` or `socks5://` proxy for the models, for Telegram and for scripts' `fetch`. Unset: for the models, `HTTPS_PROXY` and its kin.
    pub(crate) proxy: Option<String>,
    /// More models, by the name that `/model`, `fallback` and `groups.ID.model` use.
    pub(crate) models: BTreeMap<String, NamedModel>,
    /// Names from `models`, asked in this order when a model fails.
    pub(crate) fallback: Vec<String>,
    /// How long a model that has failed is asked last.
    pub(crate) fallback_cooldown_ms: u32,
    /// A name from `models`, for summaries, distilling and other work in the background. Unset: the chat's own model.
    pub(crate) background_model: Option<String>,

    /// `VERBOSE` shows the model's text. `SILENT` shows only what tools send. `CHAT` has no tools. Or the name of a custom mode.
    pub(crate) mode: String,
    /// Custom modes, by name.
    pub(crate) modes: BTreeMap<String, CustomMode>,
    /// The file with the persona, relative to the config directory.
    pub(crate) agent_md: String,
    /// Requests that may call tools in one turn. Then the model is asked for a report.
    pub(crate) max_steps: NonZeroU32,
    /// A turn stops when a call has given the same result this often. 0 never stops.
    pub(crate) no_progress_limit: u32,
    /// Turns in a chat's context. Past it, the older half becomes a summary. 0 for no limit.
    pub(crate) max_memory_rounds: usize,
    /// Estimated tokens of history in a chat's context. Past it, old results shrink or old turns become a summary, so that half remains. 0 means a million. Budgets [lower it](conversations.md#compaction).
    pub(crate) max_context_length: usize,
    /// How many of a group's messages that were not for the bot reach the model with the next turn. 0 for none.
    pub(crate) max_unseen_messages: u8,
    /// How a person's messages enter their running turn: `all` at its next step, `one-at-a-time`, or `off`.
    pub(crate) steering: Steering,
    /// How a person's waiting messages get turns: `one-at-a-time`, or `all` in one.
    pub(crate) follow_up: FollowUp,

    /// Long-term memory.
    pub(crate) memory: Memory,
    /// The knowledge base.
    pub(crate) knowledge: Knowledge,
    /// The embedding model for memory and the knowledge base.
    pub(crate) embedding: Embedding,
    /// The rerank model for memory and the knowledge base.
    pub(crate) rerank: Rerank,
    /// How long a turn waits for each part of a search, such as the embedding model, before it goes on without.
    pub(crate) search_timeout_ms: NonZeroU32,

    /// Whether the program's own general tools are on.
    pub(crate) builtin_tools: bool,
    /// Switches single tools on or off, by name.
    pub(crate) tool_states: BTreeMap<String, bool>,
    /// Whether rarely used tools take one line of the prompt until the model opens them. In a group, so do all those of admins.
    pub(crate) lazy_tool_schema: bool,
    /// Switches skills or groups of skills on or off, by name, or under `"*"` all that are not named.
    pub(crate) skill_states: BTreeMap<String, bool>,
    /// More folders with skills, after `skills`. A path starts in the config directory, or with `~/`.
    pub(crate) skill_dirs: Vec<String>,
    /// More folders with prompt templates, after `prompts`.
    pub(crate) prompt_dirs: Vec<String>,
    /// More folders with files that anyone's turn may read, after `resources`.
    pub(crate) resource_dirs: Vec<String>,
    /// MCP servers, by name. `mcp.json` may hold more.
    pub(crate) mcp_servers: BTreeMap<String, McpServer>,
    /// How long a built-in tool or command may run. Scripts have `scripts.limits`.
    pub(crate) tool_timeout_ms: NonZeroU32,
    /// Characters of a tool's output that reach the model.
    pub(crate) max_tool_output: NonZeroU32,
    /// For risky tools: `ask` wants `/approve` if the context holds other people's text, `auto` always runs them, `deny` never does.
    pub(crate) approval: Approval,
    /// What confines `run_command`.
    pub(crate) sandbox: Sandbox,
    /// Hosts with private addresses that `web_fetch` and `web_download_file` may reach, such as `wiki.lan`.
    pub(crate) web_hosts: Vec<HostPattern>,
    /// For the tool `github`.
    pub(crate) github: Github,
    /// Where `send_notification` can send to, by name.
    pub(crate) notifications: BTreeMap<String, Notification>,
    /// What `/aiops` and the operations tools look at.
    pub(crate) operations: Operations,
    /// How many sub-agents deep work may be handed on.
    pub(crate) max_delegation_depth: u8,

    /// The language of the bot's own messages, of the prompt and of the starter's persona: `zh-CN` or `en`.
    pub(crate) language: Language,
    /// The zone of the times in the log, and of those that the model and scripts see, by its IANA name. `Date` and `os.date` follow a change after a restart.
    pub(crate) timezone: Zone,
    /// Whether the log shows each step, tool call and token count.
    pub(crate) debug: bool,
    /// Whether the log or the terminal shows the model's reasoning and hidden text.
    pub(crate) think: bool,

    /// QQ, through a OneBot v11 implementation. Without this key, QQ is off.
    pub(crate) one_bot: Option<OneBot>,
    /// QQ, through Tencent's [official bot API](qq-bot.md). Without this key, that is off.
    pub(crate) qq_bot: Option<QqBot>,
    /// Feishu, Discord, KOOK and more, through a [Satori](satori.md) server. Without this key, Satori is off.
    pub(crate) satori: Option<Satori>,
    /// [Telegram](telegram.md). Without this key, Telegram is off.
    pub(crate) telegram: Option<Telegram>,
    /// The chat platforms that [your own program](adapters.md) has added, by name. One that is not named here is off.
    pub(crate) adapters: BTreeMap<String, AddedPlatform>,
    /// A `postgres://` address, through which [several nodes](scaling.md) share all state. Unset: SQLite, in `data/`. It needs a restart.
    pub(crate) database: Option<DatabaseUrl>,
    /// Whether `vicky run` serves the web console on loopback, even without `server`. Unset: while no channel is configured.
    pub(crate) console: Option<bool>,
    /// The HTTP API, and where it and the web console listen.
    pub(crate) server: Option<Server>,
    /// A remote server that hands in tasks over a WebSocket.
    pub(crate) bridge: Option<Bridge>,
    /// What wakes the bot in a group, besides an @.
    pub(crate) wake: Wake,
    /// How answers are posted in chats.
    pub(crate) replies: Replies,
    /// An OpenAI-compatible server for the voice messages that their platform cannot transcribe.
    pub(crate) transcription: Option<Transcription>,
    /// Rates and budgets.
    pub(crate) limits: Limits,
    /// How long things are kept.
    pub(crate) retention: Retention,
    /// What each model costs, by its name, for `/usage`. The presets know some prices.
    pub(crate) prices: BTreeMap<String, Price>,
    /// What `/usage` writes before a cost. Unset: `¥`, or without `prices` the currency of the main model's preset.
    pub(super) currency: Option<String>,
    /// What differs in single groups, by QQ group number or by an id such as `telegram:-100123`.
    pub(crate) groups: BTreeMap<GroupId, Group>,
    /// Settings for scripts.
    pub(crate) scripts: Scripts,
}

/// A constant that is known not to be zero.
pub(super) const fn positive(count: u32) -> NonZeroU32 {
    NonZeroU32::MIN.saturating_add(count - 1)
}

impl Default for Config {
    fn default() -> Self {
        Self {
            provider: None,
            api: None,
            model: "deepseek-flash".to_owned(),
            api_key: ApiKeys::default(),
            base_url: None,
            streaming: true,
            temperature: None,
            max_tokens: None,
            reasoning_effort: None,
            replay_reasoning: true,
            extra_body: Map::new(),
            headers: BTreeMap::new(),
            llm_timeout_ms: positive(120_000),
            llm_max_retries: 2,
            vision: true,
            recover_tool_calls: false,
            proxy: None,
            models: BTreeMap::new(),
            fallback: Vec::new(),
            fallback_cooldown_ms: 60_000,
            background_model: None,
            mode: "SILENT".to_owned(),
            modes: BTreeMap::new(),
            agent_md: "AGENT.md".to_owned(),
            max_steps: positive(8),
            no_progress_limit: 3,
            max_memory_rounds: 50,
            max_context_length: 0,
            max_unseen_messages: 20,
            steering: Steering::All,
            follow_up: FollowUp::OneAtATime,
            memory: Memory::default(),
            knowledge: Knowledge::default(),
            embedding: Embedding::default(),
            rerank: Rerank::default(),
            search_timeout_ms: positive(3000),
            builtin_tools: true,
            tool_states: BTreeMap::new(),
            lazy_tool_schema: true,
            skill_states: BTreeMap::new(),
            skill_dirs: Vec::new(),
            prompt_dirs: Vec::new(),
            resource_dirs: Vec::new(),
            mcp_servers: BTreeMap::new(),
            tool_timeout_ms: positive(60_000),
            max_tool_output: positive(30_000),
            approval: Approval::Ask,
            sandbox: Sandbox::default(),
            web_hosts: Vec::new(),
            github: Github::default(),
            notifications: BTreeMap::new(),
            operations: Operations::default(),
            max_delegation_depth: 2,
            language: Language::Chinese,
            timezone: Zone::default(),
            debug: false,
            think: false,
            one_bot: None,
            qq_bot: None,
            satori: None,
            telegram: None,
            adapters: BTreeMap::new(),
            database: None,
            console: None,
            server: None,
            bridge: None,
            wake: Wake::default(),
            replies: Replies::default(),
            transcription: None,
            limits: Limits::default(),
            retention: Retention::default(),
            prices: BTreeMap::new(),
            currency: None,
            groups: BTreeMap::new(),
            scripts: Scripts::default(),
        }
    }
}

impl Config {
    pub(crate) fn find_mode(&self, name: &str) -> Option<Mode> {
        let custom = self.modes.iter().find(|(custom, _)| custom.eq_ignore_ascii_case(name.trim()));
        let custom = custom.map(|(name, mode)| {
            Mode::new(name, &mode.instructions)
                .tools_enabled(mode.tools_enabled)
                .emit_agent_text(mode.emit_agent_text)
        });
        custom.or_else(|| Mode::built_in(name))
    }

    /// A group's switches count before the general ones, and a skill's name before its group's.
    pub(crate) fn has_skill(&self, skill: &vicky_core::Skill, group: Option<&Group>) -> bool {
        let names =
            [Some(skill.name.as_str()), skill.group.as_ref().map(|it| it.name.as_str()), Some("*")];
        let mut switches = group.map(|it| &it.skills).into_iter().chain([&self.skill_states]);
        switches
            .find_map(|it| names.iter().flatten().find_map(|name| it.get(*name)))
            .copied()
            .unwrap_or(true)
    }

    pub(crate) fn has_channel(&self) -> bool {
        self.has_chat_platform() || self.server.is_some() || self.bridge.is_some()
    }

    pub(crate) fn serves_console(&self) -> bool {
        self.server.is_some() || self.console.unwrap_or(!self.has_channel())
    }

    pub(crate) fn has_qq(&self) -> bool {
        self.one_bot
            .as_ref()
            .is_some_and(|it| it.url.is_some() || it.listen.is_some() || !it.accounts.is_empty())
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct CustomMode {
    /// Whether tools are offered and run.
    tools_enabled: bool,
    /// Whether people see the model's final text. If not, it gets a `reply` tool.
    emit_agent_text: bool,
    /// What the model is told about its output.
    instructions: String,
}

impl Default for CustomMode {
    fn default() -> Self {
        Self { tools_enabled: true, emit_agent_text: true, instructions: String::new() }
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct OneBot {
    /// The WebSocket server to dial. `null` for none, which is also the default if `listen` or `accounts` is set.
    pub(crate) url: Option<SocketUrl>,
    /// Where implementations may dial us, on any path, such as `127.0.0.1:6199`. An address other than loopback needs `token`.
    pub(crate) listen: Option<ListenAddress>,
    /// The access token, in both directions.
    pub(crate) token: String,
    /// More servers to dial, one for each further QQ account.
    pub(crate) accounts: Vec<Account>,
    /// The QQ numbers of the bot's admins. They are heard in every chat.
    pub(crate) admin_list: Vec<Id>,
    /// Groups whose members are heard. `"*"` means all.
    pub(crate) group_whitelist: Vec<Id>,
    /// People who are heard in private. `"*"` means all.
    pub(crate) user_whitelist: Vec<Id>,
    /// The least time between two messages to one chat. 0 turns pacing off.
    pub(crate) send_interval_ms: u32,
    /// A message with more characters is cut into pieces, at paragraphs or sentences.
    pub(crate) max_message_chars: NonZeroU32,
    /// Whether those pieces go as one merged message. If QQ refuses it, they go one by one.
    pub(crate) merge_long_messages: bool,
    /// A message that is older when it arrives is ignored. 0 for no limit.
    pub(crate) max_message_age_ms: u32,
    /// Whether the admins get the cause of an error in private, up to three in ten minutes.
    pub(crate) errors_to_admins: bool,
    /// Hosts with private addresses that pictures and videos may be fetched from, such as `nas.lan:8080`.
    pub(crate) media_hosts: Vec<HostPattern>,
    /// How long an action waits for its response, besides the time for its uploads.
    pub(crate) action_timeout_ms: NonZeroU32,
    /// A link that is silent this long is probed, and dialled anew if it stays silent as long again.
    pub(crate) probe_interval_ms: NonZeroU32,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Account {
    /// Its WebSocket server.
    pub(crate) url: SocketUrl,
    /// Its token, if that is not `oneBot.token`.
    pub(crate) token: Option<String>,
}

impl Default for OneBot {
    fn default() -> Self {
        Self {
            url: Some(SocketUrl::default()),
            token: String::new(),
            admin_list: Vec::new(),
            group_whitelist: Vec::new(),
            user_whitelist: Vec::new(),
            listen: None,
            accounts: Vec::new(),
            send_interval_ms: 500,
            max_message_chars: positive(1500),
            merge_long_messages: true,
            max_message_age_ms: 300_000,
            errors_to_admins: true,
            media_hosts: Vec::new(),
            action_timeout_ms: positive(30_000),
            probe_interval_ms: positive(30_000),
        }
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Scripts {
    /// Whether your own scripts run in child processes, as confined ones always do. Otherwise they
    /// run on threads, which take less memory but have no sandbox and cannot be killed.
    pub(crate) isolate: bool,
    /// What each script sees as `vicky.config`, by the script's name. A change reloads the script.
    pub(crate) settings: BTreeMap<String, Map<String, Value>>,
    /// Other limits for a script, by its name, or under `"*"` for all.
    pub(crate) limits: BTreeMap<String, ScriptLimits>,
}

impl Default for Scripts {
    fn default() -> Self {
        Self { isolate: true, settings: BTreeMap::new(), limits: BTreeMap::new() }
    }
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ScriptLimits {
    /// Running without a pause. Unset: 2000.
    pub(crate) run_ms: Option<NonZeroU32>,
    /// One call, with its waits. Unset: 30000.
    pub(crate) call_ms: Option<NonZeroU32>,
    /// The top level, `onLoad` and `onUnload`, each. Unset: 10000.
    pub(crate) load_ms: Option<NonZeroU32>,
    /// The heap. Unset: 128.
    pub(crate) memory_mb: Option<u32>,
    /// All its files together, with the data and the packages that they import. Unset: 16384.
    pub(crate) source_kb: Option<u32>,
    /// Brackets within brackets in JS and TS. Unset: 200.
    pub(crate) nesting: Option<u32>,
    /// Timers and schedules at one time. Unset: 256.
    pub(crate) timers: Option<u32>,
    /// Messages per minute, beyond the first ten replies of each call. Unset: 60.
    pub(crate) sends_per_minute: Option<u32>,
    /// Calls of `fetch`, `vicky.llm`, `vicky.render`, `callTool` and the like per minute. Unset: 120.
    pub(crate) requests_per_minute: Option<u32>,
    /// What `vicky.kv` holds, and as much again for `vicky.fs` and for jobs. Unset: 262144.
    pub(crate) stored_kb: Option<u32>,
    /// One response, download, picture or file. Unset: 20.
    pub(crate) file_mb: Option<u32>,
    /// A `fetch` that declares no time. Unset: 15000.
    pub(crate) fetch_ms: Option<NonZeroU32>,
    /// The longest time that a `fetch` may declare. Unset: 300000.
    pub(crate) max_fetch_ms: Option<NonZeroU32>,
    /// Jobs that are scheduled at one time. Unset: 10000.
    pub(crate) jobs: Option<u32>,
    /// The body of a request to one of its routes. Unset: 1024.
    pub(crate) route_kb: Option<u32>,
    /// Requests to its routes per minute. Unset: 120.
    pub(crate) routes_per_minute: Option<u32>,
}
