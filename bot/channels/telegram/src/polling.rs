//! Long polling. Telegram delivers an update again until a poll names a higher offset, so the
//! offset passes an update only once the chat layer has stored it.

use std::{convert::Infallible, sync::Arc, time::Duration};

use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::time::timeout;
use vicky_chat::{
    EventSender,
    link::{PlatformError, Reconnector},
};

use crate::{
    api::Api,
    formatting::Names,
    incoming,
    wire::{BotAccount, Update},
};

/// Proxies often close a connection that is silent for 30 s.
const POLL_SECONDS: u64 = 25;
const BUTTON_TIMEOUT: Duration = Duration::from_secs(3);

pub(crate) struct Poller<'a> {
    api: Arc<Api>,
    names: &'a Names,
    events: &'a EventSender,
    /// The next poll confirms all updates before this one. With 0 it confirms none.
    offset: i64,
    reconnector: Reconnector,
}

impl<'a> Poller<'a> {
    pub(crate) fn new(
        api: Arc<Api>,
        names: &'a Names,
        events: &'a EventSender,
        reconnector: Reconnector,
    ) -> Self {
        Self { api, names, events, offset: 0, reconnector }
    }

    pub(crate) async fn run(mut self) -> Infallible {
        loop {
            let Err(error) = self.poll_until_failure().await;
            self.reconnector.pause_after(Err(error)).await;
        }
    }

    async fn poll_until_failure(&mut self) -> Result<Infallible, PlatformError> {
        let bot: BotAccount = self.api.call("getMe", &json!({})).await?;
        if bot.id.to_string() != self.api.account {
            return Err(PlatformError::Settings(
                "telegram.token does not start with the bot's id".to_owned(),
            ));
        }
        self.api.call::<Value>("deleteWebhook", &json!({})).await?;
        self.events.set_accounts(vec![(self.api.account.clone(), true)]);
        let peer = format!("Telegram as {bot}");
        // After a failure, only a poll shows that it is over.
        if !self.reconnector.is_failing() {
            self.reconnector.note_connected(&peer);
        }
        loop {
            let kinds = ["message", "callback_query"];
            let fields =
                json!({ "offset": self.offset, "timeout": POLL_SECONDS, "allowed_updates": kinds });
            let updates = self.api.call("getUpdates", &fields).await?;
            // The offset has done its work. It must not be kept, because the ids start again at a
            // random number after a week without updates.
            self.offset = 0;
            self.deliver(updates, &bot).await?;
            self.reconnector.note_connected(&peer);
        }
    }

    /// Reports a batch, and moves the offset up to the first update that was not stored.
    async fn deliver(
        &mut self,
        updates: Vec<Value>,
        bot: &BotAccount,
    ) -> Result<(), PlatformError> {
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
                Err(PlatformError::NotStored)
            }
            None => Ok(()),
        }
    }
}
