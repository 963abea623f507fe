//! The one place where the mode decides what a person sees.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

use crate::{
    conversation::Receipt,
    coordination::{Phase, Responder, Tag},
    event::{Event, Sink},
    inbound::Inbound,
    settings::Settings,
    trace::{Trace, TraceStep},
};

/// The [name](Tag::name) of a command's answer, of its failure, and of the notice that its outcome is unknown.
pub(crate) const COMMAND_ANSWER: &str = "command";
/// The name of a turn's last text, and of its failure.
const TURN_ANSWER: &str = "answer";

/// Who gets the events of a message.
pub(crate) enum Recipient {
    Sink(Box<dyn Sink>),
    Responder(Arc<dyn Responder>),
}

impl Recipient {
    pub(crate) fn sink(sink: impl Sink) -> Self {
        Self::Sink(Box::new(sink))
    }
}

enum ForReview {
    Event(Event, Tag),
    /// Is answered once all events before it have been reviewed.
    Barrier(oneshot::Sender<()>),
}

pub(crate) struct Output {
    recipient: Recipient,
    /// The phase that the message is in, and how many events it has named so far.
    phase: Mutex<(Phase, u32)>,
    /// The receipts of rows that the message has added to the inbox, which a flush waits for.
    receipts: Mutex<Vec<(Receipt, String)>>,
    trace: Option<Trace>,
    is_awaited: bool,
    shows_text: AtomicBool,
    think: bool,
    debug: bool,
    has_spoken: AtomicBool,
    /// While hooks review messages, all events wait here, and so keep their order.
    for_review: Mutex<Option<mpsc::UnboundedSender<ForReview>>>,
}

impl Output {
    pub(crate) fn new(recipient: Recipient, settings: &Settings, inbound: &Inbound) -> Self {
        let Settings { think, debug, .. } = *settings;
        let shows_text = AtomicBool::new(settings.mode.emit_agent_text);
        Self {
            recipient,
            phase: Mutex::default(),
            receipts: Mutex::default(),
            trace: inbound.trace.clone(),
            is_awaited: inbound.occasion.is_awaited(),
            shows_text,
            think,
            debug,
            has_spoken: AtomicBool::new(false),
            for_review: Mutex::default(),
        }
    }

    pub(crate) fn enter(&self, phase: Phase) {
        let mut current = self.phase.lock();
        if current.0 != phase {
            *current = (phase, 0);
        }
    }

    /// For events that are the same in every mode.
    pub(crate) fn emit(&self, event: Event) {
        self.emit_named(event, None);
    }

    /// Emits the event with which a command or a turn ends.
    pub(crate) fn emit_last(&self, event: Event) {
        let name = match self.phase.lock().0 {
            Phase::Command => Some(COMMAND_ANSWER.to_owned()),
            Phase::Turn => Some(TURN_ANSWER.to_owned()),
            _ => None,
        };
        self.emit_named(event, name);
    }

    pub(crate) fn emit_named(&self, event: Event, name: Option<String>) {
        let mut tag = Tag { phase: self.phase.lock().0, name };
        if event.chat_text().is_some() {
            self.has_spoken.store(true, Ordering::Relaxed);
            tag.name = tag.name.or_else(|| self.name_for_hook());
        }
        let for_review = self.for_review.lock().clone();
        match for_review.filter(|queue| !queue.is_closed()) {
            Some(queue) => drop(queue.send(ForReview::Event(event, tag))),
            None => self.deliver(event, tag),
        }
    }

    /// Hooks run again after a crash, so what they say is numbered.
    fn name_for_hook(&self) -> Option<String> {
        let (phase, count) = &mut *self.phase.lock();
        let hook = match phase {
            Phase::MessageHooks => "message",
            Phase::BeforeTurnHooks => "beforeTurn",
            Phase::AfterTurnHooks => "afterTurn",
            Phase::Command | Phase::Turn => return None,
        };
        *count += 1;
        Some(format!("{hook}.{count}"))
    }

    pub(crate) fn emit_unreviewed(&self, event: Event) {
        let phase = self.phase.lock().0;
        self.deliver(event, Tag { phase, name: None });
    }

    /// Has the next flush wait for `receipt`, and tell the chat `failure` if the row is refused.
    pub(crate) fn flush_after(&self, receipt: Receipt, failure: String) {
        self.receipts.lock().push((receipt, failure));
    }

    /// Returns once all that was emitted so far would outlast a crash.
    pub(crate) async fn flush(&self) {
        let Recipient::Responder(responder) = &self.recipient else { return };
        let for_review = self.for_review.lock().clone();
        if let Some(queue) = for_review {
            let (barrier, reviewed) = oneshot::channel();
            queue.send(ForReview::Barrier(barrier)).ok();
            drop(queue);
            reviewed.await.ok();
        }
        let receipts = std::mem::take(&mut *self.receipts.lock());
        for (receipt, text) in receipts {
            if let Err(error) = receipt.await {
                tracing::error!("a sub-agent cannot be started in the background: {error}");
                self.emit_unreviewed(Event::Notice { text });
            }
        }
        responder.flush().await;
    }

    /// Like [`Output::flush`], for a hook that reviews messages, which cannot wait for the review.
    pub(crate) async fn flush_unreviewed(&self) {
        if let Recipient::Responder(responder) = &self.recipient {
            responder.flush().await;
        }
    }

    fn deliver(&self, event: Event, tag: Tag) {
        if let Some((trace, text)) = self.trace.as_ref().zip(event.chat_text()) {
            let text = text.to_owned();
            trace.add(match &event {
                Event::Reply { .. } => TraceStep::Said { tool: None, text },
                Event::ToolReply { tool, .. } => TraceStep::Said { tool: Some(tool.clone()), text },
                _ => TraceStep::Notice { text },
            });
        }
        match &self.recipient {
            Recipient::Sink(sink) => sink.emit(event),
            Recipient::Responder(responder) => responder.emit(event, tag),
        }
    }

    /// Runs `work`, and lets out only what `review` makes of its events.
    pub(crate) async fn reviewing<'a, T>(
        &self,
        work: impl Future<Output = T>,
        review: impl Fn(Event) -> BoxFuture<'a, Option<Event>>,
    ) -> T {
        let (queue, mut events) = mpsc::unbounded_channel();
        *self.for_review.lock() = Some(queue);
        let work = async { (work.await, self.for_review.lock().take()).0 };
        let pass_on = async {
            while let Some(next) = events.recv().await {
                match next {
                    ForReview::Event(event, tag) => {
                        if let Some(event) = review(event).await {
                            self.deliver(event, tag);
                        }
                    }
                    ForReview::Barrier(reviewed) => drop(reviewed.send(())),
                }
            }
        };
        tokio::join!(work, pass_on).0
    }

    /// See [`Responder::describe_chat`].
    pub(crate) async fn describe_chat(&self) -> Option<String> {
        let Recipient::Responder(responder) = &self.recipient else { return None };
        responder.describe_chat().await
    }

    pub(crate) fn shows_text(&self) -> bool {
        self.shows_text.load(Ordering::Relaxed)
    }

    /// A model that takes no tools cannot call `reply`, so hiding its text would leave it mute.
    pub(crate) fn show_text_for_lack_of_tools(&self) {
        self.shows_text.store(true, Ordering::Relaxed);
    }

    pub(crate) fn wants_deltas(&self) -> bool {
        let is_wanted = match &self.recipient {
            Recipient::Sink(sink) => sink.wants_deltas(),
            Recipient::Responder(responder) => responder.wants_deltas(),
        };
        self.shows_text() && is_wanted && self.for_review.lock().is_none()
    }

    /// Whether the person would be left waiting if the turn ended now with no text.
    pub(crate) fn owes_answer(&self) -> bool {
        self.is_awaited && self.shows_text() && !self.has_spoken.load(Ordering::Relaxed)
    }

    /// The text with which the model ends its turn.
    pub(crate) fn answer(&self, text: String) {
        if self.shows_text() {
            return self.emit_last(Event::Reply { text });
        }
        self.trace.iter().for_each(|trace| trace.add(TraceStep::Hidden));
        self.think(&text);
    }

    /// The report of a turn that was stopped. No mode hides it from someone who has asked.
    pub(crate) fn wrap_up(&self, text: String) {
        if self.is_awaited { self.emit_last(Event::Reply { text }) } else { self.think(&text) }
    }

    pub(crate) fn think(&self, text: &str) {
        if self.think && !text.trim().is_empty() {
            self.emit(Event::Think { text: text.to_owned() });
        }
    }

    pub(crate) fn debug(&self, line: impl FnOnce() -> String) {
        if self.debug {
            self.emit(Event::Debug { text: line() });
        }
    }
}
