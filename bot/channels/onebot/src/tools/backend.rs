//! What the tools act through.

use std::sync::Arc;

use vicky_chat::{Chat, ToolServices};
use vicky_core::{ConversationId, ToolContext};

use crate::{client::Client, error::ActionError, qq::Qq};

pub(super) struct Backend {
    pub(super) client: Arc<Client>,
    pub(super) chats: ToolServices,
}

impl Backend {
    /// The account to act through in `chat`.
    pub(super) fn qq_for(
        &self,
        context: &ToolContext,
        chat: &ConversationId,
    ) -> Result<Qq, ActionError> {
        self.client.qq(self.chats.account_for(context, chat).as_deref())
    }
}

/// QQ's ids are the same for the agent as for QQ.
pub(super) fn on_qq(chat: &ConversationId) -> Chat {
    chat.group_id().map_or_else(|| Chat::private(chat.key()), Chat::group)
}
