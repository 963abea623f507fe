//! Writes a summary anew, after an erasing has taken it.
//!
//! The old text is gone, and is not shown even to the model that writes the new one. That is made
//! from the last summary which held nothing that went, and from the erased turns since.

use std::sync::Arc;

use super::{compaction::Summarised, output::Recipient};
use crate::{
    agent::{Agent, exchange::Exchange},
    history::{History, Message, Record, Room},
    identity::{ConversationId, Speaker},
    inbound::Inbound,
    store::StoreError,
};

/// Strangers can cause a new summary each hour, so it is made of at most this much.
const MAX_TOKENS: usize = 32_000;

/// Leaves any earlier summary, and the newest messages that fit into `tokens`.
fn keep_newest(messages: &mut Vec<Arc<Message>>, mut tokens: usize) {
    messages.reverse();
    messages.retain(|message| {
        tokens = tokens.saturating_sub(message.estimate_tokens());
        let fits = tokens > 0 || matches!(**message, Message::Summary(_));
        fits && !message.is_empty_placeholder()
    });
    messages.reverse();
}

impl Agent {
    /// The caller has the conversation's place in the queue.
    pub(crate) async fn renew_summary_of(&self, id: &ConversationId) -> Result<(), StoreError> {
        let mut history = match self.turns().histories.take(id) {
            Some(history) => history,
            None => self.turns().load_history(id).await?,
        };
        self.renew_summary(id, &mut history).await?;
        self.turns().histories.put(id.clone(), history);
        Ok(())
    }

    /// Does nothing unless the summary is missing, and has not been renewed within the hour. Says
    /// whether it has tried.
    pub(super) async fn renew_summary(
        &self,
        id: &ConversationId,
        history: &mut History,
    ) -> Result<bool, StoreError> {
        if !history.lacks_summary || !self.claim_new_summary(id).await? {
            return Ok(false);
        }
        let (whole, keep_from) = history.with_unsummarised_turns().await?;
        let exchange = Arc::new(Exchange::new(self, unasked(id, &whole), Recipient::sink(|_| {})));
        let (mut old, summary) = exchange.old_turns(&whole, keep_from);
        keep_newest(
            &mut old,
            Room::of(&exchange.settings, &exchange.inbound).tokens.min(MAX_TOKENS),
        );
        if old.is_empty() {
            history.append(Record::Summary { keep_from, summary, is_partial: false }).await?;
        } else if let Summarised::Failed(error) =
            exchange.summarise_into(history, keep_from, &old, summary, false).await?
        {
            tracing::warn!("{id} has no summary for now, because a new one failed: {error}");
            self.retry_new_summary(id).await?;
        }
        Ok(true)
    }
}

/// A message in the name of whoever spoke last. Nobody has asked, so no person's budget pays.
fn unasked(id: &ConversationId, history: &History) -> Inbound {
    let mut inbound = Inbound::new(id.clone(), Speaker::member("program"), "");
    if let Some(last) = history.last_turn().first() {
        inbound.speaker = last.speaker.clone();
        inbound.sent_at = inbound.sent_at.with_timezone(last.sent_at.offset());
    }
    inbound.unasked()
}
