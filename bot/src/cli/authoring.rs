//! `vicky script new` and `vicky script trust`

use std::process::ExitCode;

use anyhow::{Context, ensure};
use clap::ValueEnum;
use tokio::task::spawn_blocking;
use vicky_core::Agent;
use vicky_script::{Folder, ScriptLanguage, ScriptsBuilder, Source, first_script};

use crate::{
    bot::Bot,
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

/// A host with the operator's limits, and with no model, network, host function or stored data.
pub(super) fn offline(bot: &Bot, loaded: &Loaded) -> anyhow::Result<ScriptsBuilder> {
    let agent = Agent::builder(vicky_core::testing::ScriptedModel::default()).build()?;
    Ok(script_host::builder(&agent, bot, loaded).offline().without_running_functions())
}

pub(super) async fn trust(
    bot: &Bot,
    loaded: Loaded,
    given: Vec<String>,
    screen: &Screen,
) -> anyhow::Result<ExitCode> {
    let _log = Log::start(screen, Detail::Problems);
    let names: Vec<_> = given.iter().map(|given| script_name(given)).collect();
    let folder = Folder::new(&offline(bot, &loaded)?.build(), loaded.scripts_directory());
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
