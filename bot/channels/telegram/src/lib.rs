//! Connects the chat layer to Telegram through the Bot API, with long polling.
//!
//! Its items serve the `vicky` program alone, which pins this version.

mod adapter;
mod api;
mod config;
mod formatting;
mod incoming;
mod markdown;
mod polling;
mod sending;
mod wire;

pub use adapter::{Telegram, probe};
pub use config::{PLATFORM, TelegramConfig};
pub use wire::BotAccount;
