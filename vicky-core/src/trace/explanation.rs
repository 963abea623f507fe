//! A trace in words.

use crate::{
    agent::ending::Ending,
    language::Language,
    tool::CallError,
    trace::{TraceRecord, TraceStep},
};

const GLIMPSE_CHARS: usize = 60;

/// The start of a text, on one line.
fn glimpse(text: &str) -> String {
    let mut characters = text.chars().map(|c| if c.is_whitespace() { ' ' } else { c });
    let start: String = characters.by_ref().take(GLIMPSE_CHARS).collect();
    start + if characters.next().is_some() { "…" } else { "" }
}

impl TraceRecord {
    /// One line that tells the message from others.
    #[doc(hidden)]
    pub fn headline(&self) -> String {
        let Self { id, speaker, sent_at, text, .. } = self;
        let (time, name) = (sent_at.format("%m-%d %H:%M:%S"), glimpse(&speaker.name));
        format!("#{id} {time} {name}({}): {}", speaker.id, glimpse(text))
    }

    /// The headline, and a line for each step. Without `details` it has no arguments, results,
    /// hidden text or causes of errors, and so is fit for a chat that others read.
    pub fn explain(&self, language: Language, details: bool) -> String {
        self.lines(language, details)
            .fold(self.headline(), |text, line| format!("{text}\n· {line}"))
    }

    /// The same without the headline.
    #[doc(hidden)]
    pub fn lines(&self, language: Language, details: bool) -> impl Iterator<Item = String> {
        self.steps.iter().filter_map(move |step| line(step, language, details))
    }
}

fn line(step: &TraceStep, language: Language, details: bool) -> Option<String> {
    let detail = |text: &str| match details && !text.is_empty() {
        true => format!(" {}", glimpse(text)),
        false => String::new(),
    };
    let (english, chinese) = match step {
        TraceStep::Note { text } => return Some(text.to_string()),
        // The hook has a note of its own.
        TraceStep::Reworded => return None,
        TraceStep::Turn { mode } => {
            (format!("A turn began, in mode {mode}."), format!("开始一轮对话，模式 {mode}。"))
        }
        TraceStep::Tokens { input, cached, output } => (
            format!("Tokens: {input} in ({cached} cached), {output} out."),
            format!("token：输入 {input}（缓存命中 {cached}），输出 {output}。"),
        ),
        TraceStep::Answer { text, calls } if calls.is_empty() && text.trim().is_empty() => {
            ("The model wrote nothing.".to_owned(), "模型没有输出。".to_owned())
        }
        TraceStep::Answer { text, calls } if calls.is_empty() => (
            format!("The model wrote text.{}", detail(text)),
            format!("模型输出了文字。{}", detail(text)),
        ),
        TraceStep::Answer { calls, .. } => {
            let call =
                |call: &crate::ToolCall| glimpse(&call.name) + &detail(&call.arguments.to_string());
            let calls = calls.iter().map(call).collect::<Vec<_>>().join(", ");
            (format!("The model called {calls}"), format!("模型调用了 {calls}"))
        }
        TraceStep::Outcome { tool, text, is_error: true, .. }
            if text.ends_with(&CallError::AwaitingApproval.to_string()) =>
        {
            (format!("{tool} waits for /approve."), format!("{tool} 等待 /approve 确认。"))
        }
        TraceStep::Outcome { tool, text, is_error, .. } => {
            let (tool, text) = (glimpse(tool), detail(text));
            match is_error {
                true => (
                    format!("{tool} failed or was refused.{text}"),
                    format!("{tool} 失败或被拒绝。{text}"),
                ),
                false => (format!("{tool} succeeded.{text}"), format!("{tool} 成功。{text}")),
            }
        }
        TraceStep::Hidden => {
            ("This mode does not show that text.".to_owned(), "当前模式不显示这段文字。".to_owned())
        }
        TraceStep::Said { text, .. } | TraceStep::Notice { text } => {
            (format!("To send: {}", glimpse(text)), format!("待发送：{}", glimpse(text)))
        }
        TraceStep::Failed { cause } => {
            let cause = cause.lines().next().filter(|_| details)?;
            (format!("Cause: {cause}"), format!("原因：{cause}"))
        }
        TraceStep::Ended { ending } => return Some(ending_in_words(*ending, language).to_owned()),
    };
    Some(language.pick(english, chinese))
}

fn ending_in_words(ending: Ending, language: Language) -> &'static str {
    let (english, chinese) = match ending {
        Ending::Answered => ("The model's text ended the turn.", "模型给出文字，本轮结束。"),
        Ending::Silent => ("The model chose to say nothing more.", "模型选择不再发言。"),
        Ending::EndedByTool => ("A tool ended the turn.", "工具结束了本轮。"),
        Ending::OutOfSteps => ("The turn ran out of steps.", "本轮步数用尽。"),
        Ending::NoProgress => ("The model kept repeating itself.", "模型一直在重复，已停止。"),
        Ending::Command => ("It ran as a command.", "已作为命令执行。"),
        Ending::Ignored => ("It started no turn and no command.", "没有触发对话或命令。"),
        Ending::Awaited => {
            ("A script was waiting for it, and took it.", "有脚本在等这条消息，已交给脚本。")
        }
        Ending::Merged => ("It joined the speaker's message before.", "已并入此人的上一条消息。"),
        Ending::Vetoed => ("A hook stopped it.", "被钩子拦下。"),
        Ending::Aborted => ("It was aborted.", "已中止。"),
        Ending::HandedOver => {
            ("It goes on later, or on another node.", "将在稍后或其他节点上继续。")
        }
    };
    language.pick(english, chinese)
}
