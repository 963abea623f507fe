//! How facts are distilled, merged, superseded and expired.

use std::sync::Arc;

use tokio::sync::Notify;

use crate::{
    memory::recall::{PRIVATE, remembering},
    prelude::*,
};

const DAYS: &str = "* 86400000";

fn facts(list: Value) -> Move {
    says(&format!("Here you are:\n```json\n{}\n```", json!({ "facts": list })))
}

async fn distils(world: &World, answer: Move) -> String {
    world.model.will([answer]);
    world.admin().uses("memory_distill", json!({})).await
}

async fn exported(world: &World, kind: &str) -> Vec<Value> {
    let all = world.home.does("memory export --conversation group:300").await;
    all.lines()
        .map(|it| serde_json::from_str::<Value>(it).unwrap())
        .filter(|it| it["kind"] == kind)
        .collect()
}

async fn texts(world: &World, kind: &str) -> Vec<String> {
    exported(world, kind).await.iter().map(|it| it["text"].as_str().unwrap().to_owned()).collect()
}

#[tokio::test]
async fn facts_merge_and_supersede_but_only_their_owners() {
    let world = remembering(json!({})).await;
    world.member().tells("I live in Paris").await;
    world.admin().tells("I play the oboe").await;
    let first = json!([
        { "text": "Lives in Paris.", "from": [1], "confidence": 0.5, "importance": 0.25, "entities": ["Paris"] },
        { "text": "Plays the oboe.", "from": 2, "same": null },
    ]);
    assert_eq!(distils(&world, facts(first)).await, "Messages read: 2. Facts found: 2.");
    let known = exported(&world, "fact").await;
    let [paris, oboe] = &known[..] else { panic!("{known:?}") };
    assert_eq!(
        json!([paris["user"], paris["confidence"], paris["importance"], paris["sources"]]),
        json!(["20002", 0.5, 0.25, [exported(&world, "message").await[0]["id"]]])
    );

    world.member().tells("I have moved to Oslo, and the admin never played the oboe").await;
    world.admin().tells("the oboe is my instrument").await;
    let second = json!([
        { "text": "Lives in Oslo.", "from": [1], "replaces": [paris["id"], oboe["id"]] },
        { "text": "Is an oboist.", "from": [2], "same": oboe["id"] },
        { "text": "plays the OBOE", "from": [2] },
    ]);
    distils(&world, facts(second)).await;
    let input = world.model.saw("user").remove(0);
    assert!(input.contains("Lives in Paris.") && !input.contains("I live in Paris"), "{input}");
    assert_eq!(texts(&world, "fact").await, ["Plays the oboe.", "Lives in Oslo."]);
    world.admin().says("/ctx clear").answer().await;
    let request = world.member().tells("where do I live?").await;
    assert!(request.contains("Lives in Oslo.") && !request.contains("Paris"), "{request}");
}

#[tokio::test]
async fn a_missed_run_is_made_up_for_and_a_failed_one_is_retried() {
    let mut world = remembering(
        json!({ "llmMaxRetries": 0, "memory": { "distillationSchedule": "0 2 1 1 *" } }),
    )
    .await;
    world.member().tells("I collect stamps").await;
    let last_run = |change: &str| {
        format!(
            "UPDATE state SET value = json_set(value, '$.last', strftime('%FT%TZ', 'now', '{change}')) WHERE key = 'distillation'"
        )
    };
    let answers =
        [("-2 years", fails(503, "busy")), ("-16 minutes", says("Sure! They collect stamps."))];
    for (change, answer) in answers {
        world.model.will([answer]);
        world.after_sql(&last_run(change)).await;
        world.log().has("distilling group:300 failed").await;
    }
    world.model.will([facts(json!([{ "text": "Collects stamps.", "from": [1] }]))]);
    world.after_sql(&last_run("-16 minutes")).await;
    world.log().has("distilled group:300: messages 1, facts 1").await;
    assert_eq!(texts(&world, "fact").await, ["Collects stamps."]);
    assert_eq!(
        world.admin().uses("memory_distill", json!({})).await,
        "Messages read: 0. Facts found: 0."
    );
}

#[tokio::test]
async fn a_distillation_after_a_turn_cannot_bring_back_what_is_forgotten_meanwhile() {
    let world = remembering(json!({ "memory": { "distillationAfterTurn": true } })).await;
    let (me, release) = (world.person(MEMBER, PRIVATE), Arc::new(Notify::new()));
    world.model.will([
        says("ok"),
        facts(json!([{ "text": "Owes money.", "from": [1] }])).held_until(&release),
    ]);
    me.asks("I owe money").hears("ok").await;
    world.model.has_had(2).await;
    me.says("/forget all").hears_about("erased: 1").await;
    world.model.will([
        says("ok"),
        facts(json!([{ "text": "Use no emoji.", "from": [1], "preference": true }])),
    ]);
    me.asks("no emoji for me").hears("ok").await;
    release.notify_one();
    let listed = me.polls("/memory", "Use no emoji.").await;
    assert!(!listed.contains("money"), "{listed}");
}

#[tokio::test]
async fn old_memories_go_unless_they_are_used_or_well_connected() {
    let mut world = remembering(json!({ "memory": { "distillationEnabled": false } })).await;
    world.home.import("group:300", &[(MEMBER, "a long story")]).await;
    let fact =
        |text: &str, entity: &str| json!({ "text": text, "from": [1], "entities": [entity] });
    let club = ["Founded the club.", "Chairs the club.", "Funds the club.", "Cleans the club."];
    let all = club
        .iter()
        .map(|it| fact(it, "Club"))
        .chain([fact("Likes plums.", "plums"), fact("Likes figs.", "figs")]);
    distils(&world, facts(all.collect())).await;
    world.home.import("group:300", &[(MEMBER, "not distilled")]).await;
    let pass = |days: u32| format!("UPDATE notes SET fresh_ms = fresh_ms - {days} {DAYS}");

    world.after_sql(&pass(8)).await;
    world.log().has("expired: 1").await;
    assert_eq!(texts(&world, "message").await, ["not distilled"]);
    world.admin().uses("memory_search", json!({ "query": "figs" })).await;
    world.after_sql(&pass(85)).await;
    world.log().has("expired: 2").await;
    assert_eq!(texts(&world, "fact").await, [&club[..], &["Likes figs."]].concat());
}

#[tokio::test]
async fn past_the_limit_the_lightest_fact_goes() {
    let world = remembering(json!({ "memory": { "maxPerUser": 2 } })).await;
    world.home.import("group:300", &[(MEMBER, "a long story"), (ADMIN, "another")]).await;
    let fact =
        |text, from, importance| json!({ "text": text, "from": [from], "importance": importance });
    distils(
        &world,
        facts(json!([
            fact("vital", 1, 0.9),
            fact("trifle", 1, 0.1),
            fact("other's", 2, 0.0),
            fact("useful", 1, 0.5)
        ])),
    )
    .await;
    assert_eq!(texts(&world, "fact").await, ["vital", "other's", "useful"]);
}

#[tokio::test]
async fn the_graph_finds_a_fact_that_shares_no_word_with_the_question() {
    let world = remembering(json!({})).await;
    world.home.import("group:300", &[(MEMBER, "a long story")]).await;
    let fact =
        |text: &str, entity: &str| json!({ "text": text, "from": [1], "entities": [entity] });
    let all = [
        fact("The puppy is called Biscuit.", "Biscuit"),
        fact("Biscuit fears thunder.", "biscuit"),
        fact("Likes figs.", "figs"),
    ];
    distils(&world, facts(json!(all))).await;
    world.admin().tells("tell me about the puppy").await;
    assert_eq!(world.model.recalled(), ["The puppy is called Biscuit.", "Biscuit fears thunder."]);
}

#[tokio::test]
async fn a_refused_message_holds_up_no_other_and_a_replaced_fact_takes_none_with_it() {
    let world = remembering(json!({})).await;
    world.model.will([calls("memory_store", json!({ "content": "Lives in Paris." }))]);
    world.member().tells("I live in Paris and I am allergic to penicillin").await;
    let id = exported(&world, "fact").await[0]["id"].clone();
    world.member().tells("I moved to Oslo").await;
    world.home.import("group:300", &[(STRANGER, "filth"), (STRANGER, "hi")]).await;
    let found = json!([{ "text": "Lives in Oslo.", "from": ["2"], "replaces": id }, { "text": "Is allergic.", "from": "1" }]);
    let refused = || fails(400, "Content Exists Risk");
    world.model.will([refused(), facts(found), refused(), refused()]);
    assert_eq!(distils(&world, facts(json!([]))).await, "Messages read: 3. Facts found: 2.");
    assert_eq!(texts(&world, "fact").await, ["Lives in Oslo.", "Is allergic."]);
    assert!(!texts(&world, "message").await.contains(&"filth".to_owned()));
}
