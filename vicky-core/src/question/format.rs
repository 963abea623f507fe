//! The form that a typed answer must have.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::error::AskError;
use crate::{
    language::Texts,
    provider::Request,
    tool::{fit_to_schema, schema_of},
};

// Providers take only the schema of an object, so any other type is asked for as its one field.
#[derive(Deserialize, JsonSchema)]
struct Wrapper<T> {
    value: T,
}

/// A Rust type, as the turn needs to know it.
#[derive(Clone)]
pub(crate) struct AnswerFormat {
    schema: Arc<Value>,
    is_wrapped: bool,
    check: fn(&Self, &str) -> Result<(), String>,
}

impl AnswerFormat {
    pub(super) fn of<T: DeserializeOwned + JsonSchema>() -> Self {
        let own = schema_of::<T>();
        let is_wrapped = own.get("type").is_none_or(|kind| kind != "object")
            || ["oneOf", "anyOf"].iter().any(|key| own.get(key).is_some());
        let mut schema = if is_wrapped { schema_of::<Wrapper<T>>() } else { own };
        if let Some(wrapper) = schema.as_object_mut().filter(|_| is_wrapped) {
            // The field is due even for an `Option`, or any other object would be read as `None`.
            wrapper.insert("required".to_owned(), json!(["value"]));
        }
        Self {
            schema: Arc::new(schema),
            is_wrapped,
            check: |format, text| format.parse::<T>(text).map(drop),
        }
    }

    /// Has `request` ask for an answer of this form.
    pub(crate) fn demand_in(&self, request: &mut Request, texts: Texts) {
        let rule = format!("\n\n{}", texts.prompt_answer_format(&self.schema));
        request.system += &rule;
        if let Some(system) = &mut request.system_without_tools {
            *system += &rule;
        }
        request.answer_schema = Some(Arc::clone(&self.schema));
    }

    /// What is wrong with an answer, in words for the model.
    pub(crate) fn fault_in(&self, text: &str) -> Option<String> {
        (self.check)(self, text).err()
    }

    pub(super) fn read<T: DeserializeOwned>(&self, text: String) -> Result<T, AskError> {
        self.parse(&text).map_err(|reason| AskError::Unfit { text, reason })
    }

    fn parse<T: DeserializeOwned>(&self, text: &str) -> Result<T, String> {
        let read = serde_json::from_str::<Value>;
        let mut value = read(text)
            .or_else(|error| code_block(text).map_or(Err(error), read))
            .map_err(|error| format!("it is not JSON: {error}"))?;
        // A model that is not held to the schema often leaves the wrapper out.
        if self.is_wrapped && value.get("value").is_none() {
            value = json!({ "value": value });
        }
        let value = fit_to_schema(&self.schema, value)?;
        let typed = if self.is_wrapped {
            serde_path_to_error::deserialize(value).map(|Wrapper { value }| value)
        } else {
            serde_path_to_error::deserialize(value)
        };
        typed.map_err(|error| format!("`{}`: {}", error.path(), error.inner()))
    }
}

/// The content of the one code block in `text`. A model that is not held to the schema often puts
/// its JSON there.
fn code_block(text: &str) -> Option<&str> {
    let [_, inside, _] = Vec::from_iter(text.splitn(4, "```"))[..] else { return None };
    Some(inside.trim_start_matches(char::is_alphabetic))
}
