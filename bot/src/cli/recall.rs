//! What `vicky memory`, `vicky kb` and `vicky db prune` share.

use std::{sync::Arc, time::Duration};

use anyhow::Context;
use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader};
use vicky_core::{Agent, ConversationId, Inbound, Library, Speaker, notes::Scope};
use vicky_memory::{Hit, MemoryError, Query};

use crate::{
    added_adapters::AddedAdapters,
    channels::ChatPlatforms,
    config::{Loaded, Overrides},
    erasing,
    logging::{Detail, Log},
    models::{Models, Providers},
    recall::{self, Recall},
    storage::Storage,
    terminal::Screen,
    wiring::{self, Chats},
};

/// No chat is waiting, and a local model may first have to be fetched.
const PATIENCE: Duration = Duration::from_secs(3600);

#[derive(Args)]
#[group(skip)]
pub(super) struct Search {
    /// What to look for; with -, each line of standard input
    #[arg(required = true)]
    query: Vec<String>,
    /// The most hits for each query
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..=1000))]
    top: u16,
    /// Print one line for each query: an array of hits with id, source, text and score
    #[arg(long)]
    json: bool,
}

/// Memory and the knowledge base, with no script, MCP server or channel started.
pub(super) struct Desk<'a> {
    pub(super) recall: Recall,
    pub(super) agent: Agent,
    pub(super) loaded: Loaded,
    pub(super) store: Storage,
    pub(super) screen: &'a Screen,
    _log: Log,
}

/// On standard error, if that is a terminal.
pub(super) fn bar(doing: &'static str, length: Option<u64>) -> ProgressBar {
    let template = if length.is_some() {
        "{msg} {wide_bar} {percent}% {eta}"
    } else {
        "{msg} {human_pos} {spinner}"
    };
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = length.map_or_else(ProgressBar::no_length, ProgressBar::new);
    bar.with_style(style).with_message(doing).with_finish(ProgressFinish::AndClear)
}

impl<'a> Desk<'a> {
    pub(super) async fn open(loaded: Loaded, screen: &'a Screen) -> anyhow::Result<Self> {
        let log = Log::start(screen, Detail::Problems);
        let store = Storage::open(&loaded).await?;
        let recall = Recall::new(Arc::clone(&store.notes), Arc::clone(&store.state));
        recall.configure(&loaded);
        recall.retriever.configure(recall::retrieval(&loaded, PATIENCE));
        recall.knowledge.refresh().await?;
        let providers = Providers::new(|_| {});
        let provider = Models::new(&loaded, &providers).named(&loaded.config.model).provider;
        let agent = Agent::builder(provider).store(Arc::clone(&store.history)).build()?;
        let mut config = loaded.config.clone();
        Overrides::read(&store.state).await?.lay_over(&mut config);
        let chats = Chats::new(&loaded, &config, &Library::default(), &recall.memories, &providers);
        agent.configure_each(move |chat| chats.plain_settings(chat));
        let platforms = ChatPlatforms::new(&store, AddedAdapters::new(Vec::new()));
        platforms.layer.configure(wiring::chats(&loaded, &config));
        erasing::set_up(&agent, &loaded, &store, &platforms, &recall.memories).await;
        Ok(Self { recall, agent, loaded, store, screen, _log: log })
    }

    pub(super) async fn close(self) {
        self.agent.shutdown(Duration::ZERO).await;
        self.store.close().await;
    }

    /// Does now what a running bot would do in the background.
    pub(super) async fn embed(&self, scopes: impl IntoIterator<Item = Scope>) {
        let bar = bar("embedding", None);
        for scope in scopes {
            if let Err(error) = self
                .recall
                .retriever
                .embed_missing(Some(&scope), None, &|count| bar.inc(count))
                .await
            {
                bar.finish_and_clear();
                return self.screen.remark(format!(
                    "warning: for now, some notes are found by their words alone: {error}"
                ));
            }
        }
    }

    /// `show` gives a hit as JSON and as text.
    pub(super) async fn answer(
        &self,
        Search { query, top, json }: Search,
        chat: ConversationId,
        search: impl AsyncFn(Query) -> Result<Vec<Hit>, MemoryError>,
        show: impl Fn(&Hit) -> (Value, String),
    ) -> anyhow::Result<()> {
        let asking = Inbound::new(chat, Speaker::admin("operator"), "").at(self
            .loaded
            .config
            .timezone
            .0
            .now());
        let context = self.agent.context(asking, |_| {});
        let answer = async |text: &str| {
            let hits = search(Query::new(text, top.into()).within(&context)).await?;
            let (values, texts): (Vec<_>, Vec<_>) = hits.iter().map(&show).unzip();
            self.screen.line(match json {
                true => Value::Array(values).to_string(),
                false if texts.is_empty() => "Nothing was found.".to_owned(),
                false => texts.join("\n"),
            });
            self.screen.flush().await;
            anyhow::Ok(())
        };
        if query != ["-"] {
            return answer(&query.join(" ")).await;
        }
        let mut lines = BufReader::new(tokio::io::stdin()).lines();
        while let Some(line) = lines.next_line().await.context("cannot read the queries")? {
            let line = line.trim_start_matches('\u{feff}');
            if !json {
                self.screen.line(format!("? {line}"));
            }
            answer(line).await?;
        }
        Ok(())
    }
}
