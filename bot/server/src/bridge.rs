//! Dials a remote server, takes tasks from it, and streams the answers back.

use std::{collections::VecDeque, convert::Infallible, sync::Arc, time::Duration};

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::{
    SinkExt, StreamExt,
    stream::{BoxStream, SelectAll},
};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, interval_at, sleep, timeout};
use tokio_tungstenite::{
    connect_async_with_config,
    tungstenite::{Error as SocketError, Message, protocol::WebSocketConfig},
};
use url::Url;

use crate::{
    access::{Caller, digest},
    error::ApiError,
    events::Event,
    orders::Options,
    route::Reply,
    routes::history::messages_of,
    runs::Started,
    server::Hub,
    sessions::{Chat, Session},
    settings::Bridge,
};

const DEFAULT_PATH: &str = "/v1/terminal/local";
const PROJECT: &str = "bridge";
const RECONNECT: Duration = Duration::from_secs(3);
const PATIENCE: Duration = Duration::from_secs(10);
const HEARTBEAT: Duration = Duration::from_secs(20);
const SILENCE: Duration = Duration::from_secs(65);
const MAX_FRAME_BYTES: usize = 1 << 20;
const MAX_TASKS: usize = 256;
const MAX_SESSION_CHARS: usize = 200;
const SESSIONS_WITH_HISTORY: usize = 50;

#[derive(Deserialize)]
struct Frame {
    r#type: String,
    /// Some servers number their sessions.
    #[serde(default)]
    session: Value,
    data: Option<String>,
    encoding: Option<String>,
}

/// It outlasts a connection, so that no answer is lost with one.
struct Client<'a> {
    hub: &'a Arc<Hub>,
    bridge: &'a Bridge,
    caller: Caller,
    /// The frames that each task has yet to send.
    tasks: SelectAll<BoxStream<'static, Value>>,
    unsent: VecDeque<Value>,
}

pub(crate) async fn keep_connected(hub: &Arc<Hub>) -> Infallible {
    let mut changes = hub.settings.subscribe();
    loop {
        let bridge = hub.settings().bridge.clone();
        let run = async {
            let Some(bridge) = &bridge else { return std::future::pending().await };
            let (tasks, unsent) = Default::default();
            Client { hub, bridge, caller: (&bridge.key).into(), tasks, unsent }.run().await
        };
        tokio::select! {
            never = run => match never {},
            () = async { drop(changes.wait_for(|new| new.bridge != bridge).await) } => {}
        }
    }
}

fn output(kind: &str, session: &Value, text: &str) -> Value {
    json!({ "type": kind, "session": session, "data": BASE64_STANDARD.encode(text), "encoding": "base64" })
}

fn failure(session: &Value, error: &ApiError) -> Value {
    let mut frame = output("output", session, &error.message);
    frame.as_object_mut().map(|it| it.insert("error".to_owned(), json!(error)));
    frame
}

/// The text of an error may quote the address, which has the token.
fn describe(error: SocketError) -> String {
    match error {
        SocketError::Http(response) if matches!(response.status().as_u16(), 401 | 403) => {
            "the server refused bridge.token".to_owned()
        }
        SocketError::Http(response) => format!("HTTP {}", response.status()),
        SocketError::Url(_) => "the address is unusable".to_owned(),
        other => other.to_string(),
    }
}

impl Client<'_> {
    async fn run(&mut self) -> Infallible {
        let mut reported = None;
        loop {
            let Err(fault) = self.connect(&mut reported).await;
            if reported.replace(fault.clone()) != Some(fault.clone()) {
                tracing::error!("the bridge is down: {fault}. Trying again until it works.");
            }
            sleep(RECONNECT).await;
        }
    }

    fn address(&self) -> Result<Url, String> {
        let Bridge { url, device_id, device_name, key } = self.bridge;
        let mut url = Url::parse(url).map_err(|error| error.to_string())?;
        if url.path() == "/" {
            url.set_path(DEFAULT_PATH);
        }
        let pairs =
            [("device_id", device_id), ("device_name", device_name), ("token", &key.secret)];
        url.query_pairs_mut().extend_pairs(pairs);
        Ok(url)
    }

    async fn connect(&mut self, reported: &mut Option<String>) -> Result<Infallible, String> {
        let (address, limits) =
            (self.address()?, WebSocketConfig::default().max_message_size(Some(MAX_FRAME_BYTES)));
        let dial = connect_async_with_config(address.as_str(), Some(limits), true);
        let (mut socket, _) =
            timeout(PATIENCE, dial).await.map_err(|_| "no answer")?.map_err(describe)?;
        let Bridge { device_id, device_name, .. } = self.bridge;
        let register = json!({ "type": "register", "device_id": device_id, "device_name": device_name, "data": device_name });
        let mut greeting = VecDeque::from([register]);
        greeting.extend(self.histories().await.map_err(|error| error.message)?);
        tracing::info!("the bridge is connected, as {device_id}");
        *reported = None;
        let (mut heartbeat, mut heard) =
            (interval_at(Instant::now() + HEARTBEAT, HEARTBEAT), Instant::now());
        loop {
            for queue in [&mut greeting, &mut self.unsent] {
                while let Some(frame) = queue.front() {
                    let sent = timeout(PATIENCE, socket.send(frame.to_string().into())).await;
                    sent.map_err(|_| "the server does not read")?.map_err(describe)?;
                    queue.pop_front();
                }
            }
            tokio::select! {
                message = socket.next() => {
                    heard = Instant::now();
                    match message.ok_or("the server hung up")?.map_err(describe)? {
                        Message::Close(_) => return Err("the server hung up".to_owned()),
                        message @ (Message::Text(_) | Message::Binary(_)) => self.take(&message.into_data()).await,
                        _ => {}
                    }
                }
                Some(frame) = self.tasks.next() => self.unsent.push_back(frame),
                _ = heartbeat.tick() => {
                    if heard.elapsed() > SILENCE {
                        return Err("the server has gone silent".to_owned());
                    }
                    greeting.push_back(json!({ "type": "heartbeat", "device_id": device_id }));
                    timeout(PATIENCE, socket.feed(Message::Ping(Default::default()))).await.ok();
                }
            }
        }
    }

    async fn histories(&self) -> Reply<Vec<Value>> {
        let (mut sessions, mut frames) = (self.hub.sessions(&self.caller).await?, Vec::new());
        sessions.retain(|it| it.project_key.as_deref() == Some(PROJECT));
        sessions.sort_by_key(|it| std::cmp::Reverse(it.created_at));
        for session in sessions.iter().take(SESSIONS_WITH_HISTORY) {
            let chat = self.caller.conversation(&session.session_id)?;
            let messages = messages_of(&self.hub.agent, &chat, self.caller.role).await?;
            let said = messages.iter().filter(|it| it.is_said());
            let said =
                Vec::from_iter(said.map(|it| json!({ "role": it.role, "content": it.content })));
            frames.push(json!({ "type": "history", "session": session.name, "messages": said }));
        }
        Ok(frames)
    }

    async fn take(&mut self, bytes: &[u8]) {
        let frame = match serde_json::from_slice::<Frame>(bytes) {
            Ok(frame) if frame.r#type == "input" => frame,
            Ok(_) => return,
            Err(error) => return tracing::warn!("ignored a frame of the bridge: {error}"),
        };
        let session =
            Some(frame.session.clone()).filter(|it| !it.is_null()).unwrap_or_else(|| "".into());
        let name = session.as_str().map_or_else(|| session.to_string(), str::to_owned);
        match self.start(&name, frame).await {
            Ok(started) => self.tasks.push(frames_of(session, started)),
            Err(error) => self.unsent.push_back(failure(&session, &error)),
        }
    }

    async fn start(&self, session: &str, Frame { data, encoding, .. }: Frame) -> Reply<Started> {
        if self.tasks.len() >= MAX_TASKS {
            return Err(ApiError::too_many(format!("{MAX_TASKS} tasks are under way already")));
        }
        let mut text = data.unwrap_or_default();
        if encoding.as_deref() == Some("base64") {
            let bytes =
                BASE64_STANDARD.decode(text.trim()).ok().and_then(|it| String::from_utf8(it).ok());
            text =
                bytes.ok_or_else(|| ApiError::invalid("data: it is not UTF-8 text in base64"))?;
        }
        self.hub
            .start(&self.caller, &self.chat(session).await?, text.trim(), Options::default())
            .await
    }

    async fn chat(&self, name: &str) -> Reply<Chat> {
        if name.chars().count() > MAX_SESSION_CHARS {
            return Err(ApiError::invalid(format!(
                "session: it may have {MAX_SESSION_CHARS} characters"
            )));
        }
        let session_id = digest(name);
        if let Ok(chat) = self.hub.chat(&self.caller, &session_id).await {
            return Ok(chat);
        }
        let (name, project_key) = (Some(name.to_owned()), Some(PROJECT.to_owned()));
        self.hub
            .add_session(
                &self.caller,
                Session { session_id, name, project_key, ..Session::new(&self.caller) },
            )
            .await
    }
}

fn frames_of(session: Value, started: Started) -> BoxStream<'static, Value> {
    let frames = futures_util::stream::unfold(Some((session, started, false)), async |state| {
        let (session, mut started, mut has_spoken) = state?;
        let delta = loop {
            match started.next().await.event {
                Event::MessageStart { .. } if std::mem::replace(&mut has_spoken, true) => {
                    break "\n\n".to_owned();
                }
                Event::Text { delta } => break delta,
                Event::Done { run } => {
                    let last = run.error.map_or_else(
                        || output("output", &session, &run.answer),
                        |it| failure(&session, &it),
                    );
                    return Some((last, None));
                }
                _ => {}
            }
        };
        Some((output("output_delta", &session, &delta), Some((session, started, has_spoken))))
    });
    frames.boxed()
}
