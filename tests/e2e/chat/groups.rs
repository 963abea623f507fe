//! What differs between groups, and switches that last.

use crate::prelude::*;

const ECHO: (&str, &str) = (
    "scripts/echo.js",
    "vicky.command({ name: 'echo', execute(ctx, text) { ctx.sendGroupMessage('301', 'copy'); return text } });
     vicky.tool({ name: 'shout', execute: () => 1 });
     vicky.on('message', (ctx, { text }) => { if (text == 'knock') ctx.reply('who is there?') })",
);

#[tokio::test]
async fn the_file_gives_a_group_its_own_model_tools_and_scripts() {
    let group = json!({ "model": "small", "tools": { "*": false, "bot_info": true, "shout": true }, "scripts": { "echo": false } });
    let world = World::start(json!({ "groups": { "301": group } }), &[ECHO]).await;
    let other = world.person(MEMBER, Chat::Group(301));
    world.model.will([says("a"), calls("group_info", json!({})), says("b")]);
    world
        .member()
        .says("knock")
        .hears("who is there?")
        .await
        .says("/echo hi")
        .hears("hi")
        .await
        .asks("hi")
        .hears("a")
        .await;
    assert!(
        world.model.last_request()["model"] == "test"
            && world.model.offered().contains(&"shout".to_owned())
    );

    other.says("knock").says("/echo hi").asks("hi").hears("b").await;
    assert_eq!(
        (world.model.last_request()["model"].as_str(), world.model.offered()),
        (Some("small"), vec!["open_tools".to_owned()])
    );
    assert!(world.model.saw("system")[0].lines().any(|line| line == "- qq: bot_info"));
    assert!(world.model.saw("tool")[0].contains("not allowed"));
}

#[tokio::test]
async fn an_admins_command_changes_a_group_for_good_and_leaves_the_files_alone() {
    let settings = json!({ "groups": { "300": { "model": "small" } } });
    let mut world = World::start(settings.clone(), &[ECHO, ("cat.md", "You are a cat.")]).await;
    world.member().says("/group mode CHAT").hears_about("not allowed").await;
    for (command, answer) in [
        ("mode LOUD", "There is no LOUD, only: SILENT"),
        ("agentMd config.local.json", "only: cat.md"),
        ("tools.shuot off", "There is no shuot"),
        ("wake.chance 5", "for 5%, write 0.05"),
        ("colour blue", "Keys: enabled"),
        ("persona cat.md", "agentMd: \"cat.md\"\nmodel: \"small\" (from the file)"),
        ("mode chat", "mode: \"chat\""),
        ("model=large", "model: \"large\""),
        ("scripts.echo off", "scripts.echo: false"),
        ("wake.words 小薇，kitty", r#"wake.words: ["小薇","kitty"]"#),
    ] {
        world.admin().says(&format!("/group {command}")).hears_about(answer).await;
    }
    world.restart(Signal::KILL).await;
    world.model.will(["meow", "back"].map(says));
    world.member().says("knock").says("kitty?").hears("meow").await;
    assert!(
        world.model.saw("system")[0].starts_with("You are a cat.")
            && world.model.offered().is_empty()
    );
    assert_eq!(world.model.last_request()["model"], "large");
    assert_eq!(
        std::fs::read_to_string(world.home.path("config.local.json")).unwrap(),
        settings.to_string()
    );
    assert!(world.home.run(&["config"]).await.err.contains("an admin has set groups.300.mode"));

    world
        .owner()
        .says("/group 300 reset")
        .hears("What differs in group 300:\nmodel: \"small\" (from the file)")
        .await;
    world.member().says("kitty?").asks("hi").hears("back").await;
    world.admin().says("/group enabled off").answer().await;
    world.member().asks("hi");
    world.stays_silent().await;
}

#[tokio::test]
async fn tool_states_and_the_whitelist_last() {
    let mut world = World::start(json!({ "toolStates": { "bot_info": false } }), &[ECHO]).await;
    let manage = async |action, tool| {
        world.admin().uses("manage_tools", json!({ "action": action, "tool_name": tool })).await
    };
    assert_eq!(
        [manage("disable", "shout").await, manage("enable", "bot_info").await],
        ["shout is off", "bot_info is on"]
    );
    assert!(manage("disable", "manage_tools").await.contains("cannot switch itself off"));
    assert!(manage("list", "").await.contains("shout [off, member]"));
    assert!(
        world
            .person(ADMIN, Chat::Group(999))
            .uses("group_whitelist_add", json!({}))
            .await
            .contains("on the whitelist")
    );

    world.restart(Signal::KILL).await;
    world.model.will([says("welcome")]);
    world.person(STRANGER, Chat::Group(999)).asks("hi").hears("welcome").await;
    let request = world.model.last_request().to_string();
    assert!(request.contains("bot_info") && !request.contains("shout"), "{request}");
}

#[tokio::test]
async fn the_model_clears_a_private_context() {
    let world = World::start(json!({}), &[]).await;
    world.model.will([says("a"), calls("clear_context", json!({})), says("b")]);
    let person = world.person(MEMBER, Chat::Private(MEMBER)).says("old").hears("a").await;
    person.says("forget it").hears("The context is cleared.").await.says("new").hears("b").await;
    assert_eq!(world.model.saw("user"), ["new"]);
}
