use super::*;

fn piece(index: Value, id: Value, name: Value, arguments: impl Into<Value>) -> Value {
    json!({ "index": index, "id": id, "function": { "name": name, "arguments": arguments.into() } })
}

async fn assemble(pieces: &[Value]) -> Vec<ToolCall> {
    let deltas: Vec<_> = pieces.iter().map(|piece| json!({ "tool_calls": [piece] })).collect();
    answer_to(stream(&deltas)).await.calls
}

fn shapes(calls: &[ToolCall]) -> String {
    assert!(calls.iter().all(|call| call.fault.is_none() && !call.id.is_empty()), "{calls:?}");
    assert!(calls.windows(2).all(|pair| pair[0].id != pair[1].id), "{calls:?}");
    calls
        .iter()
        .map(|call| format!("{}{}", call.name, call.arguments))
        .collect::<Vec<_>>()
        .join(" ")
}

#[tokio::test]
async fn calls_are_assembled_from_every_servers_pieces() {
    let at = |index: u64, id: &str, name: &str, arguments: &str| {
        piece(index.into(), id.into(), name.into(), arguments)
    };
    let loose = |id: &str, name: &str, arguments: &str| {
        piece(Value::Null, id.into(), name.into(), arguments)
    };
    let (head, tail, all) = ("{\"n\"", ":1}", "{\"n\":1}");
    let (one, two) = ("a{\"n\":1}", "a{\"n\":1} b{\"n\":1}");
    for (quirk, pieces, meant) in [
        (
            "interleaved",
            vec![
                at(0, "x", "a", head),
                at(1, "y", "b", head),
                at(0, "", "", tail),
                at(1, "", "", tail),
            ],
            two,
        ),
        ("first index 1", vec![at(1, "x", "a", head), at(1, "", "", tail)], one),
        ("no index", vec![loose("x", "a", head), loose("", "", tail), loose("y", "b", all)], two),
        (
            "always index 0",
            vec![at(0, "x", "a", all), at(0, "y", "b", head), at(0, "", "", tail)],
            two,
        ),
        (
            "no index, no id",
            vec![loose("", "a", all), loose("", "a", all)],
            "a{\"n\":1} a{\"n\":1}",
        ),
        ("one id for two", vec![at(0, "x", "a", all), at(1, "x", "b", all)], two),
        ("repeated id and name", vec![at(0, "x", "a", head), at(0, "x", "a", tail)], one),
        ("a new id on each piece", vec![at(0, "x", "a", head), at(0, "y", "", tail)], one),
        (
            "all again, encoded twice",
            vec![at(0, "x", "a", all), at(0, "", "", &json!(all).to_string())],
            one,
        ),
        ("encoded twice", vec![at(0, "x", "a", &json!(all).to_string())], one),
        ("{} first", vec![at(0, "x", "a", "{}"), at(0, "", "", head), at(0, "", "", tail)], one),
        ("an object", vec![piece(0.into(), "x".into(), "a".into(), json!({ "n": 1 }))], one),
        ("a call as a string", vec![at(0, "x", "a", all).to_string().into()], one),
        (
            "no arguments",
            vec![at(0, "x", "a", ""), piece(1.into(), Value::Null, "b".into(), Value::Null)],
            "a{} b{}",
        ),
    ] {
        assert_eq!(shapes(&assemble(&pieces).await), meant, "{quirk}");
    }
}

#[tokio::test]
async fn a_signature_alone_in_a_piece_stays_with_its_call() {
    let signature = json!({ "google": { "thought_signature": "sig" } });
    let call = piece(Value::Null, "x".into(), "a".into(), "{}");
    let calls = assemble(&[call, json!({ "extra_content": signature })]).await;
    assert_eq!((calls.len(), &calls[0].extra), (1, &Some(signature)));
}

#[tokio::test]
async fn broken_arguments_are_a_fault_and_history_gets_valid_json() {
    let calls = assemble(&[piece(0.into(), "x".into(), "a".into(), "{\"n\":")]).await;
    assert!(calls[0].fault.as_ref().unwrap().contains("{\"n\":"));
    assert_eq!(calls[0].arguments, json!({}));
}

#[tokio::test]
async fn framing_does_not_matter_even_one_byte_at_a_time() {
    let body = concat!(
        "\n: OPENROUTER PROCESSING\r\n\r\n",
        "data:{\"choices\":[{\"delta\":{\"content\":\"<thi\"}}]}\r\r",
        "data: {\"choices\":\ndata: [{\"delta\":{\"content\":\"nk>想</think>你好🙂\"}}]}\n\n",
        "data: {\"choices\":null}\n\ndata: {\"choices\":[{\"delta\":null,\"finish_reason\":\"odd\"}]}",
    );
    let server = Server::new([Canned { byte_by_byte: true, ..ok(body) }]).await;
    let deltas = Mutex::new(String::new());
    let show = |piece: &str| deltas.lock().push_str(piece);
    let answer =
        server.provider().complete(&Request::single("", "hi"), OnDelta::new(&show)).await.unwrap();
    assert_eq!((answer.text.as_str(), answer.reasoning.as_str()), ("你好🙂", "想"));
    assert_eq!(*deltas.lock(), "你好🙂");
}

#[tokio::test]
async fn usage_is_found_wherever_it_is_put() {
    let usage = json!({ "prompt_tokens": 9, "completion_tokens": 4, "prompt_cache_hit_tokens": 5 });
    let finish = json!({ "choices": [{ "delta": {}, "finish_reason": "length" }], "usage": null });
    for last in [
        json!({ "choices": [], "usage": usage }),
        json!({ "choices": [{ "delta": {}, "usage": usage }] }),
    ] {
        let answer =
            answer_to(ok(format!("data: {finish}\n\ndata: {last}\n\ndata: [DONE]\n\n"))).await;
        let usage = answer.usage.unwrap();
        assert_eq!((usage.input, usage.output, usage.cached, answer.cut_off), (9, 4, 5, true));
    }
}

#[tokio::test]
async fn a_whole_body_is_read_in_all_its_shapes() {
    let message = json!({ "content": " \n", "reasoning": "r", "reasoning_content": "r", "tool_calls": [
        { "id": "", "function": { "name": "a", "arguments": "{}" } },
        { "id": "", "function": { "name": "a", "arguments": "{}" } },
    ] });
    let wrapped =
        json!({ "data": { "id": null, "error": null, "choices": [{ "message": message }] } });
    let answer = answer_to(ok(format!("\n\n\n{wrapped}"))).await;
    assert_eq!((answer.text.as_str(), answer.reasoning.as_str()), ("", "r"));
    assert_eq!(shapes(&answer.calls), "a{} a{}");

    assert_eq!(answer_to(whole(json!({ "content": null, "refusal": "no" }))).await.text, "no");
    assert_eq!(
        answer_to(whole(json!({ "content": [{ "type": "text", "text": "hi" }] }))).await.text,
        "hi"
    );
    let both =
        json!({ "choices": [{ "message": { "content": "hi" }, "delta": { "content": "" } }] });
    assert_eq!(answer_to(ok(both)).await.text, "hi");
    let old_style = whole(json!({ "function_call": { "name": "a", "arguments": "{}" } }));
    assert_eq!(shapes(&answer_to(old_style).await.calls), "a{}");
}

#[tokio::test]
async fn a_server_that_stays_open_after_done_is_not_waited_for() {
    let canned = Canned { keep_alive: Some(":\n\n"), ..stream(&[json!({ "content": "hi" })]) };
    assert_eq!(answer_to(canned).await.text, "hi");
}

#[tokio::test]
async fn a_damaged_stream_gives_an_error_or_an_answer_whose_calls_can_be_told_apart() {
    let openai = [
        r#"{"choices":[{"delta":{"content":"<think>嗯</think>a","reasoning_content":"b"}}]}"#,
        r#"{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"c","function":{"name":"f","arguments":"{\"a\""}}]}}]}"#,
        r#"{"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":":1}"}},{"index":1,"id":"c","function":{"name":"g"}}]},"finish_reason":"tool_calls"}],"usage":{"prompt_tokens":1,"completion_tokens":2}}"#,
    ];
    let anthropic = [
        r#"{"type":"content_block_start","index":0,"content_block":{"type":"tool_use","id":"c","name":"f"}}"#,
        r#"{"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"{\"a\":1}"}}"#,
        r#"{"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"input_tokens":1,"output_tokens":2}}"#,
    ];
    let gemini = [
        r#"{"candidates":[{"content":{"parts":[{"text":"嗯","thought":true},{"text":"a"}]}}]}"#,
        r#"{"candidates":[{"content":{"parts":[{"functionCall":{"id":"c","name":"f","args":{"a":1}}},{"functionCall":{"id":"c","name":"g"}}]}}]}"#,
        r#"{"candidates":[{"finishReason":"STOP"}],"usageMetadata":{"promptTokenCount":1,"candidatesTokenCount":2}}"#,
    ];
    let responses = [
        r#"{"type":"response.output_text.delta","delta":"嗯"}"#,
        r#"{"type":"response.output_item.done","item":{"type":"function_call","call_id":"c","name":"f","arguments":"{}"}}"#,
        r#"{"type":"response.completed","response":{"output":[{},{"type":"function_call","call_id":"c","name":"g"}],"usage":{"input_tokens":1}}}"#,
    ];
    for (api, events) in [
        (Api::OpenAi, openai),
        (Api::Anthropic, anthropic),
        (Api::Gemini, gemini),
        (Api::Responses, responses),
    ] {
        let sample = events.map(|it| format!("data: {it}\n\n")).concat();
        let streams = Vec::from_iter(crate::mangled::mangled(&[&sample], 1000));
        let mut server = Server::new(streams.iter().map(ok)).await;
        (server.config.api, server.config.max_retries) = (api, 0);
        let (provider, mut answers) = (server.provider(), 0);
        for stream in &streams {
            let Ok(answer) =
                provider.complete(&Request::single("", "hi"), OnDelta::default()).await
            else {
                continue;
            };
            let ids =
                std::collections::HashSet::<_>::from_iter(answer.calls.iter().map(|it| &it.id));
            assert!(
                ids.len() == answer.calls.len() && ids.iter().all(|it| !it.is_empty()),
                "{stream}"
            );
            answers += 1;
        }
        assert!(answers > 0, "{api:?}");
    }
}

#[tokio::test]
async fn calls_of_anthropics_with_no_id_or_the_same_get_their_own() {
    let call = |id| json!({ "type": "tool_use", "id": id, "name": "f", "input": {} });
    let body = json!({ "type": "message", "content": [call("a"), call("a"), call("")], "stop_reason": "tool_use" });
    let mut server = Server::new([ok(body)]).await;
    server.config.api = Api::Anthropic;
    let ids = Vec::from_iter(server.ask().await.unwrap().calls.into_iter().map(|it| it.id));
    assert!(ids[0] == "a" && ids[1] != "a" && !ids[2].is_empty() && ids[1] != ids[2], "{ids:?}");
}

#[tokio::test]
async fn a_field_of_the_wrong_type_costs_a_chunk_nothing_else() {
    let chunks = [
        json!({ "choices": "", "usage": "", "data": 7 }),
        json!({ "choices": [{ "delta": "", "finish_reason": 0 }] }),
        json!({ "choices": [{ "delta": { "content": "hi", "tool_calls": "", "reasoning": {} }, "message": 1 }] }),
        json!({ "usage": { "prompt_tokens": 3, "completion_tokens": null, "prompt_tokens_details": "" } }),
    ];
    let body = chunks.map(|chunk| format!("data: {chunk}\n\n")).concat() + "data: [DONE]\n\n";
    let answer = answer_to(ok(body)).await;
    assert_eq!((answer.text.as_str(), answer.usage), ("hi", Some(Usage::new(3, 0))));
}

#[tokio::test]
async fn reasoning_in_the_text_is_taken_out_in_every_api() {
    for api in APIS {
        let mut server = Server::new([says_in(api, "<thought>plan</thought>Hello")]).await;
        server.config.api = api;
        let answer = server.ask().await.unwrap();
        assert_eq!((&*answer.text, &*answer.reasoning), ("Hello", "plan"), "{api:?}");
    }
}

#[tokio::test]
async fn an_answer_that_gemini_gives_in_parts_is_fetched_whole_within_a_bound() {
    let part = |text: &str, reason: &str| {
        let candidate = json!({ "content": { "parts": [{ "text": text }] }, "finishReason": reason, "continuationToken": text });
        ok(
            json!({ "candidates": [candidate], "usageMetadata": { "promptTokenCount": 5, "candidatesTokenCount": 2 } }),
        )
    };
    let endless = std::iter::repeat_with(|| part("x", "CONTINUATION")).take(9);
    let parts = [part("Hel", "CONTINUATION"), part("lo", "STOP")];
    let mut server = Server::new(parts.into_iter().chain(endless)).await;
    server.config.api = Api::Gemini;
    let answer = server.ask().await.unwrap();
    assert_eq!(
        (&*answer.text, answer.usage, answer.cut_off),
        ("Hello", Some(Usage::new(10, 4)), false)
    );
    let [mut first, second] = server.bodies().try_into().unwrap();
    first["continuationToken"] = "Hel".into();
    assert_eq!(first, second);

    let answer = server.ask().await.unwrap();
    assert_eq!((&*answer.text, answer.cut_off), ("xxxxx", true));
}

#[tokio::test]
async fn a_response_that_is_incomplete_or_has_failed_says_so() {
    let ending = async |response: Value| {
        let kind = format!("response.{}", response["status"].as_str().unwrap());
        let event = json!({ "type": kind, "response": response });
        let canned = Canned { keep_alive: Some(":\n\n"), ..ok(format!("data: {event}\n\n")) };
        let mut server = Server::new([canned]).await;
        (server.config.api, server.config.max_retries) = (Api::Responses, 0);
        server.ask().await.map(|answer| answer.cut_off).map_err(|error| error.kind())
    };
    let incomplete =
        |reason| json!({ "status": "incomplete", "incomplete_details": { "reason": reason } });
    let failed = |code| json!({ "status": "failed", "error": { "code": code, "message": "m" } });
    assert_eq!(ending(incomplete("max_output_tokens")).await, Ok(true));
    assert_eq!(ending(incomplete("content_filter")).await, Err(ProviderErrorKind::Moderated));
    assert_eq!(ending(failed("rate_limit_exceeded")).await, Err(ProviderErrorKind::RateLimit));
    assert_eq!(
        ending(failed("context_length_exceeded")).await,
        Err(ProviderErrorKind::ContextOverflow)
    );
}

#[tokio::test]
async fn claude_and_gemini_may_talk_about_the_marks_of_reasoning() {
    const TALK: &str = "R1 ends its thoughts with </think>, as in <think>plan</think>.";
    for api in [Api::Anthropic, Api::Gemini] {
        let answers = [says_in(api, TALK), says_in(api, "<think>plan</think>Hello")];
        let mut server = Server::new(answers).await;
        server.config.api = api;
        for visible in [TALK, "Hello"] {
            assert_eq!(server.ask().await.unwrap().text, visible, "{api:?}");
        }
    }
}
