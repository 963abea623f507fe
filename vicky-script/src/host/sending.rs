//! A script's messages: its replies, sends, questions and recalls, and the turns that it starts.

use std::{future::ready, sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use futures_util::{FutureExt, future::BoxFuture};
use serde::Serialize;
use serde_json::Value;
use sha2::{Digest, Sha256};
use vicky_core::{
    Admission, Content, ConversationId, Decision, Event, Inbound, MessageFilter, Segment,
    SendError, ToolContext, UserId, chats::ChatError, net::Hosts,
};

use super::{
    access::missing,
    calls::Scope,
    instance::Instance,
    manifest::Callee,
    messages::summary,
    requests::{Served, Wait, text},
    services::Answer,
};
use crate::{
    api::{Draft, HookEvent, MediaSource, Piece, media_segment},
    packet::Packet,
    pattern::Filter,
    protocol::{Place, Question},
    settings::file_too_large,
};

/// Someone is waiting for these, so a busy group's commands do not use up the script's sends.
const FREE_REPLIES_PER_CALL: u32 = 10;
/// While the database is down, a script goes on after this time, and its message waits in memory.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_ANSWER_FILTER_BYTES: usize = 1 << 20;
const MAX_DOWNLOADS_PER_MESSAGE: usize = 10;
/// An id reads `vicky-message:TIME-UNIQUE@CONVERSATION`, so that a recall knows where to look.
const ID_PREFIX: &str = "vicky-message:";

type Download = BoxFuture<'static, Result<Vec<u8>, String>>;
/// Hands a message on at once, and gives what is left to wait for.
type Sender = Box<dyn FnOnce(Content) -> BoxFuture<'static, Result<(), String>> + Send>;

/// A message that the script may send.
pub(super) enum Prepared {
    Ready(Content),
    Downloading(BoxFuture<'static, Result<Content, String>>),
}

impl Prepared {
    pub(super) async fn content(self) -> Result<Content, String> {
        match self {
            Self::Ready(content) => Ok(content),
            Self::Downloading(content) => content.await,
        }
    }

    /// A message that is ready goes before this returns, so that a script's messages keep their order
    /// whether or not it awaits them.
    fn send(self, id: &str, sender: Sender) -> BoxFuture<'static, Result<(), String>> {
        let id = id.to_owned();
        match self {
            Self::Ready(content) => sender(content.with_id(&id)),
            Self::Downloading(content) => {
                async move { sender(content.await?.with_id(&id)).await }.boxed()
            }
        }
    }
}

pub(super) fn is_message_id(text: &str) -> bool {
    text.starts_with(ID_PREFIX)
}

impl Instance<'_> {
    /// Checks a message, and begins to get its files.
    pub(super) fn prepare(
        &mut self,
        scope: &Scope,
        Draft(pieces): Draft,
    ) -> Result<Prepared, String> {
        let downloads = pieces.iter().filter(|piece| matches!(piece, Piece::Media { .. })).count();
        if downloads > MAX_DOWNLOADS_PER_MESSAGE {
            return Err(format!(
                "a message has at most {MAX_DOWNLOADS_PER_MESSAGE} files that must be downloaded"
            ));
        }
        if downloads > 0 {
            self.check_room(scope)?;
        }
        let mut segments: Vec<BoxFuture<'static, Result<Segment, String>>> = Vec::new();
        for piece in pieces {
            segments.push(match piece {
                Piece::Ready(segment) => {
                    // QQ would fetch a picture's address, and so carry whatever the script has put in it.
                    if let Segment::ImageUrl(url) = &segment && !self.access().is_trusted() {
                        self.access().hosts().check(url).map_err(|_| missing("an image from the web", "net: [HOST]"))?;
                    }
                    ready(Ok(segment)).boxed()
                }
                Piece::Media { kind, name, source } => {
                    let bytes = self.download(scope, source)?;
                    async move { Ok(media_segment(kind, &name, BASE64_STANDARD.encode(bytes.await?))) }.boxed()
                }
            });
        }
        let mut content = async {
            let mut all = Vec::new();
            for segment in segments {
                all.push(segment.await?);
            }
            Ok::<_, String>(Content::from(all))
        }
        .boxed();
        Ok(match (downloads == 0).then(|| (&mut content).now_or_never()).flatten() {
            Some(content) => Prepared::Ready(content?),
            None => Prepared::Downloading(content),
        })
    }

    pub(super) fn download(
        &mut self,
        scope: &Scope,
        source: MediaSource,
    ) -> Result<Download, String> {
        self.spend_request(scope)?;
        let sealed = match source {
            MediaSource::Posted(sealed) => sealed,
            MediaSource::Url(url) => {
                let mut web = self.web();
                // The operator's own scripts need no permission for a picture from the web either.
                if self.access().is_trusted() && web.hosts.check(&url).is_err() {
                    web.hosts = Hosts::public();
                }
                return Ok(async move { web.get(url).await }.boxed());
            }
        };
        let (describer, limits) = (&self.version.describer, self.version.settings.limits);
        let (reference, chats) = (describer.unseal(&sealed)?.to_owned(), describer.chats.clone());
        let too_large = file_too_large("the attachment", self.version.source.name(), &limits);
        let download = async move {
            let chats = chats.ok_or("there are no chats here")?;
            chats.download(&reference, limits.file_bytes).await.map_err(|error| match error {
                ChatError::TooLarge => too_large,
                ChatError::Failed(reason) => {
                    format!("the attachment cannot be downloaded: {reason}")
                }
            })
        };
        Ok(download.boxed())
    }

    pub(super) fn avatar(&self, user: String) -> Answer {
        let (chats, limit) =
            (self.host.services.chats.clone(), self.version.settings.limits.file_bytes);
        let download = async move {
            let Some(chats) = chats else { return Ok(Packet::default()) };
            let picture = chats.avatar(&user.as_str().into(), limit).await;
            let picture =
                picture.map_err(|error| format!("the avatar cannot be downloaded: {error}"))?;
            Ok(picture.map(Packet::of_bytes).unwrap_or_default())
        };
        download.boxed()
    }

    /// A job that runs again after a crash gives the same message the same id, so it is not sent twice.
    /// The id follows from the content, because the second run may well skip what the first has done.
    fn message_id(&mut self, scope: &Scope, chat: &str, content: &impl Serialize) -> String {
        let of_job = self.calls.get_mut(&scope.call).and_then(|running| {
            let job = &running.call.job.as_ref()?.id;
            let hash = hex::encode(
                Sha256::digest(rmp_serde::to_vec(&(chat, content)).ok()?).first_chunk::<8>()?,
            );
            let count = running.messages.entry(hash.clone()).or_default();
            *count += 1;
            Some(format!("{job}.{hash}.{count}"))
        });
        let random =
            || format!("{}-{:x}", self.host.now().wall.timestamp_millis(), fastrand::u64(..));
        format!("{ID_PREFIX}{}@{chat}", of_job.unwrap_or_else(random))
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
        // No rate holds for what people say in passing, as one does for their commands.
        if running.replies > FREE_REPLIES_PER_CALL
            || matches!(running.call.callee, Callee::Hears(_))
        {
            self.spend_send(scope)?;
        }
        Ok(caller)
    }

    pub(super) fn reply(
        &mut self,
        scope: &Scope,
        place: &Place,
        draft: Draft,
    ) -> Result<Served, String> {
        let id = self.message_id(scope, &place.conversation, &draft);
        let message = self.prepare(scope, draft)?;
        let wait = if matches!(message, Prepared::Ready(_)) { Wait::Message } else { Wait::Slow };
        let caller = self.running_caller(scope, place)?;
        let sender = match caller.filter(|it| !self.would_leave_test(scope, it.conversation())) {
            Some(caller) => Box::new(move |content| {
                caller.reply(content);
                async move {
                    tokio::time::timeout(FLUSH_TIMEOUT, caller.flush()).await.ok();
                    Ok(())
                }
                .boxed()
            }),
            None => self.late_replier(scope, place)?,
        };
        let sent = message.send(&id, sender);
        Ok(Served::Later(async move { sent.await.map(|()| id.into()) }.boxed(), wait))
    }

    /// The agent shows the hooks what a running call says. A later reply is an answer too.
    fn late_replier(&mut self, scope: &Scope, place: &Place) -> Result<Sender, String> {
        let user = UserId::from(place.user.as_str());
        let send = self.sender(scope, &place.conversation, Some(user.clone()))?;
        let is_from_review =
            matches!(scope.cause.callee(), Some(Callee::Hook(HookEvent::BeforeSend, _)));
        if is_from_review || !self.host.board.has_hooks(HookEvent::BeforeSend) {
            return Ok(send);
        }
        let context = self.as_member(Some((place.conversation.parse().map_err(text)?, user)));
        let hooks = Arc::clone(&self.host.hooks);
        Ok(Box::new(move |content| {
            let review = async move {
                match hooks.before_send(&context, &content).await {
                    Decision::Keep => send(content).await,
                    Decision::Change(changed) => send(content.replaced_by(changed)).await,
                    _vetoed => Ok(()),
                }
            };
            review.boxed()
        }))
    }

    pub(super) async fn send(
        &mut self,
        scope: &Scope,
        to: &str,
        draft: Draft,
    ) -> Result<Served, String> {
        let (id, message) = (self.message_id(scope, to, &draft), self.prepare(scope, draft)?);
        let is_ready = matches!(message, Prepared::Ready(_));
        let sent = message.send(&id, self.sender(scope, to, None)?);
        let answer = async move { sent.await.map(|()| id.into()) };
        // What the script stores next may say that it has sent this, even if it has not awaited it.
        if is_ready {
            answer.await.map(Served::Now)
        } else {
            Ok(Served::Later(answer.boxed(), Wait::Slow))
        }
    }

    fn would_leave_test(&self, scope: &Scope, to: &ConversationId) -> bool {
        scope.test_chat.is_some() && !self.host.services.is_test_chat(to)
    }

    /// For what would act in the chat `to`, or with none, on a platform.
    pub(super) fn stay_in_test(
        &self,
        scope: &Scope,
        to: Option<&ConversationId>,
    ) -> Result<(), String> {
        if to.map_or(scope.test_chat.is_some(), |to| self.would_leave_test(scope, to)) {
            return Err(
                "this was started in the test group, so it cannot reach a real chat".to_owned()
            );
        }
        Ok(())
    }

    /// Spends one of the script's sends. Where the script is off, the sender does nothing, since an
    /// error would cut a greeting to all groups short.
    fn sender(
        &mut self,
        scope: &Scope,
        to: &str,
        answering: Option<UserId>,
    ) -> Result<Sender, String> {
        let (to, name) = (to.parse::<ConversationId>().map_err(text)?, self.version.source.name());
        if !(self.host.services.scope)(name, &to) {
            tracing::debug!(target: "script", "[{name}] not sent, as it is off in {to}");
            return Ok(Box::new(|_| ready(Ok(())).boxed()));
        }
        self.spend_send(scope)?;
        if let Some(chats) =
            self.host.services.test_chats.as_ref().filter(|_| self.would_leave_test(scope, &to))
        {
            let on_held = Arc::clone(&chats.on_held);
            return Ok(Box::new(move |content| {
                on_held(to, content);
                ready(Ok(())).boxed()
            }));
        }
        let (messenger, flush) =
            (self.host.services.messenger.clone(), self.host.services.flush.clone());
        Ok(Box::new(move |content| {
            let sent = match (messenger, answering) {
                (Some(messenger), Some(user)) => messenger.answer(&to, &user, content),
                (Some(messenger), None) => messenger.send(&to, content),
                (None, _) => Err(SendError::Unreachable(to)),
            };
            let stored = async move {
                if let Some(flush) = flush.filter(|_| sent.is_ok()) {
                    tokio::time::timeout(FLUSH_TIMEOUT, flush()).await.ok();
                }
                sent.map_err(text)
            };
            stored.boxed()
        }))
    }

    pub(super) async fn ask(
        &mut self,
        scope: &Scope,
        question: Question,
    ) -> Result<Served, String> {
        let filter = answer_filter(&question).await?;
        let Question { place, draft, wait, wants_all, .. } = question;
        if draft.is_blank() || !self.calls.contains_key(&place.call) {
            self.access().check_listening()?;
        }
        let (message, agent) = (self.prepare(scope, draft)?, self.host.agent.clone());
        let (conversation, user) =
            (place.conversation.parse().map_err(text)?, place.user.as_str().into());
        let asker = match self.running_caller(scope, &place)? {
            Some(caller) => Ok(caller),
            None => Err(self.late_replier(scope, &place)?),
        };
        let for_listening = agent.clone();
        let put = move |content| match (asker, filter) {
            (Ok(caller), None) => (caller.ask(content), None),
            (Ok(caller), Some(filter)) => (caller.ask_where(content, filter), None),
            (Err(send), None) => {
                (for_listening.next_message(&conversation, &user), Some(send(content)))
            }
            (Err(send), Some(filter)) => (
                for_listening.next_message_where(&conversation, &user, filter),
                Some(send(content)),
            ),
        };
        let asked = match message {
            Prepared::Ready(content) => ready(Ok(put(content))).boxed(),
            Prepared::Downloading(content) => content.map(|content| content.map(put)).boxed(),
        };
        let describer = self.version.describer.clone();
        let answer = async move {
            let (next, sent) = asked.await?;
            if let Some(sent) = sent {
                sent.await?;
            }
            Ok(match tokio::time::timeout(wait, next).await.ok().flatten() {
                Some(message) if wants_all => describer.describe(&agent, &message).await.into(),
                heard => heard.map(|message| message.text).into(),
            })
        };
        Ok(Served::Later(answer.boxed(), Wait::Prompt(place.call)))
    }

    pub(super) fn recall(&self, scope: &Scope, id: String) -> Result<Answer, String> {
        let parts = id.strip_prefix(ID_PREFIX).and_then(|rest| {
            let (time, chat) = (rest.split_once('-')?.0, rest.split_once('@')?.1);
            Some((time.parse().ok()?, chat.parse::<ConversationId>().ok()?))
        });
        let (since_ms, chat) = parts.ok_or("recall takes the id that a send gave; for a person's message, use vicky.onebot or vicky.telegram")?;
        self.stay_in_test(scope, Some(&chat))?;
        let chats = self.host.services.chats.clone().ok_or("messages cannot be taken back here")?;
        Ok(async move { chats.recall(&chat, &id, since_ms).await.map(Packet::from).map_err(text) }
            .boxed())
    }

    /// A conversation in which the script is not switched off.
    fn own_chat(&self, chat: &str) -> Result<ConversationId, String> {
        let chat = chat.parse().map_err(text)?;
        if (self.host.services.scope)(self.version.source.name(), &chat) {
            Ok(chat)
        } else {
            Err(format!("the script is switched off in {chat}"))
        }
    }

    pub(super) fn history(
        &self,
        chat: &str,
        since_ms: i64,
        limit: usize,
    ) -> Result<Answer, String> {
        let (chat, chats, agent) =
            (self.own_chat(chat)?, self.host.services.chats.clone(), self.host.agent.clone());
        let read = async move {
            let Some(chats) = chats else { return Ok(Value::Array(Vec::new()).into()) };
            let messages = chats.history(&agent, &chat, since_ms, limit).await.map_err(text)?;
            Ok(Value::from_iter(messages.iter().map(summary)).into())
        };
        Ok(read.boxed())
    }

    pub(super) fn start_turn(
        &mut self,
        scope: &Scope,
        chat: &str,
        prompt: String,
    ) -> Result<Answer, String> {
        let (key, chat) = (self.message_id(scope, chat, &prompt), self.own_chat(chat)?);
        self.stay_in_test(scope, Some(&chat))?;
        self.spend_send(scope)?;
        let now = self.version.settings.zone.at(self.host.now().wall);
        let prompt = Inbound::from_script(chat.clone(), self.version.source.name(), prompt).at(now);
        let (agent, services) = (self.host.agent.clone(), &self.host.services);
        let Some(venue) = services.venue.clone() else {
            let messenger = services
                .messenger
                .clone()
                .ok_or_else(|| text(SendError::Unreachable(chat.clone())))?;
            let say = move |event: Event| {
                drop(event.into_chat_content().map(|content| messenger.send(&chat, content)))
            };
            drop(agent.receive(prompt, say));
            return Ok(ready(Ok(Packet::default())).boxed());
        };
        let start = async move {
            match agent.start_turn(prompt, key, &*venue).await.map_err(text)? {
                Admission::As(_) => Ok(Packet::default()),
                Admission::Later => Err(format!("the bot is offline, muted or paused in {chat}")),
                Admission::Refused => Err(text(SendError::NotAllowed(chat))),
                _ => Err(text(SendError::Unreachable(chat))),
            }
        };
        Ok(start.boxed())
    }
}

/// Gives none for a question that takes whatever its person says next.
async fn answer_filter(question: &Question) -> Result<Option<MessageFilter>, String> {
    let pattern = match question.pattern.clone() {
        Some(source) => {
            let built = tokio::task::spawn_blocking(move || {
                Filter::exact(&source, MAX_ANSWER_FILTER_BYTES)
            });
            Some(built.await.map_err(text)?.ok_or(
                "the `pattern` of a question must be short, and have no look-around or back-reference; check the rest in the answer",
            )?)
        }
        None if question.is_open => None,
        None => return Ok(None),
    };
    let user = (!question.is_open).then(|| question.place.user.clone());
    Ok(Some(Box::new(move |message| {
        user.as_ref().is_none_or(|user| user == message.speaker.id.as_str())
            && pattern.as_ref().is_none_or(|pattern| pattern.passes(&message.text) == Some(true))
    })))
}
