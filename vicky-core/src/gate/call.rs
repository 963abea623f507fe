//! The one way to run a tool or a command: find, authorize, check, hook, approve, run.

use std::{
    panic::AssertUnwindSafe,
    sync::{Arc, Weak},
};

use futures_util::FutureExt;
use parking_lot::Mutex;
use serde_json::Value;

use super::{
    address::TypedText,
    egress::Background,
    held::AfterApproval,
    request::{WaitingCall, WaitingCalls},
};
use crate::{
    agent::{ending::Turn, exchange::Exchange},
    content::Content,
    event::Event,
    gate::{
        approval::{RiskyCall, Verdict},
        hooks::{Decision, HookPoint},
    },
    history::{Message, Outcome},
    identity::{Role, Speaker},
    inbound::Inbound,
    provider::ToolCall,
    session::SessionChange,
    text::cut,
    tool::{
        CallError, Owner, Registered, Risk, ToolContext, ToolError, ToolKind, ToolResult, ToolSpec,
    },
    trace::TraceStep,
};

const MAX_NESTING: u8 = 8;

/// Narrows who may use a tool or a command, beyond its role.
/// Any `Fn(&Speaker, &ToolSpec) -> bool` is one.
pub trait Authorizer: Send + Sync + 'static {
    /// Asked before a tool is offered, and again before it runs. It must not block.
    fn allows(&self, inbound: &Inbound, tool: &ToolSpec) -> bool;
}

impl<F: Fn(&Speaker, &ToolSpec) -> bool + Send + Sync + 'static> Authorizer for F {
    fn allows(&self, inbound: &Inbound, tool: &ToolSpec) -> bool {
        self(&inbound.speaker, tool)
    }
}

/// Whose idea a call is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    Person,
    Model {
        saw_foreign_text: bool,
    },
    /// A hook or a job. The speaker has asked for nothing.
    Program,
    /// A hook that reviews messages. If its own were reviewed, that would never end.
    Reviewer,
}

/// What a result inherits from the calls made on the way to it.
#[derive(Default)]
struct Marks {
    role: Role,
    foreign: bool,
}

/// A place from which a call is made.
#[derive(Clone)]
pub(crate) struct CallSite {
    pub(crate) exchange: Arc<Exchange>,
    pub(crate) call_id: Arc<str>,
    origin: Origin,
    approved: bool,
    depth: u8,
    /// The [name](crate::coordination::Tag::name) of what the call's result says in the chat.
    reply_name: Option<String>,
    marks: Arc<Mutex<Marks>>,
    /// What the model had read, if the call is the model's.
    context: Option<Arc<[Arc<Message>]>>,
    /// While the step lasts, where a call waits for the step's request, and under which index.
    step: Option<(Weak<WaitingCalls>, usize)>,
}

impl CallSite {
    pub(crate) fn new(
        exchange: &Arc<Exchange>,
        call_id: &str,
        origin: Origin,
        approved: bool,
    ) -> Self {
        let (exchange, call_id) = (Arc::clone(exchange), call_id.into());
        Self {
            exchange,
            call_id,
            origin,
            approved,
            depth: 0,
            reply_name: None,
            marks: Arc::default(),
            context: None,
            step: None,
        }
    }

    /// Makes it the site of the call with this index in a step of the model's.
    pub(crate) fn in_step(
        self,
        context: &Arc<[Arc<Message>]>,
        waiting: &Arc<WaitingCalls>,
        index: usize,
    ) -> Self {
        let step = Some((Arc::downgrade(waiting), index));
        Self { context: Some(Arc::clone(context)), step, ..self }
    }

    pub(crate) fn naming_reply(self, name: String) -> Self {
        Self { reply_name: Some(name), ..self }
    }

    /// The site of a call that a tool makes. An approval covers only the call that was shown.
    pub(crate) fn nested(&self) -> Result<Self, CallError> {
        if self.depth >= MAX_NESTING {
            return Err(CallError::TooDeep);
        }
        // A sub-agent's tool waits for the result, so its call cannot wait for the step's request.
        let step = self.step.clone().filter(|_| self.exchange.delegation.is_none());
        Ok(Self { depth: self.depth + 1, approved: false, reply_name: None, step, ..self.clone() })
    }

    pub(crate) fn say(&self, tool: &str, content: Content) {
        self.say_named(tool, content, None);
    }

    /// Says what the call has come to.
    pub(crate) fn say_result(&self, tool: &str, content: Content) {
        self.say_named(tool, content, self.reply_name.clone());
    }

    fn say_named(&self, tool: &str, content: Content, name: Option<String>) {
        if content.is_blank() {
            return;
        }
        let (output, event) = (&self.exchange.output, Event::tool_reply(tool, content));
        if self.origin == Origin::Reviewer {
            output.emit_unreviewed(event)
        } else {
            output.emit_named(event, name)
        }
    }

    pub(crate) async fn flush(&self) {
        if self.origin == Origin::Reviewer {
            self.exchange.output.flush_unreviewed().await;
        } else {
            self.exchange.output.flush().await;
        }
    }

    pub(crate) fn is_from_model(&self) -> bool {
        matches!(self.origin, Origin::Model { .. })
    }

    pub(crate) async fn change_session(&self, change: SessionChange) -> Option<Turn> {
        self.exchange.change_session(&self.hook_context(), change).await
    }

    /// Runs a call of the model's.
    pub(crate) async fn answer(self, call: &ToolCall) -> Outcome {
        let Exchange { agent, inbound, output, settings, .. } = &*self.exchange;
        let (call_id, tool) = (call.id.clone(), call.name.clone());
        output.emit(Event::ToolStart { call_id, tool, arguments: call.arguments.clone() });
        agent.meter().tally.count(|it| it.tool_calls += 1);
        let mut result = match &call.fault {
            Some(fault) => Err(CallError::Arguments(fault.clone())),
            None => self.call_tool(&call.name, call.arguments.clone()).await,
        };
        let Marks { role, foreign } = *self.marks.lock();
        let is_error = !result.as_ref().is_ok_and(|result| !result.has_failed);
        let end_turn = result.as_ref().is_ok_and(|result| result.end_turn);
        let images = result.as_mut().map(|it| std::mem::take(&mut it.images)).unwrap_or_default();
        let mut text = match result {
            Ok(result) if result.to_agent.trim().is_empty() => "(done, with no output)".to_owned(),
            Ok(result) => result.to_agent,
            Err(error) => Outcome::error(error).text,
        };
        cut(&mut text, settings.max_tool_output);
        inbound.note(|| TraceStep::Outcome {
            call_id: call.id.as_str().into(),
            tool: call.name.as_str().into(),
            text: text.clone(),
            is_error,
            end_turn,
            is_the_programs: agent.registry().owner_of(ToolKind::Tool, &call.name)
                == Some(Owner::program()),
        });
        let (call_id, tool) = (call.id.clone(), call.name.clone());
        output.emit(Event::ToolEnd { call_id, tool, output: text.clone(), is_error });
        let is_transient = inbound.conversation.group_id().is_some()
            && agent.registry().get(ToolKind::Tool, &call.name).is_some_and(|it| it.is_transient);
        Outcome { text, is_error, images, role, foreign, ends_turn: end_turn, is_transient }
    }

    pub(crate) async fn call_tool(
        &self,
        name: &str,
        arguments: Value,
    ) -> Result<ToolResult, CallError> {
        self.call(&*self.find(ToolKind::Tool, name)?, arguments).await
    }

    pub(crate) fn find(&self, kind: ToolKind, name: &str) -> Result<Arc<Registered>, CallError> {
        self.exchange
            .agent
            .registry()
            .find(kind, name)
            .ok_or_else(|| CallError::Unknown(name.to_owned()))
    }

    pub(crate) async fn call(
        &self,
        tool: &Registered,
        arguments: Value,
    ) -> Result<ToolResult, CallError> {
        let Exchange { agent, inbound, .. } = &*self.exchange;
        let spec = &*tool.spec;
        if !agent.gate().permits(inbound, spec) || !self.exchange.grants(spec) {
            return Err(CallError::Forbidden(spec.name.clone()));
        }
        self.mark(spec.role, false);
        let context = ToolContext::new(self.clone(), &spec.name);
        let mut arguments = tool.check(arguments)?;
        // What was approved has been through hooks and assessment, and must run exactly as shown.
        let risk = if self.approved {
            Risk::Risky
        } else {
            self.pass_hooks(tool, &mut arguments).await?;
            self.contain(spec, tool.tool.assess(&context, &mut arguments)).await?
        };
        self.seek_approval(tool, &arguments, risk).await?;

        let watchers = if spec.kind == ToolKind::Tool {
            agent.gate().hooks.at(HookPoint::AfterTool)
        } else {
            Vec::new()
        };
        let watched = if watchers.is_empty() { Value::Null } else { arguments.clone() };
        let result = self.contain(spec, async { tool.tool.call(context, arguments).await }).await;
        if let Ok(ToolResult { foreign, user_reply, .. }) = &result {
            self.mark(spec.role, *foreign);
            if let Some(reply) = user_reply {
                self.say_result(&spec.name, reply.as_str().into());
            }
        }
        for watcher in watchers {
            watcher.after_tool(&self.hook_context(), &spec.name, &watched, &result).await;
        }
        result
    }

    /// It keeps the depth, so that hooks which call tools come to an end.
    fn hook_context(&self) -> ToolContext {
        let origin =
            if self.origin == Origin::Reviewer { Origin::Reviewer } else { Origin::Program };
        ToolContext::new(
            Self {
                origin,
                approved: false,
                reply_name: None,
                marks: Arc::default(),
                context: None,
                step: None,
                ..self.clone()
            },
            "hook",
        )
    }

    pub(crate) fn mark(&self, role: Role, foreign: bool) {
        let mut marks = self.marks.lock();
        *marks = Marks { role: marks.role.max(role), foreign: marks.foreign || foreign };
    }

    pub(crate) fn has_foreign_text(&self) -> bool {
        let is_own_idea =
            matches!(self.origin, Origin::Person | Origin::Model { saw_foreign_text: false });
        !is_own_idea || self.exchange.inbound.foreign || self.marks.lock().foreign
    }

    fn background(&self) -> Background<'_> {
        let caller_has_read = self.marks.lock().foreign;
        Background { exchange: &self.exchange, context: self.context.as_deref(), caller_has_read }
    }

    pub(crate) fn typed_text(&self) -> TypedText {
        self.background().typed_text()
    }

    async fn pass_hooks(&self, tool: &Registered, arguments: &mut Value) -> Result<(), CallError> {
        if tool.spec.kind != ToolKind::Tool {
            return Ok(());
        }
        for hooks in self.exchange.agent.gate().hooks.at(HookPoint::BeforeTool) {
            match hooks.before_tool(&self.hook_context(), &tool.spec.name, arguments).await {
                Decision::Change(changed) if changed != *arguments => {
                    *arguments = tool.check(changed)?;
                    self.mark(Role::Member, true);
                }
                Decision::Veto(reason) => return Err(CallError::Vetoed(reason)),
                _ => {}
            }
        }
        Ok(())
    }

    async fn seek_approval(
        &self,
        registered: &Registered,
        arguments: &Value,
        risk: Risk,
    ) -> Result<(), CallError> {
        let tool = &registered.spec;
        let Exchange { inbound, settings, .. } = &*self.exchange;
        let foreign = self.has_foreign_text();
        // Only an admin's turn knows more than the chat does.
        let may_leak = foreign && inbound.speaker.is_admin() && tool.kind == ToolKind::Tool;
        let leak = may_leak.then(|| self.background().leak(tool, arguments)).flatten();
        let question = match risk {
            Risk::Safe if leak.is_none() => return Ok(()),
            Risk::Safe | Risk::Risky => None,
            Risk::Confirm(question) => Some(question),
        };
        let call = RiskyCall {
            inbound,
            tool,
            arguments,
            foreign,
            is_commanded: self.origin == Origin::Person,
            question: question.as_deref(),
        };
        match settings.approval.decide(call).await {
            Verdict::Approved => return Ok(()),
            Verdict::Refuse => return Err(CallError::Refused(tool.name.clone())),
            Verdict::Run if question.is_none() => return Ok(()),
            _ if self.approved => return Ok(()),
            _ => {}
        }
        let summary = registered.tool.summary_for_approval(arguments);
        let (tool, arguments) = (Arc::clone(tool), arguments.clone());
        let call = WaitingCall { tool, arguments, summary, question, leak };
        if let Some((waiting, index)) = &self.step
            && let Some(waiting) = waiting.upgrade()
        {
            waiting.add(*index, call);
            return Err(CallError::AwaitingApproval);
        }
        let sequel = match self.origin {
            Origin::Model { .. } => AfterApproval::Turn,
            _ => AfterApproval::Person,
        };
        self.exchange.request_approval(&[call], sequel).await
    }

    /// Runs a tool's own code, which may hang or panic.
    async fn contain<T>(
        &self,
        tool: &ToolSpec,
        work: impl Future<Output = Result<T, ToolError>>,
    ) -> Result<T, CallError> {
        let (name, limit) =
            (&tool.name, tool.timeout.unwrap_or(self.exchange.settings.tool_timeout));
        match tokio::time::timeout(limit, AssertUnwindSafe(work).catch_unwind()).await {
            Ok(Ok(result)) => Ok(result?),
            Ok(Err(panic)) => {
                let message = panic.downcast_ref::<String>().map(String::as_str);
                let message = message.or(panic.downcast_ref().copied()).unwrap_or_default();
                tracing::error!("the tool `{name}` panicked: {message}");
                Err(CallError::Panicked)
            }
            Err(_) => {
                tracing::warn!("the tool `{name}` was stopped after {limit:?}");
                Err(CallError::Timeout(limit))
            }
        }
    }
}
