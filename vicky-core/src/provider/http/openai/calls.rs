//! Puts tool calls together from the pieces that servers really send.

use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::{
    provider::{
        ToolCall,
        http::dialect::{text_of, usable_id},
    },
    text::cut,
};

#[derive(Default)]
struct Slot {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
    extra: Option<Value>,
}

#[derive(Default)]
pub(super) struct CallAssembler(Vec<Slot>);

impl CallAssembler {
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    /// Takes a whole call from a body that was not streamed.
    pub(super) fn add_whole(&mut self, call: &Value) {
        self.0.push(Slot::read(call));
    }

    pub(super) fn add_piece(&mut self, piece: &Value) {
        let piece = Slot::read(piece);
        let same_place = |slot: &&mut Slot| match piece.index {
            Some(_) => slot.index == piece.index,
            None => piece.id.is_empty() || piece.name.is_empty() || slot.id == piece.id,
        };
        let by_id = self.0.iter().rposition(|slot| {
            !piece.id.is_empty() && slot.id == piece.id && slot.index == piece.index
        });
        let slot = match by_id {
            Some(position) => self.0.get_mut(position),
            None => self.0.iter_mut().rev().find(same_place),
        };
        match slot {
            Some(slot) if !slot.is_followed_by(&piece) => slot.extend(piece),
            _ => self.0.push(piece),
        }
    }

    pub(super) fn finish(self) -> Vec<ToolCall> {
        let mut calls: Vec<ToolCall> = Vec::new();
        for slot in self.0.into_iter().filter(|it| !it.name.is_empty() || !it.arguments.is_empty())
        {
            let id = usable_id(&slot.id, &calls);
            let mut call = ToolCall::new(id, slot.name, json!({}));
            call.extra = slot.extra;
            match parse_arguments(&slot.arguments) {
                Ok(arguments) => call.arguments = arguments,
                // History keeps `{}`: Ollama refuses a request that holds invalid arguments.
                Err(fault) => call.fault = Some(fault),
            }
            calls.push(call);
        }
        calls
    }
}

impl Slot {
    fn read(call: &Value) -> Self {
        if let Some(Ok(decoded @ Value::Object(_))) = call.as_str().map(serde_json::from_str) {
            return Self::read(&decoded);
        }
        let function = call.get("function").unwrap_or(call);
        Self {
            index: call["index"].as_u64(),
            id: text_of(&call["id"]).to_owned(),
            name: text_of(&function["name"]).trim().to_owned(),
            arguments: match &function["arguments"] {
                Value::Null => String::new(),
                Value::String(text) => text.clone(),
                object => object.to_string(),
            },
            extra: call.get("extra_content").filter(|extra| !extra.is_null()).cloned(),
        }
    }

    fn is_complete(&self) -> bool {
        self.arguments.trim_end().ends_with('}')
            && serde_json::from_str::<IgnoredAny>(&self.arguments).is_ok()
    }

    /// Whether `piece` starts another call, although its index does not say so.
    fn is_followed_by(&self, piece: &Self) -> bool {
        if piece.name.is_empty() || self.name.is_empty() {
            return false;
        }
        if !piece.id.is_empty() && !self.id.is_empty() {
            return piece.id != self.id;
        }
        // Gemini sends whole calls with neither an index nor an id.
        piece.name != self.name || (self.is_complete() && piece.is_complete())
    }

    fn extend(&mut self, piece: Self) {
        // LiteLLM ends with all the arguments once more; others begin with `{}`.
        let starts_over = piece.arguments.starts_with(['"', '{']) && self.is_complete();
        if starts_over && self.arguments == "{}" {
            self.arguments = piece.arguments;
        } else if !starts_over
            || parse_arguments(&piece.arguments) != parse_arguments(&self.arguments)
        {
            self.arguments.push_str(&piece.arguments);
        }
        if self.id.is_empty() {
            self.id = piece.id;
        }
        if self.name.is_empty() {
            self.name = piece.name;
        }
        self.extra = piece.extra.or(self.extra.take());
    }
}

pub(in crate::provider::http) fn parse_arguments(text: &str) -> Result<Value, String> {
    const QUOTED_CHARS: usize = 200;
    let fault = |reason: &dyn std::fmt::Display| {
        let mut quoted = text.to_owned();
        cut(&mut quoted, QUOTED_CHARS);
        format!("they must be one JSON object ({reason}), but they were: {quoted}")
    };
    if text.trim().is_empty() {
        return Ok(json!({}));
    }
    match serde_json::from_str(text).map_err(|error| fault(&error))? {
        Value::Null => Ok(json!({})),
        Value::String(encoded_twice) => parse_arguments(&encoded_twice),
        object @ Value::Object(_) => Ok(object),
        _ => Err(fault(&"wrong type")),
    }
}
