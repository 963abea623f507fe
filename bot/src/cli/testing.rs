//! `vicky test`

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
};

use anyhow::{Context, ensure};
use clap::Args;
use tokio::task::spawn_blocking;
use vicky_script::{Folder, RenderError, ScriptLanguage, ScriptsBuilder, read_transcript};

use super::authoring::offline;
use crate::{bot::Bot, config::Loaded, script_host, terminal::Screen};

const SUFFIX: &str = Folder::TRANSCRIPT_SUFFIX;

#[derive(Args)]
pub(super) struct Options {
    /// Transcripts, or the names of scripts; default: all in scripts/ and in its scripts' folders
    files: Vec<PathBuf>,
    /// Save the cards that the scripts draw in this folder, as 1.png, 2.png and so on
    #[arg(long, value_name = "DIR")]
    pictures: Option<PathBuf>,
    /// Hold each script to the permissions that it declares, as an installation would
    #[arg(long)]
    confined: bool,
}

pub(super) async fn run(
    bot: &Bot,
    loaded: Loaded,
    options: Options,
    screen: &Screen,
) -> anyhow::Result<ExitCode> {
    let directory = loaded.scripts_directory();
    let files = spawn_blocking(move || transcripts(&directory, options.files)).await??;
    let mut scripts = offline(bot, &loaded)?;
    if let Some(folder) = options.pictures {
        tokio::fs::create_dir_all(&folder)
            .await
            .with_context(|| format!("cannot make {}", folder.display()))?;
        scripts = saving_cards(scripts, &loaded, folder, screen);
    }
    let scripts = scripts.build();
    let (mut passed, mut failed) = (0, 0);
    for path in files {
        let file = file_name(&path);
        let read =
            spawn_blocking(move || std::io::Result::Ok((place_of(&path)?, read_transcript(path)?)));
        let ((directory, subject), text) =
            read.await?.with_context(|| format!("cannot read {file}"))?;
        let folder = Folder::new(&scripts, directory);
        let reports = if options.confined {
            folder.test_confined(&subject, &text).await?
        } else {
            folder.test(&subject, &text).await?
        };
        for report in reports {
            *if report.failure.is_none() { &mut passed } else { &mut failed } += 1;
            screen.line(report.describe(&file));
        }
    }
    screen.line(format!("{passed} passed, {failed} failed"));
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn saving_cards(
    scripts: ScriptsBuilder,
    loaded: &Loaded,
    folder: PathBuf,
    screen: &Screen,
) -> ScriptsBuilder {
    let (render, count, screen) =
        (script_host::renderer(loaded), Arc::new(AtomicU32::new(1)), screen.clone());
    scripts.renderer(move |card| {
        let (drawing, folder, count, screen) =
            (render(card), folder.clone(), Arc::clone(&count), screen.clone());
        async move {
            let png = drawing.await.inspect_err(|error| {
                if let RenderError::Unavailable(reason) = error {
                    screen.remark(format!("a card is not saved: {reason}"));
                }
            })?;
            let path = folder.join(format!("{}.png", count.fetch_add(1, Ordering::Relaxed)));
            match tokio::fs::write(&path, &png).await {
                Ok(()) => screen.line(format!("wrote {}", path.display())),
                Err(error) => screen.remark(format!("cannot write {}: {error}", path.display())),
            }
            Ok(png)
        }
    })
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The scripts folder and the script that a transcript is for. It lies beside the script, or in its folder.
fn place_of(transcript: &Path) -> std::io::Result<(PathBuf, String)> {
    let transcript = std::path::absolute(transcript)?;
    let (folder, file) = (transcript.parent().unwrap_or(&transcript), file_name(&transcript));
    let stem = file.trim_end_matches(SUFFIX);
    // The scripts folder itself may have a script that is called `index`.
    let is_own_folder = Folder::is_script_folder(folder) && file_name(folder) != "scripts";
    Ok(match folder.parent() {
        Some(above) if is_own_folder => (above.to_owned(), file_name(folder)),
        _ => (folder.to_owned(), stem.to_owned()),
    })
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn transcripts_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    entries(folder).filter(|path| file_name(path).ends_with(SUFFIX))
}

/// A script, by its path or its name, stands for its transcripts.
fn transcripts(directory: &Path, given: Vec<PathBuf>) -> anyhow::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in given {
        let name = path.to_string_lossy();
        let name = name.trim_end_matches(std::path::is_separator);
        let stem =
            ScriptLanguage::split(name).map_or(name.trim_end_matches(SUFFIX), |(stem, _)| stem);
        let beside = PathBuf::from(format!("{stem}{SUFFIX}"));
        let itself = ScriptLanguage::split(name).is_none().then(|| path.clone());
        let before = files.len();
        files.extend(
            itself.into_iter().chain([directory.join(&beside), beside]).find(|it| it.is_file()),
        );
        let own_folder =
            [directory.join(stem), stem.into()].into_iter().find(|it| Folder::is_script_folder(it));
        files.extend(own_folder.iter().flat_map(|folder| transcripts_in(folder)));
        ensure!(
            files.len() > before,
            "there is no transcript for {name}, such as {}",
            directory.join(format!("{stem}{SUFFIX}")).display()
        );
    }
    if files.is_empty() {
        let folders = entries(directory).filter(|it| Folder::is_script_folder(it));
        files.extend(transcripts_in(directory).chain(folders.flat_map(|it| transcripts_in(&it))));
        files.sort();
    }
    ensure!(!files.is_empty(), "there is no NAME{SUFFIX} in {}", directory.display());
    Ok(files)
}
