//! A script's tools and commands, as the agent sees them.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use serde_json::Value;
use vicky_core::{Egress, Tool, ToolContext, ToolError, ToolKind, ToolResult, ToolSpec};

use super::{
    calls::{Door, Returned},
    manifest::{Callee, Manifest, Offer},
};
use crate::Permissions;

/// The script's own task keeps the real deadline.
const OUTER_TIMEOUT: Duration = Duration::from_secs(25 * 3600);
const RESULT_FIELDS: [&str; 3] = ["toAgent", "userReply", "endTurn"];
const GROUP_PREFIX: &str = "script:";

/// The name of the script that offers this tool or command, if one does.
pub fn script_of(tool: &ToolSpec) -> Option<&str> {
    tool.group.as_deref()?.strip_prefix(GROUP_PREFIX)
}

struct ScriptTool {
    spec: ToolSpec,
    callee: Callee,
    door: Door,
}

/// Where a script with these permissions can send the arguments of any of its tools.
fn egress(permissions: &Permissions) -> Egress {
    let Permissions {
        net, onebot, tools, telegram, host, fs, send, history, turns, routes, ..
    } = permissions;
    let speaks_elsewhere = *send
        || *turns
        || *routes
        || !telegram.is_empty()
        || onebot.iter().any(|action| action == "*" || action.contains("send_"));
    let has_fixed_hosts = !net.iter().any(|pattern| pattern.contains('*'));
    let reads_only_those =
        tools.is_empty() && onebot.is_empty() && host.is_empty() && !fs && !history;
    if net.is_empty() && !speaks_elsewhere {
        Egress::ToAddresses
    } else if has_fixed_hosts && reads_only_those && !speaks_elsewhere {
        Egress::ToFixedHosts
    } else {
        Egress::Anywhere
    }
}

pub(super) fn of(manifest: &Manifest, door: &Door) -> Vec<Arc<dyn Tool>> {
    let tool = |offer: &Offer| -> Option<Arc<dyn Tool>> {
        let Offer::Tool(callee, spec) = offer else { return None };
        let spec = ToolSpec::clone(spec)
            .with_timeout(OUTER_TIMEOUT)
            .with_egress(egress(&manifest.permissions))
            .in_group(format!("{GROUP_PREFIX}{}", door.version.source.name()));
        Some(Arc::new(ScriptTool { spec, callee: callee.clone(), door: door.clone() }))
    };
    manifest.offers.iter().filter_map(tool).collect()
}

#[async_trait]
impl Tool for ScriptTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn call(
        &self,
        context: ToolContext,
        mut arguments: Value,
    ) -> Result<ToolResult, ToolError> {
        let is_command = self.spec.kind == ToolKind::Command;
        if is_command {
            arguments = arguments.get_mut("text").map(Value::take).unwrap_or_default();
        }
        match self.door.call(&self.callee, context.clone(), arguments).await {
            Ok(Returned { packet, message: None }) => Ok(self.result(&packet.into_readable())),
            Ok(Returned { packet, message: Some(message) }) => {
                context.reply(message.content().await.map_err(ToolError::new)?);
                let mut result = if is_command {
                    ToolResult::default()
                } else {
                    self.result(&packet.into_readable())
                };
                result.user_reply = None;
                Ok(result)
            }
            // The agent logs a command's failure itself, under the id that the chat is given.
            Err(error) if is_command => Err(ToolError::new(error.detailed())),
            Err(error) => {
                tracing::warn!("the tool `{}` failed: {}", self.spec.name, error.detailed());
                // A model that wrote the script needs the lines to mend it. The operator's own
                // source may hold secrets.
                let is_the_models = self.door.version.source.granted().is_some();
                Err(ToolError::new(if is_the_models {
                    error.detailed()
                } else {
                    error.to_string()
                }))
            }
        }
    }
}

impl ScriptTool {
    fn result(&self, value: &Value) -> ToolResult {
        for key in value.as_object().into_iter().flat_map(|fields| fields.keys()) {
            let is_meant =
                |field: &&str| field != key && field.eq_ignore_ascii_case(&key.replace('_', ""));
            if let Some(meant) = RESULT_FIELDS.into_iter().find(is_meant) {
                tracing::warn!("`{}` returned `{key}`; did you mean `{meant}`?", self.spec.name);
            }
        }
        let text = |value: Option<&Value>| match value {
            None | Some(Value::Null) => None,
            Some(Value::String(text)) => Some(text.clone()),
            Some(other) => Some(other.to_string()),
        };
        let [to_agent, user_reply, end_turn] = RESULT_FIELDS.map(|key| value.get(key));
        if to_agent.or(user_reply).or(end_turn).is_none() {
            return ToolResult::new(text(Some(value)).unwrap_or_default());
        }
        let mut result = ToolResult::new(text(to_agent).unwrap_or_default());
        result.user_reply = text(user_reply);
        result.end_turn = text(end_turn).is_some_and(|flag| flag == "true");
        result
    }
}
