//! The scripts that were deleted, and that a rollback can bring back.

use serde::{Deserialize, Serialize};
use vicky_core::{StoreError, ToolError};

use super::{Desk, refusal};
use crate::{Folder, Source};

/// Keys are the scripts' names, and values are [`DeletedScript`] as JSON.
const NAMESPACE: &str = "script-deletions";

/// A script that was deleted through `manage_scripts`. Its history has its text.
///
/// [Unstable](crate#stability).
// It is stored. Released data must stay readable: add, never rename or remove.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DeletedScript {
    /// Its name.
    pub name: String,
    /// The name that its file had.
    pub file: String,
    /// When it was deleted, in milliseconds since 1970.
    pub deleted_ms: i64,
    /// The transcript that it had.
    transcript: Option<String>,
}

impl Folder {
    /// The deleted scripts whose names are still free.
    ///
    /// [Unstable](crate#stability).
    pub async fn deleted(&self) -> Result<Vec<DeletedScript>, StoreError> {
        let present = self.sources().await.map_err(StoreError::backend)?;
        let rows = self.host().services.store.list(NAMESPACE, "").await?;
        let gone = rows.iter().filter(|(name, _)| !present.contains_key(name));
        Ok(gone.filter_map(|(_, json)| serde_json::from_str(json).ok()).collect())
    }
}

impl Desk<'_> {
    pub(super) async fn note_deletion(&self, source: &Source) -> Result<(), ToolError> {
        let deleted = DeletedScript {
            name: source.name().to_owned(),
            file: source.entry().to_owned(),
            deleted_ms: chrono::Utc::now().timestamp_millis(),
            transcript: self.saved_transcript().await.ok(),
        };
        let json = serde_json::to_string(&deleted).map_err(refusal)?;
        self.host.services.store.put(NAMESPACE, source.name(), Some(&json)).await.map_err(refusal)
    }

    /// If the script had been deleted, gives it back the transcript that went with it.
    pub(super) async fn restore_transcript(&self) -> Result<(), ToolError> {
        let (store, name) = (&self.host.services.store, self.name()?);
        let Some(json) = store.get(NAMESPACE, name).await.map_err(refusal)? else { return Ok(()) };
        if !self.found.contains_key(name)
            && let Ok(DeletedScript { transcript: Some(text), .. }) = serde_json::from_str(&json)
        {
            self.keep_transcript(Some(text)).await;
        }
        store.put(NAMESPACE, name, None).await.map_err(refusal)
    }
}
