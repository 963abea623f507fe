//! A node's own connection: its heartbeat, the signals that it gets, and the removal of dead nodes.

use std::{
    convert::Infallible,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, broadcast},
    time::{Instant, sleep, timeout},
};
use tokio_postgres::{AsyncMessage, Client};
use tokio_util::sync::CancellationToken;
use vicky_core::{
    StoreError,
    coordination::{Member, Signal},
};

use crate::{
    database::{Postgres, column, failed, silent},
    text::unescape,
};

pub(crate) const EVENT_LIFE: Duration = Duration::from_secs(600);
const BEAT_EVERY: Duration = Duration::from_secs(1);
/// A node that is silent this long, by the database's clock, is taken for dead.
const SILENCE_LIMIT: Duration = Duration::from_secs(5);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(3);
const RECONNECT: Duration = Duration::from_millis(250);
const TIDY_EVERY: Duration = Duration::from_secs(60);
const MAX_SIGNALS: usize = 4096;

const JOIN: &str = "INSERT INTO nodes DEFAULT VALUES RETURNING id";
const BEAT: &str = "
    WITH beat AS (UPDATE nodes SET seen = clock_timestamp(), routes = $2 WHERE id = $1 RETURNING id),
    dead AS (
        DELETE FROM nodes WHERE id IN (
            SELECT id FROM nodes WHERE $3 AND id <> $1 AND seen < now() - make_interval(secs => $4) FOR UPDATE SKIP LOCKED
        ) AND EXISTS (SELECT FROM beat) RETURNING id
    )
    SELECT id, CASE WHEN id = $1 THEN $2 ELSE routes END, (SELECT count(pg_notify('vicky', 'i')::text) FROM dead)
    FROM nodes WHERE id NOT IN (SELECT id FROM dead) AND EXISTS (SELECT FROM beat) ORDER BY id";
const TIDY: &str = "
    WITH expired AS (DELETE FROM once WHERE created < now() - interval '1 hour'),
    leaked AS (DELETE FROM reservations WHERE created < now() - interval '1 day')
    DELETE FROM events WHERE first_id < ((extract(epoch FROM now()) - $1::float8) * 1000000)::bigint";

pub(crate) struct Membership {
    pub(crate) signals: broadcast::Sender<Signal>,
    routes: Mutex<Vec<String>>,
    routes_changed: Notify,
    /// With the moment before the beat that found them.
    members: Mutex<(Arc<[Member]>, Option<Instant>)>,
    left: CancellationToken,
}

impl Default for Membership {
    fn default() -> Self {
        let (routes, routes_changed, members, left) = Default::default();
        Self { signals: broadcast::Sender::new(MAX_SIGNALS), routes, routes_changed, members, left }
    }
}

impl Membership {
    pub(crate) fn advertise(&self, routes: Vec<String>) {
        if std::mem::replace(&mut *self.routes.lock(), routes.clone()) != routes {
            self.routes_changed.notify_one();
        }
    }

    pub(crate) fn members(&self) -> (Arc<[Member]>, bool) {
        let (members, confirmed) = self.members.lock().clone();
        (members, confirmed.is_some_and(|it| it.elapsed() < SILENCE_LIMIT - BEAT_EVERY))
    }
}

impl Postgres {
    /// Becomes a node until it is closed.
    pub async fn join(&self) -> Result<(), StoreError> {
        self.0.node.store(self.value(JOIN, &[]).await?, Ordering::Relaxed);
        let (this, left) = (self.clone(), self.0.membership.left.clone());
        tokio::spawn(
            left.run_until_cancelled_owned(async move { tokio::join!(this.stay(), this.tidy()) }),
        );
        Ok(())
    }

    /// Whether any node is alive. The caller need not be one.
    pub async fn has_nodes(&self) -> Result<bool, StoreError> {
        const ANY: &str =
            "SELECT EXISTS (SELECT FROM nodes WHERE seen >= now() - make_interval(secs => $1))";
        self.value(ANY, &[&SILENCE_LIMIT.as_secs_f64()]).await
    }

    pub(crate) async fn leave(&self) {
        const LEAVE: &str = "WITH gone AS (DELETE FROM nodes WHERE id = $1 RETURNING id) SELECT pg_notify('vicky', 'i') FROM gone";
        self.0.membership.left.cancel();
        timeout(BEAT_EVERY, self.execute(LEAVE, &[&self.own_node()])).await.ok();
    }

    async fn tidy(&self) -> Infallible {
        loop {
            sleep(TIDY_EVERY).await;
            if self.0.membership.members().0.first().is_some_and(|it| it.node == self.own_node()) {
                self.execute(TIDY, &[&EVENT_LIFE.as_secs_f64()]).await.ok();
            }
        }
    }

    async fn stay(&self) -> Infallible {
        let mut is_down = false;
        loop {
            let Err(error) = self.attend(&mut is_down).await;
            if !std::mem::replace(&mut is_down, true) {
                tracing::error!(
                    "the database is out of reach: {error}. Trying again until it works."
                );
            }
            sleep(RECONNECT).await;
        }
    }

    async fn attend(&self, is_down: &mut bool) -> Result<Infallible, StoreError> {
        let connect = self.0.address.config.connect(self.0.address.tls.clone());
        let (client, mut connection) =
            timeout(ANSWER_TIMEOUT, connect).await.map_err(silent)?.map_err(failed)?;
        let listen = async {
            let mut messages = stream::poll_fn(|context| connection.poll_message(context));
            while let Some(message) = messages.next().await {
                if let AsyncMessage::Notification(it) = message.map_err(failed)? {
                    self.signal_in(it.payload()).into_iter().for_each(|signal| self.signal(signal));
                }
            }
            Err(StoreError::backend("PostgreSQL has closed the connection"))
        };
        let beat = async {
            timeout(ANSWER_TIMEOUT, client.batch_execute("LISTEN vicky"))
                .await
                .map_err(silent)?
                .map_err(failed)?;
            if std::mem::take(is_down) {
                tracing::info!("the database is back");
            }
            self.signal(Signal::Gap);
            let (mut well_since, mut last) = (Instant::now(), Instant::now());
            loop {
                // After an outage everyone looks dead, so the others get their time to come back.
                if std::mem::replace(&mut last, Instant::now()).elapsed() > ANSWER_TIMEOUT {
                    well_since = last;
                }
                timeout(ANSWER_TIMEOUT, self.beat(&client, well_since.elapsed() > SILENCE_LIMIT))
                    .await
                    .map_err(silent)??;
                timeout(BEAT_EVERY, self.0.membership.routes_changed.notified()).await.ok();
            }
        };
        tokio::select! { lost = listen => lost, lost = beat => lost }
    }

    async fn beat(&self, client: &Client, removes_the_dead: bool) -> Result<(), StoreError> {
        let membership = &self.0.membership;
        loop {
            let (asked, routes) = (Instant::now(), membership.routes.lock().clone());
            let rows = client
                .query(
                    BEAT,
                    &[&self.own_node(), &routes, &removes_the_dead, &SILENCE_LIMIT.as_secs_f64()],
                )
                .await
                .map_err(failed)?;
            if !rows.is_empty() {
                let members = rows
                    .iter()
                    .map(|it| Ok(Member { node: column(it, 0)?, routes: column(it, 1)? }));
                *membership.members.lock() =
                    (members.collect::<Result<_, StoreError>>()?, Some(asked));
                return Ok(());
            }
            tracing::warn!(
                "this node was silent for over {SILENCE_LIMIT:?}, so others have taken over its turns; it joins again"
            );
            self.0.node.store(
                column(&client.query_one(JOIN, &[]).await.map_err(failed)?, 0)?,
                Ordering::Relaxed,
            );
            self.signal(Signal::Gap);
        }
    }

    fn signal(&self, signal: Signal) {
        self.0.membership.signals.send(signal).ok();
    }

    fn signal_in(&self, payload: &str) -> Option<Signal> {
        match payload.split_at_checked(1)? {
            ("i", "") => Some(Signal::Inbox(None)),
            ("i", rest) => {
                let (node, conversation) = rest.split_once(' ')?;
                let is_for_this_node = node.parse() == Ok(self.own_node());
                is_for_this_node.then(|| Signal::Inbox(Some(unescape(conversation.to_owned()))))
            }
            ("o", conversation) => Some(Signal::Outbox(unescape(conversation.to_owned()))),
            ("e", topic) => Some(Signal::Events(unescape(topic.to_owned()))),
            ("s", namespace) => Some(Signal::State(namespace.to_owned())),
            _ => None,
        }
    }
}
