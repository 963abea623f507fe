//! Making, choosing for and deleting sessions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use vicky_core::{Choice, EntryId, Thinking};

use super::{Limit, at_most};
use crate::{
    error::ApiError,
    events::Event,
    route::{Call, Nothing, Reply, Route},
    sessions::{Chat, Session},
};

pub(super) const MAX_NAME_CHARS: usize = 200;
pub(super) const MAX_PROMPT_CHARS: usize = 20_000;

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new("POST /api/sessions", "Create a session", create),
        Route::new("GET /api/sessions", "List the sessions, newest first", list),
        Route::new(
            "DELETE /api/sessions/{id}",
            "Delete a session with its history, memories, runs and reminders",
            delete,
        ),
        Route::new("GET /api/sessions/{id}/state", "Show a session's settings and size", state),
        Route::new("POST /api/sessions/{id}/model", "Choose its model", choose_model),
        Route::new(
            "POST /api/sessions/{id}/thinking-level",
            "Choose how hard its model thinks",
            choose_level,
        ),
        Route::new(
            "POST /api/sessions/{id}/fork",
            "Create a session with a copy of its context",
            fork,
        ),
    ]
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct NewSession {
    #[serde(alias = "sessionName")]
    name: Option<String>,
    /// Any text by which to list it.
    #[serde(alias = "project_key")]
    project_key: Option<String>,
    /// One of `GET /api/models`.
    #[serde(alias = "modelId")]
    model: Option<String>,
    /// It takes the place of the persona.
    #[serde(alias = "system_prompt")]
    system_prompt: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct State {
    #[serde(flatten)]
    session: Session,
    pub(super) model: String,
    /// Null is the model's default.
    pub(super) thinking_level: Option<String>,
    mode: String,
    /// Whether a turn runs or waits.
    busy: bool,
    /// Turns in the context.
    turns: usize,
    /// An estimate of the next request.
    context_tokens: usize,
}

async fn state_of(call: &Call, chat: Chat) -> Reply<State> {
    let (agent, conversation) = (call.agent(), &chat.conversation);
    let (choice, settings) = (agent.choice(conversation).await?, agent.settings(conversation));
    let size = agent.context_usage(&call.inbound(&chat)).await?;
    Ok(State {
        model: choice.model_in(&settings).name.clone(),
        thinking_level: choice
            .thinking
            .map(|it| if it == Thinking::Off { "off" } else { it.as_str() }.to_owned()),
        mode: settings.mode.name.clone(),
        busy: agent.is_busy(conversation).await?,
        turns: size.rounds,
        context_tokens: size.history_tokens + size.system_tokens + size.tool_tokens,
        session: chat.session,
    })
}

pub(super) async fn state(call: Call, _: Nothing) -> Reply<State> {
    state_of(&call, call.chat().await?).await
}

pub(super) async fn add(call: &Call, new: NewSession) -> Reply<Chat> {
    let NewSession { name, project_key, model, system_prompt } = new;
    at_most("name", name.as_ref(), MAX_NAME_CHARS)?;
    at_most("projectKey", project_key.as_ref(), MAX_NAME_CHARS)?;
    at_most("systemPrompt", system_prompt.as_ref(), MAX_PROMPT_CHARS)?;
    let model = call.checked_model(model)?;
    let session = Session { name, project_key, system_prompt, ..Session::new(&call.caller) };
    let chat = call.hub.add_session(&call.caller, session).await?;
    if model.is_some() {
        call.agent().choose(&chat.conversation, |it| it.model.clone_from(&model)).await?;
    }
    Ok(chat)
}

pub(super) async fn create(call: Call, new: NewSession) -> Reply<State> {
    state_of(&call, add(&call, new).await?).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct SessionFilter {
    project_key: Option<String>,
    #[serde(default)]
    limit: Limit,
    #[serde(default)]
    offset: usize,
}

#[derive(Serialize, JsonSchema)]
struct Sessions {
    sessions: Vec<Session>,
}

async fn list(call: Call, wanted: SessionFilter) -> Reply<Sessions> {
    let all = call.hub.sessions(&call.caller).await?.into_iter();
    let found =
        all.filter(|it| wanted.project_key.is_none() || it.project_key == wanted.project_key);
    Ok(Sessions { sessions: found.skip(wanted.offset).take(wanted.limit.get()).collect() })
}

/// The session itself goes last, so that a failure can be tried again.
async fn delete(call: Call, _: Nothing) -> Reply<Nothing> {
    let chat = call.hub.remains_of(&call.caller, &call.id).await?;
    if chat.is_group_or_private() {
        return Err(ApiError::refused("a platform's chat can be cleared, but not deleted"));
    }
    call.hub.change_session(&call.caller, &call.id, |it| it.is_deleted = true).await?;
    call.agent().stop_everywhere(&chat.conversation, None).await?;
    call.host.program.erase(&chat.conversation).await?;
    call.agent().erase(&chat.conversation).await?;
    call.hub.threads.clear(&chat.conversation).await?;
    call.hub.remove_runs(&call.caller, &call.id).await?;
    call.hub.remove_session(&call.caller, &call.id).await?;
    call.hub.feeds.of(&chat.conversation).add(None, false, Event::Deleted);
    Ok(Nothing {})
}

async fn choose(call: Call, change: impl Fn(&mut Choice)) -> Reply<State> {
    let chat = call.chat().await?;
    call.agent().choose(&chat.conversation, change).await?;
    state_of(&call, chat).await
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct ModelChoice {
    /// Null for the usual one.
    #[serde(alias = "modelId")]
    pub(super) model: Option<String>,
}

pub(super) async fn choose_model(call: Call, ModelChoice { model }: ModelChoice) -> Reply<State> {
    let model = call.checked_model(model)?;
    choose(call, move |it| it.model.clone_from(&model)).await
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct LevelChoice {
    /// `off`, `minimal`, `low`, `medium`, `high`, `xhigh` or `max`. Null for the model's default.
    #[serde(alias = "thinkingLevel")]
    pub(super) level: Option<String>,
}

pub(super) async fn choose_level(call: Call, LevelChoice { level }: LevelChoice) -> Reply<State> {
    let level = level.map(|it| it.parse()).transpose();
    let level = level.map_err(|error| ApiError::invalid(format!("level: {error}")))?;
    choose(call, move |it| it.thinking = level).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Fork {
    /// The last turn to copy, from `tree`. Without it, all.
    #[serde(alias = "entryId")]
    turn_id: Option<EntryId>,
    #[serde(alias = "sessionName")]
    name: Option<String>,
}

pub(super) async fn fork(call: Call, Fork { turn_id, name }: Fork) -> Reply<State> {
    at_most("name", name.as_ref(), MAX_NAME_CHARS)?;
    let chat = call.chat().await?;
    // The copy would show a platform's chat to the namespace's member keys.
    if chat.is_group_or_private() {
        return Err(ApiError::refused("a platform's chat cannot be forked into a namespace"));
    }
    let Session { session_id, created_at, for_admins, .. } = Session::new(&call.caller);
    let session = Session { session_id, created_at, for_admins, name, ..chat.session.clone() };
    let copy = call.hub.add_session(&call.caller, session).await?;
    if let Err(error) =
        call.context(call.inbound(&chat)).fork_into(&copy.conversation, turn_id).await
    {
        call.hub.remove_session(&call.caller, &copy.session.session_id).await?;
        return Err(error.into());
    }
    state_of(&call, copy).await
}
