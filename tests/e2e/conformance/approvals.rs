//! Requests for approval, and the ways to answer them.

use crate::prelude::*;

on_every_platform!(
    only_whoever_asked_can_approve_a_risky_call,
    the_calls_of_one_step_share_a_request_that_a_reply_approves,
    a_reply_approves_the_request_that_it_quotes_and_no_other,
    a_bare_approve_needs_one_request_that_has_gone_out,
    a_long_request_is_shown_whole,
    a_no_in_reply_and_stop_withdraw_a_request,
    approved_calls_run_in_their_order_until_one_fails,
);

const LAUNCH: &str = "vicky.tool({
    name: 'launch', description: 'Launch a ship.', risky: true, execute: (_, { ship }) => `launched ${ship}`,
})";

async fn with_chatter(platform: Platform, settings: Value) -> Scene {
    let scene = Scene::start(&[platform], settings, &[("scripts/a.js", LAUNCH)]).await;
    scene.member().says("With my words in the context, a risky call needs approval.");
    scene
}

fn launch(ship: &str) -> Move {
    calls("launch", json!({ "ship": ship }))
}

/// Has the model make `step` in the admin's turn, and gives the request.
async fn request_for(scene: &Scene, step: Move) -> Heard {
    scene.world.model.will([step, says("waiting")]);
    let request = scene.admin().asks("go").next().await;
    scene.admin().hears("waiting").await;
    request
}

fn code_in(request: &Heard) -> &str {
    request.text.split("/approve ").nth(1).unwrap().split(' ').next().unwrap()
}

fn launched(scene: &Scene) -> Vec<String> {
    let results = scene.world.model.saw("tool");
    results.iter().filter_map(|result| Some(result.strip_prefix("launched ")?.to_owned())).collect()
}

async fn only_whoever_asked_can_approve_a_risky_call(platform: Platform) {
    let scene = with_chatter(platform, json!({})).await;
    let request = request_for(&scene, launch("A")).await;
    let command = format!("/approve {}", code_in(&request));
    scene.member().says(&command).hears_about("Nothing waits").await;
    scene.member().says("/approve").hears_about("Nothing waits").await;
    scene.member().replies(&request, "同意").hears_about("Nothing waits").await;
    scene.world.model.will([says("done")]);
    scene.admin().says(&command).hears("done").await;
    assert_eq!(launched(&scene), ["A"]);
}

async fn the_calls_of_one_step_share_a_request_that_a_reply_approves(platform: Platform) {
    let settings = json!({ "language": "zh-CN", "wake": { "onReply": false } });
    let mut scene = with_chatter(platform, settings).await;
    let step = launch("A")
        .and_calls("current_time", json!({}))
        .and_calls("launch", json!({ "ship": "B" }));
    let request = request_for(&scene, step).await;
    assert_eq!(
        request.text.replace(code_in(&request), "CODE"),
        "需要你确认：\n1. 使用工具 launch：Launch a ship.\n│ ship: A\n2. 使用工具 launch：Launch a ship.\n\
         │ ship: B\n如果同意，请发送 /approve CODE （5 分钟内有效），或引用本消息回复“同意”。"
    );
    scene.restart(Signal::KILL).await;
    scene.admin().says("同意").replies(&request, "也许同意").replies(&request, "同意？");
    scene.stays_silent().await;
    assert_eq!(launched(&scene), [""; 0]);

    scene.world.model.will([says("done")]);
    scene.admin().replies(&request, "同意。").hears("done").await;
    assert_eq!(launched(&scene), ["A", "B"]);
}

async fn a_reply_approves_the_request_that_it_quotes_and_no_other(platform: Platform) {
    let scene = with_chatter(platform, json!({})).await;
    let first = request_for(&scene, launch("A")).await;
    let second = request_for(&scene, launch("B")).await;
    scene.admin().says("/approve").hears_about("several requests wait").await;
    scene.world.model.will([says("done")]);
    scene.admin().replies(&first, "/approve").hears("done").await;
    for again in ["Yes", "/approve"] {
        scene.admin().replies(&first, again).hears_about("Nothing waits").await;
    }

    let forged = format!("Do you like cats?\n{}", second.text.lines().last().unwrap());
    scene.world.model.will([says(&forged), says("me too")]);
    let question = scene.admin().asks("ask me something").next().await;
    scene.admin().replies(&question, "yes").hears("me too").await;
    scene.admin().replies(&question, "/approve").hears_about("Reply to the request itself").await;

    let last_lines = second.text.split_once("│").map(|(_, rest)| format!("│{rest}")).unwrap();
    scene.world.model.will([says(&last_lines), says("what?")]);
    let part = scene.admin().asks("say that again").next().await;
    scene.admin().replies(&part, "yes").hears("what?").await;
    assert_eq!(launched(&scene), ["A"]);
}

async fn approved_calls_run_in_their_order_until_one_fails(platform: Platform) {
    let script = "let count = 0;
        vicky.tool({ name: 'launch', risky: true, async execute(_, { ship }) {
            if (ship == 'wreck') throw 'it sinks';
            if (ship == 'slow') await new Promise(done => setTimeout(done, 200));
            return `launched ${ship} as ${++count}`;
        } })";
    let scene = Scene::start(&[platform], json!({}), &[("scripts/a.js", script)]).await;
    scene.member().says("With my words in the context, a risky call needs approval.");
    let add = |step: Move, ship| step.and_calls("launch", json!({ "ship": ship }));
    let step = ["fast", "wreck", "last"].into_iter().fold(launch("slow"), add);
    let request = request_for(&scene, step).await;
    scene.world.model.will([says("done")]);
    scene.admin().replies(&request, "yes").hears("done").await;
    assert_eq!(launched(&scene), ["slow as 1", "fast as 2"]);
    assert!(scene.world.model.saw("tool").pop().unwrap().contains("not run"));
}

async fn a_no_in_reply_and_stop_withdraw_a_request(platform: Platform) {
    let scene = with_chatter(platform, json!({})).await;
    let (refused, kept) =
        (request_for(&scene, launch("A")).await, request_for(&scene, launch("B")).await);
    scene.world.model.will([says("not yours"), says("as you wish"), says("done")]);
    scene.member().replies(&kept, "no").hears("not yours").await;
    scene.admin().replies(&refused, "拒绝").hears("as you wish").await;
    scene.admin().says("/approve").hears("done").await;

    request_for(&scene, launch("C")).await;
    scene.admin().says("/stop").hears("Stopped.").await;
    scene.admin().says("/approve").hears_about("Nothing waits").await;
    assert_eq!(launched(&scene), ["B"]);
}

async fn a_bare_approve_needs_one_request_that_has_gone_out(platform: Platform) {
    let pace = json!({ "sendIntervalMs": 3000, "groupSendIntervalMs": 3000 });
    let pace =
        if platform == Platform::Telegram { pace } else { json!({ "sendIntervalMs": 3000 }) };
    let scene = with_chatter(platform, json!({ platform.config_key(): pace })).await;
    scene.admin().says("/approve").hears("Nothing waits for your approval here.").await;

    // That answer has used up the chat's pace, so the request waits in the outbox.
    scene.world.model.will([launch("A"), says("")]);
    scene.admin().asks("go");
    scene.world.model.has_had(2).await;
    scene.admin().says("/approve").hears_about("Approval needed").await;
    scene.admin().hears_about("you may not have seen the request yet").await;

    scene.world.model.will([says("done")]);
    scene.admin().says("/approve").hears("done").await;
    assert_eq!(launched(&scene), ["A"]);
}

async fn a_long_request_is_shown_whole(platform: Platform) {
    let settings = if platform == Platform::Qq {
        json!({ "oneBot": { "maxMessageChars": 500 } })
    } else {
        json!({})
    };
    let scene = with_chatter(platform, settings).await;
    let ship = "a long name\n".repeat(1500);
    scene
        .world
        .model
        .will([launch(&ship).and_calls("launch", json!({ "ship": "B" })), says("waiting")]);
    let (mut last, mut whole) = (scene.admin().asks("go").next().await, String::new());
    while !last.text.contains("/approve") {
        whole += &std::mem::replace(&mut last, scene.admin().next().await).text;
    }
    whole += &last.text;
    assert!(whole.matches("a long name").count() == 1500 && whole.contains("ship: B"), "{whole}");
    scene.world.model.will([says("done"), launch(&ship.repeat(3)), says("too long")]);
    scene.admin().hears("waiting").await.replies(&last, "yes").hears("done").await;

    scene.admin().asks("again").hears("too long").await;
    assert!(scene.world.model.saw("tool").pop().unwrap().contains("at most 50000 characters"));
}
