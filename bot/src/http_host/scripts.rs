//! The scripts, for the server.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use chrono::DateTime;
use serde_json::json;
use tokio::sync::OnceCell;
use vicky_core::{Language, ToolContext};
use vicky_script::{Folder, ScriptError, ScriptLanguage, Scripts, Source, read_transcript};
use vicky_server::{
    ApiError,
    host::{
        DeletedScript, GalleryScript, LogLine, Script, ScriptSource, ScriptVersion, Scripting,
        TestCase, Webhook, WebhookAdmission, WebhookAnswer,
    },
};

pub(super) struct AppScripts {
    scripts: Scripts,
    folder: Folder,
    /// Reading it starts a process for each of its scripts.
    gallery: OnceCell<Vec<vicky_script::GalleryScript>>,
}

fn unreadable(error: std::io::Error) -> ApiError {
    ApiError::unavailable("the scripts cannot be read", error)
}

impl AppScripts {
    pub(super) fn new(scripts: Scripts, folder: Folder) -> Self {
        Self { scripts, folder, gallery: OnceCell::new() }
    }

    async fn read_gallery(&self) -> Result<&Vec<vicky_script::GalleryScript>, ApiError> {
        let read = self.gallery.get_or_try_init(|| self.folder.gallery()).await;
        read.map_err(|error| ApiError::unavailable("the gallery cannot be read", error))
    }

    async fn sources(&self) -> Result<BTreeMap<String, Result<Source, ScriptError>>, ApiError> {
        self.folder.sources().await.map_err(unreadable)
    }

    /// The name may have its extension.
    async fn find(&self, name: &str) -> Result<Source, ApiError> {
        let found =
            self.sources().await?.remove(ScriptLanguage::split(name).map_or(name, |it| it.0));
        found.ok_or_else(|| ApiError::no_such("script"))?.map_err(ApiError::refused)
    }
}

#[async_trait]
impl Scripting for AppScripts {
    async fn list(&self) -> Result<Vec<Script>, ApiError> {
        let (sources, running) = (self.sources().await?, self.scripts.list());
        let names: BTreeSet<_> = sources.keys().chain(running.iter().map(|it| &it.name)).collect();
        let describe = |name: &String| {
            let (source, info) = (
                sources.get(name).and_then(|it| it.as_ref().ok()),
                running.iter().find(|it| it.name == *name),
            );
            Script {
                name: name.clone(),
                file: source.map_or(name.as_str(), Source::entry).to_owned(),
                live: info.is_some_and(|it| it.is_live),
                isolated: info.is_some_and(|it| it.is_isolated),
                trusted: source.is_some_and(|it| it.granted().is_none()),
                offers: info.map(|it| it.offers.clone()).unwrap_or_default(),
                permissions: json!(info.map(|it| it.permissions.clone()).unwrap_or_default()),
                settings: info.map(|it| it.settings.clone()).unwrap_or_default().into(),
                error: info.and_then(|it| it.error.as_ref()).map(ScriptError::detailed),
                last_failure: info
                    .and_then(|it| it.last_failure.as_ref())
                    .map(ScriptError::detailed),
            }
        };
        Ok(names.into_iter().map(describe).collect())
    }

    async fn source(&self, name: &str) -> Result<ScriptSource, ApiError> {
        let source = self.find(name).await?;
        let (file, text) = (source.entry(), source.entry_text());
        let versions =
            self.folder.history(source.name()).await?.into_iter().rev().map(|it| ScriptVersion {
                version: it.number,
                saved_at: DateTime::from_timestamp_millis(it.saved_ms).unwrap_or_default(),
                current: it.file == file
                    && it.text == text
                    && it.granted.as_ref() == source.granted(),
                by: it.by,
            });
        let test =
            self.folder.path().join(format!("{}{}", source.name(), Folder::TRANSCRIPT_SUFFIX));
        Ok(ScriptSource {
            file: file.to_owned(),
            source: text.to_owned(),
            fingerprint: source.fingerprint(),
            editable: !source.is_folder(),
            versions: versions.collect(),
            transcript: tokio::task::spawn_blocking(|| read_transcript(test))
                .await
                .ok()
                .and_then(Result::ok),
        })
    }

    fn log(&self) -> Vec<LogLine> {
        let lines = self.scripts.log().into_iter();
        lines
            .map(|it| LogLine {
                number: it.number,
                time: it.time,
                script: it.script,
                problem: it.is_problem,
                text: it.text,
            })
            .collect()
    }

    async fn admit_webhook(
        &self,
        script: &str,
        route: &str,
        head: Webhook,
    ) -> Result<WebhookAdmission, ApiError> {
        match self.scripts.admit_webhook(script, route, &for_script(head)).await {
            Ok(it) => Ok(WebhookAdmission { max_bytes: it.max_bytes, has_token: it.has_token }),
            Err(error) => Err(ApiError::of_webhook(error.status(), error)),
        }
    }

    async fn webhook(
        &self,
        script: &str,
        route: &str,
        request: Webhook,
    ) -> Result<WebhookAnswer, ApiError> {
        match self.scripts.webhook(script, route, for_script(request)).await {
            Ok(it) => Ok(WebhookAnswer {
                status: it.status,
                content_type: it.content_type,
                body: it.body.into(),
            }),
            Err(error) => Err(ApiError::of_webhook(error.status(), error)),
        }
    }

    async fn test(
        &self,
        context: &ToolContext,
        name: &str,
        draft: Option<&str>,
        transcript: &str,
    ) -> Result<Vec<TestCase>, ApiError> {
        let reports = match draft {
            None => self
                .folder
                .test(self.find(name).await?.name(), transcript)
                .await
                .map_err(unreadable)?,
            Some(text) => self
                .folder
                .test_as_saved(context, (name, text), transcript)
                .await
                .map_err(ApiError::refused)?,
        };
        let cases = reports.into_iter().map(|it| {
            let (line, failure) = it.failure.map(|it| (it.line, it.difference)).unzip();
            TestCase { title: it.title, line, failure }
        });
        Ok(cases.collect())
    }

    async fn save_transcript(
        &self,
        name: &str,
        seen: Option<String>,
        text: String,
    ) -> Result<bool, ApiError> {
        let saved = self.folder.save_transcript(&self.find(name).await?, seen, text).await;
        saved.map_err(|error| ApiError::unavailable("the transcript cannot be written", error))
    }

    async fn version(&self, name: &str, number: u64) -> Result<Option<String>, ApiError> {
        let history =
            self.folder.history(ScriptLanguage::split(name).map_or(name, |it| it.0)).await?;
        Ok(history.into_iter().find(|it| u64::from(it.number) == number).map(|it| it.text))
    }

    async fn deleted(&self) -> Result<Vec<DeletedScript>, ApiError> {
        let deleted = self.folder.deleted().await?.into_iter().map(|it| DeletedScript {
            name: it.name,
            file: it.file,
            deleted_at: DateTime::from_timestamp_millis(it.deleted_ms).unwrap_or_default(),
        });
        Ok(deleted.collect())
    }

    async fn gallery(&self, language: Language) -> Result<Vec<GalleryScript>, ApiError> {
        let scripts = self.read_gallery().await?.iter().map(|it| GalleryScript {
            name: it.name.to_owned(),
            summary: it.summary(language).to_owned(),
            permissions: it.permissions(language),
        });
        Ok(scripts.collect())
    }

    async fn install(&self, context: ToolContext, name: &str) -> Result<String, ApiError> {
        // The installer would also take a path or an address, whose permissions nobody has seen.
        if self.read_gallery().await?.iter().all(|it| it.name != name) {
            return Err(ApiError::no_such("script in the gallery"));
        }
        let installer = self.folder.installer(context);
        let candidate = installer.fetch_new(name, None).await.map_err(ApiError::refused)?;
        installer.install(&candidate).await.map_err(ApiError::refused)
    }
}

fn for_script(Webhook { headers, query, body }: Webhook) -> vicky_script::Webhook {
    vicky_script::Webhook { headers, query, body: body.into() }
}
