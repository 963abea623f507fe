//! Keeps members' calls in their own chat, and tells the gate which of an admin's are risky.
//!
//! An approved call skips [`assess`]. So each tool also checks when it runs: it gets its chat from
//! [`chat_named`], or calls [`leave_chat`] if what it reads belongs to the whole account.

use serde::Deserialize;
use serde_json::Value;
use vicky_core::{ConversationId, Risk, ToolContext, ToolError, ToolSpec};

use super::ChatType;

const READING_ACTIONS: [&str; 3] = ["list", "info", "url"];
/// They are for members, and change something only in that they speak.
const SPEAKING: [&str; 2] = ["reply_message", "at_member"];
/// What they read belongs to the account, and to no one chat.
const ACCOUNT_WIDE: [&str; 4] =
    ["contacts", "friend_request", "group_invite", "member_join_request"];
const ONLY_HERE: &str = "only an admin can reach another chat; for this one, leave the id out";

/// Fails unless the speaker is an admin, and hides the call's result from members' turns.
pub(super) fn leave_chat(context: &ToolContext) -> Result<(), ToolError> {
    context.require_admin(ONLY_HERE)
}

/// The chat that a call names, or else the one that it is made in. Only an admin may name another.
pub(super) fn chat_named(
    context: &ToolContext,
    kind: Option<ChatType>,
    id: Option<u64>,
) -> Result<ConversationId, ToolError> {
    let here = context.conversation();
    let chat = match (kind, id.filter(|id| *id > 0).map(|id| id.to_string())) {
        (_, None) => here.clone(),
        (None, Some(id)) if id == here.key() => here.clone(),
        (None | Some(ChatType::Group), Some(id)) => ConversationId::group(id),
        (Some(_), Some(id)) => ConversationId::private(id),
    };
    if chat != *here {
        leave_chat(context)?;
    }
    Ok(chat)
}

/// Says how risky a call of any QQ tool is, and refuses a member's call to another chat.
pub(super) async fn assess(
    spec: &ToolSpec,
    context: &ToolContext,
    arguments: &mut Value,
) -> Result<Risk, ToolError> {
    let only_reads = takes(spec, "action")
        && arguments
            .get("action")
            .is_some_and(|action| READING_ACTIONS.iter().any(|read| action == read));
    let changes = spec.risky && !only_reads;
    // What is read elsewhere can be repeated here, to everyone in a group.
    let may_leak =
        SPEAKING.contains(&spec.name.as_str()) || context.conversation().group_id().is_some();
    let is_risky = (reaches_out(spec, context, arguments)? && may_leak) || changes;
    Ok(if is_risky { Risk::Risky } else { Risk::Safe })
}

fn takes(spec: &ToolSpec, parameter: &str) -> bool {
    spec.parameters.get("properties").is_some_and(|all| all.get(parameter).is_some())
}

/// Whether the call reaches beyond the chat that it is made in, which only an admin's may.
fn reaches_out(
    spec: &ToolSpec,
    context: &ToolContext,
    arguments: &Value,
) -> Result<bool, ToolError> {
    if ACCOUNT_WIDE.contains(&spec.name.as_str()) {
        return leave_chat(context).map(|()| true);
    }
    let given = |key| arguments.get(key).unwrap_or(&Value::Null);
    let id = |key| {
        Option::<u64>::deserialize(given(key))
            .map_err(|_| ToolError::new(format!("`{key}` is no QQ number")))
    };
    let chat = if takes(spec, "groupId") {
        chat_named(context, Some(ChatType::Group), id("groupId")?)?
    } else if takes(spec, "chatType") {
        let kind = Option::deserialize(given("chatType")).map_err(ToolError::new)?;
        chat_named(context, kind, id("targetId")?)?
    } else {
        return Ok(false);
    };
    Ok(chat != *context.conversation())
}
