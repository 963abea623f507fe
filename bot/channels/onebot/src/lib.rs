//! Connects a [`vicky_core::Agent`] to QQ through OneBot v11, as NapCat and its kin speak it.
//!
//! Its items serve the `vicky` program alone, which pins this version.
#![doc(hidden)]

mod accounts;
mod alerts;
mod arrival;
mod attachments;
mod breaker;
mod channel;
mod chat_log;
mod config;
mod dial;
mod error;
mod event;
mod frame;
mod hub;
mod inbox;
mod link;
mod listen;
mod markdown;
mod media;
mod outbox;
mod pictures;
mod qq;
mod requests;
mod segment;
mod sharing;
mod sink;
mod split;
mod tools;
mod upload;
mod wake;
mod why;

pub use channel::OneBot;
pub use config::{Allowed, OneBotConfig, Server};
pub use dial::{Account, probe};
pub use error::{ActionError, LinkError};
pub use event::Occurrence;
pub use tools::GROUP as TOOL_GROUP;
pub use wake::WakeRules;
