//! The actions that change files, or what runs.

use std::{fmt::Display, sync::Arc};

use vicky_core::{Texts, ToolError, ToolResult};

use super::{Action, Desk, history, refusal, sharing::Edit};
use crate::{
    ScriptError, ScriptErrorKind, ScriptLanguage, Source,
    host::{Mark, StorageId},
};

impl Desk<'_> {
    /// The script that `name` and `content` give.
    pub(super) fn draft(&self) -> Result<Source, ToolError> {
        let (given, name) = (self.given_name()?, self.name()?);
        if self.given.action == Action::Create && self.found.contains_key(name) {
            return Err(refusal(self.texts().script_exists(name)));
        }
        let file = match (ScriptLanguage::split(given), self.source()) {
            (Some(_), _) => given.to_owned(),
            (None, Ok(existing)) => self.single_file(existing)?.to_owned(),
            (None, _) if name.contains('.') => {
                return Err(refusal(self.texts().script_bad_extension()));
            }
            (None, _) => format!("{name}.ts"),
        };
        let content = self.given.content.as_deref().filter(|content| !content.trim().is_empty());
        let source = Source::new(
            &file,
            content.ok_or_else(|| refusal(self.texts().script_needs_content()))?,
        );
        Ok(source.map_err(refusal)?.untrusted(self.given.grant.clone()))
    }

    /// An update keeps the script's stored data. A new script gets none of an earlier one's.
    pub(super) async fn storage_for_draft(&self) -> Result<StorageId, ToolError> {
        let (name, storage) = (self.name()?, self.storage().await?);
        let is_anothers = !self.found.contains_key(name)
            && (!self.revisions().await?.is_empty()
                || storage.has_data(&self.host.services, name).await.map_err(refusal)?);
        Ok(if is_anothers { StorageId::unused() } else { storage })
    }

    fn single_file<'s>(&self, source: &'s Source) -> Result<&'s str, ToolError> {
        if source.is_folder() {
            return Err(refusal(self.texts().script_is_folder()));
        }
        Ok(source.entry())
    }

    /// The script's file as it is, kept in the history so that replacing it loses nothing.
    async fn keep_current(&self) -> Result<Option<String>, ToolError> {
        if !self.found.contains_key(self.name()?) {
            return Ok(None);
        }
        let current = self.source()?;
        let file = self.single_file(current)?.to_owned();
        let storage = self.storage().await?;
        history::keep(&*self.host.services.store, current, &storage, "operator")
            .await
            .map_err(refusal)?;
        Ok(Some(file))
    }

    /// Makes `source` the script of its name, with that stored data.
    pub(super) async fn save(
        &self,
        source: Source,
        storage: StorageId,
    ) -> Result<ToolResult, ToolError> {
        let (name, services) = (source.name(), &self.host.services);
        let store = &*services.store;
        // A save that cannot be recorded must change nothing.
        let revisions = history::read(store, name).await.map_err(refusal)?;
        let (old_file, old_storage) = (self.keep_current().await?, self.storage().await?);
        storage.give_to(store, name).await.map_err(refusal)?;
        if let Err(error) = self.load_and_write(&source, old_file.as_deref()).await {
            self.undo_trial(&source, &old_storage).await?;
            return Err(error);
        }
        let is_displaced = old_file.is_none()
            && old_storage != storage
            && revisions.iter().all(|revision| revision.storage != old_storage);
        if is_displaced && old_storage.has_data(services, name).await.map_err(refusal)? {
            old_storage.set_aside(store, name).await;
        }
        self.host.note_change(self.directory, name, Some(&source));
        let by = self.context.user_id().as_str();
        history::keep(store, &source, &storage, by).await.map_err(refusal)?;
        history::prune(services, name).await.map_err(refusal)?;
        self.share(name, Edit::Saved(&source)).await.map_err(refusal)?;
        if !self.given.auto_load {
            self.host.unload(name);
            return Ok(self.done(source.entry(), Texts::script_saved_not_loaded));
        }
        Ok(self.live(&source))
    }

    /// Brings back what ran before `source` was loaded, with its stored data.
    pub(super) async fn undo_trial(
        &self,
        source: &Source,
        old_storage: &StorageId,
    ) -> Result<(), ToolError> {
        old_storage.give_to(&*self.host.services.store, source.name()).await.map_err(refusal)?;
        if self.host.board.is_running(source) {
            match self.source() {
                Ok(old) => drop(self.start(old, false).await),
                Err(_) => drop(self.host.unload(source.name())),
            }
        }
        Ok(())
    }

    /// A script runs without its transcript, so a failure here undoes nothing.
    pub(super) async fn keep_transcript(&self, text: Option<String>) {
        let Ok(name) = self.name() else { return };
        if let Err(error) = self.disk().set_transcript(name, text).await {
            tracing::warn!(target: "script", "cannot write the transcript of {name}: {error}");
        }
    }

    /// Loading comes first, so that a file which cannot run is never there to meet a restart.
    async fn load_and_write(
        &self,
        source: &Source,
        old_file: Option<&str>,
    ) -> Result<(), ToolError> {
        if self.given.auto_load {
            self.start(source, true).await.map_err(|error| self.not_saved(&error))?;
        }
        let unloaded = (!self.given.auto_load).then(|| source.fingerprint());
        Mark::Unloaded.set(&*self.host.services.store, source.name(), unloaded.as_deref()).await;
        self.disk().save(source, old_file).await.map_err(|error| self.not_written(source, error))
    }

    pub(super) fn not_written(&self, source: &Source, cause: impl std::fmt::Display) -> ToolError {
        refusal(format!("{} {}: {cause}", self.texts().script_cannot_write(), source.top()))
    }

    /// Loads a script that is in the folder, perhaps before any scan has seen it.
    pub(super) async fn start_file(&self, source: &Source) -> Result<(), ScriptError> {
        self.start(source, true).await?;
        self.host.note_change(self.directory, source.name(), Some(source));
        Ok(())
    }

    pub(super) async fn start(&self, source: &Source, is_trial: bool) -> Result<(), ScriptError> {
        let outcome = self.host.load(Arc::new(source.clone()), is_trial).await;
        outcome.unwrap_or_else(|_| {
            Err(ScriptError::new(
                ScriptErrorKind::Gone,
                source.entry(),
                "scripts have been shut down",
            ))
        })
    }

    /// The model is told in English, and the chat in its own language.
    pub(super) fn done<T: Display>(&self, file: &str, state: impl Fn(&Texts) -> T) -> ToolResult {
        let sentence = |texts: Texts| texts.script_done(file, state(&texts));
        ToolResult::new(sentence(Texts::En)).with_reply(sentence(self.texts()))
    }

    fn live(&self, source: &Source) -> ToolResult {
        let offers = self.offers(source.name());
        self.done(source.entry(), |texts| texts.script_live(&offers))
    }

    pub(super) async fn delete(&self) -> Result<ToolResult, ToolError> {
        let source = self.source()?;
        if source.is_folder() && source.installation().is_some() {
            return self.remove_folder(source).await;
        }
        self.keep_current().await?;
        self.note_deletion(source).await?;
        self.disk().delete(source).await.map_err(refusal)?;
        self.host.unload(source.name());
        self.host.note_change(self.directory, source.name(), None);
        self.keep_transcript(None).await;
        // The next script of this name may also come as a file.
        let store = &*self.host.services.store;
        let next = StorageId::after_deletion(store, source.name()).await;
        next.give_to(store, source.name()).await.map_err(refusal)?;
        history::prune(&self.host.services, source.name()).await.map_err(refusal)?;
        self.share(source.name(), Edit::Deleted).await.map_err(refusal)?;
        Ok(self.done(source.entry(), Texts::script_deleted))
    }

    pub(super) async fn load(&self) -> Result<ToolResult, ToolError> {
        let source = self.source()?;
        Mark::Unloaded.set(&*self.host.services.store, source.name(), None).await;
        self.start_file(source).await.map_err(|error| self.fault_in_file(&error))?;
        self.share(source.name(), Edit::Switched).await.map_err(refusal)?;
        Ok(self.live(source))
    }

    pub(super) async fn unload(&self) -> Result<ToolResult, ToolError> {
        let name = self.name()?;
        let was_live = self.host.unload(name).is_some();
        match self.source() {
            Ok(source) => {
                Mark::Unloaded
                    .set(&*self.host.services.store, name, Some(&source.fingerprint()))
                    .await
            }
            Err(unknown) if !was_live => return Err(unknown),
            Err(_) => {}
        }
        self.share(name, Edit::Switched).await.map_err(refusal)?;
        Ok(self.done(name, Texts::script_unloaded))
    }

    pub(super) async fn load_all(&self) -> ToolResult {
        for name in self.found.keys() {
            Mark::Unloaded.set(&*self.host.services.store, name, None).await;
            self.share(name, Edit::Switched).await.ok();
        }
        let loads = self.found.values().map(async |source| {
            let source = source.as_ref().map_err(Clone::clone)?;
            self.start_file(source)
                .await
                .map(|()| format!("{}: {}", source.entry(), self.offers(source.name())))
        });
        let outcomes = futures_util::future::join_all(loads).await;
        let (live, all) = (outcomes.iter().flatten().count(), outcomes.len());
        let lines: Vec<_> = outcomes
            .into_iter()
            .map(|outcome| outcome.unwrap_or_else(|error| format!("FAILED {error}")))
            .collect();
        let notice = self.context.texts().script_loaded_all(all, live);
        ToolResult::new(lines.join("\n")).with_reply(notice)
    }
}
