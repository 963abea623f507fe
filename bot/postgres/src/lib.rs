//! Every storage trait on PostgreSQL with pgvector. The database also does all the coordinating.
//!
//! The Rust items serve the `vicky` program alone, which pins this version.

mod address;
mod chat_log;
mod cluster;
mod database;
mod erasing;
mod history;
mod import;
mod inbox;
mod membership;
mod migrations;
mod notes;
mod outbox;
mod state;
mod text;

pub use self::{database::Postgres, import::Import};
