//! The history, the reminders and the inbox of one process that serves alone, as on SQLite.

use std::time::Duration;

use vicky_core::{
    ConversationId, Entry, EntryId, ErasableStore, StateStore, Store, StoreError, UserId,
    async_trait,
    coordination::{
        InboxRow, InboxStore, Lease, NewInboxRow, NodeId, RowSummary, StateChange, SyncRequest,
        Synced,
    },
};

use crate::{journal::Fact, schedule::number_in_key, world::World};

#[async_trait]
impl Store for World {
    fn erasable(&self) -> Option<&dyn ErasableStore> {
        self.history.erasable()
    }

    async fn append(&self, conversation: &ConversationId, entry: Entry) -> Result<(), StoreError> {
        self.write("append", self.history.append(conversation, entry)).await
    }

    async fn ancestors(
        &self,
        conversation: &ConversationId,
        from: Option<EntryId>,
        limit: u32,
    ) -> Result<Vec<Entry>, StoreError> {
        self.access("ancestors", self.history.ancestors(conversation, from, limit)).await
    }

    async fn landmarks(
        &self,
        conversation: &ConversationId,
        before: EntryId,
        limit: u32,
    ) -> Result<Vec<Entry>, StoreError> {
        self.access("landmarks", self.history.landmarks(conversation, before, limit)).await
    }

    async fn remove(&self, conversation: &ConversationId) -> Result<(), StoreError> {
        self.write("remove", self.history.remove(conversation)).await
    }
}

#[async_trait]
impl StateStore for World {
    async fn get(&self, namespace: &str, key: &str) -> Result<Option<String>, StoreError> {
        self.access("get", self.reminders.get(namespace, key)).await
    }

    async fn swap(
        &self,
        namespace: &str,
        key: &str,
        old: Option<&str>,
        new: Option<&str>,
    ) -> Result<bool, StoreError> {
        self.write("swap", self.reminders.swap(namespace, key, old, new)).await
    }

    async fn list(
        &self,
        namespace: &str,
        prefix: &str,
    ) -> Result<Vec<(String, String)>, StoreError> {
        self.access("list", self.reminders.list(namespace, prefix)).await
    }
}

/// A row of the inbox. Its key holds the number of its message.
pub(crate) struct StoredRow {
    seq: i64,
    conversation: ConversationId,
    added: NewInboxRow,
    progress: Option<String>,
    is_stopped: bool,
    is_open: bool,
}

impl StoredRow {
    fn is_open_in(&self, conversation: &ConversationId) -> bool {
        self.is_open && self.conversation == *conversation
    }

    fn taken(&self, is_resumed: bool) -> InboxRow {
        let NewInboxRow { key, route, payload, .. } = self.added.clone();
        let (seq, progress) = (self.seq, self.progress.clone());
        InboxRow { seq, key, route, payload, progress, is_resumed, age: Duration::ZERO }
    }
}

impl World {
    fn sync_rows(&self, request: SyncRequest) -> Synced {
        let SyncRequest { conversation, new_rows, after, .. } = request;
        let mut rows = self.inbox.lock();
        let open = || rows.iter().filter(|row| row.is_open_in(&conversation));
        let mut synced = Synced {
            has_lease: true,
            rows: open().filter(|row| row.seq > after).map(|row| row.taken(true)).collect(),
            stopped: open().filter(|row| row.is_stopped).map(|row| row.added.key.clone()).collect(),
        };
        for added in new_rows {
            if rows.iter().any(|row| row.added.key == added.key) {
                continue;
            }
            self.note(Fact::Stored(number_in_key(&added.key)));
            let row = StoredRow {
                seq: rows.len() as i64 + 1,
                conversation: conversation.clone(),
                added,
                progress: None,
                is_stopped: false,
                is_open: true,
            };
            synced.rows.push(row.taken(false));
            rows.push(row);
        }
        synced
    }

    async fn change_open_row(
        &self,
        operation: &'static str,
        key: &str,
        change: impl FnOnce(&mut StoredRow),
    ) -> Result<(), StoreError> {
        let update = async {
            let mut rows = self.inbox.lock();
            if let Some(row) = rows.iter_mut().find(|row| row.is_open && row.added.key == key) {
                change(row);
            }
            Ok(())
        };
        self.write(operation, update).await
    }

    fn list_leases(&self) -> Vec<Lease> {
        let mut leases = Vec::<Lease>::new();
        for row in self.inbox.lock().iter().filter(|row| row.is_open) {
            let earlier = leases.extract_if(.., |lease| lease.conversation == row.conversation);
            let has_stopped = earlier.last().is_some_and(|it| it.has_stopped) || row.is_stopped;
            let conversation = row.conversation.clone();
            leases.push(Lease { conversation, newest: row.seq, has_stopped });
        }
        leases
    }
}

#[async_trait]
impl InboxStore for World {
    fn node(&self) -> NodeId {
        1
    }

    async fn sync(&self, request: SyncRequest) -> Result<Synced, StoreError> {
        let sync = async {
            let mut new_rows = Vec::new();
            for row in request.new_rows {
                if let Some(StateChange { namespace, key, old, new }) = &row.state_change
                    && !self.reminders.swap(namespace, key, Some(old), new.as_deref()).await?
                {
                    continue;
                }
                new_rows.push(row);
            }
            Ok(self.sync_rows(SyncRequest { new_rows, ..request }))
        };
        self.write("sync", sync).await
    }

    async fn save_progress(&self, _: NodeId, key: &str, progress: &str) -> Result<(), StoreError> {
        let save = |row: &mut StoredRow| row.progress = Some(progress.to_owned());
        self.change_open_row("save_progress", key, save).await
    }

    async fn finish(&self, _: NodeId, key: &str, _: Option<&str>) -> Result<(), StoreError> {
        let finish = |row: &mut StoredRow| {
            row.is_open = false;
            self.note(Fact::Finished(number_in_key(key)));
        };
        self.change_open_row("finish", key, finish).await
    }

    async fn stop(
        &self,
        conversation: &ConversationId,
        user: Option<&UserId>,
        before: i64,
    ) -> Result<Vec<String>, StoreError> {
        let update = async {
            let mut keys = Vec::new();
            for row in self.inbox.lock().iter_mut().filter(|row| row.is_open_in(conversation)) {
                let is_theirs = user.is_none_or(|user| row.added.speaker == *user);
                if is_theirs && row.seq < before && !std::mem::replace(&mut row.is_stopped, true) {
                    keys.push(row.added.key.clone());
                }
            }
            Ok(keys)
        };
        self.write("stop", update).await
    }

    async fn release(&self, _: NodeId, _: &ConversationId) -> Result<bool, StoreError> {
        self.access("release", async { Ok(true) }).await
    }

    async fn leases(&self, _: NodeId) -> Result<Vec<Lease>, StoreError> {
        self.access("leases", async { Ok(self.list_leases()) }).await
    }

    async fn has_open_rows(&self, conversation: &ConversationId) -> Result<bool, StoreError> {
        Ok(self.inbox.lock().iter().any(|row| row.is_open_in(conversation)))
    }

    async fn summaries(&self, _: &str, _: u32) -> Result<Vec<RowSummary>, StoreError> {
        Ok(Vec::new())
    }

    async fn finished_summaries(&self, _: &ConversationId) -> Result<Vec<RowSummary>, StoreError> {
        Ok(Vec::new())
    }

    async fn redact_summary(&self, _: &str, _: &str) -> Result<(), StoreError> {
        Ok(())
    }

    /// No schedule has a `/forget`.
    async fn replace_payload(&self, _: &str, _: &str) -> Result<(), StoreError> {
        Ok(())
    }

    async fn update_summary(&self, _: &str, _: &str) -> Result<(), StoreError> {
        Ok(())
    }

    async fn discard_summaries(&self, _: Vec<String>) -> Result<(), StoreError> {
        Ok(())
    }

    /// No run lasts long enough for a row to be discarded.
    async fn discard_finished(&self, _: Duration) -> Result<(), StoreError> {
        Ok(())
    }
}
