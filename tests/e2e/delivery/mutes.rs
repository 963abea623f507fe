//! A group's admin forbids the bot, or everyone, to speak.

use std::{sync::Arc, time::Duration};

use super::{member_number, paced_and_silent, sends_nothing_more};
use crate::prelude::*;

const HOUR: i64 = 3600;

/// The bot has `role` in its groups.
async fn start_as(role: &str) -> World {
    let peer = Peer::start().await;
    peer.state.lock().qq.members.get_mut(&BOT).unwrap()["role"] = role.into();
    let world = World::start_unconnected(peer, paced_and_silent(), &[]).await;
    world.peer.connection(1).await;
    world
}

fn reply() -> Move {
    calls("reply", json!({ "text": "here" }))
}

async fn spends_nothing_until_it_is_lifted(target: Muted) {
    let world = start_as("member").await;
    world.model.will(vec![reply(); 12]);
    world.peer.emit(world.peer.mute_event(300, target, HOUR));
    let questions =
        (0..10).map(|number| member_number(&world, number).sends(json!([at(BOT), text(" hi")])));
    let questions = Vec::from_iter(questions);
    world.person(MEMBER, Chat::Group(301)).asks("elsewhere").hears("here").await;
    assert_eq!(world.model.requests().len(), 1, "only the other group may cost a request");
    world.owner().polls(&format!("/why {}", questions[9]), "muted").await;

    world.peer.emit(world.peer.mute_event(300, target, 0));
    world.member().asks("and now?").hears("here").await;
    sends_nothing_more(&world).await;
    assert_eq!(world.model.saw("user"), ["and now?"]);
    assert_eq!((world.model.requests().len(), world.peer.state.lock().refused.len()), (2, 0));
}

#[tokio::test]
async fn nothing_is_spent_while_the_bot_is_muted() {
    spends_nothing_until_it_is_lifted(Muted::Bot).await;
}

#[tokio::test]
async fn nothing_is_spent_while_everyone_is_muted() {
    spends_nothing_until_it_is_lifted(Muted::Everyone).await;
}

#[tokio::test]
async fn a_mute_whose_notice_was_missed_is_found_out_from_a_refused_send() {
    for (target, look_up) in
        [(Muted::Bot, "get_group_member_info"), (Muted::Everyone, "get_group_info")]
    {
        let (world, release) = (start_as("member").await, Arc::default());
        world.model.will([reply().held_until(&release)]);
        world.member().asks("one");
        world.model.has_had(1).await;
        world.peer.mute_event(300, target, HOUR);
        world.peer.state.lock().actions.clear();
        release.notify_one();
        let has_asked = || world.peer.state.lock().actions.iter().any(|(name, _)| name == look_up);
        eventually(|| format!("{look_up} after the refusal"), has_asked).await;
        // The second answer waits for the pace, which lets the bot finish its look-up.
        let owner = world.owner().says("/reminders").says("/reminders");
        for _ in 0..2 {
            owner.hears_about("no reminders").await;
        }

        let id = world.member().sends(json!([at(BOT), text(" two")]));
        owner.polls(&format!("/why {id}"), "muted").await;
        assert_eq!(world.model.requests().len(), 1);
    }
}

#[tokio::test]
async fn a_mute_of_everyone_does_not_apply_to_a_bot_that_is_an_admin() {
    let world = start_as("admin").await;
    world.model.will([reply()]);
    world.peer.emit(world.peer.mute_event(300, Muted::Everyone, HOUR));
    world.admin().asks("hi").hears("here").await;
}

/// QQ sends no notice when a mute runs out.
#[tokio::test]
async fn a_mute_ends_when_its_time_is_over() {
    let world = start_as("member").await;
    world.model.will([reply()]);
    world.peer.emit(world.peer.mute_event(300, Muted::Bot, 1));
    tokio::time::sleep(Duration::from_secs(3)).await;
    world.member().asks("hi").hears("here").await;
}

#[tokio::test]
async fn a_mute_that_qq_cannot_confirm_does_not_outlast_a_restart() {
    let mut world = World::start_with(Dialect::GoCqhttp, json!({ "mode": "SILENT" }), &[]).await;
    world.peer.state.lock().qq.members.get_mut(&BOT).unwrap()["role"] = "member".into();
    world.peer.emit(world.peer.mute_event(300, Muted::Everyone, HOUR));
    world.log().has("is muted").await;
    // The notice of the mute's end is missed.
    world.peer.mute_event(300, Muted::Everyone, 0);
    world.restart(Signal::TERM).await;
    world.model.will([reply()]);
    world.member().asks("hi").hears("here").await;
}
