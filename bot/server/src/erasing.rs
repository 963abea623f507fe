//! Erases from the records of runs, their traces, and the events that listeners can ask for again.

use std::{
    collections::BTreeSet,
    sync::{Arc, Weak},
};

use vicky_core::{
    Agent, ConversationId, StoreError, TraceArchive, async_trait,
    coordination::{InboxStore, RowSummary},
    forgetting::{Eraser, Forgetting, Said},
};

use crate::{
    run_records::{Run, namespace_in_key, redacted_summary, run_in},
    server::Hub,
};

/// Erases what is stored of runs. It also works in a process that serves no API.
pub struct RunEraser(pub Arc<dyn InboxStore>);

fn said<'a>(row: &'a RowSummary, run: &'a Run) -> Said<'a> {
    let (user, id) = (Some(&row.speaker), Some(run.run_id.as_str()));
    Said { user, id, text: &run.message, at_ms: run.created_at.timestamp_millis() }
}

#[async_trait]
impl Eraser for RunEraser {
    async fn search(
        &self,
        chat: &ConversationId,
        forgetting: &mut Forgetting,
    ) -> Result<(), StoreError> {
        // No platform can take a run back.
        if forgetting.is_recall() {
            return Ok(());
        }
        for row in self.0.finished_summaries(chat).await? {
            if let Some(run) = run_in(&row).filter(|run| !run.message.is_empty()) {
                forgetting.take_in(said(&row, &run));
            }
        }
        Ok(())
    }

    async fn erase(
        &self,
        agent: &Agent,
        chat: &ConversationId,
        forgetting: &Arc<Forgetting>,
    ) -> Result<(), StoreError> {
        let mut namespaces = BTreeSet::from_iter(chat.namespace().map(str::to_owned));
        for row in self.0.finished_summaries(chat).await? {
            namespaces.extend(namespace_in_key(&row.key).map(str::to_owned));
            let redact = |run: &mut Run| {
                let ended_ms = run.finished_at.unwrap_or(run.created_at).timestamp_millis();
                if forgetting.takes(said(&row, run)) {
                    (run.message, run.answer) = Default::default();
                } else if forgetting.takes_answers_to(&run.run_id, None) {
                    run.answer.clear();
                }
                forgetting.remove_repeats(&mut run.answer, ended_ms, Some(&row.speaker));
            };
            if let Some(summary) = redacted_summary(&row, redact) {
                self.0.redact_summary(&row.key, &summary).await?;
            }
        }
        for namespace in namespaces {
            let archive = TraceArchive::named(Arc::clone(agent.state()), &namespace);
            archive.erase(chat, forgetting).await?;
        }
        Ok(())
    }
}

/// Drops a conversation's past events. They are pieces of text, in which no sentence can be found.
pub(crate) struct EventEraser(pub(crate) Weak<Hub>);

#[async_trait]
impl Eraser for EventEraser {
    async fn erase(
        &self,
        agent: &Agent,
        chat: &ConversationId,
        forgetting: &Arc<Forgetting>,
    ) -> Result<(), StoreError> {
        let Some(hub) = self.0.upgrade().filter(|_| !forgetting.is_recall()) else { return Ok(()) };
        let until_us = forgetting.until_ms().unsigned_abs().saturating_add(1).saturating_mul(1000);
        for feed in hub.feeds.opened(Some(chat)) {
            feed.discard_finished_runs();
        }
        match agent.cluster() {
            Some(cluster) => cluster.discard_events(&chat.to_string(), until_us).await,
            None => Ok(()),
        }
    }
}
