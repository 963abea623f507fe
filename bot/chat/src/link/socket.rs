//! A WebSocket that carries JSON, with a heartbeat.

use std::{sync::Arc, time::Duration};

use futures_util::{
    SinkExt, StreamExt,
    stream::{SplitSink, SplitStream},
};
use serde_json::Value;
use tokio::{
    net::TcpStream,
    sync::Mutex,
    time::{sleep, timeout},
};
use tokio_tungstenite::{
    MaybeTlsStream, WebSocketStream, connect_async_with_config,
    tungstenite::{
        Error as SocketError, Message, client::IntoClientRequest, http::StatusCode,
        protocol::WebSocketConfig,
    },
};
use tokio_util::task::AbortOnDropHandle;

use super::{error::PlatformError, frame::parse_json};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_FRAME_BYTES: usize = 64 << 20;
/// The socket clears its whole buffer for each read, and most events are under 1 KB.
const READ_BUFFER_BYTES: usize = 8 << 10;

type Stream = WebSocketStream<MaybeTlsStream<TcpStream>>;

/// The limits of every WebSocket to a platform.
pub fn socket_limits() -> WebSocketConfig {
    WebSocketConfig::default()
        .read_buffer_size(READ_BUFFER_BYTES)
        .max_message_size(Some(MAX_FRAME_BYTES))
        .max_frame_size(Some(MAX_FRAME_BYTES))
}

/// Opens a WebSocket. The error is the status of a refused handshake, if that is why, and the cause
/// in words, which never quote the address.
pub async fn dial(
    request: impl IntoClientRequest + Unpin,
) -> Result<Stream, (Option<StatusCode>, String)> {
    let connecting = connect_async_with_config(request, Some(socket_limits()), true);
    match timeout(CONNECT_TIMEOUT, connecting).await {
        Ok(Ok((stream, _))) => Ok(stream),
        Ok(Err(SocketError::Http(response))) => {
            Err((Some(response.status()), format!("HTTP {}", response.status())))
        }
        Ok(Err(SocketError::Url(_))) => Err((None, "unusable address".to_owned())),
        Ok(Err(error)) => Err((None, error.to_string())),
        Err(_) => Err((None, format!("no answer within {CONNECT_TIMEOUT:?}"))),
    }
}

/// An open WebSocket to a platform.
pub struct Socket {
    title: &'static str,
    reader: SplitStream<Stream>,
    writer: Arc<Mutex<SplitSink<Stream, Message>>>,
    /// After this long without a frame, the connection counts as dead.
    max_silence: Duration,
    _heartbeat: Option<AbortOnDropHandle<()>>,
}

impl Socket {
    /// Connects to a `ws://` or `wss://` address. `title` names the platform in errors.
    pub async fn connect(title: &'static str, url: &str) -> Result<Self, PlatformError> {
        let unreachable =
            |(_, cause)| PlatformError::Unreachable(format!("cannot reach {title}: {cause}"));
        let (writer, reader) = dial(url).await.map_err(unreachable)?.split();
        let writer = Arc::new(writer.into());
        Ok(Self { title, reader, writer, max_silence: CONNECT_TIMEOUT, _heartbeat: None })
    }

    /// Sends a frame. If the connection is broken, [`Self::next`] says why.
    pub async fn send(&self, frame: &Value) {
        let sending =
            async { self.writer.lock().await.send(Message::text(frame.to_string())).await };
        timeout(self.max_silence, sending).await.ok();
    }

    /// Sends `frame` after each `interval` from now on, even while nobody reads. The other side must
    /// answer, because a silence of three intervals ends the connection.
    pub fn start_heartbeat(
        &mut self,
        interval: Duration,
        frame: impl Fn() -> Value + Send + 'static,
    ) {
        let writer = Arc::clone(&self.writer);
        let beat = async move {
            loop {
                sleep(interval).await;
                let frame = Message::text(frame().to_string());
                if writer.lock().await.send(frame).await.is_err() {
                    break;
                }
            }
        };
        self.max_silence = interval.saturating_mul(3);
        self._heartbeat = Some(AbortOnDropHandle::new(tokio::spawn(beat)));
    }

    /// Waits for the next frame that is JSON.
    pub async fn next(&mut self) -> Result<Value, PlatformError> {
        let (code, cause) = loop {
            // A flood of frames that are already buffered must not starve the turns.
            tokio::task::coop::consume_budget().await;
            match timeout(self.max_silence, self.reader.next()).await {
                Ok(Some(Ok(frame @ (Message::Text(_) | Message::Binary(_))))) => {
                    match parse_json(&frame.into_data()) {
                        Ok(frame) => return Ok(frame),
                        Err(error) => {
                            tracing::warn!("{} sent a frame that is not JSON: {error}", self.title);
                        }
                    }
                }
                // The frame's own reason is left out, because it may quote the token.
                Ok(Some(Ok(Message::Close(Some(close))))) => {
                    break (Some(close.code.into()), format!("closed with code {}", close.code));
                }
                Ok(Some(Ok(Message::Close(None))) | None) => break (None, "closed".to_owned()),
                Ok(Some(Ok(_))) => {}
                Ok(Some(Err(error))) => break (None, error.to_string()),
                Err(_) => break (None, format!("silent for {:?}", self.max_silence)),
            }
        };
        let reason = format!("the connection to {} has ended: {cause}", self.title);
        Err(PlatformError::Closed { code, reason })
    }
}
