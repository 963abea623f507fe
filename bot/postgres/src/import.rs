//! Fills an empty database from another, in one transaction.

use deadpool_postgres::Object;
use serde_json::Value;
use vicky_core::StoreError;

use crate::{
    database::{Postgres, column, failed},
    text::escape_all,
};

const TABLES: [&str; 8] =
    ["entries", "state", "inbox", "outbox", "chat_log", "scopes", "notes", "postings"];
const SEQUENCES: &str = "
    SELECT setval(pg_get_serial_sequence('scopes', 'id'), greatest(1, (SELECT max(id) FROM scopes)));
    SELECT setval(pg_get_serial_sequence('notes', 'id'), greatest(1, (SELECT max(id) FROM notes)) + 1000000)";
/// No node has the number 0, so the first node that can takes these over.
const LEASES: &str = "
    INSERT INTO leases SELECT DISTINCT conversation, 0 FROM inbox WHERE finished_ms IS NULL
    ON CONFLICT DO NOTHING";

/// Dropping it before [`Import::commit`] leaves the database as it was.
pub struct Import(deadpool_postgres::ClientWrapper);

fn known(table: &str) -> Result<&str, StoreError> {
    TABLES
        .contains(&table)
        .then_some(table)
        .ok_or_else(|| StoreError::backend(format!("there is no table {table}")))
}

impl Postgres {
    /// Gives none if the database holds data, or a node is using it.
    pub async fn import(&self) -> Result<Option<Import>, StoreError> {
        let import = Import(Object::take(self.client().await?));
        let begin = format!(
            "BEGIN; SET LOCAL idle_in_transaction_session_timeout = 0; LOCK nodes, {}",
            TABLES.join(", ")
        );
        import.0.batch_execute(&begin).await.map_err(failed)?;
        let used = TABLES.map(|it| format!("EXISTS (SELECT FROM {it}) OR ")).concat();
        let sql = format!(
            "SELECT {used} EXISTS (SELECT FROM nodes WHERE seen > now() - interval '10 seconds')"
        );
        let is_used: bool = column(&import.0.query_one(&sql, &[]).await.map_err(failed)?, 0)?;
        Ok((!is_used).then_some(import))
    }
}

impl Import {
    /// Each row is an object with the same keys, which are columns of the table.
    pub async fn add(&self, table: &str, mut rows: Vec<Value>) -> Result<(), StoreError> {
        let Some(first) = rows.first().and_then(Value::as_object) else { return Ok(()) };
        let columns = Vec::from_iter(first.keys().map(|it| format!("\"{}\"", it.replace('"', ""))))
            .join(", ");
        for row in &mut rows {
            escape_all(row);
            // pgvector has no empty vector.
            row.get_mut("vector")
                .filter(|it| it.as_array().is_some_and(Vec::is_empty))
                .map(Value::take);
        }
        let sql = format!(
            "INSERT INTO {0} ({columns}) SELECT {columns} FROM jsonb_populate_recordset(NULL::{0}, $1)",
            known(table)?
        );
        self.0.execute(&sql, &[&Value::from(rows)]).await.map(drop).map_err(failed)
    }

    /// How many rows a table has.
    pub async fn count(&self, table: &str) -> Result<u64, StoreError> {
        let row = self.0.query_one(&format!("SELECT count(*) FROM {}", known(table)?), &[]).await;
        Ok(column::<i64>(&row.map_err(failed)?, 0)?.unsigned_abs())
    }

    /// New notes get ids well past the old, because forgettings name those of notes that are gone.
    pub async fn commit(self) -> Result<(), StoreError> {
        self.0
            .batch_execute(&format!("{SEQUENCES}; {LEASES}; ANALYZE {}; COMMIT", TABLES.join(", ")))
            .await
            .map_err(failed)
    }
}
