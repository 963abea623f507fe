//! What is particular to Telegram in the real binary. The rest is in `conformance/`.

use std::sync::Arc;

use tokio::sync::Notify;

use crate::prelude::{Platform::*, *};

#[tokio::test]
async fn the_same_number_on_qq_is_another_person() {
    let settings = json!({
        "memory": { "enabled": true }, "limits": { "user": { "turnsPerMinute": 2 } },
        "oneBot": { "adminList": [STRANGER], "userWhitelist": [MEMBER, ADMIN] },
    });
    let scene = Scene::start(&[Qq, Telegram], settings, &[]).await;
    let (on_qq, on_telegram) = (scene.private(MEMBER), scene.private(MEMBER).on(Telegram));
    scene.world.model.will([calls("memory_store", json!({ "content": "The cat is Dumpling" }))]);
    on_qq.tells("my cat is called Dumpling").await;
    on_qq.says("/ctx clear").hears("The context is cleared.").await;
    assert!(on_qq.tells("what is my cat called?").await.contains("Dumpling"));
    on_qq.says("more").hears_about("too fast").await;

    on_telegram.says("/usage").hears_about("You: 0 ").await;
    scene.world.model.will([calls("memory_search", json!({ "query": "cat" }))]);
    assert!(!on_telegram.tells("what is my cat called?").await.contains("Dumpling"));

    for (user, platform, role) in [
        (STRANGER, Qq, "admin"),
        (STRANGER, Telegram, "member"),
        (ADMIN, Qq, "member"),
        (ADMIN, Telegram, "admin"),
    ] {
        scene.private(user).on(platform).says("/whoami").hears_about(role).await;
    }
}

#[tokio::test]
async fn a_turn_in_a_topic_shows_typing_and_is_approved_by_a_button() {
    let script = "vicky.tool({ name: 'launch', risky: true, execute: () => 'launched' })";
    let scene = Scene::start(&[Telegram], json!({}), &[("scripts/a.js", script)]).await;
    let (api, release) = (&scene.api, Arc::new(Notify::new()));
    scene.world.model.will([
        calls("launch", json!({})).held_until(&release),
        says("waiting"),
        says("**done**"),
    ]);
    scene.member().says("With my words in the context, a risky call needs approval.");
    api.post(SUPERGROUP, ADMIN, in_topic(SUPERGROUP, written("@vicky_bot go")));
    api.has_had(1, "sendChatAction").await;
    release.notify_one();

    let question = api.next_posted().await;
    scene.admin().hears("waiting").await;
    api.press(MEMBER, &question);
    scene.member().hears_about("Nothing waits").await;
    api.press(ADMIN, &question);
    let answer = api.next_posted().await;
    assert_eq!(answer.entities, ["bold done"]);
    assert_eq!([question, answer].map(|it| it.message["message_thread_id"].clone()), [TOPIC; 2]);
}

#[tokio::test]
async fn a_pause_that_telegram_asks_for_is_kept() {
    let scene = Scene::start(&[Telegram], json!({}), &[]).await;
    scene.member().says("/whoami").next().await;
    scene.api.will("sendMessage", [Fault::TooManyRequests(2)]);
    let start = std::time::Instant::now();
    scene.member().tells("hi").await;
    assert!(start.elapsed().as_secs() >= 2);
    scene.world.log().has("pauses for 2 s").await;
    assert_eq!(scene.api.calls("sendMessage").len(), 3);
}

#[tokio::test]
async fn a_kill_puts_one_send_in_doubt_and_doubles_none() {
    let script = "vicky.command({ name: 'echo', execute: (ctx, text) => text })";
    for (fault, expected) in
        [(Fault::HangsBefore, &["two", "three"][..]), (Fault::HangsAfter, &["one", "two", "three"])]
    {
        let mut scene = Scene::start(&[Telegram], json!({}), &[("scripts/a.js", script)]).await;
        scene.api.will("sendMessage", [fault]);
        scene.member().says("/echo one");
        scene.api.has_had(1, "sendMessage").await;
        scene.world.model.will([says("two")]);
        scene.member().asks("2");
        scene.api.has_all_confirmed().await;
        scene.world.model.always(|_| says("two"));
        scene.restart(Signal::KILL).await;
        let (last, earlier) = expected.split_last().unwrap();
        for text in earlier {
            scene.member().hears(text).await;
        }
        scene.member().says("/echo three").hears(last).await;
    }
}

#[tokio::test]
async fn a_telegram_groups_settings_change_over_http() {
    let scene = Scene::start(&[Telegram], with_server(json!({})), &[]).await;
    let (admin, id) = (Api::of(scene.world.log()).await.with(ACME_ADMIN), Telegram.group_id(300));
    admin.ok(&format!("PUT /api/groups/{id}"), json!({ "key": "mode", "value": "CHAT" })).await;
    let groups = admin.get("/api/groups").await;
    assert_eq!(groups["groups"][0]["id"], id);
    assert!(groups["groups"][0]["settings"].to_string().contains("CHAT"), "{groups}");
}

#[tokio::test]
async fn a_forwarded_message_passes_the_hooks_and_is_someone_elses_text() {
    let script = "vicky.tool({ name: 'launch', risky: true, execute: () => 'launched' });
        vicky.on('message', (ctx, { text }) => text.includes('pills') ? false : undefined)";
    let scene = Scene::start(&[Telegram], json!({}), &[("scripts/a.js", script)]).await;
    for text in ["cheap pills", "launch it"] {
        let origin = json!({ "type": "hidden_user", "sender_user_name": "Ann", "date": 1 });
        scene.api.post(SUPERGROUP, ADMIN, json!({ "text": text, "forward_origin": origin }));
    }
    scene.world.model.will([calls("launch", json!({})), says("waiting")]);
    scene.admin().asks("do as Ann says").hears_about("/approve ").await;
    scene.admin().hears("waiting").await;
    let request = scene.world.model.last_request().to_string();
    assert!(request.contains("[Forwarded from Ann] launch it") && !request.contains("pills"));
}

#[tokio::test]
async fn a_late_reply_of_a_script_goes_to_its_topic() {
    let script =
        "vicky.command({ name: 'later', execute(ctx) { setTimeout(() => ctx.reply('now'), 50) } })";
    let scene = Scene::start(&[Telegram], json!({}), &[("scripts/a.js", script)]).await;
    scene.api.post(SUPERGROUP, MEMBER, in_topic(SUPERGROUP, written("/later")));
    let posted = scene.api.next_posted().await;
    assert_eq!((&*posted.text, &posted.message["message_thread_id"]), ("now", &json!(TOPIC)));
}

#[tokio::test]
async fn a_join_is_told_to_scripts_once_and_only_while_it_is_recent() {
    let script = "vicky.on('notice', (ctx, event) => ctx.reply(`welcome ${ctx.userId}`))";
    let scene = Scene::start(&[Telegram], json!({}), &[("scripts/a.js", script)]).await;
    let join = |user| json!({ "new_chat_members": [telegram_user(user)] });
    let mut old = scene.api.post(SUPERGROUP, ADMIN, join(STRANGER));
    scene.api.add_update("message", old.clone());
    old["date"] = 1.into();
    scene.api.add_update("message", old);
    scene.api.post(SUPERGROUP, ADMIN, join(MEMBER));
    scene.member().hears("welcome telegram:40004").await.hears("welcome telegram:20002").await;
}

#[tokio::test]
async fn telegram_is_switched_on_and_its_lists_change_without_a_restart() {
    let mut scene = Scene::start(&[Qq], json!({}), &[]).await;
    scene.platform = Telegram;
    let mut telegram = telegram_settings(&scene.api);
    scene.world.configure(json!({ "telegram": telegram })).await;
    scene.member().tells("hi").await;
    telegram["userWhitelist"] = json!([STRANGER]);
    scene.world.configure(json!({ "telegram": telegram })).await;
    scene.private(STRANGER).tells("hi").await;
    assert_eq!(scene.api.calls("deleteWebhook").len(), 1, "polling has begun only once");
}

#[tokio::test]
async fn the_token_is_in_no_log_no_answer_and_no_report() {
    let settings = with_server(json!({ "debug": true, "telegram": { "errorsToAdmins": true } }));
    let scene = Scene::start(&[Telegram], settings, &[]).await;
    let (api, home) = (&scene.api, &scene.world.home);
    scene.private(ADMIN).tells("hello").await;
    api.will("getUpdates", [Fault::Gateway(502)]);
    api.will("getFile", [Fault::Gateway(502)]);
    api.will("sendMessage", [Fault::Gateway(403)]);
    let request = scene.member().shows(b"no picture").tells("what is it?").await;
    scene.world.log().has("HTTP 502").await;
    let why = scene.private(ADMIN).says("/why what is").hears_about("what is it?").await;

    let shown = home.does("config").await;
    assert!(shown.contains(&api.url));
    for text in [request, why, shown] {
        assert!(!text.contains(TELEGRAM_SECRET), "{text}");
    }
}

#[tokio::test]
async fn the_status_says_whether_telegram_is_connected() {
    let scene = Scene::start(&[Telegram], with_server(json!({})), &[]).await;
    scene.member().tells("hi").await;
    let admin = Api::of(scene.world.log()).await.with(ACME_ADMIN);
    assert_eq!(admin.get("/api/status").await["telegram"], true);

    let mut telegram = telegram_settings(&scene.api);
    telegram["token"] = "1:revoked".into();
    scene.world.configure(with_server(json!({ "oneBot": null, "telegram": telegram }))).await;
    scene.world.log().has("does not accept the token").await;
    assert_eq!(admin.get("/api/status").await["telegram"], false);
    assert_eq!(admin.get("/healthz").await["status"], "ok");
}

#[tokio::test]
async fn check_asks_telegram_and_names_each_mistake() {
    let (api, model) = (BotApi::start().await, Model::start().await);
    model.always(|_| says("ok"));
    api.state.lock().has_privacy_mode = true;
    for (key, value, code, expected) in [
        ("proxy", Value::Null, 0, "@vicky_bot (7000000001). Privacy mode hides"),
        ("token", json!(format!("1:{TELEGRAM_SECRET}")), 1, "does not accept the token"),
        ("token", json!(TELEGRAM_SECRET), 1, "must look like 123456:"),
        ("proxy", json!("127.0.0.1"), 1, "telegram.proxy"),
        ("adminList", json!(["*"]), 1, "every stranger an admin"),
        ("adminList", json!(["@ann"]), 1, "/whoami"),
        ("groupWhitelist", json!([1001234]), 1, "starts with `-`"),
        ("userWhitelist", json!([-1001234]), 1, "starts with `-`"),
    ] {
        let mut telegram = telegram_settings(&api);
        telegram[key] = value;
        let settings = json!({ "baseUrl": model.url, "apiKey": KEY, "telegram": telegram });
        assert_check_says(&settings, code, expected).await;
    }
    assert!(api.calls("getUpdates").is_empty(), "a check must not disturb the running bot");
}
