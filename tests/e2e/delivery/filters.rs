//! Only what the `message` hooks have let through reaches the model or a chat, by any path.

use crate::prelude::*;

const FILTER: (&str, &str) = (
    "scripts/filter.js",
    "vicky.on('message', (ctx, { text }) => text.includes('pills') ? false : text.replace('5550123', '***'))",
);

/// The ids of two lines of chatter.
#[derive(Clone, Copy)]
struct Filtered {
    reworded: i64,
    vetoed: i64,
}

/// Runs `check` when the hook has seen both lines, and again after a restart.
async fn before_and_after_a_restart(check: impl AsyncFn(&World, Filtered)) {
    let mut world = World::start(json!({}), &[FILTER]).await;
    let [reworded, vetoed] =
        ["call 5550123", "cheap pills"].map(|words| world.member().sends(json!([text(words)])));
    assert_is_filtered(&world.member().tells("hello").await);
    check(&world, Filtered { reworded, vetoed }).await;
    world.restart(Signal::TERM).await;
    check(&world, Filtered { reworded, vetoed }).await;
}

#[track_caller]
fn assert_is_filtered(shown: &str) {
    for original in ["5550123", "pills"] {
        assert!(!shown.contains(original), "{original:?} is in {shown}");
    }
}

/// Gives the lines that the model is shown before a question that quotes `message`.
async fn excerpts_for_a_quote(world: &World, message: i64) -> Vec<String> {
    world.model.will([says("ok")]);
    world.admin().posts(json!([quote(message), at(BOT), text(" what is this?")])).hears("ok").await;
    assert_is_filtered(&world.model.excerpts().join("\n"));
    assert_is_filtered(&world.model.last_request().to_string());
    world.model.excerpts()
}

#[tokio::test]
async fn a_reworded_message_is_quoted_in_its_new_words() {
    before_and_after_a_restart(async |world, messages| {
        let excerpts = excerpts_for_a_quote(world, messages.reworded).await;
        assert_eq!(excerpts, ["quoted user20002: call ***"]);
    })
    .await;
}

#[tokio::test]
async fn a_vetoed_message_is_not_quoted() {
    before_and_after_a_restart(async |world, messages| {
        excerpts_for_a_quote(world, messages.vetoed).await;
    })
    .await;
}

async fn lists_only_what_was_let_through(tool: &str) {
    before_and_after_a_restart(async |world, _| {
        world.model.will([calls(tool, json!({}))]);
        world.admin().tells("what was said?").await;
        let listed = world.model.saw("tool").pop().unwrap();
        assert_is_filtered(&listed);
        assert!(listed.contains("call ***"), "the new words are not in {listed}");
    })
    .await;
}

#[tokio::test]
async fn get_messages_lists_only_what_was_let_through() {
    lists_only_what_was_let_through("get_messages").await;
}

#[tokio::test]
async fn roaming_messages_lists_only_what_was_let_through() {
    lists_only_what_was_let_through("roaming_messages").await;
}

#[tokio::test]
async fn why_shows_only_what_was_let_through() {
    before_and_after_a_restart(async |world, Filtered { reworded, vetoed }| {
        for admin in [world.admin(), world.owner()] {
            for (query, fragment) in [
                (reworded.to_string(), "call ***"),
                (vetoed.to_string(), "hook"),
                ("list".to_owned(), "call ***"),
            ] {
                assert_is_filtered(
                    &admin.says(&format!("/why {query}")).hears_about(fragment).await,
                );
            }
        }
    })
    .await;
}
