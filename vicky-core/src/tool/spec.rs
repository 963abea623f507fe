//! What a tool says about itself.

use std::time::Duration;

use serde_json::{Value, json};

use crate::{
    identity::Role,
    language::{Language, Text, Texts},
    tool::{Risk, state::StateType},
};

/// Who calls it. Each kind has its own names, so a tool and a command may share one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum ToolKind {
    /// The model.
    Tool,
    /// A person, as `/name text`. The arguments are `{"text": "…"}`, and the reply is the result's
    /// `user_reply`, or else its `to_agent`.
    Command,
}

/// Where a tool may send its arguments.
///
/// Once an admin's turn has read someone else's text, that text may steer the model into sending
/// data out. A call that could do so goes to the [`ApprovalPolicy`](crate::ApprovalPolicy), like a
/// risky one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Egress {
    /// Nowhere but to the chat, this machine, or a server of the operator's own.
    None,
    /// To any address among them, at any depth. The speaker must have typed each one.
    #[default]
    ToAddresses,
    /// Its strings are the parts of an address, whatever they look like. The speaker must have typed
    /// each one.
    AsAddress,
    /// Like [`Egress::AsAddress`], for a tool that can reach any host. It is also judged when a script
    /// or another tool calls it outside a step of the model's.
    AsUrl,
    /// Like [`Egress::Anywhere`], for a tool that talks only with fixed hosts and returns nothing but
    /// their answers. After nothing but its own results, it may still send the speaker's own words, and what it has sent before.
    ToFixedHosts,
    /// Out, whatever they are. Besides [`Egress::ToAddresses`], every call is judged once a page, a
    /// file or a tool's foreign result is in the context.
    Anywhere,
}

/// What a call does, in the words of a request for approval.
#[derive(Debug, Clone, PartialEq)]
struct Title {
    /// The value of the argument `action` that it is for. Without one, it is for any call.
    action: Option<String>,
    english: String,
    chinese: String,
}

/// The description of a tool or a command.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct ToolSpec {
    /// Tool or command.
    pub kind: ToolKind,
    /// For a tool, 1 to 64 ASCII letters, digits, `_` and `-`. For a command, any word.
    pub name: String,
    /// More names for a command.
    pub aliases: Vec<String>,
    /// What it does. The first line is its summary.
    pub description: String,
    /// A JSON Schema of type `object`.
    pub parameters: Value,
    /// The least role that is offered it and may call it.
    pub role: Role,
    /// Whether each call goes to the [`ApprovalPolicy`](crate::ApprovalPolicy).
    pub risky: bool,
    /// Whether other calls of the same step must wait for it, and it for them.
    pub alone: bool,
    /// Replaces [`Settings::tool_timeout`](crate::Settings::tool_timeout).
    pub timeout: Option<Duration>,
    /// The group that it belongs to.
    pub group: Option<String>,
    /// The prompt has only the names of the tools with this name here, until the model opens them.
    /// Of a command with a fold, the prompt has only the name, and the short form of `/help` nothing.
    pub fold: Option<String>,
    /// Where it may send its arguments.
    pub egress: Egress,
    /// More names for a command, which any other command may take for itself.
    ///
    /// [Unstable](crate#stability).
    pub spare_aliases: &'static [&'static str],
    /// Whether the long arguments and results of its calls leave a group's context after their turn.
    pub is_transient: bool,
    titles: Vec<Title>,
    pub(super) needed_state: Vec<StateType>,
}

impl ToolSpec {
    /// A tool for members, with no parameters.
    pub fn new(name: impl Into<String>, description: impl Into<String>) -> Self {
        Self {
            kind: ToolKind::Tool,
            name: name.into(),
            aliases: Vec::new(),
            description: description.into(),
            parameters: json!({ "type": "object", "properties": {} }),
            role: Role::Member,
            risky: false,
            alone: false,
            timeout: None,
            group: None,
            fold: None,
            egress: Egress::default(),
            spare_aliases: &[],
            is_transient: false,
            titles: Vec::new(),
            needed_state: Vec::new(),
        }
    }

    /// A command for members.
    pub fn command(name: impl Into<String>, description: impl Into<String>) -> Self {
        let parameters =
            json!({ "type": "object", "properties": { "text": { "type": "string" } } });
        Self { kind: ToolKind::Command, parameters, ..Self::new(name, description) }
    }

    /// A command for members whose description is in the catalogue.
    ///
    /// [Unstable](crate#stability).
    pub fn own_command(name: impl Into<String>, description: Text) -> Self {
        Self::command(name, description(&Texts::En)).with_own_title(None, description)
    }

    /// Sets the JSON Schema of the arguments.
    #[must_use]
    pub fn with_parameters(mut self, schema: Value) -> Self {
        self.parameters = schema;
        self
    }

    /// Adds a name for a command.
    #[must_use]
    pub fn with_alias(mut self, alias: impl Into<String>) -> Self {
        self.aliases.push(alias.into());
        self
    }

    /// Sets the least role.
    #[must_use]
    pub fn with_role(mut self, role: Role) -> Self {
        self.role = role;
        self
    }

    /// Sets how long a call may take.
    #[must_use]
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    /// Has the registry refuse the tool unless the agent has a [`State`](crate::State) of this type.
    #[must_use]
    pub fn needing_state<T: 'static>(mut self) -> Self {
        self.needed_state.push(StateType::of::<T>());
        self
    }

    /// Sets the group.
    #[must_use]
    pub fn in_group(mut self, group: impl Into<String>) -> Self {
        self.group = Some(group.into());
        self
    }

    /// Sets the fold.
    #[must_use]
    pub fn folded_into(mut self, fold: impl Into<String>) -> Self {
        self.fold = Some(fold.into());
        self
    }

    /// Leaves a command's description out of the prompt, and the command out of the short form of `/help`.
    #[must_use]
    pub fn rarely_used(self) -> Self {
        self.folded_into("more")
    }

    /// Says where it may send its arguments.
    #[must_use]
    pub fn with_egress(mut self, egress: Egress) -> Self {
        self.egress = egress;
        self
    }

    /// Says in a few words what a call does, for a request for approval. Without a title, the
    /// request has the tool's name and summary.
    #[must_use]
    pub fn with_title(mut self, english: impl Into<String>, chinese: impl Into<String>) -> Self {
        self.titles.push(Title { action: None, english: english.into(), chinese: chinese.into() });
        self
    }

    /// Like [`ToolSpec::with_title`], for the calls whose argument `action` has this value.
    #[must_use]
    pub fn with_action_title(
        mut self,
        action: impl Into<String>,
        english: impl Into<String>,
        chinese: impl Into<String>,
    ) -> Self {
        let (english, chinese) = (english.into(), chinese.into());
        self.titles.push(Title { action: Some(action.into()), english, chinese });
        self
    }

    /// Like [`ToolSpec::with_title`] or [`ToolSpec::with_action_title`], with a text of the catalogue.
    ///
    /// [Unstable](crate#stability).
    #[must_use]
    pub fn with_own_title(mut self, action: Option<&str>, title: Text) -> Self {
        let (english, chinese) = (title(&Texts::En).to_owned(), title(&Texts::Zh).to_owned());
        self.titles.push(Title { action: action.map(str::to_owned), english, chinese });
        self
    }

    /// What people are told of a command: its title in their language, or else its description.
    pub fn description_in(&self, language: Language) -> &str {
        self.title(&Value::Null, language).unwrap_or(self.description.trim())
    }

    /// A command's name and its aliases, as people type them.
    ///
    /// [Unstable](crate#stability).
    pub fn typed_names(&self) -> String {
        let names = std::iter::once(&self.name).chain(&self.aliases);
        Vec::from_iter(names.map(|name| format!("/{name}"))).join(" ")
    }

    pub(crate) fn title(&self, arguments: &Value, language: Language) -> Option<&str> {
        let of = |action| self.titles.iter().find(|title| title.action.as_deref() == action);
        let title = of(arguments.get("action").and_then(Value::as_str)).or_else(|| of(None))?;
        Some(language.pick(&title.english, &title.chinese))
    }

    /// Marks it as risky.
    #[must_use]
    pub fn risky(mut self) -> Self {
        self.risky = true;
        self
    }

    /// The risk of a call by [`ToolSpec::risky`] alone, whatever its arguments are.
    pub fn risk(&self) -> Risk {
        if self.risky { Risk::Risky } else { Risk::Safe }
    }

    /// Marks it as running alone.
    #[must_use]
    pub fn alone(mut self) -> Self {
        self.alone = true;
        self
    }

    /// The first line of the description.
    pub fn summary(&self) -> &str {
        self.description.trim().lines().next().unwrap_or_default()
    }
}
