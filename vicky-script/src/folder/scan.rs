//! Reads the scripts of a directory. It blocks.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    hash::{DefaultHasher, Hash, Hasher},
    io::{self, Read},
    path::{Path, PathBuf},
};

use crate::{
    ScriptError, ScriptLanguage, Source,
    imports::FileKind,
    source::{Surroundings, too_large, unusable},
};

const MAX_FOLDER_DEPTH: usize = 8;
const MAX_FILES_PER_SCRIPT: usize = 256;

pub(crate) type Found = BTreeMap<String, Result<Source, ScriptError>>;

/// `limit` gives the bytes that a script of that name may have. Also gives advice on near misses.
pub(crate) fn scan(
    directory: &Path,
    limit: impl Fn(&str) -> usize,
) -> io::Result<(Found, Vec<String>)> {
    let (mut found, mut near_misses) = (Found::new(), Vec::new());
    let entries = match visible_entries(directory) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        entries => entries?,
    };
    for (file, path) in &entries {
        let (name, source) = match ScriptLanguage::split(file) {
            Some((name, _)) if path.is_file() => {
                let source = read_single(file, path, limit(name));
                (name, source.map(|source| with_neighbours(source, directory, &entries)))
            }
            _ if has_index(path) => (file.as_str(), read_folder(file, directory, limit(file))),
            _ => {
                near_misses.extend(advice(file, path));
                continue;
            }
        };
        let twin = || {
            Err(unusable(file, format!("another file also makes a script `{name}`; rename one")))
        };
        found.entry(name.to_owned()).and_modify(|first| *first = twin()).or_insert(source);
    }
    Ok((found, near_misses))
}

/// What to say of a file that is no script, but was surely meant as one.
fn advice(file: &str, path: &Path) -> Option<String> {
    if ["main.js", "main.ts", "main.lua", "init.lua"].iter().any(|main| path.join(main).is_file()) {
        return Some(format!(
            "{file}/ is not loaded: a script's folder needs an index.js, .ts or .lua"
        ));
    }
    let (stem, extension) = file.rsplit_once('.').filter(|(stem, _)| !stem.ends_with(".d"))?;
    let meant = match extension {
        "txt" => ScriptLanguage::split(stem).map(|_| stem.to_owned())?,
        "mjs" | "cjs" => format!("{stem}.js"),
        "mts" | "cts" => format!("{stem}.ts"),
        "luau" => format!("{stem}.lua"),
        _ => return None,
    };
    Some(format!("{file} is not loaded: rename it to {meant}"))
}

/// Hidden names are editors' swap and lock files.
fn visible_entries(directory: &Path) -> io::Result<Vec<(String, PathBuf)>> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        entries.push((entry.file_name().to_string_lossy().into_owned(), entry.path()));
    }
    entries.retain(|(name, _)| !name.starts_with('.') && name != "node_modules");
    entries.sort();
    Ok(entries)
}

pub(super) fn has_index(folder: &Path) -> bool {
    ScriptLanguage::ALL
        .iter()
        .any(|language| folder.join("index").with_extension(language.extension()).is_file())
}

fn read_single(file: &str, path: &Path, limit: usize) -> Result<Source, ScriptError> {
    Source::new(file, &read_text(file, path, limit)?)
}

/// Adds what tells whether a file has changed.
fn stamp_with(stamp: &mut DefaultHasher, path: &Path) {
    let state = path.metadata().ok().map(|file| (file.len(), file.modified().ok()));
    (path, state).hash(stamp);
}

/// Lets a script of one file import the data files beside it that it names.
fn with_neighbours(source: Source, directory: &Path, entries: &[(String, PathBuf)]) -> Source {
    let (text, mut stamp) = (source.entry_text(), DefaultHasher::new());
    let is_named =
        |file: &str| FileKind::of(file) != FileKind::Code && text.contains(&format!("./{file}"));
    let named = entries.iter().filter(|(file, path)| is_named(file) && path.is_file());
    let neighbours = Vec::from_iter(named.map(|(file, path)| {
        stamp_with(&mut stamp, path);
        file.clone()
    }));
    if neighbours.is_empty() {
        return source;
    }
    source.surrounded_by(Surroundings {
        directory: directory.to_owned(),
        neighbours,
        stamp: stamp.finish(),
    })
}

fn read_folder(name: &str, directory: &Path, limit: usize) -> Result<Source, ScriptError> {
    let (root, mut files, mut bytes) = (directory.join(name), Vec::new(), 0);
    let mut stamp = DefaultHasher::new();
    // npm writes the second when an installation is complete.
    for packages in ["node_modules", "node_modules/.package-lock.json"] {
        stamp_with(&mut stamp, &root.join(packages));
    }
    let mut folders = vec![(String::new(), root)];
    while let Some((prefix, folder)) = folders.pop() {
        for (file, path) in visible_entries(&folder).map_err(|error| unusable(name, error))? {
            if path.is_dir() && !path.is_symlink() && prefix.matches('/').count() < MAX_FOLDER_DEPTH
            {
                folders.push((format!("{prefix}{file}/"), path));
            } else if path.is_file() && ScriptLanguage::split(&file).is_some() {
                let text = read_text(&format!("{name}/{prefix}{file}"), &path, limit)?;
                bytes += text.len();
                files.push((format!("{prefix}{file}"), text));
            } else if !file.ends_with(".test.txt") {
                stamp_with(&mut stamp, &path);
            }
            if bytes > limit {
                return Err(too_large(name, limit));
            } else if files.len() > MAX_FILES_PER_SCRIPT {
                return Err(unusable(
                    name,
                    format!("a script has at most {MAX_FILES_PER_SCRIPT} files"),
                ));
            }
        }
    }
    let source =
        Source::folder(name, files.iter().map(|(path, text)| (path.as_str(), text.as_str())))?;
    let (directory, stamp) = (directory.to_owned(), stamp.finish());
    Ok(source.surrounded_by(Surroundings { directory, neighbours: Vec::new(), stamp }))
}

fn read_text(file: &str, path: &Path, limit: usize) -> Result<String, ScriptError> {
    let mut bytes = Vec::new();
    let read =
        File::open(path).and_then(|opened| opened.take(limit as u64 + 1).read_to_end(&mut bytes));
    if read.map_err(|error| unusable(file, error))? > limit {
        return Err(too_large(file, limit));
    }
    String::from_utf8(bytes).map_err(|_| unusable(file, "the file is not UTF-8; save it as UTF-8"))
}
