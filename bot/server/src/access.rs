//! Who is calling, and how much they may.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::http::{HeaderMap, header};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use vicky_core::{ConversationId, ConversationKind, Role, Speaker};

use crate::{
    error::ApiError,
    server::Hub,
    settings::{CONSOLE_NAMESPACE, Key},
    sign_in,
};

const MAX_STREAMS: usize = 256;
const MAX_UPLOADS: usize = 2;
const MINUTE: Duration = Duration::from_secs(60);

/// What a key stands for. Nothing in a request can change it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Caller {
    pub(crate) namespace: String,
    pub(crate) name: String,
    pub(crate) role: Role,
}

impl From<&Key> for Caller {
    fn from(key: &Key) -> Self {
        Self { namespace: key.namespace.clone(), name: key.name.clone(), role: key.role }
    }
}

impl Caller {
    pub(crate) fn of_console() -> Self {
        Self {
            namespace: CONSOLE_NAMESPACE.to_owned(),
            name: "admin".to_owned(),
            role: Role::Admin,
        }
    }

    /// The settings refuse this namespace for a key.
    pub(crate) fn is_console(&self) -> bool {
        self.namespace == CONSOLE_NAMESPACE
    }

    pub(crate) fn speaker(&self) -> Speaker {
        Speaker::new(format!("{}/{}", self.namespace, self.name), self.role).named(&self.name)
    }

    pub(crate) fn is_admin(&self) -> bool {
        self.role >= Role::Admin
    }

    pub(crate) fn conversation(&self, id: &str) -> Result<ConversationId, ApiError> {
        ConversationId::api(&self.namespace, id).map_err(|_| ApiError::no_such("session"))
    }

    /// The id under which it knows a conversation, if it may know of it.
    pub(crate) fn id_of(&self, chat: &ConversationId) -> Option<String> {
        match chat.kind() {
            ConversationKind::Group | ConversationKind::Private if self.is_admin() => {
                Some(chat.to_string())
            }
            ConversationKind::Api => {
                Some(chat.key().strip_prefix(&self.namespace)?.strip_prefix('/')?.to_owned())
            }
            _ => None,
        }
    }
}

/// Secrets are compared and stored as this, so that neither timing nor a backup gives them away.
pub(crate) fn digest(secret: &str) -> String {
    hex::encode(Sha256::digest(secret))
}

pub(crate) fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, secret) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| secret.trim())
}

/// Each map has an entry for each key that the operator has named, and no more.
#[derive(Default)]
pub(crate) struct Allowances {
    requests: Mutex<HashMap<(String, String), (Instant, u32)>>,
    places: Mutex<HashMap<(String, &'static str), Arc<Semaphore>>>,
}

impl Allowances {
    fn take(
        &self,
        caller: &Caller,
        what: &'static str,
        most: usize,
    ) -> Result<OwnedSemaphorePermit, ApiError> {
        let mut all = self.places.lock();
        let places = all.entry((caller.namespace.clone(), what));
        let places = Arc::clone(places.or_insert_with(|| Semaphore::new(most).into()));
        let full = |_| ApiError::too_many(format!("a namespace may have {most} {what} at once"));
        places.try_acquire_owned().map_err(full)
    }

    pub(crate) fn stream(&self, caller: &Caller) -> Result<OwnedSemaphorePermit, ApiError> {
        self.take(caller, "streams", MAX_STREAMS)
    }

    pub(crate) fn upload(&self, caller: &Caller) -> Result<OwnedSemaphorePermit, ApiError> {
        self.take(caller, "uploads", MAX_UPLOADS)
    }

    pub(crate) fn request(&self, caller: &Caller, per_minute: u32) -> Result<(), ApiError> {
        let (mut all, now) = (self.requests.lock(), Instant::now());
        let window = all.entry((caller.namespace.clone(), caller.name.clone())).or_insert((now, 0));
        *window =
            if now - window.0 < MINUTE { (window.0, window.1.saturating_add(1)) } else { (now, 1) };
        match per_minute == 0 || window.1 <= per_minute {
            true => Ok(()),
            false => {
                Err(ApiError::too_many(format!("a key may make {per_minute} requests a minute")))
            }
        }
    }
}

impl Hub {
    /// Whose secret has this digest.
    pub(crate) async fn identify(&self, digest: &str) -> Result<Caller, ApiError> {
        if let Some(caller) = self.keys.read().get(digest) {
            return Ok(caller.clone());
        }
        match sign_in::is_signed_in(&**self.agent.state(), digest).await? {
            true => Ok(Caller::of_console()),
            false => Err(unauthorized()),
        }
    }
}

pub(crate) fn unauthorized() -> ApiError {
    ApiError::new(401, "unauthorized", "send a valid key as `Authorization: Bearer KEY`")
}
