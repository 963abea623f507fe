//! Turns the agent's events into those of the API.

use std::sync::Arc;

use parking_lot::Mutex;

use vicky_core::{Content, Event as AgentEvent, Segment, Sink};

use crate::{
    events::{Attachment, Event},
    feed::Feed,
    run_records::{Run, Tokens},
};

/// The tool through which the model speaks when its text is hidden.
const REPLY_TOOL: &str = "reply";

/// Clones share their state.
#[derive(Clone)]
pub(crate) struct RunEventSink(Arc<Shared>);

struct Shared {
    feed: Arc<Feed>,
    run: Option<Arc<str>>,
    is_admins: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Whether the run's end is still to come.
    is_open: bool,
    has_begun: bool,
    /// The message that is being written.
    streamed: Option<String>,
    gathered: Gathered,
}

#[derive(Default)]
pub(crate) struct Gathered {
    pub(crate) said: Vec<String>,
    pub(crate) usage: Tokens,
    pub(crate) approvals: Vec<String>,
    pub(crate) truncated: bool,
    /// What the agent itself has said, which is most often why the run fails.
    pub(crate) notice: Option<String>,
}

impl RunEventSink {
    pub(crate) fn new(feed: Arc<Feed>, run: Option<&str>, is_admins: bool) -> Self {
        let state = Mutex::new(State { is_open: run.is_some(), ..State::default() });
        Self(Arc::new(Shared { feed, run: run.map(Into::into), is_admins, state }))
    }

    pub(crate) fn outside_a_run(feed: Arc<Feed>) -> Self {
        Self::new(feed, None, false)
    }

    pub(crate) fn add(&self, event: Event) {
        self.0.feed.add(self.0.run.clone(), self.0.is_admins, event);
    }

    fn tell(&self, state: &mut State, event: Event) {
        if state.is_open && !std::mem::replace(&mut state.has_begun, true) {
            self.add(Event::TurnStart);
        }
        self.add(event);
    }

    fn break_off(&self, state: &mut State) {
        if let Some(text) = state.streamed.take() {
            self.add(Event::MessageEnd { text, is_final: false, attachments: Vec::new() });
        }
    }

    fn write(&self, state: &mut State, role: &str, delta: String) {
        if state.streamed.is_none() {
            self.tell(state, Event::MessageStart { role: role.to_owned() });
        }
        state.streamed.get_or_insert_default().push_str(&delta);
        if !delta.is_empty() {
            self.add(Event::Text { delta });
        }
    }

    pub(crate) fn say(&self, role: &str, content: Content) {
        self.say_in_events(role, &content);
        if let Some(recorder) = &self.0.feed.recorder {
            recorder.note_message(self.0.run.as_deref(), role, &content);
        }
    }

    fn say_in_events(&self, role: &str, content: &Content) {
        let (mut state, text) = (self.0.state.lock(), content.to_string());
        let written = state.streamed.as_deref().filter(|_| role == "assistant");
        let rest = written.and_then(|it| text.trim().strip_prefix(it.trim())).map(str::to_owned);
        if rest.is_none() {
            self.break_off(&mut state);
        }
        self.write(&mut state, role, rest.unwrap_or_else(|| text.clone()));
        state.streamed = None;
        if state.is_open {
            state.gathered.said.push(text.clone());
        }
        let attachments = content.segments().iter().filter_map(attachment).collect();
        self.add(Event::MessageEnd { text, is_final: true, attachments });
    }

    /// The run with what it has said so far.
    pub(crate) fn so_far(&self, run: Run) -> Run {
        let Gathered { said, usage, approvals, .. } = &self.0.state.lock().gathered;
        Run { answer: said.join("\n\n"), usage: *usage, approvals: approvals.clone(), ..run }
    }

    /// Takes up what [`Self::so_far`] gave before a crash.
    pub(crate) fn restore(&self, Run { answer, usage, approvals, .. }: Run) {
        let said = Vec::from_iter((!answer.is_empty()).then_some(answer));
        self.0.state.lock().gathered = Gathered { said, usage, approvals, ..Gathered::default() };
    }

    pub(crate) fn gather(&self) -> Gathered {
        let mut state = self.0.state.lock();
        self.break_off(&mut state);
        state.is_open = false;
        std::mem::take(&mut state.gathered)
    }

    pub(crate) fn end(&self, run: Run) {
        if self.0.state.lock().has_begun {
            self.add(Event::TurnEnd);
        }
        run.error.clone().into_iter().for_each(|error| self.add(Event::Error { error }));
        self.add(Event::Done { run: Box::new(run) });
    }
}

fn attachment(segment: &Segment) -> Option<Attachment> {
    match segment.clone() {
        Segment::ImageUrl(url) => Some(Attachment::ImageUrl { url }),
        Segment::ImageData(data) => Some(Attachment::Image { data }),
        Segment::File { name, data, .. } => Some(Attachment::File { name, data }),
        Segment::Audio(data) => Some(Attachment::File { name: "audio".to_owned(), data }),
        Segment::Video(data) => Some(Attachment::File { name: "video".to_owned(), data }),
        _ => None,
    }
}

impl Sink for RunEventSink {
    fn emit(&self, event: AgentEvent) {
        let state = || self.0.state.lock();
        let event = match event {
            AgentEvent::Delta { text, .. } => return self.write(&mut state(), "assistant", text),
            AgentEvent::Reply { text, .. } => return self.say("assistant", text.into()),
            AgentEvent::ToolReply { tool, content, .. } => {
                return self.say(if tool == REPLY_TOOL { "assistant" } else { "tool" }, content);
            }
            AgentEvent::Notice { text, .. }
            | AgentEvent::Limited { text, .. }
            | AgentEvent::Failed { text, .. } => {
                let is_open = state().is_open;
                return if is_open {
                    state().gathered.notice = Some(text)
                } else {
                    self.say("program", text.into())
                };
            }
            AgentEvent::CutOff => return state().gathered.truncated = true,
            AgentEvent::Usage(usage) => return state().gathered.usage.add(usage),
            AgentEvent::ApprovalNeeded { code, text, .. } => {
                // This is for clients that have no buttons.
                self.say_in_events("program", &text.as_str().into());
                state().gathered.approvals.push(code.clone());
                Event::ApprovalNeeded { code, text }
            }
            AgentEvent::ToolStart { call_id, tool, arguments, .. } => {
                Event::ToolStart { tool_name: tool, tool_call_id: call_id, arguments }
            }
            AgentEvent::ToolProgress { call_id, tool, text, .. } => {
                Event::ToolProgress { tool_name: tool, tool_call_id: call_id, text }
            }
            AgentEvent::ToolEnd { call_id, tool, output, is_error, .. } => {
                Event::ToolEnd { tool_name: tool, tool_call_id: call_id, result: output, is_error }
            }
            AgentEvent::Think { text, .. } => return tracing::info!("the model thinks: {text}"),
            AgentEvent::Debug { text, .. } => return tracing::debug!("{text}"),
            _ => return,
        };
        let mut state = state();
        self.break_off(&mut state);
        self.tell(&mut state, event);
    }
}
