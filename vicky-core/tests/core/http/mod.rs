//! The provider against a socket that sends exactly the bytes a test gives it.

mod adapting;
mod answer_formats;
mod cuts;
mod failures;
mod keys;
mod requests;
mod streams;

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};
use vicky_core::*;

const KEY: &str = "sk-test-0123456789";

#[derive(Default)]
struct Canned {
    head: String,
    body: String,
    byte_by_byte: bool,
    breaks_off_at: Option<usize>,
    /// Sent again and again after the body.
    keep_alive: Option<&'static str>,
}

fn status(code: u16, headers: &str, body: impl ToString) -> Canned {
    let head = format!("HTTP/1.1 {code} X\r\nconnection: close\r\n{headers}\r\n");
    Canned { head, body: body.to_string(), ..Canned::default() }
}

fn ok(body: impl ToString) -> Canned {
    status(200, "", body)
}

fn whole(message: Value) -> Canned {
    ok(json!({ "choices": [{ "message": message, "finish_reason": "stop" }] }))
}

const APIS: [Api; 4] = [Api::OpenAi, Api::Responses, Api::Anthropic, Api::Gemini];

fn says_in(api: Api, text: &str) -> Canned {
    let parts = json!([{ "type": "text", "text": text }]);
    match api {
        Api::Responses => ok(json!({ "output": [{ "type": "message", "content": parts }] })),
        Api::Anthropic => ok(json!({ "content": parts, "stop_reason": "end_turn" })),
        Api::Gemini => ok(json!({ "candidates": [{ "content": { "parts": parts } }] })),
        _ => whole(json!({ "content": text })),
    }
}

fn events(deltas: &[Value]) -> String {
    deltas
        .iter()
        .map(|delta| format!("data: {}\n\n", json!({ "choices": [{ "delta": delta }] })))
        .collect()
}

fn stream(deltas: &[Value]) -> Canned {
    ok(events(deltas) + "data: [DONE]\n\n")
}

struct Server {
    config: HttpConfig,
    requests: Arc<Mutex<Vec<(String, Value)>>>,
}

impl Server {
    async fn new(responses: impl IntoIterator<Item = Canned>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/v1/", listener.local_addr().unwrap());
        let requests = Arc::<Mutex<Vec<_>>>::default();
        let (responses, seen): (Vec<_>, _) = (responses.into_iter().collect(), requests.clone());
        tokio::spawn(async move {
            for canned in responses {
                let mut socket = BufReader::new(listener.accept().await.unwrap().0);
                let request = read_request(&mut socket).await;
                seen.lock().push(request);
                tokio::spawn(respond(socket.into_inner(), canned));
            }
        });
        Self { config: HttpConfig::new(url, "m").with_key(KEY), requests }
    }

    fn provider(&self) -> HttpProvider {
        HttpProvider::new(self.config.clone()).unwrap()
    }

    async fn ask(&self) -> Result<Answer, ProviderError> {
        ask(&self.provider()).await
    }

    /// The line of each request's head that starts with `start`.
    fn lines(&self, start: &str) -> Vec<String> {
        let line =
            |head: &str| head.lines().find_map(|it| it.strip_prefix(start)).map(str::to_owned);
        self.requests.lock().iter().filter_map(|(head, _)| line(head)).collect()
    }

    /// A provider, and the notices that it has given.
    fn watched_provider(&self) -> (HttpProvider, Arc<Mutex<Vec<String>>>) {
        let notices = Arc::<Mutex<Vec<String>>>::default();
        let kept = Arc::clone(&notices);
        (self.provider().on_notice(move |line| kept.lock().push(line.to_owned())), notices)
    }

    fn bodies(&self) -> Vec<Value> {
        self.requests.lock().iter().map(|(_, body)| body.clone()).collect()
    }
}

async fn read_request(socket: &mut BufReader<TcpStream>) -> (String, Value) {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        assert_ne!(socket.read_line(&mut head).await.unwrap(), 0);
    }
    let Some(length) = head.lines().find_map(|line| line.strip_prefix("content-length: ")) else {
        return (head, Value::Null);
    };
    let mut body = vec![0; length.parse().unwrap()];
    socket.read_exact(&mut body).await.unwrap();
    (head, serde_json::from_slice(&body).unwrap())
}

async fn respond(mut socket: TcpStream, canned: Canned) -> std::io::Result<()> {
    socket.set_nodelay(true)?;
    socket.write_all(canned.head.as_bytes()).await?;
    let body = &canned.body.as_bytes()[..canned.breaks_off_at.unwrap_or(canned.body.len())];
    for piece in body.chunks(if canned.byte_by_byte { 1 } else { 1 << 20 }) {
        socket.write_all(piece).await?;
        if canned.byte_by_byte {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }
    while let Some(keep_alive) = canned.keep_alive {
        socket.write_all(keep_alive.as_bytes()).await?;
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    Ok(())
}

async fn ask(provider: &HttpProvider) -> Result<Answer, ProviderError> {
    provider.complete(&Request::single("", "hi"), OnDelta::default()).await
}

async fn answer_to(canned: Canned) -> Answer {
    Server::new([canned]).await.ask().await.unwrap()
}
