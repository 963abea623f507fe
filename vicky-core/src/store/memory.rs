//! A store that lasts as long as the process.

use std::{
    collections::{BTreeMap, HashMap, btree_map},
    sync::Arc,
};

use async_trait::async_trait;
use parking_lot::Mutex;

use crate::{
    identity::ConversationId,
    store::{Entry, EntryId, ErasableStore, StateStore, Store, StoreError},
};

/// Keeps all in memory and drops nothing by itself: for tests and short-lived programs.
/// Clones share their contents.
#[derive(Debug, Clone, Default)]
pub struct InMemoryStore {
    entries: Arc<Mutex<HashMap<ConversationId, BTreeMap<EntryId, Entry>>>>,
    state: Arc<Mutex<BTreeMap<(String, String), String>>>,
}

#[async_trait]
impl Store for InMemoryStore {
    fn state_store(&self) -> Option<Arc<dyn StateStore>> {
        Some(Arc::new(self.clone()))
    }

    fn erasable(&self) -> Option<&dyn ErasableStore> {
        Some(self)
    }

    async fn remove(&self, conversation: &ConversationId) -> Result<(), StoreError> {
        self.entries.lock().remove(conversation);
        Ok(())
    }

    async fn append(&self, conversation: &ConversationId, entry: Entry) -> Result<(), StoreError> {
        match self.entries.lock().entry(conversation.clone()).or_default().entry(entry.id) {
            btree_map::Entry::Occupied(_) => Err(StoreError::Conflict),
            btree_map::Entry::Vacant(place) => {
                place.insert(entry);
                Ok(())
            }
        }
    }

    async fn ancestors(
        &self,
        conversation: &ConversationId,
        from: Option<EntryId>,
        limit: u32,
    ) -> Result<Vec<Entry>, StoreError> {
        let conversations = self.entries.lock();
        let Some(entries) = conversations.get(conversation) else { return Ok(Vec::new()) };
        let first = match from {
            Some(id) => entries.get(&id),
            None => entries.values().next_back(),
        };
        let path = std::iter::successors(first, |entry| entries.get(&entry.parent?));
        Ok(path.take(limit as usize).cloned().collect())
    }

    async fn landmarks(
        &self,
        conversation: &ConversationId,
        before: EntryId,
        limit: u32,
    ) -> Result<Vec<Entry>, StoreError> {
        let conversations = self.entries.lock();
        let entries = conversations.get(conversation).into_iter().flat_map(|it| it.values().rev());
        Ok(entries
            .filter(|it| it.is_landmark && it.id < before)
            .take(limit as usize)
            .cloned()
            .collect())
    }
}

impl InMemoryStore {
    fn with_entries<T: Default>(
        &self,
        conversation: &ConversationId,
        apply: impl FnOnce(&mut BTreeMap<EntryId, Entry>) -> T,
    ) -> Result<T, StoreError> {
        Ok(self.entries.lock().get_mut(conversation).map(apply).unwrap_or_default())
    }
}

#[async_trait]
impl ErasableStore for InMemoryStore {
    async fn conversation_after(&self, name: &str) -> Result<Option<(String, i64)>, StoreError> {
        let conversations = self.entries.lock();
        let firsts = conversations.iter().filter_map(|(id, entries)| {
            Some((id.to_string(), entries.first_key_value()?.1.created_ms))
        });
        Ok(firsts.filter(|(other, _)| other.as_str() > name).min())
    }

    async fn last_before(
        &self,
        conversation: &ConversationId,
        time_ms: i64,
    ) -> Result<EntryId, StoreError> {
        self.with_entries(conversation, |entries| {
            entries.values().rfind(|entry| entry.created_ms < time_ms).map_or(0, |entry| entry.id)
        })
    }

    async fn entries_after(
        &self,
        conversation: &ConversationId,
        after: EntryId,
        limit: u32,
    ) -> Result<Vec<Entry>, StoreError> {
        self.with_entries(conversation, |entries| {
            entries
                .range(after + 1..)
                .take(limit as usize)
                .map(|(_, entry)| entry.clone())
                .collect()
        })
    }

    async fn replace(
        &self,
        conversation: &ConversationId,
        old: &Entry,
        body: &str,
    ) -> Result<bool, StoreError> {
        self.with_entries(conversation, |entries| {
            let entry = entries.get_mut(&old.id).filter(|entry| entry.body == old.body);
            entry.map(|entry| body.clone_into(&mut entry.body)).is_some()
        })
    }

    async fn delete(
        &self,
        conversation: &ConversationId,
        ids: Vec<EntryId>,
    ) -> Result<(), StoreError> {
        self.with_entries(conversation, |entries| {
            for id in ids {
                entries.remove(&id);
            }
        })
    }
}

#[async_trait]
impl StateStore for InMemoryStore {
    async fn get(&self, namespace: &str, key: &str) -> Result<Option<String>, StoreError> {
        Ok(self.state.lock().get(&(namespace.to_owned(), key.to_owned())).cloned())
    }

    async fn swap(
        &self,
        namespace: &str,
        key: &str,
        old: Option<&str>,
        new: Option<&str>,
    ) -> Result<bool, StoreError> {
        let (mut state, place) = (self.state.lock(), (namespace.to_owned(), key.to_owned()));
        if state.get(&place).map(String::as_str) != old {
            return Ok(false);
        }
        match new {
            Some(new) => state.insert(place, new.to_owned()),
            None => state.remove(&place),
        };
        Ok(true)
    }

    async fn list(
        &self,
        namespace: &str,
        prefix: &str,
    ) -> Result<Vec<(String, String)>, StoreError> {
        let state = self.state.lock();
        let from = state.range((namespace.to_owned(), prefix.to_owned())..);
        let found =
            from.take_while(|((space, key), _)| space == namespace && key.starts_with(prefix));
        Ok(found.map(|((_, key), value)| (key.clone(), value.clone())).collect())
    }
}
