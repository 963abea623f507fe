//! Lets scripts' hooks take part in the agent's work, in the order of the scripts' names.

use std::sync::{Weak, atomic::Ordering};

use async_trait::async_trait;
use serde_json::{Value, json};
use vicky_core::{
    CallError, Content, Decision, Ending, Excerpt, HookPoint, Hooks, Inbound, Relation, Rewrite,
    SessionChange, Text, Texts, ToolContext, ToolResult, TurnError,
};

use super::{
    Host,
    calls::{Door, Returned},
    manifest::Callee,
    sending::Prepared,
};
use crate::{ScriptErrorKind, api::HookEvent};

/// The command with which an admin manages scripts. No hook may stand in its way.
pub(crate) const RESCUE_COMMAND: [&str; 2] = ["script", "s"];

/// How often a hook starts anew when other code has killed its VM under it.
const MAX_RERUNS: usize = 8;
const MAX_CONTEXT_CHARS: usize = 8000;

pub(super) struct ScriptHooks(pub(super) Weak<Host>);

#[derive(Clone)]
pub(super) struct Hook {
    pub(super) door: Door,
    pub(super) callee: Callee,
}

impl Hook {
    /// Gives none if the hook failed, which its script has logged.
    pub(super) async fn call(&self, context: &ToolContext, event: Value) -> Option<Returned> {
        let run = || self.door.call(&self.callee, context.clone(), event.clone());
        let mut outcome = run().await;
        for _ in 0..MAX_RERUNS {
            match &outcome {
                Err(error) if error.kind() == ScriptErrorKind::Interrupted => outcome = run().await,
                _ => break,
            }
        }
        let answer = outcome.ok();
        if let (None, Callee::Hook(event, _)) = (&answer, &self.callee) {
            self.trace(context, *event, Texts::why_hook_failed);
        }
        answer
    }

    /// The message that a hook has returned, once its files are there.
    async fn content(&self, message: Prepared) -> Option<Content> {
        let failed = |error: &String| tracing::warn!(target: "script", "[{}] its message is not sent: {error}", self.script());
        message.content().await.inspect_err(failed).ok()
    }

    fn trace(&self, context: &ToolContext, event: HookEvent, what: Text) {
        let (script, event) = (self.script(), event.name());
        if let Some(trace) = context.inbound().trace() {
            trace.note(context.texts().why_hook(event, script, what(&context.texts())));
        }
    }

    pub(super) fn script(&self) -> &str {
        self.door.version.source.name()
    }
}

/// What a hook has returned.
struct Answer<'a> {
    script: &'a str,
    value: Value,
    /// The message that it is, if that has more than text.
    message: Option<Content>,
}

/// The reason, if a hook's answer is `false` or `{veto: …}`.
fn veto(answer: &Value, hook: &Hook) -> Option<String> {
    match answer.get("veto") {
        Some(Value::String(reason)) => Some(reason.clone()),
        flag if *answer == false || flag == Some(&Value::Bool(true)) => {
            Some(format!("the script {} forbids it", hook.script()))
        }
        _ => None,
    }
}

fn text_in(answer: &Value) -> Option<&str> {
    answer.get("text").unwrap_or(answer).as_str()
}

impl ScriptHooks {
    fn at(&self, event: HookEvent, context: &ToolContext) -> Vec<Hook> {
        let Inbound { speaker, text, .. } = context.inbound();
        let command = Inbound::parse_command(text).map(|(name, _)| name.to_lowercase());
        let is_rescue = speaker.is_admin()
            && command.is_some_and(|name| RESCUE_COMMAND.contains(&name.as_str()));
        self.0
            .upgrade()
            .filter(|_| !is_rescue)
            .map(|host| host.hooks_in(context.conversation(), event))
            .unwrap_or_default()
    }

    fn hearers(&self, message: &Inbound) -> Vec<Hook> {
        let Some(host) = self.0.upgrade() else { return Vec::new() };
        let mut hearers = host.board.hearers(&message.text);
        hearers.retain(|hook| (host.services.scope)(hook.script(), &message.conversation));
        hearers
    }

    /// Passes `value` through each hook. `show` makes the event of it, and `change` reads an answer.
    async fn chain<T: Clone + PartialEq>(
        &self,
        (event, context): (HookEvent, &ToolContext),
        original: T,
        show: impl Fn(&T) -> Value,
        mut change: impl FnMut(&mut T, Answer<'_>),
    ) -> Decision<T> {
        let mut value = original.clone();
        for hook in self.at(event, context) {
            match hook.call(context, show(&value)).await {
                Some(answer) if let Some(reason) = veto(&answer.packet.value, &hook) => {
                    self.note(&hook, event, "vetoed");
                    hook.trace(context, event, Texts::why_hook_stopped);
                    return Decision::Veto(reason);
                }
                Some(answer) if answer.packet.value.is_null() => {}
                Some(Returned { packet, message }) => {
                    let message = match message {
                        Some(message) => hook.content(message).await,
                        None => None,
                    };
                    let before = value.clone();
                    change(
                        &mut value,
                        Answer { script: hook.script(), value: packet.into_readable(), message },
                    );
                    if value != before {
                        self.note(&hook, event, "changed");
                        hook.trace(context, event, Texts::why_hook_changed);
                    }
                }
                // It may be a guard.
                None if event == HookEvent::BeforeTool => {
                    return Decision::Veto(format!(
                        "a hook of the script {} failed",
                        hook.script()
                    ));
                }
                None => {}
            }
        }
        if value == original { Decision::Keep } else { Decision::Change(value) }
    }

    /// A hook that returns something by accident can mute the bot, so the first time is logged.
    fn note(&self, hook: &Hook, event: HookEvent, did: &str) {
        let (script, text) =
            (hook.script(), format!("its {} hook {did} what it was shown", event.name()));
        match self.0.upgrade().and_then(|host| host.services.simulation.clone()) {
            Some(simulation) => simulation.note(script, &text),
            None if hook.door.version.has_intervened.swap(true, Ordering::Relaxed) => {
                tracing::debug!(target: "script", "[{script}] {text}")
            }
            None => {
                tracing::info!(target: "script", "[{script}] {text}; further times are logged under `debug`")
            }
        }
    }

    async fn tell(&self, event: HookEvent, context: &ToolContext, details: Value) {
        for hook in self.at(event, context) {
            hook.call(context, details.clone()).await;
        }
    }
}

#[async_trait]
impl Hooks for ScriptHooks {
    fn wants(&self, point: HookPoint) -> bool {
        let event = match point {
            HookPoint::Message => HookEvent::Message,
            HookPoint::BeforeTurn => HookEvent::BeforeTurn,
            HookPoint::BeforeTool => HookEvent::BeforeTool,
            HookPoint::AfterTool => HookEvent::AfterTool,
            HookPoint::BeforeSend => HookEvent::BeforeSend,
            HookPoint::AfterTurn => HookEvent::AfterTurn,
            HookPoint::BeforeNewSession => HookEvent::BeforeNewSession,
            HookPoint::BeforeFork => HookEvent::BeforeFork,
            HookPoint::BeforeCompact => HookEvent::BeforeCompact,
            _ => return false,
        };
        self.0.upgrade().is_some_and(|host| host.board.has_hooks(event))
    }

    async fn message(&self, context: &ToolContext) -> Decision<Rewrite> {
        let original = Rewrite::new(&context.inbound().text, context.inbound().addressed);
        let show =
            |message: &Rewrite| json!({ "text": message.text, "addressed": message.addressed });
        let change = |message: &mut Rewrite, Answer { value: answer, .. }: Answer<'_>| {
            let addressed =
                answer.get("addressed").and_then(Value::as_bool).unwrap_or(message.addressed);
            *message = Rewrite::new(text_in(&answer).unwrap_or(&message.text), addressed);
        };
        self.chain((HookEvent::Message, context), original, show, change).await
    }

    fn hears(&self, message: &Inbound) -> bool {
        !self.hearers(message).is_empty()
    }

    async fn heard(&self, context: &ToolContext) -> bool {
        for hook in self.hearers(context.inbound()) {
            if let Some(trace) = context.inbound().trace() {
                trace.note(context.texts().why_heard(hook.script()));
            }
            if let Ok(Returned { message: Some(message), .. }) =
                hook.door.call(&hook.callee, context.clone(), Value::Null).await
                && let Some(content) = hook.content(message).await
            {
                context.reply(content);
                return true;
            }
        }
        false
    }

    async fn prepare_turn(
        &self,
        context: &ToolContext,
        background: &mut Vec<Excerpt>,
    ) -> Decision<String> {
        let change = |text: &mut String, Answer { script, value, .. }: Answer<'_>| {
            text_in(&value).into_iter().for_each(|new| new.clone_into(text));
            let added =
                value.get("context").and_then(Value::as_str).filter(|it| !it.trim().is_empty());
            let added = added.map(|added| String::from_iter(added.chars().take(MAX_CONTEXT_CHARS)));
            background.extend(added.map(|added| Excerpt::new(Relation::Background, script, added)));
        };
        self.chain(
            (HookEvent::BeforeTurn, context),
            context.inbound().text.clone(),
            |text| json!({ "text": text }),
            change,
        )
        .await
    }

    async fn before_tool(
        &self,
        context: &ToolContext,
        tool: &str,
        arguments: &Value,
    ) -> Decision<Value> {
        let show = |arguments: &Value| json!({ "name": tool, "args": arguments });
        let change = |arguments: &mut Value, Answer { value: answer, .. }: Answer<'_>| {
            answer.get("args").into_iter().for_each(|new| new.clone_into(arguments))
        };
        self.chain((HookEvent::BeforeTool, context), arguments.clone(), show, change).await
    }

    async fn after_tool(
        &self,
        context: &ToolContext,
        tool: &str,
        arguments: &Value,
        result: &Result<ToolResult, CallError>,
    ) {
        let text =
            result.as_ref().map_or_else(ToString::to_string, |result| result.to_agent.clone());
        let details =
            json!({ "name": tool, "args": arguments, "result": text, "isError": result.is_err() });
        self.tell(HookEvent::AfterTool, context, details).await;
    }

    async fn before_send(&self, context: &ToolContext, message: &Content) -> Decision<Content> {
        let change = |message: &mut Content, answer: Answer<'_>| {
            // Text counts only if it differs, so that a filter keeps the pictures and mentions.
            let text = text_in(&answer.value).filter(|text| *text != message.to_string());
            if let Some(new) = answer.message.or(text.map(Content::from)) {
                *message = new;
            }
        };
        self.chain(
            (HookEvent::BeforeSend, context),
            message.clone(),
            |it| json!({ "text": it.to_string() }),
            change,
        )
        .await
    }

    async fn after_turn(&self, context: &ToolContext, outcome: &Result<Ending, TurnError>) {
        let outcome = match outcome {
            Ok(Ending::Answered) => "answered",
            Ok(Ending::Silent) => "silent",
            Ok(Ending::EndedByTool) => "endedByTool",
            Ok(_) => "stopped",
            Err(_) => "failed",
        };
        self.tell(HookEvent::AfterTurn, context, json!({ "outcome": outcome })).await;
    }

    async fn before_new_session(&self, context: &ToolContext) -> Decision<()> {
        self.chain((HookEvent::BeforeNewSession, context), (), |()| json!({}), |(), _| {}).await
    }

    async fn before_fork(&self, context: &ToolContext, change: &SessionChange) -> Decision<()> {
        let event = match change {
            SessionChange::Fork(turn) => json!({ "action": "fork", "turn": turn }),
            SessionChange::Navigate(turn) => json!({ "action": "navigate", "turn": turn }),
            SessionChange::Resume(session) => json!({ "action": "resume", "session": session }),
            _ => return Decision::Keep,
        };
        self.chain((HookEvent::BeforeFork, context), (), |()| event.clone(), |(), _| {}).await
    }

    async fn before_compact(&self, context: &ToolContext, turns: usize) -> Decision<String> {
        let change = |summary: &mut String, Answer { value: answer, .. }: Answer<'_>| {
            answer
                .get("summary")
                .and_then(Value::as_str)
                .into_iter()
                .for_each(|new| new.clone_into(summary))
        };
        let show = |summary: &String| json!({ "turns": turns, "summary": summary });
        self.chain((HookEvent::BeforeCompact, context), String::new(), show, change).await
    }
}
