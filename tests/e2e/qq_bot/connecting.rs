//! The gateway, the access token, the settings and `vicky check`.

use std::time::Duration;

use super::{ECHO, start};
use crate::prelude::*;

#[tokio::test]
async fn what_is_said_during_a_gap_arrives_once_through_a_resume() {
    let mut scene = start(&[ECHO]).await;
    scene.qq_bot().state.lock().gateway.ask_to_reconnect();
    scene.member().says("/echo one").hears("one").await;
    scene.qq_bot().state.lock().gateway.hang_up(4009);
    scene.member().says("/echo two").hears("two").await;
    assert!(!scene.world.log().text().contains("keeps trying"), "these two are routine");

    scene.has_stored_position().await;
    scene.stop(Signal::KILL).await;
    scene.member().says("/echo three");
    scene.start_again().await;
    scene.member().hears("three").await;
    scene.qq_bot().state.lock().gateway.repeat_latest();
    assert!(scene.member().tells("who are you?").await.contains("Vicky Test"));
    scene.qq_bot().state.lock().gateway.repeat_latest();
    scene.stays_silent().await;
    assert_eq!(scene.qq_bot().has_admitted(4).await, ["identify", "resume", "resume", "resume"]);
}

#[tokio::test]
async fn a_session_that_qq_has_dropped_is_replaced() {
    let scene = start(&[ECHO]).await;
    for (count, code) in [(2, 4009), (3, 4006), (4, 4900)] {
        scene.qq_bot().state.lock().gateway.forget_session();
        scene.qq_bot().state.lock().gateway.hang_up(code);
        assert_eq!(scene.qq_bot().has_admitted(count).await.pop(), Some("identify"));
        scene.member().says("/echo back").hears("back").await;
    }
    eventually(|| "a heartbeat".into(), || scene.qq_bot().state.lock().gateway.heartbeats > 0)
        .await;
}

#[tokio::test]
async fn a_message_that_the_database_did_not_take_is_asked_for_again() {
    let scene = start(&[ECHO]).await;
    scene.member().says("/echo ready").hears("ready").await;
    let database = rusqlite::Connection::open(scene.world.home.path("data/vicky.db")).unwrap();
    let refuse =
        "CREATE TRIGGER full BEFORE INSERT ON inbox BEGIN SELECT RAISE(ABORT, 'full'); END";
    database.execute_batch(refuse).unwrap();
    scene.member().says("/echo one").says("chatter");
    scene.world.log().has("asks the platform for it again").await;
    database.execute_batch("DROP TRIGGER full").unwrap();
    scene.member().hears("one").await;
    scene.stays_silent().await;
}

#[tokio::test]
async fn the_token_is_renewed_before_its_end_and_when_qq_revokes_it() {
    let scene = start(&[ECHO]).await;
    let (api, tokens) = (scene.qq_bot(), || scene.qq_bot().state.lock().tokens.len());
    scene.member().says("/echo one").hears("one").await;
    assert_eq!(tokens(), 1);

    api.state.lock().tokens.clear();
    api.state.lock().token_seconds = Some(10);
    scene.member().says("/echo two").hears("two").await;
    tokio::time::sleep(Duration::from_secs(5)).await;
    scene.member().says("/echo three").hears("three").await;
    assert_eq!(tokens(), 2);

    api.state.lock().tokens.clear();
    api.state.lock().gateway.hang_up(4004);
    scene.member().says("/echo four").hears("four").await;
}

#[tokio::test]
async fn a_bot_that_is_shut_out_says_why_and_new_settings_connect_at_once() {
    let scene = start(&[ECHO]).await;
    scene.qq_bot().state.lock().gateway.refusal = Some(4915);
    scene.qq_bot().state.lock().gateway.hang_up(4009);
    scene.world.log().has("the bot is banned").await;
    scene.qq_bot().state.lock().gateway.refusal = None;

    let mut settings = json!({ "oneBot": null, "qqBot": qq_bot_settings(scene.qq_bot()) });
    settings["qqBot"]["secret"] = "wrong-secret".into();
    scene.world.configure(settings.clone()).await;
    scene.world.log().has("check qqBot.appId and qqBot.secret").await;
    assert!(!scene.world.log().text().contains("wrong-secret"));
    settings["qqBot"]["secret"] = APP_SECRET.into();
    scene.world.configure(settings).await;
    scene.member().says("/echo back").hears("back").await;
}

#[tokio::test]
async fn check_names_the_bot_or_the_fault_and_shows_no_secret() {
    let scene = start(&[]).await;
    scene.world.model.always(|_| says("ok"));
    let closed = format!("http://127.0.0.1:{}", free_port());
    for (key, value, code, expected) in [
        ("appId", json!(102_000_001), 0, "ok     QQ Bot: Vicky Test (AppID 102000001)"),
        ("adminList", json!([10001]), 0, "10001 looks like a QQ number"),
        ("appId", json!("5"), 1, "invalid appid or secret"),
        ("apiUrl", json!(closed), 1, "cannot reach QQ Bot"),
        ("apiUrl", json!("api.bot.qq.com"), 1, "must start with http"),
        ("appId", json!(""), 1, "must be the bot's AppID"),
        ("secret", json!(" "), 1, "must be the bot's AppSecret"),
        ("adminList", json!(["qqbot:*"]), 1, "every stranger an admin"),
    ] {
        let mut settings = json!({
            "baseUrl": scene.world.model.url, "apiKey": KEY, "model": "test", "qqBot": qq_bot_settings(scene.qq_bot()),
        });
        settings["qqBot"][key] = value;
        assert_check_says(&settings, code, expected).await;
    }
    let (home, swapped) =
        (Home::new(), json!({ "qqBot": { "appId": APP_SECRET, "secret": APP_ID } }));
    let shown = home.save("config.json", swapped.to_string()).run(&["config"]).await;
    assert!(shown.out.is_empty() && shown.err.contains("are swapped"), "{shown:?}");
    assert_eq!(
        scene.qq_bot().has_admitted(1).await,
        ["identify"],
        "a check leaves the session alone"
    );
}

#[tokio::test]
async fn the_starter_goes_from_an_app_id_to_an_answer_in_a_group_that_allows_nothing_extra() {
    let (home, model, api) = (Home::new(), Model::start().await, QqApi::start().await);
    api.state.lock().hears_only_mentions = true;
    api.state.lock().refuses_push = true;
    home.does("init").await;
    let channel = json!({ "appId": APP_ID, "secret": APP_SECRET, "apiUrl": api.url });
    let settings = json!({ "baseUrl": model.url, "apiKey": KEY, "model": "test", "language": "en", "qqBot": channel });
    home.save("config.local.json", settings.to_string());
    let bot = Process::start(&mut home.command(&["run"]));
    bot.log.has("Connected to QQ Bot").await;
    let answer = async |chat, user, words: &str| {
        api.post(chat, user, &[Said::AtBot, Said::Words(words)]);
        api.next_shown(|| bot.log.text()).await.text
    };
    let pairing = home.does("pair").await;
    assert_eq!(answer(Chat::Private(ADMIN), ADMIN, pairing.trim()).await, "You are an admin now.");
    assert!(answer(GROUP, ADMIN, " /group enabled on").await.contains("enabled: true"));
    model.always(|request| {
        says(if request.to_string().contains("hello") { "hello to you" } else { "[]" })
    });
    assert_eq!(answer(GROUP, STRANGER, " hello").await, "hello to you");
    assert_eq!(api.state.lock().complaints, [""; 0]);
}
