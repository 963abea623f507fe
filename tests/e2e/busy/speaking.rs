//! How answers read in a group.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use tokio::sync::Notify;

use crate::prelude::*;

const TABLE: &str = "| 商品 | 价格 |\n|---|--:|\n| 火锅 | 99 |";

fn kinds(sent: &Sent) -> Vec<&str> {
    sent.segments.as_array().unwrap().iter().map(|it| it["type"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn an_answer_quotes_its_question_only_if_others_came_between() {
    let world =
        World::start(json!({ "groups": { "301": { "replies": { "quote": false } } } }), &[]).await;
    for (chat, is_quoted) in [(GROUP, true), (Chat::Group(301), false)] {
        let release = Arc::<Notify>::default();
        world.model.will([says("yes").held_until(&release), says("no"), says("maybe")]);
        let ask = |user| world.person(user, chat).sends(json!([at(BOT), text(" well?")]));
        let questions = [20002, 20003, 20004].map(ask);
        world.person(ADMIN, chat).says("/whoami").hears_about("admin").await;
        release.notify_one();
        for (question, answer) in questions.into_iter().zip(["yes", "no", "maybe"]) {
            let sent = world.next_sent().await;
            assert_eq!((sent.quoted, sent.text.as_str()), (is_quoted.then_some(question), answer));
        }
    }
    world.model.will([says("alone")]);
    world.member().asks("and now?");
    assert_eq!(kinds(&world.next_sent().await), ["text"]);
}

#[tokio::test]
async fn a_mention_is_real_for_a_member_and_never_for_everyone() {
    let world = World::start(json!({}), &[]).await;
    world.peer.state.lock().qq.members.get_mut(&20003).unwrap()["card"] = "甲".into();
    world.model.will([says("@甲 和 @20002，还有 @99999 @全体成员 @all [CQ:at,qq=all]")]);
    world.member().asks("call them");
    let sent = world.next_sent().await;
    let rest = text("，还有 @99999 @全体成员 @all [CQ:at,qq=all]");
    assert_eq!(sent.segments, json!([at(20003), text(" 和 "), at(20002), rest]));
}

#[tokio::test]
async fn on_telegram_a_mention_matters_more_than_formatting() {
    let scene = Scene::start(&[Platform::Telegram], json!({}), &[]).await;
    scene.world.model.will([says("**Ask** @telegram:20002")]);
    scene.member().asks("who?").next().await;
    let sent = scene.api.calls("sendMessage").pop().unwrap().to_string();
    assert!(sent.contains("text_mention"), "{sent}");
}

#[tokio::test]
async fn a_name_in_code_calls_nobody() {
    let world = World::start(json!({}), &[]).await;
    world.peer.state.lock().qq.members.get_mut(&20003).unwrap()["card"] = "property".into();
    world.model.will([says("Use `@property`, @20002")]);
    world.member().asks("how?");
    assert_eq!(world.next_sent().await.segments, json!([text("Use @property, "), at(20002)]));
}

#[tokio::test]
async fn tables_formulas_and_long_code_become_pictures_in_their_place() {
    let world = World::start(json!({}), &[]).await;
    let code = format!("```py\n{}```", "print(1)\n".repeat(25));
    // The reply after it must not overtake the picture.
    let reply = |text: &str| json!({ "text": text, "endTurn": false });
    let answer =
        format!("Prices:\n\n|a|b|\n|-|-|\n|1|2|\n\nSo:\n\n$$\\frac{{a}}{{b}}$$\n\nRun:\n\n{code}");
    world.model.will([calls("reply", reply(&answer)), says("**Done**")]);
    world.member().asks("show me");
    let sent = world.next_sent().await;
    assert_eq!(
        kinds(&sent),
        ["text", "image", "text", "image", "text", "image"],
        "{}",
        world.log().text()
    );
    for picture in sent.segments.as_array().unwrap().iter().skip(1).step_by(2) {
        let data = picture["data"]["file"].as_str().unwrap().strip_prefix("base64://").unwrap();
        let picture = ::image::load_from_memory(&BASE64_STANDARD.decode(data).unwrap()).unwrap();
        assert!(picture.to_luma8().pixels().filter(|pixel| pixel.0[0] < 100).count() > 100);
    }
    world.member().hears("Done").await;
}

#[tokio::test]
async fn a_pictures_links_and_mentions_follow_it_and_one_faulty_formula_spoils_no_other() {
    let world = World::start(json!({}), &[]).await;
    let answer =
        "@20002 it is $\\frac{1}{2}$ or $\\nosuch x$, see https://a.example/x and `@b`\n\nBye";
    world.model.will([says(answer)]);
    world.member().asks("how much?");
    let sent = world.next_sent().await;
    assert_eq!(kinds(&sent), ["image", "at", "text", "text"]);
    assert!(sent.text.ends_with("@20002 https://a.example/x\nBye"), "{sent:?}");
}

#[tokio::test]
async fn what_cannot_be_drawn_goes_as_clean_text() {
    let world =
        World::start(json!({ "groups": { "301": { "replies": { "pictures": false } } } }), &[])
            .await;
    for (chat, answer, text) in [
        (Chat::Group(301), TABLE, "商品 │ 价格\n火锅 │ 99"),
        // No font has this character.
        (GROUP, "See:\n\n| a | b |\n|-|-|\n| \u{10fffd} | 2 |", "See:\n\na │ b\n\u{10fffd} │ 2"),
        // A picture would lack the cells that the header has no room for.
        (GROUP, "|a|b|\n|-|-|\n|x || y|or|", "a│b\nx ││ y│or"),
        (GROUP, "$$\\nosuchcommand x$$", "\\nosuchcommand x"),
    ] {
        world.model.will([says(answer)]);
        world.person(MEMBER, chat).asks("show me").hears(text).await;
    }
}

#[tokio::test]
async fn a_megabyte_of_markdown_is_cut_and_the_bot_goes_on() {
    let world = World::start(json!({ "streaming": false }), &[]).await;
    world.model.summarises_as("A list.");
    world.model.will([says(&"- **a** `b`\n".repeat(90_000))]);
    let answer = world.member().asks("a list").hears_about("[• a b\n• a b").await;
    assert!(answer.ends_with("[…]]"));
}

#[tokio::test]
#[ignore = "needs a Chinese font"]
async fn a_chinese_table_is_drawn_on_each_platform_and_check_finds_the_font() {
    for platform in [Platform::Qq, Platform::Telegram] {
        let scene = Scene::start(&[platform], json!({}), &[]).await;
        scene.world.model.will([says(TABLE)]);
        assert!(scene.member().asks("价格").next().await.has_picture);
        assert!(!scene.world.home.run(&["check"]).await.err.contains("font"));
    }
}
