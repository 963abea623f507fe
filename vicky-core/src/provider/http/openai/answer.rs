//! Builds an [`Answer`] from a body or from the chunks of a stream.

use serde_json::{Map, Value};

use super::{
    calls::CallAssembler,
    chunk::{Chunk, Message, TokenCounts},
};
use crate::provider::{
    Answer, Replay, Usage,
    http::{
        dialect::{Assembler, MAX_CALLS, Show, items_of, parse, text_of},
        failure::Failure,
    },
};

pub(super) const REASONING_CONTENT: &str = "reasoning_content";
pub(super) const REASONING_DETAILS: &str = "reasoning_details";

#[derive(Default)]
pub(super) struct AnswerBuilder {
    origin: String,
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

    fn add(&mut self, text: &str, is_stream: bool, show: Show<'_>) -> Result<(), Failure> {
        // Gemini wraps an error in a list, and nothing else that is no object can hold an answer.
        if !text.trim_start().starts_with('{') {
            return find_error(text);
        }
        let (mut text, mut chunk) = (text, parse::<Chunk<'_>>(text)?);
        if let Some(wrapped) = chunk.data
            && let Ok(inner) = parse::<Chunk<'_>>(wrapped.get())
            && !inner.choices.is_empty()
        {
            (text, chunk) = (wrapped.get(), inner);
        }
        if chunk.may_be_error() {
            find_error(text)?;
        }
        let of_choice = || read_usage(&chunk.choices.first()?.usage);
        self.usage = read_usage(&chunk.usage).or_else(of_choice).or(self.usage);
        let Some(choice) = chunk.choices.into_iter().next() else { return Ok(()) };
        self.has_choice = true;
        if let Some(reason) = choice.finish_reason.filter(|reason| !reason.is_empty()) {
            self.finish_reason = reason.to_lowercase();
        }
        // Some servers send both shapes, one of them empty.
        match (choice.delta, choice.message) {
            (Some(delta), message) if is_stream || message.is_none() => {
                self.add_message(&delta, true, show)
            }
            (_, Some(message)) => self.add_message(&message, false, show),
            _ => Ok(()),
        }
    }

    fn finish(self: Box<Self>) -> Result<Answer, Failure> {
        if let Some(failure) = Failure::of_finish_reason(&self.finish_reason) {
            return Err(failure);
        }
        let calls = self.calls.finish();
        let mut fields = Map::new();
        fields
            .extend(self.reasoning_field.map(|it| (it.to_owned(), self.reasoning.clone().into())));
        if !self.details.is_empty() {
            fields.insert(REASONING_DETAILS.to_owned(), self.details.into());
        }
        // Calls need their origin too: it decides who gets their signatures and their own ids.
        let replay = (!fields.is_empty() || !calls.is_empty())
            .then(|| Replay::new(&self.origin, fields.into()));
        let cut_off = self.finish_reason == "length";
        let (reasoning, usage) = (self.reasoning, self.usage);
        Ok(Answer { calls, reasoning, replay, usage, cut_off, ..Answer::default() })
    }
}

impl AnswerBuilder {
    pub(super) fn new(origin: &str) -> Self {
        Self { origin: origin.to_owned(), ..Self::default() }
    }

    fn add_message(
        &mut self,
        message: &Message,
        is_piece: bool,
        show: Show<'_>,
    ) -> Result<(), Failure> {
        let parts = items_of(&message.content).iter().map(|part| &part["text"]);
        for text in parts.chain([&message.content, &message.refusal]) {
            show(text_of(text));
        }
        // Some servers fill two of these with the same text.
        let reasoning = [
            (REASONING_CONTENT, text_of(&message.reasoning_content)),
            ("reasoning", text_of(&message.reasoning)),
            ("reasoning_text", text_of(&message.reasoning_text)),
        ];
        if let Some((field, text)) = reasoning.into_iter().find(|(_, text)| !text.is_empty()) {
            self.reasoning.push_str(text);
            self.reasoning_field.get_or_insert(field);
        }
        for detail in items_of(&message.reasoning_details) {
            self.add_detail(detail);
        }
        let old_style = Some(&message.function_call).filter(|call| call.is_object());
        for call in items_of(&message.tool_calls).iter().chain(old_style) {
            if is_piece {
                self.calls.add_piece(call);
            } else {
                self.calls.add_whole(call);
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

fn find_error(text: &str) -> Result<(), Failure> {
    let body: Value = parse(text)?;
    Failure::inside_success(&body)
        .or(Failure::inside_success(&body["choices"][0]))
        .map_or(Ok(()), Err)
}

fn read_usage(counts: &TokenCounts) -> Option<Usage> {
    let cached = counts.prompt_tokens_details["cached_tokens"].as_u64();
    Some(Usage {
        input: counts.prompt_tokens?,
        cached: cached.unwrap_or(counts.prompt_cache_hit_tokens),
        output: counts.completion_tokens,
        reasoning: counts.completion_tokens_details["reasoning_tokens"].as_u64().unwrap_or(0),
    })
}
