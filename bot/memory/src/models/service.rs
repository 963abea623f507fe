//! A server that answers JSON with JSON.

use std::{fmt, time::Duration};

use reqwest::{Client, Proxy, Url, header::CONTENT_TYPE};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::OnceCell;
use vicky_core::{http_client, text::causes};

use crate::{MemoryError, details::start_of};

const TIME_LIMIT: Duration = Duration::from_secs(60);
const MAX_ANSWER_BYTES: usize = 256 << 20;
const MAX_ERROR_CHARS: usize = 300;

/// Where an embedding or rerank model is served.
pub struct Service {
    pub(super) url: Url,
    key: String,
    proxy: Option<Proxy>,
    client: OnceCell<Client>,
}

impl Service {
    /// An empty key is not sent. With no proxy, `HTTPS_PROXY` and its kin count.
    pub fn new(url: &str, key: &str, proxy: Option<&str>) -> Result<Self, MemoryError> {
        let unusable = |what: &str| MemoryError::Unavailable(format!("{what} is not a URL"));
        Ok(Self {
            url: url.trim().parse().map_err(|_| unusable("the address"))?,
            key: key.trim().to_owned(),
            proxy: proxy.map(Proxy::all).transpose().map_err(|_| unusable("the proxy"))?,
            client: OnceCell::new(),
        })
    }

    /// Adds `route` unless the path ends in it, or in its plural.
    pub(super) fn routed(mut self, route: &str) -> Self {
        let path = self.url.path().trim_end_matches('/');
        if !path.ends_with(route) && !path.trim_end_matches('s').ends_with(route) {
            self.url.set_path(&format!("{path}{route}"));
        }
        self
    }

    /// Servers quote the key in their errors.
    fn report(&self, what: &str) -> String {
        let what =
            if self.key.is_empty() { what.to_owned() } else { what.replace(&self.key, "***") };
        format!(
            "{}: {}",
            self.url.host_str().unwrap_or_default(),
            start_of(what.trim(), MAX_ERROR_CHARS)
        )
    }

    pub(super) async fn post<T: DeserializeOwned>(&self, body: Value) -> Result<T, MemoryError> {
        let failed = |error: reqwest::Error| {
            MemoryError::Unavailable(self.report(&causes(&error.without_url())))
        };
        let client =
            self.client.get_or_try_init(|| http_client::build(&self.url, self.proxy.clone()));
        let mut request = client.await.map_err(MemoryError::Unavailable)?.post(self.url.clone());
        if !self.key.is_empty() {
            request = request.bearer_auth(&self.key);
        }
        let request = request.header(CONTENT_TYPE, "application/json").timeout(TIME_LIMIT);
        let (mut response, mut bytes) =
            (request.body(body.to_string()).send().await.map_err(failed)?, Vec::new());
        while bytes.len() < MAX_ANSWER_BYTES
            && let Some(chunk) = response.chunk().await.map_err(failed)?
        {
            bytes.extend(chunk);
        }
        let status = response.status();
        let report = || self.report(&format!("{status}: {}", String::from_utf8_lossy(&bytes)));
        match status.as_u16() {
            200..300 => {
                serde_json::from_slice(&bytes).map_err(|_| MemoryError::BadAnswer(report()))
            }
            400 | 413 | 422 => Err(MemoryError::Refused(report())),
            _ => Err(MemoryError::Unavailable(report())),
        }
    }
}

impl fmt::Debug for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Service").field("host", &self.url.host_str()).finish_non_exhaustive()
    }
}
