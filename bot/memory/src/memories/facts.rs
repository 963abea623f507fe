//! The distilled layer: how a fact is stored, merged, superseded and shared.

use vicky_core::{
    ConversationId, UserId,
    notes::{Note, NoteChange, NoteId, NoteKind, NoteQuery, Scope},
    text::fingerprint,
};

use super::{NAMESPACE, expiry};
use crate::{
    Memories, MemoryError,
    details::{self, Details},
    pages::Pages,
    terms::words::plain,
};

pub(super) const MAX_FACT_CHARS: usize = 500;
/// Each is in every request of its owner's.
const MAX_PREFERENCES: usize = 8;
/// Of sources and of earlier notes, the newest are kept.
const MAX_LINKS: usize = 50;

/// A fact or a preference on its way into a chat's memory.
pub(super) struct Lesson {
    pub(super) note: Note,
    pub(super) details: Details,
    /// A fact that says the same.
    pub(super) same_as: Option<NoteId>,
    /// Facts that it makes untrue.
    pub(super) replaces: Vec<NoteId>,
}

impl Lesson {
    pub(super) fn new(chat: &ConversationId, kind: NoteKind, owner: &UserId, text: &str) -> Self {
        let mut note = Note::new(Scope::Chat(chat.clone()), kind, text.trim());
        let slot = super::preferences::slot_of(text).filter(|_| kind == NoteKind::Preference);
        note.key =
            slot.map_or_else(|| format!("{:x}", fingerprint(&[&plain(text)])), str::to_owned);
        note.owner = Some(owner.clone());
        let details = Details { confidence: 1.0, importance: 0.8, ..Details::default() };
        Self { note, details, same_as: None, replaces: Vec::new() }
    }
}

fn keep_newest<T: PartialEq>(links: &mut Vec<T>, more: impl IntoIterator<Item = T>) {
    for link in more {
        if !links.contains(&link) {
            links.push(link);
        }
    }
    links.drain(..links.len().saturating_sub(MAX_LINKS));
}

impl Details {
    fn merge(&mut self, new: Self) {
        keep_newest(&mut self.sources, new.sources);
        keep_newest(&mut self.earlier, new.earlier);
        keep_newest(&mut self.earlier_sources, new.earlier_sources);
        self.entities = details::labels(self.entities.drain(..).chain(new.entities));
        self.tags = details::labels(self.tags.drain(..).chain(new.tags));
        self.confidence = self.confidence.max(new.confidence);
        self.importance = self.importance.max(new.importance);
    }
}

impl Memories {
    /// Gives the note that now holds it, or none if one of its sources has been forgotten.
    /// Only its owner's own facts are merged with it or replaced, whatever a model has asked for.
    pub(super) async fn learn(
        &self,
        chat: &ConversationId,
        lesson: Lesson,
    ) -> Result<Option<Note>, MemoryError> {
        let Lesson { mut note, mut details, same_as, replaces } = lesson;
        let _learning = self.0.learning.lock().await;
        let known = self.facts(chat, note.owner.as_ref()).await?;
        let is_twin = |old: &&Note| match old.key == note.key && old.kind == note.kind {
            true => plain(&old.text) == plain(&note.text),
            false => same_as == Some(old.id),
        };
        let twin = known.iter().find(is_twin);
        let is_outdated = |old: &&Note| {
            let has_its_slot =
                old.key == note.key && old.scope == note.scope && old.kind == note.kind;
            twin != Some(old)
                && (has_its_slot || (replaces.contains(&old.id) && old.said_at <= note.said_at))
        };
        let mut change = NoteChange::default();
        change.requires.extend(details.sources.iter().map(|it| it.id).chain(twin.map(|it| it.id)));
        for old in known.iter().filter(is_outdated) {
            let Details { mut sources, earlier, .. } = Details::of(old);
            sources
                .retain(|it| Some(&it.user) == old.owner.as_ref() && !details.sources.contains(it));
            // The old words would bring the old fact back. Those that wait to be distilled may say more.
            let ids = NoteQuery::Ids(
                sources.iter().filter(|_| old.kind == NoteKind::Fact).map(|it| it.id).collect(),
            );
            let stale =
                self.store().notes(&note.scope, ids).await?.into_iter().filter(|it| !it.is_pending);
            change.remove.extend(stale.map(|it| it.id).chain([old.id]));
            keep_newest(&mut details.earlier, earlier.into_iter().chain([old.id]));
            keep_newest(&mut details.earlier_sources, sources);
        }
        if let Some(twin) = twin {
            let mut merged = Details::of(twin);
            merged.merge(details);
            change.rewrite.push(merged.written_to(twin));
            change.touch.push(twin.id);
            return Ok(self.store().change(change).await?.map(|_| twin.clone()));
        }
        let peers = known.iter().filter(|it| {
            it.kind == note.kind && it.scope == note.scope && !change.remove.contains(&it.id)
        });
        let surplus = self.surplus(note.kind, &Vec::from_iter(peers));
        change.remove.extend(surplus);
        change.add.push(details.added_to(note.clone(), 0));
        let Some(Some(id)) = self.store().change(change).await?.and_then(|mut ids| ids.pop())
        else {
            return Ok(None);
        };
        (note.id, note.details) = (id, serde_json::to_string(&details).unwrap_or_default());
        self.0.retriever.note_change();
        Ok(Some(note))
    }

    /// Those of `peers` that must go to make room for one more.
    pub(super) fn surplus(&self, kind: NoteKind, peers: &[&Note]) -> Vec<NoteId> {
        let settings = self.settings();
        match if kind == NoteKind::Preference { MAX_PREFERENCES } else { settings.max_per_user } {
            0 => Vec::new(),
            most => expiry::lightest(peers, (peers.len() + 1).saturating_sub(most), &settings),
        }
    }

    /// Moves a fact of `owner`'s from a chat to wherever they speak. Gives its new id.
    pub(super) async fn share(
        &self,
        chat: &ConversationId,
        owner: &UserId,
        id: NoteId,
    ) -> Result<Option<NoteId>, MemoryError> {
        let _learning = self.0.learning.lock().await;
        let (found, shared) = (
            self.facts(chat, Some(owner)).await?.into_iter().find(|it| it.id == id),
            Scope::person(chat, owner),
        );
        let Some(mut note) = found else { return Ok(None) };
        if note.scope == shared {
            return Ok(Some(id));
        }
        let mut details = Details::of(&note);
        keep_newest(&mut details.earlier, [id]);
        (note.scope, details.home) = (shared, Some(chat.to_string()));
        let peers = Pages::new(self.store(), &note.scope, note.kind).all().await?;
        let (twins, peers): (Vec<_>, Vec<_>) = peers.iter().partition(|it| it.key == note.key);
        keep_newest(&mut details.earlier, twins.iter().map(|it| it.id));
        let mut change = NoteChange::default();
        change.requires.push(id);
        change.remove.extend(
            twins.iter().map(|it| it.id).chain(self.surplus(note.kind, &peers)).chain([id]),
        );
        self.note_shown(chat, [&note]).await?;
        change.add.push(details.added_to(note, 0));
        let added = self.store().change(change).await?;
        self.0.retriever.note_change();
        Ok(added.and_then(|mut ids| ids.pop()).flatten())
    }

    pub(super) async fn shared_from(
        &self,
        chat: &ConversationId,
    ) -> Result<Vec<Note>, MemoryError> {
        let (mut shared, home) = (Vec::new(), Some(chat.to_string()));
        for (scope, _) in self.store().scopes().await? {
            for kind in [NoteKind::Fact, NoteKind::Preference]
                .into_iter()
                .filter(|_| matches!(scope, Scope::Person { .. }))
            {
                let facts = Pages::new(self.store(), &scope, kind).all().await?;
                shared.extend(facts.into_iter().filter(|it| Details::of(it).home == home));
            }
        }
        Ok(shared)
    }

    /// Records that shared facts are about to enter a chat's context, which a forgetting must then reach.
    pub(super) async fn note_shown<'a>(
        &self,
        chat: &ConversationId,
        notes: impl IntoIterator<Item = &'a Note>,
    ) -> Result<(), MemoryError> {
        let shared = notes.into_iter().find(|it| matches!(it.scope, Scope::Person { .. }));
        match shared.map(|it| shown_prefix(&it.scope) + &chat.to_string()) {
            Some(key) => Ok(self.0.state.swap(NAMESPACE, &key, None, Some("")).await.map(drop)?),
            None => Ok(()),
        }
    }

    pub(super) async fn chats_shown(
        &self,
        shared: &Scope,
    ) -> Result<Vec<ConversationId>, MemoryError> {
        let prefix = shown_prefix(shared);
        let rows = self.0.state.list(NAMESPACE, &prefix).await?;
        Ok(rows.iter().filter_map(|(key, _)| key.strip_prefix(&prefix)?.parse().ok()).collect())
    }
}

fn shown_prefix(shared: &Scope) -> String {
    format!("shown {shared}\n")
}
