//! Follows the settings of one connection, and paces the attempts to make it.

use std::{
    convert::Infallible, fmt::Display, future::pending, mem::discriminant, sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};

use super::error::PlatformError;
use crate::{
    adapter::{Capabilities, LinkProblem},
    events::EventSender,
};

const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const MAX_BACKOFF: Duration = Duration::from_secs(30);
/// Only the operator or the platform can end such a failure, and new settings end the pause.
const PAUSE_FOR_SETTINGS: Duration = Duration::from_secs(600);
/// After a connection that has lasted this long, the back-off starts over.
const STABLE: Duration = Duration::from_secs(5);

/// The least time between two messages to one chat.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Pace {
    /// In a group.
    pub group: Duration,
    /// To one person.
    pub private: Duration,
}

impl Pace {
    /// The same pace in every chat.
    pub fn of_all(interval: Duration) -> Self {
        Self { group: interval, private: interval }
    }
}

type LatestFailure = Arc<Mutex<Option<PlatformError>>>;

/// An adapter's connection to its platform. `C` is the client that the settings describe, and two
/// are equal if one can stand for the other.
pub struct Link<C> {
    client: watch::Sender<Option<Arc<C>>>,
    pace: Mutex<Pace>,
    failure: LatestFailure,
}

impl<C> Default for Link<C> {
    fn default() -> Self {
        Self { client: watch::Sender::new(None), pace: Mutex::default(), failure: Arc::default() }
    }
}

impl<C: PartialEq> Link<C> {
    /// Applies new settings, or with none switches the link off. An equal client stays connected.
    pub fn configure(&self, settings: Option<(C, Pace)>) {
        let (client, pace) = settings.unzip();
        *self.pace.lock() = pace.unwrap_or_default();
        self.client.send_if_modified(|current| {
            let has_changed = current.as_deref() != client.as_ref();
            if has_changed {
                *current = client.map(Arc::new);
            }
            has_changed
        });
    }

    /// Gives none while the link is switched off.
    pub fn client(&self) -> Option<Arc<C>> {
        self.client.borrow().clone()
    }

    /// The default capabilities, with the pace of the settings. A link is one stream of events, which
    /// only one process may read, and which delivers again what was not confirmed.
    pub fn capabilities(&self) -> Capabilities {
        let Pace { group, private } = *self.pace.lock();
        Capabilities {
            group_interval: group,
            private_interval: private,
            redelivers: true,
            allows_one_connection: true,
            ..Capabilities::default()
        }
    }

    /// The value for [`Adapter::problems`](crate::Adapter::problems).
    pub fn problems(&self) -> Vec<LinkProblem> {
        self.failure.lock().iter().map(LinkProblem::from).collect()
    }

    /// Runs `stay_connected` with the current client, and starts it again when that is replaced.
    pub async fn run<F: Future<Output = Infallible>>(
        &self,
        events: &EventSender,
        stay_connected: impl Fn(Arc<C>, Reconnector) -> F,
    ) {
        let mut changes = self.client.subscribe();
        loop {
            *self.failure.lock() = None;
            let client = changes.borrow_and_update().clone();
            let reconnector = Reconnector {
                events: events.clone(),
                failure: Arc::clone(&self.failure),
                backoff: FIRST_BACKOFF,
                connected_at: None,
                has_connected: false,
            };
            let connection = async {
                match client {
                    Some(client) => stay_connected(client, reconnector).await,
                    None => pending().await,
                }
            };
            tokio::select! {
                never = connection => match never {},
                _ = changes.changed() => events.set_accounts(Vec::new()),
            }
        }
    }
}

/// Tells the log and the console what becomes of the attempts to connect, and pauses between them.
pub struct Reconnector {
    events: EventSender,
    failure: LatestFailure,
    backoff: Duration,
    connected_at: Option<Instant>,
    has_connected: bool,
}

impl Reconnector {
    /// Whether the latest attempt has failed.
    pub fn is_failing(&self) -> bool {
        self.failure.lock().is_some()
    }

    /// Notes that the connection works. The log gets `peer` the first time, and after a failure.
    pub fn note_connected(&mut self, peer: impl Display) {
        if self.failure.lock().take().is_some() || !self.has_connected {
            tracing::info!("Connected to {peer}");
        }
        self.has_connected = true;
        self.connected_at.get_or_insert_with(Instant::now);
    }

    /// Waits until the next attempt is due. `Ok` means that the platform has asked for a new
    /// connection, which is routine. The log gets each kind of failure once in a row.
    pub async fn pause_after(&mut self, ending: Result<(), PlatformError>) {
        if self.connected_at.take().is_some_and(|then| then.elapsed() >= STABLE) {
            self.backoff = FIRST_BACKOFF;
        }
        let mut pause = self.backoff;
        self.backoff = (self.backoff * 2).min(MAX_BACKOFF);
        if let Err(error) = ending {
            let earlier = self.failure.lock().replace(error.clone());
            if earlier.as_ref().map(discriminant) != Some(discriminant(&error)) {
                tracing::warn!("{error}. Vicky keeps trying.");
            }
            match error {
                // Sending still works in these three cases.
                PlatformError::Conflict(_) | PlatformError::NotStored => {}
                PlatformError::RetryAfter(asked) => pause = pause.max(asked),
                PlatformError::Settings(_) => {
                    self.events.set_accounts(Vec::new());
                    pause = PAUSE_FOR_SETTINGS;
                }
                _ => self.events.set_accounts(Vec::new()),
            }
        }
        sleep(pause).await;
    }
}
