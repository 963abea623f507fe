//! The one task of a conversation. It runs the jobs, and keeps the list in step with the inbox.

use std::{convert::Infallible, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures_util::{FutureExt, StreamExt, stream::FuturesUnordered};
use tokio::time::sleep;

use super::{
    Conversation,
    handle::Slot,
    list::{Entry, List, Stage},
    receiving,
    row::{RETRY, Row},
};
use crate::{
    agent::Agent,
    coordination::{Accepted, InboxStore, NodeId, SyncRequest, Synced},
    identity::ConversationId,
    store::StoreError,
};

/// While a database server is down, each new message is tried for this long.
const STORING_TIMEOUT: Duration = Duration::from_secs(20);
/// How often work that waits for another node's lease asks for it.
const LEASE_POLL: Duration = Duration::from_millis(100);
const MAX_ROWS_PER_WRITE: usize = 256;

impl Agent {
    /// Uses the list of a conversation, and starts its worker if it has none.
    pub(super) fn with_worker<T>(
        &self,
        id: &ConversationId,
        apply: impl FnOnce(&Arc<Conversation>, &mut List) -> T,
    ) -> T {
        let conversations = self.conversations();
        // The lock keeps an idle worker from ending before it has seen the change.
        let mut active = conversations.active.lock();
        let conversation = active.entry(id.clone()).or_insert_with(|| {
            let mut list = List::default();
            list.may_write = conversations.inbox.is_none();
            let conversation = Arc::new(Conversation { id: id.clone(), list: list.into() });
            conversations.workers.spawn(Worker::new(self, &conversation).run());
            conversation
        });
        apply(conversation, &mut conversation.list.lock())
    }
}

struct Worker {
    agent: Agent,
    conversation: Arc<Conversation>,
    /// The number under which this node holds the conversation's lease, while it does.
    lease: Option<NodeId>,
}

impl Worker {
    fn new(agent: &Agent, conversation: &Arc<Conversation>) -> Self {
        Self { agent: agent.clone(), conversation: Arc::clone(conversation), lease: None }
    }

    async fn run(mut self) {
        let conversation = Arc::clone(&self.conversation);
        tokio::select! {
            biased;
            never = run_jobs(&conversation) => match never {},
            () = self.follow_inbox() => {}
        }
    }

    /// Returns once the conversation has nothing left to do.
    async fn follow_inbox(&mut self) {
        let inbox = self.agent.conversations().inbox.clone();
        let needs_store = Arc::clone(&self.conversation.list.lock().needs_store);
        loop {
            if let Some(inbox) = &inbox {
                let has_lost_lease =
                    std::mem::take(&mut self.conversation.list.lock().has_lost_lease);
                if has_lost_lease || self.lease.is_some_and(|node| node != inbox.node()) {
                    self.abandon_rows();
                }
                if let Some(request) = self.next_request(inbox.node()) {
                    self.sync(inbox, request).await;
                    if self.conversation.list.lock().wants_lease() {
                        sleep(LEASE_POLL).await;
                    }
                    continue;
                }
                if self.lease.is_some() && self.conversation.list.lock().entries.is_empty() {
                    self.release(inbox).await;
                    continue;
                }
            }
            if self.retire() {
                return;
            }
            needs_store.notified().await;
        }
    }

    fn next_request(&self, node: NodeId) -> Option<SyncRequest> {
        let mut list = self.conversation.list.lock();
        let is_due = std::mem::take(&mut list.is_stale) || list.wants_lease();
        let unstored = || list.entries.iter().filter_map(|entry| entry.unstored.as_ref());
        let new_rows = Vec::from_iter(unstored().take(MAX_ROWS_PER_WRITE).map(|it| it.row.clone()));
        (is_due || !new_rows.is_empty()).then(|| SyncRequest {
            node,
            conversation: self.conversation.id.clone(),
            new_rows,
            after: list.newest_row,
            preferred: unstored().next().and_then(|first| first.preferred_node).unwrap_or(node),
        })
    }

    async fn sync(&mut self, inbox: &Arc<dyn InboxStore>, request: SyncRequest) {
        let (node, added) = (request.node, request.new_rows.len());
        // New messages only ever join the end, so these are the entries whose rows are being added.
        let ids = {
            let list = self.conversation.list.lock();
            let unstored = list.entries.iter().filter(|entry| entry.unstored.is_some());
            Vec::from_iter(unstored.take(added).map(|entry| entry.id))
        };
        match inbox.sync(request).await {
            Ok(synced) => {
                if self.lease.is_some() && !synced.has_lease {
                    self.abandon_rows();
                }
                self.lease = synced.has_lease.then_some(node);
                self.take_rows(inbox, node, synced, &ids);
            }
            Err(error) => {
                if self.refuse_rows(inbox.cluster().is_some(), &error, &ids) {
                    sleep(RETRY).await;
                }
            }
        }
    }

    /// Puts the rows into the list in the inbox's order. A row goes to the entry that has written it,
    /// and any other row gets a new entry.
    ///
    /// An entry with the same key and another payload is only a copy, such as a reminder that
    /// another node has fired first. It must not run in the row's place: the history would then know
    /// the turn by the copy's time, and after the next crash the row would not find its turn.
    fn take_rows(&self, inbox: &Arc<dyn InboxStore>, node: NodeId, synced: Synced, added: &[u64]) {
        let mut list = self.conversation.list.lock();
        let had_lease = std::mem::replace(&mut list.may_write, synced.has_lease);
        // A turn that another node or an earlier run has begun comes before anything that waits here.
        let is_takeover = !had_lease && synced.rows.first().is_some_and(|row| row.is_resumed);
        let is_newer = |entry: &Entry| match entry.stage {
            Stage::Storing => true,
            Stage::Ready => !had_lease,
            stage => is_takeover && stage < Stage::Ready,
        };
        let mut index = list.entries.iter().position(is_newer).unwrap_or(list.entries.len());
        for stored in &synced.rows {
            list.newest_row = stored.seq;
            let row = Row::new(inbox, node, stored);
            // An entry that has come since the request may stand behind messages with later rows.
            let is_its_entry = |entry: &Entry| {
                let written = entry.unstored.as_ref().map(|unstored| &unstored.row);
                written.is_some_and(|it| it.key == stored.key && it.payload == stored.payload)
                    && added.contains(&entry.id)
            };
            match list.entries.iter_mut().enumerate().skip(index).find(|(_, it)| is_its_entry(it)) {
                Some((position, entry)) => {
                    index = position;
                    entry.key = Some(stored.key.clone());
                    report_stored(entry, Ok(Some(row)));
                }
                None => {
                    let (agent, conversation) = (&self.agent, &self.conversation);
                    receiving::add_stored(
                        Slot { agent, conversation, list: &mut list, index },
                        stored,
                        row,
                    );
                    list.take_over_recall(index, &stored.key);
                }
            }
            index += 1;
        }
        for entry in &mut list.entries {
            if entry.unstored.is_some() && added.contains(&entry.id) {
                // The inbox had it already, its state change failed, or another node works on it.
                report_stored(entry, Ok(None));
            }
            if entry.key.as_ref().is_some_and(|it| synced.stopped.contains(it)) {
                entry.stop();
            }
        }
        list.advance();
    }

    /// Gives up on the new messages that have been tried for long enough. Says whether any are left.
    /// SQLite has already waited for its lock, so only a database server is tried again.
    fn refuse_rows(&self, is_server: bool, error: &StoreError, added: &[u64]) -> bool {
        let (mut list, mut retries) = (self.conversation.list.lock(), false);
        for entry in list.entries.iter_mut().filter(|entry| added.contains(&entry.id)) {
            let is_recent =
                entry.unstored.as_ref().is_some_and(|it| it.since.elapsed() < STORING_TIMEOUT);
            if is_server && is_recent {
                retries = true;
            } else {
                report_stored(entry, Err(error.clone()));
            }
        }
        list.advance();
        list.fail_next_without_lease(error);
        // The write may have taken effect, or the inbox may have rows that were to be read.
        self.agent.conversations().recover.notify_one();
        retries
    }

    /// Drops the jobs of all rows, because another node may be running them by now.
    fn abandon_rows(&mut self) {
        self.lease = None;
        let mut list = self.conversation.list.lock();
        let abandoned = Vec::from_iter(list.entries.extract_if(.., |entry| entry.key.is_some()));
        (list.may_write, list.newest_row) = (false, 0);
        list.advance();
        drop(list);
        for entry in abandoned {
            entry.abandon.abort();
        }
        self.agent.conversations().recover.notify_one();
    }

    async fn release(&mut self, inbox: &Arc<dyn InboxStore>) {
        let Some(node) = self.lease.take() else { return };
        {
            let mut list = self.conversation.list.lock();
            (list.may_write, list.newest_row) = (false, 0);
        }
        match inbox.release(node, &self.conversation.id).await {
            Ok(false) if !self.agent.is_closing() => self.conversation.list.lock().mark_stale(),
            // The recovery loop finds a lease that was not given up.
            _ => {}
        }
    }

    /// Ends the worker if it has nothing to do, and says whether it has.
    fn retire(&self) -> bool {
        let mut active = self.agent.conversations().active.lock();
        let list = self.conversation.list.lock();
        let is_idle = list.entries.is_empty() && !list.is_stale && self.lease.is_none();
        if is_idle {
            active.remove(&self.conversation.id);
        }
        is_idle
    }
}

/// Tells the sender and the job what has come of storing an entry's row.
fn report_stored(entry: &mut Entry, outcome: Result<Option<Row>, StoreError>) {
    let Some(unstored) = entry.unstored.take() else { return };
    let accepted = outcome.as_ref().map(|_| Accepted::Stored).map_err(|error| error.clone().into());
    unstored.receipt.send(accepted).ok();
    entry.stage = Stage::Finishing;
    if let Ok(Some(row)) = outcome {
        entry.stage = Stage::Stored;
        entry.restore(&row.progress);
        unstored.to_job.send(row).ok();
    }
}

/// All jobs share the worker's task, so none of them runs while another is between two waits.
async fn run_jobs(conversation: &Conversation) -> Infallible {
    let has_jobs = Arc::clone(&conversation.list.lock().has_jobs);
    let mut jobs = FuturesUnordered::new();
    loop {
        let new_jobs = std::mem::take(&mut conversation.list.lock().new_jobs);
        jobs.extend(new_jobs.into_iter().map(|job| AssertUnwindSafe(job).catch_unwind()));
        tokio::select! {
            biased;
            () = has_jobs.notified() => {}
            Some(ended) = jobs.next() => {
                if ended.is_err() {
                    tracing::error!("a message in {} ended with a panic", conversation.id);
                }
            }
        }
    }
}
