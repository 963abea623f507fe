//! `vicky.kv`

use std::time::{Duration, Instant};

use serde_json::{Number, Value, json};
use vicky_core::{StateStore, StoreError};

use super::Version;
use crate::protocol::KvRequest;

/// Other nodes write too.
const COUNT_AGAIN: Duration = Duration::from_secs(60);
/// What an entry costs beyond its key and its value.
const BYTES_PER_ENTRY: usize = 32;

pub(super) struct Kv<'a> {
    store: &'a dyn StateStore,
    version: &'a Version,
    quota: usize,
    /// Counted at the first write, and kept up from there.
    used: Option<(usize, Instant)>,
}

fn weight(key: &str, value: Option<&str>) -> usize {
    value.map_or(0, |value| BYTES_PER_ENTRY + key.len() + value.len())
}

fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_default()
}

/// The cause is for the operator.
pub(super) fn failed(error: StoreError) -> String {
    tracing::error!("a script's storage failed: {error}");
    "the storage failed".to_owned()
}

impl<'a> Kv<'a> {
    pub(super) fn new(store: &'a dyn StateStore, version: &'a Version) -> Self {
        Self { store, version, quota: version.settings.limits.stored_bytes, used: None }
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
            KvRequest::Set(key, value) => {
                self.change(namespace, &key, |_| Ok(value.clone())).await.map(|_| Value::Null)
            }
            KvRequest::Add(key, amount) => {
                let add = |old: Option<&str>| {
                    let old = old.map_or(Some(0.0), |old| parse(old).as_f64());
                    let sum =
                        old.ok_or_else(|| format!("`{key}` does not hold a number"))? + amount;
                    let whole = (sum as i64 as f64 == sum).then(|| Number::from(sum as i64));
                    whole
                        .or(Number::from_f64(sum))
                        .map(Value::from)
                        .ok_or("the sum is too large".to_owned())
                };
                self.change(namespace, &key, add).await
            }
        }
    }

    /// An older version of the script, or another process, may write at the same time.
    async fn change(
        &mut self,
        namespace: &str,
        key: &str,
        change: impl Fn(Option<&str>) -> Result<Value, String>,
    ) -> Result<Value, String> {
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
            let value = change(old.as_deref())?;
            let new = (!value.is_null()).then(|| value.to_string());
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
                return Ok(value);
            }
        }
    }
}
