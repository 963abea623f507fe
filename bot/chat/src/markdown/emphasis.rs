//! Finds the marks of bold, italic and struck text.
//!
//! CommonMark's rules go by spaces between words, which Chinese does not have. They see no bold in
//! `**注意：**内容`, and see it in `x**2 + y**2`. So pairs are judged here by their neighbours.

use std::{collections::HashMap, ops::Range};

use super::Edit;

/// Two equal runs of marks on one line.
struct Pair<'a> {
    marks: &'a str,
    before: Option<char>,
    inside: &'a str,
    after: Option<char>,
}

/// The ranges of the marks that lie outside of `edits`.
pub(super) fn find(source: &str, edits: &[Edit]) -> Vec<Range<usize>> {
    let (mut found, mut open) = (Vec::new(), HashMap::<&str, Range<usize>>::new());
    let (mut edits, mut characters) = (edits.iter().peekable(), source.char_indices().peekable());
    while let Some((start, character)) = characters.next() {
        if character == '\n' && !open.is_empty() {
            open.clear();
        }
        while edits.next_if(|edit| edit.range.end <= start).is_some() {}
        let next_edit = edits.peek().map_or(usize::MAX, |edit| edit.range.start);
        if !"*~_".contains(character) || next_edit <= start {
            continue;
        }
        let mut run = start..start + 1;
        while characters
            .next_if(|(offset, next)| *next == character && *offset < next_edit)
            .is_some()
        {
            run.end += 1;
        }
        let Some(marks) = source.get(run.clone()).filter(|marks| marks.len() <= 3) else {
            continue;
        };
        let is_pair = |opening: &Range<usize>| {
            let before = source.get(..opening.start).and_then(|text| text.chars().next_back());
            let after = source.get(run.end..).and_then(|text| text.chars().next());
            let inside = source.get(opening.end..run.start).unwrap_or_default();
            Pair { marks, before, inside, after }.is_markup()
        };
        match open.remove(marks).filter(is_pair) {
            Some(opening) => found.extend([opening, run]),
            None => drop(open.insert(marks, run)),
        }
    }
    found
}

fn is_wide_punctuation(c: char) -> bool {
    !c.is_ascii() && !c.is_alphanumeric()
}

impl Pair<'_> {
    fn is_markup(&self) -> bool {
        let inside = self.inside;
        // Stars also hide names, as in `张**，李**`.
        let is_phrase = !inside.is_empty()
            && inside.trim() == inside
            && !inside.starts_with(|c: char| "，。、；：！？）,;:!?)".contains(c));
        is_phrase
            && match self.marks {
                "**" | "***" => !self.is_arithmetic() && !self.is_path(),
                "*" => self.stands_apart(),
                // In Latin letters it is more likely a name such as `__init__`.
                "_" | "__" => {
                    self.stands_apart() && !inside.contains(|c: char| c.is_ascii_alphabetic())
                }
                // After a word, tildes are mostly a tone of voice, as in `好呀~~你呢~~`.
                "~~" => !self.is_arithmetic() && (self.starts_apart() || self.is_price()),
                _ => false,
            }
    }

    fn starts_apart(&self) -> bool {
        // Faces such as `(*^▽^*)` are in brackets.
        self.before.is_none_or(|c| {
            c.is_whitespace() || "\"'|[".contains(c) || (is_wide_punctuation(c) && c != '（')
        })
    }

    fn stands_apart(&self) -> bool {
        let ends_apart = self.after.is_none_or(|c| {
            c.is_whitespace() || is_wide_punctuation(c) || ",.!?;:\"')]|".contains(c)
        });
        self.starts_apart() && ends_apart && self.inside.starts_with(char::is_alphanumeric)
    }

    /// As in `2**3**2`, `f(**a) 和 g(**b)` and `单价**2+数量**2`.
    fn is_arithmetic(&self) -> bool {
        let starts_operand = |c: char| c.is_ascii_alphanumeric() || "(_-".contains(c);
        if !self.after.is_some_and(starts_operand) {
            return false;
        }
        let follows_operand =
            self.before.is_some_and(|c| c.is_alphanumeric() || "()],".contains(c));
        let is_exponent = self.inside.starts_with(starts_operand);
        self.inside.ends_with(',') || (follows_operand && (self.inside.is_ascii() || is_exponent))
    }

    /// As in `src/**/*.rs or lib/**`.
    fn is_path(&self) -> bool {
        self.inside.starts_with('/')
            && (self.before == Some('/') || self.inside.ends_with('/') || self.inside.contains('*'))
    }

    fn is_price(&self) -> bool {
        let digits =
            self.inside.trim_start_matches(['¥', '￥', '$']).trim_end_matches(['元', '块']);
        !digits.is_empty() && digits.chars().all(|c| c.is_ascii_digit() || ".,".contains(c))
    }
}
