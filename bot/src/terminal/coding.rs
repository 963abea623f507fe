//! The commands that only work in a folder has.

use std::{
    path::PathBuf,
    sync::atomic::{AtomicBool, Ordering},
};

use vicky_core::{Inbound, Skill, Text, Texts, ToolKind};

use super::Terminal;

const HELP: [(&str, Text); 7] = [
    ("/clear", Texts::terminal_help_clear),
    ("/fresh", Texts::terminal_help_fresh),
    ("/status", Texts::terminal_help_status),
    ("/skills", Texts::terminal_help_skills),
    ("/workflows", Texts::terminal_help_workflows),
    ("/tools", Texts::terminal_help_tools),
    ("/exit", Texts::terminal_help_exit),
];

pub(crate) struct Coding {
    pub(crate) folder: PathBuf,
    /// Whether each turn starts with an empty context.
    pub(crate) is_fresh: AtomicBool,
}

impl Terminal<'_> {
    /// Does what is its own part of a line, and gives what is left for the agent.
    pub(super) async fn prepare(&self, coding: &Coding, line: String) -> Option<String> {
        let (agent, language) = (&self.app.agent, self.language());
        let settings = agent.settings(&self.conversation);
        let skills = |are_workflows| {
            let line = |it: &Skill| {
                format!("{} - {}", it.name, it.description.lines().next().unwrap_or_default())
            };
            Vec::from_iter(
                settings
                    .shelf
                    .skills
                    .iter()
                    .filter(|it| it.is_workflow == are_workflows)
                    .map(|it| line(it)),
            )
        };
        let lines =
            match Inbound::parse_command(&line).map(|(name, _)| name.to_lowercase()).as_deref() {
                Some("clear") => return Some("/ctx clear".to_owned()),
                Some("help" | "h") => {
                    HELP.iter().for_each(|(name, text)| {
                        self.screen.line(format!("{name} - {}", text(&language.texts())))
                    });
                    return Some(line);
                }
                Some("status") => {
                    self.screen.line(self.status(coding).await);
                    return Some("/ctx".to_owned());
                }
                Some("fresh") if coding.is_fresh.fetch_not(Ordering::Relaxed) => {
                    vec![language.texts().terminal_fresh_off().to_owned()]
                }
                Some("fresh") => vec![language.texts().terminal_fresh_on().to_owned()],
                Some("skills") => skills(false),
                Some("workflows") => skills(true),
                Some("tools") => {
                    let tools = agent.permitted(&self.inbound(String::new()), ToolKind::Tool);
                    tools.iter().map(|it| format!("{} - {}", it.name, it.summary())).collect()
                }
                None if coding.is_fresh.load(Ordering::Relaxed) && !line.trim().is_empty() => {
                    agent.clear(&self.conversation).await.ok();
                    return Some(line);
                }
                _ => return Some(line),
            };
        self.screen.line(if lines.is_empty() {
            language.texts().terminal_none().to_owned()
        } else {
            lines.join("\n")
        });
        None
    }

    async fn status(&self, coding: &Coding) -> String {
        let (agent, language, loaded) = (&self.app.agent, self.language(), self.app.loaded());
        let (settings, choice) = (
            agent.settings(&self.conversation),
            agent.choice(&self.conversation).await.unwrap_or_default(),
        );
        let (folder, model) = (coding.folder.display(), &choice.model_in(&settings).name);
        let name = |value: serde_json::Value| value.as_str().unwrap_or_default().to_owned();
        let works = self.app.workbench.try_sandbox().await;
        let sandbox = works.map_or_else(
            |error| error.to_string(),
            |()| name(serde_json::json!(loaded.config.sandbox.backend)),
        );
        let approval = if self.approver.approves_all() {
            "auto".to_owned()
        } else {
            name(serde_json::json!(loaded.config.approval))
        };
        language.texts().terminal_status(approval, folder, model, sandbox)
    }
}
