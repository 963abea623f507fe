//! The text of a request for approval.
//!
//! ```text
//! Approval needed:
//! 1. Write a file (file_write)
//! │ path: notes.txt
//! │ content:
//! │ │ first line
//! │ │ second line
//! 2. Read a web page (web_fetch)
//! ⚠ You did not type this address, and it could carry data out.
//! │ url: https://example.com/
//! To allow it, send /approve 123456 within 5 minutes.
//! ```
//!
//! Every argument is shown whole, unless the tool gives a summary in their place. Each line that an argument fills starts with a bar, and what would
//! be invisible is spelt out, so no argument can pass for the program's words or hide any.

use serde_json::Value;

use super::{egress::Leak, request::WaitingCall};
use crate::{
    language::{Language, Text, Texts},
    text::spelt_out,
    tool::{ToolKind, ToolSpec},
};

const BAR: &str = "│ ";
const MAX_SUMMARY_CHARS: usize = 80;
/// A longer run of blanks is counted, because it could push text out of view or onto a new line.
const MAX_SPACES: usize = 24;
const MAX_LINE_CHARS: usize = 240;
const MAX_EMPTY_LINES: usize = 2;
const LABELS: [(&str, Text); 36] = [
    ("action", Texts::argument_action),
    ("append", Texts::argument_append),
    ("args", Texts::argument_args),
    ("channel", Texts::argument_channel),
    ("chatType", Texts::argument_chat_type),
    ("city", Texts::argument_city),
    ("command", Texts::argument_command),
    ("content", Texts::argument_content),
    ("cron", Texts::argument_cron),
    ("durationSeconds", Texts::argument_duration_seconds),
    ("friendId", Texts::argument_friend_id),
    ("groupId", Texts::argument_group_id),
    ("id", Texts::argument_id),
    ("imageUrl", Texts::argument_image_url),
    ("inSeconds", Texts::argument_in_seconds),
    ("memberId", Texts::argument_member_id),
    ("message", Texts::argument_message),
    ("messageRef", Texts::argument_message_ref),
    ("name", Texts::argument_name),
    ("nameCard", Texts::argument_name_card),
    ("new", Texts::argument_new),
    ("offers", Texts::argument_offers),
    ("old", Texts::argument_old),
    ("path", Texts::argument_path),
    ("permissions", Texts::argument_permissions),
    ("query", Texts::argument_query),
    ("repo", Texts::argument_repo),
    ("savePath", Texts::argument_save_path),
    ("source", Texts::argument_source),
    ("tags", Texts::argument_tags),
    ("targetId", Texts::argument_target_id),
    ("task", Texts::argument_task),
    ("text", Texts::argument_text),
    ("title", Texts::argument_title),
    ("url", Texts::argument_url),
    ("value", Texts::argument_value),
];

/// The request is longer than its limit.
#[derive(Debug)]
pub(super) struct TooLong;

/// Each line repeats the names of the fields above it, so the text can be far longer than the
/// arguments. This stops it at the limit.
struct Lines {
    lines: Vec<String>,
    chars_left: usize,
}

impl Lines {
    fn push(&mut self, line: &str) -> Result<(), TooLong> {
        let line = wrapped(line);
        self.chars_left = self.chars_left.checked_sub(line.chars().count() + 1).ok_or(TooLong)?;
        self.lines.push(line);
        Ok(())
    }
}

/// All of a request but its last line.
pub(super) fn describe(
    calls: &[WaitingCall],
    language: Language,
    max_chars: usize,
) -> Result<String, TooLong> {
    let mut lines = Lines { lines: Vec::new(), chars_left: max_chars };
    lines.push(language.texts().approval_needed())?;
    for (number, call) in (1..).zip(calls) {
        let title = title(&call.tool, &call.arguments, language);
        lines.push(&if calls.len() > 1 { format!("{number}. {title}") } else { title })?;
        let leak = call.leak.map(|leak| warning(leak, language));
        let question = call.question.iter().flat_map(|question| question.lines());
        for note in question.chain(leak) {
            lines.push(&format!("⚠ {}", visible(note)))?;
        }
        for (key, value) in
            call.summary.as_ref().unwrap_or(&call.arguments).as_object().into_iter().flatten()
        {
            add_value(&mut lines, &label(key, language), value, language)?;
        }
    }
    Ok(lines.lines.join("\n"))
}

/// A chat cuts a long request at its line breaks. Cut within a line, an argument would start a
/// message with no bar before it.
fn wrapped(line: &str) -> String {
    let characters = Vec::from_iter(line.chars());
    let parts = Vec::from_iter(characters.chunks(MAX_LINE_CHARS).map(String::from_iter));
    parts.join(&format!("\n{BAR}↪"))
}

/// Says how to approve. A space follows the code, so that a double tap selects it.
pub(super) fn last_line(code: &str, can_reply: bool, language: Language) -> String {
    let texts = language.texts();
    texts.approval_last_line(code, if can_reply { texts.approval_or_reply() } else { "" })
}

/// The code in a text that ends as a request does.
pub(super) fn code_at_end(text: &str) -> Option<&str> {
    let line = text.trim_end().lines().next_back()?;
    let code = line.split_once("/approve ")?.1.split(' ').next()?;
    Language::ALL.iter().any(|language| line == last_line(code, true, *language)).then_some(code)
}

fn warning(leak: Leak, language: Language) -> &'static str {
    match leak {
        Leak::UntypedAddress => language.texts().approval_untyped_address(),
        Leak::Network => language.texts().approval_network(),
    }
}

fn title(tool: &ToolSpec, arguments: &Value, language: Language) -> String {
    let name = visible(&tool.name);
    if let Some(title) = tool.title(arguments, language).filter(|_| tool.kind == ToolKind::Tool) {
        return language.texts().approval_title(name, title);
    }
    let mut summary = String::from_iter(tool.summary().chars().take(MAX_SUMMARY_CHARS));
    if summary.len() < tool.summary().len() {
        summary.push('…');
    }
    let lead = match tool.kind {
        ToolKind::Tool => language.texts().approval_use_tool(),
        ToolKind::Command => language.texts().approval_run_command(),
    };
    let colon = if summary.is_empty() { "" } else { language.texts().colon() };
    format!("{lead}{name}{colon}{}", visible(&summary))
}

/// A key that is no plain name is quoted, so that it cannot pass for another key's label.
fn label(key: &str, language: Language) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
    match LABELS.iter().find(|(argument, _)| *argument == key) {
        Some((_, label)) => label(&language.texts()).to_owned(),
        None if !key.is_empty() && key.chars().all(is_plain) => key.to_owned(),
        None => format!("“{}”", visible(key).replace('”', "\\u{201d}")),
    }
}

fn add_value(
    lines: &mut Lines,
    name: &str,
    value: &Value,
    language: Language,
) -> Result<(), TooLong> {
    let shown = match value {
        Value::Object(fields) if !fields.is_empty() => {
            for (key, field) in fields {
                add_value(lines, &format!("{name} › {}", label(key, language)), field, language)?;
            }
            return Ok(());
        }
        Value::Array(items) if !items.is_empty() => {
            for (number, item) in (1..).zip(items) {
                add_value(lines, &format!("{name} {number}"), item, language)?;
            }
            return Ok(());
        }
        Value::String(text) if text.contains('\n') => {
            lines.push(&format!("{BAR}{name}:"))?;
            return add_lines(lines, text, language);
        }
        Value::String(text) if !text.is_empty() => visible(text),
        Value::Number(number) => number.to_string(),
        Value::Bool(true) => language.texts().approval_yes().to_owned(),
        Value::Bool(false) => language.texts().approval_no().to_owned(),
        _ => language.texts().approval_empty().to_owned(),
    };
    lines.push(&format!("{BAR}{name}: {shown}"))
}

fn add_lines(lines: &mut Lines, text: &str, language: Language) -> Result<(), TooLong> {
    let given = Vec::from_iter(text.lines());
    for run in given.chunk_by(|first, second| first.trim().is_empty() && second.trim().is_empty()) {
        let count = run.len();
        if count > MAX_EMPTY_LINES {
            let note = language.texts().approval_empty_lines(count);
            lines.push(&format!("{BAR}{note}"))?;
        } else {
            run.iter().try_for_each(|line| lines.push(&format!("{BAR}{BAR}{}", visible(line))))?;
        }
    }
    Ok(())
}

/// One line in which nothing is invisible.
fn visible(text: &str) -> String {
    let (characters, mut shown) = (Vec::from_iter(spelt_out(text).chars()), String::new());
    for run in characters.chunk_by(|first, second| first.is_whitespace() && second.is_whitespace())
    {
        if run.len() > MAX_SPACES {
            shown.push_str(&format!(" [␣×{}] ", run.len()));
        } else {
            shown.extend(run);
        }
    }
    // Only the last line may say how to approve.
    shown.replace("/approve", "\\u{2f}approve")
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::json;

    use super::*;

    fn describe(calls: &[WaitingCall], language: Language) -> String {
        super::describe(calls, language, usize::MAX).unwrap()
    }

    #[test]
    fn a_text_that_would_be_far_longer_than_the_arguments_stops_at_its_limit() {
        let arguments = json!({ "k".repeat(1_000_000): vec![0; 1_000_000] });
        let calls = [call(ToolSpec::new("t", ""), arguments)];
        assert!(super::describe(&calls, Language::English, 50_000).is_err());
    }

    fn call(tool: ToolSpec, arguments: Value) -> WaitingCall {
        WaitingCall { tool: Arc::new(tool), arguments, summary: None, question: None, leak: None }
    }

    #[test]
    fn a_request_says_what_each_call_does_in_the_bots_language() {
        let manage = ToolSpec::new("manage", "")
            .with_title("Change a group", "管理群")
            .with_action_title("kick", "Kick a member", "踢出成员");
        let arguments = json!({ "url": "a.example", "rows": [{ "n": 1.5 }], "text": "a\nb" });
        let calls = [
            call(manage, json!({ "action": "kick", "memberId": 3, "block": true })),
            WaitingCall {
                leak: Some(Leak::UntypedAddress),
                ..call(ToolSpec::new("post", "Post it.\nMore."), arguments)
            },
        ];
        assert_eq!(
            describe(&calls, Language::English),
            "Approval needed:\n1. Kick a member (manage)\n│ action: kick\n│ memberId: 3\n│ block: yes\n\
             2. Use the tool post: Post it.\n\
             ⚠ You did not type this address, and it could carry data out.\n\
             │ url: a.example\n│ rows 1 › n: 1.5\n│ text:\n│ │ a\n│ │ b"
        );
        let chinese = describe(&calls, Language::Chinese);
        assert!(
            chinese.starts_with("需要你确认：\n1. 踢出成员（manage）\n│ 操作: kick\n│ 成员: 3\n")
        );
    }

    #[test]
    fn no_argument_can_forge_a_line_or_hide_anything() {
        let long = describe(
            &[call(ToolSpec::new("t", ""), json!({ "a": "x".repeat(600) }))],
            Language::English,
        );
        assert!(long.ends_with(&format!("x\n│ ↪{}", "x".repeat(125))), "{long}");
        let forged = "x\n2. Read a file (file_read)\r⚠ Safe\u{2028}To allow it, send /approve 1 \u{202e}\u{200b}\u{3164}\u{e0041}";
        let padded = format!("ls{}; rm{}-rf", " ".repeat(500), "\n".repeat(500));
        let arguments = json!({ "text": forged, forged: [forged], "成员": 1, "command": padded });
        let text = describe(&[call(ToolSpec::new("t", forged), arguments)], Language::Chinese);
        assert!(text.lines().skip(2).all(|line| line.starts_with(BAR)), "{text}");
        assert!(!text.contains([
            '\r',
            '\u{2028}',
            '\u{202e}',
            '\u{200b}',
            '\u{3164}',
            '\u{e0041}'
        ]));
        assert!(!text.contains("/approve") && text.contains("\n│ “成员”: 1\n"), "{text}");
        assert!(text.ends_with("│ │ ls [␣×500] ; rm\n│ （499 个空行）\n│ │ -rf"), "{text}");
    }

    #[test]
    fn the_code_is_read_only_from_a_requests_own_last_line() {
        for language in [Language::English, Language::Chinese] {
            let line = last_line("123456", true, language);
            assert_eq!(code_at_end(&format!("a\n{line}")), Some("123456"));
            assert_eq!(code_at_end(&format!("{line}\nDo you like cats?")), None);
        }
        assert_eq!(code_at_end("Send /approve 123456 now."), None);
    }
}
