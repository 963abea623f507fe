use std::sync::Arc;

use crate::prelude::*;

#[tokio::test]
async fn a_mention_is_answered_and_chatter_is_not() {
    let world = World::start(json!({}), &[("AGENT.md", "You are a cat.")]).await;
    world.model.will([says("喵, hello")]);
    let id = world.member().sends(json!([at(BOT), text(" 你好")]));
    world.member().hears("喵, hello").await;
    assert!(world.model.saw("system")[0].starts_with("You are a cat.\n\n# Where you are"));
    let said = world.model.last_request()["messages"][1]["content"].to_string();
    assert!(
        said.ends_with(&format!(
            r#"+08:00 ref={id} user=20002 role=member name=\"user20002\"]\n你好""#
        )),
        "{said}"
    );

    world.member().says("nice weather").posts(json!([at(ADMIN), text(" not for the bot")]));
    world
        .member()
        .posts(json!([{ "type": "at", "data": { "qq": "all" } }, text(" everyone")]))
        .posts(json!([]));
    world.stays_silent().await;
}

#[tokio::test]
async fn only_listed_chats_and_admins_are_heard() {
    let world = World::start(json!({}), &[]).await;
    world.person(MEMBER, Chat::Group(999)).asks("hi").says("/help");
    world.person(STRANGER, Chat::Private(STRANGER)).says("hi").says("/help");
    world.person(BOT, GROUP).asks("my own echo").says("/help");
    world.stays_silent().await;
    world.log().shows("ignoring group:999, which is not in oneBot.groupWhitelist").await;

    world.model.will(["a", "b", "c", "d"].map(says));
    world.person(STRANGER, GROUP).asks("hi").hears("a").await;
    world.person(MEMBER, Chat::Private(MEMBER)).says("hi").hears("b").await;
    world.person(ADMIN, Chat::Private(ADMIN)).says("hi").hears("c").await;
    world.person(ADMIN, Chat::Group(999)).asks("hi").hears("d").await;
}

#[tokio::test]
async fn cq_strings_come_in_and_no_text_goes_out_as_a_code() {
    let world = World::start(json!({ "streaming": false }), &[]).await;
    world.model.will([says("[CQ:at,qq=all] hi"), says("yes?")]);
    world.member().posts(
        format!("[CQ:reply,id=-5][CQ:at,qq={BOT}] a &#91;b&#93; [CQ:at,qq=7][CQ:image,file=x]")
            .into(),
    );
    assert_eq!(world.next_sent().await.segments, json!([text("[CQ:at,qq=all] hi")]));
    world.member().posts(json!([at(BOT)])).hears("yes?").await;
    assert_eq!(
        world.model.saw("user"),
        [
            "a [b] @7[image]\n[The program] An image came with this, which you cannot see.",
            "[an @ of you, with no text]"
        ]
    );
}

#[tokio::test]
async fn a_chat_waits_for_its_turn_while_others_go_on() {
    let (world, release) = (World::start(json!({}), &[]).await, Arc::default());
    world.model.will([says("first").held_until(&release), says("elsewhere"), says("second")]);
    world.member().asks("1").asks("2");
    eventually(|| "the first request".into(), || world.model.requests().len() == 1).await;
    world.person(MEMBER, Chat::Group(301)).asks("3").hears("elsewhere").await;
    world.member().says("/help all").hears_about("/ctx").await;
    release.notify_one();
    world.member().hears("first").await.hears("second").await;
    assert_eq!(world.model.saw("user"), ["1", "2"]);
}

#[tokio::test]
async fn history_survives_a_stop_and_a_kill_in_the_middle_of_a_call() {
    let hang = "async function execute(ctx) { ctx.reply('working'); await new Promise(() => {}) }";
    let mut world = World::start(json!({}), &[("scripts/hang.js", hang)]).await;
    world.model.will([says("noted"), calls("hang", json!({})), says("cut off"), says("back")]);
    world.member().asks("remember 42").hears("noted").await;
    world.restart(Signal::TERM).await;
    world.member().asks("work").hears("working").await;
    world.restart(Signal::KILL).await;
    world.member().hears("cut off").await.asks("well?").hears("back").await;
    assert_eq!(world.model.saw("user"), ["remember 42", "work", "well?"]);
    assert!(world.model.saw("tool")[0].contains("outcome unknown"));
}

#[tokio::test]
async fn a_stop_lets_the_running_turn_answer() {
    let (mut world, release) = (World::start(json!({}), &[]).await, Arc::default());
    world.model.will([says("last words").held_until(&release)]);
    world.member().asks("hi");
    eventually(|| "the request".into(), || world.model.requests().len() == 1).await;
    world.bot.signal(Signal::INT);
    world.log().shows("stopping").await;
    release.notify_one();
    world.member().hears("last words").await;
    assert!(world.bot.end().await.success());
}

#[tokio::test]
async fn a_failing_model_gets_one_line_in_the_chat_and_its_cause_in_the_log() {
    let world = World::start(json!({}), &[]).await;
    let page = format!("<html>Bad Gateway for {KEY}</html>");
    world.model.will([
        fails(502, &page),
        fails(502, &page),
        fails(502, &page),
        fails(429, ""),
        says("recovered"),
    ]);
    let line = world.member().asks("one").hears_about("The model is not available. (error ").await;
    let id = line.trim_end_matches(')').rsplit(' ').next().unwrap();
    world.log().shows(&format!("error {id}: ")).await;
    world.log().shows("HTTP 502: <html>Bad Gateway for ***").await;
    world.member().asks("two").hears("recovered").await;
    assert_eq!(world.model.saw("user"), ["one", "two"]);
}

#[tokio::test]
async fn a_wrong_key_is_named_as_that_and_never_shown() {
    let world = World::start(json!({ "apiKey": "sk-wrong-key", "language": "zh-CN" }), &[]).await;
    world.member().asks("hi").hears_about("模型服务拒绝了 API 密钥").await;
    world.log().shows("HTTP 401: Incorrect API key provided: Bearer ***").await;
    assert!(!world.log().text().contains("trying again"));
}

#[tokio::test]
async fn a_risky_script_tool_waits_for_its_owner() {
    let kick = "role = 'admin'; risky = true; function execute(ctx, args) return { userReply = 'kicked ' .. args.who } end";
    let world = World::start(json!({}), &[("scripts/kick.lua", kick)]).await;
    let call = || calls("kick", json!({ "who": "7" }));
    world.model.will([call(), says("I may not"), call(), says("waiting"), says("done")]);
    world.member().asks("kick 7").hears("I may not").await;
    assert!(!world.model.offered().contains(&"kick".to_owned()));

    let question = world.admin().asks("do it").hears_about("kick\n│ who: 7").await;
    world.admin().hears("waiting").await;
    let approve = format!(
        "/approve {}",
        question.split("/approve ").nth(1).unwrap().split(' ').next().unwrap()
    );
    world.member().says(&approve).hears_about("Nothing waits").await;
    world.admin().says(&approve).hears("kicked 7").await.hears("done").await;
}
