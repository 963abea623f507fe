//! The console's own chats, and the traces of all.

use crate::prelude::*;

#[tokio::test]
async fn a_chat_keeps_its_commands_calls_and_errors_through_a_restart() {
    let ping = ("scripts/ping.js", "vicky.command({ name: 'ping', execute: () => 'pong' })");
    let (mut world, console) = World::with_console(json!({}), &[ping]).await;
    let session = console.session(json!({})).await;
    world.model.will([calls("current_time", json!({})), fails(401, "bad key")]);
    console.chat(&session, "/ping").await;
    console
        .refused("POST /api/chat", json!({ "sessionId": session, "message": "time?" }), 502)
        .await;
    world.restart(Signal::TERM).await;

    let (console, thread) = (world.console().await, format!("/api/console/chats/{session}"));
    let mut kinds = column(&console.get(&thread).await["items"], "kind");
    kinds.retain(|kind| kind != "end");
    kinds.reverse();
    assert_eq!(kinds, ["user", "tool", "user", "call", "error"]);
    console.post(&format!("/api/sessions/{session}/clear"), Value::Null).await;
    assert_eq!(console.get(&thread).await["items"], json!([]));
}

#[tokio::test]
async fn the_oldest_of_many_chats_is_counted_and_found() {
    let (_world, console) = World::with_console(json!({}), &[]).await;
    for number in 0..105 {
        console.session(json!({ "name": format!("chat <{number}>") })).await;
    }
    let last = console.get("/api/console/chats?offset=100").await;
    assert_eq!((column(&last["items"], "name").len(), &last["total"]), (5, &json!(105)));
    assert_eq!(
        column(&console.get("/api/console/chats?query=%3C0%3E").await["items"], "name"),
        ["chat <0>"]
    );
}

#[tokio::test]
async fn an_errors_id_and_an_unanswered_message_are_found_after_much_chatter_and_a_restart() {
    let (mut world, _) = World::serving(json!({}), &[]).await;
    world.model.will([fails(401, "the key has leaked")]);
    let said = world.member().says("a quiet remark").asks("hello").answer().await;
    let id = said.split("(error ").nth(1).unwrap().split(')').next().unwrap();
    for number in 0..250 {
        world.person(STRANGER, GROUP).says(&format!("chatter {number}"));
    }
    world.admin().tells("done").await;
    world.restart(Signal::TERM).await;

    let console = world.console().await;
    let failed = console.get(&format!("/api/traces?query={id}")).await["traces"][0].take();
    assert_eq!([&failed["outcome"], &failed["errorId"]], ["failed", id]);
    assert!(failed["steps"].to_string().contains("the key has leaked"), "{failed}");
    let found = console
        .get(&format!("/api/traces?outcome=ignored&user={MEMBER}&sessionId=group:300"))
        .await;
    assert_eq!(column(&found["traces"], "text"), ["a quiet remark"]);
    assert_eq!(console.get("/api/traces?until=2020-01-01T00:00:00Z").await["traces"], json!([]));

    let (mut texts, mut before) = (Vec::new(), String::new());
    loop {
        let page = console.get(&format!("/api/traces?query=ter+chat&limit=100{before}")).await;
        texts.extend(column(&page["traces"], "text"));
        let Some(next) = page["next"].as_str() else { break };
        before = format!("&before={next}");
    }
    assert_eq!(texts, Vec::from_iter((0..250).rev().map(|number| format!("chatter {number}"))));
}

async fn outcome_comes_to(console: &Api, words: &str, outcome: &str) {
    let is_so = |it: &Value| column(&it["traces"], "outcome") == [outcome];
    console.comes_to(&format!("/api/traces?query={words}"), is_so).await;
}

#[tokio::test]
async fn the_outcome_is_what_the_asker_saw() {
    let (mut world, console) = World::with_console(json!({ "steering": "all" }), &[]).await;
    let release = std::sync::Arc::default();
    world
        .model
        .will([calls("current_time", json!({})).held_until(&release), fails(401, "bad key")]);
    world.member().asks("first");
    world.model.has_had(1).await;
    // Messages keep their order, so this answer shows that the second one waits for the turn.
    world.member().asks("second").says("/whoami").hears_about("20002").await;
    outcome_comes_to(&console, "second", "running").await;
    release.notify_one();
    world.member().hears_about("(error").await;
    outcome_comes_to(&console, "second", "failed").await;

    world.model.will([says("never").held_until(&release), says("resumed")]);
    world.member().asks("third");
    world.model.has_had(3).await;
    world.restart(Signal::KILL).await;
    world.member().hears("resumed").await;
    let console = world.console().await;
    outcome_comes_to(&console, "third", "answered").await;

    world.peer.state.lock().sends_to_refuse = usize::MAX;
    world.model.will([says("lost")]);
    world.member().asks("fourth");
    outcome_comes_to(&console, "fourth", "undelivered").await;
}
