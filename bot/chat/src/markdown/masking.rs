//! Prepares an answer for the parser. The copy has the same length, so the parser's offsets hold for
//! the answer itself, and nothing of the copy is ever sent.

/// A copy in which TeX's `\(…\)` and `\[…\]` are `$$…$$`, a formula of several lines is on one, and
/// a line such as `~~~好困呀~~~` opens no code block.
pub(super) fn for_parser(source: &str) -> String {
    let lines = Vec::from_iter(source.split_inclusive('\n'));
    let last_where =
        |is_wanted: fn(&str) -> bool| lines.iter().rposition(|line| is_wanted(line.trim()));
    let last_tildes = last_where(|line| line.len() >= 3 && line.chars().all(|c| c == '~'));
    let last_formula_end = last_where(ends_formula);
    let (mut copy, mut block) = (String::with_capacity(source.len()), Block::None);
    for (index, line) in lines.iter().enumerate() {
        let (words, is_before) = (line.trim(), |last: Option<usize>| last > Some(index));
        let mut masked = with_dollars(line);
        block = match block {
            Block::Code(mark) if words.starts_with(mark) => Block::None,
            Block::Formula if ends_formula(words) || words.is_empty() => Block::None,
            Block::None if words.starts_with("```") && words.matches("```").count() == 1 => {
                Block::Code("```")
            }
            Block::None
                if words.starts_with("~~~")
                    && is_before(last_tildes)
                    && is_language(words.trim_start_matches('~')) =>
            {
                Block::Code("~~~")
            }
            Block::None if ["$$", r"\["].contains(&words) && is_before(last_formula_end) => {
                Block::Formula
            }
            Block::None => {
                masked = masked.replace("~~~", ";;;");
                Block::None
            }
            same => same,
        };
        if block == Block::Formula {
            masked = masked.replace(['\r', '\n'], " ");
        }
        copy.push_str(&masked);
    }
    copy
}

#[derive(Clone, Copy, PartialEq)]
enum Block {
    None,
    /// With the start of the line that ends it.
    Code(&'static str),
    Formula,
}

fn ends_formula(line: &str) -> bool {
    line.ends_with("$$") || line.ends_with(r"\]")
}

/// Whether the words after a fence are nothing, or the name of a programming language.
pub(super) fn is_language(words: &str) -> bool {
    words.trim().chars().all(|c| c.is_ascii_alphanumeric() || "+#-_.".contains(c))
}

fn with_dollars(line: &str) -> String {
    let (mut copy, mut characters) = (String::with_capacity(line.len()), line.chars());
    while let Some(character) = characters.next() {
        match (character == '\\').then(|| characters.next()).flatten() {
            Some('(' | ')' | '[' | ']') => copy.push_str("$$"),
            escaped => copy.extend([character].into_iter().chain(escaped)),
        }
    }
    copy
}
