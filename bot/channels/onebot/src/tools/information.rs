//! Who and what is there.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use vicky_core::{Texts, ToolContext, tool_group};

use super::{Outcome, backend::Backend, data, guard, in_group, items, listing, pick};
use crate::{
    event::text,
    qq::{Implementation, number},
};

const GROUP_FIELDS: &[&str] = &["group_id", "group_name", "member_count", "max_member_count"];

pub(super) struct Information(pub(super) Arc<Backend>);

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Contacts {
    #[default]
    Friends,
    Groups,
    Strangers,
}

#[tool_group(name = "qq", assess = guard::assess, egress = "none")]
impl Information {
    /// Give your own QQ number, nickname and status.
    #[tool(fold = "qq")]
    async fn bot_info(&self, context: &ToolContext) -> Outcome {
        let qq = self.0.qq_for(context, context.conversation())?;
        let (login, status) =
            tokio::join!(qq.call("get_login_info", json!({})), qq.call("get_status", json!({})));
        let (login, online) = (login?, status.ok().and_then(|it| it.get("online").cloned()));
        let implementation = qq.implementation().await.to_string();
        let facts = json!({ "user_id": login.get("user_id"), "nickname": text(&login, "nickname"), "online": online, "implementation": implementation });
        Ok(vicky_core::ToolResult::new(facts.to_string()))
    }

    /// List your friends, your groups, or the strangers who have added you.
    #[tool(fold = "qq_admin", role = "admin", title(Texts::title_list_my_contacts))]
    async fn contacts(
        &self,
        context: &ToolContext,
        #[param(name = "type")] kind: Option<Contacts>,
    ) -> Outcome {
        guard::leave_chat(context)?;
        let qq = self.0.qq_for(context, context.conversation())?;
        let (action, fields) = match kind.unwrap_or_default() {
            Contacts::Friends => ("get_friend_list", &["user_id", "nickname", "remark"][..]),
            Contacts::Groups => ("get_group_list", GROUP_FIELDS),
            Contacts::Strangers => {
                qq.must_be(&[Implementation::NapCat, Implementation::GoCqhttp], "list strangers")
                    .await?;
                ("get_unidirectional_friend_list", &["user_id|uin", "nickname|nick_name"][..])
            }
        };
        Ok(listing(items(&qq.call(action, json!({})).await?).iter().map(|it| pick(it, fields))))
    }

    /// Give a group's number, name and size. Without `groupId`, this group's.
    #[tool(fold = "qq", title(Texts::title_look_up_another_group))]
    async fn group_info(
        &self,
        context: &ToolContext,
        #[param(name = "groupId")] group: Option<u64>,
    ) -> Outcome {
        let (qq, group) = in_group(&self.0, context, group)?;
        Ok(data(pick(
            &qq.call("get_group_info", json!({ "group_id": number(&group) })).await?,
            GROUP_FIELDS,
        )))
    }

    /// List a group's members, its owner and admins first. Without `groupId`, this group's.
    #[tool(fold = "qq", title(Texts::title_list_another_group_members))]
    async fn group_members(
        &self,
        context: &ToolContext,
        #[param(name = "groupId")] group: Option<u64>,
        /// Only those with this in their name.
        name: Option<String>,
    ) -> Outcome {
        let (qq, group) = in_group(&self.0, context, group)?;
        let all = qq.call("get_group_member_list", json!({ "group_id": number(&group) })).await?;
        let wanted = name.unwrap_or_default().to_lowercase();
        let fits = |it: &&serde_json::Value| {
            ["nickname", "card"].iter().any(|key| text(it, key).to_lowercase().contains(&wanted))
        };
        let mut members: Vec<_> = items(&all).iter().filter(fits).collect();
        members.sort_by_key(|it| {
            ["owner", "admin"].iter().position(|role| text(it, "role") == *role).unwrap_or(2)
        });
        Ok(listing(
            members
                .into_iter()
                .map(|it| pick(it, &["user_id", "nickname", "card", "role", "title"])),
        ))
    }

    /// Give the public profile of someone in this chat.
    #[tool(fold = "qq")]
    async fn user_profile(
        &self,
        context: &ToolContext,
        #[param(name = "targetId")] user: u64,
    ) -> Outcome {
        let qq = self.0.qq_for(context, context.conversation())?;
        let is_here = match context.conversation().group_id() {
            _ if user.to_string() == context.user_id().as_str() => true,
            Some(group) => qq.member(group, &user.to_string()).await.is_ok_and(|it| it.is_object()),
            None => false,
        };
        if !is_here {
            context.require_admin("that person is not in this chat")?;
        }
        let profile = qq.call("get_stranger_info", json!({ "user_id": user })).await?;
        Ok(data(pick(
            &profile,
            &[
                "user_id",
                "nickname",
                "sex",
                "age",
                "signature|long_nick|sign",
                "qq_level|qqLevel|level",
                "qid|q_id",
            ],
        )))
    }
}
