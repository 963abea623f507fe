//! Builds an answer from a response, or from the partial responses of a stream.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::request::function_name;
use crate::{
    ProviderErrorKind as Kind,
    provider::{
        Answer, Replay, ToolCall, Usage,
        http::{
            dialect::{Assembler, MAX_CALLS, Show, fields, items_of, parse, text_of},
            failure::Failure,
        },
    },
    tool::ToolSpec,
};

const MODERATED: &[&str] = &[
    "SAFETY",
    "RECITATION",
    "BLOCKLIST",
    "PROHIBITED_CONTENT",
    "SPII",
    "IMAGE_SAFETY",
    "IMAGE_PROHIBITED_CONTENT",
    "MODEL_ARMOR",
];
/// The answer goes on in a further request, which carries the response's `continuationToken`.
const CONTINUATION: &str = "CONTINUATION";
/// Each further request is billed for the whole prompt again.
const MAX_CONTINUATIONS: usize = 4;

#[derive(Default)]
pub(super) struct Parts {
    origin: String,
    offered: Vec<Arc<ToolSpec>>,
    answer: Answer,
    has_text: bool,
    /// That of the text. Each call carries its own.
    signature: Option<String>,
    finish_reason: String,
    continuation_token: Option<String>,
    /// The usage of each earlier request for this answer.
    earlier_usage: Vec<Option<Usage>>,
}

impl Parts {
    pub(super) fn new(origin: &str, offered: Vec<Arc<ToolSpec>>) -> Self {
        Self { origin: origin.to_owned(), offered, ..Self::default() }
    }

    fn add_call(&mut self, call: &Value, signature: &Value) {
        let name = text_of(&call["name"]);
        let meant = self.offered.iter().find(|it| function_name(&it.name) == name);
        let arguments = call["args"].as_object().cloned().unwrap_or_default();
        let mut new = ToolCall::new(
            ToolCall::fresh_id(),
            meant.map_or(name, |it| &it.name),
            arguments.into(),
        );
        new.extra = Some(fields(json!({ "id": call["id"], "thoughtSignature": signature })).into());
        self.answer.calls.push(new);
    }
}

fn read_usage(usage: &Value) -> Option<Usage> {
    let count = |key| usage[key].as_u64().unwrap_or(0);
    let reasoning = count("thoughtsTokenCount");
    Some(Usage {
        input: usage["promptTokenCount"].as_u64()?,
        cached: count("cachedContentTokenCount"),
        output: count("candidatesTokenCount").saturating_add(reasoning),
        reasoning,
    })
}

fn add_usage(first: Usage, second: Usage) -> Usage {
    Usage {
        input: first.input.saturating_add(second.input),
        cached: first.cached.saturating_add(second.cached),
        output: first.output.saturating_add(second.output),
        reasoning: first.reasoning.saturating_add(second.reasoning),
    }
}

impl Assembler for Parts {
    fn add(&mut self, chunk: &str, _: bool, show: Show<'_>) -> Result<(), Failure> {
        let response: &Value = &parse(chunk)?;
        Failure::inside_success(response).map_or(Ok(()), Err)?;
        if let Some(reason) = response["promptFeedback"]["blockReason"].as_str() {
            return Err(Failure::permanent(
                Kind::Moderated,
                format!("the prompt was blocked: {reason}"),
            ));
        }
        self.answer.usage = read_usage(&response["usageMetadata"]).or(self.answer.usage);
        let candidate = &response["candidates"][0];
        if let Some(reason) = candidate["finishReason"].as_str() {
            reason.clone_into(&mut self.finish_reason);
        }
        if let Some(token) = candidate["continuationToken"].as_str() {
            self.continuation_token = Some(token.to_owned());
        }
        for part in items_of(&candidate["content"]["parts"]) {
            let (text, signature) = (text_of(&part["text"]), &part["thoughtSignature"]);
            if part["functionCall"].is_object() {
                self.add_call(&part["functionCall"], signature);
            } else if part["thought"] == true {
                self.answer.reasoning.push_str(text);
            } else {
                self.has_text |= !text.is_empty();
                self.signature = signature.as_str().map(str::to_owned).or(self.signature.take());
                show(text);
            }
            if self.answer.calls.len() > MAX_CALLS {
                return Err(Failure::too_many_calls());
            }
        }
        Ok(())
    }

    fn has_ended(&self) -> bool {
        !self.finish_reason.is_empty()
    }

    fn has_answer(&self) -> bool {
        self.has_ended() || self.has_text || !self.answer.calls.is_empty()
    }

    fn continuation(&mut self, body: &[u8]) -> Option<Vec<u8>> {
        if self.finish_reason != CONTINUATION || self.earlier_usage.len() >= MAX_CONTINUATIONS {
            return None;
        }
        let mut body: Map<String, Value> = serde_json::from_slice(body).ok()?;
        body.insert("continuationToken".to_owned(), self.continuation_token.take()?.into());
        self.earlier_usage.push(self.answer.usage.take());
        self.finish_reason.clear();
        serde_json::to_vec(&body).ok()
    }

    fn finish(self: Box<Self>) -> Result<Answer, Failure> {
        let Self { origin, mut answer, signature, finish_reason: reason, earlier_usage, .. } =
            *self;
        let message = || format!("the answer ended with `{reason}`");
        match reason.as_str() {
            "" | "STOP" => {}
            "MAX_TOKENS" | CONTINUATION => answer.cut_off = true,
            reason if MODERATED.contains(&reason) => {
                return Err(Failure::permanent(Kind::Moderated, message()));
            }
            _ => return Err(Failure::retryable(Kind::Malformed, message())),
        }
        answer.usage = earlier_usage.into_iter().flatten().chain(answer.usage).reduce(add_usage);
        answer.replay = (signature.is_some() || !answer.calls.is_empty())
            .then(|| Replay::new(origin, fields(json!({ "thoughtSignature": signature })).into()));
        Ok(answer)
    }
}
