//! The actions that run a script apart from the live ones.

use std::path::Path;

use serde_json::json;
use vicky_core::{
    Agent, Answer, Approval, ConversationId, Event, Inbound, Messenger, OnDelta, Provider,
    ProviderError, ProviderErrorKind, Request, Speaker, ToolContext, ToolError, ToolKind,
    ToolResult, TurnError,
};

use super::{Desk, drafts::Tested, refusal};
use crate::{
    Folder, Permissions, Source,
    apart::{Said, describe_apart, start_apart},
    host::{Manifest, services::Services},
    transcript,
};

const RUNNER: &str = "run";

/// The real agent's model, on the real budgets.
struct Metered {
    context: ToolContext,
    script: String,
}

#[async_trait::async_trait]
impl Provider for Metered {
    async fn complete(&self, request: &Request, _: OnDelta<'_>) -> Result<Answer, ProviderError> {
        let answer = self.context.ask_model_for_script(&self.script, request).await;
        answer.map_err(|error| match error {
            TurnError::Provider(error) => error,
            other => ProviderError::new(ProviderErrorKind::Quota, other.to_string()),
        })
    }
}

impl Desk<'_> {
    /// What an earlier version would get. The operator's own has what it declares.
    pub(super) async fn permissions_of(&self, source: Source) -> Result<Permissions, ToolError> {
        match source.granted() {
            Some(granted) => Ok(granted.clone()),
            None => Ok(describe_apart(&self.host, source, true)
                .await
                .map_err(|error| self.fault_in_file(&error))?
                .permissions),
        }
    }

    pub(super) async fn diagnose(&self) -> Result<ToolResult, ToolError> {
        let Manifest { offers, permissions, .. } = match self.given.content {
            Some(_) => describe_apart(&self.host, self.draft()?, false)
                .await
                .map_err(|error| refusal(error.detailed()))?,
            None => describe_apart(&self.host, self.source()?.clone(), true)
                .await
                .map_err(|error| self.fault_in_file(&error))?,
        };
        let offers: Vec<_> = offers.iter().map(ToString::to_string).collect();
        let offers = offers.join(", ");
        Ok(ToolResult::new(self.texts().script_top_level_runs(offers, permissions)))
    }

    /// One call, with the real web and model, but with empty storage and no chat.
    pub(super) async fn run(&self) -> Result<ToolResult, ToolError> {
        let (source, said) = (self.source()?, Said::default());
        let provider = Metered { context: self.context.clone(), script: source.name().to_owned() };
        let agent = Agent::builder(provider).approval(Approval::Auto).build().map_err(refusal)?;
        let files = tokio::task::spawn_blocking(tempfile::tempdir)
            .await
            .map_err(refusal)?
            .map_err(refusal)?;
        let services = Services {
            web: self.host.services.web.clone(),
            files: Some(files.path().to_owned()),
            ..Services::default()
        };
        let scripts = start_apart(&self.host, agent.clone(), &said, services, true);
        scripts.load(source.clone()).await.map_err(|error| self.fault_in_file(&error))?;

        let offers: Vec<_> = scripts
            .list()
            .into_iter()
            .flat_map(|script| script.offers)
            .filter(|it| !it.contains(':'))
            .collect();
        let chosen = self
            .given
            .tool
            .as_ref()
            .or(offers.iter().find(|it| !it.starts_with('/')))
            .or(offers.first());
        let chosen = chosen
            .filter(|it| offers.contains(it))
            .ok_or_else(|| refusal(format!("{} {offers:?}", self.texts().script_tool_must_be())))?;
        let (arguments, chat) =
            (self.given.args.clone().unwrap_or(json!({})), ConversationId::console(RUNNER));
        let (heard, to) = (said.clone(), chat.clone());
        let sink = move |event: Event| {
            drop(event.into_chat_content().map(|content| heard.send(&to, content)))
        };
        let outcome = if agent.registry().get(ToolKind::Tool, chosen).is_some() {
            let context = agent.context(Inbound::new(chat, Speaker::admin(RUNNER), ""), sink);
            context
                .call_tool(chosen, arguments)
                .await
                .map(|result| result.to_agent)
                .map_err(|error| error.to_string())
        } else {
            let text = format!(
                "{chosen} {}",
                arguments.get("text").and_then(|text| text.as_str()).unwrap_or_default()
            );
            let turn = agent.receive(Inbound::new(chat, Speaker::admin(RUNNER), text), sink);
            turn.await.map(|_| "done".to_owned()).map_err(|error| error.to_string())
        };
        scripts.shutdown().await;
        tokio::task::spawn_blocking(|| drop(files));
        self.context.note_foreign_text();
        let sent: String = std::iter::from_fn(|| said.next())
            .map(|(to, text)| self.texts().script_would_send(text, to))
            .collect();
        outcome.map(|text| ToolResult::new(text + &sent)).map_err(|error| refusal(error + &sent))
    }

    /// The transcript that lies beside the script.
    pub(super) async fn saved_transcript(&self) -> Result<String, ToolError> {
        let file = format!("{}{}", self.source()?.name(), Folder::TRANSCRIPT_SUFFIX);
        let path = self.directory.join(&file);
        let read = tokio::task::spawn_blocking(|| transcript::read(path)).await.map_err(refusal)?;
        read.map_err(|error| refusal(self.texts().script_no_transcript(error, &file)))
    }

    /// Plays a transcript against a saved script, or against a draft if both are given.
    pub(super) async fn test(&self, tested: &Tested) -> Result<ToolResult, ToolError> {
        let report = match (&self.given.content, &self.given.transcript) {
            (Some(_), Some(transcript)) => {
                let (draft, _) = self.described_draft().await?;
                tested.remember(&draft, transcript);
                self.play(self.directory, Some(draft), transcript).await
            }
            (Some(transcript), None) | (None, Some(transcript)) => {
                self.source()?;
                self.play(self.directory, None, transcript).await
            }
            (None, None) => {
                self.context.note_foreign_text();
                self.play(self.directory, None, &self.saved_transcript().await?).await
            }
        };
        report.map(ToolResult::new)
    }

    /// Gives the report of a transcript's cases, as an error if any has failed.
    pub(super) async fn play(
        &self,
        directory: &Path,
        draft: Option<Source>,
        transcript: &str,
    ) -> Result<String, ToolError> {
        let name = self.name()?;
        let reports = transcript::run(&self.host, directory, (name, draft), transcript)
            .await
            .map_err(refusal)?;
        let file = format!("{name}{}", Folder::TRANSCRIPT_SUFFIX);
        let text = Vec::from_iter(reports.iter().map(|report| report.describe(&file))).join("\n");
        if reports.iter().all(|report| report.failure.is_none()) {
            Ok(text)
        } else {
            Err(refusal(text))
        }
    }
}
