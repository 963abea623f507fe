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

/// Times in milliseconds since 1970. This is stored: add fields, and never rename one.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Tombstone {
    /// Messages from this span may have been erased.
    since_ms: i64,
    until_ms: i64,
    /// When the last erasing took place.
    erased_ms: i64,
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
        self.tombstone(user).is_some_and(|tombstone| {
            latest.timestamp_millis() >= tombstone.since_ms
                && earliest.timestamp_millis() <= tombstone.until_ms
        })
    }

    /// Whether an excerpt may have escaped an erasing on its way to the history. Chatter waits in
    /// memory, perhaps in another process, and a quote is fetched as soon as its message arrives.
    pub(crate) fn may_have_missed(&self, excerpt: &Excerpt, message: &Inbound) -> bool {
        let user = excerpt.sender();
        let is_early = |tombstone: &Tombstone| {
            excerpt.relation == Relation::Overheard
                || message.sent_at.timestamp_millis() <= tombstone.erased_ms
        };
        let sent_at = excerpt.sent_at.unwrap_or(message.sent_at);
        self.tombstone(user).is_some_and(is_early) && self.may_cover(user, sent_at, sent_at)
    }
}

impl Agent {
    /// Tells a channel which messages it must not fetch from its platform for the model.
    #[doc(hidden)]
    pub async fn forgotten(&self, conversation: &ConversationId) -> Result<Forgotten, StoreError> {
        let prefix = format!("{conversation}\n");
        let read = |(key, json): (String, String)| {
            Some((key.strip_prefix(&prefix)?.to_owned(), serde_json::from_str(&json).ok()?))
        };
        let rows = self.state().list(NAMESPACE, &prefix).await?;
        Ok(Forgotten(rows.into_iter().filter_map(read).collect()))
    }

    /// A recall needs no tombstone, because the platform has dropped that message too.
    pub(super) async fn set_tombstones(
        &self,
        conversation: &ConversationId,
        forgetting: &Forgetting,
    ) -> Result<(), StoreError> {
        let has_platform =
            matches!(conversation.kind(), ConversationKind::Group | ConversationKind::Private);
        if forgetting.is_recall() || !has_platform {
            return Ok(());
        }
        let (old, erased_ms) = (self.forgotten(conversation).await?, Utc::now().timestamp_millis());
        let people = forgetting.senders().into_iter().map(|user| {
            let since_ms = if forgetting.takes_all_of(user) { 0 } else { forgetting.since_ms() };
            (Some(user), since_ms, forgetting.until_ms())
        });
        let answers = (None, forgetting.since_ms(), erased_ms);
        for (user, since_ms, until_ms) in Vec::from_iter(people.chain([answers])) {
            if since_ms > until_ms {
                continue;
            }
            let mut tombstone = Tombstone { since_ms, until_ms, erased_ms };
            if let Some(old) = old.tombstone(user) {
                tombstone.since_ms = since_ms.min(old.since_ms);
                tombstone.until_ms = until_ms.max(old.until_ms);
            }
            let key = format!("{conversation}\n{}", user.map_or("", UserId::as_str));
            let json = serde_json::to_string(&tombstone).map_err(StoreError::backend)?;
            self.state().put(NAMESPACE, &key, Some(&json)).await?;
        }
        Ok(())
    }
}
