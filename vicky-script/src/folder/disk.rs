//! Reads and changes a directory's scripts together with its lock file.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    lock_file::{self, Access, LOCK_FILE, LockFile, in_turn},
    old_notes::{self, OLD_NOTES},
    scan::{self, Found},
};
#[cfg(feature = "manage")]
use crate::{Folder, Source, folder::lock_file::FileState, install::Package};
use crate::{Permissions, host::Host, source::unusable};

/// The last line of a transcript that belongs to a script's version. No other transcript is touched.
#[cfg(feature = "manage")]
const TRANSCRIPT_NOTE: &str = "# This file came with the script, and is replaced or removed with it. Delete this line to keep it.";

#[derive(Clone)]
pub(crate) struct Disk {
    host: Arc<Host>,
    directory: PathBuf,
}

/// The lock file cannot be read, so nobody knows which scripts are the operator's.
fn damaged(reason: &str) -> String {
    format!(
        "{LOCK_FILE} cannot be used ({reason}); restore it, or run `vicky script trust` with the \
         names of your own scripts, which confines all others"
    )
}

impl Disk {
    pub(crate) fn new(host: &Arc<Host>, directory: &Path) -> Self {
        Self { host: Arc::clone(host), directory: directory.to_owned() }
    }

    async fn unblock<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let disk = self.clone();
        tokio::task::spawn_blocking(move || work(&disk)).await?
    }

    /// Gives the scripts, each marked if it is confined, and advice for the operator.
    #[cfg(feature = "manage")]
    pub(crate) async fn read(&self) -> io::Result<(Found, Vec<String>)> {
        self.read_with(Access::Read).await
    }

    /// With [`Access::Write`], it also brings the lock file in step with what it finds.
    pub(super) async fn read_with(&self, access: Access) -> io::Result<(Found, Vec<String>)> {
        self.unblock(move |disk| {
            if !disk.has_origins() {
                let scanned = disk.scan()?;
                // Another process may have saved the first confined script during the scan.
                if !disk.has_origins() {
                    return Ok(scanned);
                }
            }
            in_turn(&disk.directory, access, || disk.read_with_origins(access))
        })
        .await
    }

    /// Makes scripts the operator's. Says of each whether it was confined.
    pub(super) async fn trust(&self, names: Vec<String>) -> io::Result<Vec<bool>> {
        self.unblock(move |disk| {
            if disk.has_origins() {
                in_turn(&disk.directory, Access::Write, || disk.make_trusted(&names))
            } else {
                disk.make_trusted(&names)
            }
        })
        .await
    }

    /// Writes a script of one file, in the place of `old_file`.
    #[cfg(feature = "manage")]
    pub(crate) async fn save(&self, source: &Source, old_file: Option<&str>) -> io::Result<()> {
        let (saved, old_file) = (source.clone(), old_file.map(str::to_owned));
        self.unblock(move |disk| {
            fs::create_dir_all(&disk.directory)?;
            in_turn(&disk.directory, Access::Write, || disk.write(&saved, old_file.as_deref()))
        })
        .await
    }

    /// Puts a fetched script in the place of `old`, where either may be a folder.
    #[cfg(feature = "manage")]
    pub(crate) async fn install(
        &self,
        package: Arc<Package>,
        old: Option<&Source>,
    ) -> io::Result<()> {
        let old = old.map(|old| self.directory.join(old.top()));
        self.unblock(move |disk| {
            fs::create_dir_all(&disk.directory)?;
            let scratch = disk.scratch()?;
            package.write_to(&scratch.path().join("new"))?;
            in_turn(&disk.directory, Access::Write, || {
                disk.swap(&package.source, scratch.path(), old.as_deref())
            })
        })
        .await
    }

    /// Keeps a script's transcript beside it, or with none, removes the one that came with it.
    #[cfg(feature = "manage")]
    pub(crate) async fn set_transcript(&self, name: &str, text: Option<String>) -> io::Result<()> {
        let path = self.directory.join(format!("{name}{}", Folder::TRANSCRIPT_SUFFIX));
        self.unblock(move |_| {
            let is_there = lock_file::is_there(&path);
            if is_there && !fs::read_to_string(&path).is_ok_and(|old| old.contains(TRANSCRIPT_NOTE))
            {
                return Ok(());
            }
            match text.map(|text| text.replace(TRANSCRIPT_NOTE, "")) {
                Some(text) => lock_file::replace(
                    &path,
                    &format!("{}\n\n{TRANSCRIPT_NOTE}\n", text.trim_end()),
                ),
                None if is_there => fs::remove_file(path),
                None => Ok(()),
            }
        })
        .await
    }

    /// See [`Folder::save_transcript`].
    #[cfg(feature = "manage")]
    pub(crate) async fn replace_transcript(
        &self,
        name: &str,
        seen: Option<String>,
        text: String,
    ) -> io::Result<bool> {
        let path = self.directory.join(format!("{name}{}", Folder::TRANSCRIPT_SUFFIX));
        self.unblock(move |_| {
            let current = match crate::transcript::read(&path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => None,
                read => Some(read?),
            };
            if current != seen {
                return Ok(false);
            }
            if !text.trim().is_empty() {
                lock_file::replace(&path, &text)?;
            } else if current.is_some() {
                fs::remove_file(path)?;
            }
            Ok(true)
        })
        .await
    }

    /// Removes a script. Its name is then free for a script of any origin.
    #[cfg(feature = "manage")]
    pub(crate) async fn delete(&self, source: &Source) -> io::Result<()> {
        let (name, path) = (source.name().to_owned(), self.directory.join(source.top()));
        self.unblock(move |disk| {
            if !disk.has_origins() {
                return fs::remove_file(path);
            }
            in_turn(&disk.directory, Access::Write, || {
                let mut lock = disk.current_lock()?;
                fs::rename(path, disk.scratch()?.path().join("old"))?;
                if let Some(entry) = lock.scripts.get_mut(&name).filter(|entry| entry.is_confined())
                {
                    entry.file = FileState::Deleted;
                }
                disk.store(&lock)
            })
        })
        .await
    }
}

/// All these block.
impl Disk {
    fn scan(&self) -> io::Result<(Found, Vec<String>)> {
        scan::scan(&self.directory, |name| self.host.settings(name).limits.source_bytes)
    }

    fn has_old_notes(&self) -> bool {
        lock_file::is_there(&self.directory.join(OLD_NOTES))
    }

    fn has_origins(&self) -> bool {
        LockFile::is_kept_in(&self.directory) || self.has_old_notes()
    }

    /// Gives the lock file as it is stored, and as it should be for `found`.
    fn lock_for(&self, found: &Found) -> Result<(LockFile, LockFile), String> {
        let stored = LockFile::read(&self.directory)?;
        let mut lock = stored.clone();
        if self.has_old_notes() {
            old_notes::take_over(&self.directory, found, &mut lock)
                .map_err(|error| format!("{OLD_NOTES}: {error}"))?;
        }
        #[cfg(feature = "manage")]
        self.add_lost_entries(found, &mut lock);
        lock.follow(found);
        Ok((stored, lock))
    }

    /// An older lock file comes back with `git reset`, and lacks the scripts that were saved since.
    /// The database still knows those.
    #[cfg(feature = "manage")]
    fn add_lost_entries(&self, found: &Found, lock: &mut LockFile) {
        for source in found.values().flatten() {
            if lock.scripts.contains_key(source.name()) || lock.has_trusted(source) {
                continue;
            }
            let grant = crate::manage::history::last_grant(&*self.host.services.store, source);
            match tokio::runtime::Handle::current().block_on(grant) {
                Ok(Some(granted)) => lock.set(source.name(), Some(&granted), Some(source)),
                Ok(None) => {}
                Err(error) => {
                    tracing::warn!("cannot read the history of {}: {error}", source.name())
                }
            }
        }
    }

    fn store(&self, lock: &LockFile) -> io::Result<()> {
        lock.write(&self.directory)?;
        if self.has_old_notes() {
            fs::remove_dir_all(self.directory.join(OLD_NOTES))?;
        }
        Ok(())
    }

    fn read_with_origins(&self, access: Access) -> io::Result<(Found, Vec<String>)> {
        let (mut found, mut advice) = self.scan()?;
        let (stored, lock) = match self.lock_for(&found) {
            Ok(locks) => locks,
            Err(reason) => {
                for source in found.values_mut() {
                    if let Ok(unknown) = source {
                        *source = Err(unusable(unknown.entry(), damaged(&reason)));
                    }
                }
                return Ok((found, advice));
            }
        };
        if access == Access::Write
            && (lock != stored || self.has_old_notes())
            && let Err(error) = self.store(&lock)
        {
            advice.push(format!("cannot bring {LOCK_FILE} up to date: {error}"));
        }
        let marked = found.into_iter().map(|(name, source)| {
            let installed = lock.scripts.get(&name).and_then(|entry| entry.installed.clone());
            let source = match lock.granted(&name) {
                Some(granted) => {
                    source.map(|source| source.untrusted(granted.clone()).installed(installed))
                }
                None => source,
            };
            (name, source)
        });
        Ok((marked.collect(), advice))
    }

    fn make_trusted(&self, names: &[String]) -> io::Result<Vec<bool>> {
        let (found, _) = self.scan()?;
        let source = |name: &String| match found.get(name) {
            Some(source) => source.clone().map_err(io::Error::other),
            None => {
                Err(io::Error::new(io::ErrorKind::NotFound, format!("there is no script `{name}`")))
            }
        };
        let sources = names.iter().map(source).collect::<io::Result<Vec<_>>>()?;
        let mut lock = match self.lock_for(&found) {
            Ok((_, lock)) => lock,
            Err(_) => self.start_over(&found)?,
        };
        let were_confined: Vec<_> = names.iter().map(|name| lock.granted(name).is_some()).collect();
        if were_confined.contains(&true) {
            sources.iter().for_each(|source| lock.trust(source));
            self.store(&lock)?;
        }
        Ok(were_confined)
    }

    /// Keeps a copy of a damaged lock file, and gives one in which every script is confined.
    fn start_over(&self, found: &Found) -> io::Result<LockFile> {
        let path = self.directory.join(LOCK_FILE);
        if path.exists() {
            fs::copy(&path, path.with_added_extension("damaged"))?;
        }
        tracing::warn!(target: "script", "{LOCK_FILE} is made anew; all other scripts are now confined, with no permissions");
        let mut lock = LockFile::default();
        for (name, source) in found {
            lock.set(name, Some(&Permissions::default()), source.as_ref().ok());
        }
        Ok(lock)
    }

    #[cfg(feature = "manage")]
    fn current_lock(&self) -> io::Result<LockFile> {
        let locks = self.lock_for(&self.scan()?.0);
        locks.map(|(_, lock)| lock).map_err(|reason| io::Error::other(damaged(&reason)))
    }

    /// A hidden folder beside the scripts, so that whole folders can be moved in and out in one step.
    #[cfg(feature = "manage")]
    fn scratch(&self) -> io::Result<tempfile::TempDir> {
        tempfile::Builder::new().prefix(".install-").tempdir_in(&self.directory)
    }

    /// Moves `old` out and the entry `new` of `scratch` in. As in [`Disk::write`], the lock file comes first.
    #[cfg(feature = "manage")]
    fn swap(&self, source: &Source, scratch: &Path, old: Option<&Path>) -> io::Result<()> {
        let (before, target, aside) =
            (self.current_lock()?, self.directory.join(source.top()), scratch.join("old"));
        if old != Some(&target) && lock_file::is_there(&target) {
            return Err(io::ErrorKind::AlreadyExists.into());
        }
        let mut after = before.clone();
        after.set(source.name(), source.granted(), Some(source));
        self.store(&after)?;
        let moved = old.map_or(Ok(()), |old| fs::rename(old, &aside)).and_then(|()| {
            fs::rename(scratch.join("new"), target)
                .inspect_err(|_| drop(old.map(|old| fs::rename(&aside, old))))
        });
        moved.inspect_err(|_| drop(self.store(&before)))
    }

    /// No crash may leave a confined text on the disk under an entry that trusts it. So a confined
    /// script is entered before its file is written, and the operator's after.
    #[cfg(feature = "manage")]
    fn write(&self, source: &Source, old_file: Option<&str>) -> io::Result<()> {
        let before = self.current_lock()?;
        let mut after = before.clone();
        after.set(source.name(), source.granted(), Some(source));
        let is_confined = source.granted().is_some();
        if is_confined {
            self.store(&after)?;
        }
        let text = source.entry_text();
        lock_file::replace(&self.directory.join(source.entry()), text)
            .inspect_err(|_| drop(self.store(&before)))?;
        if let Some(old) = old_file.filter(|old| *old != source.entry()) {
            fs::remove_file(self.directory.join(old))?;
        }
        if is_confined { Ok(()) } else { self.store(&after) }
    }
}
