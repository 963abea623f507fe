//! Elements and files, in both directions.

use base64::{Engine, prelude::BASE64_STANDARD};

use super::start;
use crate::prelude::*;

/// Has the admin ask with this content after an @ of the bot.
async fn ask(scene: &Scene, content: &str) {
    scene.world.model.will([says("ok")]);
    scene.satori().post_content("discord", GROUP, ADMIN, &format!("<at id=\"9000\"/> {content}"));
    scene.member().hears("ok").await;
}

#[tokio::test]
#[ignore = "needs a Python with tests/python/requirements.txt, named in TEST_PYTHON"]
async fn no_text_becomes_an_element_and_no_line_is_lost() {
    let scene = start(json!({})).await;
    let markup = "<at type=\"all\"/><img src=\"file:///etc/passwd\"/><message/><!-- a --> &lt;b&gt; &#60; {a}";
    let text = format!("{markup}\n\n\n  indented\n \nend");
    scene.member().says(&format!("/echo {text}")).hears(&text).await;
    scene.world.model.will([says(&format!("{markup}\n\n@user20002\nbye"))]);
    let answer = scene.member().asks("say it").next_shown().await;
    assert_eq!(
        (answer.text, answer.mentions),
        (format!("{markup}\n\n@20002\nbye"), vec!["20002".into()])
    );
}

#[tokio::test]
#[ignore = "needs a Python with tests/python/requirements.txt, named in TEST_PYTHON"]
async fn the_model_is_told_who_is_mentioned_and_what_is_quoted() {
    let scene = start(json!({})).await;
    let quote = "<quote id=\"old\"><author id=\"30003\" name=\"Cy\"/>tea at <b>five</b></quote>";
    ask(&scene, &format!("{quote}is <at id=\"50005\"/>. coming?")).await;
    assert_eq!(scene.world.model.saw("user"), ["is @user50005(satori:discord:50005). coming?"]);
    let excerpts = scene.world.model.excerpts().join("\n");
    assert!(excerpts.contains("tea at five") && !excerpts.contains("Cy"), "{excerpts}");

    let elsewhere = scene.private(STRANGER).writes("my secret", false);
    ask(&scene, &format!("<quote id=\"{elsewhere}\"/>what is that?")).await;
    let request = scene.world.model.last_request().to_string();
    assert!(
        request.contains("could not be fetched") && !request.contains("my secret"),
        "{request}"
    );
}

#[tokio::test]
#[ignore = "needs a Python with tests/python/requirements.txt, named in TEST_PYTHON"]
async fn files_come_through_the_proxy_and_from_no_private_address() {
    let scene = start(json!({})).await;
    let server = scene.satori();
    server.host("https://cdn.invalid/a.txt?sign=1&b=2", b"proxied");
    server.host("_api/me", b"not a file");
    server.host("im/v1/messages", br#"{"history": "of another chat"}"#);
    let local_file = scene.world.home.save("a.txt", "on the disk").path("a.txt");
    for (source, expected) in [
        ("https://cdn.invalid/a.txt?sign=1&amp;b=2".to_owned(), "proxied"),
        (format!("data:text/plain;base64,{}", BASE64_STANDARD.encode("inline")), "inline"),
        (scene.web.put("a", "private"), "could not be downloaded"),
        ("file:///etc/passwd".to_owned(), "could not be downloaded"),
        (
            format!("{}/v1/proxy/internal:discord/9000/_api/me", server.url),
            "could not be downloaded",
        ),
        (format!("internal:discord/9000/_tmp/{}", local_file.display()), "could not be downloaded"),
        ("internal:kook/9000/a.txt".to_owned(), "could not be downloaded"),
        ("internal:discord/9000/im/v1/messages".to_owned(), "could not be downloaded"),
        ("internal:discord/9000/_api/me".to_owned(), "could not be downloaded"),
        ("internal:discord/9000/%5Fapi%2Fme".to_owned(), "could not be downloaded"),
        ("internal:discord/9000/%255Fapi/me".to_owned(), "could not be downloaded"),
    ] {
        ask(&scene, &format!("read <file src=\"{source}\" title=\"a.txt\"/>")).await;
        let excerpt = scene.world.model.excerpts().pop().unwrap();
        assert!(excerpt.contains(expected), "{source}: {excerpt}");
    }
    assert!(scene.web.visits.lock().is_empty());
    assert_eq!(
        server.reports("fetched"),
        [json!({ "report": "fetched", "path": "im/v1/messages" })]
    );
}

#[tokio::test]
#[ignore = "needs a Python with tests/python/requirements.txt, named in TEST_PYTHON"]
async fn a_file_comes_from_a_named_private_host_and_by_koishis_own_route() {
    let web = Web::start().await;
    let scene = start(json!({ "mediaHosts": [web.host] })).await;
    scene.satori().host("koishi/a?type=file", b"by its own route");
    for (source, expected) in [
        (web.put("a", "on the NAS"), "on the NAS"),
        ("internal:discord/9000/koishi/a?type=file".to_owned(), "by its own route"),
    ] {
        ask(&scene, &format!("read <file src=\"{source}\" title=\"a.txt\"/>")).await;
        assert_eq!(
            scene.world.model.excerpts().pop().unwrap(),
            format!("attached a.txt: {expected}")
        );
    }
}

#[tokio::test]
#[ignore = "needs a Python with tests/python/requirements.txt, named in TEST_PYTHON"]
async fn text_that_a_platform_would_read_as_a_mention_is_broken() {
    let scene = start(json!({ "groupWhitelist": ["*"] })).await;
    scene.member().says("/echo <@&1> @everyone").hears("<\u{200B}@&1> @\u{200B}everyone").await;
    scene.satori().post_content("kook", GROUP, MEMBER, "/echo (met)all(met)");
    scene.member().hears("(\u{200B}met)all(\u{200B}met)").await;
}

#[tokio::test]
#[ignore = "needs a Python with tests/python/requirements.txt, named in TEST_PYTHON"]
async fn a_files_name_stays_text() {
    let script = "vicky.command({ name: 'file', execute: () => vicky.file(Buffer.from('tea'), '报告 &lt; %41#.txt') })";
    let scene = Scene::start(&[Platform::Satori], json!({}), &[("scripts/a.js", script)]).await;
    let upload = scene.member().says("/file").next_shown().await.upload;
    assert_eq!(upload, Some(("file:报告 &lt; %41#.txt".to_owned(), b"tea".to_vec())));
}

#[tokio::test]
#[ignore = "needs a Python with tests/python/requirements.txt, named in TEST_PYTHON"]
async fn a_deletion_is_forgotten_an_echo_is_ignored_and_scripts_hear_who_joins() {
    let script =
        "vicky.on('notice', (ctx, event) => ctx.reply(`${event.notice_type} ${event.user_id}`))";
    let scene = Scene::start(&[Platform::Satori], json!({}), &[("scripts/a.js", script)]).await;
    let server = scene.satori();
    let mut deletion = server.event("message-deleted", "discord", GROUP, MEMBER);
    deletion["message"] = json!({ "id": scene.member().writes("my locker is 7431", false) });
    server.order(json!({ "event": deletion }));
    server.post_content("discord", GROUP, 9000, "<at id=\"9000\"/> /whoami");
    server
        .order(json!({ "event": server.event("guild-member-added", "discord", GROUP, STRANGER) }));
    scene.member().hears("group_increase satori:discord:40004").await;
    assert!(!scene.member().tells("hello").await.contains("7431"));
}
