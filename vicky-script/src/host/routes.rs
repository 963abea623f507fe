//! Webhooks: who may call a script's route, and what they are answered.

use bytes::Bytes;
use hmac::{KeyInit, Mac, SimpleHmac};
use serde_json::{Map, Value, json};
use sha2::Sha256;
use subtle::ConstantTimeEq;
use vicky_core::{StateStore, StoreError};

use super::{Host, StorageId, calls::Invocation, manifest::Callee};
use crate::{
    packet::{Packet, add_blob, blob},
    settings::raised_by,
};

/// Where the key is from which the secrets are made that no script has chosen.
const KEY_PLACE: (&str, &str) = ("scripts", "route-key");
const SECRET_CHARS: usize = 32;
/// These have an HMAC-SHA256 of the body in hex, perhaps after `sha256=`.
const SIGNATURE_HEADERS: [&str; 3] =
    ["x-hub-signature-256", "x-gitea-signature", "x-forgejo-signature"];

/// A request to a script's route.
#[derive(Debug, Clone, Default)]
pub struct Webhook {
    /// Names in lower case, and values.
    pub headers: Vec<(String, String)>,
    /// What follows the `?` in its address.
    pub query: String,
    /// Its body.
    pub body: Bytes,
}

/// What is known of a [`Webhook`] before its body is read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct WebhookAdmission {
    /// The most bytes that the body may have. A server need read only one more.
    pub max_bytes: usize,
    /// Whether it has the route's secret as a token. A signature can be checked only with the body.
    pub has_token: bool,
}

/// What a script has answered to a [`Webhook`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct WebhookAnswer {
    /// The HTTP status.
    pub status: u16,
    /// The media type of the body.
    pub content_type: String,
    /// The body.
    pub body: Bytes,
}

/// Why a [`Webhook`] has no answer of the script's. The text is fit for the caller.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum WebhookError {
    /// No live script has that route.
    #[error("there is no such route")]
    NotFound,
    /// The secret is missing or wrong.
    #[error(
        "the route's secret is missing or wrong; give it as a bearer token, as ?token=, or as the signature X-Hub-Signature-256"
    )]
    Unauthorized,
    /// The body is too large.
    #[error("{0}")]
    TooLarge(String),
    /// There have been too many requests.
    #[error("{0}")]
    TooMany(String),
    /// The script or the database has failed, and the log says how.
    #[error("the script has failed")]
    Failed,
}

impl WebhookError {
    /// The HTTP status that stands for it.
    pub fn status(&self) -> u16 {
        match self {
            Self::NotFound => 404,
            Self::Unauthorized => 401,
            Self::TooLarge(_) => 413,
            Self::TooMany(_) => 429,
            Self::Failed => 500,
        }
    }
}

fn hmac_hex(key: &str, data: &[u8]) -> String {
    // HMAC takes a key of any length.
    let mac = SimpleHmac::<Sha256>::new_from_slice(key.as_bytes());
    mac.map(|mac| hex::encode(mac.chain_update(data).finalize().into_bytes())).unwrap_or_default()
}

/// Compares in constant time.
fn is_same(given: &str, right: &str) -> bool {
    given.trim().as_bytes().ct_eq(right.as_bytes()).into()
}

/// The secret of a route whose script has chosen none. It lasts as long as the script's stored data.
pub(crate) async fn made_secret(
    store: &dyn StateStore,
    script: &str,
    route: &str,
) -> Result<String, StoreError> {
    let key = loop {
        if let Some(key) = store.get(KEY_PLACE.0, KEY_PLACE.1).await? {
            break key;
        }
        store.swap(KEY_PLACE.0, KEY_PLACE.1, None, Some(&uuid::Uuid::new_v4().to_string())).await?;
    };
    let place = format!("{}\n{route}", StorageId::of(store, script).await?.namespace(script));
    Ok(hmac_hex(&key, place.as_bytes()).chars().take(SECRET_CHARS).collect())
}

impl Webhook {
    fn query(&self) -> impl Iterator<Item = (String, String)> {
        url::form_urlencoded::parse(self.query.as_bytes()).into_owned()
    }

    /// The headers that may show the secret. Only the first few count, so that one request cannot
    /// make many guesses.
    fn proofs(&self) -> impl Iterator<Item = &(String, String)> {
        let is_proof = |name: &str| name == "authorization" || SIGNATURE_HEADERS.contains(&name);
        self.headers
            .iter()
            .filter(move |(name, _)| is_proof(name))
            .take(SIGNATURE_HEADERS.len() + 1)
    }

    fn has_token(&self, secret: &str) -> bool {
        let in_query = self.query().find(|(name, _)| name == "token");
        let mut bearer_tokens = self.proofs().filter_map(|(name, value)| {
            let (scheme, token) = value.split_once(' ')?;
            (name == "authorization" && scheme.eq_ignore_ascii_case("bearer")).then_some(token)
        });
        in_query.is_some_and(|(_, token)| is_same(&token, secret))
            || bearer_tokens.any(|token| is_same(token, secret))
    }

    fn is_signed_with(&self, secret: &str) -> bool {
        let mut signatures =
            self.proofs().filter(|(name, _)| SIGNATURE_HEADERS.contains(&name.as_str())).peekable();
        if signatures.peek().is_none() {
            return false;
        }
        let right = hmac_hex(secret, &self.body);
        signatures
            .any(|(_, given)| is_same(&given.trim_start_matches("sha256=").to_lowercase(), &right))
    }

    /// The request as a prelude gets it. Behind the console's port, a browser would add its own credentials.
    fn into_packet(mut self) -> Packet {
        let query = Map::from_iter(
            self.query()
                .filter(|(name, _)| name != "token")
                .map(|(name, value)| (name, value.into())),
        );
        self.headers.retain(|(name, _)| !["authorization", "cookie"].contains(&name.as_str()));
        let mut blobs = Vec::new();
        let value = json!({ "headers": self.headers, "query": query, "body": add_blob(&mut blobs, self.body) });
        Packet { value, blobs }
    }
}

impl WebhookAnswer {
    /// Reads what a route has returned: a body, or `{status, headers, body}`.
    fn of(Packet { mut value, blobs }: Packet) -> Self {
        let is_envelope = value.as_object().is_some_and(|it| {
            it.keys().all(|key| ["status", "headers", "body"].contains(&key.as_str()))
        });
        let status = value
            .get("status")
            .and_then(Value::as_u64)
            .filter(|it| is_envelope && (200..600).contains(it));
        let mut given_type = None;
        if status.is_some() {
            let mut headers = value.get("headers").and_then(Value::as_object).into_iter().flatten();
            given_type = headers
                .find(|(name, _)| name.eq_ignore_ascii_case("content-type"))
                .and_then(|(_, it)| Some(it.as_str()?.to_owned()));
            value = value.get_mut("body").map(Value::take).unwrap_or_default();
        }
        let (usual_type, body) = match value {
            Value::Null => ("text/plain", Bytes::new()),
            Value::String(text) => ("text/plain; charset=utf-8", text.into()),
            _ if let Some(bytes) = blob(&blobs, &value) => {
                ("application/octet-stream", bytes.clone())
            }
            _ => ("application/json", Packet { value, blobs }.into_readable().to_string().into()),
        };
        Self {
            status: status.unwrap_or(200) as u16,
            content_type: given_type.unwrap_or(usual_type.to_owned()),
            body,
        }
    }
}

impl Host {
    pub(crate) async fn admit_webhook(
        &self,
        script: &str,
        route: &str,
        head: &Webhook,
    ) -> Result<WebhookAdmission, WebhookError> {
        let (door, _) = self.board.route(script, route).ok_or(WebhookError::NotFound)?;
        let max_bytes = door.version.settings.limits.route_bytes;
        let has_token = head.has_token(&self.route_secret(script, route).await?);
        Ok(WebhookAdmission { max_bytes, has_token })
    }

    /// The secret of a live script's route.
    pub(crate) async fn route_secret(
        &self,
        script: &str,
        route: &str,
    ) -> Result<String, WebhookError> {
        if let Some(chosen) = self.board.route(script, route).ok_or(WebhookError::NotFound)?.1 {
            return Ok(chosen);
        }
        made_secret(&*self.services.store, script, route).await.map_err(|error| {
            tracing::error!("the secret of a route cannot be read: {error}");
            WebhookError::Failed
        })
    }

    pub(crate) async fn call_route(
        &self,
        script: &str,
        route: &str,
        request: Webhook,
    ) -> Result<WebhookAnswer, WebhookError> {
        let secret = self.route_secret(script, route).await?;
        let (door, _) = self.board.route(script, route).ok_or(WebhookError::NotFound)?;
        let limits = door.version.settings.limits;
        if request.body.len() > limits.route_bytes {
            let key = raised_by(script, "routeKb");
            return Err(WebhookError::TooLarge(format!(
                "a body has at most {} KB; {key}",
                limits.route_bytes >> 10
            )));
        }
        if !request.has_token(&secret) && !request.is_signed_with(&secret) {
            return Err(WebhookError::Unauthorized);
        }
        // Only those who know the secret count, so that strangers cannot use up the rate.
        if !door.version.webhooks.lock().spend() {
            let key = raised_by(script, "routesPerMinute");
            return Err(WebhookError::TooMany(format!(
                "a script takes {} requests a minute; {key}",
                limits.routes_per_minute
            )));
        }
        let outcome = door
            .send(&Callee::Route(route.into()), Invocation::Webhook, request.into_packet())
            .await;
        outcome.map(|returned| WebhookAnswer::of(returned.packet)).map_err(|_| WebhookError::Failed)
    }
}
