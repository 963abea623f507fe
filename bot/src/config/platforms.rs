//! What the sections of all chat platforms have in common: who is heard, and how ids are written.

use std::time::Duration;

use vicky_chat::{QQ, TEST_PLATFORM, is_platform_name};

use super::Config;

/// The platforms whose ids are numbers.
const NUMBERED_PLATFORMS: [&str; 2] = [QQ, vicky_telegram::PLATFORM];
/// The names that no added platform can have.
pub(crate) const RESERVED_PLATFORMS: [&str; 5] =
    [QQ, vicky_telegram::PLATFORM, vicky_qqbot::PLATFORM, vicky_satori::PLATFORM, TEST_PLATFORM];

/// The keys that each platform's section has. The lists have the platform's own ids.
pub(crate) struct PlatformSection<'a> {
    /// The platform's name in ids.
    pub(crate) platform: &'a str,
    /// Where the section is in the settings, such as `oneBot` or `adapters.irc`.
    pub(crate) key: String,
    pub(crate) admins: Vec<&'a str>,
    pub(crate) groups: Vec<&'a str>,
    pub(crate) users: Vec<&'a str>,
    pub(crate) max_message_age: Duration,
    pub(crate) errors_to_admins: bool,
}

/// Reads a [`PlatformSection`] from any of the structs that have its keys.
macro_rules! section {
    ($platform:expr, $key:expr, $given:expr) => {
        PlatformSection {
            platform: $platform,
            key: $key.into(),
            admins: $given.admin_list.iter().map(AsRef::as_ref).collect(),
            groups: $given.group_whitelist.iter().map(AsRef::as_ref).collect(),
            users: $given.user_whitelist.iter().map(AsRef::as_ref).collect(),
            max_message_age: Duration::from_millis($given.max_message_age_ms.into()),
            errors_to_admins: $given.errors_to_admins,
        }
    };
}

/// The platform and its own id, if `id` is of a platform whose ids are any text, as `irc:#tea` is.
pub(crate) fn split_text_id(id: &str) -> Option<(&str, &str)> {
    id.split_once(':').filter(|(platform, own)| {
        is_platform_name(platform) && !NUMBERED_PLATFORMS.contains(platform) && !own.is_empty()
    })
}

impl Config {
    /// The section of each chat platform that the settings name.
    pub(crate) fn platform_sections(&self) -> Vec<PlatformSection<'_>> {
        let built_in = [
            self.one_bot.as_ref().map(|given| section!(QQ, "oneBot", given)),
            self.telegram
                .as_ref()
                .map(|given| section!(vicky_telegram::PLATFORM, "telegram", given)),
            self.qq_bot.as_ref().map(|given| section!(vicky_qqbot::PLATFORM, "qqBot", given)),
            self.satori.as_ref().map(|given| section!(vicky_satori::PLATFORM, "satori", given)),
        ];
        let added = self
            .adapters
            .iter()
            .map(|(name, given)| section!(name, format!("adapters.{name}"), given));
        built_in.into_iter().flatten().chain(added).collect()
    }

    /// Each platform whose ids are any text, with its lists of admins, groups and users.
    pub(super) fn lists_of_text_ids(&mut self) -> Vec<(&str, [&mut Vec<String>; 3])> {
        macro_rules! lists {
            ($given:expr) => {
                [&mut $given.admin_list, &mut $given.group_whitelist, &mut $given.user_whitelist]
            };
        }
        let qq_bot = self.qq_bot.iter_mut().map(|given| (vicky_qqbot::PLATFORM, lists!(given)));
        let satori = self.satori.iter_mut().map(|given| (vicky_satori::PLATFORM, lists!(given)));
        let added = self.adapters.iter_mut().map(|(name, given)| (name.as_str(), lists!(given)));
        qq_bot.chain(satori).chain(added).collect()
    }

    /// Takes the platform's name off the ids that have it, because `/whoami` shows them so. The log
    /// also puts the kind of chat in front.
    pub(super) fn complete_platforms(&mut self) {
        for (name, lists) in self.lists_of_text_ids() {
            let prefix = format!("{name}:");
            for id in lists.into_iter().flatten() {
                // A Chinese keyboard types the wide colon.
                let typed = id.trim().replace('：', ":");
                let starts = ["", "group:", "private:"].map(|kind| format!("{kind}{prefix}"));
                let own = starts.iter().find_map(|start| typed.strip_prefix(start));
                own.unwrap_or(&typed).clone_into(id);
            }
        }
    }

    /// Whether `id` is of a built-in platform, of the test group, or of one that `adapters` names.
    pub(crate) fn knows_platform_of(&self, id: &str) -> bool {
        split_text_id(id).is_none_or(|(platform, _)| {
            RESERVED_PLATFORMS.contains(&platform) || self.adapters.contains_key(platform)
        })
    }

    /// The first key at fault, and why.
    pub(super) fn check_platforms(&self) -> Result<(), (String, String)> {
        let is_unfit =
            |name: &&String| !is_platform_name(name) || RESERVED_PLATFORMS.contains(&name.as_str());
        if let Some(name) = self.adapters.keys().find(is_unfit) {
            let fault = "write the name that the adapter gives, in lower-case letters; the built-in \
                         platforms have the top-level keys `oneBot`, `qqBot`, `telegram` and `satori`";
            return Err((format!("adapters.{name}"), fault.to_owned()));
        }
        for PlatformSection { key, admins, .. } in self.platform_sections() {
            if admins.iter().any(|id| *id == "*" || id.ends_with(":*")) {
                let fault = "`*` would make every stranger an admin; list the ids";
                return Err((format!("{key}.adminList"), fault.to_owned()));
            }
        }
        Ok(())
    }

    pub(crate) fn has_chat_platform(&self) -> bool {
        self.has_qq()
            || self.telegram.is_some()
            || self.qq_bot.is_some()
            || self.satori.is_some()
            || !self.adapters.is_empty()
    }

    /// A warning for each chat platform that has no admin.
    pub(crate) fn advice_on_admins(&self) -> Vec<String> {
        let sections = self.platform_sections().into_iter();
        let advice = |PlatformSection { key, .. }| {
            format!(
                "{key}.adminList is empty, so only the whitelists are heard, and nobody can use /why. \
                 Fill it in, or run `vicky pair`"
            )
        };
        sections.filter(|section| section.admins.is_empty()).map(advice).collect()
    }
}
