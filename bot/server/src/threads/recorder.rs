//! Writes what happens in one of the console's own chats to its thread.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use serde_json::Value;
use vicky_core::{Content, ConversationId};

use super::{Item, Kind, Threads};
use crate::{
    access::Caller, events::Event, run_records::Status, sessions::is_sessionless,
    settings::CONSOLE_NAMESPACE,
};

const MAX_RESULT_CHARS: usize = 4000;

pub(crate) struct Recorder {
    threads: Arc<Threads>,
    chat: ConversationId,
    /// The arguments of the calls that are running, by their ids.
    calls: Mutex<HashMap<String, Value>>,
}

impl Recorder {
    /// Gives none for a conversation that the console does not show.
    pub(crate) fn of(threads: &Arc<Threads>, chat: &ConversationId) -> Option<Self> {
        let is_shown = chat.namespace() == Some(CONSOLE_NAMESPACE) && !is_sessionless(chat);
        is_shown.then(|| Self {
            threads: Arc::clone(threads),
            chat: chat.clone(),
            calls: Mutex::default(),
        })
    }

    fn add(&self, run: Option<&str>, item: Item) {
        self.threads.add_soon(&self.chat, Item { run: run.map(str::to_owned), ..item });
    }

    /// A whole message of the model, of a tool, or of the program.
    pub(crate) fn note_message(&self, run: Option<&str>, role: &str, content: &Content) {
        let kind = match role {
            "assistant" => Kind::Assistant,
            "tool" => Kind::Tool,
            _ => Kind::Program,
        };
        let item = Item::of_content(kind, content, str::to_owned);
        self.add(run, Item { is_markdown: kind == Kind::Assistant, ..item });
    }

    /// Any event. One that ends a whole message is left to [`Self::note_message`].
    pub(crate) fn note_event(&self, run: Option<&str>, event: &Event) {
        let item = match event {
            Event::AgentStart { message, name } => {
                let user = Some(Caller::of_console().speaker().id.to_string());
                Item { user, name: name.clone(), ..Item::new(Kind::User, message) }
            }
            Event::MessageEnd { text, is_final: false, .. } if !text.trim().is_empty() => {
                Item::new(Kind::Aside, text)
            }
            Event::ToolStart { tool_call_id, arguments, .. } => {
                self.calls.lock().insert(tool_call_id.clone(), arguments.clone());
                return;
            }
            Event::ToolEnd { tool_name, tool_call_id, result, is_error } => {
                let mut text = String::from_iter(result.chars().take(MAX_RESULT_CHARS));
                if text.len() < result.len() {
                    text.push('…');
                }
                Item {
                    name: tool_name.clone(),
                    arguments: self.calls.lock().remove(tool_call_id).unwrap_or_default(),
                    has_failed: *is_error,
                    ..Item::new(Kind::Call, text)
                }
            }
            Event::ApprovalNeeded { code, text } => {
                Item { code: Some(code.clone()), ..Item::new(Kind::Approval, text) }
            }
            Event::Error { error } => Item::new(Kind::Error, &error.message),
            Event::Done { run } if run.status != Status::Merged => Item {
                usage: Some(run.usage),
                has_failed: run.status == Status::Aborted,
                ..Item::new(Kind::End, "")
            },
            _ => return,
        };
        self.add(run, item);
    }
}
