//! Measuring and cutting text.
//!
//! [Unstable](crate#stability).

/// Cuts `text` to `limit` characters and says how much is missing.
pub(crate) fn cut(text: &mut String, limit: usize) {
    if let Some((boundary, _)) = text.char_indices().nth(limit) {
        let dropped = text.split_off(boundary).chars().count();
        text.push_str(&format!("… [{dropped} more characters cut]"));
        text.shrink_to_fit();
    }
}

/// A rough token count: one for each CJK character or digit, one for two marks, one for four letters.
pub fn estimate_tokens(text: &str) -> usize {
    text.bytes().map(quarter_tokens).sum::<usize>().div_ceil(4)
}

/// It has no branch, because it sees each byte of each prompt, and text is hard to predict.
fn quarter_tokens(byte: u8) -> usize {
    let is_letter = byte.is_ascii_alphabetic() | (byte == b' ');
    // From 0xe0 on, it is the first byte of a character of three or four.
    let is_token = byte.is_ascii_digit() | (byte >= 0xe0);
    let is_continuation = (0x80..0xc0).contains(&byte);
    2 + 2 * usize::from(is_token) - usize::from(is_letter) - 2 * usize::from(is_continuation)
}

/// Whether `text` holds one of `words`, in any letter case. "vic" is not in "service", but "小薇"
/// is in "问问小薇吧": only Latin letters and digits form words.
pub fn has_keyword(text: &str, words: &[String]) -> bool {
    if words.is_empty() {
        return false;
    }
    let (text, is_letter) = (text.to_lowercase(), |c: char| c.is_ascii_alphanumeric());
    let mut words = words.iter().map(|it| it.trim().to_lowercase()).filter(|it| !it.is_empty());
    words.any(|word| {
        text.match_indices(&word).any(|(start, _)| {
            let (before, after) = (text.get(..start), text.get(start + word.len()..));
            let runs_in =
                word.starts_with(is_letter) && before.is_some_and(|it| it.ends_with(is_letter));
            let runs_on =
                word.ends_with(is_letter) && after.is_some_and(|it| it.starts_with(is_letter));
            !runs_in && !runs_on
        })
    })
}

/// A short stand-in for some texts. It is stored, so it must never change.
pub fn fingerprint(parts: &[&str]) -> u64 {
    use std::hash::Hasher;
    let mut hasher = fnv::FnvHasher::default();
    parts.iter().flat_map(|it| [it.as_bytes(), &[0xff]]).for_each(|bytes| hasher.write(bytes));
    hasher.finish()
}

/// The ASCII character for a full-width one, as a Chinese keyboard types them.
pub(crate) fn narrow(c: char) -> char {
    match c {
        '！'..='～' => char::from_u32(u32::from(c) - 0xfee0).unwrap_or(c),
        _ => c,
    }
}

/// The text with line breaks, marks of direction and other invisible characters as escapes.
pub fn spelt_out(text: &str) -> String {
    const HARMLESS: [char; 3] = ['\t', '\u{3000}', '\u{fe0f}'];
    const BLANK_LETTERS: [char; 5] = ['\u{115f}', '\u{1160}', '\u{2800}', '\u{3164}', '\u{ffa0}'];
    let mut shown = String::new();
    for c in text.chars() {
        // Rust's own escapes cover the characters that print nothing, and the marks that pile up.
        let is_unprintable =
            c.escape_debug().len() > 1 && !c.is_ascii_graphic() && !c.is_alphabetic();
        if BLANK_LETTERS.contains(&c) || (is_unprintable && !HARMLESS.contains(&c)) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// Whether `name` fits `pattern`, in which `*` stands for any text.
pub(crate) fn fits(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        None => pattern == name,
        Some((start, rest)) => name.strip_prefix(start).is_some_and(|name| {
            let mut tails = name.char_indices().filter_map(|(at, _)| name.get(at..)).chain([""]);
            tails.any(|tail| fits(rest, tail))
        }),
    }
}

/// A number as people type it: perhaps in full-width digits, after a `#` or before a full stop.
pub fn read_number<T: std::str::FromStr>(text: &str) -> Option<T> {
    let text: String = text.trim().chars().map(narrow).collect();
    text.trim_start_matches('#').trim_end_matches(['.', '。', '!', ',']).parse().ok()
}

/// reqwest says only "error sending request"; the reason lies further down.
pub fn causes(error: &(impl std::error::Error + ?Sized)) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()) {
        let cause = cause.to_string();
        // Many errors quote their cause in their own message.
        if !text.ends_with(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_falls_between_characters() {
        let mut text = "你好🙂世界".to_owned();
        cut(&mut text, 5);
        assert_eq!(text, "你好🙂世界");
        cut(&mut text, 3);
        assert_eq!(text, "你好🙂… [2 more characters cut]");
    }

    #[test]
    fn a_number_is_read_as_it_is_typed() {
        for text in ["42", " ＃４２。", "#42!"] {
            assert_eq!(read_number(text), Some(42), "{text}");
        }
        assert_eq!((read_number("０．５"), read_number::<u32>("4,200")), (Some(0.5), None));
    }

    #[test]
    fn chinese_weighs_more_than_english() {
        assert_eq!(estimate_tokens("abcdefgh"), 2);
        assert_eq!(estimate_tokens("你好世界abcd"), 5);
        assert_eq!(estimate_tokens("2026, 12!"), 8);
    }

    #[test]
    fn a_keyword_counts_in_any_case_but_not_inside_another_word() {
        let words = ["Vic", "小薇", " "].map(str::to_owned);
        for (text, has) in [
            ("hey VIC!", true),
            ("问问小薇吧", true),
            ("问vic吧", true),
            ("service vicar", false),
            ("a b", false),
        ] {
            assert_eq!(has_keyword(text, &words), has, "{text}");
        }
    }
}
