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
}

impl Default for WakeRules {
    fn default() -> Self {
        Self { words: Vec::new(), on_reply: true, chance: 0.0, cooldown: Duration::from_secs(300) }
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
}

impl Verdict {
    pub(crate) fn wakes(self) -> bool {
        self.is_question() || matches!(self, Self::Chance | Self::PossibleReply)
    }

    /// Whether its sender surely waits for an answer.
    pub(crate) fn is_question(self) -> bool {
        matches!(self, Self::Private | Self::Mention | Self::Reply | Self::Word | Self::Upgraded)
    }

    /// Whether nothing may answer the message, not even a command.
    pub(crate) fn is_silenced(self) -> bool {
        matches!(self, Self::Paused | Self::Muted)
    }

    /// Whether hooks and commands get the message.
    pub(crate) fn is_heard(self) -> bool {
        self.wakes() || self.is_silenced() || matches!(self, Self::Chatter | Self::CoolingDown)
    }

    /// `settings_key` is the key under which the platform is configured, such as `oneBot`.
    pub(crate) fn in_words(self, language: Language, settings_key: &str) -> Cow<'static, str> {
        let (english, chinese) = match self {
            Self::Private => ("It woke the bot: a private chat.", "已唤醒：私聊。"),
            Self::Mention => ("It woke the bot: an @.", "已唤醒：被 @。"),
            Self::Reply => ("It woke the bot: a reply to it.", "已唤醒：回复了机器人。"),
            Self::Word => ("It woke the bot: a wake word.", "已唤醒：含唤醒词。"),
            Self::Chance => ("It woke the bot by chance, unasked.", "已唤醒：随机插话。"),
            Self::PossibleReply => {
                ("It replies to a message that is being looked up.", "正在查询它所回复的消息。")
            }
            Self::Upgraded => ("It woke the bot before an upgrade.", "已唤醒：升级前收到的消息。"),
            Self::Reminder => ("A reminder came due.", "提醒到期。"),
            Self::Muted => (
                "It did not wake the bot, which is muted in this group.",
                "未唤醒：机器人在本群被禁言。",
            ),
            Self::Chatter => (
                "It did not wake the bot: no @, no reply to it and no wake word.",
                "未唤醒：没有 @、没有回复机器人，也没有唤醒词。",
            ),
            Self::CoolingDown => (
                "It did not wake the bot, which has joined in unasked too recently.",
                "未唤醒：随机插话还在冷却中。",
            ),
            Self::Paused => (
                "It did not wake the bot: its sender is paused for seeming to be a bot.",
                "未唤醒：发送者疑似机器人，已暂停回应。",
            ),
            Self::NotListed => (
                "Ignored: the chat is not in KEY.groupWhitelist or KEY.userWhitelist.",
                "已忽略：不在 KEY.groupWhitelist 或 KEY.userWhitelist 中。",
            ),
            Self::SwitchedOff => (
                "Ignored: the group is switched off. /group ID enabled on undoes that.",
                "已忽略：这个群已被关闭，可用 /group 群号 enabled on 开启。",
            ),
            Self::Own => ("Ignored: it is the bot's own.", "已忽略：这是机器人自己的消息。"),
            Self::Repeated => {
                ("It came again, and that was ignored.", "同一条消息再次送达，已忽略。")
            }
            Self::Stale => (
                "Ignored: it was older than KEY.maxMessageAgeMs when it came.",
                "已忽略：送达时已超过 KEY.maxMessageAgeMs。",
            ),
            Self::OpenCommand => (
                "Its sender is on no whitelist, but anyone may use this command in private.",
                "发送者不在白名单中，但任何人都可以在私聊中使用这条命令。",
            ),
            Self::OtherAccount => (
                "Ignored: another of the bot's accounts takes it.",
                "已忽略：由机器人的另一个账号处理。",
            ),
        };
        let words = language.pick(english, chinese);
        if matches!(self, Self::NotListed | Self::Stale) {
            words.replace("KEY", settings_key).into()
        } else {
            words.into()
        }
    }
}
