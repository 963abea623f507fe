//! How an entry of `vicky.kv`, or a job, is stored, and the two indexes that lead to it.
//!
//! The first line of an entry is its value as JSON. The second line, if there is one, has its owner
//! and its expiry. Each further line is a run of the value's bytes, in base64.
//!
//! An entry with an owner is listed in the index of owners, and one that expires in its namespace's
//! index of expiries. So neither forgetting nor tidying has to read the values, which may be large.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use vicky_core::{StatePage, StateStore, StoreError};

use crate::{packet::Packet, protocol::EntryOwner};

/// Its keys are made by [`owner_prefix`], and its values are owners as JSON.
pub(super) const OWNERS: &str = "script-owners";
const PAGE_ENTRIES: usize = 500;
pub(super) const PAGE_BYTES: usize = 16 << 20;

// It is stored. Released data must stay readable: add, never rename or remove.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Labels {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) owner: Option<EntryOwner>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) expires_ms: Option<i64>,
}

impl Labels {
    pub(super) fn of(stored: &str) -> Self {
        stored
            .split('\n')
            .nth(1)
            .and_then(|line| serde_json::from_str(line).ok())
            .unwrap_or_default()
    }

    pub(super) fn has_expired(&self, now_ms: i64) -> bool {
        self.expires_ms.is_some_and(|expiry| expiry <= now_ms)
    }

    /// The namespace, key and value of each row that the indexes have for the entry.
    fn index_rows(&self, namespace: &str, key: &str) -> Vec<(String, String, String)> {
        let by_owner = self.owner.as_ref().map(|owner| {
            let prefix = owner_prefix(&owner.conversation_id, owner.message_id.is_some());
            // With a new owner, the entry has two rows for a moment, so that a crash hides it from neither.
            let json = serde_json::json!(owner).to_string();
            let hash = String::from_iter(hex::encode(Sha256::digest(&json)).chars().take(16));
            (OWNERS.to_owned(), format!("{prefix}{hash} {namespace}\n{key}"), json)
        });
        let by_expiry = self
            .expires_ms
            .map(|time| (expiries(namespace), format!("{time:015} {key}"), String::new()));
        by_owner.into_iter().chain(by_expiry).collect()
    }
}

/// What stands before `HASH NAMESPACE\nKEY` in the index of owners. Recalls are frequent, so they can
/// skip the entries that name no message.
pub(super) fn owner_prefix(conversation: &str, names_message: bool) -> String {
    format!("{conversation}\n{}\n", if names_message { "message" } else { "person" })
}

fn expiries(namespace: &str) -> String {
    format!("expiries-of-{namespace}")
}

pub(super) fn encode(Packet { value, blobs }: &Packet, labels: &Labels) -> String {
    let mut stored = value.to_string();
    if *labels != Labels::default() || !blobs.is_empty() {
        stored.extend(["\n", &serde_json::json!(labels).to_string()]);
    }
    for blob in blobs {
        stored.push('\n');
        BASE64_STANDARD.encode_string(blob, &mut stored);
    }
    stored
}

pub(super) fn decode(stored: &str) -> Packet {
    let mut lines = stored.split('\n');
    let value = serde_json::from_str(lines.next().unwrap_or_default()).unwrap_or_default();
    let blobs = lines.skip(1).map(|line| BASE64_STANDARD.decode(line).unwrap_or_default().into());
    Packet { value, blobs: blobs.collect() }
}

/// Replaces or removes an entry if it still is `old`, and says whether it did. The indexes get their
/// new rows first, so that no crash can hide an entry from them.
pub(super) async fn swap(
    store: &dyn StateStore,
    (namespace, key): (&str, &str),
    old: Option<&str>,
    new: Option<&str>,
) -> Result<bool, StoreError> {
    let rows_of = |stored: Option<&str>| {
        stored.map(|it| Labels::of(it).index_rows(namespace, key)).unwrap_or_default()
    };
    let (old_rows, new_rows) = (rows_of(old), rows_of(new));
    for (index, row, value) in new_rows.iter().filter(|row| !old_rows.contains(row)) {
        store.put(index, row, Some(value)).await?;
    }
    if !store.swap(namespace, key, old, new).await? {
        return Ok(false);
    }
    for (index, row, _) in old_rows.iter().filter(|row| !new_rows.contains(row)) {
        store.put(index, row, None).await?;
    }
    Ok(true)
}

/// A page of all the entries of a namespace.
pub(super) fn page_after(after: Option<&str>) -> StatePage<'_> {
    StatePage { prefix: "", after, max_entries: PAGE_ENTRIES, max_bytes: PAGE_BYTES }
}

/// Removes up to a page of the entries that have expired, and says whether there may be more.
pub(super) async fn remove_expired(
    store: &dyn StateStore,
    namespace: &str,
    now_ms: i64,
) -> Result<bool, StoreError> {
    let (index, end) = (expiries(namespace), format!("{:015}", now_ms + 1));
    let mut due = store.page(&index, page_after(None)).await?;
    due.retain(|(row, _)| *row < end);
    for (row, _) in &due {
        let key = row.split_once(' ').map_or("", |(_, key)| key);
        match store
            .get(namespace, key)
            .await?
            .filter(|stored| Labels::of(stored).has_expired(now_ms))
        {
            Some(stored) => swap(store, (namespace, key), Some(&stored), None).await.map(drop)?,
            None => store.put(&index, row, None).await?,
        }
    }
    Ok(due.len() == PAGE_ENTRIES)
}

#[cfg_attr(not(feature = "manage"), allow(dead_code))]
pub(super) async fn remove_all(store: &dyn StateStore, namespace: &str) -> Result<(), StoreError> {
    loop {
        let page = store.page(namespace, page_after(None)).await?;
        if page.is_empty() {
            return Ok(());
        }
        for (key, stored) in page {
            swap(store, (namespace, &key), Some(&stored), None).await?;
        }
    }
}
