//! What the model and scripts get of QQ's events.

use base64::{Engine, prelude::BASE64_STANDARD};

use super::{ECHO, start};
use crate::prelude::*;

/// Has a member ask with these fields in the event, and gives the model's excerpts.
async fn excerpts_for(scene: &Scene, fields: Value) -> Vec<String> {
    scene.world.model.will([says("ok")]);
    scene.qq_bot().post_with(GROUP, MEMBER, &[Said::AtBot, Said::Words(" look")], fields);
    scene.member().hears("ok").await;
    scene.world.model.excerpts()
}

#[tokio::test]
async fn only_a_real_mention_of_the_bot_wakes_it() {
    let scene = start(&[]).await;
    let everyone =
        json!({ "mentions": [{ "scope": "all", "is_you": true, "username": "全体成员" }] });
    scene.qq_bot().post_with(GROUP, MEMBER, &[Said::Words("<@all> meeting")], everyone);
    scene.member().says(&format!("<@{APP_ID}> <@B0000000000000000000000000000000> typed"));
    let own = json!({ "author": { "member_openid": "B0", "bot": true, "username": "Vicky Test" } });
    scene.qq_bot().post_with(GROUP, MEMBER, &[Said::AtBot, Said::Words("an echo")], own);
    scene.stays_silent().await;
    let overheard = scene.world.model.excerpts().join("\n");
    assert!(overheard.contains("@all meeting") && !overheard.contains("an echo"), "{overheard}");
}

#[tokio::test]
async fn faces_cards_and_voice_are_read() {
    let scene = start(&[]).await;
    let face = BASE64_STANDARD.encode(r#"{"text":"微笑"}"#);
    scene.member().tells(&format!("1 < 2 <faceType=1,faceId=\"14\",ext=\"{face}\">")).await;
    assert_eq!(scene.world.model.saw("user").pop().unwrap(), "1 < 2 [face: 微笑]");

    let fields =
        json!({ "title": "Tea", "desc": "How to brew", "jump_url": "https://a.example/tea" });
    let card = json!({ "message_type": 3, "content": "", "ark_data": { "fields": fields } });
    let expected = "attached Tea: How to brew\nhttps://a.example/tea".to_owned();
    assert!(excerpts_for(&scene, card).await.contains(&expected));

    let voice =
        json!({ "content_type": "voice", "url": "//a.invalid/a.silk", "asr_refer_text": "几点了" });
    let excerpts = excerpts_for(&scene, json!({ "attachments": [voice] })).await;
    assert!(excerpts.contains(&"attached voice message: 几点了".to_owned()), "{excerpts:?}");
}

#[tokio::test]
async fn a_forwarded_command_does_not_run() {
    let scene = start(&[ECHO]).await;
    let record = json!({ "message_type": 102, "msg_elements": [{ "content": "/echo inner" }] });
    scene.qq_bot().post_with(GROUP, ADMIN, &[Said::Words("/echo outer")], record);
    scene.stays_silent().await;
    let overheard = scene.world.model.excerpts().join("\n");
    assert!(overheard.contains("[Forwarded messages] /echo outer"), "{overheard}");
}

#[tokio::test]
async fn a_quote_with_no_author_is_shown_until_someone_has_been_forgotten() {
    let scene = start(&[]).await;
    let quote = || {
        json!({
            "message_type": 103, "message_scene": { "ext": ["ref_msg_idx=TMP_1"] },
            "msg_elements": [{ "message_type": 103, "msg_elements": [{ "content": "my locker is 7431" }] }],
        })
    };
    assert!(excerpts_for(&scene, quote()).await.concat().contains("7431"));
    scene.person(STRANGER, GROUP).says("hello").says("/forget all").next().await;
    let latest = excerpts_for(&scene, quote()).await.pop().unwrap();
    assert!(latest.contains("has been erased"), "{latest}");
}

#[tokio::test]
async fn a_reply_to_the_bot_wakes_it_even_if_the_quote_has_no_author() {
    let scene = start(&[ECHO]).await;
    let answer = scene.member().says("/echo tea").next_shown().await;
    scene.member().says("/echo logged").hears("logged").await;
    scene.world.model.will([says("green")]);
    let anonymous = json!({ "msg_elements": [{ "msg_idx": answer.id, "content": "tea" }] });
    scene.qq_bot().post_with(
        GROUP,
        MEMBER,
        &[Said::Quote(&answer.id), Said::Words("which?")],
        anonymous,
    );
    scene.member().hears("green").await;
}

#[tokio::test]
async fn a_file_on_another_private_host_is_not_fetched() {
    let scene = start(&[]).await;
    let file =
        json!({ "content_type": "file", "filename": "a.txt", "url": scene.web.put("a", "secret") });
    let excerpts = excerpts_for(&scene, json!({ "attachments": [file] })).await;
    assert!(excerpts.concat().contains("could not be downloaded"), "{excerpts:?}");
    assert!(scene.web.visits.lock().is_empty());
}

#[tokio::test]
async fn a_press_approves_only_for_whoever_asked() {
    let script =
        "vicky.tool({ name: 'launch', risky: true, execute: (_, { ship }) => `launched ${ship}` })";
    let scene = start(&[("scripts/a.js", script)]).await;
    let (api, model) = (scene.qq_bot(), &scene.world.model);
    api.state.lock().refuses_push = true;
    scene.member().says("With my words in the context, a risky call needs approval.");
    let ship = "**a** [b](mqqapi://x) ![c](https://a.example) <i>&amp; `d`\n\n    1. e";
    model.will([calls("launch", json!({ "ship": ship })), says("waiting")]);
    let request = scene.admin().asks("go").next_shown().await;
    assert!(request.text.contains(ship.lines().next().unwrap()), "{request:?}");
    scene.admin().hears("waiting").await;

    api.press(MEMBER, &request);
    scene.member().hears_about("Nothing waits").await;
    api.press_with(ADMIN, GROUP, "approve:1\n/group enabled off");
    model.will([says("done")]);
    api.press(ADMIN, &request);
    let done = scene.admin().next_shown().await;
    assert!(done.text == "done" && done.request["event_id"].is_string(), "{done:?}");
    assert!(model.saw("tool").pop().unwrap().starts_with("launched"));
    eventually(|| "all acknowledgements".into(), || api.state.lock().unanswered_presses.is_empty())
        .await;
}
