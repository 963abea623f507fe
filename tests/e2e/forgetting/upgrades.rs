//! Version 0.1.0 only hid what was forgotten. The first start erases it.

use std::fs;

use vicky_core::forgetting::Forgetting;

use super::{is_on_disk, leaves_the_disk};
use crate::{
    prelude::*,
    promises::{promised, stored_data::stopped},
};

/// What that version stored for `/forget 蜜蜂` in the fixtures' group, and for a `/forget` in the
/// member's private chat that a crash had cut short. Nothing in it differs between the databases.
fn old_forgettings() -> String {
    let mark = Forgetting::mark(&"20002".into(), "我养蜜蜂");
    let words = json!({ "kind": "forget", "memories": [], "messages": [mark], "people": [], "since_ms": 0, "was_standing": false });
    let person = json!(["private:20002", { "memories": [], "messages": [], "people": ["20002"], "since_ms": 0, "was_standing": false }]);
    let said = json!({ "kind": "user", "speaker": { "id": "20002", "name": "Ann", "role": "member" }, "sent_at": "2026-01-05T09:00:00+08:00", "text": "my code is owed7401" });
    format!(
        "DELETE FROM jobs;
         INSERT INTO entries SELECT 'group:300', max(id) + 1, max(id), max(created_ms), '{words}', 1 = 1
             FROM entries WHERE conversation = 'group:300';
         INSERT INTO entries VALUES ('private:20002', 1, NULL, 1, '{said}', 1 = 0);
         INSERT INTO state VALUES ('memory', 'owed 1f', '{person}')"
    )
}

async fn assert_erased(world: &mut World) {
    world.bot = Process::start(&mut world.home.command(&["run"]));
    world.peer.connection(2).await;
    world.admin().tells("well?").await;
    assert_eq!(world.model.saw("user"), ["remind me", "cut off", "well?"]);
    assert!(!world.person(MEMBER, Chat::Private(MEMBER)).tells("well?").await.contains("owed7401"));
}

#[tokio::test]
async fn what_an_earlier_version_has_hidden_in_sqlite_is_erased() {
    let mut world = stopped(json!({})).await;
    let path = world.home.path("data/vicky.db");
    fs::copy(repository().join("tests/promised/0.1.0.db"), &path).unwrap();
    rusqlite::Connection::open(&path).unwrap().execute_batch(&old_forgettings()).unwrap();
    assert!(is_on_disk(&world.home, "owed7401"));
    assert_erased(&mut world).await;
    leaves_the_disk(&world, "owed7401").await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL with pgvector"]
async fn what_an_earlier_version_has_hidden_in_postgresql_is_erased() {
    let database = Database::start().await;
    database.restore(&promised("0.1.0.sql")).await;
    database
        .sql(&format!("SET search_path = vicky; DELETE FROM nodes; {}", old_forgettings()))
        .await;
    let mut world = stopped(json!({})).await;
    world.home.save("config.local.json", json!({ "database": database.url }).to_string());
    assert_erased(&mut world).await;
    assert!(!database.dump().await.contains("owed7401"));
}
