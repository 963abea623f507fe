//! Finds what is to be forgotten, with what it came from and what came from it.

use std::collections::HashSet;

use vicky_core::{
    Agent, ConversationId, Message, Role, UserId,
    notes::{Note, NoteId, NoteKind, NoteQuery, Scope},
};

use super::{messages, scopes};
use crate::{
    Memories, MemoryError, Query,
    details::{Details, Source, start_of},
    pages::Pages,
    terms::{self, words},
};

pub(super) const ALL_KINDS: [NoteKind; 3] =
    [NoteKind::Message, NoteKind::Fact, NoteKind::Preference];
/// A message says a fact, though it is not its source, if one has this share of the other's terms.
const SAME_MATTER: f32 = 0.6;

/// Which memories of a chat to erase.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Selection {
    /// All.
    All,
    /// Those with these numbers.
    Ids(Vec<NoteId>),
    /// The messages that were imported with these ids.
    Imported(Vec<String>),
    /// Those that hold all of these words.
    Words(String),
}

/// It lets other chats go on, because there may be thousands to look through.
async fn terms_of(note: &Note) -> HashSet<String> {
    tokio::task::yield_now().await;
    words::terms(&start_of(&note.text, terms::MAX_CHARS)).into_iter().collect()
}

fn is_the_same_matter(fact: &HashSet<String>, message: &HashSet<String>) -> bool {
    let common = fact.intersection(message).count() as f32;
    common > SAME_MATTER * fact.len() as f32
        || (common > 1.0 && common > SAME_MATTER * message.len() as f32)
}

/// The messages in the context or on their way there, as notes with no id. Memory may have let them go long ago.
async fn in_context(agent: &Agent, chat: &ConversationId) -> Result<Vec<Note>, MemoryError> {
    let context = agent.history(chat, Role::Member).await?;
    let said = context.iter().flat_map(|message| match &**message {
        Message::User(user) => messages::notes_of(chat, user, !user.is_erased),
        _ => Vec::new(),
    });
    let unseen = agent.overheard(chat);
    Ok(said
        .chain(unseen.iter().filter_map(|it| messages::overheard(chat, it)))
        .map(|(note, _)| note)
        .collect())
}

impl Memories {
    pub(super) async fn select(
        &self,
        agent: &Agent,
        chat: &ConversationId,
        owner: Option<&UserId>,
        selection: &Selection,
    ) -> Result<Vec<Note>, MemoryError> {
        let mut found = Vec::new();
        match selection {
            Selection::All | Selection::Words(_) => {
                found = self.notes(chat, owner, &ALL_KINDS).await?;
                let kept: HashSet<String> = found.iter().map(|it| it.key.clone()).collect();
                found.extend(
                    in_context(agent, chat).await?.into_iter().filter(|it| !kept.contains(&it.key)),
                );
            }
            Selection::Ids(ids) => {
                for scope in scopes(chat, owner) {
                    found.extend(self.store().notes(&scope, NoteQuery::Ids(ids.clone())).await?);
                }
                if owner.is_none() {
                    let shared = self.shared_from(chat).await?.into_iter();
                    found.extend(shared.filter(|fact| ids.contains(&fact.id)));
                }
            }
            Selection::Imported(keys) => {
                for key in keys {
                    found.extend(self.message(chat, key.clone()).await?);
                }
            }
        }
        found.retain(|note| owner.is_none() || note.owner.as_ref() == owner);
        if let Selection::Words(text) = selection {
            let wanted = HashSet::from_iter(words::terms(&Query::new(text, 0).text));
            for note in std::mem::take(&mut found).into_iter().filter(|_| !wanted.is_empty()) {
                found.extend(wanted.is_subset(&terms_of(&note).await).then_some(note));
            }
        }
        Ok(found)
    }

    /// Adds the messages in which each fact's owner has said it.
    pub(super) async fn with_their_messages(
        &self,
        chat: &ConversationId,
        mut notes: Vec<Note>,
    ) -> Result<Vec<Note>, MemoryError> {
        let (mut facts, mut places) = (Vec::new(), HashSet::new());
        for fact in notes.iter().filter(|it| it.kind != NoteKind::Message) {
            let Details { home, sources, earlier_sources, .. } = Details::of(fact);
            let sources = [sources, earlier_sources].concat();
            let homes =
                sources.iter().map(|it| &it.chat).chain(&home).filter_map(|it| it.parse().ok());
            places.extend(homes.chain([chat.clone()]).map(|home| (home, fact.owner.clone())));
            facts.push((fact.owner.clone(), sources, terms_of(fact).await));
        }
        for (home, owner) in places {
            for message in self.notes(&home, owner.as_ref(), &[NoteKind::Message]).await? {
                let said = terms_of(&message).await;
                let says_one = facts.iter().filter(|(its_owner, ..)| *its_owner == owner).any(
                    |(_, sources, terms)| {
                        sources.iter().any(|it| it.id == message.id)
                            || is_the_same_matter(terms, &said)
                    },
                );
                notes.extend(says_one.then_some(message));
            }
        }
        Ok(notes)
    }

    /// Adds the facts that came from these messages, and leaves each note once.
    pub(super) async fn with_all_derived(
        &self,
        chat: &ConversationId,
        mut notes: Vec<Note>,
    ) -> Result<Vec<Note>, MemoryError> {
        let messages = notes.iter().filter(|it| it.kind == NoteKind::Message);
        let ids: HashSet<NoteId> = messages.clone().map(|it| it.id).collect();
        let marks: HashSet<u64> = messages
            .clone()
            .filter(|it| it.id == 0)
            .filter_map(Source::of)
            .map(|it| it.mark)
            .collect();
        let shared =
            messages.clone().filter_map(|it| Some(Scope::person(chat, it.owner.as_ref()?)));
        let scopes: HashSet<Scope> = messages.map(|it| it.scope.clone()).chain(shared).collect();
        let is_derived = |fact: &Note| {
            Details::of(fact)
                .sources
                .iter()
                .any(|it| ids.contains(&it.id) || marks.contains(&it.mark))
        };
        for scope in scopes {
            for kind in [NoteKind::Fact, NoteKind::Preference] {
                notes.extend(
                    Pages::new(self.store(), &scope, kind)
                        .all()
                        .await?
                        .into_iter()
                        .filter(is_derived),
                );
            }
        }
        notes.sort_by_key(|it| it.id);
        notes.dedup_by(|a, b| a.id == b.id && a.key == b.key);
        Ok(notes)
    }
}
