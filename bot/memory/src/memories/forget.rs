//! Erases memories, and has the agent erase the same from everywhere else.

use std::{collections::HashSet, sync::Arc};

use async_trait::async_trait;
use futures_util::future::try_join_all;
use vicky_core::{
    Agent, ConversationId, StoreError, UserId,
    forgetting::{Eraser, Erasing, ErasingJob, Forgetting, Said},
    notes::{Note, NoteKind, Scope},
};

use super::messages;
use crate::{
    Memories, MemoryError, Selection,
    details::{Details, Source},
    pages::{self, Pages},
};

/// Notes that have been deleted, while the agent is still erasing the rest.
pub(super) struct Erasure {
    pub(super) notes: Vec<Note>,
    jobs: Vec<Erasing>,
}

impl Erasure {
    /// Waits for the agent. Gives the number of facts and messages, wherever those were found.
    pub(super) async fn finish(self) -> Result<usize, MemoryError> {
        let jobs = try_join_all(self.jobs).await?;
        let keys: HashSet<&str> = self.notes.iter().map(|note| note.key.as_str()).collect();
        let marks: HashSet<u64> =
            self.notes.iter().filter_map(Source::of).map(|source| source.mark).collect();
        let is_no_note = |(id, mark): &(&str, u64)| {
            !keys.contains(messages::key_of_id(id).as_str()) && !marks.contains(mark)
        };
        let mut count = self.notes.len();
        for forgetting in jobs {
            count += forgetting.found().filter(is_no_note).count();
        }
        Ok(count)
    }
}

/// What a selection takes besides the notes that it finds.
pub(super) fn forgetting_for(owner: Option<&UserId>, selection: &Selection) -> Forgetting {
    let mut forgetting = Forgetting::default();
    forgetting.owner = owner.cloned();
    match selection {
        Selection::All => {
            forgetting.people.extend(owner.cloned());
            forgetting.takes_everyone = owner.is_none();
        }
        Selection::Words(words) => forgetting.set_words(words),
        Selection::Ids(_) | Selection::Imported(_) => {}
    }
    forgetting
}

impl Memories {
    /// Erases from a chat: anyone's things, or `owner`'s there and the facts that they have shared.
    /// With a fact go its owner's messages that say it, and with a message the facts that came from
    /// it. Gives the number of facts and messages, once the database's files hold none of them.
    ///
    /// It waits for the chat's turns, so a tool must not await it.
    pub async fn forget(
        &self,
        agent: &Agent,
        chat: &ConversationId,
        owner: Option<&UserId>,
        selection: &Selection,
    ) -> Result<usize, MemoryError> {
        let count = self.forget_without_purge(agent, chat, owner, selection).await?;
        agent.purge().await?;
        Ok(count)
    }

    /// Like [`Memories::forget`], but the files are purged later.
    pub async fn forget_without_purge(
        &self,
        agent: &Agent,
        chat: &ConversationId,
        owner: Option<&UserId>,
        selection: &Selection,
    ) -> Result<usize, MemoryError> {
        let forgetting = forgetting_for(owner, selection);
        let until_ms = forgetting.until_ms();
        let found = self.select(agent, chat, owner, selection).await?;
        if found.is_empty() && matches!(selection, Selection::Ids(_) | Selection::Imported(_)) {
            return Ok(0);
        }
        let mut count =
            self.erase_notes(agent, chat, found, forgetting, None).await?.finish().await?;
        // The turns that it has waited for may have stored the same again.
        let mut again = self.select(agent, chat, owner, selection).await?;
        again.retain(|note| note.said_at.timestamp_millis() <= until_ms);
        if !again.is_empty() {
            let erasure = self.erase_notes(agent, chat, again, Forgetting::default(), None).await?;
            count += erasure.finish().await?;
        }
        Ok(count)
    }

    /// `asking` is the message that asks for it, which tends to repeat what is to go.
    pub(super) async fn erase_notes(
        &self,
        agent: &Agent,
        chat: &ConversationId,
        found: Vec<Note>,
        forgetting: Forgetting,
        asking: Option<Note>,
    ) -> Result<Erasure, MemoryError> {
        let mut notes = self.with_their_messages(chat, found).await?;
        notes.extend(asking);
        let notes = self.with_all_derived(chat, notes).await?;
        let mut jobs = self.forget_in_other_chats(agent, chat, &notes).await?;
        jobs.push(agent.forget(chat, with_notes(forgetting, chat, &notes)).await?);
        self.delete(chat, notes.clone()).await?;
        let jobs = try_join_all(jobs.into_iter().map(ErasingJob::start)).await?;
        Ok(Erasure { notes, jobs })
    }

    /// Stores a job for each other chat that these notes come from, or have been shown in. That must
    /// come before the notes go, because after a crash nothing else would know of them.
    async fn forget_in_other_chats(
        &self,
        agent: &Agent,
        chat: &ConversationId,
        notes: &[Note],
    ) -> Result<Vec<ErasingJob>, MemoryError> {
        let (mut others, mut jobs) = (HashSet::new(), Vec::new());
        for scope in HashSet::<&Scope>::from_iter(notes.iter().map(|note| &note.scope)) {
            match scope {
                Scope::Chat(home) => _ = others.insert(home.clone()),
                shared => others.extend(self.chats_shown(shared).await?),
            }
        }
        others.remove(chat);
        for other in others {
            jobs.push(
                agent.forget(&other, with_notes(Forgetting::default(), &other, notes)).await?,
            );
        }
        Ok(jobs)
    }

    /// Deletes a message that was taken back, and the facts that came from it.
    pub(super) async fn withdraw(
        &self,
        agent: &Agent,
        chat: &ConversationId,
        id: &str,
        forgetting: &mut Forgetting,
    ) -> Result<(), MemoryError> {
        let found = Vec::from_iter(self.message(chat, messages::key_of_id(id)).await?);
        let notes = self.with_all_derived(chat, found).await?;
        forgetting.memories.extend(notes.iter().map(|note| note.id));
        let jobs = self.forget_in_other_chats(agent, chat, &notes).await?;
        self.delete(chat, notes).await?;
        for job in jobs {
            // Another chat's queue must not hold up this one.
            drop(job.start().await?);
        }
        Ok(())
    }

    /// What came from them goes last, because until they are gone more can.
    pub(super) async fn delete(
        &self,
        chat: &ConversationId,
        notes: Vec<Note>,
    ) -> Result<(), MemoryError> {
        let ids: HashSet<_> = notes.iter().map(|it| it.id).collect();
        pages::remove(self.store(), &Vec::from_iter(ids.iter().copied())).await?;
        let derived = self.with_all_derived(chat, notes).await?.into_iter().map(|it| it.id);
        Ok(pages::remove(self.store(), &Vec::from_iter(derived.filter(|it| !ids.contains(it))))
            .await?)
    }
}

/// Deletes the facts of other people that a model has made of what goes.
#[async_trait]
impl Eraser for Memories {
    async fn erase(
        &self,
        _: &Agent,
        chat: &ConversationId,
        forgetting: &Arc<Forgetting>,
    ) -> Result<(), StoreError> {
        let (scope, mut ids) = (Scope::Chat(chat.clone()), Vec::new());
        let is_retold = |fact: &&Note| {
            let written_ms = fact.said_at.timestamp_millis();
            forgetting.remove_from_stored(&mut fact.text.clone(), written_ms, fact.owner.as_ref())
                && Details::of(fact).is_foreign
        };
        for kind in [NoteKind::Fact, NoteKind::Preference] {
            let mut pages = Pages::new(self.store(), &scope, kind);
            while let Some(page) = pages.next().await? {
                ids.extend(page.iter().filter(is_retold).map(|fact| fact.id));
            }
        }
        pages::remove(self.store(), &ids).await
    }
}

fn with_notes(mut forgetting: Forgetting, chat: &ConversationId, notes: &[Note]) -> Forgetting {
    for note in notes {
        if !matches!(&note.scope, Scope::Chat(home) if home != chat) {
            add_note(&mut forgetting, note);
        }
    }
    forgetting
}

/// Has the copies of a note go, and the messages of its owner's that it came from.
fn add_note(forgetting: &mut Forgetting, note: &Note) {
    let (is_message, said_ms) = (note.kind == NoteKind::Message, note.said_at.timestamp_millis());
    forgetting.note_time(said_ms);
    if is_message && note.owner.as_ref().is_some_and(|owner| forgetting.takes_all_of(owner)) {
        return;
    }
    let Details { sources, earlier, earlier_sources, .. } = Details::of(note);
    let itself = Source::of(note).filter(|_| is_message);
    for source in sources.into_iter().chain(earlier_sources).chain(itself) {
        if Some(&source.user) == note.owner.as_ref() {
            forgetting.note_time(source.said_ms);
            forgetting.messages.insert(source.mark);
            forgetting.memories.insert(source.id);
        }
    }
    forgetting.memories.extend(earlier.into_iter().chain([note.id]));
    if is_message {
        let (user, id) = (note.owner.as_ref(), messages::id_in_key(&note.key));
        forgetting.take_in(Said { user, id, text: &note.text, at_ms: said_ms });
    } else {
        forgetting.add_text(&note.text, said_ms);
    }
}
