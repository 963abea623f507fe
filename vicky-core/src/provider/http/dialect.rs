//! What differs between APIs, and what their implementations share.

use std::{
    borrow::Cow,
    collections::HashSet,
    hash::{DefaultHasher, Hash, Hasher},
};

use serde::Deserialize;
use serde_json::{Map, Value};

use super::{
    adaptation::Adaptations,
    config::{Api, HttpConfig},
    failure::Failure,
};
use crate::{
    history::{Outcome, Step},
    provider::{Answer, ProviderErrorKind, Request, Thinking, ThinkingSent, ToolCall},
};

pub(super) const MAX_CALLS: usize = 128;
pub(super) const PICTURES_OF_RESULTS: &str =
    "[The program] These images came with the results above.";
const MAX_NAME_CHARS: usize = 64;

pub(super) type Show<'a> = &'a mut (dyn FnMut(&str) + Send);

pub(super) trait Dialect: Send + Sync {
    fn write(&self, request: &Request, adaptations: &Adaptations) -> serde_json::Result<Written>;

    /// What `write` sends for a level that the server has not refused.
    fn thinking_sent(&self, level: Thinking) -> ThinkingSent {
        ThinkingSent::Level(level)
    }
}

/// A request that is ready to be sent.
pub(super) struct Written {
    pub(super) body: Vec<u8>,
    /// The fields of the body that a server might refuse one by one.
    pub(super) options: Map<String, Value>,
    /// Reads the answer.
    pub(super) assembler: Box<dyn Assembler>,
}

/// Builds an answer from a body, or from the events of a stream.
///
/// It is lenient on purpose: servers send null, nothing or `""` for any field, and a strict type
/// would lose the whole event.
pub(super) trait Assembler: Send {
    /// Takes a body or an event, and hands each new piece of the answer's text to `show`.
    fn add(&mut self, chunk: &str, is_stream: bool, show: Show<'_>) -> Result<(), Failure>;

    /// Whether the model has said why it stopped. After that, only the usage can be missing.
    fn has_ended(&self) -> bool;

    /// Whether the last event of the stream has come, in an API that has no end marker.
    fn is_complete(&self) -> bool {
        false
    }

    /// Whether a whole body was an answer at all.
    fn has_answer(&self) -> bool;

    /// The body of a further request, if the server has given only a part of the answer to `body`.
    fn continuation(&mut self, _body: &[u8]) -> Option<Vec<u8>> {
        None
    }

    /// The answer, apart from its text, which has gone to `show`.
    fn finish(self: Box<Self>) -> Result<Answer, Failure>;
}

pub(super) fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, Failure> {
    serde_json::from_str(text).map_err(|error| {
        let message = format!("the answer is not JSON ({error}); is the base URL right? {text}");
        Failure::retryable(ProviderErrorKind::Malformed, message)
    })
}

/// For models that take their thinking level in tokens.
pub(super) fn budget(level: Thinking) -> u32 {
    match level {
        Thinking::Off => 0,
        Thinking::Minimal => 1024,
        Thinking::Low => 2048,
        Thinking::Medium => 8192,
        Thinking::High => 16_384,
        Thinking::XHigh | Thinking::Max => 24_576,
    }
}

pub(super) fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn items_of(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Lays `extra` over `body`, object by object. A null removes a field.
pub(super) fn overlay(body: &mut Map<String, Value>, extra: &Map<String, Value>) {
    for (key, value) in extra {
        match (body.get_mut(key), value) {
            (Some(Value::Object(old)), Value::Object(new)) => overlay(old, new),
            (_, Value::Null) => drop(body.shift_remove(key)),
            _ => drop(body.insert(key.clone(), value.clone())),
        }
    }
}

/// Removes the options of `extra_body` that OpenAI's APIs refuse in a request without tools.
pub(super) fn remove_tool_options(options: &mut Map<String, Value>, request: &Request) {
    options.retain(|key, _| match key.as_str() {
        "messages" | "input" | "tools" => false,
        "tool_choice" | "parallel_tool_calls" => !request.tools.is_empty(),
        _ => true,
    });
}

pub(super) fn data_url((media_type, base64): (&str, &str)) -> String {
    format!("data:{media_type};base64,{base64}")
}

/// The fields of `object` that are set.
pub(super) fn fields(object: Value) -> Map<String, Value> {
    let Value::Object(mut fields) = object else { return Map::new() };
    fields.retain(|_, value| !value.is_null());
    fields
}

/// What a dialect knows of its server.
pub(super) struct Server {
    pub(super) config: HttpConfig,
    /// Names the server and the model in what is stored.
    pub(super) origin: String,
}

impl Server {
    pub(super) fn new(config: HttpConfig, address: &str, api: Api) -> Self {
        // What one API stores means nothing to another on the same server.
        let origin = match api {
            Api::OpenAi => format!("{address} {}", config.model),
            api => format!("{address} {} {api:?}", config.model),
        };
        Self { config, origin }
    }

    /// The stored data of a step that this very model wrote.
    pub(super) fn own_data<'a>(&self, step: &'a Step) -> Option<&'a Value> {
        step.replay.as_ref().filter(|replay| replay.origin == self.origin).map(|it| &it.data)
    }
}

/// A result's text, which says so if it had pictures that the model is not shown.
pub(super) fn result_text(outcome: &Outcome) -> Cow<'_, str> {
    match outcome.images.len() - outcome.shown().count() {
        0 => Cow::from(&outcome.text),
        count => format!("{}\n[images that you cannot see: {count}]", outcome.text).into(),
    }
}

/// The id that a server gave a call, or a fresh one if that is empty or an earlier call has it.
pub(super) fn usable_id(given: &str, earlier: &[ToolCall]) -> String {
    let is_usable = !given.is_empty() && earlier.iter().all(|call| call.id != given);
    if is_usable { given.to_owned() } else { ToolCall::fresh_id() }
}

/// The ids of the calls in one request. Other providers' ids may hold any character, and repeat
/// from step to step.
#[derive(Default)]
pub(super) struct CallIds(HashSet<String>);

impl CallIds {
    /// Gives `id`, or a stand-in for it if it is illegal or has been used.
    pub(super) fn unique(&mut self, id: &str) -> String {
        let is_usable = legal_name(id) == id && !self.0.contains(id);
        let id = if is_usable { id.to_owned() } else { derived_id((id, self.0.len())) };
        self.0.insert(id.clone());
        id
    }
}

pub(super) fn derived_id(source: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    source.hash(&mut hasher);
    format!("call_{:016x}", hasher.finish())
}

/// A name that a model made up would otherwise get every later request refused.
pub(super) fn legal_name(name: &str) -> String {
    let legal = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    match name {
        "" => "unnamed".to_owned(),
        name => name.chars().take(MAX_NAME_CHARS).map(legal).collect(),
    }
}
