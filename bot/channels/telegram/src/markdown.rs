//! Replaces the marks of the model's Markdown with entities.
//!
//! Everything else is copied as it was written. That suits lists, tables and quotations, and it keeps
//! the stars of `2*3*4`, the underscores of `__init__` and the backslashes of a path.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag};
use vicky_chat::link::web_url;

use crate::wire::{Entity, Formatted};

/// An element whose marks become an entity.
struct Span {
    kind: &'static str,
    /// The lengths of the opening and of the closing marks, in bytes.
    marks: (usize, usize),
    url: Option<String>,
}

pub(crate) fn render(source: &str, output: &mut Formatted) {
    let between = |range: Range<usize>| source.get(range).unwrap_or_default();
    let mut events = Parser::new_ext(source, Options::ENABLE_STRIKETHROUGH).into_offset_iter();
    // `open` has one item for each element that has begun and not ended.
    let (mut done, mut open) = (0, Vec::<Option<(Entity, usize)>>::new());
    while let Some((event, range)) = events.next() {
        let written = between(range.clone()).trim_end();
        let end = range.start + written.len();
        match event {
            Event::Code(code) => {
                copy(between(done..range.start), output);
                // Telegram would drop a link that has code in it.
                if open.iter().flatten().any(|(entity, _)| entity.url.is_some()) {
                    output.push(&code);
                } else {
                    output.push_marked(&code, output.open("code"));
                }
                done = end;
            }
            Event::Start(Tag::CodeBlock(kind)) => {
                copy(between(done..range.start), output);
                // Whatever follows the opening fence is kept, unless it is the name of a language.
                let (language, mut code) = match kind {
                    CodeBlockKind::Fenced(info) if info.chars().all(|c| c.is_ascii_graphic()) => {
                        (Some(info.into_string()), String::new())
                    }
                    CodeBlockKind::Fenced(info) => (None, format!("{info}\n")),
                    CodeBlockKind::Indented => (None, String::new()),
                };
                while let Some((Event::Text(line), _)) = events.next() {
                    code += &line;
                }
                output.push_marked(code.trim_end(), Entity { language, ..output.open("pre") });
                done = end;
            }
            Event::Start(tag) => {
                open.push(span(&tag, written, between(0..range.start)).map(|span| {
                    copy(between(done..range.start), output);
                    done = range.start + span.marks.0;
                    (Entity { url: span.url, ..output.open(span.kind) }, span.marks.1)
                }));
            }
            Event::End(_) if let Some((entity, closing)) = open.pop().flatten() => {
                copy(between(done..end.saturating_sub(closing)), output);
                output.close(entity);
                done = end;
            }
            _ => {}
        }
    }
    copy(between(done..source.len()), output);
}

fn span(tag: &Tag<'_>, written: &str, before: &str) -> Option<Span> {
    let style = |kind, mark: &str| {
        // A face such as `(*^▽^*)` has no word in it.
        let is_meant = written.starts_with(mark) && written.contains(char::is_alphanumeric);
        let marks = (mark.len(), mark.len());
        (is_meant && !is_in_word(before)).then_some(Span { kind, marks, url: None })
    };
    match tag {
        Tag::Emphasis => style("italic", "*"),
        Tag::Strong => style("bold", "**"),
        Tag::Strikethrough => style("strikethrough", "~~"),
        Tag::Heading { .. } if written.starts_with('#') => {
            let opening = written.len() - written.trim_start_matches(['#', ' ']).len();
            Some(Span { kind: "bold", marks: (opening, 0), url: None })
        }
        // Only web addresses become links. Others, such as `tg://`, can act in the reader's app.
        Tag::Link { link_type: LinkType::Inline, dest_url, .. } if !written.starts_with("[]") => {
            let marks = (1, written.len() - written.rfind("](")?);
            Some(Span { kind: "text_link", marks, url: Some(web_url(dest_url)?.into()) })
        }
        _ => None,
    }
}

/// Copies text that the parser has left alone. CommonMark sees no bold in `**注意：**内容`, which
/// models write all the time.
fn copy(mut text: &str, output: &mut Formatted) {
    while let Some((before, rest)) = text.split_once("**")
        && let Some((bold, after)) = rest.split_once("**")
        && !is_in_word(before)
        && !bold.is_ascii()
        && !bold.contains('\n')
        && bold.trim() == bold
    {
        output.push(before);
        output.push_marked(bold, output.open("bold"));
        text = after;
    }
    output.push(text);
}

fn is_in_word(before: &str) -> bool {
    before.ends_with(|c: char| c.is_ascii_alphanumeric() || c == '/')
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The text, and each entity as its kind and the text that it covers.
    fn rendered(source: &str) -> (String, Vec<String>) {
        let mut output = Formatted::default();
        render(source, &mut output);
        let units: Vec<u16> = output.text.encode_utf16().collect();
        let entities = output.entities.iter().map(|entity| {
            let covered = String::from_utf16(&units[entity.offset..][..entity.length]).unwrap();
            format!("{} {covered}", entity.kind)
        });
        (output.text.clone(), entities.collect())
    }

    #[test]
    fn marks_become_entities() {
        for (source, text, entities) in [
            ("😀 **a *b*** ~~c~~", "😀 a b c", &["italic b", "bold a b", "strikethrough c"][..]),
            ("## 标题\n\n**注意：**别慌", "标题\n\n注意：别慌", &["bold 标题", "bold 注意："]),
            ("- `a **b**`\n- c", "- a **b**\n- c", &["code a **b**"]),
            ("a\n```py\nf(**é**)\n```\n*b*", "a\nf(**é**)\nb", &["pre f(**é**)", "italic b"]),
            ("```\nnever closed", "never closed", &["pre never closed"]),
            ("[the `x`](https://a.example/(z)).", "the x.", &["text_link the x"]),
        ] {
            let (actual_text, actual_entities) = rendered(source);
            assert_eq!(actual_text, text);
            assert_eq!(actual_entities, entities);
        }
    }

    #[test]
    fn what_only_looks_like_markdown_is_left_alone() {
        for text in [
            "2*3*4 = 24, 2**3**2",
            "__init__ and a_b_c",
            r"¯\_(ツ)_/¯ C:\*x",
            "#1 fan &amp; <b>",
            "src/**/*.rs or lib/**",
            "(*^▽^*) 好~呀~",
            "[open](tg://settings) [](https://a.example)",
            " | a | b |\n|---|---|\n> c ",
        ] {
            assert_eq!(rendered(text), (text.to_owned(), Vec::new()));
        }
    }
}
