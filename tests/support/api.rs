//! A client of the HTTP API.

use serde_json::{Value, json};
use tokio::time::timeout;

use super::{PATIENCE, program::Transcript, world::World};

pub(crate) const ACME: &str = "acme-member-0123456789";
pub(crate) const ACME_ADMIN: &str = "acme-admin-0123456789";
pub(crate) const OTHER: &str = "other-member-0123456789";
pub(crate) const OTHER_ADMIN: &str = "other-admin-0123456789";

/// `settings`, with a server that has those keys unless they say otherwise.
pub(crate) fn with_server(mut settings: Value) -> Value {
    let keys = [
        (ACME, "acme", "member"),
        (ACME_ADMIN, "acme", "admin"),
        (OTHER, "other", "member"),
        (OTHER_ADMIN, "other", "admin"),
    ];
    if settings["server"]["keys"].is_null() {
        settings["server"]["keys"] = keys.map(|(key, namespace, role)| json!({ "key": key, "namespace": namespace, "role": role })).into();
    }
    settings["server"]["listen"] = "127.0.0.1:0".into();
    settings
}

impl World {
    pub(crate) async fn serving(settings: Value, files: &[(&str, &str)]) -> (Self, Api) {
        let world = Self::start(with_server(settings), files).await;
        let api = Api::of(world.log()).await;
        (world, api)
    }
}

#[derive(Clone)]
pub(crate) struct Api {
    pub(crate) url: String,
    key: Option<String>,
    client: reqwest::Client,
}

impl Api {
    /// With the key `ACME`.
    pub(crate) async fn of(log: &Transcript) -> Self {
        Self {
            url: log.line_after("the console are at ").await,
            key: Some(ACME.to_owned()),
            client: reqwest::Client::builder().no_proxy().build().unwrap(),
        }
    }

    pub(crate) fn with(&self, key: &str) -> Self {
        Self { key: Some(key.to_owned()).filter(|it| !it.is_empty()), ..self.clone() }
    }

    /// `line` is `METHOD PATH`.
    pub(crate) fn request(&self, line: &str) -> reqwest::RequestBuilder {
        let (method, path) = line.split_once(' ').unwrap();
        let request = self.client.request(method.parse().unwrap(), format!("{}{path}", self.url));
        self.key.iter().fold(request.timeout(PATIENCE), |it, key| it.bearer_auth(key))
    }

    pub(crate) async fn call(&self, line: &str, body: Value) -> (u16, Value) {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        read(self.request(line).body(body)).await
    }

    pub(crate) async fn ok(&self, line: &str, body: Value) -> Value {
        let (status, answer) = self.call(line, body).await;
        assert!(matches!(status, 200 | 202), "{line}: {status} {answer}");
        answer
    }

    pub(crate) async fn get(&self, path: &str) -> Value {
        self.ok(&format!("GET {path}"), Value::Null).await
    }

    pub(crate) async fn post(&self, path: &str, body: Value) -> Value {
        self.ok(&format!("POST {path}"), body).await
    }

    /// Gives the message.
    pub(crate) async fn refused(&self, line: &str, body: Value, status: u16) -> String {
        let (got, answer) = self.call(line, body).await;
        assert_eq!((got, &answer["error"]["status"]), (status, &json!(status)), "{line}: {answer}");
        assert!(answer["error"]["code"].is_string(), "{answer}");
        answer["error"]["message"].as_str().unwrap().to_owned()
    }

    /// Gives its id.
    pub(crate) async fn session(&self, body: Value) -> String {
        self.post("/api/sessions", body).await["sessionId"].as_str().unwrap().to_owned()
    }

    pub(crate) async fn chat(&self, session: &str, message: &str) -> Value {
        self.post("/api/chat", json!({ "sessionId": session, "message": message })).await
    }

    /// The contents of a session's messages.
    pub(crate) async fn said(&self, session: &str) -> Vec<String> {
        column(&self.get(&format!("/api/sessions/{session}/messages")).await["messages"], "content")
    }

    pub(crate) async fn upload(&self, name: &str, bytes: &[u8], collection: &str) -> (u16, Value) {
        let head = format!(
            "--b\r\ncontent-disposition: form-data; name=\"collection\"\r\n\r\n{collection}\r\n\
             --b\r\ncontent-disposition: form-data; name=\"file\"; filename=\"{name}\"\r\n\r\n"
        );
        let request = self
            .request("POST /api/documents")
            .header("content-type", "multipart/form-data; boundary=b");
        read(request.body([head.as_bytes(), bytes, b"\r\n--b--\r\n"].concat())).await
    }

    pub(crate) async fn stream(&self, line: &str, body: Value) -> Stream {
        Stream::open(self.request(line).body(if body.is_null() {
            String::new()
        } else {
            body.to_string()
        }))
        .await
    }

    pub(crate) async fn events(&self, session: &str) -> Stream {
        self.stream(&format!("GET /api/sessions/{session}/events"), Value::Null).await
    }
}

pub(crate) async fn read(request: reqwest::RequestBuilder) -> (u16, Value) {
    let response = request.send().await.unwrap();
    let (status, text) = (response.status().as_u16(), response.text().await.unwrap());
    (status, serde_json::from_str(&text).unwrap_or(text.into()))
}

/// One field of each item.
pub(crate) fn column(items: &Value, field: &str) -> Vec<String> {
    let text = |it: &Value| it[field].as_str().map_or_else(|| it[field].to_string(), str::to_owned);
    items.as_array().unwrap().iter().map(text).collect()
}

pub(crate) struct Stream {
    response: reqwest::Response,
    rest: Vec<u8>,
    pub(crate) last_id: String,
}

impl Stream {
    pub(crate) async fn open(request: reqwest::RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        assert_eq!(response.headers()["content-type"], "text/event-stream", "{response:?}");
        Self { response, rest: Vec::new(), last_id: String::new() }
    }

    /// None at its end.
    pub(crate) async fn next(&mut self) -> Option<Value> {
        loop {
            let Some(end) = self.rest.windows(2).position(|it| it == b"\n\n") else {
                self.rest.extend(timeout(PATIENCE, self.response.chunk()).await.unwrap().unwrap()?);
                continue;
            };
            let frame = String::from_utf8(self.rest.drain(..end + 2).collect()).unwrap();
            let field = |name| frame.lines().find_map(|it| it.strip_prefix(name));
            let Some(data) = field("data: ") else { continue };
            let data: Value = serde_json::from_str(data).unwrap_or(data.into());
            assert_eq!(field("event: "), data["type"].as_str());
            self.last_id = field("id: ").unwrap_or_default().to_owned();
            return Some(data);
        }
    }

    /// With the first of that type.
    pub(crate) async fn until(&mut self, kind: &str) -> Vec<Value> {
        let mut events = Vec::<Value>::new();
        while events.last().is_none_or(|it| it["type"] != kind) {
            events.push(self.next().await.unwrap_or_else(|| panic!("no {kind} after {events:?}")));
        }
        events
    }

    pub(crate) async fn done(&mut self) -> Value {
        self.until("done").await.pop().unwrap()["run"].take()
    }
}

pub(crate) fn deltas(events: &[Value]) -> String {
    events.iter().filter_map(|it| it["delta"].as_str()).collect()
}
