//! A provider, with what the agent must know about its model.

use std::{fmt, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{meter::limits::Price, provider::Provider};

/// A model that a conversation can use. Clones share its cool-down.
#[derive(Clone)]
#[non_exhaustive]
pub struct Model {
    /// What people call it when they choose it.
    pub name: String,
    /// Answers its requests.
    pub provider: Arc<dyn Provider>,
    /// Whether it is shown pictures. Default: yes.
    pub vision: bool,
    /// The tokens that are reserved for an answer. A budget holds exactly only if the provider is
    /// held to this too. Default: 2,048.
    pub max_output_tokens: u64,
    /// What it costs. Default: nothing.
    pub price: Price,
    failed_at: Arc<Mutex<Option<Instant>>>,
}

impl Model {
    /// A model with the defaults.
    pub fn new(name: impl Into<String>, provider: impl Provider) -> Self {
        Self {
            name: name.into(),
            provider: Arc::new(provider),
            vision: true,
            max_output_tokens: 2048,
            price: Price::default(),
            failed_at: Arc::default(),
        }
    }

    /// Whether its latest request failed, through no fault of that request, within `cool_down`.
    ///
    /// [Unstable](crate#stability).
    pub fn is_cooling_down(&self, cool_down: Duration) -> bool {
        self.failed_at.lock().is_some_and(|then| then.elapsed() < cool_down)
    }

    pub(crate) fn note_health(&self, is_well: bool) {
        *self.failed_at.lock() = (!is_well).then(Instant::now);
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Model").field(&self.name).finish()
    }
}
