//! Regular expressions in JavaScript's syntax, which the host matches against strangers' messages.
//!
//! Matching must take little time whatever the text. Most patterns run on an engine whose time is
//! linear. Those with look-arounds or back-references run on one that gives up after so many steps.

use std::fmt::{self, Write};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

const MAX_SOURCE_BYTES: usize = 128 << 10;
const MAX_COMPILED_BYTES: usize = 16 << 20;
const MAX_BACKTRACKS: usize = 100_000;
/// The backtracking engine can take time that grows with the square of the text.
const MAX_BACKTRACKED_CHARS: usize = 2000;
const MAX_SHOWN_CHARS: usize = 40;
const WORD: &str = "0-9A-Za-z_";

/// A pattern as a script gives it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct PatternSource {
    #[serde(rename = "$regexp")]
    source: String,
    flags: String,
}

impl PatternSource {
    /// Reads a `RegExp` or a string, and checks that it compiles. A string may start with `(?i)`.
    pub(crate) fn read(value: Value) -> Result<Self, String> {
        let given = match value {
            Value::String(source) => Self { source, flags: String::new() },
            other => serde_json::from_value(other)
                .map_err(|_| "expected a regular expression or a string")?,
        };
        Pattern::new(&given).map(|_| given)
    }
}

pub(crate) struct Pattern {
    engine: Engine,
    shown: String,
}

enum Engine {
    Linear(regex::Regex),
    Backtracking(Box<fancy_regex::Regex>),
}

impl Pattern {
    /// A long pattern takes a while to compile.
    pub(crate) fn new(PatternSource { source, flags }: &PatternSource) -> Result<Self, String> {
        if source.len() > MAX_SOURCE_BYTES {
            return Err(format!("a pattern has at most {} KB", MAX_SOURCE_BYTES >> 10));
        }
        let linear = regex::RegexBuilder::new(&translate(source, flags, false))
            .size_limit(MAX_COMPILED_BYTES)
            .build();
        let engine = match linear {
            Ok(regex) => Engine::Linear(regex),
            Err(regex::Error::Syntax(_)) => {
                let built = fancy_regex::RegexBuilder::new(&translate(source, flags, true))
                    .backtrack_limit(MAX_BACKTRACKS)
                    .build();
                Engine::Backtracking(Box::new(
                    built.map_err(|error| format!("it is no regular expression: {error}"))?,
                ))
            }
            Err(_) => return Err("the pattern is too complex".to_owned()),
        };
        let mut shown = String::from_iter(source.chars().take(MAX_SHOWN_CHARS));
        shown.extend((shown.len() < source.len()).then_some('…'));
        Ok(Self { engine, shown })
    }

    pub(crate) fn is_match(&self, text: &str) -> bool {
        match &self.engine {
            Engine::Linear(regex) => regex.is_match(text),
            Engine::Backtracking(regex) => {
                text.chars().nth(MAX_BACKTRACKED_CHARS).is_none()
                    && regex.is_match(text).unwrap_or(false)
            }
        }
    }

    /// The first match, as `{captures, groups, index}`. A prelude makes its language's form of that.
    pub(crate) fn find(&self, text: &str) -> Option<Value> {
        if !self.is_match(text) {
            return None;
        }
        let (spans, names): (Vec<_>, Vec<_>) = match &self.engine {
            Engine::Linear(regex) => (
                regex.captures(text)?.iter().map(|group| Some(group?.range())).collect(),
                regex.capture_names().collect(),
            ),
            Engine::Backtracking(regex) => (
                regex.captures(text).ok()??.iter().map(|group| Some(group?.range())).collect(),
                regex.capture_names().collect(),
            ),
        };
        let captures = Vec::from_iter(spans.iter().map(|span| text.get(span.clone()?)));
        let named = names
            .iter()
            .zip(&captures)
            .filter_map(|(name, text)| Some(((*name)?.to_owned(), json!(text))));
        let index = text.get(..spans.first()?.as_ref()?.start)?.encode_utf16().count();
        Some(json!({ "groups": Map::from_iter(named), "captures": captures, "index": index }))
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "/{}/", self.shown)
    }
}

/// Rewrites what JavaScript and Rust read differently. Above all, `\d`, `\w` and `\b` know only ASCII
/// in JavaScript, so that `\bcat\b` is found between Chinese characters.
fn translate(source: &str, flags: &str, backtracks: bool) -> String {
    let modes = String::from_iter(flags.chars().filter(|flag| "ims".contains(*flag)));
    let mut out = if modes.is_empty() { String::new() } else { format!("(?{modes})") };
    let (mut rest, mut in_class) = (source.chars(), false);
    while let Some(character) = rest.next() {
        match character {
            '\\' => translate_escape(&mut rest, &mut out, in_class, backtracks),
            '[' if !in_class && rest.as_str().starts_with("^]") => {
                rest.nth(1);
                out.push_str("(?s:.)");
            }
            '[' if !in_class => {
                in_class = true;
                out.push('[');
            }
            ']' if in_class => {
                in_class = false;
                out.push(']');
            }
            '[' | '&' | '~' if in_class => out.extend(['\\', character]),
            '{' if !in_class && !starts_with_count(rest.as_str()) => out.push_str(r"\{"),
            other => out.push(other),
        }
    }
    out
}

/// Whether the text after a `{` is that of `{2}`, `{2,}` or `{2,5}`.
fn starts_with_count(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit())
        && text.trim_start_matches(|c: char| c.is_ascii_digit() || c == ',').starts_with('}')
}

fn translate_escape(
    rest: &mut std::str::Chars<'_>,
    out: &mut String,
    in_class: bool,
    backtracks: bool,
) {
    let Some(letter) = rest.next() else { return out.push('\\') };
    let (after_word, before_word) = (format!("(?<=[{WORD}])"), format!("(?=[{WORD}])"));
    let (after_other, before_other) = (format!("(?<![{WORD}])"), format!("(?![{WORD}])"));
    let written = match letter {
        'd' => out.write_str("[0-9]"),
        'D' => out.write_str("[^0-9]"),
        'w' => write!(out, "[{WORD}]"),
        'W' => write!(out, "[^{WORD}]"),
        'b' if in_class => out.write_str(r"\x08"),
        'b' if backtracks => {
            write!(out, "(?:{after_word}{before_other}|{after_other}{before_word})")
        }
        'B' if backtracks => {
            write!(out, "(?:{after_word}{before_word}|{after_other}{before_other})")
        }
        'b' | 'B' => write!(out, r"(?-u:\{letter})"),
        'p' | 'P' | 'u' | 'x' if rest.as_str().starts_with('{') => {
            let name = String::from_iter(rest.by_ref().take_while(|c| *c != '}'));
            write!(out, r"\{letter}{name}}}")
        }
        _ if letter.is_ascii_alphanumeric() => write!(out, r"\{letter}"),
        _ => out.write_str(&regex::escape(&letter.to_string())),
    };
    written.ok();
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first(source: &str, flags: &str, text: &str) -> Option<String> {
        let pattern =
            Pattern::new(&PatternSource { source: source.into(), flags: flags.into() }).unwrap();
        Some(pattern.find(text)?["captures"][0].as_str().unwrap().to_owned())
    }

    /// Each expected match is the one that Node gives.
    #[test]
    fn a_pattern_matches_what_it_would_in_javascript() {
        for (source, flags, text, expected) in [
            (r"\w+", "", "你好abc世界", Some("abc")),
            (r"\bcat\b", "i", "一只CAT啊", Some("CAT")),
            (r"\bcat\b(?!!)", "", "cat! 猫cat猫", Some("cat")),
            (r"\d+", "g", "１２ 34", Some("34")),
            (r"https?:\/\/[\w.-]+", "", "看 https://a-b.cn/x", Some("https://a-b.cn")),
            (r"[[\]]+", "", "a[]b", Some("[]")),
            (r"{a}x{2}", "", "{a}xx", Some("{a}xx")),
            (r"a[^]b", "", "a\nb", Some("a\nb")),
            (r"(?<=￥)\d+", "", "5 ￥12", Some("12")),
            (r"(.)\1", "", "好好学习", Some("好好")),
            (r"[\u4e00-\u9fa5]+\！", "", "ok你好！", Some("你好！")),
            (r"\p{Script=Han}\<", "u", "a汉<", Some("汉<")),
            (r"^b$", "", "a\nb", None),
        ] {
            assert_eq!(first(source, flags, text).as_deref(), expected, "{source}");
        }
    }

    #[test]
    fn a_pattern_that_would_backtrack_for_ever_gives_up() {
        let text = "a".repeat(1500) + "!";
        assert_eq!(first("^(a+)+$", "", &text), None);
        assert_eq!(first(r"^(a+)+\1$", "", &text), None);
    }
}
