//! Telegram's Bot API on loopback. It refuses what Telegram refuses, and also what Telegram would
//! silently ignore, such as an unknown field. Its error texts are those of tdlib/telegram-bot-api.

mod methods;
pub(crate) mod people;
mod request;

use std::{
    collections::{HashMap, HashSet, VecDeque},
    sync::Arc,
    time::Duration,
};

use axum::{
    Json, Router,
    extract::{self, DefaultBodyLimit, Request},
    http::StatusCode,
    response::{IntoResponse, Response},
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::watch, time::timeout};

use self::request::Call;
use super::eventually;

pub(crate) const TELEGRAM_BOT: i64 = 7_000_000_001;
pub(crate) const TELEGRAM_SECRET: &str = "AAH-telegram_secret0123456789";
pub(crate) const TELEGRAM_TOKEN: &str = "7000000001:AAH-telegram_secret0123456789";
pub(crate) const SUPERGROUP: i64 = -1_000_000_000_300;
/// The one topic that each group has.
pub(crate) const TOPIC: i64 = 77;

/// A message that the bot has posted.
#[derive(Debug, Clone)]
pub(crate) struct Posted {
    pub(crate) method: String,
    pub(crate) chat: i64,
    /// The text or the caption.
    pub(crate) text: String,
    /// Each entity, as its kind and the text that it covers.
    pub(crate) entities: Vec<String>,
    /// The name and the bytes of an upload.
    pub(crate) file: Option<(String, Vec<u8>)>,
    /// The message as Telegram describes it.
    pub(crate) message: Value,
}

/// What happens to one call instead of the usual.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Fault {
    /// The call works. This lets a later call fail.
    None,
    /// A 429 that asks for a pause of so many seconds.
    TooManyRequests(u64),
    /// A gateway's error page with this status. The page quotes the address, and so the token.
    Gateway(u16),
    /// The call is neither carried out nor answered.
    HangsBefore,
    /// The call is carried out, but never answered.
    HangsAfter,
}

#[derive(Default)]
pub(crate) struct State {
    pub(crate) has_webhook: bool,
    pub(crate) has_privacy_mode: bool,
    /// The people who administer every group.
    pub(crate) administrators: Vec<i64>,
    /// The updates that no poll has confirmed.
    pub(crate) updates: VecDeque<Value>,
    pub(crate) last_update_id: i64,
    /// Each call with the right token, as its method and its fields.
    pub(crate) calls: Vec<(String, Value)>,
    /// The messages of the bot that no test has read.
    pub(crate) unread: VecDeque<Posted>,
    /// The mistakes of the client, as opposed to refusals that it could not foresee.
    pub(crate) complaints: Vec<String>,
    faults: Vec<(&'static str, Fault)>,
    /// The messages of each chat that the bot may write to. A message's id is its place here, from 1.
    chats: HashMap<i64, Vec<Value>>,
    users: HashSet<i64>,
    files: HashMap<String, Vec<u8>>,
    unanswered_presses: HashSet<String>,
    /// The number of the latest poll, which ends any earlier one.
    poll: usize,
}

#[derive(Clone)]
pub(crate) struct BotApi {
    pub(crate) url: String,
    pub(crate) state: Arc<Mutex<State>>,
    /// Wakes a waiting poll.
    changes: watch::Sender<()>,
}

struct Refusal {
    status: u16,
    description: String,
    is_mistake: bool,
}

fn refusal(status: u16, description: &str) -> Refusal {
    Refusal { status, description: description.to_owned(), is_mistake: false }
}

fn mistake(description: &str) -> Refusal {
    Refusal { is_mistake: true, ..refusal(400, &format!("Bad Request: {description}")) }
}

fn failure(status: u16, description: &str, parameters: Option<Value>) -> Response {
    let mut body = json!({ "ok": false, "error_code": status, "description": description });
    if let Some(parameters) = parameters {
        body["parameters"] = parameters;
    }
    (StatusCode::from_u16(status).unwrap(), Json(body)).into_response()
}

impl BotApi {
    pub(crate) async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let chats = HashMap::from([(SUPERGROUP, Vec::new())]);
        let api = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            state: Arc::new(State { last_update_id: 500, chats, ..State::default() }.into()),
            changes: watch::Sender::default(),
        };
        let serve = async |extract::State(api): extract::State<Self>, request: Request| {
            api.serve(request).await
        };
        let routes = Router::new().fallback(serve).layer(DefaultBodyLimit::max(50 << 20));
        tokio::spawn(axum::serve(listener, routes.with_state(api.clone())).into_future());
        api
    }

    /// The next calls of `method` meet these faults, in order.
    pub(crate) fn will(&self, method: &'static str, faults: impl IntoIterator<Item = Fault>) {
        self.state.lock().faults.extend(faults.into_iter().map(|fault| (method, fault)));
    }

    /// The fields of each call of `method` so far.
    pub(crate) fn calls(&self, method: &str) -> Vec<Value> {
        let state = self.state.lock();
        state.calls.iter().filter(|call| call.0 == method).map(|call| call.1.clone()).collect()
    }

    pub(crate) async fn has_had(&self, count: usize, method: &str) {
        eventually(|| format!("call {count} of {method}"), || self.calls(method).len() >= count)
            .await;
    }

    pub(crate) async fn has_all_confirmed(&self) {
        let what = || format!("the confirmation of {:?}", self.state.lock().updates);
        eventually(what, || self.state.lock().updates.is_empty()).await;
    }

    /// Waits for the bot's next message. `context` is shown if none comes.
    pub(crate) async fn next_posted_or(&self, context: impl Fn() -> String) -> Posted {
        let what = || format!("a message. {:?}\n{}", self.complaints(), context());
        eventually(what, || !self.state.lock().unread.is_empty()).await;
        self.state.lock().unread.pop_front().unwrap()
    }

    pub(crate) async fn next_posted(&self) -> Posted {
        self.next_posted_or(String::new).await
    }

    pub(crate) fn unread(&self) -> Vec<Posted> {
        self.state.lock().unread.drain(..).collect()
    }

    pub(crate) fn complaints(&self) -> Vec<String> {
        self.state.lock().complaints.clone()
    }

    async fn serve(&self, request: Request) -> Response {
        let path = request.uri().path().to_owned();
        if let Some(id) = path.strip_prefix(&format!("/file/bot{TELEGRAM_TOKEN}/files/")) {
            let file = self.state.lock().files.get(id).cloned();
            return file.ok_or(StatusCode::NOT_FOUND).into_response();
        }
        let method = match path.strip_prefix("/bot").and_then(|rest| rest.split_once('/')) {
            Some((TELEGRAM_TOKEN, method)) => method,
            Some(_) => return failure(401, "Unauthorized", None),
            None => return failure(404, "Not Found", None),
        };
        let Some(call) = Call::read(method, request).await else {
            return failure(400, "Bad Request: the body is unreadable", None);
        };
        let fault = {
            let mut state = self.state.lock();
            state.calls.push((call.method.clone(), call.fields.clone()));
            let position = state.faults.iter().position(|fault| fault.0 == method);
            position.map_or(Fault::None, |position| state.faults.remove(position).1)
        };
        match fault {
            Fault::None => self.carry_out(&call).await,
            Fault::TooManyRequests(seconds) => {
                let description = format!("Too Many Requests: retry after {seconds}");
                failure(429, &description, Some(json!({ "retry_after": seconds })))
            }
            Fault::Gateway(status) => {
                let page = format!("<html>Cannot serve {path}</html>");
                (StatusCode::from_u16(status).unwrap(), page).into_response()
            }
            Fault::HangsBefore => std::future::pending().await,
            Fault::HangsAfter => {
                self.carry_out(&call).await;
                std::future::pending().await
            }
        }
    }

    async fn carry_out(&self, call: &Call) -> Response {
        let outcome = match call.check_fields() {
            Err(refusal) => Err(refusal),
            Ok(()) if call.method == "getUpdates" => self.poll(&call.fields).await,
            Ok(()) => self.state.lock().carry_out(call),
        };
        match outcome {
            Ok(result) => Json(json!({ "ok": true, "result": result })).into_response(),
            Err(Refusal { status, description, is_mistake }) => {
                let complaint = format!("{description}: {} {}", call.method, call.fields);
                self.state.lock().complaints.extend(is_mistake.then_some(complaint));
                failure(status, &description, None)
            }
        }
    }

    async fn poll(&self, fields: &Value) -> Result<Value, Refusal> {
        let number = {
            let mut state = self.state.lock();
            if state.has_webhook {
                let reason = "Conflict: can't use getUpdates method while webhook is active";
                return Err(refusal(409, reason));
            }
            let offset = fields["offset"].as_i64();
            let allows = |update: &Value| match fields["allowed_updates"].as_array() {
                Some(kinds) => kinds.iter().any(|kind| !update[kind.as_str().unwrap()].is_null()),
                None => true,
            };
            state.updates.retain(|update| update["update_id"].as_i64() >= offset && allows(update));
            state.poll += 1;
            state.poll
        };
        self.changes.send_replace(());
        let mut changes = self.changes.subscribe();
        let is_over = |(): &()| {
            let state = self.state.lock();
            state.poll != number || !state.updates.is_empty()
        };
        let seconds = Duration::from_secs(fields["timeout"].as_u64().unwrap_or(0));
        timeout(seconds, changes.wait_for(is_over)).await.ok();
        let state = self.state.lock();
        if state.poll != number {
            return Err(refusal(409, "Conflict: terminated by other getUpdates request"));
        }
        Ok(state.updates.iter().take(100).cloned().collect())
    }
}
