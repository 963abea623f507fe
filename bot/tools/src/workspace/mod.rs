//! A conversation's folder, which no path can leave. All in a [`Workspace`] blocks.

mod changes;
pub(crate) mod links;
mod state;
mod undo;

use std::{
    fs::{File, TryLockError},
    io::{self, ErrorKind, Read},
    path::{Component, Path, PathBuf},
    time::Duration,
};

use cap_std::{ambient_authority, fs::Dir};
use vicky_core::{ConversationId, ConversationKind, ToolContext, ToolError, text::fingerprint};

pub(crate) use self::{state::State, undo::Undone};
use crate::{WorkSettings, Workbench};

pub(crate) const MAX_FILE_BYTES: u64 = 100 << 20;
/// Where commands see the workspace. Models then use it for files too.
pub(crate) const MOUNT: &str = "/workspace";
const MAX_VISITED: usize = 50_000;
/// What is in them is listed and searched only if a path leads there.
const BULKY: [&str; 6] = [".git", "node_modules", "target", "__pycache__", ".venv", "venv"];

/// What the model is told about a path.
#[derive(Debug, thiserror::Error)]
pub(crate) enum FileError {
    #[error("`{0}` is outside the workspace; give a path relative to it")]
    Outside(PathBuf),
    #[error("`{0}` belongs to the bot's own config or data, which no tool may touch")]
    Forbidden(PathBuf),
    #[error("`{0}`: {1}")]
    Io(PathBuf, io::Error),
    #[error("{0}")]
    Other(String),
}

impl From<FileError> for ToolError {
    fn from(error: FileError) -> Self {
        Self::public(error)
    }
}

pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> FileError {
    move |error| match error.kind() {
        // That is how cap-std refuses.
        ErrorKind::PermissionDenied if error.raw_os_error().is_none() => {
            FileError::Outside(path.to_owned())
        }
        _ => FileError::Io(path.to_owned(), error),
    }
}

pub(crate) struct Workspace {
    pub(crate) dir: Dir,
    pub(crate) root: PathBuf,
    /// The forbidden folders inside it, relative to it.
    pub(crate) hidden: Vec<PathBuf>,
    journal: PathBuf,
    turn: u64,
    /// Keeps out other calls, also of other processes, so that no link changes between check and use.
    lock: File,
}

/// Two conversations never get one name, even where letter case does not count.
fn folder_name(chat: &ConversationId) -> String {
    let id = chat.to_string();
    let id = if chat.kind() == ConversationKind::Api {
        id.split('/').next().unwrap_or_default()
    } else {
        &id
    };
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_".contains(c);
    let name: String = id.replacen(':', "-", 1).chars().filter(|c| is_plain(*c)).take(64).collect();
    if name.len() == id.len() { name } else { format!("{name}.{:x}", fingerprint(&[id])) }
}

impl WorkSettings {
    /// The folder that a conversation works in.
    fn folder_of(&self, chat: &ConversationId) -> PathBuf {
        self.folders
            .get(chat)
            .cloned()
            .unwrap_or_else(|| self.data.join("workspace").join(folder_name(chat)))
    }

    pub(crate) fn really_forbidden(&self) -> impl Iterator<Item = PathBuf> {
        self.forbidden.iter().filter_map(|it| it.canonicalize().ok())
    }
}

impl Workspace {
    fn open(settings: &WorkSettings, chat: &ConversationId, turn: u64) -> Result<Self, FileError> {
        let (folder, is_own) = (settings.folder_of(chat), !settings.folders.contains_key(chat));
        let journals = settings.data.join("undo");
        for needed in [&journals].into_iter().chain(is_own.then_some(&folder)) {
            std::fs::create_dir_all(needed).map_err(at(needed))?;
        }
        let root = folder.canonicalize().map_err(at(&folder))?;
        if !is_own && settings.really_forbidden().any(|it| root.starts_with(it)) {
            return Err(FileError::Forbidden(root));
        }
        let mut on_the_way = settings.forbidden.iter().flat_map(|it| links::steps(it));
        if let Some(link) = on_the_way.find(|it| it.starts_with(&root) && it.is_symlink()) {
            return Err(FileError::Other(format!(
                "the config is reached through the link {}, which a tool could replace; start Vicky with its real path in --config",
                link.display()
            )));
        }
        let mut hidden = Vec::from_iter(
            settings
                .really_forbidden()
                .filter_map(|it| Some(it.strip_prefix(&root).ok()?.to_owned())),
        );
        hidden.sort();
        hidden.dedup_by(|inner, outer| inner.starts_with(outer));
        // By name for its own, so that the journal still fits when the data is moved.
        let name = if is_own {
            folder_name(chat)
        } else {
            format!("{:x}", fingerprint(&[&root.to_string_lossy()]))
        };
        let journal = journals.join(name);
        let lock = File::create(journal.with_added_extension("lock")).map_err(at(&journal))?;
        let dir = Dir::open_ambient_dir(&root, ambient_authority()).map_err(at(&root))?;
        Ok(Self { dir, root, hidden, journal, turn, lock })
    }

    /// The path with every link followed, relative to the workspace. Its end need not exist.
    pub(crate) fn resolve(&self, given: impl AsRef<Path>) -> Result<PathBuf, FileError> {
        let given = given.as_ref();
        let path = given.strip_prefix(&self.root).or(given.strip_prefix(MOUNT)).unwrap_or(given);
        if path.has_root() {
            return Err(FileError::Outside(given.to_owned()));
        }
        for start in path.ancestors() {
            let rest = path.strip_prefix(start).unwrap_or(path);
            let real = match self.dir.canonicalize(Path::new(".").join(start)) {
                // A link that leads nowhere could be made to lead anywhere.
                Err(error)
                    if error.kind() == ErrorKind::NotFound
                        && self.dir.symlink_metadata(start).is_err() =>
                {
                    continue;
                }
                found => found.map_err(at(given))?,
            };
            if rest.components().any(|it| it == Component::ParentDir) {
                break;
            }
            let real: PathBuf =
                real.join(rest).components().filter(|it| *it != Component::CurDir).collect();
            return self.allow(real, given);
        }
        Err(FileError::Outside(given.to_owned()))
    }

    /// The same, except that a link at its end is itself meant.
    pub(crate) fn resolve_entry(&self, given: &Path) -> Result<PathBuf, FileError> {
        match given.parent().zip(given.file_name()).filter(|_| given != Path::new(MOUNT)) {
            Some((parent, name)) => self.allow(self.resolve(parent)?.join(name), given),
            None => Err(FileError::Other(format!(
                "`{}` names no file in the workspace",
                given.display()
            ))),
        }
    }

    fn allow(&self, real: PathBuf, given: &Path) -> Result<PathBuf, FileError> {
        match self.hidden.iter().any(|it| real.starts_with(it)) {
            true => Err(FileError::Forbidden(given.to_owned())),
            false => Ok(real),
        }
    }

    pub(crate) fn read(&self, given: impl AsRef<Path>) -> Result<Vec<u8>, FileError> {
        let (path, mut bytes) = (Path::new(".").join(self.resolve(&given)?), Vec::new());
        let (given, failed) = (given.as_ref().display(), at(given.as_ref()));
        match self.dir.metadata(&path).map_err(&failed)? {
            // Opening a pipe would wait for ever.
            found if !found.is_file() => Err(FileError::Other(format!("`{given}` is not a file"))),
            found if found.len() > MAX_FILE_BYTES => {
                Err(FileError::Other(format!("`{given}` is larger than 100 MB")))
            }
            _ => self
                .dir
                .open(&path)
                .and_then(|it| it.take(MAX_FILE_BYTES).read_to_end(&mut bytes))
                .map(|_| bytes)
                .map_err(&failed),
        }
    }

    /// None if there is no such file.
    pub(crate) fn read_if_there(&self, given: &str) -> Result<Option<Vec<u8>>, FileError> {
        match self.read(given) {
            Err(FileError::Io(_, error)) if error.kind() == ErrorKind::NotFound => Ok(None),
            read => read.map(Some),
        }
    }

    /// What is at or below a resolved path, the shallowest first. It follows no link.
    pub(crate) fn walk(
        &self,
        top: &Path,
        with_bulky: bool,
    ) -> Result<Vec<(PathBuf, cap_std::fs::Metadata)>, FileError> {
        let here = Path::new(".");
        let (mut found, mut next) = (
            vec![(top.to_owned(), self.dir.symlink_metadata(here.join(top)).map_err(at(top))?)],
            0,
        );
        while let Some((path, metadata)) = found.get(next).cloned() {
            next += 1;
            let is_skipped = !with_bulky && next > 1 && BULKY.iter().any(|it| path.ends_with(it));
            if !metadata.is_dir() || is_skipped {
                continue;
            }
            let entries = self
                .dir
                .read_dir(here.join(&path))
                .into_iter()
                .flatten()
                .flatten()
                .take(MAX_VISITED);
            let mut entries = Vec::from_iter(
                entries.filter_map(|it| Some((path.join(it.file_name()), it.metadata().ok()?))),
            );
            entries.retain(|(path, _)| !self.hidden.contains(path));
            entries.sort_by(|a, b| a.0.cmp(&b.0));
            found.extend(entries);
            if found.len() > MAX_VISITED {
                return Err(FileError::Other(format!(
                    "there are more than {MAX_VISITED} files; name a folder further down"
                )));
            }
        }
        Ok(found)
    }
}

pub(crate) async fn unblocked<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, FileError> + Send + 'static,
) -> Result<T, ToolError> {
    Ok(tokio::task::spawn_blocking(work).await.map_err(ToolError::new)??)
}

impl Workbench {
    /// Waits until no other call has it.
    pub(crate) async fn workspace(&self, context: &ToolContext) -> Result<Workspace, ToolError> {
        let (settings, chat, turn) =
            (self.settings(), context.conversation().clone(), context.turn_id());
        let workspace = unblocked(move || Workspace::open(&settings, &chat, turn)).await?;
        while let Err(TryLockError::WouldBlock) = workspace.lock.try_lock() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        Ok(workspace)
    }

    pub(crate) async fn in_workspace<T: Send + 'static>(
        &self,
        context: &ToolContext,
        work: impl FnOnce(&Workspace) -> Result<T, FileError> + Send + 'static,
    ) -> Result<T, ToolError> {
        let workspace = self.workspace(context).await?;
        unblocked(move || work(&workspace)).await
    }
}
