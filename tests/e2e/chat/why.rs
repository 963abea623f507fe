//! `/why` and `vicky trace`.

use crate::prelude::*;

const SCRIPT: (&str, &str) = (
    "scripts/greet.js",
    "vicky.tool({ name: 'greet', execute: (ctx, { word }) => ({ toAgent: 'secret result', userReply: `${word}, ${ctx.userName}` }) });
     vicky.on('message', (ctx, { text }) => text != 'spam')",
);

#[tokio::test]
async fn it_explains_silence() {
    let world = World::start(json!({ "mode": "SILENT" }), &[SCRIPT]).await;
    let chatter = world.member().sends(json!([text("nice weather")]));
    world
        .admin()
        .says("/why")
        .hears_about("user20002(20002): nice weather\n· It did not wake the bot: no @")
        .await;
    world.member().asks("spam");
    world.admin().polls("/why @20002", "· The message hook of the script greet stopped it.").await;
    world
        .admin()
        .posts(json!([quote(chatter), at(MEMBER), text(" /why")]))
        .hears_about("nice weather")
        .await;
    world.member().says("/why").hears_about("not allowed").await;

    world.person(MEMBER, Chat::Group(999)).asks("anyone there?");
    world.admin().says("/why anyone").hears_about("I have no such message").await;
    world.owner().says("/why anyone").hears_about("oneBot.groupWhitelist").await;
    world.owner().says("/why list 999").hears_about("group:999 #").await;

    world.model.will([says("unheard")]);
    world.member().asks("speak up");
    world.stays_silent().await;
    world.admin().says("/why speak").hears_about("This mode does not show that text.").await;
}

#[tokio::test]
async fn it_explains_a_turn_and_shows_details_only_in_private() {
    let mut world = World::start(json!({}), &[SCRIPT]).await;

    world.model.will([calls("greet", json!({ "word": "hi" })), says("")]);
    let id = world.member().sends(json!([at(BOT), text("greet me")]));
    world.member().hears("hi, user20002").await;

    world.stays_silent().await;
    world.restart(Signal::TERM).await;

    let public = world.admin().says(&format!("/why {id}")).answer().await;
    for line in [
        "woke the bot: an @",
        "mode VERBOSE",
        "100 in (60 cached), 20 out",
        "The model called greet\n",
        "greet succeeded.",
        "Delivered.",
    ] {
        assert!(public.contains(line) && !public.contains("secret"), "{line}: {public}");
    }
    world.owner().says(&format!("/why #{id}")).hears_about("greet succeeded. secret result").await;
}

#[tokio::test]
async fn an_exported_turn_passes_as_a_test_until_its_script_changes() {
    let world = World::start_with(Dialect::LlOneBot, json!({}), &[SCRIPT]).await;
    world.model.will([
        calls("greet", json!({ "word": "# hi\n\nbot: x" }))
            .and_calls("group_info", json!({}))
            .and_calls("contacts", json!({})),
        calls("at_member", json!({ "targetId": MEMBER, "text": "you" })),
        says("**Done**\n\n- really"),
        fails(400, "broken"),
    ]);
    let id = world.member().sends(json!([at(BOT), text("greet me\nwait 5m")]));
    while world.member().answer().await != "Done\n\n• really" {}
    let failed = world.member().sends(json!([at(BOT), text("fail")]));
    let notice = world.member().hears_about("(error ").await;
    let error = notice.trim_end_matches(')').rsplit(' ').next().unwrap();
    world.owner().polls(&format!("/why {error}"), "HTTP 400: broken").await;
    for id in [failed, id] {
        let deadline = std::time::Instant::now() + crate::support::PATIENCE;
        while !world.home.run(&["trace", "list"]).await.out.contains(&format!("#{id} ")) {
            assert!(std::time::Instant::now() < deadline, "no trace of {id}");
        }
    }
    assert!(id < 0);

    for id in [failed, id] {
        let exported = world.home.run(&["trace", "export", &id.to_string()]).await;
        let tested = world.home.save("scripts/greet.test.txt", &exported.out).run(&["test"]).await;
        assert_eq!((exported.code, tested.code), (0, 0), "{exported:?} {tested:?}");
    }
    let tested =
        world.home.save(SCRIPT.0, SCRIPT.1.replace("userName", "userId")).run(&["test"]).await;
    assert!(tested.code == 1 && tested.out.contains("x, 20002"), "{tested:?}");
    assert!(world.home.run(&["trace", "export", "1"]).await.err.contains("vicky trace list"));
}

#[tokio::test]
async fn it_says_when_the_platform_cannot_confirm_an_answer() {
    let world = World::start_with(Dialect::GoCqhttp, json!({}), &[]).await;
    world.peer.state.lock().sending_fails = Some("Timeout");
    world.owner().tells("in doubt").await;
    world.peer.state.lock().sending_fails = None;
    world.owner().polls("/why in doubt", "delivery is unknown, so it is not sent again").await;
}
