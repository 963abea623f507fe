//! What differs between APIs, and what their implementations share.

use std::{
    borrow::Cow,
    hash::{DefaultHasher, Hash, Hasher},
};

use serde_json::{Map, Value};

use super::{HttpConfig, failure::Failure};
use crate::{Answer, Outcome, Request, Step, Thinking};

pub(super) const MAX_CALLS: usize = 128;
const MAX_NAME_CHARS: usize = 64;

pub(super) type Show<'a> = &'a mut (dyn FnMut(&str) + Send);

pub(super) trait Dialect: Send + Sync {
    /// The body of a request, and what will read its answer.
    fn write(&self, request: &Request, lessons: Lessons) -> serde_json::Result<Written>;

    /// What a refusal of `request` teaches. The message is in lower case.
    fn learn(&self, lessons: &mut Lessons, request: &Request, refusal: &str);
}

pub(super) type Written = (Vec<u8>, Box<dyn Assembler>);

/// Builds an answer from a body, or from the events of a stream.
///
/// It reads loose JSON on purpose: servers send null, nothing or `""` for any field, and a strict
/// type would lose the whole event.
pub(super) trait Assembler: Send {
    /// Hands text that has become visible to `show`.
    fn add(&mut self, chunk: &Value, is_stream: bool, show: Show<'_>) -> Result<(), Failure>;

    /// Takes a chunk of the usual shape, with no tree built for it. Says whether it did.
    fn add_plain(&mut self, _chunk: &str, _show: Show<'_>) -> Result<bool, Failure> {
        Ok(false)
    }

    /// Whether the model has said why it stopped. After that, only the usage can be missing.
    fn has_ended(&self) -> bool;

    /// Whether a whole body was an answer at all.
    fn has_answer(&self) -> bool;

    fn finish(self: Box<Self>, origin: &str) -> Result<Answer, Failure>;
}

/// Demands that a server makes known only by refusing a request. Model names change too often
/// to key them on.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct Lessons {
    /// DeepSeek and MiMo want `reasoning_content` on every assistant message.
    pub(super) pads_reasoning: bool,
    pub(super) refuses_reasoning: bool,
    /// GPT-5.4 and later take tools only with the effort `none`.
    pub(super) no_effort_with_tools: bool,
    pub(super) refuses_stream_options: bool,
    pub(super) refuses_temperature: bool,
    /// Older models of Anthropic and Google take a number of tokens, and no level.
    pub(super) wants_budget: bool,
    /// One bit for each thinking level that the model does not have.
    refused_levels: u8,
    /// It holds for one request only: that request's thinking blocks were refused.
    pub(super) drops_thoughts: bool,
}

impl Lessons {
    pub(super) fn lasting(self) -> Self {
        Self { drops_thoughts: false, ..self }
    }

    /// The level to send in place of `wanted`: the next toward the middle, or none at all.
    pub(super) fn level(self, wanted: Option<Thinking>) -> Option<Thinking> {
        let nearer = |level: &Thinking| match level {
            Thinking::Off => Some(Thinking::Minimal),
            Thinking::Minimal => Some(Thinking::Low),
            Thinking::Medium | Thinking::XHigh | Thinking::Max => Some(Thinking::High),
            Thinking::Low | Thinking::High => None,
        };
        std::iter::successors(wanted, nearer).find(|it| self.refused_levels & 1 << *it as u8 == 0)
    }

    pub(super) fn refuse_level(&mut self, wanted: Option<Thinking>) {
        self.refused_levels |= self.level(wanted).map_or(0, |sent| 1 << sent as u8);
    }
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
    pub(super) fn wanted_level(&self, request: &Request) -> Option<Thinking> {
        request.thinking.or(self.config.thinking)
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
