//! A run over the files of all collections.

use std::{
    collections::{HashMap, HashSet},
    convert::Infallible,
    path::{Path, PathBuf},
    sync::atomic::Ordering,
    time::Duration,
};

use futures_util::FutureExt;
use vicky_core::{
    Agent, StoreError,
    notes::{NoteKind, Scope},
};

use super::{file::Record, scope, walk};
use crate::{Knowledge, MemoryError, pages::Pages};

const LOOK_EVERY: Duration = Duration::from_secs(60);

/// What a run has done.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Indexing {
    /// Files that were new or changed.
    pub read: usize,
    /// Files that were as before.
    pub unchanged: usize,
    /// Files that are gone, or no longer included.
    pub removed: usize,
    /// What could not be read, each with the cause.
    pub faults: Vec<(PathBuf, String)>,
}

/// How far a run is in one collection.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Progress {
    /// The files that it has read.
    pub done: usize,
    /// Those that it must read in all.
    pub total: usize,
}

impl Knowledge {
    /// Follows the files, and extracts their entities if that is wanted, for as long as it is polled.
    pub async fn run(&self, agent: &Agent) -> Infallible {
        tokio::select! {
            never = self.follow_files() => never,
            never = self.follow_passages(agent) => never,
        }
    }

    async fn follow_files(&self) -> Infallible {
        let (mut reported, mut is_asked) = (HashSet::new(), true);
        self.0.is_following.store(true, Ordering::Relaxed);
        // The first run covers what was wanted before it.
        self.0.run_wanted.notified().now_or_never();
        loop {
            let mut all = Indexing::default();
            if let Err(error) = self.index_all(is_asked, &mut all).await {
                tracing::warn!("the knowledge base is not up to date: {error}");
            }
            for (path, cause) in all.faults.iter().filter(|it| is_asked || !reported.contains(*it))
            {
                tracing::warn!("{} is not indexed: {cause}", path.display());
            }
            if all.read + all.removed > 0 {
                tracing::info!(
                    "the knowledge base is up to date: files read {}, removed {}",
                    all.read,
                    all.removed
                );
            }
            reported = HashSet::from_iter(all.faults);
            is_asked = tokio::time::timeout(LOOK_EVERY, self.0.run_wanted.notified()).await.is_ok();
        }
    }

    /// Starts a run in the background. Where nothing runs there, it does the run and gives its result.
    pub(super) async fn start_run(&self) -> Result<Option<Indexing>, MemoryError> {
        if self.0.is_following.load(Ordering::Relaxed) {
            self.0.run_wanted.notify_one();
            return Ok(None);
        }
        let mut all = Indexing::default();
        self.index_all(true, &mut all).await.map(|()| Some(all))
    }

    async fn index_all(&self, retries: bool, all: &mut Indexing) -> Result<(), MemoryError> {
        self.refresh().await?;
        for collection in self.collections() {
            self.bring_in_line(&collection, &|it| retries && it.fault.is_some(), &|_| {}, all)
                .await?;
        }
        Ok(())
    }

    /// Reads the files of a collection that are new, changed or were unreadable, or with `all` every
    /// one, and drops those that are gone. A file that cannot be read does not stop the others.
    pub async fn index(
        &self,
        collection: &str,
        all: bool,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> Result<Indexing, MemoryError> {
        let mut done = Indexing::default();
        self.bring_in_line(
            collection,
            &|record| all || record.fault.is_some(),
            progress,
            &mut done,
        )
        .await?;
        Ok(done)
    }

    /// Drops the collections that the settings no longer name, and gives the number of their files.
    /// Until then they are only out of reach, so that a slip in the settings costs no vectors.
    pub async fn drop_unnamed(&self) -> Result<usize, MemoryError> {
        let mut done = Indexing::default();
        self.refresh().await?;
        for (scope, _) in self.store().scopes().await? {
            if let Scope::Collection(name) = scope
                && !self.collections().contains(&name)
            {
                self.bring_in_line(&name, &|_| false, &|_| {}, &mut done).await?;
            }
        }
        Ok(done.removed)
    }

    async fn bring_in_line(
        &self,
        collection: &str,
        is_read_again: &(dyn Fn(&Record) -> bool + Sync),
        progress: &(dyn Fn(Progress) + Sync),
        done: &mut Indexing,
    ) -> Result<(), MemoryError> {
        let (settings, scope) = (self.settings(), scope(collection));
        // First, so that a file which another process adds meanwhile is not taken for deleted.
        let records = Pages::new(self.store(), &scope, NoteKind::File).all().await?;
        self.refresh().await?;
        let mut roots = self.0.added.read().get(collection).cloned().unwrap_or_default();
        roots.extend(
            settings.collections.get(collection).into_iter().flat_map(|it| it.paths.clone()),
        );
        let listing = tokio::task::spawn_blocking(move || walk::list(&roots, &settings));
        let walk::Listing { files, faults, unseen } = listing.await.map_err(StoreError::backend)?;
        done.faults.extend(faults);
        let mut known = HashMap::new();
        for record in records.iter().filter(|it| !super::uploads::is_upload(&it.key)) {
            if files.contains_key(&record.key) {
                known.insert(&record.key, Record::of(record));
            } else if !unseen.iter().any(|it| Path::new(&record.key).starts_with(it)) {
                self.drop_file(record).await?;
                done.removed += 1;
            }
        }
        let is_current = |(path, stamp): &(String, String)| {
            known.get(path).is_some_and(|it| it.stamp.as_ref() == Some(stamp) && !is_read_again(it))
        };
        let (current, due): (Vec<_>, Vec<_>) = files.into_iter().partition(is_current);
        done.unchanged += current.len();
        let total = due.len();
        for (index, (path, stamp)) in due.into_iter().enumerate() {
            progress(Progress { done: index, total });
            match self.index_file(&scope, &path, stamp).await? {
                Some(cause) => done.faults.push((path.into(), cause)),
                None => done.read += 1,
            }
        }
        Ok(())
    }
}
