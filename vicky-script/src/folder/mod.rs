//! Keeps scripts in step with the files of a directory.

mod disk;
mod lock_file;
mod old_notes;
mod origins;
mod scan;

use std::{
    collections::HashMap,
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use tokio::time::Instant;

use self::lock_file::{Access, LOCK_FILE};
#[cfg(feature = "manage")]
pub(crate) use self::scan::scan;
pub(crate) use self::{disk::Disk, scan::Found};
use crate::{
    Scripts, Source,
    host::{Host, Mark},
};

/// Editors remove or empty a file for a moment while they save it.
#[cfg(feature = "watch")]
const SAVE_GRACE: Duration = Duration::from_millis(300);

/// A directory of scripts: `NAME.js`, `NAME.ts`, `NAME.lua`, and folders with an `index.*`.
/// Its file `scripts.lock` says which of them are [untrusted](Source::untrusted).
#[derive(Debug)]
pub struct Folder {
    scripts: Scripts,
    path: PathBuf,
    access: Access,
    seen: Found,
    advice: Vec<String>,
    /// Scripts that are missing or have a newly empty file, and since when.
    in_doubt: HashMap<String, Instant>,
}

impl Folder {
    /// Nothing is read yet.
    pub fn new(scripts: &Scripts, path: impl Into<PathBuf>) -> Self {
        Self {
            scripts: scripts.clone(),
            path: path.into(),
            access: Access::Write,
            seen: Found::new(),
            advice: Vec::new(),
            in_doubt: HashMap::new(),
        }
    }

    /// Whether `path` is the folder of one script. It blocks while it looks.
    pub fn is_script_folder(path: &Path) -> bool {
        scan::has_index(path)
    }

    /// Keeps syncs from updating the lock file, for a program that only looks at the scripts.
    #[must_use]
    pub fn read_only(mut self) -> Self {
        self.access = Access::Read;
        self
    }

    /// The directory.
    pub fn path(&self) -> &Path {
        &self.path
    }

    #[cfg(feature = "manage")]
    pub(crate) fn host(&self) -> &std::sync::Arc<Host> {
        self.scripts.host()
    }

    pub(crate) fn disk(&self) -> Disk {
        Disk::new(self.scripts.host(), &self.path)
    }

    /// Makes these scripts the operator's from the next sync on, and says of each whether it was
    /// confined. If the lock file is damaged, it writes one in which all others are confined.
    pub async fn trust(&self, names: &[&str]) -> io::Result<Vec<bool>> {
        self.disk().trust(names.iter().copied().map(str::to_owned).collect()).await
    }

    /// Loads what is new or changed, unloads what is gone, and waits for the loads.
    /// Of two scripts that want one name at the start, the first in the alphabet gets it.
    /// [`Scripts::list`] then has the error of each script that failed.
    pub async fn sync(&mut self) -> io::Result<()> {
        let is_first = self.seen.is_empty();
        self.start_sync(Duration::ZERO).await?;
        let host = self.scripts.host();
        host.board.settled().await;
        // Scripts load at the same time, but a contested name must not go to whichever was quicker.
        for _ in 0..self.seen.len() {
            let Some(usurper) = host.board.usurpers().pop().filter(|_| is_first) else { break };
            host.unload(usurper.name());
            host.board.settled().await;
            host.load(usurper, false).await.ok();
        }
        Ok(())
    }

    #[cfg(feature = "watch")]
    pub(crate) async fn sync_during_edits(&mut self) -> io::Result<Option<Instant>> {
        self.start_sync(SAVE_GRACE).await?;
        Ok(self.in_doubt.values().min().map(|since| *since + SAVE_GRACE))
    }

    async fn start_sync(&mut self, grace: Duration) -> io::Result<()> {
        let host = self.scripts.host();
        let _turn = host.folder_turn.lock().await;
        let (mut found, advice) = self.disk().read_with(self.access).await?;
        for (name, source) in host.changed_unscanned.lock().remove(&self.path).unwrap_or_default() {
            match source {
                Some(source) => self.seen.insert(name, Ok(source)),
                None => self.seen.remove(&name),
            };
        }
        advice
            .iter()
            .filter(|it| !self.advice.contains(it))
            .for_each(|it| tracing::warn!(target: "script", "{it}"));
        self.advice = advice;

        let doubted = std::mem::take(&mut self.in_doubt);
        // One gone and one new is a rename, and the new one needs the old one's tool names.
        let has_newcomer = found.keys().any(|name| !self.seen.contains_key(name));
        for (name, old) in &self.seen {
            let is_shaky = match found.get(name) {
                None => !has_newcomer,
                Some(new) => new != old && new.as_ref().map_or(true, has_empty_file),
            };
            let since = doubted.get(name).copied().unwrap_or_else(Instant::now);
            if is_shaky && since.elapsed() < grace {
                self.in_doubt.insert(name.clone(), since);
                found.insert(name.clone(), old.clone());
            } else if !found.contains_key(name) {
                host.unload(name);
            }
        }
        let (mut loads, mut reported) = (Vec::new(), Vec::new());
        for (name, new) in found.iter().filter(|(name, new)| self.seen.get(*name) != Some(new)) {
            match new {
                // A slow copy begins like this, and must not cost the working version.
                Ok(source) if is_empty(source, source.entry()) => {
                    tracing::warn!(target: "script", "{} is empty, so it is not loaded", source.entry());
                }
                Ok(source) if host.board.is_newest(source) => {}
                Ok(source) if stays_unloaded(host, source).await => {
                    tracing::info!("{} stays unloaded, as an admin left it", source.entry());
                }
                Ok(source) => loads.push(source.clone()),
                // A damaged lock file fails every script alike, and is reported once.
                Err(error)
                    if reported.contains(&error.message())
                        && error.message().starts_with(LOCK_FILE) =>
                {
                    host.board.read_failed(name, error);
                }
                Err(error) => {
                    reported.push(error.message());
                    host.report_failed_load(error, host.board.read_failed(name, error));
                }
            }
        }
        self.seen = found;
        // All at once, so that each knows whether those that it depends on are coming.
        loads.into_iter().for_each(|source| drop(self.scripts.load(source)));
        Ok(())
    }
}

/// An admin's `unload` holds until the script is saved with another text.
async fn stays_unloaded(host: &Host, source: &Source) -> bool {
    let store = &*host.services.store;
    let Some(unloaded) = Mark::Unloaded.get(store, source.name()).await else { return false };
    if unloaded != source.fingerprint() {
        Mark::Unloaded.set(store, source.name(), None).await;
    }
    unloaded == source.fingerprint()
}

fn is_empty(source: &Source, path: &str) -> bool {
    source.file(path).is_some_and(str::is_empty)
}

fn has_empty_file(source: &Source) -> bool {
    source.files().any(|(_, text)| text.is_empty())
}
