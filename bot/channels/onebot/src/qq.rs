//! One connected account, and the implementation behind it.

use std::{fmt, sync::Arc, time::Duration};

use serde_json::{Value, json};
use vicky_chat::{Chat, Message};

use crate::{
    error::ActionError,
    event::{id, read_message, text},
    link::Link,
    upload::upload_time,
};

/// The implementations whose differences matter. One that is not known is taken for NapCat.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Implementation {
    NapCat,
    LlOneBot,
    Lagrange,
    GoCqhttp,
}

impl fmt::Display for Implementation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NapCat => "NapCat",
            Self::LlOneBot => "LLOneBot",
            Self::Lagrange => "Lagrange",
            Self::GoCqhttp => "go-cqhttp",
        })
    }
}

pub(crate) struct Qq {
    pub(crate) account: String,
    link: Arc<Link>,
    timeout: Duration,
}

/// An id as a parameter. All implementations take numbers, and some take nothing else everywhere.
pub(crate) fn number(id: &str) -> Value {
    id.parse::<i64>().map_or_else(|_| id.into(), Value::from)
}

/// The action that reads a chat's history, and the parameter that names the chat.
pub(crate) fn history_of(chat: &Chat) -> (&'static str, &'static str) {
    if chat.is_group() {
        ("get_group_msg_history", "group_id")
    } else {
        ("get_friend_msg_history", "user_id")
    }
}

impl Qq {
    pub(crate) fn new(account: String, link: Arc<Link>, timeout: Duration) -> Self {
        Self { account, link, timeout }
    }

    pub(crate) async fn call(&self, action: &str, params: Value) -> Result<Value, ActionError> {
        self.link.call(action, &params, self.timeout + upload_time(&params)).await
    }

    /// Sends a message or a file. Unlike [`call`](Self::call), it streams what is large.
    pub(crate) async fn send(&self, action: &str, params: &Value) -> Result<Value, ActionError> {
        let streamed = self.stream_payloads(params).await;
        let limit = self.timeout + upload_time(params);
        self.link.call(action, streamed.as_ref().unwrap_or(params), limit).await
    }

    pub(crate) async fn call_for_stream(
        &self,
        action: &str,
        params: Value,
        max_packets: usize,
    ) -> Result<(Vec<Value>, Value), ActionError> {
        self.link.call_for_stream(action, &params, self.timeout, max_packets).await
    }

    pub(crate) async fn implementation(&self) -> Implementation {
        let ask = async || {
            let version = self.call("get_version_info", json!({})).await?;
            Ok::<_, ActionError>(match text(&version, "app_name").to_lowercase() {
                name if name.contains("llonebot") || name.contains("lillia") => {
                    Implementation::LlOneBot
                }
                name if name.contains("lagrange") => Implementation::Lagrange,
                name if name.contains("go-cqhttp") => Implementation::GoCqhttp,
                _ => Implementation::NapCat,
            })
        };
        self.link
            .implementation
            .get_or_try_init(ask)
            .await
            .copied()
            .unwrap_or(Implementation::NapCat)
    }

    /// Whether the implementation says that QQ has logged the account out.
    pub(crate) async fn is_logged_out(&self) -> bool {
        let status = self.call("get_status", json!({})).await;
        status.is_ok_and(|status| status.get("online") == Some(&false.into()))
    }

    pub(crate) async fn member(&self, group: &str, user: &str) -> Result<Value, ActionError> {
        let params =
            json!({ "group_id": number(group), "user_id": number(user), "no_cache": true });
        self.call("get_group_member_info", params).await
    }

    /// A message, and whether it is from `chat`, if that can be found out.
    pub(crate) async fn message(
        &self,
        message: &str,
        chat: &Chat,
    ) -> Result<(Message, Option<bool>), ActionError> {
        let mut found = self.call("get_msg", json!({ "message_id": number(message) })).await?;
        let (group, peer) =
            (found.get("group_id").and_then(id), found.get("target_id").and_then(id));
        let is_private = text(&found, "message_type") == "private";
        let posted = read_message(&mut found);
        let is_from_chat = match (chat.is_group(), is_private) {
            (true, false) => group.map(|group| group == chat.id),
            (false, true) if posted.sender == self.account => peer.map(|peer| peer == chat.id),
            (false, true) => Some(posted.sender == chat.id),
            _ => Some(false),
        };
        if is_from_chat.is_none() && self.is_in_history(message, chat).await {
            return Ok((posted, Some(true)));
        }
        Ok((posted, is_from_chat))
    }

    /// Lagrange does not say which chat a message is from, but a history from it on includes it.
    async fn is_in_history(&self, message: &str, chat: &Chat) -> bool {
        let (action, key) = history_of(chat);
        let params = json!({ key: number(&chat.id), "message_id": number(message), "count": 20 });
        let history = self.call(action, params).await.unwrap_or_default();
        let mut messages = history.get("messages").and_then(Value::as_array).into_iter().flatten();
        messages.any(|it| it.get("message_id").and_then(id).as_deref() == Some(message))
    }
}
