//! What the dispatcher tells the send workers.

use std::collections::HashMap;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::outbox::{OnOutcome, QueueId};

#[derive(Default)]
struct Mailbox {
    has_new_rows: bool,
    /// Each with the key of its row.
    callbacks: Vec<(String, OnOutcome)>,
}

#[derive(Default)]
pub(super) struct Mailboxes {
    /// A queue is in here for as long as it has a worker.
    open: Mutex<HashMap<QueueId, Mailbox>>,
    /// Is cancelled when a shutdown begins. Then a worker that would have to wait long ends.
    pub(super) draining: CancellationToken,
    /// Is cancelled when no further send may begin.
    pub(super) stopped: CancellationToken,
}

impl Mailboxes {
    /// Says that a queue has new rows. Gives true if the caller must start a worker for it.
    pub(super) fn deliver(&self, queue: &QueueId, callback: Option<(String, OnOutcome)>) -> bool {
        let mut open = self.open.lock();
        let needs_worker = !open.contains_key(queue);
        let mailbox = open.entry(queue.clone()).or_default();
        mailbox.has_new_rows = true;
        mailbox.callbacks.extend(callback);
        needs_worker
    }

    /// Moves the callbacks to the worker, and says whether rows have come since it last asked.
    pub(super) fn collect(
        &self,
        queue: &QueueId,
        callbacks: &mut HashMap<String, OnOutcome>,
    ) -> bool {
        let mailbox = self.open.lock().get_mut(queue).map(std::mem::take).unwrap_or_default();
        callbacks.extend(mailbox.callbacks);
        mailbox.has_new_rows
    }

    /// Ends a queue's worker unless rows have come, and says whether it has.
    pub(super) fn close_if_empty(&self, queue: &QueueId) -> bool {
        let mut open = self.open.lock();
        open.get(queue).is_none_or(|mailbox| !mailbox.has_new_rows) && {
            open.remove(queue);
            true
        }
    }

    pub(super) fn close(&self, queue: &QueueId) {
        let mailbox = self.open.lock().remove(queue);
        drop(mailbox);
    }
}
