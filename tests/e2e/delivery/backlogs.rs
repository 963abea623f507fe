//! Much is to be sent to one chat, at the default pace and within the default limits.

use super::{echo, hears_each, member_number, paced, paced_and_silent, sends_nothing_more};
use crate::prelude::*;

const COUNTER: (&str, &str) = (
    "scripts/count.js",
    "let runs = 0; vicky.command({ name: 'count', execute: () => `run ${++runs}` })",
);

#[tokio::test]
async fn a_rush_of_sign_ins_is_answered_in_few_messages_and_loses_no_answer() {
    let script = ("scripts/signin.ts", include_str!("../../../bot/starter/scripts/signin.ts"));
    let world = World::start(paced_and_silent(), &[script]).await;
    world.model.always(echo);
    let mut expected = vec!["the question".to_owned()];
    for number in 0..500 {
        member_number(&world, number).says("/签到");
        expected.push(format!("user{} ", 50_000 + number));
    }
    world.member().asks("the question");
    let heard = hears_each(&world, &expected).await;
    assert!(heard.len() < 100, "the answers took {} messages", heard.len());
    assert!(heard.contains(&expected[0]), "the model's answer was joined to others");
    let lines = heard.iter().flat_map(|text| text.lines());
    assert_eq!(lines.count(), 501, "each answer has a line of its own");
    sends_nothing_more(&world).await;
}

/// Twenty people get a command's answer that is no plain text, so a backlog of ten seconds builds up.
/// Then the admin asks, and `fragment` must come before the end of that backlog.
async fn goes_before_a_backlog(script: Vec<Move>, fragment: &str) {
    let wave = "vicky.command({ name: 'wave', execute(ctx) {
        console.log(`waved to ${ctx.userId}`);
        return [{ type: 'face', data: { id: '1' } }, ` to ${ctx.userId}`];
    } })";
    let world = World::start(paced_and_silent(), &[("scripts/wave.js", wave), KICK]).await;
    world.model.will(script);
    world.model.always(|_| says(""));
    let mut expected = vec![fragment.to_owned()];
    for number in 0..20 {
        member_number(&world, number).says("/wave");
        expected.push(format!(" to {}", 50_000 + number));
    }
    world.log().has("waved to 50019").await;
    world.member().says("some chatter");
    world.admin().asks("go");
    let heard = hears_each(&world, &expected).await;
    assert!(!heard.last().unwrap().contains(fragment), "it came last: {heard:?}");
}

/// With someone else's text in the context, a call of this tool needs approval.
const KICK: (&str, &str) =
    ("scripts/kick.js", "export const risky = true; export const execute = () => 'kicked'");

#[tokio::test]
async fn an_answer_goes_before_a_backlog() {
    goes_before_a_backlog(vec![calls("reply", json!({ "text": "at once" }))], "at once").await;
}

#[tokio::test]
async fn a_request_for_approval_goes_before_a_backlog() {
    goes_before_a_backlog(vec![calls("kick", json!({}))], "/approve ").await;
}

async fn runs_only(allowed: usize, settings: Value) {
    let world = World::start(paced(settings), &[COUNTER]).await;
    for _ in 0..99 {
        world.member().says("/count");
    }
    let mut lines = Vec::new();
    while lines.len() <= allowed {
        lines.extend(world.member().answer().await.lines().map(str::to_owned));
    }
    let runs = lines.iter().filter(|line| line.starts_with("run ")).count();
    assert_eq!((runs, lines.len() - runs), (allowed, 1), "runs and notices in {lines:?}");
    member_number(&world, 0).says("/count").hears(&format!("run {}", allowed + 1)).await;
    sends_nothing_more(&world).await;
}

#[tokio::test]
async fn a_member_may_run_twenty_commands_a_minute_and_is_told_so_once() {
    runs_only(20, json!({})).await;
}

#[tokio::test]
async fn the_rate_of_commands_can_be_set() {
    runs_only(3, json!({ "limits": { "commandsPerMinute": 3 } })).await;
}

#[tokio::test]
async fn a_sender_who_is_paused_as_a_bot_runs_no_command() {
    let settings = json!({ "limits": { "user": { "turnsPerMinute": 0 } } });
    let world = World::start(settings, &[COUNTER]).await;
    world.model.always(echo);
    let (other_bot, mut answers) = (world.person(STRANGER, GROUP), 0);
    while other_bot.asks("again").answer().await == "again" {
        answers += 1;
        assert!(answers <= 31, "the sender was not paused");
    }
    other_bot.says("/count");
    world.member().says("/count").hears("run 1").await;
    sends_nothing_more(&world).await;
}

/// The model has a tool send as many messages as a turn may, and then makes its `last` move.
async fn goes_out_after_fifteen_messages(last: Move, fragment: &str) {
    let world = World::start(paced_and_silent(), &[KICK]).await;
    let mut expected = Vec::from_iter((0..15).map(|number| format!("message {number}.")));
    let flood = expected.iter().fold(Move::default(), |flood, text| {
        flood.and_calls("at_member", json!({ "targetId": MEMBER, "text": text }))
    });
    world.model.will([flood, last]);
    world.model.always(|_| says(""));
    world.member().says("some chatter");
    world.admin().asks("go");
    expected.push(fragment.to_owned());
    hears_each(&world, &expected).await;
}

#[tokio::test]
async fn a_reply_goes_out_after_a_tool_has_sent_fifteen_messages() {
    goes_out_after_fifteen_messages(calls("reply", json!({ "text": "done" })), "done").await;
}

#[tokio::test]
async fn a_request_for_approval_goes_out_after_a_tool_has_sent_fifteen_messages() {
    goes_out_after_fifteen_messages(calls("kick", json!({})), "/approve ").await;
}
