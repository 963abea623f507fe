//! What lets messages outlast a process, and several processes share one database.
//!
//! A message that [`Agent::receive`](crate::Agent::receive) is handling ends with the process. To
//! have it answered after a crash:
//!
//! 1. Give the agent an [inbox](crate::AgentBuilder::inbox), such as its `SqliteStore`.
//! 2. Poll [`Agent::serve`](crate::Agent::serve) with a [`Channel`], which gives each message a [`Responder`].
//! 3. Hand messages in with [`Agent::submit`](crate::Agent::submit).
//!
//! After a restart, the channel gets each unfinished message again, and its turn goes on where it
//! was. A call that had begun is never run again. An answer may be emitted again, under the same [`Tag`].
//!
//! The methods and rows of the storage traits [`InboxStore`], [`OutboxStore`], [`ChatLogStore`] and
//! [`Cluster`] are [unstable](crate#stability).

mod channel;
mod chat_log;
mod cluster;
mod inbox;
mod outbox;

pub use self::{
    channel::{Accepted, Channel, Handling, Opened, Phase, Queued, Responder, Submission, Tag},
    chat_log::{ChatLogRow, ChatLogStore},
    cluster::{Cluster, EventBatch, Member, NodeId, Reserved, Signal, Signals},
    inbox::{
        InboxRow, InboxStore, Lease, NewInboxRow, RowSummary, StateChange, SyncRequest, Synced,
    },
    outbox::{Backlog, NewOutboxRow, OutboxRow, OutboxStore, SendResult},
};
