//! Tells the agent where else people's words are kept, and erases from the files among those.

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use vicky_core::{
    Agent, ConversationId, ConversationKind, Reminders, StoreError,
    forgetting::{Eraser, Forgetting},
};
use vicky_memory::Memories;
use vicky_script::StorageEraser;
use vicky_server::RunEraser;
use vicky_tools::TaskEraser;

use crate::{
    channels::ChatPlatforms,
    config::{Loaded, replace_file},
    storage::Storage,
    terminal::{HISTORY_FILE, remove_from_history},
};

pub(crate) const EXPORTS_FOLDER: &str = "exports";
/// Some file systems keep only whole seconds.
const FILE_TIME_MARGIN_MS: i64 = 2000;

/// Every process that can forget must call this before it serves anything.
pub(crate) async fn set_up(
    agent: &Agent,
    loaded: &Loaded,
    storage: &Storage,
    platforms: &ChatPlatforms,
    memories: &Memories,
) {
    let data = loaded.data_directory();
    let erasers: [Arc<dyn Eraser>; 9] = [
        platforms.layer.eraser(),
        Arc::new(platforms.test_group.eraser()),
        Arc::new(memories.clone()),
        Arc::new(RunEraser(storage.inbox_rows())),
        Arc::new(Reminders::new(Arc::clone(&storage.state))),
        Arc::new(TaskEraser),
        Arc::new(StorageEraser(Arc::clone(&storage.state))),
        Arc::new(Exports(data.join(EXPORTS_FOLDER))),
        Arc::new(TerminalHistory(data.join(HISTORY_FILE))),
    ];
    for eraser in erasers {
        agent.add_eraser(eraser);
    }
    if let Err(error) = agent.erase_leftovers().await {
        tracing::warn!("something that is forgotten is not erased yet: {error}");
    }
}

/// The start of the names of a conversation's exports. Two conversations may share one.
pub(crate) fn export_prefix(chat: &ConversationId) -> String {
    let safe = |c: char| if c.is_alphanumeric() { c } else { '-' };
    chat.to_string().chars().take(50).map(safe).chain(['-']).collect()
}

async fn on_disk<T: Send + 'static>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> Result<T, StoreError> {
    let outcome = tokio::task::spawn_blocking(work).await.map_err(StoreError::backend)?;
    outcome.map_err(|error| StoreError::backend(format!("{error:#}")))
}

/// The pages that `/session export` has written.
struct Exports(PathBuf);

fn erase_from_exports(
    folder: &Path,
    prefix: &str,
    since_ms: i64,
    erase: impl Fn(&str, i64) -> String,
) -> anyhow::Result<()> {
    let files = match std::fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        files => files?,
    };
    for file in files {
        let file = file?;
        if !file.file_name().to_string_lossy().starts_with(prefix) || file.file_type()?.is_dir() {
            continue;
        }
        let written = DateTime::<Utc>::from(file.metadata()?.modified()?).timestamp_millis();
        let written_ms = written + FILE_TIME_MARGIN_MS;
        if written_ms < since_ms {
            continue;
        }
        let bytes = std::fs::read(file.path())?;
        let page = String::from_utf8_lossy(&bytes);
        let rest = erase(&page, written_ms);
        if rest != page {
            replace_file(&file.path(), rest.as_bytes())?;
        }
    }
    Ok(())
}

#[async_trait]
impl Eraser for Exports {
    async fn erase(
        &self,
        agent: &Agent,
        chat: &ConversationId,
        forgetting: &Arc<Forgetting>,
    ) -> Result<(), StoreError> {
        let (folder, prefix) = (self.0.clone(), export_prefix(chat));
        let (sessions, forgetting) = (agent.sessions(chat), Arc::clone(forgetting));
        // Recalls are frequent, and an older page cannot have their messages.
        let since_ms = if forgetting.is_recall() { forgetting.since_ms() } else { i64::MIN };
        let erase =
            move |page: &str, written_ms| sessions.erase_from_export(page, &forgetting, written_ms);
        on_disk(move || erase_from_exports(&folder, &prefix, since_ms, erase)).await
    }
}

/// The lines that the terminal's arrow keys bring back.
struct TerminalHistory(PathBuf);

#[async_trait]
impl Eraser for TerminalHistory {
    async fn erase(
        &self,
        _: &Agent,
        chat: &ConversationId,
        forgetting: &Arc<Forgetting>,
    ) -> Result<(), StoreError> {
        if chat.kind() != ConversationKind::Console {
            return Ok(());
        }
        let (file, forgetting) = (self.0.clone(), Arc::clone(forgetting));
        // The file serves all of the terminal's conversations, and does not say which line is whose.
        let goes = move |line: &str| {
            forgetting.takes_everyone
                || !forgetting.people.is_empty()
                || forgetting.is_repeated_in(line, i64::MAX, forgetting.owner.as_ref())
        };
        on_disk(move || remove_from_history(&file, goes)).await
    }
}
