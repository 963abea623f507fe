//! The key `telegram`, and the ids that the settings have for groups of any platform.

use std::{borrow::Borrow, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use vicky_telegram::TelegramConfig;

use super::{Config, Id, models::PROXY_OFF, split_text_id};

/// Outside the key `telegram`, each of Telegram's ids starts with this.
pub(crate) const TELEGRAM_PREFIX: &str = "telegram:";

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Telegram {
    /// The bot's token, from @BotFather.
    token: String,
    /// The address of the Bot API.
    api_url: String,
    /// An `http://`, `https://`, `socks5://` or `socks5h://` proxy. Unset: the top-level `proxy`, or else `HTTPS_PROXY` and its kin.
    proxy: Option<String>,
    /// The user ids of the bot's admins. They are heard in every chat. `/whoami` shows an id.
    pub(crate) admin_list: Vec<TelegramId>,
    /// Groups whose members are heard, such as `-1001234567890`. `"*"` means all.
    pub(crate) group_whitelist: Vec<TelegramId>,
    /// People who are heard in private. `"*"` means all.
    pub(crate) user_whitelist: Vec<TelegramId>,
    /// The least time between two messages to one person. 0 turns pacing off.
    send_interval_ms: u32,
    /// The least time between two messages to a group, in which Telegram allows 20 messages a minute.
    group_send_interval_ms: u32,
    /// A message that is older when it arrives is ignored. 0 for no limit.
    pub(crate) max_message_age_ms: u32,
    /// Whether the admins get the cause of an error in private, up to three in ten minutes.
    pub(crate) errors_to_admins: bool,
}

impl Default for Telegram {
    fn default() -> Self {
        let usual = TelegramConfig::new("");
        Self {
            token: usual.token,
            api_url: usual.api_url,
            proxy: None,
            admin_list: Vec::new(),
            group_whitelist: Vec::new(),
            user_whitelist: Vec::new(),
            send_interval_ms: usual.private_interval.as_millis() as u32,
            group_send_interval_ms: usual.group_interval.as_millis() as u32,
            max_message_age_ms: 300_000,
            errors_to_admins: true,
        }
    }
}

impl Config {
    /// The adapter's settings, if Telegram is on.
    pub(crate) fn telegram_adapter(&self) -> Option<TelegramConfig> {
        let given = self.telegram.as_ref()?;
        let proxy = given.proxy.as_deref().or(self.proxy()).filter(|proxy| *proxy != PROXY_OFF);
        Some(TelegramConfig {
            token: given.token.clone(),
            api_url: given.api_url.clone(),
            proxy: proxy.map(str::to_owned),
            group_interval: Duration::from_millis(given.group_send_interval_ms.into()),
            private_interval: Duration::from_millis(given.send_interval_ms.into()),
        })
    }

    /// The first key at fault, and why.
    pub(super) fn check_telegram(&self) -> Result<(), (String, String)> {
        for (key, ids, is_groups) in self.telegram.iter().flat_map(|given| {
            [
                ("adminList", &given.admin_list, false),
                ("userWhitelist", &given.user_whitelist, false),
                ("groupWhitelist", &given.group_whitelist, true),
            ]
        }) {
            if let Some(id) =
                ids.iter().find(|id| id.0 != "*" && id.0.starts_with('-') != is_groups)
            {
                let fault = format!(
                    "{} does not fit: a group's id starts with `-`, and a person's does not",
                    id.0
                );
                return Err((format!("telegram.{key}"), fault));
            }
        }
        let checked = self.telegram_adapter().map_or(Ok(()), |adapter| adapter.check());
        checked.map_err(|error| ("telegram".to_owned(), error.to_string()))
    }
}

/// The id of a Telegram user or group, or `*`. It may be written with or without its prefix.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "Id", description = "")]
pub(crate) struct TelegramId(String);

impl TryFrom<String> for TelegramId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let id = text.trim().trim_start_matches("group:").trim_start_matches("private:");
        match id.trim_start_matches(TELEGRAM_PREFIX) {
            "*" => Ok(Self("*".to_owned())),
            id if let Ok(id) = id.parse::<i64>() => Ok(Self(id.to_string())),
            _ => Err(format!("`{text}` is no Telegram id; /whoami shows the number")),
        }
    }
}

impl AsRef<str> for TelegramId {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

/// A key of `groups`: a QQ group's number, or a platform's name, a colon and a group's id there.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "Id", description = "")]
pub(crate) struct GroupId(String);

impl TryFrom<String> for GroupId {
    type Error = String;

    /// Only Telegram's groups have negative ids, so the prefix may be left out.
    fn try_from(text: String) -> Result<Self, String> {
        match text.trim().trim_start_matches(TELEGRAM_PREFIX).parse::<i64>() {
            Ok(id) if id < 0 => Ok(Self(format!("{TELEGRAM_PREFIX}{id}"))),
            _ if let Ok(id) = Id::try_from(text.clone()) => Ok(Self(id.as_ref().to_owned())),
            _ if split_text_id(text.trim()).is_some() => Ok(Self(text.trim().to_owned())),
            _ => Err(format!(
                "`{text}` is no group; write 300 for QQ, or an id as /whoami shows it, such as qqbot:OPENID or telegram:-100123"
            )),
        }
    }
}

impl AsRef<str> for GroupId {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for GroupId {
    fn borrow(&self) -> &str {
        &self.0
    }
}
