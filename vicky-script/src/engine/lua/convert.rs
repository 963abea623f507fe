//! Values between Lua and JSON.
//!
//! mlua's serde support has no limit on size, and a table that holds another table twice on each
//! of 50 levels is small in Lua and endless as JSON.

use bytes::Bytes;
use mlua::{Lua, Table, Value as LuaValue};
use serde_json::{Map, Number, Value};

use crate::{
    api::Bridge,
    packet::{add_blob, blob},
};

const MAX_DEPTH: usize = 100;
/// What a value costs beyond its text.
const BYTES_PER_VALUE: usize = 8;
const EXACT_INTEGERS: f64 = (1u64 << 53) as f64;

/// Lists that come from JSON get this metatable, so that an empty one stays a list.
pub(super) struct ListMark(pub(super) Table);

impl ListMark {
    pub(super) fn to_lua(
        &self,
        lua: &Lua,
        value: &Value,
        blobs: &[Bytes],
    ) -> mlua::Result<LuaValue> {
        Ok(match value {
            _ if let Some(bytes) = blob(blobs, value) => {
                LuaValue::Buffer(lua.create_buffer(bytes)?)
            }
            Value::Null => LuaValue::Nil,
            Value::Bool(flag) => LuaValue::Boolean(*flag),
            Value::Number(number) => LuaValue::Number(number.as_f64().unwrap_or_default()),
            Value::String(text) => LuaValue::String(lua.create_string(text)?),
            Value::Array(items) => {
                let list = lua.create_table_with_capacity(items.len(), 0)?;
                for (position, item) in (1..).zip(items) {
                    list.raw_set(position, self.to_lua(lua, item, blobs)?)?;
                }
                list.set_metatable(Some(self.0.clone()))?;
                LuaValue::Table(list)
            }
            Value::Object(fields) => {
                let table = lua.create_table_with_capacity(0, fields.len())?;
                for (key, field) in fields {
                    table.raw_set(key.as_str(), self.to_lua(lua, field, blobs)?)?;
                }
                LuaValue::Table(table)
            }
        })
    }
}

pub(super) struct ToJson<'a> {
    pub(super) list_mark: &'a ListMark,
    /// Keeps a function, and gives its number. Without it, functions become null.
    pub(super) keep: Option<&'a mlua::Function>,
    /// The size so far, without the buffers.
    pub(super) bytes: usize,
    pub(super) blobs: Vec<Bytes>,
    /// How many more bytes of buffers it takes, and the error after that.
    pub(super) blob_room: (usize, &'a dyn Fn() -> String),
}

impl ToJson<'_> {
    pub(super) fn convert(&mut self, value: LuaValue, depth: usize) -> Result<Value, String> {
        self.bytes += BYTES_PER_VALUE + value.as_string().map_or(0, |text| text.as_bytes().len());
        if self.bytes > Bridge::MAX_VALUE_BYTES {
            return Err(Bridge::TOO_LARGE.to_owned());
        }
        Ok(match (value, self.keep) {
            (LuaValue::Boolean(flag), _) => flag.into(),
            (LuaValue::Integer(number), _) => number.into(),
            (LuaValue::Number(n), _) if n.fract() == 0.0 && n.abs() <= EXACT_INTEGERS => {
                (n as i64).into()
            }
            (LuaValue::Number(number), _) => Number::from_f64(number).into(),
            (LuaValue::String(text), _) => text.to_string_lossy().into(),
            (LuaValue::Buffer(buffer), _) => {
                let (room, too_large) = &mut self.blob_room;
                *room = room.checked_sub(buffer.len()).ok_or_else(too_large)?;
                add_blob(&mut self.blobs, buffer.to_vec())
            }
            (LuaValue::Table(_), _) if depth >= MAX_DEPTH => {
                return Err("the table holds itself, or is nested over 100 deep".to_owned());
            }
            (LuaValue::Table(table), _) => self.table(&table, depth + 1)?,
            (function @ LuaValue::Function(_), Some(keep)) => {
                let id: u64 = keep.call(function).map_err(|error| error.to_string())?;
                serde_json::json!({ "$function": id })
            }
            _ => Value::Null,
        })
    }

    fn table(&mut self, table: &Table, depth: usize) -> Result<Value, String> {
        let mut entries = Vec::new();
        for pair in table.pairs::<LuaValue, LuaValue>() {
            let (key, value) = pair.map_err(|error| error.to_string())?;
            entries.push((self.convert(key, depth)?, self.convert(value, depth)?));
        }
        // A list may have holes where JSON had nulls. A table keyed by QQ numbers is no list.
        let position =
            |key: &Value| key.as_u64().filter(|it| (1..=2 * entries.len() as u64).contains(it));
        let positions: Option<Vec<_>> = entries.iter().map(|(key, _)| position(key)).collect();
        let is_marked = || table.metatable().is_some_and(|mark| mark == self.list_mark.0);
        if let Some(positions) = positions.filter(|it| !it.is_empty() || is_marked()) {
            let mut list =
                vec![Value::Null; positions.iter().max().map_or(0, |last| *last as usize)];
            for (position, (_, value)) in positions.into_iter().zip(entries) {
                if let Some(slot) = list.get_mut(position as usize - 1) {
                    *slot = value;
                }
            }
            return Ok(list.into());
        }
        let name = |key: Value| key.as_str().map_or_else(|| key.to_string(), str::to_owned);
        let mut fields: Map<_, _> =
            entries.into_iter().map(|(key, value)| (name(key), value)).collect();
        // Lua's order changes from load to load, which would spoil the provider's cache.
        fields.sort_keys();
        Ok(fields.into())
    }
}
