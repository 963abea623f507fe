//! How the model's words arrive in a chat.

use crate::prelude::*;

const LONG: &str = "The first paragraph.\n\nThe second one.";

#[tokio::test]
async fn the_models_markdown_is_cleaned_and_a_scripts_text_is_not() {
    let world = World::start(
        json!({}),
        &[("scripts/raw.js", "execute = () => ({ userReply: '**raw**' })")],
    )
    .await;
    world.model.will([
        calls("raw", json!({})),
        says("## Done\n- see `a_b`"),
        calls("reply", json!({ "text": "**hi**" })),
    ]);
    world.member().asks("go").hears("**raw**").await.hears("Done\n• see a_b").await;
    world.member().asks("again").hears("hi").await;
}

#[tokio::test]
async fn a_long_answer_is_merged_with_its_pieces_as_the_fallback() {
    let world = World::start(json!({ "oneBot": { "maxMessageChars": 30 } }), &[]).await;
    world.model.will([LONG; 3].map(says));
    world.member().asks("merged").hears("[The first paragraph.][The second one.]").await;

    // The second comes from the step before the posting, so its timeout leaves no doubt.
    for failure in ["refused", "发送伪造合并转发消息失败: Error: Timeout: sendSsoCmdReqByContend"]
    {
        world.peer.state.lock().merging_fails = Some(failure);
        world
            .member()
            .asks("plain")
            .hears("The first paragraph.")
            .await
            .hears("The second one.")
            .await;
    }
}

#[tokio::test]
async fn a_merged_message_in_doubt_goes_in_pieces_only_if_it_has_not_arrived() {
    let world = World::start(json!({ "oneBot": { "maxMessageChars": 30 } }), &[]).await;
    for failure in [
        "Timeout: NTEvent sendMsg",
        "发送转发消息（res_id：x 失败",
        "消息体无法解析, 请检查是否发送了不支持的消息类型",
        "未知错误，可能操作超时",
    ] {
        world.peer.state.lock().sending_fails = Some(failure);
        world.model.will([says(LONG)]);
        world.member().asks("arrives").hears("[The first paragraph.][The second one.]").await;
        world.peer.state.lock().sending_fails = None;
        world.stays_silent().await;
    }
    world.peer.state.lock().merging_fails = Some("Timeout: NTEvent sendMsg");
    world.model.will([says(LONG)]);
    world.member().asks("lost").hears("The first paragraph.").await.hears("The second one.").await;
}

#[tokio::test]
async fn a_turn_says_nothing_twice_but_a_command_may() {
    let twice = "vicky.command({ name: 'twice', execute(ctx) { ctx.reply('ho'); return 'ho' } })";
    let world = World::start(json!({}), &[("scripts/a.js", twice)]).await;
    let reply = || calls("reply", json!({ "text": "hi", "endTurn": false }));
    world.model.will([reply(), reply(), says("**hi**"), says("hi")]);
    world.member().asks("greet").hears("hi").await.asks("once more").hears("hi").await;
    world.stays_silent().await;
    world.member().says("/twice").hears("ho").await.hears("ho").await;
}

#[tokio::test]
async fn a_model_that_keeps_sending_is_capped_and_repeats_nothing_elsewhere() {
    let world = World::start(json!({}), &[]).await;
    let flood = (0..40).fold(Move::default(), |it, number| {
        it.and_calls("at_member", json!({ "targetId": MEMBER, "text": number }))
    });
    world.model.will([flood, says("3"), says("next")]);
    world.member().asks("flood").asks("again");
    for number in 0..15 {
        world.member().hears(&format!("@20002 {number}")).await;
    }
    world.member().hears("next").await;

    let send =
        || calls("send_message", json!({ "chatType": "group", "targetId": 301, "content": "hi" }));
    world.model.will([send(), send(), says("done")]);
    world.owner().says("greet them");
    world.person(MEMBER, Chat::Group(301)).hears("hi").await;
    world.owner().hears("done").await;
}
