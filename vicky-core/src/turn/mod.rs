//! One turn: the loop, the prompt, compaction, output and delegation.

mod cache;
mod calls;
pub(crate) mod compaction;
pub(crate) mod delegation;
pub(crate) mod folding;
mod joining_in;
mod listening;
pub(crate) mod output;
mod progress;
pub(crate) mod prompt;
mod renewal;
mod request;
mod resuming;
mod running;

use std::sync::Arc;

use self::{cache::HistoryCache, delegation::Delegates};
pub(crate) use self::{
    resuming::Resumption,
    running::{Opening, take},
};
use crate::{
    history::History,
    identity::ConversationId,
    inbound::Inbound,
    store::{Store, StoreError},
    tool::ToolsMemo,
};

/// What outlasts a turn: the histories, and the sub-agents that are at work.
pub(crate) struct Turns {
    pub(crate) store: Arc<dyn Store>,
    pub(crate) histories: HistoryCache,
    pub(crate) delegates: Delegates,
    tool_tokens: ToolsMemo<usize>,
}

impl Turns {
    pub(crate) fn new(store: Arc<dyn Store>) -> Self {
        let (histories, delegates, tool_tokens) = Default::default();
        Self { store, histories, delegates, tool_tokens }
    }

    pub(crate) async fn load_history(&self, id: &ConversationId) -> Result<History, StoreError> {
        History::load(Arc::clone(&self.store), id.clone()).await
    }

    async fn history_for(&self, inbound: &Inbound) -> Result<History, StoreError> {
        match inbound.own_context() {
            Some(context) => History::supplied(inbound, context).await,
            None => self.load_history(&inbound.conversation).await,
        }
    }
}
