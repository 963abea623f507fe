//! Writes to `config.local.json`.

use std::{
    io::Write,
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

/// A temporary file is readable by its owner alone, and the rename leaves no half-written state.
pub(crate) fn replace_file(path: &Path, bytes: &[u8]) -> anyhow::Result<()> {
    let folder = path.parent().unwrap_or(path);
    let replace = || -> std::io::Result<()> {
        std::fs::create_dir_all(folder)?;
        let mut file = NamedTempFile::new_in(folder)?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        Ok(file.persist(path).map(drop)?)
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}
