//! Nodes and the database fail.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    sync::Arc,
    time::Duration,
};

use tokio::time::sleep;

use crate::prelude::*;

#[tokio::test]
#[ignore = "needs PostgreSQL with pgvector"]
async fn another_node_finishes_a_dead_ones_turn_and_runs_no_tool_again() {
    let hang = "async function execute(ctx) { ctx.reply('working'); await new Promise(() => {}) }";
    let mut cluster = Cluster::start(2, json!({}), &[("scripts/hang.js", hang)]).await;
    let (doomed, api) = (cluster.others.remove(0), &cluster.api);
    let session = api.session(json!({})).await;
    let mut events = api.events(&session).await;
    cluster.world.model.will([calls("hang", json!({})), says("I cannot tell")]);
    doomed.api.post(&format!("/api/sessions/{session}/prompt"), json!({ "message": "work" })).await;
    events.until("message_end").await;
    doomed.process.signal(Signal::KILL);
    let rest = events.until("done").await;
    assert_eq!((&rest[0]["type"], deltas(&rest)), (&json!("resumed"), "I cannot tell".to_owned()));
    assert!(cluster.world.model.saw("tool")[0].contains("outcome unknown"));
    assert_eq!(cluster.world.model.saw("user"), ["work"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL with pgvector"]
async fn without_the_database_callers_get_an_error_and_then_all_goes_on() {
    let (mut cluster, release) = (Cluster::start(2, json!({}), &[]).await, Arc::default());
    let session = cluster.api.session(json!({})).await;
    assert_eq!(cluster.api.upload("tea.md", b"tea", "").await.0, 200);
    cluster.world.model.will([says("too early").held_until(&release), says("late")]);
    cluster.world.person(MEMBER, Chat::Private(MEMBER)).asks("under way");
    cluster.world.model.has_had(1).await;
    cluster.database.stop().await;
    release.notify_one();
    let refusal = cluster
        .api
        .refused("POST /api/chat", json!({ "sessionId": session, "message": "hi" }), 503)
        .await;
    assert!(refusal.starts_with("the database cannot be used"), "{refusal}");
    cluster.api.refused("POST /api/search", json!({ "query": "tea" }), 503).await;
    let save = json!({ "source": "export const execute = () => 1" });
    cluster.api.with(ACME_ADMIN).refused("PUT /api/scripts/one.js", save, 422).await;
    assert!(!cluster.world.home.path("scripts/one.js").exists());
    cluster.world.member().asks("hi").hears_about("My database is out of reach").await;
    cluster.database.resume().await;
    cluster.world.person(MEMBER, Chat::Private(MEMBER)).hears("late").await;
    cluster.world.stays_silent().await;
    assert!(!cluster.logs().contains("pg-password"));
}

#[tokio::test]
#[ignore = "needs PostgreSQL with pgvector"]
async fn an_answer_goes_out_through_another_node_when_its_own_has_lost_qq() {
    let (mut cluster, release) = (Cluster::start(1, json!({}), &[]).await, Arc::default());
    cluster.world.model.will([says("by the other").held_until(&release)]);
    cluster.world.member().asks("hi");
    cluster.world.model.has_had(1).await;
    cluster.add_node().await;
    cluster.has_on_qq(2).await;
    cluster.world.peer.state.lock().refuses_all = true;
    cluster.world.peer.hang_up_on_the_first();
    cluster.has_on_qq(1).await;
    release.notify_one();
    cluster.world.member().hears("by the other").await;
}

/// Calls a tool, and then names the question.
fn habit(request: &Value) -> Move {
    let messages = request["messages"].as_array().unwrap();
    let question =
        messages.iter().rfind(|it| it["role"] == "user").unwrap()["content"].as_str().unwrap();
    match messages.last().unwrap()["role"].as_str() {
        Some("tool") => says(&format!("answer {}", question.rsplit(' ').next().unwrap())),
        _ => calls("nap", json!({})),
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL with pgvector"]
async fn under_load_a_kill_a_pause_and_a_database_crash_lose_and_double_nothing() {
    let nap = "async function execute() { await new Promise((done) => setTimeout(done, 300)); return 'ok' }";
    let settings = json!({ "limits": { "enabled": false }, "followUp": "one-at-a-time", "oneBot": { "groupWhitelist": ["*"] } });
    let mut cluster = Cluster::start(3, settings, &[("scripts/nap.js", nap)]).await;
    let (world, api) = (&cluster.world, &cluster.api);
    world.model.always(habit);
    world.peer.state.lock().qq.groups = (300..312).collect();
    let mut sessions = Vec::new();
    for _ in 0..12 {
        sessions.push(api.session(json!({})).await);
    }
    let (apis, is_over) = ([api, &cluster.others[0].api, &cluster.others[1].api], Cell::new(false));
    let (accepted, posted) = (RefCell::new(Vec::new()), Cell::new(0));
    let ask_by_http = async |(index, session): (usize, &String)| {
        for round in (0..).take_while(|_| !is_over.get()) {
            let (name, line) =
                (format!("h{index}-{round}"), format!("POST /api/sessions/{session}/prompt"));
            let request = apis[fastrand::usize(..3)].request(&line).timeout(Duration::from_secs(3));
            let response = request
                .body(json!({ "message": format!("question {name}") }).to_string())
                .send()
                .await;
            if let Ok(response) = response
                && response.status() == 202
                && let Ok(body) = response.text().await
            {
                let run: Value = serde_json::from_str(&body).unwrap();
                accepted.borrow_mut().push((
                    index,
                    name,
                    run["runId"].as_str().unwrap().to_owned(),
                ));
            }
            sleep(Duration::from_millis(fastrand::u64(500..1500))).await;
        }
    };
    let ask_on_qq = async {
        while !is_over.get() {
            let number = posted.replace(posted.get() + 1);
            world
                .person(MEMBER, Chat::Group(300 + number % 12))
                .asks(&format!("question {number}"));
            sleep(Duration::from_millis(100)).await;
        }
    };
    let harm = async {
        let pause = async |seconds| sleep(Duration::from_secs(seconds)).await;
        pause(3).await;
        cluster.others[0].process.signal(Signal::KILL);

        pause(8).await;
        cluster.others[1].process.signal(Signal::STOP);
        pause(9).await;
        cluster.others[1].process.signal(Signal::CONT);
        pause(4).await;
        cluster.database.stop().await;
        pause(2).await;
        cluster.database.resume().await;
        pause(4).await;
        is_over.set(true);
    };
    tokio::join!(
        futures_util::future::join_all(sessions.iter().enumerate().map(ask_by_http)),
        ask_on_qq,
        harm
    );
    cluster.others[1].process.log.has("others have taken over its turns").await;

    let mut said = BTreeMap::<usize, Vec<String>>::new();
    for (session, name, run) in accepted.take() {
        let end =
            api.stream(&format!("GET /api/runs/{run}/events"), Value::Null).await.done().await;
        assert_eq!(end["answer"], format!("answer {name}"), "{end}\n{}", cluster.logs());
        said.entry(session).or_default().push(format!("answer {name}"));
    }
    assert!(said.values().flatten().count() > 50);
    for (session, answers) in said {
        // One whose response was lost may have been answered too.
        let mut stored = api.said(&sessions[session]).await;
        stored.retain(|it| answers.contains(it));
        assert_eq!(stored, answers, "{}", cluster.logs());
    }
    cluster.comes_to("SELECT count(*) FROM vicky.inbox WHERE finished_ms IS NULL", "0").await;
    sleep(Duration::from_secs(3)).await;
    let mut sent = Vec::from_iter(world.peer.unread().into_iter().map(|it| it.text));
    sent.sort_by_key(|it| it.rsplit(' ').next().unwrap().parse::<i64>().ok());
    let expected = Vec::from_iter((0..posted.get()).map(|it| format!("answer {it}")));
    assert_eq!(sent, expected, "{}", cluster.logs());
}
