//! Several nodes that all work.

use std::sync::Arc;

use futures_util::future::join_all;
use image::ImageFormat;

use crate::prelude::*;

#[tokio::test]
#[ignore = "needs PostgreSQL with pgvector"]
async fn a_message_that_all_hear_is_answered_once_and_in_order() {
    let script = "vicky.command({ name: 'ping', execute: () => 'pong' })";
    let cluster =
        Cluster::start(3, json!({ "followUp": "one-at-a-time" }), &[("scripts/ping.js", script)])
            .await;
    let world = &cluster.world;
    world.model.will(["1", "2", "3"].map(says));
    world.member().says("plums are ripe").asks("one").asks("two").asks("three");
    world
        .member()
        .hears("1")
        .await
        .hears("2")
        .await
        .hears("3")
        .await
        .says("/ping")
        .hears("pong")
        .await;
    assert_eq!(world.model.saw("user"), ["one", "two", "three"]);
    // Another node may store the first question before this one has heard the chatter.
    assert_eq!(world.model.last_request().to_string().matches("plums are ripe").count(), 1);
    // By then, any node that would answer a second time has done so.
    tokio::time::sleep(std::time::Duration::from_secs(3)).await;
    world.stays_silent().await;
}

/// The stored question has the time at which the other node heard it, which is earlier than the time
/// at which the paused node hears what came before it.
#[tokio::test]
#[ignore = "needs PostgreSQL with pgvector"]
async fn a_node_that_hears_late_shows_the_model_what_came_before_the_question() {
    let (web, cluster) = (Web::start().await, Cluster::start(2, json!({}), &[]).await);
    let world = &cluster.world;
    world.model.will(["ok", "ok"].map(says));
    // One of the two takes the group's chatter.
    for (round, late) in [(1, &world.bot), (2, &cluster.others[0].process)] {
        let photo = web.put(&format!("photo{round}"), picture(ImageFormat::Png, round, 6));
        let (before, after) = (format!("plums {round}"), format!("pears {round}"));
        late.signal(Signal::STOP);
        world.person(STRANGER, GROUP).says(&before);
        world.member().posts(json!([image(&photo)])).asks("what is it?");
        world.person(STRANGER, GROUP).says(&after);
        cluster.comes_to("SELECT count(*) FROM vicky.inbox", &round.to_string()).await;
        late.signal(Signal::CONT);

        world.member().hears("ok").await;
        let request = world.model.last_request().to_string();
        assert_eq!(request.matches(&before).count(), 1, "{request}");
        assert!(!request.contains(&after), "{request}");
        assert_eq!(world.model.pictures().last(), Some(&format!("Png {round}x6")));
    }
}

/// The history knows a turn by the time of its message, which is then not the one in its row.
#[tokio::test]
#[ignore = "needs PostgreSQL with pgvector"]
async fn a_turn_that_a_late_node_has_begun_goes_on_after_its_death() {
    let cluster = Cluster::start(2, json!({}), &[]).await;
    let world = &cluster.world;
    // One of the two answers in the group, and only that one changes the time.
    for (round, late) in [(1, &world.bot), (2, &cluster.others[0].process)] {
        let (question, release) = (format!("when {round}?"), Arc::default());
        world.model.will([calls("current_time", json!({})), says("soon").held_until(&release)]);
        late.signal(Signal::STOP);
        world.member().asks(&question);
        cluster.comes_to("SELECT count(*) FROM vicky.inbox", &round.to_string()).await;
        late.signal(Signal::CONT);
        world.model.has_had(2 * round).await;
        let sql = "SELECT count(*) FROM vicky.inbox WHERE progress LIKE '%sent_at%'";
        if cluster.database.sql(sql).await == "0" {
            release.notify_one();
            world.member().hears("soon").await;
            continue;
        }
        world.model.will([says("noon")]);
        late.signal(Signal::KILL);
        world.member().hears("noon").await;
        assert_eq!(world.model.saw("user").iter().filter(|it| **it == question).count(), 1);
        assert_eq!(world.model.saw("tool").len(), round);
        return;
    }
    panic!("neither node has given the question its own time:\n{}", cluster.logs());
}

#[tokio::test]
#[ignore = "needs PostgreSQL with pgvector"]
async fn a_copy_that_comes_after_the_answer_does_not_hide_what_became_of_the_message() {
    let cluster = Cluster::start(2, json!({}), &[]).await;
    let (world, peer) = (&cluster.world, &cluster.world.peer);
    world.model.will(["ok", "ok"].map(says));
    // One of the two answers in the group.
    for (early, late) in [(0, 1), (1, 0)] {
        let question = peer.message_event(GROUP, MEMBER, json!([at(BOT), text(" hello")]));
        peer.emit_to(early, &question);
        world.member().hears("ok").await;
        peer.emit_to(late, &question);

        let id = question["message_id"].as_i64().unwrap();
        let why = peer.message_event(GROUP, ADMIN, json!([quote(id), text("/why")]));
        peer.emit_to(late, &why);
        world.admin().hears_about("A turn began").await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL with pgvector"]
async fn events_steering_abort_and_approvals_cross_nodes() {
    let launch = "export const risky = true; export function execute() { return 'launched' }";
    let cluster = Cluster::start(3, json!({}), &[("scripts/launch.js", launch)]).await;
    let (model, [a, b, c]) =
        (&cluster.world.model, [&cluster.api, &cluster.others[0].api, &cluster.others[1].api]);
    let (session, release) = (a.session(json!({})).await, Arc::default());
    let (path, mut events) = (format!("/api/sessions/{session}"), c.events(&session).await);
    model.will([calls("current_time", json!({})).held_until(&release), says("both")]);
    a.post(&format!("{path}/prompt"), json!({ "message": "one" })).await;
    model.has_had(1).await;
    events.until("agent_start").await;
    let begun = events.last_id.clone();
    assert_eq!(c.get(&format!("{path}/state")).await["busy"], true);
    b.post(&format!("{path}/steer"), json!({ "message": "two" })).await;
    cluster.comes_to("SELECT count(*) FROM vicky.inbox WHERE taken", "2").await;
    release.notify_one();
    assert_eq!(events.done().await["status"], "merged");

    assert_eq!(events.done().await["answer"], "both");
    assert_eq!(model.saw("user"), ["one", "two"]);
    let mut late =
        Stream::open(b.request(&format!("GET {path}/events")).header("last-event-id", begun)).await;
    assert_eq!(
        (deltas(&[late.until("done").await, late.until("done").await].concat()), late.last_id),
        ("both".to_owned(), events.last_id.clone())
    );

    model.will([says("never").held_until(&Arc::default())]);
    b.post(&format!("{path}/prompt"), json!({ "message": "three" })).await;
    model.has_had(3).await;
    assert_eq!(a.post(&format!("{path}/abort"), json!({})).await["aborted"], 1);
    assert_eq!(events.done().await["status"], "aborted");

    // The first node has the history from before the second wrote to it.
    model.will([says("ok")]);
    a.chat(&session, "four").await;
    assert_eq!(
        model.saw("user").iter().filter(|it| !it.starts_with('[')).collect::<Vec<_>>(),
        ["one", "two", "three", "four"]
    );

    model.will([calls("launch", json!({})), says("waiting"), says("done")]);
    let code =
        a.with(ACME_ADMIN).chat(&session, "go").await["approvals"][0].as_str().unwrap().to_owned();
    assert_eq!(
        column(&c.with(ACME_ADMIN).get("/api/approvals").await["approvals"], "code"),
        [code.as_str()]
    );
    let approve = format!("POST /api/approvals/{code}");
    assert_eq!(b.with(ACME_ADMIN).ok(&approve, Value::Null).await["answer"], "done");
    assert_eq!(model.saw("tool").last().unwrap(), "launched");
    c.with(ACME_ADMIN).refused(&approve, Value::Null, 404).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL with pgvector"]
async fn a_budget_holds_across_nodes() {
    let settings = json!({ "maxTokens": 100, "mode": "CHAT", "limits": { "overall": { "tokensPerDay": 3000 }, "user": { "turnsPerMinute": 0 } } });
    let cluster = Cluster::start(3, settings, &[]).await;
    cluster.world.model.always(|_| says("ok"));
    let ask = async |api: &Api| {
        let mut answered = 0;
        loop {
            match api.call("POST /api/chat", json!({ "message": "hi" })).await {
                (200, _) => answered += 1,
                (_, refusal) => {
                    break assert_eq!(refusal["error"]["code"], "budget_exhausted", "{refusal}");
                }
            }
        }
        answered
    };
    let apis = [&cluster.api, &cluster.others[0].api, &cluster.others[1].api];
    let answered: u64 = join_all(apis.repeat(3).into_iter().map(ask)).await.iter().sum();
    cluster.comes_to("SELECT count(*) FROM vicky.reservations", "0").await;
    let sql = "SELECT value FROM vicky.state WHERE namespace = 'usage' AND key LIKE '% overall'";
    let spent: Value = serde_json::from_str(&cluster.database.sql(sql).await).unwrap();
    let tokens = |kind: &str| spent[kind].as_u64().unwrap();
    assert!(
        (1000..=3000).contains(&(tokens("input") + tokens("output") - tokens("discount"))),
        "{spent}"
    );
    assert_eq!(spent["requests"], answered);
}

#[tokio::test]
#[ignore = "needs PostgreSQL with pgvector"]
async fn reminders_and_cron_jobs_fire_once() {
    let cron = "vicky.cron('* * * * *', () => vicky.sendGroupMessage('301', 'tick'))";
    let cluster = Cluster::start(3, json!({}), &[("scripts/tick.js", cron)]).await;
    let world = &cluster.world;
    world.admin().says(r#"/tool set_reminder {"text": "stretch", "inSeconds": 2}"#);
    let mut sent = Vec::<Sent>::new();
    let is_reminder = |it: &Sent| it.segments[0]["type"] == "at" && it.text.contains("stretch");
    for _ in 0..3 {
        while !(sent.iter().any(|it| it.text == "tick") && sent.iter().any(is_reminder))
            && let Some(next) = world.peer.next_sent().await
        {
            sent.push(next);
        }
    }
    tokio::time::sleep(std::time::Duration::from_secs(4)).await;
    sent.extend(world.peer.unread());
    let count = |fits: fn(&Sent) -> bool| sent.iter().filter(|it| fits(it)).count();
    assert_eq!(count(|it| it.text == "tick"), 1, "{sent:?}\n{}", cluster.logs());
    assert_eq!(count(is_reminder), 1, "{sent:?}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL with pgvector"]
async fn a_saved_script_and_a_setting_reach_all_nodes() {
    let mut cluster = Cluster::start(2, json!({}), &[]).await;
    let (a, b) = (cluster.api.with(ACME_ADMIN), cluster.others[0].api.with(ACME_ADMIN));
    let comes_to_say = async |api: &Api, answer: &str| {
        let says = async {
            while !api
                .call("POST /api/chat", json!({ "message": "/tool dice" }))
                .await
                .1
                .to_string()
                .contains(answer)
            {}
        };
        tokio::time::timeout(crate::support::PATIENCE, says).await.expect(answer);
    };
    let save = async |api: &Api, text: &str| {
        let source = format!("export function execute() {{ return '{text}' }}");
        assert_eq!(
            api.ok("PUT /api/scripts/dice.js", json!({ "source": source })).await["approval"],
            Value::Null
        );
    };
    save(&a, "rolled 1").await;
    comes_to_say(&b, "rolled 1").await;
    save(&b, "rolled 2").await;
    comes_to_say(&a, "rolled 2").await;
    let late = cluster.add_node().await.api.with(ACME_ADMIN);
    let scripts = late.get("/api/catalog/scripts").await["scripts"].take();
    assert_eq!(
        (&scripts[0]["live"], &scripts[0]["trusted"]),
        (&json!(true), &json!(false)),
        "{scripts}"
    );

    a.post("/api/chat", json!({ "message": "/script unload dice" })).await;
    comes_to_say(&b, "no tool").await;
    late.post("/api/chat", json!({ "message": "/script load dice" })).await;
    comes_to_say(&b, "rolled 2").await;

    cluster.others[0]
        .home
        .save("scripts/dice.js", "export function execute() { return 'by hand' }");
    comes_to_say(&b, "by hand").await;
    a.ok("DELETE /api/scripts/dice", Value::Null).await;
    comes_to_say(&late, "no tool").await;
    comes_to_say(&b, "by hand").await;

    a.ok("PUT /api/groups/300", json!({ "key": "mode", "value": "CHAT" })).await;
    let holds = async { while b.get("/api/sessions/group:300/state").await["mode"] != "CHAT" {} };
    tokio::time::timeout(crate::support::PATIENCE, holds).await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL with pgvector"]
async fn a_history_that_another_node_has_erased_does_not_come_back_from_a_cache() {
    let cluster = Cluster::start(1, json!({}), &[]).await;
    cluster.world.member().tells("my secret").await;
    cluster.database.sql("DELETE FROM vicky.entries").await;
    assert!(!cluster.world.member().tells("hello").await.contains("my secret"));
}
