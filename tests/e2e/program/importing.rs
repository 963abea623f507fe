//! `vicky import`

use std::{collections::BTreeMap, fs, path::PathBuf};

use crate::prelude::*;

fn user(header: &str, words: &str) -> Value {
    let text = format!(
        "{header}\n--- 近期聊天记录 ---\n#41 [别人:5] chatter\n--- 当前消息 ---\n[小[明]:20002] {words}"
    );
    json!({ "role": "user", "content": text })
}

fn conversations() -> Vec<(&'static str, Value)> {
    let (group, said) =
        ("[群聊: 茶友(300)]", |text| json!({ "role": "assistant", "content": text }));
    let result = |id, text| json!({ "role": "tool", "toolCallId": id, "content": text });
    let calls = json!([{ "id": "a", "name": "dice", "args": "{\"sides\":6}" }, { "id": "b", "name": "dice", "args": "{" }]);
    vec![
        (
            "300",
            json!([
                { "role": "system", "content": "stale prompt" }, { "role": "system", "content": "[context-summary] They like tea." },
                result("gone", "orphan"), user(group, "roll"), { "role": "assistant", "toolCalls": calls }, result("a", "4"), said("four"),
                result("gone", "orphan"),
            ]),
        ),
        (
            "20002",
            json!([{ "role": "system", "content": "[context-summary] In private." }, user("[私聊]", "secret"),
                said("kept"),
                user("[群聊: 同号(20002)]", "public"),
                said("shared")
            ]),
        ),
        (
            "301",
            json!([{ "role": "user", "parts": [{ "type": "text", "text": "look" }, { "type": "image_url", "imageUrl": "x" }] }]),
        ),
        ("777", json!([{ "role": "user", "content": "whose?" }])),
    ]
}

fn contents(home: &Home) -> BTreeMap<PathBuf, Vec<u8>> {
    let files =
        walkdir::WalkDir::new(home.path("../old")).into_iter().map(|it| it.unwrap().into_path());
    files.filter(|it| it.is_file()).map(|it| (it.clone(), fs::read(it).unwrap())).collect()
}

#[tokio::test]
async fn a_kotlin_folder_comes_over_repaired_and_is_not_changed() {
    for is_json in [false, true] {
        let (home, peer, model) = (Home::new(), Peer::start().await, Model::start().await);
        let settings = json!({
            "model": "test", "apiKey": KEY, "baseUrl": model.url, "mode": "verbose", "agentMd": "AGENT.md — 未奇.md",
            "vectorStore": { "type": "jvector" },
            "oneBot": { "url": peer.url, "token": TOKEN, "adminList": ["10001"], "groupWhitelist": ["300", "301"], "userWhitelist": ["20002"] },
        });
        home.save("../old/config.json", format!("\u{feff}{settings:#}").replace('\n', "\r\n"))
            .save("../old/AGENT.md — 未奇.md", "You are 未奇.")
            .save(
                "../old/skills/tea/SKILL.md",
                "---\nname: tea\ndescription: Brewing\n---\nSlowly.",
            )
            .save("../old/skills/runtime-api/group.md", "JVM")
            .save("../old/scripts/hello.ts", "function execute(ctx: any) { return 'hi' }")
            .save("../old/scripts/disk.ts", "function execute() { return new File('x').exists() }")
            .save("../old/data/empty", "");
        let db = rusqlite::Connection::open(home.path(if is_json {
            "../unused.db"
        } else {
            "../old/data/sessions.db"
        }))
        .unwrap();
        // It stays open, so its rows are in the write-ahead log alone.
        db.execute_batch("PRAGMA journal_mode = WAL; CREATE TABLE conversations (id TEXT PRIMARY KEY, history TEXT, updated_at INTEGER)").unwrap();
        let mut rows = Vec::new();
        for (id, history) in conversations() {
            db.execute(
                "INSERT INTO conversations VALUES (?1, ?2, 1700000000000)",
                [id, &history.to_string()],
            )
            .unwrap();
            rows.push(json!({ "id": id, "history": history, "updatedAt": 1_700_000_000_000_i64 }));
        }
        if is_json {
            home.save(
                "../old/data/sessions.json",
                format!("\u{feff}{}", json!({ "conversations": rows })),
            );
        }
        let before = contents(&home);
        assert!(
            home.run(&["--config", "old/new", "import", "old"])
                .await
                .err
                .contains("cannot be the old one")
        );
        let done = home.run(&["import", "old"]).await;
        for line in [
            "imported  group:20002: 2",
            "imported  group:301: 1",
            "LEFT OUT  the conversation 777",
            "LEFT OUT  the summary of 20002",
            "TO CHECK  10001",
            "TO MEND   disk.ts:1: `File` belongs to the JVM",
        ] {
            assert!(done.code == 1 && done.out.contains(line), "{line}: {done:?}");
        }
        assert!(home.run(&["import", "old"]).await.out.contains("kept      group:300"));
        assert!(contents(&home) == before);
        assert!(!done.out.contains("runtime-api"), "{done:?}");

        let world = World { bot: Process::start(&mut home.command(&["run"])), home, peer, model };
        world.peer.connection(1).await;
        let request = world.admin().tells_with_admin_tools("again").await;
        for (text, is_there) in [
            ("You are 未奇", true),
            ("Brewing", true),
            ("They like tea", true),
            ("小[明]", true),
            ("stale", false),
            ("orphan", false),
            ("别人", false),
        ] {
            assert_eq!(request.contains(text), is_there, "{text}: {request}");
        }
        assert!(
            world.model.saw("tool")[0] == "4"
                && world.model.saw("tool")[1].contains("outcome unknown")
        );
        assert!(world.model.offered().contains(&"hello".to_owned()));
        world.member().tells("and I?").await;
        assert!(world.model.saw("tool")[0].contains("only admins"));
        assert!(
            !world.person(MEMBER, Chat::Private(MEMBER)).tells("and?").await.contains("In private")
        );
        assert_eq!(world.model.saw("user"), ["secret", "and?"]);
    }
}

#[tokio::test]
async fn what_the_old_settings_leave_out_keeps_its_old_meaning() {
    let home = Home::new();
    home.save(
        "../old/config.json",
        r#"{"model": "gpt-4o", "agentMd": "persona.txt", "mode": "normal"}"#,
    )
    .save("../old/persona.txt", "Hello.")
    .save("../old/scripts/poll.ts", "function execute() { return 5 }")
    .save("../old/scripts/dice.ts", "function execute() { return 4 }");
    home.does("import old").await;
    let settings: Value = serde_json::from_str(&home.does("config").await).unwrap();
    assert_eq!(settings["mode"], "SILENT");
    assert!(home.path("persona.txt").exists());
    assert!(home.does("check").await.contains("ok     script poll: poll\n"));
    home.does("test").await;
}

#[tokio::test]
async fn no_address_in_the_old_settings_becomes_that_of_openai() {
    let openai = json!("https://api.openai.com/v1");
    for (old, written) in [
        (json!({}), &openai),
        (json!({ "baseUrl": null }), &openai),
        (json!({ "baseUrl": "" }), &openai),
        (json!({ "baseUrl": " " }), &openai),
        (json!({ "baseUrl": "https://llm.example/v1" }), &json!("https://llm.example/v1")),
        (json!({ "provider": "deepseek" }), &Value::Null),
    ] {
        let home = Home::new();
        home.save("../old/config.json", old.to_string()).does("import old").await;
        let new = fs::read(home.path("config.local.json")).unwrap();
        assert_eq!(serde_json::from_slice::<Value>(&new).unwrap()["baseUrl"], *written, "{old}");
    }
}

#[tokio::test]
async fn each_dead_key_is_reported_once_and_warns_nowhere() {
    let home = Home::new();
    let old = json!({
        "qdrant": { "host": "localhost" }, "vectorStore": { "type": "jvector" },
        "embedding": { "external": { "model": "m" } }, "memory": { "rawCollection": "a", "topK": 3 },
    });
    let done = home.save("../old/config.json", old.to_string()).run(&["import", "old"]).await;
    assert_eq!(
        Vec::from_iter(done.out.lines().filter_map(|line| line.strip_prefix("dropped   "))),
        [
            "qdrant: it has no effect here",
            "vectorStore: it has no effect here",
            "embedding.external: to use that server, set its keys in `embedding`",
            "memory.rawCollection: it has no effect here",
        ]
    );
    for done in [done, home.run(&["config"]).await] {
        assert!(done.code == 0 && !done.err.contains("unknown key"), "{done:?}");
    }
}

#[tokio::test]
async fn each_jvm_name_is_reported_with_its_replacement_until_the_script_is_mended() {
    let home = Home::new();
    let jvm = "\u{feff}// 文件\r\nfunction execute() {\r\n new File('a'); new File('b');\r\n return UUID.randomUUID() }";
    let own = "class Path {} new Path(); UUID = 1; UUID; let f: File; if (typeof Java !== 'undefined') {} // Thread";
    home.save("../old/config.json", "{}")
        .save("../old/scripts/broken.ts", "new File(")
        .save("../old/scripts/jvm.ts", jvm)
        .save("../old/scripts/own.ts", own);
    let to_mend = async || {
        let out = home.run(&["import", "old"]).await.out;
        Vec::from_iter(out.lines().filter_map(|it| it.strip_prefix("TO MEND   ")).map(String::from))
    };
    let expected = [
        "jvm.ts:3: `File` belongs to the JVM, which is not here; use vicky.fs",
        "jvm.ts:4: `UUID` belongs to the JVM, which is not here; use crypto.randomUUID()",
        "broken.ts:1: SyntaxError",
    ];
    for lines in [to_mend().await, to_mend().await] {
        assert_eq!(lines.len(), expected.len(), "{lines:?}");
        assert!(
            lines.iter().zip(expected).all(|(line, start)| line.starts_with(start)),
            "{lines:?}"
        );
    }
    home.save("scripts/jvm.ts", "function execute() { return crypto.randomUUID() }");
    assert_eq!(to_mend().await.len(), 1);
}

#[tokio::test]
async fn an_import_that_was_cut_off_is_done_again() {
    let home = Home::new();
    let history = json!([user("[私聊]", "one"), user("[私聊]", "two"), user("[私聊]", "three")]);
    let sessions = json!({ "conversations": [{ "id": "20002", "history": history }] });
    home.save("../old/config.json", "{}").save("../old/data/sessions.json", sessions.to_string());
    home.does("ask /help").await;
    let db = rusqlite::Connection::open(home.path("data/vicky.db")).unwrap();
    db.execute_batch("CREATE TRIGGER cut BEFORE INSERT ON entries WHEN new.id = 3 BEGIN SELECT raise(ABORT, 'cut off'); END").unwrap();
    assert!(home.run(&["import", "old"]).await.err.contains("cut off"));
    db.execute_batch("DROP TRIGGER cut").unwrap();
    assert!(home.does("import old").await.contains("imported  private:20002: 3"));
    assert_eq!(
        db.query_row("SELECT count(*) FROM entries", [], |it| it.get::<_, i64>(0)).unwrap(),
        3
    );
}
