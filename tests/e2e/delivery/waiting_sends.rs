//! What waits to be sent, or is being sent, outlasts the end of the process and of the link.

use super::{
    echo, hears_each, kill_at_send, member_number, paced, paced_and_silent, sends_nothing_more,
};
use crate::{prelude::*, support::workload::question};

const WORDS: [&str; 5] = ["one", "two", "three", "four", "five"];
const MOMENTS: [Moment; 2] = [Moment::AfterDelivery, Moment::BeforeDelivery];
const CHATS: [Chat; 2] = [GROUP, Chat::Private(MEMBER)];

const SCRIPT: (&str, &str) = (
    "scripts/repeat.js",
    "vicky.tool({ name: 'repeat', execute: (ctx, { word }) => ({ toAgent: 'ok', userReply: word, endTurn: true }) });
     vicky.command({ name: 'say', execute: (ctx, word) => word });
     vicky.on('afterTurn', (ctx) => console.log(`answered ${ctx.userId}`))",
);

/// Five people ask at once. The bot is killed when their turns are over and most answers still wait.
async fn answers_outlast_a_kill(habit: fn(&Value) -> Move) {
    let mut world = World::start(paced_and_silent(), &[SCRIPT]).await;
    world.model.always(habit);
    for (number, word) in (0..).zip(WORDS) {
        member_number(&world, number).asks(word);
    }
    world.log().has("answered 50004").await;
    world.member().hears("one").await;
    world.restart(Signal::KILL).await;
    assert_eq!(hears_each(&world, &WORDS[1..]).await, WORDS[1..]);
    sends_nothing_more(&world).await;
}

#[tokio::test]
async fn the_models_replies_outlast_a_kill_in_their_order() {
    answers_outlast_a_kill(echo).await;
}

#[tokio::test]
async fn a_tools_replies_outlast_a_kill_in_their_order() {
    answers_outlast_a_kill(|request| calls("repeat", json!({ "word": question(request) }))).await;
}

#[tokio::test]
async fn the_answers_of_commands_outlast_a_kill() {
    let mut world = World::start(paced_and_silent(), &[SCRIPT]).await;
    kill_at_send(&mut world, 2, Moment::AfterDelivery, |world| {
        for word in WORDS {
            world.member().says(&format!("/say {word}"));
        }
    })
    .await;
    hears_each(&world, &WORDS).await;
    sends_nothing_more(&world).await;
}

/// The history already shows this text from the bot when the second send is cut short, and the
/// bot must not take that message for the one that it looks for.
async fn each_of_two_equal_answers_arrives_once(world: &World, chat: Chat, moment: Moment) {
    let person = world.person(MEMBER, chat).asks("last");
    let mut heard = Vec::new();
    while heard.last().is_none_or(|text| text != "last") {
        heard.push(person.answer().await);
    }
    assert_eq!(heard, ["yes", "yes", "last"], "{moment:?} in {chat:?}");
}

#[tokio::test]
async fn a_send_that_a_kill_cuts_short_arrives_once() {
    for moment in MOMENTS {
        for chat in CHATS {
            let mut world = World::start(paced(json!({})), &[]).await;
            world.model.always(echo);
            kill_at_send(&mut world, 1, moment, |world| {
                world.person(MEMBER, chat).asks("yes").asks("yes");
            })
            .await;
            each_of_two_equal_answers_arrives_once(&world, chat, moment).await;
        }
    }
}

#[tokio::test]
async fn a_send_whose_link_breaks_arrives_once() {
    for moment in MOMENTS {
        for chat in CHATS {
            let world = World::start(paced_and_silent(), &[]).await;
            world.model.always(echo);
            world.peer.interrupt_send(1, moment, |_| {});
            world.person(MEMBER, chat).asks("yes").asks("yes");
            world.peer.connection(2).await;
            each_of_two_equal_answers_arrives_once(&world, chat, moment).await;
        }
    }
}

/// Twelve reminders come due together, and the bot gets `signal` when the first has arrived.
async fn twelve_reminders_outlast(signal: Signal) {
    let mut world = World::start(json!({}), &[]).await;
    let mut expected = Vec::new();
    for number in 0..12 {
        let arguments = json!({ "text": format!("task {number}."), "inSeconds": 9999 });
        world.admin().uses("set_reminder", arguments).await;
        world.admin().hears_about("The chat has been told").await;
        expected.push(format!("Reminder: task {number}."));
    }
    world.configure(paced_and_silent()).await;
    world.after_downtime().await;
    let first = world.admin().hears_about("Reminder: task").await;
    expected.retain(|it| !first.contains(it));
    world.restart(signal).await;
    assert_eq!(hears_each(&world, &expected).await.len(), 11);
    sends_nothing_more(&world).await;
}

#[tokio::test]
async fn reminders_that_came_due_together_outlast_a_kill() {
    twelve_reminders_outlast(Signal::KILL).await;
}

#[tokio::test]
async fn reminders_that_came_due_together_outlast_a_stop() {
    twelve_reminders_outlast(Signal::TERM).await;
}
