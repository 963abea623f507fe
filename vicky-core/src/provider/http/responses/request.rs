//! Writes the body of a request.

use serde_json::{Value, json};

use super::answer::OutputItems;
use crate::{
    history::{AnsweredCall, Message, Step},
    provider::{
        Request,
        http::{
            adaptation::Adaptations,
            answer_format::Format,
            dialect::{
                CallIds, Dialect, PICTURES_OF_RESULTS, Server, Written, data_url, fields, items_of,
                legal_name, overlay, remove_tool_options, result_text, text_of,
            },
        },
    },
    tool::ToolSpec,
};

/// The API refuses a lower cap.
const MIN_OUTPUT_TOKENS: u32 = 16;

pub(in crate::provider::http) struct Responses(pub(in crate::provider::http) Server);

fn tool(spec: &ToolSpec) -> Value {
    // Left unset, `strict` would make every optional parameter required.
    json!({
        "type": "function",
        "name": spec.name,
        "description": spec.description,
        "parameters": spec.parameters,
        "strict": false,
    })
}

fn user_message<'a>(text: &str, images: impl Iterator<Item = (&'a str, &'a str)>) -> Value {
    let image =
        |image| json!({ "type": "input_image", "image_url": data_url(image), "detail": "auto" });
    let parts =
        [json!({ "type": "input_text", "text": text })].into_iter().chain(images.map(image));
    json!({ "type": "message", "role": "user", "content": Value::from_iter(parts) })
}

/// `stub` has the id and the phase that the server gave the message, or is null.
fn assistant_message(text: &str, stub: &Value) -> Value {
    let mut message = fields(json!({
        "type": "message", "role": "assistant", "content": text, "phase": stub["phase"],
    }));
    if stub["id"].is_string() {
        let content = json!([{ "type": "output_text", "text": text, "annotations": [] }]);
        message
            .extend(fields(json!({ "id": stub["id"], "status": "completed", "content": content })));
    }
    message.into()
}

/// The server keeps nothing, so it can use only a reasoning item that holds the reasoning itself.
fn is_self_contained(item: &Value) -> bool {
    !text_of(&item["encrypted_content"]).is_empty() || !items_of(&item["content"]).is_empty()
}

impl Responses {
    fn add_step(&self, step: &Step, replays: bool, ids: &mut CallIds, input: &mut Vec<Value>) {
        // The server demands its reasoning items wherever it sees the ids of the items that
        // followed them, so the layout is used whole or not at all.
        let layout = self.0.own_data(step).map_or(&[][..], |data| items_of(&data["layout"]));
        let is_usable = |item: &Value| item["type"] != "reasoning" || is_self_contained(item);
        // The texts of several messages are stored as one, which cannot be put back in their places.
        let messages = layout.iter().filter(|stub| stub["type"] == "message").count();
        let layout =
            if replays && messages <= 1 && layout.iter().all(is_usable) { layout } else { &[] };

        let call_ids: Vec<_> = step.calls.iter().map(|it| ids.unique(&it.call.id)).collect();
        let mut text = Some(step.text.as_str()).filter(|text| !text.is_empty());
        let mut calls = step.calls.iter().zip(&call_ids);
        let call_item = |(AnsweredCall { call, .. }, call_id): (&AnsweredCall, _), stub: &Value| {
            Value::from(fields(json!({
                "type": "function_call",
                "id": stub["id"],
                "call_id": call_id,
                "name": legal_name(&call.name),
                "arguments": call.arguments.to_string(),
            })))
        };
        // A reasoning item goes only together with an item that follows it.
        let mut reasoning = Vec::new();
        for stub in layout {
            let item = match text_of(&stub["type"]) {
                "reasoning" => {
                    reasoning.push(stub.clone());
                    continue;
                }
                "function_call" => calls.next().map(|call| call_item(call, stub)),
                _ => text.take().map(|text| assistant_message(text, stub)),
            };
            if let Some(item) = item {
                input.append(&mut reasoning);
                input.push(item);
            }
        }
        input.extend(text.map(|text| assistant_message(text, &Value::Null)));
        input.extend(calls.map(|call| call_item(call, &Value::Null)));

        for (AnsweredCall { outcome, .. }, call_id) in step.calls.iter().zip(&call_ids) {
            let output = result_text(outcome);
            input.push(
                json!({ "type": "function_call_output", "call_id": call_id, "output": output }),
            );
        }
        // OpenAI takes pictures inside a result too, but the servers that imitate it do not.
        let mut pictures = step.calls.iter().flat_map(|it| it.outcome.shown()).peekable();
        if pictures.peek().is_some() {
            input.push(user_message(PICTURES_OF_RESULTS, pictures));
        }
    }
}

impl Dialect for Responses {
    fn write(&self, request: &Request, adaptations: &Adaptations) -> serde_json::Result<Written> {
        let config = &self.0.config;
        let level = config.level(request.thinking, adaptations);
        let mut options = fields(json!({
            "model": config.model,
            "stream": config.streams(adaptations),
            "store": false,
            "include": config.replay_reasoning.then_some(["reasoning.encrypted_content"]),
            "temperature": request.temperature.or(config.temperature),
            "max_output_tokens": config.cap_for(request).map(|cap| cap.max(MIN_OUTPUT_TOKENS)),
        }));
        overlay(&mut options, &config.extra_body);
        if let Some(level) = level {
            overlay(&mut options, &fields(json!({ "reasoning": { "effort": level } })));
        }
        adaptations.remove_refused_fields(&mut options);
        remove_tool_options(&mut options, request);

        let replays = config.replay_reasoning && adaptations.replays_reasoning();
        let (mut input, mut ids) = (Vec::new(), CallIds::default());
        for message in &request.messages {
            match &**message {
                Message::Assistant(step) => self.add_step(step, replays, &mut ids, &mut input),
                other => {
                    input.push(user_message(&other.for_model().unwrap_or_default(), other.shown()));
                }
            }
        }
        // What grows comes last, so that a body begins as the one before did.
        let mut body = options.clone();
        if let Some(format) = Format::of(request, adaptations) {
            overlay(&mut body, &fields(json!({ "text": { "format": format.for_responses() } })));
        }
        if !request.tools.is_empty() {
            body.insert("tools".to_owned(), request.tools.iter().map(|spec| tool(spec)).collect());
        }
        if !request.system.is_empty() {
            body.insert("instructions".to_owned(), request.system.as_str().into());
        }
        body.insert("input".to_owned(), input.into());
        let assembler = Box::new(OutputItems::new(&self.0.origin));
        Ok(Written { body: serde_json::to_vec(&body)?, options, assembler })
    }
}
