//! Whether a message is for the bot.

use std::{borrow::Cow, time::Duration};

use serde::{Deserialize, Serialize};
use vicky_core::Language;

/// What wakes the bot in a group, besides an @.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct WakeRules {
    /// Words that wake it wherever they stand in a message, in any letter case.
    pub words: Vec<String>,
    /// Whether a reply to one of its messages does. Default: yes.
    pub on_reply: bool,
    /// The chance, from 0 to 1, that it considers joining in on any other message. Default: 0.
    pub chance: f64,
    /// The least time between two such occasions in a group. Default: 5 minutes.
    pub cooldown: Duration,
    /// Whether a poke does. Default: yes.
    pub on_poke: bool,
    /// If a model judges whether to join in: the least time between two judgements in a group. The
    /// cool-down then counts from when the bot has really spoken. Default: none.
    pub judge_interval: Option<Duration>,
}

impl Default for WakeRules {
    fn default() -> Self {
        Self {
            words: Vec::new(),
            on_reply: true,
            chance: 0.0,
            cooldown: Duration::from_secs(300),
            on_poke: true,
            judge_interval: None,
        }
    }
}

/// Why a message did or did not wake the bot. The inbox and the chat log store it, so only add to it.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Verdict {
    Private,
    Mention,
    Reply,
    Word,
    Poke,
    Chance,
    /// It replies to a message whose author has yet to be looked up.
    PossibleReply,
    /// Version 0.1.0 has stored it, without the reason.
    Upgraded,

    Chatter,
    CoolingDown,
    Paused,
    Muted,

    Reminder,
    NotListed,
    SwitchedOff,
    Own,
    Repeated,
    Stale,
    OtherAccount,
    /// Someone who is on no whitelist has typed a command that is open to all.
    OpenCommand,
    /// Someone has typed `/group`, `/why` or `/forget` where a moderator has switched the bot off.
    WhileOff,
}

impl Verdict {
    pub(crate) fn wakes(self) -> bool {
        self.is_question() || matches!(self, Self::Chance | Self::PossibleReply)
    }

    /// Whether its sender surely waits for an answer.
    pub(crate) fn is_question(self) -> bool {
        matches!(
            self,
            Self::Private | Self::Mention | Self::Reply | Self::Word | Self::Poke | Self::Upgraded
        )
    }

    /// Whether nothing may answer the message, not even a command.
    pub(crate) fn is_silenced(self) -> bool {
        matches!(self, Self::Paused | Self::Muted)
    }

    /// Whether it may run as a command, although its chat is not heard.
    pub(crate) fn is_command_only(self) -> bool {
        matches!(self, Self::OpenCommand | Self::WhileOff)
    }

    /// Whether hooks and commands get the message.
    pub(crate) fn is_heard(self) -> bool {
        self.wakes() || self.is_silenced() || matches!(self, Self::Chatter | Self::CoolingDown)
    }

    /// `settings_key` is the key under which the platform is configured, such as `oneBot`.
    pub(crate) fn in_words(self, language: Language, settings_key: &str) -> Cow<'static, str> {
        let texts = language.texts();
        let words = match self {
            Self::Private => texts.verdict_private(),
            Self::Mention => texts.verdict_mention(),
            Self::Reply => texts.verdict_reply(),
            Self::Word => texts.verdict_word(),
            Self::Poke => texts.verdict_poke(),
            Self::WhileOff => texts.verdict_while_off(),
            Self::Chance => texts.verdict_chance(),
            Self::PossibleReply => texts.verdict_possible_reply(),
            Self::Upgraded => texts.verdict_upgraded(),
            Self::Reminder => texts.verdict_reminder(),
            Self::Muted => texts.verdict_muted(),
            Self::Chatter => texts.verdict_chatter(),
            Self::CoolingDown => texts.verdict_cooling_down(),
            Self::Paused => texts.verdict_paused(),
            Self::NotListed => return texts.verdict_not_listed(settings_key).into(),
            Self::SwitchedOff => texts.verdict_switched_off(),
            Self::Own => texts.verdict_own(),
            Self::Repeated => texts.verdict_repeated(),
            Self::Stale => return texts.verdict_stale(settings_key).into(),
            Self::OpenCommand => texts.verdict_open_command(),
            Self::OtherAccount => texts.verdict_other_account(),
        };
        words.into()
    }
}
