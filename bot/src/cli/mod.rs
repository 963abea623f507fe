//! The command line.

mod authoring;
mod backup;
mod check;
mod console;
mod db;
mod import;
mod inspect;
mod installing;
mod kb;
mod location;
mod mcp;
mod memory;
mod new;
mod pair;
mod recall;
mod serve;
mod signals;
mod talk;
mod testing;
mod trace;

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use clap::{Args, Parser, Subcommand};

pub(crate) use self::location::Location;
use self::talk::Seat;
use crate::{bot::Bot, config::Loaded, starter, terminal::Screen};

/// An LLM agent for chat groups that you extend by saving a script.
///
/// With no command: `run` if a channel is configured, or else `chat`.
#[derive(Parser)]
#[command(name = "vicky", version)]
pub(crate) struct Arguments {
    /// The directory with config.json and scripts/; a new one is filled with the starter.
    /// Default: ./config, or vicky/ in the user's config directory if ./config is in the workspace
    #[arg(long, global = true, value_name = "DIR", env = "VICKY_CONFIG")]
    config: Option<PathBuf>,
    #[command(subcommand)]
    command: Option<Command>,
}

impl Arguments {
    /// Whether the command runs tools or scripts, and so needs what the program has added.
    pub(crate) fn needs_bot(&self) -> bool {
        let Some(command) = &self.command else { return true };
        !matches!(
            command,
            Command::Console
                | Command::Pair(_)
                | Command::Init
                | Command::Config { .. }
                | Command::Script(ScriptCommand::New { .. } | ScriptCommand::Trust { .. })
                | Command::Trace(_)
                | Command::Kb(_)
                | Command::Backup { .. }
                | Command::New(_)
                | Command::Completions { .. }
                | Command::Db(_)
                | Command::Memory(_)
        )
    }

    /// Finds the config directory. It blocks.
    pub(crate) fn locate_config(&self) -> anyhow::Result<Location> {
        let workspace = match &self.command {
            Some(Command::Code { workspace, .. }) => Some(workspace.as_path()),
            Some(Command::Ask { workspace, .. }) => workspace.as_deref(),
            _ => None,
        };
        Location::of(self.config.as_deref(), workspace)
    }
}

#[derive(Subcommand)]
enum Command {
    /// Serve every configured channel until SIGINT or SIGTERM
    Run,
    /// Print a link that signs a browser in to the web console
    Console,
    /// Print a code that makes whoever sends it to the bot an admin
    Pair(pair::Options),
    /// Chat in the terminal, as an admin
    Chat(Conversation),
    /// Work on the files of a folder with the coding agent
    Code {
        /// The folder, whose last conversation is resumed
        #[arg(long, value_name = "DIR", default_value = ".")]
        workspace: PathBuf,
        /// Approve every risky call
        #[arg(long, short)]
        yes: bool,
        /// Start each turn with an empty context
        #[arg(long)]
        fresh: bool,
    },
    /// Handle one message or slash command, and print the answer
    Ask {
        #[command(flatten)]
        conversation: Conversation,
        /// Ask the coding agent in this folder, whose last conversation is resumed
        #[arg(long, value_name = "DIR")]
        workspace: Option<PathBuf>,
        /// Approve every risky call
        #[arg(long, short)]
        yes: bool,
        /// Start with an empty context
        #[arg(long, requires = "workspace")]
        fresh: bool,
        /// What to say
        #[arg(required = true)]
        text: Vec<String>,
    },
    /// Write the starter's missing settings and folders, and renew the generated files
    Init,
    /// Validate the settings, the scripts and the database; exit with 1 on a fault
    Check {
        /// Also connect to the chat platforms and the MCP servers, and send each model the request of a turn
        #[arg(long)]
        connect: bool,
    },
    /// Show the settings in force, with secrets masked
    Config {
        /// Show their JSON Schema instead
        #[arg(long)]
        schema: bool,
    },
    /// List the tools and the commands
    Tools {
        /// Also start the MCP servers, and list theirs
        #[arg(long)]
        connect: bool,
    },
    /// Serve Vicky's own tools and scripts to another agent, by MCP on standard input and output
    Mcp(mcp::Options),
    /// Play chat transcripts against the scripts, offline
    Test(testing::Options),
    /// Install, update, list, start or trust scripts
    #[command(subcommand)]
    Script(ScriptCommand),
    /// Look at recorded turns, or make a test of one
    #[command(subcommand)]
    Trace(trace::TraceCommand),
    /// Import, search, list, export or erase what is remembered of a chat
    #[command(subcommand)]
    Memory(memory::MemoryCommand),
    /// Add documents to the knowledge base, and search it
    #[command(subcommand)]
    Kb(kb::KbCommand),
    /// Copy the SQLite database to a new file, also while the bot runs
    Backup {
        /// The file to write
        file: PathBuf,
    },
    /// Take in the settings, persona, skills, scripts and history of a Kotlin Vicky
    Import {
        /// Its config/ folder, which is not changed
        #[arg(value_name = "DIR")]
        source: PathBuf,
    },
    /// Write a Rust crate that is this bot with tools of your own
    New(new::Options),
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Delete old turns, or move the data to PostgreSQL
    #[command(subcommand)]
    Db(db::DbCommand),
}

#[derive(Subcommand)]
enum ScriptCommand {
    #[command(flatten)]
    Install(installing::InstallCommand),
    /// Write a first script and its transcript
    New {
        /// The script's name
        name: String,
        /// Default: ts
        #[arg(long)]
        lang: Option<authoring::Lang>,
    },
    /// Make confined scripts your own, with all rights; read them first
    Trust {
        /// The scripts' names
        #[arg(required = true, value_name = "NAME")]
        names: Vec<String>,
    },
}

#[derive(Args)]
struct Conversation {
    /// Which of the terminal's conversations to continue; default: default
    #[arg(long = "conversation", value_name = "NAME", value_parser = conversation_name)]
    name: Option<String>,
}

/// `vicky memory` takes ids such as `group:300` under the same flag, so one here is a mistake.
fn conversation_name(name: &str) -> Result<String, &'static str> {
    match name.is_empty() || name.contains(':') {
        true => Err("give a name with no colon; the terminal cannot join another channel's chat"),
        false => Ok(name.to_owned()),
    }
}

pub(crate) async fn run(
    arguments: Arguments,
    location: Location,
    bot: &Bot,
    screen: &Screen,
) -> anyhow::Result<ExitCode> {
    let Location { directory, note } = location;
    if let Some(note) = note {
        screen.remark(format!("note: {note}"));
    }
    let load = || load(&directory, screen);
    // A mistyped folder must not get a starter, and then pass for one with no data.
    let load_existing = async || {
        let is_there = tokio::fs::try_exists(&directory).await?;
        anyhow::ensure!(is_there, "there is no folder {}", directory.display());
        load().await
    };
    match arguments.command {
        None => match load().await? {
            loaded if loaded.config.has_channel() => serve::run(bot, loaded, screen).await,
            loaded => talk::chat(bot, loaded, Seat::default(), screen).await,
        },
        Some(Command::Run) => serve::run(bot, load().await?, screen).await,
        Some(Command::Chat(conversation)) => {
            talk::chat(
                bot,
                load().await?,
                Seat { name: conversation.name, ..Seat::default() },
                screen,
            )
            .await
        }
        Some(Command::Code { workspace, yes, fresh }) => {
            let seat =
                Seat { name: None, folder: Some(workspace), approves_all: yes, is_fresh: fresh };
            talk::chat(bot, load().await?, seat, screen).await
        }
        Some(Command::Ask { conversation, workspace, yes, fresh, text }) => {
            let seat = Seat {
                name: conversation.name,
                folder: workspace,
                approves_all: yes,
                is_fresh: fresh,
            };
            talk::ask(bot, load().await?, seat, text.join(" "), screen).await
        }
        Some(Command::Console) => console::run(load().await?, screen).await,
        Some(Command::Pair(options)) => pair::run(load_existing().await?, options, screen).await,
        Some(Command::New(options)) => new::run(options, screen).await,
        Some(Command::Init) => inspect::init(directory, screen).await,
        Some(Command::Check { connect }) => check::run(bot, load().await?, connect, screen).await,
        Some(Command::Config { schema: true }) => {
            Ok(inspect::show(&crate::config::schema(), screen))
        }
        Some(Command::Config { schema: false }) => {
            Ok(inspect::settings(bot, load().await?, screen).await)
        }
        Some(Command::Test(options)) => testing::run(bot, load().await?, options, screen).await,
        Some(Command::Script(ScriptCommand::New { name, lang })) => {
            authoring::new_script(load().await?, name, lang, screen).await
        }
        Some(Command::Script(ScriptCommand::Trust { names })) => {
            authoring::trust(bot, load_existing().await?, names, screen).await
        }
        Some(Command::Script(ScriptCommand::Install(command))) => {
            installing::run(bot, load().await?, command, screen).await
        }
        Some(Command::Trace(command)) => trace::run(load().await?, command, screen).await,
        Some(Command::Memory(command)) => memory::run(load().await?, command, screen).await,
        Some(Command::Kb(command)) => kb::run(load().await?, command, screen).await,
        Some(Command::Db(command)) => db::run(load_existing().await?, command, screen).await,
        Some(Command::Backup { file }) => backup::run(load_existing().await?, file, screen).await,
        Some(Command::Import { source }) => import::run(bot, source, directory, screen).await,
        Some(Command::Completions { shell }) => {
            let mut text = Vec::new();
            clap_complete::generate(
                shell,
                &mut <Arguments as clap::CommandFactory>::command(),
                "vicky",
                &mut text,
            );
            screen.line(String::from_utf8(text)?.trim_end());
            Ok(ExitCode::SUCCESS)
        }
        Some(Command::Tools { connect }) => {
            inspect::tools(bot, load().await?, connect, screen).await
        }
        Some(Command::Mcp(options)) => mcp::run(bot, load().await?, options, screen).await,
    }
}

async fn load(directory: &Path, screen: &Screen) -> anyhow::Result<Loaded> {
    let (directory, screen) = (directory.to_owned(), screen.clone());
    tokio::task::spawn_blocking(move || {
        if starter::is_wanted_in(&directory) {
            starter::write(&directory)?;
            screen.remark(format!("wrote the starter to {}", directory.display()));
        }
        let loaded = Loaded::read(&directory)?;
        loaded.warnings.iter().for_each(|warning| screen.remark(format!("warning: {warning}")));
        Ok(loaded)
    })
    .await?
}
