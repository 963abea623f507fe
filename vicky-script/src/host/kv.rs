//! `vicky.kv`

use std::{sync::Arc, time::Duration};

use serde_json::{Number, Value, json};
use vicky_core::{StatePage, StateStore};

use super::{
    Host, Version,
    entries::{self, Labels, PAGE_BYTES},
    table::{Table, failed},
};
use crate::{
    packet::Packet,
    protocol::{EntryOptions, KvRequest},
};

const EXPIRY_INTERVAL: Duration = Duration::from_secs(600);

pub(super) struct Kv<'a> {
    store: &'a dyn StateStore,
    version: &'a Version,
    table: Option<Table>,
}

fn labels(EntryOptions { owner, lifetime }: &EntryOptions, now_ms: i64) -> Labels {
    Labels {
        owner: owner.clone(),
        expires_ms: lifetime.map(|lifetime| now_ms + lifetime.as_millis() as i64),
    }
}

impl<'a> Kv<'a> {
    pub(super) fn new(store: &'a dyn StateStore, version: &'a Version) -> Self {
        Self { store, version, table: None }
    }

    pub(super) async fn serve(
        &mut self,
        request: KvRequest,
        now_ms: i64,
    ) -> Result<Packet, String> {
        let (store, version) = (self.store, self.version);
        let storage = version.storage(store).await.map_err(failed)?;
        let table = self.table.get_or_insert_with(|| {
            Table::new(
                storage.namespace(version.source.name()),
                (usize::MAX, String::new()),
                version.quota(),
            )
        });
        let stored = match request {
            KvRequest::List { prefix, after, limit } => {
                return list(store, &table.namespace, (&prefix, after, limit), now_ms).await;
            }
            KvRequest::Get(key) => {
                let stored = store.get(&table.namespace, &key).await.map_err(failed)?;
                stored.filter(|stored| !Labels::of(stored).has_expired(now_ms))
            }
            KvRequest::Set(key, packet, options) => {
                let new = || {
                    (!packet.value.is_null())
                        .then(|| entries::encode(&packet, &labels(&options, now_ms)))
                };
                table.change(store, (&key, now_ms), |_| Ok(new())).await?;
                None
            }
            KvRequest::Add(key, amount, options) => {
                let add = |old: Option<&str>| {
                    let labels = old.map_or_else(|| labels(&options, now_ms), Labels::of);
                    let old = old.map_or(Some(0.0), |old| entries::decode(old).value.as_f64());
                    let sum =
                        old.ok_or_else(|| format!("`{key}` does not hold a number"))? + amount;
                    let whole = (sum as i64 as f64 == sum).then(|| Number::from(sum as i64));
                    let sum = whole.or(Number::from_f64(sum)).ok_or("the sum is too large")?;
                    Ok(Some(entries::encode(&sum.into(), &labels)))
                };
                table.change(store, (&key, now_ms), add).await?
            }
        };
        Ok(stored.as_deref().map(entries::decode).unwrap_or_default())
    }
}

async fn list(
    store: &dyn StateStore,
    namespace: &str,
    (prefix, mut after, limit): (&str, Option<String>, Option<usize>),
    now_ms: i64,
) -> Result<Packet, String> {
    let (mut found, mut blobs, mut bytes) = (Vec::new(), Vec::new(), 0);
    loop {
        let max_entries = limit.map_or(usize::MAX, |limit| limit - found.len());
        let page =
            StatePage { prefix, after: after.as_deref(), max_entries, max_bytes: PAGE_BYTES };
        let page = store.page(namespace, page).await.map_err(failed)?;
        let page_bytes = page.iter().map(|(_, stored)| stored.len()).sum::<usize>();
        let is_last = page.len() < max_entries && page_bytes < PAGE_BYTES;
        after = page.last().map(|(key, _)| key.clone());
        for (key, stored) in
            page.iter().filter(|(_, stored)| !Labels::of(stored).has_expired(now_ms))
        {
            bytes += stored.len();
            found.push(
                json!({ "key": key, "value": entries::decode(stored).move_into(&mut blobs) }),
            );
        }
        if bytes >= PAGE_BYTES && limit.is_none() {
            let pages = "read them in pages, with vicky.kv.list(prefix, {limit, after})";
            return Err(format!("the entries are larger than {} MB; {pages}", PAGE_BYTES >> 20));
        }
        if is_last || bytes >= PAGE_BYTES || Some(found.len()) == limit {
            return Ok(Packet { value: Value::Array(found), blobs });
        }
    }
}

/// Erases the expired entries of the scripts that run, also of one that no longer writes.
pub(super) async fn keep_removing_expired(host: Arc<Host>) {
    let (store, stopping) = (&*host.services.store, &host.stopping);
    let remove = async {
        loop {
            tokio::time::sleep(EXPIRY_INTERVAL).await;
            for version in host.board.live_versions() {
                let Ok(storage) = version.storage(store).await else { continue };
                let (namespace, now_ms) =
                    (storage.namespace(version.source.name()), host.now().wall.timestamp_millis());
                while entries::remove_expired(store, &namespace, now_ms).await.map_err(failed)
                    == Ok(true)
                {}
            }
        }
    };
    stopping.run_until_cancelled(remove).await;
}
