//! `/script ACTION [NAME] [REST]`, which calls `manage_scripts` through the same gate as the model.

use std::sync::Arc;

use serde_json::{Map, Value};
use vicky_core::{CallError, Role, Texts, Tool, ToolError, ToolResult, ToolSpec, tool_fn};

use super::{NAME, TIMEOUT};
use crate::host::RESCUE_COMMAND;

pub(super) fn command() -> Arc<dyn Tool> {
    let [name, alias] = RESCUE_COMMAND;
    let spec = ToolSpec::own_command(name, Texts::help_script).with_alias(alias);
    tool_fn(spec.with_role(Role::Admin).with_timeout(TIMEOUT * 2), |context, given| async move {
        let text = given.get("text").and_then(Value::as_str).unwrap_or_default();
        match context.call_tool(NAME, arguments(text)).await {
            Ok(result) if result.user_reply.is_some() => Ok(ToolResult::default()),
            Ok(result) => Ok(result),
            Err(CallError::AwaitingApproval) => Ok(ToolResult::default()),
            Err(CallError::Arguments(_)) => Err(ToolError::public(context.texts().script_usage())),
            Err(error) => Err(ToolError::public(error)),
        }
    })
}

fn arguments(text: &str) -> Value {
    fn word(text: &str) -> (&str, &str) {
        text.split_once(char::is_whitespace)
            .map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
    }
    let (action, rest) = word(text);
    let (name, rest) = word(rest);
    // Source is often pasted with its Markdown fence.
    let fenced =
        rest.strip_prefix("```").and_then(|rest| rest.strip_suffix("```")?.split_once('\n'));
    let rest = fenced.map_or(rest, |(_, source)| source);
    let action = match action.to_lowercase().as_str() {
        "enable" => "load".to_owned(),
        "disable" => "unload".to_owned(),
        "install" => "add".to_owned(),
        "remove" | "uninstall" => "delete".to_owned(),
        other => other.to_owned(),
    };
    let rest_is = match action.as_str() {
        "run" => "args",
        "add" => "name",
        "rollback" | "view" => "version",
        _ => "content",
    };
    let first_is = if action == "add" { "from" } else { "name" };
    let given = [("action", action.as_str()), (first_is, name), (rest_is, rest)];
    Map::from_iter(
        given
            .into_iter()
            .filter(|(_, it)| !it.is_empty())
            .map(|(key, it)| (key.to_owned(), it.into())),
    )
    .into()
}
