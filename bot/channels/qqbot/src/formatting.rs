//! Writes a message's words as Markdown or as plain text, so that they become nothing else.
//!
//! QQ reads tags such as `<qqbot-at-user id="…" />` in both forms, and has no way to escape them in
//! plain text. So a zero-width space goes after the `<` of whatever looks like one.

use pulldown_cmark::{Event, Parser, Tag};
use vicky_chat::{Outgoing, link::break_marks, to_chat_text};
use vicky_core::Segment;

/// What QQ's tags start with.
const TAGS: [&str; 6] = ["<@", "<#", "<qqbot-", "<emoji:", "<faceType", "<attachmentType"];
const MARKS: &str = "\\`*_~[]<>#|&$";

/// Markdown that shows `text` as it is.
fn escaped(text: &str) -> String {
    let mut markdown = String::new();
    // Whether the line so far could begin a list, a rule or a block of code.
    let mut is_at_line_start = true;
    for character in break_marks(text, &TAGS).chars() {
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
/// make whoever taps it send a command.
fn only_formats(markdown: &str) -> bool {
    let is_web = |address: &str| address.starts_with("https://") || address.starts_with("http://");
    let does_more = |event| match event {
        Event::Start(Tag::Link { dest_url, .. }) => !is_web(&dest_url),
        other => {
            matches!(other, Event::Start(Tag::Image { .. }) | Event::Html(_) | Event::InlineHtml(_))
        }
    };
    // QQ may disagree about what is code, so marks that come with an address count even there.
    let after_marks = ["](", "]:"].into_iter().flat_map(|mark| markdown.split(mark).skip(1));
    let mut targets = after_marks.filter_map(|rest| rest.split_whitespace().next());
    let has_picture = markdown.split_once("![").is_some_and(|(before, after)| {
        after.contains("://") || before.contains("]:") && before.contains("://")
    });
    !has_picture
        && targets.all(|target| is_web(target) || !target.contains("://"))
        && !Parser::new(markdown).any(does_more)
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
        return only_formats(&text).then(|| break_marks(&text, &TAGS));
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
    break_marks(&words, &TAGS)
}
