//! Calls of the Bot API. The token is part of each address, so this module alone sees addresses.

use std::time::Duration;

use reqwest::{
    Method, Proxy, RequestBuilder, Url,
    multipart::{Form, Part},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};
use vicky_chat::{
    DownloadError,
    link::{ApiClient, ApiResponse, PlatformError, TRANSFER_TIMEOUT, Upload, web_url},
};
use vicky_core::text::causes;

use crate::config::TelegramConfig;

const MAX_PAUSE_SECONDS: u64 = 24 * 60 * 60;

pub(crate) struct Api {
    /// The bot's own user id, with which its token starts.
    pub(crate) account: String,
    /// The first part of each path, which holds the token.
    bot: String,
    /// The settings `apiUrl` and `proxy`.
    route: (String, Option<String>),
    http: ApiClient,
}

impl PartialEq for Api {
    fn eq(&self, other: &Self) -> bool {
        (&self.bot, &self.route) == (&other.bot, &other.route)
    }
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

fn read_proxy(address: &str) -> Option<Proxy> {
    let is_known = |url: &Url| ["http", "https", "socks5", "socks5h"].contains(&url.scheme());
    Proxy::all(Url::parse(address.trim()).ok().filter(is_known)?).ok()
}

impl Api {
    pub(crate) fn new(config: &TelegramConfig) -> Result<Self, PlatformError> {
        let fault = PlatformError::settings;
        let is_token_char = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
        let (account, secret) = (config.token.trim().split_once(':'))
            .filter(|(_, secret)| !secret.is_empty() && secret.chars().all(is_token_char))
            .and_then(|(account, secret)| Some((account.parse::<u64>().ok()?, secret)))
            .ok_or_else(|| fault("telegram.token must look like 123456:ABC-def"))?;
        let base = web_url(&config.api_url)
            .ok_or_else(|| fault("telegram.apiUrl must start with http:// or https://"))?;
        let proxy = config.proxy.as_deref().map(|proxy| {
            read_proxy(proxy).ok_or_else(|| {
                fault("telegram.proxy must start with http://, https://, socks5:// or socks5h://")
            })
        });
        Ok(Self {
            account: account.to_string(),
            bot: format!("bot{account}:{secret}"),
            route: (config.api_url.clone(), config.proxy.clone()),
            http: ApiClient::new("Telegram", base, proxy.transpose()?, secret),
        })
    }

    pub(crate) async fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        fields: &(impl Serialize + Sync),
    ) -> Result<T, PlatformError> {
        let request = self.http.request(Method::POST, &[&self.bot, method]).await?;
        self.result(request.json(fields)).await
    }

    /// Calls a method with `upload` as the value of `field`.
    pub(crate) async fn upload(
        &self,
        method: &str,
        fields: &Map<String, Value>,
        field: &str,
        upload: &Upload,
    ) -> Result<Value, PlatformError> {
        let mut form = Form::new();
        for (name, value) in fields {
            form = form
                .text(name.clone(), value.as_str().map_or_else(|| value.to_string(), Into::into));
        }
        let file = Part::bytes(upload.bytes.clone()).file_name(upload.name.clone());
        let request = self.http.request(Method::POST, &[&self.bot, method]).await?;
        let request = request.multipart(form.part(field.to_owned(), file));
        self.result(request.timeout(TRANSFER_TIMEOUT)).await
    }

    pub(crate) async fn download(&self, id: &str, max: usize) -> Result<Vec<u8>, DownloadError> {
        let file: Value = self.call("getFile", &json!({ "file_id": id })).await?;
        // A Bot API server that runs with `--local` gives a path on its own disk instead.
        let path = (file.get("file_path").and_then(Value::as_str))
            .filter(|path| !path.starts_with('/'))
            .ok_or_else(|| DownloadError::Failed("Telegram offers no download".to_owned()))?;
        let path = Vec::from_iter(["file", &self.bot].into_iter().chain(path.split('/')));
        self.http.download(self.http.request(Method::GET, &path).await?, max).await
    }

    async fn result<T: DeserializeOwned>(
        &self,
        request: RequestBuilder,
    ) -> Result<T, PlatformError> {
        let ApiResponse { status, body } = self.http.send(request).await?;
        let Ok(Envelope { ok, result, description, parameters }) = serde_json::from_slice(&body)
        else {
            return Err(self.http.foreign_response(status));
        };
        if ok {
            return serde_json::from_value(result)
                .map_err(|error| self.http.no_response(&causes(&error)));
        }
        let pause = parameters.get("retry_after").and_then(Value::as_u64).unwrap_or(5);
        Err(match status.as_u16() {
            401 => PlatformError::Unauthorized(
                "Telegram does not accept the token; get the current one from @BotFather".into(),
            ),
            404 => self.http.unreachable(&format!("{description}; check the token and apiUrl")),
            409 => PlatformError::Conflict(format!(
                "another program takes this Telegram bot's messages; stop one of the two ({})",
                self.http.redact(&description)
            )),
            429 => PlatformError::RetryAfter(Duration::from_secs(pause.min(MAX_PAUSE_SECONDS))),
            500.. => self.http.no_response(&description),
            code => self.http.refused(code.into(), &description),
        })
    }
}
