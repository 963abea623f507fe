//! What the chat, the admins and `vicky check` see when a model's server refuses something.

use super::apis::ADD;
use crate::prelude::*;

/// A bot whose admins are told of errors, as they are by default.
async fn world_with(mut settings: Value) -> World {
    settings["oneBot"] = json!({ "errorsToAdmins": true });
    World::start(settings, &[ADD]).await
}

/// The next message in the group and the next for the admin, whose order is open.
async fn answer_and_notice(world: &World) -> (String, String) {
    let mut sent = [world.next_sent().await, world.next_sent().await];
    sent.sort_by_key(|it| it.chat != GROUP);
    assert_eq!([sent[0].chat, sent[1].chat], [GROUP, Chat::Private(ADMIN)], "{sent:?}");
    sent.map(|it| it.text).into()
}

fn no_tools(body: &Value) -> Option<&'static str> {
    let has_calls = body.to_string().contains("tool_call");
    (body["model"] == "tiny" && (body["tools"].is_array() || has_calls))
        .then_some("tiny does not support tools")
}

#[tokio::test]
async fn without_tools_silent_shows_the_text_and_the_admins_are_told_once() {
    let world = world_with(json!({ "mode": "SILENT", "models": { "tiny": {} } })).await;
    world.model.refuses(no_tools);
    world.model.will([
        calls("reply", json!({ "text": "by a tool" })),
        says("as text"),
        says("again"),
    ]);
    world.member().asks("1").hears("by a tool").await;
    world.admin().says("/model tiny").answer().await;
    world.member().asks("2");
    let (answer, notice) = answer_and_notice(&world).await;
    assert_eq!(answer, "as text");
    assert!(notice.contains("requests to tiny now go without tools"), "{notice}");
    let prompt = world.model.saw("system").remove(0);
    assert!(prompt.contains("You have no tools here") && !prompt.contains("`reply`"), "{prompt}");
    assert!(world.model.saw("assistant")[0].contains("by a tool"));

    // What was learnt outlasts a change of other settings.
    world.admin().says("/group wake.words hey").answer().await;
    world.member().asks("3").hears("again").await;
    world.log().has("now go without tools").await;
    assert_eq!(world.log().text().matches("now go without tools").count(), 1);
}

#[tokio::test]
async fn a_model_that_thinks_with_tools_only_through_responses_gets_its_level_there() {
    let world = World::start(json!({ "model": "gpt-new" }), &[ADD]).await;
    world.admin().says("/think high").hears("Thinking here: high.").await;
    world.model.will([calls("2add", json!({ "a": 1 })), says("one")]);
    world.member().asks("add").hears("one").await;
    let request = world.model.last_request();
    assert_eq!(
        (&request["reasoning"]["effort"], &request["input"][1]["type"]),
        (&json!("high"), &json!("reasoning"))
    );
}

#[tokio::test]
async fn think_confirms_only_the_level_that_is_sent() {
    let world = World::start(json!({ "reasoningEffort": "max" }), &[]).await;
    world.model.refuses(|body| {
        let has_level = ["low", "high"].iter().any(|it| body["reasoning_effort"] == *it);
        (!has_level).then_some("Unsupported value: 'reasoning_effort' takes low or high")
    });
    world.member().tells("hi").await;
    world.admin().says("/think").hears("Thinking here: high.").await;
    world
        .admin()
        .says("/think xhigh")
        .hears("Thinking here: high. test does not take xhigh.")
        .await;

    world.model.refuses(|body| {
        body.get("reasoning_effort").map(|_| "Unknown parameter: 'reasoning_effort'")
    });
    world.member().tells("hi").await;
    world
        .admin()
        .says("/think low")
        .hears("Thinking here: the model's default. test does not take low.")
        .await;
}

#[tokio::test]
async fn a_refused_name_brings_the_servers_names_to_the_log_and_the_admins() {
    for (fallback, said) in
        [(json!([]), "does not offer the configured model"), (json!(["pro"]), "ok")]
    {
        let world = world_with(
            json!({ "model": "retired", "models": { "pro": {} }, "fallback": fallback }),
        )
        .await;
        world.model.offers_only(&["flash", "pro"]);
        world.model.will([says("ok")]);
        world.member().asks("hi");
        let (answer, notice) = answer_and_notice(&world).await;
        assert!(answer.contains(said) && !answer.contains("flash"), "{answer}");
        assert!(notice.contains("`retired` is refused. The server offers flash, pro."), "{notice}");
        world.log().has("The server offers flash, pro.").await;
    }
}

async fn check(model: &Model, mut settings: Value) -> Finished {
    (settings["baseUrl"], settings["apiKey"]) = (model.url.clone().into(), KEY.into());
    if settings["api"] == "gemini" {
        settings["baseUrl"] = model.origin().into();
    }
    Home::new().save("config.json", settings.to_string()).run(&["check", "--connect"]).await
}

#[tokio::test]
async fn check_lists_the_servers_names_in_every_api() {
    let model = Model::start().await;
    model.offers_only(&["flash", "pro"]);
    for api in ["openai", "responses", "anthropic", "gemini"] {
        let checked = check(&model, json!({ "api": api, "model": "retired" })).await;
        assert!(checked.code == 1 && checked.out.contains("offers flash, pro."), "{checked:?}");
    }
}

#[tokio::test]
async fn check_sends_what_a_turn_sends_to_each_model_that_a_chat_uses() {
    let model = Model::start().await;
    model.always(|_| says("ok"));
    model.refuses(|body| match body["model"].as_str() {
        Some("broken") => body.get("tools").map(|_| "internal template error"),
        Some("cold") => body.get("temperature").map(|_| "temperature is fixed"),
        _ => no_tools(body),
    });
    for (settings, code, said) in [
        (json!({ "model": "broken" }), 1, "internal template error"),
        (json!({ "model": "tiny" }), 1, "tiny: its server refuses tools"),
        (json!({ "model": "m", "groups": { "300": { "model": "tiny" } } }), 1, "refuses tools"),
        (json!({ "model": "tiny", "mode": "CHAT" }), 0, "tiny answers"),
        (json!({ "model": "cold", "temperature": 0.5 }), 0, "now go without `temperature`"),
    ] {
        let checked = check(&model, settings).await;
        let output = checked.out + &checked.err;
        assert!(checked.code == code && output.contains(said), "{output}");
    }
}

#[tokio::test]
async fn the_next_key_of_a_list_answers_and_no_key_reaches_the_admins() {
    let world = world_with(json!({ "apiKey": ["sk-revoked-key", "${UNSET}", KEY] })).await;
    world.model.will([says("ok")]);
    world.member().asks("hi");
    let (answer, notice) = answer_and_notice(&world).await;
    assert_eq!(answer, "ok");
    assert!(notice.contains("key 1 of 2 for test rests"), "{notice}");
    assert!(!(notice + &world.log().text()).contains("sk-revoked"));
}
