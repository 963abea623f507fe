//! Tools that need nothing but their context.

use chrono::Utc;
use vicky_core::{
    SessionChange, Texts, ToolContext, ToolError, ToolResult, Zone, ZoneError, tool_group,
};

/// They are a group, because a free `#[tool]` function would count as the embedding program's own.
pub(super) struct General;

#[tool_group(name = "builtin", egress = "none")]
impl General {
    /// Give the date and the time, here or in another time zone.
    #[tool]
    async fn current_time(
        context: &ToolContext,
        /// An IANA name, such as Europe/Berlin. Default: the chat's own zone.
        timezone: Option<String>,
    ) -> Result<String, ZoneError> {
        let now = match timezone {
            None => Utc::now().with_timezone(context.inbound().sent_at.offset()),
            Some(name) => name.parse::<Zone>()?.now(),
        };
        Ok(now.format("%Y-%m-%d %A %H:%M:%S %:z").to_string())
    }

    /// Forget this conversation and start afresh. In a group, only for admins.
    #[tool(risky, alone, title(Texts::title_clear_context))]
    async fn clear_context(context: &ToolContext) -> Result<ToolResult, ToolError> {
        if context.conversation().group_id().is_some() {
            context.require_admin("in a group, only admins can clear the context")?;
        }
        // It takes effect after this turn, which is why it is not awaited.
        context
            .change_session(SessionChange::New(None))
            .await
            .ok_or_else(|| ToolError::new("a script has kept the context"))?;
        let notice = context.texts().context_cleared();
        Ok(ToolResult::new("cleared").with_reply(notice).ending_turn())
    }
}
