//! Another process holds SQLite's write lock.

use std::{sync::Arc, time::Duration};

use tokio::{
    task::JoinHandle,
    time::{sleep, timeout},
};

use crate::prelude::*;

/// The lock lasts until the connection is dropped.
fn lock(world: &World) -> rusqlite::Connection {
    let database = rusqlite::Connection::open(world.home.path("data/vicky.db")).unwrap();
    database.execute_batch("BEGIN IMMEDIATE").unwrap();
    database
}

/// Starts a request that writes, and gives it time to reach the database.
async fn waiting_write(api: &Api) -> JoinHandle<String> {
    let api = api.clone();
    let write = tokio::spawn(async move { api.session(json!({})).await });
    sleep(Duration::from_millis(200)).await;
    write
}

#[tokio::test]
async fn a_read_is_answered_while_a_write_still_waits() {
    let (world, api) = World::serving(json!({}), &[]).await;
    let session = api.session(json!({})).await;
    let lock = lock(&world);
    let write = waiting_write(&api).await;
    assert!(api.get("/api/sessions").await.to_string().contains(&session));
    assert!(!write.is_finished());
    drop(lock);
    write.await.expect("the write had given up before the read was answered");
}

#[tokio::test]
async fn the_health_check_says_that_the_database_cannot_be_written() {
    let (world, api) = World::serving(json!({}), &[]).await;
    let lock = lock(&world);
    let refusal = api.refused("GET /healthz", Value::Null, 503).await;
    assert!(refusal.contains("the database cannot be written"), "{refusal}");

    let write = waiting_write(&api).await;
    api.refused("GET /healthz", Value::Null, 503).await;
    drop(lock);
    write.await.expect("the write had given up before the check was answered");
    assert_eq!(api.get("/healthz").await["status"], "ok");
}

#[tokio::test]
async fn a_stop_does_not_wait_for_one_write_after_another_and_loses_no_turn() {
    /// After this long, `docker stop` kills the process.
    const STOP_TIMEOUT: Duration = Duration::from_secs(10);
    let (mut world, release) = (World::start(json!({}), &[]).await, Arc::default());
    world.member().tells("before").await;
    world.model.will([says("not stored").held_until(&release)]);
    world.member().asks("one");
    world.model.has_had(2).await;
    let lock = lock(&world);
    release.notify_one();
    world.bot.signal(Signal::TERM);
    let status = timeout(STOP_TIMEOUT, world.bot.end()).await;
    assert!(status.is_ok_and(|status| status.success()), "{}", world.log().text());

    drop(lock);
    world.model.will([says("stored")]);
    world.bot = Process::start(&mut world.home.command(&["run"]));
    world.member().hears("stored").await;
}
