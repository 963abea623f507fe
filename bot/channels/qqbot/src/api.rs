//! Calls of the HTTP API, and the access token that they need.

use std::time::Duration;

use reqwest::{Method, RequestBuilder, StatusCode, header::AUTHORIZATION};
use serde_json::{Value, json};
use tokio::{sync::Mutex, time::Instant};
use vicky_chat::{
    Chat,
    link::{
        ApiClient, ApiResponse, PlatformError, TRANSFER_TIMEOUT, no_proxy, parse_json, text_at,
        web_url,
    },
};
use vicky_core::net::Hosts;

use crate::config::{QqBotConfig, TITLE};

/// QQ issues a new token only in the last 60 s of the old one.
const RENEWAL_MARGIN: Duration = Duration::from_secs(45);
const MAX_TOKEN_SECONDS: u64 = 7200;
/// QQ does not say how long to wait after a 429.
const PAUSE: Duration = Duration::from_secs(5);
/// The quota of pushes for this minute or this day is used up.
pub(crate) const PUSH_TOO_FAST: i64 = 40_034_100;
const TOKEN_EXPIRED: i64 = 11244;
const TOKEN_TOO_OFTEN: i64 = 100_001;
/// After these errors of QQ's own, the request may have taken effect.
const INTERNAL_ERRORS: [i64; 3] = [50001, 50_055_001, 50_055_002];

pub(crate) struct Api {
    /// It also serves as the id of the bot's account.
    pub(crate) app_id: String,
    secret: String,
    pub(crate) http: ApiClient,
    /// The value of the `Authorization` header, and when to renew it.
    token: Mutex<Option<(String, Instant)>>,
}

impl PartialEq for Api {
    fn eq(&self, other: &Self) -> bool {
        (&self.app_id, &self.secret, self.http.url(&[]))
            == (&other.app_id, &other.secret, other.http.url(&[]))
    }
}

/// QQ writes some numbers as strings.
pub(crate) fn number_at(value: &Value, pointer: &str) -> Option<u64> {
    value.pointer(pointer)?.as_u64().or_else(|| text_at(value, pointer).parse().ok())
}

impl Api {
    pub(crate) fn new(config: &QqBotConfig) -> Result<Self, PlatformError> {
        let fault = PlatformError::settings;
        let (app_id, secret) = (config.app_id.trim(), config.secret.trim());
        if app_id.is_empty()
            || !app_id.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        {
            return Err(fault(
                "qqBot.appId must be the bot's AppID from q.qq.com, such as 102000001",
            ));
        }
        if secret.is_empty() {
            return Err(fault("qqBot.secret must be the bot's AppSecret from q.qq.com"));
        }
        if secret.parse::<u64>().is_ok() && app_id.parse::<u64>().is_err() {
            return Err(fault("qqBot.appId and qqBot.secret are swapped; the AppID is the number"));
        }
        let base = web_url(&config.api_url)
            .ok_or_else(|| fault("qqBot.apiUrl must start with http:// or https://"))?;
        let http = ApiClient::new(TITLE, base, Some(no_proxy()), secret);
        Ok(Self { app_id: app_id.into(), secret: secret.into(), http, token: Mutex::default() })
    }

    /// The hosts that files may come from and go to.
    pub(crate) fn media_hosts(&self) -> Hosts {
        Hosts::public().and_that_of(self.http.url(&[]).as_str())
    }

    /// Gives `QQBot TOKEN`, and gets a new token first if that is due.
    pub(crate) async fn authorization(&self) -> Result<String, PlatformError> {
        let mut kept = self.token.lock().await;
        if let Some((header, _)) = kept.as_ref().filter(|(_, due)| Instant::now() < *due) {
            return Ok(header.clone());
        }
        let (token, lifetime) = self.issue_token().await.map_err(|error| match error {
            // Whatever has become of this request, the call that needs the token was not made.
            PlatformError::NoResponse(cause) => PlatformError::Unreachable(cause),
            PlatformError::Refused { code: TOKEN_TOO_OFTEN, .. } => {
                PlatformError::RetryAfter(PAUSE)
            }
            PlatformError::Refused { reason, .. } => {
                PlatformError::Unauthorized(format!("{reason}; check qqBot.appId and qqBot.secret"))
            }
            other => other,
        })?;
        self.http.hide_token(&token);
        let due = Instant::now() + lifetime - RENEWAL_MARGIN.min(lifetime / 2);
        Ok(kept.insert((format!("QQBot {token}"), due)).0.clone())
    }

    async fn issue_token(&self) -> Result<(String, Duration), PlatformError> {
        let request = self.http.request(Method::POST, &["app", "getAppAccessToken"]).await?;
        let credentials = json!({ "appId": self.app_id, "clientSecret": self.secret });
        let issued = self.result(request.json(&credentials)).await?;
        let seconds = number_at(&issued, "/expires_in").unwrap_or(MAX_TOKEN_SECONDS);
        match text_at(&issued, "/access_token") {
            "" => Err(self.http.no_response("it has no access token")),
            token => Ok((token.to_owned(), Duration::from_secs(seconds.min(MAX_TOKEN_SECONDS)))),
        }
    }

    /// Has the next call get a new token.
    pub(crate) async fn forget_token(&self) {
        *self.token.lock().await = None;
    }

    /// Makes a call. If QQ no longer takes the token, nothing has happened, so it is made once more.
    pub(crate) async fn call(
        &self,
        method: Method,
        path: &[&str],
        body: Option<&Value>,
    ) -> Result<Value, PlatformError> {
        let attempt = async || {
            let mut request = self.http.request(method.clone(), path).await?;
            // This call may carry megabytes, or make QQ fetch them.
            if path.last() == Some(&"files") {
                request = request.timeout(TRANSFER_TIMEOUT);
            }
            if let Some(body) = body {
                request = request.json(body);
            }
            Ok(self.result(request.header(AUTHORIZATION, self.authorization().await?)).await)
        };
        let result = attempt().await?;
        if matches!(result, Err(PlatformError::Unauthorized(_))) {
            self.forget_token().await;
            return attempt().await?;
        }
        result
    }

    /// Makes a call below `/v2/groups/ID` or `/v2/users/ID`.
    pub(crate) async fn call_in(
        &self,
        chat: &Chat,
        method: Method,
        path: &[&str],
        body: Option<&Value>,
    ) -> Result<Value, PlatformError> {
        let start = ["v2", if chat.is_group() { "groups" } else { "users" }, &chat.id];
        self.call(method, &[&start, path].concat(), body).await
    }

    /// A refusal can come with any status, 200 and 500 among them, so its `code` decides.
    async fn result(&self, request: RequestBuilder) -> Result<Value, PlatformError> {
        let ApiResponse { status, body } = self.http.send(request).await?;
        let json = if body.is_empty() { Some(Value::Null) } else { parse_json(&body).ok() };
        let codes = ["err_code", "code"].map(|key| json.as_ref()?.get(key)?.as_i64());
        let code = codes.into_iter().flatten().find(|code| *code != 0);
        let said = json.as_ref().map_or("", |json| text_at(json, "/message"));
        let reason = format!("{said} (code {})", code.unwrap_or(status.as_u16().into()));
        let is_token_expired = codes.contains(&Some(TOKEN_EXPIRED));
        match (code, json) {
            _ if status == StatusCode::UNAUTHORIZED || is_token_expired => {
                Err(PlatformError::Unauthorized(self.http.refused(401, &reason).to_string()))
            }
            (Some(code), _) if INTERNAL_ERRORS.contains(&code) => {
                Err(self.http.no_response(&reason))
            }
            _ if status == StatusCode::TOO_MANY_REQUESTS && code != Some(PUSH_TOO_FAST) => {
                Err(PlatformError::RetryAfter(PAUSE))
            }
            (Some(code), _) => Err(self.http.refused(code, &reason)),
            (_, Some(json)) if status.is_success() => Ok(json),
            _ => Err(self.http.foreign_response(status)),
        }
    }
}
