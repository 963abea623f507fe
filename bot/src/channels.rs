//! Joins the chat platforms and the HTTP server into one channel for the agent.

use std::sync::Arc;

use vicky_chat::{Adapter, Capabilities, ChatLayer, ChatStores};
use vicky_core::{
    Admission, Content, ConversationId, Inbound, Messenger, SendError, Sink, StoreError, Tool,
    UserId, Venue, async_trait,
    coordination::{Channel, Opened, Queued},
};
use vicky_onebot::OneBot;
use vicky_qqbot::QqBot;
use vicky_satori::Satori;
use vicky_server::{Server, TestGroup};
use vicky_telegram::Telegram;

use crate::{
    added_adapters::AddedAdapters,
    config::{Config, Loaded},
    recall::document_worker,
    storage::Storage,
    wiring,
};

/// The chat layer with its adapters. A further built-in platform is added here and in [`Config::platform_sections`].
#[derive(Clone)]
pub(crate) struct ChatPlatforms {
    pub(crate) layer: ChatLayer,
    pub(crate) onebot: OneBot,
    pub(crate) telegram: Arc<Telegram>,
    pub(crate) added: Arc<AddedAdapters>,
    pub(crate) test_group: Arc<TestGroup>,
    qq_bot: Arc<QqBot>,
    satori: Arc<Satori>,
}

impl ChatPlatforms {
    /// All platforms are off until they are [configured](Self::configure).
    pub(crate) fn new(storage: &Storage, added: AddedAdapters) -> Self {
        let onebot = OneBot::new(Arc::clone(&storage.state));
        let stores = ChatStores {
            state: Arc::clone(&storage.state),
            outbox: storage.outbox(),
            chat_log: storage.chat_log(),
        };
        let telegram = Arc::new(Telegram::default());
        let qq_bot = Arc::new(QqBot::new(Arc::clone(&storage.state)));
        let satori = Arc::new(Satori::new(Arc::clone(&storage.state)));
        let test_group = Arc::new(TestGroup::new(Arc::clone(&storage.state)));
        let mut adapters: Vec<Arc<dyn Adapter>> = vec![
            Arc::new(onebot.clone()),
            Arc::clone(&telegram) as _,
            Arc::clone(&qq_bot) as _,
            Arc::clone(&satori) as _,
        ];
        adapters.extend(added.all.iter().cloned());
        adapters.push(Arc::clone(&test_group) as _);
        let layer = ChatLayer::new(stores, adapters, document_worker());
        Self { layer, onebot, telegram, added: Arc::new(added), test_group, qq_bot, satori }
    }

    pub(crate) fn configure(&self, files: &Loaded, config: &Config) {
        self.onebot.configure(wiring::onebot(config));
        for outcome in [
            self.telegram.configure(config.telegram_adapter()),
            self.qq_bot.configure(config.qq_bot_adapter().as_ref()),
            self.satori.configure(config.satori_adapter().as_ref()),
        ] {
            if let Err(error) = outcome {
                tracing::error!("a channel keeps its old settings: {error}");
            }
        }
        if let Err(error) = self.added.configure(config) {
            tracing::error!("an adapter has refused its new settings: {error}");
        }
        let (title, capabilities) = self.first_platform(config);
        self.test_group.imitate(title, capabilities);
        self.test_group.set_language(config.language.into());
        let mut settings = wiring::chats(files, config);
        settings.platforms.retain(|(name, _)| !self.added.lacks_settings(name));
        self.layer.configure(settings);
    }

    /// The title and the capabilities of the first built-in platform that is on, or else those of QQ.
    fn first_platform(&self, config: &Config) -> (&'static str, Capabilities) {
        let others = [
            (config.qq_bot.is_some(), vicky_qqbot::TITLE, self.qq_bot.capabilities()),
            (config.telegram.is_some(), "Telegram", self.telegram.capabilities()),
            (config.satori.is_some(), vicky_satori::TITLE, self.satori.capabilities()),
        ];
        match others.into_iter().find(|(is_on, ..)| *is_on && !config.has_qq()) {
            Some((_, title, capabilities)) => (title, capabilities),
            None => ("QQ", self.onebot.capabilities()),
        }
    }

    pub(crate) fn tools(&self) -> Vec<Arc<dyn Tool>> {
        [self.layer.tools(), self.onebot.tools(self.layer.tool_services())].concat()
    }
}

/// Takes what no message has asked for to the channel that serves its conversation.
#[derive(Clone)]
pub(crate) struct Channels {
    pub(crate) chats: ChatLayer,
    pub(crate) server: Server,
}

impl Channels {
    fn messenger(&self, chat: &ConversationId) -> &dyn Messenger {
        if Server::serves(chat) { &self.server } else { &self.chats }
    }

    fn venue(&self, chat: &ConversationId) -> &dyn Venue {
        if Server::serves(chat) { &self.server } else { &self.chats }
    }
}

impl Messenger for Channels {
    fn send(&self, to: &ConversationId, content: Content) -> Result<(), SendError> {
        self.messenger(to).send(to, content)
    }

    fn answer(
        &self,
        to: &ConversationId,
        user: &UserId,
        content: Content,
    ) -> Result<(), SendError> {
        self.messenger(to).answer(to, user, content)
    }
}

impl Venue for Channels {
    fn admit(&self, due: &Inbound) -> Admission {
        self.venue(&due.conversation).admit(due)
    }

    fn sink(&self, inbound: &mut Inbound) -> Box<dyn Sink> {
        self.venue(&inbound.conversation).sink(inbound)
    }

    fn route(&self, due: &Inbound) -> Option<String> {
        self.venue(&due.conversation).route(due)
    }
}

/// Takes each message of the inbox back to the channel that its route names.
pub(crate) struct ByRoute {
    pub(crate) chats: Arc<dyn Channel>,
    pub(crate) server: Arc<dyn Channel>,
}

#[async_trait]
impl Channel for ByRoute {
    fn routes(&self) -> Vec<String> {
        [self.server.routes(), self.chats.routes()].concat()
    }

    async fn open(&self, message: &Queued) -> Result<Option<Opened>, StoreError> {
        let channel =
            if self.server.routes().contains(&message.route) { &self.server } else { &self.chats };
        channel.open(message).await
    }
}
