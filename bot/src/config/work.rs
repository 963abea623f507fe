//! The keys for the sandbox, the web, notifications and operations.

use std::{collections::BTreeMap, num::NonZeroU32};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use vicky_core::ConversationId;

use super::{Config, Environment, HttpUrl, TELEGRAM_PREFIX, split_text_id, types::positive};

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Sandbox {
    /// `bubblewrap`, `docker`, or `none`, with which a command can do all that Vicky can.
    pub(crate) backend: Backend,
    /// The image for `docker`.
    pub(crate) image: String,
    /// How long a command may run.
    pub(crate) timeout_ms: NonZeroU32,
    /// The memory of all its processes together.
    pub(crate) memory_mb: NonZeroU32,
    /// The files that one command may write, in its workspace and its `/tmp` together.
    pub(crate) disk_mb: NonZeroU32,
    /// Its processes and threads.
    pub(crate) processes: NonZeroU32,
    /// More folders that it can read, such as `~/.rustup`.
    pub(crate) readable: Vec<String>,
    /// Its variables, such as `PATH`. It gets none of Vicky's.
    pub(crate) env: BTreeMap<String, String>,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self {
            backend: Backend::Bubblewrap,
            image: "debian:stable-slim".to_owned(),
            timeout_ms: positive(120_000),
            memory_mb: positive(2048),
            disk_mb: positive(1024),
            processes: positive(256),
            readable: Vec::new(),
            env: BTreeMap::new(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Backend {
    Bubblewrap,
    Docker,
    None,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Github {
    /// For private repositories. Unset: `GITHUB_TOKEN`, unless `apiUrl` is set.
    pub(crate) token: Option<String>,
    /// That of a GitHub Enterprise server.
    pub(crate) api_url: Option<HttpUrl>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Notification {
    /// A chat, such as `group:300`, `private:20002` or `group:telegram:-100123`.
    pub(crate) chat: Option<String>,
    /// Or the address of a webhook.
    pub(crate) webhook: Option<HttpUrl>,
    /// What that expects: `json`, `dingtalk`, `wecom`, `feishu` or `slack`.
    pub(crate) format: WebhookFormat,
    /// More HTTP headers for it.
    pub(crate) headers: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum WebhookFormat {
    #[default]
    Json,
    DingTalk,
    WeCom,
    Feishu,
    Slack,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Operations {
    /// The server for alerts and PromQL.
    pub(crate) prometheus: Prometheus,
    /// Log files, by topic.
    pub(crate) logs: BTreeMap<String, Log>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Prometheus {
    /// The address before `/api/v1`.
    pub(crate) url: Option<HttpUrl>,
    /// More HTTP headers, such as `Authorization`.
    pub(crate) headers: BTreeMap<String, String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Log {
    /// A file, whose name may hold `*`. A path starts in the folder that holds the config directory.
    pub(crate) path: String,
    /// What the model is told about it.
    #[serde(default)]
    pub(crate) description: String,
}

impl Notification {
    pub(crate) fn chat(&self) -> Option<ConversationId> {
        let chat = self.chat.as_ref()?.trim().replace('：', ":").parse::<ConversationId>().ok();
        chat.filter(|chat| match chat.key().strip_prefix(TELEGRAM_PREFIX) {
            Some(id) => id.parse::<i64>().is_ok(),
            None => chat.key().parse::<u64>().is_ok() || split_text_id(chat.key()).is_some(),
        })
    }
}

impl Config {
    pub(super) fn complete_github(&mut self, environment: &Environment) {
        if self.github.token.is_none() && self.github.api_url.is_none() {
            self.github.token = environment.get("GITHUB_TOKEN").cloned();
        }
    }

    /// The first key at fault, and why.
    pub(super) fn check_notifications(&self) -> Result<(), (String, String)> {
        let is_unfit = |it: &Notification| {
            if it.webhook.is_some() {
                it.chat.is_some()
            } else {
                it.chat().is_none_or(|chat| !self.knows_platform_of(chat.key()))
            }
        };
        match self.notifications.iter().find(|(_, it)| is_unfit(it)) {
            Some((name, _)) => Err((
                format!("notifications.{name}"),
                "give either `webhook`, or `chat` as group:NUMBER, private:NUMBER or group:telegram:ID".to_owned(),
            )),
            None => Ok(()),
        }
    }
}
