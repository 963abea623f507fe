//! The latest entries of each chat, in memory.

use std::{collections::VecDeque, num::NonZeroUsize, sync::Arc};

use lru::LruCache;
use vicky_core::ConversationId;

use super::entry::Entry;

pub(super) const MAX_PER_CHAT: usize = 200;
const MAX_IN_ALL: usize = 4096;
const MAX_RECALLED: NonZeroUsize = NonZeroUsize::MIN.saturating_add(1023);

pub(super) struct Recent {
    /// Each chat's entries, oldest first.
    chats: LruCache<ConversationId, VecDeque<Arc<Entry>>>,
    count: usize,
    /// Messages that were taken back, and may still be in the inbox or in the store. Each has its
    /// entry until the erasing has read that.
    recalled: LruCache<(ConversationId, String), Option<Arc<Entry>>>,
}

impl Default for Recent {
    fn default() -> Self {
        Self { chats: LruCache::unbounded(), count: 0, recalled: LruCache::sparse(MAX_RECALLED) }
    }
}

impl Recent {
    pub(super) fn is_recalled(&self, entry: &Entry) -> bool {
        entry
            .inbound
            .id
            .as_ref()
            .is_some_and(|id| self.has_recalled(&entry.inbound.conversation, id))
    }

    pub(super) fn has_recalled(&self, chat: &ConversationId, id: &str) -> bool {
        !self.recalled.is_empty() && self.recalled.contains(&(chat.clone(), id.to_owned()))
    }

    pub(super) fn insert(&mut self, entry: Arc<Entry>) {
        if self.is_recalled(&entry) {
            return;
        }
        let entries =
            self.chats.get_or_insert_mut(entry.inbound.conversation.clone(), VecDeque::new);
        let is_earlier = |other: &Arc<Entry>| other.inbound.sent_at <= entry.inbound.sent_at;
        let place = entries.iter().rposition(is_earlier).map_or(0, |index| index + 1);
        entries.insert(place, entry);
        if entries.len() > MAX_PER_CHAT {
            entries.pop_front();
        } else {
            self.count += 1;
        }
        // The chat that has been quiet longest gives way.
        if self.count > MAX_IN_ALL
            && let Some((_, quietest)) = self.chats.iter_mut().next_back()
        {
            self.count -= usize::from(quietest.pop_front().is_some());
            if quietest.is_empty() {
                self.chats.pop_lru();
            }
        }
    }

    /// Removes the newest entry of a chat for which `is_wanted` holds.
    pub(super) fn take(
        &mut self,
        chat: &ConversationId,
        is_wanted: impl Fn(&Entry) -> bool,
    ) -> Option<Arc<Entry>> {
        let entries = self.chats.peek_mut(chat)?;
        let taken = entries.remove(entries.iter().rposition(|entry| is_wanted(entry))?)?;
        self.count -= 1;
        Some(taken)
    }

    /// Says whether the message was in memory.
    pub(super) fn recall(&mut self, chat: &ConversationId, id: &str) -> bool {
        let entry = std::iter::from_fn(|| self.take(chat, |entry| entry.has_id(id))).last();
        let was_known = entry.is_some();
        let recalled = self.recalled.get_or_insert_mut((chat.clone(), id.to_owned()), || None);
        *recalled = entry.or(recalled.take());
        was_known
    }

    /// Gives up the entries of these recalled messages.
    pub(super) fn take_recalled(
        &mut self,
        chat: &ConversationId,
        ids: &[String],
    ) -> Vec<Arc<Entry>> {
        let take = |id: &String| self.recalled.peek_mut(&(chat.clone(), id.clone()))?.take();
        ids.iter().filter_map(take).collect()
    }

    pub(super) fn of(&self, chat: &ConversationId) -> impl DoubleEndedIterator<Item = &Arc<Entry>> {
        self.chats.peek(chat).into_iter().flatten()
    }

    /// The entries of all chats, oldest first.
    pub(super) fn all(&self) -> Vec<Arc<Entry>> {
        let mut all = Vec::from_iter(self.chats.iter().flat_map(|(_, entries)| entries).cloned());
        all.sort_by_key(|entry| entry.inbound.sent_at);
        all
    }
}
