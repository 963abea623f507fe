//! Reads the arguments of a host call, and names the one that is wrong.

use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Deserializer, de::DeserializeOwned, de::Error as _};
use serde_json::Value;

use crate::{
    packet::{Packet, blob},
    protocol::{Handle, Place},
};

const MAX_DELAY: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

pub(crate) struct Arguments {
    values: std::vec::IntoIter<Value>,
    /// The parameters as the function's description lists them.
    names: std::slice::Iter<'static, &'static str>,
    token: String,
    /// The bytes that the values stand for.
    pub(super) blobs: Vec<Bytes>,
}

impl Arguments {
    pub(super) fn new(
        values: Vec<Value>,
        parameters: &'static [&'static str],
        token: String,
        blobs: Vec<Bytes>,
    ) -> Self {
        Self { values: values.into_iter(), names: parameters.iter(), token, blobs }
    }

    pub(super) fn take<T: DeserializeOwned>(&mut self) -> Result<T, String> {
        self.take_with(read)
    }

    pub(super) fn take_with<T>(
        &mut self,
        convert: impl FnOnce(Value) -> Result<T, String>,
    ) -> Result<T, String> {
        let name = self.names.next().and_then(|it| it.split([':', '?']).next()).unwrap_or_default();
        convert(self.values.next().unwrap_or_default())
            .map_err(|fault| format!("`{name}`: {fault}"))
    }

    /// Like [`Arguments::take_with`], for a value that may hold bytes.
    pub(super) fn take_packet<T>(
        &mut self,
        convert: impl FnOnce(Packet) -> Result<T, String>,
    ) -> Result<T, String> {
        let blobs = self.blobs.clone();
        self.take_with(|value| convert(Packet { value, blobs }))
    }

    /// Bytes, or text as UTF-8.
    pub(super) fn bytes(&mut self) -> Result<Bytes, String> {
        self.take_packet(|Packet { value, blobs }| match value {
            Value::String(text) => Ok(text.into()),
            other => {
                blob(&blobs, &other).cloned().ok_or_else(|| "expected a string or bytes".to_owned())
            }
        })
    }

    /// The id of a conversation. A bare id stands for that group.
    pub(super) fn conversation(&mut self) -> Result<String, String> {
        self.take_with(|value| {
            let given = id(&value).ok_or("expected a conversation's id, such as `group:300`")?;
            let chat = given.parse().unwrap_or_else(|_| vicky_core::ConversationId::group(&given));
            Ok(chat.to_string())
        })
    }

    pub(super) fn function(&mut self) -> Result<Handle, String> {
        self.take_with(|value| read(value).map_err(|_| "expected a function".to_owned()))
    }

    /// Milliseconds. As in a browser, a missing or negative time means none.
    pub(super) fn delay(&mut self) -> Result<Duration, String> {
        Ok(duration(self.take::<Option<f64>>()?.unwrap_or(0.0)))
    }

    /// An id, which people write as a number as often as a string.
    pub(super) fn id(&mut self) -> Result<String, String> {
        self.take_with(|value| id(&value).ok_or_else(|| "expected an id".to_owned()))
    }

    pub(super) fn rest(&mut self) -> impl Iterator<Item = Packet> {
        self.values.by_ref().map(|value| Packet { value, blobs: self.blobs.clone() })
    }

    /// Where the `ctx` belongs whose function this is.
    pub(super) fn place(&self) -> Result<Place, String> {
        serde_json::from_str(&self.token).map_err(|_| "it needs a ctx".to_owned())
    }
}

pub(super) fn duration(millis: f64) -> Duration {
    Duration::try_from_secs_f64(millis.max(0.0) / 1000.0).unwrap_or(MAX_DELAY).min(MAX_DELAY)
}

pub(super) fn read<T: DeserializeOwned>(value: Value) -> Result<T, String> {
    serde_path_to_error::deserialize(value).map_err(|error| error.to_string())
}

pub(super) fn id(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !text.trim().is_empty() => Some(text.trim().to_owned()),
        Value::Number(number) if !number.is_f64() => Some(number.to_string()),
        _ => None,
    }
}

/// A string as it is, and any other value as JSON.
pub(super) fn plain(value: Value) -> String {
    if let Value::String(text) = value { text } else { value.to_string() }
}

/// A list of names. Lua cannot tell an empty list from an empty object, one name needs no list,
/// and `true` means all.
pub(crate) fn names<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    match Value::deserialize(from)? {
        Value::Null => Ok(Vec::new()),
        Value::Object(fields) if fields.is_empty() => Ok(Vec::new()),
        Value::String(name) => Ok(vec![name]),
        Value::Bool(true) => Ok(vec!["*".to_owned()]),
        Value::Bool(false) => Ok(Vec::new()),
        list => Vec::deserialize(list).map_err(D::Error::custom),
    }
}
