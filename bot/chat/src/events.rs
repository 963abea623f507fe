//! What an adapter reports to the chat layer.

use std::{fmt, sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use serde_json::{Value, json};
use vicky_core::async_trait;

use crate::message::{Address, FileRef, Message};

/// Something that has happened on a platform.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Event {
    /// Someone has posted a message.
    Message(Incoming),
    /// The message with this id was taken back.
    Recalled {
        /// Where it had been posted.
        place: Address,
        /// The message's id.
        id: String,
    },
    /// Someone has poked the bot, which is a way to call it without words.
    Poked {
        /// Where.
        place: Address,
        /// Who.
        sender: String,
        /// When the platform says that it happened, in seconds since 1970.
        time: Option<i64>,
    },
    /// Someone has uploaded a file. A message with the same file may come before or after this.
    Uploaded {
        /// Where the file is.
        place: Address,
        /// Who uploaded it.
        sender: String,
        /// The file.
        file: FileRef,
    },
    /// The bot may no longer speak in a group.
    Muted {
        /// The group.
        place: Address,
        /// For how long, or none for until further notice.
        duration: Option<Duration>,
    },
    /// The bot may speak in a group again.
    Unmuted(Address),
    /// Anything else that scripts may want to hear of, such as that someone has joined.
    Notice {
        /// The chat that it concerns.
        place: Address,
        /// The person that it concerns.
        user: String,
        /// Whether someone outside asks to be let in. No whitelist applies to such a request.
        is_request: bool,
        /// The event as scripts get it.
        event: Value,
    },
}

/// Someone has joined or left a group.
#[derive(Debug, Clone)]
pub struct MemberChange {
    /// The group.
    pub place: Address,
    /// Who has joined or left.
    pub user: String,
    /// Whether they have joined.
    pub has_joined: bool,
    /// Who has caused it, which may be the same person, if the platform says.
    pub actor: Option<String>,
    /// When it happened, in seconds since 1970.
    pub time: i64,
}

impl MemberChange {
    /// The notice for scripts. It has OneBot's shape, with ids as scripts see them everywhere else.
    pub fn into_event(self, platform: &str) -> Event {
        let Self { place, user, has_joined, actor, time } = self;
        let (kind, by_self, by_other) = if has_joined {
            ("group_increase", "approve", "invite")
        } else {
            ("group_decrease", "leave", "kick")
        };
        let named = |id: &str| format!("{platform}:{id}");
        let event = json!({
            "time": time,
            "post_type": "notice",
            "notice_type": kind,
            "sub_type": if actor.as_ref() == Some(&user) { by_self } else { by_other },
            "self_id": named(&place.account),
            "group_id": named(&place.chat.id),
            "user_id": named(&user),
            "operator_id": actor.as_deref().map(named),
        });
        Event::Notice { place, user, is_request: false, event }
    }
}

/// A message, as it arrives.
#[derive(Debug, Clone)]
pub struct Incoming {
    /// Where it was posted.
    pub place: Address,
    /// The message.
    pub message: Message,
    /// The message that it replies to, if the platform delivers that with it.
    pub quoted: Option<Message>,
    /// Whether its sender owns or administers the group, if the platform says so with each message.
    /// Otherwise [`Adapter::member`](crate::Adapter::member) is asked, when a command needs it.
    pub is_from_moderator: Option<bool>,
}

impl Incoming {
    /// A message of which the platform says no more.
    pub fn new(place: Address, message: Message) -> Self {
        Self { place, message, quoted: None, is_from_moderator: None }
    }
}

/// The database did not take a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the message was not stored")]
pub struct NotStored;

/// Resolves once a message for the bot is stored. Dropping it changes nothing.
pub type Receipt = BoxFuture<'static, Result<(), NotStored>>;

/// Takes the events of one adapter. The chat layer implements it, and so can an adapter's test.
#[async_trait]
pub trait EventHandler: Send + Sync + 'static {
    /// See [`EventSender::submit`].
    async fn submit(&self, event: Event) -> Receipt;

    /// See [`EventSender::set_accounts`].
    fn set_accounts(&self, accounts: Vec<(String, bool)>);
}

/// An adapter's way to report to the chat layer. Clones report to the same one.
#[derive(Clone)]
pub struct EventSender(Arc<dyn EventHandler>);

impl EventSender {
    /// A sender that reports to `handler`.
    pub fn new(handler: impl EventHandler) -> Self {
        Self(Arc::new(handler))
    }

    /// Reports an event, and returns once a message for the bot is stored. Only after that may the
    /// adapter confirm the message to the platform. Reporting a message twice is harmless.
    pub async fn send(&self, event: Event) -> Result<(), NotStored> {
        self.submit(event).await.await
    }

    /// Like [`EventSender::send`], but returns as soon as the event has its place in the order. So
    /// an adapter can report many events, and then wait for all of their receipts.
    pub async fn submit(&self, event: Event) -> Receipt {
        self.0.submit(event).await
    }

    /// Says which of the bot's accounts are connected now, each with whether it is logged in.
    /// Messages for any other account wait in the outbox.
    pub fn set_accounts(&self, accounts: Vec<(String, bool)>) {
        self.0.set_accounts(accounts);
    }
}

impl fmt::Debug for EventSender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EventSender").finish_non_exhaustive()
    }
}
