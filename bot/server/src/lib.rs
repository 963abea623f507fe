//! The HTTP API, the web console and the bridge of the `vicky` program.
//!
//! Its interface is the routes. The Rust items serve that program alone, which pins this version.
#![allow(missing_docs, reason = "the routes are documented instead, in the OpenAPI document")]

mod access;
mod bridge;
mod erasing;
mod error;
mod events;
mod feed;
pub mod host;
mod listen;
mod metrics;
mod openapi;
mod orders;
mod people;
mod relay;
mod responding;
mod route;
mod routes;
mod run_records;
mod runs;
mod server;
mod sessions;
mod settings;
mod sign_in;
mod sink;
mod test_group;
mod threads;
mod trace_search;
mod webhooks;

pub use self::{
    erasing::RunEraser,
    error::ApiError,
    server::{Listeners, Server},
    settings::{Bridge, CONSOLE_NAMESPACE, Key, ServerSettings},
    sign_in::{pairing_code, redeem_pairing_code, sign_in_link},
    test_group::TestGroup,
    threads::ThreadEraser,
    threads::prune_threads,
};
