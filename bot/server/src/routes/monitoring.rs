//! How the program is doing, what it costs, and what became of each message.

use std::{sync::Arc, time::Duration};

use axum::{
    http::header,
    response::{IntoResponse, Response},
};
use chrono::{DateTime, Days, FixedOffset, NaiveDate};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use vicky_core::{Account, Ending, Spending, TraceArchive, TraceRecord, TraceStep};

use super::Limit;
use crate::{
    host::Status,
    openapi,
    route::{Call, Nothing, Output, Reply, Route},
};

const MAX_DAYS: u64 = 92;
/// How many of the archived traces a filter looks through.
const SEARCHED: usize = 1000;
/// How long the health check waits for its write. A probe gives up sooner than the store does.
const HEALTH_TIMEOUT: Duration = Duration::from_millis(1500);

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new("GET /api/status", "Show the connections and the scripts' health", status)
            .for_admins(),
        Route::new("GET /api/usage", "Show messages, tokens and cost by day and account", usage),
        Route::new("GET /api/traces", "Show what became of the latest messages", traces),
        Route::new("GET /healthz", "Say whether the program and its database work", health).open(),
        Route::new("GET /metrics", "Give counters for Prometheus", metrics).for_admins(),
        Route::new("GET /openapi.json", "Describe these routes", describe),
    ]
}

async fn status(call: Call, _: Nothing) -> Reply<Status> {
    Ok(call.host.program.status())
}

async fn health(call: Call, _: Nothing) -> Reply<Value> {
    if call.agent().is_closing() {
        return Err(crate::ApiError::stopping());
    }
    // Removing a key that is never set needs the write lock, and changes nothing.
    let write = call.agent().state().swap("health", "", Some(""), None);
    let cause = match tokio::time::timeout(HEALTH_TIMEOUT, write).await {
        Ok(Ok(_)) => return Ok(json!({ "status": "ok" })),
        Ok(Err(error)) => error.to_string(),
        Err(_) => format!("the database is locked or slow: a write took over {HEALTH_TIMEOUT:?}"),
    };
    Err(crate::ApiError::unavailable("the database cannot be written", cause))
}

async fn describe(_: Call, _: Nothing) -> Reply<Value> {
    Ok(openapi::document(&super::all()))
}

struct Exposition(String);

impl Output for Exposition {
    fn describe(schemas: &mut SchemaGenerator) -> Vec<(&'static str, Schema)> {
        vec![("application/openmetrics-text", schemas.subschema_for::<String>())]
    }

    fn respond(self) -> Response {
        (
            [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
            self.0,
        )
            .into_response()
    }
}

async fn metrics(call: Call, _: Nothing) -> Reply<Exposition> {
    Ok(Exposition(call.hub.metrics.text(&call)))
}

#[derive(Deserialize, JsonSchema)]
struct Period {
    /// Up to 92, ending today. Without it, 1.
    days: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
struct Usage {
    /// Oldest first.
    days: Vec<Day>,
}

#[derive(Serialize, JsonSchema)]
struct Day {
    date: NaiveDate,
    accounts: Vec<Spent>,
}

#[derive(Serialize, JsonSchema)]
struct Spent {
    /// `user:NAMESPACE/KEY`, and for admins also `overall`, `group:ID`, `user:ID` and `script:NAME`.
    account: String,
    /// Only groups and `overall` count them.
    messages: u64,
    /// To the model.
    requests: u64,
    input: u64,
    /// The part of `input` that came from the provider's cache.
    cached: u64,
    output: u64,
    cost: f64,
}

async fn usage(call: Call, Period { days }: Period) -> Reply<Usage> {
    let is_visible = |account: &Account| match account {
        Account::User(id) if let Some((namespace, _)) = id.as_str().split_once('/') => {
            namespace == call.caller.namespace
        }
        _ => call.caller.is_admin(),
    };
    let (today, mut all) = (call.hub.settings().zone.now().date_naive(), Vec::new());
    for date in (0..days.unwrap_or(1).clamp(1, MAX_DAYS))
        .rev()
        .filter_map(|it| today.checked_sub_days(Days::new(it)))
    {
        let own = call.agent().spending(date).await?.into_iter().filter(|(it, _)| is_visible(it));
        let accounts = own.map(
            |(account, Spending { messages, requests, input, cached, output, cost, .. })| Spent {
                account: account.to_string(),
                messages,
                requests,
                input,
                cached,
                output,
                cost,
            },
        );
        all.push(Day { date, accounts: accounts.collect() });
    }
    Ok(Usage { days: all })
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct TraceFilter {
    session_id: Option<String>,
    /// Part of the text, or of the speaker's name or id, or the message's id.
    query: Option<String>,
    #[serde(default)]
    limit: Limit,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Trace {
    /// The id of a chat message, or of a run.
    id: String,
    session_id: Option<String>,
    user: String,
    name: String,
    time: DateTime<FixedOffset>,
    text: String,
    /// `answered`, `silent`, `command`, `ignored`, `stopped`, `failed` or `running`.
    outcome: &'static str,
    /// In the bot's language.
    steps: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct Traces {
    /// Newest first.
    traces: Vec<Trace>,
}

fn outcome(steps: &[TraceStep]) -> &'static str {
    let has = |fits: fn(&TraceStep) -> bool| steps.iter().any(fits);
    let ending = steps
        .iter()
        .rev()
        .find_map(|it| if let TraceStep::Ended { ending, .. } = it { Some(*ending) } else { None });
    match ending {
        _ if has(|it| matches!(it, TraceStep::Failed { .. })) => "failed",
        Some(Ending::Command | Ending::Awaited) => "command",
        Some(Ending::Aborted | Ending::Vetoed) => "stopped",
        Some(Ending::Merged) => "answered",
        _ if has(|it| matches!(it, TraceStep::Said { .. })) => "answered",
        _ if !has(|it| matches!(it, TraceStep::Turn { .. })) => "ignored",
        Some(_) => "silent",
        None if has(|it| matches!(it, TraceStep::Notice { .. })) => "stopped",
        None => "running",
    }
}

async fn traces(
    call: Call,
    TraceFilter { session_id, query, limit }: TraceFilter,
) -> Reply<Traces> {
    let (caller, query) = (&call.caller, query.unwrap_or_default().trim().to_lowercase());
    let chat = match &session_id {
        Some(id) => Some(call.hub.chat(caller, id).await?.conversation.to_string()),
        None => None,
    };
    let depth = if chat.is_some() || !query.is_empty() || !caller.is_admin() {
        SEARCHED
    } else {
        limit.get()
    };
    let mut records = call.hub.archive(&caller.namespace).newest(depth).await?;
    if caller.is_admin() {
        records.extend(TraceArchive::new(Arc::clone(call.agent().state())).newest(depth).await?);
        records.extend(call.host.program.recent_traces());
    }
    let is_wanted = |it: &TraceRecord| {
        let texts = [it.text.as_str(), &it.speaker.name, it.speaker.id.as_str(), &it.id];
        (caller.is_admin() || it.speaker.id == caller.speaker().id)
            && chat.iter().all(|chat| it.conversation == *chat)
            && texts.iter().any(|text| text.to_lowercase().contains(&query))
    };
    records.retain(is_wanted);
    records.sort_by_key(|it| std::cmp::Reverse(it.sent_at));
    let language = call.agent().settings(&call.visitor()?.conversation).language;
    let traces = records.into_iter().take(limit.get()).map(|it| Trace {
        session_id: it.conversation.parse().ok().and_then(|chat| call.session_of(&chat)),
        outcome: outcome(&it.steps),
        steps: it.lines(language, caller.is_admin()).collect(),
        id: it.id,
        user: it.speaker.id.to_string(),
        name: it.speaker.name,
        time: it.sent_at,
        text: it.text,
    });
    Ok(Traces { traces: traces.collect() })
}
