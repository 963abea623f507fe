//! `vicky new`

use crate::prelude::*;

#[tokio::test]
async fn it_writes_a_crate_that_depends_on_this_source_and_overwrites_nothing() {
    let home = Home::new();
    let source = repository().to_str().unwrap();
    assert_eq!(home.run(&["new", "tea-bot/", "--source", source]).await.code, 0);
    let read =
        |file: &str| std::fs::read_to_string(home.path("").with_file_name("tea-bot").join(file));
    let manifest = read("Cargo.toml").unwrap();
    assert!(manifest.contains("name = \"tea-bot\""), "{manifest}");
    assert!(manifest.contains(&format!("vicky-bot = {{ path = \"{source}/bot\" }}")), "{manifest}");
    assert!(read("src/main.rs").unwrap().contains("use tea_bot as _;"));
    assert!(!home.path("").exists(), "it has no use for a config directory");

    for (arguments, fault) in [
        (&["new", "tea-bot"][..], "is there already"),
        (&["new", "茶"], "cannot name a crate"),
        (&["new", "7up"], "cannot name a crate"),
        (&["new", "match"], "needs the name"),
        (&["new", "vicky"], "needs the name"),
        (&["new", "other", "--source", "."], "does not hold Vicky's source"),
    ] {
        let done = home.run(arguments).await;
        assert!(done.code == 1 && done.err.contains(fault), "{done:?}");
    }
}

#[tokio::test]
#[ignore = "needs TEST_NEW_BOT, the program of a crate that `vicky new` has written"]
async fn the_new_crates_tool_answers_a_group_with_the_callers_id_in_silent() {
    let program = std::env::var("TEST_NEW_BOT").expect("`.ci/run` shows how to build it");
    let world = World::on_starter_in(Home::of(program), json!({ "mode": "SILENT" })).await;
    world.model.will([says("Let me look.").and_calls("order", json!({ "id": 7 }))]);
    world.member().asks("where is order 7?").hears("20002, order 7 has shipped.").await;
    // The starter's scripts run in child processes of this program.
    world.member().says("/choose tea tea").hears_about("tea").await;
}
