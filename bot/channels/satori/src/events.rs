//! The WebSocket through which the server delivers events.
//!
//! The server keeps its latest events, and delivers those after the number that the bot names. Its
//! numbers start again when it restarts, so the checkpoint follows them, and never filters by them.

use std::{
    convert::Infallible,
    sync::Arc,
    time::{Duration, Instant},
};

use serde_json::{Map, Value, json};
use vicky_chat::{
    EventSender,
    link::{Checkpoint, PlatformError, Reconnector, Reporter, Socket, list_at, text_at},
};
use vicky_core::{StateStore, text::fingerprint};

use crate::{
    api::{Api, token_refused},
    config::{PLATFORM, TITLE},
    incoming::{self, DirectChannels},
    login::Login,
};

const EVENT: u64 = 0;
const PING: u64 = 1;
const IDENTIFY: u64 = 3;
const READY: u64 = 4;
const META: u64 = 5;
/// The protocol asks for 10 s, and satori-python hangs up after 12.
const PING_INTERVAL: Duration = Duration::from_secs(8);
/// satori-python takes up to 10 s to deliver what was missed, and lets new events overtake that.
const REPLAY_TIME: Duration = Duration::from_secs(12);
/// The codes with which satori-python and Koishi hang up on a wrong token.
const TOKEN_REFUSED: [u16; 2] = [3000, 4004];

fn opcode(frame: &Value) -> Option<u64> {
    frame.get("op")?.as_u64()
}

/// Connects, and notes the logins. With a `position`, the events after it follow.
pub(crate) async fn connect(api: &Api, position: Option<u64>) -> Result<Socket, PlatformError> {
    let url = api.http.url(&["v1", "events"]).as_str().replacen("http", "ws", 1);
    let mut socket = Socket::connect(TITLE, &url).await.map_err(|error| {
        PlatformError::Unreachable(format!(
            "{error}; check satori.url, which for Koishi ends in /satori"
        ))
    })?;
    let mut identity = Map::new();
    if !api.token.is_empty() {
        identity.insert("token".into(), api.token.as_str().into());
    }
    if let Some(position) = position {
        // The protocol calls it `sn`, but satori-python and old servers read only `sequence`.
        identity.extend([("sn".into(), position.into()), ("sequence".into(), position.into())]);
    }
    socket.send(&json!({ "op": IDENTIFY, "body": identity })).await;
    let ready = match socket.next().await {
        Err(PlatformError::Closed { code: Some(code), .. }) if TOKEN_REFUSED.contains(&code) => {
            return Err(token_refused());
        }
        frame => frame?,
    };
    if opcode(&ready) != Some(READY) {
        return Err(api.http.no_response("the server does not speak Satori; check satori.url"));
    }
    *api.logins.lock() = list_at(&ready, "/body/logins").iter().filter_map(Login::read).collect();
    note_proxy_urls(api, &ready);
    Ok(socket)
}

fn note_proxy_urls(api: &Api, frame: &Value) {
    let urls = list_at(frame, "/body/proxy_urls").iter().filter_map(Value::as_str);
    *api.proxy_urls.lock() = urls.map(str::to_owned).collect();
}

/// The logins in words, for the log and for `vicky check`.
pub(crate) fn describe_logins(api: &Api) -> String {
    let describe = |login: &Login| {
        let state = if login.is_online { "" } else { ", offline" };
        format!("{} ({}{state})", login.account(), login.name)
    };
    let logins = Vec::from_iter(api.logins.lock().iter().map(describe));
    if logins.is_empty() { "no login yet".to_owned() } else { logins.join(", ") }
}

pub(crate) async fn run(
    api: Arc<Api>,
    store: Arc<dyn StateStore>,
    events: &EventSender,
    mut reconnector: Reconnector,
) -> Infallible {
    // The address may hold a password, so only its hash is stored.
    let key = format!("{PLATFORM} {:x}", fingerprint(&[api.http.url(&[]).as_str()]));
    let checkpoint = Checkpoint::load(store, key).await;
    let mut direct = DirectChannels::default();
    loop {
        let position = checkpoint.position().borrow().as_u64();
        let ending = checkpoint
            .track(events, |reporter| {
                listen(&api, position, events, &mut reconnector, &mut direct, reporter)
            })
            .await;
        reconnector.pause_after(ending).await;
    }
}

/// Lasts for one connection.
async fn listen(
    api: &Api,
    mut position: Option<u64>,
    events: &EventSender,
    reconnector: &mut Reconnector,
    direct: &mut DirectChannels,
    reporter: Reporter,
) -> Result<(), PlatformError> {
    let mut socket = connect(api, position).await?;
    let replay_end = Instant::now() + REPLAY_TIME;
    socket.start_heartbeat(PING_INTERVAL, || json!({ "op": PING, "body": {} }));
    report_logins(api, events);
    reconnector.note_connected(format_args!("{TITLE}, with {}", describe_logins(api)));
    let mut latest = position;
    loop {
        let (frame, mut translated) = (socket.next().await?, None);
        match (opcode(&frame), frame.get("body")) {
            (Some(META), _) => note_proxy_urls(api, &frame),
            (Some(EVENT), Some(event)) => {
                // Old servers call the number `id`.
                latest = ["sn", "id"].into_iter().find_map(|key| event.get(key)?.as_u64());
                let login = note_login(api, event, events);
                translated = login.and_then(|login| incoming::event(event, &login, direct));
            }
            _ => {}
        }
        let leaves_gap = position.is_some_and(|last| latest > Some(last.saturating_add(1)));
        if !leaves_gap || Instant::now() > replay_end {
            position = latest;
        }
        reporter.report(translated, position.into()).await;
    }
}

fn report_logins(api: &Api, events: &EventSender) {
    let accounts =
        api.logins.lock().iter().map(|login| (login.account(), login.is_online)).collect();
    events.set_accounts(accounts);
}

/// Gives the login that an event is from, and notes any change to it.
fn note_login(api: &Api, event: &Value, events: &EventSender) -> Option<Login> {
    let login = event.get("login").and_then(Login::read);
    let mut login = login.or_else(|| event.get("self_id").and(Login::read(event)))?;
    let kind = text_at(event, "/type");
    let is_about_login = kind.starts_with("login-");
    // Any other event shows that its login is there, even if the server has not announced that.
    if is_about_login || api.login(&login.account()).is_none() {
        login.is_online |= !is_about_login;
        let mut logins = api.logins.lock();
        logins.retain(|known| known.account() != login.account());
        logins.extend((kind != "login-removed").then(|| login.clone()));
        drop(logins);
        report_logins(api, events);
        tracing::info!("{TITLE} now has {}", describe_logins(api));
    }
    Some(login)
}
