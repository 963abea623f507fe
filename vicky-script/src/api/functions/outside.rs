//! What a script reaches only with a permission.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Topic, Type, function};
use crate::{
    api::{Arguments, Bridge, Response},
    protocol::{HttpRequest, Request},
};

const TOOL_CALL: &[&str] = &["name: string", "args?: Record<string, any>"];

pub(super) const TOPIC: Topic = Topic {
    name: "outside",
    summary: "The web, the model, QQ and other tools: only as declared in a top-level `permissions`.",
    functions: &[
        function(
            "fetch",
            &["url: string", "options?: FetchOptions"],
            "Promise<FetchResponse>",
            "An HTTP request to a host in `net`. It gets 15 s and 2 MB.",
            fetch,
        ),
        function(
            "vicky.llm",
            &["prompt: string", "options?: LlmOptions"],
            "Promise<string>",
            "Asks the model once, with no history and no tools.",
            |bridge, given| {
                let (prompt, options) = (given.take()?, given.take::<Option<LlmOptions>>()?);
                bridge.request(Request::Llm { prompt, system: options.unwrap_or_default().system })
            },
        ),
        function(
            "vicky.onebot",
            &["action: string", "params?: Record<string, any>"],
            "Promise<any>",
            "Runs a OneBot action, and gives its `data`.",
            |bridge, given| {
                bridge.request(Request::OneBot { action: given.take()?, params: object(given)? })
            },
        ),
        function(
            "ctx.callTool",
            TOOL_CALL,
            "Promise<string>",
            "Calls a tool as this person, and gives its `toAgent`.",
            |bridge, given| {
                bridge.request(Request::CallTool {
                    place: Some(given.place()?),
                    name: given.take()?,
                    arguments: object(given)?,
                })
            },
        ),
        function(
            "vicky.callTool",
            TOOL_CALL,
            "Promise<string>",
            "The same, as the person whose call is running. While members' calls run beside an admin's, it has a member's rights. It throws while different people's calls await one promise.",
            |bridge, given| {
                bridge.request(Request::CallTool {
                    place: None,
                    name: given.take()?,
                    arguments: object(given)?,
                })
            },
        ),
    ],
    types: &[
        Type::Record(
            "Permissions",
            &[
                (
                    "net?: string[]",
                    "Hosts for `fetch`: `example.com`, `*.example.com` or `*`, with an optional `:PORT`. A wildcard never covers local or private addresses.",
                ),
                ("llm?: boolean", "For `vicky.llm`."),
                ("onebot?: string[]", "Actions for `vicky.onebot`."),
                ("fs?: boolean", "For `vicky.fs`."),
                ("tools?: string[]", "Names for `callTool`."),
                ("hooks?: EventName[]", "Only if written through chat: events for `vicky.on`."),
                ("send?: boolean", "Only if written through chat: for sending to other chats."),
                (
                    "host?: string[]",
                    "Only if written through chat: functions that an embedding program has put under `vicky.host`.",
                ),
            ],
        ),
        Type::Record(
            "FetchOptions",
            &[
                ("method?: string", "Default: `GET`."),
                (
                    "headers?: Record<string, string>",
                    "They do not follow a redirect to another server.",
                ),
                ("body?: any", "Text, or a value to send as JSON."),
            ],
        ),
        Type::Record(
            "FetchResponse",
            &[
                ("ok: boolean", "Whether the status is 2xx."),
                ("status: number", "The HTTP status."),
                ("url: string", "After redirects."),
                ("headers: FetchHeaders", "The response's headers."),
                ("text: ReadText", "The body, read as UTF-8."),
                ("json: ReadJson", "The body, parsed."),
                ("base64: ReadText", "The body's bytes, as for an `image` segment."),
            ],
        ),
        Type::Record("FetchHeaders", &[("get: GetHeader", "One header, in any letter case.")]),
        Type::Callback("GetHeader", &["name: string"], "string | null"),
        Type::Callback("ReadText", &[], "Promise<string>"),
        Type::Callback("ReadJson", &[], "Promise<any>"),
        Type::Record("LlmOptions", &[("system?: string", "A system prompt.")]),
    ],
};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct LlmOptions {
    system: String,
}

/// Other options of the browser's `fetch`, such as `cache`, mean nothing here.
#[derive(Default, Deserialize)]
#[serde(default)]
struct FetchOptions {
    method: Option<String>,
    headers: Map<String, Value>,
    body: Value,
}

fn object(given: &mut Arguments) -> Result<Value, String> {
    Ok(given.take::<Option<Map<_, _>>>()?.unwrap_or_default().into())
}

fn plain(value: Value) -> String {
    if let Value::String(text) = value { text } else { value.to_string() }
}

fn fetch(bridge: &mut Bridge, given: &mut Arguments) -> Result<Response, String> {
    let (url, options) = (given.take()?, given.take::<Option<FetchOptions>>()?.unwrap_or_default());
    let mut headers: Vec<_> = options
        .headers
        .into_iter()
        .map(|(name, value)| (name.to_lowercase(), plain(value)))
        .collect();
    if (options.body.is_object() || options.body.is_array())
        && headers.iter().all(|(name, _)| name != "content-type")
    {
        headers.push(("content-type".to_owned(), "application/json".to_owned()));
    }
    let body = if options.body.is_null() { String::new() } else { plain(options.body) };
    bridge.request(Request::Fetch(HttpRequest {
        url,
        method: options.method.unwrap_or("GET".to_owned()),
        headers,
        body,
    }))
}
