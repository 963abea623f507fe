//! Commands: calls that a person makes, with no model and no queue.

use std::{pin::pin, sync::Arc, task::Poll};

use serde_json::{Value, json};

use super::{
    job::{Job, Outcome},
    list::Stage,
    routing::MAX_MESSAGE_CHARS,
    row::{Progress, Row},
};
use crate::{
    agent::{
        built_in::STOP,
        ending::{Ending, TurnError},
        exchange::Exchange,
        wording,
    },
    coordination::Phase,
    event::Event,
    gate::{
        call::{CallSite, Origin},
        consent::Consent,
        held::{AfterApproval, HeldRequest},
    },
    identity::Role,
    inbound::Inbound,
    text::cut,
    tool::{CallError, Registered, ToolKind},
    turn::output::COMMAND_ANSWER,
};

const MAX_ECHOED_CHARS: usize = 32;

impl Job {
    pub(super) async fn run_typed_command(&mut self, command: Arc<Registered>) -> Outcome {
        let text = Inbound::parse_command(&self.exchange.inbound.text).map_or("", |(_, text)| text);
        let arguments = json!({ "text": text });
        // Someone who has used up their rate can still stop their own turns.
        let user = &self.exchange.inbound.speaker.id;
        if command.spec.name != STOP || !self.handle.with_list(|list| list.has_turn_of(user)) {
            self.admit_command()?;
        }
        self.run_command(&command, arguments, false, COMMAND_ANSWER.to_owned()).await
    }

    pub(super) fn refuse_unknown_command(&self, name: &str) -> Outcome {
        self.admit_command()?;
        let Exchange { agent, output, settings, .. } = &*self.exchange;
        let name: String = name.chars().take(MAX_ECHOED_CHARS).collect();
        let has_help = agent.registry().get(ToolKind::Command, "help").is_some();
        let text = wording::unknown_command(settings.language, &name, has_help);
        output.emit_last(Event::Notice { text });
        Err(CallError::Unknown(format!("/{name}")).into())
    }

    /// Counts the command against its speaker's rate.
    fn admit_command(&self) -> Result<(), TurnError> {
        let Exchange { agent, inbound, output, settings, .. } = &*self.exchange;
        output.enter(Phase::Command);
        if !self.is_resumed()
            && let Err(limit) = agent.meter().rates.admit_command(inbound, &settings.limits)
        {
            self.exchange.refuse(limit.into())?;
        }
        Ok(())
    }

    /// Uses up a code, and gives the request that it approves. The row gets the request first, so
    /// that a crash between the two writes cannot lose it.
    pub(super) async fn redeem(
        &mut self,
        consent: Consent,
    ) -> Result<Option<HeldRequest>, TurnError> {
        let exchange = Arc::clone(&self.exchange);
        let (approvals, inbound) = (&exchange.agent.gate().approvals, &exchange.inbound);
        let report = |error: crate::store::StoreError| exchange.reported(error.into());
        if let Some(saved) = self.progress().and_then(|progress| progress.approved.clone()) {
            let code = if let Consent::Code(code) = &consent { code } else { &saved.code };
            approvals.redeem(inbound, code).await.map_err(report)?;
            return Ok(Some(saved));
        }
        let is_queued =
            self.responder.as_ref().is_some_and(|responder| responder.queues_messages());
        let found = match &consent {
            Consent::Code(code) => approvals.peek(inbound, code).await,
            Consent::Bare => approvals.only_one_seen(inbound, is_queued).await,
        };
        let Some(held) = found.map_err(report)? else { return Ok(None) };
        self.save(|progress| progress.approved = Some(held.clone())).await?;
        if approvals.redeem(inbound, &held.code).await.map_err(report)? {
            return Ok(Some(held));
        }
        self.save(|progress| progress.approved = None).await?;
        Ok(None)
    }

    pub(super) async fn run_approved(&mut self, held: HeldRequest) -> Outcome {
        let has_tools = self.exchange.settings.mode.tools_enabled;
        match held.sequel {
            AfterApproval::Waiter | AfterApproval::Released => Ok(Ending::Command),
            AfterApproval::Turn if has_tools => self.take_turn(Some(held)).await,
            AfterApproval::Turn | AfterApproval::Person => self.run_without_model(&held).await,
        }
    }

    /// Runs a request's calls in their order, until one fails or is stopped.
    async fn run_without_model(&mut self, held: &HeldRequest) -> Outcome {
        let mut ending = Ending::Command;
        for (index, call) in held.calls().enumerate() {
            let Some(found) = self.exchange.agent.registry().find(call.kind(), &call.name) else {
                return self.exchange.refuse(CallError::Unknown(call.name.clone()).into());
            };
            let is_last = index + 1 == held.calls().count();
            let reply_name = if is_last {
                COMMAND_ANSWER.to_owned()
            } else {
                format!("{COMMAND_ANSWER}.{index}")
            };
            ending = self.run_command(&found, call.arguments.clone(), true, reply_name).await?;
            if ending == Ending::Aborted {
                break;
            }
        }
        Ok(ending)
    }

    async fn run_command(
        &mut self,
        command: &Registered,
        arguments: Value,
        is_approved: bool,
        reply_name: String,
    ) -> Outcome {
        let (exchange, name) = (Arc::clone(&self.exchange), &command.spec.name);
        exchange.output.enter(Phase::Command);
        // Stopping twice does no harm, and stopping must not wait for a write.
        if name != STOP {
            if self.row.as_ref().is_some_and(Row::is_too_old) {
                return exchange.refuse(TurnError::Interrupted);
            }
            let slash = if command.spec.kind == ToolKind::Command { "/" } else { "" };
            self.save(|progress| progress.command = Some(format!("{slash}{name}"))).await?;
            self.redact_row().await?;
        }
        let site = CallSite::new(&exchange, "command", Origin::Person, is_approved)
            .naming_reply(reply_name);
        let mut work = pin!(exchange.guard(call(&site, command, arguments)));
        let outcome = match self.handle.start_command(work.as_mut()).await {
            Poll::Ready(outcome) => Some(outcome),
            Poll::Pending => {
                self.handle.set_stage(Stage::Command);
                self.handle.cancel.run_until_cancelled(work).await
            }
        };
        match outcome.transpose()? {
            None => Ok(Ending::Aborted),
            Some(None) => Ok(Ending::Command),
            Some(Some(mut prompt)) => {
                cut(&mut prompt, MAX_MESSAGE_CHARS);
                let is_foreign = site.has_foreign_text();
                let is_for_admins = command.spec.role == Role::Admin;
                let note = |progress: &mut Progress| {
                    progress.asks = Some((prompt.clone(), is_foreign));
                    progress.asks_as_admin = is_for_admins;
                };
                self.save(note).await?;
                self.ask_model(prompt, is_foreign, is_for_admins).await
            }
        }
    }

    /// A command that had begun is never run again.
    pub(super) async fn resume_command(&mut self) -> Outcome {
        if let Some((prompt, is_foreign)) = self.progress().and_then(|it| it.asks.clone()) {
            let is_for_admins = self.progress().is_some_and(|progress| progress.asks_as_admin);
            return self.ask_model(prompt, is_foreign, is_for_admins).await;
        }
        let name = self.progress().and_then(|it| it.command.clone()).unwrap_or_default();
        self.exchange.output.enter(Phase::Command);
        self.exchange.refuse(TurnError::OutcomeUnknown { name })
    }

    async fn ask_model(&mut self, text: String, foreign: bool, is_for_admins: bool) -> Outcome {
        let command = self.exchange.inbound.clone();
        let inbound =
            Inbound { text, foreign, is_for_admins, addressed: true, follows_up: true, ..command };
        self.exchange = self.exchange.about(inbound);
        Box::pin(self.take_turn(None)).await
    }
}

/// Gives what the command asks the model, if anything.
async fn call(
    site: &CallSite,
    command: &Registered,
    arguments: Value,
) -> Result<Option<String>, TurnError> {
    let mut result = site.call(command, arguments).await?;
    if result.user_reply.is_none() {
        cut(&mut result.to_agent, site.exchange.settings.max_tool_output);
        site.say_result(&command.spec.name, result.to_agent.into());
    }
    Ok(result.asks)
}
