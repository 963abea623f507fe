//! Finds out whether another process runs the scripts' `onLoad`, timers and schedules.
//!
//! `vicky run` always runs them. Without it, the first terminal or `vicky mcp` does.

use std::{
    fs::{File, TryLockError},
    path::{Path, PathBuf},
    sync::Arc,
};

use vicky_script::ScriptsBuilder;

use crate::storage::{RUN_LOCK, Storage};

const TERMINAL_LOCK: &str = "terminal.lock";

/// The other processes on the same data, as one that does not serve sees them.
pub(crate) struct OtherProcesses {
    storage: Storage,
    run_lock: PathBuf,
    has_earlier_terminal: bool,
    /// Tells later terminals of this one, for as long as it is open.
    _terminal_lock: Option<File>,
}

impl OtherProcesses {
    pub(crate) async fn look(storage: &Storage, data: &Path) -> Self {
        let terminal_lock = match tokio::fs::File::create(data.join(TERMINAL_LOCK)).await {
            Ok(file) => Some(file.into_std().await),
            Err(_) => None,
        };
        Self {
            storage: storage.clone(),
            run_lock: data.join(RUN_LOCK),
            has_earlier_terminal: terminal_lock
                .as_ref()
                .is_some_and(|file| is_held(file.try_lock())),
            _terminal_lock: terminal_lock,
        }
    }

    /// Has the scripts stand by whenever another process has precedence, also one that starts later.
    pub(crate) fn give_way(self, scripts: ScriptsBuilder) -> ScriptsBuilder {
        let others = Arc::new(self);
        scripts.standby_when(move || {
            let others = Arc::clone(&others);
            async move { others.have_precedence().await }
        })
    }

    pub(crate) async fn have_precedence(&self) -> bool {
        // With a database that does not answer, a bot may well be there.
        self.has_earlier_terminal
            || self.has_local_bot().await
            || self.storage.has_nodes().await.unwrap_or(true)
    }

    async fn has_local_bot(&self) -> bool {
        match tokio::fs::File::open(&self.run_lock).await {
            Ok(file) => is_held(file.into_std().await.try_lock_shared()),
            Err(_) => false,
        }
    }
}

fn is_held(attempt: Result<(), TryLockError>) -> bool {
    matches!(attempt, Err(TryLockError::WouldBlock))
}
