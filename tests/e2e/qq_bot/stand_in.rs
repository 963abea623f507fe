//! The proof of the stand-in, with Tencent's own client.

use std::process::Stdio;

use crate::prelude::*;

#[tokio::test]
#[ignore = "needs a Python with tests/python/requirements.txt, named in TEST_PYTHON"]
async fn tencents_sdk_talks_through_the_stand_in_and_is_refused_its_mistakes() {
    let api = QqApi::start().await;
    // The SDK does not know the event for a group's other messages.
    api.state.lock().hears_only_mentions = true;
    let mut command = tokio::process::Command::new(std::env::var("TEST_PYTHON").unwrap());
    command.arg(repository().join("tests/python/qq_sdk_bot.py")).args([APP_ID, APP_SECRET]);
    command
        .env("QQ_API_BASE", &api.url)
        .env("QQ_TOKEN_URL", format!("{}/app/getAppAccessToken", api.url));
    let sdk =
        Process::start(command.stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true));
    api.has_admitted(1).await;
    let next = || api.next_shown(|| sdk.log.text());
    let ask = |chat, words| api.post(chat, MEMBER, &[Said::AtBot, Said::Words(words)]);

    let question = ask(GROUP, " hello");
    let answer = next().await;
    assert_eq!((answer.chat, answer.text), (GROUP, format!("{} said hello", openid(MEMBER))));
    api.post(Chat::Private(ADMIN), ADMIN, &[Said::Quote(&question), Said::Words("quote")]);
    let answer = next().await;
    assert_eq!((answer.chat, answer.text), (Chat::Private(ADMIN), format!("{question}: hello")));

    for size in [10, 11_000_000] {
        let bytes = Vec::from_iter((0..size).map(|index| (index % 251) as u8));
        api.post(GROUP, MEMBER, &[Said::AtBot, Said::Words("copy"), Said::File("a.bin", &bytes)]);
        assert!(next().await.upload == Some(("file:a.bin".to_owned(), bytes)));
    }

    ask(GROUP, "approval");
    api.press(ADMIN, &next().await);
    assert_eq!(next().await.text, format!("{} chose allow-once", openid(ADMIN)));
    assert_eq!(api.state.lock().unanswered_presses, [""; 0]);

    api.state.lock().gateway.hang_up(4009);
    ask(GROUP, "during the gap");
    assert!(next().await.text.ends_with("said during the gap"));
    assert_eq!(api.has_admitted(2).await, ["identify", "resume"]);
    eventually(|| "a heartbeat".into(), || api.state.lock().gateway.heartbeats > 0).await;
    assert_eq!(api.state.lock().complaints, [""; 0]);

    ask(GROUP, "mistakes");
    for _ in 0..5 {
        assert_eq!(next().await.text, "reply");
    }
    assert_eq!(
        next().await.text,
        "消息被去重 被动回复时间或次数超限 消息类型与内容不匹配 请求参数msg_id无效或越权"
    );
    assert_eq!(api.state.lock().complaints.len(), 2);
}
