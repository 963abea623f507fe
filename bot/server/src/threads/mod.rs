//! Keeps all that the console's own chats and the test group have shown, so that a reload loses nothing.
//!
//! The history has only what the model reads, and the chat log only text. A thread is what a chat
//! platform would keep: the messages with their pictures and files.

mod erasing;
mod item;
mod recorder;

use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use chrono::{DateTime, Utc};
use parking_lot::Mutex;
use tokio_util::task::TaskTracker;
use vicky_core::{Agent, ConversationId, StatePage, StateStore, StoreError};

pub use self::erasing::ThreadEraser;
pub(crate) use self::{
    item::{File, Item, Kind},
    recorder::Recorder,
};
use crate::{feed::moment, sessions::test_group, settings::CONSOLE_NAMESPACE};

/// A thread keeps about this many of its newest items.
pub(crate) const MAX_ITEMS: usize = 1000;
/// Past this, a thread's oldest pictures and files go.
const MAX_FILE_BYTES: usize = 64 << 20;
const ITEMS_BETWEEN_TRIMS: u64 = 50;
/// While the database is down, further items are not kept.
const MAX_UNWRITTEN: usize = 1000;

pub(crate) struct Threads {
    store: Arc<dyn StateStore>,
    last_id: AtomicU64,
    written: AtomicU64,
    unwritten: Mutex<VecDeque<(ConversationId, Item)>>,
    /// Held while the waiting items are written, so that they keep their order.
    writing: tokio::sync::Mutex<()>,
    /// The writes that a shutdown waits for.
    pub(crate) tasks: TaskTracker,
}

/// Keys are those of [`key_of`], and values are items as JSON.
fn items_of(chat: &ConversationId) -> String {
    format!("console-thread/{chat}")
}

/// Keys are those of [`file_key`], and values are base64.
fn files_of(chat: &ConversationId) -> String {
    format!("console-files/{chat}")
}

/// The store reads keys in rising order, so a newer item has a lower key.
fn key_of(id: u64) -> String {
    format!("{:016x}", u64::MAX - id)
}

fn file_key(id: u64, index: usize) -> String {
    format!("{}.{index}", key_of(id))
}

/// Deletes what the console's chats and the test group have shown before a time.
pub async fn prune_threads(agent: &Agent, before: DateTime<Utc>) -> Result<(), StoreError> {
    let threads = Threads::new(Arc::clone(agent.state()));
    let newest_to_go = key_of(before.timestamp_micros().try_into().unwrap_or_default());
    let mut chats = agent.stored_conversations().await?;
    chats.retain(|chat| chat.namespace() == Some(CONSOLE_NAMESPACE));
    for chat in chats.into_iter().chain([test_group()]) {
        threads.remove_from(&chat, |_, key| key >= newest_to_go.as_str()).await?;
    }
    Ok(())
}

impl Threads {
    pub(crate) fn new(store: Arc<dyn StateStore>) -> Self {
        let (last_id, written, unwritten, writing, tasks) = Default::default();
        Self { store, last_id, written, unwritten, writing, tasks }
    }

    fn with_new_id(&self, item: Item) -> Item {
        self.last_id.fetch_max(moment(), Relaxed);
        Item { id: self.last_id.fetch_add(1, Relaxed), ..item }
    }

    /// Stores an item, and gives its id.
    pub(crate) async fn add(&self, chat: &ConversationId, item: Item) -> Result<u64, StoreError> {
        let item = self.with_new_id(item);
        self.write(chat, &item).await?;
        Ok(item.id)
    }

    /// Has an item stored soon. It does not block.
    pub(crate) fn add_soon(self: &Arc<Self>, chat: &ConversationId, item: Item) {
        let mut unwritten = self.unwritten.lock();
        if unwritten.len() < MAX_UNWRITTEN {
            unwritten.push_back((chat.clone(), self.with_new_id(item)));
        }
        let threads = Arc::clone(self);
        self.tasks.spawn(async move {
            if let Err(error) = threads.flush().await {
                tracing::warn!("a message of the console waits for the database: {error}");
            }
        });
    }

    async fn flush(&self) -> Result<(), StoreError> {
        let _writing = self.writing.lock().await;
        let first = || self.unwritten.lock().front().cloned();
        while let Some((chat, item)) = first() {
            self.write(&chat, &item).await?;
            self.unwritten.lock().pop_front();
        }
        Ok(())
    }

    async fn write(&self, chat: &ConversationId, item: &Item) -> Result<(), StoreError> {
        for (index, file) in item.files.iter().enumerate() {
            if let Some(data) = &file.data {
                self.store.put(&files_of(chat), &file_key(item.id, index), Some(data)).await?;
                self.trim_files(chat).await?;
            }
        }
        let json = serde_json::to_string(item).map_err(StoreError::backend)?;
        self.store.put(&items_of(chat), &key_of(item.id), Some(&json)).await?;
        if self.written.fetch_add(1, Relaxed).is_multiple_of(ITEMS_BETWEEN_TRIMS) {
            self.remove_from(chat, |place, _| place >= MAX_ITEMS).await?;
        }
        Ok(())
    }

    async fn trim_files(&self, chat: &ConversationId) -> Result<(), StoreError> {
        let files = files_of(chat);
        while self.store.size(&files).await?.1 > MAX_FILE_BYTES {
            let Some(oldest) = self.store.keys(&files).await?.pop() else { break };
            self.store.put(&files, &oldest, None).await?;
        }
        Ok(())
    }

    /// Removes the newest item for whose place and key `is_too_old` holds and all older ones, with
    /// their files.
    async fn remove_from(
        &self,
        chat: &ConversationId,
        is_too_old: impl Fn(usize, &str) -> bool,
    ) -> Result<(), StoreError> {
        let keys = self.store.keys(&items_of(chat)).await?;
        let kept =
            keys.iter().enumerate().take_while(|(place, key)| !is_too_old(*place, key)).count();
        let Some(first) = keys.get(kept) else { return Ok(()) };
        for key in self.store.keys(&files_of(chat)).await?.iter().filter(|key| *key >= first) {
            self.store.put(&files_of(chat), key, None).await?;
        }
        for key in keys.iter().skip(kept) {
            self.store.put(&items_of(chat), key, None).await?;
        }
        Ok(())
    }

    pub(crate) async fn clear(&self, chat: &ConversationId) -> Result<(), StoreError> {
        self.flush().await?;
        // No key comes after this one.
        for namespace in [items_of(chat), files_of(chat)] {
            self.store.discard_before(&namespace, "g").await?;
        }
        Ok(())
    }

    pub(crate) async fn remove(
        &self,
        chat: &ConversationId,
        item: &Item,
    ) -> Result<(), StoreError> {
        for index in 0..item.files.len() {
            self.store.put(&files_of(chat), &file_key(item.id, index), None).await?;
        }
        self.store.put(&items_of(chat), &key_of(item.id), None).await
    }

    /// Up to `limit` of the items before the one with that id, or of the newest. The newest is first.
    pub(crate) async fn page(
        &self,
        chat: &ConversationId,
        before: Option<u64>,
        limit: usize,
    ) -> Result<Vec<Item>, StoreError> {
        self.flush().await?;
        let after = before.map(key_of);
        let page = StatePage {
            prefix: "",
            after: after.as_deref(),
            max_entries: limit,
            max_bytes: usize::MAX,
        };
        let rows = self.store.page(&items_of(chat), page).await?;
        Ok(rows.iter().filter_map(|(_, json)| serde_json::from_str(json).ok()).collect())
    }

    pub(crate) async fn item(
        &self,
        chat: &ConversationId,
        id: u64,
    ) -> Result<Option<Item>, StoreError> {
        let json = self.store.get(&items_of(chat), &key_of(id)).await?;
        Ok(json.and_then(|json| serde_json::from_str(&json).ok()))
    }

    /// The bytes of an item's file, in base64.
    pub(crate) async fn file(
        &self,
        chat: &ConversationId,
        id: u64,
        index: usize,
    ) -> Result<Option<String>, StoreError> {
        self.store.get(&files_of(chat), &file_key(id, index)).await
    }
}
