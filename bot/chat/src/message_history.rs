//! Keeps what became of one message, for the chat log and `/why`.

use std::sync::Arc;

use vicky_core::{Language, Text, Trace, TraceRecord, forgetting::Forgetting};

use crate::{
    components::Components,
    erasing::LaterErasings,
    log::Entry,
    message::Address,
    outbox::{Draft, Outcome, Payload},
    tools::is_why,
    wake::Verdict,
};

/// What became of a message. Once its handling is over and its last answer has gone out, this is
/// dropped, and then it goes to the chat log or, after a turn, to the archive of traces.
pub(crate) struct MessageHistory {
    pub(crate) components: Arc<Components>,
    pub(crate) entry: Arc<Entry>,
    /// It is taken when this is dropped.
    erasings: Option<LaterErasings>,
}

impl MessageHistory {
    pub(crate) fn new(components: Arc<Components>, entry: Arc<Entry>) -> Self {
        let erasings = Some(components.erasings.follow(&entry.inbound.conversation));
        Self { components, entry, erasings }
    }

    pub(crate) fn trace(&self) -> Option<&Trace> {
        self.entry.inbound.trace()
    }

    pub(crate) fn language(&self) -> Language {
        self.components.settings.now().language
    }

    pub(crate) fn note(&self, note: Text) {
        if let Some(trace) = self.trace() {
            trace.note(note(&self.language().texts()));
        }
    }

    /// Notes why something that was said is not sent.
    pub(crate) fn note_withheld(&self, note: Text) {
        if let Some(trace) = self.trace() {
            trace.note_sent(Some(false), note(&self.language().texts()));
        }
    }

    /// Makes `payload` an answer to this message.
    pub(crate) fn draft(
        self: &Arc<Self>,
        mut payload: Payload,
        place: &Address,
        key: Option<String>,
        is_urgent: bool,
    ) -> Draft {
        let (history, inbound) = (Arc::clone(self), &self.entry.inbound);
        payload.is_unlogged = is_why(&self.entry);
        payload.is_joinable &= !payload.is_unlogged && !inbound.occasion.is_own();
        payload.thread.clone_from(&place.thread);
        payload.reply_token.clone_from(&place.reply_token);
        payload.asker = Some(inbound.speaker.id.to_string());
        // The stored chat log has no reminders, so after a restart `/why` would not find one.
        if self.entry.verdict() != Verdict::Reminder {
            payload.question.clone_from(&inbound.id);
        }
        Draft {
            payload,
            key,
            is_urgent,
            on_outcome: Some(Box::new(move |outcome| history.note_delivery(outcome))),
        }
    }

    fn note_delivery(&self, outcome: &Outcome) {
        if let Some(trace) = self.trace() {
            trace.note_sent(outcome.has_arrived(), outcome.in_words(self.language()));
        }
    }
}

impl Drop for MessageHistory {
    fn drop(&mut self) {
        let Some(mut erasings) = self.erasings.take() else { return };
        let Some(earlier) = erasings.take() else { return };
        let (components, entry) = (Arc::clone(&self.components), Arc::clone(&self.entry));
        let has_failed = entry.conclude().error.is_some();
        // In a flood, the chat log's memory may have let go of the entry before the erasing.
        match earlier.iter().find_map(|forgetting| entry.without(forgetting)) {
            Some(rest) => components.log.supersede(&entry, rest),
            None => components.log.save(&entry),
        }
        let Some(trace) = self.trace().filter(|trace| trace.has_turn() || has_failed).cloned()
        else {
            return;
        };
        let save = async move {
            let _paused = components.erasings.pause().await;
            let Some(later) = erasings.take() else { return };
            let now_ms = chrono::Utc::now().timestamp_millis();
            let erase = |record: TraceRecord, it: &Arc<Forgetting>| record.without(it, now_ms);
            let record = earlier.iter().chain(&later).try_fold(entry.record().0, erase);
            let archives = [
                trace.has_turn().then_some(&components.traces),
                has_failed.then_some(&components.failures),
            ];
            for archive in archives.into_iter().flatten() {
                if let Some(record) = record.as_ref().filter(|_| !entry.is_erased())
                    && let Err(error) = archive.save(record).await
                {
                    return tracing::warn!("a message's trace was not stored: {error}");
                }
            }
            if trace.has_turn() {
                trace.clear();
            }
        };
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            self.components.trace_writes.spawn_on(save, &runtime);
        }
    }
}
