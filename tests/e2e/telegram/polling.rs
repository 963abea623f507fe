//! Staying connected, and confirming only what is stored.

use vicky_chat::{Part, SendError, link::PlatformError};
use vicky_telegram::{TelegramConfig, probe};

use super::rig::{Rig, config, outgoing};
use crate::prelude::*;

async fn still_hears(rig: &Rig) {
    assert_eq!(rig.reads(written("hello")).await.message.parts, [Part::Text("hello".into())]);
    rig.api.has_all_confirmed().await;
}

#[tokio::test]
async fn an_update_is_confirmed_only_once_it_and_all_before_it_are_stored() {
    let api = BotApi::start().await;
    for text in ["one", "two", "three"] {
        api.say(SUPERGROUP, MEMBER, text);
    }
    let rig = Rig::start_on(api);
    rig.record.lock().refused_id = Some("2".to_owned());
    rig.api.has_had(3, "getUpdates").await;
    let waiting = rig.api.state.lock().updates.clone();
    assert_eq!(Vec::from_iter(waiting.iter().map(|it| &it["message"]["text"])), ["two", "three"]);

    rig.record.lock().refused_id = None;
    rig.api.has_all_confirmed().await;
    for id in ["1", "2", "3", "2", "3"] {
        assert_eq!(rig.next_message().await.message.id.unwrap(), id);
    }
}

#[tokio::test]
async fn an_unreadable_update_does_not_hold_up_the_next() {
    let rig = Rig::start().await;
    rig.api.add_update("message", json!({ "message_id": "no number" }));
    still_hears(&rig).await;
}

#[tokio::test]
async fn polling_removes_a_webhook_and_outlasts_failures_and_a_second_poller() {
    let api = BotApi::start().await;
    api.state.lock().has_webhook = true;
    api.will("getUpdates", [Fault::Gateway(502), Fault::TooManyRequests(1)]);
    let rig = Rig::start_on(api);
    still_hears(&rig).await;

    let logins = rig.api.calls("getMe").len();
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    client.post(format!("{}/bot{TELEGRAM_TOKEN}/getUpdates", rig.api.url)).send().await.unwrap();
    rig.api.has_had(logins + 1, "getMe").await;
    still_hears(&rig).await;
    rig.is_online(true).await;
}

#[tokio::test]
async fn new_settings_hold_at_once_and_bad_ones_change_nothing() {
    let rig = Rig::start().await;
    rig.is_online(true).await;
    for bad in [
        TelegramConfig { token: "123:a/../b".to_owned(), ..config(&rig.api.url) },
        TelegramConfig { proxy: Some("127.0.0.1".to_owned()), ..config(&rig.api.url) },
        config("ftp://127.0.0.1"),
    ] {
        assert!(matches!(rig.adapter.configure(Some(bad)), Err(PlatformError::Settings(_))));
    }
    rig.adapter.configure(Some(config(&rig.api.url))).unwrap();
    still_hears(&rig).await;
    assert_eq!(rig.api.calls("getMe").len(), 1);

    rig.adapter.configure(None).unwrap();
    rig.is_online(false).await;
    assert_eq!(rig.send(outgoing("x")).await, Err(SendError::Offline));

    let other = BotApi::start().await;
    rig.adapter.configure(Some(config(&other.url))).unwrap();
    other.say(MEMBER, MEMBER, "elsewhere");
    assert_eq!(rig.next_message().await.message.parts, [Part::Text("elsewhere".into())]);
}

#[tokio::test]
async fn requests_go_through_the_proxy() {
    // The stand-in ignores the host of a request, so it can play the proxy too.
    let api = BotApi::start().await;
    let settings = TelegramConfig { proxy: Some(api.url), ..config("http://telegram.invalid") };
    assert_eq!(probe(&settings).await.unwrap().username, "vicky_bot");
}

#[tokio::test]
async fn no_error_holds_the_token() {
    let api = BotApi::start().await;
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let wrong = format!("1:{TELEGRAM_SECRET}");
    api.will("getMe", [Fault::Gateway(403), Fault::Gateway(502)]);
    for (settings, expected) in [
        (config(&api.url), "HTTP 403"),
        (config(&api.url), "HTTP 502"),
        (config(&format!("{}/elsewhere", api.url)), "check the token and apiUrl"),
        (config(&format!("http://{}", closed.local_addr().unwrap())), "cannot reach Telegram"),
        (TelegramConfig { token: wrong, ..config(&api.url) }, "does not accept the token"),
        (TelegramConfig { token: TELEGRAM_SECRET.into(), ..config(&api.url) }, "must look like"),
    ] {
        let error = probe(&settings).await.unwrap_err();
        let text = format!("{error} {error:?}");
        assert!(text.contains(expected) && !text.contains(TELEGRAM_SECRET), "{text}");
    }
}
