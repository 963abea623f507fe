//! Sessions, their events and their runs.

use std::sync::Arc;

use tokio::sync::Notify;

use crate::prelude::*;

const ADD: (&str, &str) = ("scripts/add.js", "export const execute = (ctx, { a, b }) => a + b;");

#[tokio::test]
async fn a_prompt_is_told_in_events_which_resume_after_a_break() {
    let (world, api) = World::serving(json!({}), &[ADD]).await;
    let session = api
        .session(
            json!({ "sessionName": "demo", "projectKey": "p", "systemPrompt": "You are terse." }),
        )
        .await;
    let (mut events, release) = (api.events(&session).await, Arc::new(Notify::new()));
    world.model.will([
        calls("add", json!({ "a": 40, "b": 2 })),
        says("答案是 forty-two").held_until(&release),
    ]);
    let (status, run) = api
        .call(&format!("POST /api/sessions/{session}/prompt"), json!({ "message": "add" }))
        .await;
    assert_eq!((status, &run["status"]), (202, &json!("running")));
    let mut all = events.until("text").await;
    assert_eq!(api.get(&format!("/api/sessions/{session}/state")).await["busy"], true);
    assert_eq!(
        api.events(&session).await.until("text").await,
        all,
        "a latecomer gets the run from its start"
    );

    let resume = api
        .request(&format!("GET /api/sessions/{session}/events"))
        .header("last-event-id", &events.last_id);
    drop(events);
    release.notify_one();
    all.extend(Stream::open(resume).await.until("done").await);
    let mut names = column(&json!(all), "type");
    names.dedup();
    assert_eq!(
        names.join(" "),
        "agent_start turn_start tool_start tool_end message_start text message_end turn_end done"
    );
    assert_eq!(
        (deltas(&all).as_str(), &all[3]["toolName"], &all[3]["result"]),
        ("答案是 forty-two", &json!("add"), &json!("42"))
    );
    assert!(all.iter().all(|it| it["runId"] == run["runId"]));
    assert!(world.model.saw("system")[0].starts_with("You are terse.\n\n# Security"));
    assert_eq!(column(&api.get("/api/sessions?projectKey=p").await["sessions"], "name"), ["demo"]);
    assert_eq!(api.get("/api/sessions?projectKey=q").await["sessions"], json!([]));
}

#[tokio::test]
async fn a_new_listener_gets_a_resumed_run_from_its_start() {
    let (mut world, api) = World::serving(json!({}), &[]).await;
    let (session, release) = (api.session(json!({})).await, Arc::default());
    world.model.will([says("cut").held_until(&Arc::default()), says("whole").held_until(&release)]);
    api.post(&format!("/api/sessions/{session}/prompt"), json!({ "message": "hi" })).await;
    world.model.has_had(1).await;
    world.restart(Signal::KILL).await;
    world.model.has_had(2).await;
    let mut events = Api::of(world.log()).await.events(&session).await;
    release.notify_one();
    let all = events.until("done").await;
    assert_eq!((&all[0]["type"], deltas(&all).as_str()), (&json!("resumed"), "whole"));
}

#[tokio::test]
async fn a_listener_that_never_reads_holds_up_no_turn() {
    let (world, api) = World::serving(
        json!({ "streaming": false, "limits": { "enabled": false }, "maxMemoryRounds": 0 }),
        &[],
    )
    .await;
    let session = api.session(json!({})).await;
    let _stalled = api.events(&session).await;
    world.model.always(|_| says(&"x".repeat(400_000)));
    // Far more than the sockets' buffers hold.
    for _ in 0..20 {
        assert_eq!(api.chat(&session, "more").await["status"], "completed");
        api.post(&format!("/api/sessions/{session}/clear"), Value::Null).await;
    }
}

#[tokio::test]
async fn steering_enters_the_turn_a_follow_up_waits_and_abort_stops() {
    let (world, api) = World::serving(json!({}), &[ADD]).await;
    let session = api.session(json!({})).await;
    let (mut events, release) = (api.events(&session).await, Arc::new(Notify::new()));
    let say = async |how: &str, text: &str| {
        api.post(&format!("/api/sessions/{session}/{how}"), json!({ "message": text })).await
    };
    world.model.will([
        calls("add", json!({ "a": 1, "b": 1 })).held_until(&release),
        says("first"),
        says("never").held_until(&Arc::default()),
    ]);
    say("prompt", "begin").await;
    world.model.has_had(1).await;
    say("follow-up", "afterwards").await;
    say("steer", "in Chinese").await;
    release.notify_one();
    assert_eq!(events.done().await["status"], "merged");
    assert_eq!(events.done().await["answer"], "first");
    world.model.has_had(3).await;
    assert_eq!(
        api.post(&format!("/api/sessions/{session}/abort"), Value::Null).await["aborted"],
        1
    );
    assert_eq!(events.done().await["status"], "aborted");
    assert_eq!(api.said(&session).await[..5], ["begin", "", "in Chinese", "first", "afterwards"]);
    world.model.will([says("going on")]);
    api.post(&format!("/api/sessions/{session}/continue"), Value::Null).await;
    assert_eq!(events.done().await["answer"], "going on");
}

#[tokio::test]
async fn a_session_is_forked_navigated_compacted_cleared_and_exported() {
    let (world, api) =
        World::serving(json!({ "models": { "backup": { "model": "other" } } }), &[ADD]).await;
    let session = api.session(json!({ "systemPrompt": "Be brief." })).await;
    let post = async |action: &str, body| {
        api.post(&format!("/api/sessions/{session}/{action}"), body).await
    };
    world.model.will([
        calls("add", json!({ "a": 1, "b": 2 })),
        says("1"),
        says("2"),
        says("3"),
        says("aside"),
    ]);
    for text in ["<b>one</b>", "two", "three"] {
        api.chat(&session, text).await;
    }
    post("model", json!({ "model": "backup" })).await;
    assert_eq!(post("thinking-level", json!({ "level": "high" })).await["thinkingLevel"], "high");
    let turns = api.get(&format!("/api/sessions/{session}/tree")).await["turns"].take();
    let fork = post("fork", json!({ "turnId": turns[0]["turnId"] })).await;
    api.chat(fork["sessionId"].as_str().unwrap(), "in the fork").await;
    let request = world.model.last_request();
    assert_eq!(
        (world.model.saw("user"), world.model.saw("tool")),
        (vec!["<b>one</b>".to_owned(), "in the fork".to_owned()], vec!["3".to_owned()])
    );
    assert_eq!(
        (&request["model"], &request["reasoning_effort"]),
        (&json!("other"), &json!("high"))
    );
    assert!(world.model.saw("system")[0].starts_with("Be brief."));
    api.refused(&format!("POST /api/sessions/{session}/fork"), json!({ "turnId": 999 }), 404).await;
    assert_eq!(api.get("/api/sessions").await["sessions"].as_array().unwrap().len(), 2);

    assert_eq!(post("navigate", json!({ "turnId": turns[1]["turnId"] })).await["turns"], 2);
    assert_eq!(
        column(&api.get(&format!("/api/sessions/{session}/tree")).await["turns"], "onPath"),
        ["true", "true", "false"]
    );
    assert!(
        api.get(&format!("/api/sessions/{session}/export"))
            .await
            .as_str()
            .unwrap()
            .contains("&lt;b&gt;one")
    );
    world.model.summarises_as("the gist");
    post("compact", Value::Null).await;
    assert_eq!(api.said(&session).await, ["the gist", "two", "2"]);
    assert_eq!(
        api.said(post("fork", Value::Null).await["sessionId"].as_str().unwrap()).await,
        ["the gist", "two", "2"]
    );
    assert_eq!(post("clear", Value::Null).await["turns"], 0);
}

#[tokio::test]
async fn a_run_outlasts_a_restart_and_a_deleted_session_leaves_nothing() {
    let (mut world, api) = World::serving(json!({ "memory": { "enabled": true } }), &[]).await;
    world.model.will([
        calls("set_reminder", json!({ "text": "zebra", "inSeconds": 36000 })),
        says("noted"),
    ]);
    let run = api.post("/api/runs", json!({ "message": "my zebra is called Zed" })).await;
    let (path, session) = (
        format!("/api/runs/{}", run["runId"].as_str().unwrap()),
        run["sessionId"].as_str().unwrap(),
    );
    let mut events = api.stream(&format!("GET {path}/events"), Value::Null).await;
    assert!(deltas(&events.until("done").await).ends_with("noted"));
    assert_eq!(events.next().await, None);
    assert!(api.chat(session, "/reminders").await["answer"].as_str().unwrap().contains("zebra"));

    world.restart(Signal::TERM).await;
    let api = Api::of(world.log()).await;
    let stored = api.get(&path).await;
    assert_eq!((&stored["status"], &stored["usage"]["input"]), (&json!("completed"), &json!(200)));
    assert_eq!(api.stream(&format!("GET {path}/events"), Value::Null).await.done().await, stored);

    api.ok(&format!("DELETE /api/sessions/{session}"), Value::Null).await;
    api.refused(&format!("GET {path}"), Value::Null, 404).await;
    let database = rusqlite::Connection::open(world.home.path("data/vicky.db")).unwrap();
    let left = "SELECT (SELECT count(*) FROM entries) + (SELECT count(*) FROM notes)
        + (SELECT count(*) FROM state WHERE value LIKE '%zebra%' AND namespace NOT LIKE 'traces%')";
    assert_eq!(database.query_row(left, [], |row| row.get::<_, i64>(0)).unwrap(), 0);
}

#[tokio::test]
async fn rpc_commands_do_what_the_routes_do() {
    let (world, api) =
        World::serving(json!({ "models": { "backup": { "model": "other" } } }), &[]).await;
    let made = api
        .post("/api/rpc/command", json!({ "type": "new_session", "id": 7, "modelId": "backup" }))
        .await;
    assert_eq!((&made["id"], &made["data"]["model"]), (&json!(7), &json!("backup")));
    let session = made["data"]["sessionId"].as_str().unwrap();
    let rpc = async |kind: &str, mut fields: Value| {
        (fields["type"], fields["sessionId"]) = (kind.into(), session.into());
        api.post("/api/rpc/command", fields).await["data"].take()
    };
    for (kind, fields, key, value) in [
        ("cycle_model", json!({}), "model", json!("test")),
        ("set_model", json!({ "modelId": "backup" }), "model", json!("backup")),
        ("set_thinking_level", json!({ "level": "low" }), "thinkingLevel", json!("low")),
        ("cycle_thinking_level", json!({}), "thinkingLevel", json!("medium")),
        (
            "set_steering_mode",
            json!({ "mode": "one-at-a-time" }),
            "steeringMode",
            json!("one-at-a-time"),
        ),
        ("set_follow_up_mode", json!({ "mode": "all" }), "followUpMode", json!("all")),
        ("set_auto_compaction", json!({ "enabled": false }), "autoCompaction", json!(false)),
        ("set_auto_retry", json!({ "enabled": false }), "autoRetry", json!(false)),
        ("set_session_name", json!({ "name": "demo" }), "name", json!("demo")),
        ("switch_session", json!({}), "name", json!("demo")),
        ("get_available_models", json!({}), "models", json!(["test", "backup"])),
        ("get_session_stats", json!({}), "turns", json!(0)),
        ("abort_bash", json!({}), "aborted", json!(0)),
    ] {
        assert_eq!(rpc(kind, fields).await[key], value, "{kind}");
    }
    let mut events = api.events(session).await;
    world.model.will([fails(503, "busy"), says("a retry would get this")]);
    rpc("prompt", json!({ "message": "hi" })).await;
    assert_eq!(
        (events.done().await["error"]["code"].take(), world.model.moves_left()),
        (json!("model_failed"), 1)
    );
    api.refused(
        "POST /api/rpc/command",
        json!({ "type": "bash", "sessionId": session, "command": "id" }),
        403,
    )
    .await;
    assert!(
        api.refused("POST /api/rpc/command", json!({ "type": "dance" }), 400)
            .await
            .contains("get_state")
    );
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn bash_runs_in_the_sandbox_of_its_namespace_and_can_be_aborted() {
    let (world, api) = World::serving(json!({}), &[]).await;
    let (acme, other) = (api.with(ACME_ADMIN), api.with(OTHER_ADMIN));
    let (session, elsewhere) = (acme.session(json!({})).await, other.session(json!({})).await);
    let bash = |session: &str, command: &str| json!({ "type": "bash", "sessionId": session, "command": command });
    let text = |answer: Value| answer["data"]["text"].as_str().unwrap().to_owned();
    let seen = text(
        acme.post(
            "/api/rpc/command",
            bash(&session, "echo made > own; cat own ../../../config.json"),
        )
        .await,
    );
    assert!(seen.contains("made") && !seen.contains(KEY), "{seen}");
    assert!(
        !text(other.post("/api/rpc/command", bash(&elsewhere, "cat own ../api-acme/own")).await)
            .contains("made")
    );
    let stop = async {
        eventually(String::new, || world.home.path("data/workspace/api-acme/begun").exists()).await;
        acme.post("/api/rpc/command", json!({ "type": "abort_bash", "sessionId": session })).await
    };
    tokio::join!(
        acme.refused("POST /api/rpc/command", bash(&session, "touch begun; sleep 100"), 409),
        stop
    );
}

#[tokio::test]
async fn undo_takes_back_a_turns_edits_for_an_admin() {
    let (world, api) = World::serving(json!({}), &[]).await;
    let (admin, session) = (api.with(ACME_ADMIN), api.session(json!({})).await);
    world
        .model
        .will([calls("file_write", json!({ "path": "a.txt", "content": "new" })), says("written")]);
    admin.chat(&session, "write").await;
    let (file, undo) = (
        world.home.path("data/workspace/api-acme/a.txt"),
        format!("POST /api/sessions/{session}/undo"),
    );
    api.refused(&undo, Value::Null, 403).await;
    assert!(file.exists());
    assert_eq!(admin.ok(&undo, Value::Null).await["text"], "Undone: a.txt");
    assert!(!file.exists());
}
