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
    ///
    /// [Unstable](crate#stability).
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
    ///
    /// [Unstable](crate#stability).
    pub fn lines(&self, language: Language, details: bool) -> impl Iterator<Item = String> {
        self.steps.iter().filter_map(move |step| line(step, language, details))
    }
}

fn line(step: &TraceStep, language: Language, details: bool) -> Option<String> {
    let detail = |text: &str| match details && !text.is_empty() {
        true => format!(" {}", glimpse(text)),
        false => String::new(),
    };
    let texts = language.texts();
    Some(match step {
        TraceStep::Note { text } | TraceStep::Sent { text, .. } => text.to_string(),
        // Another step says the same in words.
        TraceStep::Reworded | TraceStep::Joined { .. } | TraceStep::Refused => return None,
        TraceStep::Turn { mode } => texts.why_turn_began(mode),
        TraceStep::Tokens { input, cached, output } => texts.why_tokens(cached, input, output),
        TraceStep::Answer { text, calls } if calls.is_empty() && text.trim().is_empty() => {
            texts.why_model_wrote_nothing().to_owned()
        }
        TraceStep::Answer { text, calls } if calls.is_empty() => {
            texts.why_model_wrote_text(detail(text))
        }
        TraceStep::Answer { calls, .. } => {
            let call =
                |call: &crate::ToolCall| glimpse(&call.name) + &detail(&call.arguments.to_string());
            let calls = calls.iter().map(call).collect::<Vec<_>>().join(", ");
            texts.why_model_called(calls)
        }
        TraceStep::Outcome { tool, text, is_error: true, .. }
            if text.ends_with(&CallError::AwaitingApproval.to_string()) =>
        {
            texts.why_waits_for_approval(tool)
        }
        TraceStep::Outcome { tool, text, is_error, .. } => {
            let (tool, text) = (glimpse(tool), detail(text));
            match is_error {
                true => texts.why_tool_failed(text, tool),
                false => texts.why_tool_succeeded(text, tool),
            }
        }
        TraceStep::Hidden => texts.why_hidden().to_owned(),
        TraceStep::Said { text, .. } | TraceStep::Notice { text } => {
            texts.why_to_send(glimpse(text))
        }
        TraceStep::Failed { cause, .. } => {
            let cause = cause.lines().next().filter(|_| details)?;
            texts.why_cause(cause)
        }
        TraceStep::Ended { ending } => ending_in_words(*ending, language).to_owned(),
    })
}

fn ending_in_words(ending: Ending, language: Language) -> &'static str {
    let texts = language.texts();
    match ending {
        Ending::Answered => texts.ending_answered(),
        Ending::Silent => texts.ending_silent(),
        Ending::EndedByTool => texts.ending_by_tool(),
        Ending::OutOfSteps => texts.ending_out_of_steps(),
        Ending::NoProgress => texts.ending_no_progress(),
        Ending::Command => texts.ending_command(),
        Ending::Ignored => texts.ending_ignored(),
        Ending::Awaited => texts.ending_awaited(),
        Ending::Merged => texts.ending_merged(),
        Ending::Vetoed => texts.ending_vetoed(),
        Ending::Aborted => texts.ending_aborted(),
        Ending::HandedOver => texts.ending_handed_over(),
    }
}
