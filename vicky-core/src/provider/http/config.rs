//! The settings of one model behind an HTTP API.

use std::{collections::BTreeMap, fmt, time::Duration};

use serde_json::{Map, Value};

use super::adaptation::{Adaptation, Adaptations};
use crate::provider::{Request, Thinking};

/// The API that a server speaks.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Api {
    /// OpenAI's Chat Completions, which most servers imitate.
    #[default]
    OpenAi,
    /// Anthropic's Messages.
    Anthropic,
    /// Gemini's `generateContent`.
    Gemini,
    /// OpenAI's Responses. The server is asked to store nothing.
    Responses,
}

/// Where and how to reach a model. Options that are not set are not sent.
#[derive(Clone, PartialEq)]
#[non_exhaustive]
pub struct HttpConfig {
    /// Default: [`Api::OpenAi`].
    pub api: Api,
    /// The address before `/chat/completions`, `/responses`, `/v1/messages` or `/v1beta/models`.
    pub base_url: String,
    /// The model's name.
    pub model: String,
    /// Empty for a server that needs none.
    pub api_key: String,
    /// Further keys, in order. One is used while those before it rest, because they are
    /// rate-limited, out of credit or refused.
    pub spare_keys: Vec<String>,
    /// Whether to ask for a stream. Default: yes.
    pub streaming: bool,
    /// The sampling temperature.
    pub temperature: Option<f64>,
    /// Caps the answer. Anthropic demands a cap, and otherwise gets 8,192 plus room to think.
    pub max_tokens: Option<u32>,
    /// The level for requests that name none.
    pub thinking: Option<Thinking>,
    /// For an OpenAI-compatible server with its own switch: the fields to send from each level
    /// upward, in place of `reasoning_effort`.
    pub thinking_fields: BTreeMap<Thinking, Map<String, Value>>,
    /// Whether a tool call that the model writes as text counts as one. Default: no.
    pub recover_calls: bool,
    /// An `http://`, `https://` or `socks5://` proxy. Default: that of the environment.
    /// A server on this machine is always reached directly.
    pub proxy: Option<String>,
    /// Whether reasoning goes back to the model that wrote it. Default: yes.
    pub replay_reasoning: bool,
    /// More fields for the request body. They lie over the options above, and a null removes one.
    pub extra_body: Map<String, Value>,
    /// More HTTP headers.
    pub headers: BTreeMap<String, String>,
    /// How long the server may send nothing but keep-alives. Default: 120 s.
    /// A request with all its retries gets five times as long.
    pub timeout: Duration,
    /// Further attempts after a failure that may pass. Default: 2.
    pub max_retries: u32,
}

impl HttpConfig {
    /// The defaults for `model` at `base_url`.
    pub fn new(base_url: impl Into<String>, model: impl Into<String>) -> Self {
        Self {
            api: Api::OpenAi,
            base_url: base_url.into(),
            model: model.into(),
            api_key: String::new(),
            spare_keys: Vec::new(),
            streaming: true,
            temperature: None,
            max_tokens: None,
            thinking: None,
            thinking_fields: BTreeMap::new(),
            recover_calls: false,
            proxy: None,
            replay_reasoning: true,
            extra_body: Map::new(),
            headers: BTreeMap::new(),
            timeout: Duration::from_secs(120),
            max_retries: 2,
        }
    }

    pub(super) fn cap_for(&self, request: &Request) -> Option<u32> {
        self.max_tokens.into_iter().chain(request.max_tokens).min()
    }

    /// The thinking level of a request that asks for `wanted`.
    pub(super) fn level(
        &self,
        wanted: Option<Thinking>,
        adaptations: &Adaptations,
    ) -> Option<Thinking> {
        adaptations.level(wanted.or(self.thinking))
    }

    pub(super) fn streams(&self, adaptations: &Adaptations) -> bool {
        self.streaming && !adaptations.has(&Adaptation::NoStreaming)
    }

    /// Sets the key.
    #[must_use]
    pub fn with_key(mut self, api_key: impl Into<String>) -> Self {
        self.api_key = api_key.into();
        self
    }
}

/// The address and the headers can hold secrets too.
impl fmt::Debug for HttpConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpConfig").field("model", &self.model).finish_non_exhaustive()
    }
}
