//! The files that a new config directory begins with.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::Context;
use vicky_script::HostFunction;

use crate::config;

macro_rules! embedded {
    ($($path:literal),* $(,)?) => {
        &[$(($path, include_str!(concat!("../starter/", $path)))),*]
    };
}

const FILES: &[(&str, &str)] = embedded![
    ".gitignore",
    "AGENT.md",
    "agents/executor.md",
    "agents/planner.md",
    "agents/supervisor.md",
    "agents/vibe.md",
    "config.json",
    "scripts/choose.lua",
    "scripts/choose.test.txt",
    "scripts/dice.ts",
    "scripts/dice.test.txt",
    "scripts/guess.lua",
    "scripts/guess.test.txt",
    "scripts/morning.js",
    "scripts/morning.test.txt",
    "scripts/poll.js",
    "scripts/poll.test.txt",
    "scripts/signin.ts",
    "scripts/signin.test.txt",
    "scripts/weather.ts",
    "scripts/weather.test.txt",
    "scripts/welcome.lua",
    "scripts/welcome.test.txt",
    "skills/catch-up/SKILL.md",
    "skills/translate/SKILL.md",
    "workflows/fix-bug.md",
];

/// Each by its name. They also serve where their files are missing.
pub(crate) fn agents() -> impl Iterator<Item = (&'static str, &'static str)> {
    FILES.iter().filter_map(|(path, text)| {
        Some((path.strip_prefix("agents/")?.strip_suffix(".md")?, *text))
    })
}

/// Whether a file is as the starter has it.
pub(crate) fn is_untouched(name: &Path, bytes: &[u8]) -> bool {
    FILES.iter().any(|(own, text)| Path::new(own) == name && text.as_bytes() == bytes)
}

/// Writes the files that are missing and renews the generated ones. Gives their paths.
/// A folder that is there is left alone: its files may have been deleted or replaced on purpose.
pub(crate) fn write(directory: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let is_wanted = |name: &str| {
        name.split_once('/').is_none_or(|(folder, _)| !directory.join(folder).exists())
    };
    let own = Vec::from_iter(FILES.iter().filter(|(name, _)| is_wanted(name)));
    let own = own.into_iter().map(|(name, text)| ((*name).to_owned(), (*text).to_owned(), false));
    let schema = ("config.schema.json".to_owned(), format!("{:#}\n", config::schema()), true);
    remove_outdated(directory)?;
    write_all(directory, own.chain([schema]).chain(generated()))
}

/// Removes a skill that an earlier release has generated, unless the operator has made it their own.
fn remove_outdated(directory: &Path) -> io::Result<()> {
    let folder = directory.join("skills/script-writing");
    let file = folder.join("SKILL.md");
    if fs::read_to_string(&file).is_ok_and(|text| text.contains("`vicky init` renews it")) {
        fs::remove_file(file)?;
        fs::remove_dir(folder).ok();
    }
    Ok(())
}

/// Only what an editor needs beside the scripts.
pub(crate) fn write_definitions(directory: &Path) -> anyhow::Result<Vec<PathBuf>> {
    write_all(directory, generated().filter(|(name, ..)| name.starts_with("scripts/")))
}

/// Keeps the types of the program's host functions beside the scripts.
pub(crate) fn write_host_definitions(
    directory: &Path,
    functions: &[HostFunction],
) -> anyhow::Result<()> {
    let file = vicky_script::host_definitions(functions);
    // An older `vicky.d.ts` would not use them.
    let api = generated().filter(|(name, ..)| name == "scripts/vicky.d.ts");
    write_all(directory, api.chain([(file.path, file.text, file.follows_api)])).map(drop)
}

/// A name, a text, and whether it replaces a file that differs.
type Wanted = (String, String, bool);

fn generated() -> impl Iterator<Item = Wanted> {
    vicky_script::generated_files().into_iter().map(|file| (file.path, file.text, file.follows_api))
}

fn write_all(
    directory: &Path,
    files: impl Iterator<Item = Wanted>,
) -> anyhow::Result<Vec<PathBuf>> {
    let mut written = Vec::new();
    for (name, text, renews) in files {
        let path = directory.join(name);
        let outcome = match fs::read(&path) {
            Ok(old) if !renews || old == text.as_bytes() => continue,
            Ok(_) => fs::write(&path, text),
            Err(_) => create(&path, &text),
        };
        outcome.with_context(|| format!("cannot write {}", path.display()))?;
        written.push(path);
    }
    Ok(written)
}

pub(crate) fn create(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::File::create_new(path)?.write_all(text.as_bytes())
}

/// An empty directory counts, because that is what a fresh container volume is.
pub(crate) fn is_wanted_in(directory: &Path) -> bool {
    match fs::read_dir(directory) {
        Ok(mut entries) => entries.next().is_none(),
        Err(error) => error.kind() == io::ErrorKind::NotFound,
    }
}
