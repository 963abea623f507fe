//! Tools whose schemas break the rules of JSON Schema.

use super::{giving, with_server};
use crate::{models::apis::every_model, prelude::*};

fn tool(name: &str, schema: Value) -> Value {
    json!({ "name": name, "inputSchema": schema })
}

/// The schema of each tool in the last request, which must be in OpenAI's format.
fn offered(world: &World, name: &str) -> Value {
    let request = world.model.last_request();
    let mut functions = request["tools"].as_array().unwrap().iter().map(|tool| &tool["function"]);
    let function = functions.find(|function| function["name"] == format!("my_web__{name}"));
    function.unwrap_or_else(|| panic!("{name} is not offered"))["parameters"].clone()
}

#[tokio::test]
async fn a_loose_field_is_offered_to_each_api_as_it_was_meant() {
    let cases = json!([
        [{ "type": "string", "required": true }, { "type": "string" }],
        [{ "type": "String", "required": false }, { "type": "string" }],
        [{ "type": "int", "minimum": 0, "exclusiveMinimum": true, "maximum": "9", "exclusiveMaximum": false },
         { "type": "integer", "exclusiveMinimum": 0, "maximum": 9 }],
        [{ "type": "float | None" }, { "type": ["number", "null"] }],
        [{ "type": "bool", "nullable": true }, { "type": ["boolean", "null"] }],
        [{ "type": "List[str]" }, { "type": "array", "items": {} }],
        [{ "type": "any", "description": "x" }, { "description": "x" }],
        [{ "type": "string", "enum": null, "description": null, "items": null, "const": null, "anyOf": [] },
         { "type": "string" }],
        [{ "type": "string", "minLength": -1, "multipleOf": 0, "examples": "a", "$id": "a b" }, { "type": "string" }],
        ["string", { "type": "string" }],
        [null, {}],
        [{ "type": "string", "pattern": "[a-" }, { "type": "string" }],
        [{ "type": "string", "pattern": "(a)\\1" }, { "type": "string" }],
        [{ "type": "string", "pattern": "^\\p{L}+$" }, { "type": "string" }],
        [{ "type": "string", "pattern": "^[a-z]+$" }, { "type": "string", "pattern": "^[a-z]+$" }],
        [{ "$ref": "#/nowhere", "description": "x" }, { "description": "x" }],
        [{ "$ref": "other.json" }, {}],
        [{ "$ref": "#/definitions/circle" }, {}],
        [{ "$ref": "#/$defs/count" }, { "$ref": "#/$defs/count" }],
        [{ "$ref": "#/definitions/knot" }, { "$ref": "#/$defs/knot" }],
        [{ "type": "array", "items": [{ "type": "int" }, "str"] },
         { "type": "array", "prefixItems": [{ "type": "integer" }, { "type": "string" }], "items": {} }],
        [{ "type": "array", "enum": ["a"] }, { "type": "array", "items": { "enum": ["a"] } }],
        [{ "type": "integer", "enum": ["1", "2"] }, { "enum": ["1", "2"] }],
        [{ "type": "integer", "default": "" }, { "type": "integer" }],
        [{ "type": "integer", "default": 3 }, { "type": "integer", "default": 3 }],
        [{ "oneOf": [{ "type": "int" }, { "type": "file" }] }, { "anyOf": [{ "type": "integer" }, {}] }],
        [{ "type": "dict", "required": "true", "properties": { "pattern": { "type": "str", "required": true } } },
         { "type": "object", "properties": { "pattern": { "type": "string" } }, "required": ["pattern"] }],
        [{ "type": "object", "properties": [], "required": null }, { "type": "object" }],
        [{ "$ref": "#/$defs/count", "default": "all" },
         { "$ref": "#/$defs/count", "description": "(default: \"all\")" }],
    ]);
    let cases = cases.as_array().unwrap();
    let fields = |column: usize| -> Value {
        let numbered = cases.iter().enumerate();
        numbered.map(|(index, case)| (format!("f{index}"), case[column].clone())).collect()
    };
    let definitions = json!({
        "count": { "type": "int" },
        "circle": { "$ref": "#/definitions/circle" },
        "knot": { "allOf": [{ "$ref": "#/definitions/knot" }] },
    });
    let schema = json!({ "properties": fields(0), "definitions": definitions });
    let server = McpServer::start([tool("t", schema)]).await;
    let world = with_server(&server, json!({ "risky": false })).await;
    world.configure(json!({ "models": every_model(&world.model) })).await;
    for model in ["claude-new", "gemini-new", "default"] {
        world.owner().says(&format!("/model {model}")).answer().await;
        world.model.will([says("ok")]);
        world.owner().says("hi").hears("ok").await;
    }
    let schema = offered(&world, "t");
    for (name, meant) in fields(1).as_object().unwrap() {
        assert_eq!(&schema["properties"][name], meant, "{name}");
    }
    assert_eq!(schema["required"], json!(["f0", "f26"]));
    assert_eq!(schema["$defs"]["count"], json!({ "type": "integer" }));

    let mut arguments = giving("done");
    let refusal = world.owner().uses("my_web__t", arguments.clone()).await;
    assert!(refusal.contains("f0"), "{refusal}");
    (arguments["f0"], arguments["f19"]) = (json!("北京"), json!(1));
    arguments["f26"] = json!({ "pattern": "x" });
    assert_eq!(world.owner().uses("my_web__t", arguments).await, "done");
}

#[tokio::test]
async fn no_tool_is_left_out_for_its_schema() {
    let text = json!({ "type": "string" });
    let with_default = json!({ "type": "string", "default": "for this branch only" });
    let branch = |kind: &str| json!({ "properties": { "kind": { "const": kind }, kind: with_default }, "required": [kind] });
    let cities = Vec::from_iter((0..20_000).map(|number| format!("city {number}")));
    let many: Value = cities.iter().map(|name| (name.clone(), text.clone())).collect();
    let city = json!({ "properties": { "city": text }, "required": ["city"] });
    let server = McpServer::start([
        json!({ "name": "missing" }),
        json!({ "name": "null", "description": 5, "inputSchema": null, "annotations": [1] }),
        json!({ "description": "It has no name." }),
        tool("quoted", city.to_string().into()),
        tool("referred", json!({ "$ref": "#/$defs/a", "$defs": { "a": city } })),
        tool("choice", json!({ "oneOf": [branch("a"), branch("b")], "additionalProperties": false })),
        tool("long", json!({ "properties": { "city": { "type": "string", "enum": cities } }, "required": ["city"] })),
        tool("nullable", json!({ "properties": { "a": { "type": "string", "enum": ["x"], "nullable": true } } })),
        tool("wide", json!({ "properties": many })),
    ])
    .await;
    let world = with_server(&server, json!({})).await;
    world.model.will([says("ok")]);
    world.owner().says("hi").hears("ok").await;
    for name in ["missing", "null", "wide"] {
        assert_eq!(offered(&world, name), json!({ "type": "object", "properties": {} }), "{name}");
    }
    for name in ["quoted", "referred", "long"] {
        let meant =
            json!({ "type": "object", "properties": { "city": text }, "required": ["city"] });
        assert_eq!(offered(&world, name), meant, "{name}");
    }
    assert_eq!(offered(&world, "nullable")["properties"]["a"]["enum"], json!(["x", null]));
    let kind = json!({ "anyOf": [{ "const": "a" }, { "const": "b" }] });
    assert_eq!(
        offered(&world, "choice"),
        json!({ "type": "object", "properties": { "kind": kind, "a": text, "b": text } })
    );
    assert_eq!(world.owner().uses("my_web__missing", giving("done")).await, "done");
}
