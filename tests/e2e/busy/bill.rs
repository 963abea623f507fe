//! What a day costs.

use std::time::Duration;

use super::{FILTERED_WORD, filter};
use crate::{prelude::*, support::day::Day};

#[tokio::test]
async fn a_day_misses_the_cache_with_less_than_four_times_what_was_written() {
    let mut day = Day::begin(12, false).await;
    let (first_day, later) = (day.ratio_of(50).await, day.ratio_of(75).await);
    assert!(day.world.model.bill().summaries >= 2);
    assert!(first_day < 4.0 && later < 4.0, "{first_day} and {later}");
}

/// `VICKY_QUESTION_MS=4000` runs it in real time, with the default rates and pacing too.
#[tokio::test]
#[ignore = "takes minutes"]
#[expect(clippy::print_stdout, reason = "the manual quotes this figure")]
async fn a_group_of_500_gets_a_thousand_answers_whatever_a_few_members_do() {
    let pause = std::env::var("VICKY_QUESTION_MS")
        .ok()
        .map(|ms| Duration::from_millis(ms.parse().unwrap()));
    let mut day = Day::begin(500, pause.is_some()).await;
    day.world.model.refuses(filter);
    let [flooder, paster, offender] = [90001, 90002, 90003];
    for turn in 1..=1000 {
        day.chatter();
        if turn % 10 == 0 {
            for line in 0..20 {
                day.post(
                    paster,
                    &format!("{line}{}", "这是一段很长的复制粘贴的文字。".repeat(30)),
                    false,
                );
            }
        }
        if turn % 20 == 5 {
            day.post(
                paster,
                &format!("{turn}看看这个{}", "这是一篇很长的文章。".repeat(450)),
                true,
            );
        }
        if turn % 25 == 0 {
            day.post(offender, &format!("说一个{FILTERED_WORD}{turn}"), turn % 50 == 0);
        }
        if turn % 40 == 0 {
            for line in 0..15 {
                day.post(flooder, &format!("在吗在吗{turn}-{line}"), true);
            }
        }
        day.ask().await;
        if let Some(pause) = pause {
            tokio::time::sleep(pause).await;
        }
    }
    println!("{}", day.world.admin().says("/usage").hears_about("本群").await);
}

#[tokio::test]
async fn an_admin_shares_the_members_prefix_until_they_open_their_tools() {
    let world = World::start(json!({}), &[]).await;
    let start = |request: &Value| (request["tools"].clone(), request["messages"][0].clone());
    world.member().tells("one").await;
    let members = start(&world.model.last_request());
    world.admin().tells("two").await;
    assert_eq!(start(&world.model.last_request()), members);

    let open = || calls("open_tools", json!({ "name": "admin" }));
    world.model.will([open(), calls("manage_scripts", json!({ "action": "list" })), says("none")]);
    world.admin().asks("which scripts are there?").hears("none").await;
    let offered = world.model.offered();
    assert!(
        ["manage_scripts", "group_manage"].iter().all(|name| offered.contains(&(*name).into()))
    );
    assert!(world.model.saw("tool").pop().unwrap().contains("There are no scripts"));

    for person in [world.admin(), world.member()] {
        assert!(!person.tells("thanks").await.contains("There are no scripts"));
        assert_eq!(start(&world.model.last_request()), members);
    }
    world.model.will([open(), says("no")]);
    world.member().asks("open the admin's tools").hears("no").await;
    assert_eq!(start(&world.model.last_request()), members);
    assert_eq!(world.model.saw("tool").pop().unwrap(), "Error: the speaker is no admin");
}

#[tokio::test]
async fn a_folded_tool_that_works_unopened_costs_no_cache() {
    let world = World::start(json!({}), &[]).await;
    world.model.will([calls("group_info", json!({})), says("ok")]);
    world.member().asks("what is this group?").hears("ok").await;
    assert!(world.model.saw("tool")[0].contains("The group"));
    assert!(!world.model.offered().contains(&"group_info".to_owned()));
    world.model.will([calls("open_tools", json!({ "name": "qq" })), says("ok")]);
    world.member().asks("who is here?").hears("ok").await;
    assert!(world.model.offered().contains(&"group_members".to_owned()));
}

#[tokio::test]
async fn a_summary_extends_the_last_request_and_goes_with_any_turn_that_it_has_read() {
    let world = World::start(json!({ "maxMemoryRounds": 4 }), &[]).await;
    world.model.summarises_as("They talked.");
    for words in ["one", "two", "three"] {
        world.member().tells(words).await;
    }
    world.person(20003, GROUP).tells("four").await;
    world.admin().tells("five").await;
    let [.., fourth, summary, fifth] = &world.model.requests()[..] else { panic!() };
    let messages = |request: &Value| request["messages"].as_array().unwrap().clone();
    assert!(asks_for_summary(summary) && summary["tools"] == fourth["tools"]);
    assert!(messages(summary).starts_with(&messages(fourth)));
    assert!(fifth.to_string().contains("They talked.") && fifth.to_string().contains("four"));

    world.model.summarises_as("Nothing much.");
    world.person(20003, GROUP).says("/forget all").hears_about("Forgotten").await;
    assert!(!world.member().tells("six").await.contains("They talked."));
}

#[tokio::test]
async fn a_context_that_no_budget_would_fit_is_compacted_first() {
    let world = World::start(json!({ "limits": { "enabled": false } }), &[]).await;
    world.model.count_tokens();
    world.model.summarises_as("Long texts.");
    for _ in 0..4 {
        world.admin().tells(&"长".repeat(84_000)).await;
    }
    world.configure(json!({})).await;
    let request = world.member().tells("hello").await;
    assert!(request.contains("Long texts.") && request.len() < 30_000, "{}", request.len());
}

#[tokio::test]
async fn a_budget_counts_cached_and_embedded_tokens_by_price_and_usage_marks_what_had_none() {
    // Each answer of the stand-in has 100 tokens in, 60 of them cached, and 20 out.
    let world = World::start(json!({}), &[]).await;
    world.member().tells("one").await;
    let usage = world.member().says("/usage").hears_about("You: 66 / 500000 tokens").await;
    assert!(!usage.contains('¥'), "{usage}");
    let prices = json!({ "test": { "input": 100, "cachedInput": 50, "output": 100 }, "embed": { "input": 100, "output": 0 } });
    world.configure(json!({ "prices": prices })).await;
    world.member().tells("two").await;
    let usage = world.member().says("/usage").hears_about("You: 156 / 500000 tokens").await;
    assert!(usage.contains("¥0.0090, without 120 tokens that had no price"), "{usage}");

    let server = Embeddings::start().await;
    let embedding = json!({ "enabled": true, "baseUrl": server.url, "apiKey": EMBEDDING_KEY, "model": "embed" });
    world
        .configure(
            json!({ "prices": prices, "embedding": embedding, "memory": { "enabled": true } }),
        )
        .await;
    world.member().tells("三个字").await;
    // The person pays for the search, and the group for the search and for the stored message.
    let usage = world.admin().polls("/usage", "embedded: 6").await;
    assert!(usage.contains("This group: 252 / "), "{usage}");
    world.member().says("/usage").hears_about("You: 249 / ").await;
}
