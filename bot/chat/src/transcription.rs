//! Turns speech into text through OpenAI's `/audio/transcriptions`.

use std::{fmt, time::Duration};

use reqwest::{
    Client, Proxy, Url,
    multipart::{Form, Part},
};
use serde::Deserialize;
use tokio::sync::Mutex;
use vicky_core::{http_client, text::causes};

const ROUTE: &str = "/audio/transcriptions";
const TIME_LIMIT: Duration = Duration::from_secs(25);
const MAX_ANSWER_BYTES: usize = 1 << 20;

/// A server with an OpenAI-compatible `/audio/transcriptions`.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct TranscriptionServer {
    /// The address before that route.
    pub base_url: String,
    /// An empty key is not sent.
    pub api_key: String,
    /// The model's name.
    pub model: String,
    /// The language that is spoken, such as `zh`. Without one, the server guesses.
    pub language: Option<String>,
    /// Without one, `HTTPS_PROXY` and its kin count.
    pub proxy: Option<String>,
}

impl fmt::Debug for TranscriptionServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TranscriptionServer").field("model", &self.model).finish_non_exhaustive()
    }
}

/// None of these quotes the server, whose errors may hold the key.
#[derive(Debug, thiserror::Error)]
pub(crate) enum TranscriptionError {
    #[error("{0}")]
    Unreachable(String),
    #[error("the server answered with HTTP {0}")]
    Status(u16),
    #[error("the server's answer has no `text`")]
    Malformed,
}

impl From<reqwest::Error> for TranscriptionError {
    fn from(error: reqwest::Error) -> Self {
        Self::Unreachable(causes(&error.without_url()))
    }
}

#[derive(Deserialize)]
struct Answer {
    text: String,
}

/// Keeps the client for the server that was last used.
#[derive(Default)]
pub(crate) struct Transcriber(Mutex<Option<(TranscriptionServer, Client)>>);

impl Transcriber {
    /// Servers tell the format of `sound` by the end of `file_name`.
    pub(crate) async fn transcribe(
        &self,
        server: &TranscriptionServer,
        file_name: &str,
        sound: Vec<u8>,
    ) -> Result<String, TranscriptionError> {
        let base = server.base_url.trim_end_matches('/').trim_end_matches(ROUTE);
        let url = Url::parse(&format!("{base}{ROUTE}"));
        let url = url.map_err(|error| TranscriptionError::Unreachable(error.to_string()))?;
        let file = Part::bytes(sound).file_name(file_name.to_owned());
        let mut form = Form::new().text("model", server.model.clone());
        if let Some(language) = &server.language {
            form = form.text("language", language.clone());
        }
        let mut request = self.client(server, &url).await?.post(url).timeout(TIME_LIMIT);
        if !server.api_key.is_empty() {
            request = request.bearer_auth(&server.api_key);
        }
        let mut response = request.multipart(form.part("file", file)).send().await?;
        if !response.status().is_success() {
            return Err(TranscriptionError::Status(response.status().as_u16()));
        }
        let mut body = Vec::new();
        while body.len() < MAX_ANSWER_BYTES
            && let Some(chunk) = response.chunk().await?
        {
            body.extend(chunk);
        }
        let answer = serde_json::from_slice::<Answer>(&body);
        Ok(answer.map_err(|_| TranscriptionError::Malformed)?.text)
    }

    async fn client(
        &self,
        server: &TranscriptionServer,
        url: &Url,
    ) -> Result<Client, TranscriptionError> {
        let mut kept = self.0.lock().await;
        if let Some((_, client)) = kept.as_ref().filter(|(used_for, _)| used_for == server) {
            return Ok(client.clone());
        }
        let proxy = server.proxy.as_deref().map(Proxy::all).transpose()?;
        let client =
            http_client::build(url, proxy).await.map_err(TranscriptionError::Unreachable)?;
        *kept = Some((server.clone(), client.clone()));
        Ok(client)
    }
}
