//! Who is heard, what the model is shown, and what reaches the chat.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};

use crate::prelude::*;

on_every_platform!(
    a_mention_a_reply_and_a_private_message_wake_the_bot,
    only_listed_chats_and_admins_are_heard,
    pictures_and_files_reach_the_model,
    a_picture_reaches_the_chat,
    only_the_models_text_is_read_as_markdown,
    a_long_answer_arrives_whole_and_in_order,
    stored_questions_are_answered_in_order_after_a_kill,
);

async fn a_mention_a_reply_and_a_private_message_wake_the_bot(platform: Platform) {
    let scene = Scene::start(&[platform], json!({}), &[]).await;
    let model = &scene.world.model;
    model.will(["noodles", "they are quick", "hello"].map(says));
    let answer = scene.member().says("lunch?").asks("what shall we eat?").next().await;
    assert_eq!(model.saw("user"), ["what shall we eat?"]);
    assert_eq!(model.excerpts(), ["overheard user20002: lunch?"]);

    scene.member().replies(&answer, "why?").hears("they are quick").await;
    let excerpts = model.excerpts();
    assert!(excerpts[0].starts_with("quoted") && excerpts[0].ends_with("noodles"), "{excerpts:?}");

    scene.private(MEMBER).says("hi").hears("hello").await;
    assert_eq!(model.saw("user"), ["hi"]);
}

async fn only_listed_chats_and_admins_are_heard(platform: Platform) {
    let scene = Scene::start(&[platform], json!({}), &[]).await;
    scene.private(STRANGER).says("hi").says("/help");
    scene.person(MEMBER, Chat::Group(999)).asks("hi").says("/whoami");
    scene.person(ADMIN, Chat::Group(999)).tells("an admin is heard anywhere").await;
    scene.person(STRANGER, GROUP).tells("so is anyone in a listed group").await;
    assert_eq!(scene.world.model.requests().len(), 2);
}

async fn pictures_and_files_reach_the_model(platform: Platform) {
    let scene = Scene::start(&[platform], json!({}), &[]).await;
    scene.member().shows(&picture(image::ImageFormat::Png, 8, 6)).tells("what is it?").await;
    assert_eq!(scene.world.model.pictures(), ["Png 8x6"]);
    let request = scene.member().uploads("notes.txt", "buy milk").tells("read it").await;
    assert!(scene.world.model.excerpts().contains(&"attached notes.txt: buy milk".to_owned()));
    assert_no_secret(&request);
}

async fn a_picture_reaches_the_chat(platform: Platform) {
    let data = BASE64_STANDARD.encode(picture(image::ImageFormat::Png, 8, 6));
    let script = format!(
        "vicky.command({{ name: 'draw', execute: () => ['a square', {{ type: 'image', data: {{ file: 'base64://{data}' }} }}] }})"
    );
    let scene = Scene::start(&[platform], json!({}), &[("scripts/draw.js", &script)]).await;
    let heard = scene.member().says("/draw").next().await;
    assert!(heard.has_picture && heard.text.starts_with("a square"), "{heard:?}");
}

async fn only_the_models_text_is_read_as_markdown(platform: Platform) {
    let echo = "vicky.command({ name: 'echo', execute: (ctx, text) => text })";
    let scene = Scene::start(&[platform], json!({}), &[("scripts/echo.js", echo)]).await;
    let markup = "**a** <b>b</b> [CQ:at,qq=all] &amp;";
    scene.member().says(&format!("/echo {markup}")).hears(markup).await;
    scene.world.model.will([says(markup)]);
    scene.member().asks("hi").hears("a <b>b</b> [CQ:at,qq=all] &amp;").await;
}

async fn a_long_answer_arrives_whole_and_in_order(platform: Platform) {
    let settings = json!({ "oneBot": { "mergeLongMessages": false } });
    let scene = Scene::start(&[platform], settings, &[]).await;
    let long = String::from_iter((0..1200).map(|number| format!("第{number}句😀。")));
    scene.world.model.will([says(&long)]);
    let (member, mut pieces) = (scene.member().asks("go on"), Vec::<String>::new());
    while pieces.concat().len() < long.len() {
        pieces.push(member.next().await.text);
    }
    assert!(pieces.len() > 2 && pieces.concat() == long, "{pieces:?}");
}

async fn stored_questions_are_answered_in_order_after_a_kill(platform: Platform) {
    let mut scene = Scene::start(&[platform], json!({ "followUp": "one-at-a-time" }), &[]).await;
    scene.world.model.will([says("never").held_until(&Arc::default())]);
    // A command does not wait for turns, so its answer shows that both questions are stored.
    scene.member().asks("one").asks("two").says("/whoami").next().await;
    scene.world.model.has_had(1).await;
    scene.world.model.will(["first", "second"].map(says));
    scene.restart(Signal::KILL).await;
    scene.member().hears("first").await.hears("second").await;
    assert_eq!(scene.world.model.saw("user"), ["one", "two"]);
    scene.stays_silent().await;
}
