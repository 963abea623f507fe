//! Checklists that outlast a restart. The person sees each change.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use vicky_core::{
    Agent, ConversationId, Role, StoreError, Texts, Tool, ToolContext, ToolError, ToolResult,
    ToolSpec, async_trait,
    forgetting::{Eraser, Forgetting},
    text::read_number,
    tool_fn, tool_group,
};

use crate::{Workbench, start_of, text_of};

/// Each key is a conversation, and its value all of its tasks. This is a stored format.
pub(crate) const NAMESPACE: &str = "tasks";
const MAX_TASKS: usize = 50;
const MAX_ITEMS: usize = 50;
const MAX_TITLE_CHARS: usize = 200;

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Status {
    #[default]
    Pending,
    InProgress,
    Done,
    Blocked,
    Cancelled,
}

#[derive(Clone, Serialize, Deserialize)]
struct Item {
    title: String,
    status: Status,
    /// When its title was written, in milliseconds since 1970. Version 0.1.0 did not store this.
    #[serde(default)]
    written_ms: Option<i64>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Task {
    id: u32,
    #[serde(flatten)]
    whole: Item,
    items: Vec<Item>,
    /// Whether anyone but an admin may have had a hand in a title.
    is_foreign: bool,
}

impl Item {
    fn new(title: &str) -> Self {
        Self {
            title: start_of(title.trim(), MAX_TITLE_CHARS).replace(char::is_control, " "),
            status: Status::Pending,
            written_ms: Some(vicky_core::chrono::Utc::now().timestamp_millis()),
        }
    }

    fn is_over(&self) -> bool {
        matches!(self.status, Status::Done | Status::Cancelled)
    }

    fn mark(&self) -> &str {
        match self.status {
            Status::Pending => "[ ]",
            Status::InProgress => "[>]",
            Status::Done => "[x]",
            Status::Blocked => "[!]",
            Status::Cancelled => "[-]",
        }
    }
}

impl Task {
    fn headline(&self) -> String {
        let done = self.items.iter().filter(|it| it.is_over()).count();
        format!(
            "{} #{} {} ({done}/{})",
            self.whole.mark(),
            self.id,
            self.whole.title,
            self.items.len()
        )
    }

    fn in_full(&self) -> String {
        let items = (1..)
            .zip(&self.items)
            .map(|(number, it)| format!("\n  {} {number}. {}", it.mark(), it.title));
        self.headline() + &String::from_iter(items)
    }

    fn follow_items(&mut self) {
        self.whole.status = match &self.items {
            items if items.iter().all(Item::is_over) => Status::Done,
            items if items.iter().all(|it| it.status == Status::Pending) => Status::Pending,
            _ => Status::InProgress,
        };
    }
}

fn find(tasks: &mut [Task], id: u32) -> Result<&mut Task, ToolError> {
    tasks
        .iter_mut()
        .find(|it| it.id == id)
        .ok_or_else(|| ToolError::public(format!("there is no task #{id} here")))
}

/// Takes out of a conversation's tasks the sentences that repeat something which is forgotten.
#[derive(Debug)]
pub struct TaskEraser;

#[async_trait]
impl Eraser for TaskEraser {
    async fn erase(
        &self,
        agent: &Agent,
        chat: &ConversationId,
        forgetting: &Arc<Forgetting>,
    ) -> Result<(), StoreError> {
        let key = chat.to_string();
        while let Some(old) = agent.state().get(NAMESPACE, &key).await? {
            let mut tasks: Vec<Task> = serde_json::from_str(&old).map_err(StoreError::backend)?;
            let items = tasks.iter_mut().flat_map(|it| it.items.iter_mut().chain([&mut it.whole]));
            for item in items {
                let unknown_ms = if forgetting.is_recall() { 0 } else { i64::MAX };
                forgetting.remove_from_stored(
                    &mut item.title,
                    item.written_ms.unwrap_or(unknown_ms),
                    None,
                );
            }
            let new = serde_json::to_string(&tasks).map_err(StoreError::backend)?;
            if new == old || agent.state().swap(NAMESPACE, &key, Some(&old), Some(&new)).await? {
                break;
            }
        }
        Ok(())
    }
}

pub(crate) struct Tasks(pub(crate) Workbench);

impl Tasks {
    async fn read(&self, context: &ToolContext) -> Result<(Vec<Task>, Option<String>), ToolError> {
        let stored = self
            .0
            .0
            .state
            .get(NAMESPACE, &context.conversation().to_string())
            .await
            .map_err(ToolError::new)?;
        Ok((
            serde_json::from_str(stored.as_deref().unwrap_or("[]")).map_err(ToolError::new)?,
            stored,
        ))
    }

    async fn change(
        &self,
        context: &ToolContext,
        change: impl Fn(&mut Vec<Task>) -> Result<&mut Task, ToolError>,
    ) -> Result<ToolResult, ToolError> {
        loop {
            let (mut tasks, old) = self.read(context).await?;
            let task = change(&mut tasks)?;
            if task.items.len() > MAX_ITEMS {
                return Err(ToolError::new(format!("a task has at most {MAX_ITEMS} items")));
            }
            task.is_foreign |= context.has_foreign_text();
            let (headline, shown) = (task.headline(), task.in_full());
            let (key, new) = (
                context.conversation().to_string(),
                serde_json::to_string(&tasks).map_err(ToolError::new)?,
            );
            if self
                .0
                .0
                .state
                .swap(NAMESPACE, &key, old.as_deref(), Some(&new))
                .await
                .map_err(ToolError::new)?
            {
                return Ok(ToolResult::new(format!("{headline}\nThe user has seen the list."))
                    .with_reply(shown));
            }
        }
    }
}

#[tool_group(name = "tasks", fold = "tasks", role = "admin", alone, egress = "none")]
impl Tasks {
    /// Start a checklist for work of several steps.
    #[tool]
    async fn create_task(
        &self,
        context: &ToolContext,
        title: &str,
        #[param(default)] items: Vec<String>,
    ) -> Result<ToolResult, ToolError> {
        self.change(context, |tasks| {
            let id = tasks.last().map_or(1, |it| it.id + 1);
            if tasks.len() >= MAX_TASKS {
                let over = tasks.iter().position(|it| it.whole.is_over());
                tasks.remove(over.ok_or_else(|| {
                    ToolError::new(format!("{MAX_TASKS} tasks are open; finish or cancel one"))
                })?);
            }
            tasks.push(Task {
                id,
                whole: Item::new(title),
                items: items.iter().map(|it| Item::new(it)).collect(),
                is_foreign: false,
            });
            find(tasks, id)
        })
        .await
    }

    /// Add a step to a task.
    #[tool]
    async fn add_task_item(
        &self,
        context: &ToolContext,
        task_id: u32,
        title: &str,
    ) -> Result<ToolResult, ToolError> {
        self.change(context, |tasks| {
            let task = find(tasks, task_id)?;
            task.items.push(Item::new(title));
            task.follow_items();
            Ok(task)
        })
        .await
    }

    /// Set the status of a step, or of the whole task.
    #[tool]
    async fn update_task(
        &self,
        context: &ToolContext,
        task_id: u32,
        /// The step's number, from 1.
        item: Option<usize>,
        status: Status,
    ) -> Result<ToolResult, ToolError> {
        self.change(context, |tasks| {
            let task = find(tasks, task_id)?;
            let Some(number) = item else {
                task.whole.status = status;
                return Ok(task);
            };
            let step = number.checked_sub(1).and_then(|index| task.items.get_mut(index));
            step.ok_or_else(|| ToolError::new(format!("the task has no step {number}")))?.status =
                status;
            task.follow_items();
            Ok(task)
        })
        .await
    }

    /// List this chat's tasks.
    #[tool]
    async fn list_tasks(&self, context: &ToolContext) -> Result<ToolResult, ToolError> {
        let (tasks, _) = self.read(context).await?;
        let lines = Vec::from_iter(tasks.iter().map(Task::headline)).join("\n");
        let mut result =
            ToolResult::new(if tasks.is_empty() { context.texts().tasks_none() } else { &lines });
        result.foreign = tasks.iter().any(|it| it.is_foreign);
        Ok(result)
    }

    /// Show a task with its steps.
    #[tool]
    async fn show_task(
        &self,
        context: &ToolContext,
        task_id: u32,
    ) -> Result<ToolResult, ToolError> {
        let (mut tasks, _) = self.read(context).await?;
        let task = find(&mut tasks, task_id)?;
        let mut result = ToolResult::new(task.in_full());
        result.foreign = task.is_foreign;
        Ok(result)
    }
}

pub(crate) fn command(bench: Workbench) -> Arc<dyn Tool> {
    let spec = ToolSpec::own_command("tasks", Texts::help_tasks).with_role(Role::Admin);
    tool_fn(spec, move |context, arguments| {
        let tasks = Tasks(bench.clone());
        async move {
            match read_number(&text_of(&arguments)) {
                Some(id) => tasks.show_task(&context, id).await,
                None => tasks.list_tasks(&context).await,
            }
        }
    })
}
