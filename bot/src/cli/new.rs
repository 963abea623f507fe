//! `vicky new`

use std::{
    fs,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, ensure};
use serde_json::Value;

use crate::{starter, terminal::Screen};

/// Each file of a new crate, with `{{package}}`, `{{library}}` and `{{dependency}}` still to be filled in.
/// Cargo would leave a folder with a real `Cargo.toml` out of this package.
const FILES: [(&str, &str); 6] = [
    ("Cargo.toml", include_str!("../../new-crate/Cargo.toml.in")),
    (".gitignore", include_str!("../../new-crate/gitignore.in")),
    ("build.rs", include_str!("../../build.rs")),
    ("src/lib.rs", include_str!("../../new-crate/lib.rs.in")),
    ("src/main.rs", include_str!("../../new-crate/main.rs.in")),
    ("tests/chat.rs", include_str!("../../new-crate/chat.rs.in")),
];
/// The names that the crate's code or Cargo needs for something else.
const TAKEN_NAMES: [&str; 12] = [
    "alloc",
    "build",
    "core",
    "deps",
    "examples",
    "incremental",
    "proc_macro",
    "std",
    "test",
    "tokio",
    "vicky",
    "chat",
];

#[derive(clap::Args)]
pub(super) struct Options {
    /// The folder to make, whose name is also the crate's
    #[arg(value_name = "NAME")]
    folder: PathBuf,
    /// The checkout of Vicky to depend on. Default: the one that this program was built from
    #[arg(long, value_name = "DIR")]
    source: Option<PathBuf>,
}

pub(super) async fn run(options: Options, screen: &Screen) -> anyhow::Result<ExitCode> {
    let folder = options.folder.clone();
    for path in tokio::task::spawn_blocking(|| write_crate(options)).await?? {
        screen.line(format!("wrote {}", path.display()));
    }
    screen.remark(format!(
        "In {}, `cargo test` talks to your tool, and `cargo run --release` starts the bot.",
        folder.display()
    ));
    Ok(ExitCode::SUCCESS)
}

fn write_crate(Options { folder, source }: Options) -> anyhow::Result<Vec<PathBuf>> {
    let package = folder.file_name().unwrap_or_default().to_string_lossy();
    let library = package.replace('-', "_");
    check_name(&package, &library)?;
    ensure!(starter::is_wanted_in(&folder), "{} is there already", folder.display());
    let source = find_source(source)?;
    let dependency = match source.to_str() {
        // A JSON string is a TOML string too.
        Some(path) => format!("{{ path = {} }}", Value::from(path)),
        None => {
            anyhow::bail!("Cargo cannot use {}, because its name is not UTF-8", source.display())
        }
    };
    let mut files = Vec::from(FILES.map(|(file, text)| {
        let text = text.replace("{{package}}", &package).replace("{{library}}", &library);
        (file, text.replace("{{dependency}}", &dependency))
    }));
    // With Vicky's own lock file, the crate starts from the versions that Vicky is tested with.
    let locks = [source.join("Cargo.lock"), source.join("../Cargo.lock")];
    files
        .extend(locks.iter().find_map(|path| Some(("Cargo.lock", fs::read_to_string(path).ok()?))));
    let write = |(file, text): (&str, String)| {
        let path = folder.join(file);
        starter::create(&path, &text)
            .with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    };
    files.into_iter().map(write).collect()
}

fn check_name(package: &str, library: &str) -> anyhow::Result<()> {
    let is_legal = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_';
    ensure!(
        library.starts_with(|c: char| c.is_ascii_lowercase()) && library.chars().all(is_legal),
        "`{package}` cannot name a crate; use lower-case ASCII letters, digits, `-` and `_`, as in my-bot"
    );
    let is_keyword = check_keyword::CheckKeyword::is_keyword(&library);
    ensure!(
        !is_keyword && !TAKEN_NAMES.contains(&library) && !library.starts_with("vicky_"),
        "Rust or Vicky needs the name `{package}`; choose another, such as my-{package}"
    );
    Ok(())
}

/// The folder of the package `vicky-bot`, by its absolute path.
fn find_source(given: Option<PathBuf>) -> anyhow::Result<PathBuf> {
    let root = given.unwrap_or_else(|| env!("CARGO_MANIFEST_DIR").into());
    let is_package = |folder: &Path| {
        fs::read_to_string(folder.join("Cargo.toml"))
            .is_ok_and(|manifest| manifest.lines().any(|line| line == "name = \"vicky-bot\""))
    };
    let found = [root.join("bot"), root.clone()].into_iter().find(|folder| is_package(folder));
    let found = found.with_context(|| {
        format!(
            "{} does not hold Vicky's source; give a checkout of it with --source",
            root.display()
        )
    })?;
    Ok(dunce::canonicalize(found)?)
}
