//! The JSON Schema of a Rust type, in the form that a model is shown.

use schemars::{
    JsonSchema, Schema, SchemaGenerator,
    generate::SchemaSettings,
    transform::{RecursiveTransform, Transform},
};
use serde_json::Value;

/// The schema of `T`.
pub(crate) fn schema_of<T: JsonSchema>() -> Value {
    finish(generator().into_root_schema_for::<T>())
}

/// A generator that writes the parts of a type out in place, unless the type contains itself.
pub(super) fn generator() -> SchemaGenerator {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.meta_schema = None;
        settings.inline_subschemas = true;
    });
    settings.into_generator()
}

pub(super) fn finish(mut root: Schema) -> Value {
    RecursiveTransform(drop_rust_details).transform(&mut root);
    root.remove("title");
    root.to_value()
}

/// Formats such as `uint32` cost tokens, and some providers refuse them.
fn drop_rust_details(schema: &mut Schema) {
    let format = schema.get("format").and_then(Value::as_str).unwrap_or_default();
    if ["int", "uint", "float", "double"].iter().any(|number| format.starts_with(number)) {
        schema.remove("format");
    }
}
