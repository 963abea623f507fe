//! The keys for manners and budgets, and what can differ between groups.

use std::{collections::BTreeMap, num::NonZeroU32};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use vicky_core::Pace;

use super::values::{Amount, Chance};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Group {
    /// Whether its members are heard. Unset: as its platform's `groupWhitelist` says.
    pub(crate) enabled: Option<bool>,
    /// This group's persona file.
    pub(crate) agent_md: Option<String>,
    /// This group's mode.
    pub(crate) mode: Option<String>,
    /// This group's model: a name from `models`, or any on the main model's server.
    pub(crate) model: Option<String>,
    /// Switches tools on or off here, by name, or under `"*"` all that are not named.
    pub(crate) tools: BTreeMap<String, bool>,
    /// The same for scripts, with their tools, commands, hooks and messages.
    pub(crate) scripts: BTreeMap<String, bool>,
    /// The same for skills and their groups.
    pub(crate) skills: BTreeMap<String, bool>,
    /// Whether this group has a memory. Unset: as `memory.enabled` says.
    pub(crate) memory: Option<bool>,
    /// Grants or denies collections of documents here, by name, or under `"*"` all that are not named.
    pub(crate) knowledge: BTreeMap<String, bool>,
    /// The keys of `wake` that differ here.
    pub(crate) wake: Wake,
    /// The keys of `limits.group` that differ here.
    pub(crate) limits: Allowance,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Wake {
    /// Words that wake the bot wherever they stand in a message, in any letter case.
    pub(crate) words: Option<Vec<String>>,
    /// Whether a reply to one of its messages wakes it. Unset: true.
    pub(crate) on_reply: Option<bool>,
    /// The chance, from 0 to 1, that the model is shown any other message and may join in. Unset: 0.
    pub(crate) chance: Option<Chance>,
    /// The least time between two such occasions in a group. Unset: 300000.
    pub(crate) cooldown_ms: Option<u32>,
    /// How long a person must pause before their messages get one answer together. Unset: 0.
    pub(crate) settle_ms: Option<u32>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Limits {
    /// False lifts all rates, budgets and caps on sending, and the bot-loop breaker.
    pub(crate) enabled: bool,
    /// For each person. Unset: 12 turns a minute and 500,000 tokens a day.
    pub(crate) user: Allowance,
    /// For each group. Unset: 30 and 3,000,000.
    pub(crate) group: Allowance,
    /// For each script's `vicky.llm`. Unset: 20 and 300,000.
    pub(crate) script: Allowance,
    /// For everything together, admins too. Unset: 120 and 10,000,000.
    pub(crate) overall: Allowance,
    /// Commands from each person but the admins in any 60 seconds. 0 for no limit.
    pub(crate) commands_per_minute: u32,
}

impl Default for Limits {
    fn default() -> Self {
        let [user, group, script, overall] = Default::default();
        Self { enabled: true, user, group, script, overall, commands_per_minute: 20 }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Allowance {
    /// Turns in any 60 seconds. 0 for no limit.
    turns_per_minute: Option<u32>,
    /// Input and output tokens from midnight to midnight. 0 for no limit.
    tokens_per_day: Option<u64>,
}

impl Allowance {
    fn over(self, base: vicky_core::Allowance) -> vicky_core::Allowance {
        vicky_core::Allowance::new(
            self.turns_per_minute.unwrap_or(base.turns_per_minute),
            self.tokens_per_day.unwrap_or(base.tokens_per_day),
        )
    }
}

impl Limits {
    pub(crate) fn in_group(&self, group: &Group) -> vicky_core::Limits {
        let (mut limits, usual) = (vicky_core::Limits::default(), vicky_core::Allowance::new);
        if self.enabled {
            limits.user = self.user.over(usual(12, 500_000));
            limits.group = group.limits.over(self.group.over(usual(30, 3_000_000)));
            limits.script = self.script.over(usual(20, 300_000));
            limits.overall = self.overall.over(usual(120, 10_000_000));
            limits.commands_per_minute = self.commands_per_minute;
        }
        limits
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Retention {
    /// Days for which the messages of chats are stored, for quotes, `get_messages` and `/why`. With 0, only the latest are held in memory.
    pub(crate) chat_log_days: u32,
    /// Days after which turns are deleted, unless a chat's present context still has them. Unset keeps all.
    pub(crate) history_days: Option<NonZeroU32>,
}

impl Default for Retention {
    fn default() -> Self {
        Self { chat_log_days: 3, history_days: None }
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Price {
    /// For a million tokens of prompt.
    input: Amount,
    /// For a million that come from the provider's cache. Unset: as `input`.
    cached_input: Option<Amount>,
    /// For a million tokens of answer.
    output: Amount,
}

impl From<Price> for vicky_core::Price {
    fn from(Price { input, cached_input, output }: Price) -> Self {
        Self::new(input.0, cached_input.unwrap_or(input).0, output.0)
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Steering {
    #[serde(alias = "all-at-once")]
    All,
    OneAtATime,
    Off,
}

impl From<Steering> for Option<Pace> {
    fn from(steering: Steering) -> Self {
        match steering {
            Steering::All => Some(Pace::AllAtOnce),
            Steering::OneAtATime => Some(Pace::OneAtATime),
            Steering::Off => None,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum FollowUp {
    #[serde(alias = "all-at-once")]
    All,
    OneAtATime,
}

impl From<FollowUp> for Pace {
    fn from(follow_up: FollowUp) -> Self {
        match follow_up {
            FollowUp::All => Self::AllAtOnce,
            FollowUp::OneAtATime => Self::OneAtATime,
        }
    }
}
