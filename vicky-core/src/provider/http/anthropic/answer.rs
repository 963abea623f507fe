//! Builds an answer from a message, or from the events of its stream.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use crate::{
    ProviderErrorKind as Kind,
    provider::{
        Answer, Replay, ToolCall, Usage,
        http::{
            dialect::{Assembler, MAX_CALLS, Show, items_of, parse, text_of, usable_id},
            failure::Failure,
            openai::parse_arguments,
        },
    },
};

const MAX_BLOCKS: usize = 4 * MAX_CALLS;

#[derive(Default)]
pub(super) struct Blocks {
    origin: String,
    /// The fingerprint of the request, to which thinking blocks are bound.
    prefix: String,
    by_index: BTreeMap<u64, Map<String, Value>>,
    usage: Map<String, Value>,
    stop_reason: String,
}

impl Blocks {
    pub(super) fn new(origin: &str, prefix: String) -> Self {
        Self { origin: origin.to_owned(), prefix, ..Self::default() }
    }

    fn begin(&mut self, index: u64, block: &Value, show: Show<'_>) -> Result<(), Failure> {
        if !text_of(&block["text"]).is_empty() {
            show(text_of(&block["text"]));
        }
        self.by_index.insert(index, block.as_object().cloned().unwrap_or_default());
        if self.by_index.len() > MAX_BLOCKS { Err(Failure::too_many_calls()) } else { Ok(()) }
    }

    fn extend(&mut self, index: u64, delta: &Value, show: Show<'_>) {
        let Some(block) = self.by_index.get_mut(&index) else { return };
        for field in ["text", "thinking", "signature", "partial_json"] {
            let Some(piece) = delta[field].as_str() else { continue };
            match block.get_mut(field) {
                Some(Value::String(text)) => text.push_str(piece),
                _ => drop(block.insert(field.to_owned(), piece.into())),
            }
            if field == "text" && !piece.is_empty() {
                show(piece);
            }
        }
    }

    /// Later counts are totals, and replace the earlier.
    fn note(&mut self, usage: &Value, stop_reason: &Value) {
        let counts = usage.as_object().into_iter().flatten().filter(|(_, it)| it.is_u64());
        self.usage.extend(counts.map(|(key, count)| (key.clone(), count.clone())));
        stop_reason.as_str().into_iter().for_each(|it| it.clone_into(&mut self.stop_reason));
    }

    fn usage(&self) -> Option<Usage> {
        let count = |key| self.usage.get(key).and_then(Value::as_u64);
        let cached = count("cache_read_input_tokens").unwrap_or(0);
        let written = count("cache_creation_input_tokens").unwrap_or(0);
        let input = count("input_tokens")?.saturating_add(cached).saturating_add(written);
        Some(Usage { cached, ..Usage::new(input, count("output_tokens").unwrap_or(0)) })
    }
}

fn call_in(mut block: Value) -> ToolCall {
    let (id, name) = (text_of(&block["id"]), text_of(&block["name"]));
    let mut call = ToolCall::new(id, name, json!({}));
    match text_of(&block["partial_json"]) {
        "" if block["input"].is_object() => call.arguments = block["input"].take(),
        streamed => match parse_arguments(streamed) {
            Ok(arguments) => call.arguments = arguments,
            Err(fault) => call.fault = Some(fault),
        },
    }
    call
}

impl Assembler for Blocks {
    fn add(&mut self, chunk: &str, _: bool, show: Show<'_>) -> Result<(), Failure> {
        let event: &Value = &parse(chunk)?;
        Failure::inside_success(event).map_or(Ok(()), Err)?;
        let index = event["index"].as_u64().unwrap_or(0);
        match text_of(&event["type"]) {
            "content_block_start" => self.begin(index, &event["content_block"], show)?,
            "content_block_delta" => self.extend(index, &event["delta"], show),
            "message_delta" => self.note(&event["usage"], &event["delta"]["stop_reason"]),
            _ => {
                let message = event.get("message").unwrap_or(event);
                self.note(&message["usage"], &message["stop_reason"]);
                for (index, block) in (0..).zip(items_of(&message["content"])) {
                    self.begin(index, block, show)?;
                }
            }
        }
        Ok(())
    }

    fn has_ended(&self) -> bool {
        !self.stop_reason.is_empty()
    }

    fn has_answer(&self) -> bool {
        self.has_ended() || !self.by_index.is_empty()
    }

    fn finish(self: Box<Self>) -> Result<Answer, Failure> {
        if self.stop_reason == "refusal" {
            return Err(Failure::permanent(Kind::Moderated, "the answer ended with `refusal`"));
        }
        Failure::of_finish_reason(&self.stop_reason).map_or(Ok(()), Err)?;
        let cut_off = self.stop_reason == "max_tokens";
        let mut answer = Answer { usage: self.usage(), cut_off, ..Answer::default() };
        // The thinking blocks, with words in the places of the text and the calls.
        let mut layout = Vec::new();
        for block in self.by_index.into_values().map(Value::Object) {
            answer.reasoning.push_str(text_of(&block["thinking"]));
            match text_of(&block["type"]) {
                "text" => layout.push("text".into()),
                "tool_use" => {
                    let mut call = call_in(block);
                    call.id = usable_id(&call.id, &answer.calls);
                    answer.calls.push(call);
                    layout.push("call".into());
                }
                "thinking" | "redacted_thinking" => layout.push(block),
                _ => {}
            }
        }
        answer.replay = (layout.iter().any(Value::is_object))
            .then(|| Replay::new(&self.origin, json!({ "prefix": self.prefix, "layout": layout })));
        Ok(answer)
    }
}
