//! The subcommands, with no terminal.

use std::fs;

use crate::prelude::*;

#[tokio::test]
async fn a_first_run_without_a_terminal_says_what_to_set_and_commands_work() {
    let home = Home::new();
    let first = home.run(&[]).await;
    assert_eq!(first.code, 0);
    assert!(first.err.contains("config.local.json, or set VICKY_API_KEY"), "{first:?}");

    for (command, reply) in [
        ("/roll 2d1+1", "🎲 2d1+1: 1+1+1 = 3\n"),
        ("/choose 茶、 茶", "👉 茶\n"),
        ("/tool roll 1d1", "🎲 1d1: 1\n"),
    ] {
        let asked = home.run(&["ask", command]).await;
        assert_eq!((asked.code, asked.out.as_str(), asked.err.as_str()), (0, reply, ""));
    }
    let asked = home.run(&["ask", "hello"]).await;
    assert!(asked.code == 1 && asked.err.contains("VICKY_API_KEY"), "{asked:?}");
    assert_eq!(home.run(&["ask", "/tool nothing"]).await.code, 1);
}

#[tokio::test]
async fn ask_prints_the_answer_alone_and_continues_its_conversation() {
    let (home, model) = (Home::new(), Model::start().await);
    let ask = async |arguments: &[&str]| {
        let variables = [
            ("VICKY_BASE_URL", model.url.as_str()),
            ("VICKY_API_KEY", KEY),
            ("VICKY_CONFIG", "elsewhere"),
        ];
        finish(home.command(arguments).envs(variables)).await.out
    };
    model.will([
        says("an aside").and_calls("choose", json!({ "options": ["a", "a"] })),
        says("\u{1b}[2Jit is a"),
        says("b"),
        says("c"),
    ]);
    assert_eq!(ask(&["ask", "pick", "one"]).await, "[2Jit is a\n");
    ask(&["ask", "again"]).await;
    assert_eq!(model.saw("user"), ["pick one", "again"]);
    ask(&["ask", "--conversation", "other", "fresh"]).await;
    assert_eq!(model.saw("user"), ["fresh"]);
    assert!(home.path("").with_file_name("elsewhere").join("data/vicky.db").is_file());
}

#[tokio::test]
async fn init_fills_gaps_and_replaces_nothing() {
    let home = Home::new();
    home.save("AGENT.md", "mine");
    assert!(home.run(&["init"]).await.out.contains("config.json"));
    assert_eq!(fs::read_to_string(home.path("AGENT.md")).unwrap(), "mine");
    let tools = home.run(&["tools"]).await.out;
    assert!(
        tools.contains("roll(dice?) [from the script dice]") && tools.contains("/tool [admin"),
        "{tools}"
    );
    assert_eq!(home.run(&["check"]).await.code, 0);
    assert!(!home.path("data").exists());
    for file in ["scripts/poll.js", "scripts/vicky.d.ts"] {
        fs::remove_file(home.path(file)).unwrap();
    }
    assert_eq!(home.does("init").await, "wrote config/scripts/vicky.d.ts\n");
}

#[tokio::test]
async fn check_names_a_switch_that_is_for_nothing() {
    let home = Home::new();
    let group = json!({ "tools": { "rol": false, "*": true, "web__read": true }, "scripts": { "wether": false } });
    let settings = json!({ "toolStates": { "manage_script": false, "manage_scripts": true }, "groups": { "300": group } });
    let warnings = home.save("config.json", settings.to_string()).run(&["check"]).await.err;
    let named =
        warnings.lines().filter(|it| it.contains("no such")).filter_map(|it| it.split('`').nth(1));
    assert_eq!(Vec::from_iter(named), ["wether", "rol", "manage_script"]);
}

#[tokio::test]
async fn check_finds_each_fault_and_exits_with_1() {
    let home = Home::new();
    home.save("config.json", "{}").save("data/vicky.db", "not a database ".repeat(100));
    home.save("scripts/a.ts", "type A = 1;\nenum B { C }\nthrow new Error('no');")
        .save("scripts/gbk.lua", b"-- \xc4\xe3");
    home.save("scripts/twin.js", "1")
        .save("scripts/twin.lua", "--")
        .save("scripts/huge.js", " ".repeat(17 << 20));
    let checked = home.run(&["check"]).await;
    assert_eq!(checked.code, 1);
    for fault in [
        "not a database",
        "a.ts:3: Error: no",
        ">   3 | throw",
        "not UTF-8",
        "rename one",
        "limit of 16384 KB",
    ] {
        assert!(checked.out.contains(fault), "{fault}: {}", checked.out);
    }
}

#[tokio::test]
async fn check_connect_tries_the_model_and_qq() {
    let (home, model, peer) = (Home::new(), Model::start().await, Peer::start().await);
    let check = async |key: &str, token: &str| {
        let settings = json!({ "baseUrl": model.url, "apiKey": key, "oneBot": { "url": peer.url, "token": token } });
        home.save("config.json", settings.to_string()).run(&["check", "--connect"]).await
    };
    model.will([says("ok")]);
    let good = check(KEY, TOKEN).await;
    assert!(good.code == 0 && good.out.contains(&format!("logged in as {BOT}")), "{good:?}");
    let bad = check("wrong-key", "wrong").await;
    assert!(
        bad.code == 1 && bad.out.contains("HTTP 401") && bad.out.contains("token was refused"),
        "{bad:?}"
    );
}

#[tokio::test]
async fn a_second_run_on_the_same_data_is_refused() {
    let world = World::start(json!({}), &[]).await;
    let second = world.home.run(&[]).await;
    assert!(second.code == 1 && second.err.contains("another `vicky run`"), "{second:?}");
}

#[tokio::test]
async fn a_database_that_cannot_be_opened_gives_the_systems_reason() {
    let home = Home::new();
    home.save("data/vicky.db/in-the-way", "");
    let run = home.run(&["ask", "/help"]).await;
    assert!(run.code == 1 && run.err.contains("vicky.db: Is a directory"), "{run:?}");
}

#[tokio::test]
async fn scripts_see_the_configured_time_zone() {
    let home = Home::new();
    home.save("config.json", r#"{"timezone": "Asia/Kolkata"}"#);
    home.save("scripts/a.js", "execute = () => new Date(0).getMinutes()");
    home.save("scripts/b.lua", "function execute() return os.date('%H:%M', 0) end");
    assert_eq!(home.run(&["ask", "/tool a"]).await.out, "30\n");
    assert_eq!(home.run(&["ask", "/tool b"]).await.out, "05:30\n");
}

#[tokio::test]
async fn two_asks_at_once_take_turns() {
    let (home, model) = (Home::new(), Model::start().await);
    home.save(
        "config.json",
        json!({ "baseUrl": model.url, "apiKey": KEY, "mode": "CHAT" }).to_string(),
    );
    model.always(|request| says(&request["messages"].as_array().unwrap().len().to_string()));
    let mut answers: Vec<_> =
        futures_util::future::join_all((0..4).map(|_| home.run(&["ask", "hi"])))
            .await
            .into_iter()
            .map(|it| it.out)
            .collect();
    answers.sort();
    assert_eq!(answers, ["2\n", "4\n", "6\n", "8\n"]);
}
