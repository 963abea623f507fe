//! Risky calls that wait for the caller's word.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use vicky_core::{ConversationId, Inbound, PendingApproval};

use crate::{
    error::ApiError,
    route::{Call, Nothing, Reply, Route},
    run_records::Run,
    sessions::{Chat, Session},
};

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new("GET /api/approvals", "List the calls that wait for this key's word", list),
        Route::new(
            "POST /api/approvals/{code}",
            "Approve one, and wait for what comes of it",
            approve,
        ),
        Route::new("DELETE /api/approvals/{code}", "Decline one", decline),
    ]
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Approval {
    /// The calls of one step share a code, which approves or declines them all.
    code: String,
    session_id: Option<String>,
    tool_name: String,
    arguments: Value,
    expires_in_seconds: u64,
    /// The whole request, in words.
    text: String,
}

#[derive(Serialize, JsonSchema)]
struct Approvals {
    approvals: Vec<Approval>,
}

impl Call {
    pub(super) async fn pending(&self) -> Reply<Vec<PendingApproval>> {
        Ok(self.agent().approvals(&self.caller.speaker().id).await?)
    }

    pub(super) fn session_of(&self, chat: &ConversationId) -> Option<String> {
        self.caller.id_of(chat).filter(|id| !id.starts_with('~'))
    }

    /// A code must come back to the conversation that asked for it, though the client knows of none.
    pub(super) async fn sessionless_chat(&self, message: &str) -> Reply<Chat> {
        let Some((_, code)) = Inbound::parse_command(message) else {
            return Chat::sessionless(&self.caller);
        };
        let is_meant =
            |it: &PendingApproval| it.code == code && self.session_of(&it.conversation).is_none();
        match self.pending().await?.into_iter().find(is_meant) {
            Some(asked) => Ok(Chat {
                conversation: asked.conversation,
                session: Session::default(),
                is_borrowed: true,
            }),
            None => Chat::sessionless(&self.caller),
        }
    }
}

async fn list(call: Call, _: Nothing) -> Reply<Approvals> {
    let approvals = call.pending().await?.into_iter().map(|it| Approval {
        session_id: call.session_of(&it.conversation),
        code: it.code,
        tool_name: it.tool,
        arguments: it.arguments,
        expires_in_seconds: it.time_left.as_secs(),
        text: it.text,
    });
    Ok(Approvals { approvals: approvals.collect() })
}

async fn approve(call: Call, _: Nothing) -> Reply<Run> {
    let asked = call.pending().await?.into_iter().find(|it| it.code == call.id);
    let (asked, message) =
        (asked.ok_or_else(|| ApiError::no_such("approval"))?, format!("/approve {}", call.id));
    let chat = match call.session_of(&asked.conversation) {
        Some(id) => call.hub.chat(&call.caller, &id).await?,
        None => call.sessionless_chat(&message).await?,
    };
    let options = call.options_outside_sessions(&chat);
    call.hub.start(&call.caller, &chat, &message, options).await?.finished().await
}

async fn decline(call: Call, _: Nothing) -> Reply<Nothing> {
    let was_waiting = call.agent().decline(&call.caller.speaker().id, &call.id).await?;
    was_waiting.then_some(Nothing {}).ok_or_else(|| ApiError::no_such("approval"))
}
