//! Erases from the messages that wait to be sent.

use std::time::Duration;

use chrono::Utc;
use vicky_core::{ConversationId, Segment, StoreError, forgetting::Forgetting};

use super::{Outbox, Payload};
use crate::log::Addressee;

/// A send that is in flight cannot be changed, so it gets this many pauses to end.
const MAX_PAUSES: u32 = 40;
const PAUSE: Duration = Duration::from_millis(50);

enum Fate {
    Stays,
    Changes(Box<Payload>),
    Goes,
}

fn fate_of(json: &str, written_ms: i64, forgetting: &Forgetting) -> Fate {
    let Ok(mut payload) = serde_json::from_str::<Payload>(json) else { return Fate::Stays };
    let addressee = Addressee::of(&payload);
    if payload.question.is_some() && payload.question == forgetting.request {
        return Fate::Stays;
    }
    if addressee.goes(forgetting, written_ms) {
        return Fate::Goes;
    }
    let (mut segments, mut has_repeats) = (payload.content.segments().to_vec(), false);
    for segment in &mut segments {
        if let Segment::Text(text) = segment {
            has_repeats |= forgetting.remove_repeats(text, written_ms, addressee.user.as_ref());
        }
    }
    payload.content = segments.into();
    match has_repeats {
        false => Fate::Stays,
        // Nobody may approve a call of which they are shown only a part.
        true if payload.content.is_blank() || payload.approval_code.is_some() => Fate::Goes,
        true => Fate::Changes(Box::new(payload)),
    }
}

impl Outbox {
    /// Gives up the answers to what goes, and takes the repeats out of the other messages.
    pub(crate) async fn erase(
        &self,
        chat: &ConversationId,
        forgetting: &Forgetting,
    ) -> Result<(), StoreError> {
        self.flush().await;
        for _ in 0..MAX_PAUSES {
            if self.redact_rows(chat, forgetting).await? == 0 {
                break;
            }
            tokio::time::sleep(PAUSE).await;
        }
        Ok(())
    }

    /// Gives the number of rows that had to change. Those that are being sent still have to.
    async fn redact_rows(
        &self,
        chat: &ConversationId,
        forgetting: &Forgetting,
    ) -> Result<usize, StoreError> {
        let mut count = 0;
        for backlog in self.store.backlogs().await? {
            if backlog.conversation != *chat {
                continue;
            }
            for row in self.store.waiting(chat, &backlog.route, u32::MAX).await? {
                let json = match row.payload {
                    Some(json) => json,
                    None => self.store.payload(row.seq).await?.unwrap_or_default(),
                };
                let rest =
                    match fate_of(&json, (Utc::now() - row.age).timestamp_millis(), forgetting) {
                        Fate::Stays => continue,
                        Fate::Goes => None,
                        Fate::Changes(payload) => {
                            Some(serde_json::to_string(&payload).map_err(StoreError::backend)?)
                        }
                    };
                self.store.redact(row.seq, rest.as_deref()).await?;
                count += 1;
            }
        }
        Ok(count)
    }
}
