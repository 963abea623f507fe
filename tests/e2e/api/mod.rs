//! The HTTP API and the bridge.

mod access;
mod bridge;
mod chat;
mod clients;
mod managing;
mod sessions;
