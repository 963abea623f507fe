//! When this node has heard each of the latest messages.
//!
//! Every node hears a chat's messages, and the row has the time of whichever node stored it first.
//! Chatter, answers, requests for approval and erasings have the time of the node that works on the
//! chat. To be in order with those, a stored message takes the time of that node's own copy.

use std::{num::NonZeroUsize, time::Duration};

use chrono::{DateTime, FixedOffset};
use lru::LruCache;
use parking_lot::Mutex;
use tokio::{sync::Notify, time::timeout};

use super::row::Row;
use crate::{inbound::Inbound, store::StoreError, text::fingerprint};

const MAX_REMEMBERED: NonZeroUsize = NonZeroUsize::MIN.saturating_add(8191);
/// A row waits for this node's copy until it is this old. The copy may never come.
const MAX_COPY_DELAY: Duration = Duration::from_secs(1);

pub(super) struct Arrivals {
    /// By the hash of each message's key.
    times: Mutex<LruCache<u64, DateTime<FixedOffset>>>,
    added: Notify,
}

impl Default for Arrivals {
    fn default() -> Self {
        Self { times: LruCache::sparse(MAX_REMEMBERED).into(), added: Notify::new() }
    }
}

impl Arrivals {
    pub(super) fn note(&self, key: &str, time: DateTime<FixedOffset>) {
        self.times.lock().get_or_insert(fingerprint(&[key]), || time);
        self.added.notify_waiters();
    }

    /// Gives a row's message the time of this node's copy, if that comes. The history knows a turn
    /// by its time, so the new one is saved first, and a row that was taken before keeps its own.
    pub(super) async fn adopt_time(
        &self,
        row: &mut Row,
        inbound: &mut Inbound,
    ) -> Result<(), StoreError> {
        if !row.expects_copy || row.is_resumed {
            return Ok(());
        }
        let patience = MAX_COPY_DELAY.saturating_sub(row.age());
        match timeout(patience, self.time_of(&row.key)).await {
            Ok(time) if time != inbound.sent_at => {
                (inbound.sent_at, row.progress.sent_at) = (time, Some(time));
                row.save_progress().await
            }
            _ => Ok(()),
        }
    }

    async fn time_of(&self, key: &str) -> DateTime<FixedOffset> {
        let hash = fingerprint(&[key]);
        loop {
            let added = self.added.notified();
            if let Some(time) = self.times.lock().peek(&hash) {
                return *time;
            }
            added.await;
        }
    }
}
