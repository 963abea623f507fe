//! `vicky.kv`. A stored entry is its value as one line of JSON, and any owner as a second line.

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use serde_json::{Number, Value, json};
use vicky_core::{ConversationId, StateStore, StoreError};

use super::{Version, erasing};
use crate::protocol::{EntryOwner, KvRequest};

/// Other nodes write too.
const COUNT_AGAIN: Duration = Duration::from_secs(60);
/// What an entry costs beyond its key and its value.
const BYTES_PER_ENTRY: usize = 32;
/// The index of owners is outside the quota, so it has bounds of its own.
const MAX_INDEX_KEYS: usize = 100_000;
const MAX_INDEX_KEY_BYTES: usize = 512;

pub(super) struct Kv<'a> {
    store: &'a dyn StateStore,
    version: &'a Version,
    quota: usize,
    /// Counted at the first write, and kept up from there.
    used: Option<(usize, Instant)>,
    /// The keys that it has added to the index of owners.
    indexed: HashSet<String>,
}

fn weight(key: &str, value: Option<&str>) -> usize {
    value.map_or(0, |value| BYTES_PER_ENTRY + key.len() + value.len())
}

fn parse(stored: &str) -> Value {
    serde_json::from_str(stored.lines().next().unwrap_or_default()).unwrap_or_default()
}

pub(super) fn owner_in(stored: &str) -> Option<EntryOwner> {
    serde_json::from_str(stored.split_once('\n')?.1).ok()
}

fn to_stored(value: &Value, owner: Option<&EntryOwner>) -> Option<String> {
    match owner {
        _ if value.is_null() => None,
        Some(owner) => Some(format!("{value}\n{}", json!(owner))),
        None => Some(value.to_string()),
    }
}

/// The cause is for the operator.
pub(super) fn failed(error: StoreError) -> String {
    tracing::error!("a script's storage failed: {error}");
    "the storage failed".to_owned()
}

impl<'a> Kv<'a> {
    pub(super) fn new(store: &'a dyn StateStore, version: &'a Version) -> Self {
        Self {
            store,
            version,
            quota: version.settings.limits.stored_bytes,
            used: None,
            indexed: HashSet::new(),
        }
    }

    pub(super) async fn serve(&mut self, request: KvRequest) -> Result<Value, String> {
        let storage = self.version.storage(self.store).await.map_err(failed)?;
        let namespace = &storage.namespace(self.version.source.name());
        match request {
            KvRequest::Get(key) => Ok(self
                .store
                .get(namespace, &key)
                .await
                .map_err(failed)?
                .as_deref()
                .map(parse)
                .into()),
            KvRequest::List(prefix) => {
                let entries = self.store.list(namespace, &prefix).await.map_err(failed)?;
                Ok(entries
                    .iter()
                    .map(|(key, value)| json!({ "key": key, "value": parse(value) }))
                    .collect())
            }
            KvRequest::Set(key, value, owner) => {
                if let Some(owner) = &owner {
                    self.add_to_index(namespace, owner).await?;
                }
                let set = |_: Option<&str>| Ok(to_stored(&value, owner.as_ref()));
                self.change(namespace, &key, set).await.map(|_| Value::Null)
            }
            KvRequest::Add(key, amount) => {
                let add = |old: Option<&str>| {
                    let owner = old.and_then(owner_in);
                    let old = old.map_or(Some(0.0), |old| parse(old).as_f64());
                    let sum =
                        old.ok_or_else(|| format!("`{key}` does not hold a number"))? + amount;
                    let whole = (sum as i64 as f64 == sum).then(|| Number::from(sum as i64));
                    whole
                        .or(Number::from_f64(sum))
                        .map(|sum| to_stored(&sum.into(), owner.as_ref()))
                        .ok_or("the sum is too large".to_owned())
                };
                Ok(self.change(namespace, &key, add).await?.as_deref().map(parse).into())
            }
        }
    }

    /// This comes before the entry is written, so that no crash can hide it from a forgetting.
    async fn add_to_index(&mut self, namespace: &str, owner: &EntryOwner) -> Result<(), String> {
        let key = erasing::index_key(namespace, owner);
        if self.indexed.contains(&key) {
            return Ok(());
        }
        if key.len() > MAX_INDEX_KEY_BYTES
            || owner.conversation_id.parse::<ConversationId>().is_err()
        {
            return Err("the owner's `conversationId` must be that of a `ctx`".to_owned());
        }
        if self.indexed.len() >= MAX_INDEX_KEYS {
            return Err("the script has stored entries with owners in too many chats".to_owned());
        }
        erasing::add_to_index(self.store, &key).await.map_err(failed)?;
        self.indexed.insert(key);
        Ok(())
    }

    /// Gives what is stored afterwards. An older version of the script, or another process, may
    /// write at the same time.
    async fn change(
        &mut self,
        namespace: &str,
        key: &str,
        change: impl Fn(Option<&str>) -> Result<Option<String>, String>,
    ) -> Result<Option<String>, String> {
        let (used, counted) = match self.used.filter(|(_, counted)| counted.elapsed() < COUNT_AGAIN)
        {
            Some(known) => known,
            None => {
                let entries = self.store.list(namespace, "").await.map_err(failed)?;
                *self.used.insert((
                    entries.iter().map(|(key, value)| weight(key, Some(value))).sum(),
                    Instant::now(),
                ))
            }
        };
        loop {
            let old = self.store.get(namespace, key).await.map_err(failed)?;
            let new = change(old.as_deref())?;
            let after =
                (used + weight(key, new.as_deref())).saturating_sub(weight(key, old.as_deref()));
            if after > self.quota && after > used {
                return Err(format!("the script may store {} KB", self.quota >> 10));
            }
            if self
                .store
                .swap(namespace, key, old.as_deref(), new.as_deref())
                .await
                .map_err(failed)?
            {
                self.used = Some((after, counted));
                return Ok(new);
            }
        }
    }
}
