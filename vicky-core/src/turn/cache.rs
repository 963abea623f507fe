//! The contexts of recent conversations, so that a turn need not read the store.

use lru::LruCache;
use parking_lot::Mutex;

use crate::{history::History, identity::ConversationId};

const MAX_CONVERSATIONS: usize = 1024;
const MAX_TOKENS: usize = 2_000_000;

/// A turn takes its context out and puts it back when it ends well. After an abort or a failure
/// nothing is put back, and the store alone says what happened.
pub(crate) struct HistoryCache(Mutex<Cached>);

struct Cached {
    histories: LruCache<ConversationId, History>,
    tokens: usize,
}

impl Default for HistoryCache {
    fn default() -> Self {
        Self(Mutex::new(Cached { histories: LruCache::unbounded(), tokens: 0 }))
    }
}

impl HistoryCache {
    pub(crate) fn take(&self, conversation: &ConversationId) -> Option<History> {
        let mut cached = self.0.lock();
        let history = cached.histories.pop(conversation)?;
        cached.tokens -= history.weight();
        Some(history)
    }

    pub(crate) fn put(&self, conversation: ConversationId, history: History) {
        let mut cached = self.0.lock();
        cached.tokens += history.weight();
        cached.tokens -= cached.histories.put(conversation, history).map_or(0, |old| old.weight());
        while (cached.histories.len() > MAX_CONVERSATIONS || cached.tokens > MAX_TOKENS)
            && let Some((_, oldest)) = cached.histories.pop_lru()
        {
            cached.tokens -= oldest.weight();
        }
    }
}
