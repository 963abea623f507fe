//! Calls of a platform's HTTP API, with errors that hold no secret.

use std::time::Duration;

use parking_lot::Mutex;
use reqwest::{Client, Method, Proxy, RequestBuilder, StatusCode, Url};
use tokio::sync::OnceCell;
use vicky_core::{http_client, text::causes};

use super::error::PlatformError;
use crate::adapter::DownloadError;

/// This is longer than a long poll.
const CALL_TIMEOUT: Duration = Duration::from_secs(45);
/// The time for a call that carries a file.
pub const TRANSFER_TIMEOUT: Duration = Duration::from_secs(300);
const MAX_RESPONSE_BYTES: usize = 32 << 20;
const MAX_QUOTED_CHARS: usize = 300;

/// Reads an `http://` or `https://` address.
pub fn web_url(address: &str) -> Option<Url> {
    Url::parse(address.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// Makes a client ignore `HTTPS_PROXY` and its kin, as a [`Socket`](super::Socket) does.
pub fn no_proxy() -> Proxy {
    Proxy::custom(|_| None::<Url>)
}

/// The client for one API whose address the operator has chosen.
pub struct ApiClient {
    title: &'static str,
    base: Url,
    proxy: Option<Proxy>,
    client: OnceCell<Client>,
    secret: String,
    /// The access token that was last issued for the secret.
    token: Mutex<String>,
}

/// A response that has been read to its end.
pub struct ApiResponse {
    /// Its status.
    pub status: StatusCode,
    /// Its body.
    pub body: Vec<u8>,
}

impl ApiClient {
    /// `title` names the platform in errors. This makes no request.
    pub fn new(title: &'static str, base: Url, proxy: Option<Proxy>, secret: &str) -> Self {
        let secret = secret.to_owned();
        Self { title, base, proxy, client: OnceCell::new(), secret, token: Mutex::default() }
    }

    /// The API's address with `path` after it. No part of `path` can add or remove another.
    pub fn url(&self, path: &[&str]) -> Url {
        let mut url = self.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        url
    }

    /// Begins a request to [`Self::url`].
    pub async fn request(
        &self,
        method: Method,
        path: &[&str],
    ) -> Result<RequestBuilder, PlatformError> {
        let build = || http_client::build(&self.base, self.proxy.clone());
        let client = self.client.get_or_try_init(build).await;
        let client = client.map_err(|cause| self.unreachable(&cause))?;
        Ok(client.request(method, self.url(path)).timeout(CALL_TIMEOUT))
    }

    /// Sends a request once, and reads the response whatever its status.
    pub async fn send(&self, request: RequestBuilder) -> Result<ApiResponse, PlatformError> {
        let response = self.exchange(request, MAX_RESPONSE_BYTES).await?;
        response.ok_or_else(|| self.no_response("it is too large"))
    }

    /// Sends a request for a file.
    pub async fn download(
        &self,
        request: RequestBuilder,
        max_bytes: usize,
    ) -> Result<Vec<u8>, DownloadError> {
        let response = self.exchange(request.timeout(TRANSFER_TIMEOUT), max_bytes).await?;
        match response.ok_or(DownloadError::TooLarge(max_bytes))? {
            ApiResponse { status, body } if status.is_success() => Ok(body),
            ApiResponse { status, .. } => Err(self.refused(0, &format!("HTTP {status}")).into()),
        }
    }

    /// Gives none for a body of more than `max_bytes`.
    async fn exchange(
        &self,
        request: RequestBuilder,
        max_bytes: usize,
    ) -> Result<Option<ApiResponse>, PlatformError> {
        let failed = |error: reqwest::Error| {
            if error.is_connect() || error.is_builder() {
                self.unreachable(&causes(&error.without_url()))
            } else {
                self.no_response(&causes(&error.without_url()))
            }
        };
        let mut response = request.send().await.map_err(failed)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            if body.len() + chunk.len() > max_bytes {
                return Ok(None);
            }
            body.extend_from_slice(&chunk);
        }
        Ok(Some(ApiResponse { status: response.status(), body }))
    }

    /// Keeps an access token out of errors, as the secret is.
    pub fn hide_token(&self, token: &str) {
        token.clone_into(&mut self.token.lock());
    }

    /// Makes what a server has said fit for the log: one short line with no secret.
    pub fn redact(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for secret in [&self.secret, &*self.token.lock()] {
            if !secret.is_empty() {
                text = text.replace(secret, "***");
            }
        }
        text.chars().take(MAX_QUOTED_CHARS).map(|c| if c.is_control() { ' ' } else { c }).collect()
    }

    /// The error for a request that has surely not reached the platform.
    pub fn unreachable(&self, cause: &str) -> PlatformError {
        PlatformError::Unreachable(format!("cannot reach {}: {}", self.title, self.redact(cause)))
    }

    /// The error for a request that may have taken effect.
    pub fn no_response(&self, cause: &str) -> PlatformError {
        let (title, cause) = (self.title, self.redact(cause));
        PlatformError::NoResponse(format!("no usable response from {title}: {cause}"))
    }

    /// The error for a request that the platform has refused.
    pub fn refused(&self, code: i64, reason: &str) -> PlatformError {
        let reason = format!("{} refused: {}", self.title, self.redact(reason));
        PlatformError::Refused { code, reason }
    }

    /// The error for a response that is not in the API's form. It comes from a gateway or a proxy,
    /// whose page is left out because it may quote the address.
    pub fn foreign_response(&self, status: StatusCode) -> PlatformError {
        let cause = format!("HTTP {status}, which is not a response of its API");
        match status.as_u16() {
            413 => self.refused(413, &cause),
            300..500 => self.unreachable(&cause),
            _ => self.no_response(&cause),
        }
    }
}
