//! How far a turn had got when its process ended.

use std::time::Duration;

use super::{History, Message, PAGE, Record, UserMessage};
use crate::{inbound::Inbound, store::StoreError};

pub(crate) enum Interruption<'a> {
    /// Its message is not in the context.
    None,
    /// Its message entered another turn.
    Joined,
    /// Its last message, and whether another turn has begun since.
    Reached(&'a Message, bool),
}

impl UserMessage {
    /// A resumed message gets its time, id and speaker from its row or its saved burst, so they
    /// match exactly.
    fn is(&self, inbound: &Inbound) -> bool {
        (self.sent_at, &self.id, &self.speaker.id)
            == (inbound.sent_at, &inbound.id, &inbound.speaker.id)
    }
}

/// What the store has of a message that is not in the context.
pub(crate) enum Stored {
    Nothing,
    /// Its turn has left the context since, with a new session or a cut.
    Turn,
    /// Its turn has failed, and was taken back.
    RetractedTurn,
}

impl History {
    /// Looks for the message among the entries of the last `within`, on any branch and in any session.
    pub(crate) async fn find_stored(
        &self,
        inbound: &Inbound,
        within: Duration,
    ) -> Result<Stored, StoreError> {
        let oldest = (chrono::Utc::now() - within).timestamp_millis();
        let (mut next, mut retracted) = (self.head.unwrap_or(0), Vec::new());
        while next > 0 {
            let (first, page) =
                (next, self.store.ancestors(&self.conversation, Some(next), PAGE).await?);
            // Only pruning leaves gaps among the ids, and it takes nothing recent.
            if page.is_empty() {
                break;
            }
            // Where the path skips entries, the next page begins with those.
            for entry in page {
                if entry.id != next {
                    break;
                }
                if entry.created_ms < oldest {
                    return Ok(Stored::Nothing);
                }
                match Record::read(&entry)? {
                    Record::Retract { from } => retracted.push(from),
                    Record::User(message) if message.is(inbound) => {
                        let is_retracted = retracted.contains(&entry.id);
                        return Ok(if is_retracted { Stored::RetractedTurn } else { Stored::Turn });
                    }
                    _ => {}
                }
                next -= 1;
            }
            next = next.min(first - 1);
        }
        Ok(Stored::Nothing)
    }

    pub(crate) fn progress_of(&self, inbound: &Inbound) -> Interruption<'_> {
        let is_its_own = |message: &Message| matches!(message, Message::User(it) if it.is(inbound));
        let start = self.items.iter().rposition(|it| is_its_own(&it.message));
        let Some((first, rest)) = start.and_then(|it| self.items.get(it..)?.split_first()) else {
            return Interruption::None;
        };
        let length = rest.iter().take_while(|it| !it.opens_turn()).count();
        let last = rest.iter().take(length).next_back().unwrap_or(first);
        if first.opens_turn() {
            Interruption::Reached(&last.message, length < rest.len())
        } else {
            Interruption::Joined
        }
    }
}
