//! How the model and people reach reminders. Everyone stays within the chat that they speak in.

use std::sync::Arc;

use chrono::Utc;
use serde_json::Value;

use super::{Shared, reminder::Reminder, when::When};
use crate::{
    inbound::Occasion,
    language::Texts,
    tool::{Risk, Tool, ToolContext, ToolError, ToolResult, ToolSpec, tool_fn},
    tool_group,
};

const MAX_TEXT_CHARS: usize = 1000;
const MAX_PER_MEMBER: usize = 10;
/// Past this many in a chat, only people who have few of their own there can add one.
const CROWDED_CHAT: usize = 50;
const FEW: usize = 2;
const MAX_PER_CHAT_FOR_MEMBERS: usize = 300;
const MAX_IN_ALL: usize = 10_000;

#[tool_group(name = "reminders", egress = "none", crate = crate)]
impl Shared {
    /// Remind the speaker in this chat later, once or repeatedly.
    /// Give one of `at`, `inSeconds` and `cron`, in the chat's time zone. The chat is told that it is set.
    #[tool(alone, assess = risk_of_setting, title(Texts::title_set_reminder_or_scheduled_task))]
    async fn set_reminder(
        &self,
        context: &ToolContext,
        /// What to tell them then.
        text: String,
        /// As 2026-01-31 08:30.
        at: Option<String>,
        #[param(name = "inSeconds")] in_seconds: Option<u32>,
        /// A crontab of five fields; weekday 0 is Sunday.
        cron: Option<String>,
        /// True if `text` is a task for you to do then.
        #[param(default = false)]
        task: bool,
    ) -> Result<ToolResult, ToolError> {
        let [at, cron] =
            [&at, &cron].map(|it| it.as_deref().map(str::trim).filter(|it| !it.is_empty()));
        let (zone, speaker) = (self.zone(), context.speaker());
        if !context.inbound().occasion.is_asked() {
            let who = if context.inbound().occasion == Occasion::Reminder {
                "a scheduled task"
            } else {
                "a turn that nobody asked for"
            };
            return Err(ToolError::new(format!("{who} cannot set reminders")));
        }
        if !(1..=MAX_TEXT_CHARS).contains(&text.trim().chars().count()) {
            return Err(ToolError::new(format!(
                "`text` must have 1 to {MAX_TEXT_CHARS} characters"
            )));
        }
        // Someone else may have put the words in an admin's mouth, unless the admin has approved them.
        let is_unbounded =
            speaker.is_admin() && (!context.has_foreign_text() || task || cron.is_some());
        let due = When { at, in_seconds, cron }.first(Utc::now(), &zone, is_unbounded);
        let mut reminder = Reminder {
            id: 0,
            conversation: context.conversation().to_string(),
            creator: speaker.clone(),
            text: text.trim().to_owned(),
            is_task: task,
            foreign: context.has_foreign_text(),
            due: due.map_err(ToolError::new)?,
            cron: cron.map(str::to_owned),
            route: context.inbound().route.clone(),
            set_ms: Some(Utc::now().timestamp_millis()),
        };
        self.add(&mut reminder, is_unbounded).await?;
        let language = context.language();
        let line =
            format!("{}{}", language.texts().reminder_set(), reminder.describe(&zone, language));
        Ok(ToolResult::new(format!("The chat has been told: {line}")).with_reply(line))
    }

    /// List the speaker's reminders in this chat; for an admin, everyone's.
    #[tool(fold = "reminders")]
    async fn list_reminders(&self, context: &ToolContext) -> Result<String, ToolError> {
        let (zone, language) = (self.zone(), context.language());
        let line = |(reminder, _): &(Reminder, String)| {
            let is_own = reminder.creator.id == *context.user_id();
            if reminder.foreign || !is_own {
                context.note_foreign_text();
            }
            let owner = if is_own { String::new() } else { format!(" [{}]", reminder.creator.id) };
            reminder.describe(&zone, language) + &owner
        };
        let lines: Vec<_> = self.within_reach(context).await?.iter().map(line).collect();
        let none = language.texts().reminder_none();
        Ok(if lines.is_empty() { none.to_owned() } else { lines.join("\n") })
    }

    /// Cancel a reminder.
    #[tool(fold = "reminders", risky, title(Texts::title_cancel_reminder))]
    async fn cancel_reminder(&self, context: &ToolContext, id: u32) -> Result<String, ToolError> {
        let language = context.language();
        while let Some((_, row)) =
            self.within_reach(context).await?.into_iter().find(|(it, _)| it.id == id)
        {
            if self.swap(id, Some(&row), None).await.map_err(ToolError::new)? {
                return Ok(language.texts().reminder_cancelled(id));
            }
        }
        Err(ToolError::public(language.texts().reminder_unknown(id)))
    }
}

impl Shared {
    async fn within_reach(
        &self,
        context: &ToolContext,
    ) -> Result<Vec<(Reminder, String)>, ToolError> {
        let (chat, speaker) = (context.conversation().to_string(), context.speaker());
        let mut all = self.all().await.map_err(ToolError::new)?;
        all.retain(|(it, _)| {
            it.conversation == chat && (speaker.is_admin() || it.creator.id == speaker.id)
        });
        Ok(all)
    }

    /// Gives it an id, and stores it if there is room.
    async fn add(&self, reminder: &mut Reminder, is_unbounded: bool) -> Result<(), ToolError> {
        let _adding = self.adding.lock().await;
        let all = self.all().await.map_err(ToolError::new)?;
        let count =
            |counts: &dyn Fn(&Reminder) -> bool| all.iter().filter(|(it, _)| counts(it)).count();
        let is_here = |it: &Reminder| it.conversation == reminder.conversation;
        let own_here = count(&|it| is_here(it) && it.creator.id == reminder.creator.id);
        let room_here = if own_here < FEW { MAX_PER_CHAT_FOR_MEMBERS } else { CROWDED_CHAT };
        let is_full = match is_unbounded {
            _ if all.len() >= MAX_IN_ALL => Some("there are too many reminders in all"),
            false if count(&|it| it.creator.id == reminder.creator.id) >= MAX_PER_MEMBER => {
                Some("this person has too many reminders, and must cancel one first")
            }
            false if count(&is_here) >= room_here => Some("this chat has too many reminders"),
            _ => None,
        };
        is_full.map_or(Ok(()), |reason| Err(ToolError::new(reason)))?;
        loop {
            // Not counted up, so that an old list cannot cancel a new reminder by mistake.
            reminder.id = fastrand::u32(10_000..100_000);
            if self.swap(reminder.id, None, Some(reminder)).await.map_err(ToolError::new)? {
                self.changed.notify_one();
                return Ok(());
            }
        }
    }
}

/// An admin's reminder that repeats, or that acts with their rights, is a risky call.
async fn risk_of_setting(
    spec: &ToolSpec,
    context: &ToolContext,
    arguments: &mut Value,
) -> Result<Risk, ToolError> {
    let repeats =
        arguments.get("cron").and_then(Value::as_str).is_some_and(|cron| !cron.trim().is_empty());
    let is_task = arguments.get("task") == Some(&Value::Bool(true));
    let is_risky = context.speaker().is_admin() && (repeats || is_task);
    Ok(if is_risky { Risk::Risky } else { spec.risk() })
}

/// With no model, so that it also works when a budget is used up.
pub(super) fn command(book: Arc<Shared>) -> Arc<dyn Tool> {
    let spec = ToolSpec::own_command("reminders", Texts::help_reminders);
    tool_fn(spec, move |context, arguments| {
        let book = Arc::clone(&book);
        async move {
            let text =
                arguments.get("text").and_then(Value::as_str).unwrap_or_default().to_lowercase();
            let id = text
                .strip_prefix("cancel")
                .or(text.strip_prefix("取消"))
                .and_then(crate::text::read_number);
            let reply = match id {
                Some(id) => book.cancel_reminder(&context, id).await,
                None if text.is_empty() || text == "list" => book.list_reminders(&context).await,
                None => Err(ToolError::public(context.texts().reminder_usage())),
            };
            reply.map(ToolResult::new)
        }
    })
}
