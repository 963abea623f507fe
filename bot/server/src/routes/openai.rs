//! The agent as a model of OpenAI's API. The client keeps the history.

use axum::response::{Response, sse::Event as Frame};
use futures_util::{StreamExt, stream};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    at_most,
    sessions::MAX_PROMPT_CHARS,
    stream::{Events, Outlet, until_done},
};
use crate::{
    error::ApiError,
    events::Event,
    orders::Options,
    route::{Call, Nothing, Output, Reply, Route},
    run_records::{Run, Status, Tokens},
    runs::Started,
};

const MODEL: &str = "vicky";
const MAX_MESSAGES: usize = 2000;

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new("POST /v1/chat/completions", "Ask as an OpenAI client does", complete),
        Route::new("GET /v1/models", "List the one model, `vicky`, as OpenAI does", models),
        Route::new("GET /v1/models/{id}", "Show that model", model),
    ]
}

fn described(model: &str) -> Reply<Value> {
    let unknown = || ApiError::new(404, "model_not_found", format!("the only model is `{MODEL}`"));
    (model == MODEL)
        .then(|| json!({ "id": MODEL, "object": "model", "created": 0, "owned_by": MODEL }))
        .ok_or_else(unknown)
}

async fn models(_: Call, _: Nothing) -> Reply<Value> {
    Ok(json!({ "object": "list", "data": [described(MODEL)?] }))
}

async fn model(call: Call, _: Nothing) -> Reply<Value> {
    described(&call.id)
}

/// Other fields, such as `tools`, are ignored.
#[derive(Deserialize, JsonSchema)]
struct CompletionRequest {
    #[schemars(extend("enum" = [MODEL]))]
    model: String,
    messages: Vec<ClientMessage>,
    stream: Option<bool>,
    stream_options: Option<StreamOptions>,
    temperature: Option<f64>,
    max_tokens: Option<u32>,
    max_completion_tokens: Option<u32>,
    #[schemars(range(min = 1, max = 1))]
    n: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
struct StreamOptions {
    include_usage: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
struct ClientMessage {
    role: Author,
    content: Option<ClientContent>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Author {
    #[serde(alias = "developer")]
    System,
    User,
    Assistant,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected text, or a list of text parts; pictures are not taken")]
enum ClientContent {
    Text(String),
    Parts(Vec<TextPart>),
}

#[derive(Deserialize, JsonSchema)]
struct TextPart {
    text: String,
}

impl ClientMessage {
    fn text(self) -> String {
        match self.content {
            Some(ClientContent::Text(text)) => text,
            Some(ClientContent::Parts(parts)) => {
                Vec::from_iter(parts.into_iter().map(|it| it.text)).join("\n")
            }
            None => String::new(),
        }
    }
}

enum Completion {
    Whole(Value),
    Streamed(Events<Value>),
}

impl Output for Completion {
    fn describe(schemas: &mut SchemaGenerator) -> Vec<(&'static str, Schema)> {
        let chunks = ("text/event-stream", schemars::json_schema!({ "type": "object" }));
        [Value::describe(schemas), vec![chunks]].concat()
    }

    fn respond(self) -> Response {
        match self {
            Self::Whole(value) => value.respond(),
            Self::Streamed(events) => events.respond(),
        }
    }
}

async fn complete(call: Call, request: CompletionRequest) -> Reply<Completion> {
    described(&request.model)?;
    if request.n.is_some_and(|it| it != 1) {
        return Err(ApiError::invalid("n: there is only one choice"));
    }
    if request.messages.len() > MAX_MESSAGES {
        return Err(ApiError::too_large(format!("messages: there may be {MAX_MESSAGES}")));
    }
    let (system, mut talk): (Vec<_>, Vec<_>) =
        request.messages.into_iter().partition(|it| it.role == Author::System);
    let last = talk.pop().filter(|it| it.role == Author::User);
    let text =
        last.ok_or_else(|| ApiError::invalid("messages: the last must be the user's"))?.text();
    let system = Vec::from_iter(system.into_iter().map(ClientMessage::text)).join("\n\n");
    at_most("the system messages", Some(&system), MAX_PROMPT_CHARS)?;
    let options = Options {
        system_prompt: Some(system).filter(|it| !it.trim().is_empty()),
        temperature: request.temperature,
        max_tokens: request.max_completion_tokens.or(request.max_tokens),
        context: Some(
            talk.into_iter().map(|it| (it.role == Author::Assistant, it.text())).collect(),
        ),
        ..Options::default()
    };
    let outlet = request.stream.filter(|it| *it).map(|_| Outlet::open(&call)).transpose()?;
    let started =
        call.hub.start(&call.caller, &call.sessionless_chat(&text).await?, &text, options).await?;
    let Some(outlet) = outlet else {
        let run = started.finished().await.and_then(unless_aborted)?;
        let message = json!({ "role": "assistant", "content": run.answer });
        let choices =
            json!([{ "index": 0, "message": message, "finish_reason": finish_reason(&run) }]);
        return Ok(Completion::Whole(envelope(&run, "chat.completion", choices, Some(run.usage))));
    };
    let counts = request.stream_options.and_then(|it| it.include_usage).unwrap_or(false);
    streamed(outlet, started, counts).await.map(Completion::Streamed)
}

/// A client has no way to tell half an answer from a whole one.
fn unless_aborted(run: Run) -> Reply<Run> {
    match run.error.clone() {
        None if run.status == Status::Aborted => {
            Err(ApiError::new(409, "aborted", "the turn was stopped"))
        }
        error => error.map_or(Ok(run), Err),
    }
}

fn finish_reason(run: &Run) -> &'static str {
    if run.truncated { "length" } else { "stop" }
}

fn envelope(run: &Run, object: &str, choices: Value, usage: Option<Tokens>) -> Value {
    let usage = usage.map(|Tokens { input, cached, output }| {
        json!({
            "prompt_tokens": input, "completion_tokens": output, "total_tokens": input.saturating_add(output),
            "prompt_tokens_details": { "cached_tokens": cached },
        })
    });
    let (id, created) = (format!("chatcmpl-{}", run.run_id), run.created_at.timestamp());
    json!({ "id": id, "object": object, "created": created, "model": MODEL, "choices": choices, "usage": usage })
}

async fn streamed(outlet: Outlet, started: Started, counts: bool) -> Reply<Events<Value>> {
    let run = started.run.clone();
    let mut events = until_done(started).map(|it| it.event).skip(1).boxed();
    // A failure before anything has happened can still have its status.
    let first = events.next().await;
    if let Some(Event::Error { error }) = first {
        return Err(error);
    }
    let chunk = move |delta: Value, finish: Option<&str>| {
        let choices = json!([{ "index": 0, "delta": delta, "finish_reason": finish }]);
        envelope(&run, "chat.completion.chunk", choices, None).to_string()
    };
    let (opening, mut has_spoken) =
        (chunk(json!({ "role": "assistant", "content": "" }), None), false);
    let chunks = stream::iter(first).chain(events).flat_map(move |event| {
        stream::iter(match event {
            Event::MessageStart { .. } if std::mem::replace(&mut has_spoken, true) => {
                vec![chunk(json!({ "content": "\n\n" }), None)]
            }
            Event::Text { delta } => vec![chunk(json!({ "content": delta }), None)],
            Event::Gap => vec![
                json!({ "error": ApiError::new(408, "timeout", "the stream was read too slowly") })
                    .to_string(),
            ],
            Event::Done { run } => match unless_aborted(*run) {
                Ok(run) => {
                    let usage = counts.then(|| {
                        envelope(&run, "chat.completion.chunk", json!([]), Some(run.usage))
                            .to_string()
                    });
                    [
                        Some(chunk(json!({}), Some(finish_reason(&run)))),
                        usage,
                        Some("[DONE]".to_owned()),
                    ]
                    .into_iter()
                    .flatten()
                    .collect()
                }
                Err(error) => vec![json!({ "error": error }).to_string()],
            },
            _ => Vec::new(),
        })
    });
    Ok(outlet.frames(stream::iter([opening]).chain(chunks).map(|data| Frame::default().data(data))))
}
