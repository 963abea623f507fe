//! Who is offered which tool, beyond their role.

use std::sync::Arc;

use vicky_core::{Authorizer, Inbound, ToolKind, ToolSpec};
use vicky_memory::{Knowledge, Memories};
use vicky_server::CONSOLE_NAMESPACE;

use crate::live_config::LiveConfig;

/// They would leave things behind for a conversation that nobody can name again.
const GROUPS_FOR_SESSIONS: [&str; 3] = ["reminders", "tasks", Memories::TOOL_GROUP];
const COMMANDS_FOR_SESSIONS: [&str; 9] =
    ["new", "session", "ctx", "model", "think", "continue", "followup", "reminders", "tasks"];

fn needs_session(tool: &ToolSpec) -> bool {
    tool.group.as_deref().is_some_and(|it| GROUPS_FOR_SESSIONS.contains(&it))
        || tool.name == "clear_context"
        || (tool.kind == ToolKind::Command && COMMANDS_FOR_SESSIONS.contains(&tool.name.as_str()))
}

pub(crate) struct Switched(pub(crate) Arc<LiveConfig>);

impl Authorizer for Switched {
    fn allows(&self, inbound: &Inbound, tool: &ToolSpec) -> bool {
        // The console's pages save scripts through this tool. Its switch is about what the model gets.
        let is_from_page = inbound.conversation.namespace() == Some(CONSOLE_NAMESPACE)
            && inbound.has_own_context();
        if is_from_page && tool.name == "manage_scripts" {
            return true;
        }
        // Otherwise a member would be asked to approve what the tool then refuses.
        let is_shared = inbound.conversation.group_id().is_some() && !inbound.speaker.is_admin();
        let has_documents = || {
            let (collections, now) = (self.0.recall.knowledge.collections(), self.0.now());
            collections.iter().any(|it| now.config.grants(it, inbound))
        };
        let is_tenant = inbound.conversation.namespace().is_some() && !inbound.speaker.is_admin();
        let reaches_chats = matches!(
            tool.group.as_deref(),
            Some(vicky_chat::TOOL_GROUP | vicky_onebot::TOOL_GROUP)
        );
        !(is_tenant && reaches_chats)
            && self.0.is_on(tool, &inbound.conversation)
            && (tool.group.as_deref() != Some(Knowledge::TOOL_GROUP) || has_documents())
            && !(inbound.has_own_context() && needs_session(tool))
            && !(is_shared && tool.name == "clear_context")
    }
}
