use std::{path::Path, time::Duration};

use serde_json::json;
use vicky_core::*;

use crate::support::*;

async fn open(folder: &Path) -> SqliteStore {
    SqliteStore::open(folder.join("vicky.db")).await.unwrap()
}

#[tokio::test]
async fn history_reads_back_as_written_across_pages() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path()).await;
    let chat = Chat::new([], |it| {
        it.store(store.clone()).tool(fixed(named("a"), ToolResult::new("'\0🙂")))
    });
    for round in 0..40 {
        let mut step = calls("a");
        step.replay = Some(Replay::new("origin", json!({ "reasoning": "r" })));
        chat.model.will_answer(step).will_answer(Answer::text("好"));
        chat.say(bob(), &format!("'; DROP TABLE entries; -- {round}")).await;
    }
    store.close().await;

    let reopened = open(folder.path()).await;
    let restarted = Chat::new([], |agent| agent.store(reopened));
    let history = restarted.agent.history(&group(), Role::Member).await.unwrap();
    assert_eq!(history.len(), 120);
    assert!(history.starts_with(&chat.last_request().messages));
}

#[tokio::test]
async fn format_1_stays_readable() {
    let folder = tempfile::tempdir().unwrap();
    let db = || rusqlite::Connection::open(folder.path().join("vicky.db")).unwrap();
    db().execute_batch(include_str!("format-1.sql")).unwrap();
    let store = open(folder.path()).await;
    let chat = Chat::new([Answer::text("ok")], |agent| agent.store(store));
    chat.say(alice(), "now").await;
    assert_eq!(chat.questions(), ["kept", "now"]);
    let history = chat.agent.history(&group(), Role::Admin).await.unwrap();
    let results = history.iter().flat_map(|it| it.calls()).map(|it| it.outcome.text.as_str());
    assert_eq!(Vec::from_iter(results), ["4711"]);
    assert_eq!(chat.last_request().messages.len(), 5);
    assert_eq!(
        db().pragma_query_value(None, "journal_mode", |row| row.get::<_, String>(0)).unwrap(),
        "wal"
    );
}

#[tokio::test]
async fn a_newer_or_foreign_file_is_refused_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let (newer, foreign) = (folder.path().join("newer.db"), folder.path().join("notes.db"));
    rusqlite::Connection::open(&newer).unwrap().pragma_update(None, "user_version", 99).unwrap();
    assert!(matches!(SqliteStore::open(newer).await, Err(StoreError::TooNew { found: 99, .. })));

    let notes = "my notes ".repeat(100);
    std::fs::write(&foreign, &notes).unwrap();
    assert!(SqliteStore::open(&foreign).await.unwrap_err().to_string().contains("not a database"));
    assert_eq!(std::fs::read_to_string(foreign).unwrap(), notes);
}

#[tokio::test]
async fn a_conflict_spoils_no_other_write_of_its_batch() {
    let folder = tempfile::tempdir().unwrap();
    let (store, group) = (open(folder.path()).await, group());
    let append = |id, parent| store.append(&group, Entry::new(id, parent, 0, "{}".into()));
    let (first, twin, second) = tokio::join!(append(1, None), append(1, None), append(2, Some(1)));
    assert!(first.is_ok() && matches!(twin, Err(StoreError::Conflict)) && second.is_ok());
    assert_eq!(store.ancestors(&group, None, 10).await.unwrap().len(), 2);
}

#[tokio::test]
async fn a_read_sees_the_write_that_was_queued_before_it() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path()).await;
    for round in 0..100 {
        let key = round.to_string();
        let (written, read) =
            tokio::join!(biased; store.swap("a", &key, None, Some("new")), store.get("a", &key));
        assert!(written.unwrap());
        assert_eq!(read.unwrap().as_deref(), Some("new"));
    }
}

#[tokio::test]
async fn clearing_rescues_a_conversation_with_an_unreadable_entry() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path()).await;
    store.append(&group(), Entry::new(1, None, 0, "garbage".into())).await.unwrap();
    let chat = Chat::new([Answer::text("fresh")], |agent| agent.store(store));
    assert!(chat.say(bob(), "hi").await.ending.unwrap_err().to_string().contains("entry 1"));
    chat.agent.clear(&group()).await.unwrap();
    assert_eq!(chat.say(bob(), "hi").await.said, ["fresh"]);
}

#[tokio::test]
async fn both_stores_keep_state_alike() {
    let folder = tempfile::tempdir().unwrap();
    let stores: [Box<dyn StateStore>; 2] =
        [Box::new(open(folder.path()).await), Box::new(InMemoryStore::default())];
    for store in stores {
        for (old, new, swapped) in [
            (Some("0"), Some("1"), false),
            (None, Some("1"), true),
            (None, Some("2"), false),
            (None, None, false),
            (Some("1"), Some("2"), true),
            (Some("1"), None, false),
        ] {
            assert_eq!(
                store.swap("a", "%x", old, new).await.unwrap(),
                swapped,
                "{old:?} to {new:?}"
            );
        }
        for (namespace, key) in [("a", "%你"), ("a", "x"), ("b", "%x"), ("a", "%gone")] {
            store.put(namespace, key, Some("3")).await.unwrap();
        }
        store.put("a", "%gone", None).await.unwrap();
        assert_eq!(
            store.list("a", "%").await.unwrap(),
            [("%x".into(), "2".into()), ("%你".into(), "3".into())]
        );
    }
}

/// The lock lasts until the connection is dropped.
fn lock(folder: &Path) -> rusqlite::Connection {
    let db = rusqlite::Connection::open(folder.join("vicky.db")).unwrap();
    db.execute_batch("BEGIN IMMEDIATE").unwrap();
    db
}

#[tokio::test]
async fn each_write_waits_for_a_lock_from_its_own_arrival() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path()).await;
    let lock = lock(folder.path());
    let early = async {
        let outcome = store.swap("test", "early", None, Some("1")).await;
        drop(lock);
        outcome
    };
    let late = async {
        tokio::time::sleep(Duration::from_secs(3)).await;
        store.swap("test", "late", None, Some("2")).await
    };
    let (early, late) = tokio::join!(early, late);
    assert!(early.unwrap_err().to_string().contains("locked"));
    assert!(late.unwrap());
    assert_eq!(store.keys("test").await.unwrap(), ["late"]);
}

#[tokio::test]
async fn closing_fails_a_write_that_waits_for_a_lock() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path()).await;
    let _lock = lock(folder.path());
    let both =
        async { tokio::join!(biased; store.swap("test", "key", None, Some("1")), store.close()) };
    // Left to itself, the write would wait for 5 s.
    let (write, ()) = tokio::time::timeout(Duration::from_secs(4), both).await.unwrap();
    assert!(write.unwrap_err().to_string().contains("locked"));
}
