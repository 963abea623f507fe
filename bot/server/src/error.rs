//! The one shape of a refusal.

use axum::{
    Json,
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use vicky_core::{CallError, LimitError, ProviderErrorKind, SessionError, StoreError, TurnError};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, thiserror::Error)]
#[error("{message}")]
pub struct ApiError {
    /// The HTTP status that goes with it.
    pub(crate) status: u16,
    /// Such as `unauthorized`, `forbidden`, `not_found`, `invalid_request` or `rate_limited`.
    code: String,
    /// For people.
    pub(crate) message: String,
    /// What the log has under the error's id. Only the console is told.
    #[serde(skip)]
    cause: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Failure {
    pub(crate) error: ApiError,
}

impl ApiError {
    pub(crate) fn new(status: u16, code: &str, message: impl ToString) -> Self {
        Self { status, code: code.to_owned(), message: message.to_string(), cause: None }
    }

    pub fn invalid(message: impl ToString) -> Self {
        Self::new(400, "invalid_request", message)
    }

    pub fn forbidden(message: impl ToString) -> Self {
        Self::new(403, "forbidden", message)
    }

    /// What belongs to another namespace reads the same.
    pub fn no_such(thing: &str) -> Self {
        Self::new(404, "not_found", format!("there is no such {thing}"))
    }

    /// The request is well formed, and what it asks for cannot be done.
    pub fn refused(message: impl ToString) -> Self {
        Self::new(422, "refused", message)
    }

    /// What was to be replaced is not what the caller has seen.
    pub fn conflict(message: impl ToString) -> Self {
        Self::new(409, "conflict", message)
    }

    /// A model's server has failed a trial. `code` is one that the console has words for.
    pub fn of_trial(code: &str, cause: impl ToString) -> Self {
        Self::new(502, code, cause)
    }

    pub(crate) fn with_its_cause(mut self) -> Self {
        if let Some(cause) = self.cause.take() {
            self.message = format!("{}: {cause}", self.message);
        }
        self
    }

    /// Why a script has not answered a webhook.
    pub fn of_webhook(status: u16, message: impl ToString) -> Self {
        let code = match status {
            401 => "unauthorized",
            404 => "not_found",
            413 => "too_large",
            429 => "rate_limited",
            _ => "script_failed",
        };
        Self::new(status, code, message)
    }

    pub(crate) fn stopping() -> Self {
        Self::new(503, "unavailable", "this node is stopping; try again")
    }

    pub(crate) fn too_large(message: impl ToString) -> Self {
        Self::new(413, "too_large", message)
    }

    pub(crate) fn too_many(message: impl ToString) -> Self {
        Self::new(429, "rate_limited", message)
    }

    /// The caller gets an id, and the log the cause.
    pub fn unavailable(what: &str, cause: impl std::fmt::Display) -> Self {
        let id = format!("{:06x}", fastrand::u32(..1 << 24));
        tracing::error!("error {id}: {cause}");
        let message = format!("{what}; try again later (error {id})");
        Self { cause: Some(cause.to_string()), ..Self::new(503, "unavailable", message) }
    }

    /// For a failure that the log has been told of. `said` is what a chat would have got.
    pub(crate) fn of_turn(error: &TurnError, said: Option<String>) -> Self {
        let (status, code) = match error {
            TurnError::Limit(LimitError::Tokens(..)) => (429, "budget_exhausted"),
            TurnError::Limit(_) | TurnError::Busy => (429, "rate_limited"),
            TurnError::TooLong { .. } => (413, "too_large"),
            TurnError::Provider(error) => match error.kind() {
                ProviderErrorKind::ContextOverflow => (413, "too_large"),
                ProviderErrorKind::Moderated => (422, "moderated"),
                _ => (502, "model_failed"),
            },
            TurnError::EmptyAnswer => (502, "model_failed"),
            TurnError::Session(SessionError::NoSuchTurn) => (404, "not_found"),
            TurnError::Command(CallError::Forbidden(_) | CallError::Refused(_)) => {
                (403, "forbidden")
            }
            TurnError::Command(CallError::Arguments(_)) => (400, "invalid_request"),
            TurnError::Command(_) | TurnError::Session(_) => (422, "refused"),
            _ => (503, "unavailable"),
        };
        Self::new(status, code, said.unwrap_or_else(|| error.to_string()))
    }
}

impl From<StoreError> for ApiError {
    fn from(error: StoreError) -> Self {
        Self::unavailable("the database cannot be used", error)
    }
}

impl From<TurnError> for ApiError {
    fn from(error: TurnError) -> Self {
        match error {
            TurnError::Store(error) => error.into(),
            TurnError::Provider(_) => {
                let Self { message, cause, .. } = Self::unavailable("the model failed", &error);
                Self { cause, ..Self::of_turn(&error, Some(message)) }
            }
            other => Self::of_turn(&other, None),
        }
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::SERVICE_UNAVAILABLE);
        let advice = match self.code.as_str() {
            "unauthorized" => Some((header::WWW_AUTHENTICATE, "Bearer")),
            "rate_limited" => Some((header::RETRY_AFTER, "10")),
            _ => None,
        };
        let mut response = (status, Json(Failure { error: self })).into_response();
        response
            .headers_mut()
            .extend(advice.map(|(name, it)| (name, HeaderValue::from_static(it))));
        response
    }
}
