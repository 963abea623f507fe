//! Changing groups and friends.
//!
//! Lagrange and NapCat answer `ok` whatever QQ has said. So the bot's rank is checked first, and the
//! result is read back.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use vicky_core::{Texts, ToolContext, ToolError, ToolResult, tool_group};

use super::{Outcome, backend::Backend, guard, in_group, items, needed, refusal::accepted};
use crate::{
    event::{id, text},
    qq::{Implementation, Qq, number},
};

/// go-cqhttp refuses 30 days and more.
const MAX_MUTE_SECONDS: u32 = 30 * 24 * 3600 - 1;
const RANKS: [&str; 3] = ["member", "admin", "owner"];

pub(super) struct Managing(pub(super) Arc<Backend>);

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum GroupAction {
    Mute,
    Unmute,
    Kick,
    SetAdmin,
    Rename,
    MuteAll,
    Title,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum FriendAction {
    Delete,
    Remark,
}

/// `shows` is none where the implementation gives no way to look.
pub(super) fn verdict(shows: Option<bool>) -> Outcome {
    match shows {
        Some(true) => Ok(ToolResult::new("done, and QQ shows the change")),
        Some(false) => Ok(ToolResult::new(
            "QQ took the request, but does not show the change. It has failed or is late; do not say that it is done",
        )),
        None => Ok(ToolResult::new("QQ took the request; whether it worked cannot be checked")),
    }
}

fn switch(value: Option<&str>) -> Result<bool, ToolError> {
    match value.unwrap_or_default().trim().to_lowercase().as_str() {
        "" | "true" | "on" | "1" => Ok(true),
        "false" | "off" | "0" => Ok(false),
        _ => Err(ToolError::new("for this action, `value` is true or false")),
    }
}

/// A group, and the account that acts in it.
pub(super) struct Acting(pub(super) Qq, pub(super) String);

impl Acting {
    async fn rank_of(&self, user: &str) -> Option<usize> {
        let member = self.0.member(&self.1, user).await.ok()?;
        RANKS.iter().position(|rank| *rank == text(&member, "role"))
    }

    pub(super) async fn must_rank_as(&self, rank: &str) -> Result<(), ToolError> {
        match self.rank_of(&self.0.account).await {
            own @ Some(_) if own < RANKS.iter().position(|it| *it == rank) => Err(ToolError::new(
                format!("for that you must be the group's {rank}, and you are not"),
            )),
            _ => Ok(()),
        }
    }

    async fn must_outrank(&self, member: u64) -> Result<(), ToolError> {
        let member = member.to_string();
        match tokio::join!(self.rank_of(&self.0.account), self.rank_of(&member)) {
            (Some(0), _) => {
                Err(ToolError::new("for that you must be the group's admin, and you are not"))
            }
            (Some(_), None) => Err(ToolError::new("that person is not in the group")),
            (Some(own), Some(theirs)) if own <= theirs => {
                Err(ToolError::new("that person's rank is as high as yours"))
            }
            _ => Ok(()),
        }
    }

    pub(super) async fn call(&self, action: &str, mut params: Value) -> Result<Value, ToolError> {
        params.as_object_mut().map(|it| it.insert("group_id".to_owned(), number(&self.1)));
        Ok(self.0.call(action, params).await?)
    }

    async fn member_shows(
        &self,
        member: u64,
        field: &str,
        is_so: impl Fn(&Value) -> bool,
    ) -> Outcome {
        verdict(
            self.0
                .member(&self.1, &member.to_string())
                .await
                .ok()
                .and_then(|it| it.get(field).map(is_so)),
        )
    }

    async fn group_shows(&self, field: &str, is_so: impl Fn(&Value) -> bool) -> Outcome {
        verdict(
            self.call("get_group_info", json!({ "no_cache": true }))
                .await
                .ok()
                .and_then(|it| it.get(field).map(is_so)),
        )
    }

    async fn mute(&self, member: u64, seconds: u32) -> Outcome {
        self.must_outrank(member).await?;
        self.call("set_group_ban", json!({ "user_id": member, "duration": seconds })).await?;
        let now = chrono::Utc::now().timestamp();
        self.member_shows(member, "shut_up_timestamp", |until| {
            (until.as_i64() > Some(now)) == (seconds > 0)
        })
        .await
    }

    async fn kick(&self, member: u64, block: bool) -> Outcome {
        self.must_outrank(member).await?;
        self.call("set_group_kick", json!({ "user_id": member, "reject_add_request": block }))
            .await?;
        verdict(match self.0.member(&self.1, &member.to_string()).await {
            Ok(still) => Some(still.is_null()),
            Err(error) => error.is_certain().then_some(true),
        })
    }
}

#[tool_group(name = "qq", fold = "qq_admin", role = "admin", risky, assess = guard::assess)]
impl Managing {
    /// Mute, unmute or kick a member, appoint an admin, give a title, rename the group or mute all.
    /// Without `groupId`, in this group.
    #[tool(
        title("mute", Texts::title_mute_member),
        title("unmute", Texts::title_unmute_member),
        title("kick", Texts::title_kick_member),
        title("set_admin", Texts::title_appoint_or_dismiss_group_admin),
        title("rename", Texts::title_rename_group),
        title("mute_all", Texts::title_mute_or_unmute_everyone),
        title("title", Texts::title_give_member_title)
    )]
    #[allow(clippy::too_many_arguments, reason = "they are the model's parameters")]
    async fn group_manage(
        &self,
        context: &ToolContext,
        #[param(name = "groupId")] group: Option<u64>,
        action: GroupAction,
        #[param(name = "memberId")] member: Option<u64>,
        #[param(name = "durationSeconds", default = 600)] seconds: u32,
        /// The reason for a kick. Only whoever approves it sees it.
        message: Option<String>,
        /// Whether someone who is kicked may never ask to join again.
        block: Option<bool>,
        /// The name or the title; true or false for set_admin and mute_all.
        value: Option<String>,
    ) -> Outcome {
        let (qq, group) = in_group(&self.0, context, group)?;
        let (acting, member) =
            (Acting(qq, group), || needed(member.filter(|it| *it > 0), "memberId"));
        match action {
            GroupAction::Mute if !(1..=MAX_MUTE_SECONDS).contains(&seconds) => {
                Err(ToolError::new(format!("`durationSeconds` is from 1 to {MAX_MUTE_SECONDS}")))
            }
            GroupAction::Mute => acting.mute(member()?, seconds).await,
            GroupAction::Unmute => acting.mute(member()?, 0).await,
            GroupAction::Kick => {
                let done = acting.kick(member()?, block.unwrap_or(false)).await?;
                tracing::info!(
                    "{} kicks {} from {}: {}",
                    context.user_id(),
                    member()?,
                    acting.1,
                    message.unwrap_or_default()
                );
                Ok(done)
            }
            GroupAction::SetAdmin => {
                let (member, enable) = (member()?, switch(value.as_deref())?);
                acting.must_rank_as("owner").await?;
                acting
                    .call("set_group_admin", json!({ "user_id": member, "enable": enable }))
                    .await?;
                acting.member_shows(member, "role", |role| (role == "admin") == enable).await
            }
            GroupAction::Title => {
                let (member, title) = (member()?, needed(value, "value")?);
                acting.must_rank_as("owner").await?;
                acting
                    .call(
                        "set_group_special_title",
                        json!({ "user_id": member, "special_title": title }),
                    )
                    .await?;
                acting.member_shows(member, "title", |it| *it == title).await
            }
            GroupAction::Rename => {
                let name = needed(value.filter(|it| !it.trim().is_empty()), "value")?;
                acting.must_rank_as("admin").await?;
                acting.call("set_group_name", json!({ "group_name": name })).await?;
                acting.group_shows("group_name", |it| *it == name).await
            }
            GroupAction::MuteAll => {
                let enable = switch(value.as_deref())?;
                acting.must_rank_as("admin").await?;
                acting.call("set_group_whole_ban", json!({ "enable": enable })).await?;
                acting.group_shows("group_all_shut", |it| (it != 0) == enable).await
            }
        }
    }

    /// Set a member's name in a group; an empty one clears it. Without `groupId`, in this group.
    #[tool(title(Texts::title_set_member_name))]
    async fn set_name_card(
        &self,
        context: &ToolContext,
        #[param(name = "groupId")] group: Option<u64>,
        #[param(name = "memberId")] member: u64,
        #[param(name = "nameCard")] card: String,
    ) -> Outcome {
        let (qq, group) = in_group(&self.0, context, group)?;
        let acting = Acting(qq, group);
        if member.to_string() != acting.0.account {
            acting.must_rank_as("admin").await?;
        }
        acting.call("set_group_card", json!({ "user_id": member, "card": card })).await?;
        acting.member_shows(member, "card", |it| *it == card).await
    }

    /// Leave a group.
    #[tool(title(Texts::title_leave_group))]
    async fn group_quit(
        &self,
        context: &ToolContext,
        #[param(name = "groupId")] group: u64,
    ) -> Outcome {
        let (qq, group) =
            in_group(&self.0, context, Some(needed(Some(group).filter(|it| *it > 0), "groupId")?))?;
        let acting = Acting(qq, group);
        if acting.rank_of(&acting.0.account).await == Some(2) {
            return Err(ToolError::new(
                "you own that group, and leaving might dissolve it; hand it over in QQ first",
            ));
        }
        acting.call("set_group_leave", json!({})).await?;
        let groups = acting.0.call("get_group_list", json!({ "no_cache": true })).await.ok();
        let is_it = |it: &Value| it.get("group_id").and_then(id).as_ref() == Some(&acting.1);
        verdict(groups.map(|all| !items(&all).iter().any(is_it)))
    }

    /// Delete a friend, or set your note of their name.
    #[tool(
        title("delete", Texts::title_delete_friend),
        title("remark", Texts::title_set_friend_remark)
    )]
    async fn friend_manage(
        &self,
        context: &ToolContext,
        #[param(name = "friendId")] friend: u64,
        action: FriendAction,
        remark: Option<String>,
    ) -> Outcome {
        let qq =
            self.0.qq_for(context, &vicky_core::ConversationId::private(friend.to_string()))?;
        match action {
            FriendAction::Delete => {
                accepted(&qq.call("delete_friend", json!({ "user_id": friend })).await?)?;
            }
            FriendAction::Remark => {
                qq.must_be(&[Implementation::NapCat, Implementation::LlOneBot], "set a remark")
                    .await?;
                qq.call(
                    "set_friend_remark",
                    json!({ "user_id": friend, "remark": needed(remark, "remark")? }),
                )
                .await?;
            }
        }
        Ok(ToolResult::new("done"))
    }
}
