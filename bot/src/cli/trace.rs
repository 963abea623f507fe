//! `vicky trace`

use std::{process::ExitCode, sync::Arc};

use anyhow::{Context, ensure};
use clap::Subcommand;
use vicky_core::{TraceArchive, TraceRecord};

use crate::{config::Loaded, storage::Storage, terminal::Screen};

const LISTED: usize = 20;

#[derive(Subcommand)]
pub(super) enum TraceCommand {
    /// List the latest turns in chats, with their ids
    List,
    /// Explain a turn, as /why does
    Show {
        /// The id of the message that started it
        #[arg(allow_negative_numbers = true)]
        id: String,
    },
    /// Print a turn as a transcript for `vicky test`
    Export {
        /// The id of the message that started it, as /why shows it
        #[arg(allow_negative_numbers = true)]
        id: String,
    },
}

pub(super) async fn run(
    loaded: Loaded,
    command: TraceCommand,
    screen: &Screen,
) -> anyhow::Result<ExitCode> {
    let store = Storage::open_existing(&loaded).await?.context("no turn has been recorded yet")?;
    let archive = TraceArchive::new(Arc::clone(&store.state));
    let text = async {
        Ok::<_, anyhow::Error>(match command {
            TraceCommand::List => {
                let records = archive.newest(LISTED).await?;
                ensure!(!records.is_empty(), "no turn has been recorded yet");
                records
                    .iter()
                    .rev()
                    .map(|it| format!("{} {}\n", it.conversation, it.headline()))
                    .collect()
            }
            TraceCommand::Show { id } => {
                find(&archive, &id).await?.explain(loaded.config.language.into(), true)
            }
            TraceCommand::Export { id } => vicky_script::transcript_of(&find(&archive, &id).await?),
        })
    };
    let text = text.await;
    store.close().await;
    screen.line(text?.trim_end());
    Ok(ExitCode::SUCCESS)
}

async fn find(archive: &TraceArchive, id: &str) -> anyhow::Result<TraceRecord> {
    let found = archive.find(id.trim().trim_start_matches('#')).await?.into_iter().next();
    found.with_context(|| {
        format!("no recorded turn began with the message {id}; `vicky trace list` shows the latest")
    })
}
