//! What all parts of the channel share.

use std::sync::Arc;

use tokio::sync::watch;
use tokio_util::task::TaskTracker;
use vicky_core::{ConversationId, Inbound, StateStore, ToolContext, TraceArchive};

use crate::{
    ActionError, OneBotConfig, accounts::Accounts, alerts::Alerts, breaker::Breaker,
    chat_log::ChatLog, media::Media, outbox::Outbox, qq::Qq, requests::Requests,
};

pub(crate) struct Hub {
    pub(crate) config: watch::Sender<Arc<OneBotConfig>>,
    pub(crate) accounts: Accounts,
    pub(crate) outbox: Outbox,
    pub(crate) log: ChatLog,
    pub(crate) traces: TraceArchive,
    pub(crate) requests: Requests,
    pub(crate) media: Media,
    pub(crate) breaker: Breaker,
    pub(crate) alerts: Alerts,
    pub(crate) started: tokio::time::Instant,
    /// Sends and writes that a shutdown waits for.
    pub(crate) tasks: TaskTracker,
}

impl Hub {
    pub(crate) fn new(config: OneBotConfig, store: Arc<dyn StateStore>) -> Self {
        Self {
            config: watch::Sender::new(Arc::new(config)),
            accounts: Accounts::new(),
            outbox: Outbox::default(),
            log: ChatLog::default(),
            traces: TraceArchive::new(Arc::clone(&store)),
            requests: Requests::new(store),
            media: Media::default(),
            breaker: Breaker::default(),
            alerts: Alerts::default(),
            started: tokio::time::Instant::now(),
            tasks: TaskTracker::new(),
        }
    }

    pub(crate) fn config(&self) -> Arc<OneBotConfig> {
        Arc::clone(&self.config.borrow())
    }

    /// That account, or with none, any.
    pub(crate) fn qq(&self, account: Option<&str>) -> Result<Qq, ActionError> {
        let (account, link) = self.accounts.link(account).ok_or(ActionError::Offline)?;
        Ok(Qq::new(account, link, self.config().action_timeout))
    }

    /// The account to act through in `chat`: that which was spoken to, unless another serves it.
    pub(crate) fn qq_for(
        &self,
        context: &ToolContext,
        chat: &ConversationId,
    ) -> Result<Qq, ActionError> {
        let Inbound { conversation: here, route, .. } = context.inbound();
        let elsewhere =
            Some(chat).filter(|chat| *chat != here).and_then(|chat| self.accounts.serving(chat));
        let account = elsewhere.or_else(|| route.clone()).or_else(|| self.accounts.serving(here));
        self.qq(account.as_deref())
    }
}
