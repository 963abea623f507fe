//! A OneBot v11 implementation on loopback that behaves as one of the four does, but accepts less.

use std::sync::Arc;

use futures_util::{SinkExt, StreamExt};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    sync::mpsc,
    time::timeout,
};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::{
    Error as SocketError, Message,
    client::IntoClientRequest,
    handshake::server::{ErrorResponse, Request, Response},
    http::StatusCode,
};

use super::{
    PATIENCE,
    dialect::{Dialect, Failure},
    eventually,
    qq::Qq,
    sending::{Interruption, Uploads, as_in_history},
};
pub(crate) use super::{qq::Muted, sending::Moment};

pub(crate) const TOKEN: &str = "onebot-token-0123";
pub(crate) const BOT: i64 = 3_000_000_001;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Chat {
    Group(i64),
    Private(i64),
}

/// A message that the bot sent.
#[derive(Debug, Clone)]
pub(crate) struct Sent {
    pub(crate) chat: Chat,
    pub(crate) segments: Value,
    /// All but its quote.
    pub(crate) text: String,
    /// The id of the message that it quotes.
    pub(crate) quoted: Option<i64>,
    /// The `group_id` of a private message.
    pub(crate) via_group: Option<i64>,
    pub(crate) id: i64,
}

pub(crate) struct State {
    pub(crate) qq: Qq,
    /// Delivers a message, and answers with this failure all the same.
    pub(crate) sending_fails: Option<&'static str>,
    /// This many of the next sends are refused, and not delivered.
    pub(crate) sends_to_refuse: usize,
    /// The sends that were refused and not delivered, for any reason.
    pub(crate) refused: Vec<Sent>,
    pub(super) interruption: Option<Interruption>,
    /// Answers a merged message with this failure.
    pub(crate) merging_fails: Option<&'static str>,
    /// Answers a chunk of an upload with this failure.
    pub(crate) streaming_fails: Option<&'static str>,
    pub(crate) uploads: Uploads,
    /// Drops each new connection.
    pub(crate) refuses_all: bool,
    /// Takes actions and answers none.
    pub(crate) is_mute: bool,
    pub(crate) connections: usize,
    pub(crate) actions: Vec<(String, Value)>,
    pub(crate) complaints: Vec<String>,
    /// Each gets every event.
    clients: Vec<mpsc::UnboundedSender<Message>>,
    last_sequence: i64,
}

#[derive(Clone)]
pub(crate) struct Peer {
    pub(crate) url: String,
    pub(crate) account: i64,
    pub(crate) state: Arc<Mutex<State>>,
    sent: mpsc::UnboundedSender<Sent>,
    unread: Arc<tokio::sync::Mutex<mpsc::UnboundedReceiver<Sent>>>,
}

pub(crate) fn text(text: &str) -> Value {
    json!({ "type": "text", "data": { "text": text } })
}

pub(crate) fn at(user: i64) -> Value {
    json!({ "type": "at", "data": { "qq": user.to_string() } })
}

pub(crate) fn quote(message: i64) -> Value {
    json!({ "type": "reply", "data": { "id": message.to_string() } })
}

pub(crate) fn image(url: &str) -> Value {
    json!({ "type": "image", "data": { "file": "A1B2.jpg", "url": url, "sub_type": 0 } })
}

impl Peer {
    pub(crate) async fn start() -> Self {
        Self::start_as(BOT, Dialect::NapCat).await
    }

    pub(crate) async fn start_as(account: i64, dialect: Dialect) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (sent, unread) = mpsc::unbounded_channel();
        let url = format!("ws://{}", listener.local_addr().unwrap());
        let (connections, actions, complaints, clients, last_sequence) = Default::default();
        let state = State {
            qq: Qq::new(dialect, account),
            sending_fails: None,
            sends_to_refuse: 0,
            refused: Vec::new(),
            interruption: None,
            merging_fails: None,
            streaming_fails: None,
            uploads: Uploads::default(),
            refuses_all: false,
            is_mute: false,
            connections,
            actions,
            complaints,
            clients,
            last_sequence,
        };
        let peer = Self {
            url,
            account,
            state: Arc::new(state.into()),
            sent,
            unread: Arc::new(unread.into()),
        };
        let server = peer.clone();
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(server.clone().serve(socket));
            }
        });
        peer
    }

    #[allow(clippy::result_large_err, reason = "tungstenite's callback has this type")]
    async fn serve(self, socket: TcpStream) -> Option<()> {
        socket.set_nodelay(true).ok().filter(|()| !self.state.lock().refuses_all)?;
        let mut has_token = false;
        let check = |request: &Request, response: Response| {
            has_token = request
                .headers()
                .get("authorization")
                .is_some_and(|it| *it == format!("Bearer {TOKEN}"));
            let mut refusal = ErrorResponse::new(None);
            *refusal.status_mut() = StatusCode::FORBIDDEN;
            if has_token || !self.state.lock().qq.dialect.refuses_upgrade() {
                Ok(response)
            } else {
                Err(refusal)
            }
        };
        let mut socket = tokio_tungstenite::accept_hdr_async(socket, check).await.ok()?;
        if !has_token {
            let refusal = json!({ "status": "failed", "retcode": 1403, "data": null, "message": "token验证失败", "echo": null });
            socket.send(Message::text(refusal.to_string())).await.ok()?;
            return socket.close(None).await.ok();
        }
        self.converse(socket).await
    }

    /// Dials the bot, as a reverse WebSocket client does. Gives the status of a refusal.
    pub(crate) async fn dial(
        &self,
        url: &str,
        headers: &[(&'static str, &str)],
    ) -> Result<(), u16> {
        let mut request = url.into_client_request().unwrap();
        headers.iter().for_each(|(name, value)| {
            drop(request.headers_mut().insert(*name, value.parse().unwrap()))
        });
        let socket = match tokio_tungstenite::connect_async(request).await {
            Err(SocketError::Http(refusal)) => return Err(refusal.status().as_u16()),
            connected => connected.unwrap().0,
        };
        let (peer, connections) = (self.clone(), self.state.lock().connections);
        tokio::spawn(async move { peer.converse(socket).await });
        self.connection(connections + 1).await;
        Ok(())
    }

    async fn converse(
        &self,
        mut socket: WebSocketStream<impl AsyncRead + AsyncWrite + Unpin>,
    ) -> Option<()> {
        let (client, mut frames) = mpsc::unbounded_channel();
        let hello = json!({ "time": 0, "self_id": self.account, "post_type": "meta_event", "meta_event_type": "lifecycle", "sub_type": "connect" });
        socket.send(Message::text(hello.to_string())).await.ok()?;
        let responses = client.downgrade();
        let connection = {
            let mut state = self.state.lock();
            state.clients.push(client);
            state.connections += 1;
            state.connections
        };
        let (mut writer, mut reader) = socket.split();
        let write = async {
            while writer.send(frames.recv().await?).await.is_ok() {}
            None
        };
        let read = async {
            loop {
                let Message::Text(frame) = reader.next().await?.ok()? else { continue };
                for response in self.respond(&frame, connection)? {
                    responses.upgrade()?.send(Message::text(response.to_string())).ok()?;
                }
            }
        };
        tokio::select! { ended = write => ended, ended = read => ended }
    }

    /// Gives the packets of a download stream, if there is one, and then the response. With none, the
    /// connection ends.
    fn respond(&self, frame: &str, connection: usize) -> Option<Vec<Value>> {
        let request: Value = serde_json::from_str(frame).unwrap_or_default();
        let (action, params) = (request["action"].as_str().unwrap_or_default(), &request["params"]);
        let outcome = match action {
            _ if !params.is_object() => Err(Failure::BadParameter("params")),
            "upload_file_stream" => self.state.lock().take_chunk(params),
            _ if action.starts_with("send_") || action.starts_with("upload_") => {
                let interruption = self.state.lock().due_interruption();
                if let Some(Interruption { moment, callback, .. }) = interruption {
                    if moment == Moment::AfterDelivery {
                        self.take_message(action, params).ok();
                    }
                    callback(connection);
                    return None;
                }
                self.take_message(action, params)
            }
            _ => {
                let mut state = self.state.lock();
                state.actions.push((action.to_owned(), params.clone()));
                state.qq.act(action, params)
            }
        };
        let mut state = self.state.lock();
        match outcome {
            Err(Failure::UnknownAction) => {
                state.complaints.push(format!("no such action: {frame}"))
            }
            Err(Failure::BadParameter(fault)) => state.complaints.push(format!("{fault}: {frame}")),
            _ => {}
        }
        let outcomes = std::mem::take(&mut state.qq.packets).into_iter().map(Ok).chain([outcome]);
        let responses = outcomes.map(|it| state.qq.dialect.response(it, &request["echo"]));
        Some(responses.filter(|_| !state.is_mute).collect())
    }

    fn take_message(&self, action: &str, params: &Value) -> Result<Value, Failure> {
        let mut sent = self.state.lock().read_send(action, params)?;
        self.state.lock().admit_send(&sent)?;
        let id = self.message_event(sent.chat, self.account, as_in_history(action, params))["message_id"].take();
        sent.id = id.as_i64().unwrap();
        let failure = self.state.lock().sending_fails;
        self.sent.send(sent).ok();
        failure.map_or(Ok(json!({ "message_id": id })), |reason| Err(Failure::Refused(reason)))
    }

    /// QQ knows the message from now on, whether or not it is emitted.
    pub(crate) fn message_event(&self, chat: Chat, user: i64, message: Value) -> Value {
        let mut state = self.state.lock();
        state.last_sequence += 1;
        let (sequence, dialect) = (state.last_sequence, state.qq.dialect);
        let id = dialect.message_id(sequence);
        let mut event = json!({
            "time": chrono::Utc::now().timestamp(), "self_id": self.account, "post_type": "message",
            "message_type": "private", "sub_type": "friend", "message_id": id,
            "user_id": user, "message": dialect.segments(message), "raw_message": "", "font": 14,
            "sender": { "user_id": user, "nickname": format!("user{user}"), "card": "" },
        });
        if let Chat::Group(group) = chat {
            (event["message_type"], event["sub_type"]) = ("group".into(), "normal".into());
            (event["group_id"], event["sender"]["role"]) = (group.into(), "member".into());
        }
        if dialect != Dialect::Lagrange {
            event["message_seq"] = if dialect == Dialect::NapCat { id } else { sequence }.into();
        }
        let mut kept = event.clone();
        if user == self.account {
            let (Chat::Group(target) | Chat::Private(target)) = chat;
            kept["target_id"] = target.into();
            if dialect == Dialect::NapCat {
                (kept["post_type"], kept["message_sent_type"]) =
                    ("message_sent".into(), "self".into());
            }
        }
        state.qq.remember(sequence, kept);
        event
    }

    /// Gives the message's id.
    pub(crate) fn post(&self, chat: Chat, user: i64, message: Value) -> i64 {
        let event = self.message_event(chat, user, message);
        self.emit(&event);
        event["message_id"].as_i64().unwrap()
    }

    /// Like [`Peer::post`], with these fields of `sender`, such as a `card` or a `role`.
    pub(crate) fn post_as(&self, chat: Chat, user: i64, sender: Value, message: Value) -> i64 {
        let mut event = self.message_event(chat, user, message);
        for (key, value) in sender.as_object().unwrap() {
            event["sender"][key] = value.clone();
        }
        self.emit(&event);
        event["message_id"].as_i64().unwrap()
    }

    pub(crate) fn emit(&self, frame: impl ToString) {
        self.emit_frame(Message::text(frame.to_string()));
    }

    pub(crate) fn emit_frame(&self, frame: Message) {
        let clients = &mut self.state.lock().clients;
        clients.retain(|it| it.send(frame.clone()).is_ok());
        assert!(!clients.is_empty(), "no client is connected");
    }

    /// Sends a frame over one of the open connections alone, counted from 0.
    pub(crate) fn emit_to(&self, client: usize, frame: impl ToString) {
        self.state.lock().clients[client].send(Message::text(frame.to_string())).unwrap();
    }

    /// Lets `sends_before` sends pass. At `moment` of the next one, calls `callback` with the number
    /// of the connection that has brought it, and then ends that connection with no response.
    pub(crate) fn interrupt_send(
        &self,
        sends_before: usize,
        moment: Moment,
        callback: impl FnOnce(usize) + Send + 'static,
    ) {
        let callback = Box::new(callback);
        self.state.lock().interruption = Some(Interruption { sends_before, moment, callback });
    }

    /// The bot hears nothing of this, as is the case until the next heartbeat.
    pub(crate) fn log_out(&self) {
        self.state.lock().qq.is_logged_in = false;
    }

    /// Logs the account in again, and sends the heartbeat that says so.
    pub(crate) fn log_in(&self) {
        self.state.lock().qq.is_logged_in = true;
        self.emit(json!({
            "post_type": "meta_event", "meta_event_type": "heartbeat", "self_id": self.account,
            "status": { "online": true, "good": true }, "interval": 30_000,
        }));
    }

    /// Sets a mute, or lifts it if `seconds` is 0. Gives the notice, which the caller may emit.
    /// A mute of everyone has no end.
    pub(crate) fn mute_event(&self, group: i64, target: Muted, seconds: i64) -> Value {
        let now = chrono::Utc::now().timestamp();
        let (user, duration, end) = match target {
            Muted::Bot => (self.account, seconds, now + seconds),
            Muted::Everyone if seconds > 0 => (0, -1, i64::MAX),
            Muted::Everyone => (0, 0, now),
        };
        self.state.lock().qq.mutes.insert((group, target), end);
        json!({
            "time": now, "self_id": self.account, "post_type": "notice", "notice_type": "group_ban",
            "sub_type": if seconds > 0 { "ban" } else { "lift_ban" },
            "group_id": group, "operator_id": 10001, "user_id": user, "duration": duration,
        })
    }

    pub(crate) fn hang_up_on_the_first(&self) {
        self.state.lock().clients.remove(0);
    }

    pub(crate) fn hang_up(&self) {
        self.state.lock().clients.clear();
    }

    pub(crate) async fn connection(&self, number: usize) {
        eventually(|| format!("connection {number}"), || self.state.lock().connections >= number)
            .await;
    }

    /// Ends `refuses_all`, and waits for the bot, whose pauses between dials grow during an outage.
    pub(crate) async fn accept_connections_again(&self) {
        let connections = {
            let mut state = self.state.lock();
            state.refuses_all = false;
            state.connections
        };
        let has_dialled = async {
            while self.state.lock().connections == connections {
                tokio::time::sleep(std::time::Duration::from_millis(10)).await;
            }
        };
        timeout(3 * PATIENCE, has_dialled).await.expect("the bot has not dialled again");
    }

    /// What has been sent and not read yet.
    pub(crate) fn unread(&self) -> Vec<Sent> {
        let mut unread = self.unread.try_lock().unwrap();
        std::iter::from_fn(|| unread.try_recv().ok()).collect()
    }

    pub(crate) async fn next_sent(&self) -> Option<Sent> {
        timeout(PATIENCE, async { self.unread.lock().await.recv().await }).await.ok()?
    }
}
