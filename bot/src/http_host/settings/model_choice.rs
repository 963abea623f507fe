//! Lists, tries and saves the model that someone chooses in the console.

use serde_json::Value;
use vicky_core::{
    ConversationId, HttpConfig, HttpProvider, ProviderError, ProviderErrorKind, Texts,
};
use vicky_server::{
    ApiError,
    host::{Change, ModelServer},
};

use crate::{
    app::App,
    config::{HttpUrl, Loaded, models::ServerChoice},
    trial::{self, TrialError},
};

/// The console has words for each of these codes.
pub(in crate::http_host) fn code_of(error: &ProviderError) -> &'static str {
    match error.kind() {
        ProviderErrorKind::Auth => "key_refused",
        ProviderErrorKind::Quota => "no_credit",
        ProviderErrorKind::UnknownModel => "unknown_model",
        ProviderErrorKind::Unavailable | ProviderErrorKind::Timeout => "unreachable",
        _ => "model_failed",
    }
}

fn failure(error: impl Into<TrialError>) -> ApiError {
    let error = error.into();
    let code = match &error {
        TrialError::NoTools => "no_tools",
        TrialError::UnknownAmongMany(cause, _) | TrialError::Failed(cause) => code_of(cause),
    };
    ApiError::of_trial(code, error)
}

fn choice(
    loaded: &Loaded,
    ModelServer { base_url, api_key }: ModelServer,
) -> Result<ServerChoice, ApiError> {
    let base_url = match base_url {
        Some(typed) => HttpUrl::try_from(typed.trim().to_owned()).map_err(ApiError::invalid)?,
        None => loaded
            .main_server()
            .cloned()
            .ok_or_else(|| ApiError::invalid("`baseUrl` is missing"))?,
    };
    Ok(ServerChoice {
        base_url,
        key: api_key.map(|key| key.trim().to_owned()).filter(|key| !key.is_empty()),
    })
}

/// How the model would be reached once it is saved.
pub(super) fn reach(
    loaded: &Loaded,
    server: ModelServer,
    model: &str,
) -> Result<HttpConfig, ApiError> {
    let mut config = match server {
        ModelServer { base_url: None, api_key: None } if !model.is_empty() => {
            loaded.usable_model(model).map_err(ApiError::refused)?.http
        }
        _ => loaded.at_server(&choice(loaded, server)?, model),
    };
    // Someone is waiting, and can try again.
    config.max_retries = 0;
    Ok(config)
}

pub(super) async fn list(config: HttpConfig) -> Result<Vec<String>, ApiError> {
    HttpProvider::new(config).map_err(ApiError::invalid)?.list_models().await.map_err(failure)
}

pub(super) async fn try_out(app: &App, config: HttpConfig) -> Result<Vec<String>, ApiError> {
    let request = trial::turn_request(&app.agent, ConversationId::console("check")).await?;
    trial::try_model(config, &request).await.map_err(failure)
}

/// Makes sure that the main server has a model. Some servers answer to names that they do not list.
pub(super) async fn confirm(
    app: &App,
    loaded: &Loaded,
    name: &str,
    texts: Texts,
) -> Result<(), ApiError> {
    let no_such_model = || ApiError::refused(texts.console_no_such_model(name));
    let mut config = loaded.usable_model(name).map_err(|_| no_such_model())?.http;
    config.max_retries = 0;
    if list(config.clone()).await.is_ok_and(|names| names.iter().any(|it| it == name)) {
        return Ok(());
    }
    let request = trial::turn_request(&app.agent, ConversationId::console("check")).await?;
    match trial::try_model(config, &request).await {
        Ok(_) | Err(TrialError::NoTools) => Ok(()),
        Err(TrialError::UnknownAmongMany(..)) => Err(no_such_model()),
        Err(TrialError::Failed(error)) if error.kind() == ProviderErrorKind::UnknownModel => {
            Err(no_such_model())
        }
        Err(error) => Err(failure(error)),
    }
}

/// What makes a model the main one. `values` are the settings as the browser has seen them.
pub(super) fn changes(
    loaded: &Loaded,
    values: &Value,
    server: ModelServer,
    model: &str,
) -> Result<Vec<Change>, ApiError> {
    if model.is_empty() {
        return Err(ApiError::invalid("`model` is empty"));
    }
    let server = choice(loaded, server)?;
    let address = server.base_url.as_str();
    let mut wanted = vec![("model", Some(model))];
    if loaded.main_server().is_none_or(|main| main.as_str() != address) {
        let provider = server.preset().map(|preset| preset.id.as_str());
        wanted.extend([("provider", provider), ("baseUrl", provider.is_none().then_some(address))]);
    }
    if !loaded.is_main_host(address) {
        // The trial has gone without these, which were meant for the other server.
        wanted.extend(["api", "headers", "extraBody"].map(|key| (key, None)));
    }
    if server.key.is_some() || !loaded.is_main_host(address) {
        wanted.push(("apiKey", server.key.as_deref()));
    }
    let change = |(key, value): (&str, Option<&str>)| Change {
        path: vec![key.to_owned()],
        value: value.into(),
        seen: values.get(key).cloned().unwrap_or_default(),
    };
    Ok(wanted.into_iter().map(change).collect())
}
