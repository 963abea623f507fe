//! Tools that change files.

use std::path::Path;

use vicky_core::{Texts, ToolContext, ToolError, ToolResult, tool_group};

use super::{archive, text};
use crate::{
    Workbench,
    workspace::{FileError, State, Workspace},
};

const MAX_DELETED: usize = 2000;

pub(crate) struct Writing(pub(crate) Workbench);

#[tool_group(name = "workspace", fold = "workspace", role = "admin", risky, alone, egress = "none")]
impl Writing {
    /// Create or replace a text file, and any folders above it.
    #[tool(title(Texts::title_write_file))]
    async fn file_write(
        &self,
        context: &ToolContext,
        path: String,
        content: String,
        #[param(default)] append: bool,
    ) -> Result<ToolResult, ToolError> {
        let plan = move |workspace: &Workspace| {
            let old = text::decode(&path, workspace.read_if_there(&path)?.unwrap_or_default());
            let new = match append {
                true => old.map(|old| format!("{old}{}", text::continuing(&old, &content)))?,
                false => text::replacing(&old.unwrap_or_default(), &content),
            };
            Ok(vec![(workspace.resolve(&path)?, State::file(new))])
        };
        self.0.change(context, plan).await
    }

    /// Replace one place in a text file.
    #[tool(title(Texts::title_change_file))]
    async fn file_patch(
        &self,
        context: &ToolContext,
        path: String,
        /// The exact text, which must be there once.
        old: String,
        new: String,
    ) -> Result<ToolResult, ToolError> {
        let plan = move |workspace: &Workspace| {
            let patched = text::patch(&text::decode(&path, workspace.read(&path)?)?, &old, &new)?;
            Ok(vec![(workspace.resolve(&path)?, State::file(patched))])
        };
        self.0.change(context, plan).await
    }

    /// Delete a file, or a folder with all that is in it.
    #[tool(title(Texts::title_delete_file_or_folder))]
    async fn file_delete(
        &self,
        context: &ToolContext,
        path: String,
    ) -> Result<ToolResult, ToolError> {
        let plan = move |workspace: &Workspace| {
            let top = workspace.resolve_entry(Path::new(&path))?;
            if workspace.hidden.iter().any(|it| it.starts_with(&top)) {
                return Err(FileError::Forbidden(top));
            }
            match workspace.walk(&top, true)? {
                all if all.len() > MAX_DELETED => Err(FileError::Other(format!(
                    "it holds more than the {MAX_DELETED} files that can be undone"
                ))),
                all => Ok(all.into_iter().rev().map(|(path, _)| (path, State::Absent)).collect()),
            }
        };
        let mut result = self.0.change(context, plan).await?;
        // After its heading and the given path, it has the names of what the folder held.
        result.foreign = result.to_agent.lines().count() > 2;
        Ok(result)
    }

    /// Unpack a zip, jar, tar or tar.gz file of the workspace, without its links.
    #[tool(title(Texts::title_unpack_archive))]
    async fn file_extract(
        &self,
        context: &ToolContext,
        #[param(name = "archivePath")] archive_path: String,
        /// Default: a folder with the archive's name.
        #[param(name = "targetDir")]
        target: Option<String>,
    ) -> Result<ToolResult, ToolError> {
        let plan = move |workspace: &Workspace| {
            let beside = || Path::new(archive_path.trim_end_matches(".gz")).with_extension("");
            let target = workspace.resolve(target.map_or_else(beside, Into::into))?;
            let files = archive::unpack(&archive_path, workspace.read(&archive_path)?)
                .map_err(|fault| FileError::Other(format!("nothing was unpacked: {fault}")))?;
            files
                .into_iter()
                .map(|(name, state)| Ok((workspace.resolve(target.join(name))?, state)))
                .collect()
        };
        // The result and the errors have the names in the archive.
        context.note_foreign_text();
        self.0.change(context, plan).await
    }
}
