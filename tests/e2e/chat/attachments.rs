//! What the model is shown besides the message itself.

use image::ImageFormat;

use crate::prelude::*;

/// What was overheard is not stored as new each time, and what is taken back stays away.
#[tokio::test]
async fn unseen_messages_reach_the_model_once() {
    let filter = "vicky.on('message', (ctx, { text }) => text.includes('spam') ? false : text.replace('555', '***'))";
    let world =
        World::start(json!({ "maxUnseenMessages": 3 }), &[("scripts/filter.js", filter)]).await;
    world.model.will(["a", "b", "c"].map(says));
    world.member().says("too old").says("lunch?").says("buy spam").says("call 555");
    world.person(MEMBER, Chat::Group(301)).says("elsewhere");
    world.person(STRANGER, GROUP).says("noodles");
    world.member().asks("where?").hears("a").await;
    assert_eq!(
        world.model.excerpts(),
        [
            "overheard user20002: lunch?",
            "overheard user20002: call ***",
            "overheard user40004: noodles"
        ]
    );

    let regretted = world.member().sends(json!([text("my password")]));
    world.peer.emit(json!({ "post_type": "notice", "notice_type": "group_recall", "self_id": BOT, "group_id": 300, "user_id": MEMBER, "message_id": regretted }));
    world.member().asks("and then?").hears("b").await;
    let request = world.model.last_request().to_string();
    assert_eq!((request.matches("noodles").count(), request.contains("password")), (1, false));
    assert!(!world.admin().uses("get_messages", json!({})).await.contains("password"));
}

#[tokio::test]
async fn what_is_said_in_private_reaches_no_other_chat() {
    let world =
        World::start_with(Dialect::LlOneBot, json!({ "oneBot": { "userWhitelist": "*" } }), &[])
            .await;
    let private = world.person(MEMBER, Chat::Private(MEMBER));
    world.model.will([says("noted")]);
    let secret = private.sends(json!([text("my code is 4711")]));
    private.hears("noted").await;
    for asker in [world.member(), world.person(STRANGER, Chat::Private(STRANGER))] {
        let pry = calls("get_messages", json!({}))
            .and_calls("roaming_messages", json!({ "chatType": "friend", "targetId": MEMBER }))
            .and_calls("reply_message", json!({ "messageRef": secret, "text": "this" }));
        world.model.will([pry, says("no idea")]);
        asker.posts(json!([quote(secret), at(BOT), text("the code?")])).hears("no idea").await;
        assert!(!world.model.last_request().to_string().contains("4711"));
    }
    world.model.will([says("4711")]);
    private.says("the code?").hears("4711").await;
    assert_eq!(world.model.saw("user")[0], "my code is 4711");
}

#[tokio::test]
async fn quotes_forwards_files_and_cards_are_resolved() {
    let web = Web::start().await;
    for dialect in Dialect::ALL {
        let world = World::start_with(dialect, json!({}), &[]).await;
        world.model.will(["a", "b", "c", "d"].map(says));
        let forward = json!([{ "type": "forward", "data": { "id": "7400000000000000001" } }]);
        let talk =
            vec![("Ann", json!([text("a [b], c")])), ("Bo", json!([image("http://x.invalid/")]))];
        world.peer.state.lock().qq.forwards.insert("7400000000000000001".to_owned(), talk);
        let old =
            world.peer.message_event(GROUP, STRANGER, forward)["message_id"].as_i64().unwrap();
        world.member().posts(json!([quote(old), at(BOT), text("sum up")])).hears("a").await;
        assert_eq!(
            world.model.excerpts(),
            ["quoted user40004: [forward]", "forwarded Ann: a [b], c", "forwarded Bo: [image]"],
            "{dialect:?}"
        );

        world
            .peer
            .state
            .lock()
            .qq
            .files
            .push(("notes.txt".to_owned(), web.put("notes", "\u{feff}buy milk")));
        if dialect != Dialect::GoCqhttp {
            world.member().posts(json!([{ "type": "file", "data": { "file": "notes.txt", "file_id": "0-0", "file_size": "11" } }]));
        }
        let file = json!({ "id": "0-0", "name": "notes.txt", "size": 11, "busid": 104 });
        world.peer.emit(json!({ "post_type": "notice", "notice_type": "group_upload", "self_id": BOT, "group_id": 300, "user_id": MEMBER, "file": file }));
        world.member().asks("read it").hears("b").await;
        let attached: Vec<_> =
            world.model.excerpts().into_iter().filter(|it| it.starts_with("attached")).collect();
        assert_eq!(attached, ["attached notes.txt: buy milk"], "{dialect:?}");

        let card = json!({ "prompt": "[share]", "meta": { "news": { "title": "Cats", "jumpUrl": "https://a.example/?x,y" } } });
        world
            .member()
            .posts(json!([at(BOT), { "type": "json", "data": { "data": card.to_string() } }]))
            .hears("c")
            .await;
        assert_eq!(world.model.excerpts(), ["attached [share]: Cats\nhttps://a.example/?x,y"]);
        world.member().posts(json!([quote(404), at(BOT), text("and this?")])).hears("d").await;
        assert_eq!(world.model.excerpts(), ["quoted : [the message could not be fetched]"]);
    }
}

/// The message and the notice that tell of one upload.
fn upload(world: &World, user: i64, index: usize) -> [Value; 2] {
    let (id, name) = (format!("0-{index}"), format!("{index}.txt"));
    let file =
        json!([{ "type": "file", "data": { "file": name, "file_id": id, "file_size": "4" } }]);
    let notice = json!({
        "post_type": "notice", "notice_type": "group_upload", "self_id": BOT, "group_id": 300, "user_id": user,
        "file": { "id": id, "name": name, "size": 4, "busid": 104 },
    });
    [world.peer.message_event(GROUP, user, file), notice]
}

#[tokio::test]
async fn an_uploaded_file_is_shown_once_in_whatever_order_its_notice_and_message_come() {
    let (web, world) = (Web::start().await, World::start(json!({}), &[]).await);
    let files = (0..6)
        .map(|index| (format!("{index}.txt"), web.put(&index.to_string(), format!("#{index}#"))));
    world.peer.state.lock().qq.files.extend(files);
    let times_shown = async |index: usize| {
        world.member().tells("read it").await.matches(&format!("#{index}#")).count()
    };

    let [message, notice] = upload(&world, MEMBER, 0);
    [&notice, &notice, &message].into_iter().for_each(|event| world.peer.emit(event));
    assert_eq!(times_shown(0).await, 1, "the notice comes first, and twice");

    let [message, notice] = upload(&world, MEMBER, 1);
    world.peer.emit(message);
    world.admin().says("one").says("two").says("three");
    world.peer.emit(notice);
    assert_eq!(times_shown(1).await, 1, "others talk in between");

    let [message, notice] = upload(&world, MEMBER, 2);
    world.peer.emit(notice);
    assert_eq!(times_shown(2).await, 1, "the question comes in between");
    world.peer.emit(message);
    assert_eq!(times_shown(2).await, 1, "the late message adds nothing");

    let [_, notice] = upload(&world, BOT, 3);
    world.peer.emit(notice);
    assert_eq!(times_shown(3).await, 0, "the bot's own file is no news");

    let listed = world.admin().uses("get_messages", json!({ "type": "media" })).await;
    assert!(listed.starts_with("3 in all"), "{listed}");
}

#[tokio::test]
async fn a_picture_whose_link_fails_comes_through_the_implementation() {
    let web = Web::start().await;
    let mut png = picture(ImageFormat::Png, 7, 5);
    // Decoders ignore what follows the picture, and a stream needs several chunks for it.
    png.resize(280 << 10, 0);
    let (expired, renewed) = (web.url("expired"), web.put("renewed", png.clone()));
    let disk = Home::new();
    let saved = disk.save("A1B2.jpg", &png).path("A1B2.jpg").display().to_string();
    let elsewhere = disk.path("on another machine").display().to_string();
    let no_picture = disk.save("notes.txt", "private").path("notes.txt").display().to_string();
    // The web server speaks no TLS, so the handshake fails.
    let refused = renewed.replace("http:", "https:");
    for (dialect, link, path, new_link, gives_base64, is_shown) in [
        (Dialect::NapCat, refused.as_str(), &elsewhere, &refused, false, true),
        (Dialect::NapCat, "", &elsewhere, &expired, true, true),
        (Dialect::LlOneBot, &refused, &saved, &refused, false, true),
        (Dialect::LlOneBot, &expired, &elsewhere, &renewed, false, true),
        (Dialect::LlOneBot, &expired, &no_picture, &expired, false, false),
        (Dialect::GoCqhttp, &expired, &elsewhere, &expired, false, false),
        (Dialect::Lagrange, &expired, &saved, &renewed, false, false),
    ] {
        let world = World::start_with(dialect, json!({}), &[]).await;
        world.peer.state.lock().qq.cache_picture(&png, path, new_link);
        world.peer.state.lock().qq.gives_base64 = gives_base64;
        world.model.will([says("a")]);
        world.member().posts(json!([at(BOT), image(link)])).hears("a").await;
        assert_eq!(
            world.model.pictures(),
            Vec::from_iter(is_shown.then_some("Png 7x5")),
            "{dialect:?} {link}"
        );
        let has_streamed =
            world.peer.state.lock().actions.iter().any(|(action, _)| action.ends_with("_stream"));
        assert_eq!(has_streamed, dialect == Dialect::NapCat && !gives_base64);
    }
}

#[tokio::test]
async fn another_picture_that_the_implementation_knows_by_the_same_name_is_not_shown() {
    let (world, png) = (World::start(json!({}), &[]).await, picture(ImageFormat::Png, 7, 5));
    world.peer.state.lock().qq.cache_picture(&png, "", "");
    for (size, shown) in [(png.len() + 1, 0), (png.len(), 1)] {
        let mut posted = image("");
        posted["data"]["file_size"] = size.to_string().into();
        world.model.will([says("a")]);
        world.member().posts(json!([at(BOT), posted])).hears("a").await;
        assert_eq!(world.model.pictures().len(), shown);
    }
}

#[tokio::test]
async fn a_picture_that_is_quoted_or_sent_just_before_is_shown() {
    let web = Web::start().await;
    let (small, wide) = (
        web.put("small", picture(ImageFormat::Png, 8, 6)),
        web.put("wide", picture(ImageFormat::Png, 3136, 20)),
    );
    for dialect in Dialect::ALL {
        let world = World::start_with(dialect, json!({}), &[]).await;
        world.model.will(["a", "b", "c"].map(says));
        let theirs = world.person(STRANGER, GROUP).sends(json!([image(&wide)]));
        let mut sticker = image(&wide);
        sticker["data"]["sub_type"] = 1.into();
        world
            .member()
            .posts(json!([image(&small)]))
            .posts(json!([sticker]))
            .asks("what is it?")
            .hears("a")
            .await;
        assert_eq!(world.model.pictures(), ["Png 8x6"], "{dialect:?}");
        world.member().posts(json!([quote(theirs), at(BOT), text("and that?")])).hears("b").await;
        world.member().asks("which is larger?").hears("c").await;
        assert_eq!(world.model.pictures(), ["Png 8x6", "Jpeg 1568x10"], "{dialect:?}");
    }
}

#[tokio::test]
async fn a_gif_breaks_and_inflates_no_later_turn() {
    let (web, mut world) = (Web::start().await, World::start(json!({}), &[]).await);
    let gif = world
        .member()
        .sends(json!([image(&web.put("named.jpg", picture(ImageFormat::Gif, 9, 9)))]));
    world.model.will(["a", "b", "c", "d", "e"].map(says));
    world.member().posts(json!([quote(gif), at(BOT)])).hears("a").await;
    assert_eq!(world.model.pictures(), ["Jpeg 9x9"]);
    world.member().asks("2").hears("b").await.asks("3").hears("c").await.asks("4").hears("d").await;
    assert!(
        world.model.pictures().is_empty()
            && world.model.saw("user")[0].contains("which you cannot see")
    );

    world.member().posts(json!([quote(gif), at(BOT)])).hears("e").await;
    world.restart(Signal::TERM).await;
    let stored = String::from_utf8_lossy(&std::fs::read(world.home.path("data/vicky.db")).unwrap())
        .into_owned();
    assert!(
        stored.contains("A1B2.jpg") && !stored.contains("/9j/"),
        "a reference, and no JPEG in base64"
    );
}

#[tokio::test]
async fn a_picture_that_cannot_be_shown_is_mentioned() {
    let (web, world) = (Web::start().await, World::start(json!({}), &[]).await);
    let good = web.put("good", picture(ImageFormat::Jpeg, 4, 4));
    let mut bomb = picture(ImageFormat::Gif, 1, 1);
    bomb[6..10].fill(0xff);
    for url in [
        web.url("expired"),
        web.put("page", "<html>"),
        web.put("bomb", bomb),
        web.put("huge", vec![0; 11 << 20]),
        "/etc/passwd".to_owned(),
    ] {
        world.model.will([says("a")]);
        world.member().posts(json!([at(BOT), image(&url)])).hears("a").await;
        assert!(
            world.model.pictures().is_empty()
                && world.model.saw("user").pop().unwrap().ends_with("which you cannot see."),
            "{url}"
        );
    }
    world.model.will([fails(400, "unknown variant `image_url`"), says("blind")]);
    world.member().posts(json!([at(BOT), image(&good)])).hears("blind").await;
    assert!(world.model.pictures().is_empty());

    let blind = World::start(json!({ "vision": false }), &[]).await;
    web.visits.lock().clear();
    blind.model.will([says("b")]);
    blind.member().posts(json!([at(BOT), image(&good)])).hears("b").await;
    assert!(
        web.visits.lock().is_empty()
            && blind.model.saw("user")[0].ends_with("which you cannot see.")
    );
}

#[tokio::test]
async fn a_picture_is_downloaded_while_its_turn_waits() {
    let (web, world, release) =
        (Web::start().await, World::start(json!({}), &[]).await, std::sync::Arc::default());
    world.model.will([says("slow").held_until(&release), says("seen")]);
    world
        .member()
        .asks("first")
        .posts(json!([at(BOT), image(&web.put("p", picture(ImageFormat::WebP, 5, 5)))]));
    eventually(|| "the download".into(), || web.visits.lock().len() == 1).await;
    release.notify_one();
    world.member().hears("slow").await.hears("seen").await;
    assert_eq!(world.model.pictures(), ["Jpeg 5x5"]);
}

#[tokio::test]
async fn what_a_hook_has_withheld_does_not_come_in_another_way() {
    let filter = "vicky.on('message', (ctx, { text }) => text.includes('spam') ? false : text.replace('555x', '***'))";
    let world = World::start(json!({}), &[("scripts/filter.js", filter)]).await;
    for (words, verdict) in [("buy spam", "A hook stopped it"), ("call 555x", "It started no turn")]
    {
        let id = world.person(STRANGER, GROUP).sends(json!([text(words)]));
        world.owner().polls(&format!("/why {id}"), verdict).await;
        world.model.will([calls("get_messages", json!({})), says("ok")]);
        world.member().posts(json!([quote(id), at(BOT), text("read it")])).hears("ok").await;
        assert!(!world.model.last_request().to_string().contains(words));
    }
}

#[tokio::test]
async fn a_quote_from_an_unknown_chat_and_a_files_name_fetch_nothing() {
    let (web, world) =
        (Web::start().await, World::start_with(Dialect::Lagrange, json!({}), &[]).await);
    let elsewhere =
        world.peer.message_event(Chat::Group(999), STRANGER, json!([text("other group")]));
    let file = json!({ "type": "file", "data": { "file": web.put("private", "inside"), "file_id": "none" } });
    world.model.will([says("ok")]);
    let id = elsewhere["message_id"].as_i64().unwrap();
    world.member().posts(json!([quote(id), at(BOT), file])).hears("ok").await;
    let shown = world.model.excerpts().concat();
    assert!(!shown.contains("other group") && !shown.contains("inside"), "{shown}");
}
