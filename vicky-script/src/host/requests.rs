//! Does what a script asks of the host.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use futures_util::FutureExt;
use serde_json::{Map, Value, json};
use vicky_core::{
    Content, ConversationId, Decision, Inbound, SendError, Speaker, ToolContext, TurnError, UserId,
    net::{FetchError, FetchRequest},
};

use super::{calls::Scope, files, instance::Instance, kv, manifest::Callee, services::Answer};
use crate::{
    api::HookEvent,
    protocol::{CallId, FileRequest, HttpRequest, KvRequest, Place, Request},
};

/// Someone is waiting for these, so a busy group's commands do not use up the script's sends.
const FREE_REPLIES_PER_CALL: u32 = 10;
const MAX_SLOW_REQUESTS: usize = 16;
/// While the database is down, a script goes on after this time, and its message waits in memory.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) enum Served {
    Now(Value),
    Later(Answer, Wait),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wait {
    Sleep,
    /// For a person, which does not count against this call.
    Prompt(CallId),
    /// For the `beforeSend` hooks.
    Review,
    /// Each holds a connection or a response.
    Slow,
}

fn text(error: impl ToString) -> String {
    error.to_string()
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
            return Ok(Served::Now(answer));
        }
        self.has_foreign_text |= !matches!(
            request,
            Request::Reply { .. }
                | Request::Send { .. }
                | Request::Sleep(_)
                | Request::Prompt { .. }
                | Request::CallTool { .. }
        );
        if matches!(
            request,
            Request::Kv(KvRequest::Get(_) | KvRequest::List(_))
                | Request::File(FileRequest::Read(_))
        ) && self.ready.is_full()
        {
            return Err("too much has been read and not yet taken; await each read".to_owned());
        }
        let slow = match request {
            Request::Reply { place, content } => {
                return Ok(match self.reply(scope, &place, content)? {
                    Some(review) => Served::Later(review, Wait::Review),
                    None => Served::Now(Value::Null),
                });
            }
            Request::Send { to, content } => {
                if let Some(send) = self.sender(scope, &to, None)? {
                    send(content)?;
                }
                // What the script stores next may say that it has sent this.
                if let Some(flush) = &self.host.services.flush {
                    tokio::time::timeout(FLUSH_TIMEOUT, flush()).await.ok();
                }
                return Ok(Served::Now(Value::Null));
            }
            Request::Kv(request) => return self.kv.serve(request).await.map(Served::Now),
            Request::File(request) => return self.use_files(request).await.map(Served::Now),
            Request::Prompt { place, content, wait } => {
                return self.prompt(scope, &place, content, wait);
            }
            Request::Sleep(span) => {
                return Ok(Served::Later(
                    tokio::time::sleep(span).map(|()| Ok(Value::Null)).boxed(),
                    Wait::Sleep,
                ));
            }
            _ if self.waits.count(Wait::Slow) >= MAX_SLOW_REQUESTS => {
                return Err(format!("at most {MAX_SLOW_REQUESTS} requests may run at a time"));
            }
            Request::Fetch(request) => self.fetch(scope, request)?,
            Request::Llm { prompt, system } => {
                self.spend_request(scope)?;
                self.ask_model(scope, vicky_core::Request::single(system, prompt))
            }
            Request::OneBot { action, params } => {
                if action.starts_with("send_") {
                    self.spend_send(scope)
                } else {
                    self.spend_request(scope)
                }?;
                self.host.services.onebot.as_ref().ok_or("QQ is not connected")?(action, params)
            }
            Request::CallTool { place, name, arguments } => {
                self.spend_request(scope)?;
                let caller = match place {
                    Some(place) => self.caller_at(&place, scope)?,
                    None if self.may_be_anothers_code(scope) => {
                        return Err(
                            "several people's calls await one promise, so `vicky.callTool` \
                                    cannot tell whose this is; use `ctx.callTool`"
                                .to_owned(),
                        );
                    }
                    None => self.caller(scope),
                };
                // Only for what follows: this call was decided on before its result.
                self.has_foreign_text = true;
                async move {
                    Ok(caller.call_tool(&name, arguments).await.map_err(text)?.to_agent.into())
                }
                .boxed()
            }
            Request::Host { name, arguments } => {
                self.host.services.functions.get(&name).ok_or("there is no such function here")?(
                    self.caller(scope),
                    arguments,
                )
            }
        };
        Ok(Served::Later(slow, Wait::Slow))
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
        own.unwrap_or_else(|| self.as_member(scope.origin.clone()))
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

    fn as_member(&self, origin: Option<(ConversationId, UserId)>) -> ToolContext {
        let own = || {
            (
                ConversationId::console("scripts"),
                UserId::from(format!("script:{}", self.version.source.name())),
            )
        };
        let (conversation, user) = origin.unwrap_or_else(own);
        let inbound = Inbound::new(conversation, Speaker::member(user), "");
        self.host.background_context(inbound.at(self.version.settings.zone.now()))
    }

    fn running_caller(
        &mut self,
        scope: &Scope,
        place: &Place,
    ) -> Result<Option<ToolContext>, String> {
        self.seal.check(place)?;
        let Some(running) = self.calls.get_mut(&place.call) else { return Ok(None) };
        running.replies += 1;
        let caller = running.call.caller.clone();
        if running.replies > FREE_REPLIES_PER_CALL {
            self.spend_send(scope)?;
        }
        Ok(caller)
    }

    /// Gives what is left to do, if hooks have to see the reply first.
    fn reply(
        &mut self,
        scope: &Scope,
        place: &Place,
        content: Content,
    ) -> Result<Option<Answer>, String> {
        if let Some(caller) = self.running_caller(scope, place)? {
            caller.reply(content);
            return Ok(None);
        }
        let user = UserId::from(place.user.as_str());
        let Some(send) = self.sender(scope, &place.conversation, Some(user.clone()))? else {
            return Ok(None);
        };
        // The agent shows the hooks what a running call says. A later reply is an answer too.
        let is_from_review =
            matches!(scope.cause.callee(), Some(Callee::Hook(HookEvent::BeforeSend, _)));
        if is_from_review || !self.host.board.has_hooks(HookEvent::BeforeSend) {
            return send(content).map(|()| None);
        }
        let context = self.as_member(Some((place.conversation.parse().map_err(text)?, user)));
        let hooks = std::sync::Arc::clone(&self.host.hooks);
        let review = async move {
            match hooks.before_send(&context, &content).await {
                Decision::Keep => send(content)?,
                Decision::Change(changed) => send(changed)?,
                _vetoed => {}
            }
            Ok(Value::Null)
        };
        Ok(Some(review.boxed()))
    }

    fn prompt(
        &mut self,
        scope: &Scope,
        place: &Place,
        question: Content,
        wait: Duration,
    ) -> Result<Served, String> {
        if question.is_blank() || !self.calls.contains_key(&place.call) {
            self.access().check_listening()?;
        }
        let (review, next) = match self.running_caller(scope, place)? {
            Some(caller) => (None, caller.ask(question)),
            None => {
                let review = self.reply(scope, place, question)?;
                let conversation = place.conversation.parse().map_err(text)?;
                (review, self.host.agent.next_message(&conversation, &place.user.as_str().into()))
            }
        };
        let answer = async move {
            if let Some(review) = review {
                review.await?;
            }
            let heard = tokio::time::timeout(wait, next).await;
            Ok(heard.ok().flatten().map(|message| message.text).into())
        };
        Ok(Served::Later(answer.boxed(), Wait::Prompt(place.call)))
    }

    /// Spends one of the script's sends, and gives the function that makes it. Gives none where the
    /// script is off, since an error would cut a greeting to all groups short.
    fn sender(
        &mut self,
        scope: &Scope,
        to: &str,
        answering: Option<UserId>,
    ) -> Result<Option<impl FnOnce(Content) -> Result<(), String> + use<>>, String> {
        let to = to.parse::<ConversationId>().map_err(text)?;
        if !(self.host.services.scope)(self.version.source.name(), &to) {
            tracing::debug!(target: "script", "[{}] not sent, as it is off in {to}", self.version.source.name());
            return Ok(None);
        }
        self.spend_send(scope)?;
        let messenger = self.host.services.messenger.clone();
        Ok(Some(move |content| {
            let sent = match (messenger, answering) {
                (Some(messenger), Some(user)) => messenger.answer(&to, &user, content),
                (Some(messenger), None) => messenger.send(&to, content),
                (None, _) => Err(SendError::Unreachable(to)),
            };
            sent.map_err(text)
        }))
    }

    fn spend_send(&mut self, scope: &Scope) -> Result<(), String> {
        let limit = self.version.settings.limits.sends_per_minute;
        self.health.sends.spend_for(scope).then_some(()).ok_or_else(|| {
            format!("a script may send {limit} messages a minute, and half of them for one person")
        })
    }

    fn spend_request(&mut self, scope: &Scope) -> Result<(), String> {
        let limit = self.version.settings.limits.requests_per_minute;
        self.health.requests.spend_for(scope).then_some(()).ok_or_else(|| {
            format!("a script may make {limit} requests a minute, and half of them for one person")
        })
    }

    pub(super) async fn use_files(&mut self, request: FileRequest) -> Result<Value, String> {
        let services = &self.host.services;
        let all = services.files.as_ref().ok_or("there are no files here")?;
        let storage = self.version.storage(&*services.store).await.map_err(kv::failed)?;
        let root = storage.folder(all, self.version.source.name());
        let quota = self.version.settings.limits.stored_bytes;
        tokio::task::spawn_blocking(move || files::serve(&root, quota, request))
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

    fn fetch(&mut self, scope: &Scope, request: HttpRequest) -> Result<Answer, String> {
        let explain = |error: FetchError| match error {
            FetchError::NotAllowed(host) => {
                format!("fetch needs {host:?} in the script's `permissions.net`")
            }
            other => format!("fetch: {other}"),
        };
        let hosts = self.access().hosts();
        hosts.check(request.url.trim()).map_err(explain)?;
        self.spend_request(scope)?;
        if let Some(simulation) = &self.host.services.simulation {
            let page = simulation.page(&request)?;
            return Ok(std::future::ready(Ok(response(
                request.url,
                page.status,
                Vec::new(),
                page.body.as_bytes(),
            )))
            .boxed());
        }
        let client = self.host.services.web.clone().ok_or("there is no network here")?;
        let mut sent = FetchRequest::get(request.url);
        (sent.method, sent.headers, sent.body) =
            (request.method, request.headers, request.body.into());
        sent.proxy.clone_from(&self.version.settings.proxy);
        let answer = async move {
            let got = client.fetch(sent, &hosts).await.map_err(explain)?;
            Ok(response(got.url, got.status, got.headers, &got.body))
        };
        Ok(answer.boxed())
    }
}

/// The preludes make the body's methods of `text` and `base64`.
fn response(url: String, status: u16, headers: Vec<(String, String)>, body: &[u8]) -> Value {
    json!({
        "ok": (200..300).contains(&status),
        "status": status,
        "url": url,
        "headers": Map::from_iter(headers.into_iter().map(|(name, value)| (name, value.into()))),
        "text": String::from_utf8_lossy(body).trim_start_matches('\u{feff}'),
        "base64": str::from_utf8(body).is_err().then(|| BASE64_STANDARD.encode(body)),
    })
}
