//! Checks a call's arguments against the tool's schema, after mending what models often get wrong.

use jsonschema::{PatternOptions, ValidationError, Validator};
use serde_json::{Map, Value};

use crate::text::cut;

const MAX_REPORTED_FAULTS: usize = 5;
const MAX_FAULT_CHARS: usize = 300;
/// A default or a `$ref` can lead back to itself, so the walk needs an end of its own.
const MAX_DEPTH: u8 = 32;

pub(crate) struct Checker(Validator);

impl Checker {
    pub(crate) fn new(schema: &Value) -> Result<Self, String> {
        if schema.get("type").and_then(Value::as_str) != Some("object") {
            return Err(r#"it must have "type": "object", with the fields in "properties""#.into());
        }
        // The default engine backtracks, and both the pattern and the text may be hostile.
        let options = jsonschema::options().with_pattern_options(PatternOptions::regex());
        options.build(schema).map(Self).map_err(|error| describe(&error))
    }

    /// Returns the mended arguments, or a message that names each wrong field.
    pub(crate) fn check(&self, schema: &Value, mut arguments: Value) -> Result<Value, String> {
        Mender { root: schema }.mend(schema, &mut arguments, 0);
        if self.0.is_valid(&arguments) {
            return Ok(arguments);
        }
        let faults = self.0.iter_errors(&arguments).take(MAX_REPORTED_FAULTS);
        Err(faults
            .map(|error| describe(&error) + &choices(schema, &error))
            .collect::<Vec<_>>()
            .join("; "))
    }
}

/// Fills in the defaults of a JSON Schema and converts near misses, as for a tool's arguments.
/// The error names each wrong field, and quotes its value.
pub fn fit_to_schema(schema: &Value, value: Value) -> Result<Value, String> {
    Checker::new(schema)?.check(schema, value)
}

fn describe(error: &ValidationError<'_>) -> String {
    let mut fault = error.to_string();
    cut(&mut fault, MAX_FAULT_CHARS);
    match error.instance_path().as_str().strip_prefix('/') {
        Some(path) => format!("`{}`: {fault}", path.replace('/', ".")),
        None => fault,
    }
}

/// The values that would do, if the fault is about a choice among single values. A Rust enum whose
/// variants have doc comments is written so, and the validator names none of them.
fn choices(schema: &Value, error: &ValidationError<'_>) -> String {
    fn values_in(schema: &Value) -> Option<Vec<String>> {
        match schema {
            Value::Array(choices) => {
                choices.iter().map(values_in).collect::<Option<Vec<_>>>().map(|all| all.concat())
            }
            _ if schema["type"] == "null" => Some(vec![Value::Null.to_string()]),
            _ if let Some(value) = schema.get("const") => Some(vec![value.to_string()]),
            _ if let Some(values) = schema["enum"].as_array() => {
                Some(values.iter().map(Value::to_string).collect())
            }
            _ => values_in(schema.get("oneOf")?),
        }
    }

    let path = error.schema_path().as_str();
    let choice =
        schema.pointer(path).filter(|_| path.ends_with("/oneOf") || path.ends_with("/anyOf"));
    let Some(values) = choice.and_then(values_in) else { return String::new() };
    let mut advice = format!("; use one of {}", values.join(", "));
    cut(&mut advice, MAX_FAULT_CHARS);
    advice
}

/// Applies defaults and converts near misses. Whatever stays wrong is left to the validator.
struct Mender<'a> {
    root: &'a Value,
}

impl Mender<'_> {
    fn mend(&self, schema: &Value, value: &mut Value, depth: u8) {
        if depth > MAX_DEPTH {
            return;
        }
        if let Some(inner) = self.stands_for(schema, value) {
            self.mend(inner, value, depth + 1);
        }
        if !types(schema).any(|wanted| has_type(value, wanted))
            && let Some(converted) = types(schema).find_map(|wanted| convert(value, wanted))
        {
            *value = converted;
        }
        match value {
            Value::Object(fields) => self.mend_fields(schema, fields, depth),
            Value::Array(items) => {
                if let Some(schema) = schema.get("items") {
                    items.iter_mut().for_each(|item| self.mend(schema, item, depth + 1));
                }
            }
            _ => {}
        }
    }

    /// The schema behind a `$ref`, or the `T` of an optional `T`. A wider choice is not guessed at.
    fn stands_for<'s>(&'s self, schema: &'s Value, value: &Value) -> Option<&'s Value> {
        if let Some(reference) = schema.get("$ref").and_then(Value::as_str) {
            return self.root.pointer(reference.strip_prefix('#')?);
        }
        let choices = schema.get("anyOf").or_else(|| schema.get("oneOf"))?.as_array()?;
        let mut real = choices.iter().filter(|choice| !types(choice).eq(["null"]));
        real.next().filter(|_| real.next().is_none() && !value.is_null())
    }

    fn mend_fields(&self, schema: &Value, fields: &mut Map<String, Value>, depth: u8) {
        let properties = schema.get("properties").and_then(Value::as_object);
        let required = schema.get("required").and_then(Value::as_array);
        for (name, property) in properties.into_iter().flatten() {
            // Models write null for "not given".
            if fields.get(name).is_some_and(Value::is_null)
                && !types(property).any(|wanted| wanted == "null")
                && !required.is_some_and(|required| required.iter().any(|field| field == name))
            {
                fields.shift_remove(name);
            }
            if let Some(field) = fields.get_mut(name) {
                self.mend(property, field, depth + 1);
            } else if let Some(default) = property.get("default").filter(|value| !value.is_null()) {
                fields.insert(name.clone(), default.clone());
            }
        }
        if let Some(others) = schema.get("additionalProperties") {
            let is_named = |name: &String| properties.is_some_and(|named| named.contains_key(name));
            for (_, field) in fields.iter_mut().filter(|(name, _)| !is_named(name)) {
                self.mend(others, field, depth + 1);
            }
        }
    }
}

fn types(schema: &Value) -> impl Iterator<Item = &str> {
    let listed = match schema.get("type") {
        Some(Value::Array(types)) => types.as_slice(),
        Some(one) => std::slice::from_ref(one),
        None => &[],
    };
    listed.iter().filter_map(Value::as_str)
}

fn has_type(value: &Value, wanted: &str) -> bool {
    match wanted {
        "null" => value.is_null(),
        "boolean" => value.is_boolean(),
        "integer" => value.is_i64() || value.is_u64(),
        "number" => value.is_number(),
        "string" => value.is_string(),
        "array" => value.is_array(),
        "object" => value.is_object(),
        _ => false,
    }
}

/// Only conversions that lose nothing and can mean nothing else.
fn convert(value: &Value, wanted: &str) -> Option<Value> {
    const EXACT_INTEGERS: f64 = (1u64 << 53) as f64;
    match (value, wanted) {
        (Value::String(text), "boolean") => {
            text.trim().to_lowercase().parse().ok().map(Value::Bool)
        }
        // Lua writes an empty list and an empty object alike.
        (Value::Object(fields), "array") if fields.is_empty() => Some(Value::Array(Vec::new())),
        (Value::Number(_), "array") => Some(vec![value.clone()].into()),
        (Value::String(word), "array")
            if !word.is_empty() && word.chars().all(char::is_alphanumeric) =>
        {
            Some(vec![value.clone()].into())
        }
        (Value::String(text), "integer" | "number" | "array" | "object") => {
            match serde_json::from_str(text).ok()? {
                parsed if has_type(&parsed, wanted) => Some(parsed),
                number @ Value::Number(_) => convert(&number, wanted),
                _ => None,
            }
        }
        (Value::Number(number), "integer") => {
            let float = number.as_f64()?;
            (float.fract() == 0.0 && float.abs() <= EXACT_INTEGERS).then(|| (float as i64).into())
        }
        (Value::Number(_) | Value::Bool(_), "string") => Some(value.to_string().into()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn check(field: Value, given: Value) -> Result<Value, String> {
        let schema = json!({
            "type": "object",
            "properties": { "x": field },
            "$defs": { "count": { "type": "integer" } },
        });
        Checker::new(&schema).unwrap().check(&schema, json!({ "x": given }))
    }

    #[test]
    fn near_misses_are_converted() {
        let integers = json!({ "type": "array", "items": { "type": "integer" } });
        let optional = json!({ "anyOf": [{ "$ref": "#/$defs/count" }, { "type": "null" }] });
        let map = json!({ "type": "object", "additionalProperties": { "type": "number" } });
        for (field, given, meant) in [
            (json!({ "type": "integer" }), json!(" 42 "), json!(42)),
            (json!({ "type": "integer" }), json!(42.0), json!(42)),
            (json!({ "type": "integer" }), json!("42.0"), json!(42)),
            (json!({ "type": "integer" }), json!("9007199254740993"), json!(9007199254740993u64)),
            (json!({ "type": ["number", "null"] }), json!("-1.5"), json!(-1.5)),
            (json!({ "type": "boolean" }), json!("False"), json!(false)),
            (json!({ "type": "string" }), json!(20002), json!("20002")),
            (json!({ "type": ["string", "integer"] }), json!("007"), json!("007")),
            (json!({ "type": "integer", "default": 6 }), Value::Null, json!(6)),
            (integers.clone(), json!("7"), json!([7])),
            (integers, json!("[\"1\", 2]"), json!([1, 2])),
            (optional, json!("3"), json!(3)),
            (map, json!({ "a": "1" }), json!({ "a": 1 })),
        ] {
            assert_eq!(check(field, given), Ok(json!({ "x": meant })));
        }
    }

    #[test]
    fn real_misses_name_the_field() {
        for (field, given) in [
            (json!({ "type": "integer", "default": 6 }), json!("many")),
            (json!({ "type": "integer" }), json!(1.5)),
            (json!({ "type": "number" }), json!("1,000")),
            (json!({ "type": "boolean" }), json!("maybe")),
            (json!({ "type": "integer", "maximum": 10 }), json!("11")),
            (json!({ "enum": ["a", "b"] }), json!("c")),
        ] {
            let fault = check(field, given).unwrap_err();
            assert!(fault.starts_with("`x`: "), "{fault}");
        }
        let nested = json!({ "type": "array", "items": { "type": "integer" } });
        assert!(check(nested, json!([1, "z"])).unwrap_err().starts_with("`x.1`: "));
    }

    #[test]
    fn a_choice_among_described_values_names_them() {
        let sizes = json!({ "oneOf": [{ "enum": ["large"] }, { "const": "small", "description": "Tiny." }] });
        let optional = json!({ "anyOf": [sizes, { "type": "null" }] });
        for (field, values) in
            [(sizes, r#""large", "small""#), (optional, r#""large", "small", null"#)]
        {
            let fault = check(field, json!("huge")).unwrap_err();
            assert!(fault.ends_with(&format!("; use one of {values}")), "{fault}");
        }
    }

    #[test]
    fn a_schema_that_refers_to_itself_ends() {
        let schema =
            json!({ "type": "object", "properties": { "x": { "$ref": "#", "default": {} } } });
        let checked = Checker::new(&schema).unwrap().check(&schema, json!({ "x": {} }));
        assert_eq!(checked, Ok(json!({ "x": { "x": {} } })));
    }
}
