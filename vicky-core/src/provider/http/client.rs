//! What all APIs share: retries, time limits, changing keys, and adapting to refusals.

use std::{
    collections::HashSet,
    fmt,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};

use super::{
    adaptation::{Adaptation, Adaptations},
    answer_format,
    anthropic::Anthropic,
    catalog,
    config::{Api, HttpConfig},
    diagnosis::{Sent, diagnose},
    dialect::{Assembler, Dialect, Server, Show, Written},
    endpoint::Endpoint,
    failure::Failure,
    gemini::Gemini,
    inline,
    keys::KeyRests,
    openai::OpenAi,
    response,
    responses::Responses,
    think::ThinkSplitter,
};
use crate::{
    ProviderErrorKind as Kind,
    provider::{Answer, OnDelta, Provider, ProviderError, Request, Thinking, ThinkingSent},
    text::cut,
};

const FIRST_BACK_OFF: Duration = Duration::from_millis(500);
const MAX_BACK_OFF: Duration = Duration::from_secs(8);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(120);
const MAX_TIMEOUT: Duration = Duration::from_secs(24 * 3600);
const TIMEOUTS_PER_REQUEST: u32 = 5;
const MAX_MESSAGE_CHARS: usize = 600;
/// How much of a server's complaint is quoted beside something more useful.
const MAX_QUOTE_CHARS: usize = 120;
const LIST_TIMEOUT: Duration = Duration::from_secs(15);
/// While a model's name is refused, the list is fetched this seldom, and not for every message.
const LIST_LIFETIME: Duration = Duration::from_secs(600);

/// A model behind one of the [`Api`]s.
///
/// When the server refuses a part of a request, such as the temperature or the tools, the provider
/// goes on without that part, in later requests too. Only tools and the Responses API are tried
/// again each time, if they have ever worked.
///
/// ```
/// use vicky_core::{HttpProvider, HttpConfig};
///
/// let config = HttpConfig::new("https://api.deepseek.com", "deepseek-flash").with_key("sk-…x");
/// assert!(HttpProvider::new(config).is_err(), "a key is ASCII");
/// let local = HttpProvider::new(HttpConfig::new("http://127.0.0.1:11434/v1", "qwen3"))?;
/// # Ok::<(), vicky_core::ProviderError>(())
/// ```
pub struct HttpProvider {
    config: HttpConfig,
    endpoint: Endpoint,
    dialects: Dialects,
    adaptations: Mutex<Adaptations>,
    /// Once tools or the Responses API have worked, no single refusal switches them off for good.
    have_tools_worked: AtomicBool,
    has_responses_worked: AtomicBool,
    key_rests: KeyRests,
    offered_models: Mutex<Option<(Instant, Vec<String>)>>,
    on_notice: Box<dyn Fn(&str) + Send + Sync>,
    given_notices: Mutex<HashSet<Notice>>,
}

/// An adaptation can change the API, so all are at hand.
struct Dialects {
    chat: OpenAi,
    responses: Responses,
    anthropic: Anthropic,
    gemini: Gemini,
}

/// The subject of a notice that is given only once.
#[derive(PartialEq, Eq, Hash)]
enum Notice {
    UnknownModel,
    UnusableKey(usize),
    /// One request went without tools, and the next will have them again.
    ToolsRefusedOnce,
}

/// An adaptation that has not worked yet, with the refusal that led to it.
type Guess = (Adaptation, Failure);

impl HttpProvider {
    /// Checks the settings. Nothing is sent until the first request.
    pub fn new(mut config: HttpConfig) -> Result<Self, ProviderError> {
        config.timeout = config.timeout.min(MAX_TIMEOUT);
        let endpoint = Endpoint::new(&config)?;
        let server = |api| Server::new(config.clone(), &endpoint.server(), api);
        let dialects = Dialects {
            chat: OpenAi::new(server(Api::OpenAi), endpoint.host()),
            responses: Responses(server(Api::Responses)),
            anthropic: Anthropic(server(Api::Anthropic)),
            gemini: Gemini(server(Api::Gemini)),
        };
        Ok(Self {
            dialects,
            adaptations: Mutex::default(),
            have_tools_worked: AtomicBool::new(false),
            has_responses_worked: AtomicBool::new(false),
            key_rests: KeyRests::new(endpoint.key_count()),
            offered_models: Mutex::default(),
            on_notice: Box::new(|_| {}),
            given_notices: Mutex::default(),
            endpoint,
            config,
        })
    }

    /// Gives `tell` one line, once, about each thing that the operator should know: a setting that
    /// is no longer sent, a key that cannot be used, or a model's name that is refused. The log
    /// gets the same lines. `tell` runs inside a request, so it must not block.
    #[must_use]
    pub fn on_notice(mut self, tell: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.on_notice = Box::new(tell);
        self
    }

    /// Asks the server for the names of its models.
    pub async fn list_models(&self) -> Result<Vec<String>, ProviderError> {
        let list = async {
            let request = self.endpoint.list_models(self.key_rests.best()).await?;
            let response = request.send().await.map_err(Failure::of_transport)?;
            response::read_json(response, self.endpoint.host(), LIST_TIMEOUT).await
        };
        match timeout(LIST_TIMEOUT, list).await {
            Ok(Ok(list)) => Ok(catalog::read_names(&list)),
            Ok(Err(failure)) => Err(self.report(&failure, MAX_MESSAGE_CHARS)),
            Err(_) => Err(self.report(&response::silence(LIST_TIMEOUT), MAX_MESSAGE_CHARS)),
        }
    }

    fn dialect_for(&self, adaptations: &Adaptations) -> &dyn Dialect {
        match adaptations.api(self.config.api) {
            Api::OpenAi => &self.dialects.chat,
            Api::Responses => &self.dialects.responses,
            Api::Anthropic => &self.dialects.anthropic,
            Api::Gemini => &self.dialects.gemini,
        }
    }

    /// Each round of this loop ends in one of three ways. A refusal that suggests an adaptation is
    /// followed by the adapted request. A failure that is about the key is followed by the next
    /// key. Only other failures count as retries, and wait.
    async fn with_retries(
        &self,
        request: &Request,
        on_delta: OnDelta<'_>,
    ) -> Result<Answer, Failure> {
        let mut adaptations = self.adaptations.lock().clone();
        let mut guesses: Vec<Guess> = Vec::new();
        let (mut key, mut tried_keys) = (self.key_rests.best(), Vec::new());
        let (mut retries, mut best_key_failure) = (0, None);
        loop {
            let mut has_shown = false;
            let mut show = |piece: &str| {
                has_shown = on_delta.is_wanted();
                on_delta.text(piece);
            };
            let (sent, outcome) = self.attempt(request, &adaptations, key, &mut show).await?;
            let mut failure = match outcome {
                Err(failure) if has_shown => return Err(failure),
                Err(failure) => failure,
                Ok(answer) => {
                    self.key_rests.end_rest(key);
                    self.have_tools_worked.fetch_or(sent.has_tools, Relaxed);
                    self.has_responses_worked.fetch_or(sent.api == Api::Responses, Relaxed);
                    self.keep_guesses(guesses, request);
                    return Ok(answer);
                }
            };
            // Each adaptation is tried only once, so guessing comes to an end.
            let was_tried = |adaptation: &Adaptation| {
                adaptations.has(adaptation) || guesses.iter().any(|(guess, _)| guess == adaptation)
            };
            if let Some(guess) = diagnose(&failure, &sent, was_tried) {
                adaptations.add(guess.clone());
                guesses.push((guess, failure));
                continue;
            }
            if self.key_rests.rest_after(key, &failure) {
                self.report_resting_key(key, &failure);
                tried_keys.push(key);
                // The key that comes back first is worth waiting for, even if the others are dead.
                let rank = |failure: &Failure| (!failure.is_retryable, failure.wait);
                let better =
                    best_key_failure.take().filter(|earlier| rank(earlier) < rank(&failure));
                let best = better.unwrap_or(failure);
                if let Some(next) = self.key_rests.first_ready(&tried_keys) {
                    (key, best_key_failure) = (next, Some(best));
                    continue;
                }
                failure = best;
            }
            let wait = failure.wait.unwrap_or_else(|| back_off(retries));
            let is_last = request.is_single_attempt || retries >= self.config.max_retries;
            if !failure.is_retryable || is_last || wait > MAX_RETRY_AFTER {
                return Err(failure);
            }
            let cause = self.report(&failure, MAX_MESSAGE_CHARS);
            tracing::warn!("trying again in {wait:.1?}: {cause}");
            retries += 1;
            sleep(wait).await;
            (key, tried_keys) = (self.key_rests.best(), Vec::new());
        }
    }

    /// Sends the request once. The outer error means that it could not even be written.
    async fn attempt(
        &self,
        request: &Request,
        adaptations: &Adaptations,
        key: usize,
        show: Show<'_>,
    ) -> Result<(Sent<'_>, Result<Answer, Failure>), Failure> {
        let without_tools = adaptations.has(&Adaptation::NoTools).then(|| request.without_tools());
        let adapted = without_tools.as_ref().unwrap_or(request);
        let Written { body, options, assembler } = self
            .dialect_for(adaptations)
            .write(adapted, adaptations)
            .map_err(|error| Failure::permanent(Kind::Rejected, error.to_string()))?;
        let sent = Sent {
            model: &self.config.model,
            has_responses_worked: self.has_responses_worked.load(Relaxed),
            api: adaptations.api(self.config.api),
            has_tools: !adapted.tools.is_empty(),
            format_key: answer_format::key(adapted),
            is_streamed: self.config.streams(adaptations),
            level: self.config.level(request.thinking, adaptations),
            options,
        };
        let mut outcome = self.exchange(&sent, key, body.into(), assembler, show).await;
        if let Ok(answer) = &mut outcome {
            answer.tools_were_refused = !request.tools.is_empty() && !sent.has_tools;
        }
        Ok((sent, outcome))
    }

    async fn exchange(
        &self,
        sent: &Sent<'_>,
        key: usize,
        body: Bytes,
        mut assembler: Box<dyn Assembler>,
        show: Show<'_>,
    ) -> Result<Answer, Failure> {
        let (host, idle_limit) = (self.endpoint.host(), self.config.timeout);
        // Open models write their reasoning into the text, whichever API serves them. Claude and
        // Gemini do not, so in their APIs a mark in mid-answer is only being talked about.
        let mut splitter = match sent.api {
            Api::OpenAi | Api::Responses => ThinkSplitter::default(),
            Api::Anthropic | Api::Gemini => ThinkSplitter::only_at_start(),
        };
        let mut add_text = |piece: &str| match splitter.push(piece) {
            "" => {}
            visible => show(visible),
        };
        let mut next_body = Some(body.clone());
        while let Some(current) = next_body {
            let post = self.endpoint.post(sent.api, sent.is_streamed, key).await?.body(current);
            let response = timeout(idle_limit, post.send())
                .await
                .map_err(|_| response::silence(idle_limit))?
                .map_err(Failure::of_transport)?;
            response::read(response, host, idle_limit, &mut *assembler, &mut add_text).await?;
            next_body = assembler.continuation(&body).map(Bytes::from);
        }
        let mut answer = assembler.finish()?;
        let (text, reasoning) = splitter.finish();
        answer.text = text;
        answer.reasoning.push_str(&reasoning);
        Ok(answer)
    }

    /// Keeps the guesses that have just worked, and tells the operator of those that are new.
    fn keep_guesses(&self, mut guesses: Vec<Guess>, request: &Request) {
        // A router may have models that take tools and models that see, but none that does both.
        let has_pictures = || request.messages.iter().any(|message| message.image_bytes() > 0);
        let may_take_tools = || self.have_tools_worked.load(Relaxed) || has_pictures();
        let api_before = self.adaptations.lock().api(self.config.api);
        guesses.retain(|(guess, refusal)| match guess {
            Adaptation::DropStoredThoughts => false,
            Adaptation::NoResponses if self.has_responses_worked.load(Relaxed) => false,
            Adaptation::NoTools if may_take_tools() => {
                if self.is_first_notice(Notice::ToolsRefusedOnce) {
                    let (model, cause) =
                        (&self.config.model, self.report(refusal, MAX_QUOTE_CHARS));
                    self.tell_operator(&format!(
                        "a request to {model} went without tools, after this refusal by {cause}"
                    ));
                }
                false
            }
            _ => self.adaptations.lock().add(guess.clone()),
        });
        // A try of the Responses API that has failed leaves the API as it was.
        if self.adaptations.lock().api(self.config.api) == api_before {
            guesses.retain(|(guess, _)| !guess.changes_api());
        }
        let Some((_, refusal)) = guesses.last() else { return };
        let mut changes: Vec<_> = guesses.iter().map(|(guess, _)| guess.to_string()).collect();
        if guesses.iter().any(|(guess, _)| matches!(guess, Adaptation::NoLevel(_))) {
            changes.push(match self.thinking_sent(request.thinking) {
                ThinkingSent::Level(level) => format!("thus with `{level}`"),
                ThinkingSent::On => "thus with thinking on".to_owned(),
                ThinkingSent::Nothing => "thus with no level".to_owned(),
            });
        }
        let line = format!(
            "requests to {} now go {}, after this refusal by {}",
            self.config.model,
            changes.join(", and "),
            self.report(refusal, 2 * MAX_QUOTE_CHARS),
        );
        if guesses.iter().any(|(guess, _)| guess.overrules_settings()) {
            self.tell_operator(&line);
        } else {
            tracing::info!("{line}");
        }
    }

    fn report_resting_key(&self, key: usize, failure: &Failure) {
        let keys = self.endpoint.key_count();
        if keys == 1 {
            return;
        }
        let cause = self.report(failure, MAX_QUOTE_CHARS);
        let line = format!("key {} of {keys} for {} rests: {cause}", key + 1, self.config.model);
        if failure.kind != Kind::RateLimit && self.is_first_notice(Notice::UnusableKey(key)) {
            self.tell_operator(&line);
        } else {
            tracing::info!("{line}");
        }
    }

    /// The error for a refused name, with the names that the server does offer.
    async fn explain_unknown_model(&self, failure: &Failure) -> ProviderError {
        let cached = self.offered_models.lock().clone();
        let names = match cached.filter(|(then, _)| then.elapsed() < LIST_LIFETIME) {
            Some((_, names)) => names,
            None => {
                let names = self.list_models().await.unwrap_or_default();
                *self.offered_models.lock() = Some((Instant::now(), names.clone()));
                names
            }
        };
        let model = &self.config.model;
        let message = if names.is_empty() {
            format!("the model `{model}` is refused by {}", self.report(failure, MAX_MESSAGE_CHARS))
        } else {
            format!(
                "the model `{model}` is refused. The server offers {}. From {}",
                self.endpoint.redact(&catalog::summarise(&names, model)),
                self.report(failure, MAX_QUOTE_CHARS),
            )
        };
        // If a fallback answers, no turn fails, and nothing else would tell the operator.
        if self.is_first_notice(Notice::UnknownModel) {
            self.tell_operator(&message);
        }
        ProviderError::new(Kind::UnknownModel, message)
    }

    fn is_first_notice(&self, notice: Notice) -> bool {
        self.given_notices.lock().insert(notice)
    }

    fn tell_operator(&self, line: &str) {
        tracing::warn!("{line}");
        (self.on_notice)(line);
    }

    /// One line with no secret. Cutting comes last, or it could leave half a key.
    fn report(&self, failure: &Failure, max_chars: usize) -> ProviderError {
        let mut message = self.endpoint.redact(&failure.message);
        cut(&mut message, max_chars);
        let message = message.split_whitespace().collect::<Vec<_>>().join(" ");
        ProviderError::new(failure.kind, format!("{}: {message}", self.endpoint.server()))
    }
}

fn back_off(retries: u32) -> Duration {
    let full = FIRST_BACK_OFF.saturating_mul(2u32.saturating_pow(retries)).min(MAX_BACK_OFF);
    full.mul_f64(1.0 - fastrand::f64() / 4.0)
}

#[async_trait]
impl Provider for HttpProvider {
    async fn complete(
        &self,
        request: &Request,
        on_delta: OnDelta<'_>,
    ) -> Result<Answer, ProviderError> {
        let recovers_calls = self.config.recover_calls && !request.tools.is_empty();
        // A piece that has been shown could turn out to be markup.
        let on_delta = if recovers_calls { OnDelta::default() } else { on_delta };
        let limit = self.config.timeout * TIMEOUTS_PER_REQUEST;
        let late = |_| Failure::permanent(Kind::Timeout, format!("not done after {limit:?}"));
        match timeout(limit, self.with_retries(request, on_delta)).await.map_err(late).flatten() {
            Ok(mut answer) => {
                if recovers_calls && !answer.tools_were_refused {
                    inline::recover(&mut answer, request);
                }
                Ok(answer)
            }
            Err(failure) if failure.kind == Kind::UnknownModel => {
                Err(self.explain_unknown_model(&failure).await)
            }
            Err(failure) => Err(self.report(&failure, MAX_MESSAGE_CHARS)),
        }
    }

    fn thinking_sent(&self, wanted: Option<Thinking>) -> ThinkingSent {
        let adaptations = self.adaptations.lock();
        match self.config.level(wanted, &adaptations) {
            _ if adaptations.has(&Adaptation::NoEffortWithTools) => {
                ThinkingSent::Level(Thinking::Off)
            }
            Some(level) => self.dialect_for(&adaptations).thinking_sent(level),
            None => {
                let mut own = self.config.extra_body.clone();
                adaptations.remove_refused_fields(&mut own);
                let level = own.get("reasoning_effort").and_then(|it| it.as_str()?.parse().ok());
                level.map_or(ThinkingSent::Nothing, ThinkingSent::Level)
            }
        }
    }
}

impl fmt::Debug for HttpProvider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (server, model) = (self.endpoint.server(), &self.config.model);
        f.debug_tuple("HttpProvider").field(&server).field(model).finish()
    }
}
