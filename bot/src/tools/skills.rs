//! `manage_skills`

use std::{path::Path, sync::Arc};

use schemars::JsonSchema;
use serde::Deserialize;
use vicky_core::{Skill, Texts, ToolContext, ToolError, tool_group};

use crate::{library::Librarian, live_config::LiveConfig};

pub(super) struct Skills {
    pub(super) live: Arc<LiveConfig>,
    pub(super) librarian: Arc<Librarian>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    List,
    Enable,
    Disable,
    Delete,
}

#[tool_group(name = "builtin", fold = "settings", role = "admin", risky, egress = "none")]
impl Skills {
    /// List the skills, or switch on, switch off or delete one or a whole group, in all chats.
    #[tool(
        assess = super::safe_to_list,
        title("enable", Texts::title_switch_skill_on),
        title("disable", Texts::title_switch_skill_off),
        title("delete", Texts::title_delete_skill)
    )]
    async fn manage_skills(
        &self,
        context: &ToolContext,
        action: Action,
        name: Option<String>,
        group: Option<String>,
    ) -> Result<String, ToolError> {
        let [mut name, group] = [name, group]
            .map(|it| it.map(|it| it.trim().to_lowercase()).filter(|it| !it.is_empty()));
        let library = Arc::clone(&self.live.now().library);
        let names_no_skill = |name: &mut String| {
            library.shelf.skills.iter().all(|it| it.name.to_lowercase() != *name)
        };
        let group = group.or_else(|| name.take_if(names_no_skill));
        let is_meant = |skill: &&Arc<Skill>| {
            name.iter().all(|name| skill.name.to_lowercase() == *name)
                && group
                    .iter()
                    .all(|wanted| skill.group.iter().any(|it| it.name.to_lowercase() == *wanted))
        };
        let skills: Vec<_> = library.shelf.skills.iter().filter(is_meant).collect();
        let is_about_all = name.is_none() && group.is_none();
        match action {
            Action::List if is_about_all => {}
            _ if is_about_all => return Err(ToolError::new("this action needs `name` or `group`")),
            _ if skills.is_empty() => {
                return Err(ToolError::new("there is no such skill or group; `list` shows them"));
            }
            Action::List => {}
            Action::Delete => return self.delete(&skills).await,
            Action::Enable | Action::Disable => {
                self.switch(&skills, action == Action::Enable).await?
            }
        }
        let now = self.live.now();
        let line = |skill: &&Arc<Skill>| {
            let state = if now.config.has_skill(skill, now.group(context.conversation())) {
                "on"
            } else {
                "off"
            };
            let group =
                skill.group.as_ref().map(|it| format!(", in {}", it.name)).unwrap_or_default();
            format!("{} [{state} here, {}{group}]", skill.name, skill.role)
        };
        let faults = library.faults.iter().filter(|_| is_about_all).cloned();
        let lines: Vec<_> = skills.iter().map(line).chain(faults).collect();
        Ok(if lines.is_empty() { "there are no skills".to_owned() } else { lines.join("\n") })
    }
}

impl Skills {
    async fn switch(&self, skills: &[&Arc<Skill>], is_on: bool) -> Result<(), ToolError> {
        for skill in skills {
            // Where the files say the same, nothing is kept, so that a later edit of them counts.
            let is_usual = self.live.now().files.config.has_skill(skill, None) == is_on;
            let key = format!("skillStates.{}", skill.name);
            self.live
                .set(&key, (!is_usual).then_some(&is_on.into()))
                .await
                .map_err(ToolError::new)?;
        }
        Ok(())
    }

    /// The folders move to `data/deleted-skills`, where the operator can get them back.
    async fn delete(&self, skills: &[&Arc<Skill>]) -> Result<String, ToolError> {
        let now = self.live.now();
        let (own, bin) =
            (now.files.path("skills"), now.files.data_directory().join("deleted-skills"));
        let folder_of = |skill: &Skill| skill.folder.clone().unwrap_or_default();
        let holds_another = |folder: &Path| {
            now.library
                .shelf
                .skills
                .iter()
                .any(|it| !skills.contains(&it) && folder_of(it).starts_with(folder))
        };
        let mut folders: Vec<_> = skills.iter().map(|it| folder_of(it)).collect();
        if folders.iter().any(|it| !it.starts_with(&own) || *it == own || holds_another(it)) {
            return Err(ToolError::new(
                "only a skill with a folder of its own in the config directory can be deleted; disable it instead",
            ));
        }
        folders.sort();
        let move_all = async {
            for folder in folders.iter().rev() {
                let moment = chrono::Utc::now().format("%Y%m%d-%H%M%S%.6f").to_string();
                tokio::fs::create_dir_all(bin.join(&moment)).await?;
                tokio::fs::rename(
                    folder,
                    bin.join(moment).join(folder.file_name().unwrap_or_default()),
                )
                .await?;
            }
            std::io::Result::Ok(())
        };
        let moved = move_all.await;
        self.librarian.reload().await;
        moved.map_err(ToolError::new)?;
        let names: Vec<_> = skills.iter().map(|it| it.name.as_str()).collect();
        Ok(format!("moved to data/deleted-skills: {}", names.join(", ")))
    }
}
