//! The gateway: one session, which outlasts its connection and can be resumed.

use std::{sync::Arc, time::Duration};

use futures_util::{SinkExt, StreamExt};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::mpsc::{UnboundedSender, unbounded_channel},
    time::{Instant, sleep_until},
};
use tokio_tungstenite::tungstenite::{Message, protocol::CloseFrame};

use super::{BOT_NAME, QqState};

const HEARTBEAT: Duration = Duration::from_secs(5);
const GROUPS_AND_PRIVATE_CHATS: u64 = 1 << 25;
const BUTTONS: u64 = 1 << 26;

struct Session {
    id: String,
    intents: u64,
    /// An event's number is its place here, from 1.
    events: Vec<Value>,
}

#[derive(Default)]
pub(crate) struct Gateway {
    /// `identify` or `resume`, for each client that was let in.
    pub(crate) greetings: Vec<&'static str>,
    pub(crate) heartbeats: usize,
    /// Each client is turned away with this code.
    pub(crate) refusal: Option<u16>,
    session: Option<Session>,
    client: Option<UnboundedSender<Message>>,
}

fn text(frame: &Value) -> Message {
    Message::text(frame.to_string())
}

fn close(code: u16) -> Message {
    Message::Close(Some(CloseFrame { code: code.into(), reason: "".into() }))
}

impl Gateway {
    fn send(&self, message: Message) {
        if let Some(client) = &self.client {
            client.send(message).ok();
        }
    }

    /// Without a session, nobody ever gets the event.
    pub(super) fn dispatch(&mut self, kind: &str, id: &str, data: Value) {
        let intent = if kind == "INTERACTION_CREATE" { BUTTONS } else { GROUPS_AND_PRIVATE_CHATS };
        let Some(session) = self.session.as_mut().filter(|it| it.intents & intent != 0) else {
            return;
        };
        let frame =
            json!({ "op": 0, "s": session.events.len() + 1, "t": kind, "id": id, "d": data });
        session.events.push(frame.clone());
        self.send(text(&frame));
    }

    pub(crate) fn latest_number(&self) -> usize {
        self.session.as_ref().map_or(0, |session| session.events.len())
    }

    /// Delivers the latest event once more, under a new number.
    pub(crate) fn repeat_latest(&mut self) {
        let latest = self.session.as_ref().unwrap().events.last().unwrap().clone();
        self.dispatch(latest["t"].as_str().unwrap(), "again", latest["d"].clone());
    }

    /// Ends the connection. Later events wait for a resume.
    pub(crate) fn hang_up(&mut self, code: u16) {
        self.send(close(code));
        self.client = None;
    }

    pub(crate) fn ask_to_reconnect(&mut self) {
        self.send(text(&json!({ "op": 7 })));
        self.client = None;
    }

    pub(crate) fn forget_session(&mut self) {
        self.session = None;
    }

    fn identify(&mut self, client: &UnboundedSender<Message>, intents: u64) {
        let id = format!("session-{}", self.greetings.len());
        self.session = Some(Session { id: id.clone(), intents, events: Vec::new() });
        self.client = Some(client.clone());
        self.greetings.push("identify");
        let user = json!({ "id": "11000000000000000001", "username": BOT_NAME, "bot": true });
        self.dispatch(
            "READY",
            "",
            json!({ "version": 1, "session_id": id, "user": user, "shard": [0, 1] }),
        );
    }

    fn resume(&mut self, client: &UnboundedSender<Message>, data: &Value) {
        let session = self.session.as_ref().filter(|session| data["session_id"] == *session.id);
        let missed = session.and_then(|it| it.events.get(data["seq"].as_u64()? as usize..));
        let Some(missed) = missed else {
            client.send(text(&json!({ "op": 9, "d": false }))).ok();
            return;
        };
        for event in missed.iter().filter(|event| event["t"] != "RESUMED") {
            client.send(text(event)).ok();
        }
        self.client = Some(client.clone());
        self.greetings.push("resume");
        self.dispatch("RESUMED", "", json!(""));
    }
}

pub(super) async fn serve(listener: TcpListener, state: Arc<Mutex<QqState>>) {
    while let Ok((stream, _)) = listener.accept().await {
        tokio::spawn(converse(stream, Arc::clone(&state)));
    }
}

async fn converse(stream: TcpStream, state: Arc<Mutex<QqState>>) {
    stream.set_nodelay(true).unwrap();
    let Ok(mut socket) = tokio_tungstenite::accept_async(stream).await else { return };
    let (client, mut outgoing) = unbounded_channel();
    let hello = json!({ "op": 10, "d": { "heartbeat_interval": HEARTBEAT.as_millis() } });
    client.send(text(&hello)).unwrap();
    let mut last_beat = Instant::now();
    loop {
        tokio::select! {
            Some(message) = outgoing.recv() => drop(socket.send(message).await),
            () = sleep_until(last_beat + HEARTBEAT * 3) => return drop(socket.send(close(4009)).await),
            received = socket.next() => match received {
                Some(Ok(Message::Text(frame))) => {
                    let frame: Value = serde_json::from_str(&frame).unwrap();
                    if frame["op"] == 1 {
                        last_beat = Instant::now();
                    }
                    answer(&mut state.lock(), &client, &frame);
                }
                Some(Ok(_)) => {}
                _ => return,
            },
        }
    }
}

fn answer(state: &mut QqState, client: &UnboundedSender<Message>, frame: &Value) {
    let data = &frame["d"];
    let has_token = state.has_token(data["token"].as_str().unwrap_or_default());
    let reply = match (frame["op"].as_u64(), state.gateway.refusal) {
        (Some(1), _) if data.is_null() || data.is_u64() => {
            state.gateway.heartbeats += 1;
            text(&json!({ "op": 11 }))
        }
        (Some(2 | 6), Some(code)) => close(code),
        (Some(2 | 6), None) if !has_token => close(4004),
        (Some(2), None)
            if data["shard"] == json!([0, 1])
                && let Some(intents) = data["intents"].as_u64() =>
        {
            return state.gateway.identify(client, intents);
        }
        (Some(6), None) => return state.gateway.resume(client, data),
        _ => {
            state.complaints.push(format!("the gateway takes no {frame}"));
            close(4002)
        }
    };
    client.send(reply).ok();
}
