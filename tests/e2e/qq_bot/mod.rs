//! What is particular to QQ's official API. `conformance` has what holds on every platform.

mod connecting;
mod receiving;
mod sending;
mod stand_in;

use crate::prelude::*;

const ECHO: (&str, &str) =
    ("scripts/echo.js", "vicky.command({ name: 'echo', execute: (ctx, text) => text })");

async fn start(files: &[(&str, &str)]) -> Scene {
    Scene::start(&[Platform::QqBot], json!({}), files).await
}
