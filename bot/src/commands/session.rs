//! `/session` and `/new`

use std::sync::Arc;

use vicky_core::{
    Session, SessionChange, SessionStatistics, Sessions, Tool, ToolContext, ToolError, ToolSpec,
    TreeTurn,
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
const USAGE: [&str; 2] = [
    "/session list | stats | export\n/session new [NAME]\n/session name NAME\n/session resume ID\n\
     /session tree [TURN]\n/session goto TURN\n/session fork [TURN]",
    "/session list | stats | export\n/session new [名称]\n/session name 名称\n/session resume 会话编号\n\
     /session tree [轮次编号]\n/session goto 轮次编号\n/session fork [轮次编号]",
];

pub(super) fn commands(live: Arc<LiveConfig>) -> [Arc<dyn Tool>; 2] {
    let command = move |context: ToolContext| {
        let sessions = context.agent().sessions(context.conversation());
        SessionCommand { live: Arc::clone(&live), sessions, context }
    };
    let (session, new, for_new) = (
        ToolSpec::command(
            "session",
            "List, resume, fork and export this chat's sessions: /session help",
        ),
        ToolSpec::command("new", "Start a fresh session: /new [NAME]"),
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
        // Older sessions hold what an admin has cleared away.
        ensure_owner(&self.context)?;
        let (language, (action, rest)) = (self.context.language(), word(&text));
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
            ("help", _) => return Ok(language.pick(USAGE[0], USAGE[1]).to_owned()),
            _ => return Err(ToolError::public(language.pick(USAGE[0], USAGE[1]))),
        };
        change_session(&self.context, change).await?;
        let present = self.sessions.present().await.map_err(ToolError::new)?;
        let said = self.sessions.last_said(&present).await.map_err(ToolError::new)?;
        let session = label(&present);
        Ok(match said.map(|it| glimpse(&it.text)) {
            Some(said) => language.pick(
                format!("Now in session {session}, after: {said}"),
                format!("当前会话 {session}，上一句是：{said}"),
            ),
            None => {
                language.pick(format!("Now in session {session}."), format!("当前会话 {session}。"))
            }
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
        lines.extend((more > 0).then(|| {
            language.pick(format!("and {more} older ones"), format!("还有 {more} 个更早的会话"))
        }));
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
                parent => language.pick(format!(" (after #{parent})"), format!("（接 #{parent}）")),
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
            true => language.pick("There are no turns here yet.", "这里还没有对话。").to_owned(),
            false => lines.join("\n"),
        })
    }

    async fn statistics(&self) -> Result<String, vicky_core::StoreError> {
        let present = self.sessions.present().await?;
        let SessionStatistics { turns, speakers, answers, calls, failed_calls, summaries, .. } =
            self.sessions.statistics(&present).await?;
        let session = label(&present);
        Ok(self.context.language().pick(
            format!(
                "Session {session}\nTurns: {turns}, speakers: {speakers}\nModel answers: {answers}\n\
                 Tool calls: {calls} (failed: {failed_calls})\nSummaries: {summaries}"
            ),
            format!(
                "会话 {session}\n{turns} 轮对话，{speakers} 人参与\n模型回答 {answers} 次\n\
                 工具调用 {calls} 次（失败 {failed_calls} 次）\n压缩 {summaries} 次"
            ),
        ))
    }

    async fn export(&self) -> Result<String, ToolError> {
        let (speaker, language) = (self.context.speaker(), self.context.language());
        if !speaker.is_admin() {
            return Err(ToolError::public(
                language.pick("Only admins can export.", "只有管理员可以导出。"),
            ));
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
        Ok(language.pick(
            format!("Written to data/exports/{name} in the config directory."),
            format!("已导出到配置目录下的 data/exports/{name}"),
        ))
    }
}
