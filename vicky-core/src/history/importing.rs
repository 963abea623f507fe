//! History that another program has kept.

use std::sync::Arc;

use serde_json::Value;

use super::{History, Outcome, Record, Summary, UserMessage};
use crate::{
    identity::{ConversationId, Role},
    inbound::Inbound,
    provider::ToolCall,
    store::{Entry, StateStore, Store, StoreError},
};

/// Keys are conversations.
const UNFINISHED: &str = "unfinished-imports";

/// One of its messages.
///
/// [Unstable](crate#stability).
#[derive(Debug)]
pub enum Imported {
    /// By a person.
    Said(Box<Inbound>),
    /// It stands for all before it.
    Summary(String),
    /// The model's text, and each call's name, arguments and result, if that is known.
    Answered(String, Vec<(String, Value, Option<String>)>),
}

/// Says whether it did: a conversation that has history is left alone. Nothing else may be writing to it.
///
/// [Unstable](crate#stability).
pub async fn import_history(
    store: Arc<dyn Store>,
    state: &dyn StateStore,
    chat: &ConversationId,
    messages: Vec<Imported>,
) -> Result<bool, StoreError> {
    let name = chat.to_string();
    let entries = store.ancestors(chat, None, u32::MAX).await?;
    // An interrupted import is done again, unless someone has spoken since.
    let is_imported = |it: &Entry| !matches!(Record::read(it), Ok(Record::User(it)) if it.id.is_some() || !it.is_rewritten);
    let is_torso = state.get(UNFINISHED, &name).await?.is_some() && entries.iter().all(is_imported);
    if !entries.is_empty() && !is_torso {
        return Ok(false);
    }
    state.put(UNFINISHED, &name, Some("")).await?;
    store.remove(chat).await?;
    let mut history = History::of(store, chat.clone(), std::iter::empty());
    // Some providers want a person to speak first.
    for message in messages.into_iter().skip_while(|it| matches!(it, Imported::Answered(..))) {
        for record in records(message, history.next_id(), chat) {
            history.append(record).await?;
        }
    }
    state.put(UNFINISHED, &name, None).await.map(|()| true)
}

fn records(message: Imported, id: crate::EntryId, chat: &ConversationId) -> Vec<Record> {
    match message {
        Imported::Said(inbound) => {
            vec![Record::User(UserMessage::of(&inbound, inbound.text.clone()))]
        }
        Imported::Summary(text) => {
            vec![Record::Summary {
                keep_from: id,
                summary: Summary {
                    text,
                    author: None,
                    role: Role::Member,
                    covers_kept_turns: false,
                },
                is_partial: false,
            }]
        }
        Imported::Answered(text, calls) if calls.is_empty() && text.trim().is_empty() => Vec::new(),
        Imported::Answered(text, calls) => {
            // Nothing says which results were for admins.
            let role = if chat.group_id().is_some() { Role::Admin } else { Role::Member };
            let (mut asked, mut outcomes) = (Vec::new(), Vec::new());
            for (call, (name, arguments, result)) in calls.into_iter().enumerate() {
                asked.push(ToolCall::new(format!("imported_{id}_{call}"), name, arguments));
                let outcome = result.map(|text| Outcome {
                    text,
                    is_error: false,
                    images: Vec::new(),
                    role,
                    foreign: true,
                    ends_turn: false,
                    is_transient: false,
                });
                outcomes.extend(outcome.map(|outcome| Record::Outcome { call, outcome }));
            }
            let step = Record::Assistant {
                text,
                is_spoken: asked.is_empty(),
                knew_secrets: role == Role::Admin,
                calls: asked,
                replay: None,
            };
            [vec![step], outcomes].concat()
        }
    }
}
