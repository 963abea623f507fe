//! Carries events between nodes. They are written to a table, and a signal tells the nodes to read it.

use std::{
    collections::{HashMap, hash_map::Entry},
    convert::Infallible,
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use tokio::time::{Instant, interval, sleep};
use tokio_util::task::TaskTracker;
use vicky_core::{
    Agent, ConversationId, StoreError,
    coordination::{EventBatch, NodeId, Signal},
};

use crate::{
    feed::{Feed, Feeds, Item, moment},
    sessions::is_sessionless,
};

/// A model's stream would otherwise cost a write for each word.
const GATHER: Duration = Duration::from_millis(25);
const RETRY: Duration = Duration::from_millis(500);
const READ_ANYWAY: Duration = Duration::from_secs(30);

pub(crate) struct Relay {
    agent: Agent,
    tasks: TaskTracker,
    /// A topic is in here for as long as a task is writing it.
    unwritten: Mutex<HashMap<String, Vec<(NodeId, Item)>>>,
}

/// One conversation's events in the database.
pub(crate) struct Topic {
    relay: Arc<Relay>,
    name: String,
    /// The id of the last that was read, and when.
    read: tokio::sync::Mutex<Option<(u64, Instant)>>,
}

impl Relay {
    pub(crate) fn new(agent: Agent, tasks: TaskTracker) -> Arc<Self> {
        Arc::new(Self { agent, tasks, unwritten: Mutex::default() })
    }

    /// None if no other node could ask for its events.
    pub(crate) fn topic(self: &Arc<Self>, chat: &ConversationId) -> Option<Topic> {
        self.agent.cluster().filter(|_| !is_sessionless(chat))?;
        Some(Topic { relay: Arc::clone(self), name: chat.to_string(), read: Default::default() })
    }

    async fn write(self: Arc<Self>, topic: String) -> Option<()> {
        let cluster = self.agent.cluster()?;
        let take = || {
            let mut unwritten = self.unwritten.lock();
            let items =
                Some(std::mem::take(unwritten.get_mut(&topic)?)).filter(|it| !it.is_empty());
            items.or_else(|| unwritten.remove(&topic).and(None))
        };
        while let Some(items) = take() {
            for batch in items.chunk_by(|(one, _), (other, _)| one == other) {
                let ((node, _), token) = (batch.first()?, fastrand::i64(..));
                let body = serde_json::to_string(&Vec::from_iter(batch.iter().map(|(_, it)| it)))
                    .unwrap_or_default();
                while cluster
                    .publish(*node, &topic, token, batch.len() as u32, &body)
                    .await
                    .is_err()
                {
                    sleep(RETRY).await;
                }
            }
            sleep(GATHER).await;
        }
        None
    }
}

impl Topic {
    pub(crate) fn publish(&self, item: Item) {
        let mut unwritten = self.relay.unwritten.lock();
        let line = unwritten.entry(self.name.clone());
        if let Entry::Vacant(_) = line {
            self.relay.tasks.spawn(Arc::clone(&self.relay).write(self.name.clone()));
        }
        line.or_default().push((self.relay.agent.node(), item));
    }

    pub(crate) async fn fill(&self, feed: &Feed) -> Result<(), StoreError> {
        let Some(cluster) = self.relay.agent.cluster() else { return Ok(()) };
        let (mut read, life) = (self.read.lock().await, cluster.keeps_events_for());
        if read.is_none_or(|(_, when)| when.elapsed() > life) {
            let oldest = moment().saturating_sub(life.as_micros() as u64);
            feed.skip_to(oldest);
            *read = Some((oldest, Instant::now()));
        }
        while let Some((last, when)) = &mut *read {
            let batches = cluster.events(&self.name, *last).await?;
            for EventBatch { first_id, body } in &batches {
                let items: Vec<Item> = serde_json::from_str(body).unwrap_or_default();
                items
                    .into_iter()
                    .zip(*first_id..)
                    .for_each(|(item, id)| feed.keep(Item { id, ..item }));
                *last = *first_id;
            }
            *when = Instant::now();
            if batches.len() < EventBatch::PAGE {
                break;
            }
        }
        Ok(())
    }
}

/// Keeps the feeds that have listeners up to date, for as long as it is polled.
pub(crate) async fn follow(feeds: &Feeds) -> Infallible {
    let Some(cluster) = feeds.relay.agent.cluster() else { return std::future::pending().await };
    let (mut signals, mut tick) = (cluster.signals(), interval(READ_ANYWAY));
    loop {
        let chat = tokio::select! {
            _ = tick.tick() => None,
            signal = signals.next() => match signal {
                Signal::Events(topic) if let Ok(chat) = topic.parse() => Some(chat),
                Signal::Gap => None,
                _ => continue,
            },
        };
        for feed in feeds.opened(chat.as_ref()) {
            tokio::spawn(async move { feed.catch_up().await });
        }
    }
}
