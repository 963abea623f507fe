//! QQ's official bot API on loopback: the HTTP calls in `calls`, and the WebSocket in `gateway`.
//!
//! It keeps the documented limits on replies, and refuses also what QQ would silently ignore, such as
//! an unknown field. Its codes are those of QQ's documents.

mod calls;
mod gateway;
mod posting;
mod uploads;

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::Instant,
};

use axum::{
    Router,
    extract::{self, Request},
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use self::gateway::Gateway;
use super::{
    eventually,
    peer::Chat,
    said::{Mishap, Said, Shown},
};

pub(crate) const APP_ID: &str = "102000001";
pub(crate) const APP_SECRET: &str = "qq-app-secret-0123456789";
/// Each access token starts with this.
pub(crate) const ACCESS_TOKEN: &str = "qq-access-token-";
const BOT_NAME: &str = "Vicky Test";
/// The bot's own id in every group, which no call tells it.
const BOT_OPENID: &str = "B0000000000000000000000000000000";

/// The openid of a person or of a group. It ends in their number.
pub(crate) fn openid(number: i64) -> String {
    format!("A{number:031}")
}

/// A message or a press that the bot may reply to.
struct Repliable {
    chat: Chat,
    used_seqs: Vec<i64>,
    is_expired: bool,
}

#[derive(Default)]
pub(crate) struct QqState {
    /// Whether groups deliver only the messages that mention the bot, which is QQ's default.
    pub(crate) hears_only_mentions: bool,
    pub(crate) refuses_push: bool,
    pub(crate) refuses_markdown: bool,
    /// How long a token lasts, if not for two hours.
    pub(crate) token_seconds: Option<u64>,
    /// Each token that was issued, with its end.
    pub(crate) tokens: Vec<(String, Instant)>,
    /// The people who administer every group.
    pub(crate) administrators: Vec<i64>,
    /// The body of each request to post, whatever has become of it.
    pub(crate) sends: Vec<Value>,
    pub(crate) mishaps: VecDeque<Mishap>,
    pub(crate) unread: VecDeque<Shown>,
    /// The indexes of the messages that the bot has taken back.
    pub(crate) recalled: Vec<String>,
    pub(crate) unanswered_presses: Vec<String>,
    /// The mistakes of the client, as opposed to refusals that it could not foresee.
    pub(crate) complaints: Vec<String>,
    pub(crate) gateway: Gateway,
    last_number: u64,
    repliable: HashMap<String, Repliable>,
    /// Each message as a quote of it shows it, by its index.
    quotable: HashMap<String, Value>,
    files: HashMap<String, Vec<u8>>,
    pub(crate) uploads: uploads::Uploads,
}

impl QqState {
    fn next_number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }

    fn has_token(&self, header: &str) -> bool {
        let is_it = |(token, end): &(String, Instant)| {
            header == format!("QQBot {token}") && Instant::now() < *end
        };
        self.tokens.iter().any(is_it)
    }

    fn allow_replies(&mut self, id: &str, chat: Chat) {
        self.repliable
            .insert(id.into(), Repliable { chat, used_seqs: Vec::new(), is_expired: false });
    }
}

#[derive(Clone)]
pub(crate) struct QqApi {
    pub(crate) url: String,
    gateway_url: String,
    pub(crate) state: Arc<Mutex<QqState>>,
}

impl QqApi {
    pub(crate) async fn start() -> Self {
        let http = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let sockets = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let api = Self {
            url: format!("http://{}", http.local_addr().unwrap()),
            gateway_url: format!("ws://{}/websocket", sockets.local_addr().unwrap()),
            state: Arc::default(),
        };
        let serve = async |extract::State(api): extract::State<Self>, request: Request| {
            api.serve(request).await
        };
        let routes = Router::new().fallback(serve).with_state(api.clone());
        tokio::spawn(axum::serve(http, routes).into_future());
        tokio::spawn(gateway::serve(sockets, Arc::clone(&api.state)));
        api
    }

    /// Gives the address of a file that QQ's servers have.
    pub(crate) fn host(&self, bytes: &[u8]) -> String {
        let mut state = self.state.lock();
        let name = state.next_number().to_string();
        state.files.insert(name.clone(), bytes.to_vec());
        format!("{}/download/{name}?rkey=x", self.url)
    }

    /// Posts a person's message, and gives its index.
    pub(crate) fn post(&self, chat: Chat, user: i64, parts: &[Said<'_>]) -> String {
        self.post_with(chat, user, parts, json!({}))
    }

    /// Like `post`, with `fields` in the place of the event's own.
    pub(crate) fn post_with(
        &self,
        chat: Chat,
        user: i64,
        parts: &[Said<'_>],
        fields: Value,
    ) -> String {
        let (kind, mut data) = self.describe(chat, user, parts);
        data.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        let mut state = self.state.lock();
        let number = state.next_number();
        let (id, index) = (format!("ROBOT1.0_{number}.x!"), format!("REFIDX_{number}+/=="));
        data["id"] = id.as_str().into();
        data["message_scene"]["ext"]
            .as_array_mut()
            .unwrap()
            .push(format!("msg_idx={index}").into());
        state.allow_replies(&id, chat);
        let element = json!({
            "msg_idx": index, "content": data["content"], "attachments": data["attachments"], "author": data["author"],
        });
        state.quotable.insert(index.clone(), element);
        if let Some(kind) = kind {
            state.gateway.dispatch(kind, &format!("{kind}:{number}"), data);
        }
        index
    }

    /// Gives the kind of event, unless the bot is not told of the message, and its data.
    fn describe(&self, chat: Chat, user: i64, parts: &[Said<'_>]) -> (Option<&'static str>, Value) {
        let (hears_all, is_admin) = {
            let state = self.state.lock();
            (!state.hears_only_mentions, state.administrators.contains(&user))
        };
        let has_tags = hears_all && matches!(chat, Chat::Group(_));
        let (mut content, mut mentions, mut attachments) = (String::new(), Vec::new(), Vec::new());
        let mut data = json!({
            "timestamp": chrono::Utc::now().to_rfc3339_opts(chrono::SecondsFormat::Secs, false),
            "message_type": 0, "message_scene": { "source": "default", "ext": ["auth_token=x"] },
            "author": { "id": openid(user), "username": format!("user{user}"), "bot": false },
        });
        for part in parts {
            match *part {
                Said::Words(words) => content += words,
                Said::AtBot | Said::At(_) if !has_tags => {}
                Said::AtBot | Said::At(_) => {
                    let id = if let Said::At(user) = part { openid(*user) } else { BOT_OPENID.into() };
                    content += &format!("<@{id}>");
                    let is_you = id == BOT_OPENID;
                    mentions.push(json!({
                        "scope": "single", "id": id, "member_openid": id, "bot": is_you, "is_you": is_you, "username": "Ann",
                    }));
                }
                Said::Quote(index) => {
                    data["message_type"] = 103.into();
                    data["msg_elements"] = json!([self.state.lock().quotable[index]]);
                    data["message_scene"]["ext"].as_array_mut().unwrap().push(format!("ref_msg_idx={index}").into());
                }
                Said::Picture(bytes) => attachments.push(json!({
                    "content_type": "image/png", "filename": "A1.png", "size": bytes.len(), "url": self.host(bytes),
                })),
                Said::File(name, bytes) => attachments.push(json!({
                    "content_type": "file", "filename": name, "size": bytes.len(), "url": self.host(bytes),
                })),
            }
        }
        (data["content"], data["mentions"], data["attachments"]) =
            (content.into(), mentions.into(), attachments.into());
        let Chat::Group(group) = chat else {
            data["author"]["user_openid"] = openid(user).into();
            return (Some("C2C_MESSAGE_CREATE"), data);
        };
        data["group_openid"] = openid(group).into();
        data["author"]["member_openid"] = openid(user).into();
        data["author"]["member_role"] = if is_admin { "admin" } else { "member" }.into();
        let mentions_bot = parts.iter().any(|part| matches!(part, Said::AtBot));
        let kind = if hears_all {
            Some("GROUP_MESSAGE_CREATE")
        } else {
            mentions_bot.then_some("GROUP_AT_MESSAGE_CREATE")
        };
        (kind, data)
    }

    /// Presses the first button of a message of the bot's.
    pub(crate) fn press(&self, user: i64, message: &Shown) {
        let button = &message.request["keyboard"]["content"]["rows"][0]["buttons"][0];
        self.press_with(
            user,
            message.chat,
            button["action"]["data"].as_str().expect("it has no button"),
        );
    }

    /// A client can send any data with a press.
    pub(crate) fn press_with(&self, user: i64, chat: Chat, button_data: &str) {
        let mut state = self.state.lock();
        let id = format!("press-{}", state.next_number());
        let mut data = json!({
            "id": id, "type": 11, "version": 1, "application_id": APP_ID,
            "data": { "type": 11, "resolved": { "button_data": button_data, "button_id": "1" } },
        });
        let place = match chat {
            Chat::Group(group) => json!({
                "chat_type": 1, "scene": "group", "group_openid": openid(group), "group_member_openid": openid(user),
            }),
            Chat::Private(_) => {
                json!({ "chat_type": 2, "scene": "c2c", "user_openid": openid(user) })
            }
        };
        data.as_object_mut().unwrap().extend(place.as_object().unwrap().clone());
        let event_id = format!("INTERACTION_CREATE:{id}");
        state.allow_replies(&event_id, chat);
        state.unanswered_presses.push(id);
        state.gateway.dispatch("INTERACTION_CREATE", &event_id, data);
    }

    /// Ends the time for replies to all that has been posted so far.
    pub(crate) fn expire_replies(&self) {
        for message in self.state.lock().repliable.values_mut() {
            message.is_expired = true;
        }
    }

    /// The next requests to post meet these mishaps, in order.
    pub(crate) fn will(&self, mishaps: impl IntoIterator<Item = Mishap>) {
        self.state.lock().mishaps.extend(mishaps);
    }

    /// Waits for the bot's next message. `context` is shown if none comes.
    pub(crate) async fn next_shown(&self, context: impl Fn() -> String) -> Shown {
        let what = || format!("a message. {:?}\n{}", self.state.lock().complaints, context());
        eventually(what, || !self.state.lock().unread.is_empty()).await;
        self.state.lock().unread.pop_front().unwrap()
    }

    /// Waits until the gateway has let a client in this often.
    pub(crate) async fn has_admitted(&self, count: usize) -> Vec<&'static str> {
        let greetings = || self.state.lock().gateway.greetings.clone();
        eventually(
            || format!("greeting {count} after {:?}", greetings()),
            || greetings().len() >= count,
        )
        .await;
        greetings()
    }
}
