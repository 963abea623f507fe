//! Tools that only look, or send a file to the chat.

use std::path::{Path, PathBuf};

use base64::{Engine, prelude::BASE64_STANDARD};
use cap_std::fs::Metadata;
use globset::Glob;
use vicky_core::{
    ConversationKind, Segment, Texts, ToolContext, ToolError, ToolResult, tool_group,
};

use super::text;
use crate::{
    Workbench, foreign, start_of,
    workspace::{FileError, Workspace},
};

const MAX_LINES: usize = 300;
const MAX_SEARCHED_BYTES: u64 = 5 << 20;
const MAX_SENT_BYTES: usize = 20 << 20;
const PICTURES: [&str; 5] = ["png", "jpg", "jpeg", "gif", "webp"];

pub(crate) struct Reading(pub(crate) Workbench);

fn matching(
    workspace: &Workspace,
    path: &str,
    pattern: Option<String>,
) -> Result<Vec<(PathBuf, Metadata)>, FileError> {
    let glob = pattern.filter(|it| !it.is_empty()).map(|it| Glob::new(&it)).transpose();
    let glob =
        glob.map_err(|error| FileError::Other(error.to_string()))?.map(|it| it.compile_matcher());
    let top = workspace.resolve(path)?;
    let mut found = workspace.walk(&top, false)?;
    found.retain(|(path, metadata)| {
        let forms = [
            path.as_path(),
            path.strip_prefix(&top).unwrap_or(path),
            Path::new(path.file_name().unwrap_or_default()),
        ];
        !(*path == top && metadata.is_dir())
            && glob.as_ref().is_none_or(|glob| forms.iter().any(|it| glob.is_match(it)))
    });
    Ok(found)
}

fn listing(mut lines: Vec<String>) -> ToolResult {
    if lines.len() > MAX_LINES {
        lines.truncate(MAX_LINES);
        lines.push("[there is more; narrow the search]".to_owned());
    }
    foreign(if lines.is_empty() { "[nothing]".to_owned() } else { lines.join("\n") })
}

#[tool_group(name = "workspace", fold = "workspace", role = "admin", egress = "none")]
impl Reading {
    /// Read a text file. Paths are relative to the workspace.
    #[tool]
    async fn file_read(
        &self,
        context: &ToolContext,
        path: String,
        /// Counted from 1.
        start_line: Option<usize>,
        end_line: Option<usize>,
    ) -> Result<ToolResult, ToolError> {
        let read = move |it: &Workspace| {
            Ok(text::page(&text::decode(&path, it.read(&path)?)?, start_line, end_line))
        };
        self.0.in_workspace(context, read).await.map(foreign)
    }

    /// List the files in and below a folder.
    #[tool]
    async fn file_list(
        &self,
        context: &ToolContext,
        #[param(default)] path: String,
        /// A glob, such as *.rs
        pattern: Option<String>,
    ) -> Result<ToolResult, ToolError> {
        let found = self.0.in_workspace(context, move |it| matching(it, &path, pattern)).await?;
        let line = |(path, metadata): &(PathBuf, Metadata)| match metadata {
            _ if metadata.is_dir() => format!("{}/", path.display()),
            _ if metadata.is_symlink() => format!("{} (a link)", path.display()),
            _ => format!("{} ({} bytes)", path.display(), metadata.len()),
        };
        Ok(listing(found.iter().take(MAX_LINES + 1).map(line).collect()))
    }

    /// Find the lines that match a regular expression.
    #[tool]
    async fn file_grep(
        &self,
        context: &ToolContext,
        pattern: &str,
        #[param(default)] path: String,
        /// Only such files, such as *.rs
        glob: Option<String>,
    ) -> Result<ToolResult, ToolError> {
        let pattern = regex::Regex::new(pattern).map_err(ToolError::new)?;
        let search = move |workspace: &Workspace| {
            let (mut lines, mut skipped) = (Vec::new(), 0);
            for (path, metadata) in
                matching(workspace, &path, glob)?.into_iter().filter(|(_, it)| it.is_file())
            {
                let bytes = (metadata.len() <= MAX_SEARCHED_BYTES)
                    .then(|| workspace.read(&path).ok())
                    .flatten();
                let Some(text) = bytes.and_then(|it| text::decode("", it).ok()) else {
                    skipped += 1;
                    continue;
                };
                let found = (1..)
                    .zip(text.lines())
                    .filter(|(_, line)| pattern.is_match(line))
                    .take(MAX_LINES + 1);
                lines.extend(found.map(|(number, line)| {
                    format!("{}:{number}: {}", path.display(), start_of(line, 200))
                }));
                if lines.len() > MAX_LINES {
                    break;
                }
            }
            lines.extend(
                (skipped > 0)
                    .then(|| format!("[files skipped as too large or not UTF-8: {skipped}]")),
            );
            Ok(lines)
        };
        self.0.in_workspace(context, search).await.map(listing)
    }

    /// Send a file or a picture from the workspace into this chat.
    #[tool(risky, title(Texts::title_send_file_to_this_chat))]
    async fn send_file(
        &self,
        context: &ToolContext,
        path: String,
    ) -> Result<ToolResult, ToolError> {
        let is_terminal = context.conversation().kind() == ConversationKind::Console;
        let prepare = move |workspace: &Workspace| {
            let (real, bytes) = (workspace.resolve(&path)?, workspace.read(&path)?);
            let name = real.file_name().unwrap_or_default().to_string_lossy().into_owned();
            let is_picture = real
                .extension()
                .is_some_and(|end| PICTURES.iter().any(|it| end.eq_ignore_ascii_case(it)));
            match bytes.len() {
                _ if is_terminal => {
                    Ok(Segment::Text(workspace.root.join(real).display().to_string()))
                }
                0 | MAX_SENT_BYTES.. => Err(FileError::Other(
                    "a file to send must have from 1 byte to 20 MB".to_owned(),
                )),
                _ if is_picture => Ok(Segment::ImageData(BASE64_STANDARD.encode(bytes))),
                _ => Ok(Segment::file(name, BASE64_STANDARD.encode(bytes))),
            }
        };
        context.reply(vec![self.0.in_workspace(context, prepare).await?]);
        Ok(ToolResult::new("It is on its way."))
    }
}
