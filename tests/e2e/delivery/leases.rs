//! Which node of several on PostgreSQL may work on a conversation, and how it learns so.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{sleep, timeout};
use vicky_core::{
    Entry, StateStore, Store, StoreError,
    coordination::{
        Cluster as _, InboxStore, NewInboxRow, OutboxStore, Signal, Signals, StateChange,
        SyncRequest, Synced,
    },
};
use vicky_postgres::Postgres;

use super::stores::{ROUTE, answer, changing, chat, joined, keys, message, request, sync, waiting};
use crate::{prelude::Database, support::PATIENCE};

async fn nodes<const N: usize>() -> (Database, [Postgres; N]) {
    let database = Database::start().await;
    let nodes = join_all([(); N].map(|()| joined(&database))).await;
    for node in &nodes {
        // A node gets signals from its first heartbeat on.
        while !node.members().1 {
            sleep(Duration::from_millis(10)).await;
        }
    }
    (database, nodes.try_into().ok().unwrap())
}

async fn serve_route(node: &Postgres) {
    node.advertise(vec![ROUTE.to_owned()]);
    let is_known =
        || node.members().0.iter().any(|it| it.node == node.node() && it.routes == [ROUTE]);
    while !is_known() {
        sleep(Duration::from_millis(10)).await;
    }
}

async fn gets(signals: &mut Signals, expected: Signal) {
    let arrival = async { while signals.next().await != expected {} };
    timeout(PATIENCE, arrival).await.unwrap_or_else(|_| panic!("no {expected:?}"));
}

fn inbox_signal() -> Signal {
    Signal::Inbox(Some(chat().to_string()))
}

fn is_fenced(outcome: Result<(), StoreError>) -> bool {
    matches!(outcome, Err(StoreError::Fenced))
}

#[tokio::test]
#[ignore = "needs PostgreSQL with pgvector"]
async fn a_node_that_was_taken_for_dead_cannot_write() {
    let (database, [stalled, other]) = nodes().await;
    let entry = |id| Entry::new(id, None, 0, String::new());
    let old = stalled.node();
    sync(&stalled, &[message("a")], 0).await;
    stalled.append(&chat(), entry(1)).await.unwrap();
    stalled.add(vec![answer("a")]).await.unwrap();
    assert_eq!(sync(&other, &[message("b")], 0).await, Synced::default());
    assert!(is_fenced(other.append(&chat(), entry(2)).await));
    assert!(is_fenced(other.finish(other.node(), "b", None).await));

    let stale_request = request(&stalled, &[message("c")], 0);
    database.sql(&format!("DELETE FROM vicky.nodes WHERE id = {old}")).await;
    assert!(is_fenced(stalled.append(&chat(), entry(2)).await));
    assert!(is_fenced(stalled.save_progress(old, "a", "begun").await));
    assert!(is_fenced(stalled.finish(old, "a", None).await));
    assert!(stalled.sync(stale_request).await.is_err());
    assert!(!stalled.begin_attempt(old, &[waiting(&stalled).await[0].seq]).await.unwrap());

    let rows = sync(&other, &[], 0).await.rows;
    let states = Vec::from_iter(rows.iter().map(|row| (row.is_resumed, row.progress.as_deref())));
    assert_eq!(states, [(true, None), (false, None)]);
    other.append(&chat(), entry(2)).await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL with pgvector"]
async fn one_living_node_makes_a_state_change_that_all_ask_for() {
    let (database, [stalled, first, second]) = nodes().await;
    let row = changing("due", "today", Some("tomorrow"));
    let StateChange { namespace, key, old, new } = row.state_change.clone().unwrap();
    first.put(&namespace, &key, Some(&old)).await.unwrap();

    let stale_request = request(&stalled, std::slice::from_ref(&row), 0);
    database.sql(&format!("DELETE FROM vicky.nodes WHERE id = {}", stalled.node())).await;
    assert!(stalled.sync(stale_request).await.is_err());
    assert_eq!(first.get(&namespace, &key).await.unwrap(), Some(old));

    // The rows have different keys, so that only the change can keep one of them out.
    let [a, b] = ["a", "b"].map(|key| [NewInboxRow { key: key.to_owned(), ..row.clone() }]);
    tokio::join!(sync(&first, &a, 0), sync(&second, &b, 0));
    // Only the holder of the lease is given rows, and by now it is given all that there are.
    let (of_first, of_second) = tokio::join!(sync(&first, &[], 0), sync(&second, &[], 0));
    assert_eq!(of_first.rows.len() + of_second.rows.len(), 1);
    assert_eq!(first.get(&namespace, &key).await.unwrap(), new);
}

#[tokio::test]
#[ignore = "needs PostgreSQL with pgvector"]
async fn the_holder_learns_of_new_and_stopped_rows_and_keeps_its_lease_for_them() {
    let (_database, [holder, other]) = nodes().await;
    let mut signals = holder.signals();
    assert!(sync(&holder, &[], 0).await.has_lease);
    sync(&other, &[message("a")], 0).await;
    gets(&mut signals, inbox_signal()).await;
    assert!(!holder.release(holder.node(), &chat()).await.unwrap());

    other.stop(&chat(), None, i64::MAX).await.unwrap();
    gets(&mut signals, inbox_signal()).await;
    other.add(vec![answer("a")]).await.unwrap();
    gets(&mut signals, Signal::Outbox(chat().to_string())).await;

    holder.finish(holder.node(), "a", None).await.unwrap();
    assert!(other.release(other.node(), &chat()).await.unwrap());
    assert!(!sync(&other, &[], 0).await.has_lease);
    assert!(holder.release(holder.node(), &chat()).await.unwrap());
    assert!(!sync(&other, &[message("a")], 0).await.has_lease, "a late copy asks for nothing");
    assert_eq!(keys(&sync(&other, &[message("b")], 0).await), ["b"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL with pgvector"]
async fn a_free_lease_goes_to_the_preferred_node_if_that_serves_the_route() {
    let (_database, [asker, preferred]) = nodes().await;
    let add = async |key| {
        let request = request(&asker, &[message(key)], 0);
        asker.sync(SyncRequest { preferred: preferred.node(), ..request }).await.unwrap()
    };
    assert!(add("a").await.has_lease);
    asker.finish(asker.node(), "a", None).await.unwrap();
    assert!(asker.release(asker.node(), &chat()).await.unwrap());

    serve_route(&preferred).await;
    let mut signals = preferred.signals();
    assert!(!add("b").await.has_lease);
    gets(&mut signals, inbox_signal()).await;
    assert!(!sync(&preferred, &[], 0).await.rows[0].is_resumed);
}

#[tokio::test]
#[ignore = "needs PostgreSQL with pgvector"]
async fn a_dead_nodes_lease_goes_to_a_node_that_serves_the_route_or_at_last_to_any() {
    let (database, [first, serving, other]) = nodes().await;
    let count_leases = async |node: &Postgres| node.leases(node.node()).await.unwrap().len();
    serve_route(&serving).await;
    sync(&first, &[message("a")], 0).await;
    assert_eq!(count_leases(&serving).await, 0);
    let mut signals = serving.signals();
    first.close().await;
    gets(&mut signals, Signal::Inbox(None)).await;
    assert_eq!([count_leases(&other).await, count_leases(&serving).await], [0, 1]);

    serving.close().await;
    assert_eq!(count_leases(&other).await, 0);
    database.sql("UPDATE vicky.inbox SET created_ms = created_ms - 31000").await;
    assert_eq!(count_leases(&other).await, 1);
}

#[tokio::test]
#[ignore = "needs PostgreSQL with pgvector"]
async fn the_holder_misses_no_row_that_others_add_at_the_same_time() {
    const ROWS: usize = 300;
    let (_database, [holder, other]) = nodes().await;
    sync(&holder, &[], 0).await;
    let add = async |number: usize| sync(&other, &[message(&number.to_string())], 0).await;
    let take = async {
        let (mut taken, mut newest) = (0, 0);
        while taken < ROWS {
            let rows = sync(&holder, &[], newest).await.rows;
            taken += rows.len();
            newest = rows.last().map_or(newest, |row| row.seq);
        }
    };
    let (_, taken) = tokio::join!(join_all((0..ROWS).map(add)), timeout(PATIENCE, take));
    assert!(taken.is_ok());
}

#[tokio::test]
#[ignore = "needs PostgreSQL with pgvector"]
async fn of_two_nodes_one_begins_an_attempt_and_one_is_first() {
    let (_database, [one, two]) = nodes().await;
    one.add(vec![answer("a"), answer("b")]).await.unwrap();
    let rows = waiting(&one).await;
    let begin = async |node: &Postgres, seq| node.begin_attempt(node.node(), &[seq]).await.unwrap();
    let (a, b) = tokio::join!(begin(&one, rows[0].seq), begin(&two, rows[1].seq));
    assert_ne!(a, b);
    for (node, tag, is_first) in [(&one, "1", true), (&two, "2", false), (&two, "1", true)] {
        assert_eq!(node.is_first("tick", tag).await.unwrap(), is_first);
    }
}
