//! `vicky db`

#[cfg(feature = "postgres")]
mod copy;

use std::{num::NonZeroU32, process::ExitCode};

use anyhow::Context;
use clap::Subcommand;
use vicky_core::Pruned;

use super::recall::Desk;
use crate::{config::Loaded, retention, terminal::Screen};

#[derive(Subcommand)]
pub(super) enum DbCommand {
    /// Copy all that SQLite holds into an empty PostgreSQL database; the bot must be stopped
    #[cfg(feature = "postgres")]
    Copy {
        /// Such as postgres://USER:PASSWORD@HOST/DATABASE
        #[arg(long, value_name = "URL", env = "VICKY_COPY_TO", hide_env_values = true)]
        to: String,
    },
    /// Delete old turns that no present context needs, and shrink the file; the bot may be running
    Prune {
        /// The age from which turns go [default: retention.historyDays]
        #[arg(long, value_name = "N")]
        days: Option<NonZeroU32>,
    },
}

pub(super) async fn run(
    loaded: Loaded,
    command: DbCommand,
    screen: &Screen,
) -> anyhow::Result<ExitCode> {
    match command {
        #[cfg(feature = "postgres")]
        DbCommand::Copy { to } => copy::run(loaded, to, screen).await,
        DbCommand::Prune { days } => prune(loaded, days, screen).await,
    }
}

async fn prune(
    loaded: Loaded,
    days: Option<NonZeroU32>,
    screen: &Screen,
) -> anyhow::Result<ExitCode> {
    let Some(days) = days.or(loaded.config.retention.history_days) else {
        screen
            .line("Nothing was deleted: retention.historyDays is not set, so all turns are kept.");
        screen.remark("Set it in config.json, or give --days N.");
        return Ok(ExitCode::SUCCESS);
    };
    let desk = Desk::open(loaded, screen).await?;
    let prune_and_purge = async {
        let Pruned { turns, conversations } = retention::prune(&desk.agent, days).await?;
        screen.line(format!(
            "Turns older than {days} days that were deleted: {turns}. Conversations: {conversations}."
        ));
        desk.agent.purge().await.context("the file was not shrunk")
    };
    let outcome = prune_and_purge.await;
    desk.close().await;
    outcome.map(|()| ExitCode::SUCCESS)
}
