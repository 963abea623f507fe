use crate::prelude::*;

const ECHO: &str = r#"
    vicky.command({ name: "echo", aliases: ["e"], description: "Say it back", execute: (ctx, text) => text });
    vicky.command({ name: "secret", role: "admin", execute: () => "4711" });
    vicky.tool({
        name: "add",
        parameters: { properties: { a: { type: "number" }, b: { type: "number" } }, required: ["a", "b"] },
        execute: (ctx, { a, b }) => a + b,
    });"#;

#[tokio::test]
async fn commands_need_no_mention_and_an_unknown_one_is_ignored_without_it() {
    let world = World::start(json!({}), &[("scripts/echo.js", ECHO)]).await;
    world.member().says("/echo a  b").hears("a  b").await.asks("/e c").hears("c").await;
    world.member().says("/weather");
    world.stays_silent().await;
    world.member().asks("/weather").hears("There is no command /weather. /help lists them.").await;
    world.person(MEMBER, Chat::Private(MEMBER)).says("/weather").hears_about("no command").await;
}

#[tokio::test]
async fn help_lists_what_the_speaker_may_use() {
    let world = World::start(json!({}), &[("scripts/echo.js", ECHO)]).await;
    let for_members = world.member().says("/h").hears_about("/echo /e - Say it back").await;
    assert!(!for_members.contains("/secret") && !for_members.contains("/tool"), "{for_members}");
    world.admin().says("/help").hears_about("\n/secret\n").await;
    world.member().says("/secret").hears("You are not allowed to use that command.").await;
}

#[tokio::test]
async fn clearing_a_groups_context_is_for_admins_and_lasts() {
    let mut world = World::start(json!({}), &[]).await;
    world.model.will(["a", "b"].map(says));
    world.member().asks("old").hears("a").await;
    world.member().says("/ctx clear").hears_about("only its moderators and admins").await;
    world.member().says("/ctx").hears_about("(turns: 1 / 50)").await;
    world
        .person(MEMBER, Chat::Private(MEMBER))
        .says("/ctx clear")
        .hears("The context is cleared.")
        .await;
    world.admin().says("/ctx clear").hears("The context is cleared.").await;
    world.restart(Signal::KILL).await;
    world.member().asks("new").hears("b").await;
    assert_eq!(world.model.saw("user"), ["new"]);
}

#[tokio::test]
async fn an_admin_calls_a_tool_directly() {
    let world = World::start(json!({ "builtinTools": false }), &[("scripts/echo.js", ECHO)]).await;
    world.admin().says(r#"/tool add {"a": 1, "b": 2}"#).hears("3").await;
    world.admin().says("/tool add a=1.5 b=2").hears("3.5").await;
    world.admin().says("/tool add a=x b=2").hears_about("`a`").await;
    world.admin().says("/tool").hears_about("one of: add, at_member").await;
    world.admin().says("/tool current_time").hears_about("switched off here").await;
    world.member().says("/tool add a=1 b=2").hears_about("not allowed").await;
}
