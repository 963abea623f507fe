//! The tree of a conversation.

use crate::prelude::*;

/// What the model is then asked with.
async fn context_at(world: &World, person: Person<'_>, question: &str) -> String {
    world.model.will([says("ok")]);
    person.asks(question).hears("ok").await;
    world.model.saw("user").join(" ")
}

#[tokio::test]
async fn sessions_are_named_listed_and_resumed_after_a_restart() {
    let mut world = World::start(json!({}), &[]).await;
    let me = world.person(MEMBER, Chat::Private(MEMBER));
    me.says("/session").hears("▶ first").await;
    context_at(&world, me, "apples").await;
    me.says("/session name 水果").hears("Now in session first (水果), after: apples").await;
    let id = me
        .says("/new")
        .hears_about("Now in session ")
        .await
        .replace("Now in session ", "")
        .replace('.', "");
    assert_eq!(context_at(&world, me, "trains").await, "trains");

    world.restart(Signal::KILL).await;
    let me = world.person(MEMBER, Chat::Private(MEMBER));
    let list = me.says("/sessions").hears_about(&format!("▶ {id} ")).await;
    assert!(list.contains(" trains\n· first (水果) ") && list.ends_with(" apples"), "{list}");
    me.says("/session resume 水果").answer().await;
    assert_eq!(context_at(&world, me, "pears").await, "apples pears");
    me.says(&format!("/session resume {}", id.to_uppercase().get(..4).unwrap())).answer().await;
    assert_eq!(context_at(&world, me, "buses").await, "trains buses");

    me.says("/session name 水果").answer().await;
    me.says("/session resume 水果").hears_about("more than one").await;
    me.says("/session resume zz").hears("There is no such session.").await;
    me.says(&format!("/new {}", "长".repeat(65))).hears_about("1 to 64 characters").await;
    world.owner().says(&format!("/session resume {id}")).hears("There is no such session.").await;
    world.member().says("/new").hears_about("only its moderators and admins").await;
    for command in ["/session", "/session resume first", "/ctx drop"] {
        world.member().says(command).hears_about("only admins").await;
    }
}

#[tokio::test]
async fn a_fork_and_a_move_lose_no_branch() {
    let world = World::start(json!({}), &[]).await;
    let me = world.admin();
    for question in ["a", "b", "c"] {
        context_at(&world, me, question).await;
    }
    me.says("/session goto #1").hears("Now in session first, after: a").await;
    assert_eq!(context_at(&world, me, "x").await, "a x");
    let tree =
        "● #1 user10001: a\n○ #3 user10001: b\n○ #5 user10001: c\n● #8 (after #1) user10001: x";
    me.says("/session tree").hears(tree).await;
    me.says("/session goto 2").hears("There is no such turn here.").await;
    me.says("/session goto two").hears_about("Give a turn's number").await;

    me.says("/session fork 5").hears_about("after: c").await;
    me.says("/ctx drop 3").hears("That turn has left the context.").await;
    assert_eq!(context_at(&world, me, "d").await, "a c d");
    me.says("/session stats")
        .hears_about("Turns: 4, speakers: 1\nModel answers: 4\nTool calls: 0")
        .await;
    me.says("/session resume fir").answer().await;
    assert_eq!(context_at(&world, me, "y").await, "a x y");
    me.says("/session goto 0").hears("Now in session first.").await;
    assert_eq!(context_at(&world, me, "z").await, "z");
}

#[tokio::test]
async fn a_script_sees_each_move_and_may_forbid_it() {
    let hook = "vicky.on('beforeFork', (ctx, e) => { ctx.reply(JSON.stringify(e)); return e.action != 'navigate' })";
    let world = World::start(json!({}), &[("scripts/hook.js", hook)]).await;
    context_at(&world, world.admin(), "a").await;
    world
        .admin()
        .says("/session goto 0")
        .hears(r#"{"action":"navigate","turn":null}"#)
        .await
        .hears("A script has kept the context.")
        .await;
    world
        .admin()
        .says("/session fork 1")
        .hears(r#"{"action":"fork","turn":1}"#)
        .await
        .hears_about("Now in session")
        .await;
}

#[tokio::test]
async fn an_export_holds_summarised_turns_too_and_text_stays_text() {
    let markup = "</pre><script>alert(1)</script> & <img src=x>";
    let world =
        World::start(json!({}), &[("scripts/echo.js", "execute = (ctx, { text }) => text")]).await;
    world.model.will([
        calls("echo", json!({ "text": markup })).and_calls(markup, json!({})),
        says("**shown**"),
        says("ok"),
        says("Gist."),
    ]);
    world.admin().asks(markup).hears("shown").await.asks("later").hears("ok").await;
    world.admin().says("/ctx compact").answer().await;
    world.admin().says("/session name </title><b>").answer().await;
    world.admin().says("/session export").hears_about("data/exports/group-300-first.html").await;
    let page =
        std::fs::read_to_string(world.home.path("data/exports/group-300-first.html")).unwrap();
    assert!(
        page.matches("&lt;/pre&gt;&lt;script&gt;alert(1)&lt;/script&gt; &amp; ").count() >= 4
            && page.contains("later"),
        "{page}"
    );
    assert!(["<script", "<img", "<b>"].iter().all(|tag| !page.contains(tag)), "{page}");
    world
        .person(MEMBER, Chat::Private(MEMBER))
        .says("/session export")
        .hears("Only admins can export.")
        .await;
}
