//! The HTTP runs that version 0.1.0 has left, in each state that a crash can leave them.

use std::fs;

use super::stored_data::stopped;
use crate::prelude::*;

/// Statements that add runs to a fixture of that version, beside its one completed run.
fn add_runs(session: &str, schema: &str) -> String {
    let (now, conversation) = (chrono::Utc::now(), format!("api:acme/{session}"));
    let mut sql = format!("DELETE FROM {schema}jobs;");
    for (id, message, status, has_job) in [
        ("f1", "ended before its job", "completed", true),
        ("f2", "/help", "running", false),
        ("f3", "waiting \0", "running", true),
    ] {
        let run = |status| {
            json!({
                "runId": id, "sessionId": session, "status": status, "message": message, "answer": "",
                "approvals": [], "truncated": false, "usage": { "input": 0, "cached": 0, "output": 0 },
                "error": null, "createdAt": now, "finishedAt": null,
            })
        };
        let mut record = run(status);
        record["conversation"] = conversation.as_str().into();
        (record["is_admins"], record["node"]) = (false.into(), 1.into());
        sql += &format!("INSERT INTO {schema}state VALUES ('api-runs/acme', '{id}', '{record}');");
        let order = json!({
            "caller": { "namespace": "acme", "name": "member", "role": "member" },
            "session": { "sessionId": session }, "options": {}, "run": run("running"),
        });
        let payload = json!({
            "speaker": { "id": "acme/member", "name": "member", "role": "member" }, "text": message,
            "sent_at": now, "id": id, "route": null, "occasion": "asked", "foreign": false,
            "follows_up": true, "details": order.to_string(),
        });
        if has_job {
            sql += &format!(
                "INSERT INTO {schema}jobs (key, conversation, speaker, route, payload, starts, created_ms)
                 VALUES ('job-{id}', '{conversation}', 'acme/member', 'api', '{payload}', 1, {});",
                now.timestamp_millis()
            );
        }
    }
    sql
}

/// The bot of `world` must be stopped.
async fn assert_runs_go_on(world: &mut World) {
    world.model.will([says("resumed")]);
    world.bot = Process::start(&mut world.home.command(&["run"]));
    let api = Api::of(world.log()).await;
    let resumed = api.stream("GET /api/runs/f3/events", Value::Null).await.done().await;
    assert_eq!(resumed["answer"], "resumed", "{resumed}");
    assert_eq!(world.model.requests().len(), 1);
    let asked = world.model.saw("user");
    assert!(asked.len() == 2 && asked[1].starts_with("waiting"), "{asked:?}");

    let runs = api.get("/api/runs").await["runs"].take();
    assert_eq!(
        column(&runs, "message"),
        ["waiting \0", "/help", "ended before its job", "by HTTP"]
    );
    assert_eq!(column(&runs, "status"), ["completed", "failed", "completed", "completed"]);
    assert_eq!(runs[3]["answer"], "ok");
    assert_eq!(api.with(OTHER).get("/api/runs").await["runs"], json!([]));
}

#[tokio::test]
async fn runs_on_sqlite_stay_readable_and_the_waiting_one_resumes() {
    let mut world = stopped(json!({})).await;
    let path = world.home.path("data/vicky.db");
    fs::copy(repository().join("tests/promised/0.1.0.db"), &path).unwrap();
    let sql = add_runs("66386b4e2ffe086389ae1", "");
    rusqlite::Connection::open(&path).unwrap().execute_batch(&sql).unwrap();
    assert_runs_go_on(&mut world).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL with pgvector"]
async fn runs_on_postgresql_stay_readable_and_the_waiting_one_resumes() {
    let database = Database::start().await;
    database.restore(&super::promised("0.1.0.sql")).await;
    database.sql(&add_runs("663ce4e89c05ca4e07a8b", "vicky.")).await;
    // A job without a payload only held a place for work of its own node.
    let placeholder = "INSERT INTO vicky.jobs (key, conversation, route, starts) VALUES ('held', 'group:300', '', 1)";
    database.sql(placeholder).await;
    let mut world = stopped(json!({})).await;
    let settings = with_server(json!({ "database": database.url }));
    world.home.save("config.local.json", settings.to_string());
    assert_runs_go_on(&mut world).await;
    assert_eq!(database.sql("SELECT count(*) FROM vicky.inbox WHERE key = 'held'").await, "0");
}
