//! What nodes must agree on besides the inbox and the outbox.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use tokio::sync::broadcast;

use crate::{meter::limits::Spending, store::StoreError};

/// One life of one process. A process that was taken for dead goes on under a new number.
pub type NodeId = i64;

/// A living node.
#[derive(Debug, Clone, PartialEq)]
pub struct Member {
    /// Its number.
    pub node: NodeId,
    /// The routes that it serves.
    pub routes: Vec<String>,
}

/// The outcome of [`Cluster::reserve`].
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Reserved {
    /// The tokens are set aside.
    Yes,
    /// Only other reservations are in the way.
    NotYet,
    /// The budget at this index has too little left.
    Exceeds(usize),
}

/// Events that were published together. Their ids count up from `first_id`.
#[derive(Debug, Clone, PartialEq)]
pub struct EventBatch {
    /// The id of the first event.
    pub first_id: u64,
    /// The events, as their publisher has written them.
    pub body: String,
}

impl EventBatch {
    /// The most that one call gives.
    pub const PAGE: usize = 200;
}

/// A hint that the tables have news. It carries none itself, so a lost one loses nothing.
#[derive(Debug, Clone, PartialEq)]
pub enum Signal {
    /// This node has rows to take in that conversation, or with none, perhaps in any.
    Inbox(Option<String>),
    /// That conversation has new rows in the outbox.
    Outbox(String),
    /// That topic has new events.
    Events(String),
    /// That namespace of the state has changed.
    State(String),
    /// Any may have been missed.
    Gap,
}

/// The signals for this node.
pub struct Signals(pub broadcast::Receiver<Signal>);

impl Signals {
    /// Waits for the next signal.
    pub async fn next(&mut self) -> Signal {
        match self.0.recv().await {
            Ok(signal) => signal,
            Err(broadcast::error::RecvError::Lagged(_)) => Signal::Gap,
            Err(broadcast::error::RecvError::Closed) => std::future::pending().await,
        }
    }
}

/// Coordinates the nodes that share one database.
#[async_trait]
pub trait Cluster: Send + Sync {
    /// Subscribes to signals from now on.
    fn signals(&self) -> Signals;

    /// Says which routes this node serves.
    fn advertise(&self, routes: Vec<String>);

    /// The living nodes, and whether that was confirmed so lately that this one cannot count as dead.
    fn members(&self) -> (Arc<[Member]>, bool);

    /// Asks the database whether a node still counts as alive.
    async fn is_alive(&self, node: NodeId) -> Result<bool, StoreError>;

    /// Whether the first to ask about `key` in the last hour gave this same `tag`.
    async fn is_first(&self, key: &str, tag: &str) -> Result<bool, StoreError>;

    /// Sets tokens aside under `id`. Each budget is a key of the usage, with its limit.
    async fn reserve(
        &self,
        id: &str,
        budgets: &[(String, u64)],
        tokens: u64,
    ) -> Result<Reserved, StoreError>;

    /// Adds to the usage. With a reservation, it does so only as it removes that, and can be repeated.
    async fn charge(
        &self,
        reservation: Option<&str>,
        amounts: &[(String, Spending)],
    ) -> Result<(), StoreError>;

    /// Adds `count` events to a topic, unless `node` is dead. With the same `token` it can be repeated.
    async fn publish(
        &self,
        node: NodeId,
        topic: &str,
        token: i64,
        count: u32,
        body: &str,
    ) -> Result<(), StoreError>;

    /// Some of the batches that begin after that id, in order. Ids are microseconds since 1970.
    async fn events(&self, topic: &str, after: u64) -> Result<Vec<EventBatch>, StoreError>;

    /// Deletes a topic's batches that begin at or before that id.
    async fn discard_events(&self, topic: &str, until: u64) -> Result<(), StoreError>;

    /// How long published events are kept.
    fn keeps_events_for(&self) -> Duration;
}
