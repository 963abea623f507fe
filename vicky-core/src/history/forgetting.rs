//! Takes what is forgotten out of a context.

use super::{History, Item, PAGE, Record};
use crate::{
    history::{Message, Step, UserMessage},
    identity::ConversationId,
    memory::Forgetting,
    store::{EntryId, Store, StoreError},
};

pub(super) const ERASED_MESSAGE: &str = "(This message has been erased.)";
const ERASED_ANSWER: &str = "(This answer has been erased.)";

/// Says whether there was anything to erase.
fn erase(message: &mut UserMessage, forgetting: &Forgetting) -> bool {
    let before = message.excerpts.len() + message.recalled.len();
    message.excerpts.retain(|it| !forgetting.covers_words(it.user.as_ref(), &it.text));
    message.recalled.retain(|it| !forgetting.covers_memory(it));
    let is_covered = forgetting.covers_words(Some(&message.speaker.id), &message.text);
    if is_covered {
        (message.text, message.images) = (ERASED_MESSAGE.to_owned(), Vec::new());
    }
    is_covered || before > message.excerpts.len() + message.recalled.len()
}

fn is_erased_answer(item: &Item) -> bool {
    matches!(&*item.message, Message::Assistant(step) if step.text == ERASED_ANSWER && step.calls.is_empty())
}

impl History {
    /// Takes in what another process has stored since, if that is nothing but forgettings.
    pub(super) async fn catch_up_on_forgettings(&mut self) -> Result<(), StoreError> {
        let newest = self.store.ancestors(&self.conversation, None, PAGE).await?;
        let known = newest.iter().position(|it| Some(it.id) == self.head).filter(|it| *it > 0);
        for entry in newest.iter().take(known.ok_or(StoreError::Conflict)?).rev() {
            match Record::read(entry)? {
                record @ Record::Forget(_) => self.apply(entry.id, record),
                _ => return Err(StoreError::Conflict),
            }
        }
        Ok(())
    }

    /// Whatever the model wrote after it had read such a thing may repeat it, and goes too.
    pub(super) fn forget(&mut self, forgetting: &Forgetting) {
        let begins_later = self.turns().next().is_none_or(|first| {
            matches!(&*first.message, Message::User(it) if it.sent_at.timestamp_millis() > forgetting.since_ms)
        });
        // It may have been in turns that have left, and so be in their summary and in any answer.
        let mut has_read = self.is_cut && begins_later;
        self.items.retain(|it| !(has_read && matches!(*it.message, Message::Summary(_))));
        for item in &mut self.items {
            item.change(|message| match message {
                Message::User(user) => {
                    has_read |= erase(user, forgetting)
                        || (forgetting.was_standing
                            && user.sent_at.timestamp_millis() >= forgetting.since_ms);
                }
                Message::Assistant(step) => {
                    has_read |=
                        step.calls.iter().any(|it| forgetting.covers_result(&it.outcome.text));
                    if has_read {
                        *step = Step {
                            text: ERASED_ANSWER.to_owned(),
                            is_spoken: false,
                            calls: Vec::new(),
                            replay: None,
                            knew_secrets: false,
                        };
                    }
                }
                Message::Notice(_) | Message::Summary(_) => {}
            });
        }
        self.items.dedup_by(|a, b| is_erased_answer(a) && is_erased_answer(b));
    }
}

/// Those that were stored while the conversation was on another branch than `path`, newest first.
pub(super) async fn forgettings_between(
    store: &dyn Store,
    conversation: &ConversationId,
    path: &[(EntryId, Record)],
) -> Result<Vec<(EntryId, Forgetting)>, StoreError> {
    let gaps = path.array_windows().map(|[newer, older]| older.0 + 1..newer.0);
    let (gaps, mut found) = (Vec::from_iter(gaps.filter(|gap| !gap.is_empty())), Vec::new());
    let (mut before, oldest) =
        (gaps.first().map(|it| it.end), gaps.last().map_or(0, |it| it.start));
    while let Some(end) = before.filter(|it| *it > oldest) {
        let page = store.landmarks(conversation, end, PAGE).await?;
        before = page.get(PAGE as usize - 1).map(|it| it.id);
        for entry in page.iter().filter(|it| gaps.iter().any(|gap| gap.contains(&it.id))) {
            if let Record::Forget(forgetting) = Record::read(entry)? {
                found.push((entry.id, forgetting));
            }
        }
    }
    Ok(found)
}
