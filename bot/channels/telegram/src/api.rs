//! Calls of the Bot API. The token is part of each address, so this module alone sees addresses, and
//! it cleans every error before anyone else gets it.

use std::time::Duration;

use reqwest::{
    Client, Proxy, RequestBuilder, Response, Url,
    header::CONTENT_TYPE,
    multipart::{Form, Part},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};
use tokio::sync::OnceCell;
use vicky_chat::DownloadError;
use vicky_core::{http_client, text::causes};

use crate::{config::TelegramConfig, error::TelegramError};

/// This is longer than a long poll.
const CALL_TIMEOUT: Duration = Duration::from_secs(45);
const TRANSFER_TIMEOUT: Duration = Duration::from_secs(300);
const MAX_RESPONSE_BYTES: usize = 32 << 20;
const MAX_PAUSE_SECONDS: u64 = 24 * 60 * 60;

pub(crate) struct Api {
    /// The bot's own user id, with which its token starts.
    pub(crate) account: String,
    secret: String,
    base: Url,
    proxy: Option<Proxy>,
    client: OnceCell<Client>,
}

/// A file that goes with a call.
pub(crate) struct Upload {
    pub(crate) name: String,
    pub(crate) bytes: Vec<u8>,
}

#[derive(Deserialize)]
struct Envelope {
    ok: bool,
    #[serde(default)]
    result: Value,
    #[serde(default)]
    description: String,
    #[serde(default)]
    parameters: Value,
}

impl Api {
    pub(crate) fn new(config: &TelegramConfig) -> Result<Self, TelegramError> {
        let is_token_char = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
        let (account, secret) = (config.token.trim().split_once(':'))
            .filter(|(_, secret)| !secret.is_empty() && secret.chars().all(is_token_char))
            .and_then(|(account, secret)| Some((account.parse::<u64>().ok()?, secret)))
            .ok_or(TelegramError::Config("telegram.token must look like 123456:ABC-def"))?;
        let base = web_url(&config.api_url)
            .ok_or(TelegramError::Config("telegram.apiUrl must start with http:// or https://"))?;
        let proxy = config.proxy.as_deref().map(|proxy| {
            url_with_scheme(proxy, &["http", "https", "socks5", "socks5h"])
                .and_then(|url| Proxy::all(url).ok())
                .ok_or(TelegramError::Config(
                    "telegram.proxy must start with http://, https://, socks5:// or socks5h://",
                ))
        });
        Ok(Self {
            account: account.to_string(),
            secret: secret.to_owned(),
            base,
            proxy: proxy.transpose()?,
            client: OnceCell::new(),
        })
    }

    pub(crate) async fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        fields: &(impl Serialize + Sync),
    ) -> Result<T, TelegramError> {
        let request = self.client().await?.post(self.url(None, method)).timeout(CALL_TIMEOUT);
        let body = json!(fields).to_string();
        self.result(request.header(CONTENT_TYPE, "application/json").body(body)).await
    }

    /// Calls a method with `upload` as the value of `field`.
    pub(crate) async fn upload(
        &self,
        method: &str,
        fields: &Map<String, Value>,
        field: &str,
        upload: &Upload,
    ) -> Result<Value, TelegramError> {
        let mut form = Form::new();
        for (name, value) in fields {
            form = form
                .text(name.clone(), value.as_str().map_or_else(|| value.to_string(), Into::into));
        }
        let name = upload.name.replace(|c: char| c.is_control() || "\"\\/".contains(c), "_");
        let file = Part::bytes(upload.bytes.clone()).file_name(if name.is_empty() {
            "file".into()
        } else {
            name
        });
        let request = self
            .client()
            .await?
            .post(self.url(None, method))
            .multipart(form.part(field.to_owned(), file));
        self.result(request.timeout(TRANSFER_TIMEOUT)).await
    }

    pub(crate) async fn download(&self, id: &str, max: usize) -> Result<Vec<u8>, DownloadError> {
        let failed = |error: TelegramError| DownloadError::Failed(error.to_string());
        let file: Value = self.call("getFile", &json!({ "file_id": id })).await.map_err(failed)?;
        // A Bot API server that runs with `--local` gives a path on its own disk instead.
        let path = (file.get("file_path").and_then(Value::as_str))
            .filter(|path| !path.starts_with('/'))
            .ok_or_else(|| DownloadError::Failed("Telegram offers no download".to_owned()))?;
        let request = self.client().await.map_err(failed)?.get(self.url(Some("file"), path));
        let response = (request.timeout(TRANSFER_TIMEOUT).send().await)
            .map_err(|error| failed(self.transport_error(error)))?;
        if !response.status().is_success() {
            return Err(failed(TelegramError::Refused(format!("HTTP {}", response.status()))));
        }
        self.body(response, max).await.map_err(failed)?.ok_or(DownloadError::TooLarge(max))
    }

    async fn client(&self) -> Result<&Client, TelegramError> {
        let build = || http_client::build(&self.base, self.proxy.clone());
        self.client.get_or_try_init(build).await.map_err(TelegramError::Unreachable)
    }

    fn url(&self, prefix: Option<&str>, path: &str) -> Url {
        let mut url = self.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            let bot = format!("bot{}:{}", self.account, self.secret);
            segments.pop_if_empty().extend(prefix).push(&bot).extend(path.split('/'));
        }
        url
    }

    async fn result<T: DeserializeOwned>(
        &self,
        request: RequestBuilder,
    ) -> Result<T, TelegramError> {
        let response = request.send().await.map_err(|error| self.transport_error(error))?;
        let status = response.status();
        let body = self.body(response, MAX_RESPONSE_BYTES).await?.unwrap_or_default();
        let Ok(envelope) = serde_json::from_slice::<Envelope>(&body) else {
            // This comes from a gateway or a proxy. Its page may quote the address.
            let reason = format!("HTTP {status}, which is not a response of the Bot API");
            return Err(match status.as_u16() {
                413 => TelegramError::Refused(reason),
                300..500 => TelegramError::Unreachable(reason),
                _ => TelegramError::NoResponse(reason),
            });
        };
        if envelope.ok {
            let unreadable = |error| TelegramError::NoResponse(self.redact(&causes(&error)));
            return serde_json::from_value(envelope.result).map_err(unreadable);
        }
        let reason = self.redact(&envelope.description);
        let pause = envelope.parameters.get("retry_after").and_then(Value::as_u64).unwrap_or(5);
        Err(match status.as_u16() {
            401 => TelegramError::Unauthorized,
            404 => TelegramError::Unreachable(format!("{reason}; check the token and apiUrl")),
            409 => TelegramError::Conflict(reason),
            429 => TelegramError::RetryAfter(Duration::from_secs(pause.min(MAX_PAUSE_SECONDS))),
            500.. => TelegramError::NoResponse(reason),
            _ => TelegramError::Refused(reason),
        })
    }

    /// Gives none for a body of more than `max` bytes.
    async fn body(
        &self,
        mut response: Response,
        max: usize,
    ) -> Result<Option<Vec<u8>>, TelegramError> {
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|e| self.transport_error(e))? {
            if body.len() + chunk.len() > max {
                return Ok(None);
            }
            body.extend_from_slice(&chunk);
        }
        Ok(Some(body))
    }

    fn transport_error(&self, error: reqwest::Error) -> TelegramError {
        let was_never_connected = error.is_connect();
        let reason = self.redact(&causes(&error.without_url()));
        if was_never_connected {
            TelegramError::Unreachable(reason)
        } else {
            TelegramError::NoResponse(reason)
        }
    }

    fn redact(&self, text: &str) -> String {
        text.replace(&self.secret, "***")
    }
}

pub(crate) fn web_url(address: &str) -> Option<Url> {
    url_with_scheme(address, &["http", "https"])
}

fn url_with_scheme(address: &str, schemes: &[&str]) -> Option<Url> {
    Url::parse(address.trim()).ok().filter(|url| schemes.contains(&url.scheme()))
}
