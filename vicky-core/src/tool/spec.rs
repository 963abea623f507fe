//! What a tool says about itself.

use std::time::Duration;

use serde_json::{Value, json};

use crate::{identity::Role, tool::Risk};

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
    pub fold: Option<String>,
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
        }
    }

    /// A command for members.
    pub fn command(name: impl Into<String>, description: impl Into<String>) -> Self {
        let parameters =
            json!({ "type": "object", "properties": { "text": { "type": "string" } } });
        Self { kind: ToolKind::Command, parameters, ..Self::new(name, description) }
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
