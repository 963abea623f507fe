//! Counts what is kept of each person in the chats: in the chat log, in the history and in memory.

use std::collections::{BTreeMap, HashMap, HashSet};

use schemars::JsonSchema;
use serde::Serialize;
use vicky_chat::LoggedMessage;
use vicky_core::{Agent, ConversationId};

use crate::{host::Host, route::Reply};

#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Kept {
    /// Messages in the chat log.
    logged: usize,
    /// Messages in the history that the model is given, in any session.
    in_history: usize,
    /// Messages in long-term memory.
    remembered: usize,
    /// Facts and preferences.
    facts: usize,
}

impl Kept {
    pub(crate) fn plus(self, other: &Self) -> Self {
        Self {
            logged: self.logged + other.logged,
            in_history: self.in_history + other.in_history,
            remembered: self.remembered + other.remembered,
            facts: self.facts + other.facts,
        }
    }
}

#[derive(Default, Serialize, JsonSchema)]
pub(crate) struct Person {
    pub(crate) id: String,
    /// All that they have been called.
    pub(crate) names: Vec<String>,
    /// By conversation.
    pub(crate) chats: BTreeMap<String, Kept>,
}

#[derive(Default)]
struct Census(BTreeMap<String, Person>);

impl Census {
    fn kept(&mut self, id: &str, name: &str, chat: &str) -> &mut Kept {
        let new = || Person { id: id.to_owned(), ..Person::default() };
        let person = self.0.entry(id.to_owned()).or_insert_with(new);
        if !name.is_empty() && person.names.iter().all(|known| known != name) {
            person.names.push(name.to_owned());
        }
        person.chats.entry(chat.to_owned()).or_default()
    }

    async fn count_chat_log(&mut self, host: &Host) -> Reply<HashSet<String>> {
        host.chats.flush().await?;
        let (mut from, mut own_accounts) = (Some((i64::MAX, String::new())), HashSet::new());
        // Messages that were not heard are in memory alone.
        let key_of = |it: &LoggedMessage| (it.record.conversation.clone(), it.record.id.clone());
        let mut unstored: HashMap<_, _> =
            host.chats.recent(None).into_iter().map(|it| (key_of(&it), it)).collect();
        let mut count = |message: LoggedMessage| {
            let (speaker, chat) = (message.record.speaker, message.record.conversation);
            if message.is_own {
                own_accounts.insert(speaker.id.to_string());
            } else {
                self.kept(speaker.id.as_str(), &speaker.name, &chat).logged += 1;
            }
        };
        while let Some((time_us, id)) = from {
            let page = host.chats.stored_before(None, (time_us, &id)).await?;
            for message in page.messages {
                unstored.remove(&key_of(&message));
                count(message);
            }
            from = page.next;
        }
        unstored.into_values().for_each(count);
        Ok(own_accounts)
    }
}

/// Everyone of whom any chat of a platform keeps something. It reads all that is stored of those chats.
pub(crate) async fn all(agent: &Agent, host: &Host) -> Reply<Vec<Person>> {
    let is_chat = |chat: &ConversationId| vicky_chat::platform_of(chat).is_some();
    let mut census = Census::default();
    let own_accounts = census.count_chat_log(host).await?;
    let mut chats: HashSet<_> = agent.stored_conversations().await?.into_iter().collect();
    chats.extend(host.recall.chats().await?.into_iter().map(|(chat, _)| chat));
    for chat in chats.iter().filter(|chat| is_chat(chat)) {
        for (id, speaker) in agent.speakers_in(chat).await? {
            census.kept(id.as_str(), &speaker.name, &chat.to_string()).in_history +=
                speaker.messages;
        }
        for memory in host.recall.all(chat, None).await? {
            let name = memory.name.as_deref().unwrap_or_default();
            let kept = census.kept(&memory.user, name, &chat.to_string());
            if memory.kind == "message" {
                kept.remembered += 1;
            } else {
                kept.facts += 1;
            }
        }
    }
    Ok(census.0.into_values().filter(|person| !own_accounts.contains(&person.id)).collect())
}
