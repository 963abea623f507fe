//! One process on SQLite is killed.

use std::sync::Arc;

use crate::{prelude::*, support::workload::question};

#[tokio::test]
async fn waiting_turns_go_on_in_order_after_a_kill_and_after_a_stop() {
    for signal in [Signal::KILL, Signal::TERM] {
        let (mut world, api) = World::serving(json!({ "followUp": "one-at-a-time" }), &[]).await;
        world.model.will([
            says("never").held_until(&Arc::default()),
            says("never").held_until(&Arc::default()),
        ]);
        world.member().asks("one").asks("two");
        world.model.has_had(1).await;
        let run = api.post("/api/runs", json!({ "message": "three" })).await;
        world.model.has_had(2).await;
        world.model.always(|request| says(question(request)));
        world.restart(signal).await;
        world.member().hears("one").await.hears("two").await;
        let line = format!("GET /api/runs/{}/events", run["runId"].as_str().unwrap());
        assert_eq!(
            Api::of(world.log()).await.stream(&line, Value::Null).await.done().await["answer"],
            "three"
        );
        world.stays_silent().await;
    }
}

#[tokio::test]
async fn a_turn_from_long_ago_is_not_taken_up() {
    let mut world = World::start(json!({}), &[]).await;
    world.model.will([says("never").held_until(&Arc::default())]);
    world.member().asks("old");
    world.model.has_had(1).await;
    world.after_sql("UPDATE inbox SET created_ms = created_ms - 3600000").await;
    world.member().hears_about("again").await;
    assert_eq!(world.model.requests().len(), 1);
    world.stays_silent().await;
}

#[tokio::test]
async fn a_turn_that_a_tool_has_ended_stays_ended_even_after_a_new_session() {
    let script = "export const execute = () => ({ toAgent: 'ok', userReply: 'done', endTurn: true });
        vicky.on('afterTurn', () => { console.log('lingering'); return new Promise((done) => setTimeout(done, 25000)) })";
    for has_new_session in [false, true] {
        let mut world = World::start(json!({}), &[("scripts/last.js", script)]).await;
        world.model.will([calls("last", json!({}))]);
        world.member().asks("go").hears("done").await;
        world.log().has("lingering").await;
        if has_new_session {
            world.admin().says("/new").answer().await;
        }
        world.restart(Signal::KILL).await;
        world.log().has("goes on").await;
        world.stays_silent().await;
        assert_eq!(world.model.requests().len(), 2);
    }
}

#[tokio::test]
async fn a_message_during_the_shutdown_is_answered_after_the_next_start() {
    let (mut world, release) = (World::start(json!({}), &[]).await, Arc::default());
    world.model.will([says("last").held_until(&release)]);
    world.member().asks("one");
    world.model.has_had(1).await;
    world.bot.signal(Signal::TERM);
    world.log().has("stopping").await;
    world.member().says("chatter").asks("two");
    let database = rusqlite::Connection::open(world.home.path("data/vicky.db")).unwrap();
    let rows = || database.query_row("SELECT count(*) FROM inbox", [], |row| row.get(0));
    eventually(|| "the second row".into(), || rows() == Ok(2)).await;
    release.notify_one();
    world.member().hears("last").await;
    assert!(world.bot.end().await.success());
    world.model.will([says("2")]);
    world.bot = Process::start(&mut world.home.command(&["run"]));
    world.member().hears("2").await;
}

#[tokio::test]
async fn a_backup_of_a_running_bot_restores_that_moment() {
    let mut world = World::start(json!({}), &[]).await;
    world.member().tells("before").await;
    world.home.does("backup copy.db").await;
    assert!(world.home.run(&["backup", "copy.db"]).await.err.contains("there already"));
    let mistyped = world.home.run(&["--config", "confg", "backup", "other.db"]).await;
    assert!(mistyped.err.contains("no folder confg") && !world.home.path("../confg").exists());
    world.member().tells("after").await;
    world.bot.signal(Signal::KILL);
    world.bot.end().await;
    std::fs::remove_dir_all(world.home.path("data")).unwrap();
    world.home.save("data/vicky.db", std::fs::read(world.home.path("../copy.db")).unwrap());
    world.bot = Process::start(&mut world.home.command(&["run"]));
    world.peer.connection(2).await;
    world.member().tells("restored").await;
    assert_eq!(world.model.saw("user"), ["before", "restored"]);
}

#[tokio::test]
async fn a_locked_database_gives_an_error_and_loses_nothing() {
    let world = World::start(json!({}), &[]).await;
    world.member().tells("before").await;
    let other = rusqlite::Connection::open(world.home.path("data/vicky.db")).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    world.member().asks("refused").hears_about("could not be read or saved").await;
    world.log().has("database is locked").await;
    drop(other);
    world.member().tells("after").await;
    assert_eq!(world.model.saw("user"), ["before", "after"]);
}

#[tokio::test]
async fn a_turn_under_way_outlasts_a_locked_database() {
    let (world, release) = (World::start(json!({}), &[]).await, Arc::default());
    world.model.will([says("not stored").held_until(&release), says("stored")]);
    world.member().asks("one");
    world.model.has_had(1).await;
    let other = rusqlite::Connection::open(world.home.path("data/vicky.db")).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    release.notify_one();
    world.log().has("is put off").await;
    drop(other);
    world.member().hears("stored").await;
    assert_eq!(world.model.saw("user"), ["one"]);
    world.stays_silent().await;
}

#[tokio::test]
#[ignore = "needs unshare, and the right to make namespaces"]
async fn a_full_disk_gives_an_error_and_loses_nothing() {
    let mut world = World::start(json!({}), &[]).await;
    world.bot.signal(Signal::TERM);
    world.bot.end().await;
    let (mut command, data) = (tokio::process::Command::new("unshare"), world.home.path("data"));
    command.args([
        "-rm",
        "sh",
        "-c",
        r#"mount -t tmpfs -o size=8m tmpfs "$1/data" && exec "$0" --config "$1" run"#,
        env!("CARGO_BIN_EXE_vicky"),
    ]);
    world.bot = Process::start(
        command.arg(world.home.path("")).stderr(std::process::Stdio::piped()).kill_on_drop(true),
    );
    world.peer.connection(2).await;
    world.member().tells("before").await;
    let filler = format!("/proc/{}/root{}/filler", world.bot.id(), data.display());
    assert_eq!(
        std::fs::write(&filler, vec![1; 9 << 20]).unwrap_err().kind(),
        std::io::ErrorKind::StorageFull
    );
    world.member().asks("refused").hears_about("could not be read or saved").await;
    world.log().has("disk is full").await;
    std::fs::remove_file(filler).unwrap();
    world.member().tells("after").await;
    assert_eq!(world.model.saw("user"), ["before", "after"]);
}

#[tokio::test]
async fn what_a_run_has_said_before_a_kill_is_in_its_answer_once() {
    let (mut world, api) = World::serving(json!({ "mode": "SILENT" }), &[]).await;
    world.model.will([
        calls("reply", json!({ "text": "first", "endTurn": false })),
        says("never").held_until(&Arc::default()),
        calls("reply", json!({ "text": "second" })),
    ]);
    let run = api.post("/api/runs", json!({ "message": "go" })).await;
    world.model.has_had(2).await;
    world.restart(Signal::KILL).await;
    let line = format!("GET /api/runs/{}/events", run["runId"].as_str().unwrap());
    let end = Api::of(world.log()).await.stream(&line, Value::Null).await.done().await;
    assert_eq!(end["answer"], "first\n\nsecond");
}

#[tokio::test]
async fn a_turn_that_was_taken_back_just_before_a_kill_still_gets_a_word() {
    let mut world = World::start(json!({}), &[]).await;
    world.model.will([says("never").held_until(&Arc::default())]);
    world.member().asks("refused");
    world.model.has_had(1).await;
    let retract = r#"INSERT INTO entries (conversation, id, parent, created_ms, body)
        SELECT conversation, id + 1, parent, created_ms, '{"kind":"retract","from":' || id || '}'
        FROM entries ORDER BY id DESC LIMIT 1"#;
    world.after_sql(retract).await;
    world.member().hears_about("again").await;
    assert_eq!(world.model.requests().len(), 1);
}
