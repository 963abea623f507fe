use super::*;
use crate::support::*;

fn done() -> Canned {
    whole(json!({ "content": "done" }))
}

fn agent(server: &Server) -> Agent {
    Agent::builder(server.provider())
        .tool(fixed(named("a"), ToolResult::new("ran")))
        .build()
        .unwrap()
}

async fn say(agent: &Agent) {
    agent.receive(Inbound::new(group(), bob(), "hi"), |_: Event| {}).await.unwrap();
}

fn thinking_call() -> Canned {
    let detail = |text, signature| json!([{ "type": "reasoning.text", "index": 0, "text": text, "signature": signature }]);
    let call = json!({ "index": 0, "id": "i".repeat(50), "extra_content": { "sig": 1 }, "function": { "name": "a" } });
    stream(&[
        json!({ "reasoning_content": "th", "reasoning_details": detail("th", "") }),
        json!({ "reasoning_content": "ink", "reasoning_details": detail("ink", "s"), "tool_calls": [call] }),
    ])
}

#[tokio::test]
async fn only_what_is_set_is_sent() {
    let mut server = Server::new([done(), done()]).await;
    server.ask().await.unwrap();
    (server.config.streaming, server.config.max_tokens) = (false, Some(9));
    server.config.extra_body.insert("thinking".into(), json!({ "type": "disabled" }));
    server.config.headers.insert("X-Title".into(), "Vicky".into());
    server.ask().await.unwrap();

    let messages = json!([{ "role": "user", "content": "hi" }]);
    assert_eq!(
        server.bodies(),
        [
            json!({ "model": "m", "stream": true, "stream_options": { "include_usage": true }, "messages": messages }),
            json!({ "model": "m", "stream": false, "max_tokens": 9, "thinking": { "type": "disabled" }, "messages": messages }),
        ]
    );
    let head = server.requests.lock()[1].0.clone();
    assert!(head.starts_with("POST /v1/chat/completions "), "{head}");
    assert!(
        head.contains(&format!("authorization: Bearer {KEY}\r\n"))
            && head.contains("x-title: Vicky")
    );
}

#[tokio::test]
async fn reasoning_and_signatures_go_back_to_their_maker_alone() {
    let (maker, other) =
        (Server::new([thinking_call(), done(), done()]).await, Server::new([done()]).await);
    let agent = agent(&maker);
    say(&agent).await;
    say(&agent).await;
    agent.configure(Settings::new(other.provider()));
    say(&agent).await;

    let (id, function) = ("i".repeat(50), json!({ "name": "a", "arguments": "{}" }));
    let to_maker = &maker.bodies()[2]["messages"];
    assert_eq!(
        to_maker[2],
        json!({
            "role": "assistant",
            "content": "",
            "reasoning_content": "think",
            "reasoning_details": [{ "type": "reasoning.text", "index": 0, "text": "think", "signature": "s" }],
            "tool_calls": [{ "id": id, "type": "function", "function": function, "extra_content": { "sig": 1 } }],
        })
    );
    assert_eq!(to_maker[3], json!({ "role": "tool", "tool_call_id": id, "content": "ran" }));
    assert_eq!(
        to_maker[4],
        json!({ "role": "assistant", "content": "done", "reasoning_content": "" })
    );

    let to_other = &other.bodies()[0]["messages"];
    let short_id = to_other[3]["tool_call_id"].as_str().unwrap();
    let call = json!({ "id": short_id, "type": "function", "function": function });
    assert_eq!(to_other[2], json!({ "role": "assistant", "content": "", "tool_calls": [call] }));
    assert!(short_id.len() <= 40);
}

#[tokio::test]
async fn replay_can_be_switched_off() {
    let mut server = Server::new([thinking_call(), done()]).await;
    server.config.replay_reasoning = false;
    say(&agent(&server)).await;
    assert!(server.bodies()[1]["messages"][2].get("reasoning_content").is_none());
}

#[tokio::test]
async fn a_refusal_that_names_its_remedy_is_learnt_from() {
    let plain_call =
        || whole(json!({ "tool_calls": [{ "id": "x", "function": { "name": "a" } }] }));
    let replayed = "/messages/2/reasoning_content";
    for (first, complaint, pointer, mended) in [
        (plain_call(), "The `reasoning_content` must be passed back", replayed, Some(json!(""))),
        (thinking_call(), "property 'reasoning_content' is unsupported", replayed, None),
        (
            plain_call(),
            "Function tools with reasoning_effort are not supported",
            "/reasoning_effort",
            Some(json!("none")),
        ),
        (plain_call(), "Extra inputs are not permitted: stream_options", "/stream_options", None),
    ] {
        let refusal = status(400, "", json!({ "error": { "message": complaint } }));
        let server = Server::new([first, refusal, done(), done()]).await;
        let agent = agent(&server);
        say(&agent).await;
        say(&agent).await;
        let sent: Vec<_> =
            server.bodies().iter().map(|body| body.pointer(pointer).cloned()).collect();
        assert!(
            sent[1] != mended && sent[2] == mended && sent[3] == mended,
            "{complaint}: {sent:?}"
        );
    }
}

#[tokio::test]
async fn an_invented_name_goes_back_in_a_form_that_openai_accepts() {
    let invented =
        whole(json!({ "tool_calls": [{ "id": "x", "function": { "name": "查询.x" } }] }));
    let server = Server::new([invented, done()]).await;
    say(&agent(&server)).await;
    let body = &server.bodies()[1];
    assert_eq!(body["messages"][2]["tool_calls"][0]["function"]["name"], "___x");
}

/// A response in which the model calls one tool.
fn call(name: &str, arguments: Value) -> Canned {
    let function = json!({ "name": name, "arguments": arguments });
    whole(json!({ "tool_calls": [{ "id": "x", "function": function }] }))
}

#[tokio::test]
async fn tools_past_the_128_that_openai_accepts_are_folded_and_can_be_reached() {
    let open = |name: &str| call("open_tools", json!({ "name": name }));
    for (fold, folds_tools, page) in
        [(None, true, "more-10"), (None, false, "more-10"), (Some("big"), true, "big-10")]
    {
        let responses = [
            open(fold.unwrap_or("t000")),
            open(page),
            open("t200"),
            call("t299", json!({})),
            done(),
        ];
        let server = Server::new(responses).await;
        let tools = (0..300).map(|number| {
            let mut spec = named(&format!("t{number:03}"));
            spec.fold = fold.map(str::to_owned);
            fixed(spec, ToolResult::new("ran"))
        });
        let agent = Agent::builder(server.provider()).tools(tools).build().unwrap();
        let mut settings = Settings::new(server.provider());
        settings.folds_tools = folds_tools;
        agent.configure(settings);
        say(&agent).await;

        let bodies = server.bodies();
        let offers = |step: usize, name: &str| bodies[step]["tools"].to_string().contains(name);
        assert!(bodies.iter().all(|body| body["tools"].as_array().unwrap().len() <= 128));
        let prompt = bodies[1]["messages"][0]["content"].as_str().unwrap();
        assert!(prompt.contains(&format!("\n- {page}: t270, ")), "{prompt}");
        assert!(offers(1, "t000") && !offers(1, "t299") && offers(2, "t299") && !offers(2, "t200"));
        assert!(offers(3, "t200") && offers(3, "t299"));
        assert_eq!(bodies[4]["messages"].as_array().unwrap().last().unwrap()["content"], "ran");
    }
}

#[tokio::test]
async fn a_sub_agent_with_a_list_of_tools_reaches_those_past_the_128_too() {
    let open = call("open_tools", json!({ "name": "t129" }));
    let server = Server::new([call("hand_over", json!({})), open, done(), done()]).await;
    let hand_over = tool_fn(named("hand_over"), |context, _| async move {
        let mut helper = SubAgent::new("helper", "");
        helper.tools = Some(vec!["t*".to_owned()]);
        context.delegate(&Arc::new(helper), "work").await.map(ToolResult::new)
    });
    let tools = (0..130).map(|number| fixed(named(&format!("t{number:03}")), ToolResult::new("")));
    say(&Agent::builder(server.provider()).tool(hand_over).tools(tools).build().unwrap()).await;
    let offers = |step: usize, name| server.bodies()[step]["tools"].to_string().contains(name);
    assert!(offers(1, "open_tools") && !offers(1, "t129") && offers(2, "t129"));
}

#[tokio::test]
async fn opening_a_large_fold_leaves_the_ordinary_tools_on_offer() {
    let open = call("open_tools", json!({ "name": "big" }));
    let server = Server::new([open, done()]).await;
    let tools = (0..130).map(|number| {
        let mut spec = named(&format!("t{number:03}"));
        spec.fold = (number >= 10).then(|| "big".to_owned());
        fixed(spec, ToolResult::new(""))
    });
    say(&Agent::builder(server.provider()).tools(tools).build().unwrap()).await;
    let offered = server.bodies()[1]["tools"].to_string();
    assert!(offered.contains("t000") && offered.contains("t010"), "{offered}");
}

#[tokio::test]
async fn a_response_with_two_messages_goes_back_without_reasoning_that_would_lose_its_place() {
    let thought =
        |id| json!({ "type": "reasoning", "id": id, "summary": [], "encrypted_content": "e" });
    let message = |id| json!({ "type": "message", "id": id, "content": [{ "text": id }] });
    let twice = json!({ "output": [thought("r1"), message("one"), thought("r2"), message("two")] });
    let mut server = Server::new([ok(twice), says_in(Api::Responses, "ok")]).await;
    server.config.api = Api::Responses;
    let agent = agent(&server);
    say(&agent).await;
    say(&agent).await;
    let replayed = json!({ "type": "message", "role": "assistant", "content": "one\n\ntwo" });
    assert_eq!(server.bodies()[1]["input"][1], replayed);
}

#[tokio::test]
async fn a_level_chosen_for_one_request_counts_before_the_extra_body() {
    let budget = json!({ "thinkingBudget": 4000 });
    for (api, extra) in [
        (Api::OpenAi, json!({ "reasoning_effort": "4000" })),
        (Api::Responses, json!({ "reasoning": { "effort": "4000" } })),
        (Api::Anthropic, json!({ "thinking": { "type": "enabled", "budget_tokens": 4000 } })),
        (Api::Gemini, json!({ "generationConfig": { "thinkingConfig": budget } })),
    ] {
        let mut server = Server::new([(); 3].map(|()| says_in(api, "ok"))).await;
        (server.config.api, server.config.extra_body) = (api, extra.as_object().unwrap().clone());
        let (provider, mut request) = (server.provider(), Request::single("", "hi"));
        for level in [None, Some(Thinking::Off), Some(Thinking::High)] {
            request.thinking = level;
            provider.complete(&request, OnDelta::default()).await.unwrap();
        }
        let has_extra = server.bodies().into_iter().map(|body| body.to_string().contains("4000"));
        assert_eq!(Vec::from_iter(has_extra), [true, false, false], "{api:?}");
    }
}
