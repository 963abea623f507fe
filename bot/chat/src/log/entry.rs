//! One message in the chat log.

use std::{
    borrow::Cow,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use chrono::{DateTime, FixedOffset, TimeDelta};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use vicky_core::{
    Inbound, Occasion, Speaker, TraceOutcome, TraceRecord, TraceStep, TraceSummary,
    coordination::ChatLogRow, forgetting::recordable,
};

use super::answer::{Addressee, Answer};
use crate::{
    ids::Ids,
    message::{Address, OWN_NAME, Part},
    settings::ChatSettings,
    wake::Verdict,
};

const MAX_CHARS: usize = 4000;
/// Enough for `/why` to find a message from a chat that has not asked for the bot.
const MAX_CHARS_UNHEARD: usize = 40;
const MAX_PARTS: usize = 16;
/// The notice of an upload and its message arrive well within this time of each other.
const MAX_NOTICE_GAP: TimeDelta = TimeDelta::minutes(1);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Source {
    Heard,
    /// The agent has not been given it, or nobody in the chat has said it.
    Unheard,
    Own,
}

/// What the hooks have made of a message.
#[derive(Clone, PartialEq)]
enum Screening {
    /// They have not seen it yet, or have seen it on another node.
    Pending,
    Passed,
    Reworded(String),
    Withheld,
    /// It has been forgotten, and this entry has neither its words nor its sender's name.
    Erased,
    /// An erasing has put another entry in its place.
    Superseded,
}

/// What the model may be given of a message.
pub(crate) struct Readable<'a> {
    pub(crate) text: String,
    pub(crate) parts: &'a [Part],
    /// Whether its sender has not written these words.
    pub(crate) is_foreign: bool,
}

struct State {
    verdict: Verdict,
    screening: Screening,
    /// How it has fared, once it is concluded. Chatter has none, which saves memory.
    summary: Option<Box<TraceSummary>>,
    /// Whether its handling is over, and its answers have gone out.
    is_concluded: bool,
}

pub(crate) struct Entry {
    /// With its trace, and its text cut. That text is from before the hooks, so it is never shown.
    pub(crate) inbound: Inbound,
    pub(crate) account: String,
    /// Those that its text does not stand for.
    pub(crate) parts: Vec<Part>,
    /// For a message of the bot's: whom it answers.
    pub(crate) addressees: Vec<Addressee>,
    state: Mutex<State>,
    /// For an entry from the store, which has no trace: its steps, and whether a turn followed them.
    stored_steps: Option<(Vec<TraceStep>, bool)>,
    /// Whether its handling has begun in this process.
    pub(crate) is_opened: AtomicBool,
    /// Whether its pictures, files and forwards have gone to the model.
    pub(crate) is_shown: AtomicBool,
    /// Whether `get_messages` has given it.
    pub(crate) is_read: AtomicBool,
    /// Whether it waits for the next write.
    pub(super) is_unsaved: AtomicBool,
}

/// The body of a stored row. Released data must stay readable: only add to it.
#[derive(Serialize, Deserialize)]
struct Body {
    speaker: Speaker,
    sent_at: DateTime<FixedOffset>,
    account: String,
    verdict: Verdict,
    /// What the hooks have let through.
    text: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    parts: Vec<Part>,
    /// The notes after the verdict, and the ending.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    steps: Vec<TraceStep>,
    /// Whether the archive of traces has the whole story.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    has_turn: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_foreign: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    addressees: Vec<Addressee>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_erased: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    summary: Option<Box<TraceSummary>>,
}

fn unless_ignored(summary: TraceSummary) -> Option<Box<TraceSummary>> {
    (summary != TraceSummary::default()).then(|| Box::new(summary))
}

const WITHHELD: &str = "[withheld]";

/// `has_arrived` is none if nobody can tell.
pub(super) fn note_lost_answer(
    row: &mut ChatLogRow,
    has_arrived: Option<bool>,
    note: Cow<'static, str>,
) {
    let Ok(mut body) = serde_json::from_str::<Body>(&row.body) else { return };
    let trace = vicky_core::Trace::default();
    trace.note_sent(has_arrived, note);
    body.summary.get_or_insert_default().outcome = trace.summary(true).outcome;
    body.steps.extend(trace.steps());
    row.body = serde_json::to_string(&body).unwrap_or_default();
}

fn start_of(text: &str, max_chars: usize) -> &str {
    if text.len() <= max_chars {
        return text;
    }
    let end = text.char_indices().nth(max_chars).and_then(|(end, _)| text.get(..end));
    end.unwrap_or(text)
}

impl Entry {
    pub(crate) fn new(
        mut inbound: Inbound,
        account: String,
        verdict: Verdict,
        mut parts: Vec<Part>,
    ) -> Self {
        let is_ignored =
            !verdict.is_heard() && verdict != Verdict::Own && inbound.occasion == Occasion::Asked;
        // It has the whole text, which no erasing would reach.
        inbound.original = None;
        let max_chars = if is_ignored { MAX_CHARS_UNHEARD } else { MAX_CHARS };
        let kept = start_of(recordable(&inbound.text), max_chars);
        if kept != inbound.text {
            inbound.text = kept.to_owned();
        }
        parts.retain(|part| !is_ignored && !part.is_words());
        parts.truncate(MAX_PARTS);
        parts.shrink_to_fit();
        let screening =
            if verdict == Verdict::Own { Screening::Passed } else { Screening::Pending };
        Self {
            inbound,
            account,
            parts,
            addressees: Vec::new(),
            state: Mutex::new(State { verdict, screening, summary: None, is_concluded: false }),
            stored_steps: None,
            is_opened: false.into(),
            is_shown: false.into(),
            is_read: false.into(),
            is_unsaved: false.into(),
        }
    }

    /// A message that the bot has just sent.
    pub(crate) fn own(
        ids: &Ids,
        to: Address,
        id: Option<String>,
        Answer { text, addressees }: Answer,
        now: DateTime<FixedOffset>,
    ) -> Self {
        let speaker = Speaker::member(ids.user(&to.account)).named(OWN_NAME);
        let mut inbound = Inbound::new(ids.conversation(&to.chat), speaker, text).at(now);
        inbound.id = id;
        Self { addressees, ..Self::new(inbound, to.account, Verdict::Own, Vec::new()) }
    }

    pub(super) fn answer(&self) -> Answer {
        Answer { text: self.inbound.text.clone(), addressees: self.addressees.clone() }
    }

    /// The same message of the bot's, with what an erasing has left of it.
    pub(super) fn with_answer(&self, Answer { text, addressees }: Answer) -> Self {
        if text.is_empty() {
            return self.erased();
        }
        let mut inbound = self.inbound.clone();
        inbound.text = text;
        Self { addressees, ..Self::new(inbound, self.account.clone(), Verdict::Own, Vec::new()) }
    }

    /// An entry that only says that the message was there.
    pub(crate) fn erased(&self) -> Self {
        let Inbound { conversation, speaker, sent_at, id, .. } = &self.inbound;
        let speaker = Speaker::member(speaker.id.clone()).named("");
        let mut inbound = Inbound::new(conversation.clone(), speaker, "").at(*sent_at);
        inbound.id.clone_from(id);
        let mut entry = Self::new(inbound, self.account.clone(), self.verdict(), Vec::new());
        entry.state.get_mut().screening = Screening::Erased;
        entry
    }

    pub(crate) fn is_erased(&self) -> bool {
        matches!(self.state.lock().screening, Screening::Erased | Screening::Superseded)
    }

    pub(super) fn set_superseded(&self) {
        self.state.lock().screening = Screening::Superseded;
    }

    pub(crate) fn verdict(&self) -> Verdict {
        self.state.lock().verdict
    }

    /// Sets the verdict, and tells the trace.
    pub(crate) fn set_verdict(&self, verdict: Verdict, settings: &ChatSettings, ids: &Ids) {
        self.state.lock().verdict = verdict;
        if let Some(trace) = self.inbound.trace().filter(|_| verdict != Verdict::PossibleReply) {
            trace.note(verdict.in_words(settings.language, settings.settings_key(ids)));
        }
    }

    pub(crate) fn source(&self) -> Source {
        match self.verdict() {
            Verdict::Own => Source::Own,
            verdict if verdict.is_heard() => Source::Heard,
            _ => Source::Unheard,
        }
    }

    /// Notes which text the hooks have let through, if any.
    pub(crate) fn set_screened(&self, text: Option<&str>) {
        if self.is_erased() {
            return;
        }
        self.state.lock().screening = match text.map(|it| start_of(recordable(it), MAX_CHARS)) {
            Some(text) if text == self.inbound.text => Screening::Passed,
            Some(text) => Screening::Reworded(text.to_owned()),
            None => Screening::Withheld,
        };
    }

    pub(crate) fn is_screened(&self) -> bool {
        self.state.lock().screening != Screening::Pending
    }

    /// Gives none if a hook has stopped the message, or might. Of a message that a hook has
    /// reworded, only the new words are given.
    pub(crate) fn readable(&self, has_hooks: bool) -> Option<Readable<'_>> {
        if let Screening::Reworded(text) = &self.state.lock().screening {
            return Some(Readable { text: text.clone(), parts: &[], is_foreign: true });
        }
        let parts = self.readable_parts(has_hooks)?;
        Some(Readable { text: self.inbound.text.clone(), parts, is_foreign: self.inbound.foreign })
    }

    /// Its parts, if the hooks have let it through as it was.
    pub(crate) fn readable_parts(&self, has_hooks: bool) -> Option<&[Part]> {
        match &self.state.lock().screening {
            Screening::Passed => Some(&self.parts),
            Screening::Pending if !has_hooks => Some(&self.parts),
            _ => None,
        }
    }

    pub(crate) fn has_id(&self, id: &str) -> bool {
        self.inbound.id.as_deref() == Some(id)
    }

    pub(super) fn file_names(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().filter_map(|part| match part {
            Part::File(file) => Some(file.name.as_str()),
            _ => None,
        })
    }

    /// Whether both tell of one upload. On QQ, a notice and its message give the file different ids,
    /// and the message may give no size.
    pub(super) fn has_same_upload(&self, other: &Self) -> bool {
        self.inbound.speaker.id == other.inbound.speaker.id
            && (self.inbound.sent_at - other.inbound.sent_at).abs() <= MAX_NOTICE_GAP
            && self.file_names().any(|name| other.file_names().any(|other| other == name))
    }

    /// Has the flags of `other` hold for this entry, which takes its place.
    pub(super) fn inherit(&self, other: &Self) {
        self.is_shown.store(other.is_shown.load(Relaxed), Relaxed);
        self.is_read.store(other.is_read.load(Relaxed), Relaxed);
    }

    /// The message as the hooks have left it, with its steps. Also says whether the archive of
    /// traces has more of them.
    pub(crate) fn record(&self) -> (TraceRecord, bool) {
        let mut record = TraceRecord::of(&self.inbound);
        match &self.state.lock().screening {
            Screening::Reworded(text) => record.text.clone_from(text),
            Screening::Withheld | Screening::Erased | Screening::Superseded => {
                WITHHELD.clone_into(&mut record.text)
            }
            Screening::Pending | Screening::Passed => {}
        }
        let Some((steps, has_turn)) = &self.stored_steps else {
            let is_archived = record.steps.is_empty();
            return (record, is_archived);
        };
        record.steps.extend(steps.iter().cloned());
        (record, *has_turn)
    }

    /// How it has fared, if all that has been said to it arrives.
    fn expected_summary(&self) -> TraceSummary {
        let state = self.state.lock();
        match self.inbound.trace().filter(|_| !state.is_concluded) {
            Some(trace) => trace.summary(self.inbound.addressed && state.verdict.wakes()),
            None => state.summary.as_deref().cloned().unwrap_or_default(),
        }
    }

    /// How it has fared so far.
    pub(crate) fn summary(&self) -> TraceSummary {
        let mut summary = self.expected_summary();
        if self.is_under_way()
            && matches!(summary.outcome, TraceOutcome::Answered | TraceOutcome::Command)
        {
            summary.outcome = TraceOutcome::Running;
        }
        summary
    }

    /// Whether this process is handling it, or has yet to send an answer to it.
    pub(crate) fn is_under_way(&self) -> bool {
        self.is_opened.load(Relaxed) && !self.state.lock().is_concluded
    }

    /// Keeps how it has fared, because its steps are about to move to the archive.
    pub(crate) fn conclude(&self) -> TraceSummary {
        let summary = self.expected_summary();
        let mut state = self.state.lock();
        (state.summary, state.is_concluded) = (unless_ignored(summary.clone()), true);
        summary
    }

    /// The steps that the stored log has. After a turn, they are those that came after its trace.
    pub(crate) fn stored_steps(&self) -> Vec<TraceStep> {
        self.stored_steps.as_ref().map(|(steps, _)| steps.clone()).unwrap_or_default()
    }

    /// Gives none for a message that has no id, or whose place another entry has taken.
    pub(super) fn to_row(&self) -> Option<ChatLogRow> {
        if self.state.lock().screening == Screening::Superseded {
            return None;
        }
        let Inbound { conversation, id, speaker, sent_at, .. } = &self.inbound;
        let mut steps = self.inbound.trace().map(|trace| trace.steps()).unwrap_or_default();
        // The steps of a turn are cleared once they are in the archive.
        let has_turn = self.inbound.trace().is_some_and(|it| steps.is_empty() || it.has_turn());
        // The first step is the verdict. Other kinds hold text that the hooks have not passed.
        steps.drain(..if has_turn { steps.len() } else { steps.len().min(1) });
        steps.retain(|step| {
            matches!(
                step,
                TraceStep::Note { .. } | TraceStep::Sent { .. } | TraceStep::Ended { .. }
            )
        });
        let readable = self.readable(true);
        let body = Body {
            speaker: speaker.clone(),
            sent_at: *sent_at,
            account: self.account.clone(),
            verdict: self.verdict(),
            parts: readable.as_ref().map(|readable| readable.parts.to_vec()).unwrap_or_default(),
            is_foreign: readable.as_ref().is_some_and(|readable| readable.is_foreign),
            text: readable.map(|readable| readable.text),
            steps,
            has_turn,
            addressees: self.addressees.clone(),
            is_erased: self.is_erased(),
            summary: unless_ignored(self.expected_summary()),
        };
        Some(ChatLogRow {
            conversation: conversation.clone(),
            id: id.clone()?,
            time_us: sent_at.timestamp_micros(),
            body: serde_json::to_string(&body).ok()?,
        })
    }

    pub(super) fn from_row(row: ChatLogRow, settings: &ChatSettings) -> Option<Self> {
        let body: Body = serde_json::from_str(&row.body).ok()?;
        let Body { speaker, sent_at, account, verdict, text, parts, steps, has_turn, .. } = body;
        let screening = match text {
            _ if body.is_erased => Screening::Erased,
            Some(_) => Screening::Passed,
            None => Screening::Withheld,
        };
        let trace = vicky_core::Trace::default();
        trace.note(verdict.in_words(settings.language, ""));
        let mut inbound =
            Inbound::new(row.conversation, speaker, text.as_deref().unwrap_or(WITHHELD))
                .at(sent_at)
                .addressed(verdict.wakes())
                .traced(trace);
        (inbound.id, inbound.foreign) = (Some(row.id), body.is_foreign);
        let mut entry = Self::new(inbound, account, verdict, parts);
        *entry.state.get_mut() =
            State { verdict, screening, summary: body.summary, is_concluded: true };
        (entry.stored_steps, entry.addressees) = (Some((steps, has_turn)), body.addressees);
        Some(entry)
    }
}
