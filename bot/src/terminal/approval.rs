//! Asks the person at the keyboard about risky calls, while the turn waits.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use vicky_core::{ApprovalPolicy, Language, RiskyCall, Verdict, async_trait, text::spelt_out};

use super::{
    Screen,
    editor::Editor,
    style::{self, Style},
};

pub(super) struct Question {
    call: Vec<(Style, String)>,
    answer: oneshot::Sender<bool>,
}

pub(crate) struct Approver {
    approves_all: AtomicBool,
    /// Whether a call was refused because nobody could be asked.
    has_lacked_a_person: AtomicBool,
    questions: mpsc::UnboundedSender<Question>,
    waiting: tokio::sync::Mutex<mpsc::UnboundedReceiver<Question>>,
}

/// Invisible characters are spelt out, since the screen would drop them and the call would not.
fn visible(text: &str) -> String {
    Vec::from_iter(text.split('\n').map(spelt_out)).join("\n")
}

/// All that it would get, in the form that is easiest to judge.
fn describe(RiskyCall { tool, arguments, question, .. }: RiskyCall<'_>) -> Vec<(Style, String)> {
    let mut rest = arguments.as_object().cloned().unwrap_or_default();
    let mut take = |key: &str| {
        rest.get(key).and_then(Value::as_str).map(visible).inspect(|_| _ = rest.shift_remove(key))
    };
    let lines = |mark: char, text: Option<String>| {
        String::from_iter(text.unwrap_or_default().lines().map(|it| format!("{mark}{it}\n")))
    };
    let body = match tool.name.as_str() {
        "run_command" => vec![(Style::Code, take("command").unwrap_or_default() + "\n")],
        "file_patch" => style::diff(&(lines('-', take("old")) + &lines('+', take("new")))),
        "file_write" | "write_document" => style::diff(&lines('+', take("content"))),
        _ => Vec::new(),
    };
    let rest = if rest.is_empty() { String::new() } else { Value::Object(rest).to_string() };
    let head = (Style::Bold, format!("{} {}\n", tool.name, spelt_out(&rest)));
    [head]
        .into_iter()
        .chain(body)
        .chain(question.map(|it| (Style::Plain, visible(it) + "\n")))
        .collect()
}

impl Approver {
    pub(crate) fn new(approves_all: bool) -> Self {
        let (questions, waiting) = mpsc::unbounded_channel();
        Self {
            approves_all: approves_all.into(),
            has_lacked_a_person: false.into(),
            questions,
            waiting: waiting.into(),
        }
    }

    pub(super) fn approves_all(&self) -> bool {
        self.approves_all.load(Ordering::Relaxed)
    }

    pub(super) fn has_lacked_a_person(&self) -> bool {
        self.has_lacked_a_person.load(Ordering::Relaxed)
    }

    pub(super) async fn next_question(&self) -> Option<Question> {
        self.waiting.lock().await.recv().await
    }

    /// Says whether the turn should go on.
    pub(super) async fn put(
        &self,
        question: Question,
        keyboard: Option<&mut Editor>,
        screen: &Screen,
        language: Language,
    ) -> bool {
        if self.approves_all() || question.answer.is_closed() {
            question.answer.send(true).ok();
            return true;
        }
        let Some(keyboard) = keyboard else {
            self.has_lacked_a_person.store(true, Ordering::Relaxed);
            let name = question.call.first().map_or("", |(_, head)| head.trim());
            screen.remark(format!(
                "refused, since there is no terminal to ask in; --yes allows it: {name}"
            ));
            return true;
        };
        screen.styled(question.call);
        let prompt = language.texts().terminal_allow();
        let is_allowed = loop {
            let Ok(Some(line)) = keyboard.read(Some(prompt)).await else { return false };
            match line.trim().to_lowercase().as_str() {
                "y" | "yes" | "ｙ" | "是" | "好" => break true,
                "" | "n" | "no" | "ｎ" | "否" | "不" => break false,
                "a" | "all" | "ａ" => break !self.approves_all.swap(true, Ordering::Relaxed),
                _ => {}
            }
        };
        question.answer.send(is_allowed).ok();
        true
    }
}

#[async_trait]
impl ApprovalPolicy for Approver {
    async fn decide(&self, call: RiskyCall<'_>) -> Verdict {
        // What the person has typed themselves needs no second yes.
        let is_typed = call.is_commanded
            && !call.foreign
            && call.question.is_none()
            && call.inbound.text.split_whitespace().take(2).eq(["/tool", &call.tool.name]);
        if self.approves_all() || is_typed {
            return Verdict::Approved;
        }
        let (answer, answered) = oneshot::channel();
        self.questions.send(Question { call: describe(call), answer }).ok();
        if answered.await == Ok(true) { Verdict::Approved } else { Verdict::Refuse }
    }
}
