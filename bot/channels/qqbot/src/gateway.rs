//! The WebSocket gateway, through which QQ delivers events.
//!
//! QQ keeps a session for a short while after its connection has ended, and then delivers all that
//! came after the number that the bot names. The checkpoint holds the session, that number and the
//! bot's name, so a new process or another node can resume too.

use std::{convert::Infallible, sync::Arc, time::Duration};

use reqwest::Method;
use serde_json::{Value, json};
use vicky_chat::{
    EventSender,
    link::{Checkpoint, PlatformError, Reconnector, Reporter, Socket, text_at},
};
use vicky_core::StateStore;

use crate::{
    api::{Api, number_at},
    config::{PLATFORM, TITLE},
    incoming::{self, Bot},
};

const DISPATCH: u64 = 0;
const HEARTBEAT: u64 = 1;
const IDENTIFY: u64 = 2;
const RESUME: u64 = 6;
const RECONNECT: u64 = 7;
const INVALID_SESSION: u64 = 9;
const HELLO: u64 = 10;
/// Groups and private chats, and presses of buttons.
const INTENTS: u64 = 1 << 25 | 1 << 26;
const PAUSE_WHEN_TOO_FAST: Duration = Duration::from_secs(60);

pub(crate) struct Gateway<'a> {
    pub(crate) api: Arc<Api>,
    pub(crate) events: &'a EventSender,
    pub(crate) reconnector: Reconnector,
    /// Gets the bot's name.
    pub(crate) own_name: &'a parking_lot::Mutex<String>,
}

/// The address of the gateway. The token goes there, so it must be as safe as the API's.
pub(crate) async fn address(api: &Api) -> Result<String, PlatformError> {
    let gateway = api.call(Method::GET, &["gateway"], None).await?;
    let url = text_at(&gateway, "/url");
    if url.starts_with("wss://") || url.starts_with("ws://") && api.http.url(&[]).scheme() == "http"
    {
        Ok(url.to_owned())
    } else {
        Err(api.http.no_response("it names no wss:// gateway"))
    }
}

impl Gateway<'_> {
    pub(crate) async fn run(mut self, store: Arc<dyn StateStore>) -> Infallible {
        let checkpoint = Checkpoint::load(store, format!("{PLATFORM} {}", self.api.app_id)).await;
        loop {
            let events = self.events;
            let ending =
                checkpoint.track(events, |reporter| self.connect(&checkpoint, reporter)).await;
            self.reconnector.pause_after(ending).await;
        }
    }

    /// Lasts for one connection.
    async fn connect(
        &mut self,
        checkpoint: &Checkpoint,
        reporter: Reporter,
    ) -> Result<(), PlatformError> {
        let ending = self.converse(checkpoint, &reporter).await;
        let Err(PlatformError::Closed { code: Some(code), reason }) = &ending else {
            return ending;
        };
        let shut_out = |advice: &str| Err(PlatformError::Settings(format!("{reason}; {advice}")));
        match code {
            4004 => self.api.forget_token().await,
            4006 | 4007 | 4900..=4913 => reporter.report(None, Value::Null).await,
            4008 => return Err(PlatformError::RetryAfter(PAUSE_WHEN_TOO_FAST)),
            // A connection has a limited life, and the session goes on.
            4009 => return Ok(()),
            4013 | 4014 => {
                return shut_out("on q.qq.com, allow groups and private chats for the bot");
            }
            4914 => return shut_out("the bot is taken down, or may use only the sandbox"),
            4915 => return shut_out("the bot is banned"),
            4001 | 4002 | 4010..=4012 => {
                return shut_out("QQ does not accept this version of Vicky");
            }
            _ => {}
        }
        ending
    }

    async fn converse(
        &mut self,
        checkpoint: &Checkpoint,
        reporter: &Reporter,
    ) -> Result<(), PlatformError> {
        let mut socket = Socket::connect(TITLE, &address(&self.api).await?).await?;
        let mut session = checkpoint.position().borrow().clone();
        loop {
            let frame = socket.next().await?;
            match number_at(&frame, "/op") {
                Some(HELLO) => self.greet(&mut socket, &frame, checkpoint).await?,
                Some(RECONNECT) => return Ok(()),
                Some(INVALID_SESSION) if session.is_null() => {
                    self.api.forget_token().await;
                    return Err(self.api.http.refused(9, "the gateway does not let the bot in"));
                }
                Some(INVALID_SESSION) => {
                    if frame.get("d") != Some(&Value::Bool(true)) {
                        reporter.report(None, Value::Null).await;
                    }
                    return Ok(());
                }
                Some(DISPATCH) => self.take(&frame, &mut session, reporter).await,
                _ => {}
            }
        }
    }

    /// Starts the heartbeat, and resumes the stored session or opens a new one.
    async fn greet(
        &self,
        socket: &mut Socket,
        hello: &Value,
        checkpoint: &Checkpoint,
    ) -> Result<(), PlatformError> {
        let (token, position) = (self.api.authorization().await?, checkpoint.position());
        let stored = position.borrow().clone();
        let greeting = match (stored.get("session"), stored.get("seq")) {
            (Some(session), Some(seq)) => {
                json!({ "op": RESUME, "d": { "token": token, "session_id": session, "seq": seq } })
            }
            _ => {
                json!({ "op": IDENTIFY, "d": { "token": token, "intents": INTENTS, "shard": [0, 1] } })
            }
        };
        socket.send(&greeting).await;
        let interval = number_at(hello, "/d/heartbeat_interval").unwrap_or(30_000);
        // A beat comes a little early, so that a slow network does not make it late.
        let interval = Duration::from_millis(interval.clamp(100, 300_000)) * 4 / 5;
        socket.start_heartbeat(
            interval,
            move || json!({ "op": HEARTBEAT, "d": position.borrow().get("seq") }),
        );
        Ok(())
    }

    /// `session` has the form of the checkpoint's position.
    async fn take(&mut self, frame: &Value, session: &mut Value, reporter: &Reporter) {
        let (kind, app_id) = (text_at(frame, "/t"), &self.api.app_id);
        if kind == "READY" {
            *session = json!({ "session": text_at(frame, "/d/session_id"), "name": text_at(frame, "/d/user/username") });
        }
        let name = text_at(session, "/name");
        if kind == "READY" || kind == "RESUMED" {
            name.clone_into(&mut self.own_name.lock());
            self.events.set_accounts(vec![(app_id.clone(), true)]);
            self.reconnector.note_connected(format_args!("{TITLE} as {name} ({app_id})"));
        } else if kind == "INTERACTION_CREATE" {
            self.acknowledge_press(text_at(frame, "/d/id").to_owned());
        }
        let event = incoming::event(frame, Bot { account: app_id, name });
        if let Some((fields, seq)) = session.as_object_mut().zip(number_at(frame, "/s")) {
            fields.insert("seq".into(), seq.into());
        }
        reporter.report(event, session.clone()).await;
    }

    /// This only stops the spinner on the button, so nothing waits for it.
    fn acknowledge_press(&self, id: String) {
        let api = Arc::clone(&self.api);
        tokio::spawn(async move {
            let success = json!({ "code": 0 });
            if let Err(error) = api.call(Method::PUT, &["interactions", &id], Some(&success)).await
            {
                tracing::debug!("the press of a button was not acknowledged: {error}");
            }
        });
    }
}
