//! Compares what a transcript expects with what has happened.

use serde_json::Value;

use crate::host::simulation::fits;

/// A transcript cannot write blank lines or indentation.
pub(super) fn by_lines(text: &str) -> String {
    text.lines().map(str::trim).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}

pub(super) fn difference(expected: &str, got: &str) -> String {
    let [expected, got] = [expected, got].map(|text| text.replace('\n', "\n            "));
    format!("expected  {expected}\nbut got   {got}")
}

/// An empty pattern fits any body.
pub(super) fn has_body(pattern: &str, body: &str) -> bool {
    match (serde_json::from_str(pattern), serde_json::from_str(body)) {
        (Ok(wanted @ Value::Object(_)), Ok(given)) => has_fields(&wanted, &given),
        _ => pattern.is_empty() || fits(pattern, &by_lines(body)),
    }
}

/// The order of keys does not count, nor do keys that `wanted` lacks.
fn has_fields(wanted: &Value, given: &Value) -> bool {
    match (wanted, given) {
        (Value::Object(wanted), Value::Object(given)) => {
            wanted.iter().all(|(key, it)| given.get(key).is_some_and(|given| has_fields(it, given)))
        }
        (Value::Array(wanted), Value::Array(given)) => {
            wanted.len() == given.len()
                && wanted.iter().zip(given).all(|(it, given)| has_fields(it, given))
        }
        (Value::String(pattern), Value::String(text)) => fits(pattern, text),
        _ => wanted == given,
    }
}
