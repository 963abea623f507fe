//! The key `satori`, for the platforms behind a Satori server.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use vicky_satori::SatoriConfig;

use super::{Config, Id, values::HostPattern};

const MIN_MESSAGE_CHARS: u32 = 100;

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Satori {
    /// The server's address, before `/v1`. That of Koishi ends in `/satori`.
    url: String,
    /// The server's token, if it has one.
    token: String,
    /// The bot's admins, each as `PLATFORM:ID`, such as `discord:42`. `/whoami` shows an id.
    #[schemars(with = "Vec<Id>")]
    pub(crate) admin_list: Vec<String>,
    /// Channels whose members are heard, each as `PLATFORM:ID`. `"discord:*"` means all of one platform, and `"*"` all.
    #[schemars(with = "Vec<Id>")]
    pub(crate) group_whitelist: Vec<String>,
    /// People who are heard in private, written in the same way.
    #[schemars(with = "Vec<Id>")]
    pub(crate) user_whitelist: Vec<String>,
    /// The least time between two messages to one chat. 0 turns pacing off.
    send_interval_ms: u32,
    /// A longer message is sent in pieces. The default suits Discord, which takes 2,000.
    #[schemars(range(min = MIN_MESSAGE_CHARS))]
    max_message_chars: u32,
    /// Hosts with private addresses that people's files may be fetched from, such as `nas.lan:8080`. Strangers may be able to choose the path.
    media_hosts: Vec<HostPattern>,
    /// A message that is older when it arrives is ignored. 0 for no limit.
    pub(crate) max_message_age_ms: u32,
    /// Whether the admins get the cause of an error in private, up to three in ten minutes.
    pub(crate) errors_to_admins: bool,
}

impl Default for Satori {
    fn default() -> Self {
        Self {
            url: "http://127.0.0.1:5140".to_owned(),
            token: String::new(),
            max_message_chars: 1900,
            media_hosts: Vec::new(),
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
    /// The adapter's settings, if Satori is on.
    pub(crate) fn satori_adapter(&self) -> Option<SatoriConfig> {
        self.satori.as_ref().map(|given| SatoriConfig {
            url: given.url.clone(),
            token: given.token.clone(),
            send_interval: Duration::from_millis(given.send_interval_ms.into()),
            max_chars: given.max_message_chars as usize,
            media_hosts: given.media_hosts.iter().map(|host| host.0.clone()).collect(),
        })
    }

    /// The first key at fault, and why.
    pub(super) fn check_satori(&self) -> Result<(), (String, String)> {
        let (Some(given), Some(adapter)) = (&self.satori, self.satori_adapter()) else {
            return Ok(());
        };
        if given.max_message_chars < MIN_MESSAGE_CHARS {
            let fault = format!("it must be at least {MIN_MESSAGE_CHARS}");
            return Err(("satori.maxMessageChars".to_owned(), fault));
        }
        let has_platform = |id: &str| {
            id.split_once(':').is_some_and(|(platform, own)| {
                !platform.is_empty() && !platform.contains(char::is_uppercase) && !own.is_empty()
            })
        };
        for (key, ids) in [
            ("adminList", &given.admin_list),
            ("groupWhitelist", &given.group_whitelist),
            ("userWhitelist", &given.user_whitelist),
        ] {
            if let Some(id) = ids.iter().find(|id| *id != "*" && !has_platform(id)) {
                let fault = format!(
                    "`{id}` names no platform in lower case; write it as /whoami shows it, such as discord:42"
                );
                return Err((format!("satori.{key}"), fault));
            }
        }
        adapter.check().map_err(|error| ("satori".to_owned(), error.to_string()))
    }
}
