//! The stand-ins are only worth as much as their own proofs.

use std::process::Stdio;

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::prelude::*;

async fn status(model: &Model, body: Value) -> String {
    let address = model.url.trim_start_matches("http://").trim_end_matches("/v1");
    let (mut socket, body) =
        (tokio::net::TcpStream::connect(address).await.unwrap(), body.to_string());
    let head = format!(
        "authorization: Bearer {KEY}\r\ncontent-type: application/json\r\ncontent-length: {}",
        body.len()
    );
    let request = format!("POST /v1/chat/completions HTTP/1.0\r\n{head}\r\n\r\n{body}");
    socket.write_all(request.as_bytes()).await.unwrap();
    let mut response = String::new();
    socket.read_to_string(&mut response).await.unwrap();
    response.split(' ').nth(1).unwrap().to_owned()
}

#[tokio::test]
async fn the_model_server_refuses_what_openai_would() {
    let model = Model::start().await;
    model.always(|_| says("ok"));
    let user = json!({ "role": "user", "content": "hi" });
    let function = json!({ "name": "a", "arguments": "{}" });
    let call = json!({ "role": "assistant", "content": "", "tool_calls": [{ "id": "1", "type": "function", "function": function }] });
    let result = json!({ "role": "tool", "tool_call_id": "1", "content": "" });
    let tool = |name| json!({ "type": "function", "function": { "name": name, "parameters": { "type": "object" } } });
    let good = json!({ "model": "m", "messages": [user, call, result], "tools": [tool("a")] });
    assert_eq!(status(&model, good.clone()).await, "200");

    for (key, value) in [
        ("messages", json!([user, call])),
        ("messages", json!([user, result])),
        ("messages", json!([user, call, user, result])),
        ("messages", json!([user, { "role": "assistant", "content": "" }])),
        ("tools", json!([])),
        ("tools", json!([tool("doc.read")])),
        ("stream_options", json!({})),
        ("invented", json!(1)),
    ] {
        let mut bad = good.clone();
        bad[key] = value;
        assert_eq!(status(&model, bad.clone()).await, "400", "{bad}");
    }
}

#[tokio::test]
#[ignore = "needs a Python with tests/python/requirements.txt, named in TEST_PYTHON"]
async fn nonebot_answers_through_the_peer() {
    let peer = Peer::start().await;
    let mut command = tokio::process::Command::new(std::env::var("TEST_PYTHON").unwrap());
    command.arg(repository().join("tests/python/nonebot_bot.py")).args([&peer.url, TOKEN]);
    let nonebot =
        Process::start(command.stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true));
    nonebot.log.shows(&format!("Bot {BOT} connected")).await;

    for (chat, message, answer) in [
        (GROUP, json!([text("/ping 1")]), "pong 1"),
        (GROUP, json!([at(BOT), text(" hello")]), "@20002 you said hello"),
        (GROUP, json!(format!("[CQ:at,qq={BOT}] a &#91;b&#93;")), "@20002 you said a [b]"),
        (Chat::Private(MEMBER), json!([text("/whoami")]), "3000000001"),
    ] {
        peer.post(GROUP, MEMBER, json!([text("chatter")]));
        peer.post(chat, MEMBER, message);
        let sent = peer.next_sent().await.unwrap_or_else(|| panic!("{}", nonebot.log.text()));
        assert_eq!((sent.chat, sent.text.as_str()), (chat, answer));
    }
    assert_eq!(peer.state.lock().complaints, [""; 0]);
}

#[tokio::test]
#[ignore = "needs a Python with tests/python/requirements.txt, named in TEST_PYTHON"]
async fn the_vendors_own_clients_talk_to_the_model_server_and_are_refused_their_mistakes() {
    for (script, mistakes) in
        [("anthropic_client.py", 5), ("gemini_client.py", 4), ("responses_client.py", 7)]
    {
        let model = Model::start().await;
        for _streamed in [false, true] {
            model.will([
                says("稍等")
                    .and_calls("add", json!({ "a": 40, "b": 2 }))
                    .and_calls("now", json!({})),
                says("答案是 42"),
            ]);
        }
        let mut command = tokio::process::Command::new(std::env::var("TEST_PYTHON").unwrap());
        command.arg(repository().join("tests/python").join(script)).args([model.origin(), KEY]);
        let finished = finish(command.env("NO_PROXY", "127.0.0.1").kill_on_drop(true)).await;
        assert_eq!(finished.code, 0, "{}\n{:#?}", finished.err, model.complaints());
        assert_eq!((model.moves_left(), model.complaints().len()), (0, mistakes));
    }
}
