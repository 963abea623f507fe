//! Turns what the agent says about one message into rows of the outbox.

use std::{sync::Arc, time::Duration};

use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared, ready},
};
use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;
use vicky_core::{
    Account, Content, Ending, Event, Inbound, LimitError, Occasion, Segment, Texts, Trace,
    TurnError, async_trait,
    coordination::{Phase, Responder, Tag},
};

use crate::{
    answers::AnswerWriter, breaker, components::Components, ids::is_test_chat, log::Entry,
    losses::Loss, markdown::Markdown, message::Address, message_history::MessageHistory,
    outbox::Payload, platform::Platform,
};

/// The tool through which the model speaks when its text is hidden.
const REPLY_TOOL: &str = "reply";
/// For tools other than [`REPLY_TOOL`]. The model's own words and the agent's notices always go out.
pub(crate) const MAX_SENDS_PER_TURN: usize = 15;
const MAX_REMEMBERED: usize = 64;
const MIN_TYPING_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) struct ChatResponder {
    history: Arc<MessageHistory>,
    writer: Arc<AnswerWriter>,
    /// The message's key in the inbox.
    key: String,
    came: Instant,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    has_answered: bool,
    /// Whether a tool or a command has waited for the person's next message.
    has_listened: bool,
    /// What has been said since the model first called a tool. A command may repeat itself.
    said_in_turn: Option<Vec<Content>>,
    typing: Option<AbortOnDropHandle<()>>,
    /// Ends once all that was said is in the outbox, if something has had to wait for a picture or a name.
    writing: Option<Shared<BoxFuture<'static, ()>>>,
}

/// Whether `new` tells the chat nothing that `old` has not. A quote makes no difference.
fn repeats(new: &Content, old: &Content) -> bool {
    let words = |content: &Content| {
        String::from_iter(content.segments().iter().filter_map(|segment| match segment {
            Segment::Text(text) => Some(text.trim()),
            _ => None,
        }))
    };
    let is_covered = |segment: &Segment| {
        matches!(segment, Segment::Text(_) | Segment::Quote(_)) || old.segments().contains(segment)
    };
    words(new) == words(old) && new.segments().iter().all(is_covered)
}

/// In a backlog, what a turn says goes before the answers of commands and hooks.
fn is_of_turn(tag: &Tag) -> bool {
    !matches!(tag.phase, Phase::MessageHooks | Phase::Command)
}

impl ChatResponder {
    pub(crate) fn new(
        components: &Arc<Components>,
        platform: &Arc<Platform>,
        entry: Arc<Entry>,
        place: Address,
        key: &str,
    ) -> Self {
        let (components, platform) = (Arc::clone(components), Arc::clone(platform));
        Self {
            history: Arc::new(MessageHistory::new(Arc::clone(&components), entry)),
            writer: Arc::new(AnswerWriter { components, platform, place }),
            key: key.to_owned(),
            came: Instant::now(),
            state: Mutex::default(),
        }
    }

    fn inbound(&self) -> &Inbound {
        &self.history.entry.inbound
    }

    fn components(&self) -> &Components {
        &self.history.components
    }

    /// Models send through a tool and then say the same again, or do not stop sending.
    fn may_say(&self, content: &Content, is_capped: bool) -> bool {
        if self.history.entry.verdict().is_silenced() {
            self.history.note_withheld(Texts::why_not_sent_silenced);
            return false;
        }
        let mut state = self.state.lock();
        let Some(said) = &mut state.said_in_turn else { return true };
        if said.iter().any(|old| repeats(content, old)) {
            self.history.note(Texts::why_not_sent_repeated);
            return false;
        }
        let settings = self.components().settings.now();
        if is_capped && settings.limits_enabled && said.len() >= MAX_SENDS_PER_TURN {
            self.history.note_withheld(Texts::why_not_sent_capped);
            let cause = settings.language.texts().loss_send_cap(MAX_SENDS_PER_TURN);
            self.components().losses.count(Loss::new(&self.inbound().conversation, 1, &cause));
            return false;
        }
        said.extend((said.len() < MAX_REMEMBERED).then(|| content.clone()));
        true
    }

    fn say(&self, payload: Payload, tag: Tag, is_capped: bool) {
        if !payload.content.is_blank() && self.may_say(&payload.content, is_capped) {
            let is_request = payload.approval_code.is_some();
            let is_urgent = is_request || is_of_turn(&tag);
            let is_joinable = tag.phase == Phase::Command && !is_request;
            self.answer(ready(vec![Payload { is_joinable, ..payload }]).boxed(), tag, is_urgent);
        }
    }

    fn say_markdown(&self, text: String, tag: Tag) {
        let answer = Markdown::parse(text);
        let content = Content::from(answer.text());
        if !content.is_blank() && self.may_say(&content, false) {
            let (writer, is_urgent) = (Arc::clone(&self.writer), is_of_turn(&tag));
            self.answer(async move { writer.write(answer).await }.boxed(), tag, is_urgent);
        }
    }

    /// In a rush, many people get such a notice. They share messages, so each line says whom it is for.
    fn say_limit(&self, text: &str, tag: Tag) {
        let payload = self.addressed(text);
        if self.may_say(&payload.content, false) {
            self.answer(ready(vec![Payload { is_joinable: true, ..payload }]).boxed(), tag, false);
        }
    }

    /// A notice that, in a group, starts with a mention of the speaker.
    fn addressed(&self, text: &str) -> Payload {
        let Inbound { conversation, speaker, occasion, .. } = self.inbound();
        if conversation.group_id().is_none() || occasion.is_own() {
            return Payload::of(text);
        }
        Payload::of(vec![
            Segment::Mention(speaker.id.to_string()),
            Segment::Text(format!(" {text}")),
        ])
    }

    fn answer(&self, messages: BoxFuture<'static, Vec<Payload>>, tag: Tag, is_urgent: bool) {
        self.add(messages, tag.name, is_urgent);
        let Inbound { conversation, occasion, .. } = self.inbound();
        if *occasion == Occasion::Unasked {
            self.components().joining_in.note_spoken(conversation);
        }
        if !occasion.is_own() && !std::mem::replace(&mut self.state.lock().has_answered, true) {
            self.count_answer(is_urgent);
        }
    }

    /// Adds the messages to the outbox at once if it can, and in any case after all earlier ones.
    fn add(
        &self,
        messages: BoxFuture<'static, Vec<Payload>>,
        name: Option<String>,
        is_urgent: bool,
    ) {
        let (history, writer) = (Arc::clone(&self.history), Arc::clone(&self.writer));
        let key = name.map(|name| format!("{} {name}", self.key));
        let mut state = self.state.lock();
        let earlier = state.writing.take();
        let place = if state.has_listened { self.place_in_dialogue() } else { None };
        let add = async move {
            let messages = messages.await;
            if let Some(earlier) = earlier {
                earlier.await;
            }
            for (index, payload) in messages.into_iter().enumerate() {
                let key = key
                    .as_ref()
                    .map(|key| if index == 0 { key.clone() } else { format!("{key}+{index}") });
                let place = place.as_ref().unwrap_or(&writer.place);
                let draft = history.draft(payload, place, key, is_urgent);
                let chat = &history.entry.inbound.conversation;
                history.components.outbox.add(&writer.platform, chat, &writer.place.account, draft);
            }
        };
        let mut add = add.boxed();
        if (&mut add).now_or_never().is_none() {
            state.writing = Some(tokio::spawn(add).map(drop).boxed().shared());
        }
    }

    /// A platform may take only a few replies to each message. So once the person has been asked
    /// something, what follows replies to their latest message.
    fn place_in_dialogue(&self) -> Option<Address> {
        let (AnswerWriter { components, platform, place }, asked) = (&*self.writer, self.inbound());
        let last =
            components.log.last_place_of(&platform.ids, &asked.conversation, &asked.speaker.id)?;
        (last.account == place.account && last.thread == place.thread).then_some(last)
    }

    /// Tells the bot-loop breaker of the first answer, and the chat if that starts a pause.
    fn count_answer(&self, is_urgent: bool) {
        let (inbound, settings) = (self.inbound(), self.components().settings.now());
        let is_turn = self.history.trace().is_some_and(Trace::has_turn);
        if !settings.limits_enabled
            || settings.is_admin(&self.writer.platform.ids, &inbound.speaker.id)
            || !self.components().breaker.count(inbound, self.came, is_turn)
        {
            return;
        }
        let (user, minutes) = (&inbound.speaker.id, breaker::PAUSE.as_secs() / 60);
        let chat = &inbound.conversation;
        tracing::warn!(
            "{user} in {chat} seems to be a bot, and is not answered for {minutes} minutes"
        );
        let notice = self.addressed(&settings.language.texts().limit_bot_loop(minutes));
        self.add(ready(vec![notice]).boxed(), None, is_urgent);
    }
}

#[async_trait]
impl Responder for ChatResponder {
    fn emit(&self, event: Event, tag: Tag) {
        let (chat, alerts) = (&self.inbound().conversation, &self.components().alerts);
        match event {
            Event::Think { text, .. } => tracing::info!("{chat} thinks: {text}"),
            Event::Debug { text, .. } => tracing::debug!("{chat}: {text}"),
            Event::Usage(usage) => tracing::debug!("{chat}: {usage:?}"),
            Event::ToolStart { tool, .. } => {
                tracing::debug!("{chat} calls {tool}");
                self.state.lock().said_in_turn.get_or_insert_default();
            }
            Event::Listening => {
                let mut state = self.state.lock();
                state.typing = None;
                state.has_listened = true;
                // After the person's answer, the same words are news again.
                if let Some(said) = &mut state.said_in_turn {
                    said.clear();
                }
            }
            Event::Reply { text, .. } => self.say_markdown(text, tag),
            Event::ToolReply { tool, text, .. } if tool == REPLY_TOOL => {
                self.say_markdown(text, tag);
            }
            Event::ToolReply { content, .. } => self.say(Payload::of(content), tag, true),
            Event::ApprovalNeeded { code, text, .. } => {
                self.say(Payload { approval_code: Some(code), ..Payload::of(text) }, tag, false);
            }
            Event::Failed { id, text, cause, .. } => {
                self.say(Payload::of(text), tag, false);
                if !is_test_chat(chat) {
                    alerts.alert(&self.history.language().texts().alert_error(chat, id), &cause);
                }
            }
            Event::Limited { limit, text, .. } => {
                self.say_limit(&text, tag);
                if let LimitError::Tokens(Account::Overall, tokens) = limit
                    && !is_test_chat(chat)
                {
                    let language = self.history.language();
                    let headline = language.texts().alert_budget_used_up();
                    alerts.alert(headline, &format!("limits.overall.tokensPerDay: {tokens}"));
                }
            }
            other => {
                if let Some(content) = other.into_chat_content() {
                    self.say(Payload::of(content), tag, false);
                }
            }
        }
    }

    fn queues_messages(&self) -> bool {
        true
    }

    async fn describe_chat(&self) -> Option<String> {
        let (AnswerWriter { components, platform, place }, texts) =
            (&*self.writer, self.history.language().texts());
        Some(components.directory.describe(platform, place, texts).await)
    }

    fn hooks_decided(&self, text: Option<&str>) {
        self.history.entry.set_screened(text);
        self.components().log.save(&self.history.entry);
    }

    fn turn_began(&self) {
        let lasts = self.writer.platform.adapter.capabilities().typing_lasts;
        let Some(lasts) = lasts.filter(|_| self.inbound().occasion == Occasion::Asked) else {
            return;
        };
        let (adapter, place) =
            (Arc::clone(&self.writer.platform.adapter), self.writer.place.clone());
        let keep_typing = async move {
            loop {
                let pause = tokio::time::sleep(lasts.max(MIN_TYPING_INTERVAL));
                tokio::join!(adapter.show_typing(&place), pause);
            }
        };
        self.state.lock().typing = Some(AbortOnDropHandle::new(tokio::spawn(keep_typing)));
    }

    /// This also waits for what scripts and tools have sent to other chats meanwhile.
    async fn flush(&self) {
        let writing = self.state.lock().writing.clone();
        if let Some(writing) = writing {
            writing.await;
        }
        self.components().outbox.flush().await;
    }

    async fn conclude(&self, _outcome: &Result<Ending, TurnError>) -> Option<String> {
        self.state.lock().typing = None;
        None
    }
}
