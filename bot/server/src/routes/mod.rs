//! All that can be asked for.

mod approvals;
mod catalog;
mod chat;
pub(crate) mod console;
pub(crate) mod documents;
pub(crate) mod history;
mod memory;
mod monitoring;
mod openai;
mod rpc;
mod runs;
mod scripts;
mod sessions;
mod stream;
mod tools;
mod traces;
mod turns;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use vicky_core::{Inbound, Language, ToolContext, UserId};

use crate::{
    error::ApiError,
    orders::Options,
    route::{Call, Reply, Route},
    sessions::Chat,
};

pub(crate) fn all() -> Vec<Route> {
    let groups = [
        sessions::routes,
        turns::routes,
        history::routes,
        chat::routes,
        runs::routes,
        approvals::routes,
        rpc::routes,
        openai::routes,
        catalog::routes,
        scripts::routes,
        memory::routes,
        documents::routes,
        monitoring::routes,
        traces::routes,
        console::routes,
    ];
    groups.into_iter().flat_map(|routes| routes()).collect()
}

impl Call {
    /// The one that the path names.
    async fn chat(&self) -> Reply<Chat> {
        self.hub.chat(&self.caller, &self.id).await
    }

    /// An admin acts on everyone's things.
    fn own_only(&self) -> Option<UserId> {
        Some(self.caller.speaker().id).filter(|_| !self.caller.is_admin())
    }

    fn inbound(&self, chat: &Chat) -> Inbound {
        self.hub.inbound(&self.caller, chat, "", &self.options_outside_sessions(chat))
    }

    /// The console's own language holds for what only it reads, and not in a chat with the bot.
    fn options_outside_sessions(&self, chat: &Chat) -> Options {
        let language = self.wanted_language.filter(|_| chat.is_sessionless());
        Options { language, ..Options::default() }
    }

    /// The console's language, or else the bot's.
    fn language(&self) -> Reply<Language> {
        let of_bot = self.agent().settings(&self.visitor()?.conversation).language;
        Ok(self.wanted_language.unwrap_or(of_bot))
    }

    /// The caller, outside any session.
    fn visitor(&self) -> Reply<Inbound> {
        Ok(self.inbound(&Chat::sessionless(&self.caller)?))
    }

    fn context(&self, inbound: Inbound) -> ToolContext {
        self.agent().context(inbound, |_| {})
    }

    /// The names of the models that can be chosen, the usual one first.
    fn models(&self) -> Reply<Vec<String>> {
        let settings = self.agent().settings(&self.visitor()?.conversation);
        let others = settings.models.iter().filter(|it| it.name != settings.model.name);
        Ok([&settings.model].into_iter().chain(others).map(|it| it.name.clone()).collect())
    }

    fn checked_model(&self, name: Option<String>) -> Reply<Option<String>> {
        let known = self.models()?;
        match name {
            Some(name) if !known.contains(&name) => Err(ApiError::invalid(format!(
                "model: there is no such model, only {}",
                known.join(", ")
            ))),
            name => Ok(name),
        }
    }
}

fn at_most(field: &str, text: Option<&String>, chars: usize) -> Reply<()> {
    match text.and_then(|it| it.chars().nth(chars)) {
        Some(_) => Err(ApiError::invalid(format!("{field}: it may have {chars} characters"))),
        None => Ok(()),
    }
}

/// How many to give: from 1 to 1000.
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
struct Limit(u32);

impl Default for Limit {
    fn default() -> Self {
        Self(100)
    }
}

impl Limit {
    fn get(self) -> usize {
        self.0.clamp(1, 1000) as usize
    }
}
