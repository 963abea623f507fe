//! Those who wait for the next message of one person, or for the next that a filter accepts.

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

/// Says whether a message is the awaited one. It must not block.
pub type MessageFilter = Box<dyn Fn(&Inbound) -> bool + Send + Sync>;

struct Filtered {
    conversation: ConversationId,
    accepts: MessageFilter,
    listener: oneshot::Sender<Inbound>,
}

#[derive(Default)]
pub(crate) struct Listeners {
    by_person: Mutex<HashMap<(ConversationId, UserId), oneshot::Sender<Inbound>>>,
    /// Oldest first.
    filtered: Mutex<Vec<Filtered>>,
}

impl Listeners {
    pub(crate) fn add(&self, conversation: ConversationId, user: UserId) -> NextMessage {
        let (listener, next) = oneshot::channel();
        let mut listeners = self.by_person.lock();
        listeners.retain(|_, listener| !listener.is_closed());
        listeners.insert((conversation, user), listener);
        NextMessage(next)
    }

    pub(crate) fn add_filtered(
        &self,
        conversation: ConversationId,
        accepts: MessageFilter,
    ) -> NextMessage {
        let (listener, next) = oneshot::channel();
        let mut filtered = self.filtered.lock();
        filtered.retain(|waiting| !waiting.listener.is_closed());
        filtered.push(Filtered { conversation, accepts, listener });
        NextMessage(next)
    }

    /// Hands over a message, and says whether someone was waiting for its speaker.
    pub(crate) fn offer(&self, inbound: &Inbound) -> bool {
        let mut listeners = self.by_person.lock();
        !listeners.is_empty()
            && listeners
                .remove(&(inbound.conversation.clone(), inbound.speaker.id.clone()))
                .is_some_and(|listener| listener.send(inbound.clone()).is_ok())
    }

    /// Hands a message to the listener that has waited longest for such a one, if any has.
    pub(crate) fn offer_to_filters(&self, inbound: &Inbound) -> bool {
        let mut filtered = self.filtered.lock();
        filtered.retain(|waiting| !waiting.listener.is_closed());
        let position = filtered.iter().position(|waiting| {
            waiting.conversation == inbound.conversation && (waiting.accepts)(inbound)
        });
        position.is_some_and(|position| {
            filtered.remove(position).listener.send(inbound.clone()).is_ok()
        })
    }
}
