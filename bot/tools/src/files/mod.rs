//! The tools for files, and `/undo`.

mod archive;
mod reading;
mod text;
mod writing;

use std::{path::PathBuf, sync::Arc};

use vicky_core::{Role, Texts, Tool, ToolContext, ToolError, ToolResult, ToolSpec, tool_fn};

pub(crate) use self::{reading::Reading, text::page, writing::Writing};
use crate::{
    Workbench, start_of, text_of,
    workspace::{Undone, Workspace},
};

pub(crate) fn undo_command(bench: Workbench) -> Arc<dyn Tool> {
    let spec = ToolSpec::own_command("undo", Texts::help_undo).with_role(Role::Admin);
    tool_fn(spec, move |context, arguments| {
        let bench = bench.clone();
        async move {
            undo(&bench, &context, &text_of(&arguments).to_lowercase()).await.map(ToolResult::new)
        }
    })
}

fn names(paths: &[PathBuf]) -> String {
    start_of(&Vec::from_iter(paths.iter().map(|it| it.display().to_string())).join(", "), 1000)
}

async fn undo(bench: &Workbench, context: &ToolContext, text: &str) -> Result<String, ToolError> {
    let language = context.language();
    let undone = match text {
        "" => bench.in_workspace(context, |it| it.undo(false)).await?,
        "force" => bench.in_workspace(context, |it| it.undo(true)).await?,
        "skip" if bench.in_workspace(context, Workspace::skip_turn).await? => {
            return Ok(language.texts().undo_skipped().to_owned());
        }
        "skip" => Undone::Nothing,
        _ => {
            return Err(ToolError::public(language.texts().undo_usage()));
        }
    };
    match undone {
        Undone::Nothing => Err(ToolError::public(language.texts().undo_nothing())),
        Undone::Refused(edited) => {
            Err(ToolError::public(language.texts().undo_refused(names(&edited))))
        }
        Undone::Restored(paths, has_commands) => {
            let rest = if has_commands { language.texts().undo_commands_stay() } else { "" };
            let notice = "The user has undone the latest turn's changes to files. Read a file again before you rely on it.";
            drop(context.agent().tell_model(context.conversation(), notice));
            Ok(language.texts().undo_done(names(&paths), rest))
        }
    }
}
