//! Reading and changing what a session holds.

use std::sync::Arc;

use axum::{
    http::header,
    response::{IntoResponse, Response},
};
use chrono::{DateTime, FixedOffset};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use vicky_core::{
    Agent, ConversationId, EntryId, Message as Stored, Role, SessionChange, SessionError, ToolKind,
    TurnError,
};

use super::{
    sessions::{State, state},
    tools::Outcome,
};
use crate::route::{Call, Nothing, Output, Reply, Route};

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new("GET /api/sessions/{id}/messages", "Show the context", messages),
        Route::new(
            "GET /api/sessions/{id}/tree",
            "List the turns, with those on branches that were left",
            tree,
        ),
        Route::new("GET /api/sessions/{id}/export", "Give the whole session as a page", export),
        Route::new(
            "POST /api/sessions/{id}/compact",
            "Turn all but the newest turn into a summary",
            compact,
        ),
        Route::new("POST /api/sessions/{id}/navigate", "Go back to the end of a turn", navigate),
        Route::new("POST /api/sessions/{id}/clear", "Empty the context", clear),
        Route::new(
            "POST /api/sessions/{id}/undo",
            "Take back the latest turn's edits to the namespace's files",
            undo,
        ),
    ]
}

#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Message {
    /// `user`, `assistant`, `program` or `summary`.
    pub(crate) role: &'static str,
    pub(crate) content: String,
    /// Whether no chat was given the text.
    hidden: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<DateTime<FixedOffset>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<ToolCall>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ToolCall {
    tool_call_id: String,
    tool_name: String,
    arguments: Value,
    result: String,
    is_error: bool,
}

impl Message {
    pub(crate) fn is_said(&self) -> bool {
        !self.hidden && !self.content.is_empty()
    }

    fn of(stored: &Stored) -> Self {
        let plain = |role, text: &str, hidden| Self {
            role,
            content: text.to_owned(),
            hidden,
            ..Self::default()
        };
        let calls = stored.calls().iter().map(|it| ToolCall {
            tool_call_id: it.call.id.clone(),
            tool_name: it.call.name.clone(),
            arguments: it.call.arguments.clone(),
            result: it.outcome.text.clone(),
            is_error: it.outcome.is_error,
        });
        match stored {
            Stored::User(user) => Self {
                name: Some(user.speaker.name.clone()),
                time: Some(user.sent_at),
                ..plain("user", &user.text, false)
            },
            Stored::Assistant(step) => Self {
                tool_calls: calls.collect(),
                ..plain("assistant", &step.text, !step.is_spoken)
            },
            Stored::Summary(summary) => plain("summary", &summary.text, true),
            other => plain("program", &other.for_model().unwrap_or_default(), true),
        }
    }
}

pub(crate) async fn messages_of(
    agent: &Agent,
    chat: &ConversationId,
    role: Role,
) -> Reply<Vec<Message>> {
    Ok(agent.history(chat, role).await?.iter().map(|it| Message::of(it)).collect())
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Messages {
    messages: Vec<Message>,
}

pub(super) async fn messages(call: Call, _: Nothing) -> Reply<Messages> {
    let chat = call.chat().await?.conversation;
    Ok(Messages { messages: messages_of(call.agent(), &chat, call.caller.role).await? })
}

#[derive(Serialize, JsonSchema)]
struct Tree {
    turns: Vec<Turn>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Turn {
    turn_id: EntryId,
    parent_id: Option<EntryId>,
    message: String,
    time: DateTime<FixedOffset>,
    /// Whether it leads to where the session is now.
    on_path: bool,
}

async fn tree(call: Call, _: Nothing) -> Reply<Tree> {
    let sessions = call.agent().sessions(&call.chat().await?.conversation);
    let turns = sessions.tree(&sessions.present().await?).await?.into_iter().map(|it| Turn {
        turn_id: it.id,
        parent_id: it.parent,
        message: it.message.text,
        time: it.message.sent_at,
        on_path: it.is_on_path,
    });
    Ok(Tree { turns: turns.collect() })
}

pub(super) async fn statistics(call: Call) -> Reply<Value> {
    let sessions = call.agent().sessions(&call.chat().await?.conversation);
    let it = sessions.statistics(&sessions.present().await?).await?;
    Ok(json!({
        "turns": it.turns, "answers": it.answers, "toolCalls": it.calls,
        "failedToolCalls": it.failed_calls, "summaries": it.summaries,
    }))
}

pub(super) struct Page(pub(super) String);

impl Output for Page {
    fn describe(schemas: &mut SchemaGenerator) -> Vec<(&'static str, Schema)> {
        vec![("text/html", schemas.subschema_for::<String>())]
    }

    fn respond(self) -> Response {
        let headers = [
            (header::CONTENT_TYPE, "text/html; charset=utf-8"),
            (header::CONTENT_DISPOSITION, "attachment; filename=\"session.html\""),
        ];
        (headers, self.0).into_response()
    }
}

pub(super) async fn export(call: Call, _: Nothing) -> Reply<Page> {
    let chat = call.chat().await?.conversation;
    let (sessions, language) =
        (call.agent().sessions(&chat), call.agent().settings(&chat).language);
    Ok(Page(sessions.export(&sessions.present().await?, call.caller.role, language).await?))
}

pub(super) async fn compact(call: Call, _: Nothing) -> Reply<State> {
    call.context(call.inbound(&call.chat().await?)).compact().await?;
    state(call, Nothing {}).await
}

async fn change(call: Call, change: SessionChange) -> Reply<State> {
    let turn = call.context(call.inbound(&call.chat().await?)).change_session(change).await;
    turn.ok_or(TurnError::Session(SessionError::Vetoed))?.await?;
    state(call, Nothing {}).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Destination {
    /// From `tree`. 0 is the beginning.
    #[serde(alias = "entryId")]
    turn_id: EntryId,
}

async fn navigate(call: Call, Destination { turn_id }: Destination) -> Reply<State> {
    change(call, SessionChange::Navigate(Some(turn_id).filter(|it| *it != 0))).await
}

async fn clear(call: Call, _: Nothing) -> Reply<State> {
    let (chat, hub) = (call.chat().await?.conversation, Arc::clone(&call.hub));
    let state = change(call, SessionChange::New(None)).await?;
    hub.threads.clear(&chat).await?;
    Ok(state)
}

#[derive(Deserialize, JsonSchema)]
struct Undo {
    /// Whether to overwrite what has been changed since.
    #[serde(default)]
    force: bool,
}

async fn undo(call: Call, Undo { force }: Undo) -> Reply<Outcome> {
    let arguments = json!({ "text": if force { "force" } else { "" } });
    call.through_the_gate(call.inbound(&call.chat().await?), (ToolKind::Command, "undo"), arguments)
        .await
}
