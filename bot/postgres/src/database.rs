//! The pool. All but migrations and imports is one statement, so a node that stalls holds no lock.

use std::{
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering},
    },
    time::Duration,
};

use deadpool_postgres::{Manager, Object, Pool, PoolError};
use tokio::time::timeout;
use tokio_postgres::{
    Row,
    types::{FromSql, ToSql},
};
use vicky_core::{ConversationId, StoreError, coordination::NodeId, text::causes};

use crate::{address::Address, membership::Membership, migrations, text::unescape};

const WAIT_FOR_CONNECTION: Duration = Duration::from_secs(5);
const WAIT_FOR_ANSWER: Duration = Duration::from_secs(15);

pub(crate) type Parameters<'a> = &'a [&'a (dyn ToSql + Sync)];

/// Clones share the pool.
#[derive(Clone)]
pub struct Postgres(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) address: Address,
    pub(crate) pool: Pool,
    /// Zero until it has joined.
    pub(crate) node: AtomicI64,
    pub(crate) membership: Membership,
}

pub(crate) fn failed(error: tokio_postgres::Error) -> StoreError {
    // The rest of a server's error may quote rows.
    let text = error.as_db_error().map_or_else(|| causes(&error), |it| it.message().to_owned());
    StoreError::backend(format!("PostgreSQL: {text}"))
}

pub(crate) fn silent<T>(_: T) -> StoreError {
    StoreError::backend("PostgreSQL does not answer")
}

pub(crate) fn column<'a, T: FromSql<'a>>(row: &'a Row, index: usize) -> Result<T, StoreError> {
    row.try_get(index).map_err(failed)
}

pub(crate) fn text(row: &Row, index: usize) -> Result<String, StoreError> {
    column(row, index).map(unescape)
}

pub(crate) fn optional_text(row: &Row, index: usize) -> Result<Option<String>, StoreError> {
    column::<Option<String>>(row, index).map(|it| it.map(unescape))
}

/// Reads the name of a conversation. A kind that only a later release knows gives none.
pub(crate) fn conversation(row: &Row, index: usize) -> Result<Option<ConversationId>, StoreError> {
    Ok(text(row, index)?.parse().ok())
}

/// Reads a number of milliseconds, which is negative if the server's clock has been set back.
pub(crate) fn age(row: &Row, index: usize) -> Result<Duration, StoreError> {
    Ok(Duration::from_millis(column::<i64>(row, index)?.max(0).unsigned_abs()))
}

pub(crate) fn milliseconds(duration: Duration) -> i64 {
    i64::try_from(duration.as_millis()).unwrap_or(i64::MAX)
}

impl Postgres {
    /// Connects, and brings the schema `vicky` to the current format.
    pub async fn connect(url: &str) -> Result<Self, StoreError> {
        let url = url.to_owned();
        let address = tokio::task::spawn_blocking(move || Address::read(&url)).await;
        let address = address.map_err(StoreError::backend)?.map_err(StoreError::backend)?;
        let manager = Manager::new(address.config.clone(), address.tls.clone());
        let pool = Pool::builder(manager)
            .max_size(address.connections)
            .build()
            .map_err(StoreError::backend)?;
        let database = Self(Arc::new(Shared {
            address,
            pool,
            node: 0.into(),
            membership: Membership::default(),
        }));
        migrations::migrate(&mut *database.client().await?).await?;
        Ok(database)
    }

    /// Leaves the cluster, so that other nodes need not wait to take over.
    pub async fn close(&self) {
        self.leave().await;
        self.0.pool.close();
    }

    pub(crate) fn own_node(&self) -> NodeId {
        self.0.node.load(Ordering::Relaxed)
    }

    pub(crate) async fn client(&self) -> Result<Object, StoreError> {
        timeout(WAIT_FOR_CONNECTION, self.0.pool.get()).await.map_err(silent)?.map_err(|error| {
            match error {
                PoolError::Backend(error) => failed(error),
                other => StoreError::backend(other.to_string()),
            }
        })
    }

    pub(crate) async fn query(
        &self,
        sql: &str,
        parameters: Parameters<'_>,
    ) -> Result<Vec<Row>, StoreError> {
        let client = self.client().await?;
        let ask = async { client.query(&client.prepare_cached(sql).await?, parameters).await };
        match timeout(WAIT_FOR_ANSWER, ask).await {
            Ok(rows) => rows.map_err(failed),
            Err(late) => {
                drop(Object::take(client));
                Err(silent(late))
            }
        }
    }

    pub(crate) async fn execute(
        &self,
        sql: &str,
        parameters: Parameters<'_>,
    ) -> Result<(), StoreError> {
        self.query(sql, parameters).await.map(drop)
    }

    /// The first column of the first row, if there is one.
    pub(crate) async fn optional<T: for<'a> FromSql<'a>>(
        &self,
        sql: &str,
        parameters: Parameters<'_>,
    ) -> Result<Option<T>, StoreError> {
        self.query(sql, parameters).await?.first().map_or(Ok(None), |row| column(row, 0))
    }

    pub(crate) async fn value<T: Default + for<'a> FromSql<'a>>(
        &self,
        sql: &str,
        parameters: Parameters<'_>,
    ) -> Result<T, StoreError> {
        self.optional(sql, parameters).await.map(Option::unwrap_or_default)
    }
}
