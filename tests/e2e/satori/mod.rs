//! What is particular to Satori, against the real server of `satori-python`.

mod content;
mod link;

use crate::prelude::*;

const SCRIPT: (&str, &str) = (
    "scripts/a.js",
    "vicky.command({ name: 'echo', execute: (ctx, text) => text });
    vicky.command({ name: 'tell', execute(ctx, chat) { vicky.send(chat, 'news') } })",
);

async fn start(section: Value) -> Scene {
    Scene::start(&[Platform::Satori], json!({ "satori": section }), &[SCRIPT]).await
}
