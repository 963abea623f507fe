//! Structured output in each API.
#![allow(dead_code, reason = "only the schemas of these types are looked at")]

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::*;
use crate::support::{fixed, named};

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "kind")]
enum Extra {
    Milk,
    Sugar { spoons: u8 },
}

#[derive(Deserialize, JsonSchema)]
struct Order {
    /// Any wish.
    note: Option<String>,
    extras: Vec<Extra>,
}

const ORDER: &str = r#"{"note": null, "extras": [{"kind": "Milk"}]}"#;

async fn agent_on(api: Api, responses: impl IntoIterator<Item = Canned>) -> (Agent, Server) {
    let mut server = Server::new(responses).await;
    server.config.api = api;
    (Agent::builder(server.provider()).build().unwrap(), server)
}

fn format_in(api: Api, body: &Value) -> &Value {
    match api {
        Api::OpenAi => &body["response_format"],
        Api::Responses => &body["text"]["format"],
        Api::Anthropic => &body["output_config"]["format"],
        _ => &body["generationConfig"]["responseJsonSchema"],
    }
}

fn closed(properties: Value) -> Value {
    let names = Vec::from_iter(properties.as_object().unwrap().keys());
    json!({ "type": "object", "required": names, "additionalProperties": false, "properties": properties })
}

#[tokio::test]
async fn each_api_is_given_a_closed_schema_in_its_own_field() {
    let kind = |name: &str| json!({ "type": "string", "enum": [name] });
    let extras = [
        closed(json!({ "kind": kind("Milk") })),
        closed(json!({ "kind": kind("Sugar"), "spoons": { "type": "integer" } })),
    ];
    let schema = closed(json!({
        "note": { "type": ["string", "null"], "description": "Any wish." },
        "extras": { "type": "array", "items": { "anyOf": extras } },
    }));
    for api in APIS {
        let (agent, server) = agent_on(api, [says_in(api, ORDER)]).await;
        assert_eq!(agent.ask_as::<Order>("Tea.").await.unwrap().extras.len(), 1);
        let named = json!({ "name": "answer", "schema": schema, "strict": true });
        let expected = match api {
            Api::OpenAi => json!({ "type": "json_schema", "json_schema": named }),
            Api::Responses => {
                json!({ "type": "json_schema", "name": "answer", "schema": schema, "strict": true })
            }
            Api::Anthropic => json!({ "type": "json_schema", "schema": schema }),
            _ => schema.clone(),
        };
        let body = &server.bodies()[0];
        assert_eq!(format_in(api, body), &expected, "{api:?}");
        let mime_type = &body["generationConfig"]["responseMimeType"];
        assert_eq!(mime_type == "application/json", api == Api::Gemini);
    }
}

#[tokio::test]
async fn a_map_is_not_closed_which_would_leave_it_empty() {
    for api in APIS {
        let (agent, server) = agent_on(api, [says_in(api, r#"{"oolong": 2}"#)]).await;
        assert_eq!(agent.ask_as::<HashMap<String, u8>>("Stock?").await.unwrap()["oolong"], 2);
        let format = format_in(api, &server.bodies()[0]).to_string();
        assert_eq!(format == "null", api == Api::Anthropic, "{format}");
        assert!(!format.contains(r#""strict":true"#) && !format.contains(r#"Properties":false"#));
    }
}

#[tokio::test]
async fn a_server_with_only_json_mode_gets_that_from_then_on() {
    let refusal = status(
        400,
        "",
        json!({ "error": { "message": "This response_format type is unavailable now" } }),
    );
    let responses = [refusal, says_in(Api::OpenAi, ORDER), says_in(Api::OpenAi, ORDER)];
    let (agent, server) = agent_on(Api::OpenAi, responses).await;
    for _ in 0..2 {
        agent.ask_as::<Order>("Tea.").await.unwrap();
    }
    let sent =
        Vec::from_iter(server.bodies().iter().map(|it| it["response_format"]["type"].clone()));
    assert_eq!(sent, ["json_schema", "json_object", "json_object"]);
}

#[tokio::test]
async fn a_refused_format_is_left_out_for_that_schema_alone() {
    for (api, complaint, refusals) in [
        (Api::OpenAi, "Unknown parameter: 'response_format'.", 2),
        (
            Api::Responses,
            "Invalid parameter: 'text.format' of type 'json_schema' is not supported",
            1,
        ),
        (Api::Anthropic, "output_config.format: Extra inputs are not permitted", 1),
        (
            Api::Gemini,
            "Function calling with a response mime type: 'application/json' is unsupported",
            1,
        ),
    ] {
        let refusal = || status(400, "", json!({ "error": { "message": complaint } }));
        let answers = [says_in(api, ORDER), says_in(api, ORDER), says_in(api, r#"{"value": 1}"#)];
        let (agent, server) = agent_on(api, (0..refusals).map(|_| refusal()).chain(answers)).await;
        for _ in 0..2 {
            agent.ask_as::<Order>("Tea.").await.unwrap();
        }
        agent.ask_as::<u8>("How many?").await.unwrap();
        let has_format =
            Vec::from_iter(server.bodies().iter().map(|it| !format_in(api, it).is_null()));
        assert_eq!(has_format[refusals..], [false, false, true], "{api:?}");
    }
}

#[tokio::test]
async fn a_server_for_open_models_gets_the_format_only_once_the_tools_are_done() {
    let responses = ["Coming up!", ORDER].map(|text| says_in(Api::OpenAi, text));
    let (agent, server) = agent_on(Api::OpenAi, responses).await;
    agent.registry().register(fixed(named("menu"), ToolResult::new("tea"))).unwrap();
    agent.ask_as::<Order>("Tea.").await.unwrap();
    let has = |body: &Value| (body["tools"].is_array(), body["response_format"].is_object());
    assert_eq!(Vec::from_iter(server.bodies().iter().map(has)), [(true, false), (false, true)]);
}
