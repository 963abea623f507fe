//! `/group`: an admin changes one group's settings, and a moderator a few of their own group's.

mod moderator;

use std::sync::Arc;

use serde_json::Value;
use vicky_core::{
    Language, Role, Texts, Tool, ToolContext, ToolError, ToolKind, ToolSpec, text::read_number,
};
use vicky_script::Scripts;

use crate::{
    config::{Group, GroupId, Overrides},
    live_config::LiveConfig,
};

const MAX_CHARS: usize = 1000;
const KEYS: &str = "enabled, persona, mode, model, moderators, tools.NAME, scripts.NAME, skills.NAME, \
    memory, knowledge.NAME, wake.words, wake.onReply, wake.onPoke, wake.chance, wake.judge, \
    wake.judgeIntervalMs, wake.cooldownMs, wake.settleMs, replies.quote, replies.pictures, \
    replies.split, limits.turnsPerMinute, limits.tokensPerDay";

pub(super) fn command(live: Arc<LiveConfig>, scripts: Scripts) -> Arc<dyn Tool> {
    let spec = ToolSpec::own_command("group", Texts::help_group);
    super::command(spec.with_role(Role::Moderator), move |context, text| {
        let (live, scripts) = (Arc::clone(&live), scripts.clone());
        async move {
            GroupCommand { live, scripts, language: context.language(), context }.run(&text).await
        }
    })
}

struct GroupCommand {
    live: Arc<LiveConfig>,
    scripts: Scripts,
    context: ToolContext,
    language: Language,
}

fn word(text: &str) -> (&str, &str) {
    text.split_once(|c: char| c.is_whitespace() || c == '=')
        .map_or((text, ""), |(word, rest)| (word, rest.trim_start_matches([' ', '='])))
}

/// The key as the file spells it.
fn spelled(key: &str) -> String {
    let known = KEYS.split(", ").chain(["agentMd"]).find(|known| known.eq_ignore_ascii_case(key));
    known.unwrap_or(key).to_owned()
}

/// Whether a persona is given as the name of a file, and not as text.
fn names_file(persona: &str) -> bool {
    persona.to_lowercase().ends_with(".md") && !persona.contains(char::is_whitespace)
}

fn is_key_or_section(key: &str) -> bool {
    let is_section = KEYS.split(", ").any(|it| it.split_once('.').is_some_and(|it| it.0 == key));
    is_section || !matches!(Group::default().with(key, &Value::Null), Err(None))
}

/// Whether `stored` is `key` itself, or a key of that section.
fn is_under(stored: &str, key: &str) -> bool {
    stored.strip_prefix(key).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// Whether `/group reset KEY` means a stored key.
fn is_within(stored: &str, key: &str) -> bool {
    key.is_empty()
        || is_under(stored, key)
        || (key == "persona" && ["agentMd", moderator::PERSONA].contains(&stored))
        || moderator::pause_key(key).is_some_and(|paused| is_under(stored, &paused))
}

fn means_none(text: &str) -> bool {
    ["none", "off", "无"].contains(&text.to_lowercase().as_str())
}

fn value_of(key: &str, text: &str) -> Value {
    match (key, text.to_lowercase().as_str()) {
        ("agentMd" | "persona" | "mode" | "model", _) => text.into(),
        ("wake.words", _) if means_none(text) => Value::Array(Vec::new()),
        ("moderators", "on" | "true" | "开") => true.into(),
        ("moderators", "off" | "false" | "关") => false.into(),
        ("wake.words" | "moderators", _) => text
            .split(|c: char| c.is_whitespace() || ",，、[]\"“”".contains(c))
            .filter(|it| !it.is_empty())
            .collect(),
        (_, "on" | "true" | "开") => true.into(),
        (_, "off" | "false" | "关") => false.into(),
        _ => read_number::<serde_json::Number>(text).map_or_else(|| text.into(), Value::from),
    }
}

impl GroupCommand {
    async fn run(&self, text: &str) -> Result<String, ToolError> {
        if text.chars().count() > MAX_CHARS {
            return Err(ToolError::public(self.language.texts().group_too_long(MAX_CHARS)));
        }
        if !self.context.speaker().is_admin() {
            return self.run_as_moderator(text).await;
        }
        let (id, text) = match word(text) {
            (id, rest) if let Some(id) = read_number::<u64>(id) => (id.to_string(), rest),
            (id, rest)
                if id != "*"
                    && self.live.now().config.knows_platform_of(id)
                    && let Ok(id) = GroupId::try_from(id.to_owned()) =>
            {
                (id.as_ref().to_owned(), rest)
            }
            _ => (self.context.conversation().group_id().ok_or_else(|| self.usage())?.into(), text),
        };
        let prefix = Overrides::group_prefix(&id);
        match word(text) {
            ("", _) => {}
            ("reset", key) if !key.is_empty() && !is_key_or_section(&spelled(key)) => {
                return Err(self.usage());
            }
            ("reset", key) => {
                self.reset(&prefix, |stored| is_within(stored, &spelled(key))).await?
            }
            (_, "") => return Err(self.usage()),
            ("persona", text) if means_none(text.trim()) => {
                self.set(&prefix, "persona", None).await?
            }
            (key, value) => {
                let (key, value) = (spelled(key), value.trim());
                let key = if key == "persona" && names_file(value) { "agentMd" } else { &key };
                let value = value_of(key, value);
                self.check(key, &value).await?;
                self.set(&prefix, key, Some(value)).await?;
                // An admin's switch has the last word, also over a moderator's.
                if let Some(paused) = moderator::pause_key(key) {
                    self.reset(&prefix, |stored| is_within(stored, paused.trim_end_matches(".*")))
                        .await?;
                }
            }
        }
        Ok(self.show(&id, &prefix))
    }

    async fn set(&self, prefix: &str, key: &str, value: Option<Value>) -> Result<(), ToolError> {
        self.live.set(&format!("{prefix}{key}"), value.as_ref()).await.map_err(ToolError::new)
    }

    /// Removes what was set from a chat under the keys for which `is_meant` holds.
    async fn reset(&self, prefix: &str, is_meant: impl Fn(&str) -> bool) -> Result<(), ToolError> {
        let now = self.live.now();
        let keys = now.overrides.iter().filter_map(|(stored, _)| stored.strip_prefix(prefix));
        for key in Vec::from_iter(keys.filter(|key| is_meant(key))) {
            self.set(prefix, key, None).await?;
        }
        Ok(())
    }

    fn usage(&self) -> ToolError {
        ToolError::public(self.language.texts().group_usage(KEYS))
    }

    async fn check(&self, key: &str, value: &Value) -> Result<(), ToolError> {
        Group::default().with(key, value).map_err(|fault| match fault {
            Some(fault) => ToolError::public(format!(
                "{}{key}: {fault}",
                self.language.texts().group_bad_value()
            )),
            None => self.usage(),
        })?;
        let (now, text) = (self.live.now(), value.as_str().unwrap_or_default());
        let (name, choices): (_, Vec<String>) = match key.split_once('.').unwrap_or((key, "")) {
            (_, "*") => return Ok(()),
            ("mode", _)
                if now.config.find_mode(text).or_else(|| self.scripts.mode(text)).is_none() =>
            {
                (
                    text,
                    ["SILENT", "VERBOSE", "CHAT"]
                        .map(str::to_owned)
                        .into_iter()
                        .chain(now.config.modes.keys().cloned())
                        .collect(),
                )
            }
            ("agentMd", _) => (text, now.files.persona_files().cloned().collect()),
            ("tools", name) => (
                name,
                self.context
                    .registry()
                    .list(ToolKind::Tool)
                    .iter()
                    .map(|it| it.name.clone())
                    .collect(),
            ),
            ("skills", name) => {
                let skills = &now.library.shelf.skills;
                let groups = skills.iter().filter_map(|it| Some(it.group.as_ref()?.name.clone()));
                let names: std::collections::BTreeSet<_> =
                    skills.iter().map(|it| it.name.clone()).chain(groups).collect();
                (name, names.into_iter().collect())
            }
            ("knowledge", name) => {
                self.live.recall.knowledge.refresh().await?;
                (name, self.live.recall.grantable_collections())
            }
            ("scripts", name) => {
                (name, self.scripts.list().into_iter().map(|it| it.name).collect())
            }
            _ => return Ok(()),
        };
        let listed = choices.join(", ");
        choices.iter().any(|it| it == name).then_some(()).ok_or_else(|| {
            ToolError::public(self.language.texts().group_no_such_choice(listed, name))
        })
    }

    fn show(&self, id: &str, prefix: &str) -> String {
        let now = self.live.now();
        let differences = now.config.groups.get(id).map(Group::differences).unwrap_or_default();
        let lines = differences.into_iter().map(|(key, value)| {
            if let Some(line) = moderator::as_typed(&key, &value) {
                return format!("\n{line}{}", self.language.texts().group_from_moderator());
            }
            let is_from_chat =
                now.overrides.iter().any(|(it, _)| it.strip_prefix(prefix) == Some(&key));
            let source = if is_from_chat { "" } else { self.language.texts().group_from_file() };
            format!("\n{key}: {value}{source}")
        });
        match lines.collect::<String>() {
            lines if lines.is_empty() => self.language.texts().group_has_general_settings(id),
            lines => self.language.texts().group_differences(id, lines),
        }
    }
}
