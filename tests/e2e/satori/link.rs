//! Several logins, resuming, failures, and the settings.

use super::start;
use crate::prelude::*;

const OFFLINE: u8 = 0;
const ONLINE: u8 = 1;

#[tokio::test]
#[ignore = "needs a Python with tests/python/requirements.txt, named in TEST_PYTHON"]
async fn two_platforms_with_the_same_ids_share_no_rights_and_no_history() {
    let scene = start(json!({ "groupWhitelist": ["discord:300", "satori:kook:*"] })).await;
    let server = scene.satori();
    scene.member().tells("the locker code is 7431").await;
    server.post_content("kook", GROUP, ADMIN, "/whoami");
    let answer = scene.admin().next_shown().await;
    assert_eq!(
        answer.text,
        "Your id: satori:kook:10001\nYour role: member\nThis group: satori:kook:300"
    );
    assert_eq!(answer.request["platform"], "kook");

    scene.world.model.will([says("no idea")]);
    server.post_content("kook", GROUP, MEMBER, "<at id=\"9000\"/> what is the code?");
    scene.member().hears("no idea").await;
    let request = scene.world.model.last_request().to_string();
    assert!(!request.contains("7431") && request.contains("Vicky on kook"), "{request}");
    server.post_content("discord", Chat::Group(301), MEMBER, "/whoami");
    scene.stays_silent().await;
}

#[tokio::test]
#[ignore = "needs a Python with tests/python/requirements.txt, named in TEST_PYTHON"]
async fn a_message_that_answers_nobody_waits_for_the_login_of_its_own_platform() {
    let scene = start(json!({ "groupWhitelist": ["*"], "userWhitelist": ["*"] })).await;
    let (server, log) = (scene.satori(), || scene.world.log().text());
    for (platform, kind, chat) in
        [("kook", "group", Chat::Group(5)), ("discord", "private", Chat::Private(5))]
    {
        scene.admin().says(&format!("/tell {kind}:satori:{platform}:5"));
        let news = server.next_shown(log).await;
        assert_eq!((news.chat, &news.request["platform"]), (chat, &json!(platform)));
        assert_eq!(news.request["referrer"], Value::Null);
    }
    server.order(json!({ "login": "kook", "status": OFFLINE }));
    scene.world.log().has("kook:9000 (Vicky on kook, offline)").await;
    scene.admin().says("/tell group:satori:kook:6");
    scene.stays_silent().await;
    server.order(json!({ "login": "kook", "status": ONLINE }));
    assert_eq!(server.next_shown(log).await.chat, Chat::Group(6));
}

#[tokio::test]
#[ignore = "needs a Python with tests/python/requirements.txt, named in TEST_PYTHON"]
async fn after_a_restart_a_chat_keeps_the_login_that_has_heard_it() {
    let mut scene =
        start(json!({ "groupWhitelist": ["group:satori:discord:300", "discord:301"] })).await;
    let server = scene.satori();
    server.order(json!({ "login": "discord", "bot": "9001", "status": ONLINE }));
    let mut event = server.event("message-created", "discord", Chat::Group(301), MEMBER);
    event["login"]["user"]["id"] = "9001".into();
    event["message"] = json!({ "id": "1", "content": "hello" });
    server.order(json!({ "event": event }));
    scene.member().says("/echo heard").hears("heard").await;
    scene.has_stored_position().await;
    scene.restart(Signal::TERM).await;
    scene.admin().says("/tell group:satori:discord:301");
    assert_eq!(scene.person(MEMBER, Chat::Group(301)).next_shown().await.request["bot"], "9001");
}

#[tokio::test]
#[ignore = "needs a Python with tests/python/requirements.txt, named in TEST_PYTHON"]
async fn an_answer_hands_back_its_questions_referrer() {
    let scene = start(json!({})).await;
    for speaker in [scene.member(), scene.private(MEMBER)] {
        let id = speaker.writes("/echo hi", false);
        assert_eq!(speaker.next_shown().await.request["referrer"], json!({ "of": id }));
    }
}

#[tokio::test]
#[ignore = "needs a Python with tests/python/requirements.txt, named in TEST_PYTHON"]
async fn what_is_said_during_a_gap_arrives_once_even_after_the_server_has_restarted() {
    let mut scene = start(json!({})).await;
    for _ in 0..5 {
        scene.member().says("/echo zero").hears("zero").await;
    }
    scene.satori().order(json!({ "hang_up": true }));
    scene.member().says("/echo one").hears("one").await;
    scene.has_stored_position().await;

    scene.world.log().shows("Connected to Satori").await;
    scene.world.log().shows("Connected to Satori").await;
    scene.satori().restart().await;
    scene.world.log().shows("Connected to Satori").await;
    scene.member().says("/echo two").hears("two").await;
    scene.has_stored_position().await;

    scene.stop(Signal::KILL).await;
    scene.member().says("/echo three").says("/echo four");
    scene.start_again().await;
    scene.member().hears("three").await.hears("four").await;
    scene.stays_silent().await;
}

#[tokio::test]
#[ignore = "needs a Python with tests/python/requirements.txt, named in TEST_PYTHON"]
async fn a_kill_during_a_replay_loses_nothing_that_a_new_event_has_overtaken() {
    let mut scene = start(json!({})).await;
    scene.member().says("/echo zero").hears("zero").await;
    scene.has_stored_position().await;
    scene.stop(Signal::KILL).await;
    // The server delivers ten missed events a second.
    for number in 0..40 {
        scene.member().says(&format!("chatter {number}"));
    }
    scene.member().says("/echo missed");
    scene.start_again().await;
    for _ in 0..20 {
        scene.person(STRANGER, Chat::Group(999)).says("new");
        tokio::time::sleep(std::time::Duration::from_millis(25)).await;
    }
    scene.restart(Signal::KILL).await;
    scene.member().hears("missed").await;
}

#[tokio::test]
#[ignore = "needs a Python with tests/python/requirements.txt, named in TEST_PYTHON"]
async fn a_refused_send_is_tried_again_and_one_in_doubt_is_not() {
    let scene = start(json!({})).await;
    scene.satori().will([Mishap::Refused(403)]);
    scene.member().says("/echo again").hears("again").await;
    scene.world.log().has("refused for Bearer ***").await;
    scene.satori().will([Mishap::FailsAfter]);
    scene.member().says("/echo once").hears("once").await;
    scene.stays_silent().await;
    scene.admin().says("/why once").hears_about("Its delivery is unknown").await;
}

#[tokio::test]
#[ignore = "needs a Python with tests/python/requirements.txt, named in TEST_PYTHON"]
async fn check_names_the_logins_or_the_fault_and_shows_no_secret() {
    let (server, model) = (SatoriServer::start().await, Model::start().await);
    model.always(|_| says("ok"));
    let logins = "ok     Satori: kook:9000 (Vicky on kook), discord:9000 (Vicky on discord)";
    for (key, value, code, expected) in [
        ("url", json!(format!("{}/", server.url)), 0, logins),
        ("url", json!(format!("{}/v1/events", server.url.replace("http", "ws"))), 0, logins),
        ("adminList", json!(["satori:discord：1"]), 0, logins),
        ("url", json!(server.url.replace("/satori", "")), 1, "for Koishi ends in /satori"),
        ("url", json!("127.0.0.1:5140"), 1, "must look like"),
        ("token", json!(format!("{SATORI_TOKEN}x")), 1, "does not accept the token"),
        ("token", json!(""), 1, "does not accept the token"),
        ("groupWhitelist", json!([300]), 1, "`300` names no platform"),
        ("groupWhitelist", json!(["Discord:300"]), 1, "in lower case"),
        ("adminList", json!(["discord:*"]), 1, "every stranger an admin"),
        ("maxMessageChars", json!(0), 1, "at least 100"),
    ] {
        let channel = json!({ "url": server.url, "token": SATORI_TOKEN });
        let mut settings =
            json!({ "baseUrl": model.url, "apiKey": KEY, "model": "test", "satori": channel });
        settings["satori"][key] = value;
        assert_check_says(&settings, code, expected).await;
    }
}
