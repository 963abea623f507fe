//! Sends the rows of the outbox, with one worker for each chat and account.

mod batch;
mod mailboxes;
mod page;
mod push_quota;
mod worker;

use std::{convert::Infallible, sync::Arc, time::Duration};

use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::task::TaskTracker;
use vicky_core::{Agent, ConversationId, coordination::Signal};

use self::{mailboxes::Mailboxes, worker::SendWorker};
use crate::{
    components::Components,
    nodes,
    outbox::{OnOutcome, QueueId},
};

/// How often the store is asked for rows that have no worker. Among several nodes, this is how soon
/// one takes over from another.
const SWEEP_INTERVAL: Duration = Duration::from_secs(60);
const SWEEP_INTERVAL_AMONG_NODES: Duration = Duration::from_secs(2);
/// The last part of a shutdown's time is for the sends that are in flight, and no new one begins.
const IN_FLIGHT_GRACE: Duration = Duration::from_secs(1);

/// Starts the send workers.
pub(crate) struct Dispatcher {
    components: Arc<Components>,
    agent: Agent,
    mailboxes: Arc<Mailboxes>,
    workers: TaskTracker,
}

impl Dispatcher {
    pub(crate) fn new(components: Arc<Components>, agent: Agent) -> Self {
        Self { components, agent, mailboxes: Arc::default(), workers: TaskTracker::new() }
    }

    pub(crate) async fn run(&self) -> Infallible {
        let write = self.components.outbox.keep_writing(|row| {
            self.wake(row.queue, row.on_outcome.map(|callback| (row.key, callback)));
        });
        tokio::join!(write, self.keep_sweeping(), self.follow_other_nodes()).0
    }

    /// Has a queue's worker read the store again, if this node is the one to send.
    fn wake(&self, queue: QueueId, callback: Option<(String, OnOutcome)>) {
        let Some(platform) = self.components.platforms.of(&queue.conversation) else { return };
        let account = platform.ids.account_in(&queue.route).unwrap_or_default();
        let sender = nodes::node_for(&self.agent, &platform.ids, &queue.conversation, account);
        if sender.is_none_or(|node| node == self.agent.node())
            && self.mailboxes.deliver(&queue, callback)
        {
            let (components, agent) = (Arc::clone(&self.components), self.agent.clone());
            let (platform, mailboxes) = (Arc::clone(platform), Arc::clone(&self.mailboxes));
            self.workers
                .spawn(SendWorker::new(components, agent, platform, mailboxes, queue).run());
        }
    }

    /// Finds what an earlier run or another node has left.
    async fn keep_sweeping(&self) -> Infallible {
        let is_alone = self.agent.cluster().is_none();
        loop {
            let backlogs = self.components.outbox.store.backlogs().await;
            let may_rest = is_alone && backlogs.is_ok();
            if let Ok(backlogs) = backlogs {
                self.components.outbox.note_backlogs(&backlogs);
                for backlog in backlogs {
                    let queue =
                        QueueId { conversation: backlog.conversation, route: backlog.route };
                    self.wake(queue, None);
                }
            }
            sleep(if may_rest { SWEEP_INTERVAL } else { SWEEP_INTERVAL_AMONG_NODES }).await;
        }
    }

    async fn follow_other_nodes(&self) {
        let Some(mut signals) = self.agent.cluster().map(|cluster| cluster.signals()) else {
            return;
        };
        loop {
            if let Signal::Outbox(conversation) = signals.next().await
                && let Ok(conversation) = conversation.parse::<ConversationId>()
                && let Some(platform) = self.components.platforms.of(&conversation)
            {
                for (account, _) in platform.accounts() {
                    let route = platform.ids.route(&account);
                    self.wake(QueueId { conversation: conversation.clone(), route }, None);
                }
            }
        }
    }

    /// Sends what can be sent before `deadline`. The rest stays stored for the next start.
    pub(crate) async fn shut_down(&self, deadline: Instant) {
        let drain = async {
            self.components.outbox.flush().await;
            self.mailboxes.draining.cancel();
            self.workers.close();
            self.workers.wait().await;
        };
        timeout_at(deadline - IN_FLIGHT_GRACE, drain).await.ok();
        self.mailboxes.draining.cancel();
        self.mailboxes.stopped.cancel();
        self.workers.close();
        timeout_at(deadline, self.workers.wait()).await.ok();
    }
}
