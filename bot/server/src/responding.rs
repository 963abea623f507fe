//! Takes what the agent says about a stored message of the API to its feed and its run.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;
use vicky_core::{
    Ending, Event as AgentEvent, Inbound, Sink, StoreError, TurnError, async_trait,
    coordination::{Handling, Opened, Queued, Responder, Tag},
};

use crate::{
    events::Event,
    run_records::{Run, key_of, summary_of, summary_with_names},
    runs::RunRequest,
    server::Hub,
    sink::RunEventSink,
};

struct RunResponder {
    hub: Arc<Hub>,
    request: RunRequest,
    inbound: Inbound,
    sink: RunEventSink,
    /// The names of the events so far. A turn that starts again may emit them again.
    event_names: Mutex<Vec<String>>,
    /// Whether the run has said something that a resumed turn would not say again.
    has_unsaved: AtomicBool,
    /// The run once it has ended, with the lock that keeps the ends of its feed in order.
    ended: Mutex<Option<(Run, OwnedMutexGuard<()>)>>,
}

impl Hub {
    /// Makes a message ready for the agent, whichever node has accepted it. Gives none for a
    /// resumed message whose session has been deleted.
    pub(crate) async fn open(
        self: &Arc<Self>,
        queued: &Queued,
    ) -> Result<Option<Opened>, StoreError> {
        let Queued { inbound, details, is_resumed, .. } = queued;
        let (feed, is_admins) = (self.feeds.of(&inbound.conversation), inbound.speaker.is_admin());
        let opened =
            |inbound, responder| Ok(Some(Opened { inbound, handling: Handling::Full, responder }));
        // Reminders and sub-agents in the background belong to no run.
        if details.is_empty() {
            return opened(inbound.clone(), Arc::new(RunEventSink::new(feed, None, is_admins)));
        }
        let Ok(request) = serde_json::from_str::<RunRequest>(details) else { return Ok(None) };
        if *is_resumed
            && let Err(error) = self.chat(&request.caller, &request.session.session_id).await
        {
            return if error.status == 404 {
                Ok(None)
            } else {
                Err(StoreError::backend(error.message))
            };
        }
        let inbound = request.options.tailor(inbound.clone(), &request.session);
        let inbound = self.prepared(inbound, &request.options).await?;
        let sink = RunEventSink::new(feed, Some(&request.run.run_id), is_admins);
        let mut event_names = Vec::new();
        if *is_resumed
            && let Some((run, names)) =
                self.saved_output(&request.caller, &request.run.run_id).await?
        {
            sink.restore(run);
            event_names = names;
        }
        sink.add(if *is_resumed { Event::Resumed } else { Event::start_of(&inbound) });
        let responder = RunResponder {
            hub: Arc::clone(self),
            request,
            inbound: inbound.clone(),
            sink,
            event_names: event_names.into(),
            has_unsaved: false.into(),
            ended: Mutex::default(),
        };
        opened(inbound, Arc::new(responder))
    }
}

#[async_trait]
impl Responder for RunResponder {
    fn emit(&self, event: AgentEvent, tag: Tag) {
        let is_said = matches!(
            event,
            AgentEvent::Reply { .. }
                | AgentEvent::ToolReply { .. }
                | AgentEvent::ApprovalNeeded { .. }
        );
        if let Some(name) = tag.name.filter(|_| is_said) {
            let mut names = self.event_names.lock();
            if names.contains(&name) {
                return;
            }
            names.push(name);
        }
        // The model's last text is in the history, from which a resumed turn says it again.
        if is_said && !matches!(event, AgentEvent::Reply { .. }) {
            self.has_unsaved.store(true, Relaxed);
        }
        Sink::emit(&self.sink, event);
    }

    async fn flush(&self) {
        let Self { hub, request, sink, .. } = self;
        let Some(inbox) = hub.agent.inbox().filter(|_| self.has_unsaved.swap(false, Relaxed))
        else {
            return;
        };
        let (run, names) = (sink.so_far(request.run.clone()), self.event_names.lock().clone());
        let key = key_of(&request.caller, &run.run_id);
        let summary = summary_with_names(&request.caller, run, names);
        if let Err(error) = inbox.update_summary(&key, &summary).await {
            tracing::warn!(
                "what the run {} has said is not stored yet: {error}",
                request.run.run_id
            );
            self.has_unsaved.store(true, Relaxed);
        }
    }

    fn wants_deltas(&self) -> bool {
        true
    }

    async fn conclude(&self, outcome: &Result<Ending, TurnError>) -> Option<String> {
        let Self { hub, request, inbound, sink, .. } = self;
        let in_order = Arc::clone(&hub.feeds.of(&inbound.conversation).ending).lock_owned().await;
        let run = hub.conclude(request, inbound, outcome, sink).await;
        let summary = summary_of(&request.caller, &run);
        *self.ended.lock() = Some((run, in_order));
        Some(summary)
    }

    fn finished(&self) {
        if let Some((run, _in_order)) = self.ended.lock().take() {
            self.sink.end(run);
        }
    }
}

impl Responder for RunEventSink {
    fn emit(&self, event: AgentEvent, _: Tag) {
        Sink::emit(self, event);
    }

    fn wants_deltas(&self) -> bool {
        true
    }
}
