use tokio_tungstenite::tungstenite::Message;

use crate::prelude::*;

const PING: (&str, &str) =
    ("scripts/ping.js", "vicky.command({ name: 'ping', execute: (ctx, text) => text })");

#[tokio::test]
async fn bad_frames_are_named_and_the_link_stays() {
    let world = World::start(json!({}), &[PING]).await;
    for (frame, remark) in [
        ("{\"post_type\":".to_owned(), "not JSON"),
        ("[".repeat(100_000), "not JSON"),
        ("[1]".to_owned(), "neither an event nor a response"),
        (json!({ "post_type": "teleport" }).to_string(), "unknown post_type `teleport`"),
        (
            json!({ "post_type": "message", "self_id": BOT, "user_id": {} }).to_string(),
            "no usable `user_id`",
        ),
        (
            json!({ "status": "failed", "retcode": 1400, "message": "bad" }).to_string(),
            "retcode 1400: bad",
        ),
        (
            json!({ "post_type": "meta_event", "self_id": BOT, "status": { "online": false } })
                .to_string(),
            "logged out",
        ),
    ] {
        world.peer.emit(frame);
        world.log().shows(remark).await;
    }
    world.peer.emit_frame(Message::binary(vec![0xff, 0]));
    world.peer.emit(json!({ "status": "ok", "retcode": 0, "echo": "424242" }));
    world.peer.emit(json!({ "post_type": "notice", "notice_type": "new_kind" }));

    let mut ids_as_strings = world.peer.message_event(GROUP, MEMBER, "/ping still here".into());
    (ids_as_strings["group_id"], ids_as_strings["sender"]) = ("300".into(), Value::Null);
    world.peer.emit(ids_as_strings);
    world.member().hears("still here").await;
    assert_eq!(world.peer.state.lock().connections, 1);
}

#[tokio::test]
async fn a_wrong_token_is_named_as_that_and_a_corrected_one_needs_no_restart() {
    for dialect in Dialect::ALL {
        let peer = Peer::start_as(BOT, dialect).await;
        let world =
            World::start_unconnected(peer, json!({ "oneBot": { "token": "wrong" } }), &[PING])
                .await;
        world.log().shows("the token was refused; set oneBot.token").await;
        assert!(!world.log().text().contains("connected to"));
        world.home.save("config.local.json", "{}");
        world.peer.connection(1).await;
        world.member().says("/ping in").hears("in").await;
    }
}

#[tokio::test]
async fn a_lost_link_is_dialled_again_and_answers_wait_for_it() {
    let (world, release) = (World::start(json!({}), &[PING]).await, std::sync::Arc::default());
    world.model.will([says("late").held_until(&release)]);
    world.member().asks("hi").says("/ping 0").hears("0").await;
    for connection in 2..=3 {
        world.peer.hang_up();
        world.log().shows("Trying again").await;
        if connection == 3 {
            release.notify_one();
        }
        world.peer.connection(connection).await;
    }
    world.member().hears("late").await.says("/ping once").hears("once").await;
    world.stays_silent().await;
}

#[tokio::test]
async fn a_quiet_peer_is_probed_and_a_mute_one_given_up() {
    let world = World::start(json!({ "oneBot": { "probeIntervalMs": 1000 } }), &[PING]).await;
    let was_probed =
        || world.peer.state.lock().actions.iter().any(|(action, _)| action == "get_status");
    eventually(|| "a probe".into(), was_probed).await;
    world.member().says("/ping a").hears("a").await;
    assert_eq!(world.peer.state.lock().connections, 1);

    world.peer.state.lock().is_mute = true;
    world.log().shows("the peer has stopped answering").await;
    world.peer.state.lock().is_mute = false;
    world.peer.connection(2).await;
    world.member().says("/ping b").hears("b").await;
}

#[tokio::test]
async fn a_send_with_no_response_is_not_repeated_and_the_next_follows_once_qq_answers_again() {
    let world = World::start(json!({ "oneBot": { "actionTimeoutMs": 200 } }), &[PING]).await;
    world.peer.state.lock().is_mute = true;
    world.member().says("/ping 1").says("/ping 2").hears("1").await;
    let has_asked =
        || world.peer.state.lock().actions.iter().any(|(name, _)| name.ends_with("_history"));
    eventually(|| "a look at the history".into(), has_asked).await;
    world.peer.state.lock().is_mute = false;
    world.member().hears("2").await;
    world.log().shows("the outcome is unknown").await;
    world.stays_silent().await;
}

#[tokio::test]
async fn messages_to_a_chat_keep_their_order_and_their_distance() {
    let world = World::start(json!({ "oneBot": { "sendIntervalMs": 100 } }), &[PING]).await;
    let start = std::time::Instant::now();
    (0..5).for_each(|n| _ = world.member().says(&format!("/ping {n}")));
    for n in 0..5 {
        world.member().hears(&n.to_string()).await;
    }
    assert!(start.elapsed().as_millis() >= 400);
}
