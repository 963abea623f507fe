//! Makes one turn of the messages that one person sends in quick succession.
//!
//! The first message of such a burst takes the turn. The rows of the others stay open until that
//! turn is over, so after a crash the same messages are merged again.

use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use super::{
    job::{Job, Outcome},
    list::{List, Stage},
    routing::MAX_MESSAGE_CHARS,
    row::SavedBurst,
};
use crate::{
    agent::ending::Ending, attachments, history::MergedMessage, inbound::Inbound, text::cut,
    trace::TraceStep,
};

const MAX_PAUSE: Duration = Duration::from_secs(60);
const MAX_MESSAGES: usize = 21;
/// However long someone goes on typing, they are answered after this many pauses' time.
const MAX_PAUSES: u32 = 5;

/// Only one person's messages are merged, because a turn acts with one person's rights.
pub(super) struct Burst {
    /// Each message, with the key of its row.
    messages: Vec<(Inbound, Option<String>)>,
    last_arrival: Instant,
    state: State,
}

enum State {
    Open,
    /// It was closed before a crash, and waits for the rows with these keys.
    Restoring(Vec<String>),
    Closed,
}

impl Burst {
    fn new(state: State) -> Self {
        Self { messages: Vec::new(), last_arrival: Instant::now(), state }
    }

    /// It exists before its first message is routed, because a slow hook may have put that one last.
    pub(super) fn restoring(keys: Vec<String>) -> Self {
        Self::new(State::Restoring(keys))
    }

    fn takes(&self, key: Option<&String>) -> bool {
        match &self.state {
            State::Open => self.messages.len() < MAX_MESSAGES,
            State::Restoring(keys) => key.is_some_and(|key| keys.contains(key)),
            State::Closed => false,
        }
    }

    /// After a crash, a follow-up can come twice: from its row, and as a copy that has no row.
    fn add(&mut self, inbound: &Inbound, key: Option<&String>) {
        // A platform may give two messages the same id, so two with rows are never copies.
        let is_copy = |(known, known_key): &(Inbound, Option<String>)| {
            known.id.is_some() && known.id == inbound.id && known_key.is_some() != key.is_some()
        };
        match self.messages.iter_mut().find(|message| is_copy(message)) {
            Some((_, known_key)) => *known_key = known_key.take().or_else(|| key.cloned()),
            None => self.messages.push((inbound.clone(), key.cloned())),
        }
        self.last_arrival = Instant::now();
    }

    pub(super) fn is_restoring(&self) -> bool {
        matches!(self.state, State::Restoring(_))
    }

    /// Whether it was saved with another row than the one with `key`.
    pub(super) fn had_other_row(&self, key: &str) -> bool {
        matches!(&self.state, State::Restoring(keys) if keys.iter().any(|other| other != key))
    }

    /// Removes the messages for whose ids `goes` holds, and says whether there were any.
    pub(super) fn take_back(&mut self, goes: &dyn Fn(&str) -> bool) -> bool {
        let count = self.messages.len();
        self.messages.retain(|(inbound, _)| !inbound.id.as_deref().is_some_and(goes));
        self.messages.len() < count
    }
}

impl Job {
    fn key(&self) -> Option<String> {
        self.row.as_ref().map(|row| row.key.clone())
    }

    /// A message that was stored while `settle` was zero may have begun a turn with no saved burst.
    /// If it were merged after a restart, it would not find that turn in the history.
    fn skips_debounce(&self) -> bool {
        self.row.as_ref().is_some_and(|row| row.skips_debounce)
    }

    /// Adds the message to its speaker's open burst, and says whether there was one with room.
    pub(super) async fn join_burst(&self) -> bool {
        let (inbound, key) = (&self.exchange.inbound, self.key());
        // A message that has closed a burst of its own may have begun its turn.
        if self.progress().is_some_and(|progress| progress.burst.is_some()) {
            return false;
        }
        let may_join = |burst: &Burst| {
            burst.takes(key.as_ref()) && (burst.is_restoring() || !self.skips_debounce())
        };
        let has_joined = self.handle.with_list(|list| {
            let takers = list.entries.iter_mut().filter(|entry| {
                entry.is_by(&inbound.speaker.id)
                    && !entry.cancel.is_cancelled()
                    && entry.burst.as_ref().is_some_and(may_join)
            });
            // The burst that had the message before a crash may have begun its turn.
            let first =
                takers.min_by_key(|it| !it.burst.as_ref().is_some_and(Burst::is_restoring))?;
            let (first_id, burst) = (first.id, first.burst.as_mut()?);
            if let Some(into) = burst.messages.first().and_then(|(first, _)| first.id.clone()) {
                inbound.note(|| TraceStep::Joined { into });
            }
            burst.add(inbound, key.as_ref());
            list.get(self.handle.id)?.merged_into = key.is_some().then_some(first_id);
            list.set_stage(self.handle.id, Stage::Merged);
            Some(())
        });
        if has_joined.is_some() && key.is_some() {
            // A recalled message finishes its row at once, or a crash would bring it back alone.
            self.handle.cancel.run_until_cancelled(self.handle.wait_for(Stage::Finishing)).await;
        }
        has_joined.is_some()
    }

    /// Waits for the speaker to pause, and takes one turn for all that they have said until then.
    pub(super) async fn debounce_and_take_turn(&mut self) -> Outcome {
        let opening = self.exchange.inbound.clone();
        let pause = self.exchange.settings.settle.min(MAX_PAUSE);
        let saved = self.progress().and_then(|progress| progress.burst.clone());
        let waits = !pause.is_zero() && opening.occasion.is_asked() && !self.skips_debounce();
        if saved.is_none() && !waits {
            return self.take_turn(None).await;
        }
        self.collect_burst(pause, saved.as_ref().map(|saved| saved.keys.as_slice())).await;
        // A recall sends the burst back from the queue, and what is left of it keeps its place.
        loop {
            let parts = self.handle.with_entry(|it| Some(it.burst.as_ref()?.messages.clone()));
            let (messages, keys): (Vec<_>, Vec<_>) = parts.flatten().into_iter().flatten().unzip();
            let Some(first) = messages.first().filter(|_| !self.handle.cancel.is_cancelled())
            else {
                return Ok(Ending::Aborted);
            };
            let (message_id, count) = (first.id.clone(), messages.len());
            let mut merged = Inbound { id: message_id.clone(), ..merge(opening.clone(), messages) };
            if let Some(saved) = &saved {
                // The turn may have begun, and some of its messages may be gone by now.
                (merged.id, merged.sent_at) = (saved.message_id.clone(), saved.sent_at);
            } else {
                let keys = keys.into_iter().flatten().collect();
                let burst = SavedBurst { keys, message_id, sent_at: merged.sent_at };
                self.save(|progress| progress.burst = Some(burst)).await?;
            }
            if self.burst_length() == Some(count) {
                self.exchange = self.exchange.about(merged);
                let outcome = self.take_turn(None).await;
                if self.burst_length() == Some(count) {
                    return outcome;
                }
            }
        }
    }

    fn burst_length(&self) -> Option<usize> {
        self.handle.with_entry(|entry| Some(entry.burst.as_ref()?.messages.len())).flatten()
    }

    /// Opens a burst, and closes it after the pause, or once the rows with `saved_keys` have joined it.
    async fn collect_burst(&self, pause: Duration, saved_keys: Option<&[String]>) {
        self.handle.with_entry(|entry| {
            let burst = entry.burst.get_or_insert_with(|| Burst::new(State::Open));
            if burst.takes(self.key().as_ref()) {
                burst.messages.push((self.exchange.inbound.clone(), self.key()));
            }
        });
        self.handle.set_stage(if saved_keys.is_some() {
            Stage::Settled
        } else {
            Stage::Debouncing
        });
        let closed = async {
            match saved_keys {
                Some(keys) => self.handle.wait_until(|list| has_routed(list, keys)).await,
                None => self.wait_for_pause(pause).await,
            }
        };
        self.handle.cancel.run_until_cancelled(closed).await;
        self.handle.with_entry(|entry| entry.burst.as_mut().map(|it| it.state = State::Closed));
        self.handle.set_stage(Stage::Settled);
    }

    async fn wait_for_pause(&self, pause: Duration) {
        let latest = Instant::now() + pause * MAX_PAUSES;
        let end = || {
            let last = self.handle.with_entry(|it| Some(it.burst.as_ref()?.last_arrival)).flatten();
            last.map(|last| latest.min(last + pause)).filter(|end| *end > Instant::now())
        };
        while let Some(end) = end() {
            sleep_until(end).await;
        }
    }

    /// The rows that were merged into this one are finished first. Left alone after a crash, each of
    /// them would get a turn of its own.
    pub(super) async fn finish_merged_messages(&self) {
        let id = Some(self.handle.id);
        self.handle.with_list(|list| {
            for entry in list.entries.iter_mut().filter(|entry| entry.merged_into == id) {
                entry.enter(Stage::Finishing);
            }
        });
        self.handle.wait_until(|list| list.entries.iter().all(|it| it.merged_into != id)).await;
    }
}

fn has_routed(list: &List, keys: &[String]) -> bool {
    let mut unrouted = list.entries.iter().filter(|entry| entry.stage <= Stage::InSlowHooks);
    !unrouted.any(|entry| entry.key.as_ref().is_some_and(|key| keys.contains(key)))
}

/// The turn keeps the trace and the rights of the message that woke the agent.
fn merge(mut opening: Inbound, messages: Vec<Inbound>) -> Inbound {
    opening.text = Vec::from_iter(messages.iter().map(|it| it.text.as_str())).join("\n");
    cut(&mut opening.text, MAX_MESSAGE_CHARS);
    let part =
        |it: &Inbound| MergedMessage { id: it.id.clone(), lines: it.text.split('\n').count() };
    opening.merged = messages.iter().filter(|_| messages.len() > 1).map(part).collect();
    let mut pending = Vec::new();
    for next in messages {
        opening.speaker.role = opening.speaker.role.min(next.speaker.role);
        (opening.sent_at, opening.foreign) = (next.sent_at, opening.foreign || next.foreign);
        pending.extend(next.attachments);
    }
    opening.attachments = Some(attachments::merged(pending));
    opening
}
