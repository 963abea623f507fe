//! Writes a message's words as Markdown or as plain text, so that they become nothing else.
//!
//! QQ reads tags such as `<qqbot-at-user id="…" />` in both forms, and has no way to escape them in
//! plain text. So a zero-width space goes after the `<` of whatever looks like one.

use pulldown_cmark::{Event, Parser, Tag};
use vicky_chat::{Outgoing, to_chat_text};
use vicky_core::Segment;

/// What follows the `<` of QQ's tags.
const TAG_STARTS: [&str; 6] = ["@", "#", "qqbot-", "emoji:", "faceType", "attachmentType"];
const MARKS: &str = "\\`*_~[]<>#|&$";

fn without_tags(text: &str) -> String {
    let break_tag = |text: String, start: &&str| {
        text.replace(&format!("<{start}"), &format!("<\u{200B}{start}"))
    };
    TAG_STARTS.iter().fold(text.to_owned(), break_tag)
}

/// Markdown that shows `text` as it is.
fn escaped(text: &str) -> String {
    let mut markdown = String::new();
    // Whether the line so far could begin a list, a rule or a block of code.
    let mut is_at_line_start = true;
    for character in without_tags(text).chars() {
        match character {
            ' ' | '\t' if markdown.ends_with('\n') => markdown.push('\u{A0}'),
            '-' | '+' | '=' | '.' | ')' if is_at_line_start => markdown.extend(['\\', character]),
            _ if MARKS.contains(character) => markdown.extend(['\\', character]),
            _ => markdown.push(character),
        }
        is_at_line_start = character == '\n' || is_at_line_start && character.is_ascii_digit();
    }
    markdown
}

/// Whether the model's Markdown does nothing but format. QQ would fetch a picture at once, and so
/// carry off whatever a prompt injection has put into its address. A link that is not to the web can
/// make whoever taps it send a command. QQ's parser is not known, so the bare marks count too, even in code.
fn only_formats(markdown: &str) -> bool {
    let mut targets = ["](", "]:"].into_iter().flat_map(|mark| markdown.split(mark).skip(1));
    let is_web = |address: &str| {
        ["https://", "http://"].iter().any(|web| address.trim_start().starts_with(web))
    };
    let does_more = |event| match event {
        Event::Start(Tag::Link { dest_url, .. }) => !is_web(&dest_url),
        other => matches!(other, Event::Html(_) | Event::InlineHtml(_)),
    };
    !markdown.contains("![") && targets.all(is_web) && !Parser::new(markdown).any(does_more)
}

/// The message as Markdown, if it needs that. A mention and a button work only there.
pub(crate) fn markdown(message: &Outgoing) -> Option<String> {
    let (mut markdown, mut text, mut has_mention) = (String::new(), String::new(), false);
    for segment in message.content.segments() {
        match segment {
            Segment::Text(more) => text.push_str(more),
            Segment::Mention(id)
                if id.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) =>
            {
                markdown += &escaped(&std::mem::take(&mut text));
                markdown += &format!("<qqbot-at-user id=\"{id}\" />");
                has_mention = true;
            }
            Segment::Mention(id) => text.extend(["@", id]),
            _ => {}
        }
    }
    if message.is_markdown && !has_mention {
        return only_formats(&text).then(|| without_tags(&text));
    }
    (has_mention || message.approval_code.is_some()).then(|| markdown + &escaped(&text))
}

/// The message as plain text, in which a mention is only a name.
pub(crate) fn plain(message: &Outgoing) -> String {
    let mut words = String::new();
    for segment in message.content.segments() {
        match segment {
            Segment::Text(text) if message.is_markdown => words += &to_chat_text(text),
            Segment::Text(text) => words += text,
            Segment::Mention(id) => words.extend(["@", message.names.get(id).unwrap_or(id)]),
            _ => {}
        }
    }
    without_tags(&words)
}
