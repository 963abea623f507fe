//! What the bot must still know, and must wait for, after a start.

use std::sync::Arc;

use super::{echo, paced_and_silent, sends_nothing_more};
use crate::prelude::*;

#[tokio::test]
async fn a_reply_to_an_old_message_of_the_bot_is_answered_before_a_later_mention() {
    let mut world = World::start(paced_and_silent(), &[]).await;
    world.model.always(echo);
    world.member().asks("hello");
    let before_the_restart = world.next_sent().await.id;
    world.restart(Signal::TERM).await;
    let event = world.peer.message_event(GROUP, BOT, json!([text("long ago")]));
    let known_only_to_qq = event["message_id"].as_i64().unwrap();
    for quoted in [before_the_restart, known_only_to_qq] {
        let member = world.member().posts(json!([quote(quoted), text("first")])).asks("second");
        member.hears("first").await.hears("second").await;
    }
}

#[tokio::test]
async fn a_message_that_qq_delivers_again_after_a_restart_is_not_answered_again() {
    let ping = ("scripts/ping.js", "vicky.command({ name: 'ping', execute: () => 'pong' })");
    for signal in [Signal::TERM, Signal::KILL] {
        let mut world = World::start(paced_and_silent(), &[ping]).await;
        world.model.always(echo);
        let events = [json!([at(BOT), text(" once")]), json!([text("/ping")])]
            .map(|message| world.peer.message_event(GROUP, MEMBER, message));
        for (event, answer) in events.iter().zip(["once", "pong"]) {
            world.peer.emit(event);
            world.member().hears(answer).await;
        }
        world.restart(signal).await;
        for event in &events {
            world.peer.emit(event);
        }
        world.member().asks("next").hears("next").await;
        sends_nothing_more(&world).await;
    }
}

#[tokio::test]
async fn the_asker_is_told_of_a_turn_that_is_given_up() {
    let mut world = World::start(paced_and_silent(), &[]).await;
    world.model.will([says("never").held_until(&Arc::default())]);
    world.member().asks("old");
    world.model.has_had(1).await;
    world.after_sql("UPDATE inbox SET created_ms = created_ms - 3600000").await;
    world.member().hears_about("too long ago").await;
    world.restart(Signal::KILL).await;
    sends_nothing_more(&world).await;
    assert_eq!(world.model.requests().len(), 1);
}

#[tokio::test]
async fn an_action_in_on_load_waits_for_the_link() {
    let script = "export const permissions = { onebot: ['get_login_info'] };
        export async function onLoad() {
            const asking = vicky.onebot('get_login_info').then((info) => info.nickname, String);
            console.log('has asked');
            await vicky.sendGroupMessage(300, `I am ${await asking}`);
        }";
    let peer = Peer::start().await;
    peer.state.lock().refuses_all = true;
    let world =
        World::start_unconnected(peer, paced_and_silent(), &[("scripts/hello.js", script)]).await;
    world.log().has("has asked").await;
    world.peer.accept_connections_again().await;
    world.member().hears("I am Vicky").await;
}
