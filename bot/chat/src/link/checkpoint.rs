//! Remembers how far a platform's stream of events has been taken.
//!
//! The position passes an event only once that event and all before it are stored. So after a lost
//! connection, a crash or a failure of the database, resuming from it misses no message. It may
//! bring a few again. The inbox catches those that it has, but after a restart the hooks see chatter twice.

use std::{sync::Arc, time::Duration};

use serde_json::Value;
use tokio::{
    sync::{mpsc, watch},
    time::sleep,
};
use tokio_util::task::AbortOnDropHandle;
use vicky_core::StateStore;

use super::error::PlatformError;
use crate::events::{Event, EventSender, Receipt};

const NAMESPACE: &str = "checkpoints";
/// A busy stream costs one write in this time.
const SAVE_INTERVAL: Duration = Duration::from_millis(250);
const RETRY: Duration = Duration::from_secs(1);
/// While this many events wait to be stored, no more are read.
const MAX_UNCONFIRMED: usize = 1024;

/// A position in one stream of events. The adapter chooses its form, and `null` means none.
pub struct Checkpoint {
    position: watch::Sender<Value>,
    _saving: AbortOnDropHandle<()>,
}

/// Reports the events of one connection, each with its position.
pub struct Reporter {
    events: EventSender,
    unconfirmed: mpsc::Sender<(Option<Receipt>, Value)>,
}

impl Reporter {
    /// With no event, only the position moves. That also waits for the earlier events.
    pub async fn report(&self, event: Option<Event>, position: Value) {
        // After a failure to store, the queue is closed and the reading is about to be stopped.
        let Ok(place_in_queue) = self.unconfirmed.reserve().await else { return };
        let receipt = match event {
            Some(event) => Some(self.events.submit(event).await),
            None => None,
        };
        place_in_queue.send((receipt, position));
    }
}

impl Checkpoint {
    /// Reads the position that is stored under `key`, and waits for the database if it has to.
    pub async fn load(store: Arc<dyn StateStore>, key: String) -> Self {
        let stored = loop {
            match store.get(NAMESPACE, &key).await {
                Ok(stored) => break stored.unwrap_or_default(),
                Err(error) => tracing::debug!("the position of `{key}` was not read: {error}"),
            }
            sleep(RETRY).await;
        };
        let position = watch::Sender::new(serde_json::from_str(&stored).unwrap_or(Value::Null));
        let mut changes = position.subscribe();
        let keep_saving = async move {
            while changes.changed().await.is_ok() {
                let json = changes.borrow_and_update().to_string();
                if let Err(error) = store.put(NAMESPACE, &key, Some(&json)).await {
                    tracing::debug!("the position of `{key}` was not stored: {error}");
                    changes.mark_changed();
                }
                sleep(SAVE_INTERVAL).await;
            }
        };
        Self { position, _saving: AbortOnDropHandle::new(tokio::spawn(keep_saving)) }
    }

    /// Always has the position to resume from.
    pub fn position(&self) -> watch::Receiver<Value> {
        self.position.subscribe()
    }

    /// Runs `read` for one connection, and moves the position as its events are stored. If one is
    /// not stored, `read` is stopped. This returns only once no event is being stored any more,
    /// because a second copy of one would be taken for a repeat, whatever became of the first.
    pub async fn track<F: Future<Output = Result<(), PlatformError>>>(
        &self,
        events: &EventSender,
        read: impl FnOnce(Reporter) -> F,
    ) -> Result<(), PlatformError> {
        let (unconfirmed, mut queue) = mpsc::channel(MAX_UNCONFIRMED);
        let reading = async move {
            let reporter = Reporter { events: events.clone(), unconfirmed: unconfirmed.clone() };
            tokio::select! {
                ending = read(reporter) => ending,
                () = unconfirmed.closed() => Err(PlatformError::NotStored),
            }
        };
        let confirming = async {
            let mut has_failed = false;
            while let Some((receipt, position)) = queue.recv().await {
                if let Some(receipt) = receipt {
                    has_failed |= receipt.await.is_err();
                }
                if has_failed {
                    queue.close();
                } else {
                    self.position.send_if_modified(|old| std::mem::replace(old, position) != *old);
                }
            }
        };
        tokio::join!(reading, confirming).0
    }
}
