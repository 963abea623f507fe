//! Answering friend requests, invitations and requests to join.

use std::sync::Arc;

use chrono::DateTime;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use vicky_core::{Texts, ToolContext, ToolError, ToolResult, tool_group};

use super::{Outcome, backend::Backend, guard, listing, needed, pick};
use crate::requests::{Kind, Request, Requests};

pub(super) struct RequestTools {
    pub(super) backend: Arc<Backend>,
    pub(super) requests: Arc<Requests>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    List,
    Accept,
    Reject,
    Ignore,
}

#[tool_group(name = "qq", fold = "qq_admin", role = "admin", risky, assess = guard::assess)]
impl RequestTools {
    /// List the friend requests that wait, or answer one.
    #[tool(
        title(Texts::title_list_friend_requests),
        title("accept", Texts::title_accept_friend_request),
        title("reject", Texts::title_reject_friend_request),
        title("ignore", Texts::title_ignore_friend_request)
    )]
    async fn friend_request(
        &self,
        context: &ToolContext,
        action: Action,
        /// From the list.
        #[param(name = "eventId")]
        event: Option<u64>,
        blacklist: Option<bool>,
    ) -> Outcome {
        self.handle(context, Kind::Friend, action, event, blacklist, None).await
    }

    /// List your invitations into groups, or answer one.
    #[tool(
        title(Texts::title_list_invitations),
        title("accept", Texts::title_accept_invitation_into_group),
        title("reject", Texts::title_reject_invitation_into_group),
        title("ignore", Texts::title_ignore_invitation_into_group)
    )]
    async fn group_invite(
        &self,
        context: &ToolContext,
        action: Action,
        /// From the list.
        #[param(name = "eventId")]
        event: Option<u64>,
    ) -> Outcome {
        self.handle(context, Kind::Invite, action, event, None, None).await
    }

    /// List who asks to join your groups, or answer one.
    #[tool(
        title(Texts::title_list_requests_to_join),
        title("accept", Texts::title_accept_request_to_join),
        title("reject", Texts::title_reject_request_to_join),
        title("ignore", Texts::title_ignore_request_to_join)
    )]
    async fn member_join_request(
        &self,
        context: &ToolContext,
        action: Action,
        /// From the list.
        #[param(name = "eventId")]
        event: Option<u64>,
        blacklist: Option<bool>,
        /// The reason that someone who is rejected is given.
        message: Option<String>,
    ) -> Outcome {
        self.handle(context, Kind::Join, action, event, blacklist, message).await
    }
}

impl RequestTools {
    async fn handle(
        &self,
        context: &ToolContext,
        kind: Kind,
        action: Action,
        event: Option<u64>,
        blacklist: Option<bool>,
        reason: Option<String>,
    ) -> Outcome {
        guard::leave_chat(context)?;
        let waiting = self.requests.list(kind).await.map_err(ToolError::new)?;
        if action == Action::List {
            let zone = self.backend.chats.timezone();
            return Ok(listing(waiting.iter().map(|Request { id, user, group, comment, time, .. }| {
                let time = DateTime::from_timestamp(*time, 0).map(|it| zone.at(it).format("%Y-%m-%d %H:%M").to_string());
                let all = json!({ "eventId": id, "user": user, "group": group, "comment": comment, "time": time });
                pick(&all, &["eventId", "user", "group", "comment", "time"])
            })));
        }
        let event = needed(event, "eventId")?;
        let request = waiting
            .iter()
            .find(|it| it.id == event)
            .ok_or_else(|| ToolError::new("no such request waits; list them"))?;
        let (flag, approve) = (&request.flag, action == Action::Accept);
        if action != Action::Ignore {
            let sub_type = if kind == Kind::Invite { "invite" } else { "add" };
            let (name, params) = match kind {
                Kind::Friend => {
                    ("set_friend_add_request", json!({ "flag": flag, "approve": approve }))
                }
                _ => (
                    "set_group_add_request",
                    json!({ "flag": flag, "sub_type": sub_type, "approve": approve, "reason": reason.unwrap_or_default() }),
                ),
            };
            self.backend.client.qq(Some(&request.account))?.call(name, params).await?;
        }
        self.requests.remove(event).await.map_err(ToolError::new)?;
        Ok(ToolResult::new(match blacklist {
            Some(true) if !approve => "done, but OneBot has no blacklist, so they can ask again",
            _ => "done",
        }))
    }
}
