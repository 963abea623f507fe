//! What the operator decides. Much of it is secret, so little of it can be printed.

use std::{
    collections::{BTreeMap, HashMap},
    path::PathBuf,
    time::Duration,
};

use vicky_core::{
    ConversationId, ToolError,
    net::{FetchRequest, FetchResponse, Hosts},
};

use crate::Workbench;

/// The settings of a [`Workbench`].
#[derive(Clone)]
#[non_exhaustive]
pub struct WorkSettings {
    /// It gets `workspace/`, with a folder for each conversation, and `undo/`.
    pub data: PathBuf,
    /// Conversations that work in some other folder.
    pub folders: HashMap<ConversationId, PathBuf>,
    /// Folders that no tool and no command sees, even inside a workspace.
    pub forbidden: Vec<PathBuf>,
    /// How commands run.
    pub sandbox: Sandbox,
    /// What the model may fetch from. Default: every public host.
    pub hosts: Hosts,
    /// GitHub's API.
    pub github: Server,
    /// The Prometheus server, if there is one.
    pub prometheus: Option<Server>,
    /// Log files, by topic.
    pub logs: BTreeMap<String, LogTopic>,
    /// Where notifications can go, by name.
    pub channels: BTreeMap<String, Channel>,
}

impl WorkSettings {
    /// The defaults, with `data` as the only forbidden folder.
    pub fn new(data: PathBuf) -> Self {
        let (folders, sandbox, prometheus, logs, channels) = Default::default();
        let (hosts, github, forbidden) =
            (Hosts::public(), Server::new("https://api.github.com"), vec![data.clone()]);
        Self { data, folders, forbidden, sandbox, hosts, github, prometheus, logs, channels }
    }
}

/// What confines a command.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backend {
    /// `bwrap`, with this machine's programs.
    #[default]
    Bubblewrap,
    /// A container of the image with this name.
    Docker(String),
    /// Nothing. A command can do all that this process can.
    Unconfined,
}

/// How commands run.
#[derive(Clone)]
#[non_exhaustive]
pub struct Sandbox {
    /// Default: bubblewrap.
    pub backend: Backend,
    /// Default: 120 s.
    pub timeout: Duration,
    /// For all its processes together. Default: 2 GB.
    pub memory_bytes: u64,
    /// For the files that one command writes. Default: 1 GB.
    pub disk_bytes: u64,
    /// Processes and threads. Default: 256.
    pub processes: u32,
    /// More folders that it can read, such as a toolchain's.
    pub readable: Vec<PathBuf>,
    /// Its variables, besides `PATH`, `HOME` and `LANG`, which these can replace.
    pub environment: BTreeMap<String, String>,
}

impl Default for Sandbox {
    fn default() -> Self {
        let (backend, readable, environment) = Default::default();
        Self {
            backend,
            timeout: Duration::from_secs(120),
            memory_bytes: 2 << 30,
            disk_bytes: 1 << 30,
            processes: 256,
            readable,
            environment,
        }
    }
}

/// A server that the operator has named, which may therefore have a private address.
#[derive(Clone)]
#[non_exhaustive]
pub struct Server {
    /// Its address.
    pub url: String,
    /// For each request to it.
    pub headers: BTreeMap<String, String>,
}

impl Server {
    /// One with no headers.
    pub fn new(url: impl Into<String>) -> Self {
        Self { url: url.into(), headers: BTreeMap::new() }
    }

    /// A request for `path` below its address.
    pub(crate) fn request<'a>(
        &self,
        path: impl IntoIterator<Item = &'a str>,
        query: &[(&str, &str)],
    ) -> Result<FetchRequest, ToolError> {
        let mut url = url::Url::parse(&self.url).map_err(ToolError::new)?;
        for segment in path {
            url.path_segments_mut()
                .map_err(|()| ToolError::new("the address has no path"))?
                .pop_if_empty()
                .push(segment);
        }
        query.iter().for_each(|(key, value)| _ = url.query_pairs_mut().append_pair(key, value));
        let mut request = FetchRequest::get(url);
        request.headers.extend(self.headers.clone());
        Ok(request)
    }

    pub(crate) async fn fetch(
        &self,
        bench: &Workbench,
        request: FetchRequest,
    ) -> Result<FetchResponse, ToolError> {
        let url = url::Url::parse(&self.url).map_err(ToolError::new)?;
        let own = format!(
            "{}:{}",
            url.host_str().unwrap_or_default(),
            url.port_or_known_default().unwrap_or_default()
        );
        let hosts = Hosts::new([own.as_str(), "*"]).map_err(ToolError::new)?.trusting_names();
        bench.0.client.fetch(request, &hosts).await.map_err(ToolError::new)
    }
}

/// Log files about one thing.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct LogTopic {
    /// A file. Its name may hold `*`.
    pub path: PathBuf,
    /// What it is about.
    pub description: String,
}

/// Where a notification can go.
#[derive(Clone)]
#[non_exhaustive]
pub enum Channel {
    /// A chat of the bot's.
    Chat(ConversationId),
    /// An address that takes a POST.
    Webhook(Server, WebhookFormat),
}

/// The body that a webhook expects.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum WebhookFormat {
    /// `{"title": …, "text": …}`
    #[default]
    Json,
    /// That of DingTalk's group robots.
    DingTalk,
    /// That of WeCom's, which take shorter texts.
    WeCom,
    /// That of Feishu's.
    Feishu,
    /// That of Slack's incoming webhooks.
    Slack,
}
