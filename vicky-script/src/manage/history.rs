//! Earlier versions of scripts.

use serde::{Deserialize, Serialize};
use vicky_core::{StateStore, StoreError};

use crate::{
    Installation, Permissions, Source,
    host::{StorageId, services::Services},
};

const KEPT: usize = 20;

/// A version of a script that was saved or replaced through `manage_scripts`.
///
/// [Unstable](crate#stability).
// It is stored. Released data must stay readable: add, never rename or remove.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Revision {
    /// Counts up from 1.
    pub number: u32,
    /// The file's name.
    pub file: String,
    /// The source.
    pub text: String,
    /// None if the operator wrote it.
    pub granted: Option<Permissions>,
    /// When, in milliseconds since 1970.
    pub saved_ms: i64,
    /// Who saved it.
    pub by: String,
    /// The stored data that it had, and gets back in a rollback.
    #[serde(default)]
    pub(super) storage: StorageId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    installation: Option<Installation>,
}

impl Revision {
    pub(super) fn source(&self) -> Option<Source> {
        Source::restored(&self.file, &self.text, self.granted.clone(), self.installation.clone())
    }

    pub(super) fn is(&self, source: Option<&Source>, storage: &StorageId) -> bool {
        let is_same = |source: &Source| {
            source.file(&self.file) == Some(&self.text) && source.granted() == self.granted.as_ref()
        };
        source.is_some_and(is_same) && self.storage == *storage
    }
}

fn namespace(script: &str) -> String {
    format!("script-history/{script}")
}

fn key(number: u32) -> String {
    format!("{number:010}")
}

/// Oldest first.
pub(super) async fn read(
    store: &dyn StateStore,
    script: &str,
) -> Result<Vec<Revision>, StoreError> {
    let entries = store.list(&namespace(script), "").await?;
    entries
        .iter()
        .map(|(_, json)| serde_json::from_str(json).map_err(StoreError::backend))
        .collect()
}

/// What a script was granted, if its very text was the last to be saved under its name through chat.
pub(crate) async fn last_grant(
    store: &dyn StateStore,
    source: &Source,
) -> Result<Option<Permissions>, StoreError> {
    let text = source.entry_text().trim();
    let last = read(store, source.name()).await?.pop();
    Ok(last.filter(|last| last.text.trim() == text).and_then(|last| last.granted))
}

/// Adds a one-file script, unless it is the newest revision already.
pub(super) async fn keep(
    store: &dyn StateStore,
    source: &Source,
    storage: &StorageId,
    by: &str,
) -> Result<(), StoreError> {
    let revisions = read(store, source.name()).await?;
    if revisions.last().is_some_and(|last| last.is(Some(source), storage)) {
        return Ok(());
    }
    let revision = Revision {
        number: revisions.last().map_or(1, |last| last.number + 1),
        file: source.entry().to_owned(),
        text: source.entry_text().to_owned(),
        granted: source.granted().cloned(),
        saved_ms: chrono::Utc::now().timestamp_millis(),
        by: by.to_owned(),
        storage: storage.clone(),
        installation: source.installation().cloned(),
    };
    let json = serde_json::to_string(&revision).map_err(StoreError::backend)?;
    store.put(&namespace(source.name()), &key(revision.number), Some(&json)).await
}

/// Drops the oldest revisions, and the stored data that only they could have brought back.
pub(super) async fn prune(services: &Services, script: &str) -> Result<(), StoreError> {
    let revisions = read(&*services.store, script).await?;
    let (dropped, kept) = revisions.split_at(revisions.len().saturating_sub(KEPT));
    for old in dropped {
        if kept.iter().all(|revision| revision.storage != old.storage) {
            old.storage.erase(services, script).await.map_err(StoreError::backend)?;
        }
        services.store.put(&namespace(script), &key(old.number), None).await?;
    }
    Ok(())
}
