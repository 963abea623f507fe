//! A test kit: a model that follows a script, and a sink that remembers.

use std::{collections::VecDeque, sync::Arc};

use async_trait::async_trait;
use parking_lot::Mutex;

use crate::{
    event::{Event, Sink},
    provider::{Answer, OnDelta, Provider, ProviderError, ProviderErrorKind, Request},
};

/// A model that gives prepared answers in order and records its requests. Clones share both.
///
/// A request with no answer left fails, so an unexpected request does not go unnoticed.
#[derive(Debug, Clone, Default)]
pub struct ScriptedModel(Arc<Mutex<Script>>);

#[derive(Debug, Default)]
struct Script {
    answers: VecDeque<Result<Answer, ProviderError>>,
    requests: Vec<Request>,
}

impl ScriptedModel {
    /// A model that will give these answers.
    pub fn new(answers: impl IntoIterator<Item = Answer>) -> Self {
        let model = Self::default();
        model.0.lock().answers.extend(answers.into_iter().map(Ok));
        model
    }

    /// Adds an answer.
    pub fn will_answer(&self, answer: Answer) -> &Self {
        self.0.lock().answers.push_back(Ok(answer));
        self
    }

    /// Adds a failure.
    pub fn will_fail(&self, error: ProviderError) -> &Self {
        self.0.lock().answers.push_back(Err(error));
        self
    }

    /// The requests so far, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        self.0.lock().requests.clone()
    }
}

#[async_trait]
impl Provider for ScriptedModel {
    async fn complete(
        &self,
        request: &Request,
        on_delta: OnDelta<'_>,
    ) -> Result<Answer, ProviderError> {
        let next = {
            let mut script = self.0.lock();
            script.requests.push(request.clone());
            script.answers.pop_front()
        };
        let unscripted = "the scripted model has no answer left";
        let answer =
            next.ok_or_else(|| ProviderError::new(ProviderErrorKind::Rejected, unscripted))??;
        answer.text.split_inclusive(' ').for_each(|word| on_delta.text(word));
        Ok(answer)
    }
}

/// A sink that keeps every event. Clones share them.
#[derive(Debug, Clone, Default)]
pub struct Recorder(Arc<Mutex<Vec<Event>>>);

impl Recorder {
    /// Every event so far.
    pub fn events(&self) -> Vec<Event> {
        self.0.lock().clone()
    }

    /// The messages that a chat would have shown so far.
    pub fn said(&self) -> Vec<String> {
        self.0.lock().iter().filter_map(Event::chat_text).map(str::to_owned).collect()
    }
}

impl Sink for Recorder {
    fn emit(&self, event: Event) {
        self.0.lock().push(event);
    }
}
