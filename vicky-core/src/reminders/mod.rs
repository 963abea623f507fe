//! Reminders and scheduled tasks, which people set through the model.

mod clock;
mod reminder;
mod schedule_words;
mod tools;
mod when;

use std::{fmt, sync::Arc};

use async_trait::async_trait;
use parking_lot::RwLock;
use tokio::sync::Notify;

pub use self::clock::{Admission, Venue};
use self::reminder::{NAMESPACE, Reminder};
use crate::{
    agent::Agent,
    forgetting::{Eraser, Forgetting},
    identity::{ConversationId, Speaker},
    store::{StateStore, StoreError},
    tool::{Tool, ToolGroup},
    zone::Zone,
};

/// Keeps reminders in a store, and fires each when it is due. Clones share them.
///
/// A reminder never fires twice. Where a channel puts it into the inbox, no crash loses it either.
/// One that came due while nothing was running fires once at the next start.
#[derive(Clone)]
pub struct Reminders(Arc<Shared>);

struct Shared {
    store: Arc<dyn StateStore>,
    zone: RwLock<Zone>,
    changed: Notify,
    /// Held from counting a person's reminders to adding one.
    adding: tokio::sync::Mutex<()>,
}

impl Reminders {
    /// The reminders in `store`. Times are read in UTC until [`Reminders::set_zone`].
    pub fn new(store: Arc<dyn StateStore>) -> Self {
        let (zone, changed, adding) = Default::default();
        Self(Arc::new(Shared { store, zone, changed, adding }))
    }

    /// Sets the zone of times and schedules. A run that is already planned keeps its moment.
    pub fn set_zone(&self, zone: Zone) {
        *self.0.zone.write() = zone;
    }

    /// Has [`Reminders::run`] read the store now, because another process has changed it.
    ///
    /// [Unstable](crate#stability).
    pub fn look_again(&self) {
        self.0.changed.notify_one();
    }

    /// Cancels all reminders of a conversation.
    pub async fn cancel_all(&self, conversation: &ConversationId) -> Result<(), StoreError> {
        let (all, chat) = (self.0.all().await?, conversation.to_string());
        for (reminder, _) in all.iter().filter(|(it, _)| it.conversation == chat) {
            self.0.store.put(NAMESPACE, &reminder.id.to_string(), None).await?;
        }
        Ok(())
    }

    /// `set_reminder`, `list_reminders`, `cancel_reminder` and the command `/reminders`.
    pub fn tools(&self) -> Vec<Arc<dyn Tool>> {
        let tools = Arc::clone(&self.0).tools().into_iter();
        tools.chain([tools::command(Arc::clone(&self.0))]).collect()
    }
}

/// A reminder is cancelled when its creator's words go. Someone else's loses only the repeats.
#[async_trait]
impl Eraser for Reminders {
    async fn erase(
        &self,
        _: &Agent,
        conversation: &ConversationId,
        forgetting: &Arc<Forgetting>,
    ) -> Result<(), StoreError> {
        let (chat, senders) = (conversation.to_string(), forgetting.senders());
        for (mut reminder, row) in self.0.all().await? {
            if reminder.conversation != chat {
                continue;
            }
            let Reminder { creator: Speaker { id: creator, .. }, text, set_ms, is_task, .. } =
                &mut reminder;
            let has_repeats =
                forgetting.remove_from_stored(text, set_ms.unwrap_or(i64::MAX), Some(creator));
            // A task that has lost a part would do something that nobody has asked for.
            let goes = has_repeats && (senders.contains(&*creator) || *is_task);
            if goes || forgetting.takes_all_of(creator) {
                self.0.store.put(NAMESPACE, &reminder.id.to_string(), None).await?;
            } else if has_repeats {
                text.push('…');
                if !self.0.swap(reminder.id, Some(&row), Some(&reminder)).await? {
                    return Err(StoreError::Conflict);
                }
            }
        }
        Ok(())
    }
}

impl Shared {
    fn zone(&self) -> Zone {
        self.zone.read().clone()
    }

    /// Each with the text that is stored for it, soonest first.
    async fn all(&self) -> Result<Vec<(Reminder, String)>, StoreError> {
        let rows = self.store.list(NAMESPACE, "").await?.into_iter();
        let mut all: Vec<(Reminder, _)> =
            rows.filter_map(|(_, row)| Some((serde_json::from_str(&row).ok()?, row))).collect();
        all.sort_by_key(|(reminder, _)| reminder.due);
        Ok(all)
    }

    /// Says whether it was still stored as `old`.
    async fn swap(
        &self,
        id: u32,
        old: Option<&str>,
        new: Option<&Reminder>,
    ) -> Result<bool, StoreError> {
        let new = new.map(Reminder::to_json).transpose()?;
        self.store.swap(NAMESPACE, &id.to_string(), old, new.as_deref()).await
    }
}

impl fmt::Debug for Reminders {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reminders").field("zone", &self.0.zone()).finish_non_exhaustive()
    }
}
