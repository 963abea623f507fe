//! An agent that another can hand a task to.

use crate::{text::fits, tool::ToolSpec};

/// A prompt, tools and a model, for [`ToolContext::delegate`](crate::ToolContext::delegate).
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SubAgent {
    /// What it is called.
    pub name: String,
    /// What it is for.
    pub description: String,
    /// The start of its system prompt.
    pub prompt: String,
    /// Names of tools, groups and folds, in which `*` stands for any text. None: all. It never gets
    /// one that its caller's speaker may not use.
    pub tools: Option<Vec<String>>,
    /// The only agents that it may delegate to, which then have their own tools. None: any, but with
    /// no tool that it lacks itself.
    pub agents: Option<Vec<String>>,
    /// The name of one of [`Settings::models`](crate::Settings::models). None: the chat's.
    pub model: Option<String>,
    /// Replaces [`Settings::max_steps`](crate::Settings::max_steps).
    pub max_steps: Option<u32>,
    /// The name of a command that starts it.
    pub command: Option<String>,
    /// What it does when that command has no text.
    pub default_task: Option<String>,
}

impl SubAgent {
    /// One with all tools and the chat's model.
    pub fn new(name: impl Into<String>, prompt: impl Into<String>) -> Self {
        Self { name: name.into(), prompt: prompt.into(), ..Self::default() }
    }

    /// Whether [`SubAgent::tools`] names this one.
    pub fn has(&self, tool: &ToolSpec) -> bool {
        let names = [Some(&tool.name), tool.group.as_ref(), tool.fold.as_ref()];
        let is_named = |pattern: &String| {
            names.iter().flatten().any(|name| fits(&pattern.to_lowercase(), &name.to_lowercase()))
        };
        self.tools.as_ref().is_none_or(|patterns| patterns.iter().any(is_named))
    }
}
