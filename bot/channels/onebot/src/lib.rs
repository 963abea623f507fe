//! Connects the chat layer to QQ through OneBot v11, as NapCat and its kin speak it.
//!
//! Its items serve the `vicky` program alone, which pins this version.

mod accounts;
mod adapter;
mod client;
mod config;
mod dial;
mod error;
mod event;
mod forwards;
mod history;
mod link;
mod listen;
#[cfg(test)]
#[path = "../../../../tests/support/mangled.rs"]
mod mangled;
mod mutes;
mod posted_media;
mod problems;
mod qq;
mod receiving;
mod requests;
mod segment;
mod sending;
mod tools;
mod upload;

pub use adapter::OneBot;
pub use config::{OneBotConfig, Server};
pub use dial::{Account, probe};
pub use error::{ActionError, LinkError};
pub use tools::GROUP as TOOL_GROUP;
