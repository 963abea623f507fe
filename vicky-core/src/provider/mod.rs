//! What the loop asks of a model, in no vendor's terms.

mod error;
#[cfg(feature = "http")]
pub(crate) mod http;
mod model;
mod thinking;

use std::{fmt, sync::Arc};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::{
    error::{ProviderError, ProviderErrorKind},
    model::Model,
    thinking::{ParseThinkingError, Thinking, ThinkingSent},
};

use crate::{
    history::{Message, estimate_json},
    text::estimate_tokens,
    tool::ToolSpec,
};

/// Takes an answer piece by piece, if anyone wants it early. By default nobody does.
#[derive(Clone, Copy, Default)]
pub struct OnDelta<'a>(Option<&'a (dyn Fn(&str) + Sync)>);

impl<'a> OnDelta<'a> {
    /// Gives each piece of visible text to `show`.
    pub fn new(show: &'a (dyn Fn(&str) + Sync)) -> Self {
        Self(Some(show))
    }

    /// Whether anyone gets the pieces.
    pub fn is_wanted(self) -> bool {
        self.0.is_some()
    }

    /// Passes on a piece of visible text.
    pub fn text(self, piece: &str) {
        self.0.into_iter().for_each(|show| show(piece));
    }
}

impl fmt::Debug for OnDelta<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OnDelta").field("is_wanted", &self.is_wanted()).finish()
    }
}

/// A model.
#[async_trait]
pub trait Provider: Send + Sync + 'static {
    /// Answers one request, with retries and a time limit of its own.
    /// Once it has given a piece to an `on_delta` that is wanted, it must not start again.
    async fn complete(
        &self,
        request: &Request,
        on_delta: OnDelta<'_>,
    ) -> Result<Answer, ProviderError>;

    /// What a turn's request sends if its [`Request::thinking`] is `wanted`, as far as is known.
    fn thinking_sent(&self, wanted: Option<Thinking>) -> ThinkingSent {
        wanted.map_or(ThinkingSent::Nothing, ThinkingSent::Level)
    }
}

#[async_trait]
impl<T: Provider + ?Sized> Provider for Arc<T> {
    async fn complete(
        &self,
        request: &Request,
        on_delta: OnDelta<'_>,
    ) -> Result<Answer, ProviderError> {
        (**self).complete(request, on_delta).await
    }

    fn thinking_sent(&self, wanted: Option<Thinking>) -> ThinkingSent {
        (**self).thinking_sent(wanted)
    }
}

/// All that a model is shown.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Request {
    /// The system prompt.
    pub system: String,
    /// The system prompt for a model that takes no tools, if that differs.
    pub system_without_tools: Option<String>,
    /// The context, oldest first.
    pub messages: Vec<Arc<Message>>,
    /// What it may call.
    pub tools: Vec<Arc<ToolSpec>>,
    /// The JSON Schema of an object that the final text must fit, for a provider that can enforce
    /// one. The system prompt has it too.
    pub answer_schema: Option<Arc<Value>>,
    /// How hard to think, if not as the provider was set up to.
    pub thinking: Option<Thinking>,
    /// Likewise for the temperature.
    pub temperature: Option<f64>,
    /// Caps the answer.
    pub max_tokens: Option<u32>,
    /// Whether the first failure is final.
    pub is_single_attempt: bool,
}

impl Request {
    /// A request outside any conversation, with one message and no tools.
    pub fn single(system: impl Into<String>, text: impl Into<String>) -> Self {
        let messages = vec![Arc::new(Message::Notice(text.into()))];
        Self { system: system.into(), messages, ..Self::default() }
    }

    /// The same request for a model that cannot see.
    pub(crate) fn without_images(&self) -> Self {
        let mut request = self.clone();
        for message in request.messages.iter_mut().filter(|it| it.image_bytes() > 0) {
            Arc::make_mut(message).hide_images();
        }
        request
    }

    /// The same request for a model that takes no tools. Such a model cannot read calls either, so
    /// those that another model has made become text.
    #[cfg(feature = "http")]
    pub(crate) fn without_tools(&self) -> Self {
        let mut request = Self { tools: Vec::new(), ..self.clone() };
        if let Some(system) = request.system_without_tools.take() {
            request.system = system;
        }
        for message in request.messages.iter_mut().filter(|it| !it.calls().is_empty()) {
            let Message::Assistant(step) = Arc::make_mut(message) else { continue };
            step.replay = None;
            for crate::AnsweredCall { call, outcome } in std::mem::take(&mut step.calls) {
                let line = serde_json::json!({
                    "tool": call.name, "arguments": call.arguments, "result": outcome.text,
                });
                step.text = format!("{}\n{line}", step.text).trim_start().to_owned();
            }
        }
        request
    }

    pub(crate) fn estimate_tokens(&self) -> usize {
        let messages: usize = self.messages.iter().map(|it| it.estimate_tokens()).sum();
        estimate_tokens(&self.system) + self.estimate_tools() + messages
    }

    pub(crate) fn estimate_tools(&self) -> usize {
        let weigh = |tool: &Arc<ToolSpec>| {
            estimate_tokens(&tool.name)
                + estimate_tokens(&tool.description)
                + estimate_json(&tool.parameters)
        };
        self.tools.iter().map(weigh).sum()
    }
}

/// What a model said.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Answer {
    /// The visible text.
    pub text: String,
    /// The calls, with ids that differ from each other.
    pub calls: Vec<ToolCall>,
    /// Its thinking, for the operator's eyes.
    pub reasoning: String,
    /// What the provider wants back in later requests.
    pub replay: Option<Replay>,
    /// The tokens, if the provider counts them.
    pub usage: Option<Usage>,
    /// Whether the output limit ended it. Its calls are then not run.
    pub cut_off: bool,
    /// Whether the model takes no tools, and was asked without those of the request. It has no
    /// other way to speak, so its text is shown in every mode.
    pub tools_were_refused: bool,
}

impl Answer {
    /// An answer of text alone.
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// Adds a call, with a fresh id.
    #[must_use]
    pub fn with_call(mut self, name: impl Into<String>, arguments: Value) -> Self {
        self.calls.push(ToolCall::new(ToolCall::fresh_id(), name, arguments));
        self
    }

    /// Marks calls that must not run, and removes what could be stored but never read back.
    pub(crate) fn disarm_faulty_calls(&mut self) {
        const MAX_DEPTH: usize = 64;
        let is_too_deep = |value: &Value| is_deeper(value, MAX_DEPTH);
        self.replay.take_if(|replay| is_too_deep(&replay.data));
        for call in &mut self.calls {
            call.extra.take_if(|extra| is_too_deep(extra));
            if is_too_deep(&call.arguments) {
                call.arguments = serde_json::json!({});
                call.fault = Some(format!("they are nested over {MAX_DEPTH} deep"));
            } else if self.cut_off {
                call.fault = Some("your answer hit the output limit; make it shorter".to_owned());
            }
        }
    }
}

fn is_deeper(value: &Value, levels: usize) -> bool {
    let mut inner = value
        .as_array()
        .into_iter()
        .flatten()
        .chain(value.as_object().into_iter().flat_map(|it| it.values()));
    inner.any(|inner| levels == 0 || is_deeper(inner, levels - 1))
}

/// A model's wish to run a tool.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolCall {
    /// Ties the result to the call.
    pub id: String,
    /// The tool, which need not exist.
    pub name: String,
    /// Unchecked.
    pub arguments: Value,
    /// What the provider attached, such as a signature. It goes back where the [`Replay`] does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extra: Option<Value>,
    /// Why the arguments could not be read. The model is told, and the tool is not run.
    #[serde(skip)]
    pub fault: Option<String>,
}

impl ToolCall {
    /// A call.
    pub fn new(id: impl Into<String>, name: impl Into<String>, arguments: Value) -> Self {
        Self { id: id.into(), name: name.into(), arguments, extra: None, fault: None }
    }

    pub(crate) fn fresh_id() -> String {
        format!("call_{:016x}", fastrand::u64(..))
    }
}

/// Reasoning or signatures that are stored with an answer, and mean something only to their maker.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Replay {
    /// Names the server and the model. No other gets `data`.
    pub origin: String,
    /// Opaque to all but the provider.
    pub data: Value,
}

impl Replay {
    /// Tags `data` with its origin.
    pub fn new(origin: impl Into<String>, data: Value) -> Self {
        Self { origin: origin.into(), data }
    }
}

/// The tokens of one request.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// The whole prompt.
    pub input: u64,
    /// The part of `input` that came from the provider's cache.
    pub cached: u64,
    /// The whole answer.
    pub output: u64,
    /// The part of `output` that was thinking.
    pub reasoning: u64,
}

impl Usage {
    /// Totals with no breakdown.
    pub fn new(input: u64, output: u64) -> Self {
        Self { input, output, ..Self::default() }
    }
}
