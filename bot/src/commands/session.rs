//! `/session` and `/new`

use std::sync::Arc;

use vicky_core::{
    Session, SessionChange, SessionStatistics, Sessions, Texts, Tool, ToolContext, ToolError,
    ToolSpec, TreeTurn,
};

use super::{UNHURRIED, change_session, ensure_owner, turn_number, word};
use crate::{
    config::replace_file,
    erasing::{EXPORTS_FOLDER, export_prefix},
    live_config::LiveConfig,
};

const LISTED_SESSIONS: usize = 15;
const LISTED_TURNS: usize = 25;
const GLIMPSE_CHARS: usize = 30;

pub(super) fn commands(live: Arc<LiveConfig>) -> [Arc<dyn Tool>; 2] {
    let command = move |context: ToolContext| {
        let sessions = context.agent().sessions(context.conversation());
        SessionCommand { live: Arc::clone(&live), sessions, context }
    };
    let (session, new, for_new) = (
        ToolSpec::own_command("session", Texts::help_session).rarely_used(),
        ToolSpec::own_command("new", Texts::help_new).rarely_used(),
        command.clone(),
    );
    [
        super::command(
            session.with_alias("sessions").with_timeout(UNHURRIED),
            move |context, text| command(context).run(text),
        ),
        super::command(new.with_timeout(UNHURRIED), move |context, name| {
            for_new(context).run(format!("new {name}"))
        }),
    ]
}

struct SessionCommand {
    live: Arc<LiveConfig>,
    sessions: Sessions,
    context: ToolContext,
}

fn glimpse(text: &str) -> String {
    let mut characters = text.trim().chars().map(|c| if c.is_whitespace() { ' ' } else { c });
    let start: String = characters.by_ref().take(GLIMPSE_CHARS).collect();
    start + if characters.next().is_some() { "…" } else { "" }
}

fn label(session: &Session) -> String {
    session.name.as_ref().map_or(session.id.clone(), |name| format!("{} ({name})", session.id))
}

impl SessionCommand {
    async fn run(self, text: String) -> Result<String, ToolError> {
        let (language, (action, rest)) = (self.context.language(), word(&text));
        // Older sessions hold what an admin has cleared away.
        if !action.eq_ignore_ascii_case("new") {
            ensure_owner(&self.context)?;
        }
        let turn = || turn_number(&self.context, rest);
        let change = match (action.to_lowercase().as_str(), rest.is_empty()) {
            ("" | "list", true) => return self.list().await.map_err(ToolError::new),
            ("stats" | "statistics", true) => {
                return self.statistics().await.map_err(ToolError::new);
            }
            ("tree", _) => return self.tree(turn()?).await.map_err(ToolError::new),
            ("export", true) => return self.export().await,
            ("new", is_bare) => SessionChange::New((!is_bare).then(|| rest.to_owned())),
            ("name" | "rename", false) => SessionChange::Rename(rest.to_owned()),
            ("resume", false) => SessionChange::Resume(rest.to_owned()),
            ("fork", _) => SessionChange::Fork(turn()?),
            ("goto" | "navigate", false) => SessionChange::Navigate(turn()?.filter(|id| *id != 0)),
            ("help", _) => return Ok(language.texts().session_usage().to_owned()),
            _ => return Err(ToolError::public(language.texts().session_usage())),
        };
        change_session(&self.context, change).await?;
        let present = self.sessions.present().await.map_err(ToolError::new)?;
        let said = self.sessions.last_said(&present).await.map_err(ToolError::new)?;
        let session = label(&present);
        Ok(match said.map(|it| glimpse(&it.text)) {
            Some(said) => language.texts().session_now_after(said, session),
            None => language.texts().session_now(session),
        })
    }

    async fn list(&self) -> Result<String, vicky_core::StoreError> {
        let (all, zone) = (self.sessions.list().await?, self.live.now().config.timezone.0.clone());
        let mut lines = Vec::new();
        for session in all.iter().take(LISTED_SESSIONS) {
            let time = self
                .sessions
                .last_used(session)
                .await?
                .map(|it| zone.at(it).format(" %m-%d %H:%M").to_string());
            let said =
                self.sessions.last_said(session).await?.map(|it| format!(" {}", glimpse(&it.text)));
            let mark = if lines.is_empty() { "▶" } else { "·" };
            lines.push(format!(
                "{mark} {}{}{}",
                label(session),
                time.unwrap_or_default(),
                said.unwrap_or_default()
            ));
        }
        let more = all.len() - lines.len();
        let language = self.context.language();
        lines.extend((more > 0).then(|| language.texts().session_older(more)));
        Ok(lines.join("\n"))
    }

    /// The newest turns, or those up to `last`.
    async fn tree(&self, last: Option<i64>) -> Result<String, vicky_core::StoreError> {
        let (mut turns, language) =
            (self.sessions.tree(&self.sessions.present().await?).await?, self.context.language());
        turns.retain(|turn| last.is_none_or(|last| turn.id <= last));
        let mut previous = None;
        let line = |TreeTurn { id, parent, message, is_on_path, .. }: &TreeTurn| {
            let branch = match parent.unwrap_or(0) {
                _ if *parent == previous.replace(*id) => String::new(),
                parent => language.texts().session_branch(parent),
            };
            let name = if message.speaker.name.is_empty() {
                message.speaker.id.as_str()
            } else {
                &message.speaker.name
            };
            format!(
                "{} #{id}{branch} {}: {}",
                if *is_on_path { "●" } else { "○" },
                glimpse(name),
                glimpse(&message.text)
            )
        };
        let mut lines: Vec<_> = turns.iter().map(line).collect();
        lines.drain(..lines.len().saturating_sub(LISTED_TURNS));
        Ok(match lines.is_empty() {
            true => language.texts().session_no_turns().to_owned(),
            false => lines.join("\n"),
        })
    }

    async fn statistics(&self) -> Result<String, vicky_core::StoreError> {
        let present = self.sessions.present().await?;
        let SessionStatistics { turns, speakers, answers, calls, failed_calls, summaries, .. } =
            self.sessions.statistics(&present).await?;
        let session = label(&present);
        Ok(self.context.texts().session_statistics(
            answers,
            calls,
            failed_calls,
            session,
            speakers,
            summaries,
            turns,
        ))
    }

    async fn export(&self) -> Result<String, ToolError> {
        let (speaker, language) = (self.context.speaker(), self.context.language());
        if !speaker.is_admin() {
            return Err(ToolError::public(language.texts().session_export_for_admins()));
        }
        let present = self.sessions.present().await.map_err(ToolError::new)?;
        let page =
            self.sessions.export(&present, speaker.role, language).await.map_err(ToolError::new)?;
        let name = format!("{}{}.html", export_prefix(self.context.conversation()), present.id);
        let folder = self.live.now().files.data_directory().join(EXPORTS_FOLDER);
        let file = folder.join(&name);
        let written =
            tokio::task::spawn_blocking(move || replace_file(&file, page.as_bytes())).await;
        written.map_err(ToolError::new)?.map_err(|error| ToolError::new(format!("{error:#}")))?;
        Ok(language.texts().session_exported(name))
    }
}
