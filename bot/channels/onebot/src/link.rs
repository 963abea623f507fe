//! One open WebSocket: actions go out, and responses find their callers by echo.

use std::{
    collections::HashMap,
    sync::atomic::{AtomicBool, AtomicU64, Ordering},
    time::Duration,
};

use futures_util::{Sink, SinkExt, Stream, StreamExt};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{
    sync::{OnceCell, mpsc, oneshot},
    time::{sleep, timeout},
};
use tokio_tungstenite::tungstenite::{Error as SocketError, Message};
use vicky_chat::link::parse_json;

use crate::{
    error::{ActionError, LinkError},
    event::text,
    qq::Implementation,
};

const QUEUE_LENGTH: usize = 256;
const TOKEN_REFUSED: i64 = 1403;

pub(crate) struct Link {
    frames: mpsc::Sender<Message>,
    waiting: Mutex<HashMap<u64, Caller>>,
    last_echo: AtomicU64,
    has_heard: AtomicBool,
    /// As its last heartbeat said. The implementation stays connected when QQ logs it out.
    pub(crate) is_logged_in: AtomicBool,
    /// Asked for when it first matters.
    pub(crate) implementation: OnceCell<Implementation>,
}

/// A call that waits for its response.
struct Caller {
    respond: oneshot::Sender<Value>,
    /// Takes the packets that come before the response, under the same echo.
    packets: Option<mpsc::Sender<Value>>,
}

/// The frames that a link has yet to write.
pub(crate) struct Unsent(mpsc::Receiver<Message>);

/// Removes a call from the waiting, however it ends.
struct Echo<'a>(&'a Link, u64);

impl Drop for Echo<'_> {
    fn drop(&mut self) {
        self.0.waiting.lock().remove(&self.1);
    }
}

impl Link {
    pub(crate) fn new() -> (Self, Unsent) {
        let (frames, unsent) = mpsc::channel(QUEUE_LENGTH);
        let link = Self {
            frames,
            waiting: Mutex::default(),
            last_echo: 0.into(),
            has_heard: false.into(),
            is_logged_in: true.into(),
            implementation: OnceCell::new(),
        };
        (link, Unsent(unsent))
    }

    pub(crate) fn is_open(&self) -> bool {
        !self.frames.is_closed()
    }

    pub(crate) async fn call(
        &self,
        action: &str,
        params: &Value,
        limit: Duration,
    ) -> Result<Value, ActionError> {
        self.exchange(action, params, limit, None).await
    }

    /// Calls one of NapCat's download streams. Gives its first `max_packets` packets, and its response.
    pub(crate) async fn call_for_stream(
        &self,
        action: &str,
        params: &Value,
        limit: Duration,
        max_packets: usize,
    ) -> Result<(Vec<Value>, Value), ActionError> {
        let (sender, mut packets) = mpsc::channel(max_packets.max(1));
        let response = self.exchange(action, params, limit, Some(sender)).await?;
        Ok((std::iter::from_fn(|| packets.try_recv().ok()).collect(), response))
    }

    async fn exchange(
        &self,
        action: &str,
        params: &Value,
        limit: Duration,
        packets: Option<mpsc::Sender<Value>>,
    ) -> Result<Value, ActionError> {
        let echo = Echo(self, self.last_echo.fetch_add(1, Ordering::Relaxed));
        let (respond, response) = oneshot::channel();
        self.waiting.lock().insert(echo.1, Caller { respond, packets });
        // As a string, because some peers pass numbers through a float.
        let frame = json!({ "action": action, "params": params, "echo": echo.1.to_string() });
        let exchange = async {
            self.frames
                .send(Message::text(frame.to_string()))
                .await
                .map_err(|_| ActionError::Offline)?;
            tokio::select! {
                biased;
                Ok(response) = response => read_response(action, response),
                () = self.frames.closed() => Err(ActionError::Interrupted),
            }
        };
        timeout(limit, exchange).await.map_err(|_| ActionError::Timeout(limit))?
    }

    /// Carries frames both ways, until the link is lost.
    pub(crate) async fn carry(
        &self,
        socket: impl Stream<Item = Result<Message, SocketError>> + Sink<Message, Error = SocketError>,
        unsent: Unsent,
        probe_interval: Option<Duration>,
        on_event: impl FnMut(Value),
    ) -> LinkError {
        let (writer, reader) = socket.split();
        tokio::select! {
            biased;
            error = self.read(reader, on_event) => error,
            // A peer that refuses the token hangs up at once, and its reason is still to be read.
            error = async { (write(writer, unsent).await, sleep(Duration::from_millis(200)).await).0 } => error,
            error = self.keep_watch(probe_interval.unwrap_or_default()), if probe_interval.is_some() => error,
        }
    }

    async fn read(
        &self,
        mut reader: impl Stream<Item = Result<Message, SocketError>> + Unpin,
        mut on_event: impl FnMut(Value),
    ) -> LinkError {
        loop {
            let bytes = match reader.next().await {
                Some(Ok(frame @ (Message::Text(_) | Message::Binary(_)))) => frame.into_data(),
                Some(Ok(Message::Close(_))) | None => {
                    return LinkError::Closed("closed by the peer".into());
                }
                Some(Ok(_)) => continue,
                Some(Err(error)) => return LinkError::Closed(error.to_string()),
            };
            self.has_heard.store(true, Ordering::Relaxed);
            match parse_json(&bytes) {
                Ok(frame) if frame.get("post_type").is_some() => on_event(frame),
                Ok(frame) if frame.get("retcode").or(frame.get("status")).is_some() => {
                    if let Err(error) = self.respond(frame) {
                        return error;
                    }
                    // The sender notes its message's id before the next frame can quote it.
                    tokio::task::yield_now().await;
                }
                Ok(_) => tracing::warn!("ignored a frame that is neither an event nor a response"),
                Err(error) => tracing::warn!("ignored a frame that is not JSON: {error}"),
            }
            // A flood of frames that are already buffered must not starve the turns.
            tokio::task::coop::consume_budget().await;
        }
    }

    fn respond(&self, mut response: Value) -> Result<(), LinkError> {
        let Ok(echo) = text(&response, "echo").parse() else {
            return match read_response("", response) {
                Err(ActionError::Failed { retcode: TOKEN_REFUSED, .. }) => Err(LinkError::Token),
                Err(error) => {
                    tracing::warn!("an action that the peer did not name {error}");
                    Ok(())
                }
                Ok(_) => Ok(()),
            };
        };
        let mut waiting = self.waiting.lock();
        if let Some(packets) = waiting.get(&echo).and_then(|caller| caller.packets.as_ref())
            && let Some(packet) = response.get_mut("data").filter(|it| text(it, "type") == "stream")
        {
            packets.try_send(packet.take()).ok();
        } else if let Some(caller) = waiting.remove(&echo) {
            caller.respond.send(response).ok();
        }
        Ok(())
    }

    /// Heartbeats can be switched off, so silence alone proves nothing; silence after a question does.
    async fn keep_watch(&self, interval: Duration) -> LinkError {
        loop {
            sleep(interval).await;
            if !self.has_heard.swap(false, Ordering::Relaxed) {
                self.call("get_status", &json!({}), interval).await.ok();
                if !self.has_heard.swap(false, Ordering::Relaxed) {
                    return LinkError::Silent;
                }
            }
        }
    }
}

async fn write(
    mut writer: impl Sink<Message, Error = SocketError> + Unpin,
    Unsent(mut frames): Unsent,
) -> LinkError {
    let mut batch = Vec::new();
    while frames.recv_many(&mut batch, QUEUE_LENGTH).await > 0 {
        let mut batch = futures_util::stream::iter(std::mem::take(&mut batch).into_iter().map(Ok));
        if let Err(error) = writer.send_all(&mut batch).await {
            return LinkError::Closed(error.to_string());
        }
    }
    LinkError::Closed("closed here".into())
}

fn read_response(action: &str, mut response: Value) -> Result<Value, ActionError> {
    let retcode = response.get("retcode").and_then(Value::as_i64).unwrap_or(0);
    // Lagrange reports some failures with retcode 0.
    if matches!((text(&response, "status"), retcode), ("ok", 0) | ("async", 1)) {
        return Ok(response.get_mut("data").map(Value::take).unwrap_or_default());
    }
    let said = ["wording", "message", "msg"].map(|key| text(&response, key));
    let message = said.into_iter().find(|it| !it.is_empty()).unwrap_or("no reason given");
    Err(ActionError::failed(action, retcode, message))
}
