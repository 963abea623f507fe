//! One suite for history, state and notes, which each back end must pass.

use futures_util::future::join_all;
use vicky_core::{
    ConversationId, Entry, SqliteStore, StatePage, StateStore, Store, StoreError,
    notes::{Note, NoteChange, NoteKind, NoteQuery, NoteStore, Scope, Terms},
};
use vicky_postgres::Postgres;

use crate::prelude::*;

const ODD: &str = "nul \0 one \u{1}\u{1} 你 % _ \\ ' \"";

async fn conforms(store: impl Store + StateStore + NoteStore) {
    keeps_history(&store).await;
    keeps_state(&store).await;
    keeps_notes(&store).await;
    keeps_vectors(&store).await;
}

#[tokio::test]
async fn sqlite_conforms() {
    let folder = tempfile::tempdir().unwrap();
    let store = SqliteStore::open(folder.path().join("vicky.db")).await.unwrap();
    conforms(store).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL with pgvector"]
async fn postgres_conforms() {
    let database = Database::start().await;
    let (store, node) =
        tokio::try_join!(Postgres::connect(&database.url), Postgres::connect(&database.url))
            .unwrap();
    node.join().await.unwrap();
    conforms(store).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL with pgvector"]
async fn tls_is_verified_when_asked_and_a_newer_format_is_refused() {
    let database = Database::start().await;
    let connect =
        async |options: &str| Postgres::connect(&format!("{}?{options}", database.url)).await;
    let own_root = format!("sslmode=verify-full&sslrootcert={}", database.certificate().display());
    let _open = [
        connect(&own_root).await.unwrap(),
        connect("sslmode=require").await.unwrap(),
        connect("sslmode=disable").await.unwrap(),
    ];
    let encrypted = "SELECT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 'vicky' ORDER BY backend_start";
    assert_eq!(database.sql(encrypted).await, "t\nt\nf");
    assert!(
        connect("sslmode=verify-full").await.err().unwrap().to_string().contains("certificate")
    );
    database.sql("INSERT INTO vicky.migrations VALUES (99)").await;
    assert!(matches!(connect("").await, Err(StoreError::TooNew { found: 99, .. })));
}

fn entry(id: i64, parent: Option<i64>) -> Entry {
    let mut entry = Entry::new(id, parent, id * 1000, format!("{id} {ODD}"));
    entry.is_landmark = id % 2 == 0;
    entry
}

async fn keeps_history(store: &impl Store) {
    let (chat, other) = (ConversationId::console(ODD), ConversationId::group("2"));
    for (id, parent) in [(1, None), (2, Some(1)), (3, Some(2)), (4, Some(1)), (5, Some(4))] {
        store.append(&chat, entry(id, parent)).await.unwrap();
    }
    store.append(&other, entry(1, None)).await.unwrap();
    assert!(matches!(store.append(&chat, entry(5, None)).await, Err(StoreError::Conflict)));
    let ids =
        |entries: Result<Vec<Entry>, _>| Vec::from_iter(entries.unwrap().iter().map(|it| it.id));
    for (from, limit, path) in
        [(None, 9, &[5, 4, 1][..]), (Some(3), 9, &[3, 2, 1]), (None, 2, &[5, 4]), (Some(9), 9, &[])]
    {
        assert_eq!(ids(store.ancestors(&chat, from, limit).await), path);
    }
    assert_eq!(store.ancestors(&chat, None, 1).await.unwrap(), [entry(5, Some(4))]);
    assert_eq!(ids(store.landmarks(&chat, i64::MAX, 9).await), [4, 2]);
    assert_eq!(ids(store.landmarks(&chat, 4, 9).await), [2]);
    store.remove(&chat).await.unwrap();
    assert_eq!(ids(store.ancestors(&chat, None, 9).await), [0; 0]);
    assert_eq!(ids(store.ancestors(&other, None, 9).await), [1]);
}

async fn keeps_state(store: &impl StateStore) {
    for (old, new, swapped) in [
        (Some("0"), Some("1"), false),
        (None, Some(ODD), true),
        (None, Some("2"), false),
        (None, None, false),
        (Some(ODD), Some("2"), true),
        (Some("1"), None, false),
        (Some("2"), None, true),
        (None, None, true),
    ] {
        assert_eq!(store.swap("a", ODD, old, new).await.unwrap(), swapped, "{old:?} to {new:?}");
    }
    let keys = ["%", "%\0", "%\u{1}", "%B", "%a", "%你", "x"];
    for key in keys.iter().rev() {
        store.put("a", key, Some(ODD)).await.unwrap();
    }
    store.put("b", "%", Some("")).await.unwrap();
    assert_eq!(store.keys("a").await.unwrap(), keys);
    assert_eq!(
        store.list("a", "%").await.unwrap(),
        Vec::from_iter(keys[..6].iter().map(|it| (it.to_string(), ODD.to_owned())))
    );
    for (after, max_entries, max_bytes, expected) in [
        (None, 2, 1000, &keys[..2]),
        (Some("%\0"), 9, 1000, &keys[2..6]),
        (Some("!"), 9, 1, &keys[..1]),
        (Some("%你"), 9, 1000, &[]),
    ] {
        let page = store
            .page("a", StatePage { prefix: "%", after, max_entries, max_bytes })
            .await
            .unwrap();
        assert_eq!(Vec::from_iter(page.iter().map(|(key, _)| key.as_str())), expected);
    }
    assert_eq!(store.size("b").await.unwrap(), (1, 1));
    assert_eq!(store.size("none").await.unwrap(), (0, 0));
    store.discard_before("a", "%你").await.unwrap();
    assert_eq!(store.keys("a").await.unwrap(), keys[5..]);
    assert_eq!(store.get("b", "%").await.unwrap().unwrap(), "");
    let race = join_all((0..20).map(|_| store.swap("c", "k", None, Some("mine")))).await;
    assert_eq!(race.into_iter().filter(|it| *it.as_ref().unwrap()).count(), 1);
}

fn terms(text: &str) -> Terms {
    let mut terms = Terms::default();
    terms.all = text.split_whitespace().map(str::to_owned).collect();
    terms.length = terms.all.len() as u32;
    terms
}

async fn change(
    store: &impl NoteStore,
    fill: impl FnOnce(&mut NoteChange),
) -> Option<Vec<Option<i64>>> {
    let mut change = NoteChange::default();
    fill(&mut change);
    store.change(change).await.unwrap()
}

fn note(scope: &Scope, kind: NoteKind, text: &str, gap: u32) -> (Note, Terms, u32) {
    let mut note = Note::new(scope.clone(), kind, format!("{text} {ODD}"));
    (note.key, note.owner, note.is_pending) = (text.to_owned(), Some(text.to_owned().into()), true);
    (note, terms(text), gap)
}

async fn keeps_notes(store: &impl NoteStore) {
    use NoteKind::{Fact, Message};
    let (scope, other) =
        (Scope::Chat(ConversationId::group("1")), Scope::Collection("文档".to_owned()));
    let new = [
        note(&scope, Message, "tea tea 绿茶", 0),
        note(&scope, Message, "tea", 2),
        note(&scope, Message, "tea", 0),
        note(&scope, Fact, "milk", 0),
        note(&other, Message, "tea", 0),
    ];
    let ids = change(store, |it| it.add = new.to_vec()).await.unwrap();
    let [Some(first), Some(second), None, Some(fact), Some(_)] = ids[..] else { panic!("{ids:?}") };
    let read = async |query| store.notes(&scope, query).await.unwrap();
    let found = async |query| Vec::from_iter(read(query).await.iter().map(|it| it.id));
    let mut expected = new[1].0.clone();
    (expected.id, expected.position) = (second, 4);
    assert_eq!(read(NoteQuery::Last(Message)).await, [expected]);
    assert_eq!(found(NoteQuery::Ids(vec![fact, ids[4].unwrap(), first])).await, [fact, first]);
    assert_eq!(found(NoteQuery::Positions(vec![1, 2, Note::UNORDERED])).await, [first, fact]);
    assert_eq!(found(NoteQuery::Key(Message, "tea".to_owned())).await, [second]);
    let scopes = std::collections::HashMap::<_, _>::from_iter(store.scopes().await.unwrap());
    assert_eq!(scopes, [(scope.clone(), 3), (other, 1)].into());

    let index = async || {
        let found =
            store.postings(&scope, &["tea", "none", "绿茶"].map(str::to_owned)).await.unwrap();
        let lists = found.by_term.iter().map(|it| {
            Vec::from_iter(it.iter().map(|it| (it.position, it.count, it.length.round())))
        });
        (found.notes, found.length, Vec::from_iter(lists))
    };
    assert_eq!(
        index().await,
        (3, 5, vec![vec![(1, 2, 3.0), (4, 1, 1.0)], vec![], vec![(1, 1, 3.0)]])
    );
    change(store, |it| {
        (it.settle, it.rewrite) = (vec![first], vec![(first, "[1]".to_owned(), terms("绿茶"))])
    })
    .await
    .unwrap();
    assert_eq!(read(NoteQuery::Ids(vec![first])).await[0].details, "[1]");
    let page = |owner: Option<&str>, only_pending, after| NoteQuery::Page {
        kind: Message,
        owner: owner.map(|it| it.to_owned().into()),
        only_pending,
        after,
        limit: 9,
    };
    assert_eq!(found(page(None, false, 0)).await, [first, second]);
    for query in [page(Some("tea"), false, 0), page(None, true, 0), page(None, false, first)] {
        assert_eq!(found(query).await, [second]);
    }
    change(store, |it| it.remove = vec![second]).await.unwrap();
    assert_eq!(
        change(store, |it| (it.requires, it.remove) = (vec![second], vec![first])).await,
        None
    );
    assert_eq!(index().await, (2, 2, vec![vec![], vec![], vec![(1, 1, 1.0)]]));
}

async fn keeps_vectors(store: &impl NoteStore) {
    let scope = Scope::Collection("vectors".to_owned());
    let new = ["a", "b", "c", ""].map(|it| note(&scope, NoteKind::Passage, it, 0));
    let ids = Vec::from_iter(
        change(store, |it| it.add = new.to_vec()).await.unwrap().into_iter().flatten(),
    );
    let missing = async |model| store.unembedded(Some(&scope), model, 9).await.unwrap().len();
    assert_eq!(missing("m").await, 3);
    store
        .embed("m", vec![(ids[0], vec![0.0, 1.0]), (ids[1], vec![0.8, 0.6]), (ids[2], Vec::new())])
        .await
        .unwrap();
    assert_eq!((missing("m").await, missing("another").await), (0, 3));
    let nearest = async |model| {
        let hits = store.nearest(&scope, model, &[1.0, 0.0], 9).await.unwrap();
        Vec::from_iter(hits.iter().map(|(position, cosine)| (*position, (cosine * 10.0).round())))
    };
    assert_eq!(nearest("m").await, [(2, 8.0), (1, 0.0)]);
    assert_eq!(nearest("another").await, []);
    store.clear_vectors().await.unwrap();
    assert_eq!((missing("m").await, nearest("m").await), (3, vec![]));
}
