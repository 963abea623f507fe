//! Connects the chat layer to QQ's groups and private chats through Tencent's official bot API.
//!
//! Its items serve the `vicky` program alone, which pins this version.

mod adapter;
mod api;
mod config;
mod formatting;
mod gateway;
mod incoming;
mod sending;
mod uploading;

pub use adapter::{QqBot, probe};
pub use config::{PLATFORM, QqBotConfig, TITLE};
