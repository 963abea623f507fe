//! Everything about a turn that can change while the agent runs.

use std::{fmt, sync::Arc, time::Duration};

use crate::{
    gate::approval::{Approval, ApprovalPolicy},
    language::Language,
    memory::Memory,
    meter::limits::Limits,
    mode::Mode,
    provider::{Model, Provider},
    shelf::Shelf,
};

/// How a person's waiting messages are let in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Pace {
    /// Together.
    AllAtOnce,
    /// Each in a step or a turn of its own.
    OneAtATime,
}

/// The settings of a turn. A turn keeps the ones it started with.
#[derive(Clone)]
#[non_exhaustive]
pub struct Settings {
    /// The model, unless the conversation's [`Choice`](crate::Choice) names another.
    pub model: Model,
    /// The models that can be chosen.
    pub models: Vec<Model>,
    /// Those to ask, in this order, when one fails.
    pub fallback: Vec<Model>,
    /// How long a model that has failed is asked last. Default: 60 s.
    pub cool_down: Duration,
    /// A cheaper model, for summaries and other work in the background.
    pub background: Option<Model>,
    /// The temperature of turns, if not as the provider was set up.
    pub temperature: Option<f64>,
    /// Caps each answer of a turn, below any cap of the provider's own.
    pub max_tokens: Option<u32>,
    /// Whether a provider may repeat a turn's request that has failed. Default: yes.
    pub retries: bool,
    /// The start of the system prompt.
    pub persona: String,
    /// What a chat's moderators have added to the persona. It counts as foreign text. Default: none.
    pub chat_persona: String,
    /// Default: [`Mode::verbose`].
    pub mode: Mode,
    /// Requests that may call tools in one turn. Default: 8.
    pub max_steps: u32,
    /// A turn stops once the same call has given the same result this often with nothing new in
    /// between; 0 never stops. Default: 3.
    pub no_progress_limit: u32,
    /// How long a tool may run, unless its spec says otherwise. Default: 60 s.
    pub tool_timeout: Duration,
    /// Characters of a tool's output that reach the model. Default: 30,000.
    pub max_tool_output: usize,
    /// Turns in the context; 0 for no limit. Past it, the older half becomes a summary. Default: 50.
    pub max_rounds: usize,
    /// Estimated tokens of history in the context; 0 means a million. Past it, old results shrink
    /// or old turns become a summary, so that half remains. Default: 0.
    pub max_context_tokens: usize,
    /// How many of a group's messages that were not for the agent reach the model with the next
    /// turn. Default: 20.
    pub max_overheard: usize,
    /// Whether the background model first judges if the agent should join in on an
    /// [unasked](crate::Inbound::unasked) message. Default: no.
    pub judges_joining_in: bool,
    /// How long a person must pause before their messages start one turn together. Default: zero.
    pub settle: Duration,
    /// How what a person says during their own turn enters it, between its steps. With none, it
    /// waits for the end. Default: all at once.
    pub steering: Option<Pace>,
    /// How a person's messages that wait for a turn get one. Default: one at a time.
    pub follow_up: Pace,
    /// Whether tools with a [`fold`](crate::ToolSpec::fold) are folded, and in a group
    /// also those of admins. Default: yes.
    pub folds_tools: bool,
    /// Folds that are open from the start.
    pub open_folds: Vec<String>,
    /// How many [`SubAgent`](crate::SubAgent)s deep work may be handed on. Default: 2.
    pub max_delegation_depth: u8,
    /// Skills and resources. Default: none.
    pub shelf: Shelf,
    /// Long-term memory. Default: none.
    pub memory: Option<Arc<dyn Memory>>,
    /// Rates and budgets. Default: none.
    pub limits: Limits,
    /// Decides on risky calls. Default: [`Approval::Ask`].
    pub approval: Arc<dyn ApprovalPolicy>,
    /// The language of notices and of the prompt. Default: English.
    pub language: Language,
    /// Whether to emit [`Event::Think`](crate::Event::Think). Default: no.
    pub think: bool,
    /// Whether to emit [`Event::Debug`](crate::Event::Debug). Default: no.
    pub debug: bool,
}

impl Settings {
    /// The defaults, with `provider` as the model.
    pub fn new(provider: impl Provider) -> Self {
        Self {
            model: Model::new("default", provider),
            models: Vec::new(),
            fallback: Vec::new(),
            cool_down: Duration::from_secs(60),
            background: None,
            temperature: None,
            max_tokens: None,
            retries: true,
            persona: "You are a helpful assistant.".to_owned(),
            chat_persona: String::new(),
            mode: Mode::verbose(),
            max_steps: 8,
            no_progress_limit: 3,
            tool_timeout: Duration::from_secs(60),
            max_tool_output: 30_000,
            max_rounds: 50,
            max_context_tokens: 0,
            max_overheard: 20,
            judges_joining_in: false,
            settle: Duration::ZERO,
            steering: Some(Pace::AllAtOnce),
            follow_up: Pace::OneAtATime,
            folds_tools: true,
            open_folds: Vec::new(),
            max_delegation_depth: 2,
            shelf: Shelf::default(),
            memory: None,
            limits: Limits::default(),
            approval: Arc::new(Approval::Ask),
            language: Language::English,
            think: false,
            debug: false,
        }
    }

    /// Whether any model that may come to answer is shown pictures.
    pub fn has_vision(&self) -> bool {
        [&self.model].into_iter().chain(&self.models).chain(&self.fallback).any(|it| it.vision)
    }
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings")
            .field("mode", &self.mode.name)
            .field("max_steps", &self.max_steps)
            .finish_non_exhaustive()
    }
}
