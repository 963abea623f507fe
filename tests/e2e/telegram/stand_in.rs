//! The proof of the stand-in, with a client that others have written.

use std::process::Stdio;

use crate::prelude::*;

#[tokio::test]
#[ignore = "needs a Python with tests/python/requirements.txt, named in TEST_PYTHON"]
async fn aiogram_talks_through_the_stand_in_and_is_refused_its_mistakes() {
    let api = BotApi::start().await;
    api.state.lock().has_webhook = true;
    let mut command = tokio::process::Command::new(std::env::var("TEST_PYTHON").unwrap());
    command.arg(repository().join("tests/python/aiogram_bot.py")).args([&api.url, TELEGRAM_TOKEN]);
    let aiogram =
        Process::start(command.stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true));
    aiogram.log.shows("ready\n").await;
    let next = || api.next_posted_or(|| aiogram.log.text());

    api.say(SUPERGROUP, MEMBER, "/ping@other_bot 1");
    assert_eq!(next().await.text, "you named /ping@other_bot");
    api.say(MEMBER, MEMBER, "😀 @vicky_bot hello");
    assert_eq!(next().await.text, "you named @vicky_bot");

    let ping = api.post(SUPERGROUP, MEMBER, in_topic(SUPERGROUP, written("/ping@vicky_bot 2")));
    let pong = next().await;
    assert_eq!((&*pong.text, &*pong.entities[0]), ("😀 pong 2", "bold pong"));
    assert_eq!(pong.message["reply_to_message"]["message_id"], ping["message_id"]);
    assert_eq!(pong.message["message_thread_id"], TOPIC);
    api.press(ADMIN, &pong);
    assert_eq!(next().await.text, "10001 pressed yes");

    let png = picture(image::ImageFormat::Png, 8, 8);
    let photo = api.state.lock().photo(&png);
    let document = api.state.lock().document("a.bin", &png);
    for (content, method) in [(photo, "sendPhoto"), (document, "sendDocument")] {
        api.post(MEMBER, MEMBER, content);
        let copy = next().await;
        assert_eq!((&*copy.method, copy.file), (method, Some(("copy".to_owned(), png.clone()))));
    }
    assert_eq!(api.complaints(), [""; 0]);

    api.will("sendChatAction", [Fault::TooManyRequests(7)]);
    api.say(SUPERGROUP, MEMBER, "/mistakes");
    assert_eq!(next().await.text, format!("RetryAfter7 {}ForbiddenError", "BadRequest ".repeat(8)));
    assert_eq!(api.complaints().len(), 7);
    api.has_all_confirmed().await;
}
