//! The chat, on a real pseudo-terminal.

use std::{fs, os::unix::fs::PermissionsExt, sync::Arc};

use crate::prelude::*;

const PROMPT: &str = "> ";
const UP: &str = "\x1b[A";

/// Chooses "another server", which is the last choice but two, and gives its address and a key.
async fn choose_server(tty: &mut Tty, model: &Model, key: &str) {
    for key in ["k", "k", "k", "\r"] {
        tty.after("Skip", key).await;
    }
    tty.after("Base URL", &format!("{}\r", model.url)).await;
    tty.after("API key", &format!("{key}\r")).await;
}

#[tokio::test]
async fn the_first_run_offers_the_servers_models_and_saves_only_one_that_works() {
    let (home, model) = (Home::new(), Model::start().await);
    model.offers_only(&["an-embedder", "tiny", "large"]);
    model.refuses(|body| {
        (body["model"] == "tiny" && body["tools"].is_array())
            .then_some("tiny does not support tools")
    });
    model.will([says("ok"), says("ok")]);
    let mut tty = Tty::open(&home, &[]);
    choose_server(&mut tty, &model, "sk-mistyped").await;
    tty.shows("The key was refused").await;
    tty.after("all the same?", "n").await;
    tty.after("Skip", "\r").await;
    tty.after("Base URL", "\r").await;
    tty.after("API key", &format!("{KEY}\r")).await;
    tty.after("large", "\r").await;
    tty.shows("tiny: its server refuses tools").await;
    assert!(!home.path("config.local.json").exists());
    tty.after("Skip", "\r").await;
    tty.after("Another name", "l").await;
    tty.after("arge", "\r").await;
    tty.shows("large answers").await;
    assert!(model.offered().contains(&"roll".to_owned()));
    tty.after(PROMPT, "\x04").await;
    assert!(tty.process.end().await.success());
    assert!(home.does("config").await.contains(r#""model": "large""#));
}

#[tokio::test]
async fn the_first_run_tries_the_key_and_the_model_that_variables_set() {
    let (home, model) = (Home::new(), Model::start().await);
    model.offers_only(&["tiny", "large"]);
    model.will([says("ok"), says("hello there")]);
    let variables = [("VICKY_API_KEY", KEY), ("VICKY_MODEL", "large")];
    let mut tty = Tty::start(home.command(&[]).envs(variables));
    tty.shows("VICKY_API_KEY is set").await;
    for key in ["k", "k", "k", "\r"] {
        tty.after("Skip", key).await;
    }
    tty.after("Base URL", &format!("{}\r", model.url)).await;
    tty.shows("large answers").await;
    tty.after(PROMPT, "hi\r").await;
    tty.shows("hello there").await;
    assert!(!std::fs::read_to_string(home.path("config.local.json")).unwrap().contains(KEY));
}

#[tokio::test]
async fn the_first_run_asks_for_the_key_and_the_model_of_a_server_that_a_variable_names() {
    let (home, model) = (Home::new(), Model::start().await);
    model.offers_only(&["large"]);
    model.will([says("ok")]);
    let mut tty = Tty::start(home.command(&[]).env("VICKY_BASE_URL", &model.url));
    tty.after("API key", &format!("{KEY}\r")).await;
    tty.after("Another name", "\r").await;
    tty.shows("large answers").await;

    let variables = [("VICKY_BASE_URL", model.url.as_str()), ("VICKY_API_KEY", "sk-mistyped")];
    let other = Home::new();
    let mut tty = Tty::start(other.command(&[]).envs(variables));
    tty.shows("change or unset it").await;
    tty.after("all the same?", "n").await;
    tty.after(PROMPT, "\x04").await;
    assert!(tty.process.end().await.success());
}

#[tokio::test]
async fn the_first_run_asks_for_a_provider_and_saves_the_key() {
    let (home, model) = (Home::new(), Model::start().await);
    model.will([says("ok")]);
    let mut tty = Tty::open(&home, &[]);
    choose_server(&mut tty, &model, KEY).await;
    tty.after("Model (empty to go back)", "test\r").await;
    tty.shows("saved in").await;
    model.will([says("hello there")]);
    tty.after(PROMPT, "hi\r").await;
    tty.shows("hello there").await;
    tty.after(PROMPT, "\x04").await;
    assert!(tty.process.end().await.success() && !tty.process.log.text().contains(KEY));

    let local = home.path("config.local.json");
    let saved: Value = serde_json::from_slice(&fs::read(&local).unwrap()).unwrap();
    assert_eq!(saved, json!({ "baseUrl": model.url, "apiKey": KEY, "model": "test" }));
    assert_eq!(local.metadata().unwrap().permissions().mode() & 0o077, 0);
}

#[tokio::test]
async fn the_first_run_offers_the_console() {
    let home = Home::new();
    let mut tty = Tty::open(&home, &[]);
    for key in ["k", "k", "\r"] {
        tty.after("Skip", key).await;
    }
    tty.shows("The console: http://127.0.0.1:").await;
    tty.process.signal(Signal::TERM);
    assert!(tty.process.end().await.success());
}

#[tokio::test]
async fn skipping_says_what_to_set_and_leaves_the_commands() {
    let home = Home::new();
    let mut tty = Tty::open(&home, &[]);
    tty.after("Skip", "q").await;
    tty.shows("or set VICKY_API_KEY").await;
    tty.after(PROMPT, "/tool roll 3d1\r").await;
    tty.shows("1+1+1 = 3").await;
    tty.after(PROMPT, "/exit\r").await;
    assert!(tty.process.end().await.success() && !home.path("config.local.json").exists());
}

#[tokio::test]
async fn output_streams_lines_can_be_edited_and_history_lasts() {
    let (home, model, release) = (Home::new(), Model::start().await, Arc::default());
    home.save(
        "config.json",
        json!({ "baseUrl": model.url, "apiKey": KEY, "mode": "VERBOSE", "language": "en" })
            .to_string(),
    );
    model.will([
        says("streamed early").held_until(&release),
        says("never ends").held_until(&Arc::default()),
    ]);
    let mut tty = Tty::open(&home, &[]);
    tty.after(PROMPT, "世界x\x7f\x01你好 \r").await;
    tty.shows("streamed early").await;
    release.notify_one();
    tty.after(PROMPT, "\x04").await;
    tty.process.end().await;
    assert_eq!(tty.process.log.text().matches("streamed early").count(), 1);

    let mut tty = Tty::open(&home, &[]);
    tty.after(PROMPT, &format!("{UP}\r")).await;
    tty.shows("never ends").await;
    assert_eq!(model.saw("user"), ["你好 世界"; 2]);
    tty.process.signal(Signal::INT);
    tty.shows("(stopped)").await;
    tty.after(PROMPT, "/ctx\r").await;
    tty.shows("(turns: 2 / 50)").await;
}
