//! What the chat layer is told about Telegram's updates.

use vicky_chat::{Adapter, Address, DownloadError, Event, FileRef, Outgoing, Part};

use super::rig::{Rig, group, outgoing};
use crate::prelude::*;

fn words(text: &str) -> Part {
    Part::Text(text.to_owned())
}

#[tokio::test]
async fn groups_topics_and_private_chats_have_their_addresses() {
    let rig = Rig::start().await;
    let incoming = rig.reads(written("hi")).await;
    assert_eq!(incoming.place, group());
    assert_eq!((&*incoming.message.sender, &*incoming.message.name), ("20002", "user20002"));

    let incoming = rig.reads(in_topic(SUPERGROUP, written("hi"))).await;
    assert_eq!(incoming.place, Address { thread: Some(TOPIC.to_string()), ..group() });
    assert_eq!((incoming.message.parts, incoming.quoted), (vec![words("hi")], None));

    rig.api.say(MEMBER, MEMBER, "hi");
    assert_eq!(rig.next_message().await.place.chat, vicky_chat::Chat::private("20002"));
}

#[tokio::test]
async fn mentions_and_commands_are_found_by_utf16_offsets() {
    let rig = Rig::start().await;
    let bot = || Part::Mention(TELEGRAM_BOT.to_string());
    let marked = |entity: Value| json!({ "text": "😀 Ann!", "entities": [entity] });
    let ann = telegram_user(ADMIN);
    for (content, parts) in [
        (written("😀 @Vicky_Bot 你好 @ann"), vec![words("😀 "), bot(), words(" 你好 @ann")]),
        (written("/help@vicky_bot me"), vec![bot(), words("/help me")]),
        (written("/help@other_bot me"), vec![words("@other_bot /help me")]),
        (
            marked(json!({ "type": "text_mention", "offset": 3, "length": 3, "user": ann })),
            vec![words("😀 "), Part::Mention("10001".into()), words("!")],
        ),
        (
            marked(
                json!({ "type": "text_link", "offset": 3, "length": 3, "url": "https://a.example" }),
            ),
            vec![words("😀 Ann (https://a.example)!")],
        ),
        (marked(json!({ "type": "mention", "offset": 1, "length": 99 })), vec![words("😀 Ann!")]),
    ] {
        assert_eq!(rig.reads(content).await.message.parts, parts);
    }
}

#[tokio::test]
async fn a_reply_brings_the_quoted_message_and_is_no_topic() {
    let rig = Rig::start().await;
    let earlier = rig.posts(outgoing("earlier")).await.message;
    let reply = json!({ "text": "why?", "reply_to_message": earlier, "message_thread_id": 1 });
    let incoming = rig.reads(reply).await;
    assert_eq!(incoming.place, group());
    assert_eq!(incoming.message.parts, [Part::Quote("1".into()), words("why?")]);
    let quoted = incoming.quoted.unwrap();
    assert_eq!((quoted.sender, quoted.parts), (TELEGRAM_BOT.to_string(), vec![words("earlier")]));
}

#[tokio::test]
async fn nobody_is_taken_for_the_author_of_anonymous_or_forwarded_words() {
    let rig = Rig::start().await;
    let channel = json!({ "id": -5, "type": "channel", "title": "News" });
    let message = rig.reads(json!({ "text": "hi", "sender_chat": channel })).await.message;
    assert_eq!((&*message.sender, &*message.name), ("-5", "News"));

    let mut forwarded = written("/approve 1234");
    forwarded["forward_origin"] = json!({ "type": "channel", "chat": channel, "date": 1 });
    let part = Part::Foreign { source: "Forwarded from News".into(), text: "/approve 1234".into() };
    assert_eq!(rig.reads(forwarded).await.message.parts, [part]);
}

#[tokio::test]
async fn pictures_and_files_are_downloaded_within_the_limit() {
    let rig = Rig::start().await;
    let mut photo = rig.api.state.lock().photo(b"the large size");
    photo["caption"] = "look".into();
    let parts = rig.reads(photo).await.message.parts;
    let [caption, Part::Image(image)] = &parts[..] else { panic!("{parts:?}") };
    assert_eq!((caption, &image.url), (&words("look"), &None));
    assert_eq!(rig.adapter.download(&group(), image, 14).await.unwrap(), b"the large size");

    let document = rig.api.state.lock().document("notes.txt", b"0123456789");
    let parts = rig.reads(document).await.message.parts;
    let [Part::File(file)] = &parts[..] else { panic!("{parts:?}") };
    assert_eq!((&*file.name, file.size), ("notes.txt", Some(10)));
    for file in [file.clone(), FileRef { size: None, ..file.clone() }] {
        assert_eq!(rig.adapter.download(&group(), &file, 9).await, Err(DownloadError::TooLarge(9)));
    }
    let gone = rig.adapter.download(&group(), &FileRef::default(), 9).await.unwrap_err();
    assert_eq!(gone.to_string(), "Telegram refused: Bad Request: invalid file_id");
}

#[tokio::test]
async fn a_button_can_say_approve_and_nothing_else() {
    let rig = Rig::start().await;
    let question = Outgoing { approval_code: Some("1234".into()), ..outgoing("May I?") };
    let question = rig.posts(question).await;
    rig.api.press_with(MEMBER, &question, "/reset");
    rig.api.press_with(MEMBER, &question, "approve:1 and more");
    rig.api.press(ADMIN, &question);
    let press = rig.next_message().await;
    assert_eq!((press.place, &*press.message.sender), (group(), "10001"));
    assert_eq!(press.message.parts, [words("/approve 1234")]);
    rig.api.has_had(3, "answerCallbackQuery").await;
}

#[tokio::test]
async fn a_new_member_is_a_notice() {
    let rig = Rig::start().await;
    rig.api.post(SUPERGROUP, ADMIN, json!({ "new_chat_members": [telegram_user(STRANGER)] }));
    let Event::Notice { user, event, .. } = rig.next_event().await else { panic!("no notice") };
    assert_eq!(user, "40004");
    assert_eq!([&event["notice_type"], &event["user_id"]], ["group_increase", "telegram:40004"]);
}

#[tokio::test]
async fn a_username_is_a_mention_once_its_owner_has_spoken() {
    let rig = Rig::start().await;
    let mut hello = rig.api.say(SUPERGROUP, ADMIN, "hello");
    rig.next_message().await;
    hello["from"]["username"] = "Ann".into();
    rig.api.add_update("message", hello);
    rig.next_message().await;
    assert_eq!(rig.reads(written("@ann")).await.message.parts, [Part::Mention("10001".into())]);
}

#[tokio::test]
async fn the_start_of_a_private_chat_asks_for_help() {
    let rig = Rig::start().await;
    rig.api.say(MEMBER, MEMBER, "/start");
    assert_eq!(rig.next_message().await.message.parts, [words("/help")]);
}
