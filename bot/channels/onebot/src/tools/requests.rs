//! Answering friend requests, invitations and requests to join.

use std::sync::Arc;

use chrono::DateTime;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use vicky_core::{ToolError, ToolResult, tool_group};

use super::{Outcome, listing, needed, pick};
use crate::{
    hub::Hub,
    requests::{Kind, Request},
};

pub(super) struct Requests(pub(super) Arc<Hub>);

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    List,
    Accept,
    Reject,
    Ignore,
}

#[tool_group(name = "qq", role = "admin", risky)]
impl Requests {
    /// List the friend requests that wait, or answer one.
    #[tool]
    async fn friend_request(
        &self,
        action: Action,
        /// From the list.
        #[param(name = "eventId")]
        event: Option<u64>,
        blacklist: Option<bool>,
    ) -> Outcome {
        self.handle(Kind::Friend, action, event, blacklist, None).await
    }

    /// List your invitations into groups, or answer one.
    #[tool]
    async fn group_invite(
        &self,
        action: Action,
        /// From the list.
        #[param(name = "eventId")]
        event: Option<u64>,
    ) -> Outcome {
        self.handle(Kind::Invite, action, event, None, None).await
    }

    /// List who asks to join your groups, or answer one.
    #[tool]
    async fn member_join_request(
        &self,
        action: Action,
        /// From the list.
        #[param(name = "eventId")]
        event: Option<u64>,
        blacklist: Option<bool>,
        /// The reason that someone who is rejected is given.
        message: Option<String>,
    ) -> Outcome {
        self.handle(Kind::Join, action, event, blacklist, message).await
    }
}

impl Requests {
    async fn handle(
        &self,
        kind: Kind,
        action: Action,
        event: Option<u64>,
        blacklist: Option<bool>,
        reason: Option<String>,
    ) -> Outcome {
        let waiting = self.0.requests.list(kind).await.map_err(ToolError::new)?;
        if action == Action::List {
            let zone = &self.0.config().timezone;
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
            self.0.qq(Some(&request.account))?.call(name, params).await?;
        }
        self.0.requests.remove(event).await.map_err(ToolError::new)?;
        Ok(ToolResult::new(match blacklist {
            Some(true) if !approve => "done, but OneBot has no blacklist, so they can ask again",
            _ => "done",
        }))
    }
}
