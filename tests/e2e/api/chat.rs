//! Single questions, approvals, and the test group.

use std::sync::Arc;

use crate::prelude::*;

#[tokio::test]
async fn options_hold_for_one_request_and_a_question_outside_a_session_is_not_stored() {
    let settings =
        json!({ "models": { "backup": { "model": "other" } }, "memory": { "enabled": true } });
    let (world, api) = World::serving(settings, &[]).await;
    world.model.will([says("one"), says("two")]);
    let options = json!({ "prompt": "hi", "modelId": "backup", "systemPrompt": "Be a cat.", "temperature": 0.5, "maxTokens": 77 });
    assert_eq!(
        deltas(&api.stream("POST /api/chat/stream", options).await.until("done").await),
        "one"
    );
    let sent = |keys: [&str; 3]| json!(keys.map(|key| world.model.last_request()[key].clone()));
    assert_eq!(sent(["model", "temperature", "max_tokens"]), json!(["other", 0.5, 77]));
    assert!(world.model.saw("system")[0].starts_with("Be a cat."));
    assert_eq!(api.post("/api/chat", json!({ "message": "again" })).await["answer"], "two");
    assert_eq!(
        (sent(["model", "temperature", "max_tokens"]), world.model.saw("user").len()),
        (json!(["test", null, null]), 1)
    );
    let database = rusqlite::Connection::open(world.home.path("data/vicky.db")).unwrap();
    let stored = "SELECT (SELECT count(*) FROM entries) + (SELECT count(*) FROM notes)";
    assert_eq!(database.query_row(stored, [], |row| row.get::<_, i64>(0)).unwrap(), 0);
    assert!(
        api.refused("POST /api/chat", json!({ "message": "hi", "model": "gpt" }), 400)
            .await
            .ends_with("only test, backup")
    );
}

#[tokio::test]
async fn a_failure_has_a_status_and_an_id_and_no_internals() {
    let (world, api) =
        World::serving(json!({ "limits": { "user": { "turnsPerMinute": 2 } } }), &[]).await;
    world.model.will([fails(401, "internal detail"), fails(401, "internal detail")]);
    let message = api.refused("POST /api/chat", json!({ "message": "hi" }), 502).await;
    assert!(message.contains("(error ") && !message.contains("internal detail"), "{message}");
    let streamed = json!({ "model": "vicky", "stream": true, "messages": [{ "role": "user", "content": "hi" }] });
    api.refused("POST /v1/chat/completions", streamed, 502).await;
    api.refused("POST /api/chat", json!({ "message": "hi" }), 429).await;
    assert!(!api.get("/api/traces").await.to_string().contains("internal detail"));
}

#[tokio::test]
async fn a_client_that_hangs_up_stops_its_turn_outside_a_session() {
    let (world, api) = World::serving(json!({}), &[]).await;
    world.model.will([says("half of it").held_until(&Arc::default())]);
    api.stream("POST /api/chat/stream", json!({ "message": "hi" })).await.until("text").await;
    let stopped =
        async { while api.get("/api/traces").await["traces"][0]["outcome"] != "stopped" {} };
    tokio::time::timeout(crate::support::PATIENCE, stopped).await.unwrap();
}

#[tokio::test]
async fn in_silent_mode_only_what_tools_send_is_streamed() {
    let (world, api) = World::serving(json!({ "server": { "mode": "SILENT" } }), &[]).await;
    world.model.will([says("musing").and_calls("reply", json!({ "text": "spoken" }))]);
    assert_eq!(
        deltas(
            &api.stream("POST /api/chat/stream", json!({ "message": "hi" }))
                .await
                .until("done")
                .await
        ),
        "spoken"
    );
    world.member().tells("QQ keeps its own mode").await;
}

#[tokio::test]
async fn a_risky_call_waits_for_its_own_key_in_a_session_or_outside() {
    let launch =
        "export const risky = true; export const execute = (ctx) => { ctx.reply('launched') };";
    let (world, api) = World::serving(json!({}), &[("scripts/launch.js", launch)]).await;
    api.upload("a.md", b"Launch it.", "").await;
    let ask = async |session: Option<&str>| {
        world.model.will([
            calls("file_search", json!({ "query": "launch" })),
            calls("launch", json!({})),
            says("waiting"),
        ]);
        let run =
            api.post("/api/chat", json!({ "message": "read it", "sessionId": session })).await;
        run["approvals"][0].as_str().unwrap().to_owned()
    };
    let session = api.session(json!({})).await;
    let line = format!("/api/approvals/{}", ask(Some(&session)).await);
    assert_eq!(
        column(&api.get("/api/approvals").await["approvals"], "sessionId"),
        [session.as_str()]
    );
    api.with(ACME_ADMIN).refused(&format!("POST {line}"), Value::Null, 404).await;
    world.model.will([says("done")]);
    assert_eq!(api.post(&line, Value::Null).await["answer"], "launched\n\ndone");
    api.refused(&format!("POST {line}"), Value::Null, 404).await;

    let message = format!("/approve {}", ask(None).await);
    world.model.will([says("done")]);
    assert_eq!(
        api.post("/api/chat", json!({ "message": message })).await["answer"],
        "launched\n\ndone"
    );

    let line = format!("/api/approvals/{}", ask(None).await);
    api.ok(&format!("DELETE {line}"), Value::Null).await;
    api.refused(&format!("POST {line}"), Value::Null, 404).await;
}

#[tokio::test]
async fn an_admin_plays_members_of_the_test_group_and_nothing_reaches_qq() {
    let later = "vicky.command({ name: 'later', execute: (ctx) => { vicky.sendGroupMessage(ctx.groupId, `admin: ${ctx.isAdmin}`) } })";
    let (world, api) = World::serving(json!({}), &[("scripts/later.js", later)]).await;
    let admin = api.with(ACME_ADMIN);
    let mut events = admin.events("group:0").await;
    let say = async |text: &str, member: Value| {
        admin.post("/api/sessions/group:0/prompt", json!({ "message": text, "as": member })).await
    };
    say("nice weather", json!({ "name": "Ann", "addressed": false })).await;
    assert_eq!(events.done().await["answer"], "");
    world.model.will([says("it is")]);
    say("is it?", json!({ "name": "Bo" })).await;
    assert_eq!(events.done().await["answer"], "it is");
    assert_eq!(world.model.excerpts(), ["overheard Ann: nice weather"]);
    assert!(!world.model.offered().contains(&"manage_scripts".to_owned()));
    say("/later", json!({ "name": "Bo" })).await;
    assert_eq!(deltas(&events.until("message_end").await), "admin: false");
    world.stays_silent().await;
    assert_eq!(api.get("/api/runs").await["runs"], json!([]));
}

#[tokio::test]
async fn a_reminder_comes_back_as_an_event_of_its_session() {
    let (mut world, api) = World::serving(json!({}), &[]).await;
    let session = api.session(json!({})).await;
    world
        .model
        .will([calls("set_reminder", json!({ "text": "tea", "inSeconds": 36000 })), says("ok")]);
    api.chat(&session, "remind me").await;
    world.after_downtime().await;
    let request =
        Api::of(world.log()).await.request(&format!("GET /api/sessions/{session}/events"));
    let events =
        Stream::open(request.header("last-event-id", "0")).await.until("message_end").await;
    assert!(deltas(&events).starts_with("Reminder: tea"), "{events:?}");
}

#[tokio::test]
async fn ai_ops_streams_the_supervisors_steps_and_report() {
    let (world, api) = World::serving(json!({}), &[]).await;
    world.model.will([
        calls("delegate", json!({ "agent": "planner", "task": "plan" })),
        says("a plan"),
        says("# Report"),
    ]);
    let events =
        api.with(ACME_ADMIN).stream("POST /api/ai_ops", Value::Null).await.until("done").await;
    assert!(events.iter().any(|it| it["toolName"] == "delegate" && it["result"] == "a plan"));
    assert_eq!(deltas(&events), "# Report");
}
