//! The scripts, for the server.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use chrono::DateTime;
use serde_json::json;
use vicky_script::{Folder, ScriptError, ScriptLanguage, Scripts, Source, read_transcript};
use vicky_server::{
    ApiError,
    host::{
        LogLine, Script, ScriptSource, ScriptVersion, Scripting, TestCase, Webhook,
        WebhookAdmission, WebhookAnswer,
    },
};

pub(super) struct AppScripts {
    pub(super) scripts: Scripts,
    pub(super) folder: Folder,
}

fn unreadable(error: std::io::Error) -> ApiError {
    ApiError::unavailable("the scripts cannot be read", error)
}

impl AppScripts {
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
        name: &str,
        draft: Option<&str>,
        transcript: &str,
    ) -> Result<Vec<TestCase>, ApiError> {
        let reports = match (draft, self.find(name).await) {
            (None, saved) => self.folder.test(saved?.name(), transcript).await,
            (Some(text), saved) => {
                let file = saved
                    .as_ref()
                    .ok()
                    .filter(|_| ScriptLanguage::split(name).is_none())
                    .map_or(name, Source::entry);
                self.folder
                    .test_draft(Source::new(file, text).map_err(ApiError::refused)?, transcript)
                    .await
            }
        };
        let cases = reports.map_err(unreadable)?.into_iter().map(|it| {
            let (line, failure) = it.failure.map(|it| (it.line, it.difference)).unzip();
            TestCase { title: it.title, line, failure }
        });
        Ok(cases.collect())
    }
}

fn for_script(Webhook { headers, query, body }: Webhook) -> vicky_script::Webhook {
    vicky_script::Webhook { headers, query, body: body.into() }
}
