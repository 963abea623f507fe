//! Checks the console's changes to the settings, writes them, and puts them in force.

use serde_json::{Value, json};
use vicky_core::Texts;
use vicky_server::{ApiError, host::Change};

use super::{AppSettings, model_choice, on_disk};
use crate::config::{
    Config, Group, GroupId, Loaded, Overrides,
    editing::{Draft, Leaf, Refusal, Secrets, nested},
    presets::origin_of,
};

/// The edited files, with the settings that they would give.
struct Plan {
    draft: Draft,
    new: Loaded,
    leaves: Vec<Leaf>,
    /// What goes to the database in the place of the files, by its key there.
    shared: Vec<(String, Value)>,
}

fn explain(refusal: Refusal, path: &[String], texts: Texts) -> ApiError {
    let key = if path.is_empty() { "config.json".to_owned() } else { path.join(".") };
    match refusal {
        Refusal::ChangedMeanwhile => ApiError::conflict(texts.console_setting_changed(key)),
        Refusal::SetByVariable(variable) => {
            ApiError::refused(texts.console_set_by_variable(key, variable))
        }
        Refusal::UnknownPlaceholder => ApiError::refused(texts.console_unknown_placeholder(key)),
        Refusal::SetInMcpFile => ApiError::refused(texts.console_set_in_mcp_file(key)),
        Refusal::Fault(fault) => not_saved(fault, texts),
    }
}

fn not_saved(cause: impl std::fmt::Display, texts: Texts) -> ApiError {
    ApiError::refused(format!("{} {cause}", texts.console_not_saved()))
}

/// Each node has files of its own, so a switch or a group's setting must go to their database.
/// This gives its key there.
fn shared_key((path, value): &Leaf) -> Result<Option<String>, String> {
    match &path[..] {
        _ if value.is_null() || value.is_object() => Ok(None),
        [map, _] if ["toolStates", "skillStates"].contains(&map.as_str()) && value.is_boolean() => {
            Ok(Some(path.join(".")))
        }
        [groups, id, keys @ ..] if groups == "groups" => {
            let (id, key) = (GroupId::try_from(id.clone())?, keys.join("."));
            let fault = |cause: Option<String>| {
                format!("{key}: {}", cause.as_deref().unwrap_or("unknown key"))
            };
            Group::default().with(&key, value).map_err(fault)?;
            Ok(Some(Overrides::group_prefix(id.as_ref()) + &key))
        }
        _ => Ok(None),
    }
}

impl Plan {
    /// It blocks.
    fn new(
        mut draft: Draft,
        changes: Vec<Change>,
        secrets: &Secrets,
        is_node: bool,
        texts: Texts,
    ) -> Result<Self, ApiError> {
        let (mut leaves, mut shared) = (Vec::new(), Vec::new());
        for Change { path, value, seen } in changes {
            if path.is_empty() {
                return Err(ApiError::invalid("`path` must name a key"));
            }
            let found = draft.leaves(&path, (&seen, value), secrets);
            leaves.extend(found.map_err(|refusal| explain(refusal, &path, texts))?);
        }
        for leaf in &leaves {
            match if is_node { shared_key(leaf).map_err(|it| not_saved(it, texts))? } else { None }
            {
                Some(key) => shared.push((key, leaf.1.clone())),
                None => {
                    draft.set(leaf, secrets).map_err(|refusal| explain(refusal, &leaf.0, texts))?
                }
            }
        }
        let check = |draft: &Draft| {
            draft.check().map_err(|fault| {
                let typed = leaves.iter().map(|(path, value)| nested(path, value));
                let all = typed.chain([draft.values()]);
                not_saved(
                    all.fold(draft.without_place(&fault.to_string()).to_owned(), |text, it| {
                        secrets.scrubbed(&text, &it)
                    }),
                    texts,
                )
            })
        };
        let mut new = check(&draft)?;
        // Without this key, the first channel would switch off the console in which it is set up.
        if !new.config.serves_console() && new.config.console.is_none() {
            let leaf = (vec!["console".to_owned()], true.into());
            draft.set(&leaf, secrets).map_err(|refusal| explain(refusal, &leaf.0, texts))?;
            new = check(&draft)?;
        }
        Ok(Self { draft, new, leaves, shared })
    }

    /// A key that was saved for one server must not go to another unless it has been entered again.
    fn check_keys(&self, old: &Loaded, changes: &[Change], texts: Texts) -> Result<(), ApiError> {
        let (known, typed) = (
            old.keys_in_use(),
            json!(Vec::from_iter(changes.iter().map(|it| &it.value))).to_string(),
        );
        for (key, host, model) in self.new.keys_in_use() {
            let mut hosts = known.iter().filter(|it| it.0 == key).map(|it| &it.1).peekable();
            if hosts.peek().is_some()
                && hosts.all(|it| *it != host)
                && !typed.contains(&json!(key).to_string())
            {
                return Err(ApiError::refused(texts.console_key_for_other_server(model)));
            }
        }
        let values = self.draft.values();
        for section in ["embedding", "rerank", "transcription"] {
            let saved = |key| values.get(section)?.get(key)?.as_str().filter(|it| !it.is_empty());
            let new =
                |key: &str| changes.iter().find(|it| it.path == [section, key]).map(|it| &it.value);
            let has_moved = saved("baseUrl")
                .zip(new("baseUrl").and_then(Value::as_str))
                .is_some_and(|(old, new)| origin_of(old) != origin_of(new));
            if has_moved && saved("apiKey").is_some() && new("apiKey").is_none() {
                return Err(ApiError::refused(texts.console_key_for_other_server(section)));
            }
        }
        Ok(())
    }

    /// The loader leaves a faulty server out with a warning, which here would look like success.
    fn check_mcp_servers(&self, secrets: &Secrets, texts: Texts) -> Result<(), ApiError> {
        let (usable, values) = (self.new.mcp_servers(), self.draft.values());
        for (path, _) in &self.leaves {
            let [top, name, ..] = &path[..] else { continue };
            let about = format!(": mcpServers.{name}");
            let is_about_it =
                |it: &&String| [":", "."].iter().any(|end| it.contains(&format!("{about}{end}")));
            if top == "mcpServers"
                && !usable.contains_key(name)
                && let Some(warning) = self.new.warnings.iter().rfind(is_about_it)
            {
                return Err(not_saved(
                    secrets.scrubbed(self.draft.without_place(warning), &values),
                    texts,
                ));
            }
        }
        Ok(())
    }

    /// A group would send the name of an entry that is gone to the main server.
    fn check_removed_models(&self, now: &Config, texts: Texts) -> Result<(), ApiError> {
        for (id, group) in &now.groups {
            let place = ["groups", id.as_ref(), "model"].map(str::to_owned);
            if let Some(name) = &group.model
                && now.models.contains_key(name)
                && self.new.config.model_names().all(|known| known != name)
                && self.leaves.iter().all(|(path, _)| !place.starts_with(path))
            {
                return Err(ApiError::refused(texts.console_model_in_use(id.as_ref(), name)));
            }
        }
        Ok(())
    }

    /// The models that groups are given, and that `models` does not have.
    fn unlisted_models(&self) -> impl Iterator<Item = &str> {
        let chosen = self.leaves.iter().filter_map(|(path, value)| match &path[..] {
            [groups, _, key] if groups == "groups" && key == "model" => value.as_str(),
            _ => None,
        });
        chosen.filter(|name| self.new.config.model_names().all(|known| known != name))
    }
}

impl AppSettings {
    pub(super) async fn make_changes(
        &self,
        changes: Vec<Change>,
        texts: Texts,
    ) -> Result<(), ApiError> {
        let (app, _turn) = (&self.app, self.app.files_turn.lock().await);
        let draft = self.draft().await?.map_err(|fault| not_saved(fault, texts))?;
        let (secrets, old, is_node) =
            (self.secrets().await?, app.loaded(), app.agent.cluster().is_some());
        let plan = on_disk(move || {
            let plan = Plan::new(draft, changes.clone(), &secrets, is_node, texts)?;
            plan.check_keys(&old, &changes, texts)?;
            plan.check_mcp_servers(&secrets, texts).map(|()| plan)
        });
        let plan = plan.await??;
        plan.check_removed_models(&app.live.now().config, texts)?;
        app.check_modes(&plan.new).map_err(|fault| not_saved(fault, texts))?;
        let listening = app.channels.server.could_listen(&plan.new.config.server_settings()).await;
        listening.map_err(|error| not_saved(error, texts))?;
        for name in Vec::from_iter(plan.unlisted_models()) {
            model_choice::confirm(app, &plan.new, name, texts).await?;
        }

        let Plan { draft, new, leaves, shared } = plan;
        on_disk(move || draft.write()).await?.map_err(|refusal| explain(refusal, &[], texts))?;
        app.use_files(new);
        // What was set in a chat lies over the files, and would hide the change.
        let now = app.live.now();
        let is_changed =
            |path: &[String]| leaves.iter().any(|(changed, _)| path.starts_with(changed));
        let replaced = Vec::from_iter(now.overrides.paths().filter(|(path, ..)| is_changed(path)));
        for (_, key, _) in
            replaced.into_iter().filter(|it| shared.iter().all(|(key, _)| key != it.1))
        {
            app.live.set(key, None).await?;
        }
        for (key, value) in &shared {
            app.live.set(key, Some(value)).await?;
        }
        Ok(())
    }
}
