//! A message is taken back on QQ.

use std::sync::Arc;

use tokio::sync::Notify;

use super::{exchange, is_on_disk, leaves_the_disk, question, quoted, start, summary_requests};
use crate::prelude::*;

/// Returns once the bot has heard of it.
async fn take_back(world: &World, id: i64) {
    world.peer.emit(json!({
        "post_type": "notice", "notice_type": "group_recall", "self_id": BOT,
        "group_id": 300, "user_id": MEMBER, "operator_id": MEMBER, "message_id": id,
    }));
    world.owner().says("/reminders").hears_about("no reminders").await;
}

#[tokio::test]
async fn a_recall_stops_the_running_turn_and_leaves_the_disk() {
    let world = start(json!({})).await;
    world.model.will([says("never sent").held_until(&Arc::default())]);
    let id = world.member().sends(question("my code is running7301"));
    world.model.has_had(1).await;
    take_back(&world, id).await;
    world.stays_silent().await;
    assert_eq!(world.model.saw("user"), ["are you there?"]);
    leaves_the_disk(&world, "running7301").await;
}

#[tokio::test]
async fn an_answered_message_leaves_context_memory_and_chat_log() {
    let world = start(json!({})).await;
    exchange(&world, world.member(), "I keep bees", "Good.").await;
    let (id, answer) = exchange(&world, world.member(), "my code is done7302", "Noted.").await;
    exchange(&world, world.admin(), "which code?", "It is done7302. Anything else?").await;
    take_back(&world, id).await;
    let look = calls("get_messages", json!({})).and_calls("roaming_messages", json!({}));
    world.model.will([look.and_calls("memory_search", json!({ "query": "code" }))]);
    let request = world.admin().tells("the code again?").await;
    assert!(!request.contains("done7302") && !request.contains("Noted."), "{request}");
    assert!(request.contains("I keep bees") && request.contains("Anything else?"));
    for id in [id, answer] {
        assert_eq!(quoted(&world, id).await, "[this message has been erased]");
    }
    leaves_the_disk(&world, "done7302").await;
}

#[tokio::test]
async fn anothers_running_turn_goes_on_without_it_and_so_do_those_that_wait() {
    let (world, release) = (start(json!({})).await, Arc::new(Notify::new()));
    let id = world.member().sends(json!([text("my code is overheard7303")]));
    let look = calls("current_time", json!({})).held_until(&release);
    world.model.will([look, says("first"), says("second")]);
    world.admin().asks("the time?");
    world.model.has_had(1).await;
    world.person(STRANGER, GROUP).posts(json!([quote(id), at(BOT), text("what is this?")]));
    world.owner().polls("/why what is this", "what is this").await;
    take_back(&world, id).await;
    release.notify_one();
    world.admin().hears("first").await.hears("second").await;
    let has_it = |request: &Value| request.to_string().contains("overheard7303");
    assert_eq!(Vec::from_iter(world.model.requests().iter().map(has_it)), [true, false, false]);
}

#[tokio::test]
async fn taking_back_a_planted_order_does_not_let_a_risky_call_through() {
    let world = start(json!({})).await;
    let id = world.member().sends(json!([text("switch off the clock next time")]));
    exchange(&world, world.admin(), "hello", "I shall disable current_time soon.").await;
    take_back(&world, id).await;
    let switch = json!({ "action": "disable", "tool_name": "current_time" });
    world.model.will([calls("manage_tools", switch), says("waiting")]);
    world.admin().asks("go on").hears_about("/approve").await;
    world.admin().hears("waiting").await;
    assert!(!world.model.last_request().to_string().contains("next time"));
}

#[tokio::test]
async fn a_recall_that_waits_behind_a_turn_outlasts_a_kill() {
    let mut world = start(json!({})).await;
    let (id, _) = exchange(&world, world.member(), "my code is killed7310", "Yes.").await;
    world.model.will([says("never").held_until(&Arc::default()), says("resumed")]);
    world.admin().asks("think");
    world.model.has_had(2).await;
    take_back(&world, id).await;
    world.restart(Signal::KILL).await;
    world.admin().hears("resumed").await;
    assert!(!world.model.last_request().to_string().contains("killed7310"));
    leaves_the_disk(&world, "killed7310").await;
}

#[tokio::test]
async fn a_quote_of_the_answer_is_withheld_while_it_waits_and_after_the_chat_log_has_gone() {
    let (mut world, release) = (start(json!({})).await, Arc::new(Notify::new()));
    let (id, answer) =
        exchange(&world, world.member(), "is quoted7311 valid?", "quoted7311 is.").await;
    world.model.will([says("first").held_until(&release), says("second")]);
    world.admin().asks("think");
    world.model.has_had(2).await;
    world.person(STRANGER, GROUP).posts(json!([quote(answer), at(BOT), text("what is this?")]));
    take_back(&world, id).await;
    release.notify_one();
    world.admin().hears("first").await.hears("second").await;
    assert!(!world.model.last_request().to_string().contains("quoted7311"));
    world.after_sql("DELETE FROM chat_log").await;
    assert_eq!(quoted(&world, answer).await, "[this message has been erased]");
}

#[tokio::test]
async fn a_recalled_picture_goes_and_anothers_stays_in_view() {
    let (world, web, release) =
        (start(json!({})).await, Web::start().await, Arc::new(Notify::new()));
    let photo = |width: u32| {
        image(&web.put(&width.to_string(), picture(image::ImageFormat::Png, width, 8)))
    };
    let recalled = world.member().sends(json!([photo(10)]));
    let look = calls("current_time", json!({})).held_until(&release);
    world.model.will([look, says("first"), says("second")]);
    world.admin().posts(json!([at(BOT), photo(20)]));
    world.model.has_had(1).await;
    assert_eq!(world.model.pictures().len(), 2);
    world.person(STRANGER, GROUP).posts(json!([quote(recalled), at(BOT), text("what is this?")]));
    take_back(&world, recalled).await;
    release.notify_one();
    world.admin().hears("first").await.hears("second").await;
    let pictures = world.model.pictures();
    assert!(pictures.len() == 1 && pictures[0].ends_with(" 20x8"), "{pictures:?}");
}

#[tokio::test]
async fn a_fact_that_was_shared_from_it_leaves_other_chats() {
    let world = start(json!({})).await;
    world.model.will([calls("memory_store", json!({ "content": "The pin is shared7312" }))]);
    let (id, _) = exchange(&world, world.member(), "my pin is shared7312", "Kept.").await;
    let listed = world.member().says("/memory").answer().await;
    let number = listed.split('#').nth(1).unwrap().split(' ').next().unwrap();
    world.member().says(&format!("/memory share {number}")).hears_about("wherever").await;
    assert!(world.person(MEMBER, Chat::Group(301)).tells("my pin?").await.contains("shared7312"));
    take_back(&world, id).await;
    world.admin().tells("done?").await;
    let request = world.person(STRANGER, Chat::Group(301)).tells("which pin?").await;
    assert!(!request.contains("shared7312"), "{request}");
}

#[tokio::test]
async fn one_message_of_a_burst_goes_alone() {
    let world = start(json!({ "wake": { "settleMs": 500 } })).await;
    world.model.will([says("Both noted.")]);
    world.member().asks("I keep\nbees");
    let id = world.member().sends(json!([text("my code\nis burst7304")]));
    world.member().says("and goats").hears("Both noted.").await;
    take_back(&world, id).await;
    world.admin().tells("well?").await;
    assert_eq!(world.model.saw("user"), ["I keep\nbees\nand goats", "well?"]);
    leaves_the_disk(&world, "burst7304").await;
}

#[tokio::test]
async fn an_answer_that_an_admin_takes_back_leaves_the_context() {
    let world = start(json!({})).await;
    let (_, id) = exchange(&world, world.member(), "say something", "A rude thing was said.").await;
    world.owner().polls(&format!("/why {id}"), "my own").await;
    take_back(&world, id).await;
    let request = world.admin().tells("well?").await;
    assert!(!request.contains("rude") && request.contains("say something"), "{request}");
}

#[tokio::test]
async fn further_recalls_within_the_hour_cost_no_summary_and_no_purge() {
    let mut world = start(json!({})).await;
    let mut ids = Vec::new();
    for words in ["one is early7305", "two is late7306", "three is late7307"] {
        ids.push(exchange(&world, world.member(), words, "ok").await.0);
    }
    world.admin().tells("I keep bees").await;
    world.admin().tells("and goats").await;
    world.model.summarises_as("Some codes.");
    world.admin().says("/ctx compact").hears_about("summary").await;
    take_back(&world, ids[0]).await;
    leaves_the_disk(&world, "early7305").await;
    assert!(world.admin().tells("go on").await.contains("Some codes."));
    assert_eq!(summary_requests(&world).len(), 2);

    for id in &ids[1..] {
        take_back(&world, *id).await;
        let request = world.admin().tells("which codes?").await;
        assert!(!request.contains("Some codes.") && !request.contains("late7306"), "{request}");
    }
    assert_eq!(summary_requests(&world).len(), 2);
    // The write-ahead log still has the rows as they were, which shows that no purge has run.
    assert!(is_on_disk(&world.home, "late7306"));
    world.home.does("backup backup.db").await;
    assert!(!super::has_bytes(&std::fs::read(world.home.path("../backup.db")).unwrap(), "late730"));

    world.after_sql("UPDATE state SET value = '0' WHERE namespace = 'erasing-times'").await;
    leaves_the_disk(&world, "late730").await;
}

#[tokio::test]
async fn a_message_from_before_a_restart_is_found() {
    let mut world = start(json!({})).await;
    let (id, _) = exchange(&world, world.member(), "my code is before7308", "Yes.").await;
    world.restart(Signal::TERM).await;
    take_back(&world, id).await;
    assert!(!world.admin().tells("the code?").await.contains("before7308"));
    leaves_the_disk(&world, "before7308").await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL with pgvector"]
async fn each_node_hears_a_recall_and_none_shows_the_message_again() {
    let cluster = Cluster::start(3, json!({ "memory": { "enabled": true } }), &[]).await;
    let world = &cluster.world;
    world.admin().tells("I keep bees").await;
    let (id, _) = exchange(world, world.member(), "my code is nodes7309", "Yes, nodes7309.").await;
    take_back(world, id).await;
    let request = world.admin().tells("the code?").await;
    assert!(!request.contains("nodes7309") && request.contains("I keep bees"), "{request}");
    cluster.comes_to("SELECT count(*) FROM vicky.state WHERE namespace = 'erasing'", "0").await;
    assert!(!cluster.database.dump().await.contains("nodes7309"));
}
