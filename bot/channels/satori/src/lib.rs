//! Connects the chat layer to Feishu, Discord, KOOK and the other platforms behind a Satori server.
//!
//! One link carries several logins, and two platforms may use the same ids. So each id that leaves
//! this crate starts with its platform's name, as in `discord:42`.
//!
//! Its items serve the `vicky` program alone, which pins this version.

mod adapter;
mod api;
mod config;
mod events;
mod incoming;
mod login;
mod media;
mod reading;
#[cfg(test)]
mod tests;
mod writing;

pub use adapter::{Satori, probe};
pub use config::{PLATFORM, SatoriConfig, TITLE};
