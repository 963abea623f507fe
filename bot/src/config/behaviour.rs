//! The keys for manners and budgets, and what can differ between groups.

use std::{collections::BTreeMap, num::NonZeroU32};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use vicky_core::Pace;

use super::{
    TELEGRAM_PREFIX, split_text_id,
    values::{Amount, Chance, HttpUrl, Id},
};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Group {
    /// Whether its members are heard. Unset: as its platform's `groupWhitelist` says.
    pub(crate) enabled: Option<bool>,
    /// This group's persona file.
    pub(crate) agent_md: Option<String>,
    /// Text that is added to the persona here.
    pub(crate) persona: Option<String>,
    /// The ids of this group's [moderators](groups.md#moderators), or `false` for none. Unset: its owner and administrators on the platform.
    pub(crate) moderators: Option<Moderators>,
    /// The text that a moderator has added to the persona.
    #[schemars(skip)]
    pub(crate) moderator_persona: Option<String>,
    /// Whether a moderator has switched the bot off.
    #[schemars(skip)]
    pub(crate) paused: Option<bool>,
    /// The scripts that a moderator has switched off.
    #[schemars(skip)]
    pub(crate) paused_scripts: BTreeMap<String, bool>,
    /// This group's mode.
    pub(crate) mode: Option<String>,
    /// This group's model: a name from `models`, or any on the main model's server.
    pub(crate) model: Option<String>,
    /// Switches tools on or off here, by name, or under `"*"` all that are not named.
    pub(crate) tools: BTreeMap<String, bool>,
    /// Switches scripts on or off here, with their tools, commands, hooks and messages: by name, or under `"*"` all that are not named.
    pub(crate) scripts: BTreeMap<String, bool>,
    /// Switches skills or groups of skills on or off here, by name, or under `"*"` all that are not named.
    pub(crate) skills: BTreeMap<String, bool>,
    /// Whether this group has a memory. Unset: as `memory.enabled` says.
    pub(crate) memory: Option<bool>,
    /// Grants or denies collections of documents here, by name, or under `"*"` all that are not named.
    pub(crate) knowledge: BTreeMap<String, bool>,
    /// The keys of `wake` that differ here.
    pub(crate) wake: Wake,
    /// The keys of `replies` that differ here.
    pub(crate) replies: Replies,
    /// The keys of `limits.group` that differ here.
    pub(crate) limits: Allowance,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected false, or a list of ids such as [20002]")]
pub(crate) enum Moderators {
    OfPlatform(bool),
    Listed(Vec<PersonId>),
}

/// A person's id on any platform, as a number or as text, and perhaps after an `@`. An id that is
/// no number must have its platform's name, as in `irc:ann`.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(with = "Id", description = "")]
pub(crate) struct PersonId(String);

impl TryFrom<Value> for PersonId {
    type Error = &'static str;

    fn try_from(given: Value) -> Result<Self, &'static str> {
        let text = given.as_str().map_or_else(|| given.to_string(), str::to_owned);
        let id = text.trim().trim_start_matches('@').trim_start_matches(TELEGRAM_PREFIX);
        let number = vicky_core::text::read_number::<u64>(id).map(|id| id.to_string());
        let added = || split_text_id(id).map(|_| id.to_owned());
        number.or_else(added).map(Self).ok_or("it is no id")
    }
}

impl AsRef<str> for PersonId {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Replies {
    /// Whether an answer quotes its question when other messages came between. Unset: true.
    pub(crate) quote: Option<bool>,
    /// Whether tables, formulas and long code are sent as pictures. Unset: true.
    pub(crate) pictures: Option<bool>,
    /// Whether a short answer goes as a few messages, with pauses as for typing. Unset: false.
    pub(crate) split: Option<bool>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Transcription {
    /// The address before `/audio/transcriptions`.
    pub(crate) base_url: HttpUrl,
    /// That server's key.
    #[serde(default)]
    pub(crate) api_key: String,
    /// The model's name, such as `whisper-1`.
    pub(crate) model: String,
    /// The language that is spoken, such as `zh`. Unset: the server guesses.
    pub(crate) language: Option<String>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Wake {
    /// Words that wake the bot anywhere in a message, in any letter case. One in Latin letters must stand alone there.
    pub(crate) words: Option<Vec<String>>,
    /// Whether a reply to one of its messages wakes it. Unset: true.
    pub(crate) on_reply: Option<bool>,
    /// Whether a poke wakes it. Unset: true.
    pub(crate) on_poke: Option<bool>,
    /// The chance, from 0 to 1, that the model is shown any other message and may join in. Unset: 0, or 1 with `judge`.
    pub(crate) chance: Option<Chance>,
    /// Whether `backgroundModel` first judges if such a message is a moment to join in. Unset: false.
    pub(crate) judge: Option<bool>,
    /// The least time between two judgements in a group. Unset: 60000.
    pub(crate) judge_interval_ms: Option<u32>,
    /// The least time between two occasions to join in. With `judge`, it counts from when the bot has spoken. Unset: 300000.
    pub(crate) cooldown_ms: Option<u32>,
    /// How long a person must pause before their messages get one answer together. Unset: 0.
    pub(crate) settle_ms: Option<u32>,
}

impl Wake {
    /// These keys, and those of `general` where none is set here.
    pub(crate) fn over(&self, general: &Self) -> Self {
        Self {
            words: self.words.clone().or_else(|| general.words.clone()),
            on_reply: self.on_reply.or(general.on_reply),
            on_poke: self.on_poke.or(general.on_poke),
            chance: self.chance.or(general.chance),
            judge: self.judge.or(general.judge),
            judge_interval_ms: self.judge_interval_ms.or(general.judge_interval_ms),
            cooldown_ms: self.cooldown_ms.or(general.cooldown_ms),
            settle_ms: self.settle_ms.or(general.settle_ms),
        }
    }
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
    /// Tokens from midnight to midnight, of which cached and embedded ones count by their price. 0 for no limit.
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
    /// For a million that come from the provider's cache. Unset: as `input` for the cost, and a tenth of that for budgets.
    cached_input: Option<Amount>,
    /// For a million tokens of answer.
    output: Amount,
}

impl From<Price> for vicky_core::Price {
    fn from(Price { input, cached_input, output }: Price) -> Self {
        match cached_input {
            Some(cached_input) => Self::new(input.0, cached_input.0, output.0),
            None => Self::without_cache(input.0, output.0),
        }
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
