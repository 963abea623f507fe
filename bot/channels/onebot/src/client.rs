//! The settings and the links, through which the adapter and the tools reach QQ.

use std::sync::Arc;

use tokio::sync::watch;

use vicky_chat::link::Downloads;

use crate::{accounts::Accounts, config::OneBotConfig, error::ActionError, qq::Qq};

#[derive(Default)]
pub(crate) struct Client {
    pub(crate) config: watch::Sender<Arc<OneBotConfig>>,
    pub(crate) accounts: Accounts,
    pub(crate) downloads: Downloads,
}

impl Client {
    pub(crate) fn config(&self) -> Arc<OneBotConfig> {
        Arc::clone(&self.config.borrow())
    }

    /// That account, or with none, any.
    pub(crate) fn qq(&self, account: Option<&str>) -> Result<Qq, ActionError> {
        let (account, link) = self.accounts.link(account).ok_or(ActionError::Offline)?;
        Ok(Qq::new(account, link, self.config().action_timeout))
    }
}
