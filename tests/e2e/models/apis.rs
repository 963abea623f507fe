//! The four APIs, and choosing among models.

use tokio::{io::AsyncReadExt, net::TcpListener};

use crate::prelude::*;

pub(crate) const ADD: (&str, &str) = (
    "scripts/add.js",
    "vicky.tool({ name: '2add', parameters: { type: 'object', properties: { a: { type: 'number' }, more: { type: 'object' } } },
       execute: (ctx, { a, more }) => a + (more?.b ?? 0) })",
);

/// A model of each API and generation, all on the world's server.
pub(crate) fn every_model(model: &Model) -> Value {
    let at = |api: &str| json!({ "api": api, "baseUrl": model.origin(), "apiKey": KEY, "temperature": 0.5 });
    let responses = json!({ "api": "responses", "temperature": 0.5 });
    json!({
        "claude-new": at("anthropic"), "claude-old": at("anthropic"), "gemini-new": at("gemini"), "gemini-old": at("gemini"),
        "gpt-new": responses, "gpt-old": responses,
    })
}

pub(crate) async fn with_models(mut settings: Value) -> World {
    let world = World::start(json!({}), &[ADD]).await;
    settings["models"] = every_model(&world.model);
    world.configure(settings).await;
    world
}

#[tokio::test]
async fn each_api_calls_tools_sees_pictures_and_counts_tokens() {
    let web = Web::start().await;
    let png = web.put("p", picture(image::ImageFormat::Png, 8, 6));
    for (model, tool, more, streaming) in [
        ("claude-new", "2add", json!({ "b": 2 }), true),
        ("claude-new", "2add", json!({ "b": 2 }), false),
        ("gemini-new", "_2add", json!("{\"b\": 2}"), true),
        ("gemini-new", "_2add", json!("{\"b\": 2}"), false),
        ("gpt-new", "2add", json!({ "b": 2 }), true),
        ("gpt-new", "2add", json!({ "b": 2 }), false),
    ] {
        let world =
            with_models(json!({ "streaming": streaming, "groups": { "300": { "model": model } } }))
                .await;
        world.model.will([
            says("稍等").and_calls(tool, json!({ "a": 4709, "more": more })),
            says("答案是 4711"),
        ]);
        world.admin().posts(json!([at(BOT), text("sum?"), image(&png)])).hears("答案是 4711").await;
        let request = world.model.last_request().to_string();
        let reasoning = if model == "gpt-new" { "encrypted_content\":" } else { "ignature\":" };
        for part in ["\"4711\"", "稍等", "image/png", reasoning] {
            assert!(request.contains(part), "{part}: {request}");
        }
        assert!(!request.contains("skip_thought"), "{request}");
        world
            .admin()
            .says("/usage")
            .hears_about("132 tokens (200 in, 60% of them cached; 40 out)")
            .await;
    }
}

#[tokio::test]
async fn anthropic_gets_cache_marks_and_its_thoughts_while_their_prefix_holds() {
    let world = with_models(json!({ "groups": { "300": { "model": "claude-new" } } })).await;
    world.model.will(["a", "b", "c"].map(says));
    world.member().asks("1").hears("a").await.asks("2").hears("b").await;
    let request = world.model.last_request();
    assert_eq!(request["messages"][1]["content"][0]["type"], "thinking");
    for marked in [&request["system"][0], &request["messages"][2]["content"][0]] {
        assert_eq!(marked["cache_control"]["type"], "ephemeral");
    }
    world.admin().asks("an admin begins with the same tools").hears("c").await;
    assert!(world.model.last_request().to_string().contains("signature"));
    world.admin().tells_with_admin_tools("now an admin has other tools").await;
    assert!(!world.model.last_request().to_string().contains("signature"));
}

#[tokio::test]
async fn model_and_level_change_in_mid_conversation_and_last() {
    let mut world = with_models(json!({})).await;
    world.member().says("/model claude-old").hears_about("not allowed").await;
    world.admin().says("/model nope").hears_about("only:\n▶ test\n· claude-new").await;
    world.admin().says("/think lots").hears_about("off | minimal").await;
    for (model, level, pointer, sent) in [
        ("default", "HIGH", "/reasoning_effort", json!("high")),
        ("gpt-new", "xhigh", "/reasoning/effort", json!("xhigh")),
        ("claude-new", "minimal", "/output_config/effort", json!("low")),
        ("claude-new", "off", "/output_config/effort", json!("low")),
        ("Claude-Old", "low", "/thinking/budget_tokens", json!(2048)),
        ("claude-old", "off", "/thinking/type", json!("disabled")),
        ("gemini-old", "medium", "/generationConfig/thinkingConfig/thinkingBudget", json!(8192)),
        ("gemini-new", "off", "/generationConfig/thinkingConfig/thinkingLevel", json!("MINIMAL")),
        ("gemini-new", "max", "/generationConfig/thinkingConfig/thinkingLevel", json!("HIGH")),
    ] {
        world.admin().says(&format!("/model {model}")).hears_about("This chat now uses").await;
        world.admin().says(&format!("/think {level}")).hears_about("Thinking here").await;
        world.model.will([calls("current_time", json!({})), says("ok")]);
        world.admin().asks(&format!("with {level}")).hears("ok").await;
        let request = world.model.last_request();
        assert_eq!(request.pointer(pointer), Some(&sent), "{model} {level}");
        assert!(request.to_string().contains("with HIGH"));
    }
    world.restart(Signal::KILL).await;
    world.admin().says("/model").hears_about("▶ gemini-new").await;
    world.admin().says("/think").hears("Thinking here: high. gemini-new does not take max.").await;
    world.owner().says("/model").hears_about("▶ test").await;
}

#[tokio::test]
async fn a_failing_model_gives_way_in_order_and_is_left_alone_for_a_while() {
    let settings = json!({ "fallback": ["gemini-new", "claude-new"], "llmMaxRetries": 0, "fallbackCooldownMs": 600_000 });
    let world = with_models(settings).await;
    world.model.will([fails(503, "down"), fails(429, "busy"), says("third"), says("again")]);
    world.member().asks("1").hears("third").await.asks("2").hears("again").await;
    let asked: Vec<_> = world
        .model
        .requests()
        .iter()
        .map(|it| it["model"].as_str().unwrap_or("gemini").to_owned())
        .collect();
    assert_eq!(asked, ["test", "gemini", "claude-new", "claude-new"]);
    world.admin().says("/model").hears_about("▶ test (has just failed)").await;

    world.model.will([fails(503, "down"), says("back"), fails(400, "Content Exists Risk")]);
    world.member().asks("3").hears("back").await.asks("4").hears_about("content filter").await;
    assert_eq!(world.model.last_request()["model"], "test");
}

#[tokio::test]
async fn a_call_that_is_written_as_text_counts_only_on_request() {
    let written = r#"<tool_call>{"name": "2add", "arguments": {"a": 7}}</tool_call>"#;
    let world = World::start(json!({}), &[ADD]).await;
    world.model.will([says(written), says(written), says("seven")]);
    world.member().asks("1").hears_about("2add").await;
    world.configure(json!({ "recoverToolCalls": true })).await;
    world.member().asks("2").hears("seven").await;
    assert_eq!(world.model.saw("tool"), ["7"]);
}

/// What a proxy is sent for `vicky ask`, with these settings over the starter.
async fn first_request_to_a_proxy(mut settings: Value, variables: &[(&str, &str)]) -> String {
    let (home, proxy) = (Home::new(), TcpListener::bind("127.0.0.1:0").await.unwrap());
    home.run(&["init"]).await;
    settings["proxy"] = format!("http://{}", proxy.local_addr().unwrap()).into();
    home.save("config.local.json", settings.to_string());
    let _asking = Process::start(home.command(&["ask", "hi"]).envs(variables.iter().copied()));
    let (mut socket, _) =
        tokio::time::timeout(crate::support::PATIENCE, proxy.accept()).await.unwrap().unwrap();
    let mut sent = Vec::new();
    while !(sent.ends_with(b"]}") || sent.starts_with(b"CONNECT") && sent.ends_with(b"\r\n\r\n")) {
        assert_ne!(socket.read_buf(&mut sent).await.unwrap(), 0);
    }
    String::from_utf8(sent).unwrap()
}

#[tokio::test]
async fn a_preset_gives_address_key_and_thinking_switch_and_a_proxy_carries_them() {
    let sent =
        first_request_to_a_proxy(json!({ "provider": "Anthropic" }), &[("ANTHROPIC_API_KEY", "k")])
            .await;
    assert!(sent.starts_with("CONNECT api.anthropic.com:443 "), "{sent}");

    let relayed = json!({ "provider": "deepseek", "baseUrl": "http://relay.test/v1", "reasoningEffort": "off", "headers": { "X-Title": "T" } });
    let sent = first_request_to_a_proxy(relayed, &[("DEEPSEEK_API_KEY", "vendors-own")]).await;
    for part in [
        "POST http://relay.test/v1/chat/completions ",
        "x-title: T",
        r#""thinking":{"type":"disabled"}"#,
    ] {
        assert!(sent.contains(part) && !sent.contains("vendors-own"), "{part}: {sent}");
    }
}

#[tokio::test]
async fn each_preset_sends_its_model_api_and_thinking_level() {
    for (provider, level, parts) in [
        ("deepseek", None, [r#""model":"deepseek-flash""#, r#""thinking":{"type":"disabled"}"#]),
        ("openai", None, ["POST http://relay.test/v1/responses ", r#""store":false"#]),
        ("zhipu", Some("max"), [r#""thinking":{"type":"enabled"}"#, r#""reasoning_effort":"max""#]),
    ] {
        let settings = json!({ "provider": provider, "baseUrl": "http://relay.test/v1", "reasoningEffort": level, "mode": "CHAT" });
        let sent = first_request_to_a_proxy(settings, &[]).await;
        assert!(parts.iter().all(|part| sent.contains(part)), "{sent}");
    }
}

#[tokio::test]
async fn a_model_on_this_machine_is_reached_past_the_proxy() {
    let proxy = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let settings = json!({ "proxy": format!("http://{}", proxy.local_addr().unwrap()) });
    World::start(settings, &[]).await.member().tells("hi").await;
}

#[tokio::test]
async fn a_key_alone_goes_nowhere() {
    let proxy = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let proxy_url = format!("http://{}", proxy.local_addr().unwrap());
    let (starter, bare) = (Home::new(), Home::new());
    bare.save("config.json", r#"{"apiKey": "sk-whose", "model": "m"}"#);
    for home in [starter, bare] {
        for arguments in [&["ask", "hi"][..], &["check", "--connect"]] {
            let variables =
                [("VICKY_API_KEY", KEY), ("OPENAI_API_KEY", KEY), ("ALL_PROXY", &proxy_url)];
            let done = finish(home.command(arguments).envs(variables)).await;
            let said = done.out + &done.err;
            assert!(done.code == 1 && said.contains("no provider is named"), "{said}");
        }
    }
    assert!(proxy.into_std().unwrap().accept().is_err(), "a request was sent");
}

#[tokio::test]
async fn a_presets_price_counts_in_its_own_currency_only() {
    let home = Home::new();
    for (settings, shown) in [
        (json!({ "provider": "deepseek" }), "¥2 in, ¥8 out"),
        (json!({ "provider": "openai" }), "$0.1 in, $0.5 out"),
        (
            json!({ "provider": "openai", "prices": { "gpt-6-luna": { "input": 3, "output": 4 } } }),
            "¥3 in, ¥4 out",
        ),
        (json!({ "provider": "openai", "currency": "€" }), "no price"),
    ] {
        home.save("config.json", settings.to_string());
        let checked = finish(home.command(&["check"]).env("VICKY_API_KEY", KEY)).await;
        assert!(checked.out.contains(shown), "{settings}: {checked:?}");
    }
}

#[tokio::test]
async fn every_preset_loads_and_a_wrong_model_entry_names_its_key() {
    let home = Home::new();
    for id in [
        "openai",
        "deepseek",
        "zhipu",
        "dashscope",
        "moonshot",
        "siliconflow",
        "openrouter",
        "groq",
        "xai",
        "ollama",
        "lmstudio",
        "llamacpp",
        "anthropic",
        "gemini",
    ] {
        let shown = home
            .save("config.json", json!({ "provider": id, "model": "m" }).to_string())
            .run(&["config"])
            .await;
        assert!(
            shown.code == 0 && (id == "openai") == shown.out.contains("api.openai.com"),
            "{shown:?}"
        );
    }
    for (settings, cause) in [
        (json!({ "provider": "claude" }), "provider: expected one of deepseek, openai"),
        (json!({ "provider": "groq" }), "provider: set `model` beside it"),
        (
            json!({ "provider": "openai", "baseUrl": "https://api.deepseek.com" }),
            "`baseUrl` is that of DeepSeek",
        ),
        (json!({ "fallback": "spare" }), "fallback: `models` has no `spare`"),
        (
            json!({ "models": { "a": { "proxy": "127.0.0.1:7890" } } }),
            "models.a.proxy: the proxy must start with",
        ),
        (json!({ "reasoningEffort": "lots" }), "expected none, minimal"),
    ] {
        let checked = home.save("config.json", settings.to_string()).run(&["check"]).await;
        assert!(checked.code == 1 && checked.err.contains(cause), "{checked:?}");
    }
}

#[tokio::test]
async fn the_main_key_goes_to_no_other_server() {
    let (other, world) = (Model::start().await, World::start(json!({}), &[]).await);
    world.configure(json!({ "models": { "far": { "baseUrl": other.url }, "near": {} } })).await;
    world.admin().says("/model far").answer().await;
    world.admin().asks("1").hears_about("refused the API key").await;
    world.model.will([says("ok")]);
    world.admin().says("/model near").answer().await;
    world.admin().asks("2").hears("ok").await;
    assert_eq!(world.model.last_request()["model"], "near");
}

#[tokio::test]
async fn thinking_begins_also_after_a_turn_that_a_tool_ended() {
    let world =
        with_models(json!({ "mode": "SILENT", "groups": { "300": { "model": "claude-old" } } }))
            .await;
    world.model.will(["a", "b"].map(|text| calls("reply", json!({ "text": text }))));
    world.member().asks("1").hears("a").await;
    world.admin().says("/think high").answer().await;
    world.member().asks("2").hears("b").await;
    assert_eq!(world.model.last_request()["thinking"]["type"], "enabled");
}
