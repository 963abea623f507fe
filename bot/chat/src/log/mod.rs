//! The chat log: each chat's messages, with why they did or did not wake the bot.
//!
//! Memory has the latest messages of all chats, heard or not. The store has those that were heard and
//! the bot's own, and of their text only what the hooks let through. It is written in batches, by the
//! node that has handled a message.

mod answer;
mod entry;
mod erasing;
mod recent;

use std::{
    convert::Infallible,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use chrono::{TimeDelta, Utc};
use parking_lot::Mutex;
use tokio::sync::Notify;
use vicky_core::{
    ConversationId, StoreError, UserId,
    coordination::{ChatLogRow, ChatLogStore},
    forgetting::Forgotten,
};

use self::recent::{MAX_PER_CHAT, Recent};
pub(crate) use self::{
    answer::{Addressee, Answer},
    entry::{Entry, Source},
    erasing::may_be_forgotten,
};
use crate::{ids::Ids, message::Address, outbox::Outcome, settings::LiveSettings, wake::Verdict};

/// A crash loses the entries of at most this time.
const BATCH_INTERVAL: Duration = Duration::from_secs(1);
/// While the database is down, further entries stay only in memory.
const MAX_UNSAVED: usize = 65_536;
const MAX_ROWS_PER_WRITE: usize = 1024;
const MAX_ROWS_PER_READ: usize = 500;
const MAX_READ_OF_ALL_CHATS: u32 = 1000;
/// A place in the log that comes after all rows.
const NEWEST: (i64, &str) = (i64::MAX, "");

#[derive(Default)]
struct Unsaved {
    entries: Vec<Arc<Entry>>,
    recalled: Vec<(ConversationId, String)>,
}

pub(crate) struct ChatLog {
    store: Arc<dyn ChatLogStore>,
    settings: LiveSettings,
    recent: Mutex<Recent>,
    unsaved: Mutex<Unsaved>,
    has_unsaved: Notify,
    /// Held during a write, so that an earlier state of an entry cannot replace a later one.
    writing: tokio::sync::Mutex<()>,
}

impl ChatLog {
    pub(crate) fn new(store: Arc<dyn ChatLogStore>, settings: LiveSettings) -> Self {
        let (recent, unsaved, has_unsaved, writing) = Default::default();
        Self { store, settings, recent, unsaved, has_unsaved, writing }
    }

    /// Adds an entry to memory. It takes the place of the notice that has announced its file.
    pub(crate) fn add(&self, entry: &Arc<Entry>) {
        let mut recent = self.recent.lock();
        let is_its_notice = |old: &Entry| old.inbound.id.is_none() && old.has_same_upload(entry);
        if entry.file_names().next().is_some()
            && let Some(notice) = recent.take(&entry.inbound.conversation, is_its_notice)
        {
            entry.inherit(&notice);
        }
        recent.insert(Arc::clone(entry));
    }

    /// Adds the notice of an upload, unless the upload is known. Some platforms send a message with
    /// the file too, before or after the notice, and some do not.
    pub(crate) fn add_upload_notice(&self, notice: Entry) {
        let mut recent = self.recent.lock();
        let is_known = |old: &Arc<Entry>| {
            old.parts == notice.parts || (old.inbound.id.is_some() && old.has_same_upload(&notice))
        };
        if !recent.of(&notice.inbound.conversation).any(is_known) {
            recent.insert(Arc::new(notice));
        }
    }

    /// Like [`Self::add`], in the place of any entry with the same id.
    pub(crate) fn replace(&self, entry: &Arc<Entry>) {
        if let Some(id) = &entry.inbound.id {
            self.recent.lock().take(&entry.inbound.conversation, |old| old.has_id(id));
        }
        self.add(entry);
    }

    /// Has the next batch store an entry as it then is.
    pub(crate) fn save(&self, entry: &Arc<Entry>) {
        if entry.source() == Source::Unheard
            || self.settings.now().chat_log_days == 0
            || entry.is_unsaved.swap(true, Relaxed)
        {
            return;
        }
        let entries = &mut self.unsaved.lock().entries;
        if entries.len() < MAX_UNSAVED {
            entries.push(Arc::clone(entry));
            self.has_unsaved.notify_one();
        }
    }

    /// Notes that an answer has not surely arrived, for a message whose handling is over.
    pub(crate) async fn note_lost_answer(
        &self,
        chat: &ConversationId,
        id: &str,
        outcome: &Outcome,
    ) {
        let note = outcome.in_words(self.settings.now().language);
        let add = async {
            self.write().await?;
            let mut rows = self.store.find(chat, vec![id.to_owned()]).await?;
            for row in &mut rows {
                entry::note_lost_answer(row, outcome.has_arrived(), note.clone());
            }
            self.store.write(rows, Vec::new()).await
        };
        if let Err(error) = add.await {
            tracing::warn!("a note on a message in {chat} was not stored: {error}");
        }
        // From now on the stored entry is read, which has the note.
        if let Some(entry) = self.find_recent(chat, |entry| entry.has_id(id)) {
            entry.is_opened.store(false, Relaxed);
        }
    }

    /// Removes a message that was taken back. If only the store has it, it is hidden at once, and its
    /// row stays until the erasing has read when it was said.
    pub(crate) fn recall(&self, chat: &ConversationId, id: &str) {
        if !self.recent.lock().recall(chat, id) {
            return;
        }
        let recalled = &mut self.unsaved.lock().recalled;
        if recalled.len() < MAX_UNSAVED {
            recalled.push((chat.clone(), id.to_owned()));
            self.has_unsaved.notify_one();
        }
    }

    pub(crate) fn is_recalled(&self, chat: &ConversationId, id: &str) -> bool {
        self.recent.lock().has_recalled(chat, id)
    }

    /// The newest entry of a chat in memory for which `is_wanted` holds.
    pub(crate) fn find_recent(
        &self,
        chat: &ConversationId,
        is_wanted: impl Fn(&Entry) -> bool,
    ) -> Option<Arc<Entry>> {
        self.recent.lock().of(chat).rfind(|entry| is_wanted(entry)).cloned()
    }

    /// What a person was called when they last spoke in a chat, if memory has that.
    pub(crate) fn name_of(&self, chat: &ConversationId, user: &UserId) -> Option<String> {
        let is_theirs = |entry: &Entry| {
            entry.inbound.speaker.id == *user && !entry.inbound.speaker.name.is_empty()
        };
        self.find_recent(chat, is_theirs).map(|entry| entry.inbound.speaker.name.clone())
    }

    /// Where a person's latest message in a chat came from, if memory has one.
    pub(crate) fn last_place_of(
        &self,
        ids: &Ids,
        chat: &ConversationId,
        user: &UserId,
    ) -> Option<Address> {
        let is_theirs =
            |entry: &Entry| entry.inbound.speaker.id == *user && entry.inbound.route.is_some();
        Some(ids.address(chat, self.find_recent(chat, is_theirs)?.inbound.route.as_deref()))
    }

    /// Whether a chat has had any message since `question`, besides answers to it.
    pub(crate) fn has_moved_on_from(&self, chat: &ConversationId, question: &str) -> bool {
        let is_about_it = |entry: &Entry| {
            entry.has_id(question)
                || matches!(entry.addressees.as_slice(), [only] if only.question.as_deref() == Some(question))
        };
        let last = self.find_recent(chat, |entry| {
            entry.inbound.id.is_some() && entry.verdict() != Verdict::Reminder
        });
        last.is_none_or(|last| !is_about_it(&last))
    }

    /// Up to `count` of a chat's newest entries in memory, oldest first.
    pub(crate) fn last(&self, chat: &ConversationId, count: usize) -> Vec<Arc<Entry>> {
        let mut entries = Vec::from_iter(self.recent.lock().of(chat).rev().take(count).cloned());
        entries.reverse();
        entries
    }

    /// The entries in memory of one chat, or of all, oldest first.
    pub(crate) fn recent(&self, chat: Option<&ConversationId>) -> Vec<Arc<Entry>> {
        let recent = self.recent.lock();
        chat.map_or_else(|| recent.all(), |chat| recent.of(chat).cloned().collect())
    }

    /// The entries with these ids. Where the store fails, memory alone answers.
    pub(crate) async fn find(&self, chat: &ConversationId, ids: &[&str]) -> Vec<Arc<Entry>> {
        self.find_trusting(chat, ids, Entry::is_screened).await
    }

    /// Like [`Self::find`], for showing them to the model. Another process may have erased from a
    /// message that memory still has whole.
    pub(crate) async fn find_to_show(
        &self,
        chat: &ConversationId,
        ids: &[&str],
        forgotten: &Forgotten,
    ) -> Vec<Arc<Entry>> {
        let is_current = |entry: &Entry| entry.is_screened() && !entry.may_be_covered_by(forgotten);
        let mut found = self.find_trusting(chat, ids, is_current).await;
        self.drop_doubtful(&mut found, forgotten);
        found
    }

    /// Without a stored log, nothing tells which of a forgotten person's messages are left.
    pub(crate) fn drop_doubtful(&self, entries: &mut Vec<Arc<Entry>>, forgotten: &Forgotten) {
        if self.settings.now().chat_log_days == 0 {
            entries.retain(|entry| !entry.may_be_covered_by(forgotten));
        }
    }

    /// Asks the store for each message, unless memory has an entry for which `is_current` holds.
    async fn find_trusting(
        &self,
        chat: &ConversationId,
        ids: &[&str],
        is_current: impl Fn(&Entry) -> bool,
    ) -> Vec<Arc<Entry>> {
        let in_memory = ids.iter().filter_map(|id| self.find_recent(chat, |old| old.has_id(id)));
        let mut found = Vec::from_iter(in_memory);
        let is_settled = |id: &str| found.iter().any(|old| old.has_id(id) && is_current(old));
        let missing =
            Vec::from_iter(ids.iter().filter(|id| !is_settled(id)).map(|id| (*id).into()));
        if !missing.is_empty() && self.settings.now().chat_log_days > 0 {
            for stored in self.entries_of(self.store.find(chat, missing).await) {
                found.retain(|old| old.inbound.id != stored.inbound.id);
                found.push(stored);
            }
        }
        found
    }

    /// The latest entries of one chat, or of all, oldest first.
    pub(crate) async fn latest(&self, chat: Option<&ConversationId>) -> Vec<Arc<Entry>> {
        if self.settings.now().chat_log_days > 0 {
            let limit = if chat.is_some() { MAX_PER_CHAT as u32 } else { MAX_READ_OF_ALL_CHATS };
            let stored = self.entries_of(self.store.rows_before(chat, NEWEST, limit).await);
            let mut recent = self.recent.lock();
            for entry in stored.into_iter().rev() {
                let (chat, id) = (&entry.inbound.conversation, &entry.inbound.id);
                // Only the process that has handled a message knows more of it than the store.
                let known = recent.of(chat).rfind(|old| old.inbound.id == *id);
                if !entry.is_erased() && known.is_some_and(|old| old.is_opened.load(Relaxed)) {
                    continue;
                }
                if let Some(old) = recent.take(chat, |old| old.inbound.id == *id) {
                    entry.inherit(&old);
                }
                recent.insert(entry);
            }
        }
        self.recent(chat)
    }

    /// Up to `limit` of a chat's latest entries, oldest first. Unlike [`Self::latest`], it reaches
    /// further back than memory does, and leaves memory as it is.
    pub(crate) async fn read_back(
        &self,
        chat: &ConversationId,
        limit: usize,
    ) -> Result<Vec<Arc<Entry>>, StoreError> {
        if self.settings.now().chat_log_days == 0 {
            return Ok(self.last(chat, limit));
        }
        self.write().await?;
        let limit = limit.try_into().unwrap_or(u32::MAX);
        let mut rows = self.store.rows_before(Some(chat), NEWEST, limit).await?;
        rows.reverse();
        let mut entries = Vec::new();
        while !rows.is_empty() {
            entries.extend(
                self.entries_of(Ok(rows.drain(..rows.len().min(MAX_ROWS_PER_READ)).collect())),
            );
            tokio::task::yield_now().await;
        }
        Ok(entries)
    }

    /// A page of the stored entries of one chat, or of all, that come before a time and an id. The
    /// newest is first. If older ones may follow, it also gives the time and the id that they precede.
    pub(crate) async fn page_before(
        &self,
        chat: Option<&ConversationId>,
        before: (i64, &str),
    ) -> Result<(Vec<Arc<Entry>>, Option<(i64, String)>), StoreError> {
        let rows = self.store.rows_before(chat, before, MAX_ROWS_PER_READ as u32).await?;
        let last =
            rows.get(MAX_ROWS_PER_READ - 1).filter(|row| row.time_us >= self.oldest_kept_us());
        let next = last.map(|row| (row.time_us, row.id.clone()));
        Ok((self.entries_of(Ok(rows)), next))
    }

    /// Each chat that has stored entries, with the time of its newest in microseconds since 1970.
    pub(crate) async fn chats(&self) -> Result<Vec<(ConversationId, i64)>, StoreError> {
        self.write().await?;
        let (mut chats, oldest) = (self.store.conversations().await?, self.oldest_kept_us());
        chats.retain(|(_, newest)| *newest >= oldest);
        Ok(chats)
    }

    /// The first stored entries of a chat from that time on.
    pub(crate) async fn first_since(&self, chat: &ConversationId, time_ms: i64) -> Vec<Arc<Entry>> {
        let after = (time_ms.saturating_mul(1000), "");
        self.entries_of(self.store.rows_after(chat, after, MAX_ROWS_PER_READ as u32).await)
    }

    fn entries_of(&self, rows: Result<Vec<ChatLogRow>, StoreError>) -> Vec<Arc<Entry>> {
        let rows = rows.inspect_err(|error| tracing::warn!("the chat log was not read: {error}"));
        let (settings, oldest) = (self.settings.now(), self.oldest_kept_us());
        let kept = rows.unwrap_or_default().into_iter().filter(|row| row.time_us >= oldest);
        let mut entries = Vec::from_iter(kept.filter_map(|row| Entry::from_row(row, &settings)));
        let recent = self.recent.lock();
        entries.retain(|entry| !recent.is_recalled(entry));
        entries.into_iter().map(Arc::new).collect()
    }

    fn oldest_kept_us(&self) -> i64 {
        let kept = TimeDelta::days(self.settings.now().chat_log_days.into());
        Utc::now().checked_sub_signed(kept).map_or(i64::MIN, |oldest| oldest.timestamp_micros())
    }

    pub(crate) async fn discard_old(&self) -> Result<(), StoreError> {
        self.store.discard_older(self.oldest_kept_us()).await
    }

    pub(crate) async fn keep_writing(&self) -> Infallible {
        let mut has_warned = false;
        loop {
            self.has_unsaved.notified().await;
            tokio::time::sleep(BATCH_INTERVAL).await;
            let written = self.write().await;
            if let Err(error) = &written {
                if !has_warned {
                    tracing::warn!("the chat log waits for the database: {error}");
                }
                self.has_unsaved.notify_one();
            }
            has_warned = written.is_err();
        }
    }

    /// Stores all that waits. After a failure, the rest goes on waiting.
    pub(crate) async fn write(&self) -> Result<(), StoreError> {
        let _writing = self.writing.lock().await;
        let Unsaved { mut entries, mut recalled } = std::mem::take(&mut *self.unsaved.lock());
        while !(entries.is_empty() && recalled.is_empty()) {
            let batch = entries.split_off(entries.len().saturating_sub(MAX_ROWS_PER_WRITE));
            let rows = {
                let recent = self.recent.lock();
                let kept = batch.iter().filter(|entry| {
                    entry.is_unsaved.store(false, Relaxed);
                    !recent.is_recalled(entry)
                });
                Vec::from_iter(kept.filter_map(|entry| entry.to_row()))
            };
            if let Err(error) = self.store.write(rows, recalled.clone()).await {
                batch.iter().for_each(|entry| self.save(entry));
                let mut unsaved = self.unsaved.lock();
                unsaved.entries.append(&mut entries);
                unsaved.recalled.append(&mut recalled);
                return Err(error);
            }
            recalled.clear();
        }
        Ok(())
    }
}
