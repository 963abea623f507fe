//! All rows of the database, for moving them to another.

use rusqlite::{Connection, types::ValueRef};
use serde_json::{Map, Value};
use tokio::sync::mpsc;

use super::{SqliteStore, worker::Access};
use crate::store::StoreError;

const BATCH_ROWS: usize = 1000;
const BATCH_BYTES: usize = 4 << 20;

/// The columns have the names that the other database gives them.
const TABLES: [(&str, &str); 8] = [
    ("entries", "SELECT conversation, id, parent, created_ms, body, landmark FROM entries"),
    ("state", "SELECT namespace, key, value FROM state"),
    (
        "inbox",
        "SELECT key, conversation, speaker, route, stopped, 1 AS taken, created_ms, finished_ms,
            progress, summary, payload
        FROM inbox ORDER BY seq",
    ),
    (
        "outbox",
        "SELECT key, conversation, route, urgent, state, failures, node, message_id, created_ms,
            changed_ms, payload
        FROM outbox ORDER BY seq",
    ),
    ("chat_log", "SELECT conversation, id, time_us, body FROM chat_log"),
    ("scopes", "SELECT id, name, last_ordered, last_unordered, indexed, length FROM scopes"),
    (
        "notes",
        "SELECT id, scope, position, kind, key, owner, said_at, fresh_ms, pending, length, text, details,
            coalesce(model, 0) AS model, vector
        FROM notes LEFT JOIN note_vectors ON place = scope << 32 | position",
    ),
    (
        "postings",
        "SELECT scope, position, substr(term, instr(term, 'z') + 1) AS term, count, length
        FROM (SELECT doc, term, count(*) AS count FROM note_postings GROUP BY term, doc)
        JOIN notes ON scope = doc >> 40 AND position = doc >> 8 & 0xffffffff",
    ),
];

fn json(value: ValueRef<'_>) -> Value {
    match value {
        ValueRef::Integer(number) => number.into(),
        ValueRef::Text(text) => String::from_utf8_lossy(text).into(),
        // A vector, after its scale.
        ValueRef::Blob([_, _, _, _, dimensions @ ..]) => {
            dimensions.iter().map(|it| *it as i8).collect()
        }
        _ => Value::Null,
    }
}

fn send_rows(
    db: &Connection,
    query: &str,
    send: impl Fn(Vec<Value>) -> bool,
) -> rusqlite::Result<()> {
    let mut select = db.prepare(query)?;
    let names = Vec::from_iter(select.column_names().map(str::to_owned));
    let (mut rows, mut batch, mut bytes) = (select.query([])?, Vec::new(), 0);
    while let Some(row) = rows.next()? {
        let fields = names
            .iter()
            .enumerate()
            .map(|(index, name)| Ok((name.clone(), json(row.get_ref(index)?))));
        let fields: Map<_, _> = fields.collect::<rusqlite::Result<_>>()?;
        bytes += fields.values().filter_map(Value::as_str).map(str::len).sum::<usize>();
        batch.push(fields.into());
        if batch.len() >= BATCH_ROWS || bytes >= BATCH_BYTES {
            bytes = 0;
            if !send(std::mem::take(&mut batch)) {
                return Ok(());
            }
        }
    }
    send(batch);
    Ok(())
}

impl SqliteStore {
    /// Sends the number of each table's rows, and then the rows as JSON objects, all of one moment.
    ///
    /// [Unstable](crate#stability).
    pub async fn export(
        &self,
        counts: tokio::sync::oneshot::Sender<Vec<(&'static str, u64)>>,
        rows: mpsc::Sender<(&'static str, Vec<Value>)>,
    ) -> Result<(), StoreError> {
        let read = move |db: &Connection| {
            let snapshot = db.unchecked_transaction()?;
            let count = |(table, query)| {
                let count =
                    snapshot.query_row(&format!("SELECT count(*) FROM ({query})"), [], |row| {
                        row.get::<_, i64>(0)
                    });
                Ok((table, count?.unsigned_abs()))
            };
            counts.send(TABLES.into_iter().map(count).collect::<rusqlite::Result<_>>()?).ok();
            TABLES.into_iter().try_for_each(|(table, query)| {
                send_rows(&snapshot, query, |batch| rows.blocking_send((table, batch)).is_ok())
            })
        };
        self.worker.run(Access::Read, read).await
    }
}
