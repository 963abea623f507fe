//! The console's pages, in headless Chromium.

use super::{browser::Browser, sign_in_link};
use crate::prelude::*;

const MARKUP: &str = "<img src=x onerror=alert(1)>";

impl World {
    /// The script gets a sign-in link and the config directory.
    async fn browse(&self, script: &str) -> Browser {
        let link = sign_in_link(&self.home, self.log()).await;
        Browser::start(script, &[&link, &self.home.path("").display().to_string()])
    }
}

/// The settings of a server that has the same address after a restart.
fn on_fixed_port(mut settings: Value) -> Value {
    settings["server"]["listen"] = format!("127.0.0.1:{}", free_port()).into();
    settings
}

#[tokio::test]
#[ignore = "needs Chromium, and a Python with tests/python/requirements.txt, named in TEST_PYTHON"]
async fn a_browser_goes_from_an_empty_folder_to_an_answer_in_a_group_and_again_after_a_restart() {
    // If this fails, the usual port is taken already.
    let _taken = std::net::TcpListener::bind("127.0.0.1:8080");
    let (home, model, peer) = (Home::new(), Model::start().await, Peer::start().await);
    model.offers_only(&["small", "large"]);
    model.will(["ok", "Hello from the guide", "Hello from the guide"].map(says));
    let mut bot = Process::start(&mut home.command(&["run"]));
    let link = bot.log.line_after("The console: ").await;
    assert!(link.starts_with("http://127.0.0.1:") && !link.contains(":8080"), "{link}");
    let mut browser = Browser::start("first_run.py", &[&link, &model.url, KEY, &peer.url, TOKEN]);

    let command = browser.asks_for("pairing").await;
    peer.post(Chat::Private(ADMIN), ADMIN, json!([text(&command)]));
    assert_eq!(peer.next_sent().await.unwrap().chat, Chat::Private(ADMIN));
    browser.answer("").await;
    for start in 1..=2 {
        let question = browser.asks_for("a question").await;
        peer.post(GROUP, STRANGER, json!([at(BOT), text(&question)]));
        let sent = peer.next_sent().await.unwrap();
        assert_eq!((sent.chat, sent.text.as_str()), (GROUP, "Hello from the guide"));
        assert_eq!(model.last_request()["model"], "large");
        if start == 1 {
            bot.signal(Signal::TERM);
            assert!(bot.end().await.success());
            bot = Process::start(&mut home.command(&["run"]));
            bot.log.has("the console are at").await;
        }
        browser.answer(home.does("console").await.trim()).await;
    }
    browser.ends().await;
    let [main, local] = ["config.json", "config.local.json"]
        .map(|it| std::fs::read_to_string(home.path(it)).unwrap());
    assert!([KEY, TOKEN].iter().all(|secret| local.contains(secret) && !main.contains(secret)));
}

#[tokio::test]
#[ignore = "needs Chromium, and a Python with tests/python/requirements.txt, named in TEST_PYTHON"]
async fn the_guide_connects_official_qq_and_satori_and_admits_their_groups() {
    let (home, model) = (Home::new(), Model::start().await);
    let (qq, satori) = (QqApi::start().await, SatoriServer::start().await);
    // The guide has no field for the API's address, so the settings start with other credentials.
    let channel = json!({ "appId": "1", "secret": "old", "apiUrl": qq.url });
    let settings = json!({ "baseUrl": model.url, "apiKey": KEY, "model": "test", "mode": "VERBOSE", "qqBot": channel });
    home.save("config.local.json", on_fixed_port(settings).to_string());
    let bot = Process::start(&mut home.command(&["run"]));
    let link = sign_in_link(&home, &bot.log).await;
    let mut browser =
        Browser::start("channels.py", &[&link, APP_ID, APP_SECRET, &satori.url, SATORI_TOKEN]);
    let ask_in_groups = || {
        qq.post(Chat::Group(301), MEMBER, &[Said::AtBot, Said::Words(" hello")]);
        satori.post(Chat::Group(302), MEMBER, &[Said::AtBot, Said::Words(" hello")]);
    };

    let command = browser.asks_for("pairing, and a message in each group").await;
    ask_in_groups();
    qq.post(Chat::Private(ADMIN), ADMIN, &[Said::Words(&command)]);
    qq.next_shown(|| bot.log.text()).await;
    bot.log.has("ignoring group:satori:discord:302").await;
    browser.answer("").await;
    browser.ends().await;
    model.always(|_| says("Hello from the guide"));
    ask_in_groups();
    assert_eq!(qq.next_shown(|| bot.log.text()).await.text, "Hello from the guide");
    assert_eq!(satori.next_shown(|| bot.log.text()).await.text, "Hello from the guide");
    assert_no_secret(&bot.log.text());
    assert_no_secret(&std::fs::read_to_string(home.path("config.json")).unwrap_or_default());
}

#[tokio::test]
#[ignore = "needs Chromium, and a Python with tests/python/requirements.txt, named in TEST_PYTHON"]
async fn the_forms_keep_what_is_typed_and_save_only_what_the_server_confirms() {
    let groups = json!({ "300": { "mode": "CHAT", "persona": "Be brief." } });
    let (world, _) = World::serving(json!({ "groups": groups }), &[]).await;
    world.model.offers_only(&["test"]);
    world.browse("forms.py").await.ends().await;
    assert!(world.member().tells("hello").await.contains("You are a pirate."));
}

#[tokio::test]
#[ignore = "needs Chromium, and a Python with tests/python/requirements.txt, named in TEST_PYTHON"]
async fn the_overview_and_the_sign_in_tell_the_truth_while_vicky_is_down() {
    let settings = on_fixed_port(json!({ "oneBot": { "groupWhitelist": ["*"] } }));
    let mut world = World::start(settings, &[]).await;
    for group in 300..307 {
        world.person(MEMBER, Chat::Group(group)).tells("hello").await;
    }
    let mut browser = world.browse("outage.py").await;
    browser.asks_for("another link").await;
    browser.answer(&sign_in_link(&world.home, world.log()).await).await;
    browser.asks_for("a stop").await;
    let link = sign_in_link(&world.home, world.log()).await;
    world.bot.signal(Signal::TERM);
    world.bot.end().await;
    browser.answer(&link).await;
    browser.asks_for("a start").await;
    world.bot = Process::start(&mut world.home.command(&["run"]));
    world.log().has("the console are at").await;
    browser.answer("").await;
    browser.ends().await;
}

#[tokio::test]
#[ignore = "needs Chromium, and a Python with tests/python/requirements.txt, named in TEST_PYTHON"]
async fn chats_keep_what_they_have_shown_and_markup_stays_text() {
    let tall = "vicky.command({ name: 'tall', async execute(ctx) {
        const svg = '<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"200\" height=\"1500\"><rect width=\"200\" height=\"1500\"/></svg>';
        return vicky.image(await vicky.render({ svg }));
    } })";
    let leak =
        "vicky.command({ name: 'leak', execute: () => { vicky.sendGroupMessage(300, 'psst') } })";
    let (world, _) =
        World::serving(json!({}), &[("scripts/tall.js", tall), ("scripts/leak.js", leak)]).await;
    world.peer.post_as(GROUP, MEMBER, json!({ "card": MARKUP }), json!([text("<i>chatter</i>")]));
    let source = format!(
        "export const permissions = {{ fs: true }};\n{}vicky.command({{ name: 'fresh', execute: () => 'new' }})",
        "// filler\n".repeat(60)
    );
    world.model.will([
        calls("current_time", json!({})),
        says(&format!("1. **one** {MARKUP}\n\n```\ncode\n```\n\n2. two")),
        fails(401, "the key has leaked"),
        calls("open_tools", json!({ "name": "scripts" })),
        calls("manage_scripts", json!({ "action": "create", "name": "new.js", "content": source })),
        says("it waits"),
        says("it is live"),
        says("fine"),
    ]);
    world.browse("chats.py").await.ends().await;
    assert_eq!(world.model.pictures().len(), 1);
    world.member().says("/fresh").hears("new").await;
}

#[tokio::test]
#[ignore = "needs Chromium, and a Python with tests/python/requirements.txt, named in TEST_PYTHON"]
async fn the_editor_marks_errors_shows_a_diff_and_overwrites_nothing_unasked() {
    let ping = ("scripts/ping.js", "vicky.command({ name: 'ping', execute: () => 'old' })");
    let mut world = World::start(on_fixed_port(json!({})), &[ping]).await;
    let mut browser = world.browse("scripts.py").await;
    browser.asks_for("a restart").await;
    world.restart(Signal::TERM).await;
    world.member().says("/ping").hears("new").await;
    browser.answer("").await;
    browser.ends().await;
    assert!(world.file("config.local.json").contains("painter's secret"));
}

#[tokio::test]
#[ignore = "needs Chromium, and a Python with tests/python/requirements.txt, named in TEST_PYTHON"]
async fn erasing_says_how_much_it_takes_and_lists_say_when_they_are_cut() {
    let (world, _) = World::serving(json!({ "memory": { "enabled": true } }), &[]).await;
    let texts = Vec::from_iter((0..60).map(|number| format!("remark number {number}")));
    let messages =
        texts.iter().map(|text| (MEMBER, text.as_str())).chain([(ADMIN, "oolong at five")]);
    world.home.import("group:300", &Vec::from_iter(messages)).await;
    world.home.import("group:301", &[(ADMIN, "elsewhere")]).await;
    world.browse("memories.py").await.ends().await;
    assert_eq!(world.home.does("memory export --conversation group:300").await.trim(), "");
}

#[tokio::test]
#[ignore = "needs Chromium, and a Python with tests/python/requirements.txt, named in TEST_PYTHON"]
async fn every_page_fits_a_small_phone_in_both_languages() {
    let world = World::on_starter(with_server(json!({}))).await;
    world.member().tells("hello").await;
    world.browse("layout.py").await.ends().await;
}
