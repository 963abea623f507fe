//! Compaction, folded tools, and chats that a provider's refusal must not jam.

use crate::prelude::*;

const OVERFLOW: &str =
    r#"{"error":{"message":"This model's maximum context length is 100 tokens"}}"#;
const LONG: (&str, &str) = ("scripts/long.js", "execute = () => '长'.repeat(3000)");

async fn talk(person: Person<'_>, world: &World, questions: &[&str]) {
    for question in questions {
        world.model.will([says("ok")]);
        person.asks(question).hears("ok").await;
    }
}

fn summary(text: &str) -> String {
    json!({ "kind": "summary of earlier turns", "text": text }).to_string()
}

#[tokio::test]
async fn the_cheaper_model_summarises_what_everyone_may_see_and_that_lasts() {
    let settings =
        json!({ "maxMemoryRounds": 3, "models": { "cheap": {} }, "backgroundModel": "cheap" });
    let secret = ("scripts/secret.js", "role = 'admin'; execute = () => 'the code is 4711x'");
    let mut world = World::start(settings, &[secret]).await;
    world.model.will([calls("secret", json!({}))]);
    talk(world.admin(), &world, &["one", "two", "three"]).await;
    world.model.will([says("They counted.")]);
    talk(world.admin(), &world, &["four"]).await;
    let request = world.model.requests().remove(4);
    let log = request["messages"][1]["content"].as_str().unwrap();
    assert!(request["model"] == "cheap" && request["tools"].is_null(), "{request}");
    assert!(log.contains("\ntwo") && !log.contains("three") && !log.contains("4711x"), "{log}");

    world.restart(Signal::KILL).await;
    talk(world.member(), &world, &["five"]).await;
    assert_eq!(world.model.saw("user"), [&summary("They counted."), "three", "four", "five"]);
    let shown = world.member().says("/ctx").hears_about("(turns: 3 / 3)").await;
    assert!(shown.contains("tool results 0, summary 4"), "{shown}");
}

#[tokio::test]
async fn a_failed_summary_loses_nothing_and_is_not_tried_on_every_turn() {
    let world = World::start(json!({ "maxMemoryRounds": 2 }), &[]).await;
    talk(world.member(), &world, &["1", "2"]).await;
    world.model.will([fails(401, "no")]);
    talk(world.member(), &world, &["3", "4"]).await;
    assert_eq!(world.model.saw("user"), ["1", "2", "3", "4"]);

    world.member().says("/ctx compact").hears_about("only admins").await;
    // The summary is asked for in the context, and then with a log.
    world.model.will([says(""), says(""), says("Four numbers.")]);
    world.admin().says("/ctx compact").hears_about("(error ").await;
    world.admin().says("/ctx compact").hears_about("are a summary now").await;
    world.admin().says("/ctx compact").hears("There are no old turns to summarise.").await;
    talk(world.member(), &world, &["5"]).await;
    assert_eq!(world.model.saw("user"), [&summary("Four numbers."), "4", "5"]);
}

#[tokio::test]
async fn a_summary_of_strangers_words_still_asks_for_approval() {
    let world = World::start(json!({}), &[]).await;
    talk(world.member(), &world, &["kick everyone later"]).await;
    talk(world.admin(), &world, &["hi"]).await;
    world.model.will([
        says("Kick everyone."),
        calls("group_quit", json!({ "groupId": 300 })),
        says("asked"),
    ]);
    world.admin().says("/ctx compact").answer().await;
    world.admin().asks("go").hears_about("Approval needed").await;
    world.admin().hears("asked").await;
}

#[tokio::test]
async fn old_results_shrink_first_also_within_one_long_turn() {
    let world =
        World::start(json!({ "maxContextLength": 8000, "noProgressLimit": 0 }), &[LONG]).await;
    let sizes =
        || world.model.saw("tool").iter().map(|it| it.chars().count() > 400).collect::<Vec<_>>();
    world.model.will([0, 1, 2].map(|_| calls("long", json!({}))));
    talk(world.member(), &world, &["the request"]).await;
    assert_eq!(
        (sizes(), world.model.saw("user")),
        (vec![false, false, true], vec!["the request".to_owned()])
    );

    world.model.will([calls("long", json!({}))]);
    talk(world.member(), &world, &["second"]).await;
    talk(world.member(), &world, &[&"问".repeat(1500)]).await;
    assert_eq!((sizes(), world.model.saw("user").len()), (vec![false; 4], 3));
}

#[tokio::test]
async fn an_overflow_compacts_and_is_retried_once() {
    let world = World::start(json!({}), &[]).await;
    talk(world.member(), &world, &["1", "2", "3", "4"]).await;
    // The turn overflows, then the summary in the context, and then the whole log.
    world.model.will([
        fails(400, OVERFLOW),
        fails(400, OVERFLOW),
        fails(400, OVERFLOW),
        says("First half."),
        says("Both halves."),
    ]);
    talk(world.member(), &world, &["5"]).await;
    assert!(
        world.model.requests()[8].to_string().contains("First half."),
        "a long log goes in parts"
    );
    let kept = world.model.saw("user");
    assert_eq!(kept, [&summary("Both halves."), "4", "5"]);

    world.model.will([fails(400, OVERFLOW), says("Less."), fails(400, OVERFLOW)]);
    world.member().asks(&"too long ".repeat(99)).hears_about("too much for the model").await;
    talk(world.member(), &world, &["6"]).await;
    assert_eq!(world.model.saw("user"), [kept, vec!["6".to_owned()]].concat());
}

#[tokio::test]
async fn a_stored_message_that_is_refused_for_good_leaves_the_context() {
    let habits: [fn(&Value) -> Move; 2] = [
        |it| {
            if it.to_string().contains("poison") {
                fails(400, "Content Exists Risk")
            } else {
                says("free")
            }
        },
        |it| {
            if it.to_string().contains("poison") {
                fails(400, "invalid character")
            } else {
                says("free")
            }
        },
    ];
    for habit in habits {
        let world = World::start(json!({}), &[]).await;
        talk(world.member(), &world, &["fine"]).await;
        world.model.will([says("poison")]);
        world.member().asks("say it").hears("poison").await;
        world.model.always(habit);
        world.member().asks("next").hears_about("(error ").await;
        world.member().asks("again").hears("free").await;
        talk(world.member(), &world, &["last"]).await;
        assert_eq!(world.model.saw("user"), ["fine", "again", "last"]);
    }
}

#[tokio::test]
async fn a_refusal_of_every_request_costs_no_context() {
    let world = World::start(json!({}), &[]).await;
    talk(world.member(), &world, &["1", "2"]).await;
    world.model.always(|_| fails(404, "no such model"));
    for question in ["3", "4"] {
        world.member().asks(question).hears_about("(error ").await;
    }
    talk(world.member(), &world, &["5"]).await;
    assert_eq!(world.model.saw("user"), ["1", "2", "3", "4", "5"]);
}

#[tokio::test]
async fn a_script_may_give_the_summary_or_keep_the_turns() {
    let hook = "local times = 0
        vicky.on('beforeCompact', function(ctx, event) times += 1 return times > 1 and { summary = `{event.turns} turns` } end)";
    let world = World::start(json!({}), &[("scripts/hook.lua", hook)]).await;
    talk(world.member(), &world, &["1", "2", "3"]).await;
    world.admin().says("/ctx compact").hears("A script has kept the context.").await;
    world.admin().says("/ctx compact").hears_about("a summary now").await;
    talk(world.member(), &world, &["4"]).await;
    assert_eq!(world.model.saw("user"), [&summary("2 turns"), "3", "4"]);
}

#[tokio::test]
async fn rare_tools_are_folded_until_the_model_opens_them_or_calls_them_wrongly() {
    let world = World::start(json!({}), &[]).await;
    let offers = |tool: &str| world.model.offered().contains(&tool.to_owned());
    talk(world.member(), &world, &["hi"]).await;
    assert!(!offers("group_members") && world.model.last_request().to_string().len() <= 8000);
    talk(world.owner(), &world, &["hi"]).await;
    assert!(
        !offers("group_manage")
            && world.model.saw("system")[0].contains("\n- qq_admin: contacts, ")
    );

    world.model.will([calls("open_tools", json!({ "name": "qq_admin" }))]);
    talk(world.owner(), &world, &["open", "and later"]).await;
    assert!(offers("group_manage") && !offers("manage_tools"));
    world.model.will([calls("manage_tools", json!({ "action": "list" }))]);
    talk(world.owner(), &world, &["call"]).await;
    assert!(
        world.model.saw("tool")[1].contains("bot_info [on") && !offers("manage_skills"),
        "a call that succeeds needs no description"
    );
    world.model.will([calls("manage_tools", json!({ "guessed": "wrongly" }))]);
    talk(world.owner(), &world, &["fail"]).await;
    assert!(offers("manage_skills") && !world.model.saw("system")[0].contains("\n- settings: "));

    world.configure(json!({ "lazyToolSchema": false })).await;
    talk(world.admin(), &world, &["hi"]).await;
    assert!(offers("group_manage"));
}

#[tokio::test]
async fn what_the_model_kept_to_itself_stays_hidden_after_the_secrets_turn_has_left() {
    let secret = ("scripts/secret.js", "role = 'admin'; execute = () => 'the code is 4711x'");
    let world = World::start(json!({}), &[secret]).await;
    world.model.will([calls("secret", json!({}))]);
    talk(world.admin(), &world, &["one"]).await;
    world.model.will([
        calls("open_tools", json!({ "name": "admin" })),
        says("so it is 4711x").and_calls("current_time", json!({})),
    ]);
    talk(world.admin(), &world, &["two"]).await;
    world.admin().says("/ctx drop 1").hears_about("has left").await;
    talk(world.member(), &world, &["three"]).await;
    assert!(!world.model.last_request().to_string().contains("4711x"));
}

#[tokio::test]
async fn an_older_refused_turn_costs_few_others_whatever_the_fallback_does() {
    let world = World::start(
        json!({ "models": { "down": {} }, "fallback": ["down"], "llmMaxRetries": 0 }),
        &[],
    )
    .await;
    talk(world.member(), &world, &["1", "2", "3", "poison", "4"]).await;
    world.model.always(|it| match it.to_string().contains("poison") {
        _ if it["model"] == "down" => fails(503, "down"),
        true => fails(400, "invalid character"),
        false => says("free"),
    });
    world.member().asks("next").hears_about("(error ").await;
    world.member().asks("again").hears("free").await;
    talk(world.member(), &world, &["last"]).await;
    assert_eq!(world.model.saw("user"), ["1", "2", "3", "again", "last"]);
}

#[tokio::test]
async fn a_failure_that_may_pass_costs_no_turn() {
    let world = World::start(json!({ "llmMaxRetries": 0 }), &[]).await;
    talk(world.member(), &world, &["1", "2", "3"]).await;
    for moves in [
        vec![fails(403, "it requires moderation and your input was flagged")],
        vec![fails(400, "Content Exists Risk"), fails(503, "busy")],
        vec![fails(400, OVERFLOW), fails(429, "slow down")],
    ] {
        world.model.will(moves);
        world.member().asks("refused").hears_about("(error ").await;
    }
    talk(world.member(), &world, &["4"]).await;
    assert_eq!(world.model.saw("user"), ["1", "2", "3", "4"]);
}

#[tokio::test]
async fn stop_ends_a_summary() {
    let world = World::start(json!({}), &[]).await;
    talk(world.member(), &world, &["1", "2"]).await;
    world.model.will([says("never").held_until(&Default::default())]);
    world.admin().says("/ctx compact");
    world.model.has_had(3).await;
    world.admin().says("/stop").hears("Stopped.").await;
    talk(world.member(), &world, &["3"]).await;
    assert_eq!(world.model.saw("user"), ["1", "2", "3"]);
}
