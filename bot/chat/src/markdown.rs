//! Makes a model's Markdown read well where nothing renders it.
//!
//! It removes marks from the text as written, and renders nothing: a full render would also eat the
//! stars of `2*3*4`, the underscores of `__init__` and the backslashes of a path.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag};

/// A part of the source, and what takes its place. Nothing inside it is touched further.
type Edit = (Range<usize>, String);

/// The text of `source` without its marks.
pub fn to_chat_text(source: &str) -> String {
    let (mut text, mut done) = (String::new(), 0);
    let mut edits = edits(source);
    edits.sort_by_key(|(range, _)| range.start);
    let mut protected = Vec::new();
    for (range, replacement) in edits {
        if let Some(between) = source.get(done..range.start) {
            text.push_str(between);
            protected.push(text.len()..text.len() + replacement.len());
            text.push_str(&replacement);
            done = range.end;
        }
    }
    text.push_str(source.get(done..).unwrap_or_default());
    let text = without_bold(&text, &protected);
    // An answer that is all marks is better sent as it is than not at all.
    if text.trim().is_empty() { source.to_owned() } else { text.trim_matches('\n').to_owned() }
}

fn edits(source: &str) -> Vec<Edit> {
    let mut edits = Vec::new();
    let mut link: Option<(usize, String)> = None;
    for (event, range) in Parser::new_ext(source, Options::ENABLE_TABLES).into_offset_iter() {
        let written = source.get(range.clone()).unwrap_or_default();
        let lead = |length: usize, with: &str| (range.start..range.start + length, with.to_owned());
        match event {
            Event::Code(code) => edits.push((range, code.into_string())),
            Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)) => {
                edits.push((range, written.to_owned()))
            }
            Event::Start(Tag::CodeBlock(_)) => edits.push((range, unfenced(written))),
            Event::Start(Tag::Heading { .. }) => {
                edits.push(lead(written.len() - written.trim_start_matches(['#', ' ']).len(), ""))
            }
            Event::Start(Tag::Item)
                if let Some(mark) = written.find(|c: char| c != ' ')
                    && written.trim_start().starts_with(['-', '*']) =>
            {
                edits.push((range.start + mark..range.start + mark + 1, "•".to_owned()));
            }
            Event::Start(Tag::Emphasis)
                if is_starred_phrase(written) && !touches_a_word(source, &range) =>
            {
                edits.extend([lead(1, ""), (range.end - 1..range.end, String::new())]);
            }
            Event::Start(Tag::TableHead) => {
                let rule =
                    source.get(range.end..).and_then(|rest| rest.split_inclusive('\n').next());
                edits.push((range.end..range.end + rule.map_or(0, str::len), String::new()));
            }
            Event::Start(Tag::Link { link_type: LinkType::Autolink, dest_url, .. }) => {
                edits.push((range, dest_url.into_string()))
            }
            Event::Start(
                Tag::Link { link_type: LinkType::Inline, dest_url, .. }
                | Tag::Image { link_type: LinkType::Inline, dest_url, .. },
            ) => {
                link = Some((range.start, dest_url.into_string()));
            }
            Event::End(_)
                if let Some((_, url)) = link.take_if(|(start, _)| *start == range.start) =>
            {
                let (open, close) =
                    (written.find('[').map_or(0, |it| it + 1), written.rfind("](").unwrap_or(0));
                // A space after the address keeps QQ from taking what follows into it.
                match written.get(open..close).filter(|label| !label.is_empty() && *label != url) {
                    Some(_) => edits.extend([
                        lead(open, ""),
                        (range.start + close..range.end, format!(" ( {url} )")),
                    ]),
                    None => edits.push((range, url)),
                }
            }
            _ => {}
        }
    }
    edits
}

fn unfenced(block: &str) -> String {
    let mut lines: Vec<_> = block.lines().skip(1).collect();
    lines.pop_if(|last| {
        !last.trim().is_empty() && last.trim().chars().all(|c| c == '`' || c == '~')
    });
    lines.join("\n")
}

/// The stars of a face such as `(*^▽^*)` have no word next to either.
fn is_starred_phrase(written: &str) -> bool {
    let inside = written.trim_matches('*');
    written.starts_with('*')
        && (inside.starts_with(char::is_alphanumeric) || inside.ends_with(char::is_alphanumeric))
}

fn touches_a_word(text: &str, range: &Range<usize>) -> bool {
    let is_word = |c: char| c.is_ascii_alphanumeric() || "/.".contains(c);
    text.get(..range.start).is_some_and(|before| before.ends_with(is_word))
        || text
            .get(range.end..)
            .is_some_and(|after| after.starts_with(|c: char| c.is_ascii_alphanumeric()))
}

/// CommonMark sees no bold in `**注意：**内容`, which models write all the time.
fn without_bold(text: &str, protected: &[Range<usize>]) -> String {
    let stars = text
        .match_indices("**")
        .map(|(offset, _)| offset)
        .filter(|it| protected.iter().all(|range| !range.contains(it)));
    let (mut plain, mut done, mut open) = (String::new(), 0, None::<usize>);
    for offset in stars {
        let inside = open
            .and_then(|open| text.get(open + 2..offset))
            .filter(|it| !it.is_empty() && it.trim() == *it && !it.contains('\n'));
        match open.zip(inside) {
            Some((start, inside)) => {
                plain.extend([text.get(done..start).unwrap_or_default(), inside]);
                (done, open) = (offset + 2, None);
            }
            None => open = Some(offset).filter(|_| !touches_a_word(text, &(offset..text.len()))),
        }
    }
    plain + text.get(done..).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::to_chat_text;

    #[test]
    fn marks_go_and_code_and_links_stay_whole() {
        for (markdown, text) in [
            ("## 标题\n\n**注意：**别 *慌* 张", "标题\n\n注意：别 慌 张"),
            ("- a\n  * **b**\n\n1. c", "• a\n  • b\n\n1. c"),
            (
                "Run `a **b** c`:\n```py\n# x\n  f(**a, **b)\n```\ndone",
                "Run a **b** c:\n# x\n  f(**a, **b)\ndone",
            ),
            ("```\nnever closed", "never closed"),
            (
                "[**the** docs](https://a.example/x_y_(z)) <https://b.example>",
                "the docs ( https://a.example/x_y_(z) ) https://b.example",
            ),
            ("![](https://a.example/p.png)", "https://a.example/p.png"),
            ("| a | b |\n|---|---|\n| 1 | 2 |", "| a | b |\n| 1 | 2 |"),
        ] {
            assert_eq!(to_chat_text(markdown), text);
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
            "Oh, ****.",
            "(*^▽^*) (*≧ω≦*)",
            "#",
            "https://a.example/*a*",
        ] {
            assert_eq!(to_chat_text(text), text);
        }
    }
}
