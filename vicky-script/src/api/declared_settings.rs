//! A script's top-level `settings`: a JSON Schema for each key of `vicky.config`.

use serde_json::{Map, Value, json};
use vicky_core::fit_to_schema;

use super::declaration::restore_lists;

const TYPES: [&str; 7] = ["string", "number", "integer", "boolean", "array", "object", "null"];

fn is_schema(value: &Value) -> bool {
    let is_type = |name: &Value| name.as_str().is_some_and(|name| TYPES.contains(&name));
    match value.get("type") {
        Some(Value::Array(names)) => names.iter().all(is_type),
        Some(name) => is_type(name),
        None => ["enum", "anyOf", "oneOf", "default", "secret"]
            .iter()
            .any(|key| value.get(key).is_some()),
    }
}

/// The schemas in a variable called `settings`. It may also be a variable like any other.
pub(super) fn schemas(value: Value) -> Option<Map<String, Value>> {
    let Value::Object(mut schemas) = value else { return None };
    if schemas.is_empty() || !schemas.values().all(is_schema) {
        return None;
    }
    schemas.values_mut().for_each(restore_lists);
    Some(schemas)
}

/// The operator's `config` with the defaults filled in. A value that does not fit is an error.
pub(super) fn apply(
    schemas: &Map<String, Value>,
    config: &Value,
    script: &str,
) -> Result<Value, String> {
    let mut all = config.as_object().cloned().unwrap_or_default();
    for (name, schema) in schemas {
        let given =
            Map::from_iter(all.shift_remove_entry(name).filter(|(_, value)| !value.is_null()));
        let fitted = fit_to_schema(
            &json!({ "type": "object", "properties": { name: schema } }),
            given.into(),
        );
        match fitted {
            Ok(Value::Object(fitted)) => all.extend(fitted),
            Ok(_) => {}
            // The fault quotes the value.
            Err(_) if schema.get("secret") == Some(&Value::Bool(true)) => {
                return Err(format!(
                    "`scripts.settings.{script}.{name}` does not fit its schema {schema}"
                ));
            }
            Err(fault) => return Err(format!("in `scripts.settings.{script}`, {fault}")),
        }
    }
    Ok(all.into())
}
