//! What version 0.1.0 has stored opens whole. That version wrote the fixtures, which never change.

use std::fs;

use crate::prelude::*;

const COUNTER: (&str, &str) = (
    "scripts/count.js",
    "vicky.command({ name: 'count', execute: async () => { const n = ((await vicky.kv.get('n')) ?? 0) + 1; await vicky.kv.set('n', n); return n } })",
);

/// Both databases hold the same things. The bot of `world` must be stopped.
async fn assert_whole(world: &mut World) {
    assert_eq!(
        world.home.finds("memory search 蜜蜂 --conversation group:300", "text").await[0],
        "我养蜜蜂"
    );
    assert!(world.home.finds("kb search 水温", "text").await[0].contains("八十度"));
    world.model.will([says("resumed")]);
    world.bot = Process::start(&mut world.home.command(&["run"]));
    world.member().hears("resumed").await.says("/count").hears("2").await;
    assert_eq!(world.model.saw("user"), ["我养蜜蜂", "remind me", "cut off"]);
    assert_eq!(world.model.saw("tool").len(), 1);
    world.member().says("/reminders").hears_about("feed the bees").await;
    world.admin().says("/group").hears_about("honey").await;
    let api = Api::of(world.log()).await;
    let run = api.get("/api/runs").await["runs"][0].take();
    assert_eq!(api.said(run["sessionId"].as_str().unwrap()).await, ["by HTTP", "ok"]);
    world.admin().says("/script history saved").hears_about("version 1: saved.js").await;
}

pub(crate) async fn stopped(settings: Value) -> World {
    let (mut world, _) = World::serving(settings, &[COUNTER]).await;
    world.bot.signal(Signal::TERM);
    world.bot.end().await;
    world
}

#[tokio::test]
async fn the_sqlite_database_opens_whole() {
    let mut world = stopped(json!({ "memory": { "enabled": true } })).await;
    let path = world.home.path("data/vicky.db");
    fs::copy(repository().join("tests/promised/0.1.0.db"), &path).unwrap();
    // The turn that was under way must not be too old to go on, and the reminder must not be due.
    let sql = "UPDATE jobs SET created_ms = unixepoch() * 1000;
               UPDATE state SET value = replace(value, '2028-', '2428-')";
    rusqlite::Connection::open(&path).unwrap().execute_batch(sql).unwrap();
    assert_whole(&mut world).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL with pgvector"]
async fn the_postgresql_database_opens_whole() {
    let (database, embeddings) = (Database::start().await, Embeddings::start().await);
    database.restore(&super::promised("0.1.0.sql")).await;
    // Whatever the date is, the turn must be recent, its node dead, and the reminder not due.
    let sql = "UPDATE vicky.jobs SET created_ms = extract(epoch FROM now()) * 1000;
               UPDATE vicky.nodes SET seen = now() - interval '1 hour';
               UPDATE vicky.state SET value = replace(value, '2028-', '2428-')";
    database.sql(sql).await;
    let mut world = stopped(json!({})).await;
    let settings = json!({
        "database": database.url, "embedding": embeddings.settings("small"),
        "memory": { "enabled": true, "distillationEnabled": false },
    });
    world.home.save("config.local.json", with_server(settings).to_string());
    // Only the stored vector can find this, because the passage does not have the word.
    assert!(world.home.finds("kb search espresso", "text").await[0].contains("咖啡"));
    assert_eq!(embeddings.state.lock().embedded, [("small".into(), vec!["espresso".into()])]);
    assert_whole(&mut world).await;
    // A node gets the scripts that were saved through chat from the database.
    world.admin().polls("/tool saved", "from the database").await;
}

/// A database that has run a migration never runs it again, so an edit would not reach it.
#[test]
fn no_released_postgresql_migration_has_been_edited() {
    for (file, fingerprint) in [
        ("1-storage.sql", 0x675b_b9bd_6c45_141a),
        ("2-notes.sql", 0x0a67_4d99_4fc3_ac6a),
        ("3-cluster.sql", 0xa0a4_259e_767c_b0ef),
    ] {
        let text = fs::read_to_string(repository().join("bot/postgres/migrations").join(file));
        assert_eq!(vicky_core::text::fingerprint(&[&text.unwrap()]), fingerprint, "{file}");
    }
}

#[tokio::test]
async fn a_script_that_was_written_through_chat_stays_confined_and_keeps_its_grant() {
    let files = super::sections("from-chat.md");
    let files = Vec::from_iter(files.iter().map(|(file, text)| (file.as_str(), text.as_str())));
    // An older bot may still be running on these files while the operator checks the new program.
    let checked = Home::new();
    for (file, text) in &files {
        checked.save(file, text);
    }
    checked.does("tools").await;
    assert_eq!(fs::read_dir(checked.path("scripts")).unwrap().count(), 2);
    assert!(checked.path(files[0].0).exists());

    let (world, api) = World::serving(json!({}), &files).await;
    let script = api.with(ACME_ADMIN).get("/api/catalog/scripts").await["scripts"][0].take();
    assert_eq!(json!([script["trusted"], script["isolated"]]), json!([false, true]), "{script}");
    world.member().says("/note tea").hears("tea").await;

    assert!(!world.home.path("scripts/.from-chat").exists());
    world.log().shows("loaded note.js").await;
    world.home.save("scripts/note.js", format!("{}// edited", files[1].1));
    world.log().shows("loaded note.js").await;
    world.owner().says("/script list").hears_about(r#"through chat, granted {"fs":true}"#).await;
}
