//! The keys for memory, the knowledge base and the models that search them.

use std::{collections::BTreeMap, num::NonZeroU32};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use vicky_core::Crontab;

use super::{Config, Group, HttpUrl, types::positive};

pub(crate) const DEFAULT_COLLECTION: &str = "default";

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Memory {
    /// Whether what people say is kept and recalled.
    pub(crate) enabled: bool,
    /// Memories that are recalled for each message, preferences aside. With 0, only `memory_search` finds them.
    pub(crate) top_k: u8,
    /// Estimated tokens for them, preferences included. 0 for no limit.
    pub(crate) token_budget: usize,
    /// Facts of one person in one chat. Past it, the least important go. 0 for no limit.
    pub(crate) max_per_user: usize,
    /// Days after its last use until a fact goes, unless it is well connected. 0 for never.
    pub(crate) expiry_days: u32,
    /// Days that a message is kept. 0 for ever.
    pub(crate) raw_retention_days: u32,
    /// Days for which a message is kept once it has been distilled.
    pub(crate) distilled_retention_days: u32,
    /// Whether the model turns messages into facts without being asked to.
    pub(crate) distillation_enabled: bool,
    /// When it does: minute, hour, day, month and weekday, in `timezone`.
    pub(crate) distillation_schedule: Schedule,
    /// Whether it also does after each turn, which costs one more request each time.
    pub(crate) distillation_after_turn: bool,
    /// Chats that are distilled at the same time.
    pub(crate) distillation_max_conversations: usize,
    /// The Kotlin Vicky's way to put `fileIndexPaths` into the collection `default`.
    pub(crate) file_index_enabled: bool,
    /// Those paths.
    pub(crate) file_index_paths: Vec<String>,
    /// With `fileIndexEnabled`, it replaces `knowledge.chunkSize`.
    pub(crate) file_index_chunk_size: Option<usize>,
    /// Likewise for `knowledge.chunkOverlap`.
    pub(crate) file_index_chunk_overlap: Option<usize>,
    /// Likewise for `knowledge.ignore`.
    pub(crate) file_index_ignore_patterns: Option<Vec<String>>,
}

impl Default for Memory {
    fn default() -> Self {
        Self {
            enabled: false,
            top_k: 5,
            token_budget: 800,
            max_per_user: 500,
            expiry_days: 90,
            raw_retention_days: 30,
            distilled_retention_days: 7,
            distillation_enabled: true,
            distillation_schedule: Schedule("0 2 * * *".to_owned()),
            distillation_after_turn: false,
            distillation_max_conversations: 10,
            file_index_enabled: false,
            file_index_paths: Vec::new(),
            file_index_chunk_size: None,
            file_index_chunk_overlap: None,
            file_index_ignore_patterns: None,
        }
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub(crate) struct Schedule(pub(crate) String);

impl TryFrom<String> for Schedule {
    type Error = vicky_core::CrontabError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse::<Crontab>().map(|_| Self(text))
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Knowledge {
    /// Collections of documents, by name. `vicky kb add` can make more.
    pub(crate) collections: BTreeMap<String, Collection>,
    /// Characters in a passage, from 50 to 8000.
    pub(crate) chunk_size: usize,
    /// How many of them it may share with the passage before, up to half.
    pub(crate) chunk_overlap: usize,
    /// What to leave out, as in `.gitignore`. Hidden files always are.
    pub(crate) ignore: Vec<String>,
    /// Whether the model extracts entities and relations, at a request for every six passages.
    pub(crate) graph: bool,
}

impl Default for Knowledge {
    fn default() -> Self {
        let (collections, ignore) = (BTreeMap::new(), vec!["node_modules".to_owned()]);
        Self { collections, chunk_size: 500, chunk_overlap: 50, ignore, graph: false }
    }
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Collection {
    /// Files and folders. A path starts in the folder that holds the config directory, or with `~/`.
    pub(crate) paths: Vec<String>,
    /// Whether anyone may search it in any chat. Otherwise groups need `groups.ID.knowledge`, and private chats an admin.
    pub(crate) public: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Embedding {
    /// Whether memories and documents are also found by their meaning.
    pub(crate) enabled: bool,
    /// The address before `/embeddings`. With `local`, that of a mirror of Hugging Face.
    pub(crate) base_url: Option<HttpUrl>,
    /// That server's key.
    pub(crate) api_key: String,
    /// The model's name. With `local`, its name on Hugging Face or its folder; then unset means a multilingual MiniLM.
    pub(crate) model: Option<String>,
    /// Whether the model runs inside Vicky, which needs a build with the feature `local-embeddings`.
    pub(crate) local: bool,
    /// The length of the vectors. It is sent only if set.
    pub(crate) dimensions: Option<NonZeroU32>,
    /// Texts in one request. A batch that the server refuses is halved.
    pub(crate) batch_size: NonZeroU32,
}

impl Default for Embedding {
    fn default() -> Self {
        let (enabled, base_url, api_key, model, local, dimensions) = Default::default();
        Self { enabled, base_url, api_key, model, local, dimensions, batch_size: positive(10) }
    }
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Rerank {
    /// Whether a model has the last word on the order of what is found.
    pub(crate) enabled: bool,
    /// `cohere`, which most servers speak, `dashscope`, or `chat` for `backgroundModel`.
    pub(crate) api: RerankApi,
    /// The address before `/rerank`. For `dashscope`, unset means Alibaba's own.
    pub(crate) base_url: Option<HttpUrl>,
    /// That server's key.
    pub(crate) api_key: String,
    /// The model's name.
    pub(crate) model: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum RerankApi {
    #[default]
    Cohere,
    DashScope,
    Chat,
}

pub(crate) fn check_collection_name(name: &str) -> Result<String, String> {
    let is_fit = |c: char| c.is_alphanumeric() || matches!(c, '-' | '_');
    match (1..=64).contains(&name.chars().count()) && name.chars().all(is_fit) {
        true => Ok(name.to_owned()),
        false => Err("a collection's name has 1 to 64 letters, digits, `-` and `_`".to_owned()),
    }
}

impl Config {
    pub(crate) fn has_memory(&self, group: Option<&Group>) -> bool {
        group.and_then(|it| it.memory).unwrap_or(self.memory.enabled)
    }

    /// An answer in a group is read by all, so there an admin has no more than the group.
    pub(crate) fn grants(&self, collection: &str, inbound: &vicky_core::Inbound) -> bool {
        if let Some(owner) = vicky_server::host::owner_of(collection) {
            return inbound.conversation.namespace() == Some(owner);
        }
        let is_public = self.knowledge.collections.get(collection).is_some_and(|it| it.public);
        let Some(id) = inbound.conversation.group_id() else {
            return is_public || inbound.speaker.is_admin();
        };
        let switches = self.groups.get(id).map(|group| &group.knowledge);
        switches.and_then(|it| it.get(collection).or(it.get("*"))).copied().unwrap_or(is_public)
    }

    /// The first key at fault, and why.
    pub(super) fn check_retrieval(&self) -> Result<(), (String, String)> {
        let Self { embedding, rerank, knowledge, .. } = self;
        let is_served = embedding.enabled && !embedding.local;
        let has_server = rerank.enabled && rerank.api != RerankApi::Chat;
        let faults = [
            (
                is_served && (embedding.base_url.is_none() || embedding.model.is_none()),
                "embedding.enabled",
                "it needs `baseUrl` and `model`, or `local`, right beside it and not under `external`",
            ),
            (
                embedding.enabled && embedding.local && !cfg!(feature = "local-embeddings"),
                "embedding.local",
                "this build has no local models; build it with `--features local-embeddings`",
            ),
            (has_server && rerank.model.is_none(), "rerank.enabled", "it needs `model`"),
            (
                has_server && rerank.api == RerankApi::Cohere && rerank.base_url.is_none(),
                "rerank.enabled",
                "it needs `baseUrl`",
            ),
            (
                !(50..=8000).contains(&knowledge.chunk_size),
                "knowledge.chunkSize",
                "expected a number from 50 to 8000",
            ),
        ];
        if let Some((_, key, fault)) = faults.into_iter().find(|(is_at_fault, ..)| *is_at_fault) {
            return Err((key.to_owned(), fault.to_owned()));
        }
        let check = |name: &String| {
            check_collection_name(name)
                .map(drop)
                .map_err(|fault| (format!("knowledge.collections.{name}"), fault))
        };
        knowledge.collections.keys().try_for_each(check)
    }
}
