//! Does what a script asks of the host.

use futures_util::{FutureExt, TryFutureExt};
use vicky_core::{ConversationId, Inbound, Speaker, ToolContext, TurnError, UserId};

use super::{calls::Scope, files, instance::Instance, services::Answer, status, table::failed};
use crate::{
    api::MediaSource,
    packet::Packet,
    protocol::{CallId, FileRequest, KvRequest, Place, Request},
    settings::{file_too_large, raised_by},
};

const MAX_SLOW_REQUESTS: usize = 16;

pub(super) enum Served {
    Now(Packet),
    Later(Answer, Wait),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wait {
    Sleep,
    /// For a person, which does not count against this call.
    Prompt(CallId),
    /// For a message to pass the `beforeSend` hooks, and to be stored.
    Message,
    /// Each holds a connection or a response.
    Slow,
    /// Like `Slow`, for a request that has declared a long time, which does not count against this call.
    Long(CallId),
}

pub(super) fn text(error: impl ToString) -> String {
    error.to_string()
}

/// Whether its answer may hold the words of someone other than the caller.
fn reads_foreign_text(request: &Request) -> bool {
    match request {
        Request::Ask(question) => question.is_open || question.wants_all,
        Request::Reply { .. }
        | Request::Send { .. }
        | Request::Sleep(_)
        | Request::CallTool { .. } => false,
        _ => true,
    }
}

impl Instance<'_> {
    /// Storage is awaited here, so that writes keep their order whether or not a script awaits them.
    pub(super) async fn serve(
        &mut self,
        scope: &Scope,
        request: Request,
    ) -> Result<Served, String> {
        self.access().check(&request)?;
        if let Some(answer) = self.answer_on_standby(scope, &request).await? {
            return Ok(Served::Now(answer.into()));
        }
        self.has_foreign_text |= reads_foreign_text(&request);
        if matches!(
            request,
            Request::Kv(KvRequest::Get(_) | KvRequest::List { .. })
                | Request::File(FileRequest::Read(_) | FileRequest::ReadBytes(_))
        ) && self.ready.is_full()
        {
            return Err("too much has been read and not yet taken; await each read".to_owned());
        }
        match request {
            Request::Reply { place, draft } => self.reply(scope, &place, draft),
            Request::Send { to, draft } => self.send(scope, &to, draft).await,
            Request::Ask(question) => self.ask(scope, question).await,
            Request::Kv(request) => self.use_kv(request).await.map(Served::Now),
            Request::File(request) => self.use_files(request).await.map(Served::Now),
            Request::Schedule { job, time_ms, data, owner } => self
                .schedule(scope, (job, time_ms), data, owner)
                .await
                .map(|id| Served::Now(id.into())),
            Request::Unschedule(id) => {
                self.unschedule(&id).await.map(|was_there| Served::Now(was_there.into()))
            }
            Request::Sleep(span) => Ok(Served::Later(
                tokio::time::sleep(span).map(|()| Ok(Packet::default())).boxed(),
                Wait::Sleep,
            )),
            Request::Read(stream, amount) => self.read_stream(scope, stream, amount),
            slow => {
                self.check_room(scope)?;
                self.serve_slowly(scope, slow)
            }
        }
    }

    /// A request may take minutes, so one person's other calls get only half of the places.
    pub(super) fn check_room(&self, scope: &Scope) -> Result<(), String> {
        let user = |scope: &Scope| scope.origin.as_ref().map(|(_, user)| user.clone());
        let is_theirs = |other: &&Scope| {
            other.call != scope.call && user(scope).is_some() && user(other) == user(scope)
        };
        if self.waits.slow().count() >= MAX_SLOW_REQUESTS
            || self.waits.slow().filter(is_theirs).count() >= MAX_SLOW_REQUESTS / 2
        {
            return Err(format!(
                "at most {MAX_SLOW_REQUESTS} requests may run at a time, and half of them for one person"
            ));
        }
        Ok(())
    }

    fn serve_slowly(&mut self, scope: &Scope, request: Request) -> Result<Served, String> {
        let services = &self.host.services;
        let answer = match request {
            Request::Fetch(request) => return self.fetch(scope, request),
            Request::Download(reference) => self
                .download(scope, MediaSource::Posted(reference))?
                .map_ok(Packet::of_bytes)
                .boxed(),
            Request::StartTurn { chat, prompt } => self.start_turn(scope, &chat, prompt)?,
            Request::OneBot { action, params } => {
                self.spend_on_platform(scope, &action)?;
                services.onebot.as_ref().ok_or("QQ is not connected")?(action, params)
                    .map_ok(Packet::from)
                    .boxed()
            }
            Request::Telegram { method, params } => {
                self.spend_on_platform(scope, &method)?;
                services.telegram.as_ref().ok_or("Telegram is not connected")?(method, params)
                    .map_ok(Packet::from)
                    .boxed()
            }
            Request::Host { name, arguments } => {
                let function =
                    services.functions.get(&name).ok_or("there is no such function here")?;
                function(self.caller(scope), arguments).map_ok(Packet::from).boxed()
            }
            counted => {
                self.spend_request(scope)?;
                match counted {
                    Request::Avatar(user) => self.avatar(user),
                    Request::Recall(id) => self.recall(scope, id)?,
                    Request::History { chat, since_ms, limit } => {
                        self.history(&chat, since_ms, limit)?
                    }
                    Request::Render(card) => self.render(card)?,
                    Request::Llm { prompt, system } => {
                        self.ask_model(scope, vicky_core::Request::single(system, prompt))
                    }
                    Request::CallTool { place, name, arguments } => {
                        self.call_tool(scope, place, name, arguments)?
                    }
                    Request::Status => tokio::task::spawn_blocking(status::read)
                        .map_ok_or_else(|error| Err(text(error)), |it| Ok(it.into()))
                        .boxed(),
                    _ => return Err("the host failed".to_owned()),
                }
            }
        };
        Ok(Served::Later(answer, Wait::Slow))
    }

    fn call_tool(
        &mut self,
        scope: &Scope,
        place: Option<Place>,
        name: String,
        arguments: serde_json::Value,
    ) -> Result<Answer, String> {
        let caller = match place {
            Some(place) => {
                let caller = self.caller_at(&place, scope)?;
                self.stay_in_test(scope, Some(caller.conversation()))?;
                caller
            }
            None if self.may_be_anothers_code(scope) => {
                return Err("several people's calls await one promise, so `vicky.callTool` \
                            cannot tell whose this is; use `ctx.callTool`"
                    .to_owned());
            }
            None => self.caller(scope),
        };
        // Only for what follows: this call was decided on before its result.
        self.has_foreign_text = true;
        Ok(async move { Ok(caller.call_tool(&name, arguments).await.map_err(text)?.to_agent.into()) }.boxed())
    }

    /// The caller whom a request is charged to, for functions that are on no `ctx`.
    fn caller(&self, scope: &Scope) -> ToolContext {
        // Through a promise that both await, a member's code can go on in an admin's step.
        let has_company = self
            .calls
            .values()
            .filter_map(|it| it.call.caller.as_ref())
            .any(|it| !it.speaker().is_admin());
        let own = self
            .own_caller(scope.call, scope)
            .filter(|it| !it.speaker().is_admin() || !has_company || self.version.source.is_lua());
        // A job has no origin, and what it calls must stay in the test chat that it comes from.
        let in_test = || Some((scope.test_chat.clone()?, self.own_user()));
        own.unwrap_or_else(|| self.as_member(scope.origin.clone().or_else(in_test)))
    }

    /// A running call that waits for nothing of its own must be waiting for another's promise, and
    /// so goes on in that other's steps.
    fn may_be_anothers_code(&self, scope: &Scope) -> bool {
        let has_own_wait = |call: CallId| {
            let mut scopes =
                self.waits.scopes().chain(self.ready.scopes()).chain(self.timers.scopes());
            scopes.any(|scope| scope.call == call)
        };
        let is_another = |caller: &ToolContext| {
            scope.origin.as_ref().is_none_or(|(conversation, user)| {
                caller.conversation() != conversation || caller.user_id() != user
            })
        };
        !self.version.source.is_lua()
            && self.calls.iter().any(|(call, running)| {
                running.call.caller.as_ref().is_some_and(is_another) && !has_own_wait(*call)
            })
    }

    fn caller_at(&self, place: &Place, scope: &Scope) -> Result<ToolContext, String> {
        self.seal.check(place)?;
        let origin = (place.conversation.parse().map_err(text)?, place.user.as_str().into());
        Ok(self.own_caller(place.call, scope).unwrap_or_else(|| self.as_member(Some(origin))))
    }

    /// The person's own rights last as long as their call, and do not pass through a timer.
    fn own_caller(&self, call: CallId, scope: &Scope) -> Option<ToolContext> {
        let caller = self.calls.get(&call).filter(|_| !scope.is_background)?.call.caller.clone()?;
        if self.had_foreign_text() {
            caller.note_foreign_text();
        }
        Some(caller)
    }

    fn own_user(&self) -> UserId {
        format!("script:{}", self.version.source.name()).into()
    }

    pub(super) fn as_member(&self, origin: Option<(ConversationId, UserId)>) -> ToolContext {
        let own = || (ConversationId::console("scripts"), self.own_user());
        let (conversation, user) = origin.unwrap_or_else(own);
        let inbound = Inbound::new(conversation, Speaker::member(user), "");
        self.host.background_context(inbound.at(self.version.settings.zone.now()))
    }

    pub(super) fn spend_send(&mut self, scope: &Scope) -> Result<(), String> {
        let (limit, name) =
            (self.version.settings.limits.sends_per_minute, self.version.source.name());
        self.health.sends.spend_for(scope).then_some(()).ok_or_else(|| {
            let key = raised_by(name, "sendsPerMinute");
            format!("a script may send {limit} messages a minute, and half of them for one person; {key}")
        })
    }

    pub(super) fn spend_request(&mut self, scope: &Scope) -> Result<(), String> {
        let (limit, name) =
            (self.version.settings.limits.requests_per_minute, self.version.source.name());
        self.health.requests.spend_for(scope).then_some(()).ok_or_else(|| {
            let key = raised_by(name, "requestsPerMinute");
            format!("a script may make {limit} requests a minute, and half of them for one person; {key}")
        })
    }

    fn spend_on_platform(&mut self, scope: &Scope, action: &str) -> Result<(), String> {
        self.stay_in_test(scope, None)?;
        if action.starts_with("send") { self.spend_send(scope) } else { self.spend_request(scope) }
    }

    pub(super) async fn use_kv(&mut self, request: KvRequest) -> Result<Packet, String> {
        self.kv.serve(request, self.host.now().wall.timestamp_millis()).await
    }

    pub(super) async fn use_files(&mut self, request: FileRequest) -> Result<Packet, String> {
        let (services, name) = (&self.host.services, self.version.source.name());
        let all = services.files.as_ref().ok_or("there are no files here")?;
        let storage = self.version.storage(&*services.store).await.map_err(failed)?;
        let (root, quota, limits) =
            (storage.folder(all, name), self.version.quota(), &self.version.settings.limits);
        let largest = (limits.file_bytes, file_too_large("it", name, limits));
        tokio::task::spawn_blocking(move || files::serve(&root, quota, largest, request))
            .await
            .map_err(text)?
    }

    fn ask_model(&self, scope: &Scope, request: vicky_core::Request) -> Answer {
        let (caller, script) = (self.caller(scope), self.version.source.name().to_owned());
        let answer = async move {
            match caller.ask_model_for_script(&script, &request).await {
                Ok(answer) => Ok(answer.text.into()),
                Err(TurnError::Provider(error)) => {
                    tracing::error!("the script {script} asked the model in vain: {error}");
                    Err(format!("the request to the model failed ({:?})", error.kind()))
                }
                Err(error) => Err(format!("the model was not asked: {error}")),
            }
        };
        answer.boxed()
    }
}
