//! The slash commands that the program itself brings.

mod context;
mod group;
mod help;
mod identity;
mod model;
mod session;
mod tool;
mod turns;
mod usage;

use std::{sync::Arc, time::Duration};

use serde_json::Value;
use vicky_core::{
    Ending, EntryId, SessionChange, SessionError, Tool, ToolContext, ToolError, ToolResult,
    ToolSpec, Turn, TurnError, tool_fn,
};
use vicky_script::Scripts;

pub(crate) use self::identity::OPEN_COMMANDS;
use crate::live_config::LiveConfig;

/// For a command that waits on something with a time limit of its own.
const UNHURRIED: Duration = Duration::from_secs(26 * 3600);

pub(crate) fn all(live: &Arc<LiveConfig>, scripts: &Scripts) -> Vec<Arc<dyn Tool>> {
    let single = [
        help::command(),
        context::command(),
        tool::command(),
        usage::command(Arc::clone(live)),
        group::command(Arc::clone(live), scripts.clone()),
    ];
    let pairs = [
        identity::commands(Arc::clone(live)),
        model::commands(),
        session::commands(Arc::clone(live)),
        turns::commands(),
    ];
    single.into_iter().chain(pairs.into_iter().flatten()).collect()
}

/// The first word, and the rest.
fn word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim()))
}

/// A group's context is everyone's, so no member may change it.
fn ensure_owner(context: &ToolContext) -> Result<(), ToolError> {
    match context.conversation().group_id().is_some() && !context.speaker().is_admin() {
        true => Err(ToolError::public(context.texts().command_not_for_members())),
        false => Ok(()),
    }
}

/// As `/session tree` shows it; none for no text.
fn turn_number(context: &ToolContext, text: &str) -> Result<Option<EntryId>, ToolError> {
    let number =
        if text.is_empty() { Some(None) } else { vicky_core::text::read_number(text).map(Some) };
    number.ok_or_else(|| ToolError::public(context.texts().session_turn_number_needed()))
}

async fn change_session(context: &ToolContext, change: SessionChange) -> Result<(), ToolError> {
    // A fresh context shows nothing of earlier ones, so a moderator may start one.
    if !matches!(change, SessionChange::New(_)) {
        ensure_owner(context)?;
    } else if context.conversation().group_id().is_some() && !context.speaker().moderates() {
        return Err(ToolError::public(context.texts().command_not_for_moderators()));
    }
    match context.change_session(change).await {
        Some(turn) => await_change(context, turn).await.map(drop),
        None => Err(in_words(context, &SessionError::Vetoed.into())),
    }
}

async fn await_change(context: &ToolContext, turn: Turn) -> Result<Ending, ToolError> {
    turn.await.map_err(|error| in_words(context, &error))
}

fn in_words(context: &ToolContext, error: &TurnError) -> ToolError {
    error.refusal(context.language()).map_or_else(|| ToolError::new(error), ToolError::public)
}

/// A command that takes the rest of the line, and gives its reply.
fn command<F, Fut>(spec: ToolSpec, run: F) -> Arc<dyn Tool>
where
    F: Fn(ToolContext, String) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<String, ToolError>> + Send + 'static,
{
    tool_fn(spec, move |context, arguments| {
        let text = arguments.get("text").and_then(Value::as_str).unwrap_or_default();
        let reply = run(context, text.to_owned());
        async move { reply.await.map(ToolResult::new) }
    })
}
