//! What became of each message.

use chrono::{DateTime, FixedOffset};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use vicky_core::TraceOutcome;

use super::Limit;
use crate::{
    error::ApiError,
    route::{Call, Reply, Route},
    trace_search::{Filter, Position, Search},
};

pub(super) fn routes() -> Vec<Route> {
    vec![Route::new("GET /api/traces", "Search the messages, and show what became of each", traces)]
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct TraceQuery {
    session_id: Option<String>,
    /// Words of the text, or of the speaker's name or id, or the id of the message or of its error.
    query: Option<String>,
    /// The speaker's id.
    user: Option<String>,
    outcome: Option<TraceOutcome>,
    /// No message from before this time.
    since: Option<DateTime<FixedOffset>>,
    /// Only messages from before this time.
    until: Option<DateTime<FixedOffset>>,
    /// Whether to give the bot's own messages in chats too.
    #[serde(default)]
    with_own: bool,
    /// The `next` of the page before.
    before: Option<String>,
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
    /// Whether the bot has sent it.
    own: bool,
    /// For a message of the bot's: the ids of those that it answers.
    answers: Vec<String>,
    /// Whether it was meant for the bot, as with a mention or a wake word.
    addressed: bool,
    outcome: TraceOutcome,
    /// The id of the error that it has ended in. The steps have the cause.
    error_id: Option<String>,
    /// In the bot's language.
    steps: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct Traces {
    /// Newest first.
    traces: Vec<Trace>,
    /// If there is one, older messages may match too. A page may be short, or empty, and still have one.
    next: Option<String>,
}

async fn traces(call: Call, query: TraceQuery) -> Reply<Traces> {
    let chat = match &query.session_id {
        Some(id) => Some(call.hub.chat(&call.caller, id).await?.conversation),
        None => None,
    };
    let before = query.before.as_deref().map(|text| {
        Position::parse(text).ok_or_else(|| ApiError::invalid("before: give a page's `next`"))
    });
    let until = query.until.map(|time| Position::before(time.timestamp_micros()));
    let filter = Filter {
        chat,
        words: query.query.unwrap_or_default().trim().trim_start_matches('#').to_lowercase(),
        user: call.own_only().or(query.user.map(Into::into)),
        outcome: query.outcome,
        since_us: query.since.map_or(i64::MIN, |time| time.timestamp_micros()),
        before: before.transpose()?.into_iter().chain(until).min().unwrap_or(Position::NEWEST),
        with_own: query.with_own,
    };
    let is_admin = call.caller.is_admin();
    let search = Search {
        agent: call.agent(),
        runs: &call.hub.archive(&call.caller.namespace),
        chats: is_admin.then_some(&call.host.chats),
        filter,
    };
    let (found, next) = search.page(query.limit.get()).await?;
    let language = call.language()?;
    let traces = found.into_iter().map(|message| {
        let record = message.record;
        Trace {
            session_id: record.conversation.parse().ok().and_then(|chat| call.session_of(&chat)),
            steps: record.lines(language, is_admin).collect(),
            own: message.is_own,
            answers: message.answers,
            addressed: record.addressed,
            outcome: message.summary.outcome,
            error_id: message.summary.error,
            id: record.id,
            user: record.speaker.id.to_string(),
            name: record.speaker.name,
            time: record.sent_at,
            text: record.text,
        }
    });
    Ok(Traces { traces: traces.collect(), next: next.map(|position| position.to_string()) })
}
