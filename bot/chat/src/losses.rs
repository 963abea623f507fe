//! Tells the admins of messages that were given up, in at most one report a minute.
//!
//! The loss of a send is stored until its report is in the outbox. So a crash may have it reported
//! twice, but does not keep it from the admins.

use std::{collections::HashSet, convert::Infallible, sync::Arc, time::Duration};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::{sync::Notify, time::sleep};
use vicky_core::{ConversationId, StateStore, StoreError};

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
}

/// The losses that the admins have yet to hear of.
#[derive(Default)]
struct Report {
    count: usize,
    /// The first loss of each of the first few chats.
    examples: Vec<Loss>,
    /// The keys of the losses that are stored.
    keys: HashSet<String>,
}

pub(crate) struct Losses {
    store: Arc<dyn StateStore>,
    settings: LiveSettings,
    alerts: Arc<Alerts>,
    outbox: Arc<Outbox>,
    next_report: Mutex<Report>,
    has_losses: Notify,
}

impl Losses {
    pub(crate) fn new(
        store: Arc<dyn StateStore>,
        settings: LiveSettings,
        alerts: Arc<Alerts>,
        outbox: Arc<Outbox>,
    ) -> Self {
        let (next_report, has_losses) = Default::default();
        Self { store, settings, alerts, outbox, next_report, has_losses }
    }

    /// Adds messages that never had a row in the outbox to the next report. They are not stored.
    pub(crate) fn count(&self, loss: Loss) {
        self.add(None, loss);
    }

    /// Stores the loss of the outbox row with this key, and adds it to the next report.
    pub(crate) async fn record(&self, key: &str, loss: Loss) {
        let json = serde_json::to_string(&loss).unwrap_or_default();
        if let Err(error) = self.store.put(NAMESPACE, key, Some(&json)).await {
            tracing::warn!("the loss of a message to {} was not stored: {error}", loss.chat);
        }
        self.add(Some(key.to_owned()), loss);
    }

    fn add(&self, key: Option<String>, loss: Loss) {
        let mut report = self.next_report.lock();
        // After a crash, a worker may give up a row again whose loss is already stored.
        if key.is_some_and(|key| !report.keys.insert(key)) {
            return;
        }
        report.count += loss.count;
        if report.examples.len() < MAX_CHATS_IN_REPORT
            && report.examples.iter().all(|other| other.chat != loss.chat)
        {
            report.examples.push(loss);
        }
        self.has_losses.notify_one();
    }

    async fn load(&self) -> Result<(), StoreError> {
        for (key, json) in self.store.list(NAMESPACE, "").await? {
            if let Ok(loss) = serde_json::from_str(&json) {
                self.add(Some(key), loss);
            }
        }
        Ok(())
    }

    /// Reports what an earlier run has left, and then the new losses.
    pub(crate) async fn keep_reporting(&self) -> Infallible {
        if let Err(error) = self.load().await {
            tracing::warn!("the stored losses were not read: {error}");
        }
        loop {
            self.has_losses.notified().await;
            if self.report().await {
                sleep(REPORT_INTERVAL).await;
            }
        }
    }

    /// Tells the admins at once, and says whether there was anything to tell.
    pub(crate) async fn report(&self) -> bool {
        let Report { count, examples, keys } = std::mem::take(&mut *self.next_report.lock());
        if count == 0 {
            return false;
        }
        let headline = self.settings.now().language.pick(
            format!("Messages that were not delivered, or may not have been: {count}."),
            format!("有 {count} 条消息未送达，或不确定是否送达。"),
        );
        let lines = examples.iter().map(|Loss { chat, cause, .. }| format!("\n{chat}: {cause}"));
        self.alerts.tell_of_error(&(headline + &String::from_iter(lines)));
        self.outbox.flush().await;
        for key in keys {
            if let Err(error) = self.store.put(NAMESPACE, &key, None).await {
                tracing::warn!("lost messages will be reported again at the next start: {error}");
                break;
            }
        }
        true
    }
}
