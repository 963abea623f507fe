//! The formats of the database, oldest first. `PRAGMA user_version` counts those applied.

use rusqlite::{Connection, TransactionBehavior};

use super::store_error;
use crate::store::StoreError;

/// Only ever append here: released databases have run the earlier ones.
const MIGRATIONS: &[&str] = &[
    "
    CREATE TABLE entries (
        conversation TEXT NOT NULL,
        id INTEGER NOT NULL,
        parent INTEGER,
        created_ms INTEGER NOT NULL,
        body TEXT NOT NULL,
        PRIMARY KEY (conversation, id)
    ) STRICT;
",
    "
    CREATE TABLE state (
        namespace TEXT NOT NULL,
        key TEXT NOT NULL,
        value TEXT NOT NULL,
        PRIMARY KEY (namespace, key)
    ) STRICT;
",
    "
    ALTER TABLE entries ADD COLUMN landmark INTEGER NOT NULL DEFAULT 0;
    CREATE INDEX landmarks ON entries (conversation, id) WHERE landmark;
",
    "
    CREATE TABLE scopes (
        id INTEGER PRIMARY KEY,
        name TEXT NOT NULL UNIQUE,
        last_ordered INTEGER NOT NULL DEFAULT 0,
        last_unordered INTEGER NOT NULL DEFAULT 2147483647,
        indexed INTEGER NOT NULL DEFAULT 0,
        length INTEGER NOT NULL DEFAULT 0
    ) STRICT;
    CREATE TABLE notes (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        scope INTEGER NOT NULL,
        position INTEGER NOT NULL,
        kind TEXT NOT NULL,
        key TEXT NOT NULL,
        owner TEXT,
        said_at TEXT NOT NULL,
        fresh_ms INTEGER NOT NULL,
        pending INTEGER NOT NULL,
        length INTEGER,
        text TEXT NOT NULL,
        details TEXT NOT NULL,
        UNIQUE (scope, position)
    ) STRICT;
    CREATE INDEX notes_by_kind ON notes (scope, kind);
    CREATE INDEX notes_by_key ON notes (scope, kind, key);
    CREATE INDEX notes_by_owner ON notes (scope, kind, owner);
    CREATE INDEX notes_pending ON notes (scope, kind) WHERE pending;
    CREATE VIRTUAL TABLE note_terms USING fts5 (
        terms, content = '', contentless_delete = 1, tokenize = 'ascii'
    );
    CREATE VIRTUAL TABLE note_postings USING fts5vocab (note_terms, instance);
    CREATE TABLE note_vectors (
        place INTEGER PRIMARY KEY,
        model INTEGER NOT NULL DEFAULT 0,
        vector BLOB NOT NULL DEFAULT x''
    ) STRICT;
    CREATE INDEX vectors_by_model ON note_vectors (model);
",
    "
    CREATE TABLE jobs (
        seq INTEGER PRIMARY KEY,
        key TEXT NOT NULL,
        conversation TEXT NOT NULL,
        speaker TEXT,
        route TEXT NOT NULL,
        payload TEXT NOT NULL,
        starts INTEGER NOT NULL,
        created_ms INTEGER NOT NULL
    ) STRICT;
",
    include_str!("migrations/6-delivery.sql"),
    include_str!("migrations/7-erasing.sql"),
];

pub(super) fn migrate(db: &mut Connection) -> Result<(), StoreError> {
    if pending(db)?.is_empty() {
        return Ok(());
    }
    let transaction =
        db.transaction_with_behavior(TransactionBehavior::Immediate).map_err(store_error)?;
    // Read again under the lock: another process may have started at the same moment.
    for migration in pending(&transaction)? {
        transaction.execute_batch(migration).map_err(store_error)?;
    }
    transaction.pragma_update(None, "user_version", latest()).map_err(store_error)?;
    transaction.commit().map_err(store_error)
}

fn latest() -> u32 {
    MIGRATIONS.len() as u32
}

fn pending(db: &Connection) -> Result<&'static [&'static str], StoreError> {
    let found: u32 =
        db.pragma_query_value(None, "user_version", |row| row.get(0)).map_err(store_error)?;
    MIGRATIONS.get(found as usize..).ok_or(StoreError::TooNew { found, supported: latest() })
}
