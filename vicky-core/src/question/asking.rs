//! Follows the turn of one question, and makes an answer of its events.

use tokio::sync::mpsc;

use super::error::AskError;
use crate::{
    agent::{
        Agent,
        ending::{Ending, Turn, TurnError},
    },
    conversation::Kind,
    event::{Event, Sink},
    gate::held::PendingApproval,
    identity::UserId,
    inbound::Inbound,
};

/// A question whose turn has been queued. Dropping it stops that turn.
pub(super) struct Asking {
    agent: Agent,
    user: UserId,
    is_approval: bool,
    turn: Turn,
    /// How the turn has ended, once it has.
    outcome: Option<Result<Ending, TurnError>>,
    events: mpsc::UnboundedReceiver<Event>,
    /// The model's last text.
    text: Option<String>,
    is_cut_off: bool,
    tool_replies: Vec<String>,
    /// The codes of the requests for approval that the turn has made.
    codes: Vec<String>,
}

struct Forwarder {
    events: mpsc::UnboundedSender<Event>,
    wants_deltas: bool,
}

impl Sink for Forwarder {
    fn emit(&self, event: Event) {
        self.events.send(event).ok();
    }

    fn wants_deltas(&self) -> bool {
        self.wants_deltas
    }
}

impl Asking {
    pub(super) fn begin(agent: &Agent, kind: Kind, inbound: Inbound, wants_deltas: bool) -> Self {
        let (sender, events) = mpsc::unbounded_channel();
        let is_approval = matches!(kind, Kind::Approval(_));
        let user = inbound.speaker.id.clone();
        agent.meter().count_message(&inbound);
        let turn = if agent.is_closing() {
            Turn::over(Ok(Ending::Aborted))
        } else {
            let sink = Forwarder { events: sender, wants_deltas };
            agent.add_unstored(kind, inbound, sink, None)
        };
        Self {
            agent: agent.clone(),
            user,
            is_approval,
            turn,
            outcome: None,
            events,
            text: None,
            is_cut_off: false,
            tool_replies: Vec::new(),
            codes: Vec::new(),
        }
    }

    /// Gives none once the turn has ended. The channel may stay open after that, because a tool can
    /// keep its context.
    pub(super) async fn next_event(&mut self) -> Option<Event> {
        if self.outcome.is_none() {
            tokio::select! {
                Some(event) = self.events.recv() => return Some(self.noted(event)),
                outcome = &mut self.turn => self.outcome = Some(outcome),
            }
            self.events.close();
        }
        self.events.recv().await.map(|event| self.noted(event))
    }

    fn noted(&mut self, event: Event) -> Event {
        match &event {
            Event::Reply { text } => self.text = Some(text.clone()),
            Event::ToolReply { text, .. } => self.tool_replies.push(text.clone()),
            Event::ApprovalNeeded { code, .. } => self.codes.push(code.clone()),
            Event::CutOff => self.is_cut_off = true,
            // What was cut off before a call has ended was a sub-agent's answer.
            Event::ToolEnd { .. } => self.is_cut_off = false,
            _ => {}
        }
        event
    }

    /// Waits for the end of the turn.
    pub(super) async fn answer(mut self) -> Result<String, AskError> {
        while self.next_event().await.is_some() {}
        let ending = self.outcome.clone().unwrap_or(Err(TurnError::Panicked))?;
        let waiting = self.waiting_calls().await?;
        if !waiting.is_empty() {
            return Err(AskError::NeedsApproval(waiting));
        }
        match (ending, self.text.take()) {
            (Ending::OutOfSteps | Ending::NoProgress, report) => {
                Err(AskError::Unfinished { report: report.unwrap_or_default() })
            }
            (Ending::Answered, Some(text)) if self.is_cut_off => Err(AskError::CutOff { text }),
            (Ending::Answered, Some(text)) => Ok(text),
            // A hook has withheld the model's text, or has put a picture in its place.
            (Ending::Answered, None) => Err(AskError::Stopped(Ending::Vetoed)),
            (Ending::EndedByTool | Ending::Silent | Ending::Command, _) => {
                Ok(self.tool_replies.join("\n"))
            }
            (Ending::Ignored, _) if self.is_approval => Err(AskError::NoSuchApproval),
            (other, _) => Err(AskError::Stopped(other)),
        }
    }

    async fn waiting_calls(&self) -> Result<Vec<PendingApproval>, TurnError> {
        if self.codes.is_empty() {
            return Ok(Vec::new());
        }
        let mut calls = self.agent.approvals(&self.user).await?;
        calls.retain(|call| self.codes.contains(&call.code));
        Ok(calls)
    }
}

impl Drop for Asking {
    fn drop(&mut self) {
        if self.outcome.is_none() {
            self.turn.abort();
        }
    }
}
