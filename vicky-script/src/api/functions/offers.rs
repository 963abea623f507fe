//! What a script offers.

use super::{Topic, Type, function};
use crate::api::Declaration;

const ROLE: (&str, &str) = ("role?: Role", "Who may use it. Default: `member`.");

pub(super) const TOPIC: Topic = Topic {
    name: "offers",
    summary: "Tools, commands, hooks and modes.",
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
        Type::Alias("Role", r#""member" | "admin""#),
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
                ("userReply?: string", "Goes to the chat at once, in every mode."),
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
