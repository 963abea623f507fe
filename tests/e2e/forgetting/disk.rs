//! A marker goes in by each way, is forgotten, and is then searched for in every byte.

use std::fs;

use super::{exchange, files_with, has_bytes, is_on_disk, question, quoted, start};
use crate::prelude::*;

/// Each has a way of its own, so that a failure names that way.
const MARKERS: [&str; 18] = [
    "asked7101",
    "chatter7102",
    "quoted7103",
    "forwarded7104",
    "filed7105",
    "lent7106",
    "card7107",
    "command7108",
    "reminder7109",
    "stored7110",
    "distilled7111",
    "summarised7112",
    "earlier7113",
    "nickname7114",
    "imported7115",
    "unseen7116",
    "listed7117",
    "polled7119",
];
const SHOUT: (&str, &str) =
    ("scripts/shout.js", "vicky.command({ name: 'shout', execute: (ctx, text) => text + '!' })");
const POLL: (&str, &str) =
    ("scripts/poll.js", include_str!("../../../bot/starter/scripts/poll.js"));

fn post_file(world: &World, web: &Web, name: &str, content: &str) {
    let index = world.peer.state.lock().qq.files.len();
    world.peer.state.lock().qq.files.push((name.to_owned(), web.put(name, content)));
    let (id, size) = (format!("0-{index}"), content.len().to_string());
    let file =
        json!([{ "type": "file", "data": { "file": name, "file_id": id, "file_size": size } }]);
    world.member().posts(file);
}

/// The member says all markers, and the admin's turns repeat some. Gives the id of one message.
async fn plant(world: &World) -> i64 {
    let (web, member, admin) = (Web::start().await, world.member(), world.admin());
    member.polls("/shout command7108", "command7108!").await;
    member.says("/poll polled7119? | yes | no").hears_about("polled7119").await;
    exchange(world, member, "my old code is earlier7113", "Noted: earlier7113.").await;
    admin.says("/session export").hears_about("data/exports/").await;
    admin.says("/new").answer().await;
    exchange(world, member, "my locker is summarised7112", "Fine.").await;
    exchange(world, admin, "the admin keeps bees", "Bees are kept.").await;
    admin.tells("and goats").await;
    world.model.summarises_as("Someone's locker is summarised7112.");
    admin.says("/ctx compact").hears_about("summary").await;

    let (id, _) =
        exchange(world, member, "my passport number is asked7101", "Yes, asked7101.").await;
    member.says("my card ends in chatter7102");
    world.person(STRANGER, GROUP).says("a stranger likes plums");
    exchange(world, admin, "what was said?", "A card ends in chatter7102. Plums are liked.").await;
    let line = member.sends(json!([text("my plate is quoted7103")]));
    assert_eq!(quoted(world, line).await, "my plate is quoted7103");

    let talk = vec![("Ann", json!([text("it is forwarded7104")]))];
    world.peer.state.lock().qq.forwards.insert("74".to_owned(), talk);
    let card = json!({ "prompt": "[share]", "meta": { "news": { "title": "card7107" } } });
    world.model.will([says("Read.")]);
    let parts = [
        json!({ "type": "forward", "data": { "id": "74" } }),
        json!({ "type": "json", "data": { "data": card.to_string() } }),
    ];
    member.posts(json!([at(BOT), parts[0], parts[1]])).hears("Read.").await;
    post_file(world, &web, "own.txt", "filed7105");
    member.tells("read my file").await;
    post_file(world, &web, "lent.txt", "lent7106");
    admin.tells("read that file").await;

    let reminder = json!({ "text": "renew reminder7109", "cron": "0 9 29 2 *" });
    let fact = json!({ "content": "Has the pin stored7110" });
    world
        .model
        .will([calls("set_reminder", reminder).and_calls("memory_store", fact), says("Done.")]);
    member.asks("remind me, and remember my pin").hears_about("reminder7109").await;
    member.hears("Done.").await;
    let mut named = world.peer.message_event(GROUP, MEMBER, json!([text("hello all")]));
    (named["sender"]["card"], named["sender"]["nickname"]) =
        ("nickname7114".into(), "nickname7114".into());
    world.peer.emit(named);
    world.home.import("group:300", &[(MEMBER, "my safe is imported7115")]).await;
    member.says("/nothing listed7117");
    world.model.will([calls("get_messages", json!({})).and_calls("roaming_messages", json!({}))]);
    admin.tells("what is in the safe, and what did I miss?").await;
    let facts = json!({ "facts": [{ "text": "Is known as distilled7111.", "from": [1] }] });
    world.model.will([says(&facts.to_string())]);
    admin.uses("memory_distill", json!({})).await;
    admin.says("/session export").hears_about("data/exports/").await;
    admin.says(&format!("/why {id}")).hears_about("asked7101").await;
    world.owner().says(&format!("/why {id}")).hears_about("asked7101").await;
    member.says("and last unseen7116");
    world.model.summarises_as("The admin keeps bees.");
    id
}

async fn assert_out_of_sight(world: &World, id: i64) {
    world.owner().says(&format!("/why {id}")).hears_about("no such message").await;
    assert_eq!(quoted(world, id).await, "[this message has been erased]");
    let search = calls("memory_search", json!({ "query": "pin passport safe" }));
    world.model.will([search
        .and_calls("get_messages", json!({}))
        .and_calls("roaming_messages", json!({}))]);
    let request = world.admin().tells("what is left?").await;
    assert_eq!(
        Vec::from_iter(MARKERS.iter().filter(|marker| request.contains(**marker))),
        [&""; 0]
    );
    for kept in ["a stranger likes plums", "Plums are liked.", "The admin keeps bees."] {
        assert!(request.contains(kept), "{kept} is not in {request}");
    }
}

fn settings(embeddings: &Embeddings) -> Value {
    json!({ "memory": { "enabled": true }, "limits": { "enabled": false }, "embedding": embeddings.settings("m") })
}

#[tokio::test]
async fn nothing_that_is_forgotten_stays_in_any_file_or_backup() {
    let embeddings = Embeddings::start().await;
    let mut world = World::start(settings(&embeddings), &[SHOUT, POLL]).await;
    let id = plant(&world).await;
    let all_are_stored = || MARKERS.iter().all(|marker| is_on_disk(&world.home, marker));
    eventually(|| format!("{:?}", MARKERS.map(|it| is_on_disk(&world.home, it))), all_are_stored)
        .await;

    world.member().says("/forget all").hears_about("Forgotten").await;
    world.home.does("backup config/backup.db").await;
    let left = |home: &Home| {
        let places = MARKERS.map(|marker| (marker, files_with(&home.path(""), marker)));
        Vec::from_iter(places.into_iter().filter(|(_, files)| !files.is_empty()))
    };
    assert_eq!(left(&world.home), []);
    let exports = files_with(&world.home.path("data/exports"), "a stranger likes plums");
    assert_eq!(exports.len(), 1, "an export keeps what others have said");
    let database = rusqlite::Connection::open(world.home.path("backup.db")).unwrap();
    let count = |sql| database.query_row(sql, [], |row| row.get::<_, i64>(0)).unwrap();
    assert_eq!(count("SELECT count(*) FROM note_vectors"), count("SELECT count(*) FROM notes"));
    assert_eq!(count("SELECT count(*) FROM notes WHERE owner = '20002'"), 0);

    assert_out_of_sight(&world, id).await;
    world.restart(Signal::TERM).await;
    world.admin().says("/session resume first").answer().await;
    assert!(!world.admin().tells("and here?").await.contains("earlier7113"));
    assert_eq!(left(&world.home), []);
}

#[tokio::test]
#[ignore = "needs PostgreSQL with pgvector"]
async fn nothing_that_is_forgotten_stays_in_a_dump_of_postgresql() {
    let embeddings = Embeddings::start().await;
    let cluster = Cluster::start(2, settings(&embeddings), &[SHOUT, POLL]).await;
    let (world, database) = (&cluster.world, &cluster.database);
    let id = plant(world).await;
    let session = cluster.api.session(json!({})).await;
    world.model.will([says("Yes, http7118.")]);
    cluster.api.chat(&session, "my token is http7118").await;
    cluster
        .comes_to("SELECT count(*) FROM vicky.chat_log WHERE body LIKE '%unseen7116%'", "1")
        .await;
    let found = async || {
        let dump = database.dump().await;
        Vec::from_iter(
            MARKERS.into_iter().chain(["http7118"]).filter(|it| has_bytes(dump.as_bytes(), it)),
        )
    };
    assert_eq!(found().await.len(), MARKERS.len() + 1);

    world.member().says("/forget all").hears_about("Forgotten").await;
    cluster.api.chat(&session, "/forget all").await;
    assert_eq!(found().await, [""; 0]);
    assert_out_of_sight(world, id).await;
}

#[tokio::test]
async fn what_the_model_has_stored_of_it_for_others_goes_too() {
    let world = start(json!({})).await;
    exchange(&world, world.member(), "my passport is retold7122", "Yes.").await;
    let (fact, cron) = (json!({ "content": "Ann has retold7122" }), "0 9 29 2 *");
    let reminder = json!({ "text": "Buy milk. Check retold7122.", "cron": cron });
    let write = json!({ "path": "notes.txt", "content": "retold7122" });
    let task = json!({ "title": "Renew retold7122" });
    world.model.will([calls("set_reminder", reminder), says("Set.")]);
    world.person(STRANGER, GROUP).asks("remind me of that").hears_about("Reminder set").await;
    world.admin().hears("Set.").await;
    let keep = calls("memory_store", fact).and_calls("create_task", task);
    world.model.will([keep, calls("file_write", write), says("Waiting.")]);
    world.admin().asks("note all that").hears_about("Renew").await;
    let request = world.admin().hears_about("/approve").await;
    world.admin().hears("Waiting.").await;

    world.member().says("/forget all").hears_about("Forgotten").await;
    assert_eq!(files_with(&world.home.path(""), "retold7122"), [""; 0]);
    world.person(STRANGER, GROUP).says("/reminders").hears_about("Buy milk.").await;
    world.admin().approves(&request).answer().await;
    assert!(!world.home.path("data/workspace/notes.txt").exists());
}

#[tokio::test]
async fn what_a_script_stores_with_an_owner_goes_even_while_it_is_not_loaded() {
    let mut world = World::start(json!({ "limits": { "enabled": false } }), &[POLL]).await;
    let (member, stranger) = (world.member(), world.person(STRANGER, GROUP));
    member.polls("/poll ring owned7123 | yes | no", "owned7123").await;
    member.says("/forget other words").answer().await;
    stranger.says("/poll").hears_about("owned7123").await;
    member.says("/forget owned7123").hears_about("Forgotten").await;
    assert_eq!(files_with(&world.home.path(""), "owned7123"), [""; 0]);

    member.says("/poll ring owned7124 | yes | no").hears_about("owned7124").await;
    world.bot.signal(Signal::TERM);
    world.bot.end().await;
    world.home.does("memory forget --conversation group:300 --user 20002").await;
    assert_eq!(files_with(&world.home.path(""), "owned7124"), [""; 0]);
}

#[tokio::test]
async fn an_export_loses_only_what_is_forgotten_even_when_its_history_is_gone() {
    let mut world = World::start(json!({}), &[]).await;
    world.member().says("my code is exported7123");
    exchange(&world, world.admin(), "I keep <bees>", "Fine. It is exported7123.").await;
    world.person(STRANGER, GROUP).says("plums are ripe");
    exchange(&world, world.member(), "and I hide a ferret", "A secret answer.").await;
    world.admin().says("/session export").hears_about("data/exports/").await;
    world.after_sql("DELETE FROM entries").await;
    let read = || fs::read_to_string(world.home.path("data/exports/group-300-first.html")).unwrap();
    let (before, newcomer) = (read(), world.person(STRANGER + 1, GROUP));
    newcomer.tells("hi").await;
    newcomer.says("/forget all").hears_about("erased: 1").await;
    assert_eq!(read(), before);

    world.member().says("/forget all").hears_about("Forgotten").await;
    let page = read();
    for gone in ["exported7123", "ferret", "A secret answer", "user20002"] {
        assert!(!page.contains(gone), "{gone} is in {page}");
    }
    for kept in ["<p>I keep &lt;bees&gt;</p>", "<p>Fine.</p>", "plums are ripe", "</html>"] {
        assert!(page.contains(kept), "{kept} is not in {page}");
    }
}

#[tokio::test]
async fn a_place_that_cannot_be_erased_is_reported_and_the_context_loses_it_all_the_same() {
    let world = start(json!({})).await;
    exchange(&world, world.member(), "my code is stuck7124", "Yes.").await;
    world.home.save("data/exports", "a file where the folder should be");
    world.member().says("/forget all").hears_about("(error").await;
    assert!(!world.admin().tells("the code?").await.contains("stuck7124"));
}

#[tokio::test]
async fn the_words_of_forget_itself_are_gone_when_it_answers() {
    let world = start(json!({})).await;
    exchange(&world, world.member(), "my pin is quokka", "Got it.").await;
    exchange(&world, world.member(), "what was it?", "It is quokka. Keep it safe.").await;
    world.member().says("/forget QUOKKA").hears("Forgotten. Facts and messages erased: 1.").await;
    assert_eq!(files_with(&world.home.path(""), "quokka"), [""; 0]);
    world.member().says("/forget wombat").hears_about("no such memory").await;
    assert_eq!(files_with(&world.home.path(""), "wombat"), [""; 0]);
    world.member().tells("go on").await;
    assert_eq!(world.model.saw("user"), ["what was it?", "go on"]);
    assert_eq!(world.model.saw("assistant"), ["Keep it safe."]);
}

#[tokio::test]
async fn it_erases_without_memory_and_from_sessions_that_have_ended() {
    let mut world = World::start(json!({ "retention": { "chatLogDays": 0 } }), &[]).await;
    let (id, _) = exchange(&world, world.member(), "我的护照号是E7654321", "记住了。").await;
    world.admin().says("/new").answer().await;
    world.restart(Signal::TERM).await;
    world.member().says("/forget 护照").hears_about("erased: 1").await;
    assert_eq!(files_with(&world.home.path(""), "E7654321"), [""; 0]);
    assert_eq!(quoted(&world, id).await, "[this message has been erased]");
}

#[tokio::test]
async fn an_answer_that_waits_in_the_outbox_is_never_sent() {
    let world = start(json!({ "oneBot": { "sendIntervalMs": 4000 } })).await;
    exchange(&world, world.admin(), "first", "The pace begins.").await;
    world.model.will([says("Yes, waiting7119."), says("It is waiting7119. Anything else?")]);
    world.member().sends(question("my code is waiting7119"));
    world.admin().sends(question("what code?"));
    world.model.has_had(3).await;
    world.member().says("/forget all");
    world.admin().hears("Anything else?").await.hears_about("Forgotten").await;
    world.admin().says("/why list").answer().await;
    assert_eq!(files_with(&world.home.path(""), "waiting7119"), [""; 0]);
}

#[tokio::test]
async fn the_runs_and_events_of_the_api_are_erased() {
    let (world, api) = World::serving(json!({}), &[]).await;
    let session = api.session(json!({})).await;
    world.model.will([says("Yes, http7118."), says("Tea is fine.")]);
    api.chat(&session, "my token is http7118").await;
    api.chat(&session, "I like tea").await;
    assert!(is_on_disk(&world.home, "http7118"));
    api.chat(&session, "/forget http7118").await;
    assert_eq!(files_with(&world.home.path(""), "http7118"), [""; 0]);
    assert_eq!(api.said(&session).await, ["I like tea", "Tea is fine."]);
    let runs = api.get("/api/runs").await;
    assert_eq!(column(&runs["runs"], "message"), ["/forget", "I like tea", ""]);
    let replay =
        api.request(&format!("GET /api/sessions/{session}/events")).header("last-event-id", "0");
    let events = json!(Stream::open(replay).await.until("done").await).to_string();
    assert!(events.contains("Forgotten") && !events.contains("http7118"), "{events}");
}

#[tokio::test]
async fn the_terminal_forgets_its_own_history_of_lines() {
    let world = start(json!({})).await;
    world.model.will([says("Yes, typed7120."), says("Tea is fine.")]);
    let mut tty = Tty::open(&world.home, &["chat"]);
    tty.after("> ", "my token is typed7120\r").await;
    tty.shows("Yes, typed7120.").await;
    tty.after("> ", "I like tea\r").await;
    tty.shows("Tea is fine.").await;
    tty.after("> ", "/forget typed7120\r").await;
    tty.shows("Forgotten").await;
    tty.after("> ", "\x04").await;
    assert!(tty.process.end().await.success());
    assert_eq!(files_with(&world.home.path(""), "typed7120"), [""; 0]);
    assert!(
        fs::read_to_string(world.home.path("data/chat-history.txt"))
            .unwrap()
            .contains("I like tea")
    );
}

#[tokio::test]
async fn the_operator_erases_a_person_beside_the_running_bot() {
    let world = start(json!({})).await;
    let (id, _) =
        exchange(&world, world.member(), "my code is beside7121", "Yes, beside7121.").await;
    world.member().says("and also unseen7116");
    eventually(String::new, || is_on_disk(&world.home, "unseen7116")).await;
    world.home.does("memory forget --conversation group:300 --user 20002").await;
    assert_eq!(quoted(&world, id).await, "[this message has been erased]");
    world.admin().says(&format!("/why {id}")).hears_about("no such message").await;
    let request = world.model.last_request().to_string();
    for marker in ["beside7121", "unseen7116"] {
        assert!(!request.contains(marker) && !is_on_disk(&world.home, marker), "{marker}");
    }
}
