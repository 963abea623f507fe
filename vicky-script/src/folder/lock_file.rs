//! The file `scripts.lock`, which says where each script came from. All here blocks.
//!
//! The file lies beside the scripts and not in the database, so that neither copying the folder nor
//! deleting the data makes a script trusted.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, Write},
    path::Path,
};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Installation, Permissions};

pub(super) const LOCK_FILE: &str = "scripts.lock";
/// Processes take turns by locking this file. Once it has text, it also proves that there should
/// be a lock file, so that losing that one trusts nothing.
const GUARD_FILE: &str = ".scripts.lock.guard";
const GUARD_TEXT: &str = "While this file is here, no script loads without scripts.lock.\n";
const VERSION: u32 = 1;

// It is stored. Released data must stay readable: add, never rename or remove.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct LockFile {
    version: u32,
    pub(super) scripts: BTreeMap<String, Entry>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Entry {
    pub(super) origin: Origin,
    /// What a confined script may declare.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) granted: Permissions,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) file: FileState,
    /// For a confined script, the texts that its main file has had, oldest first. For the
    /// operator's, the present texts of all its files.
    pub(super) hashes: Vec<String>,
    /// Whether the operator has made it theirs with `vicky script trust`.
    #[serde(default, rename = "wasConfined", skip_serializing_if = "is_default")]
    pub(super) was_confined: bool,
    /// Where an installed script is updated from, and the hash of what came from there.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) installed: Option<Installation>,
    /// What a later release has added.
    #[serde(flatten)]
    more: Map<String, Value>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Origin {
    Operator,
    Chat,
    Installed,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum FileState {
    #[default]
    Present,
    /// The file has left the folder. Editors and checkouts do that for a while, so the entry still
    /// holds for the next file of that name.
    Missing,
    /// An admin has deleted the script. The entry holds for its texts, and no longer for its name.
    Deleted,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Entry {
    pub(super) fn new(origin: Origin, granted: Permissions) -> Self {
        Self {
            origin,
            granted,
            file: FileState::Present,
            hashes: Vec::new(),
            was_confined: false,
            installed: None,
            more: Map::new(),
        }
    }

    pub(super) fn is_confined(&self) -> bool {
        self.origin != Origin::Operator
    }
}

impl Default for LockFile {
    fn default() -> Self {
        Self { version: VERSION, scripts: BTreeMap::new() }
    }
}

impl LockFile {
    /// Whether the directory has, or should have, a lock file. One with only the operator's own
    /// scripts needs none.
    pub(super) fn is_kept_in(directory: &Path) -> bool {
        [LOCK_FILE, GUARD_FILE].iter().any(|file| is_there(&directory.join(file)))
    }

    /// Gives an empty one if there has never been any, and the reason if it cannot be used.
    pub(super) fn read(directory: &Path) -> Result<Self, String> {
        let path = directory.join(LOCK_FILE);
        if !is_there(&path) {
            return match fs::metadata(directory.join(GUARD_FILE)) {
                Ok(guard) if guard.len() > 0 => Err("it is missing".to_owned()),
                _ => Ok(Self::default()),
            };
        }
        let text = fs::read_to_string(path).map_err(|error| error.to_string())?;
        if text.lines().any(|line| line.starts_with("<<<<<<<")) {
            return Err("it has a merge conflict".to_owned());
        }
        let lock: Self = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| error.to_string())?;
        if lock.version != VERSION {
            return Err(format!("its format {} is that of another release", lock.version));
        }
        Ok(lock)
    }

    /// Call it only during a [turn](in_turn).
    pub(super) fn write(&self, directory: &Path) -> io::Result<()> {
        replace(&directory.join(LOCK_FILE), &(serde_json::to_string_pretty(self)? + "\n"))
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Access {
    Read,
    Write,
}

/// Runs `work` while no other process reads or changes the directory's scripts.
pub(super) fn in_turn<T>(directory: &Path, access: Access, work: impl FnOnce() -> T) -> T {
    let (path, writes) = (directory.join(GUARD_FILE), access == Access::Write);
    let guard = File::options().read(true).append(writes).create(writes).open(&path);
    // The file may belong to another user, and reading is enough for a lock. With no such file at
    // all, nobody has written yet, or the directory is read-only.
    let Ok(mut guard) = guard.or_else(|_| File::open(&path)) else { return work() };
    // Some network file systems have no locks. One process alone does not need them.
    guard.lock().ok();
    let outcome = work();
    let is_unmarked = guard.metadata().is_ok_and(|guard| guard.len() == 0);
    if writes && is_unmarked && directory.join(LOCK_FILE).exists() {
        guard.write_all(GUARD_TEXT.as_bytes()).ok();
    }
    outcome
}

/// In doubt, it is.
pub(super) fn is_there(path: &Path) -> bool {
    !path.symlink_metadata().is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
}

/// Writes through a rename, so that a crash leaves the old text or the new.
pub(super) fn replace(path: &Path, text: &str) -> io::Result<()> {
    let draft = path.with_file_name(format!(".draft-{:x}", fastrand::u64(..)));
    let mut file = File::create_new(&draft)?;
    let written = file
        .write_all(text.as_bytes())
        .and_then(|()| file.sync_all())
        .and_then(|()| fs::rename(&draft, path));
    written.inspect_err(|_| drop(fs::remove_file(&draft)))
}
