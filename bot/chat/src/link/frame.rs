//! Reads the JSON that a platform sends.

use serde_json::Value;

/// The text at a JSON pointer such as `/author/id`, or an empty one if there is none.
pub fn text_at<'a>(value: &'a Value, pointer: &str) -> &'a str {
    value.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// The first text at these pointers that is not empty.
pub fn first_text<'a>(value: &'a Value, pointers: &[&str]) -> Option<&'a str> {
    pointers.iter().map(|pointer| text_at(value, pointer)).find(|text| !text.is_empty())
}

/// The list at a JSON pointer, or an empty one if there is none.
pub fn list_at<'a>(value: &'a Value, pointer: &str) -> &'a [Value] {
    value.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// Reads a frame or a response. JavaScript writes a name that was cut in the middle of an emoji
/// with half of an escape, which serde refuses. That must not cost the message.
pub fn parse_json(bytes: &[u8]) -> serde_json::Result<Value> {
    serde_json::from_slice(bytes).or_else(|_| {
        serde_json::from_str(&without_lone_surrogates(&String::from_utf8_lossy(bytes)))
    })
}

fn without_lone_surrogates(mut rest: &str) -> String {
    let mut mended = String::new();
    while let Some((before, after)) = rest.split_once('\\') {
        mended.push_str(before);
        let (mut units, mut tail) = (Vec::new(), Some(after));
        while let Some((unit, after)) = tail.and_then(code_unit) {
            units.push(unit);
            (rest, tail) = (after, after.strip_prefix('\\'));
        }
        if units.is_empty() {
            let mut characters = after.chars();
            mended.extend(['\\'].into_iter().chain(characters.next()));
            rest = characters.as_str();
        }
        mended.extend(
            String::from_utf16_lossy(&units).encode_utf16().map(|unit| format!("\\u{unit:04x}")),
        );
    }
    mended + rest
}

fn code_unit(text: &str) -> Option<(u16, &str)> {
    let (digits, rest) = text.strip_prefix('u')?.split_at_checked(4)?;
    Some((u16::from_str_radix(digits, 16).ok()?, rest))
}

#[cfg(test)]
mod tests {
    #[test]
    fn half_an_emoji_costs_only_itself() {
        let frame = br#"["ab\ud83d", "\ud83d\ude42\ud83d\n\u0022", "\\ud83d"]"#;
        assert_eq!(
            super::parse_json(frame).unwrap(),
            serde_json::json!(["ab\u{fffd}", "🙂\u{fffd}\n\"", "\\ud83d"])
        );
    }
}
