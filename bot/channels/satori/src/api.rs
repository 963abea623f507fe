//! Calls of the server's HTTP API, and what the server has said about itself.

use std::time::Duration;

use parking_lot::Mutex;
use reqwest::{Method, RequestBuilder, Url, header::HeaderValue};
use serde_json::{Value, json};
use vicky_chat::{
    Address,
    link::{ApiClient, ApiResponse, PlatformError, first_text, no_proxy, parse_json, web_url},
};

use crate::{
    config::{SatoriConfig, TITLE},
    login::Login,
};

/// The protocol has no way to say how long to wait after a 429.
const PAUSE: Duration = Duration::from_secs(5);

pub(crate) struct Api {
    pub(crate) token: String,
    pub(crate) http: ApiClient,
    pub(crate) logins: Mutex<Vec<Login>>,
    /// The starts of the addresses that must be fetched through the server.
    pub(crate) proxy_urls: Mutex<Vec<String>>,
}

impl PartialEq for Api {
    fn eq(&self, other: &Self) -> bool {
        (&self.token, self.http.url(&[])) == (&other.token, other.http.url(&[]))
    }
}

/// Also takes the address of the WebSocket, which servers print and people paste.
fn base_of(address: &str) -> Option<Url> {
    let address = address.trim().trim_end_matches('/');
    let address = address.trim_end_matches("/events").trim_end_matches("/v1");
    match address
        .strip_prefix("ws")
        .filter(|rest| rest.starts_with("://") || rest.starts_with("s://"))
    {
        Some(rest) => web_url(&format!("http{rest}")),
        None => web_url(address),
    }
}

pub(crate) fn token_refused() -> PlatformError {
    PlatformError::Unauthorized(
        "the Satori server does not accept the token; check satori.token".into(),
    )
}

impl Api {
    pub(crate) fn new(config: &SatoriConfig) -> Result<Self, PlatformError> {
        let fault = PlatformError::settings;
        let base = base_of(&config.url)
            .ok_or_else(|| fault("satori.url must look like http://127.0.0.1:5140/satori"))?;
        let token = config.token.trim().to_owned();
        HeaderValue::try_from(&token).map_err(|_| fault("satori.token holds a line break"))?;
        let http = ApiClient::new(TITLE, base, Some(no_proxy()), &token);
        Ok(Self { token, http, logins: Mutex::default(), proxy_urls: Mutex::default() })
    }

    pub(crate) fn login(&self, account: &str) -> Option<Login> {
        self.logins.lock().iter().find(|login| login.account() == account).cloned()
    }

    /// Begins a request to `/v1/PATH` in the name of a login.
    pub(crate) async fn request(
        &self,
        login: &Login,
        method: Method,
        path: &[&str],
    ) -> Result<RequestBuilder, PlatformError> {
        let request = self.http.request(method, &[&["v1"], path].concat()).await?;
        // Old servers know only the second pair.
        let request = (request
            .header("Satori-Platform", &login.platform)
            .header("Satori-User-ID", &login.user))
        .header("X-Platform", &login.platform)
        .header("X-Self-ID", &login.user);
        Ok(if self.token.is_empty() { request } else { request.bearer_auth(&self.token) })
    }

    pub(crate) async fn call(
        &self,
        login: &Login,
        method: &str,
        fields: &Value,
    ) -> Result<Value, PlatformError> {
        self.result(self.request(login, Method::POST, &[method]).await?.json(fields)).await
    }

    /// A server reports any failure of the platform as a 500, also one in the middle of a message.
    pub(crate) async fn result(&self, request: RequestBuilder) -> Result<Value, PlatformError> {
        let ApiResponse { status, body } = self.http.send(request).await?;
        let reason = || format!("HTTP {status}: {}", String::from_utf8_lossy(&body));
        match status.as_u16() {
            200..300 if body.is_empty() => Ok(Value::Null),
            200..300 => parse_json(&body).map_err(|_| self.http.foreign_response(status)),
            300..400 => Err(self.http.foreign_response(status)),
            401 => Err(token_refused()),
            429 => Err(PlatformError::RetryAfter(PAUSE)),
            code @ (400..=499 | 501) => Err(self.http.refused(code.into(), &reason())),
            _ => Err(self.http.no_response(&reason())),
        }
    }

    /// The platform's id for the channel of a chat. That of a private chat differs from the person's.
    pub(crate) async fn channel_of(
        &self,
        login: &Login,
        place: &Address,
    ) -> Result<String, PlatformError> {
        let id = login.own(&place.chat.id);
        let id = id.ok_or_else(|| self.http.refused(0, "that chat is on another platform"))?;
        if place.chat.is_group() {
            return Ok(id.to_owned());
        }
        if let Some(channel) = first_text(&context_of(place), &["/channel"]) {
            return Ok(channel.to_owned());
        }
        let channel = self.call(login, "user.channel.create", &json!({ "user_id": id })).await?;
        let channel = first_text(&channel, &["/id"]).map(str::to_owned);
        channel.ok_or_else(|| self.http.refused(0, "it gives no private channel for that person"))
    }
}

/// Reads the reply token. It may have the `channel` of a private chat, the `guild` that a group's
/// channel belongs to, and the event's `referrer`.
pub(crate) fn context_of(place: &Address) -> Value {
    place
        .reply_token
        .as_deref()
        .and_then(|token| serde_json::from_str(token).ok())
        .unwrap_or_default()
}
