//! A job's hold on its entry in the list.

use std::{
    future::poll_fn,
    pin::Pin,
    sync::{Arc, atomic::Ordering},
    task::Poll,
};

use futures_util::{
    FutureExt,
    future::{AbortHandle, Abortable},
};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::{
    Conversation,
    list::{Author, Entry, List, Stage},
};
use crate::{agent::Agent, store::StoreError};

/// Moves one entry through its stages. Dropping it removes the entry, and writes nothing.
pub(super) struct EntryHandle {
    pub(super) agent: Agent,
    conversation: Arc<Conversation>,
    pub(super) id: u64,
    /// Asks the job to end as aborted.
    pub(super) cancel: CancellationToken,
    changed: Arc<Notify>,
}

/// Where a new entry goes.
pub(super) struct Slot<'a> {
    pub(super) agent: &'a Agent,
    pub(super) conversation: &'a Arc<Conversation>,
    pub(super) list: &'a mut List,
    pub(super) index: usize,
}

impl Slot<'_> {
    /// Adds an entry, and has the worker start its job. The caller must then call [`List::advance`].
    pub(super) fn fill<F: Future<Output = ()> + Send + 'static>(
        self,
        stage: Stage,
        author: Option<Author>,
        set_up: impl FnOnce(&mut Entry),
        job: impl FnOnce(EntryHandle) -> F,
    ) {
        let Self { agent, conversation, list, index } = self;
        let (abandon, registration) = AbortHandle::new_pair();
        let mut entry = Entry::new(list.next_id(), stage, author, abandon);
        set_up(&mut entry);
        agent.conversations().entries.fetch_add(1, Ordering::Relaxed);
        let handle = EntryHandle {
            agent: agent.clone(),
            conversation: Arc::clone(conversation),
            id: entry.id,
            cancel: entry.cancel.clone(),
            changed: Arc::clone(&entry.changed),
        };
        list.entries.insert(index, entry);
        list.new_jobs.push(Abortable::new(job(handle), registration).map(drop).boxed());
        list.has_jobs.notify_one();
    }
}

impl EntryHandle {
    pub(super) fn with_list<T>(&self, apply: impl FnOnce(&mut List) -> T) -> T {
        apply(&mut self.conversation.list.lock())
    }

    pub(super) fn with_entry<T>(&self, apply: impl FnOnce(&mut Entry) -> T) -> Option<T> {
        self.with_list(|list| list.get(self.id).map(apply))
    }

    pub(super) fn set_stage(&self, stage: Stage) {
        self.with_list(|list| list.set_stage(self.id, stage));
    }

    /// Waits until the list has moved the entry to `stage`.
    pub(super) async fn wait_for(&self, stage: Stage) {
        self.wait_until(|list| list.get(self.id).is_some_and(|entry| entry.stage == stage)).await;
    }

    /// Fails if the entry has reached `Running` only to report that the lease could not be had.
    pub(super) fn check_lease(&self) -> Result<(), StoreError> {
        self.with_entry(|entry| entry.lease_error.take()).flatten().map_or(Ok(()), Err)
    }

    /// `is_met` is checked again whenever the list wakes the entry.
    pub(super) async fn wait_until(&self, is_met: impl Fn(&mut List) -> bool) {
        while !self.with_list(&is_met) {
            self.changed.notified().await;
        }
    }

    /// Runs a command up to its first wait. What it adds to the queue meanwhile takes the command's
    /// own place in the order, so `/ctx clear` clears before the message that follows it.
    pub(super) async fn start_command<F: Future>(&self, mut work: Pin<&mut F>) -> Poll<F::Output> {
        let starting = tokio::task::try_id().map(|task| (self.id, task));
        self.with_list(|list| list.starting_command = starting);
        let first_poll = poll_fn(|context| Poll::Ready(work.as_mut().poll(context))).await;
        self.with_list(|list| list.starting_command = None);
        first_poll
    }
}

impl Drop for EntryHandle {
    fn drop(&mut self) {
        self.agent.conversations().entries.fetch_sub(1, Ordering::Relaxed);
        // The entry may hold a sink whose destructor uses the agent, so it is dropped after the lock.
        let _entry = self.with_list(|list| list.remove(self.id));
    }
}
