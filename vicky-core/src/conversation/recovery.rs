//! Finds the conversations that have open rows and need a worker: after a start, after an outage of
//! the store, and when another node has added rows or has died.

use std::{convert::Infallible, future::pending, sync::Arc, time::Duration};

use tokio::time::{Instant, sleep, sleep_until};

use super::row::RETRY;
use crate::{
    agent::Agent,
    coordination::{Channel, Cluster, InboxStore, NodeId, Signal, Signals},
    identity::ConversationId,
    store::StoreError,
};

/// How often a node of a cluster looks for leases, in case it has missed a signal.
const CLUSTER_POLL: Duration = Duration::from_secs(1);
/// A message that a platform delivers again within this time is recognised.
const FINISHED_ROWS_KEPT: Duration = Duration::from_secs(3600);
/// The first clean-up also comes only after this time, because platforms deliver again at a start.
const CLEAN_UP_INTERVAL: Duration = Duration::from_secs(600);

impl Agent {
    /// The other nodes, or none if this process is the only one that serves.
    ///
    /// [Unstable](crate#stability).
    pub fn cluster(&self) -> Option<&dyn Cluster> {
        self.conversations().cluster()
    }

    /// This process, among the nodes.
    ///
    /// [Unstable](crate#stability).
    pub fn node(&self) -> NodeId {
        self.inbox().map_or(0, |inbox| inbox.node())
    }

    /// Where submitted messages are stored, if anywhere.
    pub fn inbox(&self) -> Option<&Arc<dyn InboxStore>> {
        self.conversations().inbox.as_ref()
    }

    /// Hands submitted and stored messages to `channel`, and looks after the inbox while it is polled.
    pub async fn serve(&self, channel: Arc<dyn Channel>) -> Infallible {
        let conversations = self.conversations();
        conversations.channel.send_replace(Some((Arc::clone(&channel), Instant::now())));
        let Some(inbox) = self.inbox() else { return pending().await };
        tokio::select! {
            never = self.recover(&**inbox, &*channel) => never,
            never = clean_up(&**inbox) => never,
        }
    }

    async fn recover(&self, inbox: &dyn InboxStore, channel: &dyn Channel) -> Infallible {
        let conversations = self.conversations();
        let mut signals = inbox.cluster().map(Cluster::signals);
        let (mut node, mut has_failed) = (inbox.node(), false);
        while !self.is_closing() {
            if let Some(cluster) = inbox.cluster() {
                cluster.advertise(channel.routes());
            }
            if std::mem::replace(&mut node, inbox.node()) != node {
                conversations.wake_workers();
            }
            let outcome = self.wake_lease_holders(inbox, node).await;
            if let Err(error) = &outcome
                && !has_failed
            {
                tracing::warn!("stored messages cannot be taken up for now: {error}");
            }
            has_failed = outcome.is_err();
            if has_failed {
                sleep(RETRY).await;
                continue;
            }
            tokio::select! {
                () = conversations.recover.notified() => sleep(RETRY).await,
                () = self.follow_signals(signals.as_mut()) => {}
            }
        }
        pending().await
    }

    async fn wake_lease_holders(
        &self,
        inbox: &dyn InboxStore,
        node: NodeId,
    ) -> Result<(), StoreError> {
        for lease in inbox.leases(node).await? {
            self.with_worker(&lease.conversation, |_, list| {
                if lease.has_stopped || lease.newest > list.newest_row || !list.may_write {
                    list.mark_stale();
                }
            });
        }
        Ok(())
    }

    /// Passes on news of single conversations, and returns when it is time to look at all leases.
    async fn follow_signals(&self, signals: Option<&mut Signals>) {
        let Some(signals) = signals else { return pending().await };
        let next_poll = Instant::now() + CLUSTER_POLL;
        loop {
            let signal = tokio::select! {
                signal = signals.next() => signal,
                () = sleep_until(next_poll) => return,
            };
            match signal {
                Signal::Inbox(Some(id)) if let Ok(id) = id.parse::<ConversationId>() => {
                    self.with_worker(&id, |_, list| list.mark_stale());
                }
                Signal::Inbox(_) | Signal::Gap => return,
                _ => {}
            }
        }
    }
}

async fn clean_up(inbox: &dyn InboxStore) -> Infallible {
    loop {
        sleep(CLEAN_UP_INTERVAL).await;
        if let Err(error) = inbox.discard_finished(FINISHED_ROWS_KEPT).await {
            tracing::warn!("finished messages cannot be deleted from the inbox: {error}");
        }
    }
}
