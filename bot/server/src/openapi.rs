//! The OpenAPI document, made from the routes and their types.

use schemars::{SchemaGenerator, generate::SchemaSettings};
use serde_json::{Map, Value, json};
use vicky_core::Role;

use crate::{
    error::Failure,
    route::{JSON, Route, has_body},
};

fn parameters(route: &Route, input: &Value) -> Vec<Value> {
    let variable = route.path.split(['{', '}']).nth(1);
    let in_path = variable
        .map(|name| json!({ "name": name, "in": "path", "required": true, "schema": { "type": "string" } }));
    let fields =
        input.get("properties").and_then(Value::as_object).filter(|_| !has_body(&route.method));
    let required = input.get("required").and_then(Value::as_array);
    let in_query = fields.into_iter().flatten().map(|(name, schema)| {
        let mut schema = schema.clone();
        // A query has no null.
        if let Some(kind) = schema.get_mut("type") {
            *kind = kind.get(0).unwrap_or(kind).clone();
        }
        let is_required = required.is_some_and(|all| all.iter().any(|it| it == name));
        json!({ "name": name, "in": "query", "required": is_required, "schema": schema })
    });
    let resumption = route.path.ends_with("/events").then(|| {
        json!({ "name": "Last-Event-ID", "in": "header", "schema": { "type": "string", "pattern": "^[0-9]+$" } })
    });
    in_path.into_iter().chain(in_query).chain(resumption).collect()
}

fn operation(route: &Route, schemas: &mut SchemaGenerator) -> Value {
    let (media_type, input) = (route.input.0, route.input.1(schemas).to_value());
    let outputs = (route.output)(schemas).into_iter();
    let content =
        Map::from_iter(outputs.map(|(kind, it)| (kind.to_owned(), json!({ "schema": it }))));
    let failure = json!({ JSON: { "schema": schemas.subschema_for::<Failure>() } });
    let words = route.path.split(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty());
    let (security, audience) = match route.role {
        None => (json!([]), "It needs no key."),
        Some(Role::Member) => (json!([{ "key": [] }]), "For any key."),
        Some(_) if route.is_for_console => (json!([{ "key": [] }]), "For the console."),
        Some(_) => (json!([{ "key": [] }]), "For admin keys."),
    };
    let mut operation = json!({
        "operationId": words.fold(route.method.as_str().to_lowercase(), |id, word| id + "_" + word),
        "summary": route.summary,
        "description": audience,
        "security": security,
        "parameters": parameters(route, &input),
        "responses": {
            route.status.as_str(): { "description": "Success", "content": content },
            "default": { "description": "A refusal or a failure", "content": failure },
        },
    });
    if let Some(fields) = operation.as_object_mut().filter(|_| has_body(&route.method)) {
        let is_required = input.get("required").or(input.get("oneOf")).is_some();
        let body =
            json!({ "required": is_required, "content": { media_type: { "schema": input } } });
        fields.insert("requestBody".to_owned(), body);
    }
    operation
}

pub(crate) fn document(routes: &[Route]) -> Value {
    let settings = SchemaSettings::draft2020_12()
        .with(|it| it.definitions_path = "/components/schemas".into());
    let (mut schemas, mut paths) = (settings.into_generator(), Map::new());
    for route in routes {
        if let Value::Object(methods) = paths.entry(route.path).or_insert(json!({})) {
            methods.insert(route.method.as_str().to_lowercase(), operation(route, &mut schemas));
        }
    }
    json!({
        "openapi": "3.1.0",
        "info": { "title": "Vicky", "version": env!("CARGO_PKG_VERSION") },
        "paths": paths,
        "components": {
            "schemas": schemas.take_definitions(true),
            "securitySchemes": { "key": { "type": "http", "scheme": "bearer" } },
        },
    })
}
