//! [`InboxStore`] on the tables `inbox` and `leases`.

use std::{borrow::Cow, time::Duration};

use tokio_postgres::Row;
use vicky_core::{
    ConversationId, StoreError, UserId, async_trait,
    coordination::{
        Cluster, InboxRow, InboxStore, Lease, NewInboxRow, NodeId, RowSummary, StateChange,
        SyncRequest, Synced,
    },
};

use crate::{
    database::{
        Parameters, Postgres, age, column, conversation, milliseconds, optional_text, text,
    },
    history::name_of,
    text::{escape, escape_each},
};

const SYNC: &str = "
    SELECT seq, key, stopped, route, payload, progress, taken, now_ms() - created_ms
    FROM sync_inbox($1, $2, $3, $4, $5, $6, $7, $8, $9)";
/// Like `SYNC`, but it first makes the rows' state changes, and leaves out each row whose change fails.
/// If no row is left, the node may get a lease with nothing to do, which its worker then releases.
const SYNC_WITH_CHANGES: &str = "
    WITH given AS (
        SELECT * FROM unnest(
            $5::text[], $6::text[], $7::text[], $8::text[], $9::text[],
            $10::text[], $11::text[], $12::text[], $13::text[]
        ) WITH ORDINALITY
            AS given (row_key, speaker, route, summary, payload, space, name, old_value, new_value, place)
    ), updated AS (
        UPDATE state SET value = new_value FROM given
        WHERE namespace = space AND key = name AND value = old_value AND new_value IS NOT NULL
        RETURNING place
    ), deleted AS (
        DELETE FROM state USING given
        WHERE namespace = space AND key = name AND value = old_value AND new_value IS NULL
        RETURNING place
    ), added AS (
        SELECT * FROM given WHERE space IS NULL OR place IN (TABLE updated UNION ALL TABLE deleted)
    )
    SELECT seq, key, stopped, route, payload, progress, taken, now_ms() - created_ms
    FROM sync_inbox(
        $1, $2, $3, $4,
        ARRAY(SELECT row_key FROM added ORDER BY place), ARRAY(SELECT speaker FROM added ORDER BY place),
        ARRAY(SELECT route FROM added ORDER BY place), ARRAY(SELECT summary FROM added ORDER BY place),
        ARRAY(SELECT payload FROM added ORDER BY place)
    )";
const SAVE_PROGRESS: &str = "
    WITH fence AS (SELECT may_write_row($1, $2) AS is_open),
    saved AS (
        UPDATE inbox SET progress = $3 FROM fence WHERE is_open AND key = $2 AND finished_ms IS NULL
    )
    SELECT is_open FROM fence";
const FINISH: &str = "
    WITH fence AS (SELECT may_write_row($1, $2) AS is_open),
    finished AS (
        UPDATE inbox SET finished_ms = now_ms(), progress = NULL, payload = NULL,
            summary = CASE WHEN summary IS NOT NULL THEN coalesce($3, summary) END
        FROM fence WHERE is_open AND key = $2 AND finished_ms IS NULL
    )
    SELECT is_open FROM fence";
const SUMMARIES: &str = "
    SELECT key, summary, finished_ms IS NOT NULL, speaker FROM inbox
    WHERE key >= $1 AND key < $2 AND summary IS NOT NULL ORDER BY key DESC LIMIT $3";
const FINISHED_SUMMARIES: &str = "
    SELECT key, summary, true, speaker FROM inbox
    WHERE conversation = $1 AND finished_ms IS NOT NULL AND summary IS NOT NULL";
const DISCARD_FINISHED: &str =
    "DELETE FROM inbox WHERE finished_ms <= (SELECT now_ms() - $1) AND summary IS NULL";

/// Reads what `sync_inbox` gives.
fn read_synced(rows: &[Row], after: i64) -> Result<Synced, StoreError> {
    let mut synced = Synced { has_lease: !rows.is_empty(), ..Synced::default() };
    for row in rows.iter().skip(1) {
        let (seq, key) = (column(row, 0)?, text(row, 1)?);
        if column(row, 2)? {
            synced.stopped.push(key.clone());
        }
        if seq > after {
            synced.rows.push(InboxRow {
                seq,
                key,
                route: text(row, 3)?,
                payload: text(row, 4)?,
                progress: optional_text(row, 5)?,
                is_resumed: column(row, 6)?,
                age: age(row, 7)?,
            });
        }
    }
    Ok(synced)
}

/// One field of each row's state change, as an array for a statement.
fn change_column(
    rows: &[NewInboxRow],
    field: fn(&StateChange) -> Option<&str>,
) -> Vec<Option<Cow<'_, str>>> {
    rows.iter().map(|row| row.state_change.as_ref().and_then(field).map(escape)).collect()
}

fn read_lease(row: &Row) -> Result<Option<Lease>, StoreError> {
    let Some(conversation) = conversation(row, 0)? else { return Ok(None) };
    Ok(Some(Lease { conversation, newest: column(row, 1)?, has_stopped: column(row, 2)? }))
}

fn read_summary(row: &Row) -> Result<RowSummary, StoreError> {
    let (key, summary, speaker) = (text(row, 0)?, text(row, 1)?, text(row, 3)?.into());
    Ok(RowSummary { key, speaker, summary, is_finished: column(row, 2)? })
}

impl Postgres {
    /// Runs a statement that says whether the fence has let it write.
    async fn write_fenced(&self, sql: &str, parameters: Parameters<'_>) -> Result<(), StoreError> {
        if self.value(sql, parameters).await? { Ok(()) } else { Err(StoreError::Fenced) }
    }
}

#[async_trait]
impl InboxStore for Postgres {
    fn node(&self) -> NodeId {
        self.own_node()
    }

    async fn sync(&self, request: SyncRequest) -> Result<Synced, StoreError> {
        let SyncRequest { node, conversation, new_rows, after, preferred } = &request;
        let keys = escape_each(new_rows, |row| &row.key);
        let speakers = escape_each(new_rows, |row| row.speaker.as_str());
        let routes = escape_each(new_rows, |row| &row.route);
        let summaries =
            Vec::from_iter(new_rows.iter().map(|row| row.summary.as_deref().map(escape)));
        let payloads = escape_each(new_rows, |row| &row.payload);
        let chat = name_of(conversation);
        let parameters: Parameters<'_> =
            &[node, &chat, preferred, after, &keys, &speakers, &routes, &summaries, &payloads];
        if new_rows.iter().all(|row| row.state_change.is_none()) {
            return read_synced(&self.query(SYNC, parameters).await?, *after);
        }
        let changes: Parameters<'_> = &[
            &change_column(new_rows, |change| Some(&change.namespace)),
            &change_column(new_rows, |change| Some(&change.key)),
            &change_column(new_rows, |change| Some(&change.old)),
            &change_column(new_rows, |change| change.new.as_deref()),
        ];
        read_synced(&self.query(SYNC_WITH_CHANGES, &[parameters, changes].concat()).await?, *after)
    }

    async fn save_progress(
        &self,
        node: NodeId,
        key: &str,
        progress: &str,
    ) -> Result<(), StoreError> {
        self.write_fenced(SAVE_PROGRESS, &[&node, &escape(key), &escape(progress)]).await
    }

    async fn finish(
        &self,
        node: NodeId,
        key: &str,
        summary: Option<&str>,
    ) -> Result<(), StoreError> {
        self.write_fenced(FINISH, &[&node, &escape(key), &summary.map(escape)]).await
    }

    async fn stop(
        &self,
        conversation: &ConversationId,
        user: Option<&UserId>,
        before: i64,
    ) -> Result<Vec<String>, StoreError> {
        let (chat, user) = (name_of(conversation), user.map(|user| escape(user.as_str())));
        let rows = self.query("SELECT stop_rows($1, $2, $3)", &[&chat, &user, &before]).await?;
        rows.iter().map(|row| text(row, 0)).collect()
    }

    async fn release(
        &self,
        node: NodeId,
        conversation: &ConversationId,
    ) -> Result<bool, StoreError> {
        self.value("SELECT release_lease($1, $2)", &[&node, &name_of(conversation)]).await
    }

    async fn leases(&self, node: NodeId) -> Result<Vec<Lease>, StoreError> {
        let rows = self.query("SELECT * FROM held_leases($1)", &[&node]).await?;
        rows.iter().map(read_lease).filter_map(Result::transpose).collect()
    }

    async fn has_open_rows(&self, conversation: &ConversationId) -> Result<bool, StoreError> {
        self.value("SELECT true FROM first_open_row($1)", &[&name_of(conversation)]).await
    }

    async fn summaries(&self, prefix: &str, limit: u32) -> Result<Vec<RowSummary>, StoreError> {
        let prefix = escape(prefix);
        let end = format!("{prefix}{}", char::MAX);
        let rows = self.query(SUMMARIES, &[&prefix, &end, &i64::from(limit)]).await?;
        rows.iter().map(read_summary).collect()
    }

    async fn finished_summaries(
        &self,
        conversation: &ConversationId,
    ) -> Result<Vec<RowSummary>, StoreError> {
        let rows = self.query(FINISHED_SUMMARIES, &[&name_of(conversation)]).await?;
        rows.iter().map(read_summary).collect()
    }

    async fn redact_summary(&self, key: &str, summary: &str) -> Result<(), StoreError> {
        let update = "UPDATE inbox SET summary = $2
            WHERE key = $1 AND finished_ms IS NOT NULL AND summary IS NOT NULL";
        self.execute(update, &[&escape(key), &escape(summary)]).await
    }

    async fn replace_payload(&self, key: &str, payload: &str) -> Result<(), StoreError> {
        let update = "UPDATE inbox SET payload = $2 WHERE key = $1 AND finished_ms IS NULL";
        self.execute(update, &[&escape(key), &escape(payload)]).await
    }

    async fn update_summary(&self, key: &str, summary: &str) -> Result<(), StoreError> {
        let update = "UPDATE inbox SET summary = $2
            WHERE key = $1 AND finished_ms IS NULL AND summary IS NOT NULL";
        self.execute(update, &[&escape(key), &escape(summary)]).await
    }

    async fn discard_summaries(&self, keys: Vec<String>) -> Result<(), StoreError> {
        let keys = escape_each(&keys, String::as_str);
        self.execute("UPDATE inbox SET summary = NULL WHERE key = ANY($1)", &[&keys]).await
    }

    async fn discard_finished(&self, age: Duration) -> Result<(), StoreError> {
        self.execute(DISCARD_FINISHED, &[&milliseconds(age)]).await
    }

    fn cluster(&self) -> Option<&dyn Cluster> {
        Some(self)
    }
}
