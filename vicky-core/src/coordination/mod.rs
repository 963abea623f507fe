//! What lets messages outlast a process, and several processes share one database.
//!
//! It serves the `vicky` program, which pins this version, and may change in any release.

mod channel;
mod chat_log;
mod cluster;
mod inbox;
mod outbox;

pub use self::{
    channel::{Accepted, Channel, Handling, Opened, Phase, Queued, Responder, Submission, Tag},
    chat_log::{ChatLogRow, ChatLogStore},
    cluster::{Cluster, EventBatch, Member, NodeId, Reserved, Signal, Signals},
    inbox::{InboxRow, InboxStore, Lease, NewInboxRow, RowSummary, SyncRequest, Synced},
    outbox::{Backlog, NewOutboxRow, OutboxRow, OutboxStore, SendResult},
};
