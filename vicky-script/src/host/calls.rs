//! Calls into a script, and the scope in which their consequences run.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
    sync::Arc,
    time::Duration,
};

use serde_json::{Map, Value};
use tokio::{
    sync::{mpsc, oneshot},
    time::Instant,
};
use vicky_core::{ConversationId, Inbound, ToolContext, UserId};

use super::{Version, backoff::Cause, manifest::Callee, sending::Prepared, services::Services};
use crate::{
    ScriptError,
    packet::Packet,
    protocol::{CallId, Context, Place},
};

/// However often a call prompts, or declares a long request, it may be holding up its chat's queue.
pub(super) const MAX_TIME_IN_PROMPTS: Duration = Duration::from_secs(30 * 60);

pub(super) type Outcome = Result<Returned, ScriptError>;

/// What a function of a script has returned.
#[derive(Default)]
pub(super) struct Returned {
    pub(super) packet: Packet,
    /// The message that it is, or for a tool its `userReply` is, if that has more than text.
    pub(super) message: Option<Prepared>,
}

impl<T: Into<Packet>> From<T> for Returned {
    fn from(value: T) -> Self {
        Self { packet: value.into(), message: None }
    }
}

/// The way in to one version. While any clone is held, that version stays to answer.
#[derive(Clone)]
pub(crate) struct Door {
    pub(super) version: Arc<Version>,
    pub(super) mailbox: mpsc::Sender<Call>,
}

impl Door {
    pub(super) async fn call(
        &self,
        callee: &Callee,
        caller: ToolContext,
        argument: Value,
    ) -> Outcome {
        let fields = self.version.describer.describe(caller.agent(), caller.inbound()).await;
        self.send(callee, Invocation::Person(caller, fields), argument.into()).await
    }

    pub(super) async fn send(
        &self,
        callee: &Callee,
        invocation: Invocation,
        argument: Packet,
    ) -> Outcome {
        let (done, outcome) = oneshot::channel();
        let deadline = Instant::now() + self.version.settings.limits.call;
        let mut call = Call::new(callee.clone(), deadline, done);
        call.argument = Some(argument);
        match invocation {
            Invocation::Person(caller, fields) => {
                (call.caller, call.fields) = (Some(caller), fields)
            }
            Invocation::Job(job) => call.job = Some(job),
            Invocation::Webhook => {}
        }
        if tokio::time::timeout_at(deadline, self.mailbox.send(call)).await.is_err() {
            return Err(self.version.too_slow("the call", self.version.settings.limits.call));
        }
        outcome.await.unwrap_or_else(|_| Err(self.version.gone()))
    }
}

pub(super) enum Invocation {
    /// With the fields of the `ctx`.
    Person(ToolContext, Map<String, Value>),
    Job(RunningJob),
    Webhook,
}

pub(super) struct RunningJob {
    pub(super) id: String,
    /// Where it was scheduled, which holds for the jobs that it schedules too.
    pub(super) chat: Option<ConversationId>,
}

/// A call on its way to a script.
pub(super) struct Call {
    pub(super) callee: Callee,
    pub(super) caller: Option<ToolContext>,
    pub(super) fields: Map<String, Value>,
    pub(super) job: Option<RunningJob>,
    pub(super) argument: Option<Packet>,
    pub(super) deadline: Instant,
    pub(super) done: oneshot::Sender<Outcome>,
}

impl Call {
    pub(super) fn new(callee: Callee, deadline: Instant, done: oneshot::Sender<Outcome>) -> Self {
        Self { callee, caller: None, fields: Map::new(), job: None, argument: None, deadline, done }
    }

    /// The test chat that it comes from, or from which it was scheduled as a job.
    pub(super) fn test_chat(&self, services: &Services) -> Option<ConversationId> {
        let of_job = self.job.as_ref().and_then(|job| job.chat.as_ref());
        let chat = self.caller.as_ref().map(ToolContext::conversation).or(of_job);
        chat.filter(|chat| services.is_test_chat(chat)).cloned()
    }

    pub(super) fn cause(&self) -> Cause {
        match (&self.caller, &self.callee) {
            (Some(caller), callee) => Cause::Call(callee.clone(), caller.user_id().clone()),
            (None, callee @ (Callee::Route(_) | Callee::Job(_))) => {
                Cause::Call(callee.clone(), "".into())
            }
            (None, _) => Cause::Load,
        }
    }
}

/// A call that has begun.
pub(super) struct Running {
    pub(super) call: Call,
    pub(super) replies: u32,
    /// For a job, how often it has sent each message, by the message's hash.
    pub(super) messages: HashMap<String, u32>,
    prompts: u32,
    prompting_since: Instant,
    last_deadline: Instant,
}

impl Running {
    pub(super) fn new(call: Call) -> Self {
        let (prompting_since, last_deadline) = (call.deadline, call.deadline + MAX_TIME_IN_PROMPTS);
        Self {
            call,
            replies: 0,
            messages: HashMap::new(),
            prompts: 0,
            prompting_since,
            last_deadline,
        }
    }

    pub(super) fn deadline(&self) -> Instant {
        if self.prompts > 0 {
            self.last_deadline
        } else {
            self.call.deadline.min(self.last_deadline)
        }
    }

    pub(super) fn prompt_began(&mut self) {
        if self.prompts == 0 {
            self.prompting_since = Instant::now();
        }
        self.prompts += 1;
    }

    pub(super) fn prompt_ended(&mut self, was_answered: bool) {
        self.prompts = self.prompts.saturating_sub(1);
        if self.prompts == 0 {
            self.call.deadline += self.prompting_since.elapsed();
        }
        if was_answered {
            self.replies = 0;
        }
    }
}

/// Why a piece of script is running. What it starts or asks for inherits this.
#[derive(Debug, Clone)]
pub(super) struct Scope {
    /// The call that it all began with, which may be over.
    pub(super) call: CallId,
    /// Where that call came from; none for a load.
    pub(super) origin: Option<(ConversationId, UserId)>,
    pub(super) cause: Cause,
    /// It has passed through a timer.
    pub(super) is_background: bool,
    /// That call ran out of time or was given up, so nothing more is done for it.
    pub(super) is_expired: bool,
    /// It is served only for the sake of `call`, which may be waiting on it.
    pub(super) is_adopted: bool,
    /// The test chat that it goes back to. With one, it may reach no real chat.
    pub(super) test_chat: Option<ConversationId>,
}

impl Scope {
    pub(super) fn of(call: CallId, caller: Option<&ToolContext>, cause: Cause) -> Self {
        let origin = caller.map(|caller| (caller.conversation().clone(), caller.user_id().clone()));
        Self {
            call,
            origin,
            cause,
            is_background: false,
            is_expired: false,
            is_adopted: false,
            test_chat: None,
        }
    }
}

/// Proves that a `ctx` came from the host. A script can read and change its token.
#[derive(Default)]
pub(super) struct Seal(RandomState);

impl Seal {
    fn of(&self, place: &Place) -> u64 {
        self.0.hash_one((place.call, &place.conversation, &place.user))
    }

    pub(super) fn check(&self, place: &Place) -> Result<(), String> {
        (self.of(place) == place.seal)
            .then_some(())
            .ok_or_else(|| "that ctx is not one of this script's".to_owned())
    }
}

pub(super) fn context(
    call: CallId,
    inbound: &Inbound,
    fields: Map<String, Value>,
    seal: &Seal,
) -> Context {
    let Inbound { conversation, speaker, .. } = inbound;
    let mut place = Place {
        call,
        conversation: conversation.to_string(),
        user: speaker.id.to_string(),
        seal: 0,
    };
    place.seal = seal.of(&place);
    Context { token: serde_json::to_string(&place).unwrap_or_default(), fields: fields.into() }
}

#[cfg(test)]
mod tests {
    use vicky_core::Speaker;

    use super::*;

    #[test]
    fn a_token_holds_only_for_its_own_place() {
        let (seal, inbound) =
            (Seal::default(), Inbound::new(ConversationId::group("300"), Speaker::member("2"), ""));
        let token = context(1, &inbound, Map::new(), &seal).token;
        let check = |token: &str| seal.check(&serde_json::from_str(token).unwrap());
        assert!(check(&token).is_ok() && check(&token.replace("group:300", "group:999")).is_err());
    }
}
