//! `retention.historyDays` and `vicky db prune`.

use super::{exchange, is_on_disk, start, summary_requests};
use crate::prelude::*;

const AGE_BY_200_DAYS: &str = "UPDATE entries SET created_ms = created_ms - 200 * 86400000";
const PRUNED: &str = "turns that were deleted after 180 days: ";

/// Three turns that no context needs, and one that the present context has.
async fn talk(world: &World) {
    exchange(world, world.member(), "an earlier session", "The answer of then.").await;
    world.admin().says("/new garden").answer().await;
    exchange(world, world.member(), "a summarised turn", "ok").await;
    exchange(world, world.admin(), "another summarised turn", "The last summarised answer.").await;
    exchange(world, world.admin(), "a turn in the context", "ok").await;
    world.model.summarises_as("They spoke of gardens.");
    world.admin().says("/ctx compact").hears_about("summary").await;
}

/// The context is whole, and its session can still be used.
async fn assert_usable(world: &World) {
    let request = world.admin().tells("go on").await;
    assert!(
        request.contains("They spoke of gardens.") && request.contains("a turn in the context")
    );
    let sessions = world.admin().says("/session list").answer().await;
    assert!(sessions.contains("(garden)") && sessions.lines().count() == 1, "{sessions}");
    assert_eq!(world.admin().says("/session tree").answer().await.lines().count(), 2);
    world.admin().says("/session fork").hears_about("after: go on").await;
    assert!(world.admin().tells("in the fork").await.contains("a turn in the context"));
}

fn stored_turns(world: &World) -> i64 {
    let database = rusqlite::Connection::open(world.home.path("data/vicky.db")).unwrap();
    let sql = r#"SELECT count(*) FROM entries WHERE body LIKE '{"kind":"user"%'"#;
    database.query_row(sql, [], |row| row.get(0)).unwrap()
}

#[tokio::test]
async fn old_turns_go_at_the_start_and_the_present_context_stays() {
    let mut world = start(json!({ "retention": { "historyDays": 180 } })).await;
    talk(&world).await;
    world.after_sql(AGE_BY_200_DAYS).await;
    world.log().has(&format!("{PRUNED}3")).await;
    assert_eq!(stored_turns(&world), 1);
    assert_usable(&world).await;
}

#[tokio::test]
async fn unset_keeps_all_and_the_command_prunes_beside_the_running_bot() {
    let mut world = World::start(json!({ "retention": { "chatLogDays": 0 } }), &[]).await;
    talk(&world).await;
    world
        .after_sql(&format!("{AGE_BY_200_DAYS}; DELETE FROM state WHERE namespace = 'traces'"))
        .await;
    assert!(world.home.does("db prune").await.starts_with("Nothing was deleted"));
    assert!(world.home.does("db prune --days 201").await.contains("deleted: 0."));
    assert_eq!(world.home.run(&["db", "prune", "--days", "0"]).await.code, 2);
    assert_eq!(stored_turns(&world), 4);
    assert_eq!(
        world.home.does("db prune --days 180").await,
        "Turns older than 180 days that were deleted: 3. Conversations: 1.\n"
    );
    for words in ["earlier session", "answer of then", "summarised turn", "summarised answer"] {
        assert!(!is_on_disk(&world.home, words), "{words}");
    }
    assert_usable(&world).await;
}

#[tokio::test]
async fn an_earlier_session_keeps_its_name_and_its_recent_turns() {
    let mut world = start(json!({ "retention": { "historyDays": 180 } })).await;
    world.admin().says("/new garden").answer().await;
    exchange(&world, world.member(), "an old question", "An answer that is just young enough.")
        .await;
    world.admin().tells("a recent turn").await;
    world.admin().says("/new").answer().await;
    // The limit falls between the first question and its answer.
    world.after_sql(&format!("{AGE_BY_200_DAYS} WHERE id <= 2")).await;
    world.log().has(&format!("{PRUNED}1")).await;
    world.admin().says("/session resume garden").hears_about("a recent turn").await;
    world.admin().tells("go on").await;
    assert_eq!(world.model.saw("user"), ["a recent turn", "go on"]);
    assert_eq!(world.model.saw("assistant"), ["ok"]);
}

#[tokio::test]
async fn a_summary_of_pruned_turns_still_goes_with_one_of_their_speakers() {
    let mut world = World::start(json!({ "retention": { "historyDays": 180 } }), &[]).await;
    talk(&world).await;
    world.after_sql(&format!("{AGE_BY_200_DAYS}; DELETE FROM chat_log")).await;
    world.log().has(PRUNED).await;
    world.person(STRANGER, GROUP).says("/forget all").hears_about("erased: 0").await;
    assert!(world.admin().tells("still there?").await.contains("They spoke of gardens."));
    world.member().says("/forget all").hears_about("Forgotten").await;
    assert!(!world.admin().tells("and now?").await.contains("They spoke of gardens."));
    assert_eq!(summary_requests(&world).len(), 1, "nothing is left to summarise");
}

#[tokio::test]
#[ignore = "needs PostgreSQL with pgvector"]
async fn postgresql_is_pruned_alike() {
    let cluster = Cluster::start(1, json!({}), &[]).await;
    talk(&cluster.world).await;
    cluster
        .database
        .sql("UPDATE vicky.entries SET created_ms = created_ms - 200::bigint * 86400000")
        .await;
    assert!(cluster.world.home.does("db prune --days 180").await.contains("deleted: 3."));
    assert_usable(&cluster.world).await;
}
