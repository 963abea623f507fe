//! Erases from the chat log.
//!
//! An erased message keeps a row with no name and no words. The platform still has the message, and
//! that row keeps a later quote from fetching it for the model.

use std::sync::Arc;

use chrono::{DateTime, TimeDelta};
use vicky_core::{
    ConversationId, StoreError,
    coordination::ChatLogRow,
    forgetting::{Forgetting, Forgotten, Said},
};

use super::{ChatLog, Entry, Source};
use crate::{
    ids::Ids,
    message::{Message, Part},
};

const PAGE: u32 = 256;
/// The model may have written an answer this long before it was sent.
const MAX_SENDING_MS: i64 = 600_000;
/// A platform's clock may differ from ours.
const CLOCK_MARGIN: TimeDelta = TimeDelta::minutes(2);

/// Whether a message that only the platform still has may have been forgotten. `account` is the bot's.
pub(crate) fn may_be_forgotten(
    message: &Message,
    account: &str,
    ids: &Ids,
    forgotten: &Forgotten,
) -> bool {
    // A message whose sender is not known may be anyone's, like the bot's answers.
    let is_persons = !message.sender.is_empty() && message.sender != account;
    let sender = is_persons.then(|| ids.user(&message.sender));
    let time = message.time.and_then(|seconds| DateTime::from_timestamp(seconds, 0));
    let (earliest, latest) = match time {
        Some(time) => {
            (time.checked_sub_signed(CLOCK_MARGIN), time.checked_add_signed(CLOCK_MARGIN))
        }
        None => (None, None),
    };
    let earliest = earliest.unwrap_or(DateTime::UNIX_EPOCH).fixed_offset();
    let latest = latest.unwrap_or_else(chrono::Utc::now).fixed_offset();
    forgotten.may_cover(sender.as_ref(), earliest, latest)
}

impl Entry {
    pub(super) fn may_be_covered_by(&self, forgotten: &Forgotten) -> bool {
        let sender = (self.source() != Source::Own).then_some(&self.inbound.speaker.id);
        forgotten.may_cover(sender, self.inbound.sent_at, self.inbound.sent_at)
    }

    fn take_in(&self, forgetting: &mut Forgetting) {
        let said = Said::of(&self.inbound);
        if self.is_erased() {
            return;
        }
        if self.source() != Source::Own {
            if forgetting.take_in(said) {
                for part in &self.parts {
                    if let Part::Card { title, text } = part {
                        forgetting.add_text(&format!("{title}\n{text}"), said.at_ms);
                    }
                }
            }
            return;
        }
        forgetting.take_in_answer(said.text);
        let Some(id) = said.id else { return };
        // Only an answer that is itself taken back makes its words go from other answers.
        if forgetting.is_recall() && forgetting.ids().any(|taken_back| taken_back == id) {
            forgetting.add_text(said.text, said.at_ms - MAX_SENDING_MS);
            forgetting.add_own_message(id);
        } else if self.addressees.iter().any(|to| to.goes(forgetting, said.at_ms)) {
            forgetting.note_time(said.at_ms);
            forgetting.add_own_message(id);
        }
    }

    /// The entry that takes its place, or none if it stays as it is.
    pub(crate) fn without(&self, forgetting: &Forgetting) -> Option<Self> {
        if self.is_erased() {
            return None;
        }
        let said = Said::of(&self.inbound);
        if self.source() != Source::Own {
            let reworded = self.readable(true).map(|readable| readable.text).unwrap_or_default();
            let goes = forgetting.takes(said) || forgetting.takes(Said { text: &reworded, ..said });
            return goes.then(|| self.erased());
        }
        let rest = self.answer().without(forgetting, said.at_ms);
        (rest != self.answer()).then(|| self.with_answer(rest))
    }
}

/// Reads a chat's stored entries, a page at a time.
struct Pages<'a> {
    log: &'a ChatLog,
    chat: &'a ConversationId,
    /// The time and the id of the last row that was read.
    after: (i64, String),
}

impl<'a> Pages<'a> {
    /// A recall cannot touch what is older than its message, and recalls are frequent.
    fn new(log: &'a ChatLog, chat: &'a ConversationId, forgetting: &Forgetting) -> Self {
        let since_ms = if forgetting.is_recall() { forgetting.since_ms() } else { 0 };
        Self { log, chat, after: (since_ms.saturating_mul(1000), String::new()) }
    }

    async fn next(&mut self) -> Result<Option<Vec<Entry>>, StoreError> {
        let (time_us, id) = &self.after;
        let rows = self.log.store.rows_after(self.chat, (*time_us, id), PAGE).await?;
        let Some(last) = rows.last() else { return Ok(None) };
        self.after = (last.time_us, last.id.clone());
        Ok(Some(self.log.read_rows(rows)))
    }
}

impl ChatLog {
    fn read_rows(&self, rows: Vec<ChatLogRow>) -> Vec<Entry> {
        let settings = self.settings.now();
        rows.into_iter().filter_map(|row| Entry::from_row(row, &settings)).collect()
    }

    /// Has a forgetting take in a chat's messages.
    pub(crate) async fn search(
        &self,
        chat: &ConversationId,
        forgetting: &mut Forgetting,
    ) -> Result<(), StoreError> {
        let ids = Vec::from_iter(forgetting.ids().map(str::to_owned));
        let recalled = self.recent.lock().take_recalled(chat, &ids);
        let stored = self.read_rows(self.store.find(chat, ids).await?);
        for entry in recalled.iter().map(|entry| &**entry).chain(&stored) {
            entry.take_in(forgetting);
        }
        let mut pages = Pages::new(self, chat, forgetting);
        while let Some(page) = pages.next().await? {
            page.iter().for_each(|entry| entry.take_in(forgetting));
        }
        self.recent(Some(chat)).iter().for_each(|entry| entry.take_in(forgetting));
        Ok(())
    }

    pub(crate) async fn erase(
        &self,
        chat: &ConversationId,
        forgetting: &Forgetting,
    ) -> Result<(), StoreError> {
        for entry in self.recent(Some(chat)) {
            if let Some(rest) = entry.without(forgetting) {
                self.supersede(&entry, rest);
            }
        }
        self.write().await?;
        let _writing = self.writing.lock().await;
        let recalled = forgetting.ids().filter(|_| forgetting.is_recall());
        let recalled = Vec::from_iter(recalled.map(|id| (chat.clone(), id.to_owned())));
        self.store.write(Vec::new(), recalled).await?;
        let mut pages = Pages::new(self, chat, forgetting);
        while let Some(page) = pages.next().await? {
            let changed = page.iter().filter_map(|entry| entry.without(forgetting)?.to_row());
            self.store.write(changed.collect(), Vec::new()).await?;
        }
        Ok(())
    }

    /// Puts `rest` in the place of `entry`, in memory and in the store. Whoever still holds `entry`
    /// can no longer read or store it.
    pub(crate) fn supersede(&self, entry: &Arc<Entry>, rest: Entry) {
        entry.set_superseded();
        let rest = Arc::new(rest);
        let mut recent = self.recent.lock();
        if recent.take(&entry.inbound.conversation, |old| std::ptr::eq(old, &**entry)).is_some() {
            recent.insert(Arc::clone(&rest));
        }
        drop(recent);
        self.save(&rest);
    }
}
