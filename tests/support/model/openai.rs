//! OpenAI's Chat Completions API.

use std::collections::HashSet;

use axum::{
    Json,
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use super::{
    Move,
    rules::{self, check_name, demand, only, pieces},
};

const FIELDS: &[&str] = &[
    "model",
    "messages",
    "tools",
    "tool_choice",
    "parallel_tool_calls",
    "stream",
    "stream_options",
    "temperature",
    "top_p",
    "max_tokens",
    "max_completion_tokens",
    "reasoning_effort",
    "stop",
    "seed",
    "user",
];

/// What GPT-5.6 and later cannot do through this API, which no client can know beforehand.
pub(super) fn declines(body: &Value) -> Option<&'static str> {
    let thinks = body["model"] == "gpt-new" && body["reasoning_effort"] != "none";
    (thinks && body["tools"].is_array()).then_some(
        "Function tools with reasoning_effort are not supported for gpt-new in /v1/chat/completions. \
         To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
    )
}

pub(super) fn check(body: &Value) -> Result<(), String> {
    only(body, FIELDS)?;
    demand(body["model"].as_str().is_some_and(|it| !it.is_empty()), "no model")?;
    demand(
        body["stream_options"].is_null() || body["stream"] == true,
        "stream_options without stream",
    )?;
    demand(body["tool_choice"].is_null() || body["tools"].is_array(), "tool_choice without tools")?;
    if let Some(tools) = body.get("tools") {
        check_tools(tools.as_array().ok_or("tools is no array")?)?;
    }
    check_messages(body["messages"].as_array().filter(|it| !it.is_empty()).ok_or("no messages")?)
}

fn check_tools(tools: &[Value]) -> Result<(), String> {
    demand((1..=128).contains(&tools.len()), "1 to 128 tools")?;
    let mut names = HashSet::new();
    for tool in tools {
        let (function, schema) = (&tool["function"], &tool["function"]["parameters"]);
        demand(tool["type"] == "function", "a tool's type")?;
        only(function, &["name", "description", "parameters", "strict"])?;
        check_name(&function["name"])?;
        demand(names.insert(&function["name"]), "two tools of one name")?;
        demand(schema["type"] == "object", "parameters must be an object schema")?;
        demand(
            schema["required"].is_null() || schema["required"].is_array(),
            "required is no array",
        )?;
    }
    Ok(())
}

fn check_part(part: &Value) -> Result<(), String> {
    match part["image_url"]["url"].as_str() {
        Some(url) if part["type"] == "image_url" => read_picture(url).map(drop),
        _ => demand(part["type"] == "text" && part["text"].is_string(), "an unknown part"),
    }
}

pub(super) fn read_picture(url: &str) -> Result<String, String> {
    let (media_type, data) =
        url.strip_prefix("data:").and_then(|it| it.split_once(";base64,")).ok_or("no data URL")?;
    rules::read_picture(media_type, data)
}

fn check_messages(messages: &[Value]) -> Result<(), String> {
    let mut unanswered = HashSet::new();
    for (position, message) in messages.iter().enumerate() {
        let role = message["role"].as_str().unwrap_or_default();
        demand(role == "tool" || unanswered.is_empty(), "a call lacks its result")?;
        if let ("user", Some(parts)) = (role, message["content"].as_array()) {
            parts.iter().try_for_each(check_part)?;
            continue;
        }
        let text = message["content"].as_str().ok_or("content is no string")?;
        match role {
            "system" => demand(position == 0, "a late system message")?,
            "user" => only(message, &["role", "content", "name"])?,
            "tool" => {
                demand(unanswered.remove(&message["tool_call_id"]), "a result lacks its call")?
            }
            "assistant" => {
                only(message, &["role", "content", "tool_calls"])?;
                let calls = message["tool_calls"].as_array();
                demand(
                    calls.map_or(!text.is_empty(), |it| !it.is_empty()),
                    "an empty assistant message",
                )?;
                for call in calls.into_iter().flatten() {
                    let id = call["id"].as_str().unwrap_or_default();
                    demand(
                        (1..=40).contains(&id.len()) && unanswered.insert(&call["id"]),
                        "a call's id",
                    )?;
                    demand(call["type"] == "function", "a call's type")?;
                    check_name(&call["function"]["name"])?;
                    let arguments = call["function"]["arguments"].as_str().unwrap_or_default();
                    demand(
                        serde_json::from_str::<Value>(arguments).is_ok(),
                        "arguments are no JSON text",
                    )?;
                }
            }
            _ => return Err(format!("unknown role {role}")),
        }
    }
    demand(unanswered.is_empty(), "a call lacks its result")
}

impl Move {
    fn whole_calls(&self) -> Vec<Value> {
        let call = |(index, (name, arguments)): (usize, &(String, Value))| {
            let function = json!({ "name": name, "arguments": arguments.to_string() });
            json!({ "index": index, "id": format!("call_{index}"), "type": "function", "function": function })
        };
        self.calls.iter().enumerate().map(call).collect()
    }

    pub(super) fn respond_as_openai(self, streamed: bool) -> Response {
        let finish = if self.calls.is_empty() { "stop" } else { "tool_calls" };
        let (prompt, cached) = self.tokens.unwrap_or((100, 60));
        let answer = if self.tokens.is_some() { 20 + self.text.chars().count() } else { 20 };
        let usage = json!({ "prompt_tokens": prompt, "completion_tokens": answer, "total_tokens": prompt + answer, "prompt_tokens_details": { "cached_tokens": cached } });
        if !streamed {
            let message = json!({ "role": "assistant", "content": self.text, "tool_calls": self.whole_calls() });
            let choice = json!({ "index": 0, "message": message, "finish_reason": finish });
            return Json(json!({ "choices": [choice], "usage": usage })).into_response();
        }
        let mut deltas = vec![json!({ "role": "assistant", "content": null })];
        deltas.extend(pieces(&self.text).iter().map(|piece| json!({ "content": piece })));
        for mut call in self.whole_calls() {
            let (index, arguments) = (call["index"].clone(), call["function"]["arguments"].take());
            deltas.push(json!({ "tool_calls": [call] }));
            let piece = |piece| json!({ "tool_calls": [{ "index": index, "function": { "arguments": piece } }] });
            deltas.extend(pieces(arguments.as_str().unwrap()).into_iter().map(piece));
        }
        let event = |choices: Value, usage: &Value| {
            let chunk = json!({
                "id": "chatcmpl-0123456789", "object": "chat.completion.chunk", "created": 1_800_000_000,
                "model": "test", "choices": choices, "usage": usage,
            });
            format!("data: {chunk}\n\n")
        };
        let chunk = |delta, finish: Option<&str>| {
            event(json!([{ "index": 0, "delta": delta, "finish_reason": finish }]), &Value::Null)
        };
        let head: Vec<_> = deltas.into_iter().map(|delta| chunk(delta, None)).collect();
        let tail = vec![
            chunk(json!({}), Some(finish)),
            event(json!([]), &usage),
            "data: [DONE]\n\n".to_owned(),
        ];
        self.stream(head, tail)
    }
}
