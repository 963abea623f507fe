//! A kill cuts work short. The work goes on, or its unknown outcome is told, and no call runs twice.

use std::sync::Arc;

use super::{hears_each, kill_at_send, paced, paced_and_silent, sends_nothing_more, tables};
use crate::prelude::*;

/// Each call counts its runs. All but `kick` then hang.
const CALLS: (&str, &str) = (
    "scripts/calls.js",
    "async function hang() { await vicky.kv.incr('runs'); console.log('hanging'); await vicky.sleep(25000) }
     vicky.command({ name: 'transfer', execute: hang });
     vicky.tool({ name: 'work', async execute(ctx) { for (const word of ['one', 'two', 'three']) await ctx.reply(word); await hang() } });
     vicky.tool({ name: 'launch', risky: true, execute: hang });
     vicky.tool({ name: 'kick', risky: true, async execute() { await vicky.kv.incr('runs'); return 'kicked' } })",
);

/// Holds up the first message that ends in "tea" on its way out.
const SLOW_SEND: (&str, &str) = (
    "scripts/slow.js",
    "vicky.on('beforeSend', async (ctx, { text }) => {
         if (!text.endsWith(' tea') || text.includes('Reminder set') || await vicky.kv.incr('seen') > 1) return;
         console.log('hanging');
         await vicky.sleep(25000);
     })",
);

async fn kill_while_it_hangs(world: &mut World) {
    world.log().has("hanging").await;
    world.restart(Signal::KILL).await;
}

async fn has_run_once(world: &World) {
    sends_nothing_more(world).await;
    assert_eq!(tables(world).rows("SELECT value FROM state WHERE key = 'runs'").await, ["1"]);
}

#[tokio::test]
async fn a_command_is_not_run_again_and_its_chat_is_told_once() {
    let mut world = World::start(paced_and_silent(), &[CALLS]).await;
    world.member().says("/transfer 100");
    kill_while_it_hangs(&mut world).await;
    let notice = world.member().hears_about("outcome is unknown").await;
    assert!(notice.contains("transfer"), "{notice}");
    world.restart(Signal::KILL).await;
    has_run_once(&world).await;
}

#[tokio::test]
async fn a_tool_is_not_run_again_and_what_it_has_said_arrives() {
    let mut world = World::start(paced_and_silent(), &[CALLS]).await;
    world
        .model
        .will([calls("work", json!({})), calls("reply", json!({ "text": "I cannot tell" }))]);
    world.member().asks("go");
    kill_while_it_hangs(&mut world).await;
    hears_each(&world, &["one", "two", "three", "I cannot tell"]).await;
    assert!(world.model.saw("tool")[0].contains("outcome unknown"));
    has_run_once(&world).await;
}

#[tokio::test]
async fn a_call_of_reply_is_completed() {
    let mut world = World::start(paced_and_silent(), &[SLOW_SEND]).await;
    world.model.will([calls("reply", json!({ "text": "have some tea" }))]);
    world.member().asks("go");
    kill_while_it_hangs(&mut world).await;
    world.member().hears("have some tea").await;
    sends_nothing_more(&world).await;
    assert_eq!(world.model.requests().len(), 1);
}

#[tokio::test]
async fn messages_that_wait_for_their_sender_to_pause_get_one_answer() {
    let mut world = World::start(paced(json!({ "wake": { "settleMs": 5000 } })), &[]).await;
    world.model.will([says("an answer")]);
    world.member().asks("I have").says("a question");
    // The answer to a later command shows that both messages have been taken in.
    world.admin().says("/reminders").hears_about("no reminders").await;
    world.restart(Signal::KILL).await;
    world.member().hears("an answer").await;
    assert_eq!(world.model.saw("user"), ["I have\na question"]);
    sends_nothing_more(&world).await;
}

/// The admin approves a call of `tool`. The model's moves after that are `script`.
async fn approve(tool: &str, script: Vec<Move>) -> World {
    let world = World::start(paced(json!({})), &[CALLS]).await;
    world.model.will([calls(tool, json!({})), says("waiting")].into_iter().chain(script));
    world.member().says("some chatter");
    let request = world.admin().asks("go").hears_about("/approve").await;
    world.admin().hears("waiting").await.approves(&request);
    world
}

#[tokio::test]
async fn an_approved_call_is_not_run_again_and_its_turn_goes_on() {
    let mut world = approve("launch", vec![says("I cannot tell")]).await;
    kill_while_it_hangs(&mut world).await;
    world.admin().hears("I cannot tell").await;
    assert!(world.model.saw("tool").pop().unwrap().contains("outcome unknown"));
    has_run_once(&world).await;
}

#[tokio::test]
async fn the_turn_after_an_approved_call_goes_on_with_its_result() {
    let script = vec![says("never").held_until(&Arc::default()), says("done")];
    let mut world = approve("kick", script).await;
    world.model.has_had(3).await;
    world.restart(Signal::KILL).await;
    world.admin().hears("done").await;
    assert_eq!(world.model.saw("tool").pop().unwrap(), "kicked");
    has_run_once(&world).await;
}

/// The member sets a reminder, which fires at once. The model's moves after that turn are `script`.
async fn remind(world: &World, is_task: bool, script: Vec<Move>) {
    let arguments = json!({ "text": "make tea", "inSeconds": 1, "task": is_task });
    world.model.will([calls("set_reminder", arguments), says("")].into_iter().chain(script));
    world.member().asks("remind me").hears_about("Reminder set").await;
}

#[tokio::test]
async fn a_reminder_that_is_firing_arrives() {
    let mut world = World::start(paced_and_silent(), &[SLOW_SEND]).await;
    world.model.always(|_| says(""));
    remind(&world, false, Vec::new()).await;
    kill_while_it_hangs(&mut world).await;
    world.member().hears_about("Reminder: make tea").await;
    sends_nothing_more(&world).await;
}

#[tokio::test]
async fn a_scheduled_task_that_is_under_way_goes_on() {
    let mut world = World::start(paced_and_silent(), &[]).await;
    let reply = calls("reply", json!({ "text": "tea is ready" }));
    remind(&world, true, vec![says("never").held_until(&Arc::default()), reply]).await;
    world.model.has_had(3).await;
    world.restart(Signal::KILL).await;
    world.member().hears("tea is ready").await;
    assert!(world.model.saw("user").iter().any(|text| text.contains("make tea")));
    sends_nothing_more(&world).await;
}

/// A sub-agent works in the background, with a model of its own, whose one move is `result`.
async fn delegate_in_the_background(result: Move) -> (World, Model) {
    let reader = "---\ndescription: Reads\ntools: file_list\nmodel: small\n---\nYou only read.";
    let small = Model::start().await;
    let models = json!({ "small": { "model": "tiny", "baseUrl": small.url, "apiKey": KEY } });
    let world =
        World::start(paced(json!({ "models": models })), &[("agents/reader.md", reader)]).await;
    small.will([result]);
    let arguments = json!({ "agent": "reader", "task": "look", "background": true });
    world.model.will([calls("delegate", arguments)]);
    world.admin().tells("look later").await;
    small.has_had(1).await;
    (world, small)
}

#[tokio::test]
async fn a_sub_agent_in_the_background_is_told_as_unknown() {
    let (mut world, small) =
        delegate_in_the_background(says("never").held_until(&Arc::default())).await;
    world.restart(Signal::KILL).await;
    world.admin().hears_about("outcome is unknown").await;
    sends_nothing_more(&world).await;
    assert_eq!(small.complaints(), [""; 0], "the sub-agent was started again");
}

#[tokio::test]
async fn the_result_of_a_sub_agent_in_the_background_arrives() {
    let release = Arc::default();
    let (mut world, _) = delegate_in_the_background(says("found it").held_until(&release)).await;
    kill_at_send(&mut world, 0, Moment::BeforeDelivery, |_| release.notify_one()).await;
    world.admin().hears("[reader] found it").await;
    sends_nothing_more(&world).await;
}
