//! Sending to a conversation outside any turn.

use std::sync::Arc;

use crate::{
    content::Content,
    identity::{ConversationId, UserId},
};

/// A way to post in a conversation unasked. Channels implement it; scripts and jobs use it.
pub trait Messenger: Send + Sync + 'static {
    /// Queues `content` for `to`, without blocking. Messages for one conversation keep their order.
    fn send(&self, to: &ConversationId, content: Content) -> Result<(), SendError>;

    /// Like [`Messenger::send`], as a late answer to `user`, who may be heard where others are not.
    fn answer(
        &self,
        to: &ConversationId,
        _user: &UserId,
        content: Content,
    ) -> Result<(), SendError> {
        self.send(to, content)
    }
}

impl<T: Messenger + ?Sized> Messenger for Arc<T> {
    fn send(&self, to: &ConversationId, content: Content) -> Result<(), SendError> {
        (**self).send(to, content)
    }

    fn answer(
        &self,
        to: &ConversationId,
        user: &UserId,
        content: Content,
    ) -> Result<(), SendError> {
        (**self).answer(to, user, content)
    }
}

/// Why a message was not queued.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SendError {
    /// No running channel serves that conversation.
    #[error("no running channel reaches {0}")]
    Unreachable(ConversationId),
    /// The operator has not allowed the agent there.
    #[error("the bot is not allowed in {0}")]
    NotAllowed(ConversationId),
    /// Too many messages are already waiting.
    #[error("too many messages are waiting to go to {0}")]
    Full(ConversationId),
}
