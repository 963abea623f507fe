//! The tools and commands that every agent has.

use std::sync::Arc;

use serde_json::{Value, json};

use super::wording;
use crate::{
    gate::consent::Consent,
    language::Texts,
    provider::ToolCall,
    tool::{Egress, Tool, ToolResult, ToolSpec, tool_fn},
};

pub(crate) const REPLY: &str = "reply";
pub(crate) const APPROVE: &str = "approve";
pub(crate) const STOP: &str = "stop";

pub(crate) fn all() -> impl Iterator<Item = Arc<dyn Tool>> {
    [reply(), approve(), stop(), crate::turn::folding::open_tools()]
        .into_iter()
        .chain(crate::shelf::tools::all())
}

fn stop() -> Arc<dyn Tool> {
    let spec = ToolSpec::own_command(STOP, Texts::help_stop);
    tool_fn(spec, |context, _| async move {
        let whose = Some(context.user_id()).filter(|_| !context.speaker().moderates());
        let turns = context
            .agent()
            .stop_before(context.conversation(), whose, context.position())
            .await
            .map_err(crate::ToolError::new)?;
        let (agent, inbound) = (context.agent(), context.inbound());
        let requests = agent.gate().approvals.waiting_for(inbound).await;
        let requests = requests.map_err(crate::ToolError::new)?;
        for held in &requests {
            agent.decline(context.user_id(), &held.code).await.map_err(crate::ToolError::new)?;
        }
        Ok(ToolResult::new(wording::stopped(context.language(), turns + requests.len())))
    })
}

fn reply() -> Arc<dyn Tool> {
    let parameters = json!({
        "type": "object",
        "properties": {
            "text": { "type": "string", "description": "What to say." },
            "endTurn": {
                "type": "boolean",
                "description": "False if you have more to do afterwards.",
            },
        },
        "required": ["text"],
    });
    // Alone, so that several replies arrive in the order in which they were written.
    let spec = ToolSpec::new(REPLY, "Say something in the chat.")
        .with_parameters(parameters)
        .with_egress(Egress::None)
        .alone();
    tool_fn(spec, |_, arguments| async move {
        let text = arguments.get("text").and_then(Value::as_str).unwrap_or_default();
        let mut result = ToolResult::new("sent").with_reply(text);
        result.end_turn = arguments.get("endTurn") != Some(&Value::Bool(false));
        Ok(result)
    })
}

/// "Let me look", beside the call that looks, is not the last word unless it says so.
pub(crate) fn is_interim_reply(call: &ToolCall, step: &[ToolCall]) -> bool {
    call.name == REPLY
        && call.arguments.get("endTurn").is_none_or(Value::is_null)
        && step.iter().any(|it| it.name != REPLY)
}

/// A good code is redeemed before any command runs, so this sees only the others.
fn approve() -> Arc<dyn Tool> {
    let spec = ToolSpec::own_command(APPROVE, Texts::help_approve).rarely_used();
    tool_fn(spec, |context, _| async move {
        match Consent::of(context.inbound()) {
            None => return Ok(ToolResult::new(wording::no_request_named(context.language()))),
            Some(Consent::Code(_)) => {
                return Ok(ToolResult::new(wording::no_such_code(context.language())));
            }
            Some(Consent::Bare) => {}
        }
        let waiting = context.agent().gate().approvals.waiting_for(context.inbound()).await;
        let count = waiting.map_err(crate::ToolError::new)?.len();
        Ok(ToolResult::new(wording::code_needed(context.language(), count)))
    })
}
