//! What a script offers.

use serde::Deserialize;

use super::{Topic, Type, function};
use crate::{
    api::{Arguments, Bridge, Declaration, Response},
    pattern::PatternSource,
};

const MAX_NAME_CHARS: usize = 64;

const ROLE: (&str, &str) = ("role?: Role", "Who may use it. Default: `member`.");

pub(super) const TOPIC: Topic = Topic {
    name: "offers",
    summary: "Tools, commands, patterns, hooks, webhooks and modes.",
    functions: &[
        function(
            "vicky.tool",
            &["tool: Tool"],
            "void",
            "Adds a tool for the model.",
            |bridge, given| bridge.declare(Declaration::Tool(given.take()?)),
        )
        .keeping_functions(),
        function(
            "vicky.command",
            &["command: Command"],
            "void",
            "Adds `/name text` for people.",
            |bridge, given| bridge.declare(Declaration::Command(given.take()?)),
        )
        .keeping_functions(),
        function(
            "vicky.hears",
            &["pattern: Pattern", "fn: Hearer"],
            "Timer",
            "Calls `fn` for each message that matches and is no command. A returned `Message` is the reply, and the model is then not asked.",
            |bridge, given| {
                let (pattern, function) = (given.take_with(PatternSource::read)?, given.function()?);
                bridge.patterns.get(&pattern)?;
                bridge.declare(Declaration::Hears(pattern, function))?;
                Ok(Response::Timer(function.id))
            },
        )
        .keeping_functions(),
        function(
            "vicky.route",
            &["name: string", "fn: RouteFunction", "options?: RouteOptions"],
            "void",
            "Serves `POST /hooks/SCRIPT/NAME` to callers who know its secret.",
            route,
        )
        .keeping_functions(),
        function(
            "vicky.on",
            &["event: EventName", "hook: Hook"],
            "void",
            "Adds a hook.",
            |bridge, given| bridge.declare(Declaration::Hook(given.take()?, given.function()?)),
        )
        .keeping_functions(),
        function(
            "vicky.mode",
            &["mode: Mode"],
            "void",
            "Adds a mode, which the `mode` setting can then name.",
            |bridge, given| bridge.declare(Declaration::Mode(given.take()?)),
        ),
    ],
    types: &[
        Type::Alias("Role", r#""member" | "moderator" | "admin""#),
        Type::Native("Pattern", "RegExp | string", "string"),
        Type::Native("Match", "RegExpExecArray", "{ [number]: string, groups: { [string]: string } }"),
        Type::Callback("Hearer", &["ctx: Context", "match: Match"], "any"),
        Type::Callback("RouteFunction", &["request: RouteRequest"], "any"),
        Type::Record(
            "RouteRequest",
            &[
                ("headers: Headers", "Its headers, without the secret."),
                ("query: Record<string, string>", "Its query, without the secret."),
                ("text: ReadText", "The body as text."),
                ("json: ReadJson", "The body, parsed."),
                ("bytes: ReadBytes", "The body."),
            ],
        ),
        Type::Record("RouteOptions", &[("secret?: string", "If this is missing or empty, Vicky makes one.")]),
        Type::Native("Settings", "Record<string, Record<string, any>>", "{ [string]: { [string]: any } }"),
        Type::Record(
            "Tool",
            &[
                ("name: string", "1 to 64 ASCII letters, digits, `_` and `-`."),
                ("description?: string", "What the model is told."),
                ("parameters?: Record<string, any>", "A JSON Schema of type `object`."),
                ROLE,
                ("risky?: boolean", "Whether a call may need `/approve`."),
                (
                    "execute: ToolFunction",
                    "Returns a `ToolResult`, or any other value as `toAgent`.",
                ),
            ],
        ),
        Type::Callback("ToolFunction", &["ctx: Context", "args: any"], "any"),
        Type::Record(
            "ToolResult",
            &[
                ("toAgent?: any", "Goes to the model."),
                ("userReply?: Message", "Goes to the chat at once, in every mode."),
                ("endTurn?: boolean", "Ends the turn after this step."),
            ],
        ),
        Type::Record(
            "Command",
            &[
                ("name: string", "One word, in any script."),
                ("aliases?: string[]", "More names."),
                ("description?: string", "Shown by `/help`."),
                ROLE,
                ("execute: CommandFunction", "A returned `Message` is the reply."),
            ],
        ),
        Type::Callback("CommandFunction", &["ctx: Context", "text: string"], "any"),
        Type::Alias(
            "EventName",
            r#""message" | "notice" | "request" | "beforeTurn" | "beforeTool" | "afterTool" | "beforeSend" | "afterTurn" | "beforeNewSession" | "beforeFork" | "beforeCompact""#,
        ),
        Type::Callback("Hook", &["ctx: Context", "event: any"], "any"),
        Type::Record(
            "Mode",
            &[
                ("name: string", "Not that of another mode."),
                ("toolsEnabled?: boolean", "Default: true."),
                ("emitAgentText?: boolean", "Whether people see the model's text. Default: true."),
                ("instructions?: string", "What the model is told about its output."),
            ],
        ),
    ],
};

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object such as {secret: vicky.config.secret}")]
struct RouteOptions {
    secret: Option<String>,
}

fn route(bridge: &mut Bridge, given: &mut Arguments) -> Result<Response, String> {
    let (name, function) = (given.take::<String>()?, given.function()?);
    let name = name.trim_start_matches('/').to_owned();
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
    if !(1..=MAX_NAME_CHARS).contains(&name.len()) || !name.chars().all(is_plain) {
        return Err(format!(
            "a route's name has 1 to {MAX_NAME_CHARS} ASCII letters, digits, `_` and `-`"
        ));
    }
    let secret = given.take::<Option<RouteOptions>>()?.unwrap_or_default().secret;
    let secret = secret.map(|secret| secret.trim().to_owned()).filter(|secret| !secret.is_empty());
    bridge.declare(Declaration::Route { name, secret, function })
}
