//! `manage_scripts` and `/script`: admins, and the model on their behalf, look after the scripts.

mod command;
mod deleted;
mod drafts;
mod editing;
mod editor;
pub(crate) mod history;
mod inspecting;
mod installer;
mod installing;
mod sharing;
mod trying;

use std::{
    path::PathBuf,
    sync::{Arc, Weak},
    time::Duration,
};

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};
use vicky_core::{Risk, Role, Texts, Tool, ToolContext, ToolError, ToolResult, ToolSpec};

use crate::{
    Folder, Permissions, ScriptError, ScriptLanguage, Source,
    folder::{Disk, Found},
    host::{Host, StorageId},
    install::Reach,
};

use self::drafts::Tested;
pub use self::{
    deleted::DeletedScript, editor::GalleryScript, history::Revision, installer::Installer,
    installing::Candidate,
};

const NAME: &str = "manage_scripts";
/// Each action has shorter limits of its own.
const TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Guide,
    List,
    View,
    Create,
    Update,
    Delete,
    Load,
    Unload,
    Reload,
    LoadAll,
    Diagnose,
    Run,
    Test,
    History,
    Rollback,
    Gallery,
    Add,
    Routes,
}

impl Action {
    fn only_reads(self) -> bool {
        use Action::*;
        matches!(self, Guide | List | View | Diagnose | Test | History | Gallery | Routes)
    }
}

#[derive(Deserialize)]
struct Given {
    action: Action,
    name: Option<String>,
    content: Option<String>,
    transcript: Option<String>,
    from: Option<String>,
    #[serde(default = "yes")]
    auto_load: bool,
    args: Option<Value>,
    tool: Option<String>,
    version: Option<u32>,
    /// The fingerprint that the script must still have, or an empty one if there must be no such script.
    replaces: Option<String>,
    /// Set by [`Tool::assess`] alone, so that what is approved is what is granted.
    #[serde(default)]
    grant: Permissions,
    /// Likewise, the hash of the files that are to be installed.
    hash: Option<String>,
}

impl Given {
    /// Whether the call asks for a script from elsewhere, and does not bring one.
    fn is_install(&self) -> bool {
        self.action == Action::Add || self.action == Action::Update && self.content.is_none()
    }
}

/// The arguments that [`Tool::assess`] sets, and that a caller must not.
const PINNED: [&str; 3] = ["grant", "hash", "summary"];

fn yes() -> bool {
    true
}

impl Folder {
    /// The last 20 versions of a script, oldest first.
    ///
    /// [Unstable](crate#stability).
    pub async fn history(&self, script: &str) -> Result<Vec<Revision>, vicky_core::StoreError> {
        history::read(&*self.host().services.store, script).await
    }

    /// The scripts in the directory as they are now, by name.
    pub async fn sources(
        &self,
    ) -> std::io::Result<std::collections::BTreeMap<String, Result<Source, ScriptError>>> {
        Ok(self.disk().read().await?.0)
    }

    /// The tool `manage_scripts` and the command `/script`, both for admins, for this directory.
    /// What they write is [untrusted](Source::untrusted).
    pub fn management_tools(&self) -> Vec<Arc<dyn Tool>> {
        vec![Arc::new(self.manager()), command::command()]
    }

    fn manager(&self) -> ManageScripts {
        let (host, directory) = (Arc::downgrade(self.host()), self.path().to_owned());
        ManageScripts { spec: spec(), host, directory, tested: Tested::default() }
    }
}

fn spec() -> ToolSpec {
    let description = "Give the bot new tools, commands and hooks by writing or installing scripts, and look after them.\n\
        Before you write your first script, read the action `guide`.";
    let actions = [
        "guide", "list", "view", "create", "update", "delete", "load", "unload", "reload",
        "load_all", "diagnose", "run", "test", "history", "rollback", "gallery", "add", "routes",
    ];
    let parameters = json!({
        "type": "object",
        "properties": {
            "action": { "type": "string", "enum": actions },
            "name": { "type": "string", "description": "The script, such as dice.ts, dice.js or dice.lua." },
            "content": { "type": "string", "description": "The whole source, for create, update, test and diagnose. Without it, update fetches an installed script again." },
            "transcript": { "type": "string", "description": "The test that it must pass, for create, update and test." },
            "from": { "type": "string", "description": "For add, or to update from elsewhere: a name from the gallery, or a public address." },
            "auto_load": { "type": "boolean", "default": true, "description": "Whether create and update load it." },
            "args": { "type": "object", "description": "The arguments, for run." },
            "tool": { "type": "string", "description": "Which of its tools or /commands to run." },
            "version": { "type": "integer", "minimum": 1, "description": "From history, for view and rollback." },
        },
        "required": ["action"],
    });
    let mut spec = ToolSpec::new(NAME, description)
        .with_parameters(parameters)
        .with_role(Role::Admin)
        .with_egress(vicky_core::Egress::None)
        .with_own_title(None, Texts::title_change_which_scripts_run)
        .with_own_title(Some("create"), Texts::title_save_new_script)
        .with_own_title(Some("add"), Texts::title_install_script)
        .with_own_title(Some("update"), Texts::title_change_script)
        .with_own_title(Some("rollback"), Texts::title_restore_script_earlier_version)
        .with_own_title(Some("delete"), Texts::title_delete_script)
        .with_own_title(Some("run"), Texts::title_try_script_with_real_web)
        .risky()
        .alone()
        .with_timeout(TIMEOUT);
    spec.is_transient = true;
    spec
}

struct ManageScripts {
    spec: ToolSpec,
    /// The host's agent holds this tool.
    host: Weak<Host>,
    directory: PathBuf,
    tested: Tested,
}

/// One call, with the folder as it is now.
struct Desk<'a> {
    host: Arc<Host>,
    directory: &'a std::path::Path,
    found: Found,
    context: &'a ToolContext,
    given: Given,
}

/// Only admins get here, so they may read every error.
fn refusal(message: impl std::fmt::Display) -> ToolError {
    ToolError::public(message)
}

impl ManageScripts {
    fn host(&self) -> Result<Arc<Host>, ToolError> {
        self.host.upgrade().ok_or_else(|| refusal("scripts have been shut down"))
    }

    async fn desk<'a>(
        &'a self,
        context: &'a ToolContext,
        arguments: &Value,
    ) -> Result<Desk<'a>, ToolError> {
        let host = self.host()?;
        let (found, _) = Disk::new(&host, &self.directory).read().await.map_err(refusal)?;
        Ok(Desk {
            host,
            directory: &self.directory,
            found,
            context,
            given: Given::deserialize(arguments).map_err(refusal)?,
        })
    }
}

#[async_trait]
impl Tool for ManageScripts {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn assess(
        &self,
        context: &ToolContext,
        arguments: &mut Value,
    ) -> Result<Risk, ToolError> {
        arguments
            .as_object_mut()
            .into_iter()
            .for_each(|fields| fields.retain(|key, _| !PINNED.contains(&key.as_str())));
        let desk = self.desk(context, arguments).await?;
        let mut pin = |key: &str, value: Value| {
            arguments.as_object_mut().map(|fields| fields.insert(key.to_owned(), value));
        };
        let questions = match desk.given.action {
            action if action.only_reads() => return Ok(Risk::Safe),
            _ if desk.given.is_install() => {
                let candidate = desk.fetch(Reach::Public).await?;
                pin("hash", candidate.hash().into());
                pin("summary", candidate.summary.clone());
                if candidate.is_current {
                    return Ok(Risk::Safe);
                }
                let lines = [&candidate.questions[..], &candidate.settings].concat().join("\n");
                return Ok(if candidate.needs_consent() {
                    Risk::Confirm(lines)
                } else {
                    Risk::Risky
                });
            }
            Action::Create | Action::Update => {
                desk.check_base()?;
                let (draft, manifest) = desk.described_draft().await?;
                desk.test_draft(&draft, &manifest, &self.tested).await?;
                if manifest.permissions != Permissions::default() {
                    pin("grant", json!(manifest.permissions));
                }
                desk.send_in_private(&draft, &manifest)?
                    .into_iter()
                    .for_each(|it| pin("summary", it));
                desk.questions(&manifest.permissions)?
            }
            Action::Rollback => {
                let (revision, earlier) = desk.earlier_version().await?;
                pin("version", revision.number.into());
                desk.questions(&desk.permissions_of(earlier).await?)?
            }
            _ => Vec::new(),
        };
        Ok(if questions.is_empty() { Risk::Risky } else { Risk::Confirm(questions.join("\n")) })
    }

    fn summary_for_approval(&self, arguments: &Value) -> Option<Value> {
        arguments.get("summary").cloned()
    }

    async fn call(&self, context: ToolContext, arguments: Value) -> Result<ToolResult, ToolError> {
        let (host, given) = (self.host()?, Given::deserialize(&arguments).map_err(refusal)?);
        if given.is_install() {
            let candidate = self.desk(&context, &arguments).await?.fetch(Reach::Public).await?;
            if given.hash.as_deref() != Some(candidate.hash()) {
                return Err(refusal(context.texts().script_changed_at_origin()));
            }
            return self.install(&context, &candidate).await;
        }
        let is_edit = !given.action.only_reads() && given.action != Action::Run;
        let _turn = if is_edit { Some(host.folder_turn.lock().await) } else { None };
        let desk = self.desk(&context, &arguments).await?;
        match desk.given.action {
            Action::Guide => {
                Ok(ToolResult::new(crate::authoring::guide(&self.host()?.services.typed_functions)))
            }
            Action::List => Ok(desk.list()),
            Action::View => desk.view().await,
            Action::History => desk.history().await,
            Action::Gallery => Ok(desk.gallery()),
            Action::Routes => desk.routes().await,
            Action::Create | Action::Update | Action::Add => {
                desk.check_base()?;
                let draft = desk.draft()?;
                let transcript = given.transcript.or_else(|| self.tested.transcript_of(&draft));
                let result = desk.save(draft, desk.storage_for_draft().await?).await?;
                if transcript.is_some() {
                    desk.keep_transcript(transcript).await;
                }
                Ok(result)
            }
            Action::Rollback => {
                let (Revision { number, storage, .. }, earlier) = desk.earlier_version().await?;
                let mut result = desk.save(earlier, storage).await?;
                desk.restore_transcript().await?;
                for text in result.user_reply.iter_mut().chain([&mut result.to_agent]) {
                    text.push_str(&format!(" (v{number})"));
                }
                Ok(result)
            }
            Action::Delete => desk.delete().await,
            Action::Load | Action::Reload => desk.load().await,
            Action::Unload => desk.unload().await,
            Action::LoadAll => Ok(desk.load_all().await),
            Action::Diagnose => desk.diagnose().await,
            Action::Run => desk.run().await,
            Action::Test => desk.test(&self.tested).await,
        }
    }
}

impl Desk<'_> {
    fn texts(&self) -> Texts {
        self.context.texts()
    }

    fn disk(&self) -> Disk {
        Disk::new(&self.host, self.directory)
    }

    /// The stored data that the name has now.
    async fn storage(&self) -> Result<StorageId, ToolError> {
        StorageId::of(&*self.host.services.store, self.name()?).await.map_err(refusal)
    }

    fn not_saved(&self, error: &ScriptError) -> ToolError {
        self.not_saved_for(error.detailed())
    }

    fn not_saved_for(&self, reason: String) -> ToolError {
        refusal(format!("{}\n{reason}", self.texts().script_not_saved()))
    }

    fn given_name(&self) -> Result<&str, ToolError> {
        self.given
            .name
            .as_deref()
            .map(str::trim)
            .ok_or_else(|| refusal(self.texts().script_needs_name()))
    }

    /// The script's name, without an extension. It cannot lead out of the folder.
    fn name(&self) -> Result<&str, ToolError> {
        let given = self.given_name()?;
        let name = ScriptLanguage::split(given).map_or(given, |(stem, _)| stem);
        Source::new(&format!("{name}.ts"), "")
            .map_err(|error| refusal(format!("`{given}`: {}", error.message())))?;
        Ok(name)
    }

    fn source(&self) -> Result<&Source, ToolError> {
        let name = self.name()?;
        let source =
            self.found.get(name).ok_or_else(|| refusal(self.texts().script_unknown(name)))?;
        source.as_ref().map_err(refusal)
    }

    /// The lines of a saved file are text that the speaker did not write.
    fn fault_in_file(&self, error: &ScriptError) -> ToolError {
        self.context.note_foreign_text();
        refusal(error.detailed())
    }

    fn offers(&self, name: &str) -> String {
        let script = self.host.board.list().into_iter().find(|script| script.name == name);
        script
            .map(|script| script.offers.join(", "))
            .filter(|it| !it.is_empty())
            .unwrap_or(self.texts().script_offers_nothing().to_owned())
    }
}
