//! Keeps members' calls in their own chat, and tells the gate which of an admin's are risky.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use vicky_core::{Risk, Role, Tool, ToolContext, ToolError, ToolResult, ToolSpec, async_trait};

use super::{ChatType, chat_named};

const READING_ACTIONS: [&str; 3] = ["list", "info", "url"];
/// They are for members, and change something only in that they speak.
const SPEAKING: [&str; 2] = ["reply_message", "at_member"];
/// What they read belongs to the account, and to no one chat.
const ACCOUNT_WIDE: [&str; 4] =
    ["contacts", "friend_request", "group_invite", "member_join_request"];
const ONLY_HERE: &str = "only an admin can reach another chat; for this one, leave the id out";

struct Guarded(Arc<dyn Tool>, ToolSpec);

pub(super) fn guarded(tool: Arc<dyn Tool>) -> Arc<dyn Tool> {
    let mut spec = tool.spec().clone();
    spec.fold = (spec.role == Role::Admin).then(|| "qq_admin".to_owned());
    Arc::new(Guarded(tool, spec))
}

impl Guarded {
    fn takes(&self, parameter: &str) -> bool {
        self.spec().parameters.get("properties").is_some_and(|all| all.get(parameter).is_some())
    }

    /// Whether the call reaches beyond the chat that it is made in, which only an admin's may.
    fn reaches_out(&self, context: &ToolContext, arguments: &Value) -> Result<bool, ToolError> {
        let given = |key| arguments.get(key).unwrap_or(&Value::Null);
        let id = |key| {
            Option::<u64>::deserialize(given(key))
                .map_err(|_| ToolError::new(format!("`{key}` is no QQ number")))
        };
        let chat = if self.takes("groupId") {
            chat_named(context, Some(ChatType::Group), id("groupId")?)
        } else if self.takes("chatType") {
            chat_named(
                context,
                Option::deserialize(given("chatType")).map_err(ToolError::new)?,
                id("targetId")?,
            )
        } else {
            context.conversation().clone()
        };
        let reaches_out =
            chat != *context.conversation() || ACCOUNT_WIDE.contains(&self.spec().name.as_str());
        if reaches_out {
            context.require_admin(ONLY_HERE)?;
        }
        Ok(reaches_out)
    }
}

#[async_trait]
impl Tool for Guarded {
    fn spec(&self) -> &ToolSpec {
        &self.1
    }

    async fn assess(
        &self,
        context: &ToolContext,
        arguments: &mut Value,
    ) -> Result<Risk, ToolError> {
        let spec = self.spec();
        let only_reads = self.takes("action")
            && arguments
                .get("action")
                .is_some_and(|it| READING_ACTIONS.iter().any(|read| it == read));
        let changes = spec.risky && !only_reads;
        // What is read elsewhere can be repeated here, to everyone in a group.
        let may_leak =
            SPEAKING.contains(&spec.name.as_str()) || context.conversation().group_id().is_some();
        let is_risky = (self.reaches_out(context, arguments)? && may_leak) || changes;
        Ok(if is_risky { Risk::Risky } else { Risk::Safe })
    }

    async fn call(&self, context: ToolContext, arguments: Value) -> Result<ToolResult, ToolError> {
        self.reaches_out(&context, &arguments)?;
        self.0.call(context, arguments).await
    }
}
