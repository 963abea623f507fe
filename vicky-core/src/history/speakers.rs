//! Finds out whose words the stored history has.

use std::collections::HashMap;

use super::{PAGE, Record, pruning};
use crate::{
    agent::Agent,
    identity::{ConversationId, UserId},
    store::StoreError,
};

/// What one conversation's history has of one person.
///
/// [Unstable](crate#stability).
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SpeakerRecord {
    /// What they were last called. It is empty if only a summary may still hold their words.
    pub name: String,
    /// Their messages to the agent, and those that it has overheard or was quoted.
    pub messages: usize,
}

impl Agent {
    /// The conversations that have a stored history.
    ///
    /// [Unstable](crate#stability).
    pub async fn stored_conversations(&self) -> Result<Vec<ConversationId>, StoreError> {
        let (mut all, mut name) = (Vec::new(), String::new());
        while let Some((next, _)) = self.erasable_store()?.conversation_after(&name).await? {
            all.extend(next.parse::<ConversationId>());
            name = next;
        }
        Ok(all)
    }

    /// Everyone whose words are in any session of a conversation. It reads the whole history.
    ///
    /// [Unstable](crate#stability).
    pub async fn speakers_in(
        &self,
        conversation: &ConversationId,
    ) -> Result<HashMap<UserId, SpeakerRecord>, StoreError> {
        let pruned = pruning::people_of(self, conversation).await?.into_iter();
        let mut speakers: HashMap<_, _> = pruned.map(|id| (id, SpeakerRecord::default())).collect();
        let mut count = |user: &UserId, name: Option<&String>| {
            let speaker = speakers.entry(user.clone()).or_default();
            speaker.messages += 1;
            if let Some(name) = name.filter(|name| !name.is_empty()) {
                speaker.name.clone_from(name);
            }
        };
        let mut after = 0;
        loop {
            let page = self.erasable_store()?.entries_after(conversation, after, PAGE).await?;
            let Some(last) = page.last() else { return Ok(speakers) };
            after = last.id;
            for entry in &page {
                let Ok(Record::User(message)) = Record::read(entry) else { continue };
                for excerpt in &message.excerpts {
                    if let Some(sender) = excerpt.sender() {
                        count(sender, excerpt.provenance.is_none().then_some(&excerpt.name));
                    }
                }
                if !message.is_erased && !message.occasion.is_own() {
                    count(&message.speaker.id, Some(&message.speaker.name));
                }
            }
        }
    }
}
