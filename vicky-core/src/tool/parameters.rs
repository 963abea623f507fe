//! The parameters of a `#[tool]` function that its caller fills.
//!
//! A parameter's schema and its reader are made together, so they cannot disagree. That is also the
//! only place with a bound on its type, so a type that does not fit gives one error.

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

use super::schema;
use crate::tool::ToolError;

/// A type that a call's arguments can hold.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be read from a call's arguments",
    label = "add `#[derive(Deserialize, JsonSchema)]` to this type",
    note = "for a value that the program shares, write `State<{Self}>`, and give it to `with_state`"
)]
pub trait Argument: Sized {
    /// The type's schema.
    fn schema(generator: &mut SchemaGenerator) -> Schema;

    /// Reads the argument of the parameter `name`, which is none if the caller has left it out.
    fn read(name: &str, given: Option<Value>) -> Result<Self, ToolError>;
}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned + JsonSchema> Argument for T {
    fn schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }

    fn read(name: &str, given: Option<Value>) -> Result<Self, ToolError> {
        /// serde lets a field be missing if its type is an `Option`.
        #[derive(Deserialize)]
        struct Field<T> {
            value: T,
        }

        let Some(given) = given else {
            let field = serde_json::from_value(json!({})).map(|Field { value }| value);
            return field
                .map_err(|_| ToolError::new(format!("invalid arguments: `{name}` is missing")));
        };
        serde_path_to_error::deserialize(given).map_err(|error| {
            let inner = String::from_iter(error.path().iter().map(|part| format!(".{part}")));
            ToolError::new(format!("invalid arguments: `{name}{inner}`: {}", error.inner()))
        })
    }
}

/// One parameter of type `T`.
#[derive(Debug)]
pub struct Parameter<T> {
    name: &'static str,
    description: &'static str,
    default: Option<fn() -> T>,
    schema: fn(&mut SchemaGenerator) -> Schema,
    read: fn(&str, Option<Value>) -> Result<T, ToolError>,
}

impl<T> Clone for Parameter<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Parameter<T> {}

/// Describes a parameter.
pub fn parameter<T: Argument>(
    name: &'static str,
    description: &'static str,
    default: Option<fn() -> T>,
) -> Parameter<T> {
    Parameter { name, description, default, schema: T::schema, read: T::read }
}

impl<T> Parameter<T> {
    /// Takes its value out of a call's arguments.
    pub fn take_from(self, arguments: &mut Value) -> Result<T, ToolError> {
        match (arguments.get_mut(self.name).map(Value::take), self.default) {
            (None, Some(default)) => Ok(default()),
            (given, _) => (self.read)(self.name, given),
        }
    }
}

/// Builds the schema of a function's arguments.
#[derive(Debug)]
pub struct Parameters {
    generator: SchemaGenerator,
    properties: Map<String, Value>,
    required: Vec<&'static str>,
}

impl Default for Parameters {
    fn default() -> Self {
        Self { generator: schema::generator(), properties: Map::new(), required: Vec::new() }
    }
}

impl Parameters {
    /// Adds a parameter. `default` is its default as JSON, if that can be written so.
    #[must_use]
    pub fn with<T>(mut self, parameter: Parameter<T>, default: Option<Value>) -> Self {
        let Parameter { name, description, .. } = parameter;
        let mut schema = (parameter.schema)(&mut self.generator);
        if !description.is_empty() {
            schema.insert("description".to_owned(), description.into());
        }
        if let Some(default) = default {
            schema.insert("default".to_owned(), default);
        }
        if parameter.default.is_none() && (parameter.read)(name, None).is_err() {
            self.required.push(name);
        }
        self.properties.insert(name.to_owned(), schema.to_value());
        self
    }

    /// The schema, with its properties in the order of the parameters.
    pub fn into_schema(mut self) -> Value {
        let mut object = json_schema!({ "type": "object", "properties": self.properties });
        if !self.required.is_empty() {
            object.insert("required".to_owned(), self.required.into());
        }
        let definitions = self.generator.take_definitions(false);
        if !definitions.is_empty() {
            object.insert("$defs".to_owned(), definitions.into());
        }
        schema::finish(object)
    }
}
