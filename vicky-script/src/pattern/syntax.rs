//! Rewrites a pattern of JavaScript's for Rust's engines.

use std::fmt::Write;

const WORD: &str = "0-9A-Za-z_";
const LOOK_AROUNDS: [&str; 4] = ["?=", "?!", "?<=", "?<!"];

/// The engine that a pattern is rewritten for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Target {
    Linear,
    Backtracking,
    /// The linear one, without what it cannot do. The result matches all that the pattern does, and more.
    Widened,
}

/// Rewrites what JavaScript and Rust read differently. Above all, `\d`, `\w` and `\b` know only ASCII
/// in JavaScript, so that `\bcat\b` is found between Chinese characters.
pub(super) fn translate(source: &str, flags: &str, target: Target) -> String {
    let modes = String::from_iter(flags.chars().filter(|flag| "ims".contains(*flag)));
    let mut out = if modes.is_empty() { String::new() } else { format!("(?{modes})") };
    let (mut rest, mut in_class) = (source.chars(), false);
    let is_led_by_look_ahead = source.starts_with("(?=") && !source.contains('|');
    // For each open group, where it begins in `out` if it is a look-around that is to go.
    let mut groups: Vec<Option<usize>> = Vec::new();
    while let Some(character) = rest.next() {
        match character {
            '\\' => translate_escape(&mut rest, &mut out, in_class, target),
            '(' if !in_class => {
                let looks_around =
                    LOOK_AROUNDS.iter().any(|start| rest.as_str().starts_with(start));
                groups.push((looks_around && target == Target::Widened).then_some(out.len()));
                out.push('(');
            }
            ')' if !in_class => match groups.pop().flatten() {
                // A text that matches `(?=A)B` has a match of A, which often says more than B.
                Some(_) if groups.is_empty() && is_led_by_look_ahead => {
                    return out.replacen("(?=", "(?:", 1) + ")";
                }
                Some(start) => out.replace_range(start.., "(?:)"),
                None => out.push(')'),
            },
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
    target: Target,
) {
    let backtracks = target == Target::Backtracking;
    let Some(letter) = rest.next() else { return out.push('\\') };
    let (after_word, before_word) = (format!("(?<=[{WORD}])"), format!("(?=[{WORD}])"));
    let (after_other, before_other) = (format!("(?<![{WORD}])"), format!("(?![{WORD}])"));
    let written = match letter {
        '1'..='9' | 'k' if target == Target::Widened && !in_class => {
            let is_named = letter == 'k';
            while rest.as_str().starts_with(|c: char| is_named || c.is_ascii_digit())
                && rest.next() != Some('>')
            {}
            out.write_str("(?s:.*)")
        }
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
