//! What the agent itself says in a chat.

use crate::{
    ProviderErrorKind as Kind,
    agent::ending::TurnError,
    language::Language,
    meter::limits::{Account, LimitError},
    session::SessionError,
    tool::CallError,
};

/// The line for something that the person can put right, and the operator need not hear of.
pub(crate) fn refusal(language: Language, error: &TurnError) -> Option<String> {
    let (english, chinese) = match error {
        TurnError::Busy => (
            "Too many messages are waiting. Try again in a moment.",
            "排队的消息太多了，请稍后再试。",
        ),
        TurnError::TooLong { limit } => {
            return Some(language.pick(
                format!("That message is too long: the limit is {limit} characters."),
                format!("消息太长了：最多 {limit} 个字符。"),
            ));
        }
        TurnError::Interrupted => (
            "I was interrupted too long ago, or too often, to answer that now. Ask again if you still need it.",
            "我中断得太久或太多次，没法再回答这条消息了。如果还需要，请再问一次。",
        ),
        TurnError::OutcomeUnknown { name } => {
            return Some(language.pick(
format!("A restart interrupted {name}, so its outcome is unknown. Check before you try again."),
format!("{name} 被重启打断了，结果未知。请先确认，再决定是否重试。"),
));
        }
        TurnError::Command(CallError::Failed(error)) => {
            return error.public_message().map(str::to_owned);
        }
        TurnError::Command(CallError::Forbidden(_)) => {
            ("You are not allowed to use that command.", "你没有权限使用这个命令。")
        }
        TurnError::Command(CallError::Refused(_)) => {
            ("Risky actions are switched off here.", "这里已禁用高风险操作。")
        }
        TurnError::Session(error) => match error {
            SessionError::Unknown => ("There is no such session.", "没有这个会话。"),
            SessionError::Ambiguous => (
                "That fits more than one session; give more of its id.",
                "符合的会话不止一个，请写出更完整的编号。",
            ),
            SessionError::NoSuchTurn => ("There is no such turn here.", "这里没有这一轮对话。"),
            SessionError::BadName => {
                ("A name is one line of 1 to 64 characters.", "名称须为一行，1 到 64 个字符。")
            }
            SessionError::NothingOld => {
                ("There are no old turns to summarise.", "没有可压缩的旧对话。")
            }
            SessionError::Vetoed => {
                ("A script has kept the context.", "有脚本阻止了对上下文的改动。")
            }
        },
        _ => return None,
    };
    Some(language.pick(english, chinese).to_owned())
}

pub(crate) fn limit_reached(language: Language, limit: &LimitError) -> &'static str {
    let (english, chinese) = match limit {
        LimitError::Rate(Account::User(_), _) => {
            ("You are asking too fast. Try again in a minute.", "你问得太快了，请一分钟后再试。")
        }
        LimitError::Commands(..) => (
            "You are sending commands too fast. Try again in a minute.",
            "你的命令发得太快了，请一分钟后再试。",
        ),
        LimitError::Rate(..) => (
            "I am getting too many questions. Try again in a minute.",
            "提问的人太多了，请一分钟后再试。",
        ),
        LimitError::Tokens(Account::User(_), _) => (
            "Your budget for today is too low for that. Try again tomorrow.",
            "你今天剩余的额度不够了，请明天再来。",
        ),
        LimitError::Tokens(Account::Group(_), _) => (
            "This group's budget for today is too low for that. Try again tomorrow.",
            "本群今天剩余的额度不够了，请明天再来。",
        ),
        LimitError::Tokens(..) => (
            "My budget for today is too low for that. Try again tomorrow.",
            "我今天剩余的额度不够了，请明天再来。",
        ),
    };
    language.pick(english, chinese)
}

pub(crate) fn limit_in_figures(language: Language, limit: &LimitError) -> String {
    match limit {
        LimitError::Rate(account, turns) => {
            format!("{account}, {turns} {}", language.pick("turns a minute", "轮/分钟"))
        }
        LimitError::Commands(account, commands) => {
            format!("{account}, {commands} {}", language.pick("commands a minute", "条命令/分钟"))
        }
        LimitError::Tokens(account, tokens) => {
            format!("{account}, {tokens} {}", language.pick("tokens a day", "token/天"))
        }
    }
}

pub(crate) fn failure(language: Language, error: &TurnError, id: &str) -> String {
    let (english, chinese) = match error {
        TurnError::Provider(error) => match error.kind() {
            Kind::NotConfigured => ("No model is set up yet.", "还没有配置模型。"),
            Kind::Auth => {
                ("The model's provider refused the API key.", "模型服务拒绝了 API 密钥。")
            }
            Kind::Quota => ("The model's account is out of credit.", "模型账户的额度已用完。"),
            Kind::RateLimit => ("The model is busy. Try again soon.", "模型繁忙，请稍后再试。"),
            Kind::Unavailable => ("The model is not available.", "模型服务暂时不可用。"),
            Kind::Timeout => ("The model took too long.", "模型响应超时。"),
            Kind::ContextOverflow => (
                "That was too much for the model. Ask again, with less if you can.",
                "超出了模型的长度上限，请精简后再问一次。",
            ),
            Kind::Moderated => {
                ("The provider's content filter stopped this.", "内容被模型服务的审核拦截了。")
            }
            Kind::UnknownModel => (
                "The provider does not offer the configured model.",
                "模型服务不提供所配置的模型。",
            ),
            Kind::Rejected | Kind::Malformed => {
                ("The request to the model failed.", "模型请求失败。")
            }
        },
        TurnError::EmptyAnswer => ("The model gave no answer.", "模型没有给出回答。"),
        TurnError::Store(_) => ("The history could not be read or saved.", "聊天记录读写失败。"),
        TurnError::Command(CallError::Timeout(_)) => {
            ("The command took too long.", "命令执行超时。")
        }
        TurnError::Command(_) => ("The command failed.", "命令执行失败。"),
        _ => ("Something went wrong.", "出错了。"),
    };
    language.pick(format!("{english} (error {id})"), format!("{chinese}（错误 {id}）"))
}

pub(crate) fn unknown_command(language: Language, name: &str, has_help: bool) -> String {
    let hint = if has_help {
        language.pick(" /help lists them.", "发送 /help 查看命令。")
    } else {
        ""
    };
    language
        .pick(format!("There is no command /{name}.{hint}"), format!("未知命令 /{name}。{hint}"))
}

pub(crate) fn unfinished(language: Language) -> &'static str {
    language.pick("I had to stop before I could finish this.", "这件事还没做完，我不得不先停下。")
}

/// The answer to a bare `/approve` that has approved nothing, with this many requests waiting.
pub(crate) fn code_needed(language: Language, waiting: usize) -> &'static str {
    match waiting {
        0 => language.pick("Nothing waits for your approval here.", "这里没有等待你确认的操作。"),
        1 => language.pick(
            "Nothing was approved, because you may not have seen the request yet. Read it, and send /approve with its code.",
            "没有确认任何操作：你发送时可能还没看到那条请求。请先看过，再发送 /approve 和其中的确认码。",
        ),
        _ => language.pick(
            "Nothing was approved, because several requests wait. Send /approve with the code of the one that you mean.",
            "没有确认任何操作：有多条请求在等待。请发送 /approve 和其中一条的确认码。",
        ),
    }
}

pub(crate) fn no_request_named(language: Language) -> &'static str {
    language.pick(
        "Nothing was approved. Reply to the request itself, or send /approve with its code.",
        "没有确认任何操作。请引用那条请求本身来回复，或发送 /approve 和其中的确认码。",
    )
}

pub(crate) fn no_such_code(language: Language) -> &'static str {
    language.pick(
        "Nothing waits for your approval under that code. Use /approve CODE; a code works once, for 5 minutes.",
        "没有等待你确认的操作使用这个确认码。请发送 /approve 确认码；确认码只能用一次，5 分钟内有效。",
    )
}

pub(crate) fn stopping(language: Language) -> &'static str {
    language.pick(
        "I have to stop now. Ask again when I am back.",
        "我要先下线了，等我回来后请再问一次。",
    )
}

pub(crate) fn stopped(language: Language, turns: usize) -> &'static str {
    match turns {
        0 => language.pick("There is nothing of yours to stop.", "没有你可以停止的任务。"),
        _ => language.pick("Stopped.", "已停止。"),
    }
}

pub(crate) fn task_not_run(language: Language, creator: &crate::UserId, reason: &str) -> String {
    language.pick(
        format!("A scheduled task of {creator} was not run. {reason}"),
        format!("{creator} 的定时任务没有执行：{reason}"),
    )
}
