//! The model's tools for QQ.

mod backend;
mod files;
mod guard;
mod history;
mod information;
mod managing;
mod posts;
mod refusal;
mod requests;
mod sending;

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};
use vicky_chat::{ToolServices, listing};
use vicky_core::{Tool, ToolContext, ToolError, ToolGroup, ToolResult};

use self::backend::Backend;
use crate::{
    client::Client,
    error::ActionError,
    qq::{Implementation, Qq},
    requests::Requests,
};

/// The [group](vicky_core::ToolSpec::group) of the QQ tools.
pub const GROUP: &str = "qq";

type Outcome = Result<ToolResult, ToolError>;

pub(crate) fn all(
    client: Arc<Client>,
    requests: Arc<Requests>,
    chats: ToolServices,
) -> Vec<Arc<dyn Tool>> {
    let backend = Arc::new(Backend { client, chats });
    let backend = || Arc::clone(&backend);
    let groups = [
        Arc::new(information::Information(backend())).tools(),
        Arc::new(history::History(backend())).tools(),
        Arc::new(sending::Sending(backend())).tools(),
        Arc::new(managing::Managing(backend())).tools(),
        Arc::new(posts::Posts(backend())).tools(),
        Arc::new(files::Files::new(backend())).tools(),
        Arc::new(requests::RequestTools { backend: backend(), requests }).tools(),
    ];
    groups.concat()
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum ChatType {
    Group,
    Friend,
    Temp,
}

/// The account to act through, and the group to act on.
fn in_group(
    backend: &Backend,
    context: &ToolContext,
    id: Option<u64>,
) -> Result<(Qq, String), ToolError> {
    let chat = guard::chat_named(context, Some(ChatType::Group), id)?;
    let group =
        chat.group_id().ok_or_else(|| ToolError::new("this is no group; give `groupId`"))?;
    Ok((backend.qq_for(context, &chat)?, group.to_owned()))
}

fn needed<T>(value: Option<T>, name: &str) -> Result<T, ToolError> {
    value.ok_or_else(|| ToolError::new(format!("this action needs `{name}`")))
}

/// The id in a `messageRef`.
fn message_id(reference: &str) -> Result<&str, ToolError> {
    let id = reference.trim().trim_start_matches('#');
    let is_id = id.parse::<i64>().is_ok();
    is_id
        .then_some(id)
        .ok_or_else(|| ToolError::new("`messageRef` is the number after a message's `ref`"))
}

impl From<ActionError> for ToolError {
    fn from(error: ActionError) -> Self {
        match error {
            ActionError::Failed { retcode: 404 | 1404, .. } => {
                Self::new("this QQ implementation cannot do that")
            }
            ActionError::Failed { .. } if !error.is_certain() => {
                Self::new(format!("{error}. It may have taken effect; do not repeat it"))
            }
            other => Self::new(other),
        }
    }
}

impl Qq {
    /// For what only some implementations have.
    async fn must_be(&self, able: &[Implementation], what: &str) -> Result<(), ToolError> {
        let found = self.implementation().await;
        able.contains(&found)
            .then_some(())
            .ok_or_else(|| ToolError::new(format!("{found} cannot {what}")))
    }
}

/// Only these fields, under the first of their names, which `|` separates. Implementations add
/// others, such as phone numbers, that the model must not get.
fn pick(source: &Value, fields: &[&str]) -> Value {
    let field = |names: &&str| {
        let value = names
            .split('|')
            .find_map(|name| source.get(name).filter(|it| !it.is_null() && *it != ""))?;
        Some((names.split('|').next()?.to_owned(), value.clone()))
    };
    fields.iter().filter_map(field).collect::<Map<_, _>>().into()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map(Vec::as_slice).unwrap_or_default()
}

/// Names, titles and messages are other people's text.
fn data(value: Value) -> ToolResult {
    ToolResult::new(value.to_string()).foreign()
}
