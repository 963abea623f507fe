//! The adapter, which follows the settings and hands each job to its module.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Map, json};
use vicky_chat::{
    Adapter, Address, Capabilities, Chat, DownloadError, EventSender, FileRef, LinkProblem, Member,
    Message, Outgoing, SendError,
    link::{Downloads, Link, Pace, PlatformError, first_text},
};
use vicky_core::{StateStore, async_trait, net::Hosts};

use crate::{
    api::{Api, context_of},
    config::{PLATFORM, SatoriConfig, TITLE},
    events, incoming,
    login::Login,
    media, writing,
};

const NO_LOGIN: &str = "the Satori server does not have that login now";

/// The adapter for Satori. It is switched off until [`Satori::configure`] gives it settings.
pub struct Satori {
    link: Link<Api>,
    store: Arc<dyn StateStore>,
    downloads: Downloads,
    /// The settings that hold without a new connection.
    config: Mutex<Option<SatoriConfig>>,
}

/// Connects once, and names the server's logins. This does not disturb a bot that is running.
pub async fn probe(config: &SatoriConfig) -> Result<String, PlatformError> {
    let api = Api::new(config)?;
    events::connect(&api, None).await?;
    let logins = events::describe_logins(&api);
    if api.logins.lock().iter().any(|login| login.is_online) {
        return Ok(logins);
    }
    Err(PlatformError::Settings(format!(
        "the server answers, but no bot is online there ({logins})"
    )))
}

impl SatoriConfig {
    /// Checks the form of the settings. This makes no request.
    pub fn check(&self) -> Result<(), PlatformError> {
        Api::new(self).map(drop)
    }
}

impl Satori {
    /// `store` keeps the number of the last event, so that the next start can resume from it.
    pub fn new(store: Arc<dyn StateStore>) -> Self {
        let (link, downloads, config) = Default::default();
        Self { link, store, downloads, config }
    }

    /// Applies new settings at any time, or switches the adapter off. If it fails, the earlier ones stay.
    pub fn configure(&self, config: Option<&SatoriConfig>) -> Result<(), PlatformError> {
        let api = config.map(Api::new).transpose()?;
        self.link.configure(api.zip(config.map(|config| Pace::of_all(config.send_interval))));
        *self.config.lock() = config.cloned();
        Ok(())
    }

    fn media_hosts(&self) -> Hosts {
        let config = self.config.lock();
        let named = config.iter().flat_map(|config| &config.media_hosts).map(String::as_str);
        Hosts::new(named.chain(["*"])).map_or_else(|_| Hosts::public(), Hosts::trusting_names)
    }

    fn login(&self, account: &str) -> Option<(Arc<Api>, Login)> {
        let api = self.link.client()?;
        api.login(account).map(|login| (api, login))
    }
}

#[async_trait]
impl Adapter for Satori {
    fn platform(&self) -> &str {
        PLATFORM
    }

    fn title(&self) -> &str {
        TITLE
    }

    fn capabilities(&self) -> Capabilities {
        let usual = self.link.capabilities();
        let max_chars =
            self.config.lock().as_ref().map_or(usual.max_chars, |config| config.max_chars);
        Capabilities { max_chars, ..usual }
    }

    fn problems(&self) -> Vec<LinkProblem> {
        self.link.problems()
    }

    fn can_reach(&self, account: &str, chat: &Chat) -> bool {
        self.login(account).is_some_and(|(_, login)| login.own(&chat.id).is_some())
    }

    async fn run(&self, events: EventSender) {
        let listen =
            |api, reconnector| events::run(api, Arc::clone(&self.store), &events, reconnector);
        self.link.run(&events, listen).await;
    }

    /// A platform may make several messages of one. This gives the id of the first.
    async fn send(&self, to: &Address, message: &Outgoing) -> Result<Option<String>, SendError> {
        let online = self.login(&to.account).filter(|(_, login)| login.is_online);
        let (api, login) = online.ok_or(SendError::Offline)?;
        let channel = api.channel_of(&login, to).await.map_err(PlatformError::before_posting)?;
        let content = writing::write(&api, &login, &self.downloads, message).await?;
        let mut fields = Map::from_iter([
            ("channel_id".into(), channel.into()),
            ("content".into(), content.into()),
        ]);
        fields.extend(
            context_of(to).get("referrer").map(|referrer| ("referrer".into(), referrer.clone())),
        );
        let posted = api.call(&login, "message.create", &fields.into()).await?;
        Ok(first_text(&posted, &["/0/id"]).map(str::to_owned))
    }

    async fn download(
        &self,
        from: &Address,
        file: &FileRef,
        max_bytes: usize,
    ) -> Result<Vec<u8>, DownloadError> {
        let (api, login) =
            self.login(&from.account).ok_or_else(|| DownloadError::Failed(NO_LOGIN.into()))?;
        media::download(&api, &login, &self.downloads, &self.media_hosts(), &file.id, max_bytes)
            .await
    }

    async fn avatar(&self, place: &Address) -> Option<FileRef> {
        let (api, login) = self.login(&place.account)?;
        let user = api
            .call(&login, "user.get", &json!({ "user_id": login.own(&place.chat.id)? }))
            .await
            .ok()?;
        Some(media::file_ref(Some(first_text(&user, &["/avatar"])?.to_owned()), None, "avatar"))
    }

    async fn recall(&self, place: &Address, id: &str) -> Result<(), String> {
        let (api, login) = self.login(&place.account).ok_or(NO_LOGIN)?;
        let recall = async {
            let message =
                json!({ "channel_id": api.channel_of(&login, place).await?, "message_id": id });
            api.call(&login, "message.delete", &message).await
        };
        recall.await.map(drop).map_err(|error| error.to_string())
    }

    async fn message(&self, from: &Address, id: &str) -> Option<Message> {
        let (api, login) = self.login(&from.account)?;
        let channel = api.channel_of(&login, from).await.ok()?;
        let wanted = json!({ "channel_id": channel, "message_id": id });
        let found = api.call(&login, "message.get", &wanted).await.ok()?;
        // Some platforms find a message by its id alone, in whichever chat it is.
        first_text(&found, &["/channel/id"]).filter(|its_channel| *its_channel == channel)?;
        let sender = incoming::member(&found, &login).unwrap_or_default();
        Some(incoming::message(&found, &sender, &login).0)
    }

    async fn group_name(&self, place: &Address) -> Option<String> {
        let (api, login) = self.login(&place.account)?;
        let id = login.own(&place.chat.id)?;
        // Where a group has only one channel, the name may be that of its guild.
        for (method, fields) in
            [("channel.get", json!({ "channel_id": id })), ("guild.get", json!({ "guild_id": id }))]
        {
            if let Ok(found) = api.call(&login, method, &fields).await
                && let Some(name) = first_text(&found, &["/name"])
            {
                return Some(name.to_owned());
            }
        }
        None
    }

    async fn member(&self, place: &Address, user: &str) -> Option<Member> {
        let (api, login) = self.login(&place.account)?;
        if user == place.account {
            let bot = Member { id: user.to_owned(), name: login.name, is_moderator: false };
            return Some(bot).filter(|bot| !bot.name.is_empty());
        }
        let (context, channel) =
            (context_of(place), login.own(&place.chat.id).filter(|_| place.chat.is_group())?);
        let guild = first_text(&context, &["/guild"]).unwrap_or(channel);
        let wanted = json!({ "guild_id": guild, "user_id": login.own(user)? });
        let found = api.call(&login, "guild.member.get", &wanted).await.ok()?;
        incoming::member(&json!({ "member": found }), &login)
    }
}
