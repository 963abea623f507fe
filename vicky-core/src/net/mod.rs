//! HTTP for addresses that the operator did not choose: a script's, a model's or a stranger's.

mod hosts;
mod route;

use std::{collections::HashMap, sync::Arc, time::Duration};

use reqwest::{
    Client, Method, StatusCode,
    header::{self, HeaderMap, HeaderName, HeaderValue},
};
use tokio::sync::Mutex;
use url::Url;

pub use self::hosts::Hosts;
use self::route::Route;
use crate::text::causes;

const MAX_REDIRECTS: usize = 5;

/// Why a request gave no response. No message holds more of a URL than its host.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FetchError {
    /// A pattern for [`Hosts`] is malformed.
    #[error(
        "`{0}` is no host pattern; write example.com, *.example.com or *, with an optional :PORT"
    )]
    Pattern(String),
    /// The URL is malformed.
    #[error("the address must start with https:// or http://")]
    Address,
    /// The method or a header is malformed or not allowed.
    #[error("the method or header `{0}` cannot be sent")]
    Header(String),
    /// No pattern covers the host.
    #[error("{0} is not among the allowed hosts")]
    NotAllowed(String),
    /// The host is not public, and no pattern names it as such.
    #[error("{0} is a local or private address, which is allowed only if it is named as one")]
    Private(String),
    /// It was redirected more than five times.
    #[error("too many redirects")]
    Redirects,
    /// The response is too large.
    #[error("the response is larger than {0} bytes")]
    TooLarge(usize),
    /// It took too long.
    #[error("no complete response within {0:?}")]
    Timeout(Duration),
    /// The network or the server failed.
    #[error("{0}")]
    Transport(String),
}

/// A request for a [`GuardedClient`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct FetchRequest {
    /// Where to.
    pub url: String,
    /// Default: `GET`.
    pub method: String,
    /// Names and values.
    pub headers: Vec<(String, String)>,
    /// Empty for none.
    pub body: Vec<u8>,
    /// The largest body to accept. Default: 2 MB.
    pub max_bytes: usize,
    /// For all of it, redirects included. Default: 15 s.
    pub timeout: Duration,
    /// An `http://`, `https://` or `socks5://` proxy. It gets HTTPS requests for public hosts, and
    /// plain ones on port 80 for [trusted names](Hosts::trusting_names). Others go directly. Default: none.
    pub proxy: Option<String>,
    /// Whether a redirect is followed. If not, it is the response. Default: true.
    pub follows_redirects: bool,
}

impl FetchRequest {
    /// A `GET` with the default limits.
    pub fn get(url: impl Into<String>) -> Self {
        let (url, method) = (url.into(), "GET".to_owned());
        Self {
            url,
            method,
            headers: Vec::new(),
            body: Vec::new(),
            max_bytes: 2 << 20,
            timeout: Duration::from_secs(15),
            proxy: None,
            follows_redirects: true,
        }
    }

    /// Checks that the method and the headers can be sent.
    pub fn check(&self) -> Result<(), FetchError> {
        read_method(&self.method).and(header_map(self.headers.clone()).map(drop))
    }
}

/// A whole response.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct FetchResponse {
    /// Where it came from, after redirects.
    pub url: String,
    /// The HTTP status.
    pub status: u16,
    /// Names in lower case, and values.
    pub headers: Vec<(String, String)>,
    /// The body.
    pub body: Vec<u8>,
}

/// A response whose body has yet to be read. Dropping it closes the connection.
#[derive(Debug)]
pub struct StreamingResponse(reqwest::Response);

impl StreamingResponse {
    /// The response with an empty body.
    pub fn head(&self) -> FetchResponse {
        let headers = self.0.headers().iter().map(|(name, value)| {
            (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned())
        });
        FetchResponse {
            url: self.0.url().to_string(),
            status: self.0.status().as_u16(),
            headers: headers.collect(),
            body: Vec::new(),
        }
    }

    /// The next piece of the body, or none at its end. It has no time limit, and may be cancelled.
    pub async fn chunk(&mut self) -> Result<Option<Vec<u8>>, FetchError> {
        Ok(self.0.chunk().await.map_err(transport)?.map(Vec::from))
    }

    /// The rest of the body, unless that is larger than `max_bytes`. It has no time limit.
    pub async fn rest(&mut self, max_bytes: usize) -> Result<Vec<u8>, FetchError> {
        let mut body = Vec::new();
        while let Some(chunk) = self.0.chunk().await.map_err(transport)? {
            if body.len() + chunk.len() > max_bytes {
                return Err(FetchError::TooLarge(max_bytes));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }
}

/// Reaches only the allowed [`Hosts`], checks again at each redirect, and caps size and time.
/// It ignores `HTTPS_PROXY` and its kin, and works behind a proxy in TUN mode. Clones share
/// connections.
#[derive(Debug, Clone, Default)]
pub struct GuardedClient(Arc<Mutex<HashMap<Route, Client>>>);

impl GuardedClient {
    /// Sends the request, and reads the whole response.
    pub async fn fetch(
        &self,
        request: FetchRequest,
        hosts: &Hosts,
    ) -> Result<FetchResponse, FetchError> {
        let (limit, max_bytes) = (request.timeout, request.max_bytes);
        let whole = async {
            let mut response = self.follow(request, hosts).await?;
            Ok(FetchResponse { body: response.rest(max_bytes).await?, ..response.head() })
        };
        tokio::time::timeout(limit, whole).await.map_err(|_| FetchError::Timeout(limit))?
    }

    /// Sends the request, and returns when the response begins. The request's limits end there.
    pub async fn open(
        &self,
        request: FetchRequest,
        hosts: &Hosts,
    ) -> Result<StreamingResponse, FetchError> {
        let limit = request.timeout;
        tokio::time::timeout(limit, self.follow(request, hosts))
            .await
            .map_err(|_| FetchError::Timeout(limit))?
    }

    async fn follow(
        &self,
        request: FetchRequest,
        hosts: &Hosts,
    ) -> Result<StreamingResponse, FetchError> {
        let mut url = Url::parse(request.url.trim()).map_err(|_| FetchError::Address)?;
        let mut method = read_method(&request.method)?;
        let (mut headers, mut body) = (header_map(request.headers)?, request.body);
        for _ in 0..=MAX_REDIRECTS {
            let (reach, proxy) = (hosts.reach(&url)?, request.proxy.as_deref());
            let route = Route::choose(&mut url, reach, proxy, route::look_up).await;
            // The change to HTTPS changes the port, which a pattern may name.
            hosts.reach(&url)?;
            let client = self.client(route).await?;
            let sent = client
                .request(method.clone(), url.clone())
                .headers(headers.clone())
                .body(body.clone())
                .send();
            let response = sent.await.map_err(transport)?;
            let location = response
                .headers()
                .get(header::LOCATION)
                .filter(|_| request.follows_redirects && response.status().is_redirection());
            let Some(location) = location else { return Ok(StreamingResponse(response)) };
            let next = url
                .join(&String::from_utf8_lossy(location.as_bytes()))
                .map_err(|_| FetchError::Address)?;
            if !matches!(
                response.status(),
                StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT
            ) && method != Method::HEAD
            {
                (method, body) = (Method::GET, Vec::new());
            }
            // Any header may hold a key that is meant for the first server alone.
            if next.origin() != url.origin() {
                let harmless = [header::ACCEPT, header::CONTENT_TYPE, header::USER_AGENT];
                headers = harmless
                    .into_iter()
                    .filter_map(|name| Some((name.clone(), headers.remove(name)?)))
                    .collect();
            }
            url = next;
        }
        Err(FetchError::Redirects)
    }

    async fn client(&self, route: Route) -> Result<Client, FetchError> {
        let mut clients = self.0.lock().await;
        if let Some(client) = clients.get(&route) {
            return Ok(client.clone());
        }
        let built = tokio::task::spawn_blocking(|| route.client().map(|client| (route, client)));
        let (route, client) = built
            .await
            .map_err(|error| FetchError::Transport(error.to_string()))?
            .map_err(transport)?;
        clients.insert(route, client.clone());
        Ok(client)
    }
}

fn header_map(headers: Vec<(String, String)>) -> Result<HeaderMap, FetchError> {
    // These would address another site on the same server, or frame another request.
    let reserved = [
        header::HOST,
        header::CONTENT_LENGTH,
        header::TRANSFER_ENCODING,
        header::CONNECTION,
        header::UPGRADE,
    ];
    let mut map = HeaderMap::new();
    for (name, value) in headers {
        let header = HeaderName::try_from(&name)
            .ok()
            .filter(|it| !reserved.contains(it))
            .zip(HeaderValue::try_from(value).ok());
        header
            .and_then(|(name, value)| map.try_append(name, value).ok())
            .ok_or(FetchError::Header(name))?;
    }
    Ok(map)
}

fn read_method(name: &str) -> Result<Method, FetchError> {
    let method = name.to_uppercase().parse().ok().filter(|it| it != Method::CONNECT);
    method.ok_or_else(|| FetchError::Header(name.to_owned()))
}

fn transport(error: reqwest::Error) -> FetchError {
    let error = error.without_url();
    let mut chain =
        std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    chain
        .find_map(|cause| cause.downcast_ref().cloned())
        .unwrap_or_else(|| FetchError::Transport(causes(&error)))
}
