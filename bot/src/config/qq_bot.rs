//! The key `qqBot`, for QQ's official bot API.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use vicky_qqbot::QqBotConfig;

use super::{Config, Id};

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct QqBot {
    /// The bot's AppID, from q.qq.com.
    app_id: String,
    /// The bot's AppSecret.
    secret: String,
    /// The address of the API.
    api_url: String,
    /// The openids of the bot's admins, which are no QQ numbers. `/whoami` shows one, and `/pair` needs none.
    #[schemars(with = "Vec<Id>")]
    pub(crate) admin_list: Vec<String>,
    /// Groups whose members are heard, by their openids. `"*"` means all.
    #[schemars(with = "Vec<Id>")]
    pub(crate) group_whitelist: Vec<String>,
    /// People who are heard in private. `"*"` means all.
    #[schemars(with = "Vec<Id>")]
    pub(crate) user_whitelist: Vec<String>,
    /// The least time between two messages to one chat. 0 turns pacing off.
    send_interval_ms: u32,
    /// A message that is older when it arrives is ignored. 0 for no limit.
    pub(crate) max_message_age_ms: u32,
    /// Whether the admins get the cause of an error in private, up to three in ten minutes.
    pub(crate) errors_to_admins: bool,
}

impl Default for QqBot {
    fn default() -> Self {
        Self {
            app_id: String::new(),
            secret: String::new(),
            api_url: "https://api.bot.qq.com".to_owned(),
            admin_list: Vec::new(),
            group_whitelist: Vec::new(),
            user_whitelist: Vec::new(),
            send_interval_ms: 1000,
            max_message_age_ms: 300_000,
            errors_to_admins: true,
        }
    }
}

impl Config {
    /// The adapter's settings, if the official API is on.
    pub(crate) fn qq_bot_adapter(&self) -> Option<QqBotConfig> {
        self.qq_bot.as_ref().map(|given| QqBotConfig {
            app_id: given.app_id.clone(),
            secret: given.secret.clone(),
            api_url: given.api_url.clone(),
            send_interval: Duration::from_millis(given.send_interval_ms.into()),
        })
    }

    /// Gives warnings, or else the first fault, each with its key.
    pub(super) fn check_qq_bot(&self) -> Result<Vec<(String, String)>, (String, String)> {
        let (Some(given), Some(adapter)) = (&self.qq_bot, self.qq_bot_adapter()) else {
            return Ok(Vec::new());
        };
        adapter.check().map_err(|error| ("qqBot".to_owned(), error.to_string()))?;
        let lists = [
            ("adminList", &given.admin_list),
            ("groupWhitelist", &given.group_whitelist),
            ("userWhitelist", &given.user_whitelist),
        ];
        let warnings = lists.into_iter().filter_map(|(key, ids)| {
            let number = ids.iter().find(|id| id.parse::<u64>().is_ok())?;
            let warning = format!(
                "{number} looks like a QQ number, which the official API never shows; /whoami shows the openid"
            );
            Some((format!("qqBot.{key}"), warning))
        });
        Ok(warnings.collect())
    }
}
