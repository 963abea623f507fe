//! Writes to `config.local.json`.

use std::{
    fs::Permissions,
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::Context;
use tempfile::NamedTempFile;

use super::{LOCAL_FILE, editing::Document};

/// Sets top-level keys, or removes those that have no value, and keeps the other keys and the comments. Gives the file's path.
pub(crate) fn save_locally(
    directory: &Path,
    values: &[(&str, Option<&str>)],
) -> anyhow::Result<PathBuf> {
    let mut file = Document::read(directory.join(LOCAL_FILE))?;
    for (key, value) in values {
        let path = [(*key).to_owned()];
        match value {
            Some(value) => file.set(&path, &(*value).into())?,
            None => file.remove(&path)?,
        }
    }
    file.write(true)?;
    Ok(directory.join(LOCAL_FILE))
}

/// The new file is readable by its owner alone.
pub(crate) fn replace_file(path: &Path, bytes: &[u8]) -> anyhow::Result<()> {
    replace_with(path, bytes, None).with_context(|| format!("cannot write {}", path.display()))
}

/// Renames a temporary file, which leaves no half-written state. Without `permissions`, it keeps
/// those of a temporary file.
pub(super) fn replace_with(
    path: &Path,
    bytes: &[u8],
    permissions: Option<Permissions>,
) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    std::fs::create_dir_all(folder)?;
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    if let Some(permissions) = permissions {
        // Some file systems have no modes.
        file.as_file().set_permissions(permissions).ok();
    }
    file.as_file().sync_all()?;
    Ok(file.persist(path).map(drop)?)
}
