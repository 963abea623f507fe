//! Builds an answer from a response, or from the events of its stream.

use serde_json::{Value, json};

use crate::{
    ProviderErrorKind as Kind,
    provider::{
        Answer, Replay, ToolCall, Usage,
        http::{
            dialect::{Assembler, MAX_CALLS, Show, fields, items_of, parse, text_of, usable_id},
            failure::Failure,
            openai::parse_arguments,
        },
    },
};

const MAX_ITEMS: usize = 4 * MAX_CALLS;

#[derive(Default)]
pub(super) struct OutputItems {
    origin: String,
    /// The items that are complete, in order.
    items: Vec<Value>,
    /// Whether the message that is being written has come as deltas.
    has_deltas: bool,
    /// Whether an earlier message has ended, so that the next starts a new paragraph.
    needs_break: bool,
    /// The final response, without its output.
    response: Option<Value>,
}

impl OutputItems {
    pub(super) fn new(origin: &str) -> Self {
        Self { origin: origin.to_owned(), ..Self::default() }
    }

    fn add_text(&mut self, text: &str, show: Show<'_>) {
        if text.is_empty() {
            return;
        }
        if std::mem::take(&mut self.needs_break) {
            show("\n\n");
        }
        show(text);
    }

    fn add_item(&mut self, item: Value, show: Show<'_>) -> Result<(), Failure> {
        if item["type"] == "message" {
            if !std::mem::take(&mut self.has_deltas) {
                for part in items_of(&item["content"]) {
                    self.add_text(part["text"].as_str().unwrap_or(text_of(&part["refusal"])), show);
                }
            }
            self.needs_break = true;
        }
        self.items.push(item);
        if self.items.len() > MAX_ITEMS { Err(Failure::too_many_calls()) } else { Ok(()) }
    }

    fn end(&mut self, mut response: Value, show: Show<'_>) -> Result<(), Failure> {
        Failure::inside_success(&response).map_or(Ok(()), Err)?;
        let output = response.get_mut("output").map(Value::take);
        let Some(Value::Array(output)) = output else {
            // A stream's last event need not repeat the items.
            self.response = response.get("status").is_some().then_some(response);
            return Ok(());
        };
        for item in output.into_iter().skip(self.items.len()) {
            self.add_item(item, show)?;
        }
        self.response = Some(response);
        Ok(())
    }
}

impl Assembler for OutputItems {
    fn add(&mut self, chunk: &str, is_stream: bool, show: Show<'_>) -> Result<(), Failure> {
        let mut event: Value = parse(chunk)?;
        if !is_stream {
            return self.end(event, show);
        }
        Failure::inside_success(&event).map_or(Ok(()), Err)?;
        let kind = text_of(&event["type"]).to_owned();
        let mut take = |field| event.get_mut(field).map(Value::take).unwrap_or_default();
        match kind.as_str() {
            "response.output_text.delta" | "response.refusal.delta" => {
                self.has_deltas = true;
                self.add_text(text_of(&take("delta")), show);
                Ok(())
            }
            // Only this event has an item's whole encrypted reasoning.
            "response.output_item.done" => self.add_item(take("item"), show),
            "response.completed" | "response.incomplete" | "response.failed" => {
                self.end(take("response"), show)
            }
            "error" => Err(Failure::of_error_value(&event)),
            _ => Ok(()),
        }
    }

    fn has_ended(&self) -> bool {
        self.response.is_some()
    }

    fn is_complete(&self) -> bool {
        self.has_ended()
    }

    fn has_answer(&self) -> bool {
        self.has_ended()
    }

    fn finish(self: Box<Self>) -> Result<Answer, Failure> {
        let unfinished = |message: &str| Failure::retryable(Kind::Unavailable, message);
        let response = self.response.ok_or_else(|| unfinished("the stream ended early"))?;
        let status = text_of(&response["status"]);
        if !["", "completed", "incomplete"].contains(&status) {
            return Err(unfinished(&format!("the response has the status `{status}`")));
        }
        let reason = text_of(&response["incomplete_details"]["reason"]);
        Failure::of_finish_reason(reason).map_or(Ok(()), Err)?;
        let mut answer = Answer {
            usage: read_usage(&response["usage"]),
            cut_off: status == "incomplete",
            ..Answer::default()
        };
        // The reasoning items, and stubs that keep the places of the text and the calls among them.
        let mut layout = Vec::new();
        for item in self.items {
            let kept: &[&str] = match text_of(&item["type"]) {
                "message" => &["type", "id", "phase"],
                "function_call" => {
                    answer.calls.push(read_call(&item, &answer.calls));
                    &["type", "id"]
                }
                "reasoning" => {
                    let parts = items_of(&item["summary"]).iter().chain(items_of(&item["content"]));
                    answer.reasoning.extend(parts.map(|part| text_of(&part["text"])));
                    &["type", "id", "summary", "content", "encrypted_content"]
                }
                _ => continue,
            };
            let mut stub = fields(item);
            stub.retain(|key, _| kept.contains(&key.as_str()));
            layout.push(Value::Object(stub));
        }
        if answer.calls.len() > MAX_CALLS {
            return Err(Failure::too_many_calls());
        }
        answer.replay = Some(Replay::new(self.origin, json!({ "layout": layout })));
        Ok(answer)
    }
}

fn read_call(item: &Value, earlier: &[ToolCall]) -> ToolCall {
    let id = usable_id(text_of(&item["call_id"]), earlier);
    let mut call = ToolCall::new(id, text_of(&item["name"]).trim(), json!({}));
    // A string in its quotes is decoded once more, so this also reads an object or null.
    match parse_arguments(&item["arguments"].to_string()) {
        Ok(arguments) => call.arguments = arguments,
        Err(fault) => call.fault = Some(fault),
    }
    call
}

fn read_usage(usage: &Value) -> Option<Usage> {
    Some(Usage {
        input: usage["input_tokens"].as_u64()?,
        cached: usage["input_tokens_details"]["cached_tokens"].as_u64().unwrap_or(0),
        output: usage["output_tokens"].as_u64().unwrap_or(0),
        reasoning: usage["output_tokens_details"]["reasoning_tokens"].as_u64().unwrap_or(0),
    })
}
