//! Takes what the agent says about one message to the outbox.

use std::{sync::Arc, sync::Weak};

use parking_lot::Mutex;
use tokio::time::Instant;
use vicky_core::{
    Account, Content, Event, Inbound, Language, LimitError, Occasion, Segment, Sink, Trace,
    TraceRecord, coordination::Duty,
};

use crate::{
    ActionError, breaker, chat_log::Logged, hub::Hub, markdown::to_chat_text, outbox::Letter,
};

/// The tool through which the model speaks when its text is hidden.
const REPLY_TOOL: &str = "reply";
/// From tools. The model's last word and a failure always go out.
pub(crate) const MAX_SENDS_PER_TURN: usize = 15;
const MAX_REMEMBERED: usize = 64;

pub(crate) struct ChatSink {
    case: Arc<Case>,
    came: Instant,
    /// Its sender seems to be a bot, and gets no answer from anything.
    is_mute: bool,
    spoken: Mutex<Spoken>,
}

#[derive(Clone, Copy, PartialEq)]
enum Weight {
    Capped,
    Failure,
    LastWord,
}

#[derive(Default)]
struct Spoken {
    has_answered: bool,
    /// What has been said since the model first called a tool. A command may repeat itself.
    in_turn: Option<Vec<Content>>,
    duty: Weak<Duty>,
}

/// Lasts until the handling of a message is over and its last answer has gone out.
struct Case {
    hub: Arc<Hub>,
    message: Arc<Logged>,
}

impl Case {
    fn note(&self, english: &'static str, chinese: &'static str) {
        self.trace().into_iter().for_each(|it| it.note(self.language().pick(english, chinese)));
    }

    fn trace(&self) -> Option<&Trace> {
        self.message.inbound.trace()
    }

    fn language(&self) -> Language {
        self.hub.config().language
    }

    fn note_delivery(&self, outcome: Result<(), ActionError>) {
        let Err(error) = outcome else { return self.note("Delivered.", "已送达。") };
        let verdict = match &error {
            ActionError::Offline => ("Not sent: QQ was not connected.", "未发送：QQ 未连接。"),
            ActionError::Expired(_) | ActionError::HandedOver => ("Not sent:", "未发送："),
            error if error.is_certain() => ("QQ refused it:", "QQ 拒绝发送："),
            _ => {
                ("Its delivery is unknown, so it is not sent again:", "不确定是否送达，不会重发：")
            }
        };
        let text = format!("{} {error}", self.language().pick(verdict.0, verdict.1));
        self.trace().into_iter().for_each(|it| it.note(text.clone()));
    }
}

impl Drop for Case {
    fn drop(&mut self) {
        let Some(trace) = self.trace().filter(|it| it.has_turn()).cloned() else { return };
        let (hub, record) = (Arc::clone(&self.hub), TraceRecord::of(&self.message.inbound));
        let save = async move {
            match hub.traces.save(&record).await {
                Ok(()) => trace.clear(),
                Err(error) => tracing::warn!("a turn's trace was not stored: {error}"),
            }
        };
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            self.hub.tasks.spawn_on(save, &runtime);
        }
    }
}

/// Whether `new` tells the chat nothing that `old` has not. A quote makes no difference.
fn repeats(new: &Content, old: &Content) -> bool {
    let words = |content: &Content| {
        let texts = content
            .segments()
            .iter()
            .filter_map(|it| if let Segment::Text(text) = it { Some(text.trim()) } else { None });
        texts.collect::<String>()
    };
    let is_covered = |it: &Segment| {
        matches!(it, Segment::Text(_) | Segment::Quote(_)) || old.segments().contains(it)
    };
    words(new) == words(old) && new.segments().iter().all(is_covered)
}

impl ChatSink {
    pub(crate) fn new(hub: &Arc<Hub>, message: Arc<Logged>, is_mute: bool) -> Self {
        let case = Arc::new(Case { hub: Arc::clone(hub), message });
        Self { case, came: Instant::now(), is_mute, spoken: Mutex::default() }
    }

    fn inbound(&self) -> &Inbound {
        &self.case.message.inbound
    }

    /// Models send through a tool and then say the same again, or do not stop sending.
    fn say(&self, content: Content, weight: Weight) {
        let (mut spoken, config) = (self.spoken.lock(), self.case.hub.config());
        if self.is_mute {
            return self.case.note("Not sent: the sender is paused.", "未发送：已暂停回应此人。");
        }
        if let Some(said) = &mut spoken.in_turn {
            if said.iter().any(|old| repeats(&content, old)) {
                return self
                    .case
                    .note("Not sent: the turn has said it already.", "未发送：本轮已经说过。");
            }
            if weight == Weight::Capped && config.limits_enabled && said.len() >= MAX_SENDS_PER_TURN
            {
                return self
                    .case
                    .note("Not sent: the turn has sent too much.", "未发送：本轮发送过多。");
            }
            said.extend((said.len() < MAX_REMEMBERED).then(|| content.clone()));
        }
        self.post(
            Letter::new(content)
                .concluding(spoken.duty.upgrade().filter(|_| weight == Weight::LastWord)),
        );
        let inbound = self.inbound();
        if !std::mem::replace(&mut spoken.has_answered, true)
            && config.limits_enabled
            && !config.is_admin(inbound.speaker.id.as_str())
            && inbound.occasion != Occasion::Reminder
            && self.case.hub.breaker.count(
                inbound,
                self.came,
                self.case.trace().is_some_and(Trace::has_turn),
            )
        {
            let (user, minutes) = (&inbound.speaker.id, breaker::PAUSE.as_secs() / 60);
            tracing::warn!(
                "{user} in {} seems to be a bot, and is not answered for {minutes} minutes",
                inbound.conversation
            );
            self.post(Letter::new(config.language.pick(
                format!("We have been at it without a break, so I will not answer {user} for {minutes} minutes."),
                format!("我们已经连续聊了很久，接下来 {minutes} 分钟我不再回应 {user}。"),
            ).into()));
        }
    }

    fn post(&self, letter: Letter) {
        let case = Arc::clone(&self.case);
        let letter = letter
            .from(&self.case.message.account)
            .then(move |outcome| case.note_delivery(outcome));
        if let Err(error) = self.case.hub.post(&self.inbound().conversation, letter) {
            tracing::warn!("{error}");
            self.case.note("Not sent: too many messages are waiting.", "未发送：排队的消息太多。");
        }
    }
}

impl Sink for ChatSink {
    fn emit(&self, event: Event) {
        let (chat, hub) = (&self.inbound().conversation, &self.case.hub);
        match event {
            Event::Think { text, .. } => tracing::info!("{chat} thinks: {text}"),
            Event::Debug { text, .. } => tracing::debug!("{chat}: {text}"),
            Event::Usage(usage) => tracing::debug!("{chat}: {usage:?}"),
            Event::ToolStart { tool, .. } => {
                tracing::debug!("{chat} calls {tool}");
                self.spoken.lock().in_turn.get_or_insert_default();
            }
            // After the person's answer, the same words are news again.
            Event::Listening => self.spoken.lock().in_turn.iter_mut().for_each(Vec::clear),
            Event::Reply { text, .. } => self.say(to_chat_text(&text).into(), Weight::LastWord),
            Event::ToolReply { tool, text, .. } if tool == REPLY_TOOL => {
                self.say(to_chat_text(&text).into(), Weight::Capped)
            }
            Event::Failed { id, text, cause, .. } => {
                self.say(text.into(), Weight::Failure);
                hub.alert(
                    &self
                        .case
                        .language()
                        .pick(format!("Error {id} in {chat}:"), format!("{chat} 出错（{id}）：")),
                    &cause,
                );
            }
            Event::Limited { limit, text, .. } => {
                self.say(text.into(), Weight::Failure);
                if let LimitError::Tokens(Account::Overall, tokens) = limit {
                    let headline = self
                        .case
                        .language()
                        .pick("Today's budget is used up.", "今天的总额度已用完。");
                    hub.alert(headline, &format!("limits.overall.tokensPerDay: {tokens}"));
                }
            }
            other => {
                other.into_chat_content().into_iter().for_each(|it| self.say(it, Weight::Capped))
            }
        }
    }

    fn entrusted(&self, duty: &Arc<Duty>) {
        self.spoken.lock().duty = Arc::downgrade(duty);
    }

    fn wants_deltas(&self) -> bool {
        false
    }
}
