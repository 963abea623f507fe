//! `vicky memory`, with no model key.

use crate::prelude::*;

const SEARCH: &str = "memory search --conversation group:300";

fn line(id: Value, user: &str, text: &str, time: &str) -> String {
    json!({ "id": id, "user": user, "text": text, "time": time }).to_string()
}

async fn imports(home: &Home, content: impl AsRef<[u8]>) -> Finished {
    home.save("../in.jsonl", content)
        .run(&["memory", "import", "in.jsonl", "--conversation", "group:300"])
        .await
}

async fn filled() -> Home {
    let home = Home::new();
    let lines = [
        line(
            json!("a"),
            "Ann",
            "我喜欢喝咖啡，住在北京大学附近，养了一只猫，用Rust写代码",
            "2023-05-08T10:00:00+08:00",
        ),
        line(json!(2), "Bob", "Where did you go hiking?", "2023-06-01T10:00:00Z"),
        line(json!("03"), "Ann", "Up in the Dolomites!", "2023-06-01T10:01:00Z"),
        line(json!("d"), "Bob", "I bought a kayak", "2023-07-01T10:00:00Z"),
        line(json!("e"), "小明", "I bought a tent", "2023-08-01T10:00:00Z"),
        line(json!("f"), "Ann", "I bought a stove", "2023-09-01T10:00:00Z"),
    ];
    let done = imports(&home, format!("\u{feff}{}\r\n\r\n", lines.join("\r\n"))).await;
    assert_eq!(
        (done.code, done.out.as_str()),
        (0, "Imported into group:300: 6. Already there: 0. Refused: 0.\n")
    );
    home
}

#[tokio::test]
async fn words_neighbours_speakers_and_dates_all_count() {
    let home = filled().await;
    let first = async |query: &str| home.finds(&format!("{SEARCH} {query}"), "id").await.remove(0);
    for query in ["猫", "咖啡", "北京大学", "ＲＵＳＴ", "2023年5月8日说了什么"] {
        assert_eq!(first(query).await, "a", "{query}");
    }
    assert_eq!(first("where has Ann hiked").await, "03");
    assert_eq!(first("what did Bob buy").await, "d");
    assert_eq!(first("问问小明 buy").await, "e");
    assert_eq!(first("what did I buy --user Bob").await, "d");
    assert_eq!(first("who bought something in August").await, "e");
    assert_eq!(home.finds("memory search --conversation private:300 猫", "id").await, [""; 0]);
}

#[tokio::test]
async fn each_line_of_queries_gets_one_line_of_hits() {
    let home = filled().await;
    home.save("../queries", "\u{feff}hiking\r\n\nwhat's \"c++\" NEAR( * OR\nkayak");
    let mut search = home.command(&[
        "memory",
        "search",
        "-",
        "--conversation",
        "group:300",
        "--top",
        "1",
        "--json",
    ]);
    let done = finish(search.stdin(std::fs::File::open(home.path("../queries")).unwrap())).await;
    let lines =
        Vec::from_iter(done.out.lines().map(|it| serde_json::from_str::<Value>(it).unwrap()));
    assert_eq!(
        Vec::from_iter(lines.iter().map(|it| it[0]["id"].clone())),
        [json!(2), Value::Null, Value::Null, json!("d")]
    );
    assert!(
        lines[0][0]["text"] == "Where did you go hiking?"
            && lines[0][0]["score"].as_f64() > Some(0.0)
    );
}

#[tokio::test]
async fn bad_lines_are_named_and_the_rest_is_imported_once() {
    let (home, time) = (filled().await, "2024-01-01T00:00:00Z");
    let lines = [
        line(json!("g"), "Ann", "fine", time),
        line(json!("h"), "Ann", "no zone", "2024-01-01 00:00"),
        "{\"id\": 9, \"user\": 1".to_owned(),
        line(json!("d"), "Bob", "I bought a kayak", time),
        line(json!("e"), "Bob", "something else", time),
    ];
    let done = imports(&home, lines.join("\n")).await;
    assert_eq!(
        (done.code, done.out.as_str()),
        (1, "Imported into group:300: 1. Already there: 1. Refused: 3.\n")
    );
    for fault in
        ["in.jsonl:2: `time` must be in RFC 3339", "in.jsonl:3: EOF", "in.jsonl:5: another message"]
    {
        assert!(done.err.contains(fault), "{}", done.err);
    }
    let wide = Vec::from_iter(lines[0].encode_utf16().flat_map(u16::to_le_bytes));
    assert!(imports(&home, wide).await.err.contains("save the file as UTF-8"));
    assert!(imports(&home, "x".repeat(2 << 20)).await.err.contains("longer than 1 MB"));
}

#[tokio::test]
async fn an_export_can_be_imported_and_the_indexes_can_be_rebuilt() {
    let (home, other) = (filled().await, Home::new());
    let fact = json!({ "id": 0, "user": 7, "text": "Paddles.", "time": "2024-01-01T00:00:00Z", "kind": "fact", "tags": ["boat"], "sources": [2], "shared": true });
    imports(&home, fact.to_string()).await;
    let export = home.does("memory export --conversation group:300").await;
    assert!(export.contains(r#""sources":[2],"shared":true"#), "{export}");
    imports(&other, &export).await;
    assert_eq!(other.does("memory export --conversation group:300").await, export);

    let before = home.finds(&format!("{SEARCH} bought boat --user 7"), "text").await;
    let database = rusqlite::Connection::open(home.path("data/vicky.db")).unwrap();
    database.execute_batch("INSERT INTO note_terms (note_terms) VALUES ('delete-all')").unwrap();
    assert_eq!(home.finds(&format!("{SEARCH} bought boat --user 7"), "text").await, [""; 0]);
    home.does("kb reindex --full").await;
    assert_eq!(
        (before.len(), home.finds(&format!("{SEARCH} bought boat --user 7"), "text").await),
        (4, before.clone())
    );
}

#[tokio::test]
async fn the_operator_erases_from_a_running_bot() {
    let world = super::recall::remembering(json!({})).await;
    world
        .home
        .import(
            "group:300",
            &[(STRANGER, "walrus one"), (STRANGER, "walrus two"), (ADMIN, "walrus three")],
        )
        .await;
    assert!(world.member().tells("walrus?").await.contains("walrus one"));
    assert_eq!(world.home.run(&["memory", "forget", "--conversation", "group:300"]).await.code, 1);
    assert_eq!(
        world.home.does("memory forget --conversation group:300 --user 40004").await,
        "Facts and messages erased: 2.\n"
    );
    let request = world.member().tells("walrus again").await;
    assert!(!request.contains("walrus one") && request.contains("walrus three"), "{request}");
    world
        .home
        .run(&["memory", "forget", "--conversation", "group:300", "--id", "walrus three"])
        .await;
    assert!(!world.member().tells("more walrus").await.contains("walrus three"));
}

#[tokio::test]
async fn a_kind_is_read_as_typed_or_refused() {
    let home = Home::new();
    let line = |id, kind| json!({ "id": id, "user": 7, "text": "Paddles.", "time": "2024-01-01T00:00:00Z", "kind": kind });
    home.save("../a.jsonl", format!("{}\n{}", line(1, " Fact "), line(2, "facts")));
    let done = home.run(&["memory", "import", "a.jsonl", "--conversation", "group:300"]).await;
    assert!(done.code == 1 && done.err.contains("a.jsonl:2: `kind` must be"), "{done:?}");
    assert_eq!(
        home.finds("memory search Paddles --conversation group:300", "kind").await,
        ["fact"]
    );
}
