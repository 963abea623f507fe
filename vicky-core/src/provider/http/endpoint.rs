//! The address and the credentials of a server.

use reqwest::{
    Client, Method, Proxy, RequestBuilder, Url,
    header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue},
};
use tokio::sync::OnceCell;

use super::{
    config::{Api, HttpConfig},
    failure::Failure,
};
use crate::{
    http_client,
    provider::{ProviderError, ProviderErrorKind},
};

/// Hiding anything shorter would garble ordinary words.
const MIN_SECRET_BYTES: usize = 6;

pub(super) struct Endpoint {
    /// The address before the route.
    url: Url,
    api: Api,
    model: String,
    /// The headers that go with each key. There is always at least one entry.
    headers: Vec<HeaderMap>,
    secrets: Vec<String>,
    proxy: Option<Proxy>,
    client: OnceCell<Client>,
}

fn unusable(reason: impl Into<String>) -> ProviderError {
    ProviderError::new(ProviderErrorKind::NotConfigured, reason)
}

impl Endpoint {
    pub(super) fn new(config: &HttpConfig) -> Result<Self, ProviderError> {
        let mut url = Url::parse(config.base_url.trim())
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(|| unusable("the base URL must start with https:// or http://"))?;
        remove_route(&mut url, config.api);

        let keys = [&config.api_key].into_iter().chain(&config.spare_keys).map(|key| key.trim());
        let headers = keys.clone().map(|key| headers_for(config, key)).collect::<Result<_, _>>()?;
        let mut secrets: Vec<_> = keys.chain(url.password()).map(str::to_owned).collect();
        secrets.extend(url.query_pairs().map(|(_, value)| value.into_owned()));
        // The last word, because a server quotes a key without its `Bearer`.
        secrets.extend(
            config.headers.values().filter_map(|it| it.split(' ').next_back()).map(str::to_owned),
        );
        let proxy = config.proxy.as_deref().map(read_proxy).transpose()?;
        secrets.extend(proxy.as_ref().and_then(|(url, _)| url.password()).map(str::to_owned));
        secrets.retain(|secret| secret.len() >= MIN_SECRET_BYTES);
        // One key may begin with another, and hiding the shorter first would leave the rest.
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        Ok(Self {
            url,
            api: config.api,
            model: config.model.clone(),
            headers,
            secrets,
            proxy: proxy.map(|(_, proxy)| proxy),
            client: OnceCell::new(),
        })
    }

    pub(super) fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default()
    }

    /// Scheme, host and port: the parts that are never secret.
    pub(super) fn server(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    /// Servers quote the key or the address in their errors.
    pub(super) fn redact(&self, text: &str) -> String {
        self.secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "***"))
    }

    pub(super) fn key_count(&self) -> usize {
        self.headers.len()
    }

    /// A request for an answer, still without its body.
    pub(super) async fn post(
        &self,
        api: Api,
        is_streamed: bool,
        key: usize,
    ) -> Result<RequestBuilder, Failure> {
        let model = self.model.trim_start_matches("models/");
        let url = match api {
            Api::OpenAi => self.route("chat/completions", None),
            Api::Responses => self.route("responses", None),
            Api::Anthropic => self.route("messages", None),
            Api::Gemini if is_streamed => {
                self.route(&format!("models/{model}:streamGenerateContent"), Some(("alt", "sse")))
            }
            Api::Gemini => self.route(&format!("models/{model}:generateContent"), None),
        };
        self.request(Method::POST, url, key).await
    }

    /// A request for the list of models, with the largest page that the API has.
    pub(super) async fn list_models(&self, key: usize) -> Result<RequestBuilder, Failure> {
        let page_size = match self.api {
            Api::OpenAi | Api::Responses => None,
            Api::Anthropic => Some(("limit", "1000")),
            Api::Gemini => Some(("pageSize", "1000")),
        };
        self.request(Method::GET, self.route("models", page_size), key).await
    }

    fn route(&self, route: &str, query: Option<(&str, &str)>) -> Url {
        let mut url = self.url.clone();
        url.set_path(&format!("{}/{route}", self.url.path().trim_end_matches('/')));
        if let Some((name, value)) = query {
            url.query_pairs_mut().append_pair(name, value);
        }
        url
    }

    async fn request(
        &self,
        method: Method,
        url: Url,
        key: usize,
    ) -> Result<RequestBuilder, Failure> {
        let client = self
            .client
            .get_or_try_init(|| http_client::build(&self.url, self.proxy.clone()))
            .await
            .map_err(|reason| Failure::permanent(ProviderErrorKind::NotConfigured, reason))?;
        Ok(client.request(method, url).headers(self.headers.get(key).cloned().unwrap_or_default()))
    }
}

/// Leaves the address up to the API's version, however much of a route the operator has pasted.
/// OpenAI's imitators put their version anywhere, so theirs is taken as given.
fn remove_route(url: &mut Url, api: Api) {
    let path = url.path().trim_end_matches('/');
    let base = match api {
        Api::OpenAi | Api::Responses => {
            path.trim_end_matches("/chat/completions").trim_end_matches("/responses").to_owned()
        }
        Api::Anthropic => {
            format!("{}/v1", path.trim_end_matches("/messages").trim_end_matches("/v1"))
        }
        Api::Gemini => {
            let base = path.trim_end_matches("/models");
            let has_version = base.rsplit('/').next().is_some_and(|it| it.starts_with("v1"));
            format!("{base}{}", if has_version { "" } else { "/v1beta" })
        }
    };
    url.set_path(&base);
}

fn headers_for(config: &HttpConfig, key: &str) -> Result<HeaderMap, ProviderError> {
    let mut headers = HeaderMap::new();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    let names: &[_] = match config.api {
        _ if key.is_empty() => &[],
        Api::OpenAi | Api::Responses => &[("authorization", "Bearer ")],
        // Its own client has moved from the first to the second, and relays know one or the other.
        Api::Anthropic => &[("x-api-key", ""), ("authorization", "Bearer ")],
        Api::Gemini => &[("x-goog-api-key", "")],
    };
    for (name, scheme) in names {
        let value = secret_header(&format!("{scheme}{key}")).ok_or_else(|| {
            unusable("the API key holds a line break or a character outside ASCII")
        })?;
        headers.insert(*name, value);
    }
    if config.api == Api::Anthropic {
        headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
    }
    for (name, value) in &config.headers {
        let header = HeaderName::try_from(name).ok().zip(secret_header(value));
        let (name, value) =
            header.ok_or_else(|| unusable(format!("the header `{name}` is not valid HTTP")))?;
        headers.insert(name, value);
    }
    Ok(headers)
}

fn read_proxy(address: &str) -> Result<(Url, Proxy), ProviderError> {
    let url = Url::parse(address.trim()).ok();
    url.filter(|url| ["http", "https", "socks5", "socks5h"].contains(&url.scheme()))
        .and_then(|url| Some((url.clone(), Proxy::all(url).ok()?)))
        .ok_or_else(|| unusable("the proxy must start with http://, https:// or socks5://"))
}

fn secret_header(value: &str) -> Option<HeaderValue> {
    let mut header = HeaderValue::from_str(value).ok().filter(|_| value.is_ascii())?;
    header.set_sensitive(true);
    Some(header)
}
