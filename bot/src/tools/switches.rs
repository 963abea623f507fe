//! Tools that change the settings in force.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use vicky_core::{Texts, ToolContext, ToolError, ToolKind, tool_group};

use crate::live_config::LiveConfig;

pub(super) struct Switches(pub(super) Arc<LiveConfig>);

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    List,
    Enable,
    Disable,
}

#[tool_group(fold = "settings", role = "admin", risky, egress = "none")]
impl Switches {
    /// List the tools, or switch one on or off in all chats, for good.
    #[tool(
        group = "builtin",
        assess = super::safe_to_list,
        title("enable", Texts::title_switch_tool_on),
        title("disable", Texts::title_switch_tool_off)
    )]
    async fn manage_tools(
        &self,
        context: &ToolContext,
        action: Action,
        tool_name: Option<String>,
    ) -> Result<String, ToolError> {
        let is_on = |tool: &_| self.0.is_on(tool, context.conversation());
        if action == Action::List {
            let tools = context.registry().list(ToolKind::Tool).into_iter();
            let lines = tools.map(|tool| {
                format!(
                    "{} [{}, {}]",
                    tool.name,
                    if is_on(&tool) { "on" } else { "off" },
                    tool.role
                )
            });
            return Ok(lines.collect::<Vec<_>>().join("\n"));
        }
        let name = tool_name.ok_or_else(|| ToolError::new("this action needs `tool_name`"))?;
        let tool = context.registry().get(ToolKind::Tool, name.trim());
        let tool =
            tool.ok_or_else(|| ToolError::new(format!("there is no tool named `{name}`")))?;
        let (name, enable, key) =
            (&tool.name, action == Action::Enable, format!("toolStates.{}", tool.name));
        if name == "manage_tools" && !enable {
            return Err(ToolError::new("manage_tools cannot switch itself off"));
        }
        // Where the files say the same, nothing is kept, so that a later edit of them counts.
        let files = &self.0.now().files.config;
        let is_usual = files
            .tool_states
            .get(name)
            .map_or(enable && files.builtin_tools, |usual| *usual == enable);
        self.0.set(&key, (!is_usual).then_some(&enable.into())).await.map_err(ToolError::new)?;
        let state = if enable { "on" } else { "off" };
        Ok(match is_on(&tool) == enable {
            true => format!("{name} is {state}"),
            false => format!(
                "{name} is {state} in general, but not in this chat, which has its own settings"
            ),
        })
    }

    /// Let this group's members use the bot, for good.
    #[tool(group = "chat", title(Texts::title_let_this_group_use_bot))]
    async fn group_whitelist_add(&self, context: &ToolContext) -> Result<String, ToolError> {
        let group =
            context.conversation().group_id().ok_or_else(|| ToolError::new("this is no group"))?;
        let prefix = crate::config::Overrides::group_prefix(group);
        self.0
            .set(&format!("{prefix}enabled"), Some(&true.into()))
            .await
            .map_err(ToolError::new)?;
        self.0.set(&format!("{prefix}paused"), None).await.map_err(ToolError::new)?;
        Ok(format!("group {group} is on the whitelist"))
    }
}
