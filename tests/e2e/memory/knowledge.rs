//! The knowledge base. LibreOffice wrote the handbooks and the price list in `tests/documents`.

use std::fs;

use crate::prelude::*;

fn fixture(name: &str) -> Vec<u8> {
    fs::read(repository().join("tests/documents").join(name)).unwrap()
}

fn documents(files: &[(&str, &str)]) -> Home {
    let home = Home::new();
    home.save("config.json", "{}");
    for (name, text) in files {
        home.save(&format!("../docs/{name}"), text);
    }
    home
}

async fn names(home: &Home, query: &str) -> Vec<String> {
    let sources = home.finds(&format!("kb search {query}"), "source").await;
    sources.iter().map(|it| it.rsplit('/').next().unwrap().to_owned()).collect()
}

#[tokio::test]
async fn each_format_is_read_with_its_places() {
    let formats = [
        ("html", "Handbook > Refunds", "Handbook > 值班"),
        ("docx", "Handbook > Refunds", "Handbook > 值班"),
        ("pdf", "page 1", "page 2"),
    ];
    for (format, refunds, duty) in formats {
        let home = documents(&[]);
        home.save(
            &format!("../docs/手册.{}", format.to_uppercase()),
            fixture(&format!("handbook.{format}")),
        );
        home.does("kb add docs").await;
        assert_eq!(home.finds("kb search refunding", "place").await, [refunds], "{format}");
        assert_eq!(home.finds("kb search 猫", "place").await, [duty], "{format}");
        let text = home.finds("kb search sledge", "text").await.remove(0);
        assert!(
            text.contains("R&D orders") && text.contains("5.") && !text.contains("&lt;"),
            "{format}: {text}"
        );
        assert_eq!(names(&home, "secretScript navy").await, [""; 0]);
    }
    let home = documents(&[]);
    home.save("../prices.xlsx", fixture("prices.xlsx")).does("kb add prices.xlsx").await;
    assert!(
        home.finds("kb search 茶", "text").await[0]
            .contains("Item: Teapot | Price: 12.5 | Since: 2026-01-05")
    );
}

#[tokio::test]
async fn long_text_is_cut_with_overlap_however_it_was_saved() {
    let text: String = (0..60).map(|it| format!("第{it}句话说的是规则。")).collect();
    let text = format!("# 规则\n\n{text}\n\n## 附录\n\n完\n");
    let wide = Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes));
    let mut results = Vec::new();
    for saved in [
        text.clone().into_bytes(),
        format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes(),
        wide,
    ] {
        let home = documents(&[]);
        home.save("config.json", r#"{"knowledge": {"chunkSize": 200, "chunkOverlap": 30}}"#)
            .save("../a.md", saved);
        home.does("kb add a.md").await;
        results.push(home.finds("kb search 规则 --top 50", "text").await);
    }
    assert!(results.iter().all(|it| *it == results[0]));
    assert!(results[0].iter().all(|it| it.chars().count() <= 200));
    let times = Vec::from_iter(
        (0..60).map(|it| results[0].concat().matches(&format!("第{it}句话说的是规则。")).count()),
    );
    assert!(!times.contains(&0) && times.contains(&2), "{:?}", results[0]);
}

#[tokio::test]
async fn changed_files_are_replaced_and_deleted_ones_removed() {
    let home = documents(&[
        ("a.txt", "alpha"),
        ("sub/b.md", "beta"),
        ("c.txt", "gamma"),
        (".git/d.txt", "delta"),
        ("x.png", ""),
    ]);
    assert_eq!(
        home.does("kb add docs").await,
        "default: files read 3, unchanged 0, removed 0, unreadable 0\n"
    );
    home.save("../docs/a.txt", "omega!");
    fs::remove_dir_all(home.path("../docs/sub")).unwrap();
    assert_eq!(
        home.does("kb reindex").await,
        "default: files read 1, unchanged 1, removed 1, unreadable 0\n"
    );
    assert_eq!(names(&home, "alpha beta delta").await, [""; 0]);
    assert_eq!(
        home.does("kb add docs/a.txt ./docs/").await,
        "default: files read 0, unchanged 2, removed 0, unreadable 0\n"
    );
    assert_eq!(names(&home, "omega").await, ["a.txt"]);
    assert!(home.run(&["kb", "remove", "docs/c.txt"]).await.err.contains("knowledge.ignore"));
    assert!(home.does("kb remove docs").await.contains("removed 2"));
    assert_eq!(names(&home, "omega gamma").await, [""; 0]);
}

#[tokio::test]
async fn an_unreadable_file_is_named_and_the_rest_go_on() {
    let home = documents(&[
        ("good.txt", "kumquat"),
        ("old.doc", ""),
        ("fake.docx", "hello"),
        ("was.md", "quince"),
    ]);
    home.does("kb add docs/was.md").await;
    home.save("../docs/was.md", b"caf\xe9 au lait")
        .save("../docs/cut.pdf", &fixture("handbook.pdf")[..900]);
    home.save("../docs/locked.xlsx", b"\xd0\xcf\x11\xe0");
    fs::File::create(home.path("../docs/huge.txt")).unwrap().set_len(1 << 30).unwrap();
    let done = home.run(&["kb", "add", "missing", "docs"]).await;
    let causes = [
        "missing: No such file",
        "old.doc: it has an old Office format; save it as .docx",
        "fake.docx: it is damaged",
        "cut.pdf: it is damaged",
        "locked.xlsx: it is protected by a password",
        "huge.txt: it holds more than 20 MB",
        "was.md: it is no text, or its encoding is unclear; save it as UTF-8",
    ];
    assert!(done.code == 1 && causes.iter().all(|it| done.err.contains(it)), "{done:?}");
    assert_eq!(
        (names(&home, "kumquat").await, names(&home, "quince").await),
        (vec!["good.txt".to_owned()], vec!["was.md".to_owned()])
    );
    assert!(home.does("kb list").await.contains("was.md  passages 1; unreadable: it is no text"));
}

#[tokio::test]
async fn config_and_data_are_never_indexed() {
    let home = documents(&[("a.txt", "open")]);
    home.save("AGENT.md", "classified").save("data/scripts/x/notes.txt", "classified");
    std::os::unix::fs::symlink(home.path("AGENT.md"), home.path("../docs/link.md")).unwrap();
    std::os::unix::fs::symlink(home.path("data"), home.path("../docs/folder")).unwrap();
    for path in ["config", "docs/../config/AGENT.md", "docs/folder", "."] {
        let done = home.run(&["kb", "add", path]).await;
        assert!(done.code == 1 && done.err.contains("never indexed"), "{done:?}");
    }
    assert_eq!(names(&home, "classified open").await, ["a.txt"]);
}

#[tokio::test]
async fn folders_are_followed_and_each_chat_searches_only_what_it_is_granted() {
    let collections = json!({ "staff": { "paths": ["staff"] }, "faq": { "paths": "faq" } });
    let settings = json!({ "knowledge": { "collections": collections }, "groups": { "300": { "knowledge": { "faq": true } } } });
    let files = [
        ("../staff/pay.md", "# Pay\nThe bonus is secret."),
        ("../faq/shop.md", "# Shop\n## Bonus\nPoints expire."),
    ];
    let world = World::start(settings, &files).await;
    world.log().shows("files read 2").await;
    for person in [world.member(), world.admin()] {
        world.model.will([calls("file_search", json!({ "query": "bonus" }))]);
        person.tells("bonus?").await;
        assert_eq!(
            world.model.saw("tool").pop().unwrap(),
            r#"{"source":"shop.md > Shop > Bonus","text":"Points expire."}"#
        );
    }
    for person in
        [world.person(ADMIN, Chat::Group(301)), world.person(MEMBER, Chat::Private(MEMBER))]
    {
        assert!(!person.tells("bonus?").await.contains("file_search"));
    }
    assert!(
        world.owner().uses("file_search", json!({ "query": "bonus" })).await.contains("secret")
    );
    world.admin().says("/group knowledge.stuff on").hears_about("only: faq, staff").await;
    world.admin().says("/group knowledge.staff on").answer().await;
    world.home.save("../staff/pay.md", "The bonus is public now.");
    world.owner().uses("file_index", json!({})).await;
    world.log().shows("files read 1").await;
    let found = world.admin().uses("file_search", json!({ "query": "bonus" })).await;
    assert!(found.contains("public now") && !found.contains("secret"), "{found}");
}

#[tokio::test]
async fn extracted_relations_lead_to_a_passage_with_none_of_the_words() {
    let files = [
        ("../docs/a.txt", "Checkout depends on Ledger."),
        ("../docs/b.txt", "Restart Ledger with care."),
        ("../docs/c.txt", "Lunch."),
    ];
    let settings = |graph| json!({ "knowledge": { "graph": graph, "collections": { "ops": { "paths": ["docs"] } } } });
    let world = World::start(settings(false), &files).await;
    world.log().shows("files read 3").await;
    assert_eq!(names(&world.home, "checkout").await, ["a.txt"]);
    let found = json!([{ "n": 1, "relations": [["Checkout", "needs", "Ledger"], ["odd"]] }, { "n": 2, "entities": ["ledger"] }, { "n": 9 }]);
    world.model.will([says(&json!({ "passages": found }).to_string())]);
    world.configure(settings(true)).await;
    world.owner().polls("/tool file_search {\"query\": \"checkout\"}", "Restart Ledger").await;
    assert_eq!(names(&world.home, "checkout").await, ["a.txt", "b.txt"]);
}
