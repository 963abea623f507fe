//! Notices edits to the settings and the persona files.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::{sync::Notify, task::spawn_blocking, time::sleep};

use super::{Fault, LOCAL_FILE, Loaded, MAIN_FILE};

/// One save is several events.
const SETTLE: Duration = Duration::from_millis(50);
/// Editors remove or empty a file for a moment while they save it.
const SAVE_GRACE: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(crate) struct Edits {
    changed: Arc<Notify>,
    watcher: Option<RecommendedWatcher>,
    files: BTreeSet<PathBuf>,
    /// Reported already.
    fault: Option<Fault>,
}

impl Edits {
    /// Waits until the files give other settings than `current`, or a new fault.
    pub(crate) async fn next(&mut self, current: Arc<Loaded>) -> Result<Loaded, Fault> {
        self.watch(&current).await;
        loop {
            self.changed.notified().await;
            sleep(SETTLE).await;
            let mut read = reread(&current).await;
            if read.as_ref().map_or(true, |new| has_lost_a_file(new, &current)) {
                sleep(SAVE_GRACE).await;
                read = reread(&current).await;
            }
            let was_broken = std::mem::replace(&mut self.fault, read.as_ref().err().cloned());
            if was_broken != self.fault || read.as_ref().is_ok_and(|new| *new != *current) {
                return read;
            }
        }
    }

    /// Has the next call read the files at once, and report any fault anew.
    pub(crate) fn look_again(&mut self) {
        self.fault = None;
        self.changed.notify_one();
    }

    /// Directories are watched, because a save may replace the file. Not recursively: the database
    /// would wake us for each message.
    async fn watch(&mut self, current: &Loaded) {
        let names = current.personas.keys().map(String::as_str).chain([
            MAIN_FILE,
            LOCAL_FILE,
            super::mcp::FILE,
        ]);
        let files: BTreeSet<_> = names.map(|name| current.directory.join(name)).collect();
        if std::mem::replace(&mut self.files, files.clone()) == files {
            return;
        }
        let changed = Arc::clone(&self.changed);
        match spawn_blocking(move || subscribe(files, changed)).await {
            Ok(Ok(watcher)) => self.watcher = Some(watcher),
            Ok(Err(error)) => tracing::error!("edits to the settings will need a restart: {error}"),
            Err(_) => {}
        }
        // Something may have changed before the watch began.
        self.changed.notify_one();
    }
}

fn subscribe(
    mut files: BTreeSet<PathBuf>,
    changed: Arc<Notify>,
) -> notify::Result<RecommendedWatcher> {
    files.extend(files.clone().iter().filter_map(|link| link.canonicalize().ok()));
    let names: BTreeSet<_> =
        files.iter().filter_map(|file| Some(file.file_name()?.to_owned())).collect();
    let mut watcher = notify::recommended_watcher(move |event: notify::Result<Event>| {
        let event = event.unwrap_or_default();
        // A log file in the same directory changes all the time; a rename may swap a symlink.
        let is_other_file =
            |path: &PathBuf| path.file_name().is_some_and(|name| !names.contains(name));
        let is_elsewhere =
            matches!(event.kind, notify::EventKind::Modify(notify::event::ModifyKind::Data(_)))
                && event.paths.iter().all(is_other_file);
        if !event.kind.is_access() && !is_elsewhere {
            changed.notify_one();
        }
    })?;
    let directories: BTreeSet<_> =
        files.iter().filter_map(|file| file.parent()?.canonicalize().ok()).collect();
    for directory in directories {
        watcher.watch(&directory, RecursiveMode::NonRecursive)?;
    }
    Ok(watcher)
}

async fn reread(current: &Loaded) -> Result<Loaded, Fault> {
    let directory = current.directory.clone();
    let read =
        spawn_blocking(move || refuse_empty(&directory).and_then(|()| Loaded::read(&directory)));
    read.await.unwrap_or_else(|error| Err(Fault(error.to_string())))
}

/// A slow copy begins with an empty file, and must not switch QQ off.
fn refuse_empty(directory: &Path) -> Result<(), Fault> {
    let mut paths = [MAIN_FILE, LOCAL_FILE].into_iter().map(|file| directory.join(file));
    match paths.find(|path| path.metadata().is_ok_and(|file| file.len() == 0)) {
        Some(path) => {
            Err(Fault(format!("{} is empty; for no settings, write {{}}", path.display())))
        }
        None => Ok(()),
    }
}

fn has_lost_a_file(new: &Loaded, old: &Loaded) -> bool {
    let is_blank = |loaded: &Loaded, file| {
        loaded.personas.get(file).is_some_and(|it| it.as_ref().is_none_or(String::is_empty))
    };
    new.files_found < old.files_found
        || old.personas.keys().any(|file| is_blank(new, file) && !is_blank(old, file))
}
