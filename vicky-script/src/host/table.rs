//! A script's entries in one namespace, kept within its quota.

use std::time::Duration;

use tokio::time::Instant;
use vicky_core::{ConversationId, StateStore, StoreError};

use super::entries::{self, Labels};

/// Other nodes write too, and entries expire or are forgotten.
const COUNT_AGAIN: Duration = Duration::from_secs(60);
/// A full table is counted again sooner, but not for each write of a flood.
const COUNT_AGAIN_WHEN_FULL: Duration = Duration::from_secs(1);
/// What an entry costs beyond its key and its value.
const BYTES_PER_ENTRY: usize = 32;
const MAX_CONVERSATION_ID_BYTES: usize = 256;

#[derive(Clone, Copy)]
struct Size {
    entries: usize,
    bytes: usize,
}

/// A limit, and the error for a write that would pass it.
pub(super) type Limit = (usize, String);

pub(super) struct Table {
    pub(super) namespace: String,
    max_entries: Limit,
    max_bytes: Limit,
    /// Counted at the first write, and kept up from there.
    used: Option<(Size, Instant)>,
}

/// The cause is for the operator.
pub(super) fn failed(error: StoreError) -> String {
    tracing::error!("a script's storage failed: {error}");
    "the storage failed".to_owned()
}

impl Table {
    pub(super) fn new(namespace: String, max_entries: Limit, max_bytes: Limit) -> Self {
        Self { namespace, max_entries, max_bytes, used: None }
    }

    async fn size(
        &mut self,
        store: &dyn StateStore,
        max_age: Duration,
        now_ms: i64,
    ) -> Result<Size, String> {
        if let Some((size, _)) = self.used.filter(|(_, counted)| counted.elapsed() < max_age) {
            return Ok(size);
        }
        entries::remove_expired(store, &self.namespace, now_ms).await.map_err(failed)?;
        let (entries, bytes) = store.size(&self.namespace).await.map_err(failed)?;
        Ok(self
            .used
            .insert((Size { entries, bytes: bytes + entries * BYTES_PER_ENTRY }, Instant::now()))
            .0)
    }

    /// Gives what is stored afterwards. `change` is not shown an entry that has expired. An older
    /// version of the script, or another process, may write at the same time.
    pub(super) async fn change(
        &mut self,
        store: &dyn StateStore,
        (key, now_ms): (&str, i64),
        mut change: impl FnMut(Option<&str>) -> Result<Option<String>, String>,
    ) -> Result<Option<String>, String> {
        let weight = |stored: &Option<String>| {
            stored.as_ref().map_or(0, |it| BYTES_PER_ENTRY + key.len() + it.len())
        };
        let mut max_age = COUNT_AGAIN;
        loop {
            let before = self.size(store, max_age, now_ms).await?;
            let old = store.get(&self.namespace, key).await.map_err(failed)?;
            let new = change(old.as_deref().filter(|old| !Labels::of(old).has_expired(now_ms)))?;
            check_owner(new.as_deref())?;
            let after = Size {
                entries: (before.entries + usize::from(new.is_some()))
                    .saturating_sub(old.is_some().into()),
                bytes: (before.bytes + weight(&new)).saturating_sub(weight(&old)),
            };
            let limits = [
                (&self.max_entries, before.entries, after.entries),
                (&self.max_bytes, before.bytes, after.bytes),
            ];
            match limits
                .into_iter()
                .find(|((limit, _), before, after)| after > limit && after > before)
            {
                Some(((_, error), ..)) if max_age == COUNT_AGAIN_WHEN_FULL => {
                    return Err(error.clone());
                }
                Some(_) => max_age = COUNT_AGAIN_WHEN_FULL,
                None => {
                    if entries::swap(store, (&self.namespace, key), old.as_deref(), new.as_deref())
                        .await
                        .map_err(failed)?
                    {
                        self.used = self.used.map(|(_, counted)| (after, counted));
                        return Ok(new);
                    }
                }
            }
        }
    }
}

fn check_owner(stored: Option<&str>) -> Result<(), String> {
    let Some(owner) = stored.and_then(|stored| Labels::of(stored).owner) else { return Ok(()) };
    let chat = owner.conversation_id;
    if chat.len() > MAX_CONVERSATION_ID_BYTES
        || chat.contains('\n')
        || chat.parse::<ConversationId>().is_err()
    {
        return Err("the owner's `conversationId` must be that of a `ctx`".to_owned());
    }
    Ok(())
}
