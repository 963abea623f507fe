//! The adapter by itself, with a recorder in the place of the chat layer.

use std::sync::Arc;

use parking_lot::Mutex;
use vicky_chat::{
    Adapter, Address, Event, EventHandler, EventSender, Incoming, NotStored, Outgoing, Receipt,
    SendError,
};
use vicky_core::{Content, async_trait};
use vicky_telegram::{Telegram, TelegramConfig};

use crate::prelude::*;

#[derive(Default)]
pub(super) struct Record {
    pub(super) events: Vec<Event>,
    pub(super) accounts: Vec<(String, bool)>,
    /// The database does not take the message with this id.
    pub(super) refused_id: Option<String>,
}

struct Recorder(Arc<Mutex<Record>>);

#[async_trait]
impl EventHandler for Recorder {
    async fn submit(&self, event: Event) -> Receipt {
        let mut record = self.0.lock();
        let is_refused =
            matches!(&event, Event::Message(incoming) if incoming.message.id == record.refused_id);
        record.events.push(event);
        Box::pin(async move { if is_refused { Err(NotStored) } else { Ok(()) } })
    }

    fn set_accounts(&self, accounts: Vec<(String, bool)>) {
        self.0.lock().accounts = accounts;
    }
}

pub(super) struct Rig {
    pub(super) api: BotApi,
    pub(super) adapter: Arc<Telegram>,
    pub(super) record: Arc<Mutex<Record>>,
}

pub(super) fn config(url: &str) -> TelegramConfig {
    TelegramConfig { api_url: url.to_owned(), ..TelegramConfig::new(TELEGRAM_TOKEN) }
}

pub(super) fn group() -> Address {
    let chat = vicky_chat::Chat::group(SUPERGROUP.to_string());
    Address::new(chat, TELEGRAM_BOT.to_string())
}

pub(super) fn outgoing(content: impl Into<Content>) -> Outgoing {
    Outgoing { content: content.into(), ..Outgoing::default() }
}

impl Rig {
    pub(super) async fn start() -> Self {
        Self::start_on(BotApi::start().await)
    }

    pub(super) fn start_on(api: BotApi) -> Self {
        let (adapter, record) = (Arc::new(Telegram::default()), Arc::default());
        adapter.configure(Some(config(&api.url))).unwrap();
        let (running, events) = (adapter.clone(), EventSender::new(Recorder(Arc::clone(&record))));
        tokio::spawn(async move { running.run(events).await });
        Self { api, adapter, record }
    }

    pub(super) async fn next_event(&self) -> Event {
        eventually(|| "an event".to_owned(), || !self.record.lock().events.is_empty()).await;
        self.record.lock().events.remove(0)
    }

    pub(super) async fn next_message(&self) -> Incoming {
        match self.next_event().await {
            Event::Message(incoming) => incoming,
            other => panic!("{other:?} is no message"),
        }
    }

    /// What the adapter reports when a member posts `content` in the group.
    pub(super) async fn reads(&self, content: Value) -> Incoming {
        self.api.post(SUPERGROUP, MEMBER, content);
        self.next_message().await
    }

    pub(super) async fn is_online(&self, expected: bool) {
        let accounts = Vec::from_iter(expected.then(|| (TELEGRAM_BOT.to_string(), true)));
        eventually(|| format!("{accounts:?}"), || self.record.lock().accounts == accounts).await;
    }

    pub(super) async fn send(&self, message: Outgoing) -> Result<Option<String>, SendError> {
        self.adapter.send(&group(), &message).await
    }

    /// Sends to the group, and gives what has arrived there first.
    pub(super) async fn posts(&self, message: Outgoing) -> Posted {
        let id = self.send(message).await.unwrap();
        let posted = self.api.next_posted().await;
        assert_eq!(id, Some(posted.message["message_id"].to_string()));
        posted
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(self.api.complaints(), [""; 0]);
        }
    }
}
