//! The settings, the personas and the choice of a model, for the console.

mod changing;
pub(super) mod model_choice;
mod personas;

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

use async_trait::async_trait;
use serde_json::{Value, json};
use vicky_core::{Language, ToolKind};
use vicky_server::{
    ApiError,
    host::{
        Change, Configuring, ModelServer, Persona, PersonaChange, ProviderPreset, SettingSource,
        SettingsView,
    },
};

use super::on_disk;
use crate::{
    app::App,
    config::{
        self, DatabaseUrl, Fault,
        editing::{Draft, Secrets},
        presets::PRESETS,
    },
};

/// The namespace and the key of the salt of the placeholders' tags.
const SALT: (&str, &str) = ("console", "salt");

pub(super) struct AppSettings {
    app: Arc<App>,
    /// The one that the program was started with.
    database: Option<DatabaseUrl>,
}

impl AppSettings {
    pub(super) fn new(app: Arc<App>) -> Self {
        Self { database: app.loaded().config.database.clone(), app }
    }

    /// The salt is stored, so that a form that was opened before a restart can still be saved.
    async fn secrets(&self) -> Result<Secrets, ApiError> {
        let (state, (namespace, key)) = (self.app.agent.state(), SALT);
        let salt = loop {
            if let Some(salt) = state.get(namespace, key).await? {
                break salt;
            }
            let random = RandomState::new();
            let new = format!("{:x}{:x}", random.hash_one(0), random.hash_one(1));
            state.swap(namespace, key, None, Some(&new)).await?;
        };
        let scripts = self.app.scripts.list().into_iter();
        Ok(Secrets::new(salt, scripts.map(|script| (script.name, script.settings)).collect()))
    }

    async fn draft(&self) -> Result<Result<Draft, Fault>, ApiError> {
        self.app.live.refresh().await?;
        let now = self.app.live.now();
        on_disk(move || Draft::read(&now.files.directory, &now.overrides)).await
    }

    fn choices(&self) -> BTreeMap<&'static str, Vec<String>> {
        let (now, scripts) = (self.app.live.now(), self.app.scripts.list());
        let of_scripts = scripts.iter().flat_map(|script| &script.offers);
        let modes = ["SILENT", "VERBOSE", "CHAT"].into_iter();
        let modes = (modes.chain(now.config.modes.keys().map(String::as_str)))
            .chain(of_scripts.filter_map(|offer| offer.strip_prefix("mode:")));
        let tools = self.app.agent.registry().list(ToolKind::Tool);
        let skills = now.library.shelf.skills.iter();
        let skills =
            skills.flat_map(|it| it.group.iter().map(|group| &group.name).chain([&it.name]));
        BTreeMap::from([
            ("mode", modes.map(str::to_owned).collect()),
            ("model", now.config.model_names().cloned().collect()),
            ("agentMd", now.files.persona_files().cloned().collect()),
            ("tools", tools.iter().map(|tool| tool.name.clone()).collect()),
            ("skills", BTreeSet::from_iter(skills).into_iter().cloned().collect()),
            ("scripts", scripts.iter().map(|script| script.name.clone()).collect()),
            ("knowledge", self.app.live.recall.grantable_collections()),
        ])
    }
}

#[async_trait]
impl Configuring for AppSettings {
    fn schema(&self, language: Language) -> Value {
        config::labelled_schema(language)
    }

    async fn read(&self) -> Result<SettingsView, ApiError> {
        let (draft, secrets) = (self.draft().await?, self.secrets().await?);
        let read = move || match draft {
            Ok(draft) => (draft.values(), draft.sources(), draft.check()),
            Err(fault) => (json!({}), Vec::new(), Err(fault)),
        };
        let (values, sources, checked) = on_disk(read).await?;
        let checked = checked.and_then(|new| self.app.check_modes(&new).map(|()| new.warnings));
        let scrubbed = |message: &str| secrets.scrubbed(message, &values);
        let providers = PRESETS.iter().map(|preset| ProviderPreset {
            id: preset.id.clone(),
            name: preset.name.clone(),
            base_url: preset.base_url.clone(),
            needs_key: preset.needs_key(),
            model: preset.model.clone(),
        });
        Ok(SettingsView {
            sources: sources
                .into_iter()
                .map(|(path, source)| SettingSource { path, source })
                .collect(),
            choices: self.choices(),
            providers: providers.collect(),
            warnings: checked.iter().flatten().map(|warning| scrubbed(warning)).collect(),
            fault: checked.err().map(|fault| scrubbed(&fault.to_string())),
            needs_restart: self.app.loaded().config.database != self.database,
            is_node: self.app.agent.cluster().is_some(),
            values: secrets.hidden(&[], values),
        })
    }

    async fn change(&self, changes: Vec<Change>, language: Language) -> Result<(), ApiError> {
        self.make_changes(changes, language.texts()).await
    }

    async fn personas(&self) -> Result<Vec<Persona>, ApiError> {
        personas::list(&self.app).await
    }

    async fn change_persona(
        &self,
        change: PersonaChange,
        language: Language,
    ) -> Result<(), ApiError> {
        personas::change(&self.app, change, language.texts()).await
    }

    async fn list_models(&self, server: ModelServer) -> Result<Vec<String>, ApiError> {
        model_choice::list(model_choice::reach(&self.app.loaded(), server, "")?).await
    }

    async fn try_model(&self, server: ModelServer, model: &str) -> Result<Vec<String>, ApiError> {
        model_choice::try_out(&self.app, model_choice::reach(&self.app.loaded(), server, model)?)
            .await
    }

    async fn use_model(
        &self,
        server: ModelServer,
        model: &str,
        seen: &Value,
        language: Language,
    ) -> Result<(), ApiError> {
        let changes = model_choice::changes(&self.app.loaded(), seen, server, model)?;
        self.make_changes(changes, language.texts()).await
    }
}
