//! A `message` hook takes its time.

use super::{echo, paced_and_silent};
use crate::prelude::*;

/// Gives the id of a question that is still in its hook.
async fn asked_through_a_slow_hook() -> (World, i64) {
    let script = "vicky.on('message', async () => { await vicky.sleep(600) })";
    let world = World::start(paced_and_silent(), &[("scripts/slow.js", script)]).await;
    world.model.always(echo);
    let id = world.member().sends(json!([at(BOT), text(" never mind")]));
    (world, id)
}

#[tokio::test]
async fn a_message_that_is_recalled_during_its_hook_is_not_answered() {
    let (world, id) = asked_through_a_slow_hook().await;
    world.peer.emit(json!({
        "post_type": "notice", "notice_type": "group_recall", "self_id": BOT,
        "group_id": 300, "user_id": MEMBER, "operator_id": MEMBER, "message_id": id,
    }));
    world.member().asks("next").hears("next").await;
}

#[tokio::test]
async fn a_message_that_is_stopped_during_its_hook_is_not_answered() {
    let (world, _) = asked_through_a_slow_hook().await;
    let confirmation = world.member().says("/stop").answer().await;
    assert_ne!(confirmation, "never mind");
    world.member().asks("next").hears("next").await;
}

#[tokio::test]
async fn the_hooks_of_later_messages_start_before_the_first_ends_and_apply_in_order() {
    // Each hook waits for all sixteen to start, or gives up. Then the later ones end first.
    let script = "let started = 0;
        vicky.on('message', async (ctx, { text }) => {
            const place = ++started, deadline = Date.now() + 5000;
            while (started < 16 && Date.now() < deadline) await vicky.sleep(20);
            if (place == 1) console.log(`the first hook ends, and ${started} have started`);
            await vicky.sleep((16 - place) * 25);
            return `${text} was hook ${place}`;
        })";
    let world = World::start(paced_and_silent(), &[("scripts/slow.js", script)]).await;
    world.model.will([calls("reply", json!({ "text": "done" }))]);
    for number in 1..16 {
        world.member().says(&format!("line {number}"));
    }
    world.member().asks("the question");
    world.log().has(" have started").await;
    assert!(world.log().text().contains("and 16 have started"), "{}", world.log().text());
    world.member().hears("done").await;
    let lines =
        (1..16).map(|number| format!("overheard user20002: line {number} was hook {number}"));
    assert_eq!(world.model.excerpts(), Vec::from_iter(lines));
    assert_eq!(world.model.saw("user"), ["the question was hook 16"]);
}
