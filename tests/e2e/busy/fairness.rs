//! What a few people do must not cost the others their answers.

use super::{FILTERED_WORD, filter};
use crate::prelude::*;

#[tokio::test]
async fn one_persons_chatter_has_a_bounded_share() {
    let world = World::start(json!({}), &[]).await;
    world.person(20003, GROUP).says("lunch at noon");
    for line in 0..40 {
        world.person(20004, GROUP).says(&format!("{line}{}", "长".repeat(2000)));
        world.person(20005, GROUP).says(&format!("spam {line}"));
    }
    world.member().tells("when is lunch?").await;
    let lines = world.model.excerpts();
    assert_eq!((lines.len(), lines[0].as_str()), (20, "overheard user20003: lunch at noon"));
    assert!(lines.concat().matches('长').count() <= 500);
}

#[tokio::test]
async fn a_members_paste_stays_whole_for_five_turns_in_a_group_and_for_good_in_private() {
    let mut world = World::start(json!({}), &[]).await;
    let paste = format!("start {} finish", "长".repeat(5000));
    for (chat, stays) in [(Chat::Private(MEMBER), true), (GROUP, false)] {
        world.person(MEMBER, chat).tells(&paste).await;
        for turn in 2..=6 {
            let request = world.person(MEMBER, chat).tells(&format!("turn {turn}")).await;
            assert!(request.contains("start 长"));
            assert_eq!(request.contains("长 finish"), stays || turn <= 5, "{turn}");
        }
    }
    world.restart(Signal::KILL).await;
    assert!(!world.member().tells("and now?").await.contains("长 finish"));
}

#[tokio::test]
async fn a_bystanders_filtered_word_costs_nobody_an_answer() {
    let world = World::start(json!({ "memory": { "enabled": true } }), &[]).await;
    world.member().tells("remember this turn").await;
    world.model.refuses(filter);
    for asker in 20010..20016 {
        world.person(20003, GROUP).says(&format!("天气 {FILTERED_WORD} {asker}"));
        assert!(
            world.person(asker, GROUP).tells("天气怎么样").await.contains("remember this turn")
        );
    }
    world.person(20003, GROUP).asks(FILTERED_WORD).hears_about("content filter").await;
    assert!(world.member().tells("and now?").await.contains("remember this turn"));
}

#[tokio::test]
async fn in_a_rush_each_person_gets_an_answer_or_is_told() {
    let world = World::start(json!({ "oneBot": { "sendIntervalMs": 50 } }), &[]).await;
    world.model.always(|_| says("answer"));
    let ask = |user| (world.person(user, GROUP).sends(json!([at(BOT), text(" hello")])), user);
    let mut waiting = Vec::from_iter((30001..=30050).map(ask));
    let (mut answers, mut notices) = (0, 0);
    while !waiting.is_empty() {
        let sent = world.next_sent().await;
        if sent.text == "answer" {
            answers += 1;
            waiting.retain(|(id, _)| sent.quoted != Some(*id));
        } else {
            notices += 1;
            waiting
                .retain(|(_, user)| !sent.text.contains(&format!("@{user} I am getting too many")));
        }
    }
    assert!(answers == 30 && notices < 20, "{answers} answers and {notices} notices");
}

#[tokio::test]
async fn a_few_who_flood_leave_a_third_of_the_groups_rate_to_others() {
    let world = World::start(json!({}), &[]).await;
    world.model.always(|_| says("answer"));
    for round in 0..12 {
        for flooder in 30001..=30003 {
            world.person(flooder, GROUP).asks(&format!("flood {round}"));
        }
    }
    let ask = |user| world.person(user, GROUP).sends(json!([at(BOT), text(" hello")]));
    let mut waiting = Vec::from_iter((30011..=30020).map(ask));
    while !waiting.is_empty() {
        let sent = world.next_sent().await;
        if let Some(index) = waiting.iter().position(|id| sent.quoted == Some(*id)) {
            assert_eq!(sent.text, "answer");
            waiting.remove(index);
        }
    }
}

#[tokio::test]
async fn five_members_cannot_take_all_of_a_groups_reminders() {
    let world = World::start(json!({ "limits": { "enabled": false } }), &[]).await;
    let set = async |user| {
        let call = calls("set_reminder", json!({ "text": "tea", "cron": "0 9 * * 1-5" }));
        world.model.will([call, says("done")]);
        let first = world.person(user, GROUP).asks("remind me").answer().await;
        first != "done" && {
            assert!(first.contains("and then every Monday to Friday at 09:00: tea"), "{first}");
            world.person(user, GROUP).hears("done").await;
            true
        }
    };
    world.model.summarises_as("Reminders.");
    for count in 0..50 {
        assert!(set(30001 + count % 5).await);
    }
    assert_eq!([set(MEMBER).await, set(MEMBER).await, set(MEMBER).await], [true, true, false]);
}
