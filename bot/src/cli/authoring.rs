//! `vicky script` and `vicky test`

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
};

use anyhow::{Context, ensure};
use clap::ValueEnum;
use tokio::task::spawn_blocking;
use vicky_core::Agent;
use vicky_script::{
    Folder, RenderError, ScriptLanguage, ScriptsBuilder, Source, first_script, read_transcript,
};

use crate::{
    config::Loaded,
    logging::{Detail, Log},
    script_host, starter,
    terminal::Screen,
};

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Lang {
    Ts,
    Js,
    Lua,
}

pub(super) async fn new_script(
    loaded: Loaded,
    name: String,
    lang: Option<Lang>,
    screen: &Screen,
) -> anyhow::Result<ExitCode> {
    let chosen = lang.map(|lang| match lang {
        Lang::Ts => ScriptLanguage::TypeScript,
        Lang::Js => ScriptLanguage::JavaScript,
        Lang::Lua => ScriptLanguage::Lua,
    });
    let (name, named) = ScriptLanguage::split(&name)
        .map_or((name.as_str(), None), |(stem, language)| (stem, Some(language)));
    ensure!(
        chosen.zip(named).is_none_or(|(a, b)| a == b),
        "the extension and --lang name different languages"
    );
    let (name, language) =
        (name.to_owned(), chosen.or(named).unwrap_or(ScriptLanguage::TypeScript));
    let file = format!("{name}.{}", language.extension());
    Source::new(&file, "")?;
    let write = move || {
        let folder = loaded.scripts_directory();
        let mut namesakes = ["", ".ts", ".js", ".lua", Folder::TRANSCRIPT_SUFFIX]
            .iter()
            .map(|it| folder.join(format!("{name}{it}")));
        if let Some(taken) = namesakes.find(|path| path.exists()) {
            anyhow::bail!("{} is there already", taken.display());
        }
        let (script, transcript) = first_script(&name, language);
        let mut written = starter::write_definitions(&loaded.directory)?;
        for (path, text) in [
            (folder.join(file), script),
            (folder.join(name + Folder::TRANSCRIPT_SUFFIX), transcript),
        ] {
            starter::create(&path, &text)
                .with_context(|| format!("cannot write {}", path.display()))?;
            written.push(path);
        }
        Ok(written)
    };
    spawn_blocking(write)
        .await??
        .iter()
        .for_each(|path| screen.line(format!("wrote {}", path.display())));
    Ok(ExitCode::SUCCESS)
}

/// A host with the operator's limits, and with no model, network or stored data.
pub(super) fn offline(loaded: &Loaded) -> anyhow::Result<ScriptsBuilder> {
    let agent = Agent::builder(vicky_core::testing::ScriptedModel::default()).build()?;
    Ok(script_host::builder(&agent, loaded).offline())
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

pub(super) async fn trust(
    loaded: Loaded,
    given: Vec<String>,
    screen: &Screen,
) -> anyhow::Result<ExitCode> {
    let _log = Log::start(screen, Detail::Problems);
    let names: Vec<_> = given.iter().map(|given| script_name(given)).collect();
    let folder = Folder::new(&offline(&loaded)?.build(), loaded.scripts_directory());
    for (name, was_confined) in names.iter().zip(folder.trust(&names).await?) {
        screen.line(format!("{name} is {} yours", if was_confined { "now" } else { "already" }));
    }
    Ok(ExitCode::SUCCESS)
}

/// A shell completes a script's name to its file, or to its folder with a slash.
fn script_name(given: &str) -> &str {
    let file = given.trim_end_matches(std::path::is_separator);
    let file = file.rsplit(std::path::is_separator).next().unwrap_or(file);
    ScriptLanguage::split(file).map_or(file, |(stem, _)| stem)
}

pub(super) async fn test(
    loaded: Loaded,
    given: Vec<PathBuf>,
    pictures: Option<PathBuf>,
    screen: &Screen,
) -> anyhow::Result<ExitCode> {
    let directory = loaded.scripts_directory();
    let files = spawn_blocking(move || transcripts(&directory, given)).await??;
    let mut scripts = offline(&loaded)?;
    if let Some(folder) = pictures {
        tokio::fs::create_dir_all(&folder)
            .await
            .with_context(|| format!("cannot make {}", folder.display()))?;
        scripts = saving_cards(scripts, &loaded, folder, screen);
    }
    let scripts = scripts.build();
    let (mut passed, mut failed) = (0, 0);
    for path in files {
        let file = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let folder = Folder::new(&scripts, std::path::absolute(&path)?.parent().unwrap_or(&path));
        let text = spawn_blocking(|| read_transcript(path))
            .await?
            .with_context(|| format!("cannot read {file}"))?;
        for report in folder.test(file.trim_end_matches(Folder::TRANSCRIPT_SUFFIX), &text).await? {
            *if report.failure.is_none() { &mut passed } else { &mut failed } += 1;
            screen.line(report.describe(&file));
        }
    }
    screen.line(format!("{passed} passed, {failed} failed"));
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// A script, by its path or its name, stands for its transcript.
fn transcripts(directory: &Path, given: Vec<PathBuf>) -> anyhow::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in given {
        let name = path.to_string_lossy();
        let stem = ScriptLanguage::split(&name)
            .map_or(name.trim_end_matches(Folder::TRANSCRIPT_SUFFIX), |(stem, _)| stem);
        let beside = PathBuf::from(format!("{stem}{}", Folder::TRANSCRIPT_SUFFIX));
        let itself = ScriptLanguage::split(&name).is_none().then(|| path.clone());
        let found =
            itself.into_iter().chain([directory.join(&beside), beside]).find(|it| it.is_file());
        files.push(found.with_context(|| format!("there is no transcript for {name}"))?);
    }
    if files.is_empty() {
        files.extend(
            std::fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path()),
        );
        files.retain(|path| path.to_string_lossy().ends_with(Folder::TRANSCRIPT_SUFFIX));
        files.sort();
    }
    ensure!(
        !files.is_empty(),
        "there is no NAME{} in {}",
        Folder::TRANSCRIPT_SUFFIX,
        directory.display()
    );
    Ok(files)
}
