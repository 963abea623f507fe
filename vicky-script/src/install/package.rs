//! Finds the script and its transcript among the files that have come. All here blocks.

use std::{fs, io, path::Path};

use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::{
    InstallError,
    archive::{self, Files},
};
use crate::{Folder, ScriptLanguage, Source, folder::scan};

/// Folders whose names say nothing of the script. npm packs everything into the first.
const NAMELESS_FOLDERS: [&str; 4] = ["package", "src", "dist", "lib"];
/// An error names at most this many files.
const MAX_NAMED: usize = 5;

/// A script that has been fetched, and is not installed.
pub(crate) struct Package {
    /// If it is a folder, it reads its data files and packages from `staging`.
    pub(crate) source: Source,
    pub(crate) transcript: Option<String>,
    pub(crate) hash: String,
    /// The files of a script that is a folder.
    files: Files,
    staging: Option<TempDir>,
}

fn text_of(file: &str, bytes: Vec<u8>) -> Result<String, InstallError> {
    String::from_utf8(bytes).map_err(|_| InstallError::NotUtf8(file.to_owned()))
}

impl Package {
    /// `title` is the name of the archive, the folder or the repository. `name` is the admin's choice.
    pub(super) fn of(
        mut files: Files,
        mut title: String,
        name: Option<String>,
    ) -> Result<Self, InstallError> {
        let transcripts = files.extract_if(.., |path, _| {
            path.ends_with(Folder::TRANSCRIPT_SUFFIX) && !path.contains("node_modules/")
        });
        let transcript = transcripts.min_by_key(|(path, _)| path.matches('/').count());
        let transcript = transcript.map(|(path, bytes)| text_of(&path, bytes)).transpose()?;
        while let Some(folder) = only_folder(&files) {
            let inside =
                |(path, bytes): (String, _)| Some((path.split_once('/')?.1.to_owned(), bytes));
            files = files.into_iter().filter_map(inside).collect();
            if !NAMELESS_FOLDERS.contains(&folder.as_str()) {
                title = folder;
            }
        }
        let at_top = files.keys().filter(|path| !path.contains('/'));
        let scripts = Vec::from_iter(at_top.filter_map(|path| {
            ScriptLanguage::split(path)
                .map(|(stem, language)| (path.clone(), stem.to_owned(), language.extension()))
        }));
        match &scripts[..] {
            _ if scripts.iter().any(|(_, stem, _)| stem == "index") => {
                Self::folder(name.unwrap_or(title), files, transcript)
            }
            [(path, stem, extension)] => {
                let (name, bytes) =
                    (name.unwrap_or(stem.clone()), files.remove(path).unwrap_or_default());
                let text = text_of(path, bytes)?;
                // Only a folder can import its data files, its modules and its packages, and keep its transcript's pictures.
                let is_needed = |other: &String| {
                    let top = other.split('/').next().unwrap_or(other);
                    top == "node_modules"
                        || transcript.as_ref().is_some_and(|it| it.contains(&format!("{other}]")))
                        || text.contains(&format!("./{top}"))
                        || text.contains("require") && other.ends_with(".lua")
                };
                if files.keys().any(is_needed) {
                    files.insert(format!("index.{extension}"), text.into());
                    return Self::folder(name, files, transcript);
                }
                let source = Source::new(&format!("{name}.{extension}"), &text)?;
                Ok(Self {
                    hash: hash_of_file(&source),
                    source,
                    transcript,
                    files: Files::new(),
                    staging: None,
                })
            }
            _ => Err(InstallError::NoScript(
                scripts.iter().take(MAX_NAMED).map(|(path, ..)| path.clone()).collect(),
            )),
        }
    }

    fn folder(
        name: String,
        files: Files,
        transcript: Option<String>,
    ) -> Result<Self, InstallError> {
        // The name is about to become a path.
        Source::new(&format!("{name}.ts"), "")?;
        let staging = tempfile::tempdir()?;
        write(&files, &staging.path().join(&name))?;
        let found = scan(staging.path(), |_| archive::MAX_BYTES as usize)?.0.remove(&name);
        let source = found.ok_or_else(|| InstallError::Name(name.clone()))??;
        Ok(Self { source, transcript, hash: hash_of_folder(&files), files, staging: Some(staging) })
    }

    /// A directory that has the script's folder, if it is one.
    pub(crate) fn staging(&self) -> Option<&Path> {
        self.staging.as_ref().map(TempDir::path)
    }

    /// Writes the script's folder or its one file to `path`.
    pub(crate) fn write_to(&self, path: &Path) -> io::Result<()> {
        if self.source.is_folder() {
            write(&self.files, path)
        } else {
            fs::write(path, self.source.entry_text())
        }
    }
}

impl Drop for Package {
    /// Removing thousands of files takes a while.
    fn drop(&mut self) {
        if let (Some(staging), Ok(runtime)) =
            (self.staging.take(), tokio::runtime::Handle::try_current())
        {
            runtime.spawn_blocking(|| drop(staging));
        }
    }
}

fn only_folder(files: &Files) -> Option<String> {
    let folder = files.keys().next()?.split_once('/')?.0;
    let is_inside = |path: &String| path.split_once('/').is_some_and(|(top, _)| top == folder);
    files.keys().all(is_inside).then(|| folder.to_owned())
}

fn write(files: &Files, folder: &Path) -> io::Result<()> {
    files.iter().try_for_each(|(path, bytes)| {
        let path = folder.join(path);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        fs::write(path, bytes)
    })
}

fn hash_of_file(source: &Source) -> String {
    hex::encode(Sha256::digest(source.entry_text()))
}

/// The hash of the lines that `sha256sum` prints for the files, in the order of their paths.
fn hash_of_folder(files: &Files) -> String {
    let lines = files
        .iter()
        .map(|(path, bytes)| format!("{}  {path}\n", hex::encode(Sha256::digest(bytes))));
    hex::encode(lines.fold(Sha256::new(), Sha256::chain_update).finalize())
}

/// The hash that a script in `directory` would have if it were installed as it is now.
pub(crate) fn hash_of_installed(source: &Source, directory: &Path) -> Result<String, InstallError> {
    if source.is_folder() {
        Ok(hash_of_folder(&archive::read_directory(&directory.join(source.name()))?))
    } else {
        Ok(hash_of_file(source))
    }
}
