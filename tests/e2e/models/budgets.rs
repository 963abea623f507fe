//! Rates, budgets, `/usage`, and what the admins are told.

use crate::prelude::*;

#[tokio::test]
async fn a_burst_gets_its_share_of_turns_and_one_notice() {
    let world = World::start(
        json!({ "limits": { "user": { "turnsPerMinute": 2 }, "group": { "turnsPerMinute": 3 } } }),
        &[],
    )
    .await;
    world.model.always(|_| says("ok"));
    let member = world.member().asks("1").hears("ok").await.asks("2").hears("ok").await;
    (0..200).for_each(|_| _ = member.asks("more"));
    member.hears("@20002 You are asking too fast. Try again in a minute.").await;
    let other = world.person(STRANGER, GROUP).asks("3").hears("ok").await;
    other
        .asks("4")
        .asks("5")
        .hears("@40004 I am getting too many questions. Try again in a minute.")
        .await;
    member.says("/ctx").hears_about("turns: 3").await;
    world.admin().asks("admins are not held to these").hears("ok").await;
    world.admin().says("/why 5").hears_about("[group:300, 3 turns a minute]").await;
}

#[tokio::test]
async fn a_budget_outlasts_a_restart_and_usage_shows_it() {
    let settings = json!({
        "maxTokens": 1000, "builtinTools": false, "groups": { "300": { "tools": { "*": false } } },
        "limits": { "user": { "tokensPerDay": 2000 } },
        "prices": { "test": { "input": 1000, "cachedInput": 100, "output": 2000 } }, "currency": "$",
    });
    let mut world = World::start(settings, &[]).await;
    world.model.always(|_| says("ok"));
    let mut answers = 0;
    while world.member().asks("hi").answer().await == "ok" {
        answers += 1;
    }
    assert!((1..10).contains(&answers), "{answers}");
    world.restart(Signal::TERM).await;
    world
        .member()
        .asks("hi")
        .asks("hi")
        .hears("@20002 Your budget for today is too low for that. Try again tomorrow.")
        .await;
    world.admin().asks("hi").hears("ok").await;
    assert!(
        world.member().says("/ctx").answer().await.contains(&format!("turns: {}", answers + 1))
    );

    // Each request is 40 fresh tokens, 60 cached ones at a tenth of the price, and 20 written ones.
    let own = format!(
        "You: {} / 2000 tokens ({} in, 60% of them cached; {} out), requests: {answers}, ${:.4}",
        answers * 66,
        answers * 100,
        answers * 20,
        f64::from(answers) * 0.086
    );
    assert!(!world.member().says("/usage").hears_about(&own).await.contains("Overall"));
    assert!(!world.admin().says("/usage").hears_about("Overall").await.contains("user:"));
    world
        .owner()
        .says("/usage 7")
        .hears_about(&format!("user:20002: {} tokens", answers * 66))
        .await;
}

#[tokio::test]
async fn a_scripts_requests_count_too_and_the_switch_lifts_everything() {
    let script = "permissions = { llm: true }; vicky.command({ name: 'llm', execute: () => vicky.llm('hi').catch(String) })";
    let limits = json!({ "script": { "turnsPerMinute": 1 }, "user": { "tokensPerDay": 1 } });
    let world = World::start(json!({ "limits": limits }), &[("scripts/asker.js", script)]).await;
    world.model.always(|_| says("ok"));
    world
        .admin()
        .says("/llm")
        .hears("ok")
        .await
        .says("/llm")
        .hears_about("script:asker has had its 1 turns a minute")
        .await;
    world.owner().says("/usage").hears_about("script:asker: 66 tokens").await;

    world.home.save(
        "config.local.json",
        json!({ "limits": { "user": { "tokensPerDay": 1 } } }).to_string(),
    );
    world.log().shows("the new settings are in force").await;
    world.member().says("/llm").hears_about("user:20002 has too little left").await;

    world.home.save(
        "config.local.json",
        json!({ "limits": { "enabled": false, "user": { "tokensPerDay": 1 } } }).to_string(),
    );
    world.log().shows("the new settings are in force").await;
    for _ in 0..40 {
        world.member().asks("hi").hears("ok").await;
    }
}

#[tokio::test]
async fn the_admins_get_an_errors_cause_once_and_without_the_key() {
    let world = World::start(json!({ "oneBot": { "errorsToAdmins": true } }), &[]).await;
    world.model.always(|_| fails(400, &format!("<html>No route for /v1?key={KEY}</html>")));
    world.member().asks("one");
    let mut sent = [world.next_sent().await, world.next_sent().await];
    sent.sort_by_key(|it| it.chat != GROUP);
    let [public, private] = sent;
    let id = public
        .text
        .strip_prefix("The request to the model failed. (error ")
        .unwrap()
        .trim_end_matches(')');
    assert_eq!(private.chat, Chat::Private(ADMIN));
    assert!(
        private.text.starts_with(&format!("Error {id} in group:300:"))
            && private.text.ends_with("key=***</html>"),
        "{private:?}"
    );

    world.member().asks("two").hears_about("(error ").await;
    world.owner().says("/ctx").hears_about("Context").await;
}
