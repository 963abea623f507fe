//! The routes that serve the console alone. No key of the settings may use them.

mod chats;
pub(crate) mod files;
mod markdown;
mod memories;
mod scripts;
mod settings;
mod sign_in;
mod state;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Limit;
use crate::route::Route;

pub(super) fn routes() -> Vec<Route> {
    let groups = [
        state::routes,
        settings::routes,
        chats::routes,
        scripts::routes,
        memories::routes,
        markdown::routes,
    ];
    let own = groups.into_iter().flat_map(|routes| routes()).map(Route::for_console);
    sign_in::routes().into_iter().chain(own).collect()
}

#[derive(Deserialize, JsonSchema)]
struct NameQuery {
    /// Words of a name, or of an id.
    #[serde(default)]
    query: String,
    #[serde(default)]
    offset: usize,
    #[serde(default)]
    limit: Limit,
}

/// A part of a list.
#[derive(Serialize, JsonSchema)]
struct Part<T> {
    items: Vec<T>,
    /// How many the whole list has.
    total: usize,
}

impl<T> Part<T> {
    fn of(all: Vec<T>, offset: usize, limit: usize) -> Self {
        Self { total: all.len(), items: all.into_iter().skip(offset).take(limit).collect() }
    }
}

/// Whether each word of `query` is in one of the texts, in any letter case.
pub(crate) fn has_words<'a>(query: &str, texts: impl IntoIterator<Item = &'a str>) -> bool {
    let text = Vec::from_iter(texts).join("\n").to_lowercase();
    query.to_lowercase().split_whitespace().all(|word| text.contains(word))
}
