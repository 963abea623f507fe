//! Regular expressions in JavaScript's syntax, which are matched against strangers' messages.
//!
//! The host has a [`Filter`] for each, and the script's VM a [`Pattern`]. Most of those run on an engine
//! whose time is linear. One with a look-around or a back-reference gives up after so many steps.

mod filter;
mod syntax;

use std::{fmt, num::NonZeroUsize};

use lru::LruCache;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

pub(crate) use self::filter::Filter;
use self::syntax::{Target, translate};

const MAX_SOURCE_BYTES: usize = 128 << 10;
const MAX_COMPILED_BYTES: usize = 16 << 20;
const MAX_BACKTRACKS: usize = 100_000;
/// The backtracking engine can take time that grows with the square of the text.
const MAX_BACKTRACKED_CHARS: usize = 2000;
const MAX_KEPT: NonZeroUsize = NonZeroUsize::MIN.saturating_add(31);
const MAX_SHOWN_CHARS: usize = 40;

/// A pattern as a script gives it.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct PatternSource {
    #[serde(rename = "$regexp")]
    source: String,
    flags: String,
}

impl PatternSource {
    /// Reads a `RegExp` or a string. A string may start with `(?i)`.
    pub(crate) fn read(value: Value) -> Result<Self, String> {
        match value {
            Value::String(source) => Ok(Self { source, flags: String::new() }),
            other => serde_json::from_value(other)
                .map_err(|_| "expected a regular expression or a string".to_owned()),
        }
    }
}

/// The patterns that a VM has used lately.
pub(crate) struct Patterns(LruCache<PatternSource, Pattern>);

impl Default for Patterns {
    fn default() -> Self {
        Self(LruCache::sparse(MAX_KEPT))
    }
}

impl Patterns {
    /// The error says why it does not compile.
    pub(crate) fn get(&mut self, source: &PatternSource) -> Result<&Pattern, String> {
        self.0.try_get_or_insert_ref(source, || Pattern::new(source))
    }
}

pub(crate) enum Pattern {
    Linear(regex::Regex),
    Backtracking(Box<fancy_regex::Regex>),
}

impl Pattern {
    /// A long pattern takes a while to compile.
    fn new(PatternSource { source, flags }: &PatternSource) -> Result<Self, String> {
        if source.len() > MAX_SOURCE_BYTES {
            return Err(format!("a pattern has at most {} KB", MAX_SOURCE_BYTES >> 10));
        }
        let linear = regex::RegexBuilder::new(&translate(source, flags, Target::Linear))
            .size_limit(MAX_COMPILED_BYTES)
            .build();
        Ok(match linear {
            Ok(regex) => Self::Linear(regex),
            Err(regex::Error::Syntax(_)) => {
                let built =
                    fancy_regex::RegexBuilder::new(&translate(source, flags, Target::Backtracking))
                        .backtrack_limit(MAX_BACKTRACKS)
                        .build();
                Self::Backtracking(Box::new(
                    built.map_err(|error| format!("it is no regular expression: {error}"))?,
                ))
            }
            Err(_) => return Err("the pattern is too complex".to_owned()),
        })
    }

    fn is_match(&self, text: &str) -> bool {
        match self {
            Self::Linear(regex) => regex.is_match(text),
            Self::Backtracking(regex) => {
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
        let (spans, names): (Vec<_>, Vec<_>) = match self {
            Self::Linear(regex) => (
                regex.captures(text)?.iter().map(|group| Some(group?.range())).collect(),
                regex.capture_names().collect(),
            ),
            Self::Backtracking(regex) => (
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

impl fmt::Display for PatternSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = String::from_iter(self.source.chars().take(MAX_SHOWN_CHARS));
        write!(f, "/{shown}{}/", if shown.len() < self.source.len() { "…" } else { "" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first(source: &str, flags: &str, text: &str) -> Option<String> {
        let pattern =
            Pattern::new(&PatternSource { source: source.into(), flags: flags.into() }).unwrap();
        Some(pattern.find(text)?["captures"][0].as_str().unwrap().to_owned())
    }

    fn passes(source: &str, flags: &str, text: &str) -> Option<bool> {
        Filter::widened(&PatternSource { source: source.into(), flags: flags.into() }, 8 << 20)
            .passes(text)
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
            (r"(?<a>.)\k<a>[(]", "", "好好(", Some("好好(")),
            (r"(?=.*天气)(?=.*北京)北", "", "北京的天气", Some("北")),
            (r"(?=.*天气)(?=.*北京)", "", "北京的交通", None),
            (r"(?=a(?!c))ab", "", "ab", Some("ab")),
            (r"(?=x)x|y", "", "y", Some("y")),
            (r"^b$", "", "a\nb", None),
        ] {
            assert_eq!(first(source, flags, text).as_deref(), expected, "{source}");
            assert_eq!(passes(source, flags, text), Some(expected.is_some()), "{source}");
        }
    }

    #[test]
    fn the_filter_leaves_a_costly_pattern_to_the_script() {
        let mut chance = fastrand::Rng::with_seed(1);
        let text = String::from_iter((0..2000).map(|_| if chance.bool() { 'a' } else { 'b' }));
        assert_eq!(passes(r"(?:[ab]*a[ab]{0,300}){1,100}\d", "", &text), None);
        let words = Vec::from_iter((0..3000).map(|number| format!("关键词{number}"))).join("|");
        assert_eq!(passes(&format!("^(?:{words})$"), "", "关键词2999"), Some(true));
        assert_eq!(passes(&format!("^(?:{words})$"), "", "关键"), Some(false));
    }

    #[test]
    fn a_pattern_that_would_backtrack_for_ever_gives_up() {
        let text = "a".repeat(1500) + "!";
        assert_eq!(first("^(a+)+$", "", &text), None);
        assert_eq!(first(r"^(a+)+\1$", "", &text), None);
    }
}
