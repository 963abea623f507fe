//! Turns the operator's settings into the models that the agent can ask.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Weak},
};

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use parking_lot::Mutex;
use vicky_core::{
    Answer, HttpConfig, HttpProvider, Model, OnDelta, Provider, ProviderError, ProviderErrorKind,
    Request, Settings, Thinking, ThinkingSent,
};

use crate::config::{Config, Loaded};

/// Stands in until a model is set up, so that commands and scripts work without one.
struct NoModel(String);

#[async_trait]
impl Provider for NoModel {
    async fn complete(&self, _: &Request, _: OnDelta<'_>) -> Result<Answer, ProviderError> {
        Err(ProviderError::new(ProviderErrorKind::NotConfigured, &self.0))
    }
}

/// The latest request of a model, if that has failed.
#[derive(Clone)]
pub(crate) struct Failure {
    pub(crate) error: ProviderError,
    pub(crate) time: DateTime<Utc>,
    /// A failure says nothing once the model has other settings, and so another provider.
    provider: Weak<HttpProvider>,
}

type Failures = Arc<Mutex<BTreeMap<String, Failure>>>;

/// Notes whether the latest request of a model has failed.
struct Watched {
    name: String,
    provider: Arc<HttpProvider>,
    failures: Failures,
}

#[async_trait]
impl Provider for Watched {
    async fn complete(
        &self,
        request: &Request,
        on_delta: OnDelta<'_>,
    ) -> Result<Answer, ProviderError> {
        use ProviderErrorKind::{ContextOverflow, Moderated};
        let outcome = self.provider.complete(request, on_delta).await;
        // These two are about one request, and the model works for all others.
        match outcome.as_ref().err().filter(|it| !matches!(it.kind(), ContextOverflow | Moderated))
        {
            Some(error) => {
                let provider = Arc::downgrade(&self.provider);
                let failure = Failure { error: error.clone(), time: Utc::now(), provider };
                self.failures.lock().insert(self.name.clone(), failure)
            }
            None => self.failures.lock().remove(&self.name),
        };
        outcome
    }

    fn thinking_sent(&self, wanted: Option<Thinking>) -> ThinkingSent {
        self.provider.thinking_sent(wanted)
    }
}

/// The providers that are in use. A provider outlives any change of settings that does not concern
/// it, and so keeps its connections, its resting keys and what it has learnt about its server.
pub(crate) struct Providers {
    in_use: Mutex<Vec<(HttpConfig, Weak<HttpProvider>)>>,
    tell_admins: Arc<dyn Fn(&str) + Send + Sync>,
    failures: Failures,
}

impl Providers {
    /// `tell_admins` gets the notices of each provider, as in [`HttpProvider::on_notice`].
    pub(crate) fn new(tell_admins: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self {
            in_use: Mutex::default(),
            tell_admins: Arc::new(tell_admins),
            failures: Arc::default(),
        }
    }

    /// The models whose latest request has failed, by name.
    pub(crate) fn failures(&self) -> BTreeMap<String, Failure> {
        let mut failures = self.failures.lock();
        failures.retain(|_, failure| failure.provider.strong_count() > 0);
        failures.clone()
    }

    fn get(&self, config: HttpConfig) -> Result<Arc<HttpProvider>, ProviderError> {
        let mut in_use = self.in_use.lock();
        in_use.retain(|(_, provider)| provider.strong_count() > 0);
        let known = in_use.iter().find(|(known, _)| *known == config);
        if let Some(provider) = known.and_then(|(_, provider)| provider.upgrade()) {
            return Ok(provider);
        }
        let tell_admins = Arc::clone(&self.tell_admins);
        let provider = HttpProvider::new(config.clone())?.on_notice(move |line| tell_admins(line));
        let provider = Arc::new(provider);
        in_use.push((config, Arc::downgrade(&provider)));
        Ok(provider)
    }
}

/// Makes each model once, so that all chats share its cool-down.
pub(crate) struct Models<'a> {
    files: &'a Loaded,
    providers: &'a Providers,
    made: HashMap<String, Model>,
}

impl<'a> Models<'a> {
    pub(crate) fn new(files: &'a Loaded, providers: &'a Providers) -> Self {
        Self { files, providers, made: HashMap::new() }
    }

    /// One of `models`, or else the model of that name on the main server.
    pub(crate) fn named(&mut self, name: &str) -> Model {
        let make = || make(self.files, self.providers, name);
        self.made.entry(name.to_owned()).or_insert_with(make).clone()
    }

    /// Settings with every model in its place, and `name` as the usual one.
    pub(crate) fn settings(&mut self, name: &str) -> Settings {
        let (config, model): (&Config, _) = (&self.files.config, self.named(name));
        let mut settings = Settings::new(model.provider.clone());
        settings.model = model;
        settings.models = config.model_names().map(|name| self.named(name)).collect();
        settings.fallback = config.fallback.iter().map(|name| self.named(name)).collect();
        settings.background = config.background_model.as_ref().map(|name| self.named(name));
        settings
    }
}

fn make(files: &Loaded, providers: &Providers, name: &str) -> Model {
    let resolved = match files.usable_model(name) {
        Ok(resolved) => resolved,
        Err(advice) => return Model::new(name, NoModel(advice)),
    };
    let (price, max_tokens) = (files.config.price_of(name, &resolved), resolved.http.max_tokens);
    let mut model = match providers.get(resolved.http) {
        Ok(provider) => {
            let failures = Arc::clone(&providers.failures);
            Model::new(name, Watched { name: name.to_owned(), provider, failures })
        }
        Err(error) => Model::new(name, NoModel(error.to_string())),
    };
    model.vision = resolved.vision;
    model.price = price.map(Into::into).unwrap_or_default();
    model.max_output_tokens = max_tokens.map_or(model.max_output_tokens, Into::into);
    model
}
