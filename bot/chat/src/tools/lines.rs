//! The form in which tools list things for the model.

use chrono::{DateTime, FixedOffset};
use serde_json::{Value, json};
use vicky_core::ToolResult;

use crate::message::Part;

const MAX_CHARS: usize = 500;

/// One item a line, under their count, so that a cut leaves whole items and shows what is missing.
pub fn listing(items: impl IntoIterator<Item = Value>) -> ToolResult {
    let lines: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    ToolResult::new(format!("{} in all\n{}", lines.len(), lines.join("\n")).trim_end()).foreign()
}

fn without_blanks(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null() && *value != "");
    }
    object
}

fn describe(part: &Part) -> Value {
    let (kind, file, id) = match part {
        Part::Text(_) | Part::Foreign { .. } => ("text", None, None),
        Part::Mention(user) => ("at", None, Some(user)),
        Part::Quote(id) => ("reply", None, Some(id)),
        Part::Image(file) | Part::Sticker(file) => ("image", Some(file), None),
        Part::File(file) => ("file", Some(file), Some(&file.id)),
        Part::Forward(id) => ("forward", None, Some(id)),
        Part::Card { .. } => ("card", None, None),
        Part::Voice { kind, file } => (kind.as_str(), Some(file), None),
        Part::Labelled { kind, .. } => (kind.as_str(), None, None),
        Part::Other { kind, file } => (kind.as_str(), file.as_ref(), None),
    };
    without_blanks(json!({ "type": kind, "url": file.map(|file| &file.url), "id": id }))
}

/// A message as an item of a [`listing`].
pub fn message_line(
    id: Option<&str>,
    time: Option<DateTime<FixedOffset>>,
    (user, name): (&str, &str),
    text: &str,
    parts: &[Part],
) -> Value {
    let time = time.map(|time| time.format("%Y-%m-%d %H:%M").to_string());
    let text: String = text.chars().take(MAX_CHARS).collect();
    let parts = (!parts.is_empty()).then(|| Vec::from_iter(parts.iter().map(describe)));
    without_blanks(
        json!({ "ref": id, "time": time, "user": user, "name": name, "text": text, "segments": parts }),
    )
}
