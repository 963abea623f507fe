//! `vicky.fs`. All here blocks. cap-std keeps each path, links included, inside the script's folder.

use std::{
    io::{self, ErrorKind, Write},
    path::{Component, Path},
};

use cap_std::{
    ambient_authority,
    fs::{Dir, OpenOptions},
};
use serde_json::Value;

use super::table::Limit;
use crate::{packet::Packet, protocol::FileRequest};

/// What a file or a folder costs beyond its content. It also bounds their number.
const BYTES_PER_ENTRY: u64 = 1024;
const MAX_DEPTH: usize = 8;

/// `largest` limits what is read at once.
pub(super) fn serve(
    root: &Path,
    quota: Limit,
    largest: Limit,
    request: FileRequest,
) -> Result<Packet, String> {
    use FileRequest::{Append, Delete, List, Read, ReadBytes, Write};
    let (Read(path)
    | ReadBytes(path)
    | Write(path, _)
    | Append(path, _)
    | Delete(path)
    | List(path)) = &request;
    let parts = Path::new(path).components();
    if parts.clone().count() > MAX_DEPTH
        || !parts.into_iter().all(|it| matches!(it, Component::Normal(_) | Component::CurDir))
    {
        return Err(format!(
            "{path}: a path is relative, has no `..`, and is at most {MAX_DEPTH} deep"
        ));
    }
    let work = || {
        std::fs::create_dir_all(root)?;
        let folder =
            Folder { dir: Dir::open_ambient_dir(root, ambient_authority())?, quota, largest };
        match &request {
            Read(_) => {
                let text = String::from_utf8(folder.read(path)?);
                let text =
                    text.map_err(|_| io::Error::other("it is not UTF-8; use vicky.fs.readBytes"))?;
                Ok(text.trim_start_matches('\u{feff}').into())
            }
            ReadBytes(_) => folder.read(path).map(Packet::of_bytes),
            List(_) => folder.list(if path.is_empty() { "." } else { path }).map(Packet::from),
            Delete(_) if folder.dir.is_dir(path) => folder.dir.remove_dir(path).map(Packet::from),
            Delete(_) => folder.dir.remove_file(path).map(Packet::from),
            Write(_, text) => folder.write(path, text).map(Packet::from),
            Append(_, text) => folder.append(path, text).map(Packet::from),
        }
    };
    match (work(), &request) {
        (Err(error), Read(_) | ReadBytes(_) | Delete(_)) if error.kind() == ErrorKind::NotFound => {
            Ok(Packet::default())
        }
        (Err(error), List(_)) if error.kind() == ErrorKind::NotFound => {
            Ok(Value::Array(Vec::new()).into())
        }
        (outcome, _) => outcome.map_err(|error| format!("{path}: {error}")),
    }
}

struct Folder {
    dir: Dir,
    quota: Limit,
    largest: Limit,
}

impl Folder {
    fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        let (limit, error) = &self.largest;
        if self.dir.metadata(path)?.len() > *limit as u64 {
            return Err(io::Error::other(error.clone()));
        }
        self.dir.read(path)
    }

    fn list(&self, path: &str) -> io::Result<Value> {
        let mut names = Vec::new();
        for entry in self.dir.read_dir(path)? {
            let entry = entry?;
            names.push(format!(
                "{}{}",
                entry.file_name().to_string_lossy(),
                if entry.file_type()?.is_dir() { "/" } else { "" }
            ));
        }
        names.sort();
        Ok(names.into())
    }

    fn make_room(&self, path: &str, added: usize, freed: u64) -> io::Result<()> {
        let new_entries = Path::new(path)
            .ancestors()
            .filter(|it| !it.as_os_str().is_empty() && !self.dir.exists(it));
        let needed = added as u64 + BYTES_PER_ENTRY * new_entries.count() as u64;
        let (quota, error) = &self.quota;
        if needed > freed && used(&self.dir)? + needed > (*quota as u64).saturating_add(freed) {
            return Err(io::Error::other(error.clone()));
        }
        Path::new(path).parent().map_or(Ok(()), |parent| self.dir.create_dir_all(parent))
    }

    /// Through a rename, so that a crash leaves the old text or the new.
    fn write(&self, path: &str, text: &[u8]) -> io::Result<()> {
        self.make_room(path, text.len(), self.dir.metadata(path).map_or(0, |old| old.len()))?;
        let draft = format!(".draft-{:x}", fastrand::u64(..));
        let written =
            self.dir.write(&draft, text).and_then(|()| self.dir.rename(&draft, &self.dir, path));
        written.inspect_err(|_| drop(self.dir.remove_file(&draft)))
    }

    fn append(&self, path: &str, text: &[u8]) -> io::Result<()> {
        self.make_room(path, text.len(), 0)?;
        self.dir.open_with(path, OpenOptions::new().append(true).create(true))?.write_all(text)
    }
}

fn used(dir: &Dir) -> io::Result<u64> {
    dir.entries()?.try_fold(0, |sum, entry| {
        let entry = entry?;
        let content = if entry.file_type()?.is_dir() {
            used(&entry.open_dir()?)?
        } else {
            entry.metadata()?.len()
        };
        Ok(sum + BYTES_PER_ENTRY + content)
    })
}
