//! A group's announcements and identity messages.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use vicky_chat::{Chat, Message};
use vicky_core::{ConversationId, Texts, ToolContext, ToolError, ToolResult, tool_group};

use super::{
    Outcome,
    backend::Backend,
    guard, in_group, items, listing,
    managing::{Acting, verdict},
    message_id, needed, pick,
    refusal::accepted,
};
use crate::{
    event::{id, text},
    qq::{Implementation, number},
    segment,
};

pub(super) struct Posts(pub(super) Arc<Backend>);

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum AnnouncementAction {
    List,
    Publish,
    Delete,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum EssenceAction {
    List,
    Add,
    Remove,
}

fn with(mut item: Value, key: &str, value: Option<Value>) -> Value {
    item.as_object_mut().zip(value).map(|(fields, value)| fields.insert(key.to_owned(), value));
    item
}

/// The message that an item of the identity list stands for.
fn identity(item: &Value) -> Message {
    Message {
        id: item.get("message_id").and_then(id),
        time: item.get("sender_time").and_then(Value::as_i64),
        sender: item.get("sender_id").and_then(id).unwrap_or_default(),
        name: String::new(),
        parts: item.get("content").cloned().map(segment::read).unwrap_or_default(),
    }
}

#[tool_group(name = "qq", fold = "qq_admin", role = "admin", risky, assess = guard::assess)]
impl Posts {
    /// List, publish or delete a group's announcements. Without `groupId`, this group's.
    #[tool(
        title(Texts::title_read_group_announcements),
        title("publish", Texts::title_publish_announcement),
        title("delete", Texts::title_delete_announcement)
    )]
    #[allow(clippy::too_many_arguments, reason = "they are the model's parameters")]
    async fn group_announcements(
        &self,
        context: &ToolContext,
        #[param(name = "groupId")] group: Option<u64>,
        action: AnnouncementAction,
        content: Option<String>,
        /// From the list.
        fid: Option<String>,
        pinned: Option<bool>,
        /// Whether members must confirm that they have read it.
        #[param(name = "needConfirm")]
        need_confirm: Option<bool>,
    ) -> Outcome {
        let (qq, group) = in_group(&self.0, context, group)?;
        let acting = Acting(qq, group);
        match action {
            AnnouncementAction::List => {
                let all = acting.call("_get_group_notice", json!({})).await?;
                Ok(listing(items(&all).iter().map(|it| {
                    with(
                        pick(it, &["fid|notice_id", "sender_id", "publish_time"]),
                        "text",
                        it.pointer("/message/text").cloned(),
                    )
                })))
            }
            AnnouncementAction::Publish => {
                let content = needed(content.filter(|it| !it.trim().is_empty()), "content")?;
                let flags = [pinned, need_confirm].map(|it| it == Some(true));
                // NapCat takes no boolean here, and LLOneBot no number. Both take these strings.
                let [pinned, need_confirm] = flags.map(|it| if it { "1" } else { "0" });
                acting.must_rank_as("admin").await?;
                let params = json!({ "content": content, "pinned": pinned, "confirm_required": need_confirm });
                acting.call("_send_group_notice", params).await?;
                Ok(ToolResult::new(match acting.0.implementation().await {
                    Implementation::NapCat | Implementation::LlOneBot => "published".to_owned(),
                    _ if !flags.contains(&true) => "published".to_owned(),
                    other => {
                        format!("published, but {other} cannot pin it or ask for confirmation")
                    }
                }))
            }
            AnnouncementAction::Delete => {
                let fid = needed(fid, "fid")?;
                acting.must_rank_as("admin").await?;
                let is_llonebot = acting.0.implementation().await == Implementation::LlOneBot;
                let name = if is_llonebot { "_delete_group_notice" } else { "_del_group_notice" };
                accepted(&acting.call(name, json!({ "notice_id": fid })).await?)?;
                // NapCat and Lagrange may give no result at all, so the list has the last word.
                let left = acting.call("_get_group_notice", json!({})).await.unwrap_or_default();
                if items(&left).iter().any(|it| text(it, "notice_id") == fid) {
                    return verdict(Some(false));
                }
                Ok(ToolResult::new("deleted"))
            }
        }
    }

    /// List a group's identity messages, or add or remove one. Without `groupId`, this group's.
    #[tool(
        title(Texts::title_read_group_essence_messages),
        title("add", Texts::title_add_essence_message),
        title("remove", Texts::title_remove_essence_message)
    )]
    async fn essence_message(
        &self,
        context: &ToolContext,
        #[param(name = "groupId")] group: Option<u64>,
        action: EssenceAction,
        #[param(name = "messageRef")] reference: Option<String>,
        #[param(default = 0)] start: usize,
        #[param(default = 20)] limit: usize,
    ) -> Outcome {
        let (qq, group) = in_group(&self.0, context, group)?;
        let acting = Acting(qq, group);
        if action == EssenceAction::List {
            let all = acting.call("get_essence_msg_list", json!({})).await?;
            let page = Vec::from_iter(items(&all).iter().skip(start).take(limit));
            let messages = Vec::from_iter(page.iter().map(|item| identity(item)));
            let chat = ConversationId::group(&acting.1);
            let texts =
                self.0.chats.readable_texts(context, &chat, &acting.0.account, &messages).await?;
            let fields =
                ["ref|message_id", "sender_id", "sender_nick", "operator_nick", "operator_time"];
            return Ok(listing(page.into_iter().zip(texts).map(|(item, text)| {
                let text = text.filter(|text| !text.is_empty()).map(Value::from);
                with(pick(item, &fields), "text", text)
            })));
        }
        let reference = needed(reference, "messageRef")?;
        let id = message_id(&reference)?;
        // The action takes no group, and the approval showed one.
        if let Ok((_, Some(false))) = acting.0.message(id, &Chat::group(&acting.1)).await {
            return Err(ToolError::new("that message is not from that group"));
        }
        acting.must_rank_as("admin").await?;
        let name =
            if action == EssenceAction::Add { "set_essence_msg" } else { "delete_essence_msg" };
        accepted(&acting.0.call(name, json!({ "message_id": number(id) })).await?)?;
        Ok(ToolResult::new("done"))
    }
}
