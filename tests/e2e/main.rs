//! The real binary, between a OneBot peer and a strict model server.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::indexing_slicing, clippy::panic)]

mod api;
mod busy;
mod chat;
mod conformance;
mod console;
mod delivery;
mod embedding;
mod forgetting;
mod mcp;
mod memory;
mod models;
mod onebot;
mod program;
mod promises;
mod qq_bot;
mod safety;
mod satori;
mod scripts;
#[path = "../support/mod.rs"]
mod support;
mod telegram;
mod work;

mod prelude {
    pub(crate) use rustix::process::Signal;
    pub(crate) use serde_json::{Value, json};

    pub(crate) use crate::support::{
        api::*,
        cluster::*,
        desk::*,
        dialect::Dialect,
        embeddings::*,
        eventually, free_port,
        mcp::*,
        model::*,
        peer::*,
        postgres::Database,
        program::*,
        qq_bot::*,
        said::*,
        satori::*,
        scene::*,
        telegram::{people::*, *},
        tty::Tty,
        web::*,
        world::*,
    };
}
