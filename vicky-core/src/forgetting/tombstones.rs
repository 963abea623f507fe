//! Remembers who has been forgotten up to when, because the platform still has their messages.

use std::collections::HashMap;

use chrono::{DateTime, FixedOffset, Utc};
use serde::{Deserialize, Serialize};

use super::selection::Forgetting;
use crate::{
    agent::Agent,
    attachments::{Excerpt, Relation},
    identity::{ConversationId, ConversationKind, UserId},
    inbound::Inbound,
    store::StoreError,
};

/// Keys are a conversation, a line break and a person's id, which is empty for the agent itself.
const NAMESPACE: &str = "forgotten";

/// Past this, a tombstone's two oldest spans become one.
const MAX_SPANS: usize = 32;

/// Times in milliseconds since 1970. This is stored: add fields, and never rename one.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Tombstone {
    /// Messages from the first to the second time of any of these may have been erased.
    spans: Vec<(i64, i64)>,
    /// When the last erasing took place.
    erased_ms: i64,
}

impl Tombstone {
    fn add(&mut self, span: (i64, i64), erased_ms: i64) {
        self.erased_ms = erased_ms;
        self.spans.retain(|old| old.0 < span.0 || old.1 > span.1);
        self.spans.push(span);
        if self.spans.len() > MAX_SPANS {
            let oldest = self.spans.remove(0);
            if let Some(next) = self.spans.first_mut() {
                *next = (oldest.0.min(next.0), oldest.1.max(next.1));
            }
        }
    }
}

/// The times from which a conversation's messages may have been erased. It holds none of their words.
#[derive(Debug, Clone, Default)]
pub struct Forgotten(HashMap<String, Tombstone>);

impl Forgotten {
    fn tombstone(&self, user: Option<&UserId>) -> Option<&Tombstone> {
        self.0.get(user.map_or("", UserId::as_str))
    }

    /// Whether a message from between these times may have been erased. With no `user`, it is the
    /// agent's own.
    pub fn may_cover(
        &self,
        user: Option<&UserId>,
        earliest: DateTime<FixedOffset>,
        latest: DateTime<FixedOffset>,
    ) -> bool {
        let mut spans = self.tombstone(user).into_iter().flat_map(|tombstone| &tombstone.spans);
        spans.any(|(since_ms, until_ms)| {
            latest.timestamp_millis() >= *since_ms && earliest.timestamp_millis() <= *until_ms
        })
    }

    /// Whether an excerpt may have escaped an erasing on its way to the history. Chatter waits in
    /// memory, perhaps in another process, and a quote is fetched as soon as its message arrives.
    pub(crate) fn may_have_missed(&self, excerpt: &Excerpt, message: &Inbound) -> bool {
        let (user, sent_at) = (excerpt.sender(), excerpt.sent_at.unwrap_or(message.sent_at));
        (excerpt.relation == Relation::Overheard || self.has_erased_since(user, message))
            && (user.is_some() || excerpt.message_id().is_some())
            && self.may_cover(user, sent_at, sent_at)
    }

    /// Whether anything of `user` has been erased since a message arrived.
    pub(crate) fn has_erased_since(&self, user: Option<&UserId>, message: &Inbound) -> bool {
        self.tombstone(user).is_some_and(|it| message.sent_at.timestamp_millis() <= it.erased_ms)
    }
}

impl Agent {
    /// Tells a channel which messages it must not fetch from its platform for the model.
    ///
    /// [Unstable](crate#stability).
    pub async fn forgotten(&self, conversation: &ConversationId) -> Result<Forgotten, StoreError> {
        let prefix = format!("{conversation}\n");
        let read = |(key, json): (String, String)| {
            Some((key.strip_prefix(&prefix)?.to_owned(), serde_json::from_str(&json).ok()?))
        };
        let rows = self.state().list(NAMESPACE, &prefix).await?;
        Ok(Forgotten(rows.into_iter().filter_map(read).collect()))
    }

    /// After a recall the platform has dropped the message too, but it still has the answers.
    pub(super) async fn set_tombstones(
        &self,
        conversation: &ConversationId,
        forgetting: &Forgetting,
    ) -> Result<(), StoreError> {
        let has_platform =
            matches!(conversation.kind(), ConversationKind::Group | ConversationKind::Private);
        if !has_platform || (forgetting.is_recall() && forgetting.first_entry.is_none()) {
            return Ok(());
        }
        let (old, erased_ms) = (self.forgotten(conversation).await?, Utc::now().timestamp_millis());
        let people =
            forgetting.senders().into_iter().filter(|_| !forgetting.is_recall()).map(|user| {
                let since_ms =
                    if forgetting.takes_all_of(user) { 0 } else { forgetting.since_ms() };
                (Some(user), since_ms, forgetting.until_ms())
            });
        let answers = (None, forgetting.since_ms(), erased_ms);
        for (user, since_ms, until_ms) in Vec::from_iter(people.chain([answers])) {
            if since_ms > until_ms {
                continue;
            }
            let mut tombstone = old.tombstone(user).cloned().unwrap_or_default();
            tombstone.add((since_ms, until_ms), erased_ms);
            let key = format!("{conversation}\n{}", user.map_or("", UserId::as_str));
            let json = serde_json::to_string(&tombstone).map_err(StoreError::backend)?;
            self.state().put(NAMESPACE, &key, Some(&json)).await?;
        }
        Ok(())
    }
}
