//! One suite for the inbox, the outbox and the chat log, which each database must pass.

use std::time::Duration;

use vicky_core::{
    ConversationId, SqliteStore, StateStore, Store, UserId,
    coordination::{
        Backlog, ChatLogRow, ChatLogStore, InboxStore, Lease, NewInboxRow, NewOutboxRow, OutboxRow,
        OutboxStore, SendResult, StateChange, SyncRequest, Synced,
    },
};
use vicky_postgres::Postgres;

use crate::prelude::Database;

const ODD: &str = "nul \0 one \u{1}\u{1} 你 % _ \\ ' \"";
pub(super) const ROUTE: &str = "qq:1";
const HOUR: Duration = Duration::from_secs(3600);
const NONE: [&str; 0] = [];

trait Stores: Store + StateStore + InboxStore + OutboxStore + ChatLogStore {}
impl<T: Store + StateStore + InboxStore + OutboxStore + ChatLogStore> Stores for T {}

/// Makes two tests of each function, one for each database.
macro_rules! on_both_databases {
    ($($name:ident),* $(,)?) => {
        mod sqlite {
            use super::*;
            $(#[tokio::test]
            async fn $name() {
                super::$name(&SqliteStore::open(":memory:").await.unwrap()).await;
            })*
        }

        mod postgres {
            use super::*;
            $(#[tokio::test]
            #[ignore = "needs PostgreSQL with pgvector"]
            async fn $name() {
                let database = Database::start().await;
                super::$name(&joined(&database).await).await;
            })*
        }
    };
}

on_both_databases!(
    the_inbox_gives_each_row_once_and_in_order,
    a_row_is_added_only_together_with_its_state_change,
    a_row_that_is_taken_again_has_its_progress,
    stopping_marks_the_open_rows_that_it_names,
    a_summary_keeps_its_row_until_it_is_discarded,
    a_finished_row_keeps_its_key_for_a_while_and_its_number_for_good,
    the_outbox_gives_attempts_first_and_then_urgent_rows,
    a_chat_has_one_attempt_at_a_time,
    each_result_gives_the_rows_its_state,
    settled_rows_stay_while_their_conversation_has_work,
    the_chat_log_replaces_removes_and_expires,
    erasing_a_conversation_reaches_all_three_tables,
);

pub(super) async fn joined(database: &Database) -> Postgres {
    let store = Postgres::connect(&database.url).await.unwrap();
    store.join().await.unwrap();
    store
}

pub(super) fn chat() -> ConversationId {
    ConversationId::console(ODD)
}

fn other_chat() -> ConversationId {
    ConversationId::group("2")
}

pub(super) fn message(key: &str) -> NewInboxRow {
    let (speaker, route) = ("7".to_owned().into(), ROUTE.to_owned());
    NewInboxRow {
        key: key.to_owned(),
        speaker,
        route,
        payload: ODD.to_owned(),
        summary: None,
        state_change: None,
    }
}

fn run(key: &str) -> NewInboxRow {
    NewInboxRow { summary: Some(ODD.to_owned()), ..message(key) }
}

pub(super) fn request(
    store: &impl InboxStore,
    new_rows: &[NewInboxRow],
    after: i64,
) -> SyncRequest {
    let (node, new_rows) = (store.node(), new_rows.to_vec());
    SyncRequest { node, conversation: chat(), new_rows, after, preferred: node }
}

pub(super) async fn sync(store: &impl InboxStore, new_rows: &[NewInboxRow], after: i64) -> Synced {
    store.sync(request(store, new_rows, after)).await.unwrap()
}

async fn add_elsewhere(store: &impl InboxStore, row: NewInboxRow) {
    let request = SyncRequest { conversation: other_chat(), ..request(store, &[row], 0) };
    store.sync(request).await.unwrap();
}

async fn finish(store: &impl InboxStore, key: &str, summary: Option<&str>) {
    store.finish(store.node(), key, summary).await.unwrap();
}

pub(super) fn keys(synced: &Synced) -> Vec<&str> {
    synced.rows.iter().map(|row| row.key.as_str()).collect()
}

async fn the_inbox_gives_each_row_once_and_in_order(store: &impl Stores) {
    add_elsewhere(store, message("other")).await;
    let first = sync(store, &["b", ODD, "b", "other"].map(message), 0).await;
    assert_eq!((first.has_lease, keys(&first)), (true, vec!["b", ODD]));
    let row = &first.rows[1];
    assert_eq!((&*row.route, &*row.payload, &row.progress), (ROUTE, ODD, &None));
    assert!(!row.is_resumed && row.age < HOUR && row.seq > first.rows[0].seq);

    let second = sync(store, &["b", "a"].map(message), row.seq).await;
    assert_eq!(keys(&second), ["a"]);
    let lease = Lease { conversation: chat(), newest: second.rows[0].seq, has_stopped: false };
    assert_eq!(store.leases(store.node()).await.unwrap()[1..], [lease]);

    for key in ["b", "b", ODD, "a"] {
        assert!(store.has_open_rows(&chat()).await.unwrap());
        finish(store, key, None).await;
    }
    assert!(!store.has_open_rows(&chat()).await.unwrap());
    assert_eq!(keys(&sync(store, &[message("a")], 0).await), NONE);
    assert!(store.release(store.node(), &chat()).await.unwrap());
    assert_eq!(store.leases(store.node()).await.unwrap().len(), 1);
}

/// A row that changes the value of its own key from `old` to `new`.
pub(super) fn changing(key: &str, old: &str, new: Option<&str>) -> NewInboxRow {
    let [namespace, name, old] = [ODD, key, old].map(str::to_owned);
    let change = StateChange { namespace, key: name, old, new: new.map(str::to_owned) };
    NewInboxRow { state_change: Some(change), ..message(key) }
}

async fn a_row_is_added_only_together_with_its_state_change(store: &impl Stores) {
    for key in ["kept", "left", "removed", ODD] {
        store.put(ODD, key, Some(ODD)).await.unwrap();
    }
    store.put("other", "removed", Some(ODD)).await.unwrap();
    assert_eq!(keys(&sync(store, &[changing("missing", ODD, None)], 0).await), NONE);

    let rows = [
        changing("removed", ODD, None),
        changing("kept", "outdated", None),
        message("plain"),
        changing("left", "outdated", Some("next")),
        changing(ODD, ODD, Some("\0next")),
    ];
    // A write that has seemed to fail is repeated.
    for _ in 0..2 {
        let synced = sync(store, &rows, 0).await;
        assert_eq!((synced.has_lease, keys(&synced)), (true, vec!["removed", "plain", ODD]));
        let left = [("kept", ODD), ("left", ODD), (ODD, "\0next")];
        let left = left.map(|(key, value)| (key.to_owned(), value.to_owned()));
        assert_eq!(store.list(ODD, "").await.unwrap(), left);
    }
    assert_eq!(store.keys("other").await.unwrap(), ["removed"]);

    store.put(ODD, "plain", Some(ODD)).await.unwrap();
    let synced = sync(store, &[changing("plain", ODD, None)], 0).await;
    assert_eq!(keys(&synced), ["removed", "plain", ODD]);
    assert_eq!(store.get(ODD, "plain").await.unwrap(), None, "a taken key stops no change");
}

async fn a_row_that_is_taken_again_has_its_progress(store: &impl Stores) {
    sync(store, &["a", "b"].map(message), 0).await;
    for progress in ["begun", ODD] {
        store.save_progress(store.node(), "a", progress).await.unwrap();
    }
    tokio::time::sleep(Duration::from_millis(30)).await;
    let rows = sync(store, &["a", "c"].map(message), 0).await.rows;
    let states = Vec::from_iter(rows.iter().map(|row| (row.is_resumed, row.progress.as_deref())));
    assert_eq!(states, [(true, Some(ODD)), (true, None), (false, None)]);
    assert!((Duration::from_millis(25)..HOUR).contains(&rows[0].age));
    assert_eq!(rows[0].payload, ODD);
}

async fn stopping_marks_the_open_rows_that_it_names(store: &impl Stores) {
    let someone = UserId::from(ODD.to_owned());
    let theirs = NewInboxRow { speaker: someone.clone(), ..message("theirs") };
    add_elsewhere(store, message("other")).await;
    let rows = [message("done"), message("mine"), theirs, message("stop"), message("later")];
    let rows = sync(store, &rows, 0).await.rows;
    finish(store, "done", None).await;
    let stop = async |user| store.stop(&chat(), user, rows[3].seq).await.unwrap();
    assert_eq!(stop(Some(&someone)).await, ["theirs"]);
    assert_eq!(stop(None).await, ["mine"]);
    assert_eq!(stop(None).await, NONE);

    let synced = sync(store, &[], rows[4].seq).await;
    assert_eq!(keys(&synced), NONE);
    assert_eq!(synced.stopped, ["mine", "theirs"]);
    let leases = store.leases(store.node()).await.unwrap();
    assert_eq!(Vec::from_iter(leases.iter().map(|lease| lease.has_stopped)), [false, true]);
}

async fn summaries(store: &impl InboxStore, prefix: &str, limit: u32) -> Vec<String> {
    let rows = store.summaries(prefix, limit).await.unwrap();
    rows.iter().map(|row| format!("{}={} {}", row.key, row.summary, row.is_finished)).collect()
}

async fn a_summary_keeps_its_row_until_it_is_discarded(store: &impl Stores) {
    let rows = [run("%/1"), run("%/你"), run("%/2"), message("%/3"), run("%0"), run("x/1")];
    sync(store, &rows, 0).await;
    store.discard_summaries(vec!["%/2".to_owned()]).await.unwrap();
    for (key, summary) in [("%/1", "first"), ("%/1", "again"), ("%/2", "late"), ("%/3", "none")] {
        finish(store, key, Some(summary)).await;
    }
    finish(store, "%0", None).await;
    store.discard_finished(Duration::ZERO).await.unwrap();
    let expected = [format!("%/你={ODD} false"), "%/1=first true".to_owned()];
    assert_eq!(summaries(store, "%/", 9).await, expected);
    assert_eq!(summaries(store, "%/", 1).await, expected[..1]);
    assert_eq!(summaries(store, "%0", 9).await, [format!("%0={ODD} true")]);

    store.discard_summaries(vec!["%/1".to_owned(), "%0".to_owned()]).await.unwrap();
    store.discard_finished(Duration::ZERO).await.unwrap();
    assert_eq!(keys(&sync(store, &[run("%/1")], 0).await), ["%/你", "x/1", "%/1"]);
}

async fn a_finished_row_keeps_its_key_for_a_while_and_its_number_for_good(store: &impl Stores) {
    let newest = sync(store, &["a", "open", "b"].map(message), 0).await.rows[2].seq;
    finish(store, "a", None).await;
    finish(store, "b", None).await;
    store.discard_finished(HOUR).await.unwrap();
    assert_eq!(keys(&sync(store, &[message("a")], 0).await), ["open"]);
    store.discard_finished(Duration::ZERO).await.unwrap();
    assert_eq!(keys(&sync(store, &["a", "open"].map(message), newest).await), ["a"]);
}

pub(super) fn answer(key: &str) -> NewOutboxRow {
    let (key, route, payload) = (key.to_owned(), ROUTE.to_owned(), ODD.to_owned());
    NewOutboxRow { key, conversation: chat(), route, is_urgent: false, payload }
}

pub(super) async fn waiting(store: &impl OutboxStore) -> Vec<OutboxRow> {
    store.waiting(&chat(), ROUTE, 99).await.unwrap()
}

async fn waiting_keys(store: &impl OutboxStore) -> Vec<String> {
    waiting(store).await.into_iter().map(|row| row.key).collect()
}

/// Adds rows to an empty queue, and gives their numbers.
async fn queue<const N: usize>(store: &impl OutboxStore, keys: [&str; N]) -> [i64; N] {
    store.add(keys.map(answer).to_vec()).await.unwrap();
    Vec::from_iter(waiting(store).await.iter().map(|row| row.seq)).try_into().unwrap()
}

async fn attempt(store: &impl Stores, seqs: &[i64], result: SendResult) {
    assert!(store.begin_attempt(store.node(), seqs).await.unwrap());
    store.end_attempt(store.node(), seqs, &result).await.unwrap();
}

fn sent(id: &str) -> SendResult {
    SendResult::Sent(Some(id.to_owned()))
}

async fn the_outbox_gives_attempts_first_and_then_urgent_rows(store: &impl Stores) {
    let [_, second] = queue(store, ["z", ODD]).await;
    let large = "你".repeat(OutboxRow::INLINE_BYTES as usize / 3 + 1);
    let rows = vec![
        NewOutboxRow { payload: large.clone(), ..answer("large") },
        NewOutboxRow { is_urgent: true, ..answer("urgent") },
        NewOutboxRow { is_urgent: true, ..answer("z") },
        NewOutboxRow { conversation: other_chat(), ..answer("other chat") },
        NewOutboxRow {
            route: "qq:2".to_owned(),
            payload: "你好".to_owned(),
            ..answer("other route")
        },
    ];
    store.add(rows).await.unwrap();
    assert!(store.begin_attempt(store.node(), &[second]).await.unwrap());
    assert_eq!(waiting_keys(store).await, [ODD, "urgent", "z", "large"]);
    assert_eq!(store.waiting(&chat(), ROUTE, 2).await.unwrap().len(), 2);

    let rows = waiting(store).await;
    assert!(rows[0].attempt.is_some_and(|(node, age)| node == store.node() && age < HOUR));
    assert!(rows[1].is_urgent && rows[1].attempt.is_none() && rows[1].age < HOUR);
    assert_eq!((rows[2].payload.as_deref(), rows[3].payload.as_deref()), (Some(ODD), None));
    assert_eq!(store.payload(rows[3].seq).await.unwrap(), Some(large));

    let backlogs = store.backlogs().await.unwrap();
    let other_route = Backlog { conversation: chat(), route: "qq:2".to_owned(), rows: 1, bytes: 6 };
    assert!(backlogs.len() == 3 && backlogs.contains(&other_route), "{backlogs:?}");
    assert_eq!(backlogs.iter().map(|backlog| backlog.rows).sum::<u64>(), 6);
}

async fn a_chat_has_one_attempt_at_a_time(store: &impl Stores) {
    let ([a, b, c], node) = (queue(store, ["a", "b", "c"]).await, store.node());
    let begin = async |seqs: &[i64]| store.begin_attempt(node, seqs).await.unwrap();
    assert!(!begin(&[a, c + 99]).await);
    assert_eq!(waiting(store).await[0].attempt, None);
    assert!(begin(&[a, b]).await && begin(&[a, b]).await);
    assert!(!begin(&[c]).await && !begin(&[a]).await);
    assert!(!store.begin_attempt(node - 1, &[a, b]).await.unwrap());

    store.add(vec![NewOutboxRow { route: "qq:2".to_owned(), ..answer("d") }]).await.unwrap();
    assert!(begin(&[store.waiting(&chat(), "qq:2", 1).await.unwrap()[0].seq]).await);

    store.end_attempt(node - 1, &[a, b], &SendResult::Failed).await.unwrap();
    assert_eq!(waiting_keys(store).await, ["a", "b", "c"]);
    store.end_attempt(node, &[a, b, c], &sent("1")).await.unwrap();
    assert_eq!(waiting_keys(store).await, ["c"]);
    assert!(!begin(&[a]).await && begin(&[c]).await);
}

async fn each_result_gives_the_rows_its_state(store: &impl Stores) {
    let [a, b, c, d, e] = queue(store, ["a", "b", "c", "d", "e"]).await;
    attempt(store, &[a], SendResult::Postponed).await;
    attempt(store, &[a], SendResult::Retry).await;
    store.end_attempt(store.node(), &[a], &SendResult::Retry).await.unwrap();
    let row = waiting(store).await.remove(0);
    assert_eq!((row.seq, row.failures, row.attempt), (a, 1, None));
    assert_eq!(row.payload.as_deref(), Some(ODD));

    attempt(store, &[b, c], sent(ODD)).await;
    attempt(store, &[d], SendResult::Failed).await;
    attempt(store, &[e], SendResult::Unknown).await;
    tokio::time::sleep(Duration::from_millis(5)).await;
    attempt(store, &[a], sent("last")).await;
    for seq in [a, b, d, e] {
        assert_eq!(store.payload(seq).await.unwrap(), None);
    }
    assert_eq!(store.backlogs().await.unwrap(), []);
    assert_eq!(store.sent_ids(&chat(), ROUTE, 9).await.unwrap(), ["last", ODD]);
    assert_eq!(store.sent_ids(&chat(), ROUTE, 1).await.unwrap(), ["last"]);
    assert_eq!(store.sent_ids(&other_chat(), ROUTE, 9).await.unwrap(), NONE);
    assert_eq!(store.sent_ids(&chat(), "qq:", 9).await.unwrap(), NONE);
}

async fn settled_rows_stay_while_their_conversation_has_work(store: &impl Stores) {
    let is_kept = async |age| {
        store.discard_settled(age).await.unwrap();
        store.add(vec![answer("a")]).await.unwrap();
        !waiting_keys(store).await.contains(&"a".to_owned())
    };
    let [a, b] = queue(store, ["a", "b"]).await;
    attempt(store, &[a], sent("1")).await;
    assert!(is_kept(Duration::ZERO).await, "another row waits");
    attempt(store, &[b], sent("2")).await;
    sync(store, &[message("question")], 0).await;
    assert!(is_kept(Duration::ZERO).await, "a row of the inbox is open");
    finish(store, "question", None).await;
    assert!(is_kept(HOUR).await, "it is recent");
    assert!(!is_kept(Duration::ZERO).await);
    assert!(waiting(store).await[0].seq > b);
}

fn line(conversation: ConversationId, id: &str, time_us: i64, body: &str) -> ChatLogRow {
    ChatLogRow { conversation, id: id.to_owned(), time_us, body: body.to_owned() }
}

async fn the_chat_log_replaces_removes_and_expires(store: &impl Stores) {
    let (old, other) = (line(chat(), ODD, 10, ODD), line(other_chat(), "2", 25, "other"));
    let rows = vec![line(chat(), "3", 30, "draft"), old.clone(), other.clone()];
    store.write(rows, Vec::new()).await.unwrap();
    let rows = [("2", 20, "draft"), ("3", 98, "three"), ("2", 99, "two"), ("4", 40, "vetoed")];
    let rows = rows.map(|(id, time_us, body)| line(chat(), id, time_us, body));
    store.write(rows.to_vec(), vec![(chat(), "4".to_owned())]).await.unwrap();

    let (two, three) = (line(chat(), "2", 20, "two"), line(chat(), "3", 30, "three"));
    let latest = async |chat: Option<_>, limit| {
        store.rows_before(chat.as_ref(), (i64::MAX, ""), limit).await.unwrap()
    };
    assert_eq!(latest(Some(chat()), 9).await, [three.clone(), two.clone(), old.clone()]);
    assert_eq!(latest(None, 2).await, [three.clone(), other.clone()]);
    let before = async |id| store.rows_before(Some(&chat()), (30, id), 1).await.unwrap();
    assert_eq!([before("3").await, before("4").await], [[two.clone()], [three.clone()]]);
    let active = ChatLogStore::conversations(store).await.unwrap();
    assert!(active.len() == 2 && active.contains(&(chat(), 30)), "{active:?}");
    let ids = ["2", "4", ODD, "2"].map(str::to_owned).to_vec();
    let mut found = store.find(&chat(), ids).await.unwrap();
    found.sort_by_key(|row| row.time_us);
    assert_eq!(found, [old, two]);

    store.discard_older(25).await.unwrap();
    assert_eq!(latest(None, 9).await, [three, other]);
}

async fn erasing_a_conversation_reaches_all_three_tables(store: &impl Stores) {
    sync(store, &[run("run:1")], 0).await;
    add_elsewhere(store, run("run:2")).await;
    let elsewhere = NewOutboxRow { conversation: other_chat(), ..answer("b") };
    let [queued] = queue(store, ["a"]).await;
    store.add(vec![elsewhere]).await.unwrap();
    let kept = line(other_chat(), "1", 1, "kept");
    store.write(vec![line(chat(), "1", 1, "erased"), kept.clone()], Vec::new()).await.unwrap();

    store.erase(&chat()).await.unwrap();
    assert_eq!(summaries(store, "run:", 9).await, [format!("run:2={ODD} false")]);
    assert_eq!(store.payload(queued).await.unwrap(), None);
    let backlogs = store.backlogs().await.unwrap();
    assert_eq!(Vec::from_iter(backlogs.into_iter().map(|it| it.conversation)), [other_chat()]);
    assert_eq!(store.rows_before(None, (i64::MAX, ""), 9).await.unwrap(), [kept]);
}
