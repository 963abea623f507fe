//! What a script reaches only with a permission.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Topic, Type, function};
use crate::{
    api::{Arguments, arguments::read, bridge::as_numbers},
    protocol::Request,
};

const TOOL_CALL: &[&str] = &["name: string", "args?: Record<string, any>"];

pub(super) const TOPIC: Topic = Topic {
    name: "outside",
    summary: "The model, the platforms and other tools: only as declared in a top-level `permissions`.",
    functions: &[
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
            "Runs a OneBot action, and gives its `data`. Bytes in `params` become `base64://…`.",
            |bridge, given| {
                bridge.request(Request::OneBot {
                    action: given.take()?,
                    params: platform_params(given)?,
                })
            },
        ),
        function(
            "vicky.telegram",
            &["method: string", "params?: Record<string, any>"],
            "Promise<any>",
            "Calls a method of Telegram's Bot API with JSON, and gives its `result`. Ids have no `telegram:` here.",
            |bridge, given| {
                bridge.request(Request::Telegram { method: given.take()?, params: object(given)? })
            },
        ),
        function(
            "vicky.status",
            &[],
            "Promise<Status>",
            "How busy the machine is. It needs no permission.",
            |bridge, _| bridge.request(Request::Status),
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
                    "Hosts for `fetch`: `example.com`, `*.example.com` or `*`, with an optional `:PORT`. A wildcard never covers local or private addresses. `$NAME` stands for the host of each URL that the operator has put into the setting NAME.",
                ),
                ("llm?: boolean", "For `vicky.llm`."),
                ("onebot?: string[]", "Actions for `vicky.onebot`."),
                ("telegram?: string[]", "Methods for `vicky.telegram`."),
                ("fs?: boolean", "For `vicky.fs`."),
                ("tools?: string[]", "Names for `callTool`."),
                (
                    "hooks?: string[]",
                    "Only if confined: events for `vicky.on`. `hears` or `message` allows `vicky.hears`, and asking `anyone`.",
                ),
                ("send?: boolean", "Only if confined: for sending to other chats."),
                ("routes?: boolean", "Only if confined: for `vicky.route`."),
                ("jobs?: boolean", "Only if confined: for `vicky.job` and `vicky.schedule`."),
                ("history?: boolean", "Only if confined: for `vicky.history`."),
                ("turns?: boolean", "Only if confined: for `vicky.startTurn`."),
                (
                    "host?: string[]",
                    "Only if confined: functions that an embedding program has put under `vicky.host`.",
                ),
            ],
        ),
        Type::Record(
            "Status",
            &[
                ("cores: number", "How many cores the bot may use."),
                (
                    "load?: number",
                    "The load of the last minute. This and the rest are known only on Linux.",
                ),
                ("memoryBytes?: number", "All memory."),
                ("availableBytes?: number", "The memory that programs can still get."),
                ("uptimeMs?: number", "How long the machine has run."),
            ],
        ),
        Type::Record("LlmOptions", &[("system?: string", "A system prompt.")]),
    ],
};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct LlmOptions {
    system: String,
}

fn fields(value: Value) -> Result<Value, String> {
    Ok(read::<Option<Map<_, _>>>(value)?.unwrap_or_default().into())
}

fn object(given: &mut Arguments) -> Result<Value, String> {
    given.take_packet(|packet| fields(as_numbers(packet)?))
}

fn platform_params(given: &mut Arguments) -> Result<Value, String> {
    given.take_packet(|packet| {
        fields(
            packet.into_json(|bytes| format!("base64://{}", BASE64_STANDARD.encode(bytes)).into()),
        )
    })
}
