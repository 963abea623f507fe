//! Modes: whether the model has tools, and whether people see its text.

use crate::language::{Text, Texts};

/// How the agent behaves in a conversation.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mode {
    /// What the mode is called.
    pub name: String,
    /// Whether tools are offered and run.
    pub tools_enabled: bool,
    /// Whether people see the model's final text. If not, it gets a `reply` tool.
    pub emit_agent_text: bool,
    /// The `# Output rules` of the system prompt.
    pub instructions: String,
}

impl Mode {
    /// A custom mode that starts with tools on and text shown.
    pub fn new(name: impl Into<String>, instructions: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            tools_enabled: true,
            emit_agent_text: true,
            instructions: instructions.into(),
        }
    }

    /// Sets whether tools are offered and run.
    #[must_use]
    pub fn tools_enabled(mut self, enabled: bool) -> Self {
        self.tools_enabled = enabled;
        self
    }

    /// Sets whether people see the model's final text.
    #[must_use]
    pub fn emit_agent_text(mut self, emit: bool) -> Self {
        self.emit_agent_text = emit;
        self
    }

    /// People see only what tools send them. Saying nothing is a normal outcome.
    pub fn silent() -> Self {
        Self::new("SILENT", Texts::En.prompt_mode_silent()).emit_agent_text(false)
    }

    /// People see the model's final text and what tools send them.
    pub fn verbose() -> Self {
        Self::new("VERBOSE", Texts::En.prompt_mode_verbose())
    }

    /// People see the model's text, and there are no tools.
    pub fn chat() -> Self {
        Self::new("CHAT", Texts::En.prompt_mode_chat()).tools_enabled(false)
    }

    /// The instructions, which are in the language of `texts` if they are a built-in mode's.
    pub(crate) fn instructions_in(&self, texts: Texts) -> &str {
        let built_in: [Text; 3] =
            [Texts::prompt_mode_silent, Texts::prompt_mode_verbose, Texts::prompt_mode_chat];
        let same = built_in.into_iter().find(|text| text(&Texts::En) == self.instructions);
        same.map_or(&self.instructions, |text| text(&texts))
    }

    /// The built-in mode of that name, in any letter case.
    pub fn built_in(name: &str) -> Option<Self> {
        [Self::silent(), Self::verbose(), Self::chat()]
            .into_iter()
            .find(|mode| mode.name.eq_ignore_ascii_case(name.trim()))
    }
}
