//! Turns the events of all links into the chat layer's, in the order in which they came.

use std::{collections::HashSet, convert::Infallible, future::pending};

use serde_json::Value;
use tokio::sync::mpsc;
use vicky_chat::{Event, EventSender};

use crate::{
    accounts::Accounts,
    client::Client,
    event::{id, read_incoming, read_place, text, time_of},
    mutes,
    requests::{Request, Requests},
    segment,
};

/// A link never waits for the chat layer, because the responses to actions come through it too.
const MAX_WAITING_EVENTS: usize = 65_536;
const MAX_UNKNOWN_TYPES: usize = 256;

/// Takes the events that the links have read.
pub(crate) struct EventQueue(mpsc::Sender<Value>);

impl EventQueue {
    pub(crate) fn new() -> (Self, mpsc::Receiver<Value>) {
        let (sender, receiver) = mpsc::channel(MAX_WAITING_EVENTS);
        (Self(sender), receiver)
    }

    pub(crate) fn push(&self, event: Value, accounts: &Accounts) {
        if text(&event, "post_type") == "meta_event" {
            note_status(&event, accounts);
        } else if self.0.try_send(event).is_err() {
            tracing::error!("an event was dropped, because {MAX_WAITING_EVENTS} are waiting");
        }
    }
}

fn note_status(heartbeat: &Value, accounts: &Accounts) {
    let Some(is_online) = heartbeat.pointer("/status/online").and_then(Value::as_bool) else {
        return;
    };
    let account = heartbeat.get("self_id").and_then(id).unwrap_or_default();
    if !accounts.note_login(&account, is_online) {
        return;
    }
    if is_online {
        tracing::info!("the QQ account {account} is logged in again");
    } else {
        tracing::error!("the link is up, but the QQ account {account} is logged out");
    }
}

pub(crate) struct Translator<'a> {
    pub(crate) client: &'a Client,
    pub(crate) requests: &'a Requests,
    pub(crate) events: EventSender,
}

impl Translator<'_> {
    pub(crate) async fn run(&self, mut queue: mpsc::Receiver<Value>) -> Infallible {
        let mut unknown_types = HashSet::new();
        while let Some(event) = queue.recv().await {
            match text(&event, "post_type") {
                "message" => match read_incoming(event) {
                    Ok(incoming) => self.report(Event::Message(incoming)).await,
                    Err(fault) => tracing::warn!("ignored a message event: {fault}"),
                },
                "notice" => Box::pin(self.take_notice(event)).await,
                "request" => Box::pin(self.take_request(event)).await,
                "message_sent" => {}
                other => {
                    let name = format!("{other:.40}");
                    if unknown_types.len() < MAX_UNKNOWN_TYPES && unknown_types.insert(name.clone())
                    {
                        tracing::info!("ignoring events of the unknown post_type `{name}`");
                    }
                }
            }
        }
        pending().await
    }

    /// OneBot does not deliver an event again, so there is nothing to confirm once it is stored.
    async fn report(&self, event: Event) {
        drop(self.events.submit(event).await);
    }

    async fn take_notice(&self, mut event: Value) {
        let Some(place) = read_place(&mut event) else { return };
        let user = text(&event, "user_id").to_owned();
        let meaning = match text(&event, "notice_type") {
            "group_ban" => mutes::read_ban(self.client, &place, &event).await,
            "group_upload" => event
                .get("file")
                .and_then(segment::read_upload)
                .map(|file| Event::Uploaded { place: place.clone(), sender: user.clone(), file }),
            "notify"
                if text(&event, "sub_type") == "poke"
                    && text(&event, "target_id") == place.account =>
            {
                // In private, `user_id` is the other person, whoever has poked.
                let sender =
                    Some(text(&event, "sender_id")).filter(|id| !id.is_empty()).unwrap_or(&user);
                let time = time_of(&event);
                Some(Event::Poked { place: place.clone(), sender: sender.to_owned(), time })
            }
            kind if kind.ends_with("_recall") => {
                let id = text(&event, "message_id").to_owned();
                Some(Event::Recalled { place: place.clone(), id })
            }
            _ => None,
        };
        if let Some(meaning) = meaning {
            self.report(meaning).await;
        }
        self.report(Event::Notice { place, user, is_request: false, event }).await;
    }

    async fn take_request(&self, mut event: Value) {
        if let Some(request) = Request::read(&event, chrono::Utc::now().timestamp())
            && let Err(error) = self.requests.add(request).await
        {
            tracing::error!("a friend or group request was not stored: {error}");
        }
        let Some(place) = read_place(&mut event) else { return };
        let user = text(&event, "user_id").to_owned();
        self.report(Event::Notice { place, user, is_request: true, event }).await;
    }
}
