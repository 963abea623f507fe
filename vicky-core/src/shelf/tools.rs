//! `invoke_skill` and `read_resource`. Only files that were listed beforehand can be read, so no
//! path is ever made of the model's words.

use std::{collections::BTreeMap, io::Read, path::PathBuf, sync::Arc};

use super::{Skill, line};
use crate::{
    tool::{Tool, ToolContext, ToolError, ToolGroup, ToolResult},
    tool_group,
};

pub(crate) const INVOKE_SKILL: &str = "invoke_skill";
pub(crate) const READ_RESOURCE: &str = "read_resource";
const MAX_FILE_BYTES: u64 = 4 << 20;
/// Leaves room in a result for the line that says how to go on.
const RESERVED_CHARS: usize = 100;

struct Reader;

pub(crate) fn all() -> Vec<Arc<dyn Tool>> {
    Arc::new(Reader).tools()
}

#[tool_group(name = "shelf", egress = "none", crate = crate)]
impl Reader {
    /// Read a skill, a group of skills, or one of a skill's files.
    #[tool]
    async fn invoke_skill(
        &self,
        context: &ToolContext,
        name: String,
        file: Option<String>,
        /// Characters to skip.
        offset: Option<usize>,
    ) -> Result<String, ToolError> {
        let (shelf, role) = (&context.settings().shelf, context.speaker().role);
        let is_named = |it: &str| it.to_lowercase() == name.trim().to_lowercase();
        let members =
            shelf.skills_for(role).filter(|it| it.group.iter().any(|it| is_named(&it.name)));
        let named = shelf.skills_for(role).find(|skill| is_named(&skill.name));
        let skills: Vec<_> = named.map_or_else(|| members.collect(), |it| vec![it]);
        if skills.iter().any(|skill| skill.role > crate::Role::Member) {
            context.require_admin("this skill is for admins")?;
        }
        let text = match (named, file.filter(|it| !it.is_empty() && it != "SKILL.md")) {
            (Some(skill), Some(file)) => read(&skill.files, &file).await?,
            (Some(skill), None) => skill.in_full(),
            (None, _) => {
                group_in_full(&skills, context.settings().max_tool_output).ok_or_else(|| {
                    ToolError::new(format!(
                        "there is no skill `{name}`; your instructions list them"
                    ))
                })?
            }
        };
        Ok(page(&text, offset, context))
    }

    /// Read one of the operator's reference files. With no name, list them.
    #[tool]
    async fn read_resource(
        &self,
        context: &ToolContext,
        name: Option<String>,
        /// Characters to skip.
        offset: Option<usize>,
    ) -> Result<ToolResult, ToolError> {
        let resources = &context.settings().shelf.resources;
        let text = match name.filter(|it| !it.is_empty()) {
            Some(name) => read(resources, &name).await?,
            None => Vec::from_iter(resources.keys().map(String::as_str)).join("\n"),
        };
        Ok(ToolResult::new(page(&text, offset, context)).foreign())
    }
}

/// Every member's text if that fits in a result, and otherwise their descriptions.
fn group_in_full(members: &[&Skill], room: usize) -> Option<String> {
    let lead = &members.first()?.group.as_ref()?.body;
    let whole = members.iter().fold(lead.clone(), |text, skill| text + "\n\n" + &skill.in_full());
    if whole.chars().count() + RESERVED_CHARS <= room {
        return Some(whole);
    }
    let list: String = members.iter().map(|it| line(&it.name, &it.description)).collect();
    Some(format!("{lead}\n\nInvoke the ones that you need:{list}"))
}

async fn read(files: &BTreeMap<String, PathBuf>, name: &str) -> Result<String, ToolError> {
    let path = files.get(name.trim().trim_start_matches("./")).cloned();
    let path = path.ok_or_else(|| ToolError::new(format!("there is no file `{name}` here")))?;
    let text = tokio::task::spawn_blocking(|| read_text(path, MAX_FILE_BYTES)).await;
    text.map_err(ToolError::new)?.map_err(|error| ToolError::new(format!("{name}: {error}")))
}

/// It blocks.
pub(super) fn read_text(
    path: impl AsRef<std::path::Path>,
    max_bytes: u64,
) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(max_bytes + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > max_bytes {
        return Err(std::io::Error::other(format!("it is larger than {} KB", max_bytes >> 10)));
    }
    let text =
        String::from_utf8(bytes).map_err(|_| std::io::Error::other("it is not text in UTF-8"))?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

fn page(text: &str, offset: Option<usize>, context: &ToolContext) -> String {
    let room = context.settings().max_tool_output.saturating_sub(RESERVED_CHARS).max(1);
    let mut rest = text.chars().skip(offset.unwrap_or(0));
    let page = String::from_iter(rest.by_ref().take(room));
    match rest.next() {
        Some(_) => format!("{page}\n[It goes on at offset {}.]", offset.unwrap_or(0) + room),
        None => page,
    }
}
