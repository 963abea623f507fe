//! The adapter, which follows the settings and hands each job to its module.

use std::sync::Arc;

use parking_lot::Mutex;
use reqwest::Method;
use vicky_chat::{
    Adapter, Address, Capabilities, Delivery, DownloadError, EventSender, FileRef, LinkProblem,
    Member, Outgoing, SendError, UnconfirmedSend,
    link::{Downloads, Link, MediaError, Pace, PlatformError, TRANSFER_TIMEOUT, text_at},
};
use vicky_core::{StateStore, async_trait};

use crate::{
    api::Api,
    config::{PLATFORM, QqBotConfig, TITLE},
    gateway::{self, Gateway},
    sending::Sender,
};

/// QQ does not state its limit, and Tencent's own client keeps to 4,000. The rest is room for mentions.
const MAX_CHARS: usize = 3800;
const SWITCHED_OFF: &str = "that QQ bot is switched off";

/// The adapter for the official API. It is switched off until [`QqBot::configure`] gives it settings.
pub struct QqBot {
    link: Link<Api>,
    store: Arc<dyn StateStore>,
    sender: Sender,
    downloads: Downloads,
    own_name: Mutex<String>,
}

/// Checks the AppID and the secret with QQ, and names the bot. This does not disturb one that is running.
pub async fn probe(config: &QqBotConfig) -> Result<String, PlatformError> {
    let api = Api::new(config)?;
    gateway::address(&api).await?;
    let bot = api.call(Method::GET, &["users", "@me"], None).await.unwrap_or_default();
    Ok(format!("{} (AppID {})", text_at(&bot, "/username"), api.app_id).trim_start().to_owned())
}

impl QqBotConfig {
    /// Checks the form of the settings. This makes no request.
    pub fn check(&self) -> Result<(), PlatformError> {
        Api::new(self).map(drop)
    }
}

impl QqBot {
    /// `store` keeps the gateway's session, so that the next start can resume it.
    pub fn new(store: Arc<dyn StateStore>) -> Self {
        let (link, sender, downloads, own_name) = Default::default();
        Self { link, store, sender, downloads, own_name }
    }

    /// Applies new settings at any time, or switches the adapter off. If it fails, the earlier ones stay.
    pub fn configure(&self, config: Option<&QqBotConfig>) -> Result<(), PlatformError> {
        let api = config.map(Api::new).transpose()?;
        self.link.configure(api.zip(config.map(|config| Pace::of_all(config.send_interval))));
        Ok(())
    }

    /// Ids differ for each bot, so this gives none for a chat of another AppID.
    fn api_for(&self, place: &Address) -> Option<Arc<Api>> {
        self.link.client().filter(|api| api.app_id == place.account)
    }
}

#[async_trait]
impl Adapter for QqBot {
    fn platform(&self) -> &str {
        PLATFORM
    }

    fn title(&self) -> &str {
        TITLE
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            max_chars: MAX_CHARS,
            formats_markdown: true,
            takes_one_picture: true,
            // QQ takes four or five replies, and a tool may have used one.
            max_messages_per_answer: 3,
            ..self.link.capabilities()
        }
    }

    fn problems(&self) -> Vec<LinkProblem> {
        self.link.problems()
    }

    async fn run(&self, events: EventSender) {
        let listen = |api, reconnector| {
            Gateway { api, events: &events, reconnector, own_name: &self.own_name }
                .run(Arc::clone(&self.store))
        };
        self.link.run(&events, listen).await;
    }

    async fn send(&self, to: &Address, message: &Outgoing) -> Result<Option<String>, SendError> {
        let api = self.api_for(to).ok_or(SendError::Offline)?;
        self.sender.send(&api, to, message).await
    }

    async fn was_sent(&self, to: &Address, send: &UnconfirmedSend<'_>) -> Delivery {
        let Some(api) = self.api_for(to) else { return Delivery::AskLater };
        self.sender.confirm(&api, to, send).await
    }

    async fn download(
        &self,
        from: &Address,
        file: &FileRef,
        max_bytes: usize,
    ) -> Result<Vec<u8>, DownloadError> {
        let api = self.api_for(from).ok_or_else(|| DownloadError::Failed(SWITCHED_OFF.into()))?;
        let url = file.url.as_deref().ok_or(MediaError::NoLink)?;
        Ok(self.downloads.fetch(url, &api.media_hosts(), max_bytes, TRANSFER_TIMEOUT).await?)
    }

    async fn recall(&self, place: &Address, id: &str) -> Result<(), String> {
        let api = self.api_for(place).ok_or(SWITCHED_OFF)?;
        self.sender.recall(&api, &place.chat, id).await
    }

    /// QQ answers this only for bots that it has allowed to ask.
    async fn group_name(&self, place: &Address) -> Option<String> {
        let group =
            self.api_for(place)?.call_in(&place.chat, Method::GET, &["info"], None).await.ok()?;
        Some(text_at(&group, "/group_name").to_owned())
    }

    /// Each message names its sender and their role, so only the bot itself is ever missing.
    async fn member(&self, place: &Address, user: &str) -> Option<Member> {
        let name = self.own_name.lock().clone();
        (user == place.account && !name.is_empty()).then(|| Member {
            id: user.to_owned(),
            name,
            is_moderator: false,
        })
    }
}
