//! How the program is doing, and what it costs.

use std::time::Duration;

use axum::{
    http::header,
    response::{IntoResponse, Response},
};
use chrono::{Days, NaiveDate};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use vicky_core::{Account, Spending};

use crate::{
    host::Status,
    openapi,
    route::{Call, Nothing, Output, Reply, Route},
};

const MAX_DAYS: u64 = 92;
/// How long the health check waits for its write. A probe gives up sooner than the store does.
const HEALTH_TIMEOUT: Duration = Duration::from_millis(1500);

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new("GET /api/status", "Show the connections and the scripts' health", status)
            .for_admins(),
        Route::new("GET /api/usage", "Show messages, tokens and cost by day and account", usage),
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
