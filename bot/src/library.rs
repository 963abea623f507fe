//! Keeps the skills, workflows, sub-agents, prompt templates and resources in step with their folders.

use std::{
    convert::Infallible,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::{sync::Notify, task::spawn_blocking};
use vicky_core::{Library, LibraryFolders, Owner, Registry};

use crate::{config::Loaded, live_config::LiveConfig, starter};

/// One save is several events.
const SETTLE: Duration = Duration::from_millis(50);
/// Editors remove or empty a file for a moment while they save it.
const SAVE_GRACE: Duration = Duration::from_millis(400);

pub(crate) fn folders(loaded: &Loaded) -> LibraryFolders {
    let all = |own: &str, more: &[String]| {
        [own].into_iter().chain(more.iter().map(String::as_str)).map(|it| loaded.path(it)).collect()
    };
    let (mut folders, config) = (LibraryFolders::default(), &loaded.config);
    folders.skills = all("skills", &config.skill_dirs);
    folders.prompts = all("prompts", &config.prompt_dirs);
    folders.resources = all("resources", &config.resource_dirs);
    (folders.workflows, folders.agents) = (all("workflows", &[]), all("agents", &[]));
    folders
}

pub(crate) struct Librarian {
    live: Arc<LiveConfig>,
    registry: Registry,
    changed: Arc<Notify>,
    /// Held from reading the folders to applying what they hold.
    reading: tokio::sync::Mutex<()>,
}

impl Librarian {
    pub(crate) fn new(live: Arc<LiveConfig>, registry: Registry) -> Self {
        Self { live, registry, changed: Arc::default(), reading: Default::default() }
    }

    /// The settings may name other folders now.
    pub(crate) fn look_again(&self) {
        self.changed.notify_one();
    }

    async fn read(&self) -> Library {
        let folders = folders(&self.live.now().files);
        let mut library = spawn_blocking(move || Library::read(&folders)).await.unwrap_or_default();
        starter::agents().for_each(|(name, text)| library.add_default_agent(name, text));
        library
    }

    /// Gives the faults that are new.
    pub(crate) async fn reload(&self) -> Vec<String> {
        let _reading = self.reading.lock().await;
        let (old, mut new) = (Arc::clone(&self.live.now().library), self.read().await);
        let count = |it: &Library| it.shelf.skills.len() + it.templates.len() + it.agents.len();
        if count(&new) < count(&old) {
            tokio::time::sleep(SAVE_GRACE).await;
            new = self.read().await;
        }
        self.register_templates(&old, &mut new);
        self.register_agents(&old, &mut new);
        let news = new.faults.iter().filter(|it| !old.faults.contains(it)).cloned().collect();
        if new != *old {
            self.live.use_library(new);
        }
        news
    }

    /// Each has an owner of its own, so that one taken name costs only one command.
    fn register_templates(&self, old: &Library, new: &mut Library) {
        let owner = |name: &str| Owner::new(&format!("the prompt {name}"));
        for gone in
            old.templates.iter().filter(|it| new.templates.iter().all(|new| new.name != it.name))
        {
            self.registry.unregister_owner(&owner(&gone.name));
        }
        // The last to be registered stays, and the first folder's counts.
        for template in new.templates.iter().rev() {
            if let Err(error) = self.registry.replace(&owner(&template.name), [template.command()])
            {
                new.faults.push(format!("the prompt {}.md is left out: {error}", template.name));
            }
        }
    }

    fn register_agents(&self, old: &Library, new: &mut Library) {
        // Each change of the registry is news to MCP clients.
        if old.agents == new.agents && old.faults.is_empty() {
            return;
        }
        let owner = |name: &str| Owner::new(&format!("the agent {name}"));
        old.agents.iter().for_each(|it| _ = self.registry.unregister_owner(&owner(&it.name)));
        let commands = new
            .agents
            .iter()
            .filter_map(|it| Some((owner(&it.name), vicky_tools::agent_command(it)?)));
        for (owner, tool) in commands
            .chain([(Owner::new("the agents"), vicky_tools::delegate_tool(new.agents.clone()))])
        {
            let name = tool.spec().name.clone();
            new.faults.extend(
                self.registry
                    .replace(&owner, [tool])
                    .err()
                    .map(|error| format!("`{name}` is left out: {error}")),
            );
        }
    }

    /// Applies edits for as long as it is polled.
    pub(crate) async fn follow(&self) -> Infallible {
        let (mut watched, mut _watcher) = (None, None);
        loop {
            let (folders, changed) = (folders(&self.live.now().files), Arc::clone(&self.changed));
            let known = watched.take();
            if let Ok((places, new)) = spawn_blocking(move || renew(&folders, known, changed)).await
            {
                watched = Some(places);
                match new {
                    Some(Ok(watcher)) => _watcher = Some(watcher),
                    Some(Err(error)) => {
                        tracing::error!("edits to skills and prompts will need a restart: {error}")
                    }
                    None => {}
                }
            }
            let before = Arc::clone(&self.live.now().library);
            self.reload().await.iter().for_each(|fault| tracing::warn!("{fault}"));
            let now = Arc::clone(&self.live.now().library);
            if now != before {
                let (skills, prompts) = (now.shelf.skills.len(), now.templates.len());
                tracing::info!(
                    "skills: {skills}, prompts: {prompts}, resources: {}",
                    now.shelf.resources.len()
                );
            }
            self.changed.notified().await;
            tokio::time::sleep(SETTLE).await;
        }
    }
}

/// Each folder, and when it was made. One that is removed and made again needs a new watch.
type Places = Vec<(PathBuf, Option<Option<std::time::SystemTime>>)>;

fn renew(
    folders: &LibraryFolders,
    known: Option<Places>,
    changed: Arc<Notify>,
) -> (Places, Option<notify::Result<RecommendedWatcher>>) {
    let all = [
        &folders.skills,
        &folders.prompts,
        &folders.resources,
        &folders.workflows,
        &folders.agents,
    ]
    .into_iter()
    .flatten();
    let paths = all.filter_map(|it| std::path::absolute(it).ok());
    let places: Places =
        paths.map(|it| (it.clone(), it.metadata().ok().map(|it| it.created().ok()))).collect();
    let watcher = (known.as_ref() != Some(&places)).then(|| watch(&places, changed));
    (places, watcher)
}

fn watch(places: &Places, changed: Arc<Notify>) -> notify::Result<RecommendedWatcher> {
    let folders: Vec<_> = places.iter().map(|(folder, _)| folder.clone()).collect();
    let mut watcher = notify::recommended_watcher(move |event: notify::Result<Event>| {
        let is_ours =
            |path: &PathBuf| folders.iter().any(|it| path.starts_with(it) || it.starts_with(path));
        let event = event.unwrap_or_default();
        if !event.kind.is_access() && (event.paths.is_empty() || event.paths.iter().any(is_ours)) {
            changed.notify_one();
        }
    })?;
    for (folder, _) in places {
        if let Some(parent) = folder.ancestors().skip(1).find(|it: &&Path| it.is_dir()) {
            watcher.watch(parent, RecursiveMode::NonRecursive)?;
        }
    }
    for (folder, _) in places.iter().filter(|(_, made)| made.is_some()) {
        watcher.watch(folder, RecursiveMode::Recursive)?;
    }
    Ok(watcher)
}
