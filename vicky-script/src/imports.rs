//! Finds and reads the data files and the packages that a script imports. All here blocks.
//!
//! A VM can open no file, and a package may have thousands that the script never uses. So the VM
//! names the imports that it has met, the host answers with their files, and so on until none is new.

use std::{
    collections::HashSet,
    fs::File,
    io::Read,
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use oxc_resolver::{ResolveError, ResolveOptions, Resolver};

use crate::{
    ScriptError, Source,
    protocol::{Import, Imported},
    source::too_large,
};

/// The path of a file that a package wants left out in browsers. It is an empty module.
pub(crate) const EMPTY_MODULE: &str = "<empty>/node_modules/empty.cjs";
const MAX_IMPORTS: usize = 100_000;
const CODE_EXTENSIONS: [&str; 7] = ["js", "mjs", "cjs", "ts", "mts", "cts", "lua"];
/// What takes the place of Node's modules.
const BUILT_INS: [(&[&str], &str); 7] = [
    (&["fs", "fs/promises", "path"], "use vicky.fs, or import the file"),
    (&["http", "https", "http2", "net"], "use fetch, or vicky.route for a webhook"),
    (&["crypto"], "use vicky.hash, vicky.hmac, crypto.randomUUID or crypto.getRandomValues"),
    (&["url", "querystring"], "URL and URLSearchParams are globals"),
    (&["buffer"], "Buffer is a global"),
    (&["os", "process"], "use vicky.status or vicky.config"),
    (&["timers", "timers/promises"], "use setTimeout or vicky.sleep"),
];

/// What a file gives when it is imported.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum FileKind {
    Code,
    Json,
    Text,
    Bytes,
}

impl FileKind {
    pub(crate) fn of(path: &str) -> Self {
        let extension = path.rsplit('.').next().unwrap_or_default().to_lowercase();
        let is_binary = || {
            mime_guess::from_ext(&extension).first().is_some_and(|it| {
                ["image", "audio", "video", "font"].contains(&it.type_().as_str())
                    && extension != "svg"
            })
        };
        match extension.as_str() {
            code if CODE_EXTENSIONS.contains(&code) => Self::Code,
            "json" => Self::Json,
            "bin" | "pdf" | "zip" => Self::Bytes,
            _ if is_binary() => Self::Bytes,
            _ => Self::Text,
        }
    }
}

/// Answers the imports of one load.
pub(crate) struct Finder {
    source: Arc<Source>,
    for_import: Resolver,
    for_require: Resolver,
    /// The paths that the VM has.
    known: HashSet<String>,
    imports: usize,
    bytes: usize,
    max_bytes: usize,
}

/// Packages are resolved as for a web worker, which has neither Node's modules nor a page.
fn options(condition: &str, main_fields: &[&str]) -> ResolveOptions {
    let strings = |texts: &[&str]| Vec::from_iter(texts.iter().map(|text| (*text).to_owned()));
    ResolveOptions {
        alias_fields: vec![strings(&["browser"])],
        condition_names: strings(&["worker", "browser", condition]),
        extensions: strings(&[".js", ".mjs", ".cjs", ".json"]),
        main_fields: strings(main_fields),
        node_path: false,
        ..ResolveOptions::default()
    }
}

impl Finder {
    pub(crate) fn new(source: Arc<Source>, max_bytes: usize) -> Self {
        let for_import = Resolver::new(options("import", &["browser", "module", "main"]));
        Self {
            for_require: for_import.clone_with_options(options("require", &["browser", "main"])),
            for_import,
            known: source.files().map(|(path, _)| path.to_owned()).collect(),
            imports: 0,
            bytes: source.bytes(),
            max_bytes,
            source,
        }
    }

    pub(crate) fn find(&mut self, wanted: Vec<Import>) -> Result<Imported, ScriptError> {
        let mut imported = Imported::default();
        self.imports += wanted.len();
        for import in wanted {
            let link = self.locate(&import).and_then(|(path, file)| {
                if !self.known.contains(&path) {
                    let bytes = file.map(|file| self.read(&file)).transpose();
                    let bytes = bytes.map_err(|error| format!("cannot read {path}: {error}"))?;
                    imported.files.push((path.clone(), bytes.unwrap_or_default().into()));
                    self.known.insert(path.clone());
                }
                Ok(path)
            });
            if self.bytes > self.max_bytes || self.imports > MAX_IMPORTS {
                return Err(too_large(self.source.entry(), self.max_bytes));
            }
            imported.links.push((import, link));
        }
        Ok(imported)
    }

    fn read(&mut self, file: &Path) -> std::io::Result<Vec<u8>> {
        let (room, mut bytes) = (self.max_bytes.saturating_sub(self.bytes), Vec::new());
        self.bytes += File::open(file)?.take(room as u64 + 1).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// The path by which the VM is to know the file, and the file unless it is [`EMPTY_MODULE`].
    fn locate(&self, import: &Import) -> Result<(String, Option<PathBuf>), String> {
        let (name, specifier) = (self.source.name(), import.specifier.as_str());
        let missing = || not_found(&self.source, specifier);
        let surroundings = self.source.surroundings().ok_or_else(missing)?;
        if !self.source.is_folder() {
            let file =
                surroundings.neighbours.iter().find(|it| specifier.strip_prefix("./") == Some(it));
            let file = file.ok_or_else(missing)?;
            return Ok((file.clone(), Some(surroundings.directory.join(file))));
        }
        let root = dunce::canonicalize(surroundings.directory.join(name)).map_err(|_| missing())?;
        let importer = import.importer.strip_prefix(name).and_then(|it| it.strip_prefix('/'));
        let importer = root.join(importer.unwrap_or("index"));
        let resolver = if import.is_require { &self.for_require } else { &self.for_import };
        let file = match resolver.resolve(importer.parent().unwrap_or(&root), specifier) {
            Ok(resolution) => resolution.into_path_buf(),
            Err(ResolveError::Ignored(_)) => return Ok((EMPTY_MODULE.to_owned(), None)),
            Err(ResolveError::PackagePathNotExported { .. }) => {
                return Err(format!(
                    "cannot import `{specifier}`: its package does not export that"
                ));
            }
            Err(_) => return Err(missing()),
        };
        // The resolver has followed all links. Hidden files, such as `.env`, hold secrets.
        let inside = file.strip_prefix(&root).map_err(|_| missing())?;
        let parts = inside.components().map(|part| match part {
            Component::Normal(part) => part
                .to_str()
                .filter(|it| !it.starts_with('.') || inside.starts_with("node_modules")),
            _ => None,
        });
        let parts = parts.collect::<Option<Vec<_>>>().ok_or_else(missing)?;
        Ok((format!("{name}/{}", parts.join("/")), Some(file)))
    }
}

/// Says why there is no such file or package, and what to do.
pub(crate) fn not_found(source: &Source, specifier: &str) -> String {
    let (name, bare) = (source.name(), specifier.trim_start_matches("node:"));
    let advice = if specifier.starts_with(['.', '/']) || source.is_lua() {
        format!("a script imports only the files of its own folder, `{name}/`")
    } else if specifier.starts_with("node:") || nodejs_built_in_modules::BUILTINS.contains(&bare) {
        let instead = BUILT_INS.iter().find(|(names, _)| names.contains(&bare));
        format!(
            "it is a part of Node, which is not here; {}",
            instead.map_or("use a package for browsers", |it| it.1)
        )
    } else if specifier.contains("://") {
        "nothing is imported from the web; install the package with npm".to_owned()
    } else {
        let package = specifier.splitn(3, '/').take(if specifier.starts_with('@') { 2 } else { 1 });
        let install = format!(
            "run `npm install --prefix . {}` in `{name}/`",
            Vec::from_iter(package).join("/")
        );
        if source.is_folder() {
            install
        } else {
            format!(
                "only a folder has packages; move the script to `{name}/index.*`, and {install}"
            )
        }
    };
    format!("cannot find `{specifier}`: {advice}")
}
