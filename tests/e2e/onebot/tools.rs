//! The QQ tools, against each of the four implementations.

use base64::{Engine, prelude::BASE64_STANDARD};

use crate::prelude::*;

const OTHER: i64 = 20003;
const SHOWN: &str = "done, and QQ shows the change";

async fn with_each(settings: Value, test: impl AsyncFn(&World, Dialect)) {
    for dialect in Dialect::ALL {
        test(&World::start_with(dialect, settings.clone(), &[]).await, dialect).await;
    }
}

async fn gives(world: &World, tool: &str, arguments: Value, fragment: &str) -> String {
    let answer = world.admin().uses(tool, arguments.clone()).await;
    let dialect = world.peer.state.lock().qq.dialect;
    assert!(
        answer.contains(fragment),
        "{dialect:?}: {tool} {arguments} gave {answer:?}, with no {fragment:?}"
    );
    answer
}

#[tokio::test]
async fn members_are_offered_those_that_read_and_answer_and_admins_all_24() {
    let world = World::start(json!({ "builtinTools": false, "lazyToolSchema": false }), &[]).await;
    world.model.will(["a", "b"].map(says));
    world.member().asks("hi").hears("a").await;
    let for_members = [
        "at_member",
        "bot_info",
        "get_messages",
        "group_info",
        "group_members",
        "reply_message",
        "roaming_messages",
        "user_profile",
    ];
    assert_eq!(world.model.offered(), for_members);
    world.admin().asks("hi").hears("b").await;
    let mut for_admins = world.model.offered();
    for_admins.retain(|tool| !for_members.contains(&tool.as_str()) && tool != "manage_scripts");
    assert_eq!(
        for_admins.join(" "),
        "contacts essence_message friend_manage friend_request group_announcements group_files group_invite group_manage \
         group_quit group_whitelist_add member_join_request recall_message send_image send_message send_video set_name_card"
    );
}

#[tokio::test]
async fn they_tell_who_is_there_and_keep_private_fields_back() {
    with_each(json!({}), async |world, dialect| {
        gives(
            world,
            "bot_info",
            json!({}),
            r#"{"user_id":3000000001,"nickname":"Vicky","online":true"#,
        )
        .await;
        let friends =
            gives(world, "contacts", json!({}), r#"{"user_id":20002,"nickname":"user20002"}"#)
                .await;
        gives(world, "contacts", json!({ "type": "groups" }), "2 in all").await;
        let can_list = matches!(dialect, Dialect::NapCat | Dialect::GoCqhttp);
        gives(
            world,
            "contacts",
            json!({ "type": "strangers" }),
            if can_list { "40004" } else { "cannot list strangers" },
        )
        .await;
        gives(world, "group_info", json!({}), r#"{"group_id":300,"group_name":"The group""#).await;
        gives(world, "group_info", json!({ "groupId": "301" }), r#""group_id":301"#).await;
        gives(
            world,
            "group_members",
            json!({ "groupId": 300 }),
            "4 in all\n{\"user_id\":3000000001",
        )
        .await;
        gives(world, "group_members", json!({ "name": "USER2" }), "2 in all").await;
        let profile = gives(
            world,
            "user_profile",
            json!({ "targetId": MEMBER }),
            r#""signature":"carpe diem","qq_level":16,"qid":"Q1""#,
        )
        .await;
        assert!(!(friends + &profile).contains("555"));
    })
    .await;
}

#[tokio::test]
async fn they_read_recent_and_older_messages() {
    with_each(json!({ "oneBot": { "maxMessageChars": 100_000 } }), async |world, dialect| {
        for number in 0..130 {
            world.peer.message_event(GROUP, MEMBER, json!([text(&format!("old {number}."))]));
            world.peer.state.lock().qq.messages.back_mut().unwrap().1["time"] =
                (1000 + number).into();
        }
        let span = gives(
            world,
            "roaming_messages",
            json!({ "timeStart": 1010, "timeEnd": 1012 }),
            "3 in all",
        )
        .await;
        assert!(span.find("old 10.") < span.find("old 12.") && span.contains("old 10."), "{span}");
        gives(
            world,
            "roaming_messages",
            json!({ "chatType": "group", "targetId": 300, "timeEnd": 2000, "limit": 999 }),
            "130 in all",
        )
        .await;
        world.peer.message_event(Chat::Private(MEMBER), MEMBER, json!([text("between us")]));
        let private = if dialect == Dialect::GoCqhttp { "keeps no history" } else { "between us" };
        gives(
            world,
            "roaming_messages",
            json!({ "chatType": "friend", "targetId": MEMBER }),
            private,
        )
        .await;

        let other = world.person(ADMIN, Chat::Group(301));
        other.says("plain").posts(json!([image("https://a.example/p?x,y")]));
        let media = other.uses("get_messages", json!({ "type": "media" })).await;
        assert!(
            media.starts_with("1 in all") && media.contains("https://a.example/p?x,y"),
            "{media}"
        );
        let unread = async || {
            other
                .uses("get_messages", json!({ "mode": "unread" }))
                .await
                .contains(r#""text":"plain""#)
        };
        assert_eq!([unread().await, unread().await], [true, false]);
    })
    .await;
}

#[tokio::test]
async fn they_speak_here_and_elsewhere() {
    let web = Web::start().await;
    let png = picture(image::ImageFormat::Png, 2, 2);
    let (picture, video) = (web.put("p", png.clone()), web.put("v", "film"));
    with_each(json!({ "oneBot": { "mediaHosts": web.host } }), async |world, dialect| {
        let asked = world.member().sends(json!([text("lunch?")]));
        world.model.will([
            calls(
                "at_member",
                json!({ "groupId": 300, "targetId": OTHER, "text": "[CQ:at,qq=all]" }),
            ),
            calls(
                "reply_message",
                json!({ "messageRef": format!("#{asked}"), "targetId": 300, "text": "**yes**" }),
            ),
        ]);
        world.member().asks("answer");
        assert_eq!(world.next_sent().await.segments, json!([at(OTHER), text(" [CQ:at,qq=all]")]));
        assert_eq!(world.next_sent().await.segments, json!([quote(asked), text("yes")]));

        let sends = async |tool: &str, arguments: Value| {
            world.admin().says(&format!("/tool {tool} {arguments}"));
            let sent = world.next_sent().await;
            world.admin().hears("sent").await;
            sent
        };
        let sent = sends(
            "send_message",
            json!({ "chatType": "group", "targetId": 301, "content": "hello" }),
        )
        .await;
        assert_eq!((sent.chat, sent.text.as_str()), (Chat::Group(301), "hello"));
        gives(world, "recall_message", json!({ "messageRef": sent.id }), "recalled").await;
        assert!(
            world.peer.state.lock().qq.messages.iter().all(|(_, it)| it["message_id"] != sent.id)
        );

        let can_open = matches!(dialect, Dialect::NapCat | Dialect::GoCqhttp);
        let temp = sends(
            "send_message",
            json!({ "chatType": "temp", "targetId": OTHER, "content": "psst" }),
        )
        .await;
        assert_eq!((temp.chat, temp.via_group), (Chat::Private(OTHER), can_open.then_some(300)));
        if can_open {
            gives(
                world,
                "send_message",
                json!({ "chatType": "temp", "targetId": STRANGER, "content": "psst" }),
                "not in this group",
            )
            .await;
        }
        let sent = sends(
            "send_image",
            json!({ "chatType": "friend", "targetId": MEMBER, "imageUrl": picture }),
        )
        .await;
        assert_eq!(sent.text, format!("image:base64://{}", BASE64_STANDARD.encode(&png)));
        let sent = sends("send_video", json!({ "videoUrl": video, "thumbnailUrl": picture })).await;
        assert!(
            sent.text == "video:base64://ZmlsbQ==" && sent.segments[0]["data"]["thumb"].is_string(),
            "{sent:?}"
        );
        gives(world, "send_image", json!({ "imageUrl": video }), "no picture").await;
    })
    .await;
}

#[tokio::test]
async fn media_come_from_no_path_and_no_private_address() {
    let (web, world) = (Web::start().await, World::start(json!({}), &[]).await);
    gives(&world, "send_image", json!({ "imageUrl": web.put("p", "x") }), "local or private").await;
    gives(
        &world,
        "send_video",
        json!({ "videoUrl": format!("file://{}", world.home.path("config.json").display()) }),
        "must start with https",
    )
    .await;
    assert!(web.visits.lock().is_empty());
}

#[tokio::test]
async fn they_manage_a_group_and_do_not_take_ok_for_an_answer() {
    with_each(json!({}), async |world, dialect| {
        let manage =
            async |arguments, fragment| gives(world, "group_manage", arguments, fragment).await;
        let member = || world.peer.state.lock().qq.members[&MEMBER].clone();
        let mute_shows = if dialect == Dialect::NapCat { SHOWN } else { "cannot be checked" };
        let is_muted = || {
            ["shut_up_timestamp", "is_muted_until"]
                .iter()
                .any(|key| member()[key].as_i64() > Some(0))
        };
        manage(json!({ "groupId": 300, "action": "mute", "memberId": MEMBER }), mute_shows).await;
        assert!(is_muted());
        manage(json!({ "action": "unmute", "memberId": MEMBER }), mute_shows).await;
        assert!(!is_muted());
        manage(
            json!({ "action": "mute", "memberId": MEMBER, "durationSeconds": 2_592_000 }),
            "is from 1 to",
        )
        .await;
        manage(json!({ "action": "mute_all", "value": true }), mute_shows).await;
        manage(json!({ "action": "title", "memberId": MEMBER, "value": "龙王" }), SHOWN).await;
        manage(json!({ "action": "set_admin", "memberId": MEMBER }), SHOWN).await;
        manage(json!({ "action": "rename", "value": "New name" }), SHOWN).await;
        gives(
            world,
            "set_name_card",
            json!({ "groupId": 300, "memberId": MEMBER, "nameCard": "Ann" }),
            SHOWN,
        )
        .await;
        assert_eq!(
            [&member()["title"], &member()["role"], &member()["card"]],
            ["龙王", "admin", "Ann"]
        );
        manage(json!({ "action": "kick" }), "needs `memberId`").await;
        gives(world, "group_quit", json!({ "groupId": 301 }), "might dissolve").await;

        world.peer.state.lock().qq.members.get_mut(&BOT).unwrap()["role"] = "admin".into();
        manage(json!({ "action": "kick", "memberId": MEMBER }), "as high as yours").await;
        manage(json!({ "action": "set_admin", "memberId": OTHER }), "must be the group's owner")
            .await;
        world.peer.state.lock().qq.ignores_changes = true;
        manage(json!({ "action": "kick", "memberId": OTHER }), "does not show the change").await;
        world.peer.state.lock().qq.ignores_changes = false;
        manage(
            json!({ "action": "kick", "memberId": OTHER, "block": true, "message": "spam" }),
            SHOWN,
        )
        .await;
        gives(world, "group_quit", json!({ "groupId": 301 }), SHOWN).await;
        assert_eq!(world.peer.state.lock().qq.groups, [300]);

        let can_remark = matches!(dialect, Dialect::NapCat | Dialect::LlOneBot);
        gives(
            world,
            "friend_manage",
            json!({ "friendId": MEMBER, "action": "remark", "remark": "Ann" }),
            if can_remark { "done" } else { "cannot set a remark" },
        )
        .await;
        gives(world, "friend_manage", json!({ "friendId": MEMBER, "action": "delete" }), "done")
            .await;
        gives(
            world,
            "friend_manage",
            json!({ "friendId": MEMBER, "action": "delete" }),
            "friend_manage: ",
        )
        .await;
    })
    .await;
}

#[tokio::test]
async fn they_keep_announcements_essence_and_files() {
    with_each(json!({ "oneBot": { "maxMessageChars": 100_000 } }), async |world, dialect| {
        let is_able = matches!(dialect, Dialect::NapCat | Dialect::LlOneBot);
        for (pinned, confirm) in [(true, false), (false, true)] {
            let notice = json!({ "action": "publish", "content": "Rules", "pinned": pinned, "needConfirm": confirm });
            let answer = gives(world, "group_announcements", notice, "published").await;
            assert_eq!(answer.contains("cannot pin"), !is_able, "{dialect:?}");
            let notice = world.peer.state.lock().qq.announcements.last().unwrap().clone();
            assert_eq!([&notice["pinned"], &notice["confirm_required"]], [pinned && is_able, confirm && is_able]);
        }
        gives(world, "group_announcements", json!({ "action": "list" }), r#""fid":"n1""#).await;
        gives(world, "group_announcements", json!({ "action": "delete", "fid": "n1" }), "deleted")
            .await;
        gives(world, "group_announcements", json!({ "action": "list" }), "0 in all").await;

        let wise = world.member().sends(json!([text("wise words")]));
        gives(world, "essence_message", json!({ "action": "add", "messageRef": wise }), "done")
            .await;
        gives(world, "essence_message", json!({ "action": "list" }), &format!(r#""ref":{wise}"#))
            .await;
        gives(world, "essence_message", json!({ "action": "remove", "messageRef": wise }), "done")
            .await;
        gives(world, "essence_message", json!({ "action": "list" }), "0 in all").await;

        world
            .peer
            .state
            .lock()
            .qq
            .files
            .extend((0..60).map(|it| (format!("f{it}.txt"), format!("https://a.example/{it}"))));
        let listing = gives(world, "group_files", json!({ "action": "list" }), "60 in all").await;
        let last: Value = serde_json::from_str(listing.lines().last().unwrap()).unwrap();
        gives(
            world,
            "group_files",
            json!({ "action": "info", "fileId": last["file_id"] }),
            "f59.txt",
        )
        .await;
        gives(
            world,
            "group_files",
            json!({ "action": "url", "fileId": last["file_id"] }),
            "https://a.example/59",
        )
        .await;
        let renamed = if is_able { "renamed" } else { "cannot rename" };
        gives(
            world,
            "group_files",
            json!({ "action": "rename", "fileId": "f1.txt", "newName": "g.txt" }),
            renamed,
        )
        .await;
        assert_eq!(world.peer.state.lock().qq.files[1].0 == "g.txt", is_able);
        gives(
            world,
            "group_files",
            json!({ "action": "delete", "fileId": last["file_id"] }),
            "deleted",
        )
        .await;
        gives(
            world,
            "group_files",
            json!({ "action": "delete", "fileId": "f59.txt" }),
            "no such file",
        )
        .await;
    })
    .await;
}

#[tokio::test]
async fn a_refusal_inside_an_ok_is_no_success() {
    with_each(json!({}), async |world, dialect| {
        let wise = world.member().sends(json!([text("wise words")]));
        let notice = json!({ "action": "publish", "content": "Rules" });
        gives(world, "group_announcements", notice, "published").await;
        world.peer.state.lock().qq.files.push(("a.txt".to_owned(), String::new()));
        world.peer.state.lock().qq.ignores_changes = true;

        let refused = if dialect == Dialect::NapCat { "QQ refused" } else { "failed with retcode" };
        gives(world, "group_files", json!({ "action": "delete", "fileId": "a.txt" }), refused)
            .await;
        let reason = if dialect == Dialect::Lagrange { refused } else { "无权限" };
        for action in ["add", "remove"] {
            gives(
                world,
                "essence_message",
                json!({ "action": action, "messageRef": wise }),
                reason,
            )
            .await;
        }
        let is_silent = matches!(dialect, Dialect::NapCat | Dialect::Lagrange);
        let kept = if is_silent { "does not show the change" } else { reason };
        gives(world, "group_announcements", json!({ "action": "delete", "fid": "n1" }), kept).await;
    })
    .await;
}

#[tokio::test]
async fn large_files_and_videos_reach_napcat_in_chunks_and_others_in_one_frame() {
    let mut bytes = vec![0; (1 << 20) + 1];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    let (web, payload) =
        (Web::start().await, format!("base64://{}", BASE64_STANDARD.encode(&bytes)));
    let (video, png) = (web.put("v", bytes.clone()), picture(image::ImageFormat::Png, 2, 2));
    let thumbnail = web.put("t", png.clone());
    for (dialect, failure, streamed) in [
        (Dialect::NapCat, None, 3),
        (Dialect::NapCat, Some("Memory limit exceeded"), 0),
        (Dialect::LlOneBot, None, 0),
    ] {
        let settings = json!({ "oneBot": { "mediaHosts": web.host } });
        let world = World::start_with(dialect, settings, &[]).await;
        world.peer.state.lock().streaming_fails = failure;
        for (person, folder) in [(world.admin(), "group-300"), (world.owner(), "private-10001")] {
            world.home.save(&format!("data/workspace/{folder}/报告.bin"), &bytes);
            let sent = person.uses("send_file", json!({ "path": "报告.bin" })).await;
            assert!(sent == format!("file:报告.bin:{payload}"), "{dialect:?}: {sent:.200}");
            person.hears_about("on its way").await;
        }
        let arguments = json!({ "videoUrl": video, "thumbnailUrl": thumbnail });
        world.admin().says(&format!("/tool send_video {arguments}"));
        let sent = world.next_sent().await;
        assert!(sent.text == format!("video:{payload}"), "{dialect:?}: {:.200}", sent.text);
        assert_eq!(
            sent.segments[0]["data"]["thumb"],
            format!("base64://{}", BASE64_STANDARD.encode(&png))
        );
        assert_eq!(world.peer.state.lock().uploads.files.len(), streamed, "{dialect:?}");
    }
}

#[tokio::test]
async fn requests_are_stored_when_they_arrive_and_answered_after_a_restart() {
    for (dialect, flag) in
        Dialect::ALL.into_iter().zip(["1700000000", "300|17|1", "17-300-1", "17"])
    {
        let mut world = World::start_with(dialect, json!({}), &[]).await;
        let cases = [
            ("friend", "friend_request", "accept", Some(true)),
            ("invite", "group_invite", "ignore", None),
            ("add", "member_join_request", "reject", Some(false)),
        ];
        for (kind, ..) in cases.into_iter().chain(cases) {
            let flag = format!("{flag}{kind}");
            world.peer.state.lock().qq.requests.insert(flag.clone(), (kind, None));
            let mut event = json!({ "post_type": "request", "request_type": "friend", "self_id": BOT, "user_id": STRANGER, "comment": null, "flag": flag });
            if kind != "friend" {
                (event["request_type"], event["sub_type"], event["group_id"]) =
                    ("group".into(), kind.into(), 999.into());
            }
            world.peer.emit(event);
        }
        world.admin().says("/ctx").answer().await;
        world.restart(Signal::TERM).await;
        for (kind, tool, action, answer) in cases {
            let listing = gives(&world, tool, json!({ "action": "list" }), "1 in all").await;
            let request: Value = serde_json::from_str(listing.lines().last().unwrap()).unwrap();
            gives(&world, tool, json!({ "action": action, "eventId": request["eventId"] }), "done")
                .await;
            assert_eq!(world.peer.state.lock().qq.requests[&format!("{flag}{kind}")].1, answer);
            gives(
                &world,
                tool,
                json!({ "action": action, "eventId": request["eventId"] }),
                "no such request",
            )
            .await;
        }
    }
}

#[tokio::test]
async fn a_request_stays_if_the_one_that_would_replace_it_cannot_be_stored() {
    let mut world = World::start(json!({}), &[]).await;
    let request = |words: &str| {
        json!({
            "post_type": "request", "request_type": "friend", "self_id": BOT, "user_id": STRANGER,
            "comment": words, "flag": words,
        })
    };
    world
        .after_sql(
            "CREATE TRIGGER fault BEFORE INSERT ON state WHEN NEW.value LIKE '%second try%'
            BEGIN SELECT RAISE(ABORT, 'no room'); END",
        )
        .await;
    world.peer.emit(request("first try"));
    world.peer.emit(request("second try"));
    world.log().has("a friend or group request was not stored").await;
    gives(&world, "friend_request", json!({ "action": "list" }), "first try").await;
}
