//! A message on its way to the agent.

use std::{any::Any, borrow::Cow, sync::Arc};

use chrono::{DateTime, FixedOffset, Local};
use futures_util::{FutureExt, future::OptionFuture};
use serde::{Deserialize, Serialize};

use crate::{
    attachments::{Attachments, Excerpt, Pending},
    history::MergedMessage,
    identity::{ConversationId, Role, Speaker},
    overrides::MessageOverrides,
    trace::{Trace, TraceStep},
};

const SCRIPT_USER_PREFIX: &str = "script:";

/// Why a message starts a turn.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Occasion {
    /// The speaker has turned to the agent.
    #[default]
    Asked,
    /// The agent may join in. The model may stay silent, and the chat hears of no failure.
    Unasked,
    /// A task that the speaker scheduled is due. Its text is never a command.
    Reminder,
    /// A script has the agent speak first. Its text is never a command, the script pays for the
    /// turn, and the chat hears of no failure.
    Scripted,
}

impl Occasion {
    pub(crate) fn is_asked(&self) -> bool {
        *self == Self::Asked
    }

    /// Whether the message is the agent's own, which nobody has posted in the chat.
    pub fn is_own(self) -> bool {
        matches!(self, Self::Reminder | Self::Scripted)
    }

    /// Whether a person expects something to come of it.
    pub(crate) fn is_awaited(self) -> bool {
        matches!(self, Self::Asked | Self::Reminder)
    }
}

/// A message from a person.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Inbound {
    /// Where it was said.
    pub conversation: ConversationId,
    /// Who said it.
    pub speaker: Speaker,
    /// What was said. Text that starts with `/name` is a command.
    pub text: String,
    /// When, in the zone that the model should see.
    pub sent_at: DateTime<FixedOffset>,
    /// Whether it was meant for the agent. If not, only a known command has any effect.
    pub addressed: bool,
    /// The channel's id for it, with which it can be quoted.
    pub id: Option<String>,
    /// Which of the channel's accounts it came through. A reminder comes back with the same.
    pub route: Option<String>,
    /// Why it starts a turn, if it does.
    pub occasion: Occasion,
    /// Whether someone other than the speaker has had a hand in the text, as a hook may have.
    pub foreign: bool,
    /// Whether it waits for the end of its speaker's running turn, and does not enter that.
    pub follows_up: bool,
    /// The message in its channel's own terms, which only that channel reads.
    ///
    /// [Unstable](crate#stability).
    pub original: Option<Arc<dyn Any + Send + Sync>>,
    /// The messages that make up its text, if it was merged from several.
    pub(crate) merged: Vec<MergedMessage>,
    /// Whether the text comes from a command that only admins have.
    pub(crate) is_for_admins: bool,
    pub(crate) attachments: Option<Pending>,
    pub(crate) trace: Option<Trace>,
    pub(crate) overrides: Option<Arc<MessageOverrides>>,
}

impl Inbound {
    /// A message to the agent, sent now.
    pub fn new(conversation: ConversationId, speaker: Speaker, text: impl Into<String>) -> Self {
        let sent_at = Local::now().fixed_offset();
        Self {
            conversation,
            speaker,
            text: text.into(),
            sent_at,
            addressed: true,
            id: None,
            route: None,
            occasion: Occasion::Asked,
            foreign: false,
            follows_up: false,
            original: None,
            merged: Vec::new(),
            is_for_admins: false,
            attachments: None,
            trace: None,
            overrides: None,
        }
    }

    /// A prompt with which a script has the agent speak first.
    ///
    /// [Unstable](crate#stability).
    pub fn from_script(conversation: ConversationId, script: &str, prompt: String) -> Self {
        let speaker = Speaker::member(format!("{SCRIPT_USER_PREFIX}{script}")).named(script);
        Self {
            occasion: Occasion::Scripted,
            foreign: true,
            ..Self::new(conversation, speaker, prompt)
        }
    }

    /// The name of the script, if the message is [from one](Inbound::from_script).
    pub(crate) fn script(&self) -> Option<&str> {
        let name = self.speaker.id.as_str().strip_prefix(SCRIPT_USER_PREFIX);
        name.filter(|_| self.occasion == Occasion::Scripted)
    }

    /// The same message from someone with this role.
    pub(crate) fn with_role(&self, role: Role) -> Cow<'_, Self> {
        let mut inbound = Cow::Borrowed(self);
        if self.speaker.role != role {
            inbound.to_mut().speaker.role = role;
        }
        inbound
    }

    /// Sets the time.
    #[must_use]
    pub fn at(mut self, sent_at: DateTime<FixedOffset>) -> Self {
        self.sent_at = sent_at;
        self
    }

    /// Sets whether it was meant for the agent.
    #[must_use]
    pub fn addressed(mut self, addressed: bool) -> Self {
        self.addressed = addressed;
        self
    }

    /// Makes it a message that was not meant for the agent, but on which it may join in.
    /// Nobody has asked for anything, so the turn has a member's rights.
    #[must_use]
    pub fn unasked(mut self) -> Self {
        (self.occasion, self.addressed, self.speaker.role) =
            (Occasion::Unasked, true, crate::Role::Member);
        self
    }

    /// Sets what it quotes, forwards or shows. `fetch` runs only if the message gets a turn, and
    /// then at once, while the turn waits in line. It must keep a time limit of its own.
    #[must_use]
    pub fn attaching(mut self, fetch: impl Future<Output = Attachments> + Send + 'static) -> Self {
        self.attachments = Some(fetch.boxed().shared());
        self
    }

    /// Adds excerpts to those that it has.
    pub(crate) fn with_excerpts(mut self, excerpts: Vec<Excerpt>) -> Self {
        let own = self.attachments.take();
        self.attaching(async move {
            let mut all = OptionFuture::from(own).await.unwrap_or_default();
            all.excerpts.extend(excerpts);
            all
        })
    }

    /// Has `trace` gather what becomes of it.
    #[must_use]
    pub fn traced(mut self, trace: Trace) -> Self {
        self.trace = Some(trace);
        self
    }

    /// What gathers its steps, if anything does.
    pub fn trace(&self) -> Option<&Trace> {
        self.trace.as_ref()
    }

    pub(crate) fn note(&self, step: impl FnOnce() -> TraceStep) {
        if let Some(trace) = &self.trace {
            trace.add(step());
        }
    }

    /// The name and the rest of the line, if `text` has the form of a command.
    ///
    /// A Chinese keyboard's `／` counts as a slash. A path such as `/etc/hosts` is no command.
    pub fn parse_command(text: &str) -> Option<(&str, &str)> {
        let line = text.trim().strip_prefix(['/', '／'])?;
        let (name, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        (!name.contains('/')).then(|| (name, rest.trim_start()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_read_as_people_type_them() {
        assert_eq!(Inbound::parse_command(" /ctx   clear \n"), Some(("ctx", "clear")));
        assert_eq!(Inbound::parse_command("／签到\u{3000}今天"), Some(("签到", "今天")));
        assert_eq!(Inbound::parse_command("/"), Some(("", "")));
        assert_eq!(Inbound::parse_command("/etc/hosts is empty"), None);
        assert_eq!(Inbound::parse_command("either/or"), None);
    }
}
