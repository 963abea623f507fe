//! Keeps the indexes in line with the notes.

use std::{convert::Infallible, time::Duration};

use vicky_core::{
    Agent, ConversationId,
    notes::{Note, NoteChange, NoteId, NoteKind, Scope},
};

use crate::{
    Embedded, Embedder, MemoryError, Retriever,
    details::{Details, start_of},
    models::{count_embedding, unasked},
    pages::Pages,
    terms,
};

const MAX_CHARS: usize = 2000;
/// If a model refuses a text as short as this, its length is not the reason.
const SHORT_CHARS: usize = 100;
/// For notes from another process, and for another try after a failure.
const LOOK_EVERY: Duration = Duration::from_secs(60);

impl Retriever {
    /// Gives each note a vector from the present model, for as long as it is polled.
    pub async fn run(&self, agent: &Agent) -> Infallible {
        let mut has_failed = false;
        loop {
            let outcome = self.embed_missing(None, Some(agent), &|_| {}).await;
            if let (Err(error), false) = (&outcome, has_failed) {
                tracing::warn!("notes go without vectors until the embedding model works: {error}");
            }
            has_failed = outcome.is_err();
            tokio::time::timeout(LOOK_EVERY, self.0.changed.notified()).await.ok();
        }
    }

    /// Does that once, in one scope or in all. The tokens count against the budgets of `agent`.
    /// `progress` gets the number of each batch's notes.
    pub async fn embed_missing(
        &self,
        scope: Option<&Scope>,
        agent: Option<&Agent>,
        progress: &(dyn Fn(u64) + Sync),
    ) -> Result<(), MemoryError> {
        while let Some(model) = self.setup().retrieval.embedder.clone() {
            let limit = model.batch_size().clamp(1, 2048) as u32;
            let notes = self.store().unembedded(scope, model.name(), limit).await?;
            if notes.is_empty() {
                break;
            }
            let texts = notes
                .iter()
                .map(|it| (it.id, start_of(&terms::with_titles(it, &Details::of(it)), MAX_CHARS)));
            let (vectors, tokens) = embed(&*model, texts.collect()).await?;
            if let Some(agent) = agent {
                self.count(agent, &notes, tokens).await;
            }
            self.store().embed(model.name(), vectors).await?;
            progress(notes.len() as u64);
        }
        Ok(())
    }

    /// Shares a batch's tokens out among its chats. Other notes count only against the overall budget.
    async fn count(&self, agent: &Agent, notes: &[Note], tokens: u64) {
        let size = |notes: &[Note]| notes.iter().map(|note| note.text.len() as u64).sum::<u64>();
        let (retrieval, whole) = (&self.setup().retrieval, size(notes).max(1));
        for notes_of_scope in notes.chunk_by(|one, next| one.scope == next.scope) {
            let chat = match notes_of_scope.first().map(|note| &note.scope) {
                Some(Scope::Chat(chat)) => chat.clone(),
                _ => ConversationId::console("notes"),
            };
            let share = tokens.saturating_mul(size(notes_of_scope)).div_ceil(whole);
            let context = unasked(agent, &chat, &retrieval.zone);
            count_embedding(&context, share, retrieval.embedding_price).await;
        }
    }

    /// Makes the index of words anew from the stored notes, and then drops all vectors. Searches work
    /// meanwhile, and if it is cut short.
    /// `progress` gets the number of each batch's notes.
    pub async fn rebuild(&self, progress: &(dyn Fn(u64) + Sync)) -> Result<(), MemoryError> {
        let store = self.store();

        for (scope, _) in store.scopes().await? {
            for kind in [NoteKind::Message, NoteKind::Fact, NoteKind::Preference, NoteKind::Passage]
            {
                let mut pages = Pages::new(store, &scope, kind);
                while let Some(page) = pages.next().await? {
                    let mut change = NoteChange::default();
                    change
                        .rewrite
                        .extend(page.iter().map(|note| Details::of(note).written_to(note)));
                    store.change(change).await?;
                    progress(page.len() as u64);
                }
            }
        }
        store.clear_vectors().await?;
        self.note_change();
        Ok(())
    }
}

/// A batch that is refused is halved, and then a text is, so that no limit and no note holds up the rest.
/// Also gives the tokens that were billed.
async fn embed(
    model: &dyn Embedder,
    texts: Vec<(NoteId, String)>,
) -> Result<(Vec<(NoteId, Vec<f32>)>, u64), MemoryError> {
    let (mut batches, mut done, mut billed) = (vec![texts], Vec::new(), 0);
    while let Some(mut batch) = batches.pop() {
        let texts = Vec::from_iter(batch.iter().map(|(_, text)| text.clone()));
        match (model.embed(&texts).await, &mut batch[..]) {
            (Ok(Embedded { vectors, tokens }), _)
                if vectors.len() == texts.len() && vectors.iter().all(|it| !it.is_empty()) =>
            {
                done.extend(batch.iter().map(|(id, _)| *id).zip(vectors));
                billed = tokens.saturating_add(billed);
            }
            (Ok(_), _) => {
                return Err(MemoryError::BadAnswer("it lacks a vector for some text".to_owned()));
            }
            (Err(MemoryError::Refused(_)), [(_, text)]) if text.chars().count() > SHORT_CHARS => {
                *text = start_of(text, text.chars().count() / 2);
                batches.push(batch);
            }
            (Err(MemoryError::Refused(_)), [(id, _)]) => {
                // If this is refused too, the settings are at fault, and the note is not.
                model.embed(&["hello".to_owned()]).await?;
                done.push((*id, Vec::new()));
            }
            (Err(MemoryError::Refused(_)), _) => {
                batches.extend([batch.split_off(texts.len() / 2), batch])
            }
            (Err(error), _) => return Err(error),
        }
    }
    Ok((done, billed))
}
