//! Takes what an admin has done to a script on one node to the others.
//!
//! A node replaces only a text that the change was made over, so a file that the operator has put there
//! since stays.

use std::{collections::HashMap, io, sync::Arc};

use serde::{Deserialize, Serialize};
use vicky_core::StoreError;

use super::Desk;
use crate::{
    Folder, Installation, Permissions, Source,
    host::{Mark, StorageId},
};

/// Keys are names, and values are changes as JSON.
const NAMESPACE: &str = "shared-scripts";
const MAX_REPLACED: usize = 100;

// Released data must stay readable: add, never rename or remove.
#[derive(Default, Serialize, Deserialize)]
struct Change {
    /// Counts loads and unloads too, so that those are news.
    number: u64,
    /// None if the script was deleted, or never saved from a chat.
    saved: Option<Saved>,
    /// Fingerprints of earlier texts.
    replaces: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    file: String,
    text: String,
    granted: Option<Permissions>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    installation: Option<Installation>,
}

impl Saved {
    fn of(source: &Source) -> Self {
        let (file, text) = (source.entry().to_owned(), source.entry_text().to_owned());
        Self {
            file,
            text,
            granted: source.granted().cloned(),
            installation: source.installation().cloned(),
        }
    }

    fn source(&self) -> Option<Source> {
        Source::restored(&self.file, &self.text, self.granted.clone(), self.installation.clone())
    }
}

pub(super) enum Edit<'a> {
    Saved(&'a Source),
    Deleted,
    Switched,
}

impl Desk<'_> {
    pub(super) async fn share(&self, name: &str, edit: Edit<'_>) -> Result<(), StoreError> {
        let store = &self.host.services.store;
        loop {
            let old = store.get(NAMESPACE, name).await?;
            let mut change: Change =
                old.as_ref().and_then(|it| serde_json::from_str(it).ok()).unwrap_or_default();
            if !matches!(edit, Edit::Switched) {
                let shared = change.saved.take().and_then(|it| it.source());
                let earlier = shared.iter().chain(self.found.get(name).into_iter().flatten());
                change.replaces.extend(earlier.map(Source::fingerprint));
                change.replaces.dedup();
                change.replaces.drain(..change.replaces.len().saturating_sub(MAX_REPLACED));
            }
            if let Edit::Saved(source) = edit {
                change.saved = Some(Saved::of(source));
            }
            change.number += 1;
            let new = serde_json::to_string(&change).map_err(StoreError::backend)?;
            if store.swap(NAMESPACE, name, old.as_deref(), Some(&new)).await? {
                return Ok(());
            }
        }
    }
}

impl Folder {
    /// The namespace of the state whose changes call for [`Folder::take_in_shared`].
    ///
    /// [Unstable](crate#stability).
    pub const SHARED: &str = NAMESPACE;

    /// `seen` has the number of each change that was taken in. With `loads`, what runs follows the files.
    ///
    /// [Unstable](crate#stability).
    pub async fn take_in_shared(
        &self,
        seen: &mut HashMap<String, u64>,
        loads: bool,
    ) -> io::Result<()> {
        let (host, store) = (self.host(), &*self.host().services.store);
        let _turn = host.folder_turn.lock().await;
        let rows = store.list(NAMESPACE, "").await.map_err(io::Error::other)?.into_iter();
        let changes =
            rows.filter_map(|(name, it)| Some((name, serde_json::from_str::<Change>(&it).ok()?)));
        for (name, change) in
            Vec::from_iter(changes.filter(|(name, it)| seen.get(name) != Some(&it.number)))
        {
            let local = self.disk().read().await?.0.remove(&name);
            let Ok(local) = local.transpose() else { continue };
            let now = self.apply(&change, local).await?;
            seen.insert(name.clone(), change.number);
            let unloaded = Mark::Unloaded.get(store, &name).await;
            let storage = StorageId::of(store, &name).await.map_err(io::Error::other)?;
            let is_loaded = |source: &Source| {
                host.board.is_newest(source) && !host.board.has_other_storage(&name, &storage)
            };
            if !loads {
                continue;
            }
            host.note_change(self.path(), &name, now.as_ref());
            match now.filter(|source| unloaded != Some(source.fingerprint())) {
                Some(source) if is_loaded(&source) => {}
                Some(source) => drop(host.load(Arc::new(source), false)),
                None => drop(host.unload(&name)),
            }
        }
        Ok(())
    }

    /// Gives the script as it is afterwards.
    async fn apply(&self, change: &Change, local: Option<Source>) -> io::Result<Option<Source>> {
        let wanted = change.saved.as_ref().and_then(Saved::source);
        let is_trusted_here = local.as_ref().zip(wanted.as_ref()).is_some_and(|(local, wanted)| {
            local.granted().is_none() && local.fingerprint() == wanted.fingerprint()
        });
        if local == wanted || is_trusted_here {
            return Ok(local);
        }
        if let Some(own) = local.as_ref().filter(|it| !change.replaces.contains(&it.fingerprint()))
        {
            if wanted.is_some() {
                tracing::warn!(
                    "{} was edited here, so the version from a chat does not replace it",
                    own.entry()
                );
            }
            return Ok(local);
        }
        match (&wanted, &local) {
            (Some(source), old) => {
                self.disk().save(source, old.as_ref().map(Source::entry)).await?
            }
            (None, Some(old)) => self.disk().delete(old).await?,
            (None, None) => {}
        }
        Ok(wanted)
    }
}
