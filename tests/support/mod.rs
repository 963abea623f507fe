//! Stand-ins for QQ and the model, and a way to run the real program between them.
#![allow(dead_code, reason = "the tests and the benchmark each use a part")]

pub(crate) mod api;
pub(crate) mod cluster;
pub(crate) mod day;
pub(crate) mod desk;
pub(crate) mod dialect;
pub(crate) mod embeddings;
pub(crate) mod mcp;
pub(crate) mod meter;
pub(crate) mod model;
pub(crate) mod peer;
pub(crate) mod postgres;
pub(crate) mod program;
mod qq;
pub(crate) mod qq_bot;
pub(crate) mod said;
pub(crate) mod satori;
pub(crate) mod scene;
mod sending;
pub(crate) mod telegram;
pub(crate) mod tty;
pub(crate) mod web;
pub(crate) mod workload;
pub(crate) mod world;

use std::{
    net::TcpListener,
    sync::atomic::{AtomicU32, Ordering},
    time::Duration,
};

/// How long to wait for something that must happen. No test measures speed.
pub(crate) const PATIENCE: Duration = Duration::from_secs(30);

pub(crate) async fn eventually(what: impl Fn() -> String, mut is_so: impl FnMut() -> bool) {
    let deadline = std::time::Instant::now() + PATIENCE;
    while !is_so() {
        assert!(std::time::Instant::now() < deadline, "waited in vain for {}", what());
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
}

/// A port for a server that must be told one, and may be restarted on it. The system could give a
/// port of its own range to any other socket in the meantime, so this one lies below that range.
pub(crate) fn free_port() -> u16 {
    const FIRST: u32 = 12_000;
    const COUNT: u32 = 20_000;
    static TRIED: AtomicU32 = AtomicU32::new(0);
    // Test programs that run side by side start far apart.
    let start = std::process::id() % COUNT * 997;
    let mut ports = (0..COUNT).map(|_| {
        let offset = start + TRIED.fetch_add(1, Ordering::Relaxed);
        u16::try_from(FIRST + offset % COUNT).unwrap()
    });
    ports.find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).expect("no port is free")
}
