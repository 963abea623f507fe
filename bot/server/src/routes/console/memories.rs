//! All that a chat remembers, and all that is kept of a person.

use chrono::{DateTime, FixedOffset};
use schemars::JsonSchema;
use serde::Deserialize;
use vicky_core::UserId;

use super::{NameQuery, Part, has_words, settings::to_the_end};
use crate::{
    error::ApiError,
    host::Memory,
    people::{self, Kept, Person},
    route::{Call, Nothing, Reply, Route},
    routes::Limit,
};

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new(
            "GET /api/console/memories/{id}",
            "Search all that a chat remembers, the newest first",
            memories,
        ),
        Route::new(
            "GET /api/console/people",
            "Find people by name or id, in all chats",
            find_people,
        ),
        Route::new(
            "GET /api/console/people/{id}",
            "Count what each chat keeps of a person",
            person,
        ),
        Route::new(
            "GET /api/console/chats/{id}/kept",
            "Count what a platform's chat keeps of its people",
            kept,
        ),
        Route::new("DELETE /api/console/people/{id}", "Erase a person from all chats", erase),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct MemoryFilter {
    /// Words of the text, or of the person's name or id.
    #[serde(default)]
    query: String,
    /// A person's id.
    user: Option<String>,
    /// `message`, `fact` or `preference`.
    kind: Option<String>,
    since: Option<DateTime<FixedOffset>>,
    until: Option<DateTime<FixedOffset>>,
    #[serde(default)]
    offset: usize,
    #[serde(default)]
    limit: Limit,
}

impl MemoryFilter {
    fn admits(&self, memory: &Memory) -> bool {
        let texts =
            [memory.text.as_str(), &memory.user, memory.name.as_deref().unwrap_or_default()];
        self.kind.as_ref().is_none_or(|kind| memory.kind == *kind)
            && self.since.is_none_or(|since| memory.time >= since)
            && self.until.is_none_or(|until| memory.time < until)
            && (self.query.is_empty() || has_words(&self.query, texts))
    }
}

async fn memories(call: Call, filter: MemoryFilter) -> Reply<Part<Memory>> {
    let (chat, user) = (call.chat().await?.conversation, filter.user.as_deref().map(UserId::from));
    let mut all = call.host.recall.all(&chat, user.as_ref()).await?;
    let search = move || {
        all.retain(|memory| filter.admits(memory));
        all.sort_by_key(|memory| std::cmp::Reverse((memory.time, memory.id)));
        Part::of(all, filter.offset, filter.limit.get())
    };
    tokio::task::spawn_blocking(search)
        .await
        .map_err(|error| ApiError::unavailable("the search failed", error))
}

async fn find_people(
    call: Call,
    NameQuery { query, offset, limit }: NameQuery,
) -> Reply<Part<Person>> {
    let mut people = people::all(call.agent(), &call.host).await?;
    people.retain(|person| {
        has_words(&query, person.names.iter().chain([&person.id]).map(String::as_str))
    });
    people.sort_by_key(|person| person.id != query.trim());
    Ok(Part::of(people, offset, limit.get()))
}

async fn person(call: Call, _: Nothing) -> Reply<Person> {
    let found =
        people::all(call.agent(), &call.host).await?.into_iter().find(|it| it.id == call.id);
    Ok(found.unwrap_or_else(|| Person { id: call.id.clone(), ..Person::default() }))
}

async fn kept(call: Call, _: Nothing) -> Reply<Kept> {
    let people = people::all(call.agent(), &call.host).await?;
    Ok(people
        .iter()
        .filter_map(|person| person.chats.get(&call.id))
        .fold(Kept::default(), Kept::plus))
}

/// Gives what is left, which is what they have said meanwhile.
async fn erase(call: Call, _: Nothing) -> Reply<Person> {
    to_the_end(async move {
        let kept = person(call.clone(), Nothing {}).await?;
        let chats = Vec::from_iter(kept.chats.keys().filter_map(|chat| chat.parse().ok()));
        call.host.recall.forget_person(&chats, &call.id.as_str().into()).await?;
        person(call, Nothing {}).await
    })
    .await
}
