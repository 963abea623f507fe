//! Writes the body of a request, in the dialect that this server has shown it wants.

use std::{borrow::Cow, sync::Arc};

use serde::Serialize;
use serde_json::{
    Map, Value, json,
    value::{RawValue, to_raw_value},
};

use super::answer::{AnswerBuilder, REASONING_DETAILS, REASONING_FIELDS};
use crate::{
    AnsweredCall, Message, Request, Step, ToolCall, ToolSpec,
    provider::http::{
        PICTURES_OF_RESULTS,
        dialect::{
            Dialect, Lessons, Server, Written, derived_id, fields, legal_name, overlay, result_text,
        },
    },
    tool::ToolsMemo,
};

const MAX_TOOLS: usize = 128;
const MAX_ID_BYTES: usize = 40;
const REASONING_CONTENT: &str = REASONING_FIELDS[0];

pub(in crate::provider::http) struct OpenAi {
    server: Server,
    is_openai: bool,
    is_gemini: bool,
    /// They are most of a request.
    last_tools: ToolsMemo<Arc<RawValue>>,
}

/// What grows comes last, so that a body begins as the one before did.
#[derive(Serialize)]
struct Body<'a> {
    #[serde(flatten)]
    options: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<Arc<RawValue>>,
    messages: Vec<WireMessage<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "lowercase")]
enum WireMessage<'a> {
    System {
        content: &'a str,
    },
    User {
        content: Cow<'a, str>,
    },
    #[serde(rename = "user")]
    UserWithImages {
        content: Vec<Value>,
    },
    Assistant {
        content: &'a str,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<WireCall<'a>>,
        #[serde(flatten)]
        reasoning: Map<String, Value>,
    },
    Tool {
        tool_call_id: Cow<'a, str>,
        content: Cow<'a, str>,
    },
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Function<T> {
    function: T,
}

#[derive(Serialize)]
struct WireTool<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a Value,
}

#[derive(Serialize)]
struct WireCall<'a> {
    id: Cow<'a, str>,
    #[serde(flatten)]
    function: Function<Invocation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<Value>,
}

#[derive(Serialize)]
struct Invocation {
    name: String,
    arguments: String,
}

fn with_images<'a>(
    text: Cow<'a, str>,
    images: impl Iterator<Item = (&'a str, &'a str)>,
) -> WireMessage<'a> {
    let mut images = images.peekable();
    if images.peek().is_none() {
        return WireMessage::User { content: text };
    }
    let images = images.map(|(media_type, base64)| {
        json!({ "type": "image_url", "image_url": { "url": format!("data:{media_type};base64,{base64}") } })
    });
    let content = [json!({ "type": "text", "text": text })].into_iter().chain(images).collect();
    WireMessage::UserWithImages { content }
}

impl Dialect for OpenAi {
    fn learn(&self, lessons: &mut Lessons, request: &Request, refusal: &str) {
        let says = |fragment: &str| refusal.contains(fragment);
        let unwanted = ["unsupported", "not support", "not permitted", "not allowed", "unknown"];
        if says("must be passed back") || says("reasoning_content is missing") {
            lessons.pads_reasoning = true;
        } else if says("reasoning_effort") && says("tools") {
            lessons.no_effort_with_tools = true;
        } else if says("stream_options") {
            lessons.refuses_stream_options = true;
        } else if says("effort") || says("thinking") {
            lessons.refuse_level(self.server.wanted_level(request));
        } else if says("reasoning") && unwanted.into_iter().any(says) {
            lessons.refuses_reasoning = true;
        }
    }

    fn write(&self, request: &Request, lessons: Lessons) -> serde_json::Result<Written> {
        if let Some(first_left_out) = request.tools.get(MAX_TOOLS) {
            let name = &first_left_out.name;
            tracing::warn!(
                "the API takes {MAX_TOOLS} tools; those from `{name}` on are not offered"
            );
        }
        let mut messages = Vec::new();
        if !request.system.is_empty() {
            messages.push(WireMessage::System { content: &request.system });
        }
        let pads = lessons.pads_reasoning
            || request.messages.iter().any(|message| {
                matches!(&**message, Message::Assistant(step) if self.own_fields(step)
                    .is_some_and(|fields| fields.contains_key(REASONING_CONTENT)))
            });
        for message in &request.messages {
            match &**message {
                Message::Assistant(step) => {
                    let mut reasoning = self.own_fields(step).cloned().unwrap_or_default();
                    if pads {
                        reasoning.entry(REASONING_CONTENT).or_insert("".into());
                    }
                    if !self.server.config.replay_reasoning || lessons.refuses_reasoning {
                        // Signatures are no reasoning text, and calls are refused without them.
                        reasoning.retain(|key, _| {
                            key == REASONING_DETAILS && !lessons.refuses_reasoning
                        });
                    }
                    self.write_step(step, reasoning, &mut messages);
                }
                other => {
                    messages.push(with_images(other.for_model().unwrap_or_default(), other.shown()))
                }
            }
        }
        let tools =
            (!request.tools.is_empty()).then(|| self.write_tools(&request.tools)).transpose()?;
        let known_size = request.system.len() + tools.as_ref().map_or(0, |it| it.get().len());
        let mut written = Vec::with_capacity(2 * known_size);
        let body = Body { options: self.options(request, lessons), messages, tools };
        serde_json::to_writer(&mut written, &body)?;
        Ok((written, Box::<AnswerBuilder>::default()))
    }
}

impl OpenAi {
    pub(in crate::provider::http) fn new(server: Server, host: &str) -> Self {
        let is_openai = host == "api.openai.com" || host.ends_with(".openai.azure.com");
        let is_gemini = host == "generativelanguage.googleapis.com";
        Self { server, is_openai, is_gemini, last_tools: ToolsMemo::default() }
    }

    fn write_tools(&self, specs: &[Arc<ToolSpec>]) -> serde_json::Result<Arc<RawValue>> {
        if let Some(written) = self.last_tools.get(specs) {
            return Ok(written);
        }
        let tools = specs.iter().take(MAX_TOOLS).map(|spec| Function {
            function: WireTool {
                name: &spec.name,
                description: &spec.description,
                parameters: &spec.parameters,
            },
        });
        Ok(self.last_tools.keep(specs, to_raw_value(&Vec::from_iter(tools))?.into()))
    }

    fn options(&self, request: &Request, lessons: Lessons) -> Map<String, Value> {
        let config = &self.server.config;
        let cap = if self.is_openai { "max_completion_tokens" } else { "max_tokens" };
        let names_cap = config.extra_body.contains_key("max_completion_tokens");
        let counts = config.streaming && !lessons.refuses_stream_options;
        let mut options = fields(json!({
            "model": config.model,
            "temperature": request.temperature.or(config.temperature),
            cap: config.cap_for(request).filter(|_| !names_cap),
            "stream": config.streaming,
            "stream_options": counts.then(|| json!({ "include_usage": true })),
        }));
        overlay(&mut options, &config.extra_body);
        if let Some(level) = lessons.level(self.server.wanted_level(request)) {
            match config.thinking_fields.range(..=level).next_back() {
                Some((_, own_fields)) => overlay(&mut options, own_fields),
                None => drop(options.insert("reasoning_effort".to_owned(), json!(level))),
            }
        }
        if lessons.no_effort_with_tools && !request.tools.is_empty() {
            options.insert("reasoning_effort".to_owned(), "none".into());
        }
        options.retain(|key, _| match key.as_str() {
            "messages" | "tools" => false,
            "tool_choice" | "parallel_tool_calls" => !request.tools.is_empty(),
            _ => true,
        });
        options
    }

    /// The reasoning fields of a step that this very model wrote.
    fn own_fields<'a>(&self, step: &'a Step) -> Option<&'a Map<String, Value>> {
        self.server.own_data(step)?.as_object()
    }

    fn write_step<'a>(
        &self,
        step: &'a Step,
        reasoning: Map<String, Value>,
        messages: &mut Vec<WireMessage<'a>>,
    ) {
        let own = self.own_fields(step).is_some();
        let id = |call: &'a ToolCall| match own || call.id.len() <= MAX_ID_BYTES {
            true => Cow::from(&call.id),
            false => derived_id(&call.id).into(),
        };
        let unsigned =
            || json!({ "google": { "thought_signature": "skip_thought_signature_validator" } });
        let calls = step.calls.iter().map(|AnsweredCall { call, .. }| WireCall {
            id: id(call),
            function: Function {
                function: Invocation {
                    name: legal_name(&call.name),
                    arguments: call.arguments.to_string(),
                },
            },
            extra_content: if own { call.extra.clone() } else { self.is_gemini.then(unsigned) },
        });
        messages.push(WireMessage::Assistant {
            content: &step.text,
            tool_calls: calls.collect(),
            reasoning,
        });
        for AnsweredCall { call, outcome } in &step.calls {
            let content = match self.is_gemini {
                true => json!({ "result": result_text(outcome) }).to_string().into(),
                false => result_text(outcome),
            };
            messages.push(WireMessage::Tool { tool_call_id: id(call), content });
        }
        // A tool message holds only text.
        let mut pictures = step.calls.iter().flat_map(|it| it.outcome.shown()).peekable();
        if pictures.peek().is_some() {
            messages.push(with_images(PICTURES_OF_RESULTS.into(), pictures));
        }
    }
}
