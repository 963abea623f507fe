//! Replies, pushes, repeats, Markdown and uploads.

use super::{ECHO, start};
use crate::prelude::*;

const COUNT: (&str, &str) = (
    "scripts/count.js",
    "vicky.command({ name: 'count', async execute(ctx) { for (let n = 1; n <= 7; n++) await ctx.reply(`${n}`) } })",
);

fn is_reply(message: &Shown) -> bool {
    message.request["msg_id"].is_string()
}

#[tokio::test]
async fn answers_are_replies_while_their_count_and_time_allow_and_then_pushes() {
    let scene = start(&[COUNT]).await;
    for (speaker, replies) in [(scene.member(), 5), (scene.private(MEMBER), 4)] {
        speaker.says("/count");
        for number in 1..=7 {
            let message = speaker.next_shown().await;
            assert_eq!(
                (&message.text, is_reply(&message)),
                (&number.to_string(), number <= replies)
            );
        }
    }
    let release = std::sync::Arc::default();
    scene.world.model.will([says("late").held_until(&release)]);
    scene.member().asks("take your time");
    scene.world.model.has_had(1).await;
    scene.qq_bot().expire_replies();
    release.notify_one();
    let late = scene.member().next_shown().await;
    assert!(late.text == "late" && !is_reply(&late), "{late:?}");
}

#[tokio::test]
async fn why_says_so_when_a_reply_and_a_push_are_both_refused() {
    let settings = json!({ "language": "zh-CN", "qqBot": { "errorsToAdmins": true } });
    let scene = Scene::start(&[Platform::QqBot], settings, &[COUNT]).await;
    scene.qq_bot().state.lock().refuses_push = true;
    scene.private(ADMIN).says("/whoami").next().await;
    scene.member().says("/count");
    for number in 1..=5 {
        scene.member().hears(&number.to_string()).await;
    }
    let report = scene.private(ADMIN).hears_about("主动推送也被平台拒绝").await;
    assert!(report.contains("/why REFIDX_"), "{report}");
    let why = scene
        .admin()
        .says("/why count")
        .hears_about("未发送： 这条消息的被动回复已超时或次数已用完")
        .await;
    assert!(why.contains("40034105"), "{why}");
    let attempts =
        |text| scene.qq_bot().state.lock().sends.iter().filter(|it| it["content"] == text).count();
    assert_eq!(attempts("6"), 2, "one reply and one push");
}

#[tokio::test]
async fn a_dialogue_and_an_early_reminder_need_no_push() {
    let script = "vicky.command({ name: 'quiz', async execute(ctx) {
        for (let n = 1; n <= 7; n++) await ctx.prompt(`question ${n}`);
        return 'over';
    } })";
    let mut scene = start(&[("scripts/a.js", script)]).await;
    scene.qq_bot().state.lock().refuses_push = true;
    scene.member().says("/quiz");
    for number in 1..=7 {
        scene.member().hears(&format!("question {number}")).await.says("answer");
    }
    scene.member().hears("over").await;

    scene
        .world
        .model
        .will([calls("set_reminder", json!({ "text": "tea", "inSeconds": 3 })), says("I will")]);
    scene.member().asks("remind me").hears_about("Reminder set").await;
    scene.member().hears("I will").await;
    scene.restart(Signal::TERM).await;
    assert_eq!(scene.member().next_shown().await.mentions, [openid(MEMBER)]);
}

#[tokio::test]
async fn answers_that_share_a_message_do_not_depend_on_one_questions_replies() {
    let settings = json!({ "qqBot": { "sendIntervalMs": 200 } });
    let scene = Scene::start(&[Platform::QqBot], settings, &[ECHO]).await;
    scene.qq_bot().state.lock().refuses_push = true;
    // This keeps the chat waiting until it has a backlog.
    scene.qq_bot().will([Mishap::Refused(40_054_016), Mishap::Refused(40_034_128)]);
    for number in 0..8 {
        scene.person(50_000 + number, GROUP).says(&format!("/echo {number}"));
    }
    let mut answers = Vec::new();
    while answers.len() < 8 {
        answers.extend(scene.member().next().await.text.lines().map(str::to_owned));
    }
    answers.sort();
    assert_eq!(answers.concat(), "01234567");
    assert_eq!(
        scene.qq_bot().state.lock().sends[1]["content"].as_str().unwrap().lines().count(),
        8
    );
}

#[tokio::test]
async fn a_push_waits_for_its_quota() {
    let script =
        "vicky.command({ name: 'tell', execute(ctx) { vicky.send(ctx.conversationId, 'news') } })";
    let scene = start(&[("scripts/a.js", script)]).await;
    scene.qq_bot().will([Mishap::Refused(40_034_100)]);
    assert!(!is_reply(&scene.member().says("/tell").next_shown().await));
    assert_eq!(scene.qq_bot().state.lock().sends.len(), 2);
}

#[tokio::test]
async fn a_reply_in_doubt_arrives_once_and_a_push_in_doubt_is_not_repeated() {
    let mut scene = start(&[ECHO]).await;
    for mishap in [Mishap::HangsBefore, Mishap::HangsAfter] {
        let sends = scene.qq_bot().state.lock().sends.len();
        scene.qq_bot().will([mishap]);
        scene.world.model.will([says("once")]);
        scene.member().asks("hi");
        eventually(|| "the send".into(), || scene.qq_bot().state.lock().sends.len() > sends).await;
        scene.restart(Signal::KILL).await;
        scene.member().hears("once").await.says("/echo next").hears("next").await;
        let requests = scene.qq_bot().state.lock().sends.split_off(sends);
        let key = |request: &Value| (request["msg_id"].clone(), request["msg_seq"].clone());
        assert_eq!(key(&requests[0]), key(&requests[1]));
    }
    scene.qq_bot().will([Mishap::FailsAfter]);
    scene.member().says("/echo reply").says("/echo next").hears("reply").await.hears("next").await;
    assert!(!scene.world.log().text().contains("marked `unknown`"));

    let expired = Mishap::Refused(40_034_005);
    scene.qq_bot().will([expired, Mishap::FailsAfter, expired]);
    scene.member().says("/echo push").says("/echo next").hears("push").await.hears("next").await;
    scene.world.log().has("marked `unknown`").await;
}

#[tokio::test]
async fn an_attempt_after_a_refusal_has_a_new_number() {
    let scene = start(&[ECHO]).await;
    scene.member().says("/echo first").hears("first").await;
    scene.has_noted_its_sends().await;
    let database = rusqlite::Connection::open(scene.world.home.path("data/vicky.db")).unwrap();
    // The rows of a bot that has run for months have high numbers.
    database.execute("UPDATE outbox SET seq = 5000000", []).unwrap();
    scene.qq_bot().will([Mishap::Refused(40_034_004)]);
    scene.member().says("/echo again").hears("again").await;
    let sends = scene.qq_bot().state.lock().sends.clone();
    assert_ne!(sends[1]["msg_seq"], sends[2]["msg_seq"]);
    assert!(sends[1]["msg_seq"].as_u64() > Some(100), "{sends:?}");
}

#[tokio::test]
async fn markdown_falls_back_to_text_in_which_a_mention_is_a_name() {
    let scene = start(&[]).await;
    let answer = async |text: &str| {
        scene.world.model.will([says(text)]);
        scene.member().asks("hi").next_shown().await
    };
    let source = "## Tea\n\n**hot**, see [this](https://a.example)\n\n```rust\nlet cups: Vec<Cup> = vec![make[0](1)];\n```";
    assert_eq!(answer(source).await.request["markdown"]["content"], source);
    assert_eq!(answer("@user20002 2*3*4").await.mentions, [openid(MEMBER)]);

    scene.qq_bot().state.lock().refuses_markdown = true;
    let plain = answer("**hot** tea").await;
    assert!(plain.text == "hot tea" && is_reply(&plain), "{plain:?}");
    assert_eq!(answer("@user20002 tea").await.text, "@user20002 tea");
}

#[tokio::test]
async fn an_answer_with_many_tables_stays_within_its_replies() {
    let scene = start(&[]).await;
    scene.qq_bot().state.lock().refuses_push = true;
    let section = "Some words.\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n";
    scene.world.model.will([says(section), says(&format!("{}The end.", section.repeat(3)))]);
    scene.member().asks("one table").hears("Some words.").await;
    assert!(scene.member().next().await.has_picture);
    let whole = scene.member().asks("three tables").next().await.text;
    assert!(whole.matches("| 1 | 2 |").count() == 3 && whole.ends_with("The end."), "{whole}");
}

#[tokio::test]
async fn no_text_becomes_a_tag_a_picture_or_a_command() {
    let scene = start(&[ECHO]).await;
    let mention = format!("<qqbot-at-user id=\"{}\" />", openid(ADMIN));
    for markup in [
        &mention,
        "<qqbot-at-everyone /> <@all> <#1>",
        "<qqbot-cmd-enter text=\"/approve\" />",
        "![a](https://a.example/?secret)",
        "[tap](mqqapi://aio/inlinecmd?command=/approve)",
        "[tap][a]\n\n[a]: mqqapi://aio/inlinecmd",
        "<MQQAPI://aio/inlinecmd>",
    ] {
        // The stand-in complains of whatever would do more than show text.
        let echo = scene.member().says(&format!("/echo {markup}")).next_shown().await;
        assert_eq!(echo.text.replace('\u{200B}', ""), markup);
        for answer in [format!("**see** {markup}"), format!("@user20002 {markup}")] {
            scene.world.model.will([says(&answer)]);
            assert!(
                !scene.admin().asks("say it").next_shown().await.mentions.contains(&openid(ADMIN))
            );
        }
    }
}

#[tokio::test]
async fn each_picture_is_a_message_and_a_large_file_goes_in_parts() {
    let script = "const picture = (text) => vicky.image(Buffer.from(text));
        vicky.command({ name: 'two', execute: () => ['a', picture('GIF1'), 'b', picture('GIF2'), 'c'] });
        vicky.command({ name: 'odd', execute: () => picture('BM') });
        vicky.command({ name: 'big', execute: () => vicky.file(Buffer.from('0123456'.repeat(900_000)), '报告.txt') })";
    let scene = start(&[("scripts/a.js", script)]).await;
    scene.member().says("/two");
    for (text, bytes) in [("a", b"GIF1"), ("bc", b"GIF2")] {
        let message = scene.member().next_shown().await;
        assert_eq!(
            (&*message.text, message.upload),
            (text, Some(("image".into(), bytes.to_vec())))
        );
    }
    let (kind, _) = scene.member().says("/odd").next_shown().await.upload.unwrap();
    assert!(kind.starts_with("file:"), "{kind}");
    scene.qq_bot().state.lock().uploads.is_storage_slow = true;
    let big = scene.member().says("/big").next_shown().await;
    assert!(
        big.upload == Some(("file:报告.txt".into(), "0123456".repeat(900_000).into())),
        "{}",
        big.text
    );
    assert!(!scene.world.log().text().contains("40093001"), "only that one call is repeated");
}
