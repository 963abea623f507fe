//! The running parts, from start to shutdown.

use std::{
    convert::Infallible,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::Context;
use vicky_chat::RunningChats;
use vicky_core::{Agent, ConversationKind, Reminders, mcp};
use vicky_script::{Folder, Scripts};
use vicky_server::Server;
use vicky_tools::Workbench;

use crate::{
    adapter_links::report_links,
    added_adapters::AddedAdapters,
    authorizer::Switched,
    bot::Bot,
    channels::{ByRoute, Channels, ChatPlatforms},
    chat_observer::ChatObserver,
    commands,
    config::{self, Loaded, Overrides},
    erasing,
    library::Librarian,
    live_config::LiveConfig,
    logging::Log,
    models::Models,
    privacy,
    recall::{Recall, document_worker},
    retention,
    script_host::{self, NoPlatform},
    standby::OtherProcesses,
    starter,
    storage::Storage,
    terminal::Screen,
    tools, wiring,
    work::{self, Project},
};

/// With the time for `onUnload` and the outbox, this stays within a container's usual ten seconds.
const TURN_GRACE: Duration = Duration::from_secs(4);
const OUTBOX_GRACE: Duration = Duration::from_secs(3);

/// What the program was started for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Serve,
    Terminal,
    /// Serves its tools to another agent. It starts no MCP server, which could be that agent.
    Mcp,
    /// Changes the scripts. They load, so that taken names are known, but run no `onLoad` or timer.
    Install,
    /// Only looks: it sends nothing and stores nothing.
    Inspect,
}

pub(crate) struct App {
    pub(crate) agent: Agent,
    pub(crate) scripts: Scripts,
    pub(crate) reminders: Reminders,
    pub(crate) live: Arc<LiveConfig>,
    pub(crate) mcp: mcp::Clients,
    pub(crate) started: tokio::time::Instant,
    pub(crate) librarian: Arc<Librarian>,
    purpose: Purpose,
    pub(crate) workbench: Workbench,
    project: Arc<OnceLock<Project>>,
    pub(crate) channels: Channels,
    /// Only a process that serves connects to the chat platforms.
    running_chats: Option<RunningChats>,
    added_adapters: Arc<AddedAdapters>,
    /// Held from reading the files to applying what they say.
    pub(crate) files_turn: tokio::sync::Mutex<()>,
    /// Whether the files as they are now cannot be used.
    pub(crate) has_faulty_files: AtomicBool,
    storage: Storage,
    _scratch: Option<tempfile::TempDir>,
    log: Log,
}

impl App {
    pub(crate) async fn start(
        bot: &Bot,
        loaded: Loaded,
        purpose: Purpose,
        log: Log,
        screen: &Screen,
    ) -> anyhow::Result<(Self, Folder)> {
        log.set_zone(loaded.config.timezone.0.clone());
        bot.check_adapters()?;
        let added = AddedAdapters::new(bot.adapters.clone());
        if purpose == Purpose::Serve {
            added.configure(&loaded.config)?;
            added.advice(&loaded.config).iter().for_each(|advice| tracing::warn!("{advice}"));
        }
        let (storage, overrides) = open_for(purpose, &loaded).await?;
        let state = Arc::clone(&storage.state);
        let (platforms, reminders) =
            (ChatPlatforms::new(&storage, added), Reminders::new(Arc::clone(&state)));
        let recall = Recall::new(Arc::clone(&storage.notes), Arc::clone(&state));
        recall.knowledge.refresh().await?;
        let live = LiveConfig::new(
            loaded,
            recall,
            Arc::clone(&state),
            overrides,
            platforms.clone(),
            purpose,
        );
        let loaded = Arc::clone(&live.now().files);
        let mut agent = Agent::builder(
            Models::new(&loaded, &live.providers).named(&loaded.config.model).provider,
        )
        .tools(reminders.tools().into_iter().chain(platforms.tools()))
        .store(Arc::clone(&storage.history))
        .with_states(bot.states.clone())
        .authorizer(Switched(Arc::clone(&live)));
        if purpose == Purpose::Serve {
            agent = agent.inbox(storage.inbox().await?);
        }
        let (agent, for_scope) = (agent.build()?, Arc::clone(&live));
        let librarian = Arc::new(Librarian::new(Arc::clone(&live), agent.registry().clone()));
        agent.registry().register_all(tools::all(&live, &librarian))?;
        let channels = Channels {
            chats: platforms.layer.clone(),
            server: Server::new(&agent, Arc::clone(&platforms.test_group)),
        };
        // Unless it is serving, the channel refuses what it is given.
        let workbench = Workbench::new(
            work::settings(&loaded, None),
            state,
            Arc::new(platforms.layer.clone()),
            document_worker(),
        );
        agent.registry().register_all(workbench.tools())?;
        bot.add_to(&agent)?;
        let scripts = script_host::builder(&agent, bot, &loaded)
            .files(loaded.data_directory().join("scripts"))
            .scope(move |script, chat| for_scope.runs_script(script, chat));
        // A look at the scripts must leave no trace, and an `onLoad` may well write.
        let scratch = (purpose == Purpose::Inspect).then(tempfile::tempdir).transpose()?;
        let mut stands_by = false;
        let scripts = match (purpose, &scratch) {
            (Purpose::Serve, _) => script_host::with_chats(scripts, &platforms, Arc::clone(&live))
                .messenger(channels.clone())
                .venue(channels.clone()),
            (Purpose::Install, _) => {
                stands_by = true;
                scripts.messenger(NoPlatform(None)).standby_when(async || true)
            }
            (_, Some(scratch)) => scripts
                .without_running_functions()
                .messenger(NoPlatform(None))
                .files(scratch.path()),
            (_, None) => {
                let screen = (purpose == Purpose::Terminal).then_some(screen);
                let others = OtherProcesses::look(&storage, &loaded.data_directory()).await;
                stands_by = others.have_precedence().await;
                // The jobs of the chats are kept for `vicky run`, which can reach those.
                let scripts = scripts.jobs_wait_for(|chat| {
                    chat.is_some_and(|it| it.kind() == ConversationKind::Console)
                });
                others.give_way(scripts.messenger(NoPlatform(screen.cloned())))
            }
        };
        let mut app = Self {
            mcp: mcp::Clients::new(agent.registry().clone()),
            started: tokio::time::Instant::now(),
            librarian,
            workbench,
            project: Arc::default(),
            purpose,
            agent,
            scripts: scripts.build(),
            reminders,
            live,
            channels,
            running_chats: None,
            added_adapters: Arc::clone(&platforms.added),
            files_turn: Default::default(),
            has_faulty_files: AtomicBool::new(false),
            storage,
            _scratch: scratch,
            log,
        };
        let (live, scripts) = (Arc::clone(&app.live), app.scripts.clone());
        live.scripts.get_or_init(|| scripts.clone());
        app.agent.registry().register_all(commands::all(&live, &scripts))?;
        let project = Arc::clone(&app.project);
        app.agent.configure_each(move |chat| {
            let now = live.now();
            let mut settings = now.chats.settings(chat, &scripts);
            if let Some(project) = project.get().filter(|it| it.conversation == *chat) {
                project.adjust(Arc::make_mut(&mut settings), &now.config, &now.library);
            }
            settings
        });
        app.apply(&loaded);
        if purpose != Purpose::Inspect {
            let memories = &app.live.recall.memories;
            erasing::set_up(&app.agent, &loaded, &app.storage, &platforms, memories).await;
        }
        // The links come up while the scripts load, because an `onLoad` may need them.
        if purpose == Purpose::Serve {
            app.running_chats = Some(platforms.layer.start(&app.agent).await);
        }

        if matches!(purpose, Purpose::Serve | Purpose::Terminal) && !bot.host_functions.is_empty() {
            let (directory, functions) = (loaded.directory.clone(), bot.host_functions.clone());
            let write = move || starter::write_host_definitions(&directory, &functions);
            if let Err(error) = tokio::task::spawn_blocking(write).await? {
                tracing::warn!("editors lack the types of `vicky.host`: {error:#}");
            }
        }
        let mut folder = Folder::new(&app.scripts, loaded.scripts_directory());
        if purpose == Purpose::Inspect {
            folder = folder.read_only();
        }
        app.agent.registry().register_all(folder.management_tools())?;
        if app.agent.cluster().is_some() {
            folder
                .take_in_shared(&mut Default::default(), false)
                .await
                .context("cannot write the scripts that other nodes have saved")?;
        }
        folder.sync().await.with_context(|| format!("cannot read {}", folder.path().display()))?;
        app.librarian.reload().await.iter().for_each(|fault| tracing::warn!("{fault}"));
        match app.check_modes(&loaded) {
            // A broken script may be the one that defines it, and must not stop the start.
            // So may an `onLoad` that was left to another process.
            Err(fault) if stands_by || app.scripts.list().iter().any(|it| !it.is_live) => {
                tracing::error!("SILENT is used for now: {fault}")
            }
            checked => checked?,
        }
        Ok((app, folder))
    }

    pub(crate) fn check_modes(&self, loaded: &Loaded) -> Result<(), config::Fault> {
        let unknown =
            loaded.script_modes.iter().find(|(mode, _)| self.scripts.mode(mode).is_none());
        unknown.map_or(Ok(()), |(_, fault)| Err(fault.clone()))
    }

    /// Hands the messages of all channels to the agent for as long as it is polled. Those that a
    /// crash or another node has left are among them.
    pub(crate) async fn serve(&self) -> Infallible {
        let Some(chats) = &self.running_chats else { return std::future::pending().await };
        let (scripts, state) = (self.scripts.clone(), Arc::clone(self.agent.state()));
        chats.begin_receiving(ChatObserver { scripts, state });
        let channel = ByRoute { chats: chats.channel(), server: self.channels.server.channel() };
        let links = report_links(&self.added_adapters, &self.channels.chats, &self.live);
        tokio::join!(self.agent.serve(Arc::new(channel)), links).0
    }

    /// Fires the reminders of all channels for as long as it is polled.
    pub(crate) async fn remind(&self) -> Infallible {
        self.reminders.run(&self.agent, &self.channels).await
    }

    /// Distils, embeds, indexes, erases and prunes for as long as it is polled.
    pub(crate) async fn keep_up(&self) -> Infallible {
        let pruning = retention::keep_pruning(&self.agent, &self.live);
        tokio::join!(self.live.recall.run(&self.agent), self.agent.keep_forgetting(), pruning).0
    }

    pub(crate) fn work_on(&self, project: Project) {
        self.project.get_or_init(|| project);
        self.apply(&self.loaded());
    }

    pub(crate) fn loaded(&self) -> Arc<Loaded> {
        Arc::clone(&self.live.now().files)
    }

    fn apply(&self, loaded: &Loaded) {
        self.log.set_debug(loaded.config.debug);
        self.log.set_zone(loaded.config.timezone.0.clone());
        self.live.recall.configure(loaded);
        self.workbench.configure(work::settings(loaded, self.project.get()));
        self.reminders.set_zone(loaded.config.timezone.0.clone());
        self.channels.server.configure(loaded.config.server_settings());
        self.scripts.configure(wiring::script_settings(&loaded.config));
        if matches!(self.purpose, Purpose::Serve | Purpose::Terminal) {
            self.mcp.configure(loaded.mcp_servers());
        }
    }

    /// Applies edits to scripts and settings for as long as it is polled.
    pub(crate) async fn follow_edits(&self, folder: Folder) -> Infallible {
        let _scripts = folder.watch().await.inspect_err(|error| tracing::error!("{error}"));
        tokio::join!(self.follow_files(), self.follow_the_database(), self.librarian.follow()).0
    }

    async fn follow_files(&self) -> Infallible {
        let mut edits = config::Edits::default();
        loop {
            let current = self.loaded();
            let read = edits.next(Arc::clone(&current)).await;
            let _turn = self.files_turn.lock().await;
            // What was read may be older than what the console has saved since.
            if !Arc::ptr_eq(&current, &self.loaded()) {
                edits.look_again();
                continue;
            }
            match read.and_then(|new| self.check_modes(&new).map(|()| new)) {
                Ok(new) => self.use_files(new),
                Err(fault) => {
                    self.has_faulty_files.store(true, Ordering::Relaxed);
                    tracing::error!("the old settings stay: {fault}");
                }
            }
        }
    }

    /// The caller holds `files_turn`.
    pub(crate) fn use_files(&self, new: Loaded) {
        new.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        if new.config.database != self.loaded().config.database {
            tracing::warn!("the new `database` holds only after a restart");
        }
        self.apply(&new);
        self.live.use_files(new);
        self.librarian.look_again();
        self.has_faulty_files.store(false, Ordering::Relaxed);
        tracing::info!("the new settings are in force");
    }

    pub(crate) async fn shut_down(&self) {
        self.storage.begin_shutdown();
        self.agent.shutdown(TURN_GRACE).await;
        tokio::join!(self.scripts.shutdown(), self.mcp.shutdown());
        let stop_chats = async {
            if let Some(chats) = &self.running_chats {
                chats.shut_down(OUTBOX_GRACE).await;
            }
        };
        tokio::join!(stop_chats, self.channels.server.flush(OUTBOX_GRACE));
        self.storage.close().await;
    }
}

async fn open_for(purpose: Purpose, loaded: &Loaded) -> anyhow::Result<(Storage, Overrides)> {
    if purpose == Purpose::Inspect {
        return Ok((Storage::in_memory().await?, stored_overrides(loaded).await));
    }
    let storage = Storage::open(loaded).await?;
    privacy::close_settings(loaded).await;
    let overrides = Overrides::read(&storage.state).await?;
    Ok((storage, overrides))
}

/// For a look at the settings, which a broken database must not prevent.
pub(crate) async fn stored_overrides(loaded: &Loaded) -> Overrides {
    let Ok(Some(storage)) = Storage::open_existing(loaded).await else {
        return Overrides::default();
    };
    let overrides = Overrides::read(&storage.state).await.unwrap_or_default();
    storage.close().await;
    overrides
}
