//! Tells the agent where else people's words are kept, and erases from the files among those.

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use vicky_chat::ChatLayer;
use vicky_core::{
    Agent, ConversationId, ConversationKind, Reminders, Role, StoreError,
    forgetting::{Eraser, Forgetting},
};
use vicky_server::RunEraser;
use vicky_tools::TaskEraser;

use crate::{
    config::{Loaded, replace_file},
    storage::Storage,
    terminal::{HISTORY_FILE, remove_from_history},
};

pub(crate) const EXPORTS_FOLDER: &str = "exports";

/// Every process that can forget must call this before it serves anything.
pub(crate) async fn set_up(agent: &Agent, loaded: &Loaded, storage: &Storage, chats: &ChatLayer) {
    let data = loaded.data_directory();
    let erasers: [Arc<dyn Eraser>; 6] = [
        chats.eraser(),
        Arc::new(RunEraser(storage.inbox_rows())),
        Arc::new(Reminders::new(Arc::clone(&storage.state))),
        Arc::new(TaskEraser),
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

/// The files in `folder` that start with `prefix` and were written since that time, each with the id
/// of its session.
fn exports_since(folder: &Path, prefix: &str, since_ms: i64) -> io::Result<Vec<(PathBuf, String)>> {
    let mut found = Vec::new();
    let files = match std::fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(found),
        files => files?,
    };
    for file in files {
        let (file, name) = file.map(|file| (file.path(), file.file_name()))?;
        let session =
            name.to_str().and_then(|name| name.strip_prefix(prefix)?.strip_suffix(".html"));
        if let Some(session) = session {
            let written = chrono::DateTime::<chrono::Utc>::from(file.metadata()?.modified()?);
            // Some file systems keep only whole seconds.
            if written.timestamp_millis().saturating_add(2000) >= since_ms {
                found.push((file, session.to_owned()));
            }
        }
    }
    Ok(found)
}

#[async_trait]
impl Eraser for Exports {
    /// A page that holds something which goes is written anew from the erased history.
    async fn erase(
        &self,
        agent: &Agent,
        chat: &ConversationId,
        forgetting: &Arc<Forgetting>,
    ) -> Result<(), StoreError> {
        // A page may be older than the history that is left, so `/forget` looks at them all.
        let since_ms = if forgetting.is_recall() { forgetting.since_ms() } else { 0 };
        let (folder, prefix) = (self.0.clone(), export_prefix(chat));
        let files = on_disk(move || Ok(exports_since(&folder, &prefix, since_ms)?)).await?;
        let (sessions, language) = (agent.sessions(chat), agent.settings(chat).language);
        for (file, id) in files {
            let (path, forgetting, reader) =
                (file.clone(), Arc::clone(forgetting), sessions.clone());
            let is_affected =
                move || Ok(reader.is_export_affected(&std::fs::read_to_string(path)?, &forgetting));
            if !on_disk(is_affected).await? {
                continue;
            }
            let page = match sessions.list().await?.iter().find(|session| session.id == id) {
                Some(session) => Some(sessions.export(session, Role::Admin, language).await?),
                None => None,
            };
            on_disk(move || match page {
                Some(page) => replace_file(&file, page.as_bytes()),
                None => Ok(std::fs::remove_file(file)?),
            })
            .await?;
        }
        Ok(())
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
