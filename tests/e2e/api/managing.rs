//! Scripts, switches, memory, documents and monitoring over HTTP.

use crate::prelude::*;

fn ping(answer: &str) -> Value {
    json!({ "source": format!("vicky.command({{ name: 'ping', execute: () => {{ console.log('pinged'); return '{answer}' }} }})") })
}

#[tokio::test]
async fn a_script_is_tested_saved_and_rolled_back_and_a_broken_save_changes_nothing() {
    let (world, api) = World::serving(json!({}), &[]).await;
    let admin = api.with(ACME_ADMIN);
    let trial =
        json!({ "source": ping("one")["source"], "transcript": "alice: /ping\nbot: two\n" });
    assert_eq!(admin.post("/api/scripts/ping.js/test", trial).await["cases"][0]["line"], 2);
    for answer in ["one", "two"] {
        admin.ok("PUT /api/scripts/ping.js", ping(answer)).await;
        world.member().says("/ping").hears(answer).await;
    }
    assert!(
        admin
            .refused("PUT /api/scripts/ping", json!({ "source": "\n(" }), 422)
            .await
            .contains("ping.js:2")
    );
    assert_eq!(
        admin
            .post("/api/scripts/ping/test", json!({ "transcript": "alice: /ping\nbot: two\n" }))
            .await["passed"],
        true
    );
    assert_eq!(
        column(&admin.get("/api/scripts/ping").await["versions"], "current"),
        ["true", "false"]
    );
    admin.post("/api/scripts/ping/rollback", Value::Null).await;
    world.member().says("/ping").hears("one").await;
    assert_eq!(
        column(&admin.get("/api/scripts/ping/log?after=4").await["lines"], "text"),
        ["loaded [/ping]", "pinged"]
    );
    let listed = admin.get("/api/catalog/scripts").await["scripts"][0].take();
    assert_eq!(
        json!([listed["live"], listed["isolated"], listed["trusted"]]),
        json!([true, true, false])
    );
    admin.ok("PUT /api/scripts/ping/state", json!({ "live": false })).await;
    world.member().asks("/ping").hears_about("no command").await;
    admin.refused("PUT /api/scripts/..%2Fescape.js", ping("out"), 422).await;
}

#[tokio::test]
async fn a_script_that_asks_for_permissions_is_saved_only_once_they_are_approved() {
    let (world, api) = World::serving(json!({}), &[]).await;
    let admin = api.with(ACME_ADMIN);
    let asked = admin
        .ok(
            "PUT /api/scripts/a.js",
            json!({ "source": "export const permissions = { llm: true }" }),
        )
        .await;
    assert!(
        asked["text"].as_str().unwrap().contains("New permission: ask the model")
            && !world.home.path("scripts/a.js").exists()
    );
    admin
        .post(&format!("/api/approvals/{}", asked["approval"].as_str().unwrap()), Value::Null)
        .await;
    assert_eq!(
        admin.get("/api/catalog/scripts").await["scripts"][0]["permissions"],
        json!({ "llm": true })
    );
}

#[tokio::test]
async fn switches_and_group_settings_reach_the_next_turn() {
    let skills = [
        ("skills/tea/SKILL.md", "# Brewing tea"),
        ("skills/namespaces/acme/own/SKILL.md", "# Only ours"),
    ];
    let (world, api) = World::serving(json!({}), &skills).await;
    let admin = api.with(ACME_ADMIN);
    let before = world.member().tells("one").await;
    assert!(
        before.contains("Brewing tea")
            && before.contains("current_time")
            && !before.contains("Only ours")
    );
    for path in ["tools/current_time", "skills/tea"] {
        admin.ok(&format!("PUT /api/catalog/{path}"), json!({ "enabled": false })).await;
    }
    admin.ok("PUT /api/groups/300", json!({ "key": "wake.words", "value": ["小薇"] })).await;
    world.model.will([says("woken")]);
    world.member().says("小薇在吗").hears("woken").await;
    let after = world.model.last_request().to_string();
    assert!(!after.contains("Brewing tea") && !after.contains("current_time"));
    assert_eq!(
        admin.get("/api/groups").await["groups"][0]["settings"],
        json!({ "wake.words": ["小薇"] })
    );
    admin.refused("PUT /api/groups/300", json!({ "key": "mode", "value": "LOUD" }), 422).await;
    admin.ok("PUT /api/groups/300", json!({ "key": "wake.words" })).await;
    assert_eq!(admin.get("/api/groups").await["groups"][0]["settings"], json!({}));
    world.model.will([calls("invoke_skill", json!({ "name": "own" })), says("ok")]);
    api.post("/api/chat", json!({ "message": "hi" })).await;
    assert!(world.model.saw("tool")[0].contains("Only ours"));
}

#[tokio::test]
async fn uploads_are_searched_in_their_namespace_alone_and_outlast_a_reindex() {
    let (world, api) =
        World::serving(json!({ "groups": { "300": { "knowledge": { "*": true } } } }), &[]).await;
    let pdf = std::fs::read(repository().join("tests/documents/handbook.pdf")).unwrap();
    assert_eq!(api.upload("手册.pdf", &pdf, "").await.1["name"], "手册.pdf");
    assert_eq!(
        api.upload("tea.md", "\u{feff}# Tea\r\nOolong is in the red tin.".as_bytes(), "").await.0,
        200
    );
    for (name, bytes, cause) in [
        ("tea.md", &b"caf\xe9 au lait"[..], "UTF-8"),
        ("a.exe", b"x", "not a txt"),
        ("a.txt", b"", "no text"),
    ] {
        let (status, refusal) = api.upload(name, bytes, "").await;
        assert!(status == 422 && refusal.to_string().contains(cause), "{refusal}");
    }
    assert_eq!(
        api.with(ACME_ADMIN).upload("faq.txt", b"Oolong costs five.", "default").await.0,
        200
    );
    world.home.does("kb reindex --full").await;
    let sources = async |key| {
        column(
            &api.with(key).post("/api/search", json!({ "query": "oolong" })).await["passages"],
            "source",
        )
    };
    assert_eq!(
        (sources(ACME).await, sources(OTHER_ADMIN).await),
        (vec!["tea.md".to_owned()], vec!["faq.txt".to_owned()])
    );
    let on_qq = world.admin().uses("file_search", json!({ "query": "oolong" })).await;
    assert!(on_qq.contains("costs five") && !on_qq.contains("red tin"), "{on_qq}");
    api.ok("DELETE /api/documents/tea.md", Value::Null).await;
    assert_eq!(sources(ACME).await, [""; 0]);
}

#[tokio::test]
async fn memory_is_searched_and_what_is_forgotten_leaves_the_next_request() {
    let (world, api) = World::serving(json!({ "memory": { "enabled": true } }), &[]).await;
    let session = api.session(json!({})).await;
    world.model.will([says("noted"), says("ok")]);
    api.chat(&session, "我养了一只猫").await;
    let found = api.get(&format!("/api/memory/{session}?query=猫")).await["memories"][0].take();
    assert_eq!(found["text"], "我养了一只猫");
    api.refused(&format!("POST /api/memory/{session}/forget"), json!({}), 400).await;
    assert_eq!(
        api.post(&format!("/api/memory/{session}/forget"), json!({ "ids": [found["id"]] })).await["erased"],
        1
    );
    api.chat(&session, "what pet?").await;
    assert!(!world.model.last_request().to_string().contains('猫'));
}

#[tokio::test]
async fn usage_traces_and_metrics_tell_what_happened() {
    let (world, api) =
        World::serving(json!({ "prices": { "test": { "input": 1e4, "output": 0 } } }), &[]).await;
    let admin = api.with(ACME_ADMIN);
    world.person(STRANGER, Chat::Group(999)).asks("let me in");
    world.member().says("chatter").tells("hello").await;
    let accounts = admin.get("/api/usage?days=2").await["days"][1]["accounts"].take();
    let expected = json!({ "account": "group:300", "messages": 2, "requests": 1, "input": 100, "cached": 60, "output": 20, "cost": 1.0 });
    assert_eq!(accounts[0], expected);
    let unheard = admin.get("/api/traces?sessionId=group:999").await["traces"][0].take();
    assert!(
        unheard["outcome"] == "ignored" && unheard["steps"].to_string().contains("groupWhitelist"),
        "{unheard}"
    );
    assert_eq!(
        column(&admin.get("/api/traces?query=HELLO").await["traces"], "outcome"),
        ["answered"]
    );
    let metrics = admin.get("/metrics").await;
    for line in [
        "vicky_messages_total 2",
        "vicky_cached_tokens_total 60",
        "vicky_qq_accounts_online 1",
        r#"route="/api/usage",status="200"} 1"#,
    ] {
        assert!(metrics.as_str().unwrap().contains(line), "{line}: {metrics}");
    }
}
