//! Finds the marks of code, formulas, links, headings, lists, rules and tables.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag};

use super::{Drawn, Edit, RichBlock, masking};

/// A code block with more lines is drawn. A shorter one stays text, which people can copy.
const MAX_CODE_LINES: usize = 20;
const RULE: &str = "——————";

pub(super) fn find(source: &str) -> (Vec<Edit>, Vec<RichBlock>) {
    let mut finder = Finder { source, edits: Vec::new(), rich_blocks: Vec::new(), block: 0..0 };
    let masked = masking::for_parser(source);
    let options = Options::ENABLE_TABLES | Options::ENABLE_MATH;
    let mut depth = 0_usize;
    for (event, range) in Parser::new_ext(&masked, options).into_offset_iter() {
        match event {
            Event::Start(tag) => {
                if depth == 0 {
                    finder.block = range.clone();
                }
                depth += 1;
                finder.start(&tag, range);
            }
            Event::End(_) => depth = depth.saturating_sub(1),
            Event::Code(_) => finder.code(range),
            Event::InlineMath(_) | Event::DisplayMath(_) => finder.formula(range),
            Event::Rule => {
                let length = finder.written(&range).trim_end().len();
                finder.layout(range.start..range.start + length, RULE);
            }
            _ => {}
        }
    }
    (finder.edits, finder.rich_blocks)
}

struct Finder<'a> {
    source: &'a str,
    edits: Vec<Edit>,
    rich_blocks: Vec<RichBlock>,
    /// The top-level block that the parser is in.
    block: Range<usize>,
}

impl<'a> Finder<'a> {
    fn written(&self, range: &Range<usize>) -> &'a str {
        self.source.get(range.clone()).unwrap_or_default()
    }

    /// For what a picture lays out by itself.
    fn layout(&mut self, range: Range<usize>, plain: &str) {
        self.edits.push(Edit { range, plain: plain.to_owned(), drawn: Drawn::AsWritten });
    }

    fn replace(&mut self, range: Range<usize>, plain: String) {
        self.edits.push(Edit { range, plain, drawn: Drawn::Plain });
    }

    fn note_rich(&mut self, is_only_code: bool) {
        match self.rich_blocks.last_mut() {
            Some(last) if last.range == self.block => last.is_only_code &= is_only_code,
            _ => self.rich_blocks.push(RichBlock { range: self.block.clone(), is_only_code }),
        }
    }

    fn start(&mut self, tag: &Tag<'_>, range: Range<usize>) {
        let written = self.written(&range);
        match tag {
            Tag::CodeBlock(CodeBlockKind::Indented) => self.layout(range, written),
            Tag::CodeBlock(CodeBlockKind::Fenced(_)) => {
                // In a list, each line is indented as far as the fence is.
                let before = self.written(&(0..range.start));
                let indent = before.bytes().rev().take_while(|byte| *byte == b' ').count();
                let starts_line = self
                    .written(&(0..range.start - indent))
                    .chars()
                    .next_back()
                    .is_none_or(|c| c == '\n');
                let indent = if starts_line { indent } else { 0 };
                let (range, code) = (range.start - indent..range.end, unfenced(written, indent));
                if code.lines().nth(MAX_CODE_LINES).is_some() {
                    self.note_rich(true);
                }
                self.layout(range, &code);
            }
            Tag::Heading { .. } => self.heading(range),
            Tag::Item => {
                let words = written.trim_start_matches(' ');
                let rest =
                    words.strip_prefix(['-', '*']).map(|rest| rest.trim_start_matches([' ', '\t']));
                if rest.is_some_and(|rest| rest.starts_with(|c: char| !c.is_whitespace())) {
                    let mark = range.end - words.len();
                    self.layout(mark..mark + 1, "•");
                }
            }
            Tag::Table(_) => {
                self.note_rich(false);
                self.table(range);
            }
            Tag::Link { link_type: LinkType::Autolink, dest_url, .. }
                if dest_url.contains("://") =>
            {
                self.replace(
                    range.clone(),
                    self.written(&(range.start + 1..range.end - 1)).to_owned(),
                );
            }
            // Without an address, it is more likely code such as `calls[0](x)`.
            Tag::Link { link_type: LinkType::Inline, dest_url, .. }
            | Tag::Image { link_type: LinkType::Inline, dest_url, .. }
                if dest_url.contains("://") || dest_url.starts_with("www.") =>
            {
                self.link(range, matches!(tag, Tag::Image { .. }));
            }
            _ => {}
        }
    }

    fn heading(&mut self, range: Range<usize>) {
        let written = self.written(&range).trim_end();
        match written.rsplit_once('\n') {
            Some((title, underline))
                if underline.trim().len() >= 3
                    && underline.trim().chars().all(|c| "=-".contains(c)) =>
            {
                self.layout(range.start + title.trim_end().len()..range.start + written.len(), "");
            }
            Some(_) => {}
            None => {
                let title = written.trim_start().trim_start_matches('#').trim_start();
                if !title.is_empty() {
                    self.layout(range.start..range.start + written.len() - title.len(), "");
                }
            }
        }
    }

    fn link(&mut self, range: Range<usize>, is_image: bool) {
        let opening = if is_image { "![" } else { "[" };
        let inside = self.written(&range).strip_prefix(opening).and_then(|it| it.strip_suffix(')'));
        let Some((label, target)) = inside.and_then(|it| it.rsplit_once("](")) else { return };
        if label.is_empty() || label == target {
            return self.replace(range, target.to_owned());
        }
        self.replace(range.start..range.start + opening.len(), String::new());
        // A space after the address keeps QQ from taking what follows into it.
        self.replace(
            range.start + opening.len() + label.len()..range.end,
            format!(" ( {target} )"),
        );
    }

    /// It goes by the lines as written, because the parser drops the cells that a row has too many.
    fn table(&mut self, range: Range<usize>) {
        let mut start = range.start;
        for (number, line) in self.written(&range).split_inclusive('\n').enumerate() {
            let end = start + line.len();
            if number == 1 {
                self.layout(start..end, "");
            } else {
                self.table_row(start, line.trim_end());
            }
            start = end;
        }
    }

    fn table_row(&mut self, start: usize, row: &str) {
        for (offset, _) in row.match_indices('|') {
            let Some((before, rest)) = row.split_at_checked(offset) else { continue };
            let (bar, after) = (start + offset, rest.strip_prefix('|').unwrap_or(rest));
            if before.ends_with('\\') {
                self.layout(bar - 1..bar + 1, "|");
            } else if before.trim_end().is_empty() {
                self.layout(bar..bar + 1 + usize::from(after.starts_with(' ')), "");
            } else if after.is_empty() {
                self.layout(bar - usize::from(before.ends_with(' '))..bar + 1, "");
            } else {
                self.layout(bar..bar + 1, "│");
            }
        }
    }

    fn code(&mut self, range: Range<usize>) {
        let written = self.written(&range);
        let code = written.trim_matches('`');
        let padded = code.strip_prefix(' ').and_then(|code| code.strip_suffix(' '));
        // Two faces such as (´・ω・`) have a backtick each.
        if !code.starts_with([')', '）']) && !code.contains(['´', '・', 'ω', 'Д']) {
            self.layout(range, padded.unwrap_or(code));
        }
    }

    fn formula(&mut self, range: Range<usize>) {
        let written = self.written(&range);
        let between = |open, close| written.strip_prefix(open)?.strip_suffix(close);
        let delimiters = [("$$", "$$"), (r"\[", r"\]"), (r"\(", r"\)"), ("$", "$")];
        let Some((open, tex)) =
            delimiters.into_iter().find_map(|(open, close)| Some((open, between(open, close)?)))
        else {
            return;
        };
        let next = self.source.get(range.end..).and_then(|rest| rest.chars().next());
        let has_tex = tex.contains(['\\', '^', '=']) || tex.contains("_{");
        let is_symbol = tex.starts_with(|c: char| c.is_ascii_alphabetic())
            && (tex.len() == 1 || (tex.len() == 3 && tex.contains('_')));
        let is_formula = match open {
            // Prices and a shell's variables have dollars too.
            "$" => {
                (has_tex || is_symbol)
                    && !next.is_some_and(|c| c.is_ascii_alphanumeric() || "{(_".contains(c))
            }
            "$$" => tex.contains(|c: char| c.is_ascii_alphanumeric()) && !tex.contains('$'),
            // So do regular expressions have `\(`.
            _ => {
                tex.contains('=')
                    || has_command(tex)
                    || is_symbol
                    || (tex.trim().len() + 2 <= tex.len())
            }
        };
        if !is_formula || tex.trim().is_empty() {
            return;
        }
        let is_display = ["$$", r"\["].contains(&open);
        if is_display || has_command(tex) || tex.contains('{') {
            self.note_rich(false);
        }
        let (dollars, one_line) =
            (if is_display { "$$" } else { "$" }, tex.trim().replace(['\r', '\n'], " "));
        let drawn = Drawn::As(format!("{dollars}{one_line}{dollars}"));
        self.edits.push(Edit { range, plain: tex.trim().to_owned(), drawn });
    }
}

/// Whether it has a command such as `\pi`. A regular expression's `\d` has only one letter.
fn has_command(tex: &str) -> bool {
    let mut after_backslashes = tex.split('\\').skip(1);
    after_backslashes
        .any(|rest| rest.chars().take(2).filter(char::is_ascii_alphabetic).count() == 2)
}

/// The code of a fenced block. Words after the first fence stay, unless they name a language.
fn unfenced(block: &str, indent: usize) -> String {
    let mut lines = Vec::from_iter(block.lines());
    let is_fence = |c: char| c == '`' || c == '~';
    let opening = lines.first().copied().unwrap_or_default().trim_start();
    let mark = opening.chars().next().filter(|c| is_fence(*c)).unwrap_or('`');
    let words = opening.trim_start_matches(mark);
    if lines.len() > 1 {
        lines.pop_if(|last| {
            let last = last.trim_start_matches([' ', '\t', '>']).trim_end();
            last.len() >= 3 && last.chars().all(|c| c == mark)
        });
    }
    let code = lines.get(1..).unwrap_or_default();
    let is_label = masking::is_language(words) && !code.is_empty();
    let first = (!is_label && !words.is_empty()).then_some(words);
    let margin = " ".repeat(indent);
    let code = code.iter().map(|line| line.strip_prefix(&margin).unwrap_or(line));
    Vec::from_iter(first.into_iter().chain(code)).join("\n")
}
