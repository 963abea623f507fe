//! What starts a turn in a group, and what must not.

use crate::prelude::*;

#[tokio::test]
async fn a_reply_to_the_bot_wakes_it_also_after_a_restart() {
    for dialect in Dialect::ALL {
        let mut world = World::start_with(dialect, json!({}), &[]).await;
        world.model.will(["first", "second", "third"].map(says));
        let question = world.member().sends(json!([at(BOT), text("hi")]));
        let answer = world.next_sent().await.id;
        world.member().posts(json!([quote(answer), text("really?")])).hears("second").await;
        assert_eq!(world.model.excerpts(), ["quoted Vicky: first"]);

        world.restart(Signal::TERM).await;
        world.member().posts(json!([quote(answer), text("still?")])).hears("third").await;
        assert_eq!(world.model.excerpts(), ["quoted Vicky: first"]);
        world.member().posts(json!([quote(question), text("to myself")]));
        world.member().posts(json!([quote(answer), at(ADMIN), text(" look at this")]));
        world.admin().polls("/why to myself", "It did not wake the bot").await;
        world.stays_silent().await;
    }
}

#[tokio::test]
async fn a_wake_word_wakes_it_where_the_group_has_that_word() {
    let settings = json!({ "wake": { "words": "小薇" }, "groups": { "301": { "wake": { "words": ["cat"] } } } });
    let world = World::start(settings, &[]).await;
    world.model.will(["在", "meow"].map(says));
    world.member().says("问问小薇吧").hears("在").await;
    world
        .person(MEMBER, Chat::Group(301))
        .says("小薇")
        .says("a category")
        .says("CAT!")
        .hears("meow")
        .await;
    assert_eq!(world.model.saw("user"), ["CAT!"]);
}

#[tokio::test]
async fn a_temporary_chat_is_private_and_is_answered_without_its_group() {
    let world = World::start(json!({}), &[]).await;
    world.model.will([says("psst")]);
    let mut event = world.peer.message_event(Chat::Private(MEMBER), MEMBER, "hi".into());
    (event["sub_type"], event["group_id"]) = ("group".into(), 300.into());
    world.peer.emit(event);
    let sent = world.next_sent().await;
    assert_eq!((sent.chat, sent.via_group), (Chat::Private(MEMBER), None));
}

#[tokio::test]
async fn it_may_join_in_unasked_and_may_stay_silent() {
    let world = World::start(
        json!({ "wake": { "chance": 1 }, "groups": { "301": { "wake": { "cooldownMs": 0 } } } }),
        &[],
    )
    .await;
    world.model.will([says("I love noodles")]);
    world.admin().says("noodles again").hears("I love noodles").await;
    assert!(world.model.saw("user")[0].contains("This was not said to you"));
    assert!(
        !world.model.offered().contains(&"manage_scripts".to_owned()),
        "the admin has asked for nothing"
    );
    world.member().says("during the cool-down");
    world.stays_silent().await;

    let other = world.person(MEMBER, Chat::Group(301));
    world.model.will([says("NO_REPLY."), says(""), fails(400, "broken"), says("here")]);
    other.says("one").says("two").says("three").says("/unknown").asks("four").hears("here").await;
}

#[tokio::test]
async fn a_burst_gets_one_answer_and_another_person_gets_their_own() {
    let world = World::start(json!({ "wake": { "settleMs": 3000 } }), &[]).await;
    world.model.will(["a", "b"].map(says));
    world.member().asks("I have").says("a question");
    world.admin().asks("me too");
    world.member().asks("about cats");
    world.member().hears("a").await.hears("b").await;
    let mut asked = world.model.saw("user");
    asked.sort();
    assert_eq!(asked, ["I have\na question\nabout cats", "me too"]);
}

#[tokio::test]
async fn another_bot_that_always_answers_is_left_alone() {
    let world = World::start(json!({ "limits": { "user": { "turnsPerMinute": 0 } } }), &[]).await;
    world.model.always(|_| says("and you?"));
    let (other_bot, mut answers) = (world.person(STRANGER, GROUP), 0);
    while other_bot.asks("and you?").answer().await == "and you?" {
        answers += 1;
        assert!(answers <= 31, "the breaker did not trip");
    }
    other_bot.asks("hello?").says("/help");
    world.admin().says("/why hello?").answer().await;
    world.admin().says("/why hello?").hears_about("paused for seeming to be a bot").await;
    world.member().asks("a person").hears("and you?").await;
}

#[tokio::test]
async fn what_is_taken_back_before_its_turn_is_not_answered() {
    let world =
        World::start(json!({ "groups": { "301": { "wake": { "settleMs": 3000 } } } }), &[]).await;
    let take_back = |group: i64, id: i64| {
        world.peer.emit(json!({
            "post_type": "notice", "notice_type": "group_recall", "self_id": BOT,
            "group_id": group, "user_id": MEMBER, "operator_id": MEMBER, "message_id": id,
        }))
    };
    let bell = std::sync::Arc::default();
    world.model.will([says("a").held_until(&bell)]);
    take_back(300, world.member().asks("first").sends(json!([at(BOT), text("oops")])));
    world.admin().polls("/why oops", "no such message").await;
    bell.notify_one();
    world.member().hears("a").await;
    world.stays_silent().await;

    let slow = world.person(MEMBER, Chat::Group(301));
    world.model.will([says("b")]);
    let mistake = slow.sends(json!([at(BOT), text("my password")]));
    // A later command shows that the message has begun its wait.
    world.person(ADMIN, Chat::Group(301)).says("/reminders").hears_about("no reminders").await;
    take_back(301, mistake);
    slow.says("a question").hears("b").await;
    assert_eq!(world.model.saw("user"), ["a question"]);
}
