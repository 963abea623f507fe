//! The options for a more human manner.

use crate::prelude::*;

#[tokio::test]
async fn a_short_answer_may_go_as_a_few_messages() {
    let world =
        World::start(json!({ "groups": { "300": { "replies": { "split": true } } } }), &[]).await;
    world.model.will([says("好呀！几点？"), says("好呀！几点？")]);
    world.member().asks("吃饭吗").hears("好呀！").await;
    let second = world.next_sent().await;
    assert_eq!((second.text.as_str(), second.quoted), ("几点？", None));
    world.person(MEMBER, Chat::Group(301)).asks("吃饭吗").hears("好呀！几点？").await;
}

#[tokio::test]
async fn a_cheaper_model_may_judge_when_to_join_in() {
    let settings = json!({
        "models": { "cheap": { "model": "small" } }, "backgroundModel": "cheap",
        "wake": { "judge": true, "judgeIntervalMs": 0 },
    });
    let world = World::start(settings, &[]).await;
    world.model.will([says("NO")]);
    world.member().says("nice weather");
    world.admin().polls("/why nice weather", "no moment to join in").await;
    let judgement = world.model.last_request();
    assert!(judgement["model"] == "small" && judgement["tools"].is_null(), "{judgement}");

    world.model.will([says("YES."), says("Try noodles.")]);
    world.member().says("what to eat?").hears("Try noodles.").await;
    assert_eq!(world.model.last_request()["model"], "test");
    assert_eq!(world.model.excerpts(), ["overheard user20002: nice weather"]);
    // Having spoken, it cools down.
    world.member().says("and to drink?");
    world.stays_silent().await;
    assert_eq!(world.model.requests().len(), 4);
}
