//! Memory and the knowledge base, for the server.

use std::{path::Path, sync::Arc};

use async_trait::async_trait;
use vicky_core::{
    ConversationId, Inbound, ToolContext, UserId,
    notes::{Note, Scope},
};
use vicky_memory::{FileStatus, MemoryError, Query, Saying, Selection};
use vicky_server::{
    ApiError,
    host::{Document, Memory, Passage, Recall, Unwanted, owner_of},
};

use crate::{app::App, config::check_collection_name};

pub(super) struct AppRecall(pub(super) Arc<App>);

pub(super) fn failure(error: MemoryError) -> ApiError {
    match error {
        MemoryError::Store(error) => error.into(),
        MemoryError::Turn(error) => error.into(),
        MemoryError::Path { .. } => ApiError::refused(error),
        other => ApiError::unavailable("the search failed", other),
    }
}

fn memory(note: &Note) -> Memory {
    let Saying { user, name, text, time, .. } = Saying::of(note);
    Memory {
        id: note.id,
        kind: note.kind.as_str().to_owned(),
        user: user.to_string(),
        name,
        text,
        time,
    }
}

fn document(collection: &str, FileStatus { path, passages, fault, .. }: FileStatus) -> Document {
    let (collection, name) = (collection.to_owned(), path.display().to_string());
    Document { collection, name, uploaded: path.is_relative(), passages, fault }
}

#[async_trait]
impl Recall for AppRecall {
    async fn chats(&self) -> Result<Vec<(ConversationId, u64)>, ApiError> {
        let scopes = self.0.live.recall.notes.scopes().await?.into_iter();
        Ok(scopes
            .filter_map(
                |(scope, count)| {
                    if let Scope::Chat(chat) = scope { Some((chat, count)) } else { None }
                },
            )
            .collect())
    }

    async fn facts(&self, chat: &ConversationId) -> Result<Vec<Memory>, ApiError> {
        Ok(self
            .0
            .live
            .recall
            .memories
            .facts(chat, None)
            .await
            .map_err(failure)?
            .iter()
            .map(memory)
            .collect())
    }

    async fn all(
        &self,
        chat: &ConversationId,
        of: Option<&UserId>,
    ) -> Result<Vec<Memory>, ApiError> {
        let notes = self.0.live.recall.memories.all(chat, of).await.map_err(failure)?;
        Ok(notes.iter().map(memory).collect())
    }

    async fn remember(
        &self,
        asker: &ToolContext,
        query: &str,
        top: usize,
    ) -> Result<Vec<Memory>, ApiError> {
        let query = Query::new(query, top).within(asker);
        let hits = self.0.live.recall.memories.search(asker.conversation(), &query).await;
        Ok(hits.map_err(failure)?.iter().map(|it| memory(&it.note)).collect())
    }

    async fn forget(
        &self,
        chat: &ConversationId,
        whose: Option<&UserId>,
        which: Unwanted,
    ) -> Result<usize, ApiError> {
        let selection = match which {
            Unwanted::All => Selection::All,
            Unwanted::Ids(ids) => Selection::Ids(ids),
            Unwanted::Words(words) => Selection::Words(words),
        };
        self.0
            .live
            .recall
            .memories
            .forget(&self.0.agent, chat, whose, &selection)
            .await
            .map_err(failure)
    }

    async fn forget_person(&self, chats: &[ConversationId], user: &UserId) -> Result<(), ApiError> {
        let (agent, memories) = (&self.0.agent, &self.0.live.recall.memories);
        for chat in chats {
            memories
                .forget_without_purge(agent, chat, Some(user), &Selection::All)
                .await
                .map_err(failure)?;
        }
        Ok(agent.purge().await?)
    }

    fn collections(&self, asker: &Inbound) -> Vec<String> {
        let (all, now) = (self.0.live.recall.knowledge.collections(), self.0.live.now());
        all.into_iter().filter(|it| now.config.grants(it, asker)).collect()
    }

    async fn documents(&self, collection: &str) -> Result<Vec<Document>, ApiError> {
        let files = self.0.live.recall.knowledge.files(collection).await.map_err(failure)?;
        Ok(files.into_iter().map(|it| document(collection, it)).collect())
    }

    async fn upload(
        &self,
        collection: &str,
        name: &str,
        bytes: Vec<u8>,
    ) -> Result<Document, ApiError> {
        if owner_of(collection).is_none() {
            check_collection_name(collection).map_err(ApiError::invalid)?;
        }
        let stored = self.0.live.recall.knowledge.upload(collection, name, bytes).await;
        Ok(document(collection, stored.map_err(failure)?))
    }

    async fn remove_upload(&self, collection: &str, name: &str) -> Result<bool, ApiError> {
        self.0.live.recall.knowledge.remove_upload(collection, name).await.map_err(failure)
    }

    async fn search(
        &self,
        asker: &ToolContext,
        collections: &[String],
        query: &str,
        top: usize,
    ) -> Result<Vec<Passage>, ApiError> {
        let query = Query::new(query, top).within(asker);
        let hits =
            self.0.live.recall.knowledge.search(collections, &query).await.map_err(failure)?;
        let passages = hits.into_iter().map(|hit| Passage {
            source: Path::new(&hit.note.key).file_name().unwrap_or_default().display().to_string(),
            place: hit.place(),
            score: hit.score,
            text: hit.note.text,
        });
        Ok(passages.collect())
    }
}
