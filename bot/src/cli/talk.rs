//! `vicky chat`, `vicky code` and `vicky ask`

use std::{
    io::{IsTerminal, stderr, stdin, stdout},
    path::PathBuf,
    process::ExitCode,
    sync::Arc,
};

use anyhow::{Context, ensure};
use vicky_core::ConversationId;

use super::serve;
use crate::{
    app::{App, Purpose},
    bot::Bot,
    config::Loaded,
    logging::{Detail, Log},
    terminal::{Approver, Coding, Manner, Screen, SetUp, Terminal, Wizard},
    trial,
    work::Project,
};

const DEFAULT_CONVERSATION: &str = "default";

/// Where the terminal talks, and how.
#[derive(Default)]
pub(super) struct Seat {
    pub(super) name: Option<String>,
    pub(super) folder: Option<PathBuf>,
    pub(super) approves_all: bool,
    pub(super) is_fresh: bool,
}

impl Seat {
    /// With the folder's real path, so that each way to write it resumes the same conversation.
    async fn checked(mut self, loaded: &Loaded) -> anyhow::Result<Self> {
        let Some(given) = &self.folder else { return Ok(self) };
        let real = tokio::fs::canonicalize(given)
            .await
            .with_context(|| format!("cannot work in {}", given.display()))?;
        ensure!(tokio::fs::metadata(&real).await?.is_dir(), "{} is not a folder", given.display());
        let config = tokio::fs::canonicalize(&loaded.directory).await?;
        ensure!(
            !real.starts_with(config),
            "{} belongs to the config directory, which no tool may touch",
            given.display()
        );
        self.folder = Some(real);
        Ok(self)
    }

    fn take<'a>(self, app: &'a App, screen: &'a Screen, streams: bool) -> Terminal<'a> {
        let Self { name, folder, approves_all, is_fresh } = self;
        let name = name.or_else(|| folder.as_ref().map(|it| it.display().to_string()));
        let conversation = ConversationId::console(name.as_deref().unwrap_or(DEFAULT_CONVERSATION));
        let approver = Arc::new(Approver::new(approves_all));
        if folder.is_some() || approves_all {
            app.work_on(Project {
                conversation: conversation.clone(),
                folder: folder.clone(),
                approval: approver.clone(),
            });
        }
        let manner = match folder {
            _ if !streams => Manner::Final,
            Some(_) => Manner::Working,
            None => Manner::Streamed,
        };
        let coding = folder.map(|folder| Coding { folder, is_fresh: is_fresh.into() });
        Terminal { app, screen, conversation, manner, approver, coding }
    }
}

pub(super) async fn chat(
    bot: &Bot,
    mut loaded: Loaded,
    seat: Seat,
    screen: &Screen,
) -> anyhow::Result<ExitCode> {
    let seat = seat.checked(&loaded).await?;
    let detail = if seat.folder.is_some() { Detail::Problems } else { Detail::Events };
    let log = Log::start(screen, detail);
    if loaded.needs_set_up() && stdin().is_terminal() && stderr().is_terminal() {
        let (quiet, offers_browser) = (log.with_detail(Detail::Nothing), seat.folder.is_none());
        let outcome;
        (loaded, outcome) =
            set_up_model(bot, loaded, quiet, offers_browser, screen.clone()).await?;
        log.set_debug(loaded.config.debug);
        if outcome == SetUp::InBrowser {
            return serve::run_with_log(bot, loaded, log, screen).await;
        }
    }
    if let Some(advice) = loaded.missing_model() {
        screen.remark(format!("warning: {advice}"));
    }
    let (app, folder) = App::start(bot, loaded, Purpose::Terminal, log, screen).await?;
    let terminal = seat.take(&app, screen, true);
    let outcome = tokio::select! {
        outcome = terminal.chat() => outcome,
        never = app.follow_edits(folder) => match never {},
        never = app.keep_up() => match never {},
        never = app.reminders.run(&app.agent, &terminal) => match never {},
    };
    app.shut_down().await;
    outcome.map(|()| ExitCode::SUCCESS)
}

/// Asks the first run's questions, and gives the settings as they are afterwards.
async fn set_up_model(
    bot: &Bot,
    loaded: Loaded,
    log: Log,
    offers_browser: bool,
    screen: Screen,
) -> anyhow::Result<(Loaded, SetUp)> {
    log.set_debug(false);
    let (app, _) = App::start(bot, loaded, Purpose::Inspect, log, &screen).await?;
    let request =
        trial::turn_request(&app.agent, ConversationId::console(DEFAULT_CONVERSATION)).await?;
    let loaded = app.loaded();
    app.shut_down().await;
    screen.flush().await;
    let runtime = tokio::runtime::Handle::current();
    tokio::task::spawn_blocking(move || {
        let offers_browser = offers_browser && loaded.config.serves_console();
        let outcome =
            Wizard { loaded: &loaded, request: &request, screen: &screen, runtime, offers_browser }
                .run()?;
        if let SetUp::Saved(path) = &outcome {
            screen.remark(format!("saved in {}", path.display()));
        }
        Ok((Loaded::read(&loaded.directory)?, outcome))
    })
    .await?
}

pub(super) async fn ask(
    bot: &Bot,
    loaded: Loaded,
    seat: Seat,
    text: String,
    screen: &Screen,
) -> anyhow::Result<ExitCode> {
    ensure!(!text.trim().is_empty(), "there is nothing to ask; give some text");
    let seat = seat.checked(&loaded).await?;
    let (app, _) =
        App::start(bot, loaded, Purpose::Terminal, Log::start(screen, Detail::Problems), screen)
            .await?;
    // A pipe gets only what is final.
    let streams = stdout().is_terminal();
    let code = seat.take(&app, screen, streams).ask(text).await;
    app.shut_down().await;
    code
}
