//! A value of a script's: JSON, in which bytes may stand anywhere.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// In JSON, bytes are `{"$bytes": N}`, where N is their position in [`Packet::blobs`].
const MARKER: &str = "$bytes";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Packet {
    pub(crate) value: Value,
    pub(crate) blobs: Vec<Bytes>,
}

impl<T: Into<Value>> From<T> for Packet {
    fn from(value: T) -> Self {
        Self { value: value.into(), blobs: Vec::new() }
    }
}

/// Adds bytes to `blobs`, and gives the value that stands for them.
pub(crate) fn add_blob(blobs: &mut Vec<Bytes>, bytes: impl Into<Bytes>) -> Value {
    blobs.push(bytes.into());
    json!({ MARKER: blobs.len() - 1 })
}

/// The bytes that `value` stands for, if it does.
pub(crate) fn blob<'a>(blobs: &'a [Bytes], value: &Value) -> Option<&'a Bytes> {
    let marker = value.as_object().filter(|fields| fields.len() == 1)?.get(MARKER)?;
    blobs.get(usize::try_from(marker.as_u64()?).ok()?)
}

/// How many places in `value` stand for bytes.
pub(crate) fn count_markers(value: &Value, blobs: &[Bytes]) -> usize {
    match value {
        _ if blobs.is_empty() => 0,
        _ if blob(blobs, value).is_some() => 1,
        Value::Array(items) => items.iter().map(|it| count_markers(it, blobs)).sum(),
        Value::Object(fields) => fields.values().map(|it| count_markers(it, blobs)).sum(),
        _ => 0,
    }
}

impl Packet {
    pub(crate) fn of_bytes(bytes: impl Into<Bytes>) -> Self {
        let mut blobs = Vec::new();
        Self { value: add_blob(&mut blobs, bytes), blobs }
    }

    /// Plain JSON, with what `show` makes of each run of bytes.
    pub(crate) fn into_json(mut self, mut show: impl FnMut(&Bytes) -> Value) -> Value {
        fn replace(value: &mut Value, blobs: &[Bytes], show: &mut impl FnMut(&Bytes) -> Value) {
            match value {
                _ if let Some(bytes) = blob(blobs, value) => *value = show(bytes),
                Value::Array(items) => items.iter_mut().for_each(|it| replace(it, blobs, show)),
                Value::Object(fields) => {
                    fields.values_mut().for_each(|it| replace(it, blobs, show))
                }
                _ => {}
            }
        }
        if !self.blobs.is_empty() {
            replace(&mut self.value, &self.blobs, &mut show);
        }
        self.value
    }

    /// Plain JSON for a reader, who is told only how many bytes there were.
    pub(crate) fn into_readable(self) -> Value {
        self.into_json(|bytes| format!("[{} bytes]", bytes.len()).into())
    }

    /// The value as a part of another packet, whose `blobs` get its bytes.
    pub(crate) fn move_into(self, blobs: &mut Vec<Bytes>) -> Value {
        self.into_json(|bytes| add_blob(blobs, bytes.clone()))
    }

    /// About how much memory it takes.
    pub(crate) fn weight(&self) -> usize {
        weight_of(&self.value) + self.blobs.iter().map(Bytes::len).sum::<usize>()
    }
}

fn weight_of(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(weight_of).sum(),
            Value::Object(fields) => {
                fields.iter().map(|(key, field)| key.len() + weight_of(field)).sum()
            }
            _ => 0,
        }
}
