//! Long-term memory and a knowledge base, on any [`NoteStore`](vicky_core::notes::NoteStore).
//!
//! One [`Retriever`] searches for both [`Memories`] and [`Knowledge`]. It needs no model; an
//! [`Embedder`] and a [`Rerank`] make it better.
//!
//! ```
//! use vicky_core::{Agent, Provider, RegistryError, StateStore, Store, notes::NoteStore};
//! use vicky_memory::Memories;
//!
//! /// `store` may be a `SqliteStore`.
//! fn agent_that_remembers(
//!     model: impl Provider,
//!     store: impl Store + NoteStore + StateStore + Clone,
//! ) -> Result<Agent, RegistryError> {
//!     let memories = Memories::in_store(store.clone());
//!     let agent = Agent::builder(model).store(store).memory(memories.clone()).build()?;
//!     let for_upkeep = agent.clone();
//!     tokio::spawn(async move { memories.maintain(&for_upkeep).await });
//!     Ok(agent)
//! }
//! ```
//!
//! [`Knowledge`] and what belongs to it serve the `vicky` program, and may change in any release.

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
pub use memories::{Imported, Memories, MemorySettings, Saying, Selection};
#[cfg(feature = "local")]
pub use models::LocalEmbedder;
pub use models::{
    Embedded, Embedder, HttpEmbedder, HttpReranker, Rerank, RerankApi, Reranker, Service,
};
pub use search::{Hit, Query, Retrieval, Retriever};
