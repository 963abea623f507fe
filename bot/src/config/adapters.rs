//! The key `adapters`, for the chat platforms that a program has added with `Bot::adapter`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Id;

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
