//! Each kind of message reaches the model as what it says.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::Multipart,
    http::{HeaderMap, StatusCode},
    routing::post,
};
use parking_lot::Mutex;

use crate::{prelude::*, support::meter};

const SPEECH_KEY: &str = "sk-speech-0123456789";

fn segment(kind: &str, data: Value) -> Value {
    json!({ "type": kind, "data": data })
}

async fn ask(world: &World, person: Person<'_>, message: Value) -> String {
    world.model.will([says("ok")]);
    person.posts(message).hears("ok").await;
    world.model.saw("user").pop().unwrap()
}

#[tokio::test]
async fn faces_stickers_and_cards_are_overheard_as_their_words() {
    let world = World::start(json!({ "vision": false }), &[]).await;
    let card = json!({ "prompt": "[分享]火锅攻略" }).to_string();
    for part in [
        segment("json", json!({ "data": card })),
        segment("image", json!({ "file": "a.gif", "emoji_id": "1", "summary": "[无语]" })),
        segment("dice", json!({ "result": "6" })),
    ] {
        world.person(20003, GROUP).posts(json!([part]));
    }
    let face = segment("face", json!({ "id": "264", "raw": { "faceText": "/捂脸" } }));
    assert_eq!(ask(&world, world.member(), json!([at(BOT), face])).await, "[face: 捂脸]");
    let words = ["[card: [分享]火锅攻略]", "[image][sticker: 无语]", "[dice: 6]"];
    assert_eq!(world.model.excerpts(), words.map(|words| format!("overheard user20003: {words}")));
}

#[tokio::test]
async fn a_forward_in_a_forward_is_read() {
    let world = World::start(json!({}), &[]).await;
    let node = json!({ "sender": { "nickname": "Cy" }, "message": [text("given with it")] });
    let outer = vec![
        ("Ann", json!([segment("forward", json!({ "id": "inner" }))])),
        ("Bob", json!([segment("forward", json!({ "id": "unknown", "content": [node] }))])),
    ];
    let inner = vec![
        ("Di", json!([text("fetched")])),
        ("Ed", json!([segment("forward", json!({ "id": "outer" }))])),
    ];
    world
        .peer
        .state
        .lock()
        .qq
        .forwards
        .extend([("outer".to_owned(), outer), ("inner".to_owned(), inner)]);
    ask(&world, world.member(), json!([at(BOT), segment("forward", json!({ "id": "outer" }))]))
        .await;
    let lines = world.model.excerpts();
    assert!(lines.contains(&"forwarded Ann › Di: fetched".to_owned()), "{lines:?}");
    assert_eq!((lines.len(), lines[6].as_str()), (7, "forwarded Bob › Cy: given with it"));
}

#[tokio::test]
async fn mentions_have_names_and_the_bots_own_stays_in_a_sentence() {
    let world = World::start(json!({}), &[]).await;
    world.peer.state.lock().qq.members.get_mut(&20003).unwrap()["card"] = "甲".into();
    let message = json!([at(20003), text(" 和 "), at(BOT), text(" 谁更聪明")]);
    assert_eq!(
        ask(&world, world.member(), message).await,
        "@甲(20003) 和 @user3000000001(3000000001) 谁更聪明"
    );
    assert_eq!(ask(&world, world.member(), json!([text("你好 "), at(BOT)])).await, "你好");
}

#[tokio::test]
async fn documents_and_text_in_gbk_are_read_on_each_platform() {
    // 会议改到周五下午三点, as Notepad saves it as "ANSI".
    let gbk = b"\xbb\xe1\xd2\xe9\xb8\xc4\xb5\xbd\xd6\xdc\xce\xe5\xcf\xc2\xce\xe7\xc8\xfd\xb5\xe3";
    let page = [b"<meta charset=gb2312><p>", &gbk[..], b"</p>"].concat();
    let docx = include_bytes!("../../documents/handbook.docx");
    for platform in [Platform::Qq, Platform::Telegram] {
        let scene = Scene::start(&[platform], json!({}), &[]).await;
        for (name, bytes, words) in [
            ("通知.txt", &gbk[..], "会议改到周五下午三点"),
            ("通知.html", &page, "会议改到周五下午三点"),
            ("handbook.docx", docx, "Refunds"),
            ("old.doc", b"x", "save it as .docx"),
        ] {
            scene.member().uploads(name, bytes).tells("what does it say?").await;
            let read = scene.world.model.excerpts().pop().unwrap();
            assert!(
                read.starts_with(&format!("attached {name}: ")) && read.contains(words),
                "{read}"
            );
        }
    }
}

/// A strict `/audio/transcriptions`. It gives its address, and the name and the bytes of each file.
async fn transcription_server() -> (String, Arc<Mutex<Vec<String>>>) {
    let files = Arc::<Mutex<Vec<String>>>::default();
    let kept = Arc::clone(&files);
    let transcribe = async move |headers: HeaderMap, mut form: Multipart| {
        let (mut model, mut file) = (None, None);
        while let Some(field) = form.next_field().await.unwrap() {
            match (field.name().unwrap().to_owned().as_str(), field.file_name().map(str::to_owned))
            {
                ("model", None) => model = Some(field.text().await.unwrap()),
                ("file", Some(name)) => {
                    file = Some(format!("{name}: {}", field.text().await.unwrap()))
                }
                _ => return Err(StatusCode::BAD_REQUEST),
            }
        }
        if headers["authorization"] != format!("Bearer {SPEECH_KEY}")
            || model.as_deref() != Some("whisper-1")
        {
            return Err(StatusCode::UNAUTHORIZED);
        }
        kept.lock().push(file.ok_or(StatusCode::BAD_REQUEST)?);
        Ok(Json(json!({ "text": " from the server\n" })))
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    tokio::spawn(
        axum::serve(listener, Router::new().route("/v1/audio/transcriptions", post(transcribe)))
            .into_future(),
    );
    (url, files)
}

#[tokio::test]
async fn voice_is_transcribed_by_the_platform_or_else_by_a_server() {
    let (url, files) = transcription_server().await;
    let settings =
        json!({ "transcription": { "baseUrl": url, "apiKey": SPEECH_KEY, "model": "whisper-1" } });
    for (dialect, transcript, words) in [
        (Dialect::NapCat, Some("from QQ"), "from QQ"),
        (Dialect::LlOneBot, Some("from QQ"), "from QQ"),
        (Dialect::NapCat, None, "from the server"),
        (Dialect::Lagrange, None, "[it could not be transcribed]"),
    ] {
        let world = World::start_with(dialect, settings.clone(), &[]).await;
        world.peer.state.lock().qq.transcript = transcript;
        let voice = json!([segment("record", json!({ "file": "A1.amr" }))]);
        ask(&world, world.person(MEMBER, Chat::Private(MEMBER)), voice.clone()).await;
        assert_eq!(world.model.excerpts(), [format!("attached voice message: {words}")]);
        // In a group, a voice message cannot hold an @.
        let id = world.person(20003, GROUP).sends(voice);
        ask(&world, world.member(), json!([quote(id), at(BOT), text(" what is this?")])).await;
        assert_eq!(
            world.model.excerpts().pop().unwrap(),
            format!("attached voice message: {words}")
        );
    }
    let scene = Scene::start(&[Platform::Telegram], settings, &[]).await;
    let mut voice = scene.api.state.lock().document("", b"OggS")["document"].take();
    voice.as_object_mut().unwrap().remove("file_name");
    scene.world.model.will([says("ok")]);
    scene.api.post(MEMBER, MEMBER, json!({ "voice": voice }));
    scene.private(MEMBER).hears("ok").await;
    assert_eq!(scene.world.model.excerpts(), ["attached voice message: from the server"]);
    assert_eq!(
        *files.lock(),
        ["voice.mp3: A1.amr as mp3", "voice.mp3: A1.amr as mp3", "voice.ogg: OggS"]
    );
}

#[tokio::test]
async fn a_poke_wakes_the_bot_within_the_rates() {
    let settings = json!({ "limits": { "user": { "turnsPerMinute": 1 } }, "groups": { "301": { "wake": { "onPoke": false } } } });
    let world = World::start(settings, &[]).await;
    let poke = |group: i64, target: i64, seconds_ago: i64| {
        world.peer.emit(json!({
            "time": chrono::Utc::now().timestamp() - seconds_ago, "self_id": BOT, "post_type": "notice", "notice_type": "notify",
            "sub_type": "poke", "group_id": group, "user_id": MEMBER, "target_id": target,
        }));
    };
    world.model.will([says("ouch")]);
    poke(300, 20003, 9);
    poke(301, BOT, 9);
    poke(300, BOT, 9);
    world.member().hears("ouch").await;
    assert_eq!(world.model.saw("user"), ["[a poke at you]"]);
    poke(300, BOT, 0);
    world.member().hears("@20002 You are asking too fast. Try again in a minute.").await;
}

#[tokio::test]
#[expect(clippy::print_stdout, reason = "the manual quotes this figure")]
#[ignore = "takes minutes"]
async fn a_flood_of_large_pictures_takes_bounded_memory() {
    let (world, web) = (World::start(json!({}), &[]).await, Web::start().await);
    // Noise cannot be compressed, so this is 5 MB.
    let mut random = fastrand::Rng::with_seed(1);
    let noise =
        ::image::RgbImage::from_fn(1300, 1300, |_, _| ::image::Rgb([0; 3].map(|_| random.u8(..))));
    let mut png = std::io::Cursor::new(Vec::new());
    noise.write_to(&mut png, ::image::ImageFormat::Png).unwrap();
    let picture = image(&web.put("large", png.into_inner()));
    world.model.always(|_| says("seen"));
    for user in 30001..=30030 {
        world.person(user, GROUP).posts(json!([at(BOT), picture, picture, picture, picture]));
    }
    let (mut answers, mut peak, began) = (0, 0.0_f64, std::time::Instant::now());
    while answers < 30 {
        assert!(began.elapsed().as_secs() < 300, "{}", world.log().text());
        answers += world.peer.unread().len();
        peak = peak.max(meter::private_memory(world.bot.id()));
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
    println!("peak: {peak} MB");
    assert!(peak < 200.0, "{peak} MB");
}
