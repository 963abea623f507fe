//! Sets up memory and the knowledge base from the operator's settings.

use std::{convert::Infallible, sync::Arc, time::Duration};

use parking_lot::Mutex;
use vicky_core::{Agent, StateStore, Zone, notes::NoteStore};
use vicky_documents::Worker;
use vicky_memory::{
    Embedder, HttpEmbedder, HttpReranker, Knowledge, KnowledgeSettings, Memories, MemoryError,
    MemorySettings, Rerank, Reranker, Retrieval, Retriever, Service,
};

use crate::{
    config::{self, Config, DEFAULT_COLLECTION, HttpUrl, Loaded, RerankApi},
    process,
};

const DASHSCOPE: &str = "https://dashscope.aliyuncs.com";
const DAY: Duration = Duration::from_secs(24 * 3600);

/// The settings that the models were made from.
type Recipe = (config::Embedding, config::Rerank, Option<String>, Duration, Option<f64>, Zone);

pub(crate) struct Recall {
    pub(crate) notes: Arc<dyn NoteStore>,
    pub(crate) retriever: Retriever,
    pub(crate) memories: Memories,
    pub(crate) knowledge: Knowledge,
    recipe: Mutex<Option<Recipe>>,
}

impl Recall {
    /// The collections that a group can be given. One of an API key's belongs to that key alone.
    pub(crate) fn grantable_collections(&self) -> Vec<String> {
        let all = self.knowledge.collections().into_iter();
        all.filter(|name| vicky_server::host::owner_of(name).is_none()).collect()
    }

    pub(crate) fn new(notes: Arc<dyn NoteStore>, state: Arc<dyn StateStore>) -> Self {
        let (retriever, reader) = (Retriever::new(Arc::clone(&notes)), document_worker());
        Self {
            memories: Memories::new(retriever.clone(), Arc::clone(&state)),
            knowledge: Knowledge::new(retriever.clone(), state, reader),
            retriever,
            notes,
            recipe: Mutex::default(),
        }
    }

    pub(crate) fn configure(&self, files: &Loaded) {
        let config = &files.config;
        self.memories.configure(memory_settings(config));
        self.knowledge.configure(knowledge_settings(files));
        let patience = Duration::from_millis(config.search_timeout_ms.get().into());
        let recipe = (
            config.embedding.clone(),
            config.rerank.clone(),
            config.proxy.clone(),
            patience,
            config.embedding_price(),
            config.timezone.0.clone(),
        );
        // A local model takes seconds to load, so an edit to something else leaves it alone.
        if self.recipe.lock().replace(recipe.clone()) != Some(recipe) {
            self.retriever.configure(retrieval(files, patience));
        }
    }

    /// Does the work in the background for as long as it is polled.
    pub(crate) async fn run(&self, agent: &Agent) -> Infallible {
        tokio::join!(self.retriever.run(agent), self.memories.run(agent), self.knowledge.run(agent))
            .0
    }
}

pub(crate) fn document_worker() -> Worker {
    Worker::new(process::own_program(), process::DOCUMENT_CHILD)
}

fn memory_settings(config: &Config) -> MemorySettings {
    let (given, mut settings) = (&config.memory, MemorySettings::default());
    (settings.top_k, settings.token_budget) = (given.top_k.into(), given.token_budget);
    (settings.max_per_user, settings.expiry) = (given.max_per_user, DAY * given.expiry_days);
    settings.raw_retention = DAY * given.raw_retention_days;
    settings.distilled_retention = DAY * given.distilled_retention_days;
    settings.schedule =
        given.distillation_schedule.0.parse().ok().filter(|_| given.distillation_enabled);
    settings.distils_each_turn = given.distillation_enabled && given.distillation_after_turn;
    (settings.zone, settings.concurrent_chats) =
        (config.timezone.0.clone(), given.distillation_max_conversations);
    settings
}

fn knowledge_settings(files: &Loaded) -> KnowledgeSettings {
    let (Config { knowledge, memory, timezone, .. }, mut settings) =
        (&files.config, KnowledgeSettings::default());
    (settings.chunk_size, settings.chunk_overlap) = (knowledge.chunk_size, knowledge.chunk_overlap);
    (settings.ignore, settings.graph, settings.zone) =
        (knowledge.ignore.clone(), knowledge.graph, timezone.0.clone());
    settings.forbidden = vec![files.directory.clone(), files.data_directory()];
    let mut collections =
        Vec::from_iter(knowledge.collections.iter().map(|(name, it)| (name.as_str(), &it.paths)));
    if memory.file_index_enabled {
        collections.push((DEFAULT_COLLECTION, &memory.file_index_paths));
        settings.chunk_size = memory.file_index_chunk_size.unwrap_or(settings.chunk_size);
        settings.chunk_overlap = memory.file_index_chunk_overlap.unwrap_or(settings.chunk_overlap);
        settings.ignore = memory.file_index_ignore_patterns.clone().unwrap_or(settings.ignore);
    }
    for (name, paths) in collections {
        let paths = paths.iter().filter(|it| !it.trim().is_empty()).map(|it| files.path_beside(it));
        settings.collections.entry(name.to_owned()).or_default().paths.extend(paths);
    }
    settings
}

pub(crate) fn retrieval(files: &Loaded, patience: Duration) -> Retrieval {
    let (mut retrieval, rerank) = (Retrieval::default(), &files.config.rerank);
    let unusable =
        |error: &MemoryError| tracing::error!("a model for searching is left out: {error}");
    retrieval.patience = patience;
    retrieval.embedding_price = files.config.embedding_price();
    retrieval.zone = files.config.timezone.0.clone();
    retrieval.embedder = embedder(files).and_then(|made| made.inspect_err(unusable).ok());
    retrieval.rerank = match reranker(&files.config) {
        Some(made) => made.inspect_err(unusable).ok().map(Rerank::Model),
        None => rerank.enabled.then_some(Rerank::ChatModel),
    };
    retrieval
}

fn service(config: &Config, url: &str, key: &str) -> Result<Service, MemoryError> {
    Service::new(url, key, config.proxy())
}

pub(crate) fn embedder(files: &Loaded) -> Option<Result<Arc<dyn Embedder>, MemoryError>> {
    let given = Some(&files.config.embedding).filter(|it| it.enabled)?;
    #[cfg(feature = "local-embeddings")]
    if given.local {
        return Some(Ok(Arc::new(local_embedder(files))));
    }
    let (url, name) = (given.base_url.as_ref()?.as_str(), given.model.as_ref()?);
    Some(service(&files.config, url, &given.api_key).map(|service| {
        let model =
            HttpEmbedder::new(service, name).with_batch_size(given.batch_size.get() as usize);
        Arc::new(match given.dimensions {
            Some(dimensions) => model.with_dimensions(dimensions.get()),
            None => model,
        }) as _
    }))
}

#[cfg(feature = "local-embeddings")]
fn local_embedder(files: &Loaded) -> vicky_memory::LocalEmbedder {
    use vicky_memory::LocalEmbedder;
    let given = &files.config.embedding;
    let model = given
        .model
        .as_deref()
        .unwrap_or("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2");
    let hub = given.base_url.as_ref().map_or("https://huggingface.co", HttpUrl::as_str);
    match model.starts_with(['.', '~']) || std::path::Path::new(model).is_absolute() {
        true => LocalEmbedder::in_folder(files.path_beside(model)),
        false => LocalEmbedder::from_hub(hub, model, &files.data_directory().join("models")),
    }
}

pub(crate) fn reranker(config: &Config) -> Option<Result<Arc<dyn Reranker>, MemoryError>> {
    let given = Some(&config.rerank).filter(|it| it.enabled)?;
    let api = match given.api {
        RerankApi::Cohere => vicky_memory::RerankApi::Cohere,
        RerankApi::DashScope => vicky_memory::RerankApi::DashScope,
        RerankApi::Chat => return None,
    };
    let (url, name) =
        (given.base_url.as_ref().map_or(DASHSCOPE, HttpUrl::as_str), given.model.as_ref()?);
    Some(
        service(config, url, &given.api_key)
            .map(|service| Arc::new(HttpReranker::new(service, api, name)) as _),
    )
}
