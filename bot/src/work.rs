//! Sets up the tools for work from the operator's settings.

use std::{path::PathBuf, sync::Arc, time::Duration};

use vicky_core::{ApprovalPolicy, ConversationId, Library, Mode, Settings, net::Hosts};
use vicky_tools::{Backend, Channel, LogTopic, Server, WebhookFormat, WorkSettings};

use crate::config::{self, Approval, Config, Loaded, Notification};

/// The sub-agent whose prompt and steps `vicky code` has too.
const CODER: &str = "vibe";

/// What differs in the terminal's conversation under `vicky code`, `--workspace` or `--yes`.
pub(crate) struct Project {
    pub(crate) conversation: ConversationId,
    pub(crate) folder: Option<PathBuf>,
    pub(crate) approval: Arc<dyn ApprovalPolicy>,
}

impl Project {
    pub(crate) fn adjust(&self, settings: &mut Settings, config: &Config, library: &Library) {
        if config.approval == Approval::Ask {
            settings.approval = Arc::clone(&self.approval);
        }
        let Some(coder) = library
            .agents
            .iter()
            .find(|it| it.name.eq_ignore_ascii_case(CODER) && self.folder.is_some())
        else {
            return;
        };
        (settings.persona, settings.mode) = (coder.prompt.clone(), Mode::verbose());
        settings.max_steps = coder.max_steps.unwrap_or(settings.max_steps);
        settings.model = settings
            .models
            .iter()
            .find(|it| Some(&it.name) == coder.model.as_ref())
            .unwrap_or(&settings.model)
            .clone();
        settings.open_folds = vec!["workspace".to_owned(), "tasks".to_owned()];
        // It would bring back what `/clear` has taken away.
        settings.memory = None;
    }
}

fn channel(given: &Notification) -> Option<Channel> {
    let Some(url) = &given.webhook else { return given.chat().map(Channel::Chat) };
    let mut server = Server::new(url.as_str());
    server.headers.clone_from(&given.headers);
    let format = match given.format {
        config::WebhookFormat::Json => WebhookFormat::Json,
        config::WebhookFormat::DingTalk => WebhookFormat::DingTalk,
        config::WebhookFormat::WeCom => WebhookFormat::WeCom,
        config::WebhookFormat::Feishu => WebhookFormat::Feishu,
        config::WebhookFormat::Slack => WebhookFormat::Slack,
    };
    Some(Channel::Webhook(server, format))
}

pub(crate) fn settings(files: &Loaded, project: Option<&Project>) -> WorkSettings {
    let (config, mut settings) = (&files.config, WorkSettings::new(files.data_directory()));
    settings.forbidden.push(files.directory.clone());
    settings
        .folders
        .extend(project.and_then(|it| Some((it.conversation.clone(), it.folder.clone()?))));

    let (given, sandbox) = (&config.sandbox, &mut settings.sandbox);
    sandbox.backend = match given.backend {
        config::Backend::Bubblewrap => Backend::Bubblewrap,
        config::Backend::Docker => Backend::Docker(given.image.clone()),
        config::Backend::None => Backend::Unconfined,
    };
    sandbox.timeout = Duration::from_millis(given.timeout_ms.get().into());
    (sandbox.memory_bytes, sandbox.processes) =
        (u64::from(given.memory_mb.get()) << 20, given.processes.get());
    sandbox.disk_bytes = u64::from(given.disk_mb.get()) << 20;
    sandbox.readable = given.readable.iter().map(|it| files.path_beside(it)).collect();
    sandbox.environment.clone_from(&given.env);

    let hosts = Hosts::new(config.web_hosts.iter().map(|it| it.0.as_str()).chain(["*"]));
    settings.hosts = hosts.map_or(settings.hosts, Hosts::trusting_names);
    config.github.api_url.iter().for_each(|url| url.as_str().clone_into(&mut settings.github.url));
    settings.github.headers.extend(
        config
            .github
            .token
            .as_ref()
            .map(|it| ("authorization".to_owned(), format!("Bearer {}", it.trim()))),
    );
    settings.channels.extend(
        config.notifications.iter().filter_map(|(name, it)| Some((name.clone(), channel(it)?))),
    );
    settings.prometheus = config.operations.prometheus.url.as_ref().map(|url| {
        let mut server = Server::new(url.as_str());
        server.headers.clone_from(&config.operations.prometheus.headers);
        server
    });
    for (name, given) in &config.operations.logs {
        let topic: &mut LogTopic = settings.logs.entry(name.clone()).or_default();
        (topic.path, topic.description) =
            (files.path_beside(&given.path), given.description.clone());
    }
    settings
}
