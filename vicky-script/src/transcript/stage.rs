//! The chat and the model that a transcript plays.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::oneshot;
use vicky_core::{
    Answer, Message, OnDelta, Provider, ProviderError, ProviderErrorKind, Registry, Request,
    ToolError, ToolResult, ToolSpec, tool_fn,
};

pub(super) struct Question {
    /// The newest message of the request.
    pub(super) about: String,
    pub(super) answer: oneshot::Sender<Answer>,
}

/// Waits with each request until a line says what it answers.
#[derive(Clone, Default)]
pub(super) struct Understudy(pub(super) Arc<Mutex<VecDeque<Question>>>);

#[async_trait]
impl Provider for Understudy {
    async fn complete(&self, request: &Request, _: OnDelta<'_>) -> Result<Answer, ProviderError> {
        let about = match request.messages.last().map(|message| &**message) {
            Some(Message::User(message)) => message.text.clone(),
            Some(Message::Notice(text)) => text.clone(),
            Some(Message::Assistant(step)) => {
                step.calls.iter().map(|it| it.outcome.text.as_str()).collect::<Vec<_>>().join("\n")
            }
            _ => String::new(),
        };
        let (answer, answered) = oneshot::channel();
        self.0.lock().push_back(Question { about, answer });
        answered.await.map_err(|_| {
            ProviderError::new(ProviderErrorKind::Rejected, "the transcript gave no answer")
        })
    }
}

/// Tools that no script offers, with the results that the transcript has lined up for each.
#[derive(Default)]
pub(super) struct Props(HashMap<String, Arc<Mutex<VecDeque<Value>>>>);

impl Props {
    pub(super) fn add(
        &mut self,
        registry: &Registry,
        name: &str,
        result: Value,
    ) -> Result<(), String> {
        if !self.0.contains_key(name) {
            let results = Arc::clone(self.0.entry(name.to_owned()).or_default());
            let tool = tool_fn(ToolSpec::new(name, "A stand-in.").alone(), move |_, _| {
                std::future::ready(as_result(results.lock().pop_front()))
            });
            registry.register(tool).map_err(|error| error.to_string())?;
        }
        self.0.get(name).into_iter().for_each(|results| results.lock().push_back(result.clone()));
        Ok(())
    }
}

fn as_result(given: Option<Value>) -> Result<ToolResult, ToolError> {
    let given =
        given.ok_or_else(|| ToolError::new("the transcript has no further `tool` line for it"))?;
    let text = |key| given.get(key).and_then(Value::as_str);
    if let Some(error) = text("error") {
        return Err(ToolError::new(error));
    }
    let mut result = ToolResult::new(text("toAgent").or(given.as_str()).unwrap_or_default());
    result.user_reply = text("userReply").map(str::to_owned);
    result.end_turn = given.get("endTurn") == Some(&Value::Bool(true));
    Ok(result)
}
