//! Deletes old entries that no present context needs.

use std::collections::{BTreeSet, HashSet};

use chrono::{DateTime, Utc};

use super::{
    PAGE, Record,
    reading::{Reach, read_context},
};
use crate::{
    agent::Agent,
    identity::{ConversationId, UserId},
    store::{Entry, EntryId, StoreError},
};

/// Keys are conversations. Each value lists, as JSON, the people whose words have been pruned there.
/// A summary may still hold those words, and nothing else would tell a forgetting so.
const NAMESPACE: &str = "pruned";

/// What a pruning has deleted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Pruned {
    /// The number of turns.
    pub turns: usize,
    /// The number of conversations that they were in.
    pub conversations: usize,
}

fn people_in(json: Option<&str>) -> BTreeSet<UserId> {
    json.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
}

async fn change_people(
    agent: &Agent,
    conversation: &ConversationId,
    change: impl Fn(&mut BTreeSet<UserId>),
) -> Result<(), StoreError> {
    let key = conversation.to_string();
    loop {
        let old = agent.state().get(NAMESPACE, &key).await?;
        let mut people = people_in(old.as_deref());
        change(&mut people);
        let new = serde_json::to_string(&people).map_err(StoreError::backend)?;
        let new = (!people.is_empty()).then_some(new);
        if new == old || agent.state().swap(NAMESPACE, &key, old.as_deref(), new.as_deref()).await?
        {
            return Ok(());
        }
    }
}

/// The people whose words have been pruned from a conversation.
pub(super) async fn people_of(
    agent: &Agent,
    conversation: &ConversationId,
) -> Result<BTreeSet<UserId>, StoreError> {
    Ok(people_in(agent.state().get(NAMESPACE, &conversation.to_string()).await?.as_deref()))
}

/// Notes that no summary holds the words of these people any more.
pub(super) async fn forget_pruned(
    agent: &Agent,
    conversation: &ConversationId,
    people: &BTreeSet<UserId>,
) -> Result<(), StoreError> {
    change_people(agent, conversation, |pruned| pruned.retain(|user| !people.contains(user))).await
}

fn senders_in(record: &Record) -> Vec<UserId> {
    let Record::User(message) = record else { return Vec::new() };
    let speaker = (!message.is_erased).then_some(&message.speaker.id);
    message.excerpts.iter().filter_map(|it| it.sender()).chain(speaker).cloned().collect()
}

impl Agent {
    /// Deletes the turns from before that time, in all sessions, except those in a present context.
    /// Turns may run meanwhile, also in other processes.
    pub async fn prune_history(&self, before: DateTime<Utc>) -> Result<Pruned, StoreError> {
        let (store, before_ms) = (self.erasable_store()?, before.timestamp_millis());
        let (mut pruned, mut name) = (Pruned::default(), String::new());
        while let Some((next, first_ms)) = store.conversation_after(&name).await? {
            name = next;
            let Some(conversation) = name.parse().ok().filter(|_| first_ms < before_ms) else {
                continue;
            };
            match self.prune_conversation(&conversation, before_ms).await {
                Ok(turns) => {
                    pruned.turns += turns;
                    pruned.conversations += usize::from(turns > 0);
                }
                // Nobody can say what its context needs.
                Err(error @ StoreError::Corrupt { .. }) => {
                    tracing::warn!("the history of {conversation} is not pruned: {error}");
                }
                Err(error) => return Err(error),
            }
        }
        Ok(pruned)
    }

    /// Gives the number of turns that it has deleted.
    async fn prune_conversation(
        &self,
        conversation: &ConversationId,
        before_ms: i64,
    ) -> Result<usize, StoreError> {
        let store = self.erasable_store()?;
        let last_old = store.last_before(conversation, before_ms).await?;
        let context = read_context(&*self.turns().store, conversation, Reach::Context).await?;
        let needed: HashSet<EntryId> = context.records.iter().map(|(id, _)| *id).collect();
        // A session's landmark names it, and stays for as long as one of its entries does.
        let mut landmark: Option<EntryId> = None;
        let (mut after, mut turns) = (0, 0);
        while after < last_old {
            let page = store.entries_after(conversation, after, PAGE).await?;
            after = page.last().map_or(last_old, |entry| entry.id);
            let (mut deleted, mut people) = (Vec::new(), BTreeSet::new());
            let mut parent_of_context: Option<&Entry> = None;
            for entry in page.iter().take_while(|entry| entry.id <= last_old) {
                let record = Record::read(entry).unwrap_or(Record::Erased);
                let is_needed = needed.contains(&entry.id);
                if let Record::Session { .. } = record {
                    deleted.extend(landmark.take());
                    landmark = (!is_needed).then_some(entry.id);
                    continue;
                }
                if is_needed {
                    landmark = None;
                    if context.parent != Some(entry.id) || matches!(record, Record::Erased) {
                        continue;
                    }
                    parent_of_context = Some(entry);
                } else {
                    deleted.push(entry.id);
                }
                turns += usize::from(matches!(&record, Record::User(it) if !it.joins_turn));
                people.extend(senders_in(&record));
            }
            change_people(self, conversation, |pruned| pruned.extend(people.clone())).await?;
            if let Some(entry) = parent_of_context {
                store.replace(conversation, entry, &Record::Erased.to_json()?).await?;
            }
            store.delete(conversation, deleted).await?;
        }
        let next = store.entries_after(conversation, last_old, 1).await?;
        if next.first().is_some_and(|it| matches!(Record::read(it), Ok(Record::Session { .. }))) {
            store.delete(conversation, Vec::from_iter(landmark)).await?;
        }
        Ok(turns)
    }
}
