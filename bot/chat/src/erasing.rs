//! Erases from the outbox, the chat log and the traces.
//!
//! Some records are written late: a turn's trace once its last answer has gone out, and an answer's
//! log entry once the platform has confirmed it. Whoever holds such a record follows [`Erasings`],
//! and applies those that have come meanwhile before writing it.

use std::sync::Arc;

use tokio::sync::{
    RwLock, RwLockReadGuard,
    broadcast::{self, error::TryRecvError},
};
use vicky_core::{
    Agent, ConversationId, StoreError, async_trait,
    forgetting::{Eraser, Forgetting},
};

use crate::components::Components;

/// A holder that is further behind drops its record.
const MAX_BEHIND: usize = 256;

type Erasing = (ConversationId, Arc<Forgetting>);

/// Announces each erasing. It keeps one only for as long as a holder has yet to read it.
pub(crate) struct Erasings {
    sender: broadcast::Sender<Erasing>,
    /// Is held for writing from an announcement until the stores are erased.
    lock: RwLock<()>,
}

impl Default for Erasings {
    fn default() -> Self {
        Self { sender: broadcast::Sender::new(MAX_BEHIND), lock: RwLock::default() }
    }
}

impl Erasings {
    pub(crate) fn follow(&self, chat: &ConversationId) -> LaterErasings {
        LaterErasings { chat: chat.clone(), receiver: self.sender.subscribe() }
    }

    /// Hold this from [`LaterErasings::take`] to the end of the write, so that no erasing slips between.
    pub(crate) async fn pause(&self) -> RwLockReadGuard<'_, ()> {
        self.lock.read().await
    }
}

/// The erasings of one chat since [`Erasings::follow`].
pub(crate) struct LaterErasings {
    chat: ConversationId,
    receiver: broadcast::Receiver<Erasing>,
}

impl LaterErasings {
    /// Gives those since the last call, or none if some were missed.
    pub(crate) fn take(&mut self) -> Option<Vec<Arc<Forgetting>>> {
        let mut taken = Some(Vec::new());
        loop {
            match (self.receiver.try_recv(), &mut taken) {
                (Ok((chat, forgetting)), Some(taken)) if chat == self.chat => {
                    taken.push(forgetting)
                }
                (Ok(_), _) => {}
                (Err(TryRecvError::Lagged(_)), _) => taken = None,
                (Err(_), _) => return taken,
            }
        }
    }
}

pub(crate) struct ChatEraser(pub(crate) Arc<Components>);

#[async_trait]
impl Eraser for ChatEraser {
    async fn search(
        &self,
        chat: &ConversationId,
        forgetting: &mut Forgetting,
    ) -> Result<(), StoreError> {
        if self.0.platforms.of(chat).is_none() {
            return Ok(());
        }
        self.0.log.search(chat, forgetting).await
    }

    async fn erase(
        &self,
        _: &Agent,
        chat: &ConversationId,
        forgetting: &Arc<Forgetting>,
    ) -> Result<(), StoreError> {
        let Components { platforms, outbox, erasings, log, traces, failures, .. } = &*self.0;
        if platforms.of(chat).is_none() {
            return Ok(());
        }
        outbox.erase(chat, forgetting).await?;
        let _erasing = erasings.lock.write().await;
        erasings.sender.send((chat.clone(), Arc::clone(forgetting))).ok();
        log.erase(chat, forgetting).await?;
        failures.erase(chat, forgetting).await?;
        traces.erase(chat, forgetting).await
    }
}
