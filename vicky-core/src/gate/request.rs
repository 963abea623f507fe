//! Asks the speaker about calls. Those of one step share a request.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{
    egress::Leak,
    held::{AfterApproval, HeldCall},
    request_text,
};
use crate::{
    agent::exchange::Exchange,
    event::Event,
    identity::ConversationKind,
    tool::{CallError, ToolError, ToolSpec},
};

/// A chat would take minutes to send a longer request, and nobody would read it.
const MAX_CHARS_IN_CHAT: usize = 50_000;
const MAX_CHARS_ELSEWHERE: usize = 4_000_000;

/// A call that needs the speaker's word, with all that they are shown of it.
pub(crate) struct WaitingCall {
    pub(crate) tool: Arc<ToolSpec>,
    pub(crate) arguments: serde_json::Value,
    /// What is shown in place of the arguments, if the tool has shown those in another way.
    pub(crate) summary: Option<serde_json::Value>,
    /// What the tool itself wants them to know.
    pub(crate) question: Option<String>,
    pub(crate) leak: Option<Leak>,
}

/// The calls that a step has yet to ask about, each with the index of the model's call that made it.
#[derive(Default)]
pub(crate) struct WaitingCalls(Mutex<Vec<(usize, WaitingCall)>>);

impl WaitingCalls {
    pub(super) fn add(&self, index: usize, call: WaitingCall) {
        self.0.lock().push((index, call));
    }

    pub(crate) fn has(&self, index: usize) -> bool {
        self.0.lock().iter().any(|(waiting, _)| *waiting == index)
    }

    /// Takes them all, in the model's order.
    pub(crate) fn take(&self) -> Vec<(usize, WaitingCall)> {
        let mut calls = std::mem::take(&mut *self.0.lock());
        calls.sort_by_key(|(index, _)| *index);
        calls
    }
}

impl Exchange {
    /// Stores one request for `calls`, and shows it. It succeeds only for a sub-agent, which waits
    /// here for the speaker's word. Any other caller gets [`CallError::AwaitingApproval`].
    pub(crate) async fn request_approval(
        &self,
        calls: &[WaitingCall],
        sequel: AfterApproval,
    ) -> Result<(), CallError> {
        let Self { agent, inbound, output, settings, delegation, .. } = self;
        if delegation.is_some() && inbound.question().is_some() {
            let refusal = "not run: it needs approval, for which a sub-agent cannot ask here";
            return Err(ToolError::new(refusal).into());
        }
        let sequel = if delegation.is_some() { AfterApproval::Waiter } else { sequel };
        let is_chat = matches!(
            inbound.conversation.kind(),
            ConversationKind::Group | ConversationKind::Private
        );
        let max_chars = if is_chat { MAX_CHARS_IN_CHAT } else { MAX_CHARS_ELSEWHERE };
        let description =
            request_text::describe(calls, settings.language, max_chars).map_err(|_| {
                ToolError::public(format!(
                    "not run: it needs approval, and a request can show at most {max_chars} \
                     characters of one step's calls"
                ))
            })?;
        let text_with = |code: &str| {
            format!("{description}\n{}", request_text::last_line(code, is_chat, settings.language))
        };
        let held = calls.iter().map(|call| HeldCall::new(&call.tool, call.arguments.clone()));
        let approvals = &agent.gate().approvals;
        let code = approvals.hold(inbound, held.collect(), sequel, text_with).await;
        let code = code.map_err(|error| {
            tracing::error!("a call cannot be held for approval: {error}");
            ToolError::new("it needs approval, which cannot be asked for now")
        })?;
        let text = text_with(&code.digits);
        output.emit(Event::ApprovalNeeded { code: code.digits.clone(), text });
        if sequel != AfterApproval::Waiter {
            code.keep_until_expiry();
            return Err(CallError::AwaitingApproval);
        }
        output.emit(Event::Listening);
        if approvals.wait_for(code).await {
            return Ok(());
        }
        let names = Vec::from_iter(calls.iter().map(|call| call.tool.name.as_str()));
        Err(CallError::Refused(names.join("`, `")))
    }
}
