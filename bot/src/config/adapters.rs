//! The key `adapters`, for the chat platforms that a program has added with `Bot::adapter`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use vicky_chat::{QQ, TEST_PLATFORM, is_platform_name};

use super::{Config, Id};

/// The platforms that have top-level keys of their own.
const BUILT_IN_PLATFORMS: [&str; 2] = [QQ, vicky_telegram::PLATFORM];
/// The names that no added platform can have.
pub(crate) const RESERVED_PLATFORMS: [&str; 3] = [QQ, vicky_telegram::PLATFORM, TEST_PLATFORM];

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct AddedPlatform {
    /// The ids of the bot's admins. They are heard in every chat. `/whoami` shows an id.
    #[schemars(with = "Vec<Id>")]
    pub(crate) admin_list: Vec<String>,
    /// Groups whose members are heard. `"*"` means all.
    #[schemars(with = "Vec<Id>")]
    pub(crate) group_whitelist: Vec<String>,
    /// People who are heard in private. `"*"` means all.
    #[schemars(with = "Vec<Id>")]
    pub(crate) user_whitelist: Vec<String>,
    /// A message that is older when it arrives is ignored. 0 for no limit.
    pub(crate) max_message_age_ms: u32,
    /// Whether the admins get the cause of an error in private, up to three in ten minutes.
    pub(crate) errors_to_admins: bool,
    /// The adapter's own settings, such as its address and its token.
    pub(crate) settings: Map<String, Value>,
}

impl Default for AddedPlatform {
    fn default() -> Self {
        Self {
            admin_list: Vec::new(),
            group_whitelist: Vec::new(),
            user_whitelist: Vec::new(),
            max_message_age_ms: 300_000,
            errors_to_admins: true,
            settings: Map::new(),
        }
    }
}

/// The platform and its own id, if `id` has the form of an added platform's, as `irc:#tea` does.
pub(crate) fn split_added_id(id: &str) -> Option<(&str, &str)> {
    id.split_once(':').filter(|(platform, own)| {
        is_platform_name(platform) && !BUILT_IN_PLATFORMS.contains(platform) && !own.is_empty()
    })
}

impl Config {
    /// Takes the platform's name off the ids that have it, because `/whoami` shows them so.
    pub(super) fn complete_adapters(&mut self) {
        for (name, given) in &mut self.adapters {
            let prefix = format!("{name}:");
            let lists =
                [&mut given.admin_list, &mut given.group_whitelist, &mut given.user_whitelist];
            for id in lists.into_iter().flatten() {
                *id = id.trim().strip_prefix(&prefix).unwrap_or(id.trim()).to_owned();
            }
        }
    }

    /// Whether `id` is of QQ, of Telegram, of the test group, or of a platform that `adapters` names.
    pub(crate) fn knows_platform_of(&self, id: &str) -> bool {
        split_added_id(id).is_none_or(|(platform, _)| {
            platform == TEST_PLATFORM || self.adapters.contains_key(platform)
        })
    }

    /// The first key at fault, and why.
    pub(super) fn check_adapters(&self) -> Result<(), (String, String)> {
        for (name, given) in &self.adapters {
            if !is_platform_name(name) || RESERVED_PLATFORMS.contains(&name.as_str()) {
                let fault = "write the name that the adapter gives, in lower-case letters; \
                             QQ and Telegram have the top-level keys `oneBot` and `telegram`";
                return Err((format!("adapters.{name}"), fault.to_owned()));
            }
            if given.admin_list.iter().any(|id| id == "*") {
                let fault = "`*` would make every stranger an admin; list the ids";
                return Err((format!("adapters.{name}.adminList"), fault.to_owned()));
            }
        }
        Ok(())
    }
}
