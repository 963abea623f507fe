//! The model's tools.

use std::path::Path;

use serde_json::json;
use vicky_core::{ToolContext, ToolError, ToolResult, tool_group};

use super::Grant;
use crate::{Hit, Knowledge, Query};

const MAX_HITS: usize = 20;

pub(super) struct Tools {
    pub(super) knowledge: Knowledge,
    pub(super) grant: Box<Grant>,
}

/// Only the file's name, because the rest of its path is no business of a chat's.
fn line(hit: &Hit) -> String {
    let (file, place) =
        (Path::new(&hit.note.key).file_name().unwrap_or_default().display(), hit.place());
    let source = if place.is_empty() { file.to_string() } else { format!("{file} > {place}") };
    json!({ "source": source, "text": hit.note.text }).to_string()
}

#[tool_group(name = "knowledge", egress = "none")]
impl Tools {
    /// Search the documents of the knowledge base. Name the sources that you use.
    #[tool]
    async fn file_search(
        &self,
        context: &ToolContext,
        query: &str,
        #[param(default = 5)] top_k: usize,
    ) -> Result<ToolResult, ToolError> {
        let all = self.knowledge.collections().into_iter();
        let granted = Vec::from_iter(all.filter(|it| (self.grant)(context.inbound(), it)));
        let hits = self
            .knowledge
            .search(&granted, &Query::new(query, top_k.clamp(1, MAX_HITS)).within(context))
            .await?;
        Ok(match hits.is_empty() {
            true => ToolResult::new("Nothing was found."),
            false => ToolResult::new(Vec::from_iter(hits.iter().map(line)).join("\n")).foreign(),
        })
    }

    /// Have the knowledge base look for new, changed and deleted files now.
    #[tool(role = "admin", timeout_ms = 3_600_000)]
    async fn file_index(&self) -> Result<String, ToolError> {
        let Some(done) = self.knowledge.start_run().await? else {
            return Ok("A run has started in the background. The log will name any file that cannot be read.".to_owned());
        };
        let faults =
            done.faults.iter().map(|(path, cause)| format!("\n{}: {cause}", path.display()));
        Ok(format!(
            "Files read: {}. Removed: {}.{}",
            done.read,
            done.removed,
            String::from_iter(faults)
        ))
    }
}
