//! [`StateStore`] on the table `state`.

use vicky_core::{StatePage, StateStore, StoreError, async_trait};

use crate::{
    database::{Postgres, column, text},
    text::{escape, unescape},
};

const GET: &str = "SELECT value FROM state WHERE namespace = $1 AND key = $2";
const INSERT: &str = "INSERT INTO state VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING true";
const UPDATE: &str =
    "UPDATE state SET value = $4 WHERE namespace = $1 AND key = $2 AND value = $3 RETURNING true";
const DELETE: &str =
    "DELETE FROM state WHERE namespace = $1 AND key = $2 AND value = $3 RETURNING true";
const LIST: &str = "
    SELECT key, value FROM state WHERE namespace = $1 AND key >= $2 AND starts_with(key, $2) ORDER BY key";
const PAGE: &str = "
    SELECT key, value FROM (
        SELECT key, value, sum(octet_length(value)) OVER (ORDER BY key) - octet_length(value) AS before
        FROM state
        WHERE namespace = $1 AND key >= greatest($2, $3::text COLLATE \"C\") AND starts_with(key, $2)
            AND key IS DISTINCT FROM $3
        ORDER BY key LIMIT $4
    ) AS page WHERE before < $5 ORDER BY key";
const SIZE: &str = "
    SELECT count(*), coalesce(sum(octet_length(key) + octet_length(value)), 0) FROM state WHERE namespace = $1";

#[async_trait]
impl StateStore for Postgres {
    async fn get(&self, namespace: &str, key: &str) -> Result<Option<String>, StoreError> {
        Ok(self.optional(GET, &[&escape(namespace), &escape(key)]).await?.map(unescape))
    }

    async fn swap(
        &self,
        namespace: &str,
        key: &str,
        old: Option<&str>,
        new: Option<&str>,
    ) -> Result<bool, StoreError> {
        let (space, name) = (escape(namespace), escape(key));
        match (old.map(escape), new.map(escape)) {
            (None, None) => Ok(self.get(namespace, key).await?.is_none()),
            (None, Some(new)) => self.value(INSERT, &[&space, &name, &new]).await,
            (Some(old), Some(new)) => self.value(UPDATE, &[&space, &name, &old, &new]).await,
            (Some(old), None) => self.value(DELETE, &[&space, &name, &old]).await,
        }
    }

    async fn list(
        &self,
        namespace: &str,
        prefix: &str,
    ) -> Result<Vec<(String, String)>, StoreError> {
        let rows = self.query(LIST, &[&escape(namespace), &escape(prefix)]).await?;
        rows.iter().map(|it| Ok((text(it, 0)?, text(it, 1)?))).collect()
    }

    async fn page(
        &self,
        namespace: &str,
        page: StatePage<'_>,
    ) -> Result<Vec<(String, String)>, StoreError> {
        let [entries, bytes] =
            [page.max_entries, page.max_bytes].map(|it| i64::try_from(it).unwrap_or(i64::MAX));
        let (prefix, after) = (escape(page.prefix), page.after.map(escape));
        let rows =
            self.query(PAGE, &[&escape(namespace), &prefix, &after, &entries, &bytes]).await?;
        rows.iter().map(|it| Ok((text(it, 0)?, text(it, 1)?))).collect()
    }

    async fn size(&self, namespace: &str) -> Result<(usize, usize), StoreError> {
        let rows = self.query(SIZE, &[&escape(namespace)]).await?;
        let Some(row) = rows.first() else { return Ok((0, 0)) };
        Ok((column::<i64>(row, 0)? as usize, column::<i64>(row, 1)? as usize))
    }

    async fn keys(&self, namespace: &str) -> Result<Vec<String>, StoreError> {
        let rows = self
            .query("SELECT key FROM state WHERE namespace = $1 ORDER BY key", &[&escape(namespace)])
            .await?;
        rows.iter().map(|it| text(it, 0)).collect()
    }

    async fn discard_before(&self, namespace: &str, key: &str) -> Result<(), StoreError> {
        self.execute(
            "DELETE FROM state WHERE namespace = $1 AND key < $2",
            &[&escape(namespace), &escape(key)],
        )
        .await
    }
}
