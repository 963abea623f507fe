//! A group's files.

use std::{num::NonZeroUsize, sync::Arc};

use lru::LruCache;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use vicky_core::{Texts, ToolContext, ToolError, ToolResult, tool_group};

use super::{
    Outcome, backend::Backend, data, guard, in_group, items, listing, managing::Acting, needed,
    pick, refusal::accepted,
};
use crate::{event::text, qq::Implementation};

const ROOT: &str = "/";
/// NapCat lists 50 unless it is told otherwise.
const MAX_LISTED: usize = 1000;
const MAX_REMEMBERED: NonZeroUsize = NonZeroUsize::MIN.saturating_add(2047);
const IDENTITY: &[&str] = &["file_name", "file_size", "upload_time", "uploader"];

pub(super) struct Files {
    backend: Arc<Backend>,
    /// What each id stood for. NapCat makes up new ones for every listing.
    listed: Mutex<LruCache<String, Value>>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    List,
    Info,
    Delete,
    Rename,
    Url,
}

#[tool_group(
    name = "qq",
    fold = "qq_admin",
    role = "admin",
    risky,
    assess = guard::assess,
    egress = "none"
)]
impl Files {
    /// List a group's files, or show, link, rename or delete one. Without `groupId`, this group's.
    #[tool(
        title(Texts::title_read_group_files),
        title("delete", Texts::title_delete_group_file),
        title("rename", Texts::title_rename_group_file)
    )]
    async fn group_files(
        &self,
        context: &ToolContext,
        #[param(name = "groupId")] group: Option<u64>,
        action: Action,
        /// From the list, or the file's name.
        #[param(name = "fileId")]
        file: Option<String>,
        /// The folder that is listed, or that the file is in.
        #[param(name = "folderId", default = "/")]
        folder: String,
        #[param(name = "newName")] new_name: Option<String>,
    ) -> Outcome {
        let (qq, group) = in_group(&self.backend, context, group)?;
        let (acting, folder) =
            (Acting(qq, group), Some(folder.trim()).filter(|it| !it.is_empty()).unwrap_or(ROOT));
        let contents = match folder {
            ROOT => {
                acting.call("get_group_root_files", json!({ "file_count": MAX_LISTED })).await?
            }
            _ => {
                acting
                    .call(
                        "get_group_files_by_folder",
                        json!({ "folder_id": folder, "file_count": MAX_LISTED }),
                    )
                    .await?
            }
        };
        let [files, folders] =
            ["files", "folders"].map(|key| contents.get(key).map(items).unwrap_or_default());
        if action == Action::List {
            let mut listed = self.listed.lock();
            files.iter().for_each(|it| {
                drop(listed.put(text(it, "file_id").to_owned(), pick(it, IDENTITY)))
            });
            let folders = folders
                .iter()
                .map(|it| pick(it, &["folder_id", "folder_name", "total_file_count"]));
            return Ok(listing(
                folders
                    .chain(files.iter().map(|it| pick(it, &["file_id", "file_name", "file_size"]))),
            ));
        }
        let file = self.find(files, &needed(file, "fileId")?)?;
        let named = json!({ "file_id": file.get("file_id"), "busid": file.get("busid").unwrap_or(&json!(102)) });
        match action {
            Action::Url => {
                Ok(data(pick(&acting.call("get_group_file_url", named).await?, &["url"])))
            }
            Action::Delete => {
                accepted(&acting.call("delete_group_file", named).await?)?;
                Ok(ToolResult::new("deleted"))
            }
            Action::Rename => {
                let able = [Implementation::NapCat, Implementation::LlOneBot];
                acting.0.must_be(&able, "rename a file").await?;
                let new_name = needed(new_name.filter(|it| !it.trim().is_empty()), "newName")?;
                let params = json!({ "file_id": file.get("file_id"), "current_parent_directory": folder, "new_name": new_name });
                accepted(&acting.call("rename_group_file", params).await?)?;
                Ok(ToolResult::new("renamed"))
            }
            Action::List | Action::Info => Ok(data(pick(
                file,
                &[IDENTITY, &["uploader_name", "dead_time", "download_times"]].concat(),
            ))),
        }
    }
}

impl Files {
    pub(super) fn new(backend: Arc<Backend>) -> Self {
        Self { backend, listed: Mutex::new(LruCache::sparse(MAX_REMEMBERED)) }
    }

    fn find<'a>(&self, files: &'a [Value], wanted: &str) -> Result<&'a Value, ToolError> {
        let known = self.listed.lock().get(wanted).cloned();
        let fits = |it: &&Value| {
            known.as_ref() == Some(&pick(it, IDENTITY)) || text(it, "file_name") == wanted
        };
        if let Some(file) = files.iter().find(|it| text(it, "file_id") == wanted) {
            return Ok(file);
        }
        match files.iter().filter(fits).collect::<Vec<_>>()[..] {
            [file] => Ok(file),
            [] => Err(ToolError::new("that folder has no such file; list it again")),
            _ => Err(ToolError::new("several files fit; give a `fileId` from the list")),
        }
    }
}
