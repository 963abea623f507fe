//! `vicky import`

mod files;
mod jvm;
mod sessions;
mod settings;

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
};

use anyhow::{Context, ensure};
use tokio::task::spawn_blocking;
use vicky_core::import_history;

use crate::{
    app::{App, Purpose},
    bot::Bot,
    config::Loaded,
    logging::{Detail, Log},
    storage::{self, Storage},
    terminal::Screen,
};

pub(super) async fn run(
    bot: &Bot,
    source: PathBuf,
    target: PathBuf,
    screen: &Screen,
) -> anyhow::Result<ExitCode> {
    let to = target.clone();
    // All is read before anything is written.
    let (old, files, stored) = spawn_blocking(move || read(&source, &to)).await??;
    let _lock = storage::lock(&super::load(&target, screen).await?.data_directory())
        .await
        .context("stop the bot first")?;
    let to = target.clone();
    let copied = spawn_blocking(move || files::place(files, &to)).await??;
    copied.lines.iter().for_each(|line| screen.line(line));
    let loaded = super::load(&target, screen).await?;
    for admin in loaded.config.one_bot.iter().flat_map(|it| &it.admin_list) {
        screen.line(format!("TO CHECK  {} is an admin; the old program put its author's numbers in oneBot.adminList", admin.as_ref()));
    }

    let (conversations, left_out) = sessions::convert(stored, [&old.config, &loaded.config]);
    left_out.iter().for_each(|it| screen.line(format!("LEFT OUT  {it}")));
    let storage = Storage::open(&loaded).await?;
    for (chat, messages) in conversations {
        let count = messages.len();
        screen.line(
            match import_history(Arc::clone(&storage.history), &storage.state, &chat, messages)
                .await?
            {
                true => format!("imported  {chat}: {count} messages"),
                false => format!("kept      {chat}: it has history here already"),
            },
        );
    }
    storage.close().await;

    let (app, _) =
        App::start(bot, loaded, Purpose::Inspect, Log::start(screen, Detail::Nothing), screen)
            .await?;
    let broken = Vec::from_iter(app.scripts.list().into_iter().filter_map(|it| it.error));
    broken.iter().for_each(|error| screen.line(format!("TO MEND   {error}")));
    app.shut_down().await;
    screen.remark(
        "Long-term memories are not taken over. The starter's scripts are on; delete those that you do not want. `vicky check --connect` tries the settings.",
    );
    ensure!(
        copied.is_whole && left_out.is_empty(),
        "not all was imported; see the lines with LEFT OUT"
    );
    Ok(ExitCode::SUCCESS)
}

fn read(
    source: &Path,
    target: &Path,
) -> anyhow::Result<(Loaded, Vec<files::Old>, Vec<sessions::Stored>)> {
    ensure!(
        source.join("config.json").is_file(),
        "{} has no config.json; give the old config/ folder",
        source.display()
    );
    let (real, target) = (source.canonicalize()?, std::path::absolute(target)?);
    let nearest = target.ancestors().find_map(|it| it.canonicalize().ok());
    ensure!(
        nearest.is_none_or(|it| !it.starts_with(&real)),
        "the new config directory cannot be the old one, or lie in it; choose another with --config"
    );
    let old = Loaded::read(source)?;
    let read = || anyhow::Ok((files::read(source, &old)?, sessions::read(source)?));
    let (files, stored) = read().context("nothing was imported")?;
    Ok((old, files, stored))
}
