//! What a moderator may do with `/group`.
//!
//! A moderator's switches and persona text are stored under keys of their own. So they only ever
//! undo or replace a moderator's choice, and never the operator's or an admin's.

use serde_json::Value;
use vicky_core::{ToolError, text::read_number};

use super::{GroupCommand, is_under, is_within, means_none, names_file, spelled, value_of, word};
use crate::live_config::has_hooks;

pub(super) const PERSONA: &str = "moderatorPersona";
const KEYS: [&str; 4] = ["paused", "pausedScripts", PERSONA, "wake.words"];
/// A wake word costs a comparison for each message.
const MAX_WAKE_WORDS: usize = 20;

/// The key under which a moderator's switch for `key` is stored, if there is one.
pub(super) fn pause_key(key: &str) -> Option<String> {
    match key.strip_prefix("scripts") {
        Some(rest) => Some(format!("pausedScripts{rest}")),
        None => (key == "enabled").then(|| "paused".to_owned()),
    }
}

/// A moderator's setting as they have typed it, if `key` is where one is stored.
pub(super) fn as_typed(key: &str, value: &Value) -> Option<String> {
    match key.strip_prefix("pausedScripts") {
        Some(name) => Some(format!("scripts{name}: off")),
        None if key == "paused" => Some("enabled: off".to_owned()),
        None => (key == PERSONA).then(|| format!("persona: {value}")),
    }
}

impl GroupCommand {
    pub(super) async fn run_as_moderator(&self, text: &str) -> Result<String, ToolError> {
        let (chat, texts) = (self.context.conversation(), self.language.texts());
        let usage = || ToolError::public(texts.group_moderator_usage());
        let id = chat.group_id().ok_or_else(usage)?;
        let text = match word(text) {
            (first, rest)
                if first == id
                    || read_number::<u64>(first).is_some_and(|it| it.to_string() == id) =>
            {
                rest
            }
            _ => text,
        };
        let (prefix, (key, typed)) = (crate::config::Overrides::group_prefix(id), word(text));
        let (key, typed) = (spelled(key), typed.trim());
        match (key.as_str(), value_of(&key, typed)) {
            ("", _) => {
                let names = self.scripts.list().into_iter().map(|script| script.name);
                let scripts = texts.group_scripts(
                    Vec::from_iter(names.filter(|name| self.live.now().has_script(name, chat)))
                        .join(", "),
                );
                return Ok(
                    [&self.show(id, &prefix), texts.group_moderator_usage(), &scripts].join("\n")
                );
            }
            ("reset", _) => {
                let key = spelled(typed);
                let is_theirs = |stored: &str| KEYS.iter().any(|own| is_under(stored, own));
                if !KEYS.iter().any(|own| is_within(own, &key)) && !key.starts_with("scripts.") {
                    return Err(usage());
                }
                self.reset(&prefix, |stored| is_theirs(stored) && is_within(stored, &key)).await?;
            }
            (_, _) if typed.is_empty() => return Err(usage()),
            ("enabled", Value::Bool(is_on)) => {
                self.set(&prefix, "paused", (!is_on).then_some(true.into())).await?;
                if !is_on {
                    return Ok(texts.group_paused().to_owned());
                }
            }
            ("persona", text) if !names_file(typed) => {
                self.set(&prefix, PERSONA, (!means_none(typed)).then_some(text)).await?;
            }
            ("wake.words", Value::Array(words)) if words.len() <= MAX_WAKE_WORDS => {
                self.set(&prefix, &key, Some(words.into())).await?;
            }
            (_, Value::Bool(is_on))
                if let Some(name) = key.strip_prefix("scripts.").filter(|name| *name != "*") =>
            {
                self.check(&key, &is_on.into()).await?;
                if !is_on && has_hooks(&self.scripts, name) {
                    return Err(ToolError::public(texts.group_script_has_hooks(name)));
                }
                if is_on && !self.live.now().has_script(name, chat) {
                    return Err(ToolError::public(texts.group_script_is_off(name)));
                }
                self.set(
                    &prefix,
                    &format!("pausedScripts.{name}"),
                    (!is_on).then_some(true.into()),
                )
                .await?;
            }
            _ => return Err(usage()),
        }
        Ok(self.show(id, &prefix))
    }
}
