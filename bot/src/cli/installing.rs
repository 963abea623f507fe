//! `vicky script add`, `update`, `remove`, `list` and `routes`

use std::{io::IsTerminal, process::ExitCode};

use anyhow::{bail, ensure};
use clap::Subcommand;
use vicky_core::{ConversationId, Inbound, Speaker, Texts};
use vicky_script::{Candidate, Folder, Installer};

use crate::{
    app::{App, Purpose},
    bot::Bot,
    config::Loaded,
    logging::{Detail, Log},
    starter,
    terminal::Screen,
};

#[derive(Subcommand)]
pub(super) enum InstallCommand {
    /// Install a script, confined to the permissions that it shows
    Add {
        /// A name from the gallery, or the path or URL of a file, a folder, an archive or a git repository
        #[arg(value_name = "NAME|PATH|URL")]
        from: String,
        /// Install it under this name
        #[arg(long)]
        name: Option<String>,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
    /// Fetch installed scripts again from where they came
    Update {
        /// Default: all installed scripts
        #[arg(value_name = "NAME")]
        names: Vec<String>,
        /// Fetch that one script from this path or URL, now and from now on
        #[arg(long, value_name = "PATH|URL")]
        from: Option<String>,
        /// Grant new permissions without asking
        #[arg(long, short)]
        yes: bool,
    },
    /// Remove a script
    Remove {
        name: String,
        /// Do not ask before a folder's stored data is erased
        #[arg(long, short)]
        yes: bool,
    },
    /// Show the scripts with their origins, and the gallery
    List,
    /// Show the scripts' webhooks, with their secrets
    Routes { name: Option<String> },
}

struct Session<'a> {
    installer: Installer,
    folder: Folder,
    texts: Texts,
    screen: &'a Screen,
}

pub(super) async fn run(
    bot: &Bot,
    loaded: Loaded,
    command: InstallCommand,
    screen: &Screen,
) -> anyhow::Result<ExitCode> {
    let (directory, adds) =
        (loaded.directory.clone(), matches!(command, InstallCommand::Add { .. }));
    let (app, folder) =
        App::start(bot, loaded, Purpose::Install, Log::start(screen, Detail::Warnings), screen)
            .await?;
    let operator = Inbound::new(ConversationId::console("script"), Speaker::admin("operator"), "");
    let context = app.agent.context(operator, |_| {});
    let session =
        Session { texts: context.texts(), installer: folder.installer(context), folder, screen };
    let outcome = session.run(command).await;
    app.shut_down().await;
    if adds && outcome.is_ok() {
        tokio::task::spawn_blocking(move || starter::write_definitions(&directory)).await??;
    }
    outcome.map(|()| ExitCode::SUCCESS)
}

impl Session<'_> {
    async fn run(&self, command: InstallCommand) -> anyhow::Result<()> {
        match command {
            InstallCommand::Add { from, name, yes } => {
                self.install(self.installer.fetch_new(&from, name.as_deref()).await?, yes).await
            }
            InstallCommand::Update { names, from: Some(from), yes } => {
                let [name] = &names[..] else { bail!(self.texts.install_from_needs_name()) };
                self.install(self.installer.fetch_update(name, Some(&from)).await?, yes).await
            }
            InstallCommand::Update { names, yes, .. } => self.update(names, yes).await,
            InstallCommand::Remove { name, yes } => {
                let source = self.folder.sources().await?.remove(&name).and_then(Result::ok);
                if !yes && source.is_some_and(|it| it.installation().is_some() && it.is_folder()) {
                    self.ask(&self.texts.script_remove_it(&name)).await?;
                }
                self.show("delete", Some(&name)).await
            }
            InstallCommand::Routes { name } => self.show("routes", name.as_deref()).await,
            InstallCommand::List => {
                self.show("list", None).await?;
                self.screen.line("");
                self.show("gallery", None).await
            }
        }
    }

    async fn show(&self, action: &str, name: Option<&str>) -> anyhow::Result<()> {
        self.screen.line(self.installer.run(action, name).await?);
        Ok(())
    }

    /// One failure does not keep the other scripts from being updated.
    async fn update(&self, mut names: Vec<String>, agrees: bool) -> anyhow::Result<()> {
        if names.is_empty() {
            let sources = self.folder.sources().await?.into_values().flatten();
            names.extend(
                sources.filter(|it| it.installation().is_some()).map(|it| it.name().to_owned()),
            );
        }
        if names.is_empty() {
            self.screen.line("no script has been installed");
        }
        let mut failed = Vec::new();
        for name in names {
            let update = async {
                self.install(self.installer.fetch_update(&name, None).await?, agrees).await
            };
            if let Err(error) = update.await {
                self.screen.remark(format!("{name}: {error:#}"));
                failed.push(name);
            }
        }
        ensure!(failed.is_empty(), self.texts.install_not_updated(failed.join(", ")));
        Ok(())
    }

    async fn install(&self, candidate: Candidate, agrees: bool) -> anyhow::Result<()> {
        if !candidate.is_current {
            self.screen.line(candidate.describe(self.texts));
            if candidate.needs_consent() && !agrees {
                self.ask(self.texts.script_install_it()).await?;
            }
        }
        self.screen.line(self.installer.install(&candidate).await?);
        Ok(())
    }

    async fn ask(&self, question: &str) -> anyhow::Result<()> {
        self.screen.remark(question);
        self.screen.flush().await;
        let mut answer = String::new();
        let answer = tokio::task::spawn_blocking(move || {
            std::io::stdin().read_line(&mut answer).map(|_| answer)
        })
        .await??;
        match answer.trim().to_lowercase().as_str() {
            "y" | "yes" | "是" => Ok(()),
            "" if !std::io::stdin().is_terminal() => {
                bail!(self.texts.install_needs_yes())
            }
            _ => bail!(self.texts.install_declined()),
        }
    }
}
