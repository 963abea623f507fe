//! Long polling. Telegram delivers an update again until a poll names a higher offset, so the
//! offset passes an update only once the chat layer has stored it.

use std::{convert::Infallible, mem::discriminant, time::Duration};

use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};
use vicky_chat::{EventSender, NotStored};

use crate::{
    api::Api,
    error::TelegramError,
    formatting::Names,
    incoming,
    wire::{BotAccount, Update},
};

/// Proxies often close a connection that is silent for 30 s.
const POLL_SECONDS: u64 = 25;
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const MAX_BACKOFF: Duration = Duration::from_secs(30);
const BUTTON_TIMEOUT: Duration = Duration::from_secs(3);

pub(crate) struct Poller<'a> {
    api: &'a Api,
    names: &'a Names,
    events: &'a EventSender,
    /// The next poll confirms all updates before this one. With 0 it confirms none.
    offset: i64,
    backoff: Duration,
    /// The latest failure, until a poll succeeds.
    failure: &'a watch::Sender<Option<TelegramError>>,
}

impl<'a> Poller<'a> {
    pub(crate) fn new(
        api: &'a Api,
        names: &'a Names,
        events: &'a EventSender,
        failure: &'a watch::Sender<Option<TelegramError>>,
    ) -> Self {
        failure.send_replace(None);
        Self { api, names, events, offset: 0, backoff: FIRST_BACKOFF, failure }
    }

    pub(crate) async fn run(mut self) -> Infallible {
        loop {
            let Err(error) = self.poll_until_failure().await;
            let earlier = self.failure.send_replace(Some(error.clone()));
            if earlier.as_ref().map(discriminant) != Some(discriminant(&error)) {
                tracing::warn!("{error}. Vicky keeps trying.");
            }
            match error {
                // Sending still works in these two cases.
                TelegramError::Conflict(_) => {}
                TelegramError::RetryAfter(pause) => sleep(pause).await,
                _ => self.events.set_accounts(Vec::new()),
            }
            self.back_off().await;
        }
    }

    async fn poll_until_failure(&mut self) -> Result<Infallible, TelegramError> {
        let bot: BotAccount = self.api.call("getMe", &json!({})).await?;
        if bot.id.to_string() != self.api.account {
            return Err(TelegramError::Config("telegram.token does not start with the bot's id"));
        }
        self.api.call::<Value>("deleteWebhook", &json!({})).await?;
        self.events.set_accounts(vec![(self.api.account.clone(), true)]);
        if self.failure.borrow().is_none() {
            tracing::info!("Connected to Telegram as {bot}");
        }
        loop {
            let kinds = ["message", "callback_query"];
            let fields =
                json!({ "offset": self.offset, "timeout": POLL_SECONDS, "allowed_updates": kinds });
            let updates = self.api.call("getUpdates", &fields).await?;
            if self.failure.send_replace(None).is_some() {
                tracing::info!("Connected to Telegram as {bot}");
            }
            // The offset has done its work. It must not be kept, because the ids start again at a
            // random number after a week without updates.
            self.offset = 0;
            match self.deliver(updates, &bot).await {
                Ok(()) => self.backoff = FIRST_BACKOFF,
                Err(NotStored) => self.back_off().await,
            }
        }
    }

    /// Reports a batch, and moves the offset up to the first update that was not stored.
    async fn deliver(&mut self, updates: Vec<Value>, bot: &BotAccount) -> Result<(), NotStored> {
        let (mut pending, mut presses) = (Vec::new(), Vec::new());
        for update in updates {
            let id = update.get("update_id").and_then(Value::as_i64).unwrap_or_default();
            let update: Update = serde_json::from_value(update).unwrap_or_else(|error| {
                tracing::warn!("Skipped an unreadable Telegram update: {error}");
                Update::default()
            });
            if let Some(message) = &update.message {
                self.names.learn(message);
            }
            for event in incoming::events(&update, bot, self.names) {
                pending.push((id, self.events.submit(event).await));
            }
            presses.extend(
                update.callback_query.map(|press| json!({ "callback_query_id": press.id })),
            );
            self.offset = id.saturating_add(1);
        }
        // All receipts are awaited: a message that is still being stored would count as a repeat.
        let stored = join_all(pending.iter_mut().map(|(_, receipt)| receipt));
        // This only stops the spinners on the buttons, so a failure does not matter.
        let answers =
            presses.iter().map(|press| self.api.call::<Value>("answerCallbackQuery", press));
        let (stored, _) = tokio::join!(stored, timeout(BUTTON_TIMEOUT, join_all(answers)));
        match pending.iter().zip(stored).find(|(_, outcome)| outcome.is_err()) {
            Some(((id, _), _)) => {
                self.offset = *id;
                Err(NotStored)
            }
            None => Ok(()),
        }
    }

    async fn back_off(&mut self) {
        sleep(self.backoff).await;
        self.backoff = (self.backoff * 2).min(MAX_BACKOFF);
    }
}
