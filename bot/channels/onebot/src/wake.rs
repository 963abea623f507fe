//! Whether a message is for the bot.

use std::time::Duration;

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

/// What the channel made of a message.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Verdict {
    Private,
    Mention,
    Reply,
    Word,
    Chance,

    Chatter,
    CoolingDown,
    Paused,

    NotListed,
    SwitchedOff,
    Own,
    Repeated,
    Stale,
    OtherAccount,
}

impl Verdict {
    pub(crate) fn wakes(self) -> bool {
        matches!(self, Self::Private | Self::Mention | Self::Reply | Self::Word | Self::Chance)
    }

    /// Whether hooks and commands get the message.
    pub(crate) fn is_heard(self) -> bool {
        self.wakes() || matches!(self, Self::Chatter | Self::CoolingDown | Self::Paused)
    }

    pub(crate) fn in_words(self, language: Language) -> &'static str {
        let (english, chinese) = match self {
            Self::Private => ("It woke the bot: a private chat.", "已唤醒：私聊。"),
            Self::Mention => ("It woke the bot: an @.", "已唤醒：被 @。"),
            Self::Reply => ("It woke the bot: a reply to it.", "已唤醒：回复了机器人。"),
            Self::Word => ("It woke the bot: a wake word.", "已唤醒：含唤醒词。"),
            Self::Chance => ("It woke the bot by chance, unasked.", "已唤醒：随机插话。"),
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
                "Ignored: the chat is not in oneBot.groupWhitelist or oneBot.userWhitelist.",
                "已忽略：不在 oneBot.groupWhitelist 或 oneBot.userWhitelist 中。",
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
                "Ignored: it was older than oneBot.maxMessageAgeMs when it came.",
                "已忽略：送达时已超过 oneBot.maxMessageAgeMs。",
            ),
            Self::OtherAccount => (
                "Ignored: another of the bot's accounts takes it.",
                "已忽略：由机器人的另一个账号处理。",
            ),
        };
        language.pick(english, chinese)
    }
}
