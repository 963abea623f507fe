//! Tools with which an agent does work: files, commands, documents, tasks and operations.
//!
//! All are for admins, and folded until the model opens them. [`Workbench::tools`] gives them.
//!
//! Its items serve the `vicky` program alone, which pins this version.

mod agents;
#[cfg(feature = "documents")]
mod documents;
mod files;
mod notifications;
mod operations;
mod sandbox;
mod settings;
mod tasks;
mod web;
mod workspace;

use std::{fmt, sync::Arc};

use parking_lot::RwLock;
use serde_json::Value;
use vicky_core::{Messenger, StateStore, Tool, ToolGroup, ToolResult, net::GuardedClient};
use vicky_documents::Worker;

pub use self::{
    agents::{agent_command, delegate_tool},
    sandbox::SandboxError,
    settings::{Backend, Channel, LogTopic, Sandbox, Server, WebhookFormat, WorkSettings},
    tasks::TaskEraser,
};

/// The tools' shared state. Clones share it.
#[derive(Clone)]
pub struct Workbench(Arc<Shared>);

struct Shared {
    settings: RwLock<Arc<WorkSettings>>,
    state: Arc<dyn StateStore>,
    messenger: Arc<dyn Messenger>,
    worker: Worker,
    client: GuardedClient,
}

impl Workbench {
    /// The [group](vicky_core::ToolSpec::group) of each tool is one of these, and so is its fold.
    pub const GROUPS: [&str; 6] =
        ["workspace", "documents", "tasks", "notifications", "operations", "agents"];

    /// `state` keeps the tasks, and `messenger` sends notifications to chats.
    pub fn new(
        settings: WorkSettings,
        state: Arc<dyn StateStore>,
        messenger: Arc<dyn Messenger>,
        worker: Worker,
    ) -> Self {
        let (settings, client) = (Arc::new(settings).into(), GuardedClient::default());
        Self(Arc::new(Shared { settings, state, messenger, worker, client }))
    }

    /// Replaces the settings.
    pub fn configure(&self, settings: WorkSettings) {
        *self.0.settings.write() = Arc::new(settings);
    }

    /// The tools, and the commands `/undo` and `/tasks`.
    pub fn tools(&self) -> Vec<Arc<dyn Tool>> {
        let groups = [
            Arc::new(files::Reading(self.clone())).tools(),
            Arc::new(files::Writing(self.clone())).tools(),
            Arc::new(web::Web(self.clone())).tools(),
            Arc::new(sandbox::Commands(self.clone())).tools(),
            #[cfg(feature = "documents")]
            Arc::new(documents::Documents(self.clone())).tools(),
            Arc::new(tasks::Tasks(self.clone())).tools(),
            Arc::new(notifications::Notifications(self.clone())).tools(),
            Arc::new(operations::Operations(self.clone())).tools(),
        ];
        let commands = [files::undo_command(self.clone()), tasks::command(self.clone())];
        groups.into_iter().flatten().chain(commands).collect()
    }

    /// Removes the tasks of a conversation.
    pub async fn drop_tasks(
        &self,
        chat: &vicky_core::ConversationId,
    ) -> Result<(), vicky_core::StoreError> {
        self.0.state.put(tasks::NAMESPACE, &chat.to_string(), None).await
    }

    fn settings(&self) -> Arc<WorkSettings> {
        Arc::clone(&self.0.settings.read())
    }
}

/// The text of a command.
fn text_of(arguments: &Value) -> String {
    arguments.get("text").and_then(Value::as_str).unwrap_or_default().trim().to_owned()
}

/// A result that others may have written.
fn foreign(text: impl Into<String>) -> ToolResult {
    ToolResult::new(text).foreign()
}

fn start_of(text: &str, chars: usize) -> String {
    let more = if text.chars().nth(chars).is_some() { "…" } else { "" };
    text.chars().take(chars).chain(more.chars()).collect()
}

impl fmt::Debug for Workbench {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Workbench").finish_non_exhaustive()
    }
}
