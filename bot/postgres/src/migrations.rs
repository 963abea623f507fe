//! The formats of the schema, oldest first.

use tokio_postgres::Client;
use vicky_core::StoreError;

use crate::database::{column, failed};

/// Only ever append here: released databases have run the earlier ones.
const MIGRATIONS: &[&str] = &[
    include_str!("../migrations/1-storage.sql"),
    include_str!("../migrations/2-notes.sql"),
    include_str!("../migrations/3-cluster.sql"),
    include_str!("../migrations/4-delivery.sql"),
    include_str!("../migrations/5-erasing.sql"),
    include_str!("../migrations/6-budgets.sql"),
];

/// Nodes that start together take turns at the lock.
const PREPARE: &str = "
    SET LOCAL client_min_messages = warning;
    SELECT pg_advisory_xact_lock(hashtext('vicky migrations'));
    DO $$ BEGIN
        IF to_regnamespace('vicky') IS NULL THEN CREATE SCHEMA vicky; END IF;
    END $$;
    CREATE TABLE IF NOT EXISTS vicky.migrations (version int PRIMARY KEY)";

pub(crate) async fn migrate(client: &mut Client) -> Result<(), StoreError> {
    let transaction = client.transaction().await.map_err(failed)?;
    transaction.batch_execute(PREPARE).await.map_err(failed)?;
    let row = transaction.query_one("SELECT coalesce(max(version), 0) FROM migrations", &[]).await;
    let found = column::<i32>(&row.map_err(failed)?, 0)?.unsigned_abs();
    let pending = MIGRATIONS
        .get(found as usize..)
        .ok_or(StoreError::too_new(found, MIGRATIONS.len() as u32))?;
    for (migration, version) in pending.iter().zip(found + 1..) {
        let sql = format!("{migration}; INSERT INTO migrations VALUES ({version})");
        transaction.batch_execute(&sql).await.map_err(failed)?;
    }
    transaction.commit().await.map_err(failed)
}
