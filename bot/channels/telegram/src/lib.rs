//! Connects the chat layer to Telegram through the Bot API, with long polling.
//!
//! Its items serve the `vicky` program alone, which pins this version.

mod adapter;
mod api;
mod config;
mod error;
mod formatting;
mod incoming;
mod markdown;
mod polling;
mod sending;
mod wire;

pub use adapter::{PLATFORM, Telegram, probe};
pub use config::TelegramConfig;
pub use error::TelegramError;
pub use wire::BotAccount;
