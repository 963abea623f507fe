//! Erases from the results of tools. Tools list messages and memories as one JSON object on each line.

use serde::Deserialize;
use serde_json::{Value, json};

use super::selection::{Forgetting, Said};
use crate::{history::one_line, identity::UserId, store::NoteId};

/// A message or a memory in a result.
#[derive(Deserialize)]
struct Listed {
    #[serde(rename = "ref")]
    id: Option<String>,
    memory: Option<NoteId>,
    user: UserId,
    #[serde(default)]
    text: String,
}

/// The text before a line's JSON object, and that object.
fn split_line(line: &str) -> Option<(&str, Value)> {
    let (lead, json) = line.split_at_checked(line.find('{')?)?;
    Some((lead, serde_json::from_str(json).ok()?))
}

impl Forgetting {
    fn takes_listed(&self, listed: &Listed) -> bool {
        let id = listed.id.as_deref();
        let said =
            Said { user: Some(&listed.user), id, text: &listed.text, at_ms: self.until_ms() };
        // The agent's own messages are listed under its account.
        self.takes(said)
            || id.is_some_and(|id| self.takes_id(id, None))
            || listed.memory.is_some_and(|memory| self.memories.contains(&memory))
    }

    /// Looks at a result that was written at that time. Gives the senders of what goes in it.
    pub(crate) fn take_in_result(&mut self, result: &str, written_ms: i64) -> Vec<UserId> {
        let objects = result.lines().filter_map(split_line);
        let mut senders = Vec::new();
        for listed in objects.filter_map(|(_, object)| Listed::deserialize(object).ok()) {
            if self.takes_listed(&listed) {
                self.add_text(&listed.text, written_ms);
                senders.push(listed.user);
            }
        }
        senders
    }

    /// Removes the messages, memories and sentences that go, and says whether there were any.
    pub(crate) fn erase_from_result(&self, result: &mut String, written_ms: i64) -> bool {
        let lines = result.split('\n').filter_map(|line| self.rest_of_line(line, written_ms));
        let rest = Vec::from_iter(lines).join("\n");
        let has_changed = rest != *result;
        *result = rest;
        has_changed
    }

    fn rest_of_line(&self, line: &str, written_ms: i64) -> Option<String> {
        let Some((lead, mut object)) = split_line(line) else {
            // The last line of a long result is cut, and is then no longer JSON.
            let names = |user: &UserId| line.contains(&format!("\"user\":{},", json!(user)));
            let mut rest = line.to_owned();
            let is_emptied = self.remove_repeats(&mut rest, written_ms, None) && rest.is_empty();
            return (!is_emptied && !self.people.iter().any(names)).then_some(rest);
        };
        let listed = Listed::deserialize(&object).ok();
        if listed.as_ref().is_some_and(|listed| self.takes_listed(listed)) {
            return None;
        }
        let content = match listed {
            Some(_) => object.get_mut("text"),
            None => Some(&mut object),
        };
        let in_object = content.is_some_and(|it| self.remove_repeats_in_json(it, written_ms));
        let mut lead = lead.to_owned();
        let in_lead = self.remove_repeats(&mut lead, written_ms, None);
        Some(if in_object || in_lead { lead + &one_line(&object) } else { line.to_owned() })
    }
}
