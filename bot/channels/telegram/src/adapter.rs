//! The adapter, which follows the settings and hands each job to its module.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};
use vicky_chat::{
    Adapter, Address, Capabilities, DownloadError, EventSender, FileRef, LinkProblem, Member,
    Outgoing, SendError,
    link::{Link, Pace, PlatformError},
};
use vicky_core::async_trait;

use crate::{
    api::Api,
    config::{PLATFORM, TelegramConfig},
    formatting::Names,
    polling::Poller,
    sending,
    wire::{BotAccount, Chat, ChatMember},
};

/// Telegram takes 4,096 characters. The rest is room for the names in mentions.
const MAX_CHARS: usize = 4000;
const TYPING_LASTS: Duration = Duration::from_secs(5);

/// The adapter for Telegram. It is switched off until [`Telegram::configure`] gives it settings.
#[derive(Default)]
pub struct Telegram {
    link: Link<Api>,
    names: Names,
}

/// Asks Telegram which bot the settings belong to. This does not disturb a bot that is running.
pub async fn probe(config: &TelegramConfig) -> Result<BotAccount, PlatformError> {
    Api::new(config)?.call("getMe", &json!({})).await
}

impl TelegramConfig {
    /// Checks the form of the token and of the addresses. This makes no request.
    pub fn check(&self) -> Result<(), PlatformError> {
        Api::new(self).map(drop)
    }
}

impl Telegram {
    /// Applies new settings at any time, or switches the adapter off. Polling starts again only if
    /// the token, the address or the proxy has changed.
    ///
    /// This makes no request. If it fails, the earlier settings stay.
    pub fn configure(&self, config: Option<TelegramConfig>) -> Result<(), PlatformError> {
        let settings = match config {
            Some(config) => {
                let pace = Pace { group: config.group_interval, private: config.private_interval };
                Some((Api::new(&config)?, pace))
            }
            None => None,
        };
        self.link.configure(settings);
        Ok(())
    }

    /// Calls a method of the Bot API for a script, and gives its result. The error holds no secret.
    pub async fn call(&self, method: &str, params: Value) -> Result<Value, String> {
        // The name becomes a part of the address. These would take the updates away from the bot.
        let is_reserved =
            ["getupdates", "setwebhook", "logout", "close"].contains(&&*method.to_lowercase());
        if is_reserved || method.is_empty() || !method.chars().all(|c| c.is_ascii_alphabetic()) {
            return Err("a script cannot call that method".to_owned());
        }
        let api = self.link.client().ok_or("Telegram is not connected")?;
        api.call(method, &params).await.map_err(|error| error.to_string())
    }

    /// Gives none unless the settings are those of the bot that takes part in this chat.
    fn api_for(&self, place: &Address) -> Option<Arc<Api>> {
        self.link.client().filter(|api| api.account == place.account)
    }
}

#[async_trait]
impl Adapter for Telegram {
    fn platform(&self) -> &str {
        PLATFORM
    }

    fn title(&self) -> &str {
        "Telegram"
    }

    fn problems(&self) -> Vec<LinkProblem> {
        self.link.problems()
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            max_chars: MAX_CHARS,
            formats_markdown: true,
            typing_lasts: Some(TYPING_LASTS),
            ..self.link.capabilities()
        }
    }

    async fn run(&self, events: EventSender) {
        let poll = |api, reconnector| Poller::new(api, &self.names, &events, reconnector).run();
        self.link.run(&events, poll).await;
    }

    async fn send(&self, to: &Address, message: &Outgoing) -> Result<Option<String>, SendError> {
        let api = self.api_for(to).ok_or(SendError::Offline)?;
        sending::send(&api, &self.names, to, message).await
    }

    async fn download(
        &self,
        from: &Address,
        file: &FileRef,
        max_bytes: usize,
    ) -> Result<Vec<u8>, DownloadError> {
        if file.size.is_some_and(|size| size > max_bytes as u64) {
            return Err(DownloadError::TooLarge(max_bytes));
        }
        let api = (self.api_for(from))
            .ok_or_else(|| DownloadError::Failed("that Telegram bot is switched off".to_owned()))?;
        api.download(&file.id, max_bytes).await
    }

    async fn avatar(&self, place: &Address) -> Option<FileRef> {
        let person = json!({ "user_id": place.chat.id.parse::<u64>().ok()?, "limit": 1 });
        let found: Value = self.api_for(place)?.call("getUserProfilePhotos", &person).await.ok()?;
        let largest = found.pointer("/photos/0")?.as_array()?.last()?;
        Some(FileRef { id: largest.get("file_id")?.as_str()?.to_owned(), ..FileRef::default() })
    }

    async fn recall(&self, place: &Address, id: &str) -> Result<(), String> {
        let api = self.api_for(place).ok_or("that Telegram bot is switched off")?;
        let message = json!({ "chat_id": place.chat.id, "message_id": id.parse::<i64>().ok() });
        api.call::<Value>("deleteMessage", &message)
            .await
            .map(drop)
            .map_err(|error| error.to_string())
    }

    async fn group_name(&self, place: &Address) -> Option<String> {
        let chat = json!({ "chat_id": place.chat.id });
        Some(self.api_for(place)?.call::<Chat>("getChat", &chat).await.ok()?.title)
    }

    async fn member(&self, place: &Address, user: &str) -> Option<Member> {
        let (api, id) = (self.api_for(place)?, user.parse::<u64>().ok()?);
        let ChatMember { status, user } = if place.chat.is_group() {
            api.call("getChatMember", &json!({ "chat_id": place.chat.id, "user_id": id }))
                .await
                .ok()?
        } else if user == place.account {
            ChatMember { status: String::new(), user: api.call("getMe", &json!({})).await.ok()? }
        } else {
            return None;
        };
        let is_moderator = ["creator", "administrator"].contains(&status.as_str());
        let member = Member { id: user.id.to_string(), name: user.name(), is_moderator };
        (!["left", "kicked"].contains(&status.as_str())).then_some(member)
    }

    async fn show_typing(&self, to: &Address) {
        let Some(api) = self.api_for(to) else { return };
        let mut fields = sending::target(to);
        fields.insert("action".into(), "typing".into());
        if let Err(error) = api.call::<Value>("sendChatAction", &fields).await {
            tracing::debug!("Could not show that the bot is typing: {error}");
        }
    }
}
