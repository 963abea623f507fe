//! The way of a person's message through the hooks to a command, a turn or nowhere.

use std::{pin::pin, sync::Arc, time::Duration};

use super::{
    job::{Job, Outcome},
    list::{Author, Stage},
};
use crate::{
    agent::{
        Agent,
        built_in::{APPROVE, STOP},
        ending::{Ending, TurnError},
        exchange::Exchange,
    },
    coordination::{Handling, Phase},
    gate::{
        consent::Consent,
        hooks::{Decision, HookPoint, Hooks, Rewrite},
    },
    identity::{ConversationKind, Role},
    inbound::Inbound,
    tool::{Registered, ToolKind},
};

pub(crate) const MAX_MESSAGE_CHARS: usize = 100_000;
/// When a message's hooks take longer, later messages are routed before it.
const SLOW_HOOKS: Duration = Duration::from_secs(5);

impl Agent {
    /// Whether a message asks for a turn or names a command. Any other message is chatter.
    pub fn is_for_agent(&self, inbound: &Inbound) -> bool {
        (inbound.addressed && !inbound.text.trim().is_empty()) || self.command_in(inbound).is_some()
    }

    /// A command that is switched off in the conversation is as good as unknown.
    fn command_in(&self, inbound: &Inbound) -> Option<Arc<Registered>> {
        let (name, _) = Inbound::parse_command(&inbound.text)?;
        let found = self.registry().find(ToolKind::Command, name);
        found.filter(|command| self.gate().authorizer.allows(inbound, &command.spec))
    }

    /// Whether a message is meant as a command, even as one that does not exist. In a chat, people
    /// also ask about paths, as in `/etc 是干什么的？`, so there an unknown name must stand alone.
    ///
    /// [Unstable](crate#stability).
    pub fn names_command(&self, inbound: &Inbound) -> bool {
        let Some((name, rest)) = Inbound::parse_command(&inbound.text) else { return false };
        let is_chat = matches!(
            inbound.conversation.kind(),
            ConversationKind::Group | ConversationKind::Private
        );
        let is_one_word =
            name.is_ascii() || name.chars().all(|c| !c.is_ascii() && c.is_alphabetic());
        !is_chat
            || (rest.is_empty() && is_one_word)
            || self.registry().find(ToolKind::Command, name).is_some()
    }

    /// Keeps a group's chatter for the model's next turn there.
    pub(crate) fn overhear(&self, inbound: &Inbound) {
        if inbound.conversation.group_id().is_some() && !is_too_long(inbound) {
            let limit = self.settings(&inbound.conversation).max_overheard;
            self.conversations().overheard.add(inbound, limit);
        }
    }
}

fn is_too_long(inbound: &Inbound) -> bool {
    inbound.text.len() > MAX_MESSAGE_CHARS && inbound.text.chars().nth(MAX_MESSAGE_CHARS).is_some()
}

fn names_command(inbound: &Inbound, command: &str) -> bool {
    Inbound::parse_command(&inbound.text)
        .is_some_and(|(name, _)| name.eq_ignore_ascii_case(command))
}

impl Job {
    pub(super) async fn handle_message(&mut self, handling: Handling) -> Outcome {
        let exchange = Arc::clone(&self.exchange);
        let Exchange { agent, inbound, .. } = &*exchange;
        self.handle.with_entry(|entry| entry.author = Some(Author::of_message(inbound)));
        let hooks = agent.gate().hooks.at(HookPoint::Message);
        if hooks.is_empty() {
            self.tell_responder(|responder| responder.hooks_decided(Some(&inbound.text)));
        }
        if is_too_long(inbound) {
            return match handling != Handling::HooksOnly && agent.is_for_agent(inbound) {
                true => exchange.refuse(TurnError::TooLong { limit: MAX_MESSAGE_CHARS }),
                false => Ok(Ending::Ignored),
            };
        }
        // No hook or waiting tool comes between a person and these two commands.
        let is_stop = names_command(inbound, STOP);
        if is_stop || names_command(inbound, APPROVE) || handling == Handling::CommandOnly {
            if is_stop {
                self.handle.set_stage(Stage::Command);
            } else {
                self.wait_to_be_routed().await;
            }
            return self.route(handling, Consent::of(inbound)).await;
        }
        if handling == Handling::Full && self.goes_to_listener() {
            return Ok(Ending::Awaited);
        }
        if !self.pass_hooks(hooks).await? {
            return Ok(Ending::Vetoed);
        }
        let inbound = &self.exchange.inbound;
        let may_be_heard = handling == Handling::Full && agent.command_in(inbound).is_none();
        let hearers = if may_be_heard { agent.gate().hooks.hearing(inbound) } else { Vec::new() };
        if may_be_heard
            && !self.is_resumed()
            && agent.conversations().listeners.offer_to_filters(inbound)
        {
            return Ok(Ending::Awaited);
        }
        if hearers.is_empty() {
            self.wait_to_be_routed().await;
            return self.route(handling, None).await;
        }
        Box::pin(self.route_heard(hearers)).await
    }

    /// A program's question passes the hooks, and then goes straight to a turn.
    pub(super) async fn handle_question(&mut self) -> Outcome {
        if is_too_long(&self.exchange.inbound) {
            return self.exchange.refuse(TurnError::TooLong { limit: MAX_MESSAGE_CHARS });
        }
        let hooks = self.exchange.agent.gate().hooks.at(HookPoint::Message);
        if !self.pass_hooks(hooks).await? {
            return Ok(Ending::Vetoed);
        }
        self.wait_to_be_routed().await;
        self.take_turn(None).await
    }

    pub(super) async fn handle_approval(&mut self, code: String) -> Outcome {
        self.wait_to_be_routed().await;
        if self.handle.cancel.is_cancelled() {
            return Ok(Ending::Aborted);
        }
        match self.redeem(Consent::Code(code)).await? {
            Some(approved) => self.run_approved(approved).await,
            None => Ok(Ending::Ignored),
        }
    }

    /// A question waits for the hooks that hear it, because one may answer it in place of the model.
    /// Chatter is routed first, so that a slow hook holds up nothing.
    async fn route_heard(&mut self, hearers: Vec<Arc<dyn Hooks>>) -> Outcome {
        let exchange = Arc::clone(&self.exchange);
        let Exchange { agent, inbound, output, .. } = &*exchange;
        let hear = async {
            output.enter(Phase::MessageHooks);
            for hooks in hearers {
                if hooks.heard(&exchange.hook_context()).await {
                    return Ok(true);
                }
            }
            Ok(false)
        };
        if !agent.is_for_agent(inbound) {
            self.wait_to_be_routed().await;
            let ending = self.route(Handling::Full, None).await?;
            self.handle.set_stage(Stage::Command);
            return Ok(if exchange.guard(hear).await? { Ending::Command } else { ending });
        }
        // After a crash, a turn that had begun must go on.
        let is_answered = !self.is_past_hearing() && self.as_hooks(hear).await?;
        if is_answered {
            agent.overhear(inbound);
            return Ok(Ending::Command);
        }
        self.save(|progress| progress.is_past_hearing = true).await?;
        self.wait_to_be_routed().await;
        self.route(Handling::Full, None).await
    }

    fn is_past_hearing(&self) -> bool {
        self.progress().is_some_and(|progress| progress.is_past_hearing)
    }

    /// Gives the message to a tool that waits for it, and says whether there was one.
    fn goes_to_listener(&self) -> bool {
        let Exchange { agent, inbound, .. } = &*self.exchange;
        // A tool that keeps asking must not take away an admin's or a moderator's means to stop it.
        let is_privileged_command = inbound.speaker.moderates()
            && Inbound::parse_command(&inbound.text)
                .and_then(|(name, _)| agent.registry().get(ToolKind::Command, name))
                .is_some_and(|command| command.role > Role::Member);
        !is_privileged_command
            && !self.is_resumed()
            && agent.conversations().listeners.offer(inbound)
    }

    /// Says whether the hooks let the message through. They run to their end even if the message is
    /// stopped or recalled meanwhile, so that nobody can keep a message from a moderating hook.
    async fn pass_hooks(&mut self, hooks: Vec<Arc<dyn Hooks>>) -> Result<bool, TurnError> {
        let original = Arc::clone(&self.exchange);
        if let Some(progress) = self.progress().filter(|progress| progress.is_past_hooks) {
            if let Some((text, addressed)) = progress.rewrite.clone() {
                self.exchange = original.rewritten(Rewrite::new(text, addressed));
            }
        } else if hooks.is_empty() {
            return Ok(true);
        } else {
            let Some(passed) = Box::pin(self.run_hooks(hooks)).await? else {
                self.tell_responder(|responder| responder.hooks_decided(None));
                return Ok(false);
            };
            self.exchange = passed;
            self.save_hooks_result(!Arc::ptr_eq(&original, &self.exchange)).await?;
        }
        let inbound = &self.exchange.inbound;
        self.tell_responder(|responder| responder.hooks_decided(Some(&inbound.text)));
        self.handle.with_entry(|entry| entry.author = Some(Author::of_message(inbound)));
        Ok(true)
    }

    async fn run_hooks(
        &self,
        hooks: Vec<Arc<dyn Hooks>>,
    ) -> Result<Option<Arc<Exchange>>, TurnError> {
        self.exchange.output.enter(Phase::MessageHooks);
        let decide = async {
            let mut exchange = Arc::clone(&self.exchange);
            for hooks in hooks {
                match hooks.message(&exchange.hook_context()).await {
                    Decision::Keep => {}
                    Decision::Change(rewrite) => exchange = exchange.rewritten(rewrite),
                    Decision::Veto(_) => return Ok(None),
                }
            }
            Ok(Some(exchange))
        };
        self.as_hooks(decide).await
    }

    /// Runs hooks, for which later messages wait a while.
    async fn as_hooks<T>(
        &self,
        decide: impl Future<Output = Result<T, TurnError>>,
    ) -> Result<T, TurnError> {
        self.handle.set_stage(Stage::InHooks);
        let mut decided = pin!(self.exchange.guard(decide));
        if let Ok(decided) = tokio::time::timeout(SLOW_HOOKS, &mut decided).await {
            return decided;
        }
        self.handle.set_stage(Stage::InSlowHooks);
        decided.await
    }

    async fn save_hooks_result(&mut self, is_rewritten: bool) -> Result<(), TurnError> {
        let Exchange { agent, inbound, .. } = &*self.exchange;
        let Some(row) = &mut self.row else { return Ok(()) };
        row.progress.is_past_hooks = true;
        row.progress.rewrite = is_rewritten.then(|| (inbound.text.clone(), inbound.addressed));
        // A command saves this together with its own beginning.
        if agent.command_in(inbound).is_none() {
            self.save(|_| {}).await?;
        }
        Ok(())
    }

    /// Only the person's own words can give `consent`, and never a hook's.
    async fn route(&mut self, handling: Handling, consent: Option<Consent>) -> Outcome {
        let exchange = Arc::clone(&self.exchange);
        let Exchange { agent, inbound, .. } = &*exchange;
        if handling == Handling::HooksOnly {
            return Ok(Ending::Ignored);
        }
        if self.handle.cancel.is_cancelled() {
            return Ok(Ending::Aborted);
        }
        if self.progress().is_some_and(|progress| progress.command.is_some()) {
            return Box::pin(self.resume_command()).await;
        }
        if let Some(consent) = consent
            && let Some(approved) = Box::pin(self.redeem(consent)).await?
        {
            return Box::pin(self.run_approved(approved)).await;
        }
        if let Some(command) = agent.command_in(inbound) {
            return Box::pin(self.run_typed_command(command)).await;
        }
        if handling == Handling::CommandOnly {
            return Ok(Ending::Ignored);
        }
        let is_for_agent = agent.is_for_agent(inbound);
        if is_for_agent
            && agent.names_command(inbound)
            && let Some((name, _)) = Inbound::parse_command(&inbound.text)
        {
            return self.refuse_unknown_command(name);
        }
        if self.join_burst().await {
            return Ok(Ending::Merged);
        }
        if !is_for_agent {
            agent.overhear(inbound);
            return Ok(Ending::Ignored);
        }
        Box::pin(self.debounce_and_take_turn()).await
    }
}
