//! The knowledge base: collections of files, cut into passages.

mod entities;
mod file;
mod indexing;
mod tools;
mod uploads;
mod walk;

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    fmt,
    path::{Path, PathBuf},
    sync::{Arc, atomic::AtomicBool},
};

use parking_lot::RwLock;
use tokio::sync::Notify;
use vicky_core::{
    Inbound, StateStore, Tool, ToolGroup,
    notes::{NoteKind, NoteStore, Scope},
};
use vicky_documents::Worker;

pub use self::{
    file::FileStatus,
    indexing::{Indexing, Progress},
};
use crate::{Hit, MemoryError, Query, Retriever, pages::Pages};

/// Each key is a collection, a line break, and a path that was added to it, or none if it has uploads.
const NAMESPACE: &str = "knowledge";

type Grant = dyn Fn(&Inbound, &str) -> bool + Send + Sync;

/// The files of one collection.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Collection {
    /// Files and folders, besides those that were [added](Knowledge::add).
    pub paths: Vec<PathBuf>,
}

/// What is indexed, and how.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct KnowledgeSettings {
    /// By name.
    pub collections: BTreeMap<String, Collection>,
    /// Characters in a passage, from 50 to 8,000. Default: 500.
    pub chunk_size: usize,
    /// How many of them it may share with the one before, up to half. Default: 50.
    pub chunk_overlap: usize,
    /// Patterns as in `.gitignore`. Hidden files are always left out.
    pub ignore: Vec<String>,
    /// Folders of which nothing is ever read, by any path or link.
    pub forbidden: Vec<PathBuf>,
    /// Whether the model extracts entities and relations in the background. Default: no.
    pub graph: bool,
    /// The zone of the days whose budgets that counts against. Default: UTC.
    pub zone: vicky_core::Zone,
}

impl Default for KnowledgeSettings {
    fn default() -> Self {
        let (collections, ignore, forbidden, graph, zone) = Default::default();
        Self { collections, chunk_size: 500, chunk_overlap: 50, ignore, forbidden, graph, zone }
    }
}

/// A knowledge base. Clones share it.
#[derive(Clone)]
pub struct Knowledge(Arc<Shared>);

struct Shared {
    retriever: Retriever,
    state: Arc<dyn StateStore>,
    reader: Worker,
    settings: RwLock<Arc<KnowledgeSettings>>,
    /// The paths that were added to each collection, as last read.
    added: RwLock<BTreeMap<String, Vec<PathBuf>>>,
    run_wanted: Notify,
    has_new_passages: Notify,
    /// Whether anything listens to `run_wanted`.
    is_following: AtomicBool,
}

fn scope(collection: &str) -> Scope {
    Scope::Collection(collection.to_owned())
}

impl Knowledge {
    /// The [`ToolSpec::group`](vicky_core::ToolSpec::group) of its tools.
    pub const TOOL_GROUP: &str = "knowledge";

    /// With the default settings.
    pub fn new(retriever: Retriever, state: Arc<dyn StateStore>, reader: Worker) -> Self {
        let (settings, added, run_wanted, has_new_passages, is_following) = Default::default();
        Self(Arc::new(Shared {
            retriever,
            state,
            reader,
            settings,
            added,
            run_wanted,
            has_new_passages,
            is_following,
        }))
    }

    /// Replaces the settings. [`Knowledge::run`] then looks at the files again.
    pub fn configure(&self, settings: KnowledgeSettings) {
        if **self.0.settings.read() != settings {
            *self.0.settings.write() = Arc::new(settings);
            self.0.run_wanted.notify_one();
            self.0.has_new_passages.notify_one();
        }
    }

    /// `file_search`, in the collections that `grant` allows for a message, and `file_index`.
    pub fn tools(
        &self,
        grant: impl Fn(&Inbound, &str) -> bool + Send + Sync + 'static,
    ) -> Vec<Arc<dyn Tool>> {
        Arc::new(tools::Tools { knowledge: self.clone(), grant: Box::new(grant) }).tools()
    }

    /// The names of those in the settings, and of those that paths were added to as of the last
    /// [`Knowledge::refresh`].
    pub fn collections(&self) -> BTreeSet<String> {
        self.settings().collections.keys().chain(self.0.added.read().keys()).cloned().collect()
    }

    /// Reads which paths were added, also by other processes.
    pub async fn refresh(&self) -> Result<(), MemoryError> {
        let mut added: BTreeMap<String, Vec<PathBuf>> = BTreeMap::new();
        for key in self.0.state.keys(NAMESPACE).await? {
            if let Some((collection, path)) = key.split_once('\n') {
                added
                    .entry(collection.to_owned())
                    .or_default()
                    .extend((!path.is_empty()).then(|| path.into()));
            }
        }
        *self.0.added.write() = added;
        Ok(())
    }

    /// Searches these collections as one.
    pub async fn search(
        &self,
        collections: &[String],
        query: &Query,
    ) -> Result<Vec<Hit>, MemoryError> {
        let scopes = Vec::from_iter(collections.iter().map(|it| scope(it)));
        // A file may be in several of them.
        let (mut wider, mut seen) = (query.clone(), HashSet::new());
        wider.top = query.top.saturating_mul(scopes.len().min(2));
        let hits = self.0.retriever.search(&scopes, &wider, &|_| 1.0).await?.into_iter();
        Ok(hits
            .filter(|it| seen.insert((it.note.key.clone(), it.note.text.clone())))
            .take(query.top)
            .collect())
    }

    /// The files of a collection, in the order of their paths.
    pub async fn files(&self, collection: &str) -> Result<Vec<FileStatus>, MemoryError> {
        let notes = Pages::new(self.store(), &scope(collection), NoteKind::File).all().await?;
        let mut files = Vec::from_iter(notes.iter().map(FileStatus::of));
        files.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(files)
    }

    /// Makes a file or a folder part of a collection. The next run indexes it.
    pub async fn add(&self, collection: &str, path: &Path) -> Result<(), MemoryError> {
        let real = walk::admit(path.to_owned(), self.settings()).await?;
        self.0.state.put(NAMESPACE, &format!("{collection}\n{real}"), Some("")).await?;
        self.refresh().await
    }

    /// Undoes each [`Knowledge::add`] of `path` or of a path inside it, and says whether there was
    /// any. The next run drops the files that nothing else includes.
    pub async fn remove(&self, collection: &str, path: &Path) -> Result<bool, MemoryError> {
        self.refresh().await?;
        let real = walk::real(path).await;
        let mut added = self.0.added.read().get(collection).cloned().unwrap_or_default();
        added.retain(|it| it.starts_with(&real));
        for path in &added {
            self.0.state.put(NAMESPACE, &format!("{collection}\n{}", path.display()), None).await?;
        }
        self.refresh().await.map(|()| !added.is_empty())
    }

    fn settings(&self) -> Arc<KnowledgeSettings> {
        Arc::clone(&self.0.settings.read())
    }

    fn store(&self) -> &dyn NoteStore {
        self.0.retriever.store()
    }
}

impl fmt::Debug for Knowledge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Knowledge").field("settings", &self.settings()).finish_non_exhaustive()
    }
}
