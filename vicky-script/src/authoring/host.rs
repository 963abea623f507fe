//! The types of an embedding program's own functions, for editors and for the model.

use serde_json::Value;

use super::GeneratedFile;
use crate::HostFunction;

/// `scripts/host.d.ts`, which gives an editor the types of these functions.
pub fn host_definitions(functions: &[HostFunction]) -> GeneratedFile {
    GeneratedFile {
        path: "scripts/host.d.ts".to_owned(),
        text: format!(
            "// Generated from this program's host functions, and renewed at each start.\n\n{}",
            interface(functions)
        ),
        follows_api: true,
    }
}

/// TypeScript merges this with the interface of the same name in `vicky.d.ts`.
pub(super) fn interface(functions: &[HostFunction]) -> String {
    format!("interface HostFunctions {{\n{}}}\n", String::from_iter(functions.iter().map(method)))
}

fn method(function: &HostFunction) -> String {
    let spec = function.spec();
    let parameters = fields(&spec.parameters);
    // Only parameters at the end can be left out.
    let last_required = parameters.iter().rposition(|field| field.is_required);
    let declaration = |(index, field): (usize, &Field<'_>)| {
        let (name, kind) = (parameter_name(field.name), type_of(field.schema));
        match (field.is_required, Some(index) > last_required) {
            (true, _) => format!("{name}: {kind}"),
            (false, true) => format!("{name}?: {kind}"),
            (false, false) => format!("{name}: {kind} | undefined"),
        }
    };
    let declarations = Vec::from_iter(parameters.iter().enumerate().map(declaration)).join(", ");
    let description = spec.description.replace("*/", "* /").replace('\n', " ");
    let comment =
        if description.is_empty() { description } else { format!("  /** {description} */\n") };
    let result = function.result_schema().map_or("any".to_owned(), type_of);
    format!("{comment}  {}: ({declarations}) => Promise<{result}>;\n", spec.name)
}

/// The `$` keeps a name such as `class` or `new` from being read as a keyword.
fn parameter_name(name: &str) -> String {
    format!("${}", name.replace(|c: char| !c.is_alphanumeric(), "_"))
}

struct Field<'a> {
    name: &'a str,
    schema: &'a Value,
    is_required: bool,
}

fn fields(object: &Value) -> Vec<Field<'_>> {
    let properties = object["properties"].as_object().into_iter().flatten();
    let is_required = |name: &str| items(&object["required"]).iter().any(|it| it == name);
    properties
        .map(|(name, schema)| Field { name, schema, is_required: is_required(name) })
        .collect()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// A JSON Schema as a TypeScript type. What has no simple form there, such as recursion, is `any`.
fn type_of(schema: &Value) -> String {
    let literals = items(&schema["enum"]).iter().chain(schema.get("const")).map(Value::to_string);
    let mut choices = Vec::from_iter(literals);
    if choices.is_empty() {
        let kinds =
            items(&schema["type"]).iter().chain(schema.get("type")).filter_map(Value::as_str);
        choices.extend(kinds.map(|kind| type_of_kind(kind, schema)));
    }
    choices.extend(items(&schema["anyOf"]).iter().chain(items(&schema["oneOf"])).map(type_of));
    if choices.is_empty() { "any".to_owned() } else { choices.join(" | ") }
}

fn type_of_kind(kind: &str, schema: &Value) -> String {
    match kind {
        "integer" => "number".to_owned(),
        "array" => format!("Array<{}>", type_of(&schema["items"])),
        "object" if fields(schema).is_empty() => {
            format!("Record<string, {}>", type_of(&schema["additionalProperties"]))
        }
        "object" => {
            let member = |field: Field<'_>| {
                let mark = if field.is_required { "" } else { "?" };
                format!("{}{mark}: {}", Value::from(field.name), type_of(field.schema))
            };
            format!("{{ {} }}", Vec::from_iter(fields(schema).into_iter().map(member)).join("; "))
        }
        plain => plain.to_owned(),
    }
}
