//! Those who wait for one person's next message.

use std::{
    collections::HashMap,
    pin::Pin,
    task::{Context, Poll},
};

use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::{
    identity::{ConversationId, UserId},
    inbound::Inbound,
};

/// Resolves to a person's next message, or to none if someone else has begun to wait for it.
/// Dropping it ends the wait.
#[derive(Debug)]
pub struct NextMessage(oneshot::Receiver<Inbound>);

impl Future for NextMessage {
    type Output = Option<Inbound>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.0).poll(context).map(Result::ok)
    }
}

#[derive(Default)]
pub(crate) struct Listeners(Mutex<HashMap<(ConversationId, UserId), oneshot::Sender<Inbound>>>);

impl Listeners {
    pub(crate) fn add(&self, conversation: ConversationId, user: UserId) -> NextMessage {
        let (listener, next) = oneshot::channel();
        let mut listeners = self.0.lock();
        listeners.retain(|_, listener| !listener.is_closed());
        listeners.insert((conversation, user), listener);
        NextMessage(next)
    }

    /// Hands over a message, and says whether someone was waiting for it.
    pub(crate) fn offer(&self, inbound: &Inbound) -> bool {
        let mut listeners = self.0.lock();
        !listeners.is_empty()
            && listeners
                .remove(&(inbound.conversation.clone(), inbound.speaker.id.clone()))
                .is_some_and(|listener| listener.send(inbound.clone()).is_ok())
    }
}
