//! Turns texts into vectors.

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};
use vicky_core::text::estimate_tokens;

use crate::{MemoryError, Service};

/// DashScope's limit, the lowest of any vendor.
const USUAL_BATCH: usize = 10;

/// What an [`Embedder`] has made of some texts.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Embedded {
    /// A vector for each text, in their order.
    pub vectors: Vec<Vec<f32>>,
    /// The tokens that a provider has billed for them.
    pub tokens: u64,
}

/// An embedding model.
#[async_trait]
pub trait Embedder: Send + Sync + 'static {
    /// What its vectors are stored under. With another name, all notes are embedded anew.
    fn name(&self) -> &str;

    /// The most texts in one call.
    fn batch_size(&self) -> usize {
        USUAL_BATCH
    }

    /// No text is empty.
    async fn embed(&self, texts: &[String]) -> Result<Embedded, MemoryError>;
}

/// A model behind OpenAI's `/embeddings`.
#[derive(Debug)]
pub struct HttpEmbedder {
    service: Service,
    model: String,
    name: String,
    dimensions: Option<u32>,
    batch_size: usize,
}

impl HttpEmbedder {
    /// The service's address is the one before `/embeddings`.
    pub fn new(service: Service, model: impl Into<String>) -> Self {
        let (service, model) = (service.routed("/embeddings"), model.into());
        Self { service, name: model.clone(), model, dimensions: None, batch_size: USUAL_BATCH }
    }

    /// Asks for shorter vectors, which only some models can give.
    #[must_use]
    pub fn with_dimensions(self, dimensions: u32) -> Self {
        Self { name: format!("{}/{dimensions}", self.model), dimensions: Some(dimensions), ..self }
    }

    /// Sets the most texts in one request. Default: 10.
    #[must_use]
    pub fn with_batch_size(self, batch_size: usize) -> Self {
        Self { batch_size, ..self }
    }
}

#[derive(Deserialize)]
struct Answer {
    data: Vec<Row>,
    #[serde(default)]
    usage: Value,
}

#[derive(Deserialize)]
struct Row {
    /// Gemini leaves out a 0.
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

#[async_trait]
impl Embedder for HttpEmbedder {
    fn name(&self) -> &str {
        &self.name
    }

    fn batch_size(&self) -> usize {
        self.batch_size
    }

    async fn embed(&self, texts: &[String]) -> Result<Embedded, MemoryError> {
        let body = match self.dimensions {
            Some(dimensions) => {
                json!({ "model": self.model, "input": texts, "dimensions": dimensions })
            }
            None => json!({ "model": self.model, "input": texts }),
        };
        let Answer { mut data, usage } = self.service.post(body).await?;
        data.sort_by_key(|row| row.index);
        let counted =
            ["total_tokens", "prompt_tokens"].iter().find_map(|key| usage.get(key)?.as_u64());
        let estimated = || texts.iter().map(|text| estimate_tokens(text) as u64).sum();
        let vectors = data.into_iter().map(|row| row.embedding).collect();
        Ok(Embedded {
            vectors,
            tokens: counted.filter(|count| *count > 0).unwrap_or_else(estimated),
        })
    }
}
