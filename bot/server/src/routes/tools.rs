//! What changes anything is a tool or a command, so a route does what a chat could, and no more.

use std::sync::Arc;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use vicky_core::{CallError, Event, Inbound, ToolKind, TurnError};

use crate::{
    error::ApiError,
    route::{Call, Reply},
};

#[derive(Serialize, JsonSchema)]
pub(super) struct Outcome {
    /// What came of it, or what is to be approved.
    text: String,
    /// If there is one, nothing has happened yet. `POST /api/approvals/{code}` lets it.
    approval: Option<String>,
}

impl Call {
    pub(super) async fn through_the_gate(
        &self,
        inbound: Inbound,
        tool: (ToolKind, &str),
        arguments: Value,
    ) -> Reply<Outcome> {
        let question = Arc::new(Mutex::new(None));
        let asked = Arc::clone(&question);
        let sink = move |event| {
            if let Event::ApprovalNeeded { code, text, .. } = event {
                *asked.lock() = Some(Outcome { text, approval: Some(code) });
            }
        };
        let (kind, name) = tool;
        let text = match self.agent().call(inbound, kind, name, arguments, sink).await {
            Ok(Some(result)) if result.to_agent.is_empty() => result.user_reply.unwrap_or_default(),
            Ok(Some(result)) => result.to_agent,
            Ok(None) => return Err(ApiError::new(409, "aborted", "it was stopped")),
            Err(TurnError::Command(CallError::AwaitingApproval))
                if let Some(question) = question.lock().take() =>
            {
                return Ok(question);
            }
            Err(error) => return Err(error.into()),
        };
        Ok(Outcome { text, approval: None })
    }

    /// Outside any session.
    pub(super) async fn use_tool(&self, name: &str, arguments: Value) -> Reply<Outcome> {
        self.through_the_gate(self.visitor()?, (ToolKind::Tool, name), arguments).await
    }
}
