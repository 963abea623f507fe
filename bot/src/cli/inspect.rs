//! `vicky init`, `vicky config` and `vicky tools`

use std::{path::PathBuf, process::ExitCode};

use serde_json::Value;
use vicky_core::{ConversationId, Role, ToolKind, ToolSpec};
use vicky_script::{Folder, HostFunction, ScriptInfo, ScriptsBuilder};

use crate::{
    app::{App, Purpose, stored_overrides},
    bot::Bot,
    config::Loaded,
    logging::{Detail, Log},
    starter,
    terminal::Screen,
};

pub(super) async fn init(directory: PathBuf, screen: &Screen) -> anyhow::Result<ExitCode> {
    let written = tokio::task::spawn_blocking(move || starter::write(&directory)).await??;
    written.iter().for_each(|path| screen.line(format!("wrote {}", path.display())));
    if written.is_empty() {
        screen.line("there is nothing to write");
    }
    Ok(ExitCode::SUCCESS)
}

pub(super) async fn settings(bot: &Bot, mut loaded: Loaded, screen: &Screen) -> ExitCode {
    let overrides = stored_overrides(&loaded).await;
    overrides
        .iter()
        .for_each(|(key, _)| screen.remark(format!("note: an admin has set {key} from a chat")));
    overrides.lay_over(&mut loaded.config);
    for (_, fault) in &loaded.script_modes {
        screen.remark(format!("warning, unless a script defines it: {fault}"));
    }
    let mut settings = loaded.masked();
    if !loaded.config.scripts.settings.is_empty() {
        mask_for_scripts(&mut settings, &declared_settings(bot, loaded, screen).await);
    }
    show(&settings, screen)
}

/// The schemas of the settings that each running script declares.
async fn declared_settings(bot: &Bot, loaded: Loaded, screen: &Screen) -> Vec<ScriptInfo> {
    let Ok(scripts) = super::authoring::offline(bot, &loaded).map(ScriptsBuilder::build) else {
        return Vec::new();
    };
    if let Err(error) = Folder::new(&scripts, loaded.scripts_directory()).read_only().sync().await {
        screen.remark(format!("warning: the scripts cannot be read: {error}"));
    }
    let list = scripts.list();
    scripts.shutdown().await;
    list
}

/// Masks what a script declares as `secret`. Of a script that does not load, any setting may be one.
fn mask_for_scripts(settings: &mut Value, scripts: &[ScriptInfo]) {
    for script in scripts {
        let own =
            settings.pointer_mut("/scripts/settings").and_then(|all| all.get_mut(&script.name));
        for (name, value) in own.and_then(Value::as_object_mut).into_iter().flatten() {
            let is_secret = script.settings.get(name).and_then(|it| it.get("secret"))
                == Some(&Value::Bool(true));
            if is_secret || !script.is_live {
                *value = crate::config::MASK.into();
            }
        }
    }
}

pub(super) fn show(value: &Value, screen: &Screen) -> ExitCode {
    screen.line(format!("{value:#}"));
    ExitCode::SUCCESS
}

pub(super) async fn tools(
    bot: &Bot,
    loaded: Loaded,
    connect: bool,
    screen: &Screen,
) -> anyhow::Result<ExitCode> {
    let (app, _) =
        App::start(bot, loaded, Purpose::Inspect, Log::start(screen, Detail::Problems), screen)
            .await?;
    if connect {
        app.mcp.configure(app.loaded().mcp_servers());
        app.mcp.settled().await;
    }
    let registry = app.agent.registry();
    for spec in [ToolKind::Tool, ToolKind::Command].into_iter().flat_map(|kind| registry.list(kind))
    {
        let owner = registry.owner_of(spec.kind, &spec.name).map(|owner| format!("from {owner}"));
        let flags = [
            (spec.role == Role::Admin, "admin"),
            (spec.risky, "risky"),
            (!app.live.is_on(&spec, &ConversationId::private("anyone")), "off"),
        ];
        let flags =
            flags.into_iter().filter(|(is_set, _)| *is_set).map(|(_, flag)| flag.to_owned());
        let notes = flags.chain(owner).collect::<Vec<_>>().join(", ");
        screen.line(format!("{} [{notes}]\n    {}", signature(&spec), spec.summary()).trim_end());
    }
    for spec in bot.host_functions.iter().map(HostFunction::spec) {
        let line = format!("vicky.host.{} [for scripts]\n    {}", signature(spec), spec.summary());
        screen.line(line.trim_end());
    }
    app.shut_down().await;
    Ok(ExitCode::SUCCESS)
}

fn signature(spec: &ToolSpec) -> String {
    if spec.kind == ToolKind::Command {
        return format!("/{}", spec.name);
    }
    let required = spec.parameters.get("required").and_then(Value::as_array);
    let fields = spec.parameters.get("properties").and_then(Value::as_object).into_iter().flatten();
    let parameters =
        fields.map(|(name, _)| match required.is_some_and(|all| all.iter().any(|it| it == name)) {
            true => name.clone(),
            false => format!("{name}?"),
        });
    format!("{}({})", spec.name, parameters.collect::<Vec<_>>().join(", "))
}
