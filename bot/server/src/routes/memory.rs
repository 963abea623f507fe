//! What is remembered of each session.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use vicky_core::notes::NoteId;

use super::Limit;
use crate::{
    error::ApiError,
    host::{Memory, Unwanted},
    route::{Call, Nothing, Reply, Route},
};

const MAX_IDS: usize = 1000;

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new("GET /api/memory", "List the sessions that have memories", chats),
        Route::new(
            "GET /api/memory/{id}",
            "List a session's facts, or search them and its messages",
            recall,
        ),
        Route::new(
            "POST /api/memory/{id}/forget",
            "Erase memories, with all that was derived from them",
            forget,
        ),
    ]
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Remembered {
    session_id: String,
    /// Facts and messages.
    count: u64,
}

#[derive(Serialize, JsonSchema)]
struct RememberedSessions {
    sessions: Vec<Remembered>,
}

async fn chats(call: Call, _: Nothing) -> Reply<RememberedSessions> {
    let all = call.host.recall.chats().await?.into_iter();
    let own = all.filter_map(|(chat, count)| {
        Some(Remembered { session_id: call.caller.id_of(&chat)?, count })
    });
    let sessions = call.hub.sessions(&call.caller).await?;
    let known = std::collections::HashSet::<_>::from_iter(sessions.iter().map(|it| &it.session_id));
    Ok(RememberedSessions {
        sessions: own
            .filter(|it| call.caller.is_admin() || known.contains(&it.session_id))
            .collect(),
    })
}

#[derive(Deserialize, JsonSchema)]
struct MemoryQuery {
    /// What to look for.
    query: Option<String>,
    #[serde(default)]
    limit: Limit,
}

#[derive(Serialize, JsonSchema)]
struct Memories {
    memories: Vec<Memory>,
}

async fn recall(call: Call, MemoryQuery { query, limit }: MemoryQuery) -> Reply<Memories> {
    let (chat, recall) = (call.chat().await?, &call.host.recall);
    let memories = match query.filter(|it| !it.trim().is_empty()) {
        Some(query) => {
            recall.remember(&call.context(call.inbound(&chat)), &query, limit.get()).await?
        }
        None => {
            recall.facts(&chat.conversation).await?.into_iter().rev().take(limit.get()).collect()
        }
    };
    Ok(Memories { memories })
}

/// Give one of these.
#[derive(Deserialize, JsonSchema)]
struct Forgetting {
    ids: Option<Vec<NoteId>>,
    /// All that hold these words.
    words: Option<String>,
    #[serde(default)]
    all: bool,
}

#[derive(Serialize, JsonSchema)]
struct Forgotten {
    /// Facts and messages.
    erased: usize,
}

async fn forget(call: Call, given: Forgetting) -> Reply<Forgotten> {
    let chat = call.chat().await?.conversation;
    let which = match (given.ids, given.words, given.all) {
        (Some(ids), None, false) if ids.len() <= MAX_IDS => Unwanted::Ids(ids),
        (None, Some(words), false) => Unwanted::Words(words),
        (None, None, true) => Unwanted::All,
        _ => {
            return Err(ApiError::invalid(format!(
                "give one of `ids` (up to {MAX_IDS}), `words` and `all`"
            )));
        }
    };
    Ok(Forgotten { erased: call.host.recall.forget(&chat, call.own_only().as_ref(), which).await? })
}
