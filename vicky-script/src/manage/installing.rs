//! Adds and updates scripts that come from the gallery, a path or an address.

use std::sync::Arc;

use serde_json::{Value, json};
use vicky_core::{Texts, ToolContext, ToolError, ToolResult};

use super::{Action, Desk, ManageScripts, refusal};
use crate::{
    Installation, ScriptLanguage, Source,
    apart::describe_apart,
    host::{Manifest, Mark, StorageId},
    install::{self, InstallError, Origin, Package, Reach},
    transcript,
};

const MAX_SETTING_CHARS: usize = 300;

/// A script that has been fetched. Only its top level has run, in a copy that can reach nothing.
///
/// [Unstable](crate#stability).
pub struct Candidate {
    package: Arc<Package>,
    is_update: bool,
    /// Whether an installed script of this name has come from the same place.
    has_known_origin: bool,
    /// Its name, its origin and what it offers, as fields of a request for approval.
    pub(super) summary: Value,
    /// What it would newly get.
    pub(super) questions: Vec<String>,
    /// One line for each of its settings.
    pub(super) settings: Vec<String>,
    /// Whether these very files are installed already.
    pub is_current: bool,
}

impl Candidate {
    /// Whether someone must agree to it first: it comes from a new place, or wants more than it has.
    pub fn needs_consent(&self) -> bool {
        !self.has_known_origin || !self.questions.is_empty()
    }

    /// Its origin, its permissions and its settings, for whoever decides.
    pub fn describe(&self, texts: Texts) -> String {
        let labels = [
            ("name", texts.argument_name()),
            ("source", texts.argument_source()),
            ("offers", texts.argument_offers()),
            ("permissions", texts.argument_permissions()),
        ];
        let fields = labels.iter().filter_map(|(key, label)| {
            let value = self.summary.get(key)?.as_str()?.replace('\n', "; ");
            Some(format!("{label}: {}", value.replace(char::is_control, " ")))
        });
        Vec::from_iter(fields.chain(self.questions.clone()).chain(self.settings.clone())).join("\n")
    }

    pub(super) fn hash(&self) -> &str {
        &self.package.hash
    }
}

impl ManageScripts {
    pub(super) async fn install(
        &self,
        context: &ToolContext,
        candidate: &Candidate,
    ) -> Result<ToolResult, ToolError> {
        let (package, host) = (&candidate.package, self.host()?);
        let arguments = json!({ "action": "add", "name": package.source.top() });
        let desk = self.desk(context, &arguments).await?;
        if candidate.is_current {
            return Ok(desk.done(package.source.top(), Texts::script_up_to_date));
        }
        let tested = desk.test_package(package).await?;
        let _turn = host.folder_turn.lock().await;
        // The folder may have changed while the admin decided and the transcript was played.
        let desk = self.desk(context, &arguments).await?;
        desk.check_place(candidate.is_update).await?;
        let storage = desk.storage_for_draft().await?;
        let saved = if package.source.is_folder() || desk.source().is_ok_and(Source::is_folder) {
            desk.save_folder(package, storage.clone()).await
        } else {
            desk.save(package.source.clone(), storage.clone()).await.map(drop)
        };
        let name = package.source.name();
        if saved.is_err() && !candidate.is_update && !host.board.is_running(&package.source) {
            // Its `onLoad` may have stored something before it failed.
            storage.erase(&host.services, name).await.map_err(refusal)?;
        }
        saved?;
        let offers = desk.offers(name);
        let mut result = desk.done(package.source.top(), |texts| texts.script_installed(&offers));
        desk.keep_transcript(package.transcript.clone()).await;
        for text in result.user_reply.iter_mut().chain([&mut result.to_agent]) {
            *text = format!("{tested}\n{text}");
            if offers.contains("route:") {
                *text = format!("{text}\n{}", desk.texts().script_see_routes());
            }
        }
        Ok(result)
    }
}

impl Desk<'_> {
    fn installation(&self) -> Result<&Installation, ToolError> {
        self.source()?.installation().ok_or_else(|| refusal(self.texts().script_not_installed()))
    }

    /// A new script needs a free name, and an update must lose nobody's edits.
    async fn check_place(&self, is_update: bool) -> Result<(), ToolError> {
        let name = self.name()?;
        if !is_update {
            return match self.found.keys().find(|taken| taken.to_lowercase() == name.to_lowercase())
            {
                Some(taken) => Err(refusal(self.texts().script_name_taken(taken))),
                None => Ok(()),
            };
        }
        let (installed, source, directory) =
            (self.installation()?, self.source()?.clone(), self.directory.to_owned());
        let hash =
            tokio::task::spawn_blocking(move || install::hash_of_installed(&source, &directory));
        match hash.await.map_err(refusal)? {
            Ok(hash) if hash == installed.hash => Ok(()),
            _ => Err(refusal(self.texts().script_edited_here(name))),
        }
    }

    pub(super) async fn fetch(mut self, reach: Reach) -> Result<Candidate, ToolError> {
        let is_update = self.given.action == Action::Update;
        let from = match &self.given.from {
            Some(from) => from.trim().to_owned(),
            None if is_update => self.installation()?.from.clone(),
            None => {
                self.given.name.take().ok_or_else(|| refusal(self.texts().script_needs_origin()))?
            }
        };
        let texts = self.texts();
        let refused = |error: InstallError| refusal(error.in_words(texts));
        let origin = Origin::read(&from, reach, &self.host).await.map_err(refused)?;
        let is_from_gallery = matches!(origin, Origin::Gallery(_));
        // Fetching needs no approval, and an address can carry a secret away.
        let is_new_address = !is_from_gallery && (!is_update || self.given.from.is_some());
        let is_assessed = reach == Reach::Anywhere || self.given.hash.is_some();
        if is_new_address && !is_assessed && self.context.has_foreign_text() {
            return Err(refusal(self.texts().script_type_the_address()));
        }
        let name = self.given.name.as_ref().map(|_| self.name()).transpose()?;
        if !is_from_gallery {
            self.context.note_foreign_text();
        }
        let mut package = origin.fetch(name, reach, &self.host).await.map_err(refused)?;
        self.given.name = Some(package.source.top().to_owned());
        self.check_place(is_update).await?;
        if package.source.is_folder()
            && (self.host.agent.cluster().is_some()
                || ScriptLanguage::split(package.source.name()).is_some())
        {
            return Err(refusal(self.texts().script_folder_not_installable()));
        }
        let unapproved = package.source.clone().untrusted(Default::default());
        let manifest = describe_apart(&self.host, unapproved, false)
            .await
            .map_err(|error| self.not_saved(&error))?;
        self.check_names(&manifest)?;
        let installation = Installation { from: origin.to_stored(), hash: package.hash.clone() };
        let shown =
            if is_from_gallery { self.texts().script_the_gallery() } else { &installation.from };
        let summary = self.summary(
            package.source.top(),
            &manifest,
            &format!("{shown} (SHA-256 {})", package.hash),
        );
        let has_known_origin = self.installation().is_ok_and(|old| old.from == installation.from);
        let is_current = self.installation().is_ok_and(|old| *old == installation);
        package.source = package
            .source
            .clone()
            .untrusted(manifest.permissions.clone())
            .installed(Some(installation));
        Ok(Candidate {
            questions: self.questions(&manifest.permissions)?,
            settings: self.settings_in_words(&manifest)?,
            package: Arc::new(package),
            is_update,
            has_known_origin,
            summary,
            is_current,
        })
    }

    fn settings_in_words(&self, manifest: &Manifest) -> Result<Vec<String>, ToolError> {
        let script = self.name()?;
        let line = |(name, schema): (&String, &Value)| {
            let default = schema.get("default").map(|it| format!(" = {it}")).unwrap_or_default();
            let meaning =
                schema.get("description").and_then(Value::as_str).map(|it| format!(": {it}"));
            // The script's author has written this, so it must stay one line.
            let line = format!("{name}{default}{}", meaning.unwrap_or_default())
                .replace(char::is_control, " ");
            format!("- {}", String::from_iter(line.chars().take(MAX_SETTING_CHARS)))
        };
        let heading =
            (!manifest.settings.is_empty()).then(|| self.texts().script_settings_under(script));
        Ok(heading.into_iter().chain(manifest.settings.iter().map(line)).collect())
    }

    /// Gives a sentence on how it went.
    async fn test_package(&self, package: &Package) -> Result<&'static str, ToolError> {
        let (directory, source) =
            (package.staging().unwrap_or(self.directory), package.source.clone());
        let (fault, verdict) = match &package.transcript {
            Some(transcript) => {
                let fault = self.play(directory, Some(source), transcript).await.err();
                (fault.map(|it| it.to_string()), self.texts().script_transcript_passes())
            }
            None => (
                transcript::try_out(&self.host, directory, source, &[]).await.map_err(refusal)?,
                self.texts().script_untested(),
            ),
        };
        fault.map_or(Ok(verdict), |fault| Err(self.not_saved_for(fault)))
    }

    /// Like [`Desk::save`], where the old or the new script is a folder. Those have no history.
    async fn save_folder(
        &self,
        package: &Arc<Package>,
        storage: StorageId,
    ) -> Result<(), ToolError> {
        let (source, old, store) =
            (&package.source, self.source().ok(), &*self.host.services.store);
        let (name, old_storage) = (source.name(), self.storage().await?);
        storage.give_to(store, name).await.map_err(refusal)?;
        let saved = async {
            self.start(source, true).await.map_err(|error| self.not_saved(&error))?;
            self.disk()
                .install(Arc::clone(package), old)
                .await
                .map_err(|error| self.not_written(source, error))
        };
        if let Err(error) = saved.await {
            self.undo_trial(source, &old_storage).await?;
            return Err(error);
        }
        Mark::Unloaded.set(store, name, None).await;
        // What runs has read its files from a temporary place, which a restart of its process would miss.
        if let Some(Ok(installed)) = self.disk().read().await.map_err(refusal)?.0.get(name) {
            self.start_file(installed).await.map_err(|error| self.fault_in_file(&error))?;
        }
        Ok(())
    }

    /// No rollback can bring a folder back, so its stored data goes with it.
    pub(super) async fn remove_folder(&self, source: &Source) -> Result<ToolResult, ToolError> {
        self.check_place(true).await?;
        let (name, services) = (source.name(), &self.host.services);
        self.disk().delete(source).await.map_err(refusal)?;
        if let Some(version) = self.host.unload(name) {
            // Its `onUnload` may still store something.
            tokio::time::timeout(version.settings.limits.load, version.ended.cancelled())
                .await
                .ok();
        }
        self.host.note_change(self.directory, name, None);
        self.keep_transcript(None).await;
        self.storage().await?.erase(services, name).await.map_err(refusal)?;
        StorageId::unused().give_to(&*services.store, name).await.map_err(refusal)?;
        Ok(self.done(name, Texts::script_removed))
    }
}
