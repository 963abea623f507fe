//! Makes a model's Markdown read well where nothing renders it.
//!
//! A chat message is not a document. A full render would eat the stars of `单价*数量*折扣`, the
//! underscores of `__init__` and the backslashes of a path. So the parser only says where marks are,
//! and the text is then copied as it was written, without those. A mark that is in doubt stays.
//! Each step passes over the text once.

mod emphasis;
mod masking;
mod structure;
#[cfg(test)]
mod tests;

use std::ops::Range;

/// If an answer has more blocks to draw, all from the first to the last become one picture.
const MAX_PICTURES: usize = 3;

/// A part of the source, and what takes its place. Nothing inside it is touched further.
struct Edit {
    range: Range<usize>,
    plain: String,
    drawn: Drawn,
}

/// What takes the place of an [`Edit`] in the source of a picture.
enum Drawn {
    Plain,
    AsWritten,
    As(String),
}

/// A top-level block that reads badly as text.
struct RichBlock {
    range: Range<usize>,
    is_only_code: bool,
}

/// A stretch of an answer.
pub(crate) struct Section {
    pub(crate) range: Range<usize>,
    /// Whether it is better drawn as a picture.
    pub(crate) is_rich: bool,
}

/// An answer, with the marks that have been found in it.
pub(crate) struct Markdown {
    source: String,
    /// In order, and none overlaps another.
    edits: Vec<Edit>,
    rich_blocks: Vec<RichBlock>,
}

/// The text of `source` without its marks.
pub fn to_chat_text(source: &str) -> String {
    Markdown::parse(source.to_owned()).text()
}

impl Markdown {
    pub(crate) fn parse(source: String) -> Self {
        let (mut edits, rich_blocks) = structure::find(&source);
        edits.sort_by_key(|edit| edit.range.start);
        let mut done = 0;
        edits.retain(|edit| {
            let is_free = edit.range.start >= done;
            done = if is_free { edit.range.end } else { done };
            is_free
        });
        let marks = emphasis::find(&source, &edits).into_iter();
        edits.extend(marks.map(|range| {
            // Struck words would otherwise read as if they held.
            let is_strike = source.get(range.clone()) == Some("~~");
            Edit {
                range,
                plain: String::new(),
                drawn: if is_strike { Drawn::AsWritten } else { Drawn::Plain },
            }
        }));
        edits.sort_by_key(|edit| edit.range.start);
        Self { source, edits, rich_blocks }
    }

    pub(crate) fn whole(&self) -> Range<usize> {
        0..self.source.len()
    }

    pub(crate) fn written(&self, range: Range<usize>) -> &str {
        self.source.get(range).unwrap_or_default()
    }

    pub(crate) fn has_marks(&self) -> bool {
        !self.edits.is_empty()
    }

    fn is_code(&self, edit: &Edit) -> bool {
        !edit.plain.is_empty()
            && self.written(edit.range.clone()).trim_start().starts_with(['`', '~'])
    }

    pub(crate) fn has_code(&self) -> bool {
        self.edits.iter().any(|edit| self.is_code(edit))
    }

    /// The web addresses and the words with an `@` in front that stand outside of code.
    pub(crate) fn links_and_mentions(&self, range: &Range<usize>) -> String {
        let text = self.copy(range.clone(), String::push_str, |text, edit| {
            text.push_str(if self.is_code(edit) { " " } else { &edit.plain });
        });
        let words = text.split(|c: char| c.is_whitespace() || "│，。；：、！？（）".contains(c));
        let kept = words.filter_map(|word| {
            word.get(
                word.find("https://")
                    .or(word.find("http://"))
                    .or(word.starts_with('@').then_some(0))?..,
            )
        });
        Vec::from_iter(kept).join(" ")
    }

    /// All of it without its marks. An answer that is all marks is better sent as it is than not at all.
    pub(crate) fn text(&self) -> String {
        let text = self.text_of(self.whole());
        if text.trim().is_empty() { self.source.clone() } else { text }
    }

    pub(crate) fn text_of(&self, range: Range<usize>) -> String {
        let text = self.copy(range, String::push_str, |text, edit| text.push_str(&edit.plain));
        text.trim_matches(['\r', '\n']).to_owned()
    }

    /// Strict Markdown, in which no renderer can take content for marks.
    pub(crate) fn picture_source(&self, range: Range<usize>) -> String {
        self.copy(range, push_escaped, |text, edit| match &edit.drawn {
            Drawn::Plain => push_escaped(text, &edit.plain),
            Drawn::AsWritten => text.push_str(self.written(edit.range.clone())),
            Drawn::As(source) => text.push_str(source),
        })
    }

    fn edits_in(&self, range: &Range<usize>) -> &[Edit] {
        let count_before = |offset| self.edits.partition_point(|edit| edit.range.start < offset);
        self.edits.get(count_before(range.start)..count_before(range.end)).unwrap_or_default()
    }

    fn copy(
        &self,
        range: Range<usize>,
        push_text: fn(&mut String, &str),
        push_edit: impl Fn(&mut String, &Edit),
    ) -> String {
        let (mut text, mut done) = (String::new(), range.start);
        for edit in self.edits_in(&range) {
            push_text(&mut text, self.written(done..edit.range.start));
            push_edit(&mut text, edit);
            done = edit.range.end;
        }
        push_text(&mut text, self.written(done..range.end));
        text
    }

    /// All of it, in order. Long code counts as rich only with `draws_code`.
    pub(crate) fn sections(&self, draws_code: bool) -> Vec<Section> {
        let mut rich: Vec<Range<usize>> = Vec::new();
        for block in self.rich_blocks.iter().filter(|block| draws_code || !block.is_only_code) {
            match rich.last_mut() {
                Some(last) if self.written(last.end..block.range.start).trim().is_empty() => {
                    last.end = block.range.end;
                }
                _ => rich.push(block.range.clone()),
            }
        }
        if let Some(last_end) =
            rich.last().map(|last| last.end).filter(|_| rich.len() > MAX_PICTURES)
        {
            rich.truncate(1);
            rich.iter_mut().for_each(|first| first.end = last_end);
        }
        let (mut sections, mut done) = (Vec::new(), 0);
        for range in rich {
            sections.push(Section { range: done..range.start, is_rich: false });
            done = range.end;
            sections.push(Section { range, is_rich: true });
        }
        sections.push(Section { range: done..self.source.len(), is_rich: false });
        sections.retain(|section| !self.written(section.range.clone()).trim().is_empty());
        sections
    }
}

fn push_escaped(source: &mut String, text: &str) {
    for character in text.chars() {
        if "\\*_~`$[]&".contains(character) {
            source.push('\\');
        }
        source.push(character);
    }
}
