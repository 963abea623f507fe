//! The tool and the commands that start sub-agents.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};
use vicky_core::{Egress, Role, SubAgent, Tool, ToolError, ToolResult, ToolSpec, tool_fn};

use crate::{start_of, text_of};

const GROUP: &str = "agents";
/// A sub-agent's steps, requests and tools have limits of their own.
const UNHURRIED: Duration = Duration::from_secs(26 * 3600);

/// `delegate`, which offers these.
pub fn delegate_tool(agents: Vec<Arc<SubAgent>>) -> Arc<dyn Tool> {
    let offers =
        agents.iter().map(|it| format!("\n- {}: {}", it.name, start_of(&it.description, 200)));
    let description = format!(
        "Hand a task to a sub-agent, which sees nothing of this chat.{}",
        String::from_iter(offers)
    );
    let parameters = json!({
        "type": "object",
        "properties": {
            "agent": { "type": "string", "enum": Vec::from_iter(agents.iter().map(|it| &it.name)) },
            "task": { "type": "string", "description": "All that it needs to know.", "minLength": 1 },
            "background": { "type": "boolean", "description": "Do not wait; its result is posted to the chat." },
        },
        "required": ["agent", "task"],
    });
    let spec =
        ToolSpec::new("delegate", description).with_parameters(parameters).with_role(Role::Admin);
    // Each call of the sub-agent's passes the gate by itself.
    tool_fn(
        spec.with_egress(Egress::None).in_group(GROUP).folded_into(GROUP).with_timeout(UNHURRIED),
        move |context, arguments| {
            let text =
                |key| arguments.get(key).and_then(Value::as_str).unwrap_or_default().to_owned();
            let (agent, task) =
                (agents.iter().find(|it| it.name == text("agent")).cloned(), text("task"));
            async move {
                let agent = agent.ok_or_else(|| ToolError::new("there is no such agent"))?;
                match arguments.get("background") == Some(&Value::Bool(true)) {
                    true => context
                        .delegate_in_background(&agent, task)
                        .map(|()| ToolResult::new("It has started.")),
                    false => context.delegate(&agent, task).await.map(ToolResult::new),
                }
            }
        },
    )
}

/// The admins' command for one that has a [`SubAgent::command`].
pub fn agent_command(agent: &Arc<SubAgent>) -> Option<Arc<dyn Tool>> {
    let spec = ToolSpec::command(agent.command.as_ref()?, start_of(&agent.description, 200));
    let agent = Arc::clone(agent);
    Some(tool_fn(spec.with_role(Role::Admin).with_timeout(UNHURRIED), move |context, arguments| {
        let agent = Arc::clone(&agent);
        async move {
            let (name, language) =
                (agent.command.as_deref().unwrap_or_default(), context.language());
            let usage = || ToolError::public(language.texts().agent_usage(name));
            let given = Some(text_of(&arguments)).filter(|it| !it.is_empty());
            let usual = agent
                .default_task
                .as_ref()
                .map(|it| format!("{it} {}", language.texts().agent_answer_language()));
            let answer = context.delegate(&agent, given.or(usual).ok_or_else(usage)?).await?;
            Ok(ToolResult::default().with_reply(answer))
        }
    }))
}
