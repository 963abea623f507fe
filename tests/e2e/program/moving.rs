//! `vicky db copy`

use crate::prelude::*;

#[tokio::test]
#[ignore = "needs PostgreSQL with pgvector"]
async fn a_copy_has_all_that_sqlite_had() {
    let (database, embeddings) = (Database::start().await, Embeddings::start().await);
    let mut settings =
        json!({ "memory": { "enabled": true }, "embedding": embeddings.settings("small") });
    let (mut world, api) =
        World::serving(settings.clone(), &[("../notes/茶.md", "# 绿茶\n\n水温八十度最好")]).await;
    world.member().tells("I keep bees").await;
    world.admin().says("/group wake.words honey").answer().await;
    let session = api.session(json!({ "name": "kept" })).await;
    world.home.import("group:301", &[(1, "the cat is called Miso"), (2, "周五去爬山")]).await;
    world.home.does("kb add notes").await;
    let copy = ["db", "copy", "--to", &database.url];
    assert!(world.home.run(&copy).await.err.contains("stop the bot first"));
    world.bot.signal(Signal::TERM);
    world.bot.end().await;
    let searches = [
        "memory search cat --conversation group:301",
        "memory search 爬山 --conversation group:301",
        "kb search 水温",
    ];
    let find_all = async |home: &Home| {
        futures_util::future::join_all(searches.map(|it| home.finds(it, "text"))).await
    };
    let before = find_all(&world.home).await;
    assert!(before.iter().all(|it| !it.is_empty()));

    let copied = world.home.run(&copy).await;
    assert!(copied.out.contains("entries: 2 rows, verified"), "{copied:?}");
    let delivery =
        "SELECT (SELECT count(*) FROM vicky.inbox), (SELECT count(message_id) FROM vicky.outbox),
        (SELECT count(*) FROM vicky.chat_log WHERE body LIKE '%I keep bees%')";
    assert_eq!(database.sql(delivery).await, "2|2|1");
    assert_eq!(database.sql("SELECT count(vector) > 2 FROM vicky.notes").await, "t");
    let again = world.home.run(&copy).await;
    assert!(
        again.code == 1
            && again.err.contains("holds Vicky's data already")
            && !again.err.contains("pg-password"),
        "{again:?}"
    );

    std::fs::remove_file(world.home.path("data/vicky.db")).unwrap();
    settings["database"] = database.url.as_str().into();
    world.home.save("config.local.json", with_server(settings).to_string());
    assert!(!world.home.does("config").await.contains("pg-password"));
    assert_eq!(find_all(&world.home).await, before);
    world.bot = Process::start(&mut world.home.command(&["run"]));
    world.peer.connection(2).await;
    assert_eq!(
        Api::of(world.log()).await.get(&format!("/api/sessions/{session}/state")).await["name"],
        "kept"
    );
    world.model.will([says("sweet")]);
    world.member().says("any honey?").hears("sweet").await;
    assert_eq!(world.model.saw("user"), ["I keep bees", "any honey?"]);
    world.home.import("group:301", &[(1, "the dog is called Udon")]).await;
}

#[tokio::test]
async fn a_faulty_address_is_refused_and_its_password_never_shown() {
    let home = Home::new();
    for address in [
        "postgres://u:SECRET/127.0.0.1:1/x",
        "postgres://u:1/SECRET@127.0.0.1:1/x",
        "postgres://u:a@SECRET@127.0.0.1:1/x",
    ] {
        home.save(
            "config.json",
            json!({ "database": format!("{address}?sslmode=typo") }).to_string(),
        );
        for (command, code) in [("config", 0), ("check", 1)] {
            let done = home.run(&[command]).await;
            assert!(done.code == code && !format!("{done:?}").contains("SECRET"), "{done:?}");
        }
    }
    home.save("config.json", r#"{"database": "${UNSET}"}"#);
    assert!(home.run(&["run"]).await.err.contains("database: its variable is not set"));
}
