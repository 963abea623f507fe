//! Commands, as members find and type them.

use crate::prelude::*;

#[tokio::test]
async fn help_is_written_for_whoever_asks() {
    let world = World::on_starter(json!({ "oneBot": { "sendIntervalMs": 0 } })).await;
    let help = world.member().says("/help").hears_about("直接 @ 我").await;
    assert!(help.lines().count() <= 15 && help.find("/roll") < help.find("/forget"), "{help}");
    for name in ["/approve", "/pair", "/session", "/new", "/group", "/why"] {
        assert!(!help.contains(name), "{name} is in {help}");
    }
    world.member().says("/帮助").hears(&help).await.says("／菜单").hears(&help).await;
    world.member().says("/help all").hears_about("/approve").await;
    assert!(!world.member().says("/help /roll").hears_about("/roll").await.contains("/forget"));
    world.member().says("/help forget").hears_about("/forget all").await;
    world.member().says("/help model").hears_about("没有你能用的命令 /model").await;
    world.admin().says("/help").hears_about("/model").await;
}

#[tokio::test]
async fn a_script_may_have_the_chinese_names_of_help() {
    let script = r#"vicky.command({ name: "菜单", execute: () => "noodles" });"#;
    let world = World::start(json!({}), &[("scripts/menu.js", script)]).await;
    world.member().says("/菜单").hears("noodles").await.says("/帮助").hears_about("/菜单").await;
}

#[tokio::test]
async fn a_command_beside_a_picture_runs_and_a_path_is_a_question() {
    let script = r#"vicky.command({ name: "摸", execute: (ctx) => ctx.message });"#;
    let world = World::start(json!({}), &[("scripts/pat.js", script)]).await;
    let (command, picture) = (text("/摸"), image("http://127.0.0.1:1/a.jpg"));
    for message in [
        json!([command, picture]),
        json!([picture, command]),
        json!([at(BOT), text(" "), picture, command]),
    ] {
        assert_eq!(world.member().posts(message).answer().await, "/摸 [image]");
    }
    for question in ["/etc 是干什么的？", "/etc是干什么的"] {
        assert!(world.member().tells(question).await.contains(question));
    }
    world.member().asks("/rol").hears_about("There is no command /rol").await;
}
