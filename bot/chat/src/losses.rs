//! Tells the admins of messages that were given up, in at most one report a minute from each node.
//!
//! The loss of a send is stored until its report is in the outbox, and any node may report it. So a
//! crash may have it reported twice, but does not keep it from the admins.

use std::{convert::Infallible, sync::Arc, time::Duration};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};
use vicky_core::{ConversationId, StateStore};

use crate::{
    alerts::{Alerts, first_line},
    outbox::Outbox,
    settings::LiveSettings,
};

const NAMESPACE: &str = "losses";
const REPORT_INTERVAL: Duration = Duration::from_secs(60);
const MAX_CHATS_IN_REPORT: usize = 10;

/// Messages to one chat that were given up together. Released data must stay readable: only add to it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Loss {
    chat: String,
    count: usize,
    cause: String,
}

impl Loss {
    pub(crate) fn new(chat: &ConversationId, count: usize, cause: &str) -> Self {
        Self { chat: chat.to_string(), count, cause: first_line(cause) }
    }

    /// The admins are not told of what the test group loses.
    fn is_reported(&self) -> bool {
        !self.chat.parse().is_ok_and(|chat| crate::ids::is_test_chat(&chat))
    }
}

#[derive(Default)]
struct Report {
    count: usize,
    /// The first loss of each of the first few chats.
    examples: Vec<Loss>,
}

impl Report {
    fn add(&mut self, loss: Loss) {
        if !loss.is_reported() {
            return;
        }
        self.count += loss.count;
        if self.examples.len() < MAX_CHATS_IN_REPORT
            && self.examples.iter().all(|other| other.chat != loss.chat)
        {
            self.examples.push(loss);
        }
    }
}

pub(crate) struct Losses {
    store: Arc<dyn StateStore>,
    settings: LiveSettings,
    alerts: Arc<Alerts>,
    outbox: Arc<Outbox>,
    /// The part of the next report that is not in the store.
    unstored: Mutex<Report>,
    has_losses: Notify,
}

impl Losses {
    pub(crate) fn new(
        store: Arc<dyn StateStore>,
        settings: LiveSettings,
        alerts: Arc<Alerts>,
        outbox: Arc<Outbox>,
    ) -> Self {
        let (unstored, has_losses) = Default::default();
        Self { store, settings, alerts, outbox, unstored, has_losses }
    }

    /// Adds a loss to the next report without storing it.
    pub(crate) fn count(&self, loss: Loss) {
        self.unstored.lock().add(loss);
        self.has_losses.notify_one();
    }

    /// Stores the loss of the outbox row with this key for the next report.
    pub(crate) async fn record(&self, key: &str, loss: Loss) {
        if !loss.is_reported() {
            return;
        }
        let json = serde_json::to_string(&loss).unwrap_or_default();
        match self.store.put(NAMESPACE, key, Some(&json)).await {
            Ok(()) => self.has_losses.notify_one(),
            Err(error) => {
                tracing::warn!("the loss of a message to {} was not stored: {error}", loss.chat);
                self.count(loss);
            }
        }
    }

    /// Reports new losses, and those that an earlier run or another node has left.
    pub(crate) async fn keep_reporting(&self) -> Infallible {
        loop {
            if self.report().await {
                sleep(REPORT_INTERVAL).await;
            } else {
                timeout(REPORT_INTERVAL, self.has_losses.notified()).await.ok();
            }
        }
    }

    /// Tells the admins at once, and says whether there was anything to tell.
    pub(crate) async fn report(&self) -> bool {
        // What cannot be read now stays stored for a later report.
        let stored = self.store.list(NAMESPACE, "").await.unwrap_or_default();
        let mut report = std::mem::take(&mut *self.unstored.lock());
        for loss in stored.iter().filter_map(|(_, json)| serde_json::from_str(json).ok()) {
            report.add(loss);
        }
        let Report { count, examples } = report;
        if count == 0 {
            return false;
        }
        let headline = self.settings.now().language.texts().alert_losses(count);
        let lines = examples.iter().map(|Loss { chat, cause, .. }| format!("\n{chat}: {cause}"));
        self.alerts.tell_of_error(&(headline + &String::from_iter(lines)));
        self.outbox.flush().await;
        for (key, _) in stored {
            if let Err(error) = self.store.put(NAMESPACE, &key, None).await {
                tracing::warn!("lost messages will be reported again: {error}");
                break;
            }
        }
        true
    }
}
