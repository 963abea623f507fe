//! What scripts can see and do in a chat, in each language.

use sha2::{Digest, Sha256};

use crate::prelude::*;

on_every_platform!(in_javascript, in_typescript, in_lua);

async fn in_javascript(platform: Platform) {
    all_calls(platform, "js", include_str!("script_calls.js")).await;
}

async fn in_typescript(platform: Platform) {
    all_calls(platform, "ts", include_str!("script_calls.js")).await;
}

async fn in_lua(platform: Platform) {
    all_calls(platform, "lua", include_str!("script_calls.lua")).await;
}

async fn all_calls(platform: Platform, extension: &str, script: &str) {
    let (web, file) = (Web::start().await, format!("scripts/a.{extension}"));
    let settings = with_server(json!({
        "scripts": { "settings": { "a": { "url": format!("http://{}", web.host) } } },
        "limits": { "enabled": false },
    }));
    let mut scene = Scene::start(&[platform], settings, &[(&file, script)]).await;
    seeing(&scene).await;
    sending(&scene, &web).await;
    drawing(&scene).await;
    turns_and_history(&scene).await;
    web_and_storage(&scene, &web).await;

    scene.member().says("/later").hears("true false").await;
    scene.restart(Signal::KILL).await;
    scene.member().hears("due").await;
}

fn red_square() -> Vec<u8> {
    picture(image::ImageFormat::Png, 8, 8)
}

async fn seeing(scene: &Scene) {
    let (member, other, png) = (scene.member(), scene.person(30003, GROUP), red_square());
    let (id, hash) = (|user| scene.platform.user_id(user), format!("{:x}", Sha256::digest(&png)));
    let name = scene.platform.name();
    member.says("/who").hears(&format!("{name} member hello en")).await;
    scene.admin().says("/who").hears(&format!("{name} admin hello en")).await;
    scene.person(50005, GROUP).moderates("/who").hears(&format!("{name} moderator hello en")).await;
    member.mentions("/parts ", 30003).hears(&format!("text at {}", id(30003))).await;
    member.shows_with("/picture ", &png).hears(&hash).await;
    member.quotes_picture(&png, "/quote").hears(&format!("{} [image] {hash}", id(MEMBER))).await;
    member.says("/ask").hears("Which?").await.shows(&png).hears(&hash).await;
    member.says("/quiz").hears("2+2?").await.says("5");
    other.says("4").hears(&id(30003)).await;
    other.says("roll 20").hears("20 20").await;
    // Only these two have a call of their own for scripts.
    if [Platform::Qq, Platform::Telegram].contains(&scene.platform) {
        member.says("/platform").hears("true").await;
    }
    member.says(&format!("/avatar {}x", id(MEMBER))).hears("none").await;
    // QQ's avatars are on a public server, for which there is no stand-in.
    if [Platform::Telegram, Platform::Satori].contains(&scene.platform) {
        member.says(&format!("/avatar {}", id(MEMBER))).hears("avatar of 20002").await;
    }
}

async fn sending(scene: &Scene, web: &Web) {
    let (member, png) = (scene.member(), red_square());
    web.put("picture", png.clone());
    member.shows_with("/media ", &png);
    for kind in ["image", "image", "audio", "video", "file:a.bin"] {
        assert_eq!(member.next().await.upload, Some((kind.to_owned(), png.clone())));
    }
    member.says("/at").hears_about("20002 there").await;
    let (first, second) = (member.says("/recall").next().await, member.next().await);
    member.hears("gone").await;
    assert!(scene.has_recalled(&first) && scene.has_recalled(&second));
}

async fn drawing(scene: &Scene) {
    let member = scene.member();
    let size = async || {
        let picture = image::load_from_memory(&member.next().await.upload.unwrap().1).unwrap();
        (picture.width(), picture.height())
    };
    // As markup, this would close the box and ask for a picture that the script may not fetch.
    member.says("/render </div><img src=\"http://example.com/a.png\" height=\"500\">");
    assert_eq!(size().await, (200, 40));
    assert!(size().await.0 <= 400);
    assert_eq!(size().await, (30, 20));
    scene.world.model.will([says("draw me")]);
    assert!(member.asks("how?").next().await.has_picture);
}

async fn turns_and_history(scene: &Scene) {
    let (member, model) = (scene.member(), &scene.world.model);
    assert!(member.tells("weather?").await.contains("It is raining."));
    assert_eq!(model.saw("user").pop().unwrap(), "weather?");
    model.will([says("Good morning")]);
    member.says("/start").hears("Good morning").await;
    let request = model.last_request().to_string();
    assert!(request.contains("Greet them.") && request.contains("weather?"), "{request}");
    scene.has_noted_its_sends().await;
    member
        .says("one")
        .says("two")
        .says("/history")
        .hears("false:one false:two false:/history")
        .await;
}

async fn web_and_storage(scene: &Scene, web: &Web) {
    let member = scene.member();
    web.put("page", "<p><a href=/x>Go</a>\n<rss version=\"2.0\"><channel><item><title>News</title></item></channel></rss>");
    member.says("/web").hears("Go /x News").await;
    let form = web.visits.lock().iter().find(|it| it.starts_with("/form")).cloned().unwrap();
    assert!(
        form.contains("name=\"a\"; filename=\"a.txt\"") && form.contains("\r\n\r\nhi\r\n"),
        "{form}"
    );
    member.says("/data").hears("你好 k/3 08:00 true").await;

    let body = json!({ "chat": format!("group:{}", scene.platform.group_id(300)) });
    let api = Api::of(scene.world.log()).await.with("sesame");
    let request =
        api.request("POST /hooks/a/news").header("X-News", "Extra").body(body.to_string());
    assert_eq!(read(request).await, (202, body));
    member.hears("Extra").await;
}
