//! What reaches Telegram, and what the outbox is told.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use vicky_chat::{Adapter, Address, Outgoing, SendError};
use vicky_core::Segment;

use super::rig::{Rig, group, outgoing};
use crate::prelude::*;

fn markdown(text: &str) -> Outgoing {
    Outgoing { is_markdown: true, ..outgoing(text) }
}

fn png(width: u32, height: u32) -> Segment {
    Segment::ImageData(BASE64_STANDARD.encode(picture(image::ImageFormat::Png, width, height)))
}

#[tokio::test]
async fn only_the_models_markdown_is_formatted() {
    let rig = Rig::start().await;
    let source = "😀 **a** <b>[b](https://a.example)";
    let posted = rig.posts(markdown(source)).await;
    assert_eq!(posted.text, "😀 a <b>b");
    assert_eq!(posted.entities, ["bold a", "text_link b"]);
    let posted = rig.posts(outgoing(source)).await;
    assert_eq!((&*posted.text, posted.entities.len()), (source, 0));
    assert_eq!(rig.api.calls("sendMessage")[0]["link_preview_options"]["is_disabled"], true);
}

#[tokio::test]
async fn formatting_that_telegram_cannot_take_goes_as_written() {
    let rig = Rig::start().await;
    for source in ["**see** [this](http://nodot)", "`a` ".repeat(101).trim(), "```\n```"] {
        let posted = rig.posts(markdown(source)).await;
        assert_eq!((&*posted.text, posted.entities.len()), (source, 0));
    }
}

#[tokio::test]
async fn any_mix_of_marks_is_accepted_and_keeps_its_words() {
    let rig = Rig::start().await;
    let marks = "*|**|~~|`|```\n|# |> |- |[|](https://a.example)|\n|\n\n|    | |\\|😀|字|字|字";
    let (marks, mut random) = (Vec::from_iter(marks.split('|')), fastrand::Rng::with_seed(1));
    for _ in 0..500 {
        let source = String::from_iter((0..14).map(|_| *random.choice(&marks).unwrap())) + "\n字";
        let posted = rig.posts(markdown(&source)).await;
        assert_eq!(posted.text.matches('字').count(), source.matches('字').count(), "{source:?}");
    }
}

#[tokio::test]
async fn a_mention_shows_the_name_and_an_unknown_person_does_not_stop_the_message() {
    let rig = Rig::start().await;
    rig.reads(written("hi")).await;
    let greeting =
        |id: &str| outgoing(vec![Segment::Mention(id.into()), Segment::Text("!".into())]);
    assert_eq!(rig.posts(greeting("20002")).await.entities, ["text_mention user20002"]);
    assert_eq!(rig.posts(greeting("40004")).await.text, "@40004!");
}

#[tokio::test]
async fn replies_and_typing_go_to_the_topic() {
    let rig = Rig::start().await;
    let question = rig.reads(in_topic(SUPERGROUP, written("hi"))).await;
    rig.adapter.show_typing(&question.place).await;
    assert_eq!(rig.api.calls("sendChatAction")[0]["message_thread_id"], TOPIC);
    for (id, quoted) in [("1", json!("hi")), ("999", Value::Null), ("button-1", Value::Null)] {
        let answer = outgoing(vec![Segment::Quote(id.into()), Segment::Text("yes".into())]);
        rig.adapter.send(&question.place, &answer).await.unwrap();
        let message = rig.api.next_posted().await.message;
        assert_eq!(message["message_thread_id"], TOPIC);
        assert_eq!(message["reply_to_message"]["text"], quoted);
    }
}

#[tokio::test]
async fn pictures_and_files_arrive_even_if_telegram_takes_them_for_no_photo() {
    let rig = Rig::start().await;
    let posted = rig.posts(outgoing(vec![Segment::Text("look".into()), png(8, 8)])).await;
    assert_eq!((&*posted.method, &*posted.text), ("sendPhoto", "look"));
    assert_eq!(posted.file.unwrap().1, picture(image::ImageFormat::Png, 8, 8));
    assert_eq!(rig.posts(outgoing(vec![png(2, 100)])).await.method, "sendDocument");

    let by_address = |url: &str| outgoing(vec![Segment::ImageUrl(url.into())]);
    assert_eq!(rig.posts(by_address("https://a.example/a.png")).await.method, "sendPhoto");
    assert_eq!(rig.posts(by_address("https://a.example/a")).await.text, "https://a.example/a");
    assert!(matches!(rig.send(by_address("file:///a.png")).await, Err(SendError::Rejected(_))));

    let file = Segment::file("报告\"\r\n.txt", BASE64_STANDARD.encode("\r\n--"));
    let posted = rig.posts(outgoing(vec![file])).await;
    assert_eq!(posted.file, Some(("报告___.txt".to_owned(), b"\r\n--".to_vec())));
}

#[tokio::test]
async fn a_message_of_several_requests_is_never_reported_as_not_posted() {
    let rig = Rig::start().await;
    let long = || outgoing(vec![Segment::Text("字".repeat(1025)), png(8, 8)]);
    rig.api.will("sendPhoto", [Fault::TooManyRequests(1)]);
    assert_eq!(rig.posts(long()).await.method, "sendMessage");
    assert_eq!(rig.api.next_posted().await.method, "sendPhoto");

    rig.api.will("sendPhoto", [Fault::TooManyRequests(3600)]);
    assert!(matches!(rig.send(long()).await, Err(SendError::Unknown(_))));
}

#[tokio::test]
async fn each_failure_tells_the_outbox_whether_anything_was_posted() {
    let rig = Rig::start().await;
    rig.api
        .will("sendMessage", [Fault::TooManyRequests(7), Fault::Gateway(403), Fault::Gateway(504)]);
    assert_eq!(rig.send(outgoing("x")).await, Err(SendError::RetryAfter(Duration::from_secs(7))));
    assert_eq!(rig.send(outgoing("x")).await, Err(SendError::Offline));
    assert!(matches!(rig.send(outgoing("x")).await, Err(SendError::Unknown(_))));

    let stranger = Address { chat: vicky_chat::Chat::private("40004"), ..group() };
    let refused = rig.adapter.send(&stranger, &outgoing("x")).await;
    assert!(matches!(refused, Err(SendError::Rejected(reason)) if reason.contains("Forbidden")));
    let other_bot = Address { account: "5".to_owned(), ..group() };
    assert_eq!(rig.adapter.send(&other_bot, &outgoing("x")).await, Err(SendError::Offline));
    assert_eq!(rig.api.calls("sendMessage").len(), 4, "the adapter retries no send");
}
