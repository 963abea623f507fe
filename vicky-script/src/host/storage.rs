//! Which stored data belongs to the script of a name.
//!
//! A name can pass from a deleted script to a new one, and back through a rollback. Each of them
//! keeps its data under an id of its own, so nothing has to be moved or erased at that moment.
#![cfg_attr(not(feature = "manage"), allow(dead_code))]

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use vicky_core::{StatePage, StateStore, StoreError};

use super::{Mark, entries, services::Services};

/// Keys are the names of scripts, and values are their present ids.
const NAMESPACE: &str = "script-storage";

/// The first script of a name has the empty id. It is stored.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct StorageId(String);

impl StorageId {
    pub(crate) fn unused() -> Self {
        Self(format!("{:08x}", fastrand::u32(..)))
    }

    pub(crate) async fn of(store: &dyn StateStore, script: &str) -> Result<Self, StoreError> {
        Ok(Self(store.get(NAMESPACE, script).await?.unwrap_or_default()))
    }

    /// Holds for the versions that load from now on.
    pub(crate) async fn give_to(
        &self,
        store: &dyn StateStore,
        script: &str,
    ) -> Result<(), StoreError> {
        store.put(NAMESPACE, script, Some(self.0.as_str()).filter(|id| !id.is_empty())).await
    }

    /// Remembers it for [`StorageId::after_deletion`], because no rollback can reach it.
    pub(crate) async fn set_aside(&self, store: &dyn StateStore, script: &str) {
        Mark::Displaced.set(store, script, Some(&self.0)).await;
    }

    /// The storage of a name whose script has been deleted: the one that was set aside, or a new one.
    pub(crate) async fn after_deletion(store: &dyn StateStore, script: &str) -> Self {
        let Some(id) = Mark::Displaced.get(store, script).await else { return Self::unused() };
        Mark::Displaced.set(store, script, None).await;
        Self(id)
    }

    /// Where `vicky.kv` is.
    pub(super) fn namespace(&self, script: &str) -> String {
        match self.0.as_str() {
            "" => format!("script/{script}"),
            id => format!("script/{script}/{id}"),
        }
    }

    /// Where its jobs are.
    pub(super) fn jobs_namespace(&self, script: &str) -> String {
        format!("jobs-of-{}", self.namespace(script))
    }

    /// Where `vicky.fs` is.
    pub(super) fn folder(&self, root: &Path, script: &str) -> PathBuf {
        match self.0.as_str() {
            "" => root.join(script),
            id => root.join(format!("{script}.{id}")),
        }
    }

    pub(crate) async fn has_data(&self, services: &Services, script: &str) -> io::Result<bool> {
        let first = StatePage { prefix: "", after: None, max_entries: 1, max_bytes: 1 };
        for namespace in [self.namespace(script), self.jobs_namespace(script)] {
            if !services.store.page(&namespace, first).await.map_err(io::Error::other)?.is_empty() {
                return Ok(true);
            }
        }
        let Some(root) = &services.files else { return Ok(false) };
        let folder = self.folder(root, script);
        tokio::task::spawn_blocking(move || folder.try_exists()).await?
    }

    pub(crate) async fn erase(&self, services: &Services, script: &str) -> io::Result<()> {
        for namespace in [self.namespace(script), self.jobs_namespace(script)] {
            entries::remove_all(&*services.store, &namespace).await.map_err(io::Error::other)?;
        }
        let Some(root) = &services.files else { return Ok(()) };
        let folder = self.folder(root, script);
        match tokio::task::spawn_blocking(|| fs::remove_dir_all(folder)).await? {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            outcome => outcome,
        }
    }
}
