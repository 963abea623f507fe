//! `/continue` and `/followup`, which start turns.

use std::sync::Arc;

use serde_json::Value;
use vicky_core::{Texts, Tool, ToolError, ToolResult, ToolSpec, tool_fn};

pub(super) fn commands() -> [Arc<dyn Tool>; 2] {
    let go_on = ToolSpec::own_command("continue", Texts::help_continue).rarely_used();
    let follow_up = ToolSpec::own_command("followup", Texts::help_followup).rarely_used();
    [
        tool_fn(go_on, |context, _| async move {
            let language = context.language();
            if context.history().await.map_err(ToolError::new)?.is_empty() {
                return Err(ToolError::public(language.texts().continue_nothing()));
            }
            Ok(ToolResult::default().asking(language.texts().continue_prompt()))
        }),
        tool_fn(follow_up, |context, arguments| async move {
            let text = arguments.get("text").and_then(Value::as_str).filter(|it| !it.is_empty());
            let usage = || ToolError::public(context.texts().followup_usage());
            Ok(ToolResult::default().asking(text.ok_or_else(usage)?))
        }),
    ]
}
