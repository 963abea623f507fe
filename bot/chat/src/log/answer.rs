//! A message of the bot's, with whom each of its parts answers.

use serde::{Deserialize, Serialize};
use vicky_core::{UserId, forgetting::Forgetting};

use crate::outbox::Payload;

/// Whom one part of a message answers. The answers of several commands may share a message.
/// This is stored: add fields, and never rename one.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Addressee {
    pub(crate) user: Option<UserId>,
    /// The platform's id of the message that it answers.
    pub(crate) question: Option<String>,
    /// The id that its sender has given it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) own_id: Option<String>,
    /// How many lines of the text are this part's. The last part has all that is left.
    lines: usize,
}

impl Addressee {
    pub(crate) fn of(payload: &Payload) -> Self {
        Self {
            user: payload.asker.as_deref().map(Into::into),
            question: payload.question.clone(),
            own_id: payload.own_id.clone(),
            lines: payload.content.to_string().split('\n').count(),
        }
    }

    /// Whether the part goes as a whole, if it was written at that time.
    pub(crate) fn goes(&self, forgetting: &Forgetting, written_ms: i64) -> bool {
        let is_forgotten = |user: &UserId| forgetting.takes_all_of(user);
        // A person's question may be older than the chat log, or a reminder may have none.
        self.question.as_ref().is_some_and(|id| forgetting.takes_answers_to(id, self.user.as_ref()))
            || (written_ms <= forgetting.until_ms() && self.user.as_ref().is_some_and(is_forgotten))
    }
}

#[derive(Clone, PartialEq)]
pub(crate) struct Answer {
    pub(crate) text: String,
    pub(crate) addressees: Vec<Addressee>,
}

impl Answer {
    /// What is left of it, if it was sent at that time. That may be no text at all.
    pub(crate) fn without(&self, forgetting: &Forgetting, sent_ms: i64) -> Self {
        let (mut lines, mut texts, mut addressees) =
            (self.text.split('\n'), Vec::new(), Vec::new());
        let nobody = [Addressee::default()];
        let parts = if self.addressees.is_empty() { &nobody } else { self.addressees.as_slice() };
        let mut has_changed = false;
        for (number, addressee) in (1..).zip(parts) {
            let count = if number == parts.len() { usize::MAX } else { addressee.lines };
            let mut text = Vec::from_iter(lines.by_ref().take(count)).join("\n");
            if addressee.goes(forgetting, sent_ms) {
                has_changed = true;
                continue;
            }
            has_changed |= forgetting.remove_repeats(&mut text, sent_ms, addressee.user.as_ref());
            if !text.is_empty() {
                addressees.push(Addressee { lines: text.split('\n').count(), ..addressee.clone() });
                texts.push(text);
            }
        }
        if has_changed { Self { text: texts.join("\n"), addressees } } else { self.clone() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shared_message_loses_only_the_answers_to_the_forgotten_person() {
        let part = |user: &str, lines| Addressee {
            user: Some(user.into()),
            question: None,
            lines,
            own_id: None,
        };
        let text = "Ann: day 3\nBob: day 1\nwelcome\nAnn: rank 1\nCy: day 9".to_owned();
        let addressees = vec![part("a", 1), part("b", 2), part("a", 1), part("c", 1)];
        let mut forgetting = Forgetting::default();
        forgetting.people.insert("a".into());
        let rest = Answer { text, addressees }.without(&forgetting, 0);
        assert_eq!(rest.text, "Bob: day 1\nwelcome\nCy: day 9");
        assert!(rest.addressees == [part("b", 2), part("c", 1)]);
    }
}
