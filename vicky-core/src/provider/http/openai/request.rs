//! Writes the body of a request, in the dialect that this server has shown it wants.

use std::{borrow::Cow, sync::Arc};

use serde::Serialize;
use serde_json::{
    Map, Value, json,
    value::{RawValue, to_raw_value},
};

use super::answer::{AnswerBuilder, REASONING_CONTENT, REASONING_DETAILS};
use crate::{
    history::{AnsweredCall, Message, Step},
    provider::{
        Request, Thinking, ThinkingSent, ToolCall,
        http::{
            adaptation::{Adaptation, Adaptations},
            answer_format::Format,
            dialect::{
                Dialect, PICTURES_OF_RESULTS, Server, Written, data_url, derived_id, fields,
                legal_name, overlay, remove_tool_options, result_text,
            },
        },
    },
    tool::{ToolSpec, ToolsMemo},
};

const MAX_ID_BYTES: usize = 40;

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
    options: &'a Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    response_format: Option<Value>,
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
    let images =
        images.map(|image| json!({ "type": "image_url", "image_url": { "url": data_url(image) } }));
    let content = [json!({ "type": "text", "text": text })].into_iter().chain(images).collect();
    WireMessage::UserWithImages { content }
}

impl Dialect for OpenAi {
    fn thinking_sent(&self, level: Thinking) -> ThinkingSent {
        let switches = &self.server.config.thinking_fields;
        let Some((from, sent)) = switches.range(..=level).next_back() else {
            return ThinkingSent::Level(level);
        };
        let effort = sent.get("reasoning_effort").and_then(|it| it.as_str()?.parse().ok());
        let is_plain_switch = switches.keys().filter(|it| **it > Thinking::Off).count() == 1;
        match effort {
            Some(effort) => ThinkingSent::Level(effort),
            None if *from > Thinking::Off && is_plain_switch => ThinkingSent::On,
            None => ThinkingSent::Level(*from),
        }
    }

    fn write(&self, request: &Request, adaptations: &Adaptations) -> serde_json::Result<Written> {
        let mut messages = Vec::new();
        if !request.system.is_empty() {
            messages.push(WireMessage::System { content: &request.system });
        }
        let pads = adaptations.has(&Adaptation::PadReasoning)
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
                    if !self.server.config.replay_reasoning || !adaptations.replays_reasoning() {
                        // Signatures are no reasoning text, and calls are refused without them.
                        reasoning.retain(|key, _| {
                            key == REASONING_DETAILS && adaptations.replays_reasoning()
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
        let mut options = self.options(request, adaptations);
        // Servers for open models force the format on the first token, which rules out every call.
        let response_format = Format::of(request, adaptations)
            .filter(|_| self.is_openai || request.tools.is_empty())
            .map(|format| format.for_chat());
        if request.answer_schema.is_some() {
            options.shift_remove("response_format");
        }
        let body = Body { options: &options, response_format, messages, tools };
        serde_json::to_writer(&mut written, &body)?;
        let assembler = Box::new(AnswerBuilder::new(&self.server.origin));
        Ok(Written { body: written, options, assembler })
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
        let tools = specs.iter().map(|spec| Function {
            function: WireTool {
                name: &spec.name,
                description: &spec.description,
                parameters: &spec.parameters,
            },
        });
        Ok(self.last_tools.keep(specs, to_raw_value(&Vec::from_iter(tools))?.into()))
    }

    fn options(&self, request: &Request, adaptations: &Adaptations) -> Map<String, Value> {
        let config = &self.server.config;
        let has_new_cap = self.is_openai || adaptations.has(&Adaptation::MaxCompletionTokens);
        let cap = if has_new_cap { "max_completion_tokens" } else { "max_tokens" };
        let names_cap = config.extra_body.contains_key("max_completion_tokens");
        let streams = config.streams(adaptations);
        let mut options = fields(json!({
            "model": config.model,
            "temperature": request.temperature.or(config.temperature),
            cap: config.cap_for(request).filter(|_| !names_cap),
            "stream": streams,
            "stream_options": streams.then(|| json!({ "include_usage": true })),
        }));
        overlay(&mut options, &config.extra_body);
        if let Some(level) = config.level(request.thinking, adaptations) {
            match config.thinking_fields.range(..=level).next_back() {
                Some((_, own_fields)) => overlay(&mut options, own_fields),
                None => drop(options.insert("reasoning_effort".to_owned(), json!(level))),
            }
        }
        if adaptations.has(&Adaptation::NoEffortWithTools) && !request.tools.is_empty() {
            options.insert("reasoning_effort".to_owned(), "none".into());
        }
        adaptations.remove_refused_fields(&mut options);
        remove_tool_options(&mut options, request);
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
