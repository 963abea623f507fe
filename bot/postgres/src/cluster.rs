//! [`Cluster`]: members, things to do once, budgets and events.

use std::{sync::Arc, time::Duration};

use serde_json::{Map, Value, json};
use vicky_core::{
    Spending, StoreError, async_trait,
    coordination::{Cluster, EventBatch, Member, NodeId, Reserved, Signals},
};

use crate::{
    database::{Postgres, column, text},
    membership::EVENT_LIFE,
    text::escape,
};

const IS_FIRST: &str = "
    INSERT INTO once AS old (key, tag) VALUES ($1, $2)
    ON CONFLICT (key) DO UPDATE SET tag = old.tag RETURNING tag = $2";
const EVENTS: &str = "SELECT first_id, body FROM events WHERE topic = $1 AND first_id > $2 ORDER BY first_id LIMIT $3";

fn signed(count: u64) -> i64 {
    i64::try_from(count).unwrap_or(i64::MAX)
}

#[async_trait]
impl Cluster for Postgres {
    fn signals(&self) -> Signals {
        Signals(self.0.membership.signals.subscribe())
    }

    fn advertise(&self, routes: Vec<String>) {
        self.0.membership.advertise(routes);
    }

    fn members(&self) -> (Arc<[Member]>, bool) {
        self.0.membership.members()
    }

    async fn is_alive(&self, node: NodeId) -> Result<bool, StoreError> {
        self.value("SELECT is_alive($1)", &[&node]).await
    }

    async fn is_first(&self, key: &str, tag: &str) -> Result<bool, StoreError> {
        self.value(IS_FIRST, &[&escape(key), &escape(tag)]).await
    }

    async fn reserve(
        &self,
        id: &str,
        budgets: &[(String, u64)],
        tokens: u64,
    ) -> Result<Reserved, StoreError> {
        let (keys, limits): (Vec<_>, Vec<_>) =
            budgets.iter().map(|(key, limit)| (escape(key), signed(*limit))).unzip();
        let sql = "SELECT reserve_tokens($1, $2, $3, $4, $5)";
        Ok(
            match self
                .value::<i32>(sql, &[&self.own_node(), &id, &keys, &limits, &signed(tokens)])
                .await?
            {
                0 => Reserved::Yes,
                number @ 1.. => Reserved::Exceeds(number as usize - 1),
                _ => Reserved::NotYet,
            },
        )
    }

    async fn charge(
        &self,
        reservation: Option<&str>,
        amounts: &[(String, Spending)],
    ) -> Result<(), StoreError> {
        let amounts =
            Map::from_iter(amounts.iter().map(|(key, it)| (escape(key).into_owned(), json!(it))));
        self.execute("SELECT charge_tokens($1, $2)", &[&reservation, &Value::from(amounts)]).await
    }

    async fn publish(
        &self,
        node: NodeId,
        topic: &str,
        token: i64,
        count: u32,
        body: &str,
    ) -> Result<(), StoreError> {
        self.execute(
            "SELECT publish_events($1, $2, $3, $4, $5)",
            &[&node, &escape(topic), &token, &(count as i32), &escape(body)],
        )
        .await
    }

    async fn events(&self, topic: &str, after: u64) -> Result<Vec<EventBatch>, StoreError> {
        let rows = self
            .query(EVENTS, &[&escape(topic), &signed(after), &(EventBatch::PAGE as i64)])
            .await?;
        rows.iter()
            .map(|it| {
                Ok(EventBatch {
                    first_id: column::<i64>(it, 0)?.unsigned_abs(),
                    body: text(it, 1)?,
                })
            })
            .collect()
    }

    async fn discard_events(&self, topic: &str, until: u64) -> Result<(), StoreError> {
        let delete = "DELETE FROM events WHERE topic = $1 AND first_id <= $2";
        self.execute(delete, &[&escape(topic), &signed(until)]).await
    }

    fn keeps_events_for(&self) -> Duration {
        EVENT_LIFE
    }
}
