//! QQ refuses a send, is logged out, or is away.

use std::{sync::Arc, time::Duration};

use tokio::time::sleep;

use super::{echo, paced, paced_and_silent, sends_nothing_more, tables};
use crate::prelude::*;

fn refused_texts(world: &World) -> Vec<String> {
    world.peer.state.lock().refused.iter().map(|sent| sent.text.clone()).collect()
}

#[tokio::test]
async fn a_refused_send_is_tried_again_before_the_next_one() {
    let world = World::start(paced_and_silent(), &[]).await;
    world.model.always(echo);
    for refusals in [1, 2] {
        world.peer.state.lock().sends_to_refuse = refusals;
        world.member().asks("one").asks("two").hears("one").await.hears("two").await;
    }
    assert_eq!(refused_texts(&world), ["one"; 3]);
    sends_nothing_more(&world).await;
}

#[tokio::test]
async fn a_send_that_is_refused_three_times_is_told_to_the_admins() {
    let world = World::start(paced(json!({ "oneBot": { "errorsToAdmins": true } })), &[]).await;
    world.model.always(echo);
    world.peer.state.lock().sends_to_refuse = 3;
    world.member().asks("one");
    world.owner().hears_about("300").await;
    assert_eq!(refused_texts(&world), ["one"; 3]);
    world.member().asks("two").hears("two").await;
    sends_nothing_more(&world).await;
    let failed = "SELECT conversation FROM outbox WHERE state = 'failed'";
    assert_eq!(tables(&world).rows(failed).await, ["group:300"]);
}

/// Asks a question. The model answers it after `harm` is done.
async fn answers_after(harm: impl FnOnce(&Peer)) -> World {
    let (world, release) = (World::start(paced_and_silent(), &[]).await, Arc::default());
    world.model.will([calls("reply", json!({ "text": "one" })).held_until(&release)]);
    world.model.always(echo);
    world.member().asks("one");
    world.model.has_had(1).await;
    harm(&world.peer);
    release.notify_one();
    world
}

#[tokio::test]
async fn an_answer_waits_while_qq_is_logged_out_with_the_link_up() {
    let world = answers_after(Peer::log_out).await;
    eventually(|| "a refused send".into(), || !refused_texts(&world).is_empty()).await;
    // The three tries of an ordinary refusal would be over by then.
    sleep(Duration::from_secs(10)).await;
    world.peer.log_in();
    world.member().asks("two").hears("one").await.hears("two").await;
    sends_nothing_more(&world).await;
}

#[tokio::test]
#[ignore = "takes minutes"]
async fn an_answer_waits_while_qq_is_away_for_over_two_minutes() {
    let world = answers_after(|peer| {
        peer.state.lock().refuses_all = true;
        peer.hang_up();
    })
    .await;
    sleep(Duration::from_secs(130)).await;
    world.peer.accept_connections_again().await;
    world.member().asks("two").hears("one").await.hears("two").await;
    sends_nothing_more(&world).await;
}
