//! [`OutboxStore`] on the `outbox` table.

use std::time::Duration;

use async_trait::async_trait;
use rusqlite::{Connection, OptionalExtension, Row, params};

use super::{SqliteStore, age_of, ms_ago, now_ms, read_conversation, worker::Access};
use crate::{
    coordination::{Backlog, NewOutboxRow, NodeId, OutboxRow, OutboxStore, SendResult},
    identity::ConversationId,
    store::StoreError,
};

const INSERT: &str = "
    INSERT INTO outbox (key, conversation, route, urgent, created_ms, changed_ms, payload)
    VALUES (?1, ?2, ?3, ?4, ?5, ?5, ?6) ON CONFLICT DO NOTHING";
const WAITING: &str = "
    SELECT seq, key, urgent, CASE WHEN octet_length(payload) <= ?4 THEN payload END, failures,
        created_ms, CASE state WHEN 'sending' THEN node END, changed_ms
    FROM outbox INDEXED BY outbox_waiting
    WHERE conversation = ?1 AND route = ?2 AND priority IS NOT NULL ORDER BY priority, seq LIMIT ?3";
const PAYLOAD: &str = "SELECT payload FROM outbox WHERE seq = ?1 AND priority IS NOT NULL";
const REDACT: &str = "
    UPDATE outbox SET payload = ?2, state = CASE WHEN ?2 IS NULL THEN 'failed' ELSE state END
    WHERE seq = ?1 AND state = 'queued'";
const IS_AVAILABLE: &str =
    "SELECT 1 FROM outbox WHERE seq = ?1 AND (state = 'queued' OR state = 'sending' AND node = ?2)";
const SENDING_BESIDE: &str = "
    SELECT other.seq FROM outbox AS own JOIN outbox AS other INDEXED BY outbox_waiting
    USING (conversation, route) WHERE own.seq = ?1 AND other.priority = 0";
const BEGIN_ATTEMPT: &str =
    "UPDATE outbox SET state = 'sending', node = ?2, changed_ms = ?3 WHERE seq = ?1";
const END_ATTEMPT: &str = "
    UPDATE outbox SET state = ?3, message_id = ?4, failures = failures + ?5, changed_ms = ?6,
        payload = CASE ?3 WHEN 'queued' THEN payload END
    WHERE seq = ?1 AND state = 'sending' AND node = ?2";
/// Only an attempt in doubt asks for this, so it scans the table rather than cost every send an index.
const SENT_IDS: &str = "
    SELECT message_id FROM outbox WHERE conversation = ?1 AND route = ?3 AND message_id IS NOT NULL
    GROUP BY message_id ORDER BY max(changed_ms) DESC, max(seq) DESC LIMIT ?2";
const BACKLOGS: &str = "
    SELECT conversation, route, count(*), sum(octet_length(payload))
    FROM outbox INDEXED BY outbox_waiting WHERE priority IS NOT NULL GROUP BY conversation, route";
/// It looks no further than the first recent row, and spares the last row of the table.
const DISCARD_SETTLED: &str = "
    DELETE FROM outbox WHERE priority IS NULL AND changed_ms <= ?1 AND seq < coalesce(
        (SELECT seq FROM outbox WHERE created_ms > ?1 AND created_ms <= ?2 ORDER BY seq LIMIT 1),
        (SELECT max(seq) FROM outbox)
    ) AND conversation NOT IN (
        SELECT conversation FROM inbox INDEXED BY inbox_open WHERE finished_ms IS NULL
        UNION SELECT conversation FROM outbox INDEXED BY outbox_waiting WHERE priority IS NOT NULL
    )";

fn read_row(row: &Row<'_>) -> rusqlite::Result<OutboxRow> {
    let (sender, changed_ms): (Option<NodeId>, i64) = (row.get(6)?, row.get(7)?);
    Ok(OutboxRow {
        seq: row.get(0)?,
        key: row.get(1)?,
        is_urgent: row.get(2)?,
        payload: row.get(3)?,
        failures: row.get(4)?,
        age: age_of(row.get(5)?),
        attempt: sender.map(|node| (node, age_of(changed_ms))),
    })
}

fn read_backlog(row: &Row<'_>) -> rusqlite::Result<Option<Backlog>> {
    let Some(conversation) = read_conversation(row, 0)? else { return Ok(None) };
    let number = |column| row.get(column).map(i64::unsigned_abs);
    Ok(Some(Backlog { conversation, route: row.get(1)?, rows: number(2)?, bytes: number(3)? }))
}

fn may_begin(db: &Connection, node: NodeId, seqs: &[i64]) -> rusqlite::Result<bool> {
    let mut is_available = db.prepare_cached(IS_AVAILABLE)?;
    for seq in seqs {
        if !is_available.exists([*seq, node])? {
            return Ok(false);
        }
    }
    let mut select = db.prepare_cached(SENDING_BESIDE)?;
    for sending in select.query_map([seqs.first()], |row| row.get(0))? {
        if !seqs.contains(&sending?) {
            return Ok(false);
        }
    }
    Ok(true)
}

#[async_trait]
impl OutboxStore for SqliteStore {
    async fn add(&self, rows: Vec<NewOutboxRow>) -> Result<(), StoreError> {
        let count = rows.len();
        let add = move |db: &Connection| {
            let (mut insert, now) = (db.prepare_cached(INSERT)?, now_ms());
            for NewOutboxRow { key, conversation, route, is_urgent, payload } in rows {
                let conversation = conversation.to_string();
                insert.execute(params![key, conversation, route, is_urgent, now, payload])?;
            }
            Ok(())
        };
        self.worker.write_rows(count, add).await
    }

    async fn waiting(
        &self,
        conversation: &ConversationId,
        route: &str,
        limit: u32,
    ) -> Result<Vec<OutboxRow>, StoreError> {
        let (conversation, route) = (conversation.to_string(), route.to_owned());
        let select = move |db: &Connection| {
            let values = params![conversation, route, limit, OutboxRow::INLINE_BYTES];
            db.prepare_cached(WAITING)?.query_map(values, read_row)?.collect()
        };
        self.worker.run(Access::Read, select).await
    }

    async fn payload(&self, seq: i64) -> Result<Option<String>, StoreError> {
        let select = move |db: &Connection| {
            db.prepare_cached(PAYLOAD)?.query_row([seq], |row| row.get(0)).optional()
        };
        self.worker.run(Access::Read, select).await
    }

    async fn redact(&self, seq: i64, payload: Option<&str>) -> Result<(), StoreError> {
        let values = (seq, payload.map(str::to_owned));
        let update = move |db: &Connection| db.prepare_cached(REDACT)?.execute(values);
        self.worker.run(Access::Write, update).await.map(drop)
    }

    async fn begin_attempt(&self, node: NodeId, seqs: &[i64]) -> Result<bool, StoreError> {
        let (count, seqs) = (seqs.len(), seqs.to_vec());
        let begin = move |db: &Connection| {
            if !may_begin(db, node, &seqs)? {
                return Ok(false);
            }
            let (mut update, now) = (db.prepare_cached(BEGIN_ATTEMPT)?, now_ms());
            for seq in seqs {
                update.execute([seq, node, now])?;
            }
            Ok(true)
        };
        self.worker.write_rows(count, begin).await
    }

    async fn end_attempt(
        &self,
        node: NodeId,
        seqs: &[i64],
        result: &SendResult,
    ) -> Result<(), StoreError> {
        let (count, seqs, result) = (seqs.len(), seqs.to_vec(), result.clone());
        let end = move |db: &Connection| {
            let (mut update, now) = (db.prepare_cached(END_ATTEMPT)?, now_ms());
            let (state, id) = (result.state(), result.message_id());
            for seq in seqs {
                update.execute(params![seq, node, state, id, result == SendResult::Retry, now])?;
            }
            Ok(())
        };
        self.worker.write_rows(count, end).await
    }

    async fn sent_ids(
        &self,
        conversation: &ConversationId,
        route: &str,
        limit: u32,
    ) -> Result<Vec<String>, StoreError> {
        let (conversation, route) = (conversation.to_string(), route.to_owned());
        let select = move |db: &Connection| {
            db.prepare_cached(SENT_IDS)?
                .query_map(params![conversation, limit, route], |row| row.get(0))?
                .collect()
        };
        self.worker.run(Access::Read, select).await
    }

    async fn backlogs(&self) -> Result<Vec<Backlog>, StoreError> {
        let select = |db: &Connection| {
            db.prepare_cached(BACKLOGS)?
                .query_map([], read_backlog)?
                .filter_map(Result::transpose)
                .collect()
        };
        self.worker.run(Access::Read, select).await
    }

    async fn discard_settled(&self, age: Duration) -> Result<(), StoreError> {
        let delete = move |db: &Connection| {
            db.prepare_cached(DISCARD_SETTLED)?.execute([ms_ago(age), now_ms()])
        };
        self.worker.run(Access::Write, delete).await.map(drop)
    }
}
