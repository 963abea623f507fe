//! [`OutboxStore`] on the table `outbox`.

use std::time::Duration;

use tokio_postgres::Row;
use vicky_core::{
    ConversationId, StoreError, async_trait,
    coordination::{Backlog, NewOutboxRow, NodeId, OutboxRow, OutboxStore, SendResult},
};

use crate::{
    database::{Postgres, age, column, conversation, milliseconds, optional_text, text},
    history::name_of,
    text::{escape, escape_each},
};

const ADD: &str = "
    WITH added AS (
        INSERT INTO outbox (key, conversation, route, urgent, payload)
        SELECT key, conversation, route, urgent, payload
        FROM unnest($1::text[], $2::text[], $3::text[], $4::boolean[], $5::text[])
            WITH ORDINALITY AS given (key, conversation, route, urgent, payload, place)
        ORDER BY place ON CONFLICT DO NOTHING RETURNING conversation
    )
    SELECT pg_notify('vicky', 'o' || conversation) FROM added GROUP BY conversation";
const WAITING: &str = "
    SELECT seq, key, urgent, CASE WHEN octet_length(payload) <= $4::bigint THEN payload END, failures,
        now_ms() - created_ms, CASE state WHEN 'sending' THEN node END, now_ms() - changed_ms
    FROM outbox WHERE conversation = $1 AND route = $2 AND priority IS NOT NULL
    ORDER BY priority, seq LIMIT $3";
const REDACT: &str = "
    UPDATE outbox SET payload = $2::text, state = CASE WHEN $2 IS NULL THEN 'failed' ELSE state END
    WHERE seq = $1 AND state = 'queued'";
const END_ATTEMPT: &str = "
    UPDATE outbox SET state = $3, message_id = $4, failures = failures + $5, changed_ms = now_ms(),
        payload = CASE WHEN $3 = 'queued' THEN payload END
    WHERE seq = ANY($2) AND state = 'sending' AND node = $1";
const SENT_IDS: &str = "
    SELECT message_id FROM outbox WHERE conversation = $1 AND route = $3 AND message_id IS NOT NULL
    GROUP BY message_id ORDER BY max(changed_ms) DESC, max(seq) DESC LIMIT $2";
const BACKLOGS: &str = "
    SELECT conversation, route, count(*), sum(octet_length(payload))
    FROM outbox WHERE priority IS NOT NULL GROUP BY conversation, route";
const DISCARD_SETTLED: &str = "
    DELETE FROM outbox WHERE priority IS NULL AND changed_ms <= (SELECT now_ms() - $1)
        AND conversation NOT IN (
            SELECT conversation FROM inbox WHERE finished_ms IS NULL
            UNION SELECT conversation FROM outbox WHERE priority IS NOT NULL
        )";

fn read_row(row: &Row) -> Result<OutboxRow, StoreError> {
    let (sender, since_change) = (column::<Option<NodeId>>(row, 6)?, age(row, 7)?);
    Ok(OutboxRow {
        seq: column(row, 0)?,
        key: text(row, 1)?,
        is_urgent: column(row, 2)?,
        payload: optional_text(row, 3)?,
        failures: column::<i32>(row, 4)?.unsigned_abs(),
        age: age(row, 5)?,
        attempt: sender.map(|node| (node, since_change)),
    })
}

fn read_backlog(row: &Row) -> Result<Option<Backlog>, StoreError> {
    let Some(conversation) = conversation(row, 0)? else { return Ok(None) };
    let number = |index| column(row, index).map(i64::unsigned_abs);
    Ok(Some(Backlog { conversation, route: text(row, 1)?, rows: number(2)?, bytes: number(3)? }))
}

#[async_trait]
impl OutboxStore for Postgres {
    async fn add(&self, rows: Vec<NewOutboxRow>) -> Result<(), StoreError> {
        let keys = escape_each(&rows, |row| &row.key);
        let chats = Vec::from_iter(rows.iter().map(|row| name_of(&row.conversation)));
        let routes = escape_each(&rows, |row| &row.route);
        let urgencies = Vec::from_iter(rows.iter().map(|row| row.is_urgent));
        let payloads = escape_each(&rows, |row| &row.payload);
        self.execute(ADD, &[&keys, &chats, &routes, &urgencies, &payloads]).await
    }

    async fn waiting(
        &self,
        conversation: &ConversationId,
        route: &str,
        limit: u32,
    ) -> Result<Vec<OutboxRow>, StoreError> {
        let (chat, route) = (name_of(conversation), escape(route));
        let [limit, inline_bytes] = [limit, OutboxRow::INLINE_BYTES].map(i64::from);
        let rows = self.query(WAITING, &[&chat, &route, &limit, &inline_bytes]).await?;
        rows.iter().map(read_row).collect()
    }

    async fn payload(&self, seq: i64) -> Result<Option<String>, StoreError> {
        let rows = self.query("SELECT payload FROM outbox WHERE seq = $1", &[&seq]).await?;
        rows.first().map_or(Ok(None), |row| optional_text(row, 0))
    }

    async fn redact(&self, seq: i64, payload: Option<&str>) -> Result<(), StoreError> {
        self.execute(REDACT, &[&seq, &payload.map(escape)]).await
    }

    async fn begin_attempt(&self, node: NodeId, seqs: &[i64]) -> Result<bool, StoreError> {
        self.value("SELECT begin_attempt($1, $2)", &[&node, &seqs]).await
    }

    async fn end_attempt(
        &self,
        node: NodeId,
        seqs: &[i64],
        result: &SendResult,
    ) -> Result<(), StoreError> {
        let (state, id) = (result.state(), result.message_id().map(escape));
        let failures = i32::from(*result == SendResult::Retry);
        self.execute(END_ATTEMPT, &[&node, &seqs, &state, &id, &failures]).await
    }

    async fn sent_ids(
        &self,
        conversation: &ConversationId,
        route: &str,
        limit: u32,
    ) -> Result<Vec<String>, StoreError> {
        let rows = self
            .query(SENT_IDS, &[&name_of(conversation), &i64::from(limit), &escape(route)])
            .await?;
        rows.iter().map(|row| text(row, 0)).collect()
    }

    async fn backlogs(&self) -> Result<Vec<Backlog>, StoreError> {
        let rows = self.query(BACKLOGS, &[]).await?;
        rows.iter().map(read_backlog).filter_map(Result::transpose).collect()
    }

    async fn discard_settled(&self, age: Duration) -> Result<(), StoreError> {
        self.execute(DISCARD_SETTLED, &[&milliseconds(age)]).await
    }
}
