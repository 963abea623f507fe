//! What a forgetting leaves of everyone else, and what it costs them.

use super::{exchange, is_on_disk, quoted, start, summary_requests};
use crate::prelude::*;

#[tokio::test]
async fn a_bare_forget_only_explains() {
    let world = start(json!({})).await;
    world.member().tells("I keep bees").await;
    let explanation = world.member().says("/forget").hears_about("Nothing has been erased").await;
    assert!(explanation.contains("/forget all"));
    assert!(world.member().tells("well?").await.contains("I keep bees"));
}

#[tokio::test]
async fn one_word_of_a_member_takes_nobody_elses_answers() {
    let world = start(json!({})).await;
    world.model.summarises_as("The first summary.");
    world.member().says("lol");
    for number in 0..55 {
        let asker = world.person(STRANGER + number % 5, GROUP);
        exchange(&world, asker, &format!("question {number}"), &format!("lol, answer {number}"))
            .await;
    }
    let before = world.model.saw("assistant");
    assert_eq!(summary_requests(&world).len(), 1);

    world.model.summarises_as("The second summary.");
    world.member().says("/forget all").hears("Forgotten. Facts and messages erased: 1.").await;
    let renewal = summary_requests(&world).remove(1);
    assert!(renewal.contains("question 0") && renewal.contains("lol, answer 20"), "{renewal}");
    assert!(!renewal.contains("The first summary") && !renewal.contains("20002"), "{renewal}");
    let request = world.admin().tells("go on").await;
    assert!(request.contains("The second summary.") && !request.contains("The first summary"));
    assert_eq!(world.model.saw("assistant"), [before, vec!["lol, answer 54".to_owned()]].concat());
}

#[tokio::test]
async fn an_answer_to_another_loses_only_the_sentence_that_repeats() {
    let (world, answer) =
        (start(json!({})).await, "Ann lives at the old water mill. Mills grind grain.");
    exchange(&world, world.member(), "I live at the old water mill", "How nice.").await;
    let own_words = "so she is at the old water mill?";
    let (_, id) = exchange(&world, world.person(STRANGER, GROUP), own_words, answer).await;
    world.member().says("/forget all").hears_about("Forgotten").await;
    assert_eq!(quoted(&world, id).await, "Mills grind grain.");
    assert_eq!(world.model.saw("user"), [own_words, "look"]);
    assert_eq!(world.model.saw("assistant"), ["Mills grind grain."]);
}

#[tokio::test]
async fn an_answer_that_another_has_had_too_stays_theirs() {
    let (world, rules) = (start(json!({})).await, "Adverts are not allowed in this group.");
    exchange(&world, world.person(STRANGER, GROUP), "the rules?", rules).await;
    exchange(&world, world.member(), "may I sell things?", rules).await;
    world.member().says("/forget all").hears_about("Forgotten").await;
    world.admin().tells("go on").await;
    assert_eq!(world.model.saw("assistant"), [rules]);
}

#[tokio::test]
async fn a_reminder_and_a_fact_in_anothers_own_words_stay_whole() {
    let (world, words) = (start(json!({})).await, "明天上午十点开会，带电脑");
    world.member().says("明天上午十点开会吗？");
    let reminder = calls("set_reminder", json!({ "text": words, "cron": "0 9 29 2 *" }));
    let step = reminder.and_calls("memory_store", json!({ "content": words }));
    world.model.will([step, says("Set.")]);
    let stranger = world.person(STRANGER, GROUP).asks(&format!("提醒我{words}"));
    stranger.hears_about("Reminder set").await;
    stranger.hears("Set.").await;
    world.member().says("/forget all").hears_about("Forgotten").await;
    for command in ["/reminders", "/memory"] {
        stranger.says(command).hears_about(words).await;
    }
}

#[tokio::test]
async fn chatter_of_others_outlasts_the_message_that_brought_it_to_the_model() {
    let world = start(json!({})).await;
    world.person(STRANGER, GROUP).says("plums are ripe");
    exchange(&world, world.member(), "my code is carried7201", "Yes.").await;
    world.member().says("/forget all").hears_about("Forgotten").await;
    let request = world.admin().tells("anything new?").await;
    assert!(request.contains(">40004 user40004: plums are ripe"), "{request}");
    assert!(!request.contains("carried7201") && !request.contains("user20002"), "{request}");
}

#[tokio::test]
async fn copying_the_bots_answer_does_not_let_a_member_erase_it() {
    let (world, answer) = (start(json!({})).await, "The meeting is in room B2107 at noon.");
    exchange(&world, world.admin(), "where?", answer).await;
    world.member().says(answer).says("/forget all").hears_about("erased: 1").await;
    world.admin().tells("again?").await;
    assert_eq!(world.model.saw("assistant"), [answer]);
}

#[tokio::test]
async fn a_second_summary_within_the_hour_waits_and_the_old_one_is_never_sent() {
    let mut world = start(json!({})).await;
    let stranger = world.person(STRANGER, GROUP);
    world.member().tells("my code is first7202").await;
    stranger.tells("my code is second7203").await;
    world.admin().tells("I keep bees").await;
    world.admin().tells("and goats").await;
    world.model.summarises_as("Two codes, and bees.");
    world.admin().says("/ctx compact").hears_about("summary").await;
    world.model.summarises_as("One code, and bees.");
    world.member().says("/forget all").hears_about("Forgotten").await;
    stranger.says("/forget all").hears_about("Forgotten").await;
    let request = world.admin().tells("go on").await;
    assert!(!request.contains("and bees.") && request.contains("and goats"), "{request}");
    assert!(!is_on_disk(&world.home, "One code") && !is_on_disk(&world.home, "second7203"));
    world.restart(Signal::TERM).await;
    world.admin().tells("after a restart").await;
    assert_eq!(summary_requests(&world).len(), 2);

    world.after_sql("UPDATE state SET value = value - 3600000 WHERE key LIKE 'summary %'").await;
    world.model.summarises_as("Only bees.");
    assert!(world.admin().tells("an hour later").await.contains("Only bees."));
    let renewal = summary_requests(&world).remove(2);
    assert!(renewal.contains("I keep bees") && !renewal.contains("code"), "{renewal}");
}

#[tokio::test]
async fn a_summary_that_fails_is_left_out_and_the_chat_goes_on() {
    let world = World::start(json!({ "llmMaxRetries": 0 }), &[]).await;
    world.member().tells("my code is failed7204").await;
    world.admin().tells("I keep bees").await;
    world.admin().tells("and goats").await;
    world.model.will([says("A code, and bees."), fails(500, "down")]);
    world.admin().says("/ctx compact").hears_about("summary").await;
    world.member().says("/forget all").hears_about("Forgotten").await;
    world.log().has("has no summary for now").await;
    let request = world.admin().tells("go on").await;
    assert!(!request.contains("A code") && request.contains("and goats"), "{request}");
}

#[tokio::test]
async fn a_quote_that_telegram_delivers_with_its_reply_is_withheld() {
    let scene = Scene::start(&[Platform::Telegram], json!({}), &[]).await;
    scene.world.model.will([says("Yes, telegram7205."), says("ok")]);
    let answer = scene.member().asks("my code is telegram7205").next().await;
    scene.member().says("/forget all").hears_about("Forgotten").await;
    scene.admin().replies(&answer, "what was this?").hears("ok").await;
    assert_eq!(scene.world.model.excerpts(), ["quoted : [this message has been erased]"]);
}
