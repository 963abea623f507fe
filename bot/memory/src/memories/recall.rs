//! What happens at each message: it is kept, and what bears on it is brought up.

use std::{collections::HashSet, sync::Arc};

use async_trait::async_trait;
use vicky_core::{
    Agent, ConversationId, Memory, Message, Recalled, Recollection, StoreError, Tool, ToolContext,
    UserMessage,
    forgetting::{Eraser, Forgetting},
    notes::{Note, NoteChange, NoteId, NoteKind},
};

use super::{DAY, facts::Lesson, messages, now_ms, preferences};
use crate::{
    Memories, MemoryError, Query,
    details::{Details, Source, start_of},
};

/// So that one long message cannot take the whole budget.
const MAX_RECALLED_CHARS: usize = 500;

pub(super) fn shown(note: &Note) -> Recalled {
    let (mut recalled, Details { name, is_foreign, .. }) = (Recalled::of(note), Details::of(note));
    (recalled.name, recalled.is_foreign) = (start_of(&name, 64), is_foreign);
    if note.text.chars().nth(MAX_RECALLED_CHARS).is_some() {
        recalled.text = start_of(&note.text, MAX_RECALLED_CHARS) + "…";
    }
    recalled
}

/// What the model can read anyway.
#[derive(Default)]
struct InContext {
    memories: HashSet<NoteId>,
    messages: HashSet<u64>,
}

impl InContext {
    fn of(message: &UserMessage, before: &[Arc<Message>]) -> Self {
        let earlier = before.iter().filter_map(|it| match &**it {
            Message::User(user) => Some(user),
            _ => None,
        });
        let mut all = Self::default();
        for said in earlier.chain([message]) {
            all.memories.extend(said.recalled.iter().map(|it| it.id));
            all.messages.insert(Forgetting::mark(&said.speaker.id, &said.text));
            let quoted = said
                .excerpts
                .iter()
                .filter_map(|it| Some(Forgetting::mark(it.user.as_ref()?, &it.text)));
            all.messages.extend(quoted);
        }
        all
    }

    fn has(&self, note: &Note) -> bool {
        self.memories.contains(&note.id)
            || (note.kind == NoteKind::Message
                && Source::of(note).is_some_and(|it| self.messages.contains(&it.mark)))
    }
}

impl Memories {
    async fn take_in(
        &self,
        chat: &ConversationId,
        message: &UserMessage,
        is_own: bool,
    ) -> Result<(), MemoryError> {
        let notes = messages::notes_of(chat, message, is_own);
        let itself = notes.last().filter(|_| is_own).and_then(|(note, _)| Source::of(note));
        let id = self.keep_messages(chat, notes).await?.pop().flatten();
        let source = itself.zip(id).map(|(source, id)| Source { id, ..source });
        // Only what is said to the agent is a wish of it.
        if !is_own || message.occasion != vicky_core::Occasion::Asked {
            return Ok(());
        }
        for wish in preferences::stated_in(&message.text) {
            let mut lesson =
                Lesson::new(chat, NoteKind::Preference, &message.speaker.id, wish.text);
            lesson.note.said_at = message.sent_at;
            lesson.details.name.clone_from(&message.speaker.name);
            lesson.details.sources.extend(source.clone());
            self.learn(chat, lesson).await?;
        }
        Ok(())
    }

    async fn bring_up(
        &self,
        context: &ToolContext,
        message: &UserMessage,
        known: &InContext,
        searches: bool,
    ) -> Result<Recollection, MemoryError> {
        let (chat, speaker, settings) =
            (context.conversation(), &message.speaker.id, self.settings());
        let mut hits = Vec::new();
        if searches && settings.top_k > 0 {
            let mut query =
                Query::new(&message.text, settings.top_k).by(speaker.clone()).within(context);
            let key = messages::key(message.id.as_deref(), speaker, message.sent_at, &message.text);
            query.except = self.message(chat, key).await?.map(|it| it.position);
            hits = self
                .search_among(chat, &query, |it| it.kind != NoteKind::Preference && !known.has(it))
                .await?;
        }
        let mut wishes = self.notes(chat, Some(speaker), &[NoteKind::Preference]).await?;
        // Of a shared one and one of this chat's in the same slot, the newer holds.
        let newest = Vec::from_iter(wishes.iter().map(|it| (it.key.clone(), it.id)));
        wishes.retain(|it| newest.iter().all(|(key, id)| *key != it.key || *id <= it.id));

        let mut room = if settings.token_budget == 0 { usize::MAX } else { settings.token_budget };
        let (mut found, mut used) = (Recollection::default(), Vec::new());
        for note in wishes.iter().chain(hits.iter().map(|hit| &hit.note)) {
            let memory = shown(note);
            // In a group, one person's words must not enter everyone's system prompt.
            let stands = note.kind == NoteKind::Preference
                && chat.group_id().is_none()
                && !memory.is_foreign;
            if !stands && known.has(note) {
                continue;
            }
            let Some(left) = room.checked_sub(memory.tokens()) else { continue };
            room = left;
            used.push(note);
            if stands { found.standing.push(memory.text) } else { found.recalled.push(memory) }
        }
        found.recalled.sort_by_key(|it| it.said_at);
        self.note_shown(chat, used.clone()).await?;
        self.renew(&used).await?;
        Ok(found)
    }

    async fn drop_messages(&self, chat: &ConversationId, messages: Vec<(Note, Details)>) {
        for (note, _) in messages {
            let withdraw = async {
                let found = Vec::from_iter(self.message(chat, note.key).await?);
                self.delete(chat, found).await
            };
            if let Err(error) = withdraw.await {
                tracing::warn!("a message stays in the memory of {chat}: {error}");
            }
        }
    }

    /// A fact that is used does not fade. Once a day is often enough to write that down.
    pub(super) async fn renew(&self, used: &[&Note]) -> Result<(), MemoryError> {
        let is_due = |it: &&&Note| {
            it.kind != NoteKind::Message && now_ms() - it.fresh_ms > DAY.as_millis() as i64
        };
        let mut change = NoteChange::default();
        change.touch.extend(used.iter().filter(is_due).map(|it| it.id));
        if !change.touch.is_empty() {
            self.store().change(change).await?;
        }
        Ok(())
    }
}

#[async_trait]
impl Memory for Memories {
    /// `memory_store`, `memory_search`, `memory_forget`, `memory_distill`, `/memory` and `/forget`.
    fn tools(&self) -> Vec<Arc<dyn Tool>> {
        self.tools_and_commands()
    }

    fn eraser(&self) -> Option<Arc<dyn Eraser>> {
        Some(Arc::new(self.clone()))
    }

    async fn recall(
        &self,
        context: &ToolContext,
        message: &UserMessage,
        before: &[Arc<Message>],
    ) -> Recollection {
        let chat = context.conversation();
        // The turn after `/approve` opens with words of the program's.
        let is_said = message.joins_turn || !context.agent().names_command(context.inbound());
        if let Err(error) =
            self.take_in(chat, message, is_said && messages::is_own_words(message)).await
        {
            tracing::warn!("a message in {chat} is not remembered: {error}");
        }
        let found = self.bring_up(context, message, &InContext::of(message, before), is_said).await;
        let found = found
            .inspect_err(|error| tracing::warn!("nothing is recalled in {chat}: {error}"))
            .unwrap_or_default();
        if let Some(trace) = context.inbound().trace().filter(|_| !found.recalled.is_empty()) {
            let count = found.recalled.len();
            trace.note(context.texts().why_memories_recalled(count));
        }
        found
    }

    fn turn_ended(&self, chat: &ConversationId) {
        if self.settings().distils_each_turn {
            self.0.due.lock().insert(chat.clone());
            self.0.became_due.notify_one();
        }
    }

    async fn refused(&self, chat: &ConversationId, message: &UserMessage) {
        self.drop_messages(chat, messages::notes_of(chat, message, true)).await;
    }

    async fn overheard_refused(&self, chat: &ConversationId, message: &UserMessage) {
        self.drop_messages(chat, messages::notes_of(chat, message, false)).await;
    }

    async fn taken_back(
        &self,
        agent: &Agent,
        chat: &ConversationId,
        id: &str,
        forgetting: &mut Forgetting,
    ) -> Result<(), StoreError> {
        self.withdraw(agent, chat, id, forgetting).await.map_err(StoreError::backend)
    }
}
