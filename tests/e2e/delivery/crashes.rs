//! One process on SQLite is killed.

use std::{
    collections::HashSet,
    sync::{Arc, LazyLock},
    time::Duration,
};

use parking_lot::Mutex;

use crate::prelude::*;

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
    world.after_sql("UPDATE jobs SET created_ms = created_ms - 3600000").await;
    world.log().has("interrupted too long ago").await;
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
async fn a_message_during_the_shutdown_is_told_so() {
    let (mut world, release) = (World::start(json!({}), &[]).await, Arc::default());
    world.model.will([says("last").held_until(&release)]);
    world.member().asks("one");
    world.model.has_had(1).await;
    world.bot.signal(Signal::TERM);
    world.log().has("stopping").await;
    world.member().says("chatter").asks("two").hears_about("again").await;
    release.notify_one();
    world.member().hears("last").await;
    assert!(world.bot.end().await.success());
}

fn question(request: &Value) -> &str {
    let last = request["messages"].as_array().unwrap().iter().rfind(|it| it["role"] == "user");
    last.unwrap()["content"].as_str().unwrap().rsplit('\n').next().unwrap()
}

static ASKED: LazyLock<Mutex<HashSet<String>>> = LazyLock::new(Mutex::default);

#[tokio::test(flavor = "multi_thread")]
#[ignore = "takes minutes"]
async fn two_hundred_kills_at_random_moments_repeat_nothing() {
    let mark = "export const parameters = { type: 'object', properties: { name: { type: 'string' } } };
        export async function execute(ctx, { name }) { await vicky.kv.set(name, ((await vicky.kv.get(name)) ?? 0) + 1); ctx.reply('ran ' + name); await new Promise((done) => setTimeout(done, 10)) }";
    let settings = json!({ "limits": { "enabled": false }, "followUp": "one-at-a-time", "maxMemoryRounds": 0, "maxContextLength": 0, "oneBot": { "groupWhitelist": ["*"] } });
    let mut world = World::start(settings, &[("scripts/mark.js", mark)]).await;
    world.peer.state.lock().qq.groups = (0..500).collect();
    world.model.always(|request| {
        ASKED.lock().insert(question(request).to_owned());
        match request["messages"].as_array().unwrap().last().unwrap()["role"].as_str() {
            Some("tool") => says(&format!("answer {}", question(request))),
            _ => calls("mark", json!({ "name": question(request) })),
        }
    });
    let path = world.home.path("data/vicky.db");
    let count = |sql: &str| {
        rusqlite::Connection::open(&path)
            .unwrap()
            .query_row(&format!("SELECT count(*) FROM {sql}"), [], |it| it.get::<_, i64>(0))
            .unwrap()
    };
    for round in 1..=200 {
        for (name, group) in [("a", round), ("b", round), ("c", round + 200)] {
            world.person(MEMBER, Chat::Group(group)).asks(&format!("{name}{round}."));
        }
        tokio::time::sleep(Duration::from_micros(fastrand::u64(..120_000))).await;
        world.restart(Signal::KILL).await;
        eventually(|| world.log().text(), || count("jobs") == 0).await;
    }
    world.bot.signal(Signal::TERM);
    world.bot.end().await;
    let sent = Vec::from_iter(world.peer.unread().into_iter().map(|it| it.text));
    assert_eq!(HashSet::<_>::from_iter(&sent).len(), sent.len(), "something was sent twice");
    assert_eq!(count("state WHERE key GLOB '[abc]*.' AND value <> '1'"), 0, "a tool ran twice");
    let asked = ASKED.lock().clone();
    for name in &asked {
        assert_eq!(count(&format!(r#"entries WHERE instr(body, '"answer {name}"')"#)), 1, "{name}");
    }
    let (ran, unsent) = (
        count("state WHERE key GLOB '[abc]*.'"),
        asked.iter().filter(|it| !sent.contains(&format!("answer {it}"))).count(),
    );
    let figures = format!(
        "turns: {}, tools that ran: {ran}, answers stored and never sent: {unsent}",
        asked.len()
    );
    assert!(ran > 0 && unsent * 4 < asked.len(), "{figures}");
    // A chat sends one at a time, so a kill can cost it only one answer.
    let is_lost = |name: String| asked.contains(&name) && !sent.contains(&format!("answer {name}"));
    assert!(
        !(1..=200).any(|round| is_lost(format!("a{round}.")) && is_lost(format!("b{round}."))),
        "{figures}"
    );
    tokio::io::AsyncWriteExt::write_all(
        &mut tokio::io::stderr(),
        format!("{figures}\n").as_bytes(),
    )
    .await
    .unwrap();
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
