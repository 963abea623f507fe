//! What the model is shown. Nothing here depends on the time or on who speaks, so that one request
//! is a prefix of the next.
//!
//! In a group that holds for admins too. Their turn begins as a member's, with the same tools and the
//! same view of the history. Once it opens or calls something of the admins', it goes on with all
//! that an admin has, and pays for a prefix of its own.

use std::sync::Arc;

use super::folding::{self, ADMIN_FOLD, Folds, OPEN_TOOLS};
use crate::{
    agent::{built_in::REPLY, exchange::Exchange},
    history::{History, Message, Room, one_line},
    identity::{ConversationKind, Role},
    inbound::Inbound,
    language::Texts,
    mode::Mode,
    provider::Request,
    settings::Settings,
    shelf::tools::{INVOKE_SKILL, READ_RESOURCE},
    text::estimate_tokens,
    tool::{ToolKind, ToolSpec},
};

const MAX_NAMED_RESOURCES: usize = 20;
const MAX_NAMED_COMMANDS: usize = 40;
const MAX_COMMAND_SUMMARY_CHARS: usize = 100;

impl Exchange {
    /// Whether all speakers' turns begin with the same tools and the same view of the history.
    fn shares_prefix(&self) -> bool {
        self.settings.folds_tools
            && self.delegation.is_none()
            && self.inbound.conversation.group_id().is_some()
    }

    /// The role whose tools and whose view of `history` the next request has.
    pub(crate) fn role_in_prompt(&self, history: &History) -> Role {
        let is_ordinary = self.shares_prefix() && !history.has_secrets_in_newest_turn();
        if self.inbound.speaker.is_admin() && !is_ordinary { Role::Admin } else { Role::Member }
    }

    /// The request for `history`, with what someone of `role` may use and see.
    pub(crate) async fn prompt(&self, history: &History, role: Role) -> Request {
        let chat = self.output.describe_chat().await;
        let (settings, texts) = (&*self.settings, self.settings.language.texts());
        let inbound = self.inbound.with_role(role);
        let (tools, folds) = self.offer(&inbound, history);
        let mut start = introduction(settings, chat, &history.standing);
        start.extend(self.command_list(&inbound));
        let with_rules = |rules: &str| {
            let rules = format!("{}\n{}", texts.prompt_output_rules(), rules.trim());
            [start.as_slice(), &[rules]].concat()
        };
        let mut sections = with_rules(settings.mode.instructions_in(texts));
        sections.extend(tool_sections(settings, role, &tools, &folds));
        Request {
            system: sections.join("\n\n"),
            system_without_tools: (!tools.is_empty())
                .then(|| with_rules(&rules_without_tools(&settings.mode, texts)).join("\n\n")),
            messages: history.seen_by(role),
            tools,
            answer_schema: None,
            thinking: None,
            temperature: settings.temperature,
            max_tokens: settings.max_tokens,
            is_single_attempt: !settings.retries,
        }
    }

    /// The tools that a request describes, and those that it only names.
    fn offer(&self, inbound: &Inbound, history: &History) -> (Vec<Arc<ToolSpec>>, Folds) {
        let (settings, role) = (&*self.settings, inbound.speaker.role);
        if !settings.mode.tools_enabled {
            return Default::default();
        }
        let mut tools = self.agent.permitted(inbound, ToolKind::Tool);
        tools.retain(|tool| self.grants(tool));
        let mut folds = folding::fold(&mut tools, history, settings);
        if role < Role::Admin && self.shares_prefix() && self.has_anything_for_admins() {
            let hint = settings.language.texts().prompt_admin_fold();
            folds.entry(ADMIN_FOLD.to_owned()).or_default().push(hint.to_owned());
        }
        tools.retain(|tool| match tool.name.as_str() {
            REPLY => !settings.mode.emit_agent_text,
            OPEN_TOOLS => !folds.is_empty(),
            _ => serves_others(tool, settings, role),
        });
        (tools, folds)
    }

    fn has_anything_for_admins(&self) -> bool {
        self.agent.registry().has_tools_above(Role::Member)
            || self.settings.shelf.skills.iter().any(|skill| skill.role > Role::Member)
    }

    /// Lets the model point to a command, which costs no tokens to run.
    fn command_list(&self, inbound: &Inbound) -> Option<String> {
        let is_for_program =
            inbound.conversation.kind() == ConversationKind::Api || inbound.question().is_some();
        if is_for_program || self.delegation.is_some() {
            return None;
        }
        let language = self.settings.language;
        let commands = self.agent.permitted(inbound, ToolKind::Command);
        commands.iter().find(|command| command.name == "help")?;
        let (usual, rare): (Vec<_>, Vec<_>) =
            commands.iter().partition(|it| it.fold.is_none() && it.role == Role::Member);
        let mut lines = vec![language.texts().prompt_commands().to_owned()];
        lines.extend(usual.iter().take(MAX_NAMED_COMMANDS).map(|command| {
            let summary = command.description_in(language).lines().next().unwrap_or_default();
            let summary = String::from_iter(summary.chars().take(MAX_COMMAND_SUMMARY_CHARS));
            format!("{} {summary}", command.typed_names())
        }));
        let names =
            rare.iter().take(MAX_NAMED_COMMANDS).map(|command| format!("/{}", command.name));
        lines.push(Vec::from_iter(names).join(" "));
        Some(lines.join("\n"))
    }
}

/// Whether a tool is of any use outside the agent's own loop.
pub(crate) fn serves_others(tool: &ToolSpec, settings: &Settings, role: Role) -> bool {
    match tool.name.as_str() {
        REPLY | OPEN_TOOLS => false,
        INVOKE_SKILL => settings.shelf.skills_for(role).next().is_some(),
        READ_RESOURCE => !settings.shelf.resources.is_empty(),
        _ => true,
    }
}

/// The built-in modes speak only of tools and output. A custom mode's rules may say more, and stay.
fn rules_without_tools(mode: &Mode, texts: Texts) -> String {
    let rules = texts.prompt_mode_chat();
    if Mode::built_in(&mode.name).as_ref() == Some(mode) {
        rules.to_owned()
    } else {
        format!("{}\n{rules}", mode.instructions)
    }
}

/// The sections that say who and where the agent is, and how it is to read what follows.
fn introduction(settings: &Settings, chat: Option<String>, standing: &[String]) -> Vec<String> {
    let (texts, wishes) = (settings.language.texts(), settings.chat_persona.trim());
    let mut sections = Vec::new();
    sections.extend(Some(settings.persona.trim().to_owned()).filter(|text| !text.is_empty()));
    // As a JSON string, it cannot start a section of its own.
    sections
        .extend((!wishes.is_empty()).then(|| texts.prompt_chat_persona(one_line(&wishes.into()))));
    sections.extend(chat);
    sections.push(texts.prompt_security().to_owned());
    if settings.memory.is_some() {
        let lines = standing.iter().map(|it| format!("\n- {}", it.replace(char::is_control, " ")));
        sections.push(texts.prompt_memory().to_owned() + &String::from_iter(lines));
    }
    sections
}

/// The sections on what the tools' own descriptions do not tell: folds, skills and resources.
fn tool_sections(
    settings: &Settings,
    role: Role,
    tools: &[Arc<ToolSpec>],
    folds: &Folds,
) -> Vec<String> {
    let (texts, shelf, mut sections) = (settings.language.texts(), &settings.shelf, Vec::new());
    let offers = |name| tools.iter().any(|tool| tool.name == name);
    if !folds.is_empty() {
        let lines = folds.iter().map(|(fold, names)| format!("\n- {fold}: {}", names.join(", ")));
        sections.push(texts.prompt_folds().to_owned() + &String::from_iter(lines));
    }
    if offers(INVOKE_SKILL) {
        sections.push(texts.prompt_skills().to_owned() + &shelf.listing(role, texts));
    }
    if offers(READ_RESOURCE) {
        let names = shelf.resources.keys().take(MAX_NAMED_RESOURCES).map(String::as_str);
        let more = (shelf.resources.len() > MAX_NAMED_RESOURCES).then_some("…");
        sections.push(texts.prompt_resources(Vec::from_iter(names.chain(more)).join(", ")));
    }
    sections
}

/// The size of a conversation's next request. Tokens are estimates.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct ContextUsage {
    /// Turns in the context.
    pub rounds: usize,
    /// The tokens of those turns.
    pub history_tokens: usize,
    /// The most that those may have before they are compacted.
    pub max_history_tokens: usize,
    /// The part of the turns that is a summary of older turns.
    pub summary_tokens: usize,
    /// The part that is results of tools.
    pub result_tokens: usize,
    /// The part of the system prompt that lists skills.
    pub skill_tokens: usize,
    /// The tokens of the system prompt.
    pub system_tokens: usize,
    /// Tools on offer.
    pub tools: usize,
    /// The tokens of their descriptions and schemas.
    pub tool_tokens: usize,
}

impl ContextUsage {
    pub(crate) fn of(request: &Request, history: &History, room: Room, skills: &str) -> Self {
        let summaries = history.messages().filter(|it| matches!(it, Message::Summary(_)));
        let results = history.messages().flat_map(Message::calls);
        Self {
            summary_tokens: summaries.map(Message::estimate_tokens).sum(),
            result_tokens: results.map(|it| estimate_tokens(&it.outcome.text)).sum(),
            skill_tokens: if request.system.contains(skills) { estimate_tokens(skills) } else { 0 },
            rounds: history.rounds(),
            history_tokens: history.tokens(),
            max_history_tokens: room.tokens,
            system_tokens: estimate_tokens(&request.system),
            tools: request.tools.len(),
            tool_tokens: request.estimate_tools(),
        }
    }
}
