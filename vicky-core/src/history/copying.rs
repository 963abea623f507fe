//! Contexts that begin with messages from elsewhere.

use std::sync::Arc;

use super::{History, Message, Record, UserMessage};
use crate::{
    inbound::Inbound,
    overrides::Earlier,
    store::{EntryId, InMemoryStore, StoreError},
};

impl History {
    /// One that lasts as long as it is held, or for a question, as long as that can be approved.
    pub(crate) async fn supplied(
        inbound: &Inbound,
        context: &[Earlier],
    ) -> Result<Self, StoreError> {
        let store = inbound.question().map_or_else(InMemoryStore::default, |it| it.scratch.clone());
        let mut history = Self::load(Arc::new(store), inbound.conversation.clone()).await?;
        if history.head.is_some() {
            return Ok(history);
        }
        // Some providers want a person to speak first.
        for message in context.iter().skip_while(|it| matches!(it, Earlier::Answered(_))) {
            let record = match message {
                Earlier::Said(text) => Record::User(UserMessage::of(inbound, text.clone())),
                Earlier::Answered(text) if text.trim().is_empty() => continue,
                Earlier::Answered(text) => Record::Assistant {
                    text: text.clone(),
                    is_spoken: true,
                    knew_secrets: false,
                    calls: Vec::new(),
                    replay: None,
                },
            };
            history.append(record).await?;
        }
        Ok(history)
    }

    /// The context up to the end of a turn, or all of it. It gives none if that turn is not in it.
    pub(crate) fn until(&self, turn: Option<EntryId>) -> Option<Vec<Arc<Message>>> {
        let mut end = EntryId::MAX;
        if let Some(turn) = turn {
            let mut later = self.turns().map(|it| it.id).skip_while(|id| *id != turn);
            end = later.next().map(|_| later.next().unwrap_or(end))?;
        }
        Some(self.items.iter().filter(|it| it.id < end).map(|it| Arc::clone(&it.message)).collect())
    }

    pub(crate) async fn extend(&mut self, messages: &[Arc<Message>]) -> Result<(), StoreError> {
        for message in messages {
            let record = match Message::clone(message) {
                Message::User(user) => Record::User(user),
                Message::Notice(text) => Record::Notice { text },
                Message::Summary(summary) => {
                    Record::Summary { keep_from: self.next_id(), summary, is_partial: false }
                }
                Message::Assistant(step) => Record::Assistant {
                    text: step.text,
                    is_spoken: step.is_spoken,
                    knew_secrets: step.knew_secrets,
                    calls: step.calls.into_iter().map(|it| it.call).collect(),
                    replay: step.replay,
                },
            };
            self.append(record).await?;
            for (call, answered) in message.calls().iter().enumerate() {
                self.append(Record::Outcome { call, outcome: answered.outcome.clone() }).await?;
            }
        }
        Ok(())
    }
}
