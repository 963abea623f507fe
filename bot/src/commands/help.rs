//! `/help`

use std::sync::Arc;

use vicky_core::{Language, Texts, Tool, ToolContext, ToolKind, ToolSpec};

pub(super) fn command() -> Arc<dyn Tool> {
    let spec = ToolSpec::own_command("help", Texts::help_help).with_alias("h");
    super::command(spec, |context, _| async move { Ok(list(&context)) })
}

fn list(context: &ToolContext) -> String {
    let line = |spec: &Arc<ToolSpec>| {
        let names = std::iter::once(&spec.name).chain(&spec.aliases).map(|name| format!("/{name}"));
        let names = names.collect::<Vec<_>>().join(" ");
        match summary(spec, context.language()) {
            "" => names,
            summary => format!("{names} - {summary}"),
        }
    };
    let commands = context.agent().permitted(context.inbound(), ToolKind::Command);
    commands.iter().map(line).collect::<Vec<_>>().join("\n")
}

fn summary(spec: &ToolSpec, language: Language) -> &str {
    spec.description_in(language).lines().next().unwrap_or_default()
}
