//! Asks a server to enforce the schema of a typed answer.
//!
//! The schema is in the system prompt as well, and the turn checks the answer. So where a server
//! refuses the format, or cannot express the schema, the request does without.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Map, Value, json};

use super::{
    adaptation::{Adaptation, Adaptations},
    dialect::items_of,
};
use crate::provider::Request;

/// The keywords that say nothing of a value's shape, and that some servers refuse. The turn still
/// checks them.
const DROPPED: [&str; 15] = [
    "default",
    "deprecated",
    "examples",
    "exclusiveMaximum",
    "exclusiveMinimum",
    "format",
    "maxItems",
    "maxLength",
    "maximum",
    "minItems",
    "minLength",
    "minimum",
    "pattern",
    "title",
    "uniqueItems",
];

/// The form in which a request asks for its typed answer.
pub(super) struct Format<'a> {
    schema: &'a Value,
    /// The schema in the subset that every API can enforce, if it can be written in that.
    closed: Option<Value>,
    /// Whether the server takes only the demand for some JSON object, as DeepSeek does.
    is_json_mode: bool,
}

/// Tells requests apart by what a refusal of their format may be due to: the schema, or the tools beside it.
pub(super) fn key(request: &Request) -> Option<u64> {
    let mut hasher = DefaultHasher::new();
    (request.answer_schema.as_ref()?, request.tools.is_empty()).hash(&mut hasher);
    Some(hasher.finish())
}

impl<'a> Format<'a> {
    pub(super) fn of(request: &'a Request, adaptations: &Adaptations) -> Option<Self> {
        let (schema, key) = (request.answer_schema.as_deref()?, key(request)?);
        (!adaptations.has(&Adaptation::NoAnswerFormat(key))).then(|| Self {
            schema,
            closed: closed(schema),
            is_json_mode: adaptations.has(&Adaptation::JsonMode(key)),
        })
    }

    fn named_schema(&self) -> Value {
        let schema = self.closed.as_ref().unwrap_or(self.schema);
        json!({ "name": "answer", "schema": schema, "strict": self.closed.is_some() })
    }

    /// The value of `response_format`.
    pub(super) fn for_chat(&self) -> Value {
        if self.is_json_mode {
            return json!({ "type": "json_object" });
        }
        json!({ "type": "json_schema", "json_schema": self.named_schema() })
    }

    /// The value of `text.format`.
    pub(super) fn for_responses(&self) -> Value {
        let mut format = self.named_schema();
        if let Some(fields) = format.as_object_mut() {
            fields.insert("type".to_owned(), "json_schema".into());
        }
        format
    }

    /// The value of `output_config.format`. This API takes closed schemas only.
    pub(super) fn for_anthropic(&self) -> Option<Value> {
        Some(json!({ "type": "json_schema", "schema": self.closed.as_ref()? }))
    }

    /// The value of `generationConfig.responseJsonSchema`.
    pub(super) fn for_gemini(&self) -> &Value {
        self.closed.as_ref().unwrap_or(self.schema)
    }
}

/// Writes a schema so that each object requires all of its fields and allows no others. Gives none
/// for what cannot be written so: a map, a tuple, a recursive type, or a value of any type.
fn closed(schema: &Value) -> Option<Value> {
    let mut result = Map::new();
    for (keyword, value) in schema.as_object()? {
        let (keyword, value) = match keyword.as_str() {
            "type" | "enum" | "description" => (keyword.as_str(), value.clone()),
            "const" => ("enum", json!([value])),
            "items" => ("items", closed(value)?),
            "anyOf" | "oneOf" if schema.get("type").is_none() => {
                ("anyOf", items_of(value).iter().map(closed).collect::<Option<_>>()?)
            }
            "properties" => {
                let fields = value.as_object()?.iter();
                let fields = fields.map(|(name, field)| Some((name.clone(), closed(field)?)));
                let fields: Map<_, _> = fields.collect::<Option<_>>()?;
                result.insert("required".to_owned(), fields.keys().cloned().collect());
                result.insert("additionalProperties".to_owned(), false.into());
                ("properties", fields.into())
            }
            "required" => continue,
            "additionalProperties" if *value == false => continue,
            dropped if DROPPED.contains(&dropped) => continue,
            _ => return None,
        };
        result.insert(keyword.to_owned(), value);
    }
    let has_type = |kind: &str| {
        result.get("type").is_some_and(|own| own == kind || items_of(own).contains(&kind.into()))
    };
    let is_complete = (result.contains_key("type") || result.contains_key("anyOf"))
        && (!has_type("object") || result.contains_key("properties"))
        && (!has_type("array") || result.contains_key("items"));
    is_complete.then(|| result.into())
}
