//! [`StateStore`] on the `state` table.

use async_trait::async_trait;
use rusqlite::{Connection, OptionalExtension, params_from_iter};

use super::{SqliteStore, worker::Access};
use crate::{
    coordination::StateChange,
    store::{StatePage, StateStore, StoreError},
};

const GET: &str = "SELECT value FROM state WHERE namespace = ?1 AND key = ?2";
const INSERT: &str = "INSERT OR IGNORE INTO state (namespace, key, value) VALUES (?1, ?2, ?3)";
const UPDATE: &str = "UPDATE state SET value = ?4 WHERE namespace = ?1 AND key = ?2 AND value = ?3";
const DELETE: &str = "DELETE FROM state WHERE namespace = ?1 AND key = ?2 AND value = ?3";
const DISCARD: &str = "DELETE FROM state WHERE namespace = ?1 AND key < ?2";
const KEYS: &str = "SELECT key FROM state WHERE namespace = ?1 ORDER BY key";
const SIZE: &str = "
    SELECT count(*), coalesce(sum(octet_length(key) + octet_length(value)), 0) FROM state WHERE namespace = ?1";
const FROM_KEY: &str =
    "SELECT key, value FROM state WHERE namespace = ?1 AND key >= ?2 ORDER BY key";

/// Makes the change, and says whether the value was still the old one.
pub(super) fn apply(db: &Connection, change: &StateChange) -> rusqlite::Result<bool> {
    let StateChange { namespace, key, old, new } = change;
    let statement = if new.is_some() { UPDATE } else { DELETE };
    let values = [namespace, key, old].into_iter().chain(new);
    Ok(db.prepare_cached(statement)?.execute(params_from_iter(values))? == 1)
}

#[async_trait]
impl StateStore for SqliteStore {
    async fn get(&self, namespace: &str, key: &str) -> Result<Option<String>, StoreError> {
        let place = [namespace, key].map(str::to_owned);
        let select = move |db: &Connection| {
            db.prepare_cached(GET)?.query_row(place, |row| row.get(0)).optional()
        };
        self.worker.run(Access::Read, select).await
    }

    async fn swap(
        &self,
        namespace: &str,
        key: &str,
        old: Option<&str>,
        new: Option<&str>,
    ) -> Result<bool, StoreError> {
        let Some(old) = old else {
            let Some(new) = new else { return Ok(self.get(namespace, key).await?.is_none()) };
            let values = [namespace, key, new].map(str::to_owned);
            let insert = move |db: &Connection| db.prepare_cached(INSERT)?.execute(values);
            return Ok(self.worker.run(Access::Write, insert).await? == 1);
        };
        let [namespace, key, old] = [namespace, key, old].map(str::to_owned);
        let change = StateChange { namespace, key, old, new: new.map(str::to_owned) };
        self.worker.run(Access::Write, move |db| apply(db, &change)).await
    }

    async fn keys(&self, namespace: &str) -> Result<Vec<String>, StoreError> {
        let namespace = namespace.to_owned();
        let select = move |db: &Connection| {
            db.prepare_cached(KEYS)?.query_map([namespace], |row| row.get(0))?.collect()
        };
        self.worker.run(Access::Read, select).await
    }

    async fn discard_before(&self, namespace: &str, key: &str) -> Result<(), StoreError> {
        let place = [namespace, key].map(str::to_owned);
        let delete = move |db: &Connection| db.prepare_cached(DISCARD)?.execute(place).map(drop);
        self.worker.run(Access::Write, delete).await
    }

    async fn list(
        &self,
        namespace: &str,
        prefix: &str,
    ) -> Result<Vec<(String, String)>, StoreError> {
        let all = StatePage { prefix, after: None, max_entries: usize::MAX, max_bytes: usize::MAX };
        self.page(namespace, all).await
    }

    async fn page(
        &self,
        namespace: &str,
        page: StatePage<'_>,
    ) -> Result<Vec<(String, String)>, StoreError> {
        let (namespace, prefix) = (namespace.to_owned(), page.prefix.to_owned());
        // No text comes between a key and that key with a NUL after it.
        let start =
            page.after.map(|after| format!("{after}\0")).unwrap_or_default().max(prefix.clone());
        let mut has_room = page.room();
        let select = move |db: &Connection| {
            let mut statement = db.prepare_cached(FROM_KEY)?;
            let (mut rows, mut entries) = (statement.query([&namespace, &start])?, Vec::new());
            while let Some(row) = rows.next()? {
                let (key, value): (String, String) = (row.get(0)?, row.get(1)?);
                if !key.starts_with(&prefix) || !has_room(value.len()) {
                    break;
                }
                entries.push((key, value));
            }
            Ok(entries)
        };
        self.worker.run(Access::Read, select).await
    }

    async fn size(&self, namespace: &str) -> Result<(usize, usize), StoreError> {
        let namespace = namespace.to_owned();
        let select = move |db: &Connection| {
            db.prepare_cached(SIZE)?.query_row([namespace], |row| {
                Ok((row.get::<_, i64>(0)? as usize, row.get::<_, i64>(1)? as usize))
            })
        };
        self.worker.run(Access::Read, select).await
    }
}
