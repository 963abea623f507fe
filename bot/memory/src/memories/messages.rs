//! The raw layer: what people have said.

use chrono::{DateTime, FixedOffset, TimeDelta};
use vicky_core::{
    ConversationId, Excerpt, Occasion, Relation, UserId, UserMessage,
    notes::{Note, NoteChange, NoteId, NoteKind, NoteQuery, Scope},
    text::fingerprint,
};

use crate::{Memories, MemoryError, details::Details};

/// After such a pause, a message does not explain the next one.
const PAUSE: TimeDelta = TimeDelta::hours(1);
/// As far as a match reaches.
const GAP: u32 = 4;

/// The same for a message that is heard twice.
pub(super) fn key(
    id: Option<&str>,
    user: &UserId,
    said_at: DateTime<FixedOffset>,
    text: &str,
) -> String {
    match id {
        Some(id) => key_of_id(id),
        None => format!("#{:x}", fingerprint(&[user.as_str(), &said_at.to_rfc3339(), text])),
    }
}

/// The sign keeps a channel's ids apart from imported ones.
pub(super) fn key_of_id(id: &str) -> String {
    format!("#{id}")
}

pub(super) fn id_in_key(key: &str) -> Option<&str> {
    key.strip_prefix('#')
}

pub(super) fn is_own_words(message: &UserMessage) -> bool {
    !message.is_rewritten && !message.is_for_admins && message.occasion != Occasion::Reminder
}

fn note(
    chat: &ConversationId,
    id: Option<&str>,
    (user, name): (&UserId, &str),
    said_at: DateTime<FixedOffset>,
    text: &str,
) -> (Note, Details) {
    let mut note = Note::new(Scope::Chat(chat.clone()), NoteKind::Message, text);
    note.key = key(id, user, said_at, text);
    (note.owner, note.said_at, note.is_pending) = (Some(user.clone()), said_at, true);
    (note, Details { name: name.to_owned(), ..Details::default() })
}

pub(super) fn overheard(chat: &ConversationId, excerpt: &Excerpt) -> Option<(Note, Details)> {
    let Excerpt { id, user, name, sent_at, text, .. } =
        Some(excerpt).filter(|it| it.relation == Relation::Overheard)?;
    Some(note(chat, id.as_deref(), (user.as_ref()?, name), (*sent_at)?, text))
}

/// What was overheard before a message, and then the message itself if `with_itself`.
pub(super) fn notes_of(
    chat: &ConversationId,
    message: &UserMessage,
    with_itself: bool,
) -> Vec<(Note, Details)> {
    let UserMessage { id, speaker, sent_at, text, excerpts, .. } = message;
    let itself = with_itself
        .then(|| note(chat, id.as_deref(), (&speaker.id, &speaker.name), *sent_at, text));
    excerpts.iter().filter_map(|it| overheard(chat, it)).chain(itself).collect()
}

impl Memories {
    /// Gives the id of each, or none for one whose key is taken.
    pub(super) async fn keep_messages(
        &self,
        chat: &ConversationId,
        messages: Vec<(Note, Details)>,
    ) -> Result<Vec<Option<NoteId>>, MemoryError> {
        let last = self
            .store()
            .notes(&Scope::Chat(chat.clone()), NoteQuery::Last(NoteKind::Message))
            .await?;
        let (mut previous, mut change) = (last.first().map(|it| it.said_at), NoteChange::default());
        for (note, details) in messages {
            let is_after_pause =
                previous.replace(note.said_at).is_some_and(|it| (note.said_at - it).abs() > PAUSE);
            change.add.push(details.added_to(note, if is_after_pause { GAP } else { 0 }));
        }
        let ids = self.store().change(change).await?.unwrap_or_default();
        self.0.retriever.note_change();
        Ok(ids)
    }

    pub(super) async fn message(
        &self,
        chat: &ConversationId,
        key: String,
    ) -> Result<Option<Note>, MemoryError> {
        Ok(self
            .store()
            .notes(&Scope::Chat(chat.clone()), NoteQuery::Key(NoteKind::Message, key))
            .await?
            .pop())
    }
}
