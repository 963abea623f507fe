//! Long-term memory and a knowledge base, on any [`NoteStore`](vicky_core::NoteStore).
//!
//! One [`Retriever`] searches for both [`Memories`] and [`Knowledge`]. It needs no model; an
//! [`Embedder`] and a [`Rerank`] make it better.
//!
//! ```
//! use std::sync::Arc;
//! use vicky_core::{ConversationId, NoteStore, StateStore};
//! use vicky_memory::{Hit, Memories, MemoryError, Query, Retriever, Saying};
//!
//! async fn find_the_cat(
//!     store: Arc<impl NoteStore + StateStore>,
//! ) -> Result<Vec<Hit>, MemoryError> {
//!     let memories = Memories::new(Retriever::new(store.clone()), store);
//!     let chat = ConversationId::group("300");
//!     let now = chrono::Utc::now().fixed_offset();
//!     memories.import(&chat, &[Saying::new("1", "20002", "我养了一只猫", now)]).await?;
//!     memories.search(&chat, &Query::new("猫", 5)).await
//! }
//! ```
//!
//! Its items serve the `vicky` program alone, which pins this version.
#![doc(hidden)]

mod details;
mod error;
mod knowledge;
mod memories;
mod models;
mod pages;
mod search;
mod terms;

pub use error::MemoryError;
pub use knowledge::{Collection, FileStatus, Indexing, Knowledge, KnowledgeSettings, Progress};
pub use memories::{Distilled, Imported, Memories, MemorySettings, Saying, Selection};
#[cfg(feature = "local")]
pub use models::LocalEmbedder;
pub use models::{
    Embedded, Embedder, HttpEmbedder, HttpReranker, Rerank, RerankApi, Reranker, Service,
};
pub use search::{Hit, Query, Retrieval, Retriever};
