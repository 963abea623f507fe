//! Messages that come during a turn, and `/stop`.

use std::sync::Arc;

use tokio::sync::Notify;

use crate::prelude::*;

/// Starts a member's turn whose first answer, `first`, waits for the bell.
async fn held_turn(world: &World, first: Move) -> Arc<Notify> {
    let release = Arc::default();
    world.model.will([first.held_until(&release)]);
    world.member().asks("first");
    world.model.has_had(1).await;
    release
}

/// Rings the bell once the messages before, of which there are at most five, are in line. They are
/// stored one at a time, and each `/ctx` waits behind one of those writes.
async fn release(world: &World, bell: &Notify) {
    for _ in 0..=5 {
        world.admin().says("/ctx").hears_about("Context").await;
    }
    bell.notify_one();
}

fn time() -> Move {
    calls("current_time", json!({}))
}

fn asked_at(world: &World, request: usize) -> Vec<String> {
    let request = world.model.requests().remove(request);
    let users = request["messages"].as_array().unwrap().iter().filter(|it| it["role"] == "user");
    users.map(|it| it["content"].as_str().unwrap().lines().last().unwrap().to_owned()).collect()
}

#[tokio::test]
async fn the_same_person_steers_and_anyone_else_waits() {
    let world = World::start(json!({ "steering": null }), &[]).await;
    let bell = held_turn(&world, time()).await;
    world.model.will(["a", "b", "c"].map(says));
    world.admin().asks("an admin's");
    world.member().asks("shorter").says("/followup afterwards").asks("in French");
    release(&world, &bell).await;
    world.member().hears("a").await.hears("b").await.hears("c").await;
    assert_eq!(asked_at(&world, 1), ["first", "shorter", "in French"]);
    assert_eq!(world.model.saw("user")[3..], ["an admin's", "afterwards"]);
    world.admin().polls("/why French", "It joined the speaker's message before").await;
}

#[tokio::test]
async fn one_at_a_time_and_what_finds_no_step_gets_a_turn() {
    let world = World::start(json!({ "steering": "one-at-a-time" }), &[]).await;
    let bell = held_turn(&world, time()).await;
    world.model.will([time(), says("a"), says("b")]);
    world.member().asks("2").asks("3").asks("4");
    release(&world, &bell).await;
    world.member().hears("a").await.hears("b").await;
    assert_eq!([1, 2, 3].map(|it| asked_at(&world, it).len()), [2, 3, 4]);
}

#[tokio::test]
async fn follow_ups_can_share_one_turn_but_not_across_people_or_sessions() {
    let world = World::start(json!({ "followUp": "all" }), &[]).await;
    let bell = held_turn(&world, says("a")).await;
    world.model.will(["b", "c", "d"].map(says));
    world.member().asks("2");
    world.person(STRANGER, GROUP).asks("other");
    world.member().asks("3");
    world.admin().says("/ctx clear");
    world.member().asks("4");
    release(&world, &bell).await;
    while world.member().answer().await != "d" {}
    assert_eq!([1, 3].map(|it| asked_at(&world, it).join(" ")), ["first 2 3", "4"]);
}

#[tokio::test]
async fn a_hook_sees_what_steers_and_its_words_do_not_enter_an_admins_turn() {
    let hook = "vicky.on('beforeTurn', (ctx, { text }) => text == 'spam' ? false : text.replace('odd', 'changed'))";
    let world = World::start(json!({ "steering": "all" }), &[("scripts/hook.js", hook)]).await;
    let bell = Arc::default();
    world.model.will([time().held_until(&bell), says("a"), says("b")]);
    world.admin().asks("first");
    world.model.has_had(1).await;
    world.admin().asks("spam").asks("plain").asks("odd");
    release(&world, &bell).await;
    world.admin().hears("a").await.hears("b").await;
    assert_eq!(asked_at(&world, 1), ["first", "plain"]);
    assert_eq!(world.model.saw("user")[2], "changed");
    assert!(!world.model.offered().contains(&"manage_scripts".to_owned()));
}

#[tokio::test]
async fn stop_ends_a_request_and_only_an_admin_stops_others() {
    let world = World::start(json!({}), &[]).await;
    held_turn(&world, says("never")).await;
    world.member().asks("waiting");
    world.person(STRANGER, GROUP).asks("theirs");
    world.person(50005, GROUP).says("/stop").hears("There is nothing of yours to stop.").await;
    world.model.will([says("never").held_until(&Arc::default())]);
    world.member().says("／STOP").hears("Stopped.").await;
    world.model.has_had(2).await;
    let asked = world.model.saw("user");
    assert!(
        asked.len() == 3 && asked[1].contains("This turn was stopped") && asked[2] == "theirs",
        "{asked:?}"
    );
    world.admin().says("/stop").hears("Stopped.").await;
    world.stays_silent().await;
}

#[tokio::test]
async fn stop_ends_a_tool_even_one_that_waits_for_an_answer_and_a_burst() {
    let nag = "execute = async (ctx) => { for (;;) await ctx.prompt('well?') }";
    let world = World::start(
        json!({ "groups": { "301": { "wake": { "settleMs": 60_000 } } } }),
        &[("scripts/nag.js", nag)],
    )
    .await;
    world.model.will([calls("nag", json!({})), says("resumed")]);
    world.member().asks("go").hears("well?").await.says("/stop").hears("Stopped.").await;
    world.admin().polls("/why go", "It was aborted").await;
    world.member().says("/continue").hears("resumed").await;
    assert!(world.model.saw("tool")[0].contains("outcome unknown"));

    let other = world.person(MEMBER, Chat::Group(301));
    other
        .asks("wait for it")
        .says("/stop")
        .hears("Stopped.")
        .await
        .says("/stop")
        .hears_about("nothing")
        .await;
    other.says("/continue").hears("There is nothing to continue.").await;
}

#[tokio::test]
async fn stop_ends_the_retries() {
    let world = World::start(json!({ "llmMaxRetries": 1_000_000 }), &[]).await;
    world.model.always(|_| fails(503, "busy"));
    world.member().asks("go");
    world.log().shows("trying again").await;
    world.member().says("/stop").hears("Stopped.").await;
    world.admin().polls("/why go", "It was aborted").await;
}
