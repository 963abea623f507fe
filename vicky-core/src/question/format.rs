//! The form that a typed answer must have.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::error::AskError;
use crate::tool::{fit_to_schema, schema_of};

// Providers take only the schema of an object, so any other type is asked for as its one field.
#[derive(Deserialize, JsonSchema)]
struct Wrapper<T> {
    value: T,
}

/// A Rust type, as the turn needs to know it.
#[derive(Clone)]
pub(crate) struct AnswerFormat {
    pub(crate) schema: Arc<Value>,
    is_wrapped: bool,
    check: fn(&Self, &str) -> Result<(), String>,
}

impl AnswerFormat {
    pub(super) fn of<T: DeserializeOwned + JsonSchema>() -> Self {
        let own = schema_of::<T>();
        let is_wrapped = own.get("type").is_none_or(|kind| kind != "object")
            || ["oneOf", "anyOf"].iter().any(|key| own.get(key).is_some());
        Self {
            schema: Arc::new(if is_wrapped { schema_of::<Wrapper<T>>() } else { own }),
            is_wrapped,
            check: |format, text| format.parse::<T>(text).map(drop),
        }
    }

    /// What is wrong with an answer, in words for the model.
    pub(crate) fn fault_in(&self, text: &str) -> Option<String> {
        (self.check)(self, text).err()
    }

    pub(super) fn read<T: DeserializeOwned>(&self, text: String) -> Result<T, AskError> {
        self.parse(&text).map_err(|reason| AskError::Unfit { text, reason })
    }

    fn parse<T: DeserializeOwned>(&self, text: &str) -> Result<T, String> {
        let value = serde_json::from_str(without_fence(text))
            .map_err(|error| format!("it is not JSON: {error}"))?;
        let value = fit_to_schema(&self.schema, value)?;
        let typed = if self.is_wrapped {
            serde_path_to_error::deserialize(value).map(|Wrapper { value }| value)
        } else {
            serde_path_to_error::deserialize(value)
        };
        typed.map_err(|error| format!("`{}`: {}", error.path(), error.inner()))
    }
}

/// A model whose provider enforces no schema often puts its JSON into a code block.
fn without_fence(text: &str) -> &str {
    let inside = text.trim().strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    inside.map_or(text, |inside| inside.trim_start_matches(char::is_alphabetic))
}
