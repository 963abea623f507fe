//! A session's messages are answered in order and once, however slow the database is.

use std::{sync::Arc, time::Duration};

use tokio::time::{sleep, timeout};

use crate::{prelude::*, support::PATIENCE};

const OPEN_ROWS: &str = "SELECT count(*) FROM vicky.inbox WHERE finished_ms IS NULL";

/// Runs `statement` before each such change to a row of the inbox.
async fn before_each(cluster: &Cluster, change: &str, statement: &str) {
    let sql = format!(
        "CREATE FUNCTION interfere() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {statement}; RETURN NEW; END $$;
         CREATE TRIGGER interfere BEFORE {change} ON vicky.inbox FOR EACH ROW EXECUTE FUNCTION interfere()"
    );
    cluster.database.sql(&sql).await;
}

async fn only_run_comes_to(api: &Api, status: &str) {
    let reached = async {
        while column(&api.get("/api/runs").await["runs"], "status") != [status] {
            sleep(Duration::from_millis(20)).await;
        }
    };
    timeout(PATIENCE, reached).await.unwrap_or_else(|_| panic!("the run is not {status}"));
}

#[tokio::test]
#[ignore = "needs PostgreSQL with pgvector"]
async fn a_message_does_not_overtake_one_that_another_node_has_passed_on() {
    let cluster = Cluster::start(2, json!({ "followUp": "one-at-a-time" }), &[]).await;
    let (model, here, there) = (&cluster.world.model, &cluster.api, &cluster.others[0].api);
    let (session, release) = (here.session(json!({})).await, Arc::default());
    let (prompt, mut events) =
        (format!("/api/sessions/{session}/prompt"), here.events(&session).await);
    cluster.database.sql("CREATE TABLE public.gate AS SELECT 1").await;
    let wait = "WHILE NEW.payload LIKE '%\"two\"%' AND EXISTS (SELECT FROM public.gate) LOOP PERFORM pg_sleep(0.05); END LOOP";
    before_each(&cluster, "UPDATE OF taken", wait).await;

    model.will([says("1").held_until(&release), says("2"), says("3")]);
    here.post(&prompt, json!({ "message": "one" })).await;
    there.post(&prompt, json!({ "message": "two" })).await;
    cluster
        .comes_to("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'", "1")
        .await;
    let open_gate = async {
        sleep(Duration::from_millis(300)).await;
        cluster.database.sql("DELETE FROM public.gate").await;
    };
    tokio::join!(here.post(&prompt, json!({ "message": "three" })), open_gate);
    release.notify_one();
    for _ in 0..3 {
        events.done().await;
    }
    assert_eq!(model.saw("user"), ["one", "two", "three"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL with pgvector"]
async fn a_message_is_accepted_only_once_its_row_is_stored() {
    let cluster = Cluster::start(1, json!({}), &[]).await;
    let session = cluster.api.session(json!({})).await;
    before_each(&cluster, "INSERT", "PERFORM pg_sleep(5)").await;
    cluster.world.model.will([says("never").held_until(&Arc::default())]);
    cluster.api.post(&format!("/api/sessions/{session}/prompt"), json!({ "message": "hi" })).await;
    assert_eq!(cluster.database.sql(OPEN_ROWS).await, "1");
    cluster.world.model.has_had(1).await;
}

#[tokio::test]
async fn a_message_whose_row_cannot_be_stored_is_refused() {
    let (world, api) = World::serving(json!({}), &[]).await;
    let session = api.session(json!({})).await;
    let database = rusqlite::Connection::open(world.home.path("data/vicky.db")).unwrap();
    let fault = "CREATE TRIGGER fault BEFORE INSERT ON inbox BEGIN SELECT RAISE(FAIL, 'full'); END";
    database.execute_batch(fault).unwrap();
    let prompt = format!("POST /api/sessions/{session}/prompt");
    let said = api.refused(&prompt, json!({ "message": "one" }), 503).await;
    assert!(said.contains("the database cannot be used"), "{said}");
    api.refused("POST /api/runs", json!({ "message": "alone" }), 503).await;
    assert_eq!(api.get("/api/runs").await["runs"], json!([]));

    database.execute_batch("DROP TRIGGER fault").unwrap();
    world.model.will([says("2")]);
    api.chat(&session, "two").await;
    assert_eq!(api.said(&session).await, ["two", "2"]);
}

#[tokio::test]
async fn a_caller_who_hangs_up_while_the_database_is_locked_is_still_answered() {
    let (world, api) = World::serving(json!({}), &[]).await;
    let session = api.session(json!({})).await;
    world.model.will([says("1")]);
    let database = rusqlite::Connection::open(world.home.path("data/vicky.db")).unwrap();
    database.execute_batch("BEGIN IMMEDIATE").unwrap();
    let request = api.request(&format!("POST /api/sessions/{session}/prompt"));
    let request =
        request.timeout(Duration::from_secs(3)).body(json!({ "message": "one" }).to_string());
    assert!(request.send().await.unwrap_err().is_timeout());
    // Lets the server notice that the caller is gone.
    sleep(Duration::from_millis(200)).await;
    database.execute_batch("ROLLBACK").unwrap();
    only_run_comes_to(&api, "completed").await;
    assert_eq!(api.said(&session).await, ["one", "1"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL with pgvector"]
async fn a_message_that_the_database_keeps_refusing_leaves_no_run() {
    let cluster = Cluster::start(1, json!({}), &[]).await;
    let api = &cluster.api;
    api.refused("POST /api/runs", json!({ "message": "" }), 400).await;
    before_each(&cluster, "INSERT", "RAISE 'unconfirmed'").await;
    let request = api.request("POST /api/runs").timeout(Duration::from_secs(60));
    let response = request.body(json!({ "message": "hi" }).to_string()).send().await.unwrap();
    assert_eq!(response.status(), 503);

    assert_eq!(api.get("/api/runs").await["runs"], json!([]));
    assert!(cluster.world.model.requests().is_empty());
}

/// The first node works on "one". The second stores "two", is not told that it has, and stands still
/// until `meanwhile` is over. The model's next answers are `script`.
async fn stored_unawares(script: Vec<Move>, meanwhile: impl AsyncFnOnce(&Cluster)) {
    const COMMITTING: &str = "FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
    let cluster = Cluster::start(2, json!({ "followUp": "one-at-a-time" }), &[]).await;
    let (database, model, there) = (&cluster.database, &cluster.world.model, &cluster.others[0]);
    let (session, release) = (cluster.api.session(json!({})).await, Arc::default());
    let prompt = format!("/api/sessions/{session}/prompt");
    model.will([says("1").held_until(&release)].into_iter().chain(script));
    cluster.api.post(&prompt, json!({ "message": "one" })).await;

    // A commit that waits for a missing replica stands, even if its connection is ended.
    for (setting, value) in [("synchronous_commit", "local"), ("synchronous_standby_names", "gone")]
    {
        database.sql(&format!("ALTER SYSTEM SET {setting} = '{value}'")).await;
        database.sql("SELECT pg_reload_conf()").await;
        cluster.comes_to(&format!("SHOW {setting}"), value).await;
    }
    // The checkpointer takes the replica's name up by itself.
    database.sql("CHECKPOINT").await;
    before_each(&cluster, "INSERT", "PERFORM set_config('synchronous_commit', 'on', true)").await;
    let interrupt = async {
        cluster.comes_to(&format!("SELECT count(*) {COMMITTING}"), "1").await;
        there.process.signal(Signal::STOP);
        database.sql(&format!("SELECT pg_terminate_backend(pid) {COMMITTING}")).await;
        database.sql("DROP TRIGGER interfere ON vicky.inbox").await;
        release.notify_one();
        meanwhile(&cluster).await;
        there.process.signal(Signal::CONT);
    };
    tokio::join!(there.api.post(&prompt, json!({ "message": "two" })), interrupt);
    cluster.comes_to(OPEN_ROWS, "0").await;
    there.api.chat(&session, "three").await;
    assert_eq!(there.api.said(&session).await, ["one", "1", "two", "2", "three", "3"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL with pgvector"]
async fn a_message_that_was_answered_while_its_node_tried_again_is_not_answered_anew() {
    let script = vec![says("2"), says("3")];
    stored_unawares(script, async |cluster| cluster.comes_to(OPEN_ROWS, "0").await).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL with pgvector"]
async fn a_message_that_was_begun_while_its_node_tried_again_is_not_begun_anew() {
    let script = vec![says("never").held_until(&Arc::default()), says("2"), says("3")];
    stored_unawares(script, async |cluster| {
        cluster.world.model.has_had(2).await;
        cluster.world.bot.signal(Signal::KILL);
    })
    .await;
}
