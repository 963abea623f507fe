//! The models that retrieval can use, and how the chat model is asked for data.

mod embedding;
#[cfg(feature = "local")]
mod local;
mod rerank;
mod service;

use serde::de::DeserializeOwned;
use vicky_core::{ConversationId, Inbound, Request, Speaker, ToolContext};

#[cfg(feature = "local")]
pub use self::local::LocalEmbedder;
pub use self::{
    embedding::{Embedded, Embedder, HttpEmbedder},
    rerank::{HttpReranker, Rerank, RerankApi, Reranker},
    service::Service,
};
use crate::MemoryError;

/// For work that nobody has asked for. It counts against the chat's budget, and no person's.
pub(crate) fn unasked(
    agent: &vicky_core::Agent,
    chat: &ConversationId,
    zone: &vicky_core::Zone,
) -> ToolContext {
    let inbound = Inbound::new(chat.clone(), Speaker::member("memory"), "").at(zone.now());
    agent.context(inbound.unasked(), |_| {})
}

/// Reads the JSON object in the answer, which models like to put in a fence or after a sentence.
pub(crate) async fn ask_for_json<T: DeserializeOwned>(
    context: &ToolContext,
    instructions: &str,
    input: String,
) -> Result<T, MemoryError> {
    let answer = context.ask_background_model(&Request::single(instructions, input)).await?;
    let from_brace = answer.text.find('{').and_then(|start| answer.text.get(start..));
    let object =
        serde_json::Deserializer::from_str(from_brace.unwrap_or_default()).into_iter().next();
    match object {
        Some(Ok(object)) => Ok(object),
        _ if answer.cut_off => {
            Err(MemoryError::BadAnswer("it was cut off; raise `maxTokens`".to_owned()))
        }
        Some(Err(error)) => Err(MemoryError::BadAnswer(error.to_string())),
        None => Err(MemoryError::BadAnswer("it holds no JSON".to_owned())),
    }
}

/// Counts embedded tokens against the budgets of `context`, at `price` for a million.
pub(crate) async fn count_embedding(context: &ToolContext, tokens: u64, price: Option<f64>) {
    if tokens > 0
        && let Err(error) = context.count_embedding(tokens, price).await
    {
        tracing::warn!("the tokens of an embedding were not counted: {error}");
    }
}
