//! PostgreSQL's text cannot hold NUL. This stands in for it, and keeps order and prefixes.

use std::borrow::Cow;

use serde_json::Value;

pub(crate) fn escape(text: &str) -> Cow<'_, str> {
    match text.contains(['\0', '\u{1}']) {
        true => text.replace('\u{1}', "\u{1}\u{2}").replace('\0', "\u{1}\u{1}").into(),
        false => text.into(),
    }
}

/// One field of each item, as an array for a statement.
pub(crate) fn escape_each<T>(items: &[T], field: impl Fn(&T) -> &str) -> Vec<Cow<'_, str>> {
    items.iter().map(|item| escape(field(item))).collect()
}

pub(crate) fn unescape(text: String) -> String {
    match text.contains('\u{1}') {
        true => text.replace("\u{1}\u{1}", "\0").replace("\u{1}\u{2}", "\u{1}"),
        false => text,
    }
}

pub(crate) fn escape_all(value: &mut Value) {
    match value {
        Value::String(text) if let Cow::Owned(escaped) = escape(text) => *text = escaped,
        Value::Array(items) => items.iter_mut().for_each(escape_all),
        Value::Object(fields) => fields.values_mut().for_each(escape_all),
        _ => {}
    }
}
