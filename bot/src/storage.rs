//! The database that the settings name.

use std::{
    fs::{File, TryLockError},
    path::Path,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, bail};
use vicky_core::{
    SqliteStore, StateStore, Store,
    coordination::{ChatLogStore, InboxStore, OutboxStore},
    notes::NoteStore,
};
#[cfg(feature = "postgres")]
use vicky_postgres::Postgres;

use crate::{
    config::{self, Loaded},
    privacy,
};

/// `vicky run` holds this file in the data directory, unless it is a node on PostgreSQL.
pub(crate) const RUN_LOCK: &str = "run.lock";

#[derive(Clone)]
pub(crate) struct Storage {
    pub(crate) history: Arc<dyn Store>,
    pub(crate) state: Arc<dyn StateStore>,
    pub(crate) notes: Arc<dyn NoteStore>,
    inbox: Arc<dyn InboxStore>,
    outbox: Arc<dyn OutboxStore>,
    chat_log: Arc<dyn ChatLogStore>,
    backend: Backend,
}

#[derive(Clone)]
enum Backend {
    Sqlite(SqliteStore),
    #[cfg(feature = "postgres")]
    Postgres(Postgres),
}

impl Storage {
    fn new<T>(store: T, backend: fn(T) -> Backend) -> Self
    where
        T: Store + StateStore + NoteStore + InboxStore + OutboxStore + ChatLogStore + Clone,
    {
        let shared = Arc::new(store.clone());
        Self {
            history: shared.clone(),
            state: shared.clone(),
            notes: shared.clone(),
            inbox: shared.clone(),
            outbox: shared.clone(),
            chat_log: shared,
            backend: backend(store),
        }
    }

    pub(crate) async fn open(loaded: &Loaded) -> anyhow::Result<Self> {
        let data = loaded.data_directory();
        privacy::prepare_data_directory(&data).await?;
        let storage = Self::connect(loaded).await?;
        privacy::close_database(&data).await;
        Ok(storage)
    }

    async fn connect(loaded: &Loaded) -> anyhow::Result<Self> {
        match &loaded.config.database {
            None => Ok(Self::new(open_sqlite(loaded).await?, Backend::Sqlite)),
            #[cfg(feature = "postgres")]
            Some(url) => {
                let store =
                    Postgres::connect(&url.0).await.with_context(|| format!("cannot use {url}"))?;
                Ok(Self::new(store, Backend::Postgres))
            }
            #[cfg(not(feature = "postgres"))]
            Some(_) => bail!("`database` needs a build with the feature `postgres`"),
        }
    }

    /// It makes no file.
    pub(crate) async fn open_existing(loaded: &Loaded) -> anyhow::Result<Option<Self>> {
        match tokio::fs::try_exists(loaded.data_directory().join(config::DATABASE)).await {
            Ok(false) if loaded.config.database.is_none() => Ok(None),
            _ => Self::connect(loaded).await.map(Some),
        }
    }

    pub(crate) async fn in_memory() -> anyhow::Result<Self> {
        Ok(Self::new(SqliteStore::open(":memory:").await?, Backend::Sqlite))
    }

    /// For a process that serves. On PostgreSQL it becomes a node.
    pub(crate) async fn inbox(&self) -> anyhow::Result<Arc<dyn InboxStore>> {
        #[cfg(feature = "postgres")]
        if let Backend::Postgres(store) = &self.backend {
            store.join().await?;
        }
        Ok(self.inbox_rows())
    }

    /// For reading and erasing finished rows, which any process may do.
    pub(crate) fn inbox_rows(&self) -> Arc<dyn InboxStore> {
        Arc::clone(&self.inbox)
    }

    /// Whether any node serves from this database.
    pub(crate) async fn has_nodes(&self) -> anyhow::Result<bool> {
        match &self.backend {
            Backend::Sqlite(_) => Ok(false),
            #[cfg(feature = "postgres")]
            Backend::Postgres(store) => Ok(store.has_nodes().await?),
        }
    }

    pub(crate) fn outbox(&self) -> Arc<dyn OutboxStore> {
        Arc::clone(&self.outbox)
    }

    pub(crate) fn chat_log(&self) -> Arc<dyn ChatLogStore> {
        Arc::clone(&self.chat_log)
    }

    /// Keeps a locked SQLite file from holding up the shutdown once for each write.
    pub(crate) fn begin_shutdown(&self) {
        match &self.backend {
            Backend::Sqlite(store) => store.begin_shutdown(),
            #[cfg(feature = "postgres")]
            Backend::Postgres(_) => {}
        }
    }

    pub(crate) async fn close(&self) {
        match &self.backend {
            Backend::Sqlite(store) => store.close().await,
            #[cfg(feature = "postgres")]
            Backend::Postgres(store) => store.close().await,
        }
    }
}

pub(crate) async fn open_sqlite(loaded: &Loaded) -> anyhow::Result<SqliteStore> {
    let path = loaded.data_directory().join(config::DATABASE);
    let context = || format!("cannot open {}", path.display());
    let opened = SqliteStore::open(&path).await;
    if opened.is_err() && tokio::fs::try_exists(&path).await.unwrap_or(true) {
        // SQLite does not pass on the system's reason, such as that the file is another user's.
        tokio::fs::File::options().append(true).open(&path).await.with_context(context)?;
    }
    opened.with_context(context)
}

/// A second bot on the same file would answer everything twice. The system frees the lock on a crash.
pub(crate) async fn lock(data: &Path) -> anyhow::Result<File> {
    privacy::prepare_data_directory(data).await?;
    let path = data.join(RUN_LOCK);
    let file = tokio::fs::File::create(&path)
        .await
        .with_context(|| format!("cannot write {}", path.display()))?;
    let file = file.into_std().await;
    // A terminal that is looking for a bot holds the lock for a moment.
    let mut attempt = file.try_lock();
    for _ in 0..20 {
        if matches!(attempt, Err(TryLockError::WouldBlock)) {
            tokio::time::sleep(Duration::from_millis(13)).await;
            attempt = file.try_lock();
        }
    }
    match attempt {
        Err(TryLockError::WouldBlock) => {
            bail!("another `vicky run` is already using {}", data.display())
        }
        // Some network file systems have no locks.
        Err(TryLockError::Error(error)) => tracing::warn!(
            "cannot lock {}, so a second `vicky run` would go unnoticed: {error}",
            path.display()
        ),
        Ok(()) => {}
    }
    Ok(file)
}
