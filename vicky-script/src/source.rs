//! The text of a script: one file, or a folder of them.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Permissions, ScriptError, ScriptErrorKind, settings::raised_by};

const MAX_NAME_CHARS: usize = 64;

/// The language of a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ScriptLanguage {
    /// `.js`
    JavaScript,
    /// `.ts`
    TypeScript,
    /// `.lua`, run as Luau.
    Lua,
}

impl ScriptLanguage {
    pub(crate) const ALL: [Self; 3] = [Self::TypeScript, Self::JavaScript, Self::Lua];

    /// The extension, without its dot.
    pub fn extension(self) -> &'static str {
        match self {
            Self::JavaScript => "js",
            Self::TypeScript => "ts",
            Self::Lua => "lua",
        }
    }

    /// The stem and the language of a script's file name. Type definitions are no script.
    pub fn split(file: &str) -> Option<(&str, Self)> {
        let (stem, extension) = file.rsplit_once('.').filter(|(stem, _)| !stem.ends_with(".d"))?;
        let language =
            Self::ALL.into_iter().find(|it| it.extension().eq_ignore_ascii_case(extension));
        Some((stem, language?))
    }
}

/// A script's name and files. Paths are relative to the scripts folder, with `/` between parts.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    name: String,
    entry: String,
    files: BTreeMap<String, String>,
    granted: Option<Permissions>,
    installation: Option<Installation>,
    #[serde(skip)]
    surroundings: Option<Surroundings>,
}

/// Where an installed script has come from.
// It is stored. Released data must stay readable: add, never rename or remove.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Installation {
    /// The name in the gallery, the path or the address from which it is updated.
    pub from: String,
    /// The SHA-256 of the files that were installed, in hex.
    pub(crate) hash: String,
}

/// The data files and the packages on disk that a script may import. They are read as it loads.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Surroundings {
    /// The scripts folder.
    pub(crate) directory: PathBuf,
    /// For a script of one file, the data files beside it that it names.
    pub(crate) neighbours: Vec<String>,
    /// It changes when those files do, so that the script is loaded again.
    pub(crate) stamp: u64,
}

impl Source {
    /// A script of one file, such as `dice.ts`. Its name is the file's stem.
    pub fn new(file: &str, text: &str) -> Result<Self, ScriptError> {
        let fault = || unusable(file, "a script's file name ends in .js, .ts or .lua");
        let (name, _) = ScriptLanguage::split(file).ok_or_else(fault)?;
        Self::of(name, file.to_owned(), [(file.to_owned(), text)])
    }

    /// A script of several files, given relative to its folder. One is `index.js`, `.ts` or `.lua`.
    pub fn folder<'a>(
        name: &str,
        files: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self, ScriptError> {
        let files: Vec<_> = files.into_iter().collect();
        let is_index =
            |path: &&str| ScriptLanguage::split(path).is_some_and(|(stem, _)| stem == "index");
        let indexes: Vec<_> = files.iter().map(|(path, _)| *path).filter(is_index).collect();
        let [index] = indexes[..] else {
            return Err(unusable(
                name,
                "a script's folder needs exactly one index.js, .ts or .lua",
            ));
        };
        let files = files.iter().map(|(path, text)| (format!("{name}/{path}"), *text));
        Self::of(name, format!("{name}/{index}"), files)
    }

    fn of<'a>(
        name: &str,
        entry: String,
        files: impl IntoIterator<Item = (String, &'a str)>,
    ) -> Result<Self, ScriptError> {
        let plain = |c: char| !c.is_control() && !r#"/\:*?"<>|"#.contains(c);
        let fits = (1..=MAX_NAME_CHARS).contains(&name.chars().count());
        if !fits || name.starts_with('.') || !name.chars().all(plain) {
            return Err(unusable(
                &entry,
                "a script's name is a plain file name of up to 64 characters",
            ));
        }
        // With one kind of line end, all engines and the excerpts count lines alike.
        let clean = |text: &str| {
            text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
        };
        let files = files.into_iter().map(|(path, text)| (path, clean(text))).collect();
        Ok(Self {
            name: name.to_owned(),
            entry,
            files,
            granted: None,
            installation: None,
            surroundings: None,
        })
    }

    /// Marks it as written by someone other than the operator, such as a model. It then runs in a
    /// child process, must declare its hooks and its sending too, and loads only if `granted`
    /// covers all that it declares.
    #[must_use]
    pub fn untrusted(mut self, granted: Permissions) -> Self {
        self.granted = Some(granted);
        // The files beside it are not its own.
        if !self.is_folder() {
            self.surroundings = None;
        }
        self
    }

    /// A script of one file, from the parts in which it was stored.
    #[cfg(feature = "manage")]
    pub(crate) fn restored(
        file: &str,
        text: &str,
        granted: Option<Permissions>,
        installation: Option<Installation>,
    ) -> Option<Self> {
        Some(Self { granted, installation, ..Self::new(file, text).ok()? })
    }

    pub(crate) fn installed(self, installation: Option<Installation>) -> Self {
        Self { installation, ..self }
    }

    /// Where it has come from, if it was installed.
    pub fn installation(&self) -> Option<&Installation> {
        self.installation.as_ref()
    }

    pub(crate) fn surrounded_by(self, surroundings: Surroundings) -> Self {
        Self { surroundings: Some(surroundings), ..self }
    }

    pub(crate) fn surroundings(&self) -> Option<&Surroundings> {
        self.surroundings.as_ref()
    }

    /// Its file or its folder, in the scripts folder.
    #[cfg(feature = "manage")]
    pub(crate) fn top(&self) -> &str {
        if self.is_folder() { &self.name } else { &self.entry }
    }

    /// Whether it has a folder of its own.
    pub fn is_folder(&self) -> bool {
        self.entry.contains('/')
    }

    /// What it has been granted; none if it is trusted.
    pub fn granted(&self) -> Option<&Permissions> {
        self.granted.as_ref()
    }

    /// Tells this text from any other.
    ///
    /// [Unstable](crate#stability).
    pub fn fingerprint(&self) -> String {
        let parts = self.files().flat_map(|(path, text)| [path, text]);
        let hash = parts.fold(Sha256::new(), |hash, part| {
            hash.chain_update((part.len() as u64).to_le_bytes()).chain_update(part)
        });
        hex::encode(hash.finalize())
    }

    /// The script's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The path of the file that runs first.
    pub fn entry(&self) -> &str {
        &self.entry
    }

    /// The text of the file that runs first.
    pub fn entry_text(&self) -> &str {
        self.file(&self.entry).unwrap_or_default()
    }

    /// The text of one of its files.
    pub fn file(&self, path: &str) -> Option<&str> {
        self.files.get(path).map(String::as_str)
    }

    /// Each path with its text.
    pub fn files(&self) -> impl Iterator<Item = (&str, &str)> {
        self.files.iter().map(|(path, text)| (path.as_str(), text.as_str()))
    }

    pub(crate) fn is_lua(&self) -> bool {
        matches!(ScriptLanguage::split(&self.entry), Some((_, ScriptLanguage::Lua)))
    }

    pub(crate) fn bytes(&self) -> usize {
        self.files.values().map(String::len).sum()
    }

    /// The file of its own that an `import` or a `require` in `importer` means.
    pub(crate) fn resolve(&self, importer: &str, specifier: &str) -> Option<&str> {
        let mut parts: Vec<_> = importer.split('/').collect();
        parts.pop();
        for part in specifier.split('/').filter(|part| *part != ".") {
            match part {
                ".." => drop(parts.pop()),
                part => parts.push(part),
            }
        }
        let path = parts.join("/");
        // TypeScript imports `./x.ts` as `./x.js`.
        let stem = ScriptLanguage::split(&path).map_or(path.as_str(), |(stem, _)| stem);
        let endings: &[&str] = match self.is_lua() {
            true => &[".lua", "/index.lua", "/init.lua"],
            false => &[".ts", ".js", "/index.ts", "/index.js"],
        };
        let guesses = endings.iter().map(|ending| format!("{stem}{ending}"));
        let found =
            [path.clone()].into_iter().chain(guesses).find_map(|it| self.files.get_key_value(&it));
        // In `zod.ts`, the name `zod` is that of the package.
        found
            .map(|(path, _)| path.as_str())
            .filter(|path| *path != importer || specifier.starts_with('.'))
    }
}

pub(crate) fn unusable(file: &str, reason: impl std::fmt::Display) -> ScriptError {
    ScriptError::new(ScriptErrorKind::Source, file, reason)
}

pub(crate) fn too_large(file: &str, limit: usize) -> ScriptError {
    let top = file.split('/').next().unwrap_or(file);
    let key = raised_by(ScriptLanguage::split(top).map_or(top, |(name, _)| name), "sourceKb");
    unusable(file, format!("the script is larger than its limit of {} KB; {key}", limit >> 10))
}
