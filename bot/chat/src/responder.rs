//! Turns what the agent says about one message into rows of the outbox.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;
use vicky_core::{
    Account, Content, Ending, Event, Inbound, Language, LimitError, Occasion, Segment, Text, Texts,
    Trace, TraceRecord, TurnError, async_trait,
    coordination::{Phase, Responder, Tag},
    forgetting::Forgetting,
};

use crate::{
    breaker,
    components::Components,
    erasing::LaterErasings,
    log::Entry,
    losses::Loss,
    markdown::to_chat_text,
    message::Address,
    outbox::{Draft, Outcome},
    platform::Platform,
    tools::is_why,
    wake::Verdict,
};

/// The tool through which the model speaks when its text is hidden.
const REPLY_TOOL: &str = "reply";
/// For tools other than [`REPLY_TOOL`]. The model's own words and the agent's notices always go out.
pub(crate) const MAX_SENDS_PER_TURN: usize = 15;
const MAX_REMEMBERED: usize = 64;
const MIN_TYPING_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) struct ChatResponder {
    history: Arc<MessageHistory>,
    platform: Arc<Platform>,
    place: Address,
    /// The message's key in the inbox.
    key: String,
    came: Instant,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    has_answered: bool,
    /// What has been said since the model first called a tool. A command may repeat itself.
    said_in_turn: Option<Vec<Content>>,
    typing: Option<AbortOnDropHandle<()>>,
}

/// What became of a message. Once its handling is over and its last answer has gone out, this is
/// dropped, and then it goes to the chat log or, after a turn, to the archive of traces.
struct MessageHistory {
    components: Arc<Components>,
    entry: Arc<Entry>,
    /// It is taken when this is dropped.
    erasings: Option<LaterErasings>,
}

impl MessageHistory {
    fn trace(&self) -> Option<&Trace> {
        self.entry.inbound.trace()
    }

    fn language(&self) -> Language {
        self.components.settings.now().language
    }

    fn note(&self, note: Text) {
        if let Some(trace) = self.trace() {
            trace.note(note(&self.language().texts()));
        }
    }

    fn note_delivery(&self, outcome: &Outcome) {
        if let Some(trace) = self.trace() {
            trace.note(outcome.in_words(self.language()));
        }
    }
}

impl Drop for MessageHistory {
    fn drop(&mut self) {
        let Some(mut erasings) = self.erasings.take() else { return };
        let Some(earlier) = erasings.take() else { return };
        let (components, entry) = (Arc::clone(&self.components), Arc::clone(&self.entry));
        // In a flood, the chat log's memory may have let go of the entry before the erasing.
        match earlier.iter().find_map(|forgetting| entry.without(forgetting)) {
            Some(rest) => components.log.supersede(&entry, rest),
            None => components.log.save(&entry),
        }
        let Some(trace) = self.trace().filter(|trace| trace.has_turn()).cloned() else { return };
        let save = async move {
            let _paused = components.erasings.pause().await;
            let Some(later) = erasings.take() else { return };
            let now_ms = chrono::Utc::now().timestamp_millis();
            let erase = |record: TraceRecord, it: &Arc<Forgetting>| record.without(it, now_ms);
            let record = earlier.iter().chain(&later).try_fold(entry.record().0, erase);
            if let Some(record) = record.filter(|_| !entry.is_erased())
                && let Err(error) = components.traces.save(&record).await
            {
                return tracing::warn!("a turn's trace was not stored: {error}");
            }
            trace.clear();
        };
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            self.components.trace_writes.spawn_on(save, &runtime);
        }
    }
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

impl ChatResponder {
    pub(crate) fn new(
        components: &Arc<Components>,
        platform: &Arc<Platform>,
        entry: Arc<Entry>,
        place: Address,
        key: &str,
    ) -> Self {
        let erasings = Some(components.erasings.follow(&entry.inbound.conversation));
        let components = Arc::clone(components);
        Self {
            history: Arc::new(MessageHistory { components, entry, erasings }),
            platform: Arc::clone(platform),
            place,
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

    fn draft_of_markdown(&self, text: String) -> Draft {
        if !self.platform.adapter.capabilities().formats_markdown {
            return Draft::new(to_chat_text(&text).into());
        }
        let mut draft = Draft::new(text.into());
        draft.payload.is_markdown = true;
        draft
    }

    /// Models send through a tool and then say the same again, or do not stop sending.
    fn may_say(&self, content: &Content, is_capped: bool) -> bool {
        if self.history.entry.verdict().is_silenced() {
            self.history.note(Texts::why_not_sent_silenced);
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
            self.history.note(Texts::why_not_sent_capped);
            let cause = settings.language.texts().loss_send_cap(MAX_SENDS_PER_TURN);
            self.components().losses.count(Loss::new(&self.inbound().conversation, 1, &cause));
            return false;
        }
        said.extend((said.len() < MAX_REMEMBERED).then(|| content.clone()));
        true
    }

    fn say(&self, mut draft: Draft, tag: Tag, is_capped: bool) {
        if draft.payload.content.is_blank() || !self.may_say(&draft.payload.content, is_capped) {
            return;
        }
        let is_asked = self.inbound().occasion != Occasion::Reminder;
        let is_from_turn = !matches!(tag.phase, Phase::MessageHooks | Phase::Command);
        draft.key = tag.name.map(|name| format!("{} {name}", self.key));
        draft.is_urgent = is_from_turn || draft.payload.approval_code.is_some();
        draft.payload.is_joinable = is_asked && tag.phase == Phase::Command && !draft.is_urgent;
        let is_urgent = draft.is_urgent;
        self.add(draft);
        if is_asked && !std::mem::replace(&mut self.state.lock().has_answered, true) {
            self.count_answer(is_urgent);
        }
    }

    fn add(&self, mut draft: Draft) {
        let history = Arc::clone(&self.history);
        draft.on_outcome = Some(Box::new(move |outcome| history.note_delivery(outcome)));
        draft.payload.is_unlogged = is_why(&self.history.entry);
        draft.payload.is_joinable &= !draft.payload.is_unlogged;
        draft.payload.thread.clone_from(&self.place.thread);
        draft.payload.asker = Some(self.inbound().speaker.id.to_string());
        // The stored chat log has no reminders, so after a restart `/why` would not find one.
        if self.history.entry.verdict() != Verdict::Reminder {
            draft.payload.question.clone_from(&self.inbound().id);
        }
        let chat = &self.inbound().conversation;
        self.components().outbox.add(&self.platform, chat, &self.place.account, draft);
    }

    /// Tells the bot-loop breaker of the first answer, and the chat if that starts a pause.
    fn count_answer(&self, is_urgent: bool) {
        let (inbound, settings) = (self.inbound(), self.components().settings.now());
        let is_turn = self.history.trace().is_some_and(Trace::has_turn);
        if !settings.limits_enabled
            || settings.is_admin(&self.platform.ids, &inbound.speaker.id)
            || !self.components().breaker.count(inbound, self.came, is_turn)
        {
            return;
        }
        let (user, minutes) = (&inbound.speaker.id, breaker::PAUSE.as_secs() / 60);
        let chat = &inbound.conversation;
        tracing::warn!(
            "{user} in {chat} seems to be a bot, and is not answered for {minutes} minutes"
        );
        let notice = settings.language.texts().limit_bot_loop(minutes, user);
        self.add(Draft { is_urgent, ..Draft::new(notice.into()) });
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
                // After the person's answer, the same words are news again.
                if let Some(said) = &mut state.said_in_turn {
                    said.clear();
                }
            }
            Event::Reply { text, .. } => self.say(self.draft_of_markdown(text), tag, false),
            Event::ToolReply { tool, text, .. } if tool == REPLY_TOOL => {
                self.say(self.draft_of_markdown(text), tag, false);
            }
            Event::ToolReply { content, .. } => self.say(Draft::new(content), tag, true),
            Event::ApprovalNeeded { code, text, .. } => {
                let mut draft = Draft::new(text.into());
                draft.payload.approval_code = Some(code);
                self.say(draft, tag, false);
            }
            Event::Failed { id, text, cause, .. } => {
                self.say(Draft::new(text.into()), tag, false);
                alerts.alert(&self.history.language().texts().alert_error(chat, id), &cause);
            }
            Event::Limited { limit, text, .. } => {
                self.say(Draft::new(text.into()), tag, false);
                if let LimitError::Tokens(Account::Overall, tokens) = limit {
                    let language = self.history.language();
                    let headline = language.texts().alert_budget_used_up();
                    alerts.alert(headline, &format!("limits.overall.tokensPerDay: {tokens}"));
                }
            }
            other => {
                if let Some(content) = other.into_chat_content() {
                    self.say(Draft::new(content), tag, false);
                }
            }
        }
    }

    fn queues_messages(&self) -> bool {
        true
    }

    fn hooks_decided(&self, text: Option<&str>) {
        self.history.entry.set_screened(text);
        self.components().log.save(&self.history.entry);
    }

    fn turn_began(&self) {
        let lasts = self.platform.adapter.capabilities().typing_lasts;
        let Some(lasts) = lasts.filter(|_| self.inbound().occasion == Occasion::Asked) else {
            return;
        };
        let (adapter, place) = (Arc::clone(&self.platform.adapter), self.place.clone());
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
        self.components().outbox.flush().await;
    }

    async fn conclude(&self, _outcome: &Result<Ending, TurnError>) -> Option<String> {
        self.state.lock().typing = None;
        None
    }
}
