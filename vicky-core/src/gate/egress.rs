//! Decides whether a call could carry data out on the orders of a text that the model has read.
//!
//! Such a call changes nothing, so it is not risky by itself. But a page can tell the model to put
//! what an admin's turn knows into an address, and whoever serves that address then has it.

use std::sync::Arc;

use serde_json::Value;

use super::address::{TypedText, addresses_in, texts_in};
use crate::{
    agent::exchange::Exchange,
    attachments::{Excerpt, Relation},
    history::{Message, UserMessage},
    identity::UserId,
    inbound::Occasion,
    tool::{Egress, ToolSpec},
};

const MAX_SMALL_NUMBER: u64 = 31;

/// Why a call could carry data out.
#[derive(Clone, Copy)]
pub(crate) enum Leak {
    UntypedAddress,
    Network,
}

/// What stands behind a call in an admin's turn that has foreign text.
pub(super) struct Background<'a> {
    pub(super) exchange: &'a Exchange,
    /// What the model had read when it made the call. A command, a hook or a job has no context.
    pub(super) context: Option<&'a [Arc<Message>]>,
    /// Whether the tool that makes this call has itself taken in foreign text.
    pub(super) caller_has_read: bool,
}

impl Background<'_> {
    pub(super) fn leak(&self, tool: &ToolSpec, arguments: &Value) -> Option<Leak> {
        let addresses = match tool.egress {
            Egress::None => return None,
            Egress::AsUrl => texts_in(arguments),
            // Code has chosen these arguments, and code takes no orders from a page.
            _ if self.context.is_none() => return None,
            Egress::AsAddress => texts_in(arguments),
            Egress::ToAddresses | Egress::ToFixedHosts | Egress::Anywhere => {
                addresses_in(arguments)
            }
        };
        if !addresses.is_empty() {
            let typed = self.typed_text();
            if !addresses.iter().all(|address| typed.has(address)) {
                return Some(Leak::UntypedAddress);
            }
        }
        let leaks = match tool.egress {
            Egress::Anywhere => self.has_outside_text(None),
            Egress::ToFixedHosts if self.has_outside_text(Some(&tool.name)) => {
                !self.is_scheduled(arguments)
            }
            Egress::ToFixedHosts => {
                self.has_outside_text(None)
                    && !are_typed(arguments, &self.typed_or_sent(&tool.name))
            }
            _ => false,
        };
        leaks.then_some(Leak::Network)
    }

    fn messages(&self) -> impl Iterator<Item = &Message> {
        self.context.into_iter().flatten().map(|message| &**message)
    }

    /// Whether there is more than chatter, leaving aside the results of the tool `except`.
    fn has_outside_text(&self, except: Option<&str>) -> bool {
        let speaker = &self.exchange.inbound.speaker.id;
        self.caller_has_read
            || self.messages().any(|message| has_outside_text(message, speaker, except))
    }

    /// Whether a task that is due names all of `arguments`, as "say the weather in Oslo" does. Its
    /// admin has allowed those words, and is not there to be asked.
    fn is_scheduled(&self, arguments: &Value) -> bool {
        let Exchange { inbound, delegation, .. } = self.exchange;
        let mut task = TypedText::default();
        task.add(&inbound.text);
        inbound.occasion == Occasion::Reminder
            && delegation.is_none()
            && are_typed(arguments, &task)
    }

    /// The speaker's own words, and those that this tool has already carried out.
    fn typed_or_sent(&self, tool: &str) -> TypedText {
        let mut known = self.typed_text();
        for message in self.messages() {
            let Message::Assistant(step) = message else { continue };
            let sent = step.calls.iter().filter(|it| it.call.name == tool && !it.outcome.is_error);
            sent.flat_map(|it| texts_in(&it.call.arguments)).for_each(|text| known.add(&text));
        }
        known
    }

    /// The speaker's own words. Recalled memory, summaries and a sub-agent's task are never among
    /// them after foreign text, because a model has written those.
    pub(super) fn typed_text(&self) -> TypedText {
        let Exchange { inbound, delegation, .. } = self.exchange;
        let speaker = &inbound.speaker.id;
        let mut typed = delegation.as_ref().map(|work| work.typed.clone()).unwrap_or_default();
        // An admin's task was shown to them before it was scheduled. In a context that a client has
        // supplied, only the earlier answers are foreign.
        let is_vouched_for = inbound.occasion == Occasion::Reminder || inbound.has_own_context();
        if !inbound.foreign || (is_vouched_for && delegation.is_none()) {
            typed.add(&inbound.text);
        }
        // To quote a link is to point at it, but after a page only the speaker's own words count.
        let quotes_count = !self.has_outside_text(None);
        for message in self.messages() {
            let Message::User(said) = message else { continue };
            let is_speakers = said.speaker.id == *speaker;
            if is_speakers && !said.is_rewritten {
                typed.add(&said.text);
            }
            for excerpt in said.excerpts.iter().filter(|excerpt| is_chat_message(excerpt)) {
                // The agent's own messages have no sender. A model has written them, and one may
                // be the very request that the speaker is refusing.
                let is_pointed_at = is_speakers
                    && excerpt.relation == Relation::Quoted
                    && excerpt.sender().is_some();
                if excerpt.user.as_ref() == Some(speaker) || (is_pointed_at && quotes_count) {
                    typed.add(&excerpt.text);
                }
            }
        }
        typed
    }
}

/// Whether each argument is in `typed`, or has no room for data, as a number of days has not.
fn are_typed(arguments: &Value, typed: &TypedText) -> bool {
    arguments.as_object().into_iter().flat_map(|fields| fields.values()).all(|field| match field {
        Value::String(text) => typed.has(text.trim()),
        Value::Number(number) => number.as_u64().is_some_and(|number| number <= MAX_SMALL_NUMBER),
        Value::Bool(_) | Value::Null => true,
        Value::Array(_) | Value::Object(_) => false,
    })
}

fn is_chat_message(excerpt: &Excerpt) -> bool {
    matches!(excerpt.relation, Relation::Overheard | Relation::Quoted)
}

/// Whether `message` holds a page, a file, a picture or a tool's foreign result, or something that a
/// model may have written after reading one. It needs no mark beyond those that every release stores.
fn has_outside_text(message: &Message, speaker: &UserId, except: Option<&str>) -> bool {
    match message {
        Message::User(UserMessage { is_rewritten, images, excerpts, recalled, .. }) => {
            *is_rewritten
                || !images.is_empty()
                || !excerpts.iter().all(is_chat_message)
                || recalled.iter().any(|memory| memory.is_foreign)
        }
        Message::Assistant(step) => step
            .calls
            .iter()
            .any(|answered| answered.outcome.foreign && except != Some(&answered.call.name)),
        other => other.is_foreign_to(speaker),
    }
}
