//! Cuts a short answer into a few messages, as people write in a chat.

const MAX_CHARS: usize = 200;
const MAX_MESSAGES: usize = 4;
/// The pause before a message stands for the time to type it.
const MS_PER_CHAR: usize = 60;
const PAUSE_MS: std::ops::RangeInclusive<usize> = 600..=2500;

/// Cuts after sentences and lines, but not within brackets or quotation marks. Only white space is lost.
pub(super) fn split(text: &str) -> Vec<&str> {
    let is_list = |line: &str| {
        line.trim_start().trim_start_matches(|c: char| c.is_ascii_digit()).starts_with(['.', '、'])
    };
    if text.chars().nth(MAX_CHARS).is_some() || text.contains("://") || text.lines().any(is_list) {
        return vec![text];
    }
    let (mut messages, mut start, mut depth) = (Vec::new(), 0, 0_usize);
    let mut characters = text.char_indices().peekable();
    while let Some((_, character)) = characters.next() {
        let Some(&(offset, next)) = characters.peek() else { break };
        let ends_sentence = match character {
            '(' | '（' | '“' | '「' | '《' => {
                depth += 1;
                false
            }
            ')' | '）' | '”' | '」' | '》' => {
                depth = depth.saturating_sub(1);
                false
            }
            '。' | '！' | '？' | '\n' => next.is_alphanumeric() || next.is_whitespace(),
            // A full stop must come before a capital, unlike the one in "e.g. this".
            '.' | '!' | '?' => text
                .get(offset..)
                .and_then(|rest| rest.strip_prefix(' '))
                .is_some_and(|rest| rest.starts_with(char::is_uppercase)),
            _ => false,
        };
        let message = text.get(start..offset).unwrap_or_default().trim();
        if ends_sentence && depth == 0 && !message.is_empty() && messages.len() + 1 < MAX_MESSAGES {
            messages.push(message);
            start = offset;
        }
    }
    messages.extend(text.get(start..).map(str::trim).filter(|rest| !rest.is_empty()));
    messages
}

pub(super) fn typing_ms(text: &str) -> u32 {
    (text.chars().count() * MS_PER_CHAR).clamp(*PAUSE_MS.start(), *PAUSE_MS.end()) as u32
}

#[cfg(test)]
mod tests {
    use super::split;

    #[test]
    fn a_short_answer_is_cut_between_its_sentences() {
        for (text, messages) in [
            ("好呀！！几点？🙂 我都行。\n\n到时见", "好呀！！|几点？🙂 我都行。|到时见"),
            ("Sure. It is 3.5 km, e.g. by bike! Go", "Sure.|It is 3.5 km, e.g. by bike!|Go"),
            ("他说“不去。真的”就走了", "他说“不去。真的”就走了"),
            ("一。二。三。四。五。", "一。|二。|三。|四。五。"),
            ("步骤：\n1. 洗\n2. 切", "步骤：\n1. 洗\n2. 切"),
        ] {
            assert_eq!(split(text).join("|"), messages);
        }
        assert_eq!(split(&"很长。".repeat(67)).len(), 1);
    }
}
