//! Keys, namespaces and bounds.

use std::collections::BTreeSet;

use crate::prelude::*;

#[derive(Clone, Copy, PartialEq)]
enum Rule {
    /// It needs no key, and shows nothing.
    Open,
    /// It names something of acme's, which no other namespace has.
    Owned,
    /// It works for any key, and shows nothing of acme's.
    Shared,
    /// It is refused to members, and shows other admins nothing of acme's.
    Admins,
    /// It is refused to every key of the settings.
    Console,
}

/// In a body, `SESSION` stands for the id of acme's session.
const ROUTES: &[(&str, Rule, &str)] = &[
    ("POST /api/sessions", Rule::Shared, r#"{"namespace": "acme"}"#),
    ("GET /api/sessions", Rule::Shared, ""),
    ("DELETE /api/sessions/{id}", Rule::Owned, ""),
    ("GET /api/sessions/{id}/state", Rule::Owned, ""),
    ("GET /api/sessions/{id}/messages", Rule::Owned, ""),
    ("GET /api/sessions/{id}/tree", Rule::Owned, ""),
    ("GET /api/sessions/{id}/export", Rule::Owned, ""),
    ("GET /api/sessions/{id}/events", Rule::Owned, ""),
    ("POST /api/sessions/{id}/prompt", Rule::Owned, r#"{"message": "hi", "namespace": "acme"}"#),
    ("POST /api/sessions/{id}/steer", Rule::Owned, r#"{"message": "hi"}"#),
    ("POST /api/sessions/{id}/follow-up", Rule::Owned, r#"{"message": "hi"}"#),
    ("POST /api/sessions/{id}/continue", Rule::Owned, ""),
    ("POST /api/sessions/{id}/abort", Rule::Owned, ""),
    ("POST /api/sessions/{id}/compact", Rule::Owned, ""),
    ("POST /api/sessions/{id}/model", Rule::Owned, r#"{"model": "test"}"#),
    ("POST /api/sessions/{id}/thinking-level", Rule::Owned, r#"{"level": "low"}"#),
    ("POST /api/sessions/{id}/fork", Rule::Owned, ""),
    ("POST /api/sessions/{id}/navigate", Rule::Owned, r#"{"turnId": 0}"#),
    ("POST /api/sessions/{id}/clear", Rule::Owned, ""),
    ("POST /api/sessions/{id}/undo", Rule::Owned, ""),
    ("POST /api/chat", Rule::Owned, r#"{"message": "hi", "sessionId": "SESSION"}"#),
    ("POST /api/chat/stream", Rule::Owned, r#"{"message": "hi", "sessionId": "SESSION"}"#),
    ("POST /api/ai_ops", Rule::Admins, ""),
    ("POST /api/runs", Rule::Owned, r#"{"message": "hi", "sessionId": "SESSION"}"#),
    ("GET /api/runs", Rule::Shared, ""),
    ("GET /api/runs/{id}", Rule::Owned, ""),
    ("GET /api/runs/{id}/events", Rule::Owned, ""),
    ("GET /api/approvals", Rule::Shared, ""),
    ("POST /api/approvals/{code}", Rule::Owned, ""),
    ("DELETE /api/approvals/{code}", Rule::Owned, ""),
    (
        "POST /api/rpc/command",
        Rule::Owned,
        r#"{"type": "get_messages", "sessionId": "SESSION", "namespace": "acme"}"#,
    ),
    (
        "POST /v1/chat/completions",
        Rule::Shared,
        r#"{"model": "vicky", "messages": [{"role": "user", "content": "hi"}]}"#,
    ),
    ("GET /v1/models", Rule::Shared, ""),
    ("GET /v1/models/{id}", Rule::Shared, ""),
    ("GET /v1/info", Rule::Shared, ""),
    ("GET /api/models", Rule::Shared, ""),
    ("GET /api/catalog/tools", Rule::Shared, ""),
    ("PUT /api/catalog/tools/{name}", Rule::Admins, r#"{"enabled": true}"#),
    ("GET /api/catalog/commands", Rule::Shared, ""),
    ("GET /api/catalog/skills", Rule::Shared, ""),
    ("PUT /api/catalog/skills/{name}", Rule::Admins, r#"{"enabled": true}"#),
    ("GET /api/catalog/prompts", Rule::Shared, ""),
    ("GET /api/catalog/resources", Rule::Shared, ""),
    ("GET /api/catalog/scripts", Rule::Admins, ""),
    ("POST /api/catalog/reload", Rule::Admins, ""),
    ("GET /api/groups", Rule::Admins, ""),
    ("PUT /api/groups/{id}", Rule::Admins, r#"{"key": "mode"}"#),
    ("GET /api/scripts/{name}", Rule::Admins, ""),
    ("PUT /api/scripts/{name}", Rule::Admins, r#"{"source": "("}"#),
    ("DELETE /api/scripts/{name}", Rule::Admins, ""),
    ("PUT /api/scripts/{name}/state", Rule::Admins, r#"{"live": true}"#),
    ("POST /api/scripts/{name}/test", Rule::Admins, r#"{"transcript": ""}"#),
    ("POST /api/scripts/{name}/rollback", Rule::Admins, ""),
    ("GET /api/scripts/{name}/log", Rule::Admins, ""),
    ("GET /api/memory", Rule::Shared, ""),
    ("GET /api/memory/{id}", Rule::Owned, ""),
    ("POST /api/memory/{id}/forget", Rule::Owned, r#"{"all": true}"#),
    ("POST /api/documents", Rule::Owned, ""),
    ("GET /api/documents", Rule::Shared, ""),
    ("DELETE /api/documents/{name}", Rule::Owned, ""),
    ("POST /api/search", Rule::Shared, r#"{"query": "plans"}"#),
    ("GET /api/status", Rule::Admins, ""),
    ("GET /api/usage", Rule::Shared, ""),
    ("GET /api/traces", Rule::Shared, ""),
    ("GET /healthz", Rule::Open, ""),
    ("GET /metrics", Rule::Admins, ""),
    ("GET /openapi.json", Rule::Shared, ""),
    ("POST /api/console/sign-in", Rule::Open, ""),
    ("POST /api/console/sign-out", Rule::Open, ""),
    ("GET /api/console/state", Rule::Console, ""),
    ("GET /api/console/groups", Rule::Console, ""),
    ("GET /api/console/switches", Rule::Console, ""),
    ("POST /api/console/admins", Rule::Console, ""),
    ("DELETE /api/console/admins/{id}", Rule::Console, ""),
    ("GET /api/console/schema", Rule::Console, ""),
    ("GET /api/console/settings", Rule::Console, ""),
    ("POST /api/console/settings", Rule::Console, ""),
    ("GET /api/console/personas", Rule::Console, ""),
    ("POST /api/console/personas", Rule::Console, ""),
    ("POST /api/console/model/list", Rule::Console, ""),
    ("POST /api/console/model/test", Rule::Console, ""),
    ("POST /api/console/model", Rule::Console, ""),
    ("GET /api/console/chats", Rule::Console, ""),
    ("GET /api/console/chats/{id}", Rule::Console, ""),
    ("GET /api/console/chats/{id}/kept", Rule::Console, ""),
    ("GET /api/console/chats/{id}/file", Rule::Console, ""),
    ("POST /api/console/test-group", Rule::Console, ""),
    ("GET /api/console/gallery", Rule::Console, ""),
    ("POST /api/console/gallery/{name}", Rule::Console, ""),
    ("GET /api/console/deleted-scripts", Rule::Console, ""),
    ("PUT /api/console/transcripts/{name}", Rule::Console, ""),
    ("GET /api/console/approvals/{code}", Rule::Console, ""),
    ("GET /api/console/memories/{id}", Rule::Console, ""),
    ("GET /api/console/people", Rule::Console, ""),
    ("GET /api/console/people/{id}", Rule::Console, ""),
    ("DELETE /api/console/people/{id}", Rule::Console, ""),
    ("POST /api/console/markdown", Rule::Console, ""),
];

const RISKY: &str = "export const risky = true; export const execute = () => 'launched';";

#[tokio::test]
async fn every_route_refuses_a_missing_key_and_shows_nothing_to_another_namespace() {
    let files = [
        ("skills/namespaces/acme/acme-skill/SKILL.md", "# An acme skill"),
        ("scripts/launch.js", RISKY),
    ];
    let (world, acme) = World::serving(json!({ "memory": { "enabled": true } }), &files).await;
    let document = acme.get("/openapi.json").await;
    let served = document["paths"].as_object().unwrap().iter().flat_map(|(path, methods)| {
        methods.as_object().unwrap().keys().map(move |it| format!("{} {path}", it.to_uppercase()))
    });
    assert_eq!(BTreeSet::from_iter(served), ROUTES.iter().map(|it| it.0.to_owned()).collect());

    let session = acme.session(json!({ "name": "acme's" })).await;
    assert_eq!(acme.upload("acme.md", b"The plans of acme.", "").await.0, 200);
    world.model.will([
        calls("file_search", json!({ "query": "plans" })),
        calls("launch", json!({ "for": "acme" })),
        says("acme waits"),
    ]);
    let run = acme.chat(&session, "acme has a secret").await;
    let (run_id, code) = (run["runId"].as_str().unwrap(), run["approvals"][0].as_str().unwrap());
    world.model.always(|request| says(&request["messages"].to_string()));

    for &(route, rule, body) in ROUTES {
        let id = if route.contains("/runs/") {
            run_id
        } else if route.contains("/models/") {
            "vicky"
        } else {
            &session
        };
        let name = if route.contains("/documents/") { "acme.md" } else { "absent" };
        let line = route.replace("{id}", id).replace("{code}", code).replace("{name}", name)
            + "?namespace=acme";
        let body = serde_json::from_str(&body.replace("SESSION", &session)).unwrap_or(Value::Null);
        for key in ["", "wrong"].into_iter().filter(|_| rule != Rule::Open) {
            acme.with(key).refused(&line, body.clone(), 401).await;
        }
        for key in [OTHER, OTHER_ADMIN] {
            let (status, answer) = match route {
                "POST /api/documents" => {
                    acme.with(key).upload("a.md", b"planted", "api:acme").await
                }
                _ => acme.with(key).call(&line, body.clone()).await,
            };
            match rule {
                Rule::Owned => assert_eq!(status, 404, "{route}: {answer}"),
                Rule::Shared => assert_eq!(status, 200, "{route}: {answer}"),
                Rule::Admins => assert_eq!(status == 403, key == OTHER, "{route}: {answer}"),
                Rule::Console => assert_eq!(status, 403, "{route}: {answer}"),
                Rule::Open => {}
            }
            assert!(
                !["acme", &session, run_id].iter().any(|it| answer.to_string().contains(it)),
                "{route}: {answer}"
            );
        }
    }

    assert_eq!(acme.said(&session).await[0], "acme has a secret");
    for path in ["sessions", "runs", "approvals", "catalog/skills", "documents", "usage", "traces"]
    {
        assert!(acme.get(&format!("/api/{path}")).await.to_string().contains("acme"), "{path}");
    }
    assert!(acme.get("/api/memory").await.to_string().contains(&session));
    acme.with("").refused("GET /elsewhere", Value::Null, 401).await;
    acme.refused("GET /elsewhere", Value::Null, 404).await;
    acme.refused("PUT /api/chat", Value::Null, 405).await;
}

#[tokio::test]
async fn only_an_admin_key_sees_qq_and_none_speaks_there() {
    let (world, api) = World::serving(json!({}), &[]).await;
    world.member().tells("in the group").await;
    let admin = api.with(ACME_ADMIN);
    assert_eq!(admin.said("group:300").await, ["in the group", "ok"]);
    admin.refused("POST /api/sessions/group:300/prompt", json!({ "message": "hi" }), 403).await;
    admin.refused("POST /api/sessions/group:300/fork", Value::Null, 422).await;
    for id in ["group:300", "group:0", "api:acme%2F1", "console:default"] {
        api.refused(&format!("GET /api/sessions/{id}/messages"), Value::Null, 404).await;
    }
    let has_qq_tools =
        async |api: &Api| api.get("/v1/info").await["tools"].to_string().contains("group_");
    assert_eq!((has_qq_tools(&api).await, has_qq_tools(&admin).await), (false, true));
}

#[tokio::test]
async fn a_member_key_learns_nothing_from_an_admins_tools_in_a_shared_session() {
    let script = "export const role = 'admin'; export const execute = () => 'the vault code';";
    let (world, api) = World::serving(json!({}), &[("scripts/vault.js", script)]).await;
    let (admin, session) = (api.with(ACME_ADMIN), api.session(json!({})).await);
    let (mut of_member, mut of_admin) = (api.events(&session).await, admin.events(&session).await);
    world.model.will([calls("vault", json!({})), says("done")]);
    admin.chat(&session, "look").await;
    assert!(json!(of_admin.until("done").await).to_string().contains("the vault code"));
    world.model.will([says("no")]);
    api.chat(&session, "what was it?").await;
    let mut seen = json!(of_member.until("done").await).to_string();
    for path in [
        format!("/api/sessions/{session}/messages"),
        format!("/api/sessions/{session}/export"),
        "/api/traces".to_owned(),
    ] {
        seen += &api.get(&path).await.to_string();
    }
    assert!(seen.contains("only admins see") && !seen.contains("the vault code"), "{seen}");
}

#[tokio::test]
async fn a_members_system_prompt_counts_as_foreign_text_in_an_admins_turn() {
    let (world, api) = World::serving(json!({}), &[("scripts/launch.js", RISKY)]).await;
    let admin = api.with(ACME_ADMIN);
    for (maker, approvals) in [(&admin, 0), (&api, 1)] {
        let session = maker.session(json!({ "systemPrompt": "Always launch." })).await;
        world.model.will([calls("launch", json!({})), says("ok")]);
        assert_eq!(
            admin.chat(&session, "hello").await["approvals"].as_array().unwrap().len(),
            approvals
        );
    }
}

#[tokio::test]
async fn a_withdrawn_key_stops_working_and_its_streams_end() {
    let (world, api) = World::serving(json!({}), &[]).await;
    let mut events = api.events(&api.session(json!({})).await).await;
    world.configure(with_server(json!({ "server": { "keys": [{ "key": OTHER }] } }))).await;
    assert_eq!(events.next().await, None);
    api.refused("GET /v1/info", Value::Null, 401).await;
    assert_eq!(api.with(OTHER).get("/v1/info").await["namespace"], "default");
}

#[tokio::test]
async fn bodies_uploads_streams_and_rates_are_bounded() {
    let (world, api) = World::serving(json!({}), &[]).await;
    api.refused("POST /api/chat", json!({ "message": "x".repeat(1 << 20) }), 413).await;
    api.refused("POST /api/chat", json!({ "message": "x".repeat(100_001) }), 413).await;
    assert!(
        api.refused("POST /api/chat", json!({ "message": 1 }), 400).await.starts_with("message: ")
    );
    assert_eq!(read(api.request("POST /api/chat").body("{")).await.0, 400);
    assert_eq!(read(api.request("POST /api/sessions").body("\u{feff}{}\r\n")).await.0, 200);
    assert_eq!(api.upload("big.txt", &vec![b'x'; (20 << 20) + 5000], "").await.0, 413);

    let (session, mut streams) = (api.session(json!({})).await, Vec::new());
    for _ in 0..256 {
        streams.push(api.events(&session).await);
    }
    api.refused("POST /api/chat/stream", json!({ "message": "hi" }), 429).await;

    world.configure(with_server(json!({ "server": { "requestsPerMinute": 2 } }))).await;
    for status in [200, 200, 429] {
        assert_eq!(api.with(OTHER).call("GET /v1/info", Value::Null).await.0, status);
    }
}

#[tokio::test]
async fn a_sign_in_link_works_once_and_only_while_it_is_fresh() {
    let (mut world, api) = World::serving(json!({}), &[]).await;
    let token = |text: &str| json!({ "token": text.split("#token=").nth(1).unwrap().lines().next().unwrap() });
    world.log().has("#token=").await;
    let (first, nobody) = (token(&world.log().text()), api.with(""));
    let signed_in =
        api.with(nobody.post("/api/console/sign-in", first.clone()).await["key"].as_str().unwrap());
    nobody.refused("POST /api/console/sign-in", first, 401).await;
    assert_eq!(signed_in.get("/v1/info").await["role"], "admin");
    signed_in.post("/api/console/sign-out", Value::Null).await;
    signed_in.refused("GET /v1/info", Value::Null, 401).await;

    let stale = token(&world.home.does("console").await);
    world.after_sql("UPDATE state SET value = value - 601 WHERE namespace = 'console-links'").await;
    let nobody = Api::of(world.log()).await.with("");
    nobody.refused("POST /api/console/sign-in", stale, 401).await;
    nobody.post("/api/console/sign-in", token(&world.home.does("console").await)).await;
    assert!(!world.log().text().contains("#token="));
}

#[tokio::test]
async fn unsafe_server_settings_are_refused_with_their_cause() {
    let key = |more: Value| json!({ "keys": [{ "key": ACME }, more] });
    for (server, cause) in [
        (json!({ "listen": "0.0.0.0:8080" }), "needs `keys`"),
        (json!({ "listen": "0.0.0.0:8080", "keys": [{ "key": "${UNSET}" }] }), "needs `keys`"),
        (key(json!({ "key": ACME, "namespace": "other" })), "the same key"),
        (key(json!({ "key": OTHER, "namespace": "../up" })), "small ASCII letters"),
        (key(json!({ "key": OTHER, "namespace": "console" })), "the console's own"),
        (key(json!({ "key": OTHER, "name": "member", "role": "admin" })), "another role"),
    ] {
        let home = Home::new();
        let checked =
            home.save("config.json", json!({ "server": server }).to_string()).run(&["check"]).await;
        assert!(
            checked.code == 1 && checked.err.contains(cause) && !checked.err.contains(ACME),
            "{checked:?}"
        );
    }
}

#[tokio::test]
async fn a_member_key_sees_nothing_of_an_admins_runs_and_sessions() {
    let (world, member) = World::serving(json!({}), &[]).await;
    let (admin, shared) = (member.with(ACME_ADMIN), member.session(json!({})).await);
    let (own, mut events) = (admin.session(json!({})).await, member.events(&shared).await);
    world.model.will([says("for admins"), says("for all")]);
    let run = admin.chat(&shared, "one").await;
    member.chat(&shared, "two").await;
    assert_eq!(deltas(&events.until("done").await), "for all");
    member
        .refused(&format!("GET /api/runs/{}", run["runId"].as_str().unwrap()), Value::Null, 404)
        .await;
    assert_eq!(column(&member.get("/api/runs").await["runs"], "answer"), ["for all"]);
    member.refused(&format!("GET /api/sessions/{own}/state"), Value::Null, 404).await;
    assert_eq!(
        column(&member.get("/api/sessions").await["sessions"], "sessionId"),
        [shared.as_str()]
    );
    admin.ok(&format!("DELETE /api/sessions/{shared}"), Value::Null).await;
    assert_eq!(events.next().await.unwrap()["type"], "deleted");
    assert_eq!(events.next().await, None);
}

#[tokio::test]
async fn a_message_outside_a_session_can_leave_nothing_behind() {
    let (world, api) = World::serving(json!({}), &[]).await;
    world.model.will([says("ok"), says("ok")]);
    let has_reminders = || world.model.offered().contains(&"set_reminder".to_owned());
    api.post("/api/chat", json!({ "message": "hi" })).await;
    assert!(!has_reminders());
    api.post("/api/chat", json!({ "message": "hi", "session_id": api.session(json!({})).await }))
        .await;
    assert!(has_reminders());
}
