//! The real server of `satori-python`, which `tests/python/satori_server.py` runs with two logins.

use std::{
    collections::VecDeque,
    io::Write,
    net::TcpStream,
    process::{Child, ChildStdin, Command, Stdio},
    sync::Arc,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{
    eventually, free_port,
    peer::Chat,
    program::repository,
    said::{Mishap, Said, Shown},
};

pub(crate) const SATORI_TOKEN: &str = "satori-token-0123456789";
/// The bot's id on both platforms.
pub(crate) const SATORI_BOT: &str = "9000";

#[derive(Default)]
pub(crate) struct SatoriState {
    /// The people who administer every group.
    pub(crate) administrators: Vec<i64>,
    pub(crate) unread: VecDeque<Shown>,
    /// Each report of the script's but those of posts.
    pub(crate) reports: Vec<Value>,
    /// How many events this process of the server has had. It numbers them from 0.
    pub(crate) events: u64,
    last_number: u64,
}

pub(crate) struct SatoriServer {
    pub(crate) url: String,
    pub(crate) state: Arc<Mutex<SatoriState>>,
    port: u16,
    process: Mutex<(Child, ChildStdin)>,
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

fn shown(report: &Value) -> Shown {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let channel = text(&report["request"]["channel_id"]);
    let chat = match channel.strip_prefix("dm-") {
        Some(user) => Chat::Private(user.parse().unwrap()),
        None => Chat::Group(channel.parse().unwrap()),
    };
    let upload = report["upload"]
        .as_array()
        .map(|it| (text(&it[0]), BASE64_STANDARD.decode(text(&it[1])).unwrap()));
    let mentions = report["mentions"].as_array().unwrap().iter().map(text).collect();
    Shown {
        chat,
        id: text(&report["id"]),
        text: text(&report["text"]),
        mentions,
        upload,
        request: report["request"].clone(),
    }
}

async fn spawn(port: u16, state: &Arc<Mutex<SatoriState>>) -> (Child, ChildStdin) {
    let mut command = Command::new(std::env::var("TEST_PYTHON").expect("TEST_PYTHON"));
    command
        .arg(repository().join("tests/python/satori_server.py"))
        .args([&port.to_string(), SATORI_TOKEN]);
    command.env("LOGURU_LEVEL", "CRITICAL").stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let (orders, reports, state) =
        (child.stdin.take().unwrap(), child.stdout.take().unwrap(), Arc::clone(state));
    std::thread::spawn(move || {
        let reports = serde_json::Deserializer::from_reader(std::io::BufReader::new(reports));
        for report in reports.into_iter::<Value>().map_while(Result::ok) {
            if report["report"] == "posted" {
                state.lock().unread.push_back(shown(&report));
            } else {
                state.lock().reports.push(report);
            }
        }
    });
    eventually(|| "satori-python".to_owned(), || TcpStream::connect(("127.0.0.1", port)).is_ok())
        .await;
    (child, orders)
}

impl SatoriServer {
    pub(crate) async fn start() -> Self {
        let (port, state) = (free_port(), Arc::default());
        let process = spawn(port, &state).await.into();
        Self { url: format!("http://127.0.0.1:{port}/satori"), state, port, process }
    }

    fn kill(&self) {
        let (child, _) = &mut *self.process.lock();
        child.kill().and_then(|()| child.wait()).ok();
    }

    /// The new process numbers its events from 0 again.
    pub(crate) async fn restart(&self) {
        self.kill();
        self.state.lock().events = 0;
        let process = spawn(self.port, &self.state).await;
        *self.process.lock() = process;
    }

    /// The script's `publisher` lists the orders.
    pub(crate) fn order(&self, order: Value) {
        self.state.lock().events += u64::from(order.get("event").or(order.get("login")).is_some());
        self.process.lock().1.write_all(format!("{order}\n").as_bytes()).unwrap();
    }

    /// Lets the server serve a file under a path, or under an address that it proxies.
    pub(crate) fn host(&self, name: &str, bytes: &[u8]) {
        self.order(json!({ "file": name, "data": BASE64_STANDARD.encode(bytes) }));
    }

    /// An event of this kind, about a person in a chat.
    pub(crate) fn event(&self, kind: &str, platform: &str, chat: Chat, user: i64) -> Value {
        let mut event = json!({
            "type": kind, "timestamp": chrono::Utc::now().timestamp_millis(),
            "login": { "platform": platform, "user": { "id": SATORI_BOT } },
            "user": { "id": user.to_string(), "name": format!("user{user}") },
            "channel": { "id": format!("dm-{user}"), "type": 1 },
        });
        if let Chat::Group(group) = chat {
            let role =
                if self.state.lock().administrators.contains(&user) { "admin" } else { "member" };
            event["channel"] = json!({ "id": group.to_string(), "type": 0 });
            (event["guild"], event["member"]) =
                (json!({ "id": "guild" }), json!({ "roles": [{ "id": role }] }));
        }
        event
    }

    fn next_name(&self) -> String {
        let mut state = self.state.lock();
        state.last_number += 1;
        format!("m{}", state.last_number)
    }

    /// Posts a person's message with this content, and gives its id. Its `referrer` names that id.
    pub(crate) fn post_content(
        &self,
        platform: &str,
        chat: Chat,
        user: i64,
        content: &str,
    ) -> String {
        let (id, mut event) =
            (self.next_name(), self.event("message-created", platform, chat, user));
        (event["message"], event["referrer"]) =
            (json!({ "id": id, "content": content }), json!({ "of": id }));
        self.order(json!({ "event": event }));
        id
    }

    /// Posts on the platform `discord`.
    pub(crate) fn post(&self, chat: Chat, user: i64, parts: &[Said<'_>]) -> String {
        let source = |bytes| {
            let name = self.next_name();
            self.host(&name, bytes);
            format!("internal:discord/{SATORI_BOT}/{name}")
        };
        let content = parts.iter().map(|part| match *part {
            Said::Words(words) => escaped(words),
            Said::AtBot => format!("<at id=\"{SATORI_BOT}\"/>"),
            Said::At(user) => format!("<at id=\"{user}\" name=\"Ann\"/>"),
            Said::Quote(id) => format!("<quote id=\"{id}\"/>"),
            Said::Picture(bytes) => format!("<img src=\"{}\"/>", source(bytes)),
            Said::File(name, bytes) => {
                format!("<file src=\"{}\" title=\"{name}\"/>", source(bytes))
            }
        });
        self.post_content("discord", chat, user, &String::from_iter(content))
    }

    /// The next requests to post meet these mishaps, in order.
    pub(crate) fn will(&self, mishaps: impl IntoIterator<Item = Mishap>) {
        for mishap in mishaps {
            self.order(json!({ "mishap": mishap }));
        }
    }

    /// The reports of one kind so far.
    pub(crate) fn reports(&self, kind: &str) -> Vec<Value> {
        self.state
            .lock()
            .reports
            .iter()
            .filter(|report| report["report"] == kind)
            .cloned()
            .collect()
    }

    /// Waits for the bot's next message. `context` is shown if none comes.
    pub(crate) async fn next_shown(&self, context: impl Fn() -> String) -> Shown {
        let what = || format!("a message. {:?}\n{}", self.reports("complaint"), context());
        eventually(what, || !self.state.lock().unread.is_empty()).await;
        self.state.lock().unread.pop_front().unwrap()
    }
}

impl Drop for SatoriServer {
    fn drop(&mut self) {
        self.kill();
    }
}
