//! The whole bot on one more platform: a server that sends lines of `ROOM NICK TEXT`, and takes
//! lines of `ROOM TEXT`.
//!
//! Play that server with `nc -l 7000`, put this into the settings, and type `tea ann /whoami`:
//!
//! ```json
//! "adapters": { "lines": { "groupWhitelist": ["tea"], "settings": { "server": "127.0.0.1:7000" } } }
//! ```

use std::{convert::Infallible, io, process::ExitCode, time::Duration};

use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpStream, tcp::OwnedWriteHalf},
    sync::{Mutex, watch},
};
use vicky::{
    adapter::{
        Adapter, Address, Capabilities, Chat, DownloadError, Event, EventSender, FileRef, Incoming,
        Message, Outgoing, Part, SendError,
    },
    async_trait,
    serde_json::Value,
    tracing::warn,
};

/// The bot's own nick.
const ACCOUNT: &str = "vicky";

#[derive(Default)]
struct Lines {
    server: watch::Sender<String>,
    /// It is none while there is no connection.
    writer: Mutex<Option<OwnedWriteHalf>>,
}

fn read(line: &str) -> Option<Incoming> {
    let (room, rest) = line.split_once(' ')?;
    let (nick, text) = rest.split_once(' ')?;
    let parts = match text.strip_prefix(&format!("@{ACCOUNT} ")) {
        Some(text) => vec![Part::Mention(ACCOUNT.to_owned()), Part::Text(text.to_owned())],
        None => vec![Part::Text(text.to_owned())],
    };
    let (sender, name) = (nick.to_owned(), nick.to_owned());
    let message = Message { sender, name, parts, ..Message::default() };
    Some(Incoming::new(Address::new(Chat::group(room), ACCOUNT), message))
}

impl Lines {
    async fn listen(&self, events: &EventSender) -> io::Result<Infallible> {
        let server = self.server.borrow().clone();
        let (reader, writer) = TcpStream::connect(server).await?.into_split();
        *self.writer.lock().await = Some(writer);
        events.set_accounts(vec![(ACCOUNT.to_owned(), true)]);
        let mut lines = BufReader::new(reader).lines();
        while let Some(line) = lines.next_line().await? {
            if let Some(incoming) = read(&line) {
                events.send(Event::Message(incoming)).await.map_err(io::Error::other)?;
            }
        }
        Err(io::ErrorKind::ConnectionReset.into())
    }
}

#[async_trait]
impl Adapter for Lines {
    fn platform(&self) -> &str {
        "lines"
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities { max_chars: 400, ..Capabilities::default() }
    }

    fn apply_settings(&self, settings: &Value) -> Result<(), String> {
        let server = settings["server"].as_str().ok_or("set `server` to HOST:PORT")?;
        self.server.send_replace(server.to_owned());
        Ok(())
    }

    /// The bot calls this again when it returns, which makes a new connection.
    async fn run(&self, events: EventSender) {
        let mut edits = self.server.subscribe();
        tokio::select! {
            Err(error) = self.listen(&events) => warn!("the server for lines: {error}"),
            _ = edits.changed() => {}
        }
        *self.writer.lock().await = None;
        events.set_accounts(Vec::new());
        tokio::time::sleep(Duration::from_secs(2)).await;
    }

    async fn send(&self, to: &Address, message: &Outgoing) -> Result<Option<String>, SendError> {
        // Each line gets the room's name, so that a text cannot post to another room.
        let text = message.content.to_string();
        let lines = String::from_iter(text.lines().map(|line| format!("{} {line}\n", to.chat.id)));
        let mut writer = self.writer.lock().await;
        let written = writer.as_mut().ok_or(SendError::Offline)?.write_all(lines.as_bytes()).await;
        written.map(|()| None).map_err(|error| SendError::Unknown(error.to_string()))
    }

    async fn download(&self, _: &Address, _: &FileRef, _: usize) -> Result<Vec<u8>, DownloadError> {
        Err(DownloadError::Failed("this platform has no files".to_owned()))
    }
}

fn main() -> ExitCode {
    vicky::main_with(async |bot| Ok(bot.adapter(Lines::default())))
}
