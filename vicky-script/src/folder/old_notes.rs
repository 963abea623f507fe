//! Takes over the notes with which version 0.1.0 marked what was written through chat. It blocks.
//!
//! A note is `.from-chat/NAME/FINGERPRINT.json`, and holds the grant for one exact file.

use std::{fs, io, path::Path};

use super::{
    lock_file::{FileState, LockFile, is_there},
    scan::Found,
};
use crate::{Permissions, ScriptLanguage, Source};

pub(super) const OLD_NOTES: &str = ".from-chat";

/// Enters each script that has a note as confined.
///
/// Editing a script was how the operator made it theirs, and it may now rely on that. So a script
/// whose text differs from all notes stays the operator's. A new file name or a new last line end
/// cannot have made it rely on anything.
pub(super) fn take_over(directory: &Path, found: &Found, lock: &mut LockFile) -> io::Result<()> {
    for folder in fs::read_dir(directory.join(OLD_NOTES))? {
        let folder = folder?;
        if !folder.path().is_dir() {
            continue;
        }
        let name = folder.file_name().to_string_lossy().into_owned();
        for source in found.values().flatten() {
            let is_settled = source.name() != name && lock.granted(source.name()).is_some();
            if let Some(granted) = note_for(source, &name, &folder.path()).filter(|_| !is_settled) {
                lock.set(source.name(), Some(&granted), Some(source));
            }
        }
        match found.get(&name) {
            Some(Ok(_)) if lock.granted(&name).is_none() => tracing::warn!(
                target: "script",
                "{name} was once written through chat; it has been edited since, and so stays trusted"
            ),
            Some(Ok(_)) => {}
            // There is no text to compare, and the file may come back.
            absent => {
                lock.set(&name, Some(&latest_grant(&folder.path())?), None);
                if let Some(entry) = lock.scripts.get_mut(&name).filter(|_| absent.is_none()) {
                    entry.file = FileState::Missing;
                }
            }
        }
    }
    Ok(())
}

/// The grant that `source` had under the name `name`.
fn note_for(source: &Source, name: &str, notes: &Path) -> Option<Permissions> {
    let text = source.file(source.entry())?;
    let own_extension = source.entry().rsplit('.').next();
    let extensions =
        own_extension.into_iter().chain(ScriptLanguage::ALL.map(ScriptLanguage::extension));
    let texts = [text, text.trim_end(), &format!("{}\n", text.trim_end())].map(str::to_owned);
    let files = extensions.map(|extension| format!("{name}.{extension}"));
    let earlier =
        files.flat_map(|file| texts.iter().flat_map(move |text| Source::new(&file, text)));
    let mut paths = earlier.map(|earlier| notes.join(earlier.fingerprint() + ".json"));
    paths.find(|path| is_there(path)).map(|path| grant_in(&path))
}

fn latest_grant(notes: &Path) -> io::Result<Permissions> {
    let notes = fs::read_dir(notes)?.flatten();
    let latest = notes.max_by_key(|note| note.metadata().and_then(|file| file.modified()).ok());
    Ok(latest.map(|note| grant_in(&note.path())).unwrap_or_default())
}

/// A note that cannot be read grants nothing, and still marks the script.
fn grant_in(note: &Path) -> Permissions {
    fs::read(note).ok().and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default()
}
