//! The persona files.

use std::{collections::BTreeSet, sync::Arc};

use vicky_core::Texts;
use vicky_server::{
    ApiError,
    host::{Persona, PersonaChange},
};

use super::on_disk;
use crate::{
    app::App,
    config::{Config, Loaded, editing::Document},
};

const MAX_NAME_CHARS: usize = 60;

/// Only such files are shown and written, whatever `agentMd` names.
fn is_persona_name(file: &str) -> bool {
    let is_allowed = |c: char| !c.is_control() && !r#"/\:*?"<>|"#.contains(c);
    file.strip_suffix(".md").is_some_and(|stem| {
        (1..=MAX_NAME_CHARS).contains(&stem.chars().count())
            && !stem.starts_with('.')
            && stem.chars().all(is_allowed)
    })
}

fn groups_with(config: &Config, file: &str) -> Vec<String> {
    let groups = config.groups.iter().filter(|(_, group)| group.agent_md.as_deref() == Some(file));
    groups.map(|(id, _)| id.as_ref().to_owned()).collect()
}

/// The files as they are now, or while the settings have a fault, as they are in force.
async fn read(app: &App) -> Result<Arc<Loaded>, ApiError> {
    let in_force = app.loaded();
    on_disk(move || Loaded::read(&in_force.directory).map_or(in_force, Arc::new)).await
}

/// The general persona is among them even without a file, with the built-in text.
fn names(files: &Loaded) -> BTreeSet<&String> {
    files
        .persona_files()
        .chain([&files.config.agent_md])
        .filter(|file| is_persona_name(file))
        .collect()
}

pub(super) async fn list(app: &App) -> Result<Vec<Persona>, ApiError> {
    let (files, now) = (read(app).await?, app.live.now());
    let describe = |file: &String| Persona {
        file: file.clone(),
        text: files.persona(file).to_owned(),
        is_general: *file == now.config.agent_md,
        groups: groups_with(&now.config, file),
    };
    Ok(names(&files).into_iter().map(describe).collect())
}

pub(super) async fn change(app: &App, change: PersonaChange, texts: Texts) -> Result<(), ApiError> {
    let PersonaChange { file, text, seen } = change;
    if !is_persona_name(&file) {
        return Err(ApiError::invalid(texts.console_persona_name()));
    }
    let (_turn, now) = (app.files_turn.lock().await, app.live.now());
    if text.is_none()
        && (file == now.config.agent_md || !groups_with(&now.config, &file).is_empty())
    {
        return Err(ApiError::refused(texts.console_persona_in_use(&file)));
    }
    let directory = now.files.directory.clone();
    let new = on_disk(move || {
        let mut document = Document::read(directory.join(&file)).map_err(ApiError::refused)?;
        let files = Loaded::read(&directory).map_err(ApiError::refused)?;
        // A file that differs only in letter case is not listed under this name, but may be this one.
        let shown = if names(&files).contains(&file) {
            Some(files.persona(&file))
        } else {
            document.text()
        };
        if shown != seen.as_deref() || document.is_outdated() {
            return Err(ApiError::conflict(texts.console_setting_changed(&file)));
        }
        let written = match text {
            Some(text) => {
                document.set_text(&text);
                document.write(false)
            }
            None => document.delete(),
        };
        written.and_then(|()| Loaded::read(&directory)).map_err(ApiError::refused)
    });
    app.use_files(new.await??);
    Ok(())
}
