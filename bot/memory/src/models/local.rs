//! A BERT sentence model that runs in this process, on the CPU.

use std::{
    error::Error,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::bert::BertModel;
use tokenizers::{Tokenizer, TruncationParams};
use tokio::{io::AsyncWriteExt, sync::OnceCell};

use crate::{Embedded, Embedder, MemoryError};

const FILES: [&str; 3] = ["config.json", "tokenizer.json", "model.safetensors"];
/// Such models were trained on no more.
const MAX_TOKENS: usize = 256;
const SILENCE: Duration = Duration::from_secs(60);

type Failure = Box<dyn Error + Send + Sync>;

/// A model of sentence-transformers' kind, with mean pooling. It is loaded when first needed.
pub struct LocalEmbedder {
    name: String,
    source: Arc<Source>,
}

struct Source {
    folder: PathBuf,
    /// Where missing files come from.
    address: Option<String>,
    model: OnceCell<Arc<Model>>,
}

struct Model {
    bert: BertModel,
    tokenizer: Tokenizer,
}

impl LocalEmbedder {
    /// The one in `folder`, which has `config.json`, `tokenizer.json` and `model.safetensors`.
    pub fn in_folder(folder: PathBuf) -> Self {
        let name = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Self { name, source: Arc::new(Source { folder, address: None, model: OnceCell::new() }) }
    }

    /// One that is fetched once from a hub such as `https://huggingface.co`, into a folder in `cache`.
    pub fn from_hub(hub: &str, repository: &str, cache: &Path) -> Self {
        let address = Some(format!("{}/{repository}/resolve/main", hub.trim_end_matches('/')));
        let folder = cache.join(repository.replace(['/', '\\'], "--"));
        Self {
            name: repository.to_owned(),
            source: Arc::new(Source { folder, address, model: OnceCell::new() }),
        }
    }
}

impl Source {
    async fn load(&self) -> Result<Arc<Model>, Failure> {
        for file in FILES {
            let path = self.folder.join(file);
            match &self.address {
                _ if tokio::fs::try_exists(&path).await? => {}
                Some(address) => download(&format!("{address}/{file}"), &path).await?,
                None => return Err(format!("{} is missing", path.display()).into()),
            }
        }
        let folder = self.folder.clone();
        tokio::task::spawn_blocking(move || Model::read(&folder).map(Arc::new)).await?
    }
}

async fn download(url: &str, path: &Path) -> Result<(), Failure> {
    tracing::warn!("downloading {url}");
    let client =
        tokio::task::spawn_blocking(|| reqwest::Client::builder().read_timeout(SILENCE).build());
    let mut response = client.await??.get(url).send().await?.error_for_status()?;
    tokio::fs::create_dir_all(path.parent().unwrap_or(path)).await?;
    // A file under its real name is whole, even if two processes fetch it at once.
    let partial = path.with_added_extension(format!("{}.part", std::process::id()));
    let copied = async {
        let mut file = tokio::fs::File::create(&partial).await?;
        while let Some(chunk) = response.chunk().await? {
            file.write_all(&chunk).await?;
        }
        file.sync_all().await?;
        Ok(tokio::fs::rename(&partial, path).await?)
    };
    let copied = copied.await;
    tokio::fs::remove_file(&partial).await.ok();
    copied
}

impl Model {
    fn read(folder: &Path) -> Result<Self, Failure> {
        let [config, tokenizer, weights] = FILES.map(|file| folder.join(file));
        let config = serde_json::from_slice(&std::fs::read(config)?)?;
        let mut tokenizer = Tokenizer::from_file(tokenizer)?;
        let truncation = TruncationParams { max_length: MAX_TOKENS, ..Default::default() };
        tokenizer.with_padding(None).with_truncation(Some(truncation))?;
        let weights = VarBuilder::from_buffered_safetensors(
            std::fs::read(weights)?,
            DType::F32,
            &Device::Cpu,
        )?;
        Ok(Self { bert: BertModel::load(weights, &config)?, tokenizer })
    }

    /// One text at a time needs no padding, and on a CPU is as quick as a batch.
    fn embed(&self, text: &str) -> Result<Vec<f32>, Failure> {
        let ids = Tensor::new(self.tokenizer.encode(text, true)?.get_ids(), &Device::Cpu)?
            .unsqueeze(0)?;
        Ok(self.bert.forward(&ids, &ids.zeros_like()?, None)?.mean(1)?.squeeze(0)?.to_vec1()?)
    }
}

#[async_trait]
impl Embedder for LocalEmbedder {
    fn name(&self) -> &str {
        &self.name
    }

    async fn embed(&self, texts: &[String]) -> Result<Embedded, MemoryError> {
        let (source, texts) = (Arc::clone(&self.source), texts.to_vec());
        // In a task of its own, the loading goes on when a turn stops waiting for it.
        let work = tokio::spawn(async move {
            let model = Arc::clone(source.model.get_or_try_init(|| source.load()).await?);
            tokio::task::spawn_blocking(move || texts.iter().map(|it| model.embed(it)).collect())
                .await?
        });
        let vectors: Result<_, Failure> = work.await.unwrap_or_else(|error| Err(error.into()));
        vectors.map(|vectors| Embedded { vectors, tokens: 0 }).map_err(|error| {
            MemoryError::Unavailable(format!(
                "the local model {}: {}",
                self.name,
                vicky_core::text::causes(&*error)
            ))
        })
    }
}

impl std::fmt::Debug for LocalEmbedder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("LocalEmbedder").field(&self.name).finish()
    }
}
