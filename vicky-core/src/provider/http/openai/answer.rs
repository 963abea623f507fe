//! Builds an [`Answer`] from a body or from the chunks of a stream.

use serde_json::{Map, Value};

use super::{calls::CallAssembler, plain::Chunk};
use crate::{
    Answer, Replay, Usage,
    provider::http::{
        dialect::{Assembler, MAX_CALLS, Show, items_of, text_of},
        failure::Failure,
        think::ThinkSplitter,
    },
};

pub(super) const REASONING_FIELDS: [&str; 3] = ["reasoning_content", "reasoning", "reasoning_text"];
pub(super) const REASONING_DETAILS: &str = "reasoning_details";

#[derive(Default)]
pub(super) struct AnswerBuilder {
    content: ThinkSplitter,
    reasoning: String,
    reasoning_field: Option<&'static str>,
    details: Vec<Value>,
    calls: CallAssembler,
    finish_reason: String,
    usage: Option<Usage>,
    has_choice: bool,
}

impl Assembler for AnswerBuilder {
    fn has_ended(&self) -> bool {
        !self.finish_reason.is_empty()
    }

    fn has_answer(&self) -> bool {
        self.has_choice
    }

    fn add_plain(&mut self, chunk: &str, show: Show<'_>) -> Result<bool, Failure> {
        let Ok(Chunk { choices, usage, .. }) = serde_json::from_str(chunk) else {
            return Ok(false);
        };
        self.usage = read_usage(&usage).or(self.usage);
        if let Some(choice) = choices.first() {
            self.has_choice = true;
            self.note_finish(choice.finish_reason());
            self.add_text(choice.delta.content(), show);
            self.add_reasoning(choice.delta.reasoning());
            self.add_calls(choice.delta.tool_calls.iter().flatten(), true)?;
        }
        Ok(true)
    }

    fn add(&mut self, chunk: &Value, is_stream: bool, show: Show<'_>) -> Result<(), Failure> {
        let chunk = chunk.get("data").filter(|data| data.get("choices").is_some()).unwrap_or(chunk);
        let choice = &chunk["choices"][0];
        if let Some(failure) = Failure::inside_success(chunk).or(Failure::inside_success(choice)) {
            return Err(failure);
        }
        self.usage = read_usage(&chunk["usage"]).or(read_usage(&choice["usage"])).or(self.usage);
        self.has_choice |= choice.is_object();
        self.note_finish(text_of(&choice["finish_reason"]));
        // Some servers send both shapes, one of them empty.
        let streamed = choice["delta"].is_object() && (is_stream || !choice["message"].is_object());
        let message = &choice[if streamed { "delta" } else { "message" }];

        let parts = items_of(&message["content"]).iter().map(|part| &part["text"]);
        for text in parts.chain([&message["content"], &message["refusal"]]) {
            self.add_text(text_of(text), show);
        }
        self.add_reasoning(REASONING_FIELDS.map(|field| text_of(&message[field])));
        items_of(&message[REASONING_DETAILS]).iter().for_each(|detail| self.add_detail(detail));
        let old_style = Some(&message["function_call"]).filter(|call| call.is_object());
        self.add_calls(items_of(&message["tool_calls"]).iter().chain(old_style), streamed)
    }

    fn finish(self: Box<Self>, origin: &str) -> Result<Answer, Failure> {
        if let Some(failure) = Failure::of_finish_reason(&self.finish_reason) {
            return Err(failure);
        }
        let (text, tagged_reasoning) = self.content.finish();
        let calls = self.calls.finish();
        let mut fields = Map::new();
        fields
            .extend(self.reasoning_field.map(|it| (it.to_owned(), self.reasoning.clone().into())));
        if !self.details.is_empty() {
            fields.insert(REASONING_DETAILS.to_owned(), self.details.into());
        }
        // Calls need their origin too: it decides who gets their signatures and their own ids.
        let replay =
            (!fields.is_empty() || !calls.is_empty()).then(|| Replay::new(origin, fields.into()));
        let reasoning = self.reasoning + &tagged_reasoning;
        let cut_off = self.finish_reason == "length";
        Ok(Answer { text, calls, reasoning, replay, usage: self.usage, cut_off })
    }
}

impl AnswerBuilder {
    fn add_text(&mut self, text: &str, show: Show<'_>) {
        match self.content.push(text) {
            "" => {}
            visible => show(visible),
        }
    }

    fn note_finish(&mut self, reason: &str) {
        if !reason.is_empty() {
            self.finish_reason = reason.to_lowercase();
        }
    }

    /// Takes what each of the [`REASONING_FIELDS`] holds. Some servers fill two with the same text.
    fn add_reasoning(&mut self, texts: [&str; REASONING_FIELDS.len()]) {
        let mut fields = REASONING_FIELDS.into_iter().zip(texts);
        if let Some((field, text)) = fields.find(|(_, text)| !text.is_empty()) {
            self.reasoning.push_str(text);
            self.reasoning_field.get_or_insert(field);
        }
    }

    fn add_calls<'a>(
        &mut self,
        calls: impl Iterator<Item = &'a Value>,
        are_pieces: bool,
    ) -> Result<(), Failure> {
        for call in calls {
            match are_pieces {
                true => self.calls.add_piece(call),
                false => self.calls.add_whole(call),
            }
            if self.calls.len() > MAX_CALLS {
                return Err(Failure::too_many_calls());
            }
        }
        Ok(())
    }

    /// OpenRouter streams one block in pieces, and signs the whole.
    fn add_detail(&mut self, detail: &Value) {
        let continues = |last: &&mut Value| {
            last["type"] == detail["type"]
                && last["index"] == detail["index"]
                && detail["type"] != "reasoning.encrypted"
                && text_of(&last["signature"]).is_empty()
        };
        let last = self.details.last_mut().filter(continues).and_then(Value::as_object_mut);
        let Some((block, piece)) = last.zip(detail.as_object()) else {
            return self.details.push(detail.clone());
        };
        for (key, value) in piece.iter().filter(|(_, value)| !value.is_null()) {
            match block.get_mut(key) {
                Some(Value::String(text)) if key == "text" || key == "summary" => {
                    text.push_str(text_of(value));
                }
                _ => drop(block.insert(key.clone(), value.clone())),
            }
        }
    }
}

fn read_usage(usage: &Value) -> Option<Usage> {
    let cached = usage["prompt_tokens_details"]["cached_tokens"].as_u64();
    Some(Usage {
        input: usage["prompt_tokens"].as_u64()?,
        cached: cached.or(usage["prompt_cache_hit_tokens"].as_u64()).unwrap_or(0),
        output: usage["completion_tokens"].as_u64().unwrap_or(0),
        reasoning: usage["completion_tokens_details"]["reasoning_tokens"].as_u64().unwrap_or(0),
    })
}
