//! `/help`

use std::sync::Arc;

use vicky_core::{Language, Role, Texts, Tool, ToolContext, ToolError, ToolKind, ToolSpec};

const MAX_ECHOED_CHARS: usize = 32;

pub(super) fn command() -> Arc<dyn Tool> {
    let mut spec = ToolSpec::own_command("help", Texts::help_help).with_alias("h").rarely_used();
    spec.spare_aliases = &["帮助", "菜单"];
    super::command(spec, |context, text| async move {
        match text.trim().trim_start_matches(['/', '／']).to_lowercase().as_str() {
            "" => Ok(list(&context, context.speaker().is_admin())),
            "all" | "全部" => Ok(list(&context, true)),
            name => explain(&context, name),
        }
    })
}

/// The parts of the list, in order.
#[derive(Clone, Copy, PartialEq)]
enum Section {
    Everyone,
    RarelyUsed,
    Moderators,
    Admins,
}

/// Gives none for a command that would only refuse the speaker here.
fn section_of(command: &ToolSpec, context: &ToolContext) -> Option<Section> {
    let is_shared = context.conversation().group_id().is_some();
    // No script can have these names. In private, the context is the speaker's own.
    let role = match command.name.as_str() {
        "new" if !is_shared => return Some(Section::Everyone),
        "new" => Role::Moderator,
        "session" if is_shared => Role::Admin,
        _ => command.role,
    };
    (role <= context.speaker().role).then_some(match role {
        Role::Member if command.fold.is_none() => Section::Everyone,
        Role::Member => Section::RarelyUsed,
        Role::Moderator if is_shared => Section::Moderators,
        _ => Section::Admins,
    })
}

fn list(context: &ToolContext, has_all: bool) -> String {
    let (language, texts) = (context.language(), context.texts());
    let mut commands = context.agent().permitted(context.inbound(), ToolKind::Command);
    // People come for what the scripts offer.
    commands.sort_by_key(|command| vicky_script::script_of(command).is_none());
    let is_shared = context.conversation().group_id().is_some();
    let mut lines = Vec::new();
    for (section, heading) in [
        (Section::Everyone, if is_shared { texts.help_intro_group() } else { texts.help_intro() }),
        (Section::Moderators, texts.help_for_moderators()),
        (Section::Admins, texts.help_for_admins()),
        (Section::RarelyUsed, texts.help_more()),
    ] {
        let listed =
            commands.iter().filter(|command| section_of(command, context) == Some(section));
        let listed = Vec::from_iter(listed.map(|command| entry(command, language, 1)));
        if !listed.is_empty() && (has_all || section != Section::RarelyUsed) {
            lines.push(heading.to_owned());
            lines.extend(listed);
        }
    }
    lines.extend((!has_all).then(|| texts.help_footer().to_owned()));
    lines.join("\n")
}

fn explain(context: &ToolContext, name: &str) -> Result<String, ToolError> {
    let (agent, named) = (context.agent(), context.registry().get(ToolKind::Command, name));
    let permitted = agent.permitted(context.inbound(), ToolKind::Command);
    match named.filter(|named| permitted.iter().any(|command| command.name == named.name)) {
        Some(command) => Ok(entry(&command, context.language(), usize::MAX)),
        None => {
            let name = String::from_iter(name.chars().take(MAX_ECHOED_CHARS));
            Err(ToolError::public(context.texts().help_unknown(name)))
        }
    }
}

/// A command's names, and the first lines of its description.
fn entry(command: &ToolSpec, language: Language, max_lines: usize) -> String {
    let names = command.typed_names();
    let description = Vec::from_iter(command.description_in(language).lines().take(max_lines));
    if description.is_empty() { names } else { format!("{names} - {}", description.join("\n")) }
}
